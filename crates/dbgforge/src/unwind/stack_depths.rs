//! How far x86's stack pointer lies below the frame's base at each instruction of a function.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::Code;
use crate::model::{Position, Range, RangeSet, join_equal_neighbours};

/// That of the return address alone.
const ENTRY_DEPTH: i64 = 4;
/// How far a callee is read in search of its return.
const MAX_CALLEE_STEPS: usize = 512;
/// The same for what that callee calls.
const MAX_INNER_STEPS: usize = 8;

pub struct StackDepths {
    /// Sorted and disjoint. A call through a pointer may remove any of its arguments, so code between two has none.
    pub known: Vec<(Range, i64)>,
    /// The returns, and the other instructions that follow the restoring of the frame pointer.
    pub after_frames: RangeSet,
}

fn range_of(instruction: &Instruction) -> Range {
    Range::new(Position(instruction.ip()), Position(instruction.next_ip()))
}

fn is_return(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Ret
}

/// An `int3` is padding behind what may not go on, and elsewhere a breakpoint that the program continues from.
fn may_precede_padding(instruction: &Instruction, is_in_padding: bool) -> bool {
    match instruction.flow_control() {
        _ if instruction.mnemonic() == Mnemonic::Int3 => is_in_padding,
        FlowControl::Next | FlowControl::ConditionalBranch => false,
        _ => true,
    }
}

/// The bytes of arguments that the function at `start` removes, if one path leads to a plain return.
fn removed_by(code: &Code, start: Position) -> Option<i64> {
    let mut instructions = code.instructions_from(start);
    let mut is_padding = false;
    for _ in 0..MAX_CALLEE_STEPS {
        let instruction = instructions.next()?;
        is_padding = may_precede_padding(&instruction, is_padding)
            && !returns_to_breakpoint(code, &instruction, MAX_INNER_STEPS);
        match instruction.flow_control() {
            _ if instruction.mnemonic() == Mnemonic::Int3 && !is_padding => {}
            FlowControl::Return if instruction.op_count() == 1 => return Some(instruction.immediate16().into()),
            FlowControl::Return => return Some(0),
            FlowControl::UnconditionalBranch => {
                instructions = code.instructions_from(Position(instruction.near_branch_target()))
            }
            // A helper that makes its caller's frame swaps the stack pointer, or takes it from the frame pointer.
            FlowControl::Next if instruction.mnemonic() == Mnemonic::Xchg => return None,
            FlowControl::IndirectBranch | FlowControl::Interrupt | FlowControl::Exception => return None,
            _ => {}
        }
    }
    None
}

/// Whether the function at `start` reaches a return before any call or jump. Else it may be one that never returns.
fn surely_returns(code: &Code, start: Position, steps: usize) -> bool {
    let mut breakpoints = 0;
    let mut goes_on = |it: &Instruction| {
        // Several are padding, and another function follows.
        breakpoints += u32::from(it.mnemonic() == Mnemonic::Int3);
        matches!(it.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch)
            || (it.mnemonic() == Mnemonic::Int3 && breakpoints == 1)
    };
    code.instructions_from(start).take(steps).find(|it| !goes_on(it)).is_some_and(|end| is_return(&end))
}

/// Whether it is a call that returns, so that the `int3` behind it is no padding.
fn returns_to_breakpoint(code: &Code, instruction: &Instruction, steps: usize) -> bool {
    const INT3: u8 = 0xcc;
    code.is_linked
        && instruction.is_call_near()
        && code.bytes(Range::byte(Position(instruction.next_ip()))) == Some(&[INT3])
        && surely_returns(code, Position(instruction.near_branch_target()), steps)
}

/// How much deeper the stack is after an instruction.
fn growth(code: &Code, instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Option<i64> {
    let sets_stack_pointer = instruction.op0_kind() == OpKind::Register && instruction.op0_register() == Register::ESP;
    let number = || Some(i64::from(instruction.try_immediate(1).ok()? as i32));
    match instruction.mnemonic() {
        Mnemonic::Call if instruction.is_call_near() && code.is_linked => {
            removed_by(code, Position(instruction.near_branch_target())).map(|bytes| -bytes)
        }
        Mnemonic::Call => None,
        Mnemonic::Int3 => Some(0),
        Mnemonic::Sub if sets_stack_pointer => number(),
        Mnemonic::Add if sets_stack_pointer => number().map(|bytes| -bytes),
        _ if instruction.stack_pointer_increment() != 0 => Some((-instruction.stack_pointer_increment()).into()),
        _ => {
            let mut used = factory.info(instruction).used_registers().iter();
            let is_written = used.any(|used| used.register() == Register::ESP && used.access() != OpAccess::Read);
            (!is_written).then_some(0)
        }
    }
}

/// The depth is known at the entry and at each return, and spreads both ways over what changes it by a known amount.
/// `None` if two ways disagree.
fn solve(code: &Code, instructions: &[Instruction]) -> Option<Vec<Option<i64>>> {
    let mut factory = InstructionInfoFactory::new();
    let mut neighbours = vec![Vec::new(); instructions.len()];
    let mut targets = vec![false; instructions.len()];
    let target_of =
        |jump: &Instruction| instructions.binary_search_by_key(&jump.near_branch_target(), Instruction::ip).ok();
    let mut link = |from: usize, to: usize, growth: i64| {
        neighbours[from].push((to, growth));
        neighbours[to].push((from, -growth));
    };
    for (index, instruction) in instructions.iter().enumerate() {
        let is_jump = instruction.is_jmp_short_or_near() || instruction.is_jcc_short_or_near();
        // In an object, a jump to another function leads to the next instruction.
        let is_resolved = code.is_linked || instruction.near_branch_target() != instruction.next_ip();
        if is_jump
            && is_resolved
            && let Some(target) = target_of(instruction)
        {
            link(index, target, 0);
            targets[target] = true;
        }
    }
    let has_switch = instructions.iter().any(|it| it.is_jmp_near_indirect() && it.memory_index() != Register::None);
    let mut is_padding = false;
    for (index, instruction) in instructions.iter().enumerate().take(instructions.len().checked_sub(1)?) {
        // A jump leads to no padding, nor does a call that returns.
        let is_reached = targets[index] && !has_switch;
        is_padding = may_precede_padding(instruction, is_padding && !is_reached)
            && !returns_to_breakpoint(code, instruction, MAX_CALLEE_STEPS);
        let goes_on = match instruction.flow_control() {
            _ if instruction.mnemonic() == Mnemonic::Int3 => !is_padding && !targets[index + 1],
            FlowControl::Next | FlowControl::ConditionalBranch => true,
            // What follows a call that never returns is reached by a jump, which in a switch is not seen.
            FlowControl::Call if has_switch => {
                surely_returns(code, Position(instruction.near_branch_target()), MAX_CALLEE_STEPS)
            }
            FlowControl::Call | FlowControl::IndirectCall => !targets[index + 1],
            _ => false,
        };
        if goes_on && let Some(growth) = growth(code, instruction, &mut factory) {
            link(index, index + 1, growth);
        }
    }
    let mut depths = vec![None; instructions.len()];
    let returns = (0..instructions.len()).filter(|&index| is_return(&instructions[index]));
    let mut pending: Vec<_> = returns.chain([0]).map(|index| (index, ENTRY_DEPTH)).collect();
    while let Some((index, depth)) = pending.pop() {
        match depths[index].replace(depth) {
            None if depth >= ENTRY_DEPTH => {
                pending.extend(neighbours[index].iter().map(|&(other, growth)| (other, depth + growth)))
            }
            Some(known) if known == depth => {}
            _ => return None,
        }
    }
    Some(depths)
}

impl StackDepths {
    pub fn of(code: &Code, function: Range) -> Self {
        let instructions: Vec<_> = code.instructions(function).collect();
        let depths = solve(code, &instructions).unwrap_or_else(|| {
            let is_certain = |(index, instruction)| (index == 0 || is_return(instruction)).then_some(ENTRY_DEPTH);
            instructions.iter().enumerate().map(is_certain).collect()
        });
        let mut known: Vec<_> = instructions
            .iter()
            .zip(depths)
            .filter_map(|(instruction, depth)| Some((range_of(instruction), depth?)))
            .collect();
        join_equal_neighbours(&mut known);

        let mut after_frames = Vec::new();
        let mut is_restored = false;
        for instruction in &instructions {
            if is_restored || is_return(instruction) {
                after_frames.push(range_of(instruction));
            }
            let restores = instruction.mnemonic() == Mnemonic::Leave
                || (matches!(instruction.mnemonic(), Mnemonic::Pop | Mnemonic::Add)
                    && instruction.op0_register() == Register::EBP);
            is_restored = restores || (is_restored && instruction.flow_control() == FlowControl::Next);
        }
        Self { known, after_frames: after_frames.into_iter().collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Architecture;

    #[test]
    fn depths_spread_from_both_ends_and_over_known_calls() {
        // push esi; push 1; call callee; push 2; call eax; push 3; call eax; pop esi; ret; callee: ret 4
        let bytes =
            vec![0x56, 0x6a, 1, 0xe8, 10, 0, 0, 0, 0x6a, 2, 0xff, 0xd0, 0x6a, 3, 0xff, 0xd0, 0x5e, 0xc3, 0xc2, 4, 0];
        let code =
            Code { architecture: Architecture::X86, sections: vec![(Position(0), bytes.into())], is_linked: true };
        let depths = StackDepths::of(&code, Range::new(Position(0), Position(18)));
        let known = Vec::from_iter(depths.known.iter().map(|(range, depth)| (range.start.0, range.end.0, *depth)));
        assert_eq!(known, [(0, 1, 4), (1, 3, 8), (3, 8, 12), (8, 10, 8), (10, 12, 12), (16, 17, 8), (17, 18, 4)]);
    }
}
