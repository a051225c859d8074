//! What the image's symbols add to its DWARF.

use crate::dwarf::read::Program;
use crate::model::{Function, Range, RangeSet, Subprogram, SubprogramId, Symbol, Unit, demangle};
use crate::target::Architecture;

/// Past this many symbols at one place, an export may be listed twice.
const MAX_ALIASES: usize = 64;

/// The sorted symbols together with the exports; sorted.
pub fn publics(symbols: &[Symbol], exports: Vec<Symbol>) -> Vec<Symbol> {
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
    let mut publics: Vec<_> = exports.into_iter().filter(|export| !is_known(export)).collect();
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

/// MinGW's start-up code brings DWARF of its own, which hides that the program was built without.
pub fn undescribed_main(Program { layout, symbols, .. }: Program, described: &RangeSet) -> Option<String> {
    let prefix = if layout.architecture == Architecture::X86 { "_" } else { "" };
    let is_main = |symbol: &&Symbol| {
        matches!(symbol.linkage_name.strip_prefix(prefix), Some("main" | "wmain" | "WinMain" | "WinMain@16"))
    };
    let main = symbols
        .iter()
        .filter(is_main)
        .find(|main| !described.covers(Range::new(main.position, main.position.plus(1))))?;
    // rustc generates `main` and describes nothing of it.
    let is_rust = symbols.iter().any(|symbol| symbol.linkage_name.contains("lang_start"));
    (!is_rust).then(|| format!("{} has no debug information; was it compiled with -g?", main.linkage_name))
}
