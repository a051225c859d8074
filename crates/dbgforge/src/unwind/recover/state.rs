//! What is known of the registers and the stack before an x64 instruction, and what the instruction makes of it.

use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind};

use crate::model::Position;
use crate::target::{Architecture, Register};
use crate::unwind::Code;
use crate::unwind::code::{TRACKED_REGISTERS, register_number};

pub const STACK_POINTER: usize = 7;
pub const FRAME_POINTER: usize = 6;
const ACCUMULATOR: usize = 0;
/// The registers that belong to the caller, with the usual frame pointer first.
pub const KEPT: [usize; 18] = [6, 3, 4, 5, 12, 13, 14, 15, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32];
pub const ENTRY_DEPTH: i32 = 8;

pub fn size_of(register: usize) -> i32 {
    if Architecture::X64.is_general(Register(register as u64)) { 8 } else { 16 }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Unknown,
    /// What this register held at the entry.
    Callers(u8),
    /// An address this many bytes below the frame's base.
    Depth(i32),
    /// A size that is about to be probed, or the address of a probe or of a table of jumps.
    Number(u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct State {
    values: [Value; TRACKED_REGISTERS],
    /// For each register, the depth at which the caller's value is stored.
    slots: [Option<i32>; TRACKED_REGISTERS],
}

fn tracked(register: iced_x86::Register) -> Option<usize> {
    register_number(Architecture::X64, register).map(|register| register.0 as usize)
}

/// The register that is an operand, if all that the caller owns of it takes part.
fn whole_register(instruction: &Instruction, operand: u32) -> Option<usize> {
    let register = instruction.op_register(operand);
    let is_whole =
        instruction.op_kind(operand) == OpKind::Register && (register.is_gpr64() || register.is_vector_register());
    if is_whole { tracked(register) } else { None }
}

fn is_plain_move(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let is_move = matches!(instruction.mnemonic(), Mov | Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu)
        || matches!(instruction.mnemonic(), Vmovaps | Vmovups | Vmovapd | Vmovupd | Vmovdqa | Vmovdqu)
        || matches!(instruction.mnemonic(), Vmovdqa32 | Vmovdqa64 | Vmovdqu32 | Vmovdqu64);
    is_move && !instruction.has_op_mask()
}

impl State {
    pub fn at_entry() -> Self {
        let mut state = Self { values: [Value::Unknown; TRACKED_REGISTERS], slots: [None; TRACKED_REGISTERS] };
        KEPT.into_iter().for_each(|register| state.values[register] = Value::Callers(register as u8));
        state.values[STACK_POINTER] = Value::Depth(ENTRY_DEPTH);
        state
    }

    /// A frame as call-frame information gives it.
    pub fn described((base, depth): (usize, i32), saved: impl Iterator<Item = (usize, i32)>) -> Self {
        let mut state = Self::at_entry();
        state.values[STACK_POINTER] = Value::Unknown;
        for (register, slot) in saved {
            state.values[register] = Value::Unknown;
            state.slots[register] = Some(slot);
        }
        state.values[base] = Value::Depth(depth);
        state
    }

    /// How far below the frame's base a register points.
    pub fn depth(&self, register: usize) -> Option<i32> {
        if let Value::Depth(depth) = self.values[register] { Some(depth) } else { None }
    }

    pub fn slot(&self, register: usize) -> Option<i32> {
        self.slots[register]
    }

    pub fn is_intact(&self, register: usize) -> bool {
        self.values[register] == Value::Callers(register as u8)
    }

    /// Whether all is as the caller left it.
    pub fn is_frameless(&self) -> bool {
        self.depth(STACK_POINTER) == Some(ENTRY_DEPTH) && KEPT.into_iter().all(|register| self.is_intact(register))
    }

    /// The registers that could serve as a frame pointer, each with its depth.
    pub fn pointers(&self) -> impl Iterator<Item = (usize, i32)> {
        KEPT.into_iter()
            .filter(|&register| size_of(register) == 8)
            .filter_map(|register| Some((register, self.depth(register)?)))
    }

    pub fn has_base(&self) -> bool {
        self.depth(STACK_POINTER).is_some() || self.pointers().next().is_some()
    }

    pub fn address_in(&self, register: iced_x86::Register) -> Option<Position> {
        if let Value::Number(address) = self.values[tracked(register)?] { Some(Position(address.into())) } else { None }
    }

    /// What holds on both of two paths.
    pub fn meet(&self, other: &Self) -> Self {
        let value =
            |index: usize| if self.values[index] == other.values[index] { self.values[index] } else { Value::Unknown };
        let slot = |index: usize| if self.slots[index] == other.slots[index] { self.slots[index] } else { None };
        Self { values: std::array::from_fn(value), slots: std::array::from_fn(slot) }
    }

    /// A callee may change every register that it does not owe its caller.
    pub fn after_call(&self) -> Self {
        let is_kept = |index: usize| Architecture::X64.survives_calls(Register(index as u64));
        Self {
            values: std::array::from_fn(|index| if is_kept(index) { self.values[index] } else { Value::Unknown }),
            ..*self
        }
    }

    fn depth_of(&self, base: iced_x86::Register, index: iced_x86::Register, displacement: u64) -> Option<i32> {
        if !base.is_gpr64() || index != iced_x86::Register::None {
            return None;
        }
        let depth = self.depth(tracked(base)?)?;
        depth.checked_sub(i32::try_from(displacement as i64).ok()?)
    }

    fn loaded(&self, depth: Option<i32>, into: usize) -> Value {
        let is_there =
            |&register: &usize| depth.is_some() && self.slots[register] == depth && size_of(register) == size_of(into);
        KEPT.into_iter().find(is_there).map_or(Value::Unknown, |register| Value::Callers(register as u8))
    }

    fn store(&mut self, value: Value, depth: Option<i32>) {
        if let Value::Callers(register) = value {
            self.slots[usize::from(register)] = self.slots[usize::from(register)].or(depth);
        }
    }

    /// The state behind an instruction that is no call. `is_notable` says which addresses are worth following.
    pub fn after(
        &self,
        instruction: &Instruction,
        info: &InstructionInfo,
        is_notable: impl Fn(Position) -> bool,
    ) -> Self {
        // Only the vector registers' lower halves belong to the caller. An `or` of zero is a fence or a probe.
        let only_touches = instruction.mnemonic() == Mnemonic::Or
            && instruction.op0_kind() == OpKind::Memory
            && instruction.try_immediate(1).is_ok_and(|bits| bits == 0);
        if instruction.mnemonic() == Mnemonic::Vzeroupper || only_touches {
            return self.clone();
        }
        let mut next = self.clone();
        let written = Code::written_registers(Architecture::X64, info);
        (0..TRACKED_REGISTERS)
            .filter(|register| written >> register & 1 != 0)
            .for_each(|register| next.values[register] = Value::Unknown);
        for memory in info
            .used_memory()
            .iter()
            .filter(|it| !matches!(it.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess))
        {
            let Some(depth) = self.depth_of(memory.base(), memory.index(), memory.displacement()).map(i64::from) else {
                continue;
            };
            for register in KEPT {
                let is_apart = |&slot: &i32| {
                    i64::from(slot) - i64::from(size_of(register)) >= depth
                        || depth - memory.memory_size().size() as i64 >= slot.into()
                };
                next.slots[register] = next.slots[register].filter(is_apart);
            }
        }
        self.follow_values(instruction, &mut next, is_notable);
        // Windows has no red zone.
        if let Some(top) = next.depth(STACK_POINTER) {
            next.slots = next.slots.map(|slot| slot.filter(|&slot| slot <= top));
        }
        next
    }

    fn follow_values(&self, instruction: &Instruction, next: &mut Self, is_notable: impl Fn(Position) -> bool) {
        let deeper = |depth: Option<i32>, by: i64| i32::try_from(i64::from(depth?).checked_add(by)?).ok();
        let at_depth = |depth: Option<i32>| depth.map_or(Value::Unknown, Value::Depth);
        let [target, source] =
            [0, 1].map(|operand| (operand < instruction.op_count()).then(|| whole_register(instruction, operand))?);
        let memory =
            self.depth_of(instruction.memory_base(), instruction.memory_index(), instruction.memory_displacement64());
        let top = self.depth(STACK_POINTER);
        let immediate = instruction.try_immediate(1).ok().map(|number| number as i64);
        let notable = |address: u64| match u32::try_from(address) {
            Ok(number) if is_notable(Position(address)) => Value::Number(number),
            _ => Value::Unknown,
        };
        if instruction.is_stack_instruction() && instruction.mnemonic() != Mnemonic::Enter {
            next.values[STACK_POINTER] = at_depth(deeper(top, -i64::from(instruction.stack_pointer_increment())));
        }
        match (instruction.mnemonic(), target, source) {
            (Mnemonic::Push, Some(register), _) => next.store(self.values[register], next.depth(STACK_POINTER)),
            (Mnemonic::Pop, Some(register), _) => next.values[register] = self.loaded(top, register),
            (Mnemonic::Leave, ..) => {
                next.values[FRAME_POINTER] = self.loaded(self.depth(FRAME_POINTER), FRAME_POINTER);
                next.values[STACK_POINTER] = at_depth(deeper(self.depth(FRAME_POINTER), -8));
            }
            (Mnemonic::Xchg, Some(a), Some(b)) => (next.values[a], next.values[b]) = (self.values[b], self.values[a]),
            (Mnemonic::Lea, Some(target), _) if instruction.is_ip_rel_memory_operand() => {
                next.values[target] = notable(instruction.ip_rel_memory_address());
            }
            (Mnemonic::Lea, Some(target), _) => next.values[target] = at_depth(memory),
            (Mnemonic::Add | Mnemonic::Sub, Some(target), _) => {
                let is_sum = instruction.mnemonic() == Mnemonic::Add;
                let number = |register: Option<usize>| {
                    if let Value::Number(number) = self.values[register?] { Some(number) } else { None }
                };
                let probed = if source == Some(ACCUMULATOR) && !is_sum { number(source) } else { None };
                next.values[target] = match immediate.or(probed.map(i64::from)) {
                    Some(amount) => at_depth(deeper(self.depth(target), if is_sum { -amount } else { amount })),
                    // A table's entry is added to its address.
                    None if is_sum => {
                        number(source).or(number(Some(target))).map_or(Value::Unknown, |it| notable(it.into()))
                    }
                    None => Value::Unknown,
                };
            }
            (Mnemonic::Mov, ..)
                if instruction.op0_kind() == OpKind::Register
                    && instruction.op0_register().size() >= 4
                    && immediate.is_some() =>
            {
                let Some(target) = tracked(instruction.op0_register()) else { return };
                let size =
                    if target == ACCUMULATOR { immediate.and_then(|number| u32::try_from(number).ok()) } else { None };
                next.values[target] = size.map_or_else(|| notable(immediate.unwrap_or(0) as u64), Value::Number);
            }
            _ if !is_plain_move(instruction) => {}
            (_, Some(target), Some(source)) => next.values[target] = self.values[source],
            (_, Some(target), None) if instruction.op1_kind() == OpKind::Memory => {
                next.values[target] = self.loaded(memory, target)
            }
            (_, None, Some(source)) if instruction.op0_kind() == OpKind::Memory => {
                next.store(self.values[source], memory)
            }
            _ => {}
        }
    }
}
