//! The places that the linker or the loader fills in with a symbol's address.

use object::read::macho::Section as _;
use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationTarget, SymbolIndex, SymbolKind,
};

use super::File;
use super::placement::Placement;
use crate::model::{Position, Text};
use crate::target::Architecture;

pub struct Reference {
    pub at: Position,
    pub name: Text,
    /// Where it leads, if that is a function of the same file.
    pub function: Option<Position>,
}

/// Mach-O names the symbols of its offset table in the table of indirect symbols.
fn symbol_pointers(file: &File) -> Option<Vec<(Position, SymbolIndex)>> {
    let File::MachO64(file) = file else { return None };
    let endian = file.endian();
    let command = file.macho_load_commands().ok()?.flatten().find_map(|command| command.dysymtab().ok()?)?;
    let table = command.indirect_symbols(endian, file.data()).ok()?;
    let mut pointers = Vec::new();
    for section in file.sections().filter(|section| section.macho_section().symbol_stub_size(endian) == 0) {
        for (number, entry) in (0..).zip(section.macho_section().indirect_symbols(endian, table).ok()?) {
            let at = Position(section.address()).plus(8 * number);
            pointers.extend(entry.get(endian).index().map(|index| (at, SymbolIndex(index as usize))));
        }
        // Sections that share their entries could make a small file stand for any amount of work.
        if pointers.len() > table.len() {
            return None;
        }
    }
    Some(pointers)
}

/// Those in an object's code, or in a program's offset table; sorted.
pub fn references(bytes: &[u8], architecture: Architecture) -> Vec<Reference> {
    let Ok(file) = File::parse(bytes) else { return Vec::new() };
    let Ok(placement) = Placement::new(&file, architecture) else { return Vec::new() };
    let is_linked_elf = placement.layout.is_linked && file.format() == object::BinaryFormat::Elf;
    let table = if is_linked_elf { file.dynamic_symbol_table() } else { file.symbol_table() };
    let to_symbol = |at: Position, index: SymbolIndex| {
        let symbol = table.as_ref()?.symbol_by_index(index).ok()?;
        let function = placement.in_program(&symbol).filter(|_| symbol.kind() == SymbolKind::Text);
        Some(Reference { at, name: Text::from_utf8_lossy(symbol.name_bytes().ok()?), function })
    };
    let reference = |at: Position, relocation: Relocation| match relocation.target() {
        RelocationTarget::Symbol(index) => to_symbol(at, index),
        _ => None,
    };
    let mut references = Vec::new();
    if placement.layout.is_linked {
        let pointers = symbol_pointers(&file).unwrap_or_default();
        references.extend(pointers.into_iter().filter_map(|(at, index)| to_symbol(at, index)));
        let relocations = file.dynamic_relocations().into_iter().flatten();
        references.extend(relocations.filter_map(|(address, it)| reference(Position(address), it)));
    } else {
        for section in file.sections().filter(|section| section.kind() == object::SectionKind::Text) {
            let start = Position(placement.start(section.index()));
            references.extend(section.relocations().filter_map(|(offset, it)| reference(start.plus(offset), it)));
        }
    }
    references.sort_by_key(|reference| reference.at);
    references
}
