//! The calls in one function, decoded only as far as questions about them require.

use iced_x86::Instruction;

use super::Code;
use super::copies::{Copies, Holder};
use crate::model::{Address, FrameBase, FrameRule, Location, Position, Range, RangeSet, SourceLine, overlapping};
use crate::target::Architecture;

pub struct Calls<'a> {
    code: &'a Code,
    ranges: RangeSet,
    lines: &'a [(Range, SourceLine)],
    frame: &'a [FrameRule],
    returns: Option<Vec<Position>>,
    copies: Option<Copies>,
}

fn is_call(instruction: &Instruction) -> bool {
    instruction.is_call_near() || instruction.is_call_near_indirect()
}

impl<'a> Calls<'a> {
    pub fn new(code: &'a Code, ranges: RangeSet, lines: &'a [(Range, SourceLine)], frame: &'a [FrameRule]) -> Self {
        Self { code, ranges, lines, frame, returns: None, copies: None }
    }

    /// Whether a call ends at `position`.
    #[inline]
    pub fn returns_to(&mut self, position: Position) -> bool {
        self.code.may_follow_call(position) && self.is_confirmed(position)
    }

    /// A line starts with an instruction, so a short one saves decoding the function.
    fn is_confirmed(&mut self, position: Position) -> bool {
        const SHORT_LINE: u64 = 256;
        let last_byte = Range::new(Position(position.0.saturating_sub(1)), position);
        match overlapping(self.lines, last_byte, |row| row.0) {
            [(row, _)] if self.code.architecture != Architecture::Arm64 && position.since(row.start) <= SHORT_LINE => {
                self.code.instructions(Range::new(row.start, position)).last().is_some_and(|last| is_call(&last))
            }
            _ => self.first_return_in(Range::new(position, position.plus(1))).is_some(),
        }
    }

    pub fn first_return_in(&mut self, window: Range) -> Option<Position> {
        let (code, ranges) = (self.code, &self.ranges);
        let returns = self.returns.get_or_insert_with(|| match code.architecture {
            Architecture::Arm64 => {
                let ends = ranges
                    .iter()
                    .flat_map(|range| (4..=range.len()).step_by(4).map(move |bytes| range.start.plus(bytes)));
                ends.filter(|&end| code.may_follow_call(end)).collect()
            }
            _ => ranges
                .iter()
                .flat_map(|range| code.instructions(range))
                .filter(is_call)
                .map(|call| Position(call.next_ip()))
                .collect(),
        });
        returns
            .get(returns.partition_point(|&position| position < window.start))
            .copied()
            .filter(|&position| position < window.end)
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
                            .get_or_insert_with(|| Copies::follow(self.code, &self.ranges))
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
