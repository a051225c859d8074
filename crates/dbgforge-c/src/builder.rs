//! The builder, and what belongs to its whole unit.

use dbgforge::codegen::*;

use crate::boundary::*;
use crate::output::dbgforge_model;
use crate::types::type_id;
use crate::values::{self, *};

/// Describes generated code, one unit at a time.
pub struct dbgforge_builder {
    pub(crate) inner: Builder,
    /// The first that the builder itself could not be told of.
    fault: Option<Fault>,
}

/// Makes a call, unless the builder is off or has failed.
pub fn with<T>(builder: Option<&mut dbgforge_builder>, call: impl FnOnce(&mut Builder) -> Result<T>) -> Option<T> {
    let builder = builder.filter(|builder| builder.inner.mode() != Mode::Off && builder.fault.is_none())?;
    caught(|| call(&mut builder.inner)).map_err(|fault| builder.fault = Some(fault)).ok()
}

/// The same, for a call that cannot fail once it has its arguments.
pub fn tell(builder: Option<&mut dbgforge_builder>, call: impl FnOnce(&mut Builder)) {
    with(builder, |builder| {
        call(builder);
        Ok(())
    });
}

pub fn read_location(location: Option<&dbgforge_location>, builder: &mut Builder) -> Result<Location> {
    location.ok_or("a location is NULL")?.read(builder, false)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_builder_new(
    architecture: dbgforge_architecture,
    platform: dbgforge_platform,
    mode: dbgforge_mode,
    out: *mut *mut dbgforge_builder,
) -> Option<Box<dbgforge_error>> {
    let new = || {
        Ok(dbgforge_builder {
            inner: Builder::new(values::architecture(architecture)?, values::platform(platform)?, values::mode(mode)?),
            fault: None,
        })
    };
    // SAFETY: the caller promises `out`.
    unsafe { make(out, new) }
}

/// Verifies the description, and frees the builder whether it fails or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_builder_finish(
    builder: Option<Box<dbgforge_builder>>,
    out: *mut *mut dbgforge_model,
) -> Option<Box<dbgforge_error>> {
    let finish = || {
        let dbgforge_builder { inner, fault } = *builder.ok_or("the builder is NULL")?;
        fault.map_or_else(|| Ok(dbgforge_model(inner.finish()?)), Err)
    };
    // SAFETY: the caller promises `out`.
    unsafe { make(out, finish) }
}

/// For a builder that is not finished.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_builder_free(builder: Option<Box<dbgforge_builder>>) {
    drop(builder);
}

/// Names the main source file, the folder that relative paths count from, the compiler and the language. Call it first.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_unit(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    directory: dbgforge_text,
    producer: dbgforge_text,
    language: dbgforge_language,
) {
    with(builder, |builder| {
        builder.unit(&name.read()?, &directory.read()?, &producer.read()?, values::language(language)?);
        Ok(())
    });
}

/// A source file. `md5` is NULL or 16 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_file(
    builder: Option<&mut dbgforge_builder>,
    path: dbgforge_text,
    md5: *const u8,
) -> u32 {
    // SAFETY: the caller promises the bytes.
    let md5 = unsafe { md5.cast::<[u8; 16]>().as_ref() };
    with(builder, |builder| Ok(builder.file(&path.read()?, md5.copied()).index() as u32)).unwrap_or(0)
}

/// A function as the source has it, to be given code or inlined. `::` joins the scopes in its name.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_subprogram(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    signature: dbgforge_type,
    declared_at: dbgforge_line,
) -> u32 {
    with(
        builder,
        |builder| Ok(builder.subprogram(&name.read()?, type_id(signature), declared_at.into()).index() as u32),
    )
    .unwrap_or(0)
}

/// Gives a subprogram its mangled name, which may be empty, and says whether other units can name it.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_linkage(
    builder: Option<&mut dbgforge_builder>,
    subprogram: u32,
    mangled_name: dbgforge_text,
    is_external: bool,
) {
    with(builder, |builder| {
        mangled_name.read().map(|name| builder.linkage(SubprogramId::new(subprogram as usize), &name, is_external))
    });
}

/// A variable outside every function: at a symbol, thread-local, constant, or at an offset from a heap's base.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_global(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    ty: dbgforge_type,
    location: Option<&dbgforge_location>,
    is_external: bool,
) {
    with(builder, |builder| {
        let location = read_location(location, builder)?;
        name.read().map(|name| builder.global(&name, type_id(ty), location, is_external))
    });
}

/// Ends the unit, so that `dbgforge_unit` can name the next. Types stay; files and subprograms do not.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_end_unit(builder: Option<&mut dbgforge_builder>) {
    tell(builder, Builder::end_unit);
}

/// Has a file's text embedded in the model's JSON.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_file_text(builder: Option<&mut dbgforge_builder>, file: u32, text: dbgforge_text) {
    with(builder, |builder| text.read().map(|text| builder.file_text(FileId::new(file as usize), &text)));
}
