//! Whether two locations name the same place.

use std::borrow::Cow;

use super::{Agreement, Comparison, Side};
use crate::model::*;
use crate::support::fingerprint::Fingerprint;

impl Side<'_> {
    /// The shape of the type behind any references, and how many there are. CodeView has a
    /// reference where DWARF has a value behind a pointer.
    pub(super) fn referent(&self, mut ty: TypeId) -> (Fingerprint, usize) {
        let mut depth = 0;
        while let (&Type::Pointer(PointerKind::Reference | PointerKind::RvalueReference, target), ..4) =
            (self.types.bare(ty), depth)
        {
            ty = target;
            depth += 1;
        }
        (self.shapes.of(ty), depth)
    }
}

/// Compares the locations of a variable that has one type in the earlier file and one in the later.
pub struct Places<'a> {
    comparison: &'a Comparison<'a>,
    types: [TypeId; 2],
}

fn dereferenced(location: &Location) -> Cow<'_, Location> {
    match *location {
        Location::Register(register) | Location::EntryValue(register) => {
            Cow::Owned(Location::Memory(Address::Register(register, 0)))
        }
        Location::Memory(address) => Cow::Owned(Location::Indirect(address, 0)),
        Location::Computed(ref expression) => {
            expression.as_address().map_or(Cow::Borrowed(location), |address| Cow::Owned(Location::Memory(address)))
        }
        _ => Cow::Borrowed(location),
    }
}

fn pieces(location: &Location) -> impl Iterator<Item = (std::ops::Range<u64>, &Location)> {
    let listed = if let Location::Pieces(pieces) = location { &pieces[..] } else { &[] };
    let listed = listed
        .iter()
        .map(|piece| (piece.offset.into()..u64::from(piece.offset) + u64::from(piece.size), &piece.location));
    listed.chain((!matches!(location, Location::Pieces(_))).then_some((0..u64::MAX, location)))
}

impl<'a> Places<'a> {
    pub fn new(comparison: &'a Comparison<'a>, types: [TypeId; 2]) -> Self {
        Self { comparison, types }
    }

    /// Whether `after` says nothing against `before`.
    pub fn agree(&self, before: &Location, after: &Location, base: Option<FrameBase>) -> bool {
        let Comparison { earlier, later, .. } = self.comparison;
        let (before, after) = match earlier.referent(self.types[0]).1.cmp(&later.referent(self.types[1]).1) {
            std::cmp::Ordering::Less => (Cow::Borrowed(before), dereferenced(after)),
            std::cmp::Ordering::Equal => (Cow::Borrowed(before), Cow::Borrowed(after)),
            std::cmp::Ordering::Greater => (dereferenced(before), Cow::Borrowed(after)),
        };
        let before = before.without_frame(base);
        let after = after.without_frame(base);
        pieces(&after).all(|(theirs, place)| {
            let ours = pieces(&before).find(|(ours, _)| ours.contains(&theirs.start));
            ours.is_none_or(|(ours, location)| self.is_part(location, theirs.start - ours.start, place))
        })
    }

    /// Whether `part` is the place of what lies `offset` bytes into the value at `whole`.
    fn is_part(&self, whole: &Location, offset: u64, part: &Location) -> bool {
        let Comparison { earlier, later, agreement, .. } = self.comparison;
        match (whole, part) {
            (Location::Constant(ours), Location::Constant(theirs)) => {
                let values = [earlier.types.integer(self.types[0], ours), later.types.integer(self.types[1], theirs)];
                let bits = |constant: &Constant| constant.integer(earlier.types.size(self.types[0])?, false);
                ours == theirs
                    || (values[0].is_some() && values[0] == values[1])
                    || (bits(ours).is_some() && bits(ours) == bits(theirs))
            }
            // In our PDB a constant may be a static with its bytes.
            (Location::Constant(constant), &Location::Memory(Address::Static(position))) => {
                let bytes = earlier.types.size(self.types[0]).and_then(|size| constant.bytes(size));
                let has_them = |side: &Side| {
                    bytes.as_ref().is_some_and(|bytes| side.program.read_only.bytes_from(position).starts_with(bytes))
                };
                has_them(later) || (*agreement == Agreement::AllPositions && has_them(earlier))
            }
            (Location::Memory(Address::Static(_)), Location::Memory(Address::Static(_)))
            | (Location::ThreadLocal(_), Location::ThreadLocal(_)) => {
                *agreement != Agreement::AllPositions || whole == part
            }
            (Location::Computed(_), Location::Computed(_)) => *agreement != Agreement::AllPositions || whole == part,
            // Only the running program could tell.
            (Location::Computed(address), Location::Memory(_)) | (Location::Memory(_), Location::Computed(address)) => {
                !address.is_value
            }
            (Location::Memory(ours), Location::Memory(theirs)) => {
                ours.shifted(offset as i64).is_some_and(|ours| is_same_address(ours, *theirs))
            }
            (Location::InSpace(space, ours), Location::InSpace(same, theirs)) => {
                space == same && self.is_part(&Location::Memory(*ours), offset, &Location::Memory(*theirs))
            }
            (Location::Indirect(ours, behind), Location::Indirect(theirs, same)) => {
                is_same_address(*ours, *theirs) && behind.wrapping_add(offset as i64) == *same
            }
            (
                Location::Register(ours) | Location::EntryValue(ours),
                Location::Register(theirs) | Location::EntryValue(theirs),
            ) => ours == theirs && offset == 0,
            _ => false,
        }
    }

    pub fn lacks_pieces(&self, before: &Location, after: &Location) -> bool {
        pieces(before)
            .any(|(ours, _)| pieces(after).all(|(theirs, _)| theirs.end <= ours.start || ours.end <= theirs.start))
    }
}

/// Where no rule gives the frame's base, nothing speaks against an offset from a register.
fn is_same_address(a: Address, b: Address) -> bool {
    a == b || matches!((a, b), (Address::Frame(_), Address::Register(..)) | (Address::Register(..), Address::Frame(_)))
}
