//! Follows moves through a function, to tell which registers and stack slots hold the same value at a call.

use hashbrown::HashMap;
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind};

use super::Code;
use super::code::{TRACKED_REGISTERS, register_number};
use crate::model::{Position, RangeSet};
use crate::target::{Architecture, Register};

/// Older slots are forgotten, which bounds the cost of an instruction.
const MAX_SLOTS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Register(Register),
    /// The memory at an offset from a register.
    Slot(Register, i64),
}

#[derive(Clone, Copy)]
struct Slot {
    base: Register,
    offset: i64,
    size: i64,
    value: u32,
}

/// Holders with equal numbers hold the same value, in as many bytes as were moved.
#[derive(Clone)]
struct State {
    registers: [u32; TRACKED_REGISTERS],
    slots: Vec<Slot>,
}

impl State {
    fn value(&self, holder: Holder) -> Option<u32> {
        match holder {
            Holder::Register(register) => self.registers.get(register.0 as usize).copied(),
            Holder::Slot(base, offset) => {
                self.slots.iter().find(|slot| (slot.base, slot.offset) == (base, offset)).map(|slot| slot.value)
            }
        }
    }
}

/// The state before each call, by its return address.
///
/// Only one path to each call is followed. That suffices: the compiler has said that both holders
/// are the variable's on every path, and the question is only whether it assigned in between.
pub struct Copies(HashMap<Position, State>);

struct Follower {
    architecture: Architecture,
    state: State,
    next_value: u32,
    factory: InstructionInfoFactory,
}

impl Copies {
    pub fn follow(code: &Code, ranges: &RangeSet) -> Self {
        let state = State { registers: std::array::from_fn(|number| number as u32), slots: Vec::new() };
        let mut follower = Follower {
            architecture: code.architecture,
            state,
            next_value: TRACKED_REGISTERS as u32,
            factory: InstructionInfoFactory::new(),
        };
        const ALL: u64 = (1 << TRACKED_REGISTERS) - 1;
        let kept = (0..TRACKED_REGISTERS as u64).filter(|&number| code.architecture.survives_calls(Register(number)));
        let scratch = kept.fold(ALL, |mask, number| mask & !(1 << number));
        let mut at_calls = HashMap::new();
        let mut at_targets = HashMap::new();
        let mut falls_through = true;
        for instruction in ranges.iter().flat_map(|range| code.instructions(range)) {
            match at_targets.remove(&instruction.ip()) {
                Some(state) if !falls_through => follower.state = state,
                None if !falls_through => follower.forget(ALL),
                _ => {}
            }
            let flow = instruction.flow_control();
            falls_through =
                !matches!(flow, FlowControl::UnconditionalBranch | FlowControl::IndirectBranch | FlowControl::Return);
            match flow {
                FlowControl::Call | FlowControl::IndirectCall => {
                    at_calls.insert(Position(instruction.next_ip()), follower.state.clone());
                    follower.forget(scratch);
                }
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                    at_targets.entry(instruction.near_branch_target()).or_insert_with(|| follower.state.clone());
                }
                _ => follower.step(&instruction),
            }
        }
        Self(at_calls)
    }

    pub fn are_equal(&self, return_address: Position, a: Holder, b: Holder) -> bool {
        self.0
            .get(&return_address)
            .is_some_and(|state| state.value(a).is_some_and(|value| state.value(b) == Some(value)))
    }
}

impl Follower {
    fn fresh(&mut self) -> u32 {
        self.next_value = self.next_value.wrapping_add(1);
        self.next_value
    }

    /// `lost` has a bit for each register.
    fn forget(&mut self, mut lost: u64) {
        self.state.slots.retain(|slot| lost >> slot.base.0 & 1 == 0);
        while lost != 0 {
            self.state.registers[lost.trailing_zeros() as usize] = self.fresh();
            lost &= lost - 1;
        }
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Option<Holder> {
        match instruction.op_kind(index) {
            OpKind::Register => {
                register_number(self.architecture, instruction.op_register(index)).map(Holder::Register)
            }
            OpKind::Memory if instruction.memory_index() == iced_x86::Register::None => {
                let base = register_number(self.architecture, instruction.memory_base())?;
                Some(Holder::Slot(base, (instruction.memory_displacement32() as i32).into()))
            }
            _ => None,
        }
    }

    fn set(&mut self, holder: Holder, size: i64, value: u32) {
        match holder {
            Holder::Register(register) => self.state.registers[register.0 as usize] = value,
            Holder::Slot(base, offset) => {
                self.state.slots.drain(..self.state.slots.len().saturating_sub(MAX_SLOTS));
                self.state.slots.push(Slot { base, offset, size, value });
            }
        }
    }

    fn step(&mut self, instruction: &Instruction) {
        use Mnemonic::*;
        let is_move = instruction.op_count() == 2
            && matches!(
                instruction.mnemonic(),
                Mov | Movzx
                    | Movsx
                    | Movsxd
                    | Movd
                    | Movq
                    | Movss
                    | Movsd
                    | Movaps
                    | Movapd
                    | Movups
                    | Movupd
                    | Movdqa
                    | Movdqu
                    | Vmovd
                    | Vmovq
                    | Vmovss
                    | Vmovsd
                    | Vmovaps
                    | Vmovapd
                    | Vmovups
                    | Vmovupd
                    | Vmovdqa
                    | Vmovdqu
            );
        let size = instruction.memory_size().size() as i64;
        let moved = is_move.then(|| self.operand(instruction, 1)).flatten().map(|source| {
            self.state.value(source).unwrap_or_else(|| {
                let value = self.fresh();
                self.set(source, size, value);
                value
            })
        });
        let target = (instruction.op_count() > 0).then(|| self.operand(instruction, 0)).flatten();
        let info = self.factory.info(instruction);
        let written = Code::written_registers(self.architecture, info);
        let stores =
            info.used_memory().iter().any(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
        if let (true, Some(Holder::Slot(base, offset))) = (stores, target) {
            self.state
                .slots
                .retain(|slot| slot.base != base || slot.offset >= offset + size || slot.offset + slot.size <= offset);
        }
        self.forget(written);
        if let Some((target, value)) = target.zip(moved) {
            self.set(target, size, value);
        }
    }
}
