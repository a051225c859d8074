//! A program of which only the symbols, the exports and the unwind tables are known.

use std::io::Read;

use bytes::Bytes;

use crate::container::{Binary, object};
use crate::model::*;
use crate::program::{Collected, Program};
use crate::unwind::Frames;

/// Far above the symbols of the largest programs.
const MAX_MINI_DEBUG_INFO: u64 = 512 << 20;

/// The symbols in `.gnu_debugdata`.
pub fn mini_debug_info(compressed: &[u8]) -> Result<Vec<Symbol>, String> {
    let mut file = Vec::new();
    let mut reader = lzma_rust2::XzReader::new(compressed, false).take(MAX_MINI_DEBUG_INFO);
    reader.read_to_end(&mut file).map_err(|error| error.to_string())?;
    let binary = object::read(&Bytes::from(file), |_| false).map_err(|fault| format!("the file in it {fault}"))?;
    Ok(binary.symbols.to_vec())
}

/// A function reaches to the next symbol. Most have no symbol if only the exports are left, so it also ends with its
/// unwind entry or, if it has none, where another starts.
pub fn program(binary: &Binary, name: Text) -> Program<'static> {
    let Binary { layout, symbols, .. } = binary;
    let mut frames = Frames::default();
    frames.add_tables_of(binary);
    let entries = frames.function_extents();
    let mut unit = Unit { name, ..Unit::default() };
    let mut by_position = symbols.chunk_by(|a, b| a.position == b.position).map(|same| &same[0]).peekable();
    while let Some(symbol) = by_position.next() {
        let start = symbol.position;
        let Some((section, _)) = layout.locate(start) else { continue };
        let name = symbol.source_name(layout);
        if !symbol.is_code {
            let location = Location::Memory(Address::Static(start));
            unit.globals.push(Global { name, ty: TypeId::UNKNOWN, is_external: true, location });
            continue;
        }
        let entry = from_position(&entries, start, |&entry| entry).first();
        let by_entry = entry.map(|entry| if entry.contains(start) { entry.end } else { entry.start });
        let ends = by_entry.into_iter().chain(by_position.peek().map(|next| next.position));
        let range = Range::new(start, ends.fold(layout.sections[section].range.end, Position::min));
        unit.functions.push(Function::bare(SubprogramId::new(unit.subprograms.len()), range));
        unit.subprograms.push(Subprogram { linkage_name: symbol.linkage_name.clone(), ..Subprogram::named(name) });
    }
    with_units(binary, vec![unit])
}

pub fn without_units(binary: &Binary) -> Program<'static> {
    with_units(&Binary::empty(binary.layout.clone()), Vec::new())
}

fn with_units(Binary { layout, symbols, .. }: &Binary, units: Vec<Unit>) -> Program<'static> {
    let types = TypeTable::new(vec![Type::Void, Type::Unknown], layout.architecture.pointer_size());
    Collected { layout: layout.clone(), symbols: symbols.to_vec(), types, units }.into_program()
}
