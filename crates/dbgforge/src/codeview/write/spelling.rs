//! Spells names so that they can be typed into WinDbg, whose expressions are C++.

use std::borrow::Cow;

use crate::model::{ANONYMOUS_NAMESPACE, Language, QualifiedName};

#[derive(Clone, Debug, Default)]
pub struct Spelling {
    /// Takes the place of every dot in a name, and of Go's own spelling.
    pub dot: Option<char>,
}

impl Spelling {
    pub fn qualified<'a>(&self, name: &'a QualifiedName) -> Cow<'a, str> {
        self.of(name.full(), name.language)
    }

    pub fn of<'a>(&self, name: &'a str, language: Language) -> Cow<'a, str> {
        let name = match language {
            Language::Cpp => cpp(name),
            _ => Cow::Borrowed(name),
        };
        self.plain(name)
    }

    /// The name of a local or member.
    #[inline]
    pub fn plain<'a>(&self, name: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        let name = name.into();
        match self.dot {
            Some(dot) if name.contains('.') => name.replace('.', dot.encode_utf8(&mut [0; 4])).into(),
            _ => name,
        }
    }
}

fn cpp(name: &str) -> Cow<'_, str> {
    if memchr::memchr(b'(', name.as_bytes()).is_some() && name.contains(ANONYMOUS_NAMESPACE) {
        return name.replace(ANONYMOUS_NAMESPACE, "`anonymous namespace'").into();
    }
    Cow::Borrowed(name)
}
