//! Reads DWARF into the model.
//!
//! [`Reader::new`] scans all units once, in parallel, merges their types and reads one copy of
//! each. After that [`Reader::unit`] reads any unit on demand, from any thread.

mod abbrev;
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
use crate::model::{Layout, RangeSet, Symbol, TypeTable, Unit};
use crate::unwind::{CallFrames, Code};
use crate::{Omission, Report};

/// What the DWARF describes.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub layout: &'a Layout,
    /// Sorted. They name the code that has lines and no function.
    pub symbols: &'a [Symbol<'a>],
    pub frames: &'a CallFrames<'a>,
    pub code: &'a Code<'a>,
}

pub struct Reader<'a> {
    index: Index<'a>,
    program: Program<'a>,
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
        let index = Index { dwarf, layout, outlines, type_ids: merged.ids };
        let types = types::read(&index, &merged.originals, report);
        Self { index, program, owned, readable, types, described }
    }

    pub fn unit_count(&self) -> usize {
        self.readable.len()
    }

    /// A damaged unit is `None`, and its report says why.
    pub fn unit(&self, number: usize) -> (Option<Unit>, Report) {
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
    report.warn(format!("a unit is left out: {damage}"));
}
