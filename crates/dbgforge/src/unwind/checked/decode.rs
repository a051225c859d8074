//! What an instruction of x86, x64 or ARM64 does to the stack pointer, the frame pointer and the flow of control.

use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpKind};
use smallvec::SmallVec;

use crate::model::Position;
use crate::support::bytes::u32_at;
use crate::target::{Architecture, Register};
use crate::unwind::Code;
use crate::unwind::arm64::instruction::{self as arm64, SP};
use crate::unwind::code::register_number;

#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    Stack,
    Pointer,
}

#[derive(Clone, Copy)]
pub enum Change {
    Copy {
        to: Base,
        from: Base,
        plus: i64,
    },
    Lose(Base),
    /// Loads the frame pointer from this far above the stack pointer.
    Reload(i64),
}

/// A jump whose field a linker has yet to fill has no target.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Padding,
    Call,
    /// It goes on if a debugger steps past it, but a compiler also puts one where nothing follows.
    Trap,
    Branch(Option<Position>),
    Jump(Option<Position>),
    Return,
    Stop,
}

pub struct Instruction {
    pub end: Position,
    pub flow: Flow,
    pub changes: SmallVec<[Change; 3]>,
    pub pushed: Option<Register>,
    /// Whether Windows takes it as a part of an x64 epilogue: a `pop`, a `ret` or a tail call.
    pub is_of_epilogue: bool,
    /// Whether it is the `add` or `lea` that may stand before those.
    pub starts_epilogue: bool,
    /// Whether it jumps through a register or memory.
    pub is_indirect: bool,
    /// Whether it is a jump whose field is zero, and so may be unfilled.
    pub may_jump_to_next: bool,
    /// Whether it is x86's call of the next instruction, as far as the bytes show.
    pub calls_next: bool,
}

pub struct Decoding {
    architecture: Architecture,
    pointer: Register,
    info: Option<InstructionInfoFactory>,
}

impl Decoding {
    pub fn new(architecture: Architecture, pointer: Register) -> Self {
        Self { architecture, pointer, info: None }
    }

    /// The instruction that `bytes` start with, if they are one.
    pub fn decode(&mut self, bytes: &[u8], at: Position) -> Option<Instruction> {
        if self.architecture == Architecture::Arm64 {
            Some(self.arm64(u32_at(bytes, 0)?, at))
        } else {
            self.x86(bytes, at)
        }
    }

    fn base(&self, register: Register) -> Option<Base> {
        if register == self.architecture.stack_pointer() {
            return Some(Base::Stack);
        }
        (register == self.pointer).then_some(Base::Pointer)
    }

    fn x86(&mut self, bytes: &[u8], at: Position) -> Option<Instruction> {
        let word = self.architecture.pointer_size();
        let decoded = Decoder::with_ip(8 * u32::from(word), bytes, 0, DecoderOptions::NONE).decode();
        if decoded.is_invalid() {
            return None;
        }
        let length = decoded.len();
        let end = at.plus(length as u64);
        let distance = (decoded.near_branch_target() as u32).wrapping_sub(length as u32) as i32;
        // ELF for x86 has the addend in the field.
        let is_unfilled = length >= 5 && matches!(distance, 0 | -4);
        let target = end.0.checked_add_signed(distance.into()).filter(|_| !is_unfilled).map(Position);
        let flow = match decoded.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall if decoded.mnemonic() == Mnemonic::Call => Flow::Call,
            FlowControl::UnconditionalBranch => Flow::Jump(target),
            FlowControl::IndirectBranch => Flow::Jump(None),
            FlowControl::ConditionalBranch => Flow::Branch(target),
            FlowControl::Return => Flow::Return,
            FlowControl::Interrupt => Flow::Trap,
            FlowControl::Exception => Flow::Stop,
            _ if decoded.mnemonic() == Mnemonic::Nop => Flow::Padding,
            _ => Flow::Next,
        };
        let whole = |register: iced_x86::Register| {
            register_number(self.architecture, register)
                .filter(|_| register.is_gpr() && register.size() == usize::from(word))
        };
        let first = whole(decoded.op0_register());
        let is_tail_call = decoded.flow_control() == FlowControl::UnconditionalBranch
            || (flow == Flow::Jump(None) && (decoded.is_ip_rel_memory_operand() || bytes[0] & 0xf8 == 0x48));
        Some(Instruction {
            end,
            flow,
            changes: if flow == Flow::Next { self.x86_changes(&decoded) } else { SmallVec::new() },
            pushed: first.filter(|_| decoded.mnemonic() == Mnemonic::Push),
            is_of_epilogue: flow == Flow::Return
                || is_tail_call
                || (decoded.mnemonic() == Mnemonic::Pop && first.is_some()),
            starts_epilogue: matches!(decoded.mnemonic(), Mnemonic::Add | Mnemonic::Lea)
                && first == Some(self.architecture.stack_pointer()),
            is_indirect: decoded.flow_control() == FlowControl::IndirectBranch,
            may_jump_to_next: decoded.is_jmp_near() && distance == 0,
            calls_next: word == 4
                && decoded.is_call_near()
                && distance == 0
                && matches!(bytes.get(length), Some(0x58..=0x5f)),
        })
    }

    fn x86_changes(&mut self, decoded: &iced_x86::Instruction) -> SmallVec<[Change; 3]> {
        let architecture = self.architecture;
        let word = i64::from(architecture.pointer_size());
        let part_of =
            |register: iced_x86::Register| register_number(architecture, register).and_then(|it| self.base(it));
        let whole = |register: iced_x86::Register| part_of(register).filter(|_| register.size() as i64 == word);
        let signed = |bits: u64| if word == 4 { i64::from(bits as i32) } else { bits as i64 };
        let raise = |plus| Change::Copy { to: Base::Stack, from: Base::Stack, plus };
        let immediate = decoded.try_immediate(1).ok().map(signed);
        let indexed = decoded.memory_index() != iced_x86::Register::None;
        let change = match (decoded.mnemonic(), whole(decoded.op0_register())) {
            (Mnemonic::Leave, _) => {
                return [
                    Change::Copy { to: Base::Stack, from: Base::Pointer, plus: 0 },
                    Change::Reload(0),
                    raise(word),
                ]
                .into();
            }
            (Mnemonic::Enter, _) => return [Change::Lose(Base::Stack), Change::Lose(Base::Pointer)][..].into(),
            (Mnemonic::Pop, Some(Base::Pointer)) => return [Change::Reload(0), raise(word)][..].into(),
            (Mnemonic::Pop, Some(Base::Stack)) => Some(Change::Lose(Base::Stack)),
            _ if decoded.is_stack_instruction() => Some(raise(decoded.stack_pointer_increment().into())),
            (Mnemonic::Add, Some(to)) => immediate.map(|plus| Change::Copy { to, from: to, plus }),
            (Mnemonic::Sub, Some(to)) => {
                immediate.map(|minus| Change::Copy { to, from: to, plus: minus.wrapping_neg() })
            }
            (Mnemonic::Mov, Some(to)) => whole(decoded.op1_register()).map(|from| Change::Copy { to, from, plus: 0 }),
            (Mnemonic::Lea, Some(to)) if !indexed => whole(decoded.memory_base()).map(|from| Change::Copy {
                to,
                from,
                plus: signed(decoded.memory_displacement64()),
            }),
            _ => None,
        };
        let names_one =
            |operand| decoded.op_kind(operand) == OpKind::Register && part_of(decoded.op_register(operand)).is_some();
        if change.is_some() || !(0..decoded.op_count()).any(names_one) {
            return change.into_iter().collect();
        }
        let written = Code::written_registers(
            architecture,
            self.info.get_or_insert_with(InstructionInfoFactory::new).info(decoded),
        );
        let both = [(architecture.stack_pointer(), Base::Stack), (self.pointer, Base::Pointer)];
        both.into_iter()
            .filter(|(register, _)| written >> register.0 & 1 == 1)
            .map(|(_, base)| Change::Lose(base))
            .collect()
    }

    fn arm64(&self, word: u32, at: Position) -> Instruction {
        let base = |register: u64| self.base(Register(register));
        let target = |distance: i64| at.0.checked_add_signed(4 * distance).filter(|_| distance != 0).map(Position);
        let mut changes = SmallVec::new();
        let mut flow = Flow::Next;
        let decoded = arm64::decode(word);
        let is_indirect = matches!(decoded, arm64::Instruction::IndirectBranch);
        match decoded {
            arm64::Instruction::Writes(registers) => {
                changes.extend(registers.into_iter().flatten().filter_map(base).map(Change::Lose))
            }
            arm64::Instruction::Add { to, from, amount } => changes.extend(
                base(to).map(|to| base(from).map_or(Change::Lose(to), |from| Change::Copy { to, from, plus: amount })),
            ),
            arm64::Instruction::Move { to, .. } => changes.extend(base(to).filter(|_| to != SP).map(Change::Lose)),
            arm64::Instruction::AllocateProbed => changes.push(Change::Lose(Base::Stack)),
            arm64::Instruction::Transfer(transfer) => {
                let place = transfer.registers.iter().position(|&register| register == Some(self.pointer.0));
                changes.extend(place.filter(|_| transfer.is_load).map(|index| match transfer.base {
                    SP => Change::Reload(transfer.offset + index as i64 * transfer.size),
                    _ => Change::Lose(Base::Pointer),
                }));
                let moved = base(transfer.base).filter(|_| transfer.writeback != 0);
                changes.extend(moved.map(|to| Change::Copy { to, from: to, plus: transfer.writeback }));
            }
            arm64::Instruction::Branch(distance) => flow = Flow::Jump(target(distance)),
            arm64::Instruction::ConditionalBranch(distance) => flow = Flow::Branch(target(distance)),
            arm64::Instruction::Call(_) => flow = Flow::Call,
            arm64::Instruction::IndirectBranch => flow = Flow::Jump(None),
            arm64::Instruction::Return => flow = Flow::Return,
            arm64::Instruction::Trap => flow = Flow::Trap,
            arm64::Instruction::Padding => flow = Flow::Padding,
            // Of those that are left, only the branches through a register matter here.
            arm64::Instruction::Unknown(_) if word >> 25 == 0b110_1011 => flow = Flow::Stop,
            arm64::Instruction::Unknown(_) => {}
        }
        Instruction {
            end: at.plus(4),
            flow,
            changes,
            pushed: None,
            is_of_epilogue: false,
            starts_epilogue: false,
            is_indirect,
            may_jump_to_next: false,
            calls_next: false,
        }
    }
}
