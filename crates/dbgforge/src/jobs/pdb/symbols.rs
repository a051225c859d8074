//! What the image's symbols add to its DWARF.

use std::sync::Arc;

use crate::model::Symbol;
use crate::program::Program;
use crate::target::Architecture;

/// Past this many symbols at one place, an export may be listed twice.
const MAX_ALIASES: usize = 64;

/// The sorted symbols together with the exports; sorted.
pub fn publics(symbols: &Arc<[Symbol]>, exports: &[Symbol]) -> Arc<[Symbol]> {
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
    if publics.is_empty() {
        return Arc::clone(symbols);
    }
    publics.extend_from_slice(symbols);
    publics.sort();
    publics.into()
}

/// MinGW's start-up code brings DWARF of its own, which hides that the program or library was built without.
pub fn missing_debug_flag(program: &Program, exports: &[Symbol]) -> Option<String> {
    let described = program.described_code();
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
