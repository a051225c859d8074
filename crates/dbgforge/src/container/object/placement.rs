//! Gives each section a place, as a linker would if the file has none.

use hashbrown::HashMap;
use object::coff::{CoffFile, CoffHeader, Symbol as _};
use object::{
    BinaryFormat, Object, ObjectKind, ObjectSection, ObjectSymbol, SectionFlags, SectionIndex, SectionKind, SymbolIndex,
};

use super::{File, Section};
use crate::model::{self, Layout, Position, Range, Text};
use crate::target::{Architecture, Platform};

/// Leaves address zero to what has no place.
const FIRST_POSITION: u64 = 0x1000;
/// Keeps the end of one section from being the start of the next.
const SPACING: u64 = 16;

#[derive(Clone)]
pub enum Role {
    Program,
    /// With its name, less the prefix.
    Dwarf(Text),
    Other,
}

pub struct Placement {
    pub layout: Layout,
    /// For each section, by its index: its role, its address in the file, and its place.
    sections: Vec<(Role, u64, u64)>,
    /// The places of symbols that name no section: common ones, and weak ones that have their default here.
    unattached: HashMap<SymbolIndex, u64>,
}

/// Each weak external, and the symbol that stands for it if no other object defines it.
fn weak_defaults<'a, H: CoffHeader>(file: &CoffFile<'a, &'a [u8], H>) -> Vec<(SymbolIndex, SymbolIndex)> {
    let table = file.coff_symbol_table();
    let weak = table.iter().filter(|(_, symbol)| symbol.has_aux_weak_external());
    weak.filter_map(|(index, _)| Some((index, table.aux_weak_external(index).ok()?.default_symbol()))).collect()
}

fn role(section: &Section) -> Role {
    let name = String::from_utf8_lossy(section.name_bytes().unwrap_or_default());
    // GCC's type units, in COFF.
    for (prefix, section) in [(".gnu.linkonce.wi.", "info"), (".gnu.linkonce.wt.", "types")] {
        if name.starts_with(prefix) {
            return Role::Dwarf(section.into());
        }
    }
    let dwarf = [".debug_", ".zdebug_", "__debug_", "__zdebug_"].iter().find_map(|prefix| name.strip_prefix(prefix));
    match dwarf.map(|name| name.split('$').next().unwrap_or(name)) {
        // Mach-O cuts names to 16 letters.
        Some("str_offs" | "str_off") => return Role::Dwarf("str_offsets".into()),
        Some("line_st") => return Role::Dwarf("line_str".into()),
        Some("rnglist") => return Role::Dwarf("rnglists".into()),
        Some("loclist") => return Role::Dwarf("loclists".into()),
        Some(name) => return Role::Dwarf(name.strip_suffix(".dwo").unwrap_or(name).into()),
        None => {}
    }
    let is_loaded = match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(object::elf::SHF_ALLOC),
        SectionFlags::Coff { .. } => !name.starts_with(".debug$") && section.kind() != SectionKind::Linker,
        _ => section.segment_name_bytes() != Ok(Some(b"__DWARF")),
    };
    if is_loaded && section.size() > 0 { Role::Program } else { Role::Other }
}

fn is_thread_local(section: &Section, platform: Platform) -> bool {
    match platform {
        Platform::Windows => section.name_bytes().is_ok_and(|name| name.starts_with(b".tls")),
        Platform::SystemV => matches!(section.kind(), SectionKind::Tls | SectionKind::UninitializedTls),
        Platform::Apple => section.kind() == SectionKind::TlsVariables,
    }
}

impl Placement {
    pub fn new(file: &File, architecture: Architecture) -> Result<Self, String> {
        let platform = match file.format() {
            BinaryFormat::Coff => Platform::Windows,
            BinaryFormat::MachO => Platform::Apple,
            _ => Platform::SystemV,
        };
        // In a cubin every function is at address 0, and only relocations tell them apart.
        let is_linked = file.kind() != ObjectKind::Relocatable && architecture != Architecture::Sass;
        let mut layout = Layout { architecture, platform, is_linked, base: 0, sections: vec![], thread_template: None };
        let mut places = vec![(Role::Other, 0, 0); file.sections().count() + 1];
        let mut program = Vec::new();
        for section in file.sections() {
            let Some(place) = places.get_mut(section.index().0) else { continue };
            *place = (role(&section), section.address(), 0);
            program.extend(matches!(place.0, Role::Program).then_some(section));
        }
        // Code comes first, so that its place does not depend on the data. ELF's thread-locals share
        // their addresses with other sections, so they go behind all.
        program.sort_by_key(|section| (is_thread_local(section, platform), section.kind() != SectionKind::Text));
        let mut free = FIRST_POSITION;
        let mut first_thread_local = None;
        for section in &program {
            let is_thread_local = is_thread_local(section, platform);
            let start = match platform {
                Platform::SystemV if is_linked && is_thread_local => {
                    let (place, address) = *first_thread_local.get_or_insert((free, section.address()));
                    place.saturating_add(section.address().saturating_sub(address))
                }
                _ if is_linked || platform == Platform::Apple => section.address(),
                _ => free,
            };
            let range = Range::new(Position(start), Position(start).plus(section.size()));
            let after = range.end.0.checked_add(SPACING).and_then(|end| end.checked_next_multiple_of(SPACING));
            free = free.max(after.ok_or("a section ends past the last address")?);
            places[section.index().0].2 = start;
            if is_thread_local {
                let template = layout.thread_template.get_or_insert(range);
                template.end = template.end.max(range.end);
            }
            let name = Text::from_utf8_lossy(section.name_bytes().unwrap_or_default());
            layout.sections.push(model::Section { name, range, is_code: is_code(section) });
        }
        let mut unattached = HashMap::new();
        let first_common = free;
        for symbol in file.symbols().filter(|symbol| symbol.is_common() && platform == Platform::Windows) {
            unattached.insert(symbol.index(), free);
            free = free.saturating_add((symbol.size() + 1).next_multiple_of(SPACING));
        }
        if free > first_common {
            let range = Range::new(Position(first_common), Position(free));
            layout.sections.push(model::Section { name: "*common*".into(), range, is_code: false });
        }
        if !is_linked && free > u32::MAX.into() {
            return Err("its sections hold more than 4 GiB".to_owned());
        }
        layout.sections.sort_by_key(|section| section.range.start);
        let mut placement = Self { layout, sections: places, unattached };
        let weak = match file {
            File::Coff(file) => weak_defaults(file),
            File::CoffBig(file) => weak_defaults(file),
            _ => Vec::new(),
        };
        for (symbol, default) in weak {
            let position = file.symbol_by_index(default).ok().and_then(|default| placement.in_program(&default));
            placement.unattached.extend(position.map(|position| (symbol, position.0)));
        }
        Ok(placement)
    }

    /// Gives each symbol that another object defines a place behind all sections.
    pub fn place_undefined(&mut self, file: &File) {
        let end = self.layout.sections.last().map_or(FIRST_POSITION, |last| last.range.end.0) + SPACING;
        for symbol in file.symbols().filter(|symbol| symbol.section_index().is_none()) {
            self.unattached.entry(symbol.index()).or_insert(end + SPACING * symbol.index().0 as u64);
        }
    }

    /// Where a symbol lies, if that is in the program.
    pub fn in_program(&self, symbol: &object::Symbol) -> Option<Position> {
        let is_placed = symbol.section_index().is_none_or(|section| matches!(self.role(section), Role::Program));
        if !is_placed {
            return None;
        }
        self.of_symbol(symbol).map(Position)
    }

    pub fn role(&self, section: SectionIndex) -> &Role {
        self.sections.get(section.0).map_or(&Role::Other, |place| &place.0)
    }

    pub fn start(&self, section: SectionIndex) -> u64 {
        self.sections.get(section.0).map_or(0, |place| place.2)
    }

    pub fn move_to(&mut self, section: SectionIndex, start: u64) {
        self.sections.get_mut(section.0).into_iter().for_each(|place| place.2 = start);
    }

    /// How far a section is from the address that the file gives it.
    pub fn shift(&self, section: SectionIndex) -> u64 {
        self.sections.get(section.0).map_or(0, |&(_, address, start)| start.wrapping_sub(address))
    }

    pub fn of_symbol(&self, symbol: &object::Symbol) -> Option<u64> {
        if let Some(&position) = self.unattached.get(&symbol.index()) {
            return Some(position);
        }
        let is_offset = symbol.kind() == object::SymbolKind::Tls && self.layout.has_thread_offsets();
        let origin = if is_offset { self.layout.thread_template?.start.0 } else { self.shift(symbol.section_index()?) };
        Some(symbol.address().wrapping_add(origin))
    }
}

/// A debug file's sections of code have no contents, and only their flags tell.
fn is_code(section: &Section) -> bool {
    match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(object::elf::SHF_EXECINSTR),
        SectionFlags::MachO { flags, .. } if flags.contains(object::macho::S_ATTR_PURE_INSTRUCTIONS) => true,
        _ => section.kind() == SectionKind::Text,
    }
}
