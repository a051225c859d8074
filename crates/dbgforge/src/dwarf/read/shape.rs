//! What the entries of types say, in the model's terms. The scan fingerprints these same answers,
//! so that one type looks the same from every compiler and DWARF version.

use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::{Cursor, Result};
use super::entry::{Entry, Value};
use super::units::Dwarf;
use crate::dwarf::CALLING_CONVENTIONS;
use crate::model::{Access, CallingConvention, Encoding, Language, Layout, Primitive, Symbol, Text, VbTableEntry};
use crate::target::Architecture;

pub fn is_aggregate(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type | DW_TAG_interface_type)
}

/// Whether the reader has a type for entries with this tag. What refers to any other has an unknown type.
pub fn is_type(tag: DwTag) -> bool {
    is_aggregate(tag)
        || matches!(tag, DW_TAG_enumeration_type | DW_TAG_base_type | DW_TAG_unspecified_type | DW_TAG_subrange_type)
        || matches!(tag, DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type)
        || matches!(tag, DW_TAG_ptr_to_member_type | DW_TAG_array_type | DW_TAG_string_type | DW_TAG_subroutine_type)
        || is_alias(tag)
}

/// Whether a type with this tag is stored as the type that it refers to.
pub fn is_alias(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_typedef | DW_TAG_const_type | DW_TAG_volatile_type | DW_TAG_restrict_type)
        || matches!(tag, DW_TAG_atomic_type | DW_TAG_immutable_type)
}

/// For a standard container whose members do not name the type of its elements: which type parameter that is.
pub fn element_parameter(class: &Entry) -> Option<usize> {
    let templates: &[(&[u8], usize)] = match class.unit.language {
        Language::Rust => &[(b"Vec", 0), (b"VecDeque", 0), (b"RawTable", 0)],
        Language::Cpp => &[(b"_Rb_tree", 1), (b"__aligned_membuf", 0), (b"__aligned_buffer", 0)],
        _ => return None,
    };
    let name = class.string(Attr::Name)?;
    let is_instance = |template| matches!(name.strip_prefix(template), Some([] | [b'<', ..]));
    let &(_, number) = templates.iter().find(|(template, _)| is_instance(*template))?;
    (!class.flag(Attr::Declaration)).then_some(number)
}

/// clang states a function's convention. GCC's shows only in the decoration of its name: `f@8` or `@f@8`.
pub fn convention(function: &Entry, layout: &Layout, symbols: &[Symbol]) -> CallingConvention {
    if layout.architecture != Architecture::X86 {
        return CallingConvention::C;
    }
    let code = function.number(Attr::CallingConvention);
    if let Some(known) = CALLING_CONVENTIONS.iter().find(|known| Some(known.1.0.into()) == code) {
        return known.0;
    }
    let of_symbol = || {
        let start = layout.data_at(function.address(Attr::LowPc)?)?;
        let symbol = symbols.get(symbols.partition_point(|symbol| symbol.position < start))?;
        (symbol.position == start).then_some(symbol.linkage_name.as_bytes())
    };
    let name = function.string(Attr::LinkageName).or_else(of_symbol).unwrap_or_default();
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match &name[..name.len() - digits] {
        _ if digits == 0 => CallingConvention::C,
        [b'@', .., b'@'] => CallingConvention::Fastcall,
        [.., b'@'] => CallingConvention::Stdcall,
        _ => CallingConvention::C,
    }
}

/// Whether a member or variable is one of Rust's function items. It takes no room, but has the type of a pointer to
/// the function, and only its alignment tells.
#[inline]
pub fn is_function_item(entry: &Entry, dwarf: &Dwarf) -> bool {
    let type_of = |entry: &Entry| dwarf.entry(entry.reference(Attr::Type, dwarf)?).ok();
    let points_to_function = |ty: Entry| {
        ty.tag() == DW_TAG_pointer_type
            && ty.number(Attr::ByteSize) != Some(0)
            && type_of(&ty).is_some_and(|target| target.tag() == DW_TAG_subroutine_type)
    };
    entry.unit.language == Language::Rust
        && entry.number(Attr::Alignment) == Some(1)
        && type_of(entry).is_some_and(points_to_function)
}

/// The entry that has a parameter's type. Go's instance of a function refers to some, and describes the rest itself.
#[inline]
pub fn declared_parameter<'a>(parameter: Entry<'a>, dwarf: &'a Dwarf<'a>) -> Result<Entry<'a>> {
    if parameter.unit.language != Language::Go {
        return Ok(parameter);
    }
    parameter.reference(Attr::Origin, dwarf).map_or(Ok(parameter), |origin| dwarf.entry(origin))
}

/// Mostly only a function's first description has its signature as the source gives it. Go leaves the unnamed
/// parameters and results out of that, and has them in the one with code.
#[inline]
pub fn has_own_signature(function: &Entry) -> bool {
    !(function.has(Attr::Origin) || function.has(Attr::Specification)) || function.unit.language == Language::Go
}

pub fn is_static_member(entry: &Entry) -> bool {
    entry.tag() == DW_TAG_variable
        || (entry.tag() == DW_TAG_member && (entry.has(Attr::Declaration) || entry.has(Attr::External)))
}

/// Go lists a function's results among its parameters.
pub fn is_parameter(entry: &Entry) -> bool {
    entry.tag() == DW_TAG_formal_parameter && !(entry.unit.language == Language::Go && entry.flag(Attr::IsResult))
}

/// How far before the table of virtual functions a virtual base's offset is stored.
pub fn table_offset(base: &Entry) -> Option<u32> {
    let Value::Block(expression) = base.value(Attr::MemberLocation)? else { return None };
    let number = expression.strip_prefix(&[DW_OP_dup.0, DW_OP_deref.0])?;
    match *number.strip_suffix(&[DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0])? {
        [code] => Some(code.checked_sub(DW_OP_lit0.0).filter(|&number| number < 32)?.into()),
        [code, number] if code == DW_OP_const1u.0 => Some(number.into()),
        [code, low, high] if code == DW_OP_const2u.0 => Some(u16::from_le_bytes([low, high]).into()),
        ref other => sole_operand(other, [DW_OP_constu; 2])?.try_into().ok(),
    }
}

/// The same for Microsoft's ABI, as we write it.
pub fn vbtable_entry(base: &Entry) -> Option<VbTableEntry> {
    let Value::Block(expression) = base.value(Attr::MemberLocation)? else { return None };
    let mut cursor = Cursor::new("", expression, 0);
    let mut operand_after = |operations: &[u8]| {
        let is_there = cursor.bytes(operations.len() as u64).ok()? == operations;
        if is_there { u32::try_from(cursor.uleb().ok()?).ok() } else { None }
    };
    let pointer_offset = operand_after(&[DW_OP_plus_uconst.0])?;
    let place = operand_after(&[DW_OP_dup.0, DW_OP_deref.0, DW_OP_plus_uconst.0])?;
    let is_whole = expression[cursor.offset..] == [DW_OP_deref_size.0, 4, DW_OP_plus.0] && place.is_multiple_of(4);
    is_whole.then_some(VbTableEntry { pointer_offset, index: place / 4 })
}

/// The operand of an expression that is just one operation of `operations`.
fn sole_operand(expression: &[u8], operations: [DwOp; 2]) -> Option<u64> {
    let mut cursor = Cursor::new("", expression, 0);
    if !operations.contains(&DwOp(cursor.u8().ok()?)) {
        return None;
    }
    let operand = cursor.uleb().ok()?;
    cursor.is_at_end().then_some(operand)
}

/// A member's offset in bits, or `None` if it is computed at run time.
#[inline]
pub fn bit_offset(member: &Entry) -> Option<u64> {
    if member.has(Attr::DataBitOffset) {
        return member.number(Attr::DataBitOffset);
    }
    let bytes = match member.value(Attr::MemberLocation) {
        None => 0,
        Some(Value::Block(expression)) => sole_operand(expression, [DW_OP_plus_uconst; 2])?,
        Some(value) => value.number()?,
    };
    let bits = bytes.checked_mul(8)?;
    let Some(from_top) = member.number(Attr::BitOffset) else { return Some(bits) };
    // Counted from the storage unit's highest bit; negative when a packed field reaches past it.
    let unit_bits = member.number(Attr::ByteSize)?.checked_mul(8)?;
    bits.checked_add(unit_bits)?
        .checked_sub(member.number(Attr::BitSize)?)?
        .checked_add_signed((from_top as i64).checked_neg()?)
}

pub fn vtable_slot(method: &Entry) -> Option<u32> {
    let Value::Block(expression) = method.value(Attr::VtableSlot)? else { return None };
    sole_operand(expression, [DW_OP_constu; 2])?.try_into().ok()
}

pub fn access(member: &Entry, owner: DwTag) -> Access {
    let private_by_default = match member.unit.encoding.version {
        2 => member.tag() == DW_TAG_inheritance,
        _ => owner == DW_TAG_class_type,
    };
    match member.number(Attr::Access).map(|access| DwAccess(access as u8)) {
        Some(DW_ACCESS_private) => Access::Private,
        Some(DW_ACCESS_protected) => Access::Protected,
        None if private_by_default => Access::Private,
        _ => Access::Public,
    }
}

pub fn lower_bound(subrange: &Entry) -> Option<u64> {
    let counts_from_one = matches!(subrange.unit.language, Language::Fortran | Language::Ada | Language::Pascal);
    if subrange.has(Attr::LowerBound) { subrange.number(Attr::LowerBound) } else { Some(counts_from_one.into()) }
}

/// The number of elements in one dimension of an array.
pub fn length(subrange: &Entry) -> Option<u64> {
    if subrange.has(Attr::Count) {
        return subrange.number(Attr::Count).filter(|&count| count as i64 >= 0);
    }
    let lower = lower_bound(subrange)?;
    // An array of no elements ends at -1, in the target's size_t.
    let upper =
        subrange.number(Attr::UpperBound).map(|upper| if upper == u64::from(u32::MAX) { -1 } else { upper as i64 })?;
    Some(upper.checked_sub(lower as i64)?.checked_add(1)?.max(0) as u64)
}

/// The bytes from one element to the next, if an array or one of its dimensions states them.
pub fn stride(array_or_subrange: &Entry) -> Option<u64> {
    let in_bits = || array_or_subrange.number(Attr::BitStride).map(|bits| bits / 8);
    array_or_subrange.number(Attr::ByteStride).or_else(in_bits)
}

/// Whether a subrange has negative values, unless its lower bound is known only at run time.
pub fn has_negative_values(subrange: &Entry) -> Option<bool> {
    match subrange.value(Attr::LowerBound) {
        None => Some(false),
        Some(Value::Signed(bound)) => Some(bound < 0),
        // No unsigned bound is this high: GCC has cut a negative one to 64 bits.
        Some(Value::Unsigned(bound)) => Some(bound.cast_signed() < 0),
        Some(_) => None,
    }
}

pub fn is_column_major(array: &Entry) -> bool {
    let by_language = array.unit.language == Language::Fortran;
    array.number(Attr::Ordering).map_or(by_language, |order| order == u64::from(DW_ORD_col_major.0))
}

pub fn primitive(entry: &Entry, architecture: Architecture) -> Option<Primitive> {
    let name = standard_spelling(entry.text(Attr::Name));
    let size = u32::try_from(entry.number(Attr::ByteSize)?).ok()?;
    // On x86, only the name tells a padded 80-bit float from one of 128 bits. D has none of 128, and Fortran has a `real` too.
    let is_extended = |size: u32| {
        architecture.is_x86()
            && size > 8
            && (size < 16
                || entry.unit.is_d
                || ["long", "=10", "80", "64x"].iter().any(|hint| name.contains(hint))
                || name == "complex")
    };
    let encoding = match DwAte(entry.number(Attr::Encoding)? as u8) {
        DW_ATE_boolean => Encoding::Boolean,
        DW_ATE_signed => Encoding::Signed,
        DW_ATE_unsigned | DW_ATE_address => Encoding::Unsigned,
        DW_ATE_signed_char => Encoding::SignedCharacter,
        DW_ATE_unsigned_char => Encoding::UnsignedCharacter,
        DW_ATE_UTF | DW_ATE_UCS => Encoding::Unicode,
        // Other formats of float have the same encoding.
        DW_ATE_float if name.contains("bf16") || name.contains("ibm128") => return None,
        DW_ATE_float if is_extended(size) => Encoding::ExtendedFloat,
        DW_ATE_float => Encoding::Float,
        DW_ATE_complex_float if is_extended(size / 2) => Encoding::ExtendedComplex,
        DW_ATE_complex_float => Encoding::Complex,
        _ => return None,
    };
    Some(Primitive { name: name.into(), encoding, size })
}

fn standard_spelling(name: Text) -> Text {
    match name.as_str() {
        "short int" => "short".into(),
        "short unsigned int" => "unsigned short".into(),
        "long int" => "long".into(),
        "long unsigned int" => "unsigned long".into(),
        "long long int" => "long long".into(),
        "long long unsigned int" => "unsigned long long".into(),
        "__int128 unsigned" => "unsigned __int128".into(),
        _ => name,
    }
}
