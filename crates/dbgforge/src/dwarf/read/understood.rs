//! Which attributes of types, members and variables the reader understands or may pass over.
//!
//! Any other may change what a value means, so it makes that value absent. The lists cover DWARF 5 and the
//! extensions of GCC, LLVM and Go. Among those that are left out on purpose: `DW_AT_allocated`, `DW_AT_associated`,
//! `DW_AT_data_location` and `DW_AT_rank`, but for the forms in `descriptor`; the scales, `DW_AT_small`
//! and `DW_AT_GNU_bias` (encoded numbers); `DW_AT_GNAT_descriptive_type` (another type has the true layout);
//! `DW_AT_segment` and LLVM's address spaces; and `DW_AT_start_scope`. A type with an unknown tag is absent too,
//! and so is `DW_TAG_packed_type`, which changes a layout without saying how.

use gimli::constants::*;

use super::abbrev::Attr;
use super::entry::Entry;
use super::shape::is_aggregate;
use super::units::Dwarf;

/// What decides beside an entry's own attributes.
#[derive(Clone, Default)]
pub struct Leniency {
    /// The user says that these are harmless.
    pub ignored: Vec<DwAt>,
    /// Whether address classes have a meaning that the model keeps, as on GPUs.
    pub has_address_spaces: bool,
}

/// An attribute's name, or its number if it has none.
pub fn attribute_name(attribute: DwAt) -> String {
    attribute.static_string().map_or_else(|| format!("{:#x}", attribute.0), str::to_owned)
}

/// The inverse of [`attribute_name`]. Any attribute may be given by its number.
pub fn attribute_named(name: &str) -> Option<DwAt> {
    match name.strip_prefix("0x") {
        Some(digits) => u16::from_str_radix(digits, 16).ok().map(DwAt),
        None => (1..DW_AT_hi_user.0).map(DwAt).find(|attribute| attribute.static_string() == Some(name)),
    }
}

fn is_pointer(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type)
}

/// Whether an entry with this tag says how a value is stored. Those of units, scopes and calls do not.
fn describes_values(tag: DwTag) -> bool {
    super::shape::is_type(tag)
        || matches!(tag, DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_constant | DW_TAG_enumerator)
        || matches!(tag, DW_TAG_member | DW_TAG_inheritance | DW_TAG_variant_part | DW_TAG_variant)
}

/// Whether the attribute says nothing of how a value is stored, or is read wherever it stands.
fn is_harmless(attribute: DwAt) -> bool {
    const DW_AT_GNU_ANNOTATION: DwAt = DwAt(0x2139);
    match attribute {
        // Names, places in the source, and links.
        DW_AT_sibling | DW_AT_name | DW_AT_linkage_name | DW_AT_MIPS_linkage_name | DW_AT_description => true,
        DW_AT_decl_file | DW_AT_decl_line | DW_AT_decl_column => true,
        DW_AT_type | DW_AT_abstract_origin | DW_AT_specification | DW_AT_signature | DW_AT_declaration => true,
        // Properties of the source language.
        DW_AT_accessibility | DW_AT_visibility | DW_AT_artificial | DW_AT_external | DW_AT_export_symbols => true,
        DW_AT_const_expr | DW_AT_inline | DW_AT_mutable | DW_AT_enum_class | DW_AT_virtuality => true,
        DW_AT_is_optional | DW_AT_default_value | DW_AT_variable_parameter => true,
        DW_AT_prototyped | DW_AT_object_pointer | DW_AT_reference | DW_AT_rvalue_reference | DW_AT_noreturn => true,
        // Offsets and sizes already follow from these, and the ABI fixes how member pointers are used.
        DW_AT_alignment | DW_AT_calling_convention | DW_AT_containing_type | DW_AT_use_location => true,
        // GCC: annotations for thread safety and BTF, and views, which only refine ranges.
        DwAt(0x2108..=0x210e) | DW_AT_GNU_odr_signature | DW_AT_GNU_locviews | DW_AT_GNU_ANNOTATION => true,
        // Go: from `DW_AT_go_kind` to `DW_AT_go_closure_offset`.
        DwAt(0x2900..=0x2907) => true,
        // LLVM: `DW_AT_LLVM_tag_offset`, `DW_AT_LLVM_num_extra_inhabitants` and `DW_AT_LLVM_alloc_type`.
        DwAt(0x3e03 | 0x3e0b | 0x3e0e) => true,
        // Zig: `DW_AT_ZIG_` and then `parent`, `padding`, `relative_decl`, `decl_line_relative` or `sentinel`.
        DwAt(0x2ccd | 0x2cce | 0x2cd0 | 0x2cd1 | 0x2ce2) => true,
        // Objective-C's blocks, classes and properties, and `DW_AT_APPLE_enum_kind`.
        DW_AT_APPLE_block | DwAt(0x3fe6 | 0x3fe8..=0x3fed | 0x3ff1) => true,
        _ => false,
    }
}

/// Whether the reader takes the attribute into account on an entry with this tag, whatever its value.
fn is_read(tag: DwTag, attribute: DwAt) -> bool {
    let is_variable = matches!(tag, DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_constant);
    match attribute {
        DW_AT_location => is_variable,
        DW_AT_const_value => is_variable || matches!(tag, DW_TAG_member | DW_TAG_enumerator),
        DW_AT_data_member_location | DW_AT_data_bit_offset | DW_AT_bit_offset => {
            matches!(tag, DW_TAG_member | DW_TAG_inheritance)
        }
        DW_AT_byte_size => {
            is_aggregate(tag) || matches!(tag, DW_TAG_base_type | DW_TAG_string_type | DW_TAG_unspecified_type)
        }
        DW_AT_encoding => matches!(tag, DW_TAG_base_type | DW_TAG_enumeration_type),
        DW_AT_ordering | DW_AT_GNU_vector => tag == DW_TAG_array_type,
        DW_AT_count | DW_AT_lower_bound | DW_AT_upper_bound => tag == DW_TAG_subrange_type,
        DW_AT_discr => tag == DW_TAG_variant_part,
        DW_AT_discr_value | DW_AT_discr_list => tag == DW_TAG_variant,
        _ => false,
    }
}

/// Whether an abbreviation with this attribute needs [`Entry::obstacle`] to look at each of its entries.
pub fn is_suspect(tag: DwTag, attribute: DwAt) -> bool {
    describes_values(tag) && !is_harmless(attribute) && !is_read(tag, attribute)
}

impl Entry<'_> {
    /// The first attribute that keeps the reader from knowing what the entry's value means.
    #[inline]
    pub fn obstacle(&self, dwarf: &Dwarf) -> Option<DwAt> {
        let leniency = &dwarf.leniency;
        let mut suspects = self.suspects().iter().copied();
        suspects.find(|attribute| !self.has_known_value(*attribute, leniency) && !leniency.ignored.contains(attribute))
    }

    /// Some attributes are understood only with certain values, or as constants.
    fn has_known_value(&self, attribute: DwAt, leniency: &Leniency) -> bool {
        let tag = self.tag();
        let byte_size = self.number(Attr::ByteSize);
        let address_size = u64::from(self.unit.encoding.address_size);
        let is_dimension = matches!(tag, DW_TAG_array_type | DW_TAG_subrange_type);
        match attribute {
            DW_AT_byte_size => match tag {
                DW_TAG_array_type | DW_TAG_subrange_type | DW_TAG_enumeration_type => byte_size.is_some(),
                // The size of a bit field's storage unit.
                DW_TAG_member => self.has(Attr::BitSize),
                // Go's `func` is a pointer.
                DW_TAG_subroutine_type => byte_size == Some(address_size),
                DW_TAG_ptr_to_member_type => byte_size == Some(address_size) || byte_size == Some(2 * address_size),
                // Rust describes a function item, which takes no room, as a pointer of no size.
                _ if is_pointer(tag) => {
                    byte_size == Some(address_size) || byte_size == Some(0) || leniency.has_address_spaces
                }
                _ => false,
            },
            DW_AT_bit_size => {
                let bits = self.number(Attr::BitSize);
                bits.is_some() && (tag == DW_TAG_member || bits == byte_size.and_then(|size| size.checked_mul(8)))
            }
            DW_AT_byte_stride => is_dimension && self.number(Attr::ByteStride).is_some(),
            DW_AT_bit_stride => is_dimension && self.number(Attr::BitStride).is_some_and(|bits| bits % 8 == 0),
            DW_AT_endianity => {
                let order = self.number(Attr::Endianity);
                order == Some(DW_END_default.0.into()) || order == Some(DW_END_little.0.into())
            }
            DW_AT_encoding => tag == DW_TAG_string_type && self.number(Attr::Encoding) == Some(DW_ATE_ASCII.0.into()),
            DW_AT_address_class => leniency.has_address_spaces || self.number(Attr::AddressClass) == Some(0),
            _ => false,
        }
    }
}
