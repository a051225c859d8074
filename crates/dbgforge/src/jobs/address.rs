//! Finds the address that a name stands for.

use std::borrow::Cow;
use std::convert::Infallible;
use std::path::Path;

use hashbrown::HashMap;

use super::input::DebugInfo;
use crate::Report;
use crate::container::pe::Image;
use crate::convert::Driver;
use crate::model::*;
use crate::program::Needs;

/// `None` for a name that has several positions.
type Names = HashMap<Text, Option<Position>>;

fn add(names: &mut Names, name: &str, position: Position) {
    let known = names.entry(name.into()).or_insert(Some(position));
    *known = known.filter(|&known| known == position);
}

/// Takes the rest of what debuggers print off an address: `0x1040 <main()+59>`, `app + 0x30`, and glibc's
/// `libz.so(deflate+0x20)` and `libz.so(+0x5000)`.
fn tidied(text: &str) -> String {
    let text = match text.split_once(" <") {
        Some((number, _)) if number.starts_with("0x") => &text[number.len() + 1..],
        _ => text,
    };
    let text = text.replace(" + ", "+").replace("()+", "+");
    match text.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')).filter(|(module, _)| !module.is_empty()) {
        Some((module, offset)) if offset.starts_with('+') => format!("({module}{offset})"),
        Some((module, symbol)) => format!("{module}!{symbol}"),
        None => text,
    }
}

impl DebugInfo {
    /// The address of the first byte that is loaded, which offsets into the module count from.
    pub fn load_address(&self) -> u64 {
        self.load_address
    }

    /// Whether the file is a linked program, and an address lies before or past all that it loads.
    pub fn is_outside(&self, address: u64) -> bool {
        let layout = &self.program.layout;
        let end = layout.sections.iter().map(|section| section.range.end).max().unwrap_or_default();
        layout.is_linked && (address < self.load_address || Position(address.wrapping_add(self.origin())) >= end)
    }

    /// The address of a symbol or section, with an optional offset: `main` or `main+0x1c`. A function or global also
    /// goes by its source name, unless several have that. Debuggers' and sanitizers' forms are taken too: `app!main+0x1c`,
    /// `<main+28>`, `app+0x1030` and `(app.exe+0x1030)`. In an object, no offset leads into another section.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.address_in_symbol(name).or_else(|| {
            let name = &*tidied(name);
            let inside = |open, close| name.strip_prefix(open)?.strip_suffix(close);
            let is_from_sanitizer = inside('(', ')').is_some();
            let name = inside('(', ')').or(inside('<', '>')).unwrap_or(name);
            let name = match name.split_once('!') {
                Some((module, rest)) if self.is_named(module) => rest,
                _ => name,
            };
            let (module, offset) = split_offset(name);
            let in_module = module != name && self.program.layout.is_linked && self.is_named(module);
            let in_module = in_module.then(|| self.load_address.wrapping_add(offset));
            // A program may have the name of a function.
            if is_from_sanitizer && in_module.is_some() {
                in_module
            } else {
                self.address_in_symbol(name).or(in_module)
            }
        })
    }

    /// WinDbg leaves the extension out of a module's name, and writes `_` for each odd character.
    fn is_named(&self, module: &str) -> bool {
        let key = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "_");
        let file = Path::new(path::file_name(module));
        let mut own = self.program.inputs.iter().flat_map(|input| [input.file_name(), input.file_stem()]).flatten();
        let is_image =
            Image::EXTENSIONS.iter().any(|known| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(known)));
        let wanted = if is_image { file.file_stem() } else { file.file_name() };
        wanted.is_some_and(|wanted| own.any(|own| key(&own.to_string_lossy()) == key(&wanted.to_string_lossy())))
    }

    fn address_in_symbol(&self, name: &str) -> Option<u64> {
        let (name, offset) = split_offset(name);
        let position = match self.notation().anchors.position_of(name) {
            Some(position) => position,
            None => match self.source_names.get_or_init(|| self.source_names()).get(name) {
                Some(&position) => position?,
                None => (*self.described_names.get_or_init(|| self.described_names()).get(name)?)?,
            },
        };
        let layout = &self.program.layout;
        let target = position.plus(offset);
        // An object's sections have no distance from each other.
        if !layout.is_linked
            && let Some((from, _)) = layout.locate(position)
            && let Some((to, _)) = layout.locate(target)
            && from != to
        {
            return None;
        }
        Some(target.0.wrapping_sub(self.origin()))
    }

    fn source_names(&self) -> Names {
        let mut names = Names::new();
        for symbol in self.program.symbols.iter() {
            add(&mut names, symbol.source_name(&self.program.layout).full(), symbol.position);
        }
        names
    }

    /// A PDB has no symbol for a static, and a stripped program has none at all.
    fn described_names(&self) -> Names {
        let of_unit = |unit: Cow<Unit>, _: &mut Report| {
            let functions = unit.functions.iter().map(|function| (unit.name_of(function), function.entry));
            let globals = unit.globals.iter().filter_map(|global| match global.location {
                Location::Memory(Address::Static(position)) => Some((global.name.full(), position)),
                _ => None,
            });
            functions.chain(globals).map(|(name, position)| (Text::from(name), position)).collect::<Vec<_>>()
        };
        let mut names = Names::new();
        let add_all = |more: Vec<(Text, Position)>| {
            more.iter().for_each(|(name, position)| add(&mut names, name, *position));
            Ok::<_, Infallible>(())
        };
        let Ok(()) = Driver::default().map_units(&self.program, Needs::BASIC, of_unit, add_all, &mut Report::default());
        names
    }
}
