//! What a SPIR-V module defines, names and decorates.

use std::collections::HashMap;

use rspirv::spirv::{Decoration, Op};

pub use crate::spirv::Instruction;
use crate::spirv::instructions;

/// The error is a cause, which the caller gives a place.
pub type Result<T> = std::result::Result<T, String>;

pub fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(format!("{what} is not supported"))
}

/// An id, or a member of a structure.
pub type Subject = (u32, Option<u32>);

#[derive(Default)]
pub struct Module<'a> {
    pub instructions: Vec<Instruction<'a>>,
    definitions: HashMap<u32, usize>,
    names: HashMap<Subject, String>,
    decorations: HashMap<(Subject, u32), u32>,
}

impl<'a> Module<'a> {
    pub fn parse(words: &'a [u32]) -> Result<Self> {
        let mut module = Self::default();
        for instruction in instructions(words)? {
            if !instruction.is_known {
                return Err(format!("instruction {} has an unknown opcode", instruction.index));
            }
            module.add(instruction);
        }
        Ok(module)
    }

    fn add(&mut self, it: Instruction<'a>) {
        match it.op {
            Op::Name => _ = self.names.insert((it.at(0), None), it.text(1)),
            Op::MemberName => _ = self.names.insert((it.at(0), Some(it.at(1))), it.text(2)),
            Op::Decorate => _ = self.decorations.insert(((it.at(0), None), it.at(1)), it.at(2)),
            Op::MemberDecorate => _ = self.decorations.insert(((it.at(0), Some(it.at(1))), it.at(2)), it.at(3)),
            _ if it.result != 0 => _ = self.definitions.insert(it.result, it.index),
            _ => {}
        }
        self.instructions.push(it);
    }

    pub fn definition(&self, id: u32) -> Result<Instruction<'a>> {
        self.definitions.get(&id).map(|&index| self.instructions[index]).ok_or_else(|| format!("%{id} is not defined"))
    }

    pub fn all(&self, op: Op) -> impl Iterator<Item = &Instruction<'a>> {
        self.instructions.iter().filter(move |it| it.op == op)
    }

    /// The instructions behind one, up to and without the next of a kind.
    pub fn behind(&self, it: Instruction, end: Op) -> impl Iterator<Item = Instruction<'a>> {
        self.instructions[it.index + 1..].iter().copied().take_while(move |it| it.op != end)
    }

    pub fn name(&self, subject: Subject) -> &str {
        self.names.get(&subject).map_or("", String::as_str)
    }

    /// That of an `OpString` or of an instruction set.
    pub fn text(&self, id: u32) -> String {
        self.definition(id).map_or_else(|_| String::new(), |it| it.text(0))
    }

    /// Its first operand, or 0.
    pub fn decoration(&self, subject: Subject, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(subject, decoration as u32)).copied()
    }

    pub fn has(&self, subject: Subject, decoration: Decoration) -> bool {
        self.decoration(subject, decoration).is_some()
    }
}
