//! `dbgforge diff`: what one file of debug information has that the next lacks or has otherwise.

mod by_address;
mod by_name;
mod keys;
mod locations;
mod types;
mod variables;

use std::borrow::Cow;
use std::convert::Infallible;

use hashbrown::HashSet;

use self::by_name::Summary;
pub use self::keys::Keys;
use self::types::Shapes;
use super::input::{DebugInfo, UnitIndex};
use crate::convert::Driver;
use crate::model::*;
use crate::program::{Needs, Program};
use crate::support::fingerprint::Fingerprint;
use crate::{Difference, Item, Report};

/// What [`DebugInfo::diff`] found.
#[derive(Debug)]
pub struct DiffOutcome {
    is_by_address: bool,
    differences: Vec<Difference>,
    reports: [Report; 2],
}

impl DiffOutcome {
    /// Whether the files describe the same code, and were compared address by address.
    /// Otherwise they were compared by names and source lines.
    pub fn is_by_address(&self) -> bool {
        self.is_by_address
    }

    /// Grouped by kind.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// What reading the earlier file left out, which is not compared.
    pub fn earlier_report(&self) -> &Report {
        &self.reports[0]
    }

    /// What reading the later file left out, which counts as lost.
    pub fn later_report(&self) -> &Report {
        &self.reports[1]
    }
}

impl DebugInfo {
    /// What `later` lost or changed of this. What it gained is no difference.
    pub fn diff(&self, later: &DebugInfo) -> DiffOutcome {
        let agreement = Agreement::of(&self.program, &later.program);
        let agreement = if self.has_program && later.has_program { agreement } else { Agreement::Names };
        let keys = Keys::default();
        let mut differences = Vec::new();
        let earlier = Side::new(&self.program, self.notation(), &keys, &|_| false);
        let driver = Driver::default();
        let (comparison, of_later) = Comparison::new(earlier, later, &keys, agreement, &driver);
        let mut own = self.report.clone();
        comparison.run(Needs::ALL, |_| (), |found| differences.extend(found), &mut own);
        let mut seen = HashSet::new();
        differences.retain(|found| seen.insert(Fingerprint::of(found.to_string().as_bytes())));
        differences.sort_by_key(|found| found.item);
        DiffOutcome { is_by_address: agreement != Agreement::Names, differences, reports: [own, of_later] }
    }
}

/// What means the same in two files.
#[derive(Clone, Copy, PartialEq)]
pub enum Agreement {
    Names,
    CodePositions,
    AllPositions,
}

impl Agreement {
    fn of(a: &Program, b: &Program) -> Self {
        let ours = &a.layout;
        let theirs = &b.layout;
        let has_both = !a.code.sections.is_empty() && !b.code.sections.is_empty();
        // Without the code itself, sections of one size may still be of two builds, and their symbols tell.
        let symbols_agree = |is_code: bool| {
            let names: HashSet<_> = b.symbols.iter().map(|symbol| &symbol.linkage_name).collect();
            let mut shared =
                a.symbols.iter().filter(|symbol| symbol.is_code == is_code && names.contains(&symbol.linkage_name));
            let places: HashSet<_> = shared
                .clone()
                .filter(|symbol| b.symbols.binary_search(symbol).is_ok())
                .map(|symbol| &symbol.linkage_name)
                .collect();
            shared.all(|symbol| places.contains(&symbol.linkage_name))
        };
        let is_same_code = (ours.architecture, ours.is_linked) == (theirs.architecture, theirs.is_linked)
            && ours.code_ranges().eq(theirs.code_ranges())
            && if has_both { a.code.sections == b.code.sections } else { symbols_agree(true) };
        let starts_agree = ours.sections.iter().zip(&theirs.sections).all(|(a, b)| a.range.start == b.range.start);
        match is_same_code {
            false => Self::Names,
            true if starts_agree && symbols_agree(false) => Self::AllPositions,
            true => Self::CodePositions,
        }
    }
}

/// One of the two files.
pub struct Side<'a> {
    program: &'a Program<'a>,
    types: &'a TypeTable,
    notation: Notation<'a>,
    shapes: Shapes,
}

impl<'a> Side<'a> {
    /// The types for which `is_absent` holds count as unknown.
    pub fn new(
        program: &'a Program<'a>,
        notation: Notation<'a>,
        keys: &Keys,
        is_absent: &dyn Fn(TypeId) -> bool,
    ) -> Self {
        Self { program, types: program.types(), notation, shapes: Shapes::new(program.types(), keys, is_absent) }
    }
}

pub struct Comparison<'a> {
    earlier: Side<'a>,
    later: Side<'a>,
    later_units: &'a UnitIndex,
    summary: Summary,
    keys: &'a Keys,
    agreement: Agreement,
    driver: &'a Driver,
}

impl<'a> Comparison<'a> {
    /// Reads `later` once, and also returns the report on that.
    pub fn new(
        earlier: Side<'a>,
        later: &'a DebugInfo,
        keys: &'a Keys,
        agreement: Agreement,
        driver: &'a Driver,
    ) -> (Self, Report) {
        let later_units = later.index();
        let mut report = later.report.clone();
        let later = Side::new(&later.program, later.notation(), keys, &|_| false);
        let summary = Summary::new(&later, keys, agreement, driver, &mut report);
        (Self { earlier, later, later_units, summary, keys, agreement, driver }, report)
    }

    /// Gives `found` the differences, a batch at a time. `adjust` changes each of the earlier file's units first.
    pub fn run(
        &self,
        needs: Needs,
        adjust: impl Fn(&mut Cow<Unit>) + Sync,
        mut found: impl FnMut(Vec<Difference>) + Send,
        report: &mut Report,
    ) {
        let compare = |mut unit: Cow<Unit>, _: &mut Report| {
            adjust(&mut unit);
            let mut out = Vec::new();
            by_name::compare(self, &unit, &mut out);
            if self.agreement != Agreement::Names {
                by_address::compare(self, &unit, &mut out);
            }
            out
        };
        let add = |differences| {
            found(differences);
            Ok::<_, Infallible>(())
        };
        let Ok(()) = self.driver.map_units(self.earlier.program, needs, compare, add, report);
        found(types::compare(self));
    }

    /// Names some code by its first range.
    fn describe_code(&self, code: &RangeSet) -> String {
        let first = self.earlier.notation.range(code.iter().next().unwrap_or_default());
        match code.iter().count() {
            ..=1 => format!("over {first}"),
            count => format!("over {} bytes in {count} ranges, from {first}", code.bytes()),
        }
    }
}

impl Difference {
    fn lost(item: Item, name: &str, owner: &str) -> Self {
        Self {
            item,
            is_lost: true,
            name: name.into(),
            owner: owner.into(),
            detail: String::new(),
            code: Range::ALL.into(),
        }
    }

    fn changed(item: Item, name: &str, owner: &str, [before, after]: [impl std::fmt::Display; 2]) -> Self {
        Self { is_lost: false, detail: format!("{before} became {after}"), ..Self::lost(item, name, owner) }
    }

    fn over(mut self, code: RangeSet, comparison: &Comparison) -> Self {
        self.detail =
            [&self.detail, &comparison.describe_code(&code)].map(String::as_str).join(" ").trim_start().to_owned();
        Self { code, ..self }
    }
}
