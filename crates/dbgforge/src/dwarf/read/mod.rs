//! Reads DWARF into the model.
//!
//! [`Reader::new`] scans all units once, in parallel, merges their types and reads one copy of
//! each. After that [`Reader::unit`] reads any unit on demand, from any thread.

mod abbrev;
#[cfg(test)]
mod against_gimli;
mod base;
mod computed;
mod cursor;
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
mod reshape;
mod scan;
mod scopes;
mod sections;
mod shape;
mod slices;
mod split;
mod template_names;
mod types;
mod understood;
mod unit;
mod units;
mod variables;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

pub use self::base::image_base;
use self::cursor::Damage;
use self::index::Index;
use self::ownership::Owned;
pub use self::sections::Sections;
use self::slices::{Slice, slices};
pub use self::split::{Opened, SplitFile};
use self::understood::Leniency;
pub use self::understood::attribute_named;
use crate::model::merge::{Part, merge};
use crate::model::{Function, GlobalNames, Layout, PartialUnit, Range, RangeSet, Symbol, TypeTable, Unit};
use crate::source::Source;
use crate::unwind::{CallFrames, Code};
use crate::{Omission, Report};

/// How much of the DWARF reaches the model.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// No columns, linkage names, computed locations or findings, which a PDB has no use for.
    Plain,
    Full,
}

/// What the DWARF describes.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub layout: &'a Layout,
    /// Sorted. They name the code that has lines and no function.
    pub symbols: &'a [Symbol],
    pub frames: &'a CallFrames,
    pub code: &'a Code,
    pub detail: Detail,
    /// Attributes to pass over, although they are not understood.
    pub ignored_attributes: &'a [gimli::DwAt],
}

pub struct Reader<'a> {
    index: Index<'a>,
    pub program: Program<'a>,
    owned: Vec<Owned>,
    /// Of the units that are sound and are not type units.
    readable: Vec<Slice>,
    pub types: TypeTable,
    /// The code that some unit describes.
    pub described: RangeSet,
}

impl<'a> Reader<'a> {
    /// `on_progress` hears the share of this work that is done.
    pub fn new(
        opened: Opened<'a>,
        program: Program<'a>,
        on_progress: impl Fn(f64) + Sync,
        report: &mut Report,
    ) -> Self {
        let Program { layout, symbols, .. } = program;
        let leniency =
            Leniency { ignored: program.ignored_attributes.to_vec(), has_address_spaces: layout.architecture.is_gpu() };
        let dwarf = opened.into_dwarf(leniency, report);
        report.end_phase("open");
        let scratches: Vec<Mutex<Part>> = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
        let scanned = AtomicUsize::new(0);
        let scan_unit = |unit| {
            let scratch = &scratches[rayon::current_thread_index().unwrap_or(0)];
            let scan = scan::scan(&dwarf, unit, program, &mut scratch.lock().unwrap_or_else(PoisonError::into_inner));
            on_progress(0.5 * scanned.fetch_add(1, Ordering::Relaxed) as f64 / dwarf.units.len() as f64);
            scan
        };
        let scans: Vec<_> = dwarf.units.par_iter().with_max_len(1).map(scan_unit).collect();
        let mut outlines = Vec::new();
        let mut graphs = Vec::new();
        let mut code = Vec::new();
        let mut readable = Vec::new();
        for (unit, scan) in dwarf.units.iter().zip(scans) {
            readable.extend((scan.is_ok() && !unit.is_type_unit()).then_some(unit.index));
            let scan = scan.map_err(|damage| lose_unit(&unit.title(), &damage, report)).unwrap_or_default();
            scan.surplus.iter().for_each(|damage| lose_unit(&format!("what follows {}", unit.title()), damage, report));
            outlines.push(scan.outline);
            graphs.push(scan.graph);
            code.push(scan.code);
        }
        drop(scratches);
        report.end_phase("scan");
        let merge_types = || {
            let complete = |(unit, graph)| graph::complete(&dwarf, &outlines, unit as u32, graph);
            let parts = graphs.into_par_iter().enumerate().with_max_len(1).map(complete).collect();
            on_progress(0.55);
            merge(parts)
        };
        let (merged, (owned, described)) = rayon::join(merge_types, || ownership::assign(code, symbols));
        on_progress(0.6);
        report.end_phase("merge types");
        report.omit_many(Omission::AmbiguousDeclaration, merged.ambiguous);
        let index = Index { dwarf, layout, symbols, detail: program.detail, outlines, type_ids: merged.ids };
        let types = types::read(&index, &merged.originals, |share| on_progress(0.6 + 0.4 * share), report);
        report.end_phase("read types");
        let readable = readable.into_iter().flat_map(|unit| slices(&index, unit, &owned[unit as usize])).collect();
        Self { index, program, owned, readable, types, described }
    }

    /// The names of all globals, without reading their units.
    pub fn global_names(&self) -> GlobalNames {
        let of_unit = |unit| variables::global_names(&self.index, unit as u32);
        let names: Vec<_> = (0..self.index.outlines.len()).into_par_iter().map(of_unit).collect();
        names.into_iter().flatten().collect()
    }

    /// Frees the tables on another thread. They have millions of parts, and no one needs to wait for that.
    pub fn discard(self) {
        let tables = (self.types, self.index.outlines, self.index.type_ids, self.owned);
        rayon::spawn(|| drop(tables));
    }
}

impl Source for Reader<'_> {
    fn layout(&self) -> &Layout {
        self.program.layout
    }

    fn symbols(&self) -> &[Symbol] {
        self.program.symbols
    }

    fn types(&self) -> &TypeTable {
        &self.types
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        let of_unit =
            |(number, slice): (usize, &Slice)| self.code_of(slice).map(move |code| (code, number)).collect::<Vec<_>>();
        self.readable.iter().enumerate().flat_map(of_unit).collect()
    }

    fn unit_count(&self) -> usize {
        self.readable.len()
    }

    fn unit(&self, number: usize) -> (Option<Unit>, Report) {
        let mut functions = Vec::new();
        let (unit, report) = self.stream(number, &mut |_, function| functions.push(function));
        (unit.map(|unit| Unit { functions, ..unit }), report)
    }

    fn stream(&self, number: usize, each: &mut dyn FnMut(PartialUnit, Function)) -> (Option<Unit>, Report) {
        let slice = &self.readable[number];
        let whole = &self.index.dwarf.units[slice.unit as usize];
        match unit::read(self, slice, each) {
            Ok((unit, mut report)) => {
                whole
                    .take_lacking_string()
                    .inspect(|damage| damage.report_skipped(&format!("a name in {}", whole.title()), &mut report));
                (Some(unit), report)
            }
            Err(damage) => {
                let mut report = Report::default();
                lose_unit(&whole.title(), &damage, &mut report);
                (None, report)
            }
        }
    }
}

fn lose_unit(title: &str, damage: &Damage, report: &mut Report) {
    report.omit(Omission::DamagedUnit);
    damage.report_skipped(title, report);
}
