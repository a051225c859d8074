//! What the builder is told of machine code: its bytes, its frames and its handlers.

use dbgforge::codegen::*;

use crate::boundary::*;
use crate::builder::{dbgforge_builder, read_location, with};
use crate::output::{RELOCATION_KINDS, dbgforge_relocation_kind};
use crate::values::*;

/// Where a frame keeps a register of its caller.
#[repr(C)]
pub struct dbgforge_saved_register {
    pub reg: dbgforge_register,
    pub location: dbgforge_location,
}

/// How the function builds its frame and takes it down. For a function that has no frame, give none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_steps(
    builder: Option<&mut dbgforge_builder>,
    steps: *const dbgforge_step,
    count: usize,
) {
    // SAFETY: the caller promises the array.
    let steps = unsafe { items(steps, count) };
    with(builder, |builder| {
        steps?.iter().map(dbgforge_step::read).collect::<Result<Vec<_>>>().map(|steps| builder.steps(&steps))
    });
}

/// The bytes of all the function's parts. The writers hold the steps against them, and find the calls in them.
/// `dbgforge_model_attach` takes them from the object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_machine_code(builder: Option<&mut dbgforge_builder>, code: *const u8, count: usize) {
    // SAFETY: the caller promises the array.
    let code = unsafe { items(code, count) };
    with(builder, |builder| code.map(|code| builder.machine_code(code)));
}

/// Says that a symbol starts a COMDAT of COFF. `dbgforge_model_attach` sees this in the object.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_comdat(builder: Option<&mut dbgforge_builder>, symbol: dbgforge_text) {
    with(builder, |builder| symbol.read().map(|symbol| builder.comdat(&symbol)));
}

/// For a function without steps, says where its frame is over some code. That locates variables, and makes no tables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_frame_rule(
    builder: Option<&mut dbgforge_builder>,
    range: dbgforge_range,
    base: Option<&dbgforge_location>,
    saved: *const dbgforge_saved_register,
    count: usize,
) {
    // SAFETY: the caller promises the array.
    let saved = unsafe { items(saved, count) };
    with(builder, |builder| {
        let base = read_location(base, builder)?;
        let saved = saved?.iter().map(|it| Ok((Register(it.reg), it.location.read(builder, false)?)));
        let saved: Vec<_> = saved.collect::<Result<_>>()?;
        builder.frame_rule(range.start..range.end, base, &saved);
        Ok(())
    });
}

/// The symbols of the routine that handles the function's exceptions, and of its data. That may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_handler(
    builder: Option<&mut dbgforge_builder>,
    routine: dbgforge_text,
    data: dbgforge_text,
) {
    with(builder, |builder| routine.read().map(|routine| builder.handler(&routine, data.read().ok().as_deref())));
}

/// For an image: bytes from a symbol on that are no function's. They can be read and run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_bytes_at(
    builder: Option<&mut dbgforge_builder>,
    symbol: dbgforge_text,
    offset: u32,
    bytes: *const u8,
    count: usize,
) {
    // SAFETY: the caller promises the array.
    let bytes = unsafe { items(bytes, count) };
    with(builder, |builder| {
        builder.bytes_at(&symbol.read()?, offset, bytes?);
        Ok(())
    });
}

/// For an image: the field at an offset from `symbol` is to hold the address of `target` plus `addend`.
/// The kind is an address, or `DBGFORGE_RELOCATION_RELATIVE32`, which counts from the field's start.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_add_relocation(
    builder: Option<&mut dbgforge_builder>,
    symbol: dbgforge_text,
    offset: u32,
    kind: dbgforge_relocation_kind,
    target: dbgforge_text,
    addend: i64,
) {
    with(builder, |builder| {
        let kind = choice(&RELOCATION_KINDS, kind, "kind of relocation")?;
        builder.relocation(&symbol.read()?, offset, kind, &target.read()?, addend);
        Ok(())
    });
}
