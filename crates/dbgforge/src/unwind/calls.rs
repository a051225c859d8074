//! The calls in one function, decoded only as far as questions about them require.

use iced_x86::Instruction;

use super::Code;
use super::copies::{Copies, Holder};
use crate::model::{Address, FrameBase, FrameRule, Location, Position, Range, RangeSet, SourceLine, overlapping};
use crate::target::Architecture;

pub struct Calls<'a> {
    code: &'a Code,
    ranges: &'a RangeSet,
    lines: &'a [(Range, SourceLine)],
    frame: &'a [FrameRule],
    /// Sorted; each with whether a call does end there, once that is known.
    candidates: Option<Vec<(Position, Option<bool>)>>,
    returns: Option<Vec<Position>>,
    copies: Option<Copies>,
}

fn is_call(instruction: &Instruction) -> bool {
    instruction.is_call_near() || instruction.is_call_near_indirect()
}

/// A line starts with an instruction, so a short one saves decoding the function.
fn ends_call(code: &Code, lines: &[(Range, SourceLine)], position: Position) -> Option<bool> {
    const SHORT_LINE: u64 = 256;
    let last_byte = Range::new(Position(position.0.saturating_sub(1)), position);
    let (row, _) = overlapping(lines, last_byte, |row| row.0).first()?;
    let line = Some(Range::new(row.start, position)).filter(|line| line.len() <= SHORT_LINE)?;
    Some(code.instructions(line).last().is_some_and(|last| is_call(&last)))
}

fn all_returns(code: &Code, ranges: &RangeSet) -> Vec<Position> {
    if code.architecture == Architecture::Arm64 {
        let ends =
            ranges.iter().flat_map(|range| (4..=range.len()).step_by(4).map(move |bytes| range.start.plus(bytes)));
        return ends.filter(|&end| code.may_follow_call(end)).collect();
    }
    let calls = ranges.iter().flat_map(|range| code.instructions(range)).filter(is_call);
    calls.map(|call| Position(call.next_ip())).collect()
}

impl<'a> Calls<'a> {
    pub fn new(code: &'a Code, ranges: &'a RangeSet, lines: &'a [(Range, SourceLine)], frame: &'a [FrameRule]) -> Self {
        Self { code, ranges, lines, frame, candidates: None, returns: None, copies: None }
    }

    /// Whether a call ends at `position`.
    #[inline]
    pub fn returns_to(&mut self, position: Position) -> bool {
        self.code.may_follow_call(position) && self.first_return_in(Range::byte(position)).is_some()
    }

    /// Only places whose bytes look like a call are decoded, unless too many of them are none.
    pub fn first_return_in(&mut self, window: Range) -> Option<Position> {
        const MAX_MISSES: usize = 16;
        let Self { code, ranges, lines, .. } = *self;
        if self.returns.is_none() && code.architecture.is_x86() {
            let find = || ranges.iter().flat_map(|range| code.possible_returns(range)).map(|end| (end, None)).collect();
            let candidates: &mut Vec<_> = self.candidates.get_or_insert_with(find);
            let first = candidates.partition_point(|candidate| candidate.0 < window.start);
            for index in first..first + MAX_MISSES {
                let (position, verdict) = candidates.get_mut(index).filter(|candidate| candidate.0 < window.end)?;
                *verdict = verdict.or_else(|| ends_call(code, lines, *position));
                match verdict {
                    Some(true) => return Some(*position),
                    Some(false) => {}
                    None => break,
                }
            }
        }
        let returns = self.returns.get_or_insert_with(|| all_returns(code, ranges));
        let first = returns.get(returns.partition_point(|&position| position < window.start));
        first.copied().filter(|&position| position < window.end)
    }

    /// Whether, during the call that returns to `position`, `copy` holds what `original` held before it.
    pub fn keeps_copy(&mut self, position: Position, original: &Location, copy: &Location) -> bool {
        match (original, copy) {
            (Location::Pieces(originals), Location::Pieces(copies)) => copies.iter().all(|copy| {
                let original =
                    originals.iter().find(|original| (original.offset, original.size) == (copy.offset, copy.size));
                original.is_some_and(|original| self.keeps_copy(position, &original.location, &copy.location))
            }),
            (_, Location::Constant(_) | Location::EntryValue(_)) => true,
            (&Location::Memory(Address::Register(from, offset)), &Location::Memory(Address::Register(to, same)))
                if offset == same && from != to =>
            {
                self.keeps_copy(position, &Location::Register(from), &Location::Register(to))
            }
            _ => self.holder(position, original).zip(self.holder(position, copy)).is_some_and(|(from, to)| {
                let (Holder::Register(kept) | Holder::Slot(kept, _)) = to;
                self.code.architecture.survives_calls(kept)
                    && (from == to
                        || self
                            .copies
                            .get_or_insert_with(|| Copies::follow(self.code, self.ranges))
                            .are_equal(position, from, to))
            }),
        }
    }

    fn holder(&self, position: Position, location: &Location) -> Option<Holder> {
        match *location {
            Location::Register(register) => Some(Holder::Register(register)),
            Location::Memory(Address::Register(base, offset)) => Some(Holder::Slot(base, offset)),
            Location::Memory(Address::Frame(offset)) => {
                match overlapping(self.frame, Range::new(position, position.plus(1)), |rule| rule.range) {
                    [FrameRule { base: FrameBase::Offset(base, depth), .. }] => {
                        Some(Holder::Slot(*base, offset.checked_add(*depth)?))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
