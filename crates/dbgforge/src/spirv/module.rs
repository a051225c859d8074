//! A module's instructions, and what each id stands for.

use hashbrown::HashMap;
use rspirv::spirv::Op;

use super::instruction::{Instruction, instructions};
use crate::model::Text;

/// The numbers of the extended instructions, which both sets share.
pub mod debug {
    pub const COMPILATION_UNIT: u32 = 1;
    pub const FUNCTION: u32 = 20;
    pub const BLOCK: u32 = 21;
    pub const BLOCK_DISCRIMINATOR: u32 = 22;
    pub const SCOPE: u32 = 23;
    pub const NO_SCOPE: u32 = 24;
    pub const INLINED_AT: u32 = 25;
    pub const LOCAL_VARIABLE: u32 = 26;
    pub const DECLARE: u32 = 28;
    pub const VALUE: u32 = 29;
    pub const EXPRESSION: u32 = 31;
    pub const SOURCE: u32 = 35;
    pub const FUNCTION_DEFINITION: u32 = 101;
    pub const SOURCE_CONTINUED: u32 = 102;
    pub const LINE: u32 = 103;
    pub const NO_LINE: u32 = 104;
}

/// An extended instruction of debug information.
#[derive(Clone, Copy)]
pub struct Debug<'a> {
    pub number: u32,
    pub operands: &'a [u32],
    /// Whether its numbers are themselves, as in OpenCL's set, and not the ids of constants.
    has_literals: bool,
}

impl Debug<'_> {
    pub fn id(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Module<'a> {
    pub instructions: Vec<Instruction<'a>>,
    definitions: HashMap<u32, usize>,
    /// Each set of debug instructions, and whether it has literals.
    sets: HashMap<u32, bool>,
    pub names: HashMap<u32, Text>,
}

impl<'a> Module<'a> {
    pub fn parse(words: &'a [u32]) -> Result<Self, String> {
        let mut module = Self { instructions: instructions(words)?, ..Self::default() };
        for instruction in &module.instructions {
            match (instruction.op, instruction.result) {
                (Op::Name, _) => _ = module.names.insert(instruction.at(0), instruction.text(1).into()),
                (Op::ExtInstImport, set) => match instruction.text(0).as_str() {
                    "OpenCL.DebugInfo.100" => _ = module.sets.insert(set, true),
                    name => {
                        module.sets.extend(name.starts_with("NonSemantic.Shader.DebugInfo.").then_some((set, false)))
                    }
                },
                (_, 1..) => _ = module.definitions.insert(instruction.result, instruction.index),
                _ => {}
            }
        }
        Ok(module)
    }

    pub fn definition(&self, id: u32) -> Option<&Instruction<'a>> {
        self.definitions.get(&id).map(|&index| &self.instructions[index])
    }

    pub fn as_debug(&self, instruction: &Instruction<'a>) -> Option<Debug<'a>> {
        let &[set, number, ref operands @ ..] = instruction.operands else { return None };
        let is_extended = matches!(instruction.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        if !is_extended {
            return None;
        }
        Some(Debug { number, operands, has_literals: *self.sets.get(&set)? })
    }

    pub fn debug(&self, id: u32) -> Option<Debug<'a>> {
        self.as_debug(self.definition(id)?)
    }

    pub fn constant(&self, id: u32) -> Option<u32> {
        self.definition(id).filter(|it| it.op == Op::Constant).map(|it| it.at(0))
    }

    pub fn number(&self, debug: &Debug, index: usize) -> u32 {
        if debug.has_literals { debug.id(index) } else { self.constant(debug.id(index)).unwrap_or(0) }
    }

    pub fn string(&self, id: u32) -> Option<String> {
        self.definition(id).filter(|it| it.op == Op::String).map(|it| it.text(0))
    }
}
