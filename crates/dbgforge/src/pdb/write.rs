//! Writes a program as a PDB.

use std::io::{self, Seek, Write};

use super::assembler::{Assembler, Contents};
use super::msf::{Overflow, PAGE_SIZES};
use super::sources::{SourceStreams, Sources};
use crate::codeview::write::{
    ChecksumOf, Context, FrameData, Module, ModuleWriter, Scratch, Spelling, TypeIndexes, builtin_natvis,
    dynamic_types, frame_data, report_absent, shared_globals, write_module, write_types,
};
use crate::container::coff::{SectionHeader, machine_of};
use crate::convert::{Encoder, Writer};
use crate::model::{Function, GlobalNames, Range, Subprogram, SubprogramId, Symbol, Text, Unit, demangle};
use crate::program::Program;
use crate::support::parallel;
use crate::support::scratch::ScratchPool;
use crate::target::Architecture;
use crate::{Omission, Report};

/// Streams have 16-bit numbers, and some are needed for other things. Past this, units share modules.
const MAX_MODULES: usize = 60_000;

/// What a PDB holds that a program does not say.
#[derive(Clone, Copy)]
pub struct PdbSettings<'a> {
    /// Those of the image as it will be. A section that is not among them gets a plain header.
    pub sections: &'a [SectionHeader],
    /// Sorted.
    pub publics: &'a [Symbol],
    /// Names and contents.
    pub natvis: &'a [(String, Vec<u8>)],
    pub sources: Option<&'a dyn Sources>,
    /// Where the debugger will find a source file.
    pub path_of: &'a (dyn Fn(&str) -> Text + Sync),
    /// Takes the place of each dot in a name.
    pub dot_replacement: Option<char>,
    /// By default the smallest.
    pub page_size: Option<u32>,
}

/// Its output is what to do if the file has too many pages.
pub struct PdbWriter<'a, W: Write> {
    settings: PdbSettings<'a>,
    assembler: Assembler<W>,
}

pub struct ModuleEncoder<'a> {
    program: &'a Program<'a>,
    settings: PdbSettings<'a>,
    checksum_of: Box<ChecksumOf<'a>>,
    spelling: Spelling,
    indexes: TypeIndexes,
    global_names: GlobalNames,
    /// The publics that tell dynamic types; sorted.
    virtual_tables: Vec<Symbol>,
    keeps_registers: bool,
    scratches: ScratchPool<Scratch>,
}

impl<'a, W: Write + Seek> PdbWriter<'a, W> {
    pub fn new(out: W, settings: PdbSettings<'a>) -> io::Result<Self> {
        Ok(Self { settings, assembler: Assembler::new(out, settings.page_size.unwrap_or(PAGE_SIZES[0]))? })
    }
}

impl ModuleEncoder<'_> {
    fn context(&self) -> Context<'_> {
        Context {
            layout: &self.program.layout,
            code: &self.program.code,
            read_only: &self.program.read_only,
            types: self.program.types(),
            indexes: &self.indexes,
            spelling: &self.spelling,
            global_names: &self.global_names,
            path_of: self.settings.path_of,
            checksum_of: &*self.checksum_of,
            keeps_registers: self.keeps_registers,
            positions: None,
        }
    }
}

impl Encoder<'_> for ModuleEncoder<'_> {
    type Part = Option<Module>;

    fn units_per_part(&self) -> usize {
        self.program.unit_count().div_ceil(MAX_MODULES).max(1)
    }

    fn encode(&self, program: &Program, units: std::ops::Range<usize>, report: &mut Report) -> Option<Module> {
        self.scratches.with(|scratch| write_module(&self.context(), &*program.source, units, scratch, report))
    }

    fn size_of(module: &Option<Module>) -> usize {
        module
            .as_ref()
            .map_or(0, |module| module.symbols.len() + module.subsections.len() + module.shared_records.len())
    }
}

impl<'a, W: Write + Seek + Send> Writer<'a> for PdbWriter<'a, W> {
    type Encoder = ModuleEncoder<'a>;
    type Output = Option<Overflow>;
    type Error = io::Error;

    fn start(&mut self, program: &'a Program, report: &mut Report) -> io::Result<Self::Encoder> {
        let settings = self.settings;
        let types = program.types();
        let (spelling, global_names) = parallel::join(
            || Spelling::new(settings.dot_replacement, types),
            || program.source.global_names().with_symbols(settings.publics),
        );
        let indexes = write_types(types, &spelling, report, &mut |records| self.assembler.add_types(records))?;
        let dynamic = dynamic_types(program, &spelling, &indexes);
        self.assembler.add_types(dynamic.records())?;
        let keeps_registers = program.source.keeps_registers();
        Ok(ModuleEncoder {
            program,
            settings,
            checksum_of: Box::new(move |file| settings.sources.map_or(file.md5, |sources| sources.checksum(file))),
            spelling,
            indexes,
            global_names,
            virtual_tables: dynamic.publics,
            keeps_registers,
            scratches: ScratchPool::default(),
        })
    }

    fn add(&mut self, module: Option<Module>, _: &mut Report) -> io::Result<()> {
        module.map_or(Ok(()), |module| self.assembler.add_module(module))
    }

    fn finish(mut self, encoder: Self::Encoder, report: &mut Report) -> io::Result<Option<Overflow>> {
        let program = encoder.program;
        let context = &encoder.context();
        let mut of_types = report.branch();
        let ((last_module, frame_data, natvis), globals) = parallel::join(
            || (module_of_symbols(program, context, report), all_frame_data(program, report), builtin_natvis(context)),
            || {
                report_absent(context.types, context.indexes, &mut of_types);
                shared_globals(context, &mut of_types)
            },
        );
        report.absorb(of_types);
        self.add(last_module, report)?;
        self.assembler.add_globals(&globals);

        let PdbSettings { publics, sources, .. } = self.settings;
        let SourceStreams { embedded, source_link, source_server } =
            sources.map(|sources| sources.streams(report)).unwrap_or_default();
        let texts = [("sourcelink", source_link), ("srcsrv", source_server)];
        let contents = Contents {
            identity: program.debug_id.ok_or_else(|| io::Error::other("the program has no id"))?,
            machine: machine_of(program.layout.architecture),
            layout: &program.layout,
            sections: &section_headers(program, self.settings.sections),
            publics,
            virtual_tables: &encoder.virtual_tables,
            spelling: context.spelling,
            frame_data: &frame_data,
            embedded: &Vec::from_iter(natvis.into_iter().chain(self.settings.natvis.to_vec()).chain(embedded)),
            named_streams: &Vec::from_iter(texts.into_iter().filter_map(|(name, text)| Some((name, text?)))),
        };
        self.assembler.finish(&contents, report)
    }
}

fn section_headers(program: &Program, known: &[SectionHeader]) -> Vec<SectionHeader> {
    let header_of = |section: &crate::model::Section| {
        let header = known.iter().find(|header| u64::from(header.rva) == section.range.start.0);
        header.cloned().unwrap_or_else(|| SectionHeader::of(section))
    };
    program.layout.sections.iter().map(header_of).collect()
}

/// Debuggers cannot demangle the publics of C++ and Rust, so code that has nothing else gets a
/// procedure under its source name, up to the next symbol.
fn module_of_symbols(program: &Program, context: &Context, report: &mut Report) -> Option<Module> {
    let Program { layout, symbols, .. } = program;
    let described = program.described_code();
    let mut unit = Unit { name: "* Symbols *".into(), ..Unit::default() };
    let mut scratch = Scratch::default();
    let mut writer = ModuleWriter::new(context, &mut scratch, report.branch());
    for (index, symbol) in symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_code) {
        let section_end =
            layout.locate(symbol.position).map_or(symbol.position, |(section, _)| layout.sections[section].range.end);
        let end = symbols.get(index + 1).map_or(section_end, |next| next.position.min(section_end));
        let range = described.gaps(Range::new(symbol.position, end)).next().filter(|gap| gap.start == symbol.position);
        if let Some(range) = range
            && let Some(name) = demangle(&symbol.linkage_name)
        {
            let mut function = Function::bare(SubprogramId::new(unit.subprograms.len()), range);
            unit.subprograms.push(Subprogram::named(name));
            writer.add_function(unit.as_partial(), &mut function);
        }
    }
    writer.finish(report)
}

/// Only x86 unwinds by the PDB.
fn all_frame_data(Program { layout, frames, code, .. }: &Program, report: &mut Report) -> Vec<FrameData> {
    if layout.architecture != Architecture::X86 {
        return Vec::new();
    }
    let describe = |(_, &extent): (usize, &Range)| frame_data(&frames.rules_in(extent), code);
    let all: Vec<_> = parallel::map::<_, _, Vec<_>>(&frames.extents(), 16, describe).into_iter().flatten().collect();
    report.omit_many(Omission::FrameRule, all.iter().filter(|data| data.is_none()).count() as u64);
    all.into_iter().flatten().collect()
}
