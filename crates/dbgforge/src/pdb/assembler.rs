//! Assembles a PDB: modules one at a time, then the tables that span them.

use std::io::{self, Seek, Write};

use super::dbi::{self, Dbi, ModuleInfo};
use super::info::{self, info_stream};
use super::msf::{Msf, NO_STREAM, Overflow};
use super::names;
use super::sources;
use super::symbol_index::{Globals, publics_stream};
use super::type_stream::{self, TypeStream};
use crate::Report;
use crate::codeview::strings::Strings;
use crate::codeview::write::{FrameData, Module, Shared, Spelling, linker_module, put_public};
use crate::container::coff::SectionHeader;
use crate::container::pe::PdbIdentity;
use crate::model::{Layout, Position, Range, RangeSet, Symbol, overlapping};
use crate::support::parallel;

/// All that a PDB holds beside its types and modules.
pub struct Contents<'a> {
    pub identity: PdbIdentity,
    pub machine: u16,
    pub layout: &'a Layout,
    /// One for each section of the layout.
    pub sections: &'a [SectionHeader],
    pub publics: &'a [Symbol],
    /// More publics, each of which takes the place of Go's symbol at its position; sorted.
    pub virtual_tables: &'a [Symbol],
    pub spelling: &'a Spelling,
    /// Sorted by position.
    pub frame_data: &'a [FrameData],
    /// Names and contents.
    pub embedded: &'a [(String, Vec<u8>)],
    pub named_streams: &'a [(&'a str, String)],
}

pub struct Assembler<W: Write> {
    msf: Msf<W>,
    names: Strings,
    types: TypeStream,
    ids: TypeStream,
    globals: Globals,
    modules: Vec<ModuleInfo>,
    parameter_sizes: Vec<(Range, u32)>,
}

impl<W: Write + Seek> Assembler<W> {
    pub fn new(out: W, page_size: u32) -> io::Result<Self> {
        Ok(Self {
            msf: Msf::new(out, page_size)?,
            names: Strings::new(),
            types: TypeStream::new(),
            ids: TypeStream::new(),
            globals: Globals::default(),
            modules: Vec::new(),
            parameter_sizes: Vec::new(),
        })
    }

    /// All types come before the first module.
    pub fn add_types(&mut self, records: &[u8]) -> io::Result<()> {
        self.types.append(records, &mut self.msf)
    }

    /// Symbols that belong to no module.
    pub fn add_globals(&mut self, symbols: &[u8]) {
        self.globals.add(symbols, 0);
    }

    pub fn add_module(&mut self, mut module: Module) -> io::Result<()> {
        let mut files = Vec::new();
        module.resolve(|item, record| match item {
            Shared::Path(path) => {
                files.push(self.names.intern(path));
                Ok(files[files.len() - 1])
            }
            Shared::Id(_, print) => self.ids.intern(record, *print, &mut self.msf),
            Shared::Type(_, print, _) => self.types.intern(record, *print, &mut self.msf),
        })?;
        const NO_GLOBAL_REFERENCES: [u8; 4] = [0; 4];
        let stream = self.msf.add(&[&module.symbols, &module.subsections, &NO_GLOBAL_REFERENCES])?;
        let symbols_size = module.symbols.len() as u32;
        let subsections_size = module.subsections.len() as u32;
        self.modules.push(ModuleInfo {
            name: module.name,
            stream,
            symbols_size,
            subsections_size,
            files,
            code: module.code,
        });
        self.parameter_sizes.append(&mut module.parameter_sizes);
        self.globals.add_weak_globals(&module.weak_globals);
        self.globals.add(&module.globals, self.modules.len() as u16);
        Ok(())
    }

    pub fn finish(mut self, contents: &Contents, report: &mut Report) -> io::Result<Option<Overflow>> {
        let mut linker = linker_module(contents.layout.architecture);
        linker.code = self.code_of_publics(contents);
        self.add_module(linker)?;
        report.counts.publics = contents.publics.len() as u64;
        self.globals.report_disputed(report);
        let mut publics = Vec::new();
        let is_replaced = |public: &Symbol| {
            public.linkage_name.starts_with("go:")
                && contents.virtual_tables.binary_search_by_key(&public.position, |table| table.position).is_ok()
        };
        let kept = contents.publics.iter().filter(|public| !is_replaced(public));
        kept.chain(contents.virtual_tables)
            .for_each(|public| put_public(&mut publics, public, contents.layout, contents.spelling));
        let (globals_table, publics_table) =
            parallel::join(|| self.globals.to_stream(publics.len()), || publics_stream(&publics));
        let frame_data_stream = self.write_frame_data(contents.frame_data)?;
        self.types.finish(&mut self.msf, type_stream::TYPES)?;
        self.ids.finish(&mut self.msf, type_stream::IDS)?;

        let mut sections = Vec::new();
        contents.sections.iter().for_each(|section| section.write(&mut sections));
        let dbi = Dbi {
            age: contents.identity.age,
            machine: contents.machine,
            layout: contents.layout,
            sections: contents.sections,
            modules: &self.modules,
            names: &self.names,
            globals_stream: self.msf.add(&[&globals_table])?,
            publics_stream: self.msf.add(&[&publics_table])?,
            records_stream: self.msf.add(&[&publics, &self.globals.records])?,
            sections_stream: self.msf.add(&[&sections])?,
            frame_data_stream,
        };
        self.msf.set(dbi::STREAM, &dbi.to_parts().each_ref().map(Vec::as_slice))?;

        let mut named = sources::embed(&mut self.msf, &mut self.names, contents.embedded)?;
        for (name, text) in contents.named_streams {
            named.push((name.to_string(), self.msf.add(&[text.as_bytes()])?));
        }
        named.push(("/LinkInfo".to_owned(), self.msf.add(&[])?));
        named.push(("/names".to_owned(), self.msf.add(&[&names::stream(&self.names)])?));
        self.msf.set(info::STREAM, &[&info_stream(contents.identity, &named)])?;
        self.msf.finish()
    }

    /// The code that only publics name. pdb-addr2line looks no further for an address that no module has.
    fn code_of_publics(&self, contents: &Contents) -> Vec<Range> {
        let described: RangeSet = self.modules.iter().flat_map(|module| module.code.iter().copied()).collect();
        let from_first_public = |gap: Range| {
            let first = overlapping(contents.publics, gap, |public| Range::byte(public.position)).first()?;
            Some(Range::new(first.position, gap.end))
        };
        contents
            .layout
            .code_ranges()
            .flat_map(|section| described.gaps(section))
            .filter_map(from_first_public)
            .collect()
    }

    fn write_frame_data(&mut self, frames: &[FrameData]) -> io::Result<u16> {
        if frames.is_empty() {
            return Ok(NO_STREAM);
        }
        let mut out = Vec::new();
        self.parameter_sizes.sort_unstable();
        for frame in frames {
            frame.put(&mut out, Position(0), self.names.intern(&frame.program), &self.parameter_sizes);
        }
        self.msf.add(&[&out])
    }
}
