//! `dbgforge dump`: the model as a tree for people, or as JSON.

pub(super) mod filter;
mod tree;
mod type_tree;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use self::filter::Filter;
use self::tree::Tree;
use super::input::DebugInfo;
use crate::model::{TypeId, Unit};
use crate::support::pipeline::in_order;
use crate::support::staging::{Staged, commit_all};
use crate::{Report, Result, json};

/// What to dump, and how. In a name, `*` stands for any text.
///
/// With no names given, all is dumped. With names of functions, globals or types, only those are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DumpOptions {
    /// Writes the model as JSON, with every type that the dumped things refer to.
    pub json: bool,
    /// Adds each function's lines to the tree. JSON always has them.
    pub lines: bool,
    /// Only the units with such a path or file name.
    pub units: Vec<String>,
    /// The functions with such a name, with or without its scopes.
    pub functions: Vec<String>,
    /// Likewise the globals.
    pub globals: Vec<String>,
    /// Likewise the types.
    pub types: Vec<String>,
}

fn types_of(unit: &Unit) -> Vec<TypeId> {
    let mut types: Vec<_> = unit.globals.iter().map(|global| global.ty).collect();
    for function in &unit.functions {
        types.extend(function.owners().into_iter().map(|owner| unit.subprograms[owner.index()].signature));
        types.extend(function.scopes.iter().flat_map(|scope| &scope.variables).map(|variable| variable.ty));
    }
    types.sort_unstable();
    types.dedup();
    types
}

impl DebugInfo {
    /// Writes the dump to `out`. The report counts what it holds, and what reading left out.
    pub fn dump(&self, options: &DumpOptions, out: impl Write + Send) -> io::Result<Report> {
        let mut out = BufWriter::new(out);
        let filter = Filter(options);
        let types = self.source.types();
        let tree = Tree { notation: self.notation(), types, has_lines: options.lines };
        let json = options.json.then(|| json::Writer::new(self.notation(), types));
        json.iter().try_for_each(|json| json.start(self.has_program, &mut out))?;

        let convert = |number| {
            let (unit, mut report) = self.source.unit(number);
            let convert = |unit: Unit| {
                report.count(&unit);
                (json.as_ref().map_or_else(|| tree.unit(&unit), |json| json.unit(&unit)), types_of(&unit))
            };
            (unit.and_then(|unit| filter.apply(unit)).map(convert), report)
        };
        let mut report = self.report.clone();
        let mut used = Vec::new();
        in_order(self.source.unit_count(), convert, |(unit, unit_report)| {
            let separator = if options.json && report.units > 0 { "," } else { "" };
            report.absorb(unit_report);
            let Some((text, types)) = unit else { return Ok(()) };
            used.extend(types);
            write!(out, "{separator}{text}")
        })?;

        let of_units = types.closure(if options.units.is_empty() { Vec::new() } else { used.clone() });
        let is_shown = |id: &TypeId| filter.shows(&types[*id]) && (options.units.is_empty() || of_units[id.index()]);
        let shown: Vec<_> = types.iter().map(|(id, _)| id).filter(is_shown).collect();
        report.types = shown.len() as u64;
        match json {
            Some(json) => {
                let is_written = types.closure([shown, used].concat());
                json.finish(types.iter().map(|(id, _)| id).filter(|id| is_written[id.index()]), &mut out)?;
            }
            None => shown.into_iter().try_for_each(|id| out.write_all(type_tree::of(id, types).as_bytes()))?,
        }
        out.flush().map(|()| report)
    }

    /// Writes the dump to a file, which takes its name only when it is complete. If the options choose nothing, the
    /// file stays as it was.
    pub fn dump_to_file(&self, options: &DumpOptions, path: impl AsRef<Path>) -> Result<Report> {
        let staged = Staged::new(path.as_ref())?;
        let report = staged.write(|file| self.dump(options, file))?;
        let is_filtered =
            [&options.units, &options.functions, &options.globals, &options.types].iter().any(|it| !it.is_empty());
        if report.units() + report.types() > 0 || !is_filtered {
            commit_all(vec![staged], &self.report.inputs)?;
        }
        Ok(report)
    }
}
