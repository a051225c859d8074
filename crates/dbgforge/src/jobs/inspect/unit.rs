//! Units, and the functions and variables in them.

use std::borrow::Cow;
use std::ops::Range;

use super::{Location, Type};
use crate::Report;
use crate::jobs::input::DebugInfo;
use crate::model::{self, Language, SourceLine};

/// A compilation unit, or a module of a PDB.
pub struct Unit<'a> {
    info: &'a DebugInfo,
    unit: Cow<'a, model::Unit>,
    report: Report,
}

/// A function that has code.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    unit: &'a Unit<'a>,
    function: &'a model::Function,
}

/// A function's body, a block or an inlined call.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    unit: &'a Unit<'a>,
    scope: &'a model::Scope,
}

/// What a [`Scope`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScopeKind<'a> {
    /// The whole function.
    Body,
    /// A block.
    Block,
    /// An inlined call.
    #[non_exhaustive]
    Inlined {
        /// The qualified name of the function that is called.
        callee: &'a str,
        /// Where it is called.
        call: Option<Line<'a>>,
    },
}

/// A parameter or local.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    scope: Scope<'a>,
    variable: &'a model::Variable,
}

/// A variable or constant outside every function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Global<'a> {
    /// With its scopes.
    pub name: &'a str,
    /// Its type.
    pub ty: Type<'a>,
    /// Whether other units can name it.
    pub is_external: bool,
    /// Where it is.
    pub location: Location,
}

/// A place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The file's path.
    pub file: &'a str,
    /// From 1.
    pub line: u32,
    /// From 1.
    pub column: Option<u32>,
}

impl<'a> Unit<'a> {
    pub(super) fn new(info: &'a DebugInfo, unit: Cow<'a, model::Unit>, report: Report) -> Self {
        Self { info, unit, report }
    }

    /// The path of its main source file, or of its object.
    pub fn name(&self) -> &str {
        &self.unit.name
    }

    /// The compiler, as it names itself.
    pub fn producer(&self) -> &str {
        &self.unit.producer
    }

    /// The source language.
    pub fn language(&self) -> Language {
        self.unit.language
    }

    /// Its functions.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Function<'_>> {
        self.unit.functions.iter().map(|function| Function { unit: self, function })
    }

    /// Its globals that have a location. In a PDB, the external ones are all in a last unit.
    pub fn globals(&self) -> impl ExactSizeIterator<Item = Global<'_>> {
        self.unit.globals.iter().map(|global| Global {
            name: global.name.full(),
            ty: self.ty(global.ty),
            is_external: global.is_external,
            location: Location::new(&global.location, self.info),
        })
    }

    /// What reading it left out.
    pub fn report(&self) -> &Report {
        &self.report
    }

    fn ty(&self, id: model::TypeId) -> Type<'a> {
        Type::new(self.info.program.types(), id)
    }

    fn line(&self, SourceLine { file, line, column }: SourceLine) -> Line<'_> {
        Line { file: &self.unit.files[file.index()].path, line, column: (column != 0).then_some(column) }
    }
}

impl<'a> Function<'a> {
    fn subprogram(self) -> &'a model::Subprogram {
        &self.unit.unit.subprograms[self.function.subprogram.index()]
    }

    /// With its scopes.
    pub fn name(self) -> &'a str {
        self.subprogram().name.full()
    }

    /// Its mangled name, if the debug information gives one.
    pub fn linkage_name(self) -> Option<&'a str> {
        Some(self.subprogram().linkage_name.as_str()).filter(|name| !name.is_empty())
    }

    /// Its signature, or an unknown type.
    pub fn ty(self) -> Type<'a> {
        self.unit.ty(self.subprogram().signature)
    }

    /// Whether other units can name it.
    pub fn is_external(self) -> bool {
        self.subprogram().is_external
    }

    /// Where its source starts.
    pub fn declared_at(self) -> Option<Line<'a>> {
        self.subprogram().declared_at.map(|at| self.unit.line(at))
    }

    /// Where it is entered.
    pub fn entry(self) -> u64 {
        self.unit.info.address_at(self.function.entry)
    }

    /// Its code, by rising address.
    pub fn code(self) -> impl Iterator<Item = Range<u64>> + 'a {
        self.function.ranges().iter().map(move |range| self.unit.info.addresses_in(range))
    }

    /// The innermost line of each range of code, by rising address. Other code has no line.
    pub fn lines(self) -> impl ExactSizeIterator<Item = (Range<u64>, Line<'a>)> {
        self.function.lines.iter().map(move |&(range, at)| (self.unit.info.addresses_in(range), self.unit.line(at)))
    }

    /// The body first, and each scope after its [parent](Scope::parent).
    pub fn scopes(self) -> impl ExactSizeIterator<Item = Scope<'a>> {
        self.function.scopes.iter().map(move |scope| Scope { unit: self.unit, scope })
    }
}

impl<'a> Scope<'a> {
    /// What it is.
    pub fn kind(self) -> ScopeKind<'a> {
        match self.scope.kind {
            model::ScopeKind::Body => ScopeKind::Body,
            model::ScopeKind::Block => ScopeKind::Block,
            model::ScopeKind::Inlined { callee, call } => ScopeKind::Inlined {
                callee: self.unit.unit.subprograms[callee.index()].name.full(),
                call: call.map(|at| self.unit.line(at)),
            },
        }
    }

    /// The index in [`Function::scopes`] of the scope around it. The body has none.
    pub fn parent(self) -> Option<usize> {
        (self.scope.kind != model::ScopeKind::Body).then_some(self.scope.parent.index())
    }

    /// Its code, by rising address.
    pub fn code(self) -> impl Iterator<Item = Range<u64>> + 'a {
        self.scope.ranges.iter().map(move |range| self.unit.info.addresses_in(range))
    }

    /// Its own parameters and locals. GCC gives constructors and destructors parameters that the signature lacks.
    pub fn variables(self) -> impl ExactSizeIterator<Item = Variable<'a>> {
        self.scope.variables.iter().map(move |variable| Variable { scope: self, variable })
    }
}

impl<'a> Variable<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        &self.variable.name
    }

    /// Its type.
    pub fn ty(self) -> Type<'a> {
        self.scope.unit.ty(self.variable.ty)
    }

    /// Whether it is a parameter.
    pub fn is_parameter(self) -> bool {
        self.variable.is_parameter
    }

    /// Where its value is over the code of its scope, by rising address. Elsewhere the value is not known.
    pub fn locations(self) -> impl Iterator<Item = (Range<u64>, Location)> + 'a {
        let Scope { unit, scope } = self.scope;
        self.variable.locations.iter().flat_map(move |(range, location)| {
            scope
                .ranges
                .within(*range)
                .map(move |code| (unit.info.addresses_in(code), Location::new(location, unit.info)))
        })
    }
}

macro_rules! debug_by {
    ($($ty:ident $method:ident,)*) => {$(
        impl std::fmt::Debug for $ty<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($ty)).field(stringify!($method), &self.$method()).finish_non_exhaustive()
            }
        }
    )*};
}

debug_by! { Unit name, Function name, Scope kind, Variable name, }
