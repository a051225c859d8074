//! The part of a program that differs with the format: one table of types, and units on demand.

use std::borrow::Cow;

use crate::Report;
use crate::model::{
    Expression, Function, GlobalNames, Language, PartialUnit, Position, Range, TypeId, TypeTable, Unit,
};
use crate::target::Register;

/// What one of Rust's trait objects or Go's empty interfaces points to, with the type that it stands for.
#[derive(Clone, Copy)]
pub struct TypeDescriptor {
    pub position: Position,
    pub ty: TypeId,
    pub language: Language,
}

/// What a writer has a use for. A reader may leave out the rest.
#[derive(Clone, Copy)]
pub struct Needs {
    /// The parameters and locals of functions.
    pub variables: bool,
    /// With them, the places where statements start.
    pub columns: bool,
    pub linkage_names: bool,
    /// The source files that the debug information holds.
    pub source_text: bool,
    pub computed_locations: bool,
    /// The faults that `check` reports.
    pub findings: bool,
}

impl Needs {
    pub const ALL: Self = Self {
        variables: true,
        columns: true,
        linkage_names: true,
        source_text: true,
        computed_locations: true,
        findings: true,
    };
    /// What a PDB holds.
    pub const BASIC: Self = Self {
        variables: true,
        columns: false,
        linkage_names: false,
        source_text: false,
        computed_locations: false,
        findings: false,
    };
}

pub trait Source: Send + Sync {
    fn types(&self) -> &TypeTable;

    fn unit_count(&self) -> usize;

    /// A damaged unit is `None`, and the report says why.
    fn unit(&self, number: usize, needs: Needs, report: &mut Report) -> Option<Cow<'_, Unit>>;

    /// Lends `each` the functions of a unit one at a time, so that they need not be in memory together, with as
    /// much of the unit as they refer to. It may change them. If the unit is damaged, they count for nothing.
    ///
    /// Returns the unit, which need not have its functions.
    fn stream(
        &self,
        number: usize,
        needs: Needs,
        each: &mut dyn FnMut(PartialUnit, &mut Function),
        report: &mut Report,
    ) -> Option<Cow<'_, Unit>> {
        let unit = self.unit(number, needs, report)?;
        for function in &unit.functions {
            each(unit.as_partial(), &mut function.clone());
        }
        Some(unit)
    }

    /// Ranges of code, each with the unit that describes it, in any order.
    fn extents(&self) -> Vec<(Range, usize)>;

    /// Of all units.
    fn global_names(&self) -> GlobalNames {
        let mut names = GlobalNames::default();
        for number in 0..self.unit_count() {
            if let Some(unit) = self.unit(number, Needs::BASIC, &mut Report::default()) {
                names.add_those_of(&unit);
            }
        }
        names
    }

    fn dynamic_types(&self) -> Vec<TypeDescriptor> {
        Vec::new()
    }

    /// What the call in a unit that returns to a position has put into a register, in terms of the caller's frame.
    fn argument(&self, _unit: usize, _returns_to: Position, _register: Register) -> Option<Expression> {
        None
    }

    /// Whether each call leaves the registers alone that the platform's convention says it does.
    fn keeps_registers(&self) -> bool {
        true
    }

    /// Finds the faults of the format's own structures, which never reach the model.
    fn lint(&self, _report: &mut Report) {}
}
