//! Procedures that have only a name and a size. They need no table, so they can join any CodeView that an object has.

use indexmap::IndexMap;

use crate::codeview::constants::*;
use crate::codeview::record::{PutField, SIGNATURE, put_symbol};
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::{Position, Range};
use crate::support::bytes::{Put, set_u32};

pub struct BareProcedure {
    pub name: String,
    pub code: Range,
    pub is_external: bool,
}

/// A `.debug$S` for each COMDAT, and one for the rest.
pub fn write_bare(procedures: &[BareProcedure], comdat_of: &dyn Fn(Position) -> Option<Position>) -> Vec<NewSection> {
    const ADDRESS_FIELD: usize = 32;
    let mut sections = IndexMap::new();
    for BareProcedure { name, code, is_external } in procedures {
        let section = sections.entry(comdat_of(code.start)).or_insert_with_key(|&follows| NewSection {
            bytes: SIGNATURE.to_le_bytes().into(),
            follows,
            ..NewSection::new(".debug$S", SectionKind::Debug, 4)
        });
        let start = section.bytes.u32(DEBUG_S_SYMBOLS).u32(0).len();
        let length = code.len() as u32;
        let kind = if *is_external { S_GPROC32 } else { S_LPROC32 };
        put_symbol(&mut section.bytes, kind, |out| {
            out.bytes(&[0; 12]).u32(length).u32(0).u32(length - 1).bytes(&[0; 11]).name(name)
        });
        put_symbol(&mut section.bytes, S_END, |out| out);
        let size = section.bytes.len() - start;
        set_u32(&mut section.bytes, start - 4, size as u32);
        section.refer_at(start + ADDRESS_FIELD, RelocationKind::SectionOffset32, Target::Program(code.start), 0);
        section.refer_at(start + ADDRESS_FIELD + 4, RelocationKind::SectionIndex16, Target::Program(code.start), 0);
    }
    sections.into_values().collect()
}
