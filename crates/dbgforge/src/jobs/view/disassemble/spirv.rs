//! SPIR-V, as rspirv writes it.

use hashbrown::HashMap;
use rspirv::binary::{Consumer, Disassemble, ParseAction};
use rspirv::dr::{self, Operand};
use rspirv::spirv::{GlslStd450Op, Op};

use super::Instruction;
use crate::model::Position;

#[derive(Default)]
struct Listing {
    instructions: Vec<Instruction>,
    /// The labels and functions, as operands name them.
    targets: HashMap<String, Position>,
    count: u64,
    sets: HashMap<u32, String>,
}

impl Consumer for Listing {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    /// What only describes the code is left out.
    fn consume_instruction(&mut self, instruction: dr::Instruction) -> ParseAction {
        let text = match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::ExtInstImport, [Operand::LiteralString(name)]) => {
                self.sets.insert(instruction.result_id.unwrap_or(0), name.clone()).and(None)
            }
            (Op::Line | Op::NoLine, _) => None,
            (Op::ExtInst, [Operand::IdRef(set), Operand::LiteralExtInstInteger(number), ..]) => {
                match self.sets.get(set).map_or("", String::as_str) {
                    name if name.contains(".DebugInfo.") => None,
                    name => {
                        let named = match GlslStd450Op::from_u32(*number) {
                            Some(op) if name == "GLSL.std.450" => format!("{op:?}"),
                            _ => format!("%{set} {number}"),
                        };
                        Some(instruction.disassemble().replacen(&format!("%{set} {number} "), &(named + " "), 1))
                    }
                }
            }
            _ => Some(instruction.disassemble()),
        };
        let position = Position(self.count);
        let opcode = instruction.class.opcode;
        if let (Op::Label | Op::Function, Some(id)) = (opcode, instruction.result_id) {
            self.targets.insert(format!("%{id}"), position);
        }
        let falls_through = !rspirv::grammar::reflect::is_block_terminator(opcode);
        self.instructions.extend(text.map(|text| Instruction::new(position, text.replace("  ", " "), falls_through)));
        self.count += 1;
        ParseAction::Continue
    }
}

pub fn instructions(bytes: &[u8]) -> Result<Vec<Instruction>, String> {
    let mut listing = Listing::default();
    rspirv::binary::parse_bytes(bytes, &mut listing).map_err(|error| error.to_string())?;
    for instruction in &mut listing.instructions {
        let own = instruction.position;
        let target_of = |word: &str| listing.targets.get(word).copied().filter(|&target| target != own);
        instruction.link_words(!instruction.falls_through, target_of);
    }
    Ok(listing.instructions)
}
