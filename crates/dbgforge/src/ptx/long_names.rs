//! DWARF spells a register's name in its number, which has room for eight letters. So one with a longer name is renamed.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use super::Module;
use super::module::{Body, declared_names, is_name_character};
use super::statements::Statement;
use crate::target::{Architecture, Register};

pub struct Renamed {
    pub text: String,
    pub registers: HashMap<Register, Register>,
}

/// Each name in some text, with its offset.
fn names(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = text.split(|it| it == '.' || !is_name_character(it));
    let placed = words.map(move |word| (word.as_ptr().addr() - text.as_ptr().addr(), word));
    placed.filter(move |&(offset, word)| !word.is_empty() && !text[..offset].ends_with('.'))
}

/// By each name or stem of numbered names, its directive.
fn declarations(body: &Body) -> HashMap<&str, &Statement> {
    body.registers.iter().flat_map(|it| declared_names(&it.words).map(move |name| (name, it))).collect()
}

/// A register that no function declares is not among the result's.
pub fn with_short_names(module: &Module, wanted: &HashSet<Register>) -> Renamed {
    let text = module.text;
    let letters = || ('a'..='z').chain('A'..='Z');
    let mut prefixes = letters().flat_map(|first| letters().map(move |second| format!("%{first}{second}")));
    let prefix = prefixes.find(|prefix| !text.contains(prefix)).unwrap_or_default();
    let mut short_names = HashMap::<Register, String>::new();
    // By offset: how much of the text goes, and what takes its place.
    let mut edits = BTreeMap::<usize, (usize, String)>::new();
    for body in &module.bodies {
        let Some(start) = body.registers.first().map(|first| first.span.start) else { continue };
        let declared = declarations(body);
        let mut added = HashSet::new();
        for (offset, name) in names(&text[start..body.end]) {
            let Some(register) = Architecture::Ptx.register_named(name).filter(|it| wanted.contains(it)) else {
                continue;
            };
            let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
            let Some(declaration) = declared.get(name).or_else(|| declared.get(stem)) else { continue };
            let count = short_names.len();
            let short = short_names.entry(register).or_insert_with(|| format!("{prefix}{count}"));
            edits.insert(start + offset, (name.len(), short.clone()));
            // One of a numbered series needs a declaration of its own.
            if !declared.contains_key(name) && added.insert(register) {
                let kind: Vec<_> = declaration.words.split(' ').take_while(|word| word.starts_with('.')).collect();
                edits.entry(declaration.span.end).or_default().1 += &format!(" {} {short};", kind.join(" "));
            }
        }
    }
    let mut out = String::new();
    let mut copied = 0;
    for (offset, (length, replacement)) in edits {
        out += text.get(copied..offset).unwrap_or_default();
        out += &replacement;
        copied = offset + length;
    }
    let number = |(long, short): (Register, String)| Some((long, Architecture::Ptx.register_named(&short)?));
    Renamed { text: out + &text[copied..], registers: short_names.into_iter().filter_map(number).collect() }
}
