//! One compilation unit: its files, functions and globals.

use super::{FrameRule, Language, Location, Position, QualifiedName, Range, RangeSet, Text, TypeId};

id!(
    /// Indexes [`Unit::files`].
    FileId
);
id!(
    /// Indexes [`Unit::subprograms`].
    SubprogramId
);
id!(
    /// Indexes [`Function::scopes`].
    ScopeId
);

#[derive(Debug, Default)]
pub struct Unit {
    /// The path of the main source file.
    pub name: Text,
    pub producer: Text,
    pub language: Language,
    pub files: Vec<File>,
    pub subprograms: Vec<Subprogram>,
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
}

#[derive(Debug)]
pub struct File {
    pub path: Text,
    pub md5: Option<[u8; 16]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: FileId,
    /// From 1.
    pub line: u32,
}

/// A function as the source has it, whether it became code of its own or was inlined.
#[derive(Debug)]
pub struct Subprogram {
    pub name: QualifiedName,
    pub signature: TypeId,
    pub declared_at: Option<SourceLine>,
    pub is_external: bool,
}

impl Subprogram {
    /// A function of which only the name is known.
    pub fn named(name: QualifiedName) -> Self {
        Self { name, signature: TypeId::UNKNOWN, declared_at: None, is_external: true }
    }
}

/// The code of a subprogram.
#[derive(Debug)]
pub struct Function {
    pub subprogram: SubprogramId,
    pub entry: Position,
    pub prologue_end: Position,
    /// The body first. A scope comes after its parent, and its ranges lie inside the parent's.
    pub scopes: Vec<Scope>,
    /// The innermost line of each range of code; sorted and disjoint. Other code has no line.
    /// They may go on over the padding and tables that follow the function's code.
    pub lines: Vec<(Range, SourceLine)>,
    /// Sorted and disjoint.
    pub frame: Vec<FrameRule>,
}

impl Function {
    /// A function of which only the name and extent are known.
    pub fn bare(subprogram: SubprogramId, range: Range) -> Self {
        let body = Scope::new(ScopeKind::Body, ScopeId::default(), [range].into_iter().collect());
        Self {
            subprogram,
            entry: range.start,
            prologue_end: range.start,
            scopes: vec![body],
            lines: Vec::new(),
            frame: Vec::new(),
        }
    }

    pub fn ranges(&self) -> &RangeSet {
        &self.scopes[0].ranges
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    Body,
    Block,
    Inlined { callee: SubprogramId, call: Option<SourceLine> },
}

#[derive(Debug)]
pub struct Scope {
    pub kind: ScopeKind,
    /// The body is its own parent.
    pub parent: ScopeId,
    pub ranges: RangeSet,
    pub variables: Vec<Variable>,
}

impl Scope {
    pub fn new(kind: ScopeKind, parent: ScopeId, ranges: RangeSet) -> Self {
        Self { kind, parent, ranges, variables: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Text,
    pub ty: TypeId,
    pub is_parameter: bool,
    /// Sorted and disjoint; elsewhere the value is not known. [`Range::ALL`] means the whole scope.
    pub locations: Vec<(Range, Location)>,
}

impl Variable {
    /// Whether it is a static, thread-local or constant throughout its scope.
    pub fn is_fixed(&self) -> bool {
        matches!(&self.locations[..], [(Range::ALL, location)] if location.is_fixed())
    }
}

/// A variable or constant outside every function.
#[derive(Debug)]
pub struct Global {
    pub name: QualifiedName,
    pub ty: TypeId,
    pub is_external: bool,
    pub location: Location,
}
