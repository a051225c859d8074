//! Types that say what a def-range record cannot. A module makes them as its variables need them.

use std::sync::atomic::Ordering;

use super::derived::pointer_attributes;
use super::module::ModuleWriter;
use super::type_records::{FieldList, Index, Tag, TypeRecords};
use crate::codeview::constants::*;
use crate::codeview::record::{MEMBER_WRAPPER, STRING_WRAPPER, put_type, records};
use crate::library::FORTRAN_SCOPE;
use crate::model::{Address, Location, Piece, PointerKind, Variable};
use crate::support::bytes::Put;

impl ModuleWriter<'_> {
    fn share_structure(&mut self, name: &str, size: u64, members: &[(&str, u32, u64)]) -> u32 {
        const FIELD_LIST_OFFSET: u8 = 8;
        let mut list = FieldList::default();
        members.iter().for_each(|&(name, ty, offset)| list.add_member(name, Index::Global(ty), offset));
        let mut run = TypeRecords::default();
        run.add_tag(&Tag::of_addition(name), size, Some(&mut list));
        let share = |earlier: Option<u32>, record: &[u8]| {
            Some(self.share_type(record, earlier.map(|list| (FIELD_LIST_OFFSET, list))))
        };
        records(&run.bytes).map(|record| record.0).fold(None, share).unwrap_or_default()
    }

    /// The item for a reference to what holds a value of the type `target` at an offset. Natvis shows that value.
    pub(super) fn reference_to(&mut self, target: u32, size: u64, offset: u32) -> u32 {
        const TARGET_OFFSET: u8 = 4;
        let wrapper = (offset != 0).then(|| {
            self.context.indexes.has_wrappers.store(true, Ordering::Relaxed);
            let name = format!("{MEMBER_WRAPPER}<{target},{offset}>");
            self.share_structure(&name, size.saturating_add(offset.into()), &[("value", target, offset.into())])
        });
        let attributes = pointer_attributes(PointerKind::Reference, self.context.types.pointer_size());
        let mut record = Vec::new();
        put_type(&mut record, LF_POINTER, |out| out.u32(target).u32(attributes));
        self.share_type(&record, wrapper.map(|item| (TARGET_OFFSET, item)))
    }

    /// `dx` cannot show a value in pieces. A Fortran string whose pointer and length both lie in the frame becomes one
    /// structure from the first to the second. Returns the variable as it lies then, and the item for that structure.
    pub(super) fn spanning_string(&mut self, variable: &Variable) -> Option<(Variable, u32)> {
        let (_, location @ Location::Pieces(pieces)) = variable.locations.first()? else { return None };
        let string = self.context.types.aggregate(variable.ty)?;
        let ([data, length], FORTRAN_SCOPE) = (&string.fields[..], string.name.as_ref()?.scope()) else { return None };
        let in_frame =
            |piece: &Piece| if let Location::Memory(Address::Frame(at)) = piece.location { Some(at) } else { None };
        let [first, second] = &pieces[..] else { return None };
        let [data_at, length_at] = [in_frame(first)?, in_frame(second)?];
        let start = data_at.min(length_at);
        let members = [
            ("data", self.context.indexes.reference(data.ty)?, data_at.abs_diff(start)),
            ("length", self.context.indexes.reference(length.ty)?, length_at.abs_diff(start)),
        ];
        self.context.indexes.has_wrappers.store(true, Ordering::Relaxed);
        let name = format!("{STRING_WRAPPER}<{},{}>", members[0].2, members[1].2);
        let item = self.share_structure(&name, data_at.abs_diff(length_at).checked_add(second.size.into())?, &members);
        let there = variable.locations.iter().filter(|entry| entry.1 == *location);
        let locations = there.map(|entry| (entry.0, Location::Memory(Address::Frame(start)))).collect();
        Some((Variable { locations, ..variable.clone() }, item))
    }
}
