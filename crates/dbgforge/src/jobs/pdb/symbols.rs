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
    let named = |names: &'static [&str]| {
        program.symbols.iter().filter(move |symbol| {
            let name = match program.layout.architecture {
                Architecture::X86 => symbol.linkage_name.strip_prefix('_').and_then(|name| name.split('@').next()),
                _ => Some(symbol.linkage_name.as_str()),
            };
            name.is_some_and(|name| names.contains(&name))
        })
    };
    let is_described = |symbol: &Symbol| described.contains(symbol.position);
    let undescribed = if named(&["_CRT_INIT"]).any(is_described) {
        // A library gets the runtime's `DllMain` unless it has its own, so its exports tell better.
        let mut exported = exports.iter().filter(|export| export.is_code);
        if exported.clone().any(is_described) {
            return None;
        }
        exported.next().or_else(|| named(&["DllMain"]).find(|main| !is_described(main)))?
    } else {
        let main = named(&["main", "wmain", "WinMain", "wWinMain"]).find(|main| !is_described(main))?;
        // rustc generates `main` and describes nothing of it.
        if program.symbols.iter().any(|symbol| symbol.linkage_name.contains("lang_start")) {
            return None;
        }
        main
    };
    Some(format!("{} has no debug information; was it compiled with -g?", undescribed.linkage_name))
}
