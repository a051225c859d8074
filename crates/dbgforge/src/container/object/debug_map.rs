//! Apple's linker leaves the DWARF in the objects, and lists those among a program's symbols.

use bytes::Bytes;
use hashbrown::HashMap;
use object::macho::{N_FUN, N_GSYM, N_OSO, N_STSYM};
use object::read::macho::{MachHeader, MachOFile, Nlist};

use super::File;
use crate::model::{Position, Text};

pub struct MappedObject {
    /// That of an archive's member ends in its name, in parentheses.
    pub path: String,
    /// When the object was written, in seconds; 0 in a reproducible build.
    pub modified: u64,
    /// Where each of its functions and variables is in the program, and a function's size.
    pub symbols: Vec<(Text, Position, Option<u64>)>,
}

pub fn debug_map(bytes: &Bytes) -> Vec<MappedObject> {
    match File::parse(&bytes[..]) {
        Ok(File::MachO32(file)) => objects_of(&file),
        Ok(File::MachO64(file)) => objects_of(&file),
        _ => Vec::new(),
    }
}

fn objects_of<H: MachHeader>(file: &MachOFile<H>) -> Vec<MappedObject> {
    let table = file.macho_symbol_table();
    let name_of = |symbol: &H::Nlist| symbol.name(file.endian(), table.strings()).unwrap_or_default();
    let value_of = |symbol: &H::Nlist| -> u64 { symbol.n_value(file.endian()).into() };
    let defined = table.iter().filter(|symbol| symbol.is_definition());
    let addresses: HashMap<&[u8], u64> = defined.map(|symbol| (name_of(symbol), value_of(symbol))).collect();
    let mut objects: Vec<MappedObject> = Vec::new();
    for symbol in table.iter() {
        let name = name_of(symbol);
        let value = value_of(symbol);
        if symbol.stab() == Some(N_OSO) {
            objects.push(MappedObject {
                path: String::from_utf8_lossy(name).into_owned(),
                modified: value,
                symbols: Vec::new(),
            });
        }
        let Some(MappedObject { symbols, .. }) = objects.last_mut() else { continue };
        let entry = |address| (Text::from_utf8_lossy(name), Position(address), None);
        match symbol.stab() {
            // A second entry, without a name, has the size.
            Some(N_FUN) if name.is_empty() => symbols.last_mut().into_iter().for_each(|last| last.2 = Some(value)),
            Some(N_FUN | N_STSYM) => symbols.push(entry(value)),
            Some(N_GSYM) => symbols.extend(addresses.get(name).map(|&address| entry(address))),
            _ => {}
        }
    }
    objects
}
