//! Code in memory, for Windows and its debuggers.

use std::ffi::c_void;

use dbgforge::codegen::jit::LoadedImage;

use crate::boundary::*;
use crate::output::{dbgforge_model, read_model};

#[cfg(target_pointer_width = "64")]
mod function_table {
    use dbgforge::codegen::jit::FunctionTable;

    use super::*;

    /// Code that stack walks, exceptions and profilers can cross. Its functions are on 64-bit Windows only.
    pub struct dbgforge_function_table(#[allow(dead_code)] FunctionTable);

    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn dbgforge_function_table_register(
        model: Option<&dbgforge_model>,
        resolver: dbgforge_resolver,
        context: *mut c_void,
        out: *mut *mut dbgforge_function_table,
    ) -> Option<Box<dbgforge_error>> {
        let register = || Ok(FunctionTable::new(read_model(model)?, addresses(resolver, context))?);
        // SAFETY: the caller promises `out`.
        unsafe { make(out, || register().map(dbgforge_function_table)) }
    }

    /// Call it when no thread runs in the code, and before its memory is used again. It frees the table.
    #[unsafe(no_mangle)]
    pub extern "C" fn dbgforge_function_table_withdraw(table: Option<Box<dbgforge_function_table>>) {
        drop(table);
    }
}

/// A model's code, which runs from a DLL among the temporary files, so that debuggers find its PDB.
/// Its functions are on Windows only.
pub struct dbgforge_loaded_image(LoadedImage);

/// Debuggers call the module `name`. The resolver is that of `dbgforge_model_image`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_image_load(
    model: Option<&dbgforge_model>,
    name: dbgforge_text,
    resolver: dbgforge_resolver,
    context: *mut c_void,
    out: *mut *mut dbgforge_loaded_image,
) -> Option<Box<dbgforge_error>> {
    let load = || Ok(LoadedImage::new(read_model(model)?, &name.read()?, addresses(resolver, context))?);
    // SAFETY: the caller promises `out`.
    unsafe { make(out, || load().map(dbgforge_loaded_image)) }
}

/// That of a function or global in the DLL, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_image_address_of(
    image: Option<&dbgforge_loaded_image>,
    symbol: dbgforge_text,
) -> *mut c_void {
    let find = || image?.0.address_of(&symbol.read().ok()?);
    std::ptr::with_exposed_provenance_mut(find().unwrap_or(0) as usize)
}

/// Unloads the code, removes its files, and frees the image.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_image_unload(image: Option<Box<dbgforge_loaded_image>>) {
    drop(image);
}
