//! DWARF 2 to 5.
// gimli's constants keep the standard's spelling.
#![allow(non_upper_case_globals)]

#[cfg(feature = "jobs")]
pub mod read;
pub mod write;

use gimli::constants::*;

use crate::model::{CallingConvention, Language};

/// clang's codes for the conventions of x86.
const CALLING_CONVENTIONS: [(CallingConvention, DwCc); 4] = [
    (CallingConvention::Stdcall, DwCc(0xb1)),
    (CallingConvention::Fastcall, DwCc(0xb3)),
    (CallingConvention::Thiscall, DwCc(0xb5)),
    (CallingConvention::Vectorcall, DwCc(0xc0)),
];

/// The value of `DW_AT_calling_convention`, unless the convention is the default.
fn convention_code(convention: CallingConvention) -> Option<u64> {
    CALLING_CONVENTIONS.iter().find(|known| known.0 == convention).map(|known| known.1.0.into())
}

/// `has_scopes` says whether any name has one.
pub fn language_code(language: Language, has_scopes: impl Fn() -> bool) -> DwLang {
    match language {
        // No debugger has scopes for the code of C#.
        Language::Cpp | Language::CSharp => DW_LANG_C_plus_plus,
        Language::Java => DW_LANG_Java,
        Language::Other if has_scopes() => DW_LANG_C_plus_plus,
        Language::C | Language::Other => DW_LANG_C99,
        Language::Rust => DW_LANG_Rust,
        Language::Go => DW_LANG_Go,
        Language::Fortran => DW_LANG_Fortran95,
        Language::Ada => DW_LANG_Ada95,
        Language::Pascal => DW_LANG_Pascal83,
        Language::Assembly => DW_LANG_Mips_Assembler,
    }
}
