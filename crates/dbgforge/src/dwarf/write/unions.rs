//! Puts the members that CodeView lists side by side back into their anonymous unions.

use gimli::constants::*;

use super::UnitWriter;
use super::entries::Label;
use crate::model::*;

/// A member of a class: one of its fields, or a union of several.
pub enum Slot<'a> {
    Field(&'a Field),
    /// With its offset in bytes.
    Union(Label, u64),
}

fn end_of(field: &Field, types: &TypeTable) -> u64 {
    let bits = field.bit_size.map_or_else(|| types.size(field.ty).unwrap_or(0).saturating_mul(8), u64::from);
    field.bit_offset.saturating_add(bits)
}

/// Cuts the list wherever all fields before end before all behind start.
fn overlapping_groups<'a>(fields: &'a [Field], types: &TypeTable) -> Vec<&'a [Field]> {
    let mut earliest_from = vec![u64::MAX; fields.len() + 1];
    for (index, field) in fields.iter().enumerate().rev() {
        earliest_from[index] = earliest_from[index + 1].min(field.bit_offset);
    }
    let mut groups = Vec::new();
    let mut first = 0;
    let mut reached = 0;
    for (index, field) in fields.iter().enumerate() {
        reached = reached.max(end_of(field, types));
        if reached <= earliest_from[index + 1] {
            groups.push(&fields[first..=index]);
            first = index + 1;
        }
    }
    groups
}

impl UnitWriter<'_> {
    /// Writes the types of the class's anonymous unions, as its children.
    pub(super) fn anonymous_unions<'a>(&mut self, class: &'a Aggregate) -> Vec<Slot<'a>> {
        if !class.is_flattened || class.kind == AggregateKind::Union {
            return class.fields.iter().map(Slot::Field).collect();
        }
        let groups = overlapping_groups(&class.fields, self.types);
        let slot = |group: &'a [Field]| match group {
            [field] => Slot::Field(field),
            _ => self.anonymous_union(group),
        };
        groups.into_iter().map(slot).collect()
    }

    /// An alternative goes on for as long as its fields follow each other.
    fn anonymous_union(&mut self, fields: &[Field]) -> Slot<'static> {
        let types = self.types;
        let start = fields.iter().map(|field| field.bit_offset / 8).min().unwrap_or(0);
        let size_of = |fields: &[Field]| fields.iter().map(|field| end_of(field, types).div_ceil(8) - start).max();
        let union = self.out.new_label(true);
        self.out.start(DW_TAG_union_type).bind(union).optional(DW_AT_byte_size, size_of(fields)).open();
        let owner = Aggregate { kind: AggregateKind::Struct, ..Aggregate::default() };
        let moved = |field: &Field| Field { bit_offset: field.bit_offset - 8 * start, ..field.clone() };
        for alternative in fields.chunk_by(|before, field| end_of(before, types) <= field.bit_offset) {
            match alternative {
                [field] if field.bit_offset == 8 * start => self.field(&moved(field), &owner).end(),
                _ => {
                    let label = self.out.new_label(true);
                    self.out.start(DW_TAG_structure_type).bind(label);
                    self.out.optional(DW_AT_byte_size, size_of(alternative)).open();
                    alternative.iter().for_each(|field| self.field(&moved(field), &owner).end());
                    self.out.close();
                    self.anonymous_member(label, 0);
                }
            }
        }
        self.out.close();
        Slot::Union(union, start)
    }

    pub(super) fn anonymous_member(&mut self, ty: Label, offset: u64) {
        self.out.start(DW_TAG_member).reference(DW_AT_type, ty).number(DW_AT_data_member_location, offset).end();
    }
}
