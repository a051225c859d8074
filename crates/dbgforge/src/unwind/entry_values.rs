//! A register's value at entry is known for as long as nothing has written to the register.

use std::cell::OnceCell;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory};

use super::code::{Code, TRACKED_REGISTERS};
use crate::model::{Address, Location, Position, Range, RangeSet, Variable};
use crate::target::Register;

/// Later code is rarely reached without a call or a write, and is not worth decoding twice.
const MAX_INSTRUCTIONS: usize = 64;

/// Decodes one function's start, if a variable needs it.
pub struct EntryValues<'a> {
    code: &'a Code,
    entry: Position,
    ranges: &'a RangeSet,
    untouched: OnceCell<[Position; TRACKED_REGISTERS]>,
    first_join: OnceCell<Position>,
}

impl<'a> EntryValues<'a> {
    pub fn new(code: &'a Code, entry: Position, ranges: &'a RangeSet) -> Self {
        Self { code, entry, ranges, untouched: OnceCell::new(), first_join: OnceCell::new() }
    }

    fn untouched_part(&self, range: Range, register: Register) -> Option<Range> {
        let Self { code, entry, ranges, .. } = *self;
        let near = range.intersect(Range::new(entry, entry.plus(4 * MAX_INSTRUCTIONS as u64)))?;
        let untouched = self.untouched.get_or_init(|| untouched_until(entry, ranges, code));
        let straight = near.intersect(Range::new(entry, *untouched.get(register.0 as usize)?))?;
        straight.intersect(Range::new(entry, *self.first_join.get_or_init(|| first_join(entry, ranges, code))))
    }

    /// Limits the locations that hold only while a register is untouched to the start of the function,
    /// where it is. Entry values become plain registers there.
    pub fn resolve(&self, variable: &mut Variable) {
        // GCC says that a parameter passed by reference stays behind the register that it came in.
        if let Some((range, Location::Memory(Address::Register(base, _)))) = variable.locations.first_mut()
            && (range.start == self.entry || range.end == Range::ALL.end)
            && self.code.architecture.is_x86()
            && !self.code.architecture.survives_calls(*base)
        {
            match self.untouched_part(*range, *base) {
                Some(known) => *range = known,
                None => drop(variable.locations.remove(0)),
            }
        }
        let resolvable = |(index, (range, location)): (usize, &(Range, Location))| match *location {
            Location::EntryValue(register) => Some((index, self.untouched_part(*range, register)?, register)),
            _ => None,
        };
        let Some((index, known, register)) = variable.locations.iter().enumerate().find_map(resolvable) else { return };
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
    let mut ends = [Range::ALL.end; TRACKED_REGISTERS];
    let mut end = entry;
    let mut factory = InstructionInfoFactory::new();
    for instruction in code.instructions(first).take(MAX_INSTRUCTIONS) {
        // Up to the last byte, not past it: a debugger looks a caller's frame up at the next one.
        end = Position(instruction.next_ip());
        if !matches!(instruction.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch) {
            break;
        }
        let mut written = Code::written_registers(code.architecture, factory.info(&instruction));
        while let Some(until) = ends.get_mut(written.trailing_zeros() as usize) {
            *until = end.min(*until);
            written = written & (written - 1);
        }
    }
    ends.map(|until| until.min(end))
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
