//! Reads DWARF into the model.
//!
//! [`Reader::new`] scans all units once, in parallel, merges their types and reads one copy of
//! each. After that [`Reader::unit`] reads any unit on demand, from any thread.

mod abbrev;
#[cfg(test)]
mod against_gimli;
mod base;
mod call_sites;
mod computed;
mod cursor;
mod descriptor;
mod details;
mod dynamic_types;
mod entry;
mod expression;
mod frame;
mod graph;
mod headers;
mod index;
mod line_program;
mod lines;
mod lists;
mod names;
mod outline;
mod ownership;
mod package;
mod reshape;
mod scan;
mod scopes;
mod sections;
mod selection;
mod shape;
mod slices;
mod split;
mod strings;
mod template_names;
mod typed;
mod types;
mod understood;
mod unit;
mod units;
mod variables;

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

pub use self::base::image_base;
use self::cursor::Damage;
use self::index::Index;
use self::ownership::Owned;
pub use self::package::Package;
pub use self::sections::Sections;
pub use self::selection::Selection;
use self::slices::{Slice, slices};
pub use self::split::{Opened, SplitFile};
use self::understood::Leniency;
pub use self::understood::attribute_named;
use crate::convert::Driver;
use crate::model::merge::{Part, merge};
use crate::model::*;
use crate::program::{Needs, Source, TypeDescriptor};
use crate::support::scratch::ScratchPool;
use crate::target::{Platform, Register};
use crate::unwind::{CallFrames, Code};
use crate::{Omission, Report};

#[derive(Clone, Default)]
pub struct Options {
    /// Attributes to pass over, although they are not understood.
    pub ignored_attributes: Vec<gimli::DwAt>,
    /// Gives a huge unit as several, each a continuation of the one before, so that they can be converted in parallel.
    pub cuts_units: bool,
    /// Reads template parameters and computed lengths, for which a PDB has no place.
    pub reads_details: bool,
    pub complete_types: Option<Arc<CompleteTypes>>,
}

/// Adds definitions from elsewhere to the types that were read.
pub type CompleteTypes = dyn Fn(TypeTable, &mut Report) -> TypeTable + Send + Sync;

/// What the DWARF describes.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub layout: &'a Layout,
    /// Sorted. They name the code that has lines and no function.
    pub symbols: &'a [Symbol],
    pub frames: &'a CallFrames,
    pub code: &'a Code,
    pub options: &'a Options,
}

pub struct Reader<'a> {
    index: Index<'a>,
    pub context: Context<'a>,
    owned: Vec<Owned>,
    /// Of the units that are sound and are not type units.
    readable: Vec<Slice>,
    pub types: TypeTable,
    counted_string: Option<TypeId>,
    /// If only some units are read: the positions that they should describe.
    pub claimed: Option<Vec<Position>>,
    global_names: GlobalNames,
    scratches: ScratchPool<scopes::Scratch>,
}

impl<'a> Reader<'a> {
    pub fn new(
        opened: Opened<'a>,
        context: Context<'a>,
        selection: Selection,
        driver: &Driver,
        report: &mut Report,
    ) -> Self {
        let Context { layout, symbols, .. } = context;
        let leniency = Leniency {
            ignored: context.options.ignored_attributes.clone(),
            has_address_spaces: layout.architecture.is_gpu(),
        };
        let dwarf = opened.into_dwarf(leniency, report);
        driver.end_phase("open");
        let chosen = if let Selection::At(positions) = selection {
            selection::units_at(&dwarf, layout, positions)
        } else {
            None
        };
        let is_read = |unit: &units::Unit| chosen.as_ref().is_none_or(|chosen| chosen.is_read[unit.index as usize]);
        let scratches = ScratchPool::<Part>::default();
        let size = dwarf.units.iter().map(|unit| u64::from(unit.end() - unit.root)).sum();
        let scanning = driver.pass(0.0..0.5, size);
        let scan_unit = |unit| {
            if !is_read(unit) {
                return Ok(scan::Scan::default());
            }
            let scan = scratches.with(|scratch| scan::scan(&dwarf, unit, context, scratch));
            scanning.advance(u64::from(unit.end() - unit.root));
            scan
        };
        let scans: Vec<_> = dwarf.units.par_iter().with_max_len(1).map(scan_unit).collect();
        let mut outlines = Vec::new();
        let mut graphs = Vec::new();
        let mut code = Vec::new();
        let mut readable = Vec::new();
        for ((unit, scan), is_own) in dwarf.units.iter().zip(scans).zip(dwarf.own_units()) {
            readable.extend((scan.is_ok() && !unit.is_type_unit() && is_own && is_read(unit)).then_some(unit.index));
            report.omit_many(Omission::LinkTimeClasses, has_emptied_classes(unit, layout).into());
            let scan = scan.map_err(|damage| lose_unit(&unit.title(), &damage, report)).unwrap_or_default();
            scan.surplus.iter().for_each(|damage| lose_unit(&format!("what follows {}", unit.title()), damage, report));
            outlines.push(scan.outline);
            graphs.push(scan.graph);
            code.push(scan.code);
        }
        drop(scratches);
        driver.end_phase("scan");
        if matches!(selection, Selection::WithoutTypes) {
            graphs.clear();
        }
        let merge_types = || {
            let completing = driver.pass(0.5..0.6, graphs.len() as u64);
            let complete = |(unit, graph)| {
                let part = graph::complete(&dwarf, &outlines, unit as u32, graph);
                let names = variables::global_names(&dwarf, &outlines, unit as u32);
                completing.advance(1);
                (part, names)
            };
            let (parts, names): (_, Vec<_>) =
                graphs.into_par_iter().enumerate().with_max_len(1).map(complete).collect();
            let mut global_names = GlobalNames::default();
            let add_names =
                || names.into_iter().flatten().for_each(|(name, is_external)| global_names.add(name, is_external));
            (rayon::join(|| merge(parts), add_names).0, global_names)
        };
        let ((merged, global_names), owned) = rayon::join(merge_types, || ownership::assign(code, symbols));
        driver.end_phase("merge types");
        report.omit_many(Omission::AmbiguousDeclaration, merged.ambiguous);
        let reads_details = context.options.reads_details;
        let index = Index { dwarf, layout, symbols, outlines, type_ids: merged.ids, reads_details };
        let reading = driver.pass(0.6..1.0, merged.originals.len() as u64);
        let mut types = types::read(&index, merged.originals, &reading, report);
        if let Some(complete) = &context.options.complete_types {
            types = complete(types, report);
        }
        let counted_string = strings::counted_string_type(&index, &types);
        driver.end_phase("read types");
        let readable = readable
            .into_iter()
            .flat_map(|unit| slices(&index, unit, &owned[unit as usize], context.options))
            .collect();
        Self {
            index,
            context,
            owned,
            readable,
            counted_string,
            types,
            claimed: chosen.map(|chosen| chosen.claimed),
            global_names,
            scratches: ScratchPool::default(),
        }
    }
}

impl Source for Reader<'_> {
    fn types(&self) -> &TypeTable {
        &self.types
    }

    fn argument(&self, unit: usize, returns_to: Position, register: Register) -> Option<Expression> {
        self.call_value(self.readable[unit].unit, returns_to, register)
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        let of_unit =
            |(number, slice): (usize, &Slice)| self.code_of(slice).map(move |code| (code, number)).collect::<Vec<_>>();
        self.readable.iter().enumerate().flat_map(of_unit).collect()
    }

    fn unit_count(&self) -> usize {
        self.readable.len()
    }

    fn unit(&self, number: usize, needs: Needs, report: &mut Report) -> Option<Cow<'_, Unit>> {
        let mut functions = Vec::new();
        let unit = self.stream(number, needs, &mut |_, function| functions.push(std::mem::take(function)), report)?;
        Some(Cow::Owned(Unit { functions, ..unit.into_owned() }))
    }

    fn stream(
        &self,
        number: usize,
        needs: Needs,
        each: &mut dyn FnMut(PartialUnit, &mut Function),
        report: &mut Report,
    ) -> Option<Cow<'_, Unit>> {
        let slice = &self.readable[number];
        let whole = &self.index.dwarf.units[slice.unit as usize];
        let read = self.scratches.with(|scratch| unit::read(self, slice, needs, scratch, each));
        let (unit, of_unit) = read.map_err(|damage| lose_unit(&whole.title(), &damage, report)).ok()?;
        report.absorb(of_unit);
        if let Some(damage) = whole.take_lacking_string() {
            damage.report_skipped(&format!("a name in {}", whole.title()), report);
        }
        Some(Cow::Owned(unit))
    }

    fn global_names(&self) -> GlobalNames {
        self.global_names.clone()
    }

    fn dynamic_types(&self) -> Vec<TypeDescriptor> {
        self.type_tables()
    }
}

fn lose_unit(title: &str, damage: &Damage, report: &mut Report) {
    report.omit(Omission::DamagedUnit);
    damage.report_skipped(title, report);
}

/// In a COFF object, GCC cannot carry the first description of a class through link-time optimisation.
fn has_emptied_classes(unit: &units::Unit, layout: &Layout) -> bool {
    let is_linked_late =
        |root: entry::Entry| root.string(abbrev::Attr::Producer).is_some_and(|it| it.starts_with(b"GNU GIMPLE"));
    layout.platform == Platform::Windows
        && unit.language == Language::Cpp
        && unit.root_entry().is_ok_and(is_linked_late)
}
