//! The symbols of parameters and locals.

use super::Context;
use super::globals::put_fixed;
use super::module::ModuleWriter;
use super::placement::Place;
use super::primitives::simple;
use super::shadowing::hides_another;
use crate::codeview::constants::*;
use crate::codeview::record::{MAX_LENGTH, MAX_RANGE_LENGTH, PutField, put_symbol};
use crate::codeview::registers::CV_AMD64_RIP;
use crate::model::{Address, Function, Location, Range, Scope, ScopeId, TypeId, Variable};
use crate::support::bytes::{Put, set_u16};
use crate::target::Architecture;
use crate::{Item, Omission};

const MAX_GAPS: usize = MAX_LENGTH / 4 - 8;

pub fn write_variables(writer: &mut ModuleWriter, function: &Function, id: ScopeId, window: Range) {
    let scope = &function.scopes[id.index()];
    for variable in &scope.variables {
        let name = writer.context.spelling.local(&variable.name);
        let is_written = variable.is_fixed() && write_fixed(writer, function, id, variable, &name);
        if is_written {
            // A static or constant cannot be marked.
            if variable.is_parameter {
                writer.report.omit_from(Omission::ParameterMark, Item::Variable, &variable.name, window);
            }
            writer.report.counts.location_bytes_written += scope.ranges.bytes_within(window);
        } else if let Some((spanning, ty)) = writer.spanning_string(variable) {
            let local = write_local(writer, function, scope, &spanning, &name, window);
            writer.out.refer(local + 4, ty);
            writer.report.note(Item::Variable, &variable.name, window);
        } else {
            write_local(writer, function, scope, variable, &name, window);
        }
    }
}

/// Says whether the static, thread-local or constant has a symbol.
fn write_fixed(
    writer: &mut ModuleWriter,
    function: &Function,
    scope: ScopeId,
    variable: &Variable,
    name: &str,
) -> bool {
    let mut location = &variable.locations[0].1;
    let in_image;
    if let Location::Constant(constant) = location {
        // Some debuggers skip local constants, and would show whatever else has the name.
        // A real constant has a form only among the globals.
        if let Some(position) = writer.scratch.constants.position_of(constant, variable.ty, writer.context) {
            in_image = Location::Memory(Address::Static(position));
            location = &in_image;
        } else if writer.context.types.is_signed(variable.ty).is_none()
            || hides_another(writer, function, scope, Some(variable))
        {
            return false;
        }
    }
    put_fixed(&mut writer.out.symbols, writer.context, name, variable.ty, location, false).is_ok()
}

/// Returns the offset of its symbol.
fn write_local(
    writer: &mut ModuleWriter,
    function: &Function,
    scope: &Scope,
    variable: &Variable,
    name: &str,
    window: Range,
) -> usize {
    const PARAMETER: u16 = 1;
    const OPTIMIZED_OUT: u16 = 0x100;
    let context = writer.context;
    let ty = if variable.ty == TypeId::VOID { None } else { context.indexes.complete(variable.ty, context.types) };
    let Some(ty) = ty else {
        // It is still listed, so that its name does not find an outer variable.
        writer.report.omit_from(Omission::UnsupportedType, Item::Location, &variable.name, window);
        writer.report.note(Item::Variable, &variable.name, window);
        return put_local(&mut writer.out.symbols, simple::VOID, OPTIMIZED_OUT, name);
    };
    if variable.locations.is_empty() {
        let flags = OPTIMIZED_OUT | if variable.is_parameter { PARAMETER } else { 0 };
        return put_local(&mut writer.out.symbols, ty, flags, name);
    }
    writer.scratch.placements.place(context, function, scope, variable, window, &mut writer.report);
    let is_placed = !writer.scratch.placements.list.is_empty();
    let by_reference = writer.scratch.placements.by_reference;
    // WinDbg takes an x64 parameter of any other size for a pointer to it, as Microsoft's ABI would pass it.
    let is_misread = context.layout.architecture != Architecture::X86
        && by_reference.is_none()
        && !matches!(context.types.size(variable.ty), Some(1 | 2 | 4 | 8));
    let is_demoted = variable.is_parameter && is_misread && is_placed;
    if is_demoted {
        writer.report.omit_from(Omission::ParameterMark, Item::Variable, &variable.name, window);
    }
    let flags =
        if variable.is_parameter && !is_demoted { PARAMETER } else { 0 } | if is_placed { 0 } else { OPTIMIZED_OUT };
    let local = put_local(&mut writer.out.symbols, ty, flags, name);
    if let Some(offset) = by_reference {
        let reference = writer.reference_to(ty, context.types.size(variable.ty).unwrap_or(0), offset);
        writer.out.refer(local + 4, reference);
    }
    let places = &mut writer.scratch.placements.list;
    if places.len() > 1 {
        places.sort_unstable_by_key(|&(place, range)| (place.order(), range));
    }
    // Such a place holds for one address, and a reader must know which.
    let counts_from_code =
        |place: Place| place.register == CV_AMD64_RIP && context.layout.architecture == Architecture::X64;
    for same_place in places.chunk_by_mut(|a, b| a.0 == b.0 && !counts_from_code(a.0)) {
        put_ranges(&mut writer.out.symbols, same_place, context);
    }
    local
}

#[inline]
fn put_local(out: &mut Vec<u8>, ty: u32, flags: u16, name: &str) -> usize {
    put_symbol(out, S_LOCAL, |out| out.sized(u64::from(ty) | u64::from(flags) << 32, 6).name(name))
}

/// Writes the sorted ranges of one place, as few records with gaps.
fn put_ranges(out: &mut Vec<u8>, mut ranges: &mut [(Place, Range)], context: &Context) {
    while let Some(&(place, Range { start, .. })) = ranges.first() {
        let kind = match place {
            Place { offset: Some(_), .. } => S_DEFRANGE_REGISTER_REL,
            Place { piece: Some(_), .. } => S_DEFRANGE_SUBFIELD_REGISTER,
            _ => S_DEFRANGE_REGISTER,
        };
        let limit = start.plus(MAX_RANGE_LENGTH);
        let mut done = 0;
        put_symbol(out, kind, |out| {
            match (place.offset, place.piece) {
                (Some(offset), piece) => {
                    out.u16(place.register).u16(piece.map_or(0, |piece| piece << 4 | 1)).i32(offset)
                }
                (None, Some(piece)) => out.u16(place.register).u16(0).u32(piece.into()),
                (None, None) => out.u16(place.register).u16(0),
            };
            let length_at = context.address(start).put(out).len();
            out.u16(0);
            let mut end = start;
            for (_, range) in ranges.iter_mut().take(MAX_GAPS).take_while(|(_, range)| range.start < limit) {
                if range.start > end {
                    out.u16(end.since(start) as u16).u16(range.start.since(end) as u16);
                }
                end = range.end.min(limit);
                range.start = end;
                done += usize::from(range.is_empty());
            }
            set_u16(out, length_at, end.since(start) as u16);
            out
        });
        ranges = &mut ranges[done..];
    }
}
