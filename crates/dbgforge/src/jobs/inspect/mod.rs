//! The debug information of a file as data: its units, functions, variables, types and unwind rules.
//!
//! It has one form for every format, and is read-only. Addresses are those that [`DebugInfo::lookup`] takes.
//!
//! A file gives only what its format holds. A PDB has no linkage names, and lists the members of an unnamed union
//! among those of the type around it. In one that dbgforge wrote, a function's cold part is a function of its own,
//! virtual bases are absent, and a parameter that WinDbg would misread is a local.
//!
//! ```no_run
//! let info = dbgforge::DebugInfo::open("app.exe", &Default::default())?;
//! for unit in info.units() {
//!     for function in unit?.functions() {
//!         println!("{} at {:#x}", function.name(), function.entry());
//!         for variable in function.scopes().flat_map(|scope| scope.variables()) {
//!             for (code, location) in variable.locations() {
//!                 println!("  {}: {} is {location:?} over {code:x?}", variable.name(), variable.ty());
//!             }
//!         }
//!     }
//! }
//! # Ok::<(), dbgforge::Error>(())
//! ```

mod location;
mod types;
mod unit;

use std::ops::Range;

pub use self::location::{Address, Expression, FrameRule, Location, Operation, Piece};
pub use self::types::{Aggregate, Alternative, Base, Field, Method, Signature, StaticMember, Type, TypeKind};
pub use self::unit::{Function, Global, Line, Scope, ScopeKind, Unit, Variable};
use super::input::DebugInfo;
use crate::model::{self, Position};
pub use crate::model::{
    AggregateKind, Constant, Encoding, FrameBase, Language, Operator, PointerKind, Qualifier, TypeId,
};
use crate::program::Needs;
pub use crate::target::{AddressSpace, Architecture, Register};
use crate::{Error, Report, Result};

/// A name that the linker knew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol<'a> {
    /// As the file has it, which may be mangled.
    pub name: &'a str,
    /// Where it points.
    pub address: u64,
    /// Whether that is in a section of code.
    pub is_code: bool,
}

impl DebugInfo {
    /// The processor, which also names the [registers](Architecture::register_name).
    pub fn architecture(&self) -> Architecture {
        self.program.layout.architecture
    }

    /// The GUID and age that tie a Windows image to its PDB, as symbol servers spell them.
    pub fn debug_id(&self) -> Option<String> {
        self.program.debug_id.map(|identity| identity.key())
    }

    /// What symbol servers know the image by: its time stamp and size, or its build id or UUID.
    pub fn code_id(&self) -> Option<&str> {
        self.program.code_id.as_deref()
    }

    /// By rising address.
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = Symbol<'_>> {
        self.program.symbols.iter().map(|symbol| Symbol {
            name: &symbol.linkage_name,
            address: self.address_at(symbol.position),
            is_code: symbol.is_code,
        })
    }

    /// Reads the units one at a time. A damaged one is an error, and the others still follow.
    pub fn units(&self) -> impl ExactSizeIterator<Item = Result<Unit<'_>>> {
        (0..self.program.unit_count()).map(|number| {
            let mut report = Report::default();
            match self.program.source.unit(number, Needs::ALL, &mut report) {
                Some(unit) => Ok(Unit::new(self, unit, report)),
                None => Err(Error::damaged(self.debug_path(), report.unread_input().join("; "))),
            }
        })
    }

    /// The types of all units, each once.
    pub fn types(&self) -> impl Iterator<Item = Type<'_>> {
        self.program.types().iter().map(|(id, _)| Type::new(self.program.types(), id))
    }

    /// The type with an id that this file has given.
    pub fn type_with_id(&self, id: TypeId) -> Option<Type<'_>> {
        (id.index() < self.program.types().len()).then(|| Type::new(self.program.types(), id))
    }

    /// How to find the caller's frame and registers over some code, by rising address and cut to `code`. A rule
    /// comes from the first that has one of x86 frame data, `.pdata` and call-frame information. On Windows, x64 and
    /// ARM64 code without a rule is mostly a leaf function, which leaves the stack pointer alone.
    pub fn frame_rules(&self, code: Range<u64>) -> Vec<FrameRule> {
        // Addresses below the program would wrap around.
        let first = if self.program.layout.is_linked { self.base() } else { 0 };
        let position =
            |address: u64| Position((address.max(first) - first).saturating_add(first.wrapping_add(self.origin())));
        let rules = self.program.frames.rules_in(model::Range::new(position(code.start), position(code.end)));
        rules.iter().map(|rule| FrameRule::new(rule, self)).collect()
    }

    fn address_at(&self, position: Position) -> u64 {
        position.0.wrapping_sub(self.origin())
    }

    fn addresses_in(&self, range: model::Range) -> Range<u64> {
        self.address_at(range.start)..self.address_at(range.end)
    }
}
