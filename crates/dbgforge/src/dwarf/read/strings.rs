//! Fortran's strings of assumed or deferred length. The variable has the text, and its type says where the length is.

use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, Value};
use super::frame::Frame;
use super::index::Index;
use super::shape::is_alias;
use super::variables::VariableReader;
use crate::Report;
use crate::library::{COUNTED_STRING, FORTRAN_SCOPE};
use crate::model::*;

pub fn counted_string_type(index: &Index, types: &TypeTable) -> Option<TypeId> {
    if index.dwarf.units.iter().all(|unit| unit.language != Language::Fortran) {
        return None;
    }
    let is_wanted = |name: &QualifiedName| (name.scope(), name.leaf()) == (FORTRAN_SCOPE, COUNTED_STRING);
    types.declared().find(|(_, ty)| ty.name().is_some_and(is_wanted)).map(|(id, _)| id)
}

/// Where the pointer to a value is.
fn pointer_to(value: &Location) -> Option<Location> {
    match *value {
        Location::Indirect(pointer, 0) => Some(Location::Memory(pointer)),
        Location::Memory(Address::Register(register, 0)) => Some(Location::Register(register)),
        _ => None,
    }
}

impl<'a> VariableReader<'a> {
    /// The entry of a variable's string type, and whether the variable is only a pointer to that.
    fn string_type(&self, variable: &Entry) -> Option<(Entry<'a>, bool)> {
        const MAX_ALIASES: usize = 8;
        let dwarf = &self.index.dwarf;
        let type_of = |entry: &Entry| dwarf.entry(entry.reference(Attr::Type, dwarf)?).ok();
        let first = type_of(variable).or_else(|| type_of(&dwarf.entry(variable.source(dwarf)?).ok()?));
        let mut types =
            std::iter::successors(first, |ty| type_of(ty)).take(MAX_ALIASES).filter(|ty| !is_alias(ty.tag()));
        let outer = types.next()?;
        let is_pointer = outer.tag() == DW_TAG_pointer_type;
        let string = if is_pointer { types.next()? } else { outer };
        (string.tag() == DW_TAG_string_type && string.suspects() == [DW_AT_string_length])
            .then_some((string, is_pointer))
    }

    /// The variable that has a string's length. Before DWARF 5, gfortran calls its location.
    fn length_holder(&self, string: &Entry) -> Option<Entry<'a>> {
        let dwarf = &self.index.dwarf;
        let at = match string.value(Attr::StringLength)? {
            Value::Block(expression) => {
                let offset = expression.strip_prefix(&[DW_OP_call4.0])?.try_into().ok()?;
                string.unit.entry_ref(u32::from_le_bytes(offset).into())?
            }
            _ => string.reference(Attr::StringLength, dwarf)?,
        };
        dwarf.entry(at).ok()
    }

    /// Makes such a variable a pointer and a length, over the code where both are known.
    pub(super) fn add_string_length(
        &mut self,
        variable: &mut Variable,
        entry: &Entry,
        frame: &Frame,
        scope: &RangeSet,
        report: &mut Report,
    ) -> Result<()> {
        let (Some(ty), Some((string, is_pointer))) = (self.counted_string, self.string_type(entry)) else {
            return Ok(());
        };
        let Some([_, length_field]) = self.types.aggregate(ty).map(|counted| &counted.fields[..]) else {
            return Ok(());
        };
        let size = u32::from(self.types.pointer_size());
        let mut length =
            Variable { name: Text::default(), ty: length_field.ty, is_parameter: false, locations: Vec::new() };
        if let Some(holder) = self.length_holder(&string)
            && self.types.size(self.index.type_of(&holder)) == Some(size.into())
        {
            self.locate_plainly(&mut length, &holder, frame, scope, report)?;
        }
        let mut both = Vec::new();
        for (range, text) in &variable.locations {
            let Some(data) = (if is_pointer { Some(text.clone()) } else { pointer_to(text) }) else { continue };
            for (range, length) in clipped(&length.locations, *range) {
                if [&data, length].iter().all(|part| !matches!(part, Location::Pieces(_))) {
                    let pieces = [(0, data.clone()), (size, length.clone())];
                    both.push((
                        range,
                        Location::Pieces(pieces.map(|(offset, location)| Piece { offset, size, location }).into()),
                    ));
                }
            }
        }
        variable.ty = ty;
        variable.locations = both;
        Ok(())
    }
}
