//! Compressed references. Each is a structure of its bits, which natvis decodes and casts to a structure of the
//! object's members.
//!
//! That structure is the argument of the reference's template, which is named after the
//! encoding, so that the natvis of several objects can be put together.

use compact_str::{CompactString, format_compact};
use hashbrown::HashSet;

use super::fields::Definitions;
use super::primitives::simple;
use super::type_records::{Index, Tag};
use super::types::Run;
use super::views::{ViewWriter, template_argument};
use super::virtual_bases::flat_fields;
use super::{Context, Spelling};
use crate::codeview::constants::*;
use crate::codeview::record::{PutField, put_symbol};
use crate::model::{Anchor, CompressedReference, HeapBase, TypeId, TypeTable};
use crate::support::bytes::Put;
use crate::support::fingerprint::Fingerprint;
use crate::{Omission, Report};

/// The names of the parts of an array object.
pub const LENGTH: &str = "length";
pub const FIRST: &str = "first";

fn short_hash(text: &str) -> u32 {
    Fingerprint::of(text.as_bytes()).table_hash() as u32
}

/// The name of the symbol that we put at a heap's base, or at the global that holds it.
fn symbol_name(anchor: &Anchor) -> CompactString {
    format_compact!("__heap_{:08x}", short_hash(&anchor.name))
}

/// Natvis' expression for the object's address. It cannot name a register.
pub fn address_expression(reference: &CompressedReference) -> Option<String> {
    let base = match &reference.base {
        HeapBase::Constant(address) => format!("(char*){address:#x}"),
        HeapBase::Register(_) => return None,
        HeapBase::Symbol(anchor) => format!("(char*)&{}", symbol_name(anchor)),
        HeapBase::Global(anchor) => format!("(char*){}", symbol_name(anchor)),
        HeapBase::StoredAt(address) => format!("*(char**){address:#x}"),
    };
    Some(format!("({base} + (((unsigned __int64)bits >> {}) << {}))", reference.tag_bits, reference.shift))
}

pub fn template(reference: &CompressedReference, types: &TypeTable) -> CompactString {
    let kind = if types.counted_array(reference.target).is_some() { "array" } else { "ref" };
    let encoding = address_expression(reference).unwrap_or_else(|| reference.tag_bits.to_string());
    format_compact!("__{kind}_{:08x}", short_hash(&encoding))
}

/// The target's name is there for people, in letters that a debugger can parse.
fn object_name(id: TypeId, reference: &CompressedReference, types: &TypeTable, spelling: &Spelling) -> String {
    const MAX_LENGTH: usize = 200;
    let target = types.notation_within(reference.target, MAX_LENGTH).replace("::", "_");
    let target = target.chars().take(MAX_LENGTH).map(|it| if it.is_ascii_alphanumeric() { it } else { '_' });
    format!("_{}_{:x}", String::from_iter(target), spelling.number(id))
}

pub fn reference_name(id: TypeId, reference: &CompressedReference, types: &TypeTable, spelling: &Spelling) -> String {
    format!("{}<{}>", template(reference, types), object_name(id, reference, types, spelling))
}

impl Definitions<'_> {
    /// Inherited members become its own, since `dx` can name no others.
    pub(super) fn add_object(&self, id: TypeId, reference: &CompressedReference, run: &mut Run) {
        let Self { types, indexes, spelling } = *self;
        let Some(class) = types.aggregate(reference.target) else { return };
        if let Some(array) = types.counted_array(reference.target) {
            let Some((length, element)) = indexes.reference(array.length_type).zip(indexes.reference(array.element))
            else {
                return;
            };
            run.members.add_member(LENGTH, Index::Global(length), array.length_offset);
            run.members.add_member(FIRST, Index::Global(element), array.offset);
        } else {
            // What is left out of the members is counted for their classes.
            let blank = run.report.branch();
            let report = std::mem::replace(&mut run.report, blank);
            self.list_fields(&flat_fields(class, 0, types), run);
            run.report = report;
        }
        let number = template_argument(spelling.number(id));
        let name = object_name(id, reference, types, spelling);
        let object = run.records.add_tag(&Tag::of_addition(&name), class.size.unwrap_or(0), Some(&mut run.members));
        ViewWriter::new(number, types, indexes, &mut run.records).pointer(Index::Local(object));
    }
}

/// The symbols by which natvis finds the heaps.
pub fn put_bases(out: &mut Vec<u8>, context: &Context, report: &mut Report) {
    let Some(word) = simple::integer(context.types.pointer_size().into(), false) else { return };
    let mut known = HashSet::new();
    for (_, reference) in context.types.compressed_references() {
        report.omit_many(Omission::HeapBase, matches!(reference.base, HeapBase::Register(_)).into());
        if let Some(anchor) = reference.base.anchor().filter(|anchor| known.insert(anchor.position)) {
            let address = context.address(anchor.position);
            put_symbol(out, S_GDATA32, |out| address.put(out.u32(word)).name(&symbol_name(anchor)));
        }
    }
}
