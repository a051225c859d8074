//! What the image's symbols add to its DWARF.

use crate::dwarf::read::Program;
use crate::model::{Function, Range, RangeSet, Subprogram, SubprogramId, Symbol, Unit, demangle};
use crate::target::Architecture;

/// Past this many symbols at one place, an export may be listed twice.
const MAX_ALIASES: usize = 64;

/// The sorted symbols together with the exports; sorted.
pub fn publics(symbols: &[Symbol], exports: &[Symbol]) -> Vec<Symbol> {
    // On x86 a symbol is its export with an underscore in front.
    let is_known = |export: &Symbol| {
        let same_place = &symbols[symbols.partition_point(|symbol| symbol.position < export.position)..];
        let mut names = same_place
            .iter()
            .take_while(|symbol| symbol.position == export.position)
            .take(MAX_ALIASES)
            .map(|symbol| &symbol.linkage_name);
        names.any(|name| *name == export.linkage_name || name.strip_prefix('_') == Some(export.linkage_name.as_str()))
    };
    let mut publics: Vec<_> = exports.iter().filter(|export| !is_known(export)).cloned().collect();
    publics.extend_from_slice(symbols);
    publics.sort();
    publics
}

/// Debuggers cannot demangle the publics of C++ and Rust, so code that has nothing else gets a
/// procedure under its source name, up to the next symbol.
pub fn undescribed_functions(Program { layout, symbols, .. }: Program, described: &RangeSet) -> Option<Unit> {
    let mut unit = Unit { name: "* Symbols *".into(), ..Unit::default() };
    for (index, symbol) in symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_code) {
        let section_end =
            layout.locate(symbol.position).map_or(symbol.position, |(section, _)| layout.sections[section].range.end);
        let end = symbols.get(index + 1).map_or(section_end, |next| next.position.min(section_end));
        let range = described.gaps(Range::new(symbol.position, end)).next().filter(|gap| gap.start == symbol.position);
        if let Some((range, name)) = range.and_then(|range| Some((range, demangle(&symbol.linkage_name)?))) {
            unit.functions.push(Function::bare(SubprogramId::new(unit.subprograms.len()), range));
            unit.subprograms.push(Subprogram::named(name));
        }
    }
    Some(unit).filter(|unit| !unit.functions.is_empty())
}

/// MinGW's start-up code brings DWARF of its own, which hides that the program or library was built without.
pub fn missing_debug_flag(program: Program, exports: &[Symbol], described: &RangeSet) -> Option<String> {
    const ENTRIES: [&str; 5] = ["main", "wmain", "WinMain", "wWinMain", "DllMain"];
    let warning =
        |symbol: &Symbol| format!("{} has no debug information; was it compiled with -g?", symbol.linkage_name);
    let is_entry = |symbol: &&Symbol| {
        let name = match program.layout.architecture {
            Architecture::X86 => symbol.linkage_name.strip_prefix('_').and_then(|name| name.split('@').next()),
            _ => Some(symbol.linkage_name.as_str()),
        };
        name.is_some_and(|name| ENTRIES.contains(&name))
    };
    let entries: Vec<_> = program.symbols.iter().filter(is_entry).collect();
    if let Some(entry) = entries.iter().find(|entry| !described.contains(entry.position)) {
        // rustc generates `main` and describes nothing of it.
        let is_rust = program.symbols.iter().any(|symbol| symbol.linkage_name.contains("lang_start"));
        return (!is_rust).then(|| warning(entry));
    }
    // A library gets the runtime's `DllMain` unless it has its own, so its exports must tell.
    let is_program = entries.iter().any(|entry| !entry.linkage_name.contains("DllMain"));
    let mut exported = exports.iter().filter(|export| export.is_code);
    let first = exported.clone().next()?;
    (!is_program && !exported.any(|export| described.contains(export.position))).then(|| warning(first))
}
