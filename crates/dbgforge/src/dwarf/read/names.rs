//! Qualified names, which DWARF spreads over an entry's sources and the scopes around them.

use std::borrow::Cow;
use std::sync::Arc;

use gimli::constants::*;
use hashbrown::HashMap;

use bstr::ByteSlice;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, EntryRef, Walk};
use super::outline::Outline;
use super::template_names::{Declarator, lacks_arguments};
use super::units::Dwarf;
use crate::model::{ANONYMOUS_NAMESPACE, Language, MAX_SCOPE_DEPTH, QualifiedName, demangle, text_of};
use crate::support::fingerprint::Fingerprint;

/// An instance, an abstract definition, a declaration and a type unit make four.
const MAX_SOURCES: usize = 8;
/// Longer than any format can hold; it keeps nested long names from multiplying.
pub const MAX_SCOPE_LENGTH: usize = 1 << 16;

const LAMBDA: &str = "<lambda>";

/// An entry together with the entries that it is an instance or a definition of.
pub struct Described<'a> {
    pub name: Option<&'a [u8]>,
    /// The last of the chain, which lies in the right scope.
    pub first_declaration: Entry<'a>,
}

/// Calls `visit` on `entry` and on each of its sources in turn.
#[inline]
pub fn describe<'a>(
    dwarf: &'a Dwarf<'a>,
    entry: &Entry<'a>,
    mut visit: impl FnMut(&Entry<'a>),
) -> Result<Described<'a>> {
    let mut current = *entry;
    let mut name = None;
    for _ in 0..MAX_SOURCES {
        visit(&current);
        name = name.or_else(|| current.string(Attr::Name));
        match current.source(dwarf) {
            Some(source) => current = dwarf.entry(source)?,
            None => return Ok(Described { name, first_declaration: current }),
        }
    }
    Err(entry.damage("an entry is its own origin or specification"))
}

#[derive(Default)]
pub struct ScopeName {
    text: Arc<str>,
    hash: Fingerprint,
    /// Whether other units may mean something else by the same name.
    is_unit_local: bool,
    pub in_function: bool,
    /// The entry of the class, if the scope is one.
    pub class: Option<EntryRef>,
}

impl ScopeName {
    pub fn qualify(&self, leaf: &[u8], language: Language) -> QualifiedName {
        match self.class {
            Some(_) => QualifiedName::of_member(&self.text, text_of(leaf), language),
            _ => QualifiedName::new(&self.text, &leaf.to_str_lossy(), language),
        }
    }

    pub fn print_of(&self, leaf: &[u8], unit: u32) -> Fingerprint {
        let hash = self.hash.with_bytes(leaf);
        if self.is_unit_local { hash.with(unit.into()) } else { hash }
    }
}

/// Remembers the scopes that one thread has named.
pub struct Names<'a> {
    pub(super) dwarf: &'a Dwarf<'a>,
    outlines: &'a [Outline],
    known: HashMap<EntryRef, usize>,
    /// The global scope first.
    scopes: Vec<ScopeName>,
    /// The types that have been spelled as template arguments, and how deep inside one the spelling is now.
    pub(super) declarators: HashMap<EntryRef, Declarator>,
    pub(super) depth: usize,
}

impl<'a> Names<'a> {
    pub fn new(dwarf: &'a Dwarf<'a>, outlines: &'a [Outline]) -> Self {
        Self {
            dwarf,
            outlines,
            known: HashMap::new(),
            scopes: vec![ScopeName::default()],
            declarators: HashMap::new(),
            depth: 0,
        }
    }

    /// A name without its scopes, and with its template arguments.
    #[inline]
    pub fn leaf(&mut self, described: &Described<'a>) -> Result<Option<Cow<'a, [u8]>>> {
        let Some(name) = described.name else { return Ok(None) };
        let at = described.first_declaration.at();
        if self.outlines[at.unit as usize].bare_templates.binary_search(&at.offset).is_ok() && lacks_arguments(name) {
            return Ok(Some(self.with_arguments(name, &described.first_declaration)?.into()));
        }
        Ok(Some(name.into()))
    }

    fn enclosing(&self, at: EntryRef) -> Option<EntryRef> {
        Some(EntryRef { offset: self.outlines[at.unit as usize].enclosing(at.offset)?, ..at })
    }

    /// The scope that the entry at `at` lies in.
    pub fn scope_around(&mut self, at: EntryRef) -> Result<&ScopeName> {
        let mut unnamed = Vec::new();
        let mut outer = 0;
        let mut next = self.enclosing(at);
        while let Some(scope) = next {
            if let Some(&known) = self.known.get(&scope) {
                outer = known;
                break;
            }
            let entry = self.dwarf.entry(scope)?;
            if unnamed.len() == MAX_SCOPE_DEPTH {
                return Err(entry.damage("a scope lies inside itself"));
            }
            let described = self.describe_type(&entry)?;
            next = self.enclosing(described.first_declaration.at());
            let name = self.leaf(&described)?.or_else(|| is_closure(&entry).then_some(LAMBDA.as_bytes().into()));
            unnamed.push((entry.at(), entry.tag(), name));
        }
        for (at, tag, name) in unnamed.into_iter().rev() {
            self.scopes.push(self.scopes[outer].nested(at, tag, name.as_deref()));
            outer = self.scopes.len() - 1;
            self.known.insert(at, outer);
        }
        Ok(&self.scopes[outer])
    }

    /// As [`describe`], but an unnamed type takes the name and place of its typedef.
    pub fn describe_type(&self, entry: &Entry<'a>) -> Result<Described<'a>> {
        let described = describe(self.dwarf, entry, |_| ())?;
        let at = described.first_declaration.at();
        match described.name.is_none().then(|| self.outlines[at.unit as usize].naming_typedef(at.offset)).flatten() {
            Some(offset) => describe(self.dwarf, &self.dwarf.entry(EntryRef { offset, ..at })?, |_| ()),
            None => Ok(described),
        }
    }

    /// The name of a function or variable.
    pub fn qualified(
        &mut self,
        described: &Described<'a>,
        linkage_name: impl Fn() -> Option<&'a [u8]>,
    ) -> Result<Option<QualifiedName>> {
        let leaf = self.leaf(described)?;
        let declaration = &described.first_declaration;
        let language = declaration.unit.language;
        // Ada's names are already whole.
        let scope = if language == Language::Ada { &self.scopes[0] } else { self.scope_around(declaration.at())? };
        let from_linkage_name = || {
            let raw = linkage_name()?.to_str_lossy();
            Some(demangle(&raw).unwrap_or_else(|| QualifiedName::new("", &raw, language)))
        };
        // With line tables only, compilers write no scopes, and just the linkage name shows them.
        let lost_its_scope = scope.text.is_empty()
            && linkage_name().is_some_and(|name| name.starts_with(b"_ZN") || name.starts_with(b"_ZSt"));
        let from_scopes = || leaf.map(|leaf| scope.qualify(&leaf, language));
        Ok(if lost_its_scope { from_linkage_name() } else { from_scopes().or_else(from_linkage_name) })
    }
}

/// Whether a class without a name is a C++ lambda's.
fn is_closure(class: &Entry) -> bool {
    let mut members = Walk::below(class);
    while let Ok(Some(member)) = members.next_child()
        && super::shape::is_aggregate(class.tag())
    {
        if member.string(Attr::Name).is_some_and(|name| name.starts_with(b"operator()")) {
            return true;
        }
    }
    false
}

impl ScopeName {
    fn nested(&self, at: EntryRef, tag: DwTag, name: Option<&[u8]>) -> Self {
        let is_anonymous_namespace = tag == DW_TAG_namespace && name.is_none();
        let unnamed = if is_anonymous_namespace { ANONYMOUS_NAMESPACE } else { "<unnamed>" };
        let leaf = name.map_or(Cow::Borrowed(unnamed), <[u8]>::to_str_lossy);
        let text = if self.text.is_empty() { leaf } else { [&self.text, "::", &leaf].concat().into() };
        Self {
            text: text[..text.floor_char_boundary(MAX_SCOPE_LENGTH)].into(),
            hash: self.hash.with_bytes(name.unwrap_or(unnamed.as_bytes())),
            is_unit_local: self.is_unit_local || is_anonymous_namespace,
            in_function: self.in_function || tag == DW_TAG_subprogram,
            class: super::shape::is_aggregate(tag).then_some(at),
        }
    }
}
