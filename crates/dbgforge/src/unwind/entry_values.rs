//! A register's value at entry is known for as long as nothing has written to the register.

use std::cell::LazyCell;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory};

use super::code::{Code, TRACKED_REGISTERS};
use crate::model::{Address, Function, Location, Position, Range, RangeSet};
use crate::target::{Architecture, Register};

/// Later code is rarely reached without a call or a write, and is not worth decoding twice.
const MAX_INSTRUCTIONS: usize = 64;

/// Limits the locations that hold only while a register is untouched to the start of the function,
/// where it is. Entry values become plain registers there.
pub fn resolve_entry_values(function: &mut Function, code: &Code) {
    let (entry, ranges) = (function.entry, function.ranges().clone());
    let near_entry = Range::new(entry, entry.plus(4 * MAX_INSTRUCTIONS as u64));
    let (untouched, first_join) =
        (LazyCell::new(|| untouched_until(entry, &ranges, code)), LazyCell::new(|| first_join(entry, &ranges, code)));
    let untouched_part = |range: Range, register: Register| {
        let near = range.intersect(near_entry)?;
        let straight = near.intersect(Range::new(entry, *untouched.get(register.0 as usize)?))?;
        straight.intersect(Range::new(entry, *first_join))
    };
    for variable in function.scopes.iter_mut().flat_map(|scope| &mut scope.variables) {
        // GCC says that a parameter passed by reference stays behind the register that it came in.
        if let Some((range, Location::Memory(Address::Register(base, _)))) = variable.locations.first_mut()
            && (range.start == entry || range.end == Range::ALL.end)
            && code.architecture != Architecture::Arm64
            && !code.architecture.survives_calls(*base)
        {
            match untouched_part(*range, *base) {
                Some(known) => *range = known,
                None => drop(variable.locations.remove(0)),
            }
        }
        let resolvable = |(index, (range, location)): (usize, &(Range, Location))| match *location {
            Location::EntryValue(register) => Some((index, untouched_part(*range, register)?, register)),
            _ => None,
        };
        let Some((index, known, register)) = variable.locations.iter().enumerate().find_map(resolvable) else {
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
fn untouched_until(entry: Position, ranges: &RangeSet, code: &Code) -> [Position; TRACKED_REGISTERS] {
    let first = ranges.within(Range::new(entry, Range::ALL.end)).next().unwrap_or_default();
    let mut ends = [entry; TRACKED_REGISTERS];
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
    ends
}

/// The first place after the entry that other code may reach with other values.
fn first_join(entry: Position, ranges: &RangeSet, code: &Code) -> Position {
    let target = |instruction: Instruction| match instruction.flow_control() {
        FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
            Some(Position(instruction.near_branch_target()))
        }
        // A jump through a table, or data among the code, could lead anywhere.
        FlowControl::IndirectBranch if !instruction.is_ip_rel_memory_operand() => Some(entry),
        _ => instruction.is_invalid().then_some(entry),
    };
    let targets = ranges.iter().flat_map(|range| code.instructions(range)).filter_map(target);
    targets.filter(|&target| target >= entry).min().unwrap_or(Range::ALL.end)
}
