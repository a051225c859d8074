//! Streams a source's units through the CodeView writer into a PDB.

use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;

use super::{Attachments, PdbOptions};
use crate::Report;
use crate::codeview::write::{
    Context, FrameData, Module, ModuleWriter, Spelling, builtin_natvis, report_absent, shared_globals, write_types,
};
use crate::container::coff::SectionHeader;
use crate::container::pe::PdbIdentity;
use crate::jobs::path_map::PathMap;
use crate::model::{GlobalNames, Symbol, Unit};
use crate::pdb::{Contents, PAGE_SIZES, PdbWriter, is_too_large};
use crate::source::Source;
use crate::support::pipeline::in_order;
use crate::unwind::Code;

/// The share of the time that passes before the first unit is written.
pub const SCAN_SHARE: f64 = 0.4;

/// Streams have 16-bit numbers, and some are needed for other things. Past this, units share modules.
const MAX_MODULES: usize = 60_000;

/// All that is known before the first byte of the PDB is written.
pub struct Plan<'a> {
    pub source: &'a dyn Source,
    pub code: &'a Code,
    /// Gives the unit of the functions that only symbols name.
    pub last_unit: &'a (dyn Fn() -> Option<Unit> + Sync),
    pub global_names: &'a GlobalNames,
    pub identity: PdbIdentity,
    pub machine: u16,
    /// One for each section of the source's layout.
    pub sections: &'a [SectionHeader],
    pub publics: &'a [Symbol],
    pub frame_data: &'a [FrameData],
    pub attachments: &'a Attachments,
    pub options: &'a PdbOptions,
    /// Hears the share of the whole job that is done.
    pub on_progress: &'a (dyn Fn(f64) + Sync),
}

impl Plan<'_> {
    /// Old readers know only the smallest pages, so larger ones are tried only when those run out.
    pub fn write(&self, mut file: &File) -> io::Result<Report> {
        let mut page_size = self.options.page_size.unwrap_or(PAGE_SIZES[0]);
        loop {
            let may_grow = self.options.page_size.is_none() && PAGE_SIZES.contains(&(2 * page_size));
            match self.write_with_pages(file, page_size) {
                Err(error) if is_too_large(&error) && may_grow => {
                    file.rewind().and_then(|()| file.set_len(0))?;
                    page_size *= 2;
                }
                result => return result,
            }
        }
    }

    fn write_with_pages(&self, file: &File, page_size: u32) -> io::Result<Report> {
        let Self { source, code, options, identity, machine, sections, publics, frame_data, attachments, .. } = *self;
        let layout = source.layout();
        let types = source.types();
        let mut report = Report::default();
        report.ledger = options.verify.then(Vec::new);
        let spelling = &Spelling::new(options.dot_replacement, types);
        let mut pdb = PdbWriter::new(file, page_size)?;
        let indexes = write_types(types, spelling, &mut report, &mut |records| pdb.add_types(records))?;
        report.end_phase("write types");

        let path_map = PathMap::new(&options.path_map);
        let context = Context {
            layout,
            code,
            types,
            indexes: &indexes,
            spelling,
            global_names: self.global_names,
            path_of: &|path| path_map.moved(path),
            keeps_registers: true,
            positions: None,
        };
        let mut of_types = report.branch();
        let (converted, (globals, builtin)) = rayon::join(
            || self.write_modules(&context, &mut pdb, &mut report),
            || {
                report_absent(types, &indexes, &mut of_types);
                (shared_globals(&context, &mut of_types), builtin_natvis(&context))
            },
        );
        converted?;
        pdb.add_globals(&globals);
        report.absorb(of_types);
        report.end_phase("convert units");

        let natvis = &[builtin, attachments.natvis.clone()].concat();
        let source_link = attachments.source_link.as_deref().map(str::as_bytes);
        let contents =
            Contents { identity, machine, layout, sections, publics, spelling, frame_data, natvis, source_link };
        pdb.finish(&contents, &mut report)?;
        report.end_phase("write tables");
        Ok(report)
    }

    fn write_modules(&self, context: &Context, pdb: &mut PdbWriter<&File>, report: &mut Report) -> io::Result<()> {
        let count = self.source.unit_count();
        let blank = report.branch();
        let group = count.div_ceil(MAX_MODULES).max(1);
        let convert = |first: usize| {
            if first < count {
                return write_module(context, self.source, first..count.min(first + group), &blank);
            }
            let mut writer = ModuleWriter::new(context, blank.clone());
            if let Some(mut unit) = (self.last_unit)() {
                unit.drain_functions(&mut |unit, function| writer.add_function(unit, function));
            }
            writer.finish()
        };
        let mut done = 0;
        in_order(
            count.div_ceil(group) + 1,
            |number| convert(number * group),
            |(module, module_report)| {
                (self.on_progress)(SCAN_SHARE + (1.0 - SCAN_SHARE) * done as f64 / (count + group) as f64);
                done += group;
                report.absorb(module_report);
                module.map_or(Ok(()), |module| pdb.add_module(module))
            },
        )
    }
}

/// One module for some units. A damaged unit shows only when some of it is written, so then the module starts anew.
fn write_module(
    context: &Context,
    source: &dyn Source,
    units: Range<usize>,
    blank: &Report,
) -> (Option<Module>, Report) {
    let (mut numbers, mut damage): (Vec<_>, _) = (units.collect(), blank.clone());
    'module: loop {
        let mut writer = ModuleWriter::new(context, blank.clone());
        for index in 0..numbers.len() {
            let (unit, report) =
                source.stream(numbers[index], &mut |unit, function| writer.add_function(unit, function));
            let Some(unit) = unit else {
                damage.absorb(report);
                numbers.remove(index);
                continue 'module;
            };
            writer.report.absorb(report);
            writer.report.units += u64::from(!unit.is_continuation);
            writer.end_unit(&unit);
        }
        writer.report.absorb(damage);
        return writer.finish();
    }
}
