//! CodeView's built-in types, and our stand-ins for those that WinDbg cannot show.

use crate::model::Encoding::*;
use crate::model::{Encoding, Primitive, Type};

pub const BUILT_IN: [(u8, &str, Encoding, u32); 37] = [
    (0x08, "HRESULT", Signed, 4),
    (0x10, "signed char", SignedCharacter, 1),
    (0x11, "short", Signed, 2),
    (0x12, "long", Signed, 4),
    (0x13, "long long", Signed, 8),
    (0x14, "__int128", Signed, 16),
    (0x20, "unsigned char", UnsignedCharacter, 1),
    (0x21, "unsigned short", Unsigned, 2),
    (0x22, "unsigned long", Unsigned, 4),
    (0x23, "unsigned long long", Unsigned, 8),
    (0x24, "unsigned __int128", Unsigned, 16),
    (0x30, "bool", Boolean, 1),
    (0x31, "bool16", Boolean, 2),
    (0x32, "bool32", Boolean, 4),
    (0x33, "bool64", Boolean, 8),
    (0x40, "float", Float, 4),
    (0x41, "double", Float, 8),
    (0x42, "long double", ExtendedFloat, 10),
    (0x46, "_Float16", Float, 2),
    (0x50, "complex float", Complex, 8),
    (0x51, "complex double", Complex, 16),
    (0x52, "complex long double", ExtendedComplex, 20),
    (0x68, "__int8", Signed, 1),
    (0x69, "unsigned __int8", Unsigned, 1),
    (0x70, "char", SignedCharacter, 1),
    (0x71, "wchar_t", Unsigned, 2),
    (0x72, "__int16", Signed, 2),
    (0x73, "unsigned __int16", Unsigned, 2),
    (0x74, "int", Signed, 4),
    (0x75, "unsigned int", Unsigned, 4),
    (0x76, "__int64", Signed, 8),
    (0x77, "unsigned __int64", Unsigned, 8),
    (0x78, "__int128", Signed, 16),
    (0x79, "unsigned __int128", Unsigned, 16),
    (0x7a, "char16_t", Unicode, 2),
    (0x7b, "char32_t", Unicode, 4),
    (0x7c, "char8_t", Unicode, 1),
];

/// `T_REAL128` and `T_CPLX128`, with their sizes. LLVM uses them for both the x87's format and IEEE's.
pub const AMBIGUOUS: [(u8, u32); 2] = [(0x43, 16), (0x53, 32)];

/// The type that a structure or enum of ours stands in for. `first_member` names its first member's type.
pub fn behind_stand_in(name: &str, size: u32, first_member: impl FnOnce() -> Option<Encoding>) -> Option<Type> {
    let encoding = match name {
        "__int128_t" => Signed,
        "__uint128_t" => Unsigned,
        "__float80" => ExtendedFloat,
        "__float128" => Float,
        "__complex_wide" if first_member() == Some(ExtendedFloat) => ExtendedComplex,
        "__complex_float" | "__complex_double" | "__complex_wide" => Complex,
        "char8_t" | "char16_t" | "char32_t" => Unicode,
        "bool16" | "bool32" | "bool64" => Boolean,
        _ => return name.starts_with("__string<").then_some(Type::String(size.into())),
    };
    Some(Type::Primitive(Primitive { name: name.into(), encoding, size }))
}
