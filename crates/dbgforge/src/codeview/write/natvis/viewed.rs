//! Which types have a view, and the entries that lead from them to it.

use std::collections::BTreeSet;

use super::entry::Entry;
use super::views::Shown;
use crate::codeview::record::VIEW_MEMBER;

/// A name must leave its entry room in a file.
const MAX_NAME_LENGTH: usize = 1000;

#[derive(Clone, Copy)]
pub enum Summary {
    OfView,
    None,
}

#[derive(Default)]
pub struct Viewed {
    /// For each kind of [`Summary`], names with wildcards.
    patterns: [BTreeSet<String>; 2],
    pub(super) views: BTreeSet<Shown>,
}

/// The name with a wildcard for the arguments of each template, if a debugger can parse the rest.
fn pattern_of(name: &str) -> Option<String> {
    let mut pattern = String::new();
    let mut rest = name;
    while let Some((before, arguments)) = rest.split_once('<') {
        let mut depth = 1usize;
        let is_last = |at: &usize| {
            depth = if arguments.as_bytes()[*at] == b'<' { depth + 1 } else { depth - 1 };
            depth == 0
        };
        let end = memchr::memchr2_iter(b'<', b'>', arguments.as_bytes()).find(is_last)?;
        pattern.extend([before, "<*>"]);
        rest = &arguments[end + 1..];
    }
    pattern.push_str(rest);
    let is_readable = |part: &str| super::tagged_unions::is_identifier(part.strip_suffix("<*>").unwrap_or(part));
    (pattern.len() <= MAX_NAME_LENGTH && pattern.split("::").all(is_readable)).then_some(pattern)
}

impl Viewed {
    /// Says whether natvis can name the type.
    pub fn add(&mut self, name: &str, shown: Shown, summary: Summary) -> bool {
        let Some(pattern) = pattern_of(name) else { return false };
        self.patterns[summary as usize].insert(pattern);
        self.add_view(shown);
        true
    }

    pub fn add_view(&mut self, shown: Shown) {
        self.views.insert(shown);
    }

    pub fn absorb(&mut self, other: Self) {
        self.patterns.iter_mut().zip(other.patterns).for_each(|(all, more)| all.extend(more));
        self.views.extend(other.views);
    }

    pub(super) fn describe(&self, pointer_size: u8, out: &mut String) {
        for (patterns, summary) in self.patterns.iter().zip([Summary::OfView, Summary::None]) {
            for pattern in patterns {
                let entry = match summary {
                    Summary::OfView => Entry::named(pattern).summary(&format!("{{{VIEW_MEMBER}}}")),
                    // A user's own natvis for their class comes first.
                    Summary::None => Entry::with_priority(pattern, "MediumLow"),
                };
                let entry = entry.expanded("", VIEW_MEMBER);
                out.push_str(&entry.finish());
            }
        }
        out.extend(self.views.iter().map(|shown| shown.entry(pointer_size)));
    }
}
