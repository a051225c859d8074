//! Writes the chosen units, and then the types.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use super::filter::Filter;
use super::tree::Tree;
use super::{DumpOptions, type_tree};
use crate::convert::{Encoder, Writer};
use crate::jobs::input::DebugInfo;
use crate::model::{TypeId, Unit};
use crate::program::{Needs, Program};
use crate::{Report, json};

pub struct DumpWriter<'a, W: Write> {
    info: &'a DebugInfo,
    options: &'a DumpOptions,
    out: BufWriter<W>,
    /// What goes before the next unit.
    separator: &'static str,
    used_types: Vec<TypeId>,
}

pub struct DumpEncoder<'a> {
    filter: Filter<'a>,
    tree: Tree<'a>,
    json: Option<json::Writer<'a>>,
}

pub struct DumpedUnit {
    text: String,
    types: Vec<TypeId>,
}

fn types_of(unit: &Unit) -> Vec<TypeId> {
    let mut types: Vec<_> = unit.globals.iter().map(|global| global.ty).collect();
    for function in &unit.functions {
        types.extend(function.owners().into_iter().map(|owner| unit.subprograms[owner.index()].signature));
        types.extend(function.variables().map(|variable| variable.ty));
    }
    types.sort_unstable();
    types.dedup();
    types
}

impl<'a, W: Write> DumpWriter<'a, W> {
    pub fn new(info: &'a DebugInfo, options: &'a DumpOptions, out: W) -> Self {
        Self { info, options, out: BufWriter::new(out), separator: "", used_types: Vec::new() }
    }
}

impl Encoder<'_> for DumpEncoder<'_> {
    type Part = Option<DumpedUnit>;

    fn encode(&self, program: &Program, units: Range<usize>, report: &mut Report) -> Self::Part {
        let unit = self.filter.apply(program.source.unit(units.start, Needs::ALL, report)?.into_owned())?;
        report.counts.add_unit(&unit);
        let text = self.json.as_ref().map_or_else(|| self.tree.unit(&unit), |json| json.unit(&unit));
        Some(DumpedUnit { text, types: types_of(&unit) })
    }
}

impl<'a, W: Write + Send> Writer<'a> for DumpWriter<'a, W> {
    type Encoder = DumpEncoder<'a>;
    type Output = ();
    type Error = io::Error;

    fn start(&mut self, program: &'a Program, _: &mut Report) -> io::Result<Self::Encoder> {
        let types = program.types();
        let notation = self.info.notation();
        let json = self.options.json.then(|| json::Writer::new(notation, types));
        if let Some(json) = &json {
            json.start(self.info.has_program, &mut self.out)?;
        }
        let tree = Tree { notation, types, has_lines: self.options.lines };
        Ok(DumpEncoder { filter: Filter(self.options), tree, json })
    }

    fn add(&mut self, unit: Option<DumpedUnit>, _: &mut Report) -> io::Result<()> {
        let Some(DumpedUnit { text, types }) = unit else { return Ok(()) };
        self.used_types.extend(types);
        write!(self.out, "{}{text}", self.separator)?;
        if self.options.json {
            self.separator = ",";
        }
        Ok(())
    }

    fn finish(mut self, DumpEncoder { filter, tree, json }: Self::Encoder, report: &mut Report) -> io::Result<()> {
        let types = tree.types;
        let has_all_units = self.options.units.is_empty();
        let of_units = types.closure(if has_all_units { Vec::new() } else { self.used_types.clone() });
        let is_shown = |id: &TypeId| filter.shows(&types[*id]) && (has_all_units || of_units[id.index()]);
        let shown: Vec<_> = types.iter().map(|(id, _)| id).filter(is_shown).collect();
        report.counts.types = shown.len() as u64;
        match json {
            Some(json) => {
                let is_written = types.closure([shown, self.used_types].concat());
                json.finish(
                    &Default::default(),
                    types.iter().map(|(id, _)| id).filter(|id| is_written[id.index()]),
                    &mut self.out,
                )?;
            }
            None => shown.into_iter().try_for_each(|id| self.out.write_all(type_tree::of(id, types).as_bytes()))?,
        }
        self.out.flush()
    }
}
