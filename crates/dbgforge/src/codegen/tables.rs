//! Holds a model's steps against its code, and chooses the writer of its unwind tables.

use std::borrow::Cow;

use hashbrown::HashSet;
use indexmap::IndexMap;

use super::{DebugFormat, Model};
use crate::container::{ComdatOf, NewSection};
use crate::model::{Function, Layout, Position, Range, Unit, overlapping};
use crate::target::{Architecture, Platform};
use crate::unwind::{Checked, Code, Described, EhFrame, WindowsTables, check_steps, prologue};
use crate::{Error, ErrorKind, Omission, Report, Result};

/// What the place that the sections go to decides.
pub(super) struct Destination<'a> {
    pub platform: Platform,
    pub code: &'a Code,
    /// Whether a linker has yet to fill a field in some of that code, apart from those that the model lists.
    pub is_relocated: &'a (dyn Fn(Range) -> bool + Sync),
    pub comdat_of: ComdatOf<'a>,
    pub has_unwind_entry: &'a (dyn Fn(&Function) -> bool + Sync),
    pub takes_unwind_tables: bool,
    /// Whether the compiler may add unwind entries that cannot be seen from here.
    pub has_own_tables: bool,
    /// Whether no linker comes after, so that the code may lie anywhere.
    pub is_memory: bool,
}

impl<'a> Destination<'a> {
    /// For code that has no other tables, and that no linker sees.
    pub fn in_memory(platform: Platform, code: &'a Code) -> Self {
        Self {
            platform,
            code,
            is_relocated: &|_| false,
            comdat_of: &|_| None,
            has_unwind_entry: &|_| false,
            takes_unwind_tables: true,
            has_own_tables: false,
            is_memory: true,
        }
    }
}

/// A model's units, with the frame rules that their code bears out.
pub(super) struct CheckedUnits<'a> {
    pub units: Cow<'a, [Unit]>,
    /// The entries of the functions that are not [regular](Described::is_regular).
    irregular: HashSet<Position>,
    /// Those of the functions whose parts must be in one of Windows' tables.
    pub needing_chain: HashSet<Position>,
}

impl CheckedUnits<'_> {
    /// Those that have steps, each with its name.
    pub fn functions(&self) -> impl Iterator<Item = (&Function, &str)> {
        let all =
            self.units.iter().flat_map(|unit| unit.functions.iter().map(|function| (function, unit.name_of(function))));
        all.filter(|(function, _)| function.steps.is_some())
    }

    pub fn is_regular(&self, function: &Function) -> bool {
        self.irregular.is_empty() || !self.irregular.contains(&function.entry)
    }
}

impl Model {
    /// A function whose frame cannot be proved is an error if it is to get an entry.
    pub(super) fn checked(&self, to: &Destination, adds_tables: bool) -> Result<CheckedUnits<'_>> {
        let mut checked = CheckedUnits {
            units: Cow::Borrowed(&self.units),
            irregular: HashSet::new(),
            needing_chain: HashSet::new(),
        };
        let mut faults = Vec::new();
        let is_relocated = |code| self.code.has_relocation_in(code) || (to.is_relocated)(code);
        for (number, unit) in self.units.iter().enumerate().filter(|_| !to.code.sections.is_empty()) {
            for (index, function) in unit.functions.iter().enumerate() {
                match check_steps(function, to.code, &is_relocated, to.platform) {
                    Ok(None) => {}
                    Ok(Some(Checked { rules, is_regular, needs_chain })) => {
                        checked.needing_chain.extend(needs_chain.then_some(function.entry));
                        checked.irregular.extend((!is_regular).then_some(function.entry));
                        if let Some(rules) = rules {
                            checked.units.to_mut()[number].functions[index].frame = rules;
                        }
                    }
                    Err(cause) if adds_tables && !(to.has_unwind_entry)(function) => {
                        faults.push(format!("function {}: {cause}", unit.name_of(function)));
                    }
                    Err(_) => {}
                }
            }
        }
        match faults.first() {
            Some(first) => {
                let error = Error::new(
                    ErrorKind::Mismatch,
                    &self.path,
                    format_args!("has steps that its code does not bear out: {first}"),
                );
                Err(error.with_details(faults))
            }
            None => Ok(checked),
        }
    }

    /// Where no compiler adds tables of its own, a function without steps would be taken to have no frame.
    pub(super) fn require_steps(&self) -> Result<()> {
        match self.functions().find(|(_, function, _)| function.steps.is_none() && function.frame.is_empty()) {
            Some((.., name)) => Err(self
                .unsupported(format_args!("gives function {name} no steps, so no stack would lead through it"))
                .advise("For a function that has no frame, give an empty list.")),
            None => Ok(()),
        }
    }

    pub(super) fn add_windows_entries(
        &self,
        described: &Described,
        name: &str,
        code: &Code,
        is_wanted: impl Fn(Range) -> bool,
        tables: &mut WindowsTables,
    ) -> Result<()> {
        let unfit =
            |cause| self.unsupported(format_args!("has a frame that Windows cannot unwind: function {name}: {cause}"));
        described.add_to(tables, code, is_wanted).map_err(unfit)
    }

    pub(super) fn add_unwind_tables(
        &self,
        checked: &CheckedUnits,
        to: &Destination,
        format: DebugFormat,
        sections: &mut Vec<NewSection>,
        report: &mut Report,
    ) -> Result<()> {
        let lacking = || checked.functions().filter(|(function, _)| !(to.has_unwind_entry)(function));
        let target = (to.platform, self.layout.architecture);
        let has_frame_data = target == (Platform::Windows, Architecture::X86) && format == DebugFormat::CodeView;
        if (has_frame_data || to.platform == Platform::Apple)
            && let Some((_, name)) = lacking().find(|(function, _)| function.handler.is_some())
        {
            return Err(self.unsupported(format_args!(
                "gives function {name} a handler, which neither Mach-O nor CodeView for x86 can be given here"
            )));
        }
        match target {
            (Platform::Windows, Architecture::X64 | Architecture::Arm64) => {
                let mut tables = IndexMap::new();
                for (function, name) in lacking() {
                    let tables = tables
                        .entry((to.comdat_of)(function.entry))
                        .or_insert_with_key(|&comdat| WindowsTables::new(comdat));
                    let described = Described { function, is_regular: checked.is_regular(function), is_chained: true };
                    self.add_windows_entries(&described, name, to.code, |_| true, tables)?;
                }
                tables.into_values().for_each(|tables| tables.finish(sections));
            }
            _ if has_frame_data => {}
            _ if !to.takes_unwind_tables => {
                let has_frame =
                    |function: &Function| function.steps.as_ref().is_some_and(|steps| !prologue(steps).is_empty());
                report.omit_many(
                    Omission::UnwindEntry,
                    lacking().filter(|(function, _)| has_frame(function)).count() as u64,
                );
            }
            (platform, _) => {
                let layout = Layout { platform, ..self.layout.clone() };
                let mut table = EhFrame::new(&layout, to.is_memory || platform == Platform::Windows);
                for (function, _) in lacking() {
                    // Only a debugger reads the table in memory.
                    let handler = function.handler.as_deref().filter(|_| !to.is_memory);
                    function
                        .parts()
                        .for_each(|part| table.add(overlapping(&function.frame, part, |rule| rule.range), handler));
                }
                sections.extend(table.finish());
            }
        }
        Ok(())
    }
}
