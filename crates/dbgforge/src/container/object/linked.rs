//! A COFF object's program as if it were linked, so that its jumps and tables can be followed.

use bytes::Bytes;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::placement::{Placement, Role};
use super::{File, contents, named, relocate};
use crate::model::{Position, Symbol};
use crate::target::Architecture;

pub struct CodeSymbol {
    pub symbol: Symbol,
    pub is_external: bool,
    /// Otherwise it may be a label inside one, or data.
    pub is_function: bool,
}

#[derive(Default)]
pub struct Linked {
    /// Sorted, and at one position the external symbols first.
    pub code_symbols: Vec<CodeSymbol>,
    /// The sections of code, relocated; sorted. They and what follows are there only for x64.
    pub code: Vec<(Position, Bytes)>,
    /// The size of each relocated field, and the value that it holds.
    pub fields: hashbrown::HashMap<Position, (u8, i64)>,
    /// Where the routines are that touch a large frame's pages, and change no register.
    pub probes: Vec<Position>,
}

const PROBES: [&[u8]; 4] = [b"__chkstk", b"___chkstk_ms", b"__chkstk_ms", b"__rust_probestack"];

impl Linked {
    pub fn new(bytes: &Bytes, architecture: Architecture) -> Result<Self, String> {
        let file = File::parse(&bytes[..]).map_err(|error| error.to_string())?;
        let mut placement = Placement::new(&file, architecture)?;
        let mut linked = Self::default();
        for symbol in file.symbols() {
            let is_external = symbol.is_global();
            let is_function = is_external || symbol.kind() == SymbolKind::Text;
            let in_code = named(&symbol, &placement).filter(|symbol| symbol.is_code);
            linked.code_symbols.extend(in_code.map(|symbol| CodeSymbol { symbol, is_external, is_function }));
        }
        linked.code_symbols.sort_by_key(|it| (it.symbol.position, !it.is_external, !it.is_function));
        if architecture != Architecture::X64 {
            return Ok(linked);
        }
        placement.place_undefined(&file);
        let probes = file.symbols().filter(|symbol| symbol.name_bytes().is_ok_and(|name| PROBES.contains(&name)));
        linked.probes = probes.filter_map(|probe| placement.in_program(&probe)).take(PROBES.len()).collect();
        for section in file.sections().filter(|section| matches!(placement.role(section.index()), Role::Program)) {
            let start = Position(placement.start(section.index()));
            let data = relocate::apply(&file, &placement, &section, contents(bytes, &section)?)?;
            for (offset, relocation) in section.relocations() {
                let value = match (relocation.size(), data.get(offset as usize..).unwrap_or_default()) {
                    (32, rest) => rest.first_chunk().map(|&field| (4, i32::from_le_bytes(field).into())),
                    (64, rest) => rest.first_chunk().map(|&field| (8, i64::from_le_bytes(field))),
                    _ => None,
                };
                linked.fields.extend(value.map(|value| (start.plus(offset), value)));
            }
            if section.kind() == object::SectionKind::Text && !data.is_empty() {
                linked.code.push((start, data));
            }
        }
        linked.code.sort_by_key(|(start, _)| *start);
        Ok(linked)
    }
}
