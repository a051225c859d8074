//! Streams a source's units through the CodeView writer into a PDB.

use std::fs::File;
use std::io::{self, Seek};

use super::path_map::PathMap;
use super::{Attachments, PdbOptions};
use crate::Report;
use crate::codeview::write::{Context, FrameData, Spelling, builtin_natvis, shared_globals, write_module, write_types};
use crate::container::coff::SectionHeader;
use crate::container::pe::PdbIdentity;
use crate::model::{Source, Symbol, Unit};
use crate::pdb::{Contents, PAGE_SIZES, PdbWriter, is_too_large};
use crate::support::pipeline::in_order;
use crate::unwind::Code;

/// The share of the time that passes before the first unit is written.
pub const SCAN_SHARE: f64 = 0.4;

/// All that is known before the first byte of the PDB is written.
pub struct Plan<'a> {
    pub source: &'a dyn Source,
    pub code: &'a Code,
    /// Gives the unit of the functions that only symbols name.
    pub last_unit: &'a (dyn Fn() -> Option<Unit> + Sync),
    pub identity: PdbIdentity,
    pub machine: u16,
    /// One for each section of the source's layout.
    pub sections: &'a [SectionHeader],
    pub publics: &'a [Symbol],
    pub frame_data: &'a [FrameData],
    pub attachments: &'a Attachments,
    pub options: &'a PdbOptions,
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
        let (layout, types, mut report) = (source.layout(), source.types(), Report::default());
        report.ledger = options.verify.then(Vec::new);
        let spelling = &Spelling::new(options.dot_replacement, types);
        let (records, indexes) = write_types(types, spelling, &mut report);
        let context = Context { layout, code, types, indexes: &indexes, spelling };
        let mut pdb = PdbWriter::new(file, page_size, records, &shared_globals(&context, &mut report))?;

        let (path_map, count) = (PathMap::new(&options.path_map), source.unit_count());
        let convert_unit = |number: usize| {
            let (unit, mut report) = source.unit(number);
            report.ledger = options.verify.then(Vec::new);
            let module = unit.map(|mut unit| {
                path_map.apply(&mut unit);
                report.units += 1;
                write_module(unit, &context, &mut report)
            });
            (number, module, report)
        };
        in_order(count, convert_unit, |(number, module, unit_report)| {
            options.tell(SCAN_SHARE + (1.0 - SCAN_SHARE) * number as f64 / count as f64);
            report.absorb(unit_report);
            module.map_or(Ok(()), |module| pdb.add_module(module))
        })?;
        if let Some(unit) = (self.last_unit)() {
            pdb.add_module(write_module(unit, &context, &mut report))?;
        }

        let natvis = &[builtin_natvis(&context), attachments.natvis.clone()].concat();
        let source_link = attachments.source_link.as_deref().map(str::as_bytes);
        let contents =
            Contents { identity, machine, layout, sections, publics, spelling, frame_data, natvis, source_link };
        pdb.finish(&contents, &mut report)?;
        Ok(report)
    }
}
