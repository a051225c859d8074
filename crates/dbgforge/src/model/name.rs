//! Names, as the source language spells them.

/// Text that needs no allocation up to 24 bytes, which covers most names of variables and members.
pub type Text = compact_str::CompactString;

/// Stands in a qualified name for a namespace that has no name.
pub const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Rust,
    Go,
    Fortran,
    Ada,
    Pascal,
    Assembly,
    #[default]
    Other,
}

/// A name behind the names of the scopes around it, joined by `::`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QualifiedName {
    text: Text,
    leaf: u32,
    pub language: Language,
}

impl QualifiedName {
    pub fn new(scope: &str, leaf: &str, language: Language) -> Self {
        let mut text = Text::with_capacity(scope.len() + 2 + leaf.len());
        if !scope.is_empty() {
            text.push_str(scope);
            text.push_str("::");
        }
        let start = text.len() as u32;
        text.push_str(leaf);
        Self { text, leaf: start, language }
    }

    pub fn full(&self) -> &str {
        &self.text
    }

    /// The name without its scopes.
    pub fn leaf(&self) -> &str {
        &self.text[self.leaf as usize..]
    }
}

/// The source name behind a C++ or Rust linkage name, without parameters.
pub fn demangle(linkage_name: &str) -> Option<QualifiedName> {
    // x86 puts one more underscore in front.
    let name = if linkage_name.starts_with("__") { &linkage_name[1..] } else { linkage_name };
    if let Ok(rust) = rustc_demangle::try_demangle(name)
        && (name.starts_with("_R") || name.contains("17h"))
    {
        return Some(QualifiedName::new("", &format!("{rust:#}"), Language::Rust));
    }
    if !name.starts_with("_Z") {
        return None;
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mut text = Bounded(String::new());
    cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(QualifiedName::new("", &text.0, Language::Cpp))
}

/// Back references let a short linkage name stand for an exponentially long source name.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 1 << 16 { Err(std::fmt::Error) } else { Ok(()) }
    }
}
