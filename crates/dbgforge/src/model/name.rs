//! Names, as the source language spells them.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

/// Text that needs no allocation up to 24 bytes, which covers most names of variables and members.
pub type Text = compact_str::CompactString;

#[inline]
pub fn text_of(bytes: &[u8]) -> Text {
    Text::new(bstr::ByteSlice::to_str_lossy(bytes))
}

/// Stands in a qualified name for a namespace that has no name.
pub const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";

/// The source language, which decides how debuggers spell names and read expressions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cpp,
    /// Rust.
    Rust,
    /// Go.
    Go,
    /// Fortran.
    Fortran,
    /// Ada.
    Ada,
    /// Pascal.
    Pascal,
    /// Java.
    Java,
    /// C#.
    CSharp,
    /// Any assembler's.
    Assembly,
    /// Debuggers take it for C, or for C++ if its names have scopes.
    #[default]
    Other,
}

/// A name behind the names of the scopes around it, joined by `::`.
#[derive(Clone, Debug, Default)]
pub struct QualifiedName {
    /// What follows `shared_scope`.
    text: Text,
    leaf: u32,
    pub language: Language,
    /// A template's name is long, and most of its members are only ever asked for their leaves.
    shared_scope: Option<Arc<str>>,
    joined: OnceLock<Box<str>>,
}

impl PartialEq for QualifiedName {
    fn eq(&self, other: &Self) -> bool {
        (self.leaf(), self.language, self.full()) == (other.leaf(), other.language, other.full())
    }
}

impl QualifiedName {
    pub fn new(scope: &str, leaf: &str, language: Language) -> Self {
        let mut text = Text::with_capacity(if scope.is_empty() { 0 } else { scope.len() + 2 } + leaf.len());
        if !scope.is_empty() {
            text.push_str(scope);
            text.push_str("::");
        }
        let start = text.len() as u32;
        text.push_str(leaf);
        Self { text, leaf: start, language, ..Self::default() }
    }

    pub fn of_member(class: &Arc<str>, leaf: Text, language: Language) -> Self {
        Self { text: leaf, language, shared_scope: (!class.is_empty()).then(|| Arc::clone(class)), ..Self::default() }
    }

    /// Finds the leaf in a whole name: it follows the last `::` outside brackets.
    pub fn parse(text: &str, language: Language) -> Self {
        Self { text: text.into(), leaf: leaf_starts(text).last().unwrap_or(0) as u32, language, ..Self::default() }
    }

    #[inline]
    pub fn full(&self) -> &str {
        let Some(scope) = &self.shared_scope else { return &self.text };
        self.joined.get_or_init(|| [scope, "::", &self.text].concat().into())
    }

    /// As [`Self::full`], for a single use: a member's name is not kept, since it is as long as its class's.
    #[inline]
    pub fn joined(&self) -> Cow<'_, str> {
        match &self.shared_scope {
            Some(scope) if self.joined.get().is_none() => [scope, "::", &self.text].concat().into(),
            _ => self.full().into(),
        }
    }

    /// The scopes alone.
    pub fn scope(&self) -> &str {
        self.shared_scope.as_deref().unwrap_or(&self.text[..(self.leaf as usize).saturating_sub(2)])
    }

    /// The name without its scopes.
    pub fn leaf(&self) -> &str {
        &self.text[self.leaf as usize..]
    }
}

/// The offset behind each `::` outside brackets.
fn leaf_starts(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0usize;
    let mut leaf = 0;
    let step = move |(at, byte): (usize, u8)| {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' | b')' | b']' => depth = depth.saturating_sub(1),
            b':' if depth == 0 && text[leaf..at].ends_with(':') => leaf = at + 1,
            b' ' if depth == 0 && &text[leaf..at] == "operator" => return None,
            _ => {}
        }
        Some((leaf == at + 1).then_some(leaf))
    };
    text.bytes().enumerate().map_while(step).flatten()
}

/// The names that `::` joins, outermost first.
pub fn scope_names(scope: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = leaf_starts(scope).chain((!scope.is_empty()).then_some(scope.len() + 2));
    ends.map(move |next| &scope[std::mem::replace(&mut start, next)..next - 2])
}

/// The source name behind a C++ or Rust linkage name, without parameters.
pub fn demangle(linkage_name: &str) -> Option<QualifiedName> {
    if linkage_name.starts_with('?') {
        return demangle_microsoft(linkage_name);
    }
    // x86 puts one more underscore in front.
    let name = if linkage_name.starts_with("__") { &linkage_name[1..] } else { linkage_name };
    if let Ok(rust) = rustc_demangle::try_demangle(name)
        && (name.starts_with("_R") || name.contains("17h"))
    {
        return Some(QualifiedName::parse(&format!("{rust:#}"), Language::Rust));
    }
    if !name.starts_with("_Z") {
        return None;
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mut text = Bounded(String::new());
    cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(QualifiedName::parse(&text.0, Language::Cpp))
}

fn demangle_microsoft(name: &str) -> Option<QualifiedName> {
    // Any digit may repeat a template or a signature, and the demangler has no bound of its own.
    let levels = (name.matches("?$").count() + name.matches('Z').count()).max(1) as f64;
    let longest =
        name.len() as f64 * (1.0 + name.bytes().filter(u8::is_ascii_digit).count() as f64 / levels).powf(levels);
    if name.len() > 1024 || longest > 1e7 {
        return None;
    }
    let demangle = |name: &str| msvc_demangler::demangle(name, msvc_demangler::DemangleFlags::NAME_ONLY).ok();
    // It knows neither `auto` results nor scopes in functions of C. Without their signatures, the two names are plain.
    let by_halves = || {
        let (inner, outer) = name.split_once("@?").filter(|(inner, _)| !inner.contains("?$"))?;
        let outer = outer.get(1..)?.strip_prefix('?')?.split_once("@@")?.0;
        let is_plain =
            !outer.contains("?$") && outer.split('@').all(|part| !part.starts_with(|it: char| it.is_ascii_digit()));
        if !is_plain {
            return None;
        }
        Some(format!("{}::{}", demangle(&format!("{outer}@@YAXXZ"))?, demangle(&format!("{inner}@@QEAAXXZ"))?))
    };
    Some(QualifiedName::parse(&demangle(name).or_else(by_halves)?, Language::Cpp))
}

/// Back references let a short linkage name stand for an exponentially long source name.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 1 << 16 { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// A name without the template arguments at its end.
pub fn without_arguments(name: &str) -> &str {
    let mut depth = 0usize;
    for (at, byte) in name.bytes().enumerate().rev().take(if name.ends_with('>') { name.len() } else { 0 }) {
        depth = depth + usize::from(byte == b'>') - usize::from(byte == b'<');
        if depth == 0 {
            let is_whole_leaf = name[..at].is_empty() || name[..at].ends_with(':') || name[..at].ends_with("operator");
            return if is_whole_leaf { name } else { name[..at].trim_end() };
        }
    }
    name
}

/// Tells duplicate names apart: the second gets `#2`, and so on.
#[derive(Default)]
pub struct UniqueNames(hashbrown::HashMap<Text, u32>);

impl UniqueNames {
    pub fn add(&mut self, name: &str) -> Text {
        let mut unique = Text::from(name);
        while self.0.contains_key(&unique) {
            let count = self.0.entry(name.into()).and_modify(|count| *count += 1).or_insert(1);
            unique = compact_str::format_compact!("{name}#{count}");
        }
        self.0.insert(unique.clone(), 1);
        unique
    }
}
