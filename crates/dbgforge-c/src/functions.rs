//! The builder's functions and variables.

use std::ops::Range;

use dbgforge::codegen::*;

use crate::boundary::*;
use crate::builder::{dbgforge_builder, read_location, tell, with};
use crate::types::type_id;
use crate::values::*;

fn offsets(ranges: &[dbgforge_range]) -> Vec<Range<u32>> {
    ranges.iter().map(|range| range.start..range.end).collect()
}

fn new_variable(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    ty: dbgforge_type,
    add: fn(&mut Builder, &str, TypeId) -> VariableId,
) -> u32 {
    with(builder, |builder| Ok(add(builder, &name.read()?, type_id(ty)).index() as u32)).unwrap_or(0)
}

/// Starts describing the code of a subprogram: the bytes `code` from `symbol` on. Offsets then count from its entry.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_begin_function(
    builder: Option<&mut dbgforge_builder>,
    subprogram: u32,
    symbol: dbgforge_text,
    code: dbgforge_range,
) {
    with(builder, |builder| {
        symbol
            .read()
            .map(|symbol| builder.begin_function(SubprogramId::new(subprogram as usize), &symbol, code.start..code.end))
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_end_function(builder: Option<&mut dbgforge_builder>) {
    tell(builder, Builder::end_function);
}

/// From `offset` on, the code is of this line: the innermost, if it is inlined.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_set_line(builder: Option<&mut dbgforge_builder>, offset: u32, at: dbgforge_line) {
    tell(builder, |builder| builder.line(offset, at.into()));
}

/// Where a breakpoint on the function belongs.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_prologue_end(builder: Option<&mut dbgforge_builder>, offset: u32) {
    tell(builder, |builder| builder.prologue_end(offset));
}

/// Places the parameters where the convention has them, for the first `length` bytes of code, or the first instruction.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_set_convention(
    builder: Option<&mut dbgforge_builder>,
    convention: Option<&dbgforge_convention>,
    length: u32,
) {
    with(builder, |builder| {
        convention.ok_or("a convention is NULL")?.read().map(|convention| builder.convention(&convention, length))
    });
}

/// Starts a block inside the current scope.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_begin_block(
    builder: Option<&mut dbgforge_builder>,
    ranges: *const dbgforge_range,
    count: usize,
) {
    // SAFETY: the caller promises the array.
    let ranges = unsafe { items(ranges, count) };
    with(builder, |builder| ranges.map(|ranges| builder.begin_block(&offsets(ranges))));
}

/// Starts an inlined call inside the current scope.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_begin_inlined(
    builder: Option<&mut dbgforge_builder>,
    callee: u32,
    call: dbgforge_line,
    ranges: *const dbgforge_range,
    count: usize,
) {
    // SAFETY: the caller promises the array.
    let ranges = unsafe { items(ranges, count) };
    with(builder, |builder| {
        ranges.map(|ranges| builder.begin_inlined(SubprogramId::new(callee as usize), call.into(), &offsets(ranges)))
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_end_scope(builder: Option<&mut dbgforge_builder>) {
    tell(builder, Builder::end_scope);
}

/// The next parameter of the function or inlined call. A method's first is `this`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_parameter(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    ty: dbgforge_type,
) -> u32 {
    new_variable(builder, name, ty, Builder::parameter)
}

/// A variable of the current scope.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_local(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    ty: dbgforge_type,
) -> u32 {
    new_variable(builder, name, ty, Builder::local)
}

/// A variable for the hidden pointer to the result, which the function's convention places.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_result_pointer(
    builder: Option<&mut dbgforge_builder>,
    name: dbgforge_text,
    ty: dbgforge_type,
) -> u32 {
    new_variable(builder, name, ty, Builder::result_pointer)
}

/// Says where a variable is over some code.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_locate(
    builder: Option<&mut dbgforge_builder>,
    variable: u32,
    range: dbgforge_range,
    location: Option<&dbgforge_location>,
) {
    with(builder, |builder| {
        read_location(location, builder)
            .map(|at| builder.locate(VariableId::new(variable as usize), range.start..range.end, at))
    });
}

/// Says where it is throughout its scope.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_locate_throughout(
    builder: Option<&mut dbgforge_builder>,
    variable: u32,
    location: Option<&dbgforge_location>,
) {
    with(builder, |builder| {
        read_location(location, builder).map(|at| builder.locate_throughout(VariableId::new(variable as usize), at))
    });
}

/// Adds code that lies elsewhere, such as a cold part. Its offsets go on from the end of the part before it.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_add_part(
    builder: Option<&mut dbgforge_builder>,
    symbol: dbgforge_text,
    code: dbgforge_range,
) {
    with(builder, |builder| symbol.read().map(|symbol| builder.add_part(&symbol, code.start..code.end)));
}

/// A statement starts at `offset`. Without any, one starts at each change of the line.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_statement(builder: Option<&mut dbgforge_builder>, offset: u32, at: dbgforge_line) {
    tell(builder, |builder| builder.statement(offset, at.into()));
}

/// Says that the function is called otherwise than C is, where no convention says so.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_own_convention(builder: Option<&mut dbgforge_builder>) {
    tell(builder, Builder::own_convention);
}
