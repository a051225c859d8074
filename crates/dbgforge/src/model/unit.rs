//! One compilation unit: its files, functions and globals.

use hashbrown::HashMap;

use super::{
    Address, FrameRule, Handler, Language, Location, Position, QualifiedName, Range, RangeSet, Step, Symbol, Text,
    TypeId, clipped, overlapping,
};

id!(
    /// A source file, by its index in its unit.
    FileId
);
id!(
    /// A function as the source has it, by its index in its unit.
    SubprogramId
);
id!(
    /// Indexes [`Function::scopes`].
    ScopeId
);

/// Real code nests a few dozen deep; recursive inlining reaches a few hundred.
pub const MAX_SCOPE_DEPTH: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct Unit {
    /// The path of the main source file.
    pub name: Text,
    /// Where the compiler ran.
    pub directory: Text,
    pub producer: Text,
    pub language: Language,
    /// Whether it has more of the functions of the unit before it, and that unit's statics again.
    pub is_continuation: bool,
    pub files: Vec<File>,
    pub subprograms: Vec<Subprogram>,
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    /// Their names still hide those of other units.
    pub unplaced_globals: Vec<UnplacedGlobal>,
}

/// A unit that is being read. Its files and subprograms only grow.
#[derive(Clone, Copy)]
pub struct PartialUnit<'a> {
    /// For its names, language and globals.
    pub head: &'a Unit,
    pub files: &'a [File],
    pub subprograms: &'a [Subprogram],
}

impl Unit {
    pub fn name_of(&self, function: &Function) -> &str {
        self.subprograms[function.subprogram.index()].name.full()
    }

    pub fn as_partial(&self) -> PartialUnit<'_> {
        PartialUnit { head: self, files: &self.files, subprograms: &self.subprograms }
    }

    /// Whether its functions are all called as C's are.
    pub fn keeps_registers(&self) -> bool {
        self.functions.iter().all(|function| !function.has_own_convention)
    }
}

#[derive(Clone, Debug)]
pub struct File {
    pub path: Text,
    pub md5: Option<[u8; 16]>,
    /// The source itself, where the debug information holds it.
    pub text: Option<std::sync::Arc<str>>,
}

impl File {
    pub fn new(path: Text, md5: Option<[u8; 16]>) -> Self {
        Self { path, md5, text: None }
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    /// The file.
    pub file: FileId,
    /// From 1.
    pub line: u32,
    /// From 1, or 0 if it is not known.
    pub column: u32,
}

impl SourceLine {
    pub(crate) fn is_on_line_of(self, other: Self) -> bool {
        (self.file, self.line) == (other.file, other.line)
    }
}

/// A function as the source has it, whether it became code of its own or was inlined.
#[derive(Clone, Debug)]
pub struct Subprogram {
    pub name: QualifiedName,
    /// Empty if it is not known, or is the name itself.
    pub linkage_name: Text,
    pub signature: TypeId,
    pub declared_at: Option<SourceLine>,
    pub is_external: bool,
}

impl Subprogram {
    /// A function of which only the name is known.
    pub fn named(name: QualifiedName) -> Self {
        Self { name, linkage_name: Text::default(), signature: TypeId::UNKNOWN, declared_at: None, is_external: true }
    }
}

/// The code of a subprogram.
#[derive(Clone, Debug, Default)]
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
    /// Where statements start, in order; several may at one position. Without any, each of `lines` starts one.
    pub statements: Vec<(Position, SourceLine)>,
    /// What `frame` follows from, each step with the end of its instruction. A function that makes no frame has an empty list.
    pub steps: Option<Vec<(Position, Step)>>,
    pub handler: Option<Box<Handler>>,
    /// Whether it is called otherwise than C is on its platform.
    pub has_own_convention: bool,
}

impl Function {
    /// A function of which only the name and extent are known.
    pub fn bare(subprogram: SubprogramId, range: Range) -> Self {
        let body = Scope::new(ScopeKind::Body, ScopeId::default(), range.into());
        Self::new(subprogram, range.start, vec![body])
    }

    pub fn new(subprogram: SubprogramId, entry: Position, scopes: Vec<Scope>) -> Self {
        Self {
            subprogram,
            entry,
            prologue_end: entry,
            scopes,
            lines: Vec::new(),
            frame: Vec::new(),
            statements: Vec::new(),
            steps: None,
            handler: None,
            has_own_convention: false,
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.scopes.iter().flat_map(|scope| &scope.variables)
    }

    /// Whether it has variables in its frame, and no rule says where that is.
    pub fn lacks_frame(&self) -> bool {
        let is_in_frame = |at: &Location| {
            matches!(at, Location::Memory(Address::Frame(_)) | Location::Indirect(Address::Frame(_), _))
        };
        let locations = self.variables().flat_map(|variable| &variable.locations);
        self.frame.is_empty() && locations.flat_map(|(_, at)| at.parts()).any(is_in_frame)
    }

    pub fn ranges(&self) -> &RangeSet {
        &self.scopes[0].ranges
    }

    /// Its code, with the part that starts at the entry first.
    pub fn parts(&self) -> impl Iterator<Item = Range> {
        let from_entry = self.ranges().within(Range::new(self.entry, Range::ALL.end));
        from_entry.chain(self.ranges().within(Range::new(Position(0), self.entry)))
    }

    /// Its code, then the padding that has its lines.
    pub fn code(&self) -> impl Iterator<Item = Range> {
        let padding = self.lines.iter().flat_map(|&(row, _)| self.ranges().gaps(row));
        self.ranges().iter().chain(padding)
    }

    /// What it inlines, and at which line.
    pub fn calls(&self) -> impl Iterator<Item = (SubprogramId, Option<SourceLine>)> {
        self.scopes.iter().filter_map(|scope| match scope.kind {
            ScopeKind::Inlined { callee, call } => Some((callee, call)),
            _ => None,
        })
    }

    /// The innermost line at `position`.
    pub fn line_at(&self, position: Position) -> Option<SourceLine> {
        overlapping(&self.lines, Range::byte(position), |row| row.0).first().map(|row| row.1)
    }

    /// The subprogram that each scope's code is from.
    pub fn owners(&self) -> Vec<SubprogramId> {
        let mut owners = Vec::with_capacity(self.scopes.len());
        for scope in &self.scopes {
            owners.push(match scope.kind {
                ScopeKind::Body => self.subprogram,
                ScopeKind::Block => owners[scope.parent.index()],
                ScopeKind::Inlined { callee, .. } => callee,
            });
        }
        owners
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    Body,
    Block,
    Inlined { callee: SubprogramId, call: Option<SourceLine> },
}

#[derive(Clone, Debug)]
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

    /// A variable's locations, from the scope's first byte to its last.
    pub fn clip<'a>(
        &self,
        locations: &'a [(Range, Location)],
    ) -> impl Iterator<Item = (Range, &'a Location)> + use<'a> {
        clipped(locations, self.ranges.hull())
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
#[derive(Clone, Debug)]
pub struct Global {
    pub name: QualifiedName,
    pub ty: TypeId,
    pub is_external: bool,
    pub location: Location,
}

/// A global that has no location.
#[derive(Clone, Debug)]
pub struct UnplacedGlobal {
    pub name: QualifiedName,
    pub is_external: bool,
}

/// The names of a program's globals, without their scopes.
#[derive(Clone, Default)]
pub struct GlobalNames(HashMap<Text, bool>);

impl GlobalNames {
    /// `is_external` is for an external variable outside all namespaces.
    pub fn add(&mut self, name: Text, is_external: bool) {
        *self.0.entry(name).or_default() |= is_external;
    }

    pub fn add_those_of(&mut self, unit: &Unit) {
        for Global { name, is_external, location, .. } in &unit.globals {
            let is_variable = !matches!(location, Location::Constant(_));
            self.add(name.leaf().into(), *is_external && is_variable && name.scope().is_empty());
        }
        for global in &unit.unplaced_globals {
            self.add(global.name.leaf().into(), false);
        }
    }

    /// Adds the names of C's functions, which are their symbols'.
    pub fn with_symbols(mut self, symbols: &[Symbol]) -> Self {
        let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_RN") || name.starts_with("_RI");
        for symbol in symbols.iter().filter(|symbol| symbol.is_code && !is_mangled(&symbol.linkage_name)) {
            self.0.entry(symbol.linkage_name.clone()).or_default();
        }
        self
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn has_external_variable(&self, name: &str) -> bool {
        self.0.get(name) == Some(&true)
    }
}

pub const STICKS_OUT: &str = "a block or inlined call reaches past the scope around it";

/// Makes each scope hold its children, and calls `on_growth` with each child and a range of it that stuck out.
/// GCC lets scopes stick out of their parents, and readers believe the child.
pub fn grow_around_children(scopes: &mut [Scope], mut on_growth: impl FnMut(ScopeId, Range)) {
    let mut outside: HashMap<ScopeId, Vec<Range>> = HashMap::new();
    for index in (0..scopes.len()).rev() {
        if !outside.is_empty()
            && let Some(more) = outside.remove(&ScopeId::new(index))
        {
            scopes[index].ranges = scopes[index].ranges.iter().chain(more).collect();
        }
        let parent = scopes[index].parent;
        for range in scopes[index].ranges.iter().filter(|&range| !scopes[parent.index()].ranges.covers(range)) {
            on_growth(ScopeId::new(index), range);
            outside.entry(parent).or_default().push(range);
        }
    }
}
