//! A register's value at entry is known for as long as nothing has written to the register.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory};

use super::code::{Code, TRACKED_REGISTERS};
use crate::model::{Function, Location, Position, Range};

/// Later code is rarely reached without a call or a write, and is not worth decoding twice.
const MAX_INSTRUCTIONS: usize = 64;

/// Turns entry values into plain registers over the start of the function, where they are untouched.
pub fn resolve_entry_values(function: &mut Function, code: &Code) {
    let entry = function.entry;
    let near_entry = Range::new(entry, entry.plus(4 * MAX_INSTRUCTIONS as u64));
    let is_candidate = |(range, location): &(Range, Location)| {
        matches!(location, Location::EntryValue(_)) && range.intersect(near_entry).is_some()
    };
    let all_locations =
        || function.scopes.iter().flat_map(|scope| &scope.variables).flat_map(|variable| &variable.locations);
    if !all_locations().any(is_candidate) {
        return;
    }
    let Some(untouched) = untouched_until(function, code) else { return };
    let untouched_part = |(range, location): &(Range, Location), limit: Position| match location {
        Location::EntryValue(register) => {
            let end = *untouched.get(register.0 as usize)?;
            Some((range.intersect(Range::new(entry, end.min(limit)))?, *register))
        }
        _ => None,
    };
    if !all_locations().any(|location| untouched_part(location, near_entry.end).is_some()) {
        return;
    }
    let limit = first_join(function, code).min(near_entry.end);
    for variable in function.scopes.iter_mut().flat_map(|scope| &mut scope.variables) {
        let Some((index, (known, register))) = variable
            .locations
            .iter()
            .enumerate()
            .find_map(|(index, location)| Some((index, untouched_part(location, limit)?)))
        else {
            continue;
        };
        let (whole, unknown) = variable.locations[index].clone();
        let parts = [
            (Range::new(whole.start, known.start), unknown.clone()),
            (known, Location::Register(register)),
            (Range::new(known.end, whole.end), unknown),
        ];
        variable.locations.splice(index..=index, parts.into_iter().filter(|(range, _)| !range.is_empty()));
    }
}

/// For each register, the end of the straight code from the entry over which it keeps its value.
fn untouched_until(function: &Function, code: &Code) -> Option<[Position; TRACKED_REGISTERS]> {
    let first = function.ranges().within(Range::new(function.entry, Range::ALL.end)).next()?;
    let mut ends = [function.entry; TRACKED_REGISTERS];
    let (mut written, mut factory) = (0u64, InstructionInfoFactory::new());
    for instruction in code.instructions(first).take(MAX_INSTRUCTIONS) {
        // Up to the last byte, not past it: a debugger looks a caller's frame up at the next one.
        (0..TRACKED_REGISTERS)
            .filter(|number| written >> number & 1 == 0)
            .for_each(|number| ends[number] = Position(instruction.next_ip()));
        if !matches!(instruction.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch) {
            break;
        }
        written |= Code::written_registers(code.architecture, factory.info(&instruction));
    }
    Some(ends)
}

/// The first place after the entry that other code may reach with other values.
fn first_join(function: &Function, code: &Code) -> Position {
    let target = |instruction: Instruction| match instruction.flow_control() {
        FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
            Some(Position(instruction.near_branch_target()))
        }
        // A jump through a table, or data among the code, could lead anywhere.
        FlowControl::IndirectBranch if !instruction.is_ip_rel_memory_operand() => Some(function.entry),
        _ => instruction.is_invalid().then_some(function.entry),
    };
    let targets = function.ranges().iter().flat_map(|range| code.instructions(range)).filter_map(target);
    targets.filter(|&target| target >= function.entry).min().unwrap_or(Range::ALL.end)
}
