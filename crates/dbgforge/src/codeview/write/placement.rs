//! Works out where CodeView can say that a variable is.

use hashbrown::HashMap;

use super::Context;
use super::pieces::{self, Scalar};
use crate::codeview::registers::{self, VIRTUAL_FRAME};
use crate::model::*;
use crate::target::{Architecture, Register};
use crate::{Item, Omission, Report};

/// What one kind of def-range record can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The offset of the part of the variable that is here, unless all of it is.
    pub piece: Option<u16>,
    pub register: u16,
    /// In memory at this offset from the register, or else in the register.
    pub offset: Option<i32>,
}

impl Place {
    /// By piece, register and offset, as one number.
    #[inline]
    pub fn order(self) -> u64 {
        let piece = self.piece.map_or(0, |piece| u64::from(piece) + 1);
        let offset = self.offset.map_or(0, |offset| offset.abs_diff(i32::MIN) as u64 + 1);
        piece << 49 | u64::from(self.register) << 33 | offset
    }
}

/// The places of one variable. The buffer serves all variables in turn.
#[derive(Default)]
pub struct Placements {
    pub list: Vec<(Place, Range)>,
    /// If the places are those of a pointer: how far behind it the variable lies.
    pub by_reference: Option<u32>,
    scalars: HashMap<TypeId, Option<Vec<Scalar>>>,
}

struct Placer<'a> {
    function: &'a Function,
    architecture: Architecture,
    types: &'a TypeTable,
    ty: TypeId,
    size: u64,
    is_scalar: bool,
    out: &'a mut Placements,
    /// Why the last location is written for only some of its code or pieces.
    partly_lost: Option<Omission>,
}

impl Placements {
    /// Places `variable` over the part of its scope that lies in `window`.
    pub fn place(
        &mut self,
        context: &Context,
        function: &Function,
        scope: &Scope,
        variable: &Variable,
        window: Range,
        report: &mut Report,
    ) {
        let entries = overlapping(&variable.locations, window, |entry| entry.0);
        self.list.clear();
        self.by_reference = prefers_reference(entries);
        if entries.is_empty() {
            return;
        }
        let size = context.types.size(variable.ty).unwrap_or(u64::MAX);
        let mut placer = Placer {
            function,
            architecture: context.layout.architecture,
            types: context.types,
            ty: context.types.bare_id(variable.ty),
            size,
            is_scalar: context.types.is_scalar(variable.ty),
            out: self,
            partly_lost: None,
        };
        for (range, location) in
            entries.iter().filter_map(|(range, location)| Some((range.intersect(window)?, location)))
        {
            let before = placer.out.list.len();
            // A block may be written wider than it is; a procedure or site is absent where it has no code.
            let outcome = match scope.kind {
                ScopeKind::Block => scope.ranges.within(range).try_for_each(|range| placer.location(range, location)),
                _ => placer.location(range, location),
            };
            match outcome {
                Ok(()) => report.counts.location_bytes_written += scope.ranges.bytes_within(range),
                Err(reason) => {
                    placer.out.list.truncate(before);
                    placer.partly_lost = None;
                    report.omit_from(reason, Item::Location, &variable.name, range);
                }
            }
            if let Some(reason) = placer.partly_lost.take() {
                report.omit_from(reason, Item::Location, &variable.name, range);
            }
        }
    }
}

/// A variable has one type, so it is shown either directly or through a reference: whichever covers more.
fn prefers_reference(entries: &[(Range, Location)]) -> Option<u32> {
    let behind_pointer = |(range, location): &(Range, Location)| match *location {
        Location::Indirect(_, offset) => Some((range.len(), u32::try_from(offset).ok()?)),
        _ => None,
    };
    let (_, offset) = entries.iter().filter_map(behind_pointer).max()?;
    let vote = |(range, location): &(Range, Location)| match *location {
        Location::Indirect(_, at) if at == i64::from(offset) => i128::from(range.len()),
        Location::Memory(Address::Register(_, at)) if at == i64::from(offset) => 0,
        Location::EntryValue(_) | Location::Indirect(..) => 0,
        _ => -i128::from(range.len()),
    };
    (entries.iter().map(vote).sum::<i128>() > 0).then_some(offset)
}

impl Placer<'_> {
    fn location(&mut self, range: Range, location: &Location) -> Result<(), Omission> {
        match (location, self.out.by_reference) {
            (Location::EntryValue(_), _) => Err(Omission::EntryValue),
            (Location::Constant(_), _) => Err(Omission::ConstantLocation),
            (Location::ThreadLocal(_) | Location::Computed(_) | Location::InSpace(..), _) => {
                Err(Omission::ComputedLocation)
            }
            (&Location::Indirect(pointer, at), Some(offset)) if at == i64::from(offset) => {
                self.memory(range, pointer, None)
            }
            (&Location::Memory(Address::Register(register, at)), Some(offset)) if at == i64::from(offset) => {
                self.register(range, register, self.architecture.pointer_size().into(), None)
            }
            (Location::Indirect(..), _) | (_, Some(_)) => Err(Omission::IndirectLocation),
            (&Location::Register(register), None) if self.is_scalar && self.size <= 8 => {
                self.register(range, register, self.size, None)
            }
            (&Location::Register(register), None) => self.packed(range, register),
            (&Location::Memory(address), None) => self.memory(range, address, None),
            (Location::Pieces(pieces), None) => self.pieces(range, pieces),
        }
    }

    fn register(&mut self, range: Range, register: Register, size: u64, piece: Option<u16>) -> Result<(), Omission> {
        let register = registers::holding(self.architecture, register, size).ok_or(Omission::UnknownRegister)?;
        self.out.list.push((Place { piece, register, offset: None }, range));
        Ok(())
    }

    fn memory(&mut self, range: Range, address: Address, piece: Option<u16>) -> Result<(), Omission> {
        let architecture = self.architecture;
        let mut add = |range, register, offset: Option<i64>| {
            let offset = offset.and_then(|offset| i32::try_from(offset).ok()).ok_or(Omission::ComputedLocation)?;
            self.out.list.push((Place { piece, register, offset: Some(offset) }, range));
            Ok(())
        };
        let named = |register| registers::addressing(architecture, register).ok_or(Omission::UnknownRegister);
        let rules = overlapping(&self.function.frame, range, |rule| rule.range).iter();
        let mut rules = rules.filter_map(|rule| Some((rule.range.intersect(range)?, rule.base))).peekable();
        let needs_rules = matches!(address, Address::Frame(_));
        if needs_rules
            && rules.clone().map(|(range, _)| range.len()).sum::<u64>() < self.function.ranges().bytes_within(range)
        {
            self.partly_lost = Some(Omission::UnknownFrame);
        }
        // On x86 a caller's stack pointer depends on who pops the arguments; its virtual frame does not.
        let is_x86 = architecture == Architecture::X86;
        let from_frame = |offset: i64| offset.checked_add(4);
        match address {
            Address::Static(_) => Err(Omission::ComputedLocation),
            Address::Register(register, offset)
                if is_x86 && register == architecture.stack_pointer() && rules.peek().is_some() =>
            {
                rules.try_for_each(|(range, base)| match base {
                    FrameBase::Offset(base, depth) if base == register => {
                        add(range, VIRTUAL_FRAME, offset.checked_sub(depth).and_then(from_frame))
                    }
                    _ => add(range, named(register)?, Some(offset)),
                })
            }
            Address::Register(register, offset) => add(range, named(register)?, Some(offset)),
            Address::Frame(_) if rules.peek().is_none() => Err(Omission::UnknownFrame),
            Address::Frame(offset) => rules.try_for_each(|(range, base)| match base {
                FrameBase::Offset(base, depth) if !is_x86 || base != architecture.stack_pointer() => {
                    add(range, named(base)?, offset.checked_add(depth))
                }
                _ if is_x86 => add(range, VIRTUAL_FRAME, from_frame(offset)),
                _ => Err(Omission::UnknownFrame),
            }),
        }
    }

    /// A value that is no scalar, all in one register.
    fn packed(&mut self, range: Range, register: Register) -> Result<(), Omission> {
        // Go names just a register when it follows one part of a value, and does not say which part.
        if self.architecture.is_general(register) && self.size > self.architecture.pointer_size().into() {
            return Err(Omission::PartialValue);
        }
        match self.scalars() {
            Some(scalars) if pieces::fits_register(scalars) => self.register(range, register, self.size, None),
            _ => self.pieces(
                range,
                &[Piece { offset: 0, size: self.size.min(8) as u32, location: Location::Register(register) }],
            ),
        }
    }

    fn scalars(&mut self) -> Option<&[Scalar]> {
        self.out.scalars.entry(self.ty).or_insert_with(|| pieces::scalars(self.ty, self.types)).as_deref()
    }

    fn pieces(&mut self, range: Range, pieces: &[Piece]) -> Result<(), Omission> {
        let chosen = self.scalars().map(|scalars| pieces::choose(scalars, pieces)).filter(|chosen| !chosen.is_empty());
        let chosen = chosen.ok_or(Omission::PartialValue)?;
        let is_kept = |piece: &Piece| chosen.iter().any(|part| part.offset.wrapping_sub(piece.offset) < piece.size);
        if !pieces.iter().all(is_kept) {
            self.partly_lost = Some(Omission::PartialValue);
        }
        chosen.iter().try_for_each(|piece| match piece.location {
            Location::Register(register) => {
                self.register(range, register, piece.size.into(), Some(piece.offset as u16))
            }
            Location::Memory(address) => self.memory(range, address, Some(piece.offset as u16)),
            _ => Err(Omission::PartialValue),
        })
    }
}
