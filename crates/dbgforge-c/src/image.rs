//! A DLL and its PDB, from a model that has its machine code.

use std::ffi::c_void;

use crate::boundary::*;
use crate::output::{dbgforge_model, dbgforge_output, lend, read_model};
use crate::values::DBGFORGE_NONE;

/// Makes a DLL that is to be saved at `path`, and its PDB, which is to lie beside it. The resolver may be NULL.
/// It is asked for symbols that have no code. A global for which it gives NULL gets room in the DLL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_model_image(
    model: Option<&dbgforge_model>,
    path: dbgforge_text,
    resolver: dbgforge_resolver,
    context: *mut c_void,
    out: *mut *mut dbgforge_output,
) -> Option<Box<dbgforge_error>> {
    let write = || {
        let image = read_model(model)?.image(&path.read()?, addresses(resolver, context))?;
        let mut output = dbgforge_output::new("", &image.report);
        output.image = Some(image);
        Ok(output)
    };
    // SAFETY: the caller promises `out`.
    unsafe { make(out, write) }
}

/// That of `dbgforge_model_image`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_output_dll(output: Option<&dbgforge_output>, count: *mut usize) -> *const u8 {
    // SAFETY: the caller promises `count`.
    unsafe { lend(output.and_then(|output| output.image.as_ref()).map(|image| &image.dll[..]), count) }
}

/// That of `dbgforge_model_image`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_output_pdb(output: Option<&dbgforge_output>, count: *mut usize) -> *const u8 {
    // SAFETY: the caller promises `count`.
    unsafe { lend(output.and_then(|output| output.image.as_ref()).map(|image| &image.pdb[..]), count) }
}

/// How far from the DLL's base a function or global lies, or `DBGFORGE_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_output_offset_of(output: Option<&dbgforge_output>, symbol: dbgforge_text) -> u64 {
    let find = || output?.image.as_ref()?.offset_of(&symbol.read().ok()?);
    find().map_or(DBGFORGE_NONE, u64::from)
}
