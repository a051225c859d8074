//! The def-range records that say where a local is.

use std::collections::BTreeMap;

use super::Context;
use super::faults::Faults;
use super::frame_data::{FrameRecord, Realignment};
use crate::codeview::constants::*;
use crate::codeview::record::{MAX_RANGE_LENGTH, Record};
use crate::codeview::registers::{self, VIRTUAL_FRAME};
use crate::model::*;
use crate::support::fields::Fields;
use crate::target::{Architecture, Register};
use crate::{Omission, Rule};

/// Compilers split only small values.
const MAX_PIECES: usize = 256;

/// The places of the local that is being read.
#[derive(Default)]
pub struct Places {
    whole: Vec<(Range, Location)>,
    pieces: BTreeMap<u32, Vec<(Range, Piece)>>,
}

/// What a local's records are read against.
pub struct Locator<'a> {
    pub context: &'a Context,
    /// The procedure's code, and the flags of its frame record.
    pub code: Range,
    pub frame_flags: Option<u32>,
    pub variable: &'a Variable,
}

pub fn is_def_range(kind: u16) -> bool {
    (S_DEFRANGE_REGISTER..=S_DEFRANGE_REGISTER_REL).contains(&kind) || kind == S_DEFRANGE_REGISTER_REL_INDIR
}

impl Locator<'_> {
    pub fn add(&self, record: Record, places: &mut Places, faults: &mut Faults) -> Option<()> {
        let kind = record.kind();
        let mut fields = record.fields();
        let (piece, found) = match kind {
            S_DEFRANGE_REGISTER | S_DEFRANGE_SUBFIELD_REGISTER => {
                let register = fields.u16()?;
                let _attributes = fields.u16()?;
                let piece = if kind == S_DEFRANGE_REGISTER { None } else { Some(fields.u32()? & 0xfff) };
                (piece, self.register(register, piece, faults))
            }
            S_DEFRANGE_FRAMEPOINTER_REL | S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE => {
                (None, self.in_frame(fields.i32()?, faults).map(|address| (Location::Memory(address), None)))
            }
            _ => {
                let register = fields.u16()?;
                let flags = fields.u16()?;
                let offset = fields.i32()?;
                let behind = if kind == S_DEFRANGE_REGISTER_REL { None } else { Some(fields.i32()?.into()) };
                let locate = |address| behind.map_or(Location::Memory(address), |at| Location::Indirect(address, at));
                (
                    (flags & 1 != 0).then_some(u32::from(flags >> 4)),
                    self.address(register, offset).map(|at| (locate(at), None)),
                )
            }
        };
        let ranges = match kind {
            S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE => vec![Range::ALL],
            _ => self.ranges(fields, faults)?,
        };
        let (location, width) = match found {
            Ok(found) => found,
            Err(reason) => {
                faults.report.omit(reason);
                return Some(());
            }
        };
        let usable = ranges.into_iter().flat_map(|range| self.resolve(range, &location));
        match piece {
            None => places.whole.extend(usable),
            Some(_) if places.pieces.len() == MAX_PIECES => faults.report.omit(Omission::PartialValue),
            Some(offset) => {
                let scalar = self.context.types.table.scalar_at(self.variable.ty, offset.into());
                let size = scalar.into_iter().chain(width).min().unwrap_or(1) as u32;
                let piece = |(range, location)| (range, Piece { offset, size, location });
                places.pieces.entry(offset).or_default().extend(usable.map(piece));
            }
        }
        Some(())
    }

    /// Only frame data says what the virtual frame pointer is.
    pub fn resolve(&self, range: Range, location: &Location) -> Vec<(Range, Location)> {
        let (&Location::Memory(Address::Frame(offset)) | &Location::Indirect(Address::Frame(offset), _)) = location
        else {
            return vec![(range, location.clone())];
        };
        let range = range.intersect(self.code).unwrap_or_default();
        let with_rule = |(rule, realigned): &FrameRecord| {
            let Some(Realignment { offset: start, alignment }) = *realigned else {
                return Some((rule.range.intersect(range)?, location.clone()));
            };
            let with = |number, operator| [Operation::Number(number), Operation::Apply(operator)];
            let mut operations = vec![Operation::Frame];
            operations.extend(
                [with(start, Operator::Add), with(-alignment, Operator::And), with(offset + 4, Operator::Add)].concat(),
            );
            if let Location::Indirect(_, behind) = *location {
                operations.extend([Operation::Load(4)].into_iter().chain(with(behind, Operator::Add)));
            }
            Some((
                rule.range.intersect(range)?,
                Location::Computed(Box::new(Expression { operations, is_value: false })),
            ))
        };
        overlapping(&self.context.frames, range, |(rule, _)| rule.range).iter().filter_map(with_rule).collect()
    }

    fn ranges(&self, mut fields: Fields, faults: &mut Faults) -> Option<Vec<Range>> {
        let start = self.context.position(&mut fields)?;
        let length = u64::from(fields.u16()?);
        if length > MAX_RANGE_LENGTH {
            let name = &self.variable.name;
            faults.at_symbol(
                Rule::RangeLength,
                format_args!("a range of {name} has {length:#x} bytes, more than 0xf000"),
            );
        }
        let Some(start) = start else { return Some(Vec::new()) };
        let gap =
            |(at, length): (u16, u16)| Range::new(start.plus(at.into()), start.plus(at.into()).plus(length.into()));
        let gaps: RangeSet = std::iter::from_fn(|| fields.u16().zip(fields.u16())).map(gap).collect();
        Some(gaps.gaps(Range::new(start, start.plus(length))).collect())
    }

    /// The location, and the register's width.
    pub fn register(
        &self,
        number: u16,
        piece: Option<u32>,
        faults: &mut Faults,
    ) -> Result<(Location, Option<u64>), Omission> {
        let architecture = self.context.layout.architecture;
        let (register, width) = registers::decode(architecture, number).ok_or(Omission::UnknownRegister)?;
        let size = self.context.types.table.size(self.variable.ty).unwrap_or(0);
        // A value that is too wide for the whole register breaks a rule of the model.
        if piece.is_none() && width < size && size <= architecture.pointer_size().into() {
            let name = &self.variable.name;
            let number = register;
            let register = architecture.register_name(register);
            // Writing the low half of a register clears the rest, and LLVM relies on that.
            let rule =
                if width == 4 && architecture.is_general(number) { Rule::HalfRegister } else { Rule::NarrowRegister };
            faults.at_symbol(rule, format_args!("{name} has {size} bytes, and is in {width} of {register}"));
        }
        Ok((Location::Register(register), Some(width)))
    }

    pub fn address(&self, register: u16, offset: i32) -> Result<Address, Omission> {
        let architecture = self.context.layout.architecture;
        if (architecture, register) == (Architecture::X86, VIRTUAL_FRAME) {
            return Ok(Address::Frame(i64::from(offset) - 4));
        }
        let (register, _) = registers::decode(architecture, register).ok_or(Omission::UnknownRegister)?;
        Ok(Address::Register(register, offset.into()))
    }

    fn in_frame(&self, offset: i32, faults: &mut Faults) -> Result<Address, Omission> {
        let shift = if self.variable.is_parameter { 16 } else { 14 };
        let architecture = self.context.layout.architecture;
        let register = match (architecture, self.frame_flags.unwrap_or(0) >> shift & 3) {
            (_, 0) => {
                let name = &self.variable.name;
                faults.at_symbol(
                    Rule::FrameBase,
                    format_args!("{name} is in the frame, and the procedure names no base"),
                );
                return Err(Omission::UnknownFrame);
            }
            (Architecture::X86, 1) => return self.address(VIRTUAL_FRAME, offset),
            (_, 1) => architecture.stack_pointer().0,
            (Architecture::X86, choice) => [5, 3][choice as usize - 2],
            (Architecture::X64, choice) => [6, 13][choice as usize - 2],
            (_, choice) => [29, 19][choice as usize - 2],
        };
        Ok(Address::Register(Register(register), offset.into()))
    }
}

impl Places {
    /// One location for each stretch of code: the whole value's, or else its pieces'.
    pub fn finish(mut self) -> Vec<(Range, Location)> {
        make_disjoint(&mut self.whole);
        self.pieces.values_mut().for_each(make_disjoint);
        let mut bounds: Vec<_> =
            self.pieces.values().flatten().flat_map(|(range, _)| [range.start, range.end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let whole: RangeSet = self.whole.iter().map(|(range, _)| *range).collect();
        for range in bounds.windows(2).flat_map(|pair| whole.gaps(Range::new(pair[0], pair[1]))) {
            let live = self.pieces.values().flat_map(|places| overlapping(places, range, |place| place.0));
            let mut pieces: Vec<Piece> = live.map(|(_, piece)| piece.clone()).collect();
            for index in 1..pieces.len() {
                pieces[index - 1].size = pieces[index - 1].size.min(pieces[index].offset - pieces[index - 1].offset);
            }
            self.whole.extend((!pieces.is_empty()).then(|| (range, Location::Pieces(pieces.into()))));
        }
        make_disjoint(&mut self.whole);
        join_equal_neighbours(&mut self.whole);
        self.whole
    }
}
