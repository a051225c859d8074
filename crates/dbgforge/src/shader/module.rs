//! SPIR-V's instructions, names and decorations.

use std::collections::HashMap;

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{Decoration, Op};

/// The error is a cause, which the caller gives a place.
pub type Result<T> = std::result::Result<T, String>;

pub fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(format!("{what} is not supported"))
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub index: usize,
    pub op: Op,
    pub ty: u32,
    pub result: u32,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// What is missing is 0, which is no id.
    pub fn at(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }

    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    pub fn text(&self, index: usize) -> String {
        let bytes = self.rest(index).iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
    }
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
        let mut rest = words.get(5..).unwrap_or_default();
        while let [first, ..] = rest {
            let index = module.instructions.len();
            let cut = rest.split_at_checked((first >> 16) as usize).filter(|parts| !parts.0.is_empty());
            let (whole, behind) = cut.ok_or_else(|| format!("instruction {index} is empty or cut short"))?;
            let grammar = INSTRUCTION_TABLE.lookup_opcode(first & 0xffff);
            let grammar = grammar.ok_or_else(|| format!("instruction {index} has an unknown opcode"))?;
            let mut operands = &whole[1..];
            let [ty, result] = [OperandKind::IdResultType, OperandKind::IdResult].map(|kind| {
                let has_it = grammar.operands.iter().any(|operand| operand.kind == kind);
                has_it.then(|| operands.split_off_first().copied()).flatten().unwrap_or(0)
            });
            module.add(Instruction { index, op: grammar.opcode, ty, result, operands });
            rest = behind;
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
