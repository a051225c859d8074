//! What `diff` compares, and what it finds.

use std::fmt;

use crate::model::{RangeSet, Text};

/// A kind of thing that can be lost or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Item {
    /// A function: its code, name or signature.
    Function,
    /// A source file that has lines.
    File,
    /// A source line.
    Line,
    /// An inlined call.
    InlineSite,
    /// A global, parameter or local, or its type.
    Variable,
    /// Where a variable's value is.
    Location,
    /// A named type, or one of its members.
    Type,
}

impl Item {
    /// Every kind.
    pub const ALL: &[Item] =
        &[Self::Function, Self::File, Self::Line, Self::InlineSite, Self::Variable, Self::Location, Self::Type];

    /// A stable name for scripts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::File => "file",
            Self::Line => "line",
            Self::InlineSite => "inline-site",
            Self::Variable => "variable",
            Self::Location => "location",
            Self::Type => "type",
        }
    }
}

/// Something that one file has, and the next lacks or has otherwise. Its texts may quote the input.
#[derive(Clone, Debug)]
pub struct Difference {
    pub(crate) item: Item,
    pub(crate) is_lost: bool,
    pub(crate) name: Text,
    pub(crate) owner: Text,
    pub(crate) detail: String,
    /// The code that it concerns, or all positions.
    pub(crate) code: RangeSet,
}

impl Difference {
    /// The kind of thing.
    pub fn item(&self) -> Item {
        self.item
    }

    /// Whether it is missing, and not just changed.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// The name of the function, file, variable, type or member; for a line, `FILE:LINE`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The function or type that it lies in.
    pub fn owner(&self) -> Option<&str> {
        Some(self.owner.as_str()).filter(|owner| !owner.is_empty())
    }

    /// Where or how it differs, for people. It may be empty.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self.item {
            Item::Type if self.owner().is_some() => "member",
            Item::Location => "location of",
            item => item.name(),
        };
        write!(f, "{} {noun} {}", if self.is_lost { "lost" } else { "changed" }, self.name)?;
        self.owner().map_or(Ok(()), |owner| write!(f, " in {owner}"))?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, ": {}", self.detail) }
    }
}
