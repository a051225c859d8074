//! What the code shows of a call: which function it entered, and which registers it leaves alone.

use hashbrown::HashSet;
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind};

use super::code::{Code, TRACKED_REGISTERS};
use crate::model::{Position, Range, RangeSet};
use crate::target::Architecture;

/// Larger functions use all their registers.
const MAX_FOLLOWED: usize = 1000;

/// Where an ARM64 `B` or `BL` at a position leads.
pub(super) fn arm64_target(position: Position, word: u32) -> Position {
    Position(position.0.wrapping_add_signed(i64::from((word << 6) as i32 >> 4)))
}

/// A retpoline jumps by a return, and has this in the place of its call's next instruction.
fn is_in_retpoline(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Pause | Mnemonic::Lfence)
}

impl Code {
    /// Where the call that ends at `returns_to` leads, if it names its target.
    pub fn target_of_call(&self, returns_to: Position) -> Option<Position> {
        let start = Position(returns_to.0.checked_sub(if self.architecture.is_x86() { 5 } else { 4 })?);
        match (self.architecture, &self.from(start)?[..]) {
            (Architecture::Arm64, &[a, b, c, d, ..]) => {
                let word = u32::from_le_bytes([a, b, c, d]);
                (word >> 26 == 0b100101).then(|| arm64_target(start, word))
            }
            (_, &[0xe8, a, b, c, d, ..]) => {
                returns_to.0.checked_add_signed(i32::from_le_bytes([a, b, c, d]).into()).map(Position)
            }
            _ => None,
        }
    }

    /// A bit for each register, by its number, that neither the x86 function at `entry` nor any that it calls can
    /// change. GCC keeps values in those across the call, whatever the convention says.
    pub fn untouched_registers(&self, entry: Position) -> Option<u64> {
        let mut factory = InstructionInfoFactory::new();
        let mut untouched = (1 << TRACKED_REGISTERS) - 1;
        let mut seen = HashSet::new();
        let mut pending = vec![entry];
        while let Some(position) = pending.pop() {
            if !seen.insert(position) {
                continue;
            }
            let instruction = self.instructions_from(position).next()?;
            let next = Position(instruction.next_ip());
            let target = Position(instruction.near_branch_target());
            match instruction.flow_control() {
                // These restore registers that they do not name.
                _ if seen.len() > MAX_FOLLOWED || instruction.is_save_restore_instruction() => return None,
                _ if is_in_retpoline(&instruction) => return None,
                _ if instruction.mnemonic() == Mnemonic::Int3 => pending.push(next),
                FlowControl::Next => pending.push(next),
                FlowControl::ConditionalBranch => pending.extend([next, target]),
                FlowControl::Call if instruction.is_call_near() => pending.extend([next, target]),
                FlowControl::UnconditionalBranch => pending.push(target),
                FlowControl::Return => {}
                FlowControl::Exception if !instruction.is_invalid() => {}
                _ => return None,
            }
            untouched &= !Code::written_registers(self.architecture, factory.info(&instruction));
        }
        Some(untouched)
    }

    /// Whether x86 code that is called at `entry` may come to `goal` without another call. `None` is a goal in another
    /// module. Also returns how many instructions that took.
    pub fn may_reach(&self, entry: Position, goal: Option<Range>) -> (bool, usize) {
        let mut seen = HashSet::new();
        let mut pending = vec![entry];
        while let Some(position) = pending.pop() {
            if goal.is_some_and(|goal| goal.contains(position)) || seen.len() > MAX_FOLLOWED {
                return (true, seen.len());
            }
            let Some(instruction) = self.instructions_from(position).next() else { continue };
            let next = Position(instruction.next_ip());
            let target = Position(instruction.near_branch_target());
            match instruction.flow_control() {
                _ if !seen.insert(position) => {}
                _ if is_in_retpoline(&instruction) => return (true, seen.len()),
                FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall => pending.push(next),
                FlowControl::ConditionalBranch => pending.extend([next, target]),
                FlowControl::UnconditionalBranch => pending.push(target),
                FlowControl::IndirectBranch => {
                    let is_import = instruction.op0_kind() == OpKind::Memory
                        && instruction.memory_index() == iced_x86::Register::None
                        && matches!(instruction.memory_base(), iced_x86::Register::None | iced_x86::Register::RIP);
                    if !is_import || goal.is_none() {
                        return (true, seen.len());
                    }
                }
                _ => {}
            }
        }
        (false, seen.len())
    }

    /// Whether a function may jump to another, which could then enter it anew.
    pub fn may_tail_call(&self, function: &RangeSet) -> bool {
        let leaves = |range: Range| {
            if self.architecture.is_x86() {
                return self.instructions(range).any(|instruction| match instruction.flow_control() {
                    FlowControl::IndirectBranch => true,
                    FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                        !function.contains(Position(instruction.near_branch_target()))
                    }
                    _ => false,
                });
            }
            let bytes = self.from(range.start).unwrap_or_default();
            bytes.as_chunks().0.iter().zip((0..range.len()).step_by(4)).any(|(&word, offset)| {
                let word = u32::from_le_bytes(word);
                let is_branch_to_register = word & 0xfeff_f000 == 0xd61f_0000;
                is_branch_to_register
                    || (word >> 26 == 0b101 && !function.contains(arm64_target(range.start.plus(offset), word)))
            })
        };
        function.iter().any(leaves)
    }
}
