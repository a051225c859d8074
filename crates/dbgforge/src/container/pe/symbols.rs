//! The names that an image gives its code and data: COFF symbols and exports.

use super::{Directory, Image};
use crate::model::{Layout, Position, Symbol, text_of};
use crate::support::bytes::{u16_at, u32_at, until_zero};

impl Image<'_> {
    /// The COFF symbols that name code or data.
    pub fn symbols(&self, layout: &Layout) -> Vec<Symbol> {
        // Section symbols and the assembler's and linker's helpers start with a dot.
        let named = self.coff.symbols().filter(|symbol| !symbol.name.starts_with(b".") && !symbol.name.is_empty());
        // ARM's mapping symbols would hide the function that they start.
        let named = named.filter(|symbol| symbol.is_external || !symbol.name.starts_with(b"$"));
        // A mark of a section's end names nothing, even after the section has grown.
        let stamp = self.stamp_starts();
        named
            .filter_map(|symbol| {
                let position = u64::from(symbol.section.header.rva) + u64::from(symbol.offset);
                if stamp.contains(&position.next_multiple_of(4)) {
                    return None;
                }
                place(layout, Position(position), symbol.name)
            })
            .collect()
    }

    /// The names of the DLLs that the loader maps with it.
    pub fn imported_dlls(&self) -> Vec<String> {
        const DESCRIPTOR_SIZE: usize = 20;
        const MAX_DLLS: usize = 1024;
        let table = self.directory(Directory::Imports).and_then(|(rva, _)| self.bytes_at(rva)).unwrap_or_default();
        let name = |descriptor| Some(text_of(until_zero(self.bytes_at(u32_at(descriptor, 12)?)?)).into());
        table.chunks_exact(DESCRIPTOR_SIZE).take(MAX_DLLS).map_while(name).collect()
    }

    /// The exports by name that lead into this image.
    pub fn exports(&self, layout: &Layout) -> Vec<Symbol> {
        let read = || {
            let (start, size) = self.directory(Directory::Exports)?;
            let directory = self.bytes_at(start)?;
            let table = |offset| self.bytes_at(u32_at(directory, offset)?);
            let addresses = table(28)?;
            let names = table(32)?;
            let ordinals = table(36)?;
            let count = (u32_at(directory, 24)? as usize).min(names.len() / 4);
            let export = |index: usize| {
                let rva = u32_at(addresses, 4 * usize::from(u16_at(ordinals, 2 * index)?))?;
                let is_forwarder = rva.wrapping_sub(start) < size;
                if is_forwarder {
                    return None;
                }
                let name = until_zero(self.bytes_at(u32_at(names, 4 * index)?)?);
                place(layout, Position(rva.into()), name)
            };
            Some((0..count).filter_map(export).collect())
        };
        read().unwrap_or_default()
    }
}

fn place(layout: &Layout, position: Position, name: &[u8]) -> Option<Symbol> {
    let (section, _) = layout.locate(position)?;
    Some(Symbol { position, linkage_name: text_of(name), is_code: layout.sections[section].is_code })
}
