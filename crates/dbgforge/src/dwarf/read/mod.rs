//! Reads DWARF into the model.
//!
//! [`Reader::new`] scans all units once, in parallel, merges their types and reads one copy of
//! each. After that [`Reader::unit`] reads any unit on demand, from any thread.

mod abbrev;
mod computed;
mod cursor;
mod entry;
mod expression;
mod graph;
mod index;
mod line_program;
mod lines;
mod lists;
mod names;
mod outline;
mod ownership;
mod scan;
mod scopes;
mod sections;
mod shape;
mod split;
mod types;
mod unit;
mod units;
mod variables;

use rayon::prelude::*;

use self::cursor::Damage;
use self::index::Index;
use self::ownership::Owned;
pub use self::sections::Sections;
pub use self::split::{Opened, SplitFile};
use crate::model::merge::merge;
use crate::model::{Layout, Range, RangeSet, Source, Symbol, TypeTable, Unit};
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
}

pub struct Reader<'a> {
    index: Index<'a>,
    pub program: Program<'a>,
    owned: Vec<Owned>,
    /// The units that are sound and are not type units.
    readable: Vec<u32>,
    pub types: TypeTable,
    /// The code that some unit describes.
    pub described: RangeSet,
}

impl<'a> Reader<'a> {
    /// `scanned` is called for each unit, with the number of units.
    pub fn new(opened: Opened<'a>, program: Program<'a>, scanned: impl Fn(usize) + Sync, report: &mut Report) -> Self {
        let Program { layout, symbols, .. } = program;
        let dwarf = opened.into_dwarf(report);
        let scan_unit = |unit| {
            let scan = scan::scan(&dwarf, unit, layout);
            scanned(dwarf.units.len());
            scan
        };
        let scans: Vec<_> = dwarf.units.par_iter().with_max_len(1).map(scan_unit).collect();
        let (mut outlines, mut graphs, mut code, mut readable) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (unit, scan) in dwarf.units.iter().zip(scans) {
            readable.extend((scan.is_ok() && !unit.is_type_unit()).then_some(unit.index));
            let scan = scan.map_err(|damage| lose_unit(&damage, report)).unwrap_or_default();
            outlines.push(scan.outline);
            graphs.push(scan.graph);
            code.push(scan.code);
        }
        let merge_types = || {
            let complete = |(unit, graph)| graph::complete(&dwarf, &outlines, unit as u32, graph);
            merge(graphs.into_par_iter().enumerate().with_max_len(1).map(complete).collect())
        };
        let (merged, (owned, described)) = rayon::join(merge_types, || ownership::assign(code, symbols));
        report.omit_many(Omission::AmbiguousDeclaration, merged.ambiguous);
        let index = Index { dwarf, layout, detail: program.detail, outlines, type_ids: merged.ids };
        let types = types::read(&index, &merged.originals, report);
        Self { index, program, owned, readable, types, described }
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
        let of_unit = |(number, &unit): (usize, &u32)| self.owned[unit as usize].code().map(move |code| (code, number));
        self.readable.iter().enumerate().flat_map(of_unit).collect()
    }

    fn unit_count(&self) -> usize {
        self.readable.len()
    }

    fn unit(&self, number: usize) -> (Option<Unit>, Report) {
        match unit::read(self, self.readable[number]) {
            Ok((unit, report)) => (Some(unit), report),
            Err(damage) => {
                let mut report = Report::default();
                lose_unit(&damage, &mut report);
                (None, report)
            }
        }
    }
}

fn lose_unit(damage: &Damage, report: &mut Report) {
    report.omit(Omission::DamagedUnit);
    damage.costs("a unit", report);
}
