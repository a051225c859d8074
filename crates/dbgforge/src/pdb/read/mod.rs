//! Reads a PDB into the model.

pub(super) mod dbi;
pub(super) mod msf;
mod survey;
pub(super) mod tables;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use hashbrown::HashMap;

use self::dbi::Dbi;
use self::msf::Streams;
use self::survey::Survey;
use self::tables::{Info, NameTable, SymbolTable, TypeHeader};
use super::{dbi::STREAM as DBI, info::STREAM as INFO, type_stream};
use crate::codeview::constants::*;
use crate::codeview::read::{
    Context, Imports, Module, RecordTable, TypeServer, Types, frame_rules, framed_functions, global_of, position_of,
    read_module, split_subsections, typedef_of,
};
use crate::codeview::record::{OWN_PRODUCER, Record, SIGNATURE, records};
use crate::container::Binary;
use crate::container::coff::{SECTION_HEADER_SIZE, SectionHeader, architecture_of};
use crate::container::pe::PdbIdentity;
use crate::error::Fault;
use crate::model::{Language, Layout, Range, Symbol, Text, TypeTable, Unit, overlapping};
use crate::program::{Needs, Program, Source};
use crate::support::bytes::until_zero;
use crate::support::files::Mapping;
use crate::target::Platform;
use crate::unwind::{Code, Frames};
use crate::{Omission, Report};

pub fn is_pdb(file: &[u8]) -> bool {
    file.starts_with(b"Microsoft C/C++ ")
}

pub fn read_identity(file: &Bytes) -> Option<PdbIdentity> {
    Some(Info::parse(&Streams::parse(file.clone()).ok()?.get(INFO)?)?.identity)
}

/// The identity, with the info stream's age, and the DBI stream's age.
pub fn read_ages(file: &Bytes) -> Option<(PdbIdentity, u32)> {
    Some((read_identity(file)?, Dbi::parse(&Streams::parse(file.clone()).ok()?.get(DBI)?)?.age))
}

/// Whether dbgforge wrote the PDB. Every release names itself in the last module, the linker's.
pub fn is_written_by_dbgforge(file: &Bytes) -> bool {
    let Ok(streams) = Streams::parse(file.clone()) else { return false };
    streams.get(DBI).and_then(|dbi| Dbi::parse(&dbi)).is_some_and(|dbi| is_own(&streams, &dbi))
}

fn is_own(streams: &Streams, dbi: &Dbi) -> bool {
    let producer = || {
        let symbols = streams.get(dbi.modules.last()?.stream)?;
        let compiler = records(symbols.get(4..)?).take(2).find(|record| record.kind() == S_COMPILE3)?;
        compiler.fields().skip(22)?.text()
    };
    producer().is_some_and(|producer| producer.starts_with(OWN_PRODUCER))
}

/// The names and contents of the streams that tools add to a PDB: natvis, sources, and ways to find sources.
pub fn read_attachments(file: &Bytes) -> Option<Vec<(Text, Bytes)>> {
    const OF_THE_FORMAT: [&str; 5] = ["/names", "/LinkInfo", "/TMCache", "/UDTSRCLINEUNDONE", "/src/headerblock"];
    let streams = Streams::parse(file.clone()).ok()?;
    let mut attachments = Vec::new();
    for named in Info::parse(&streams.get(INFO)?)?.named {
        let name = Text::from_utf8_lossy(&named.name);
        if !OF_THE_FORMAT.contains(&name.as_str()) {
            attachments.push((name, streams.get(named.stream).unwrap_or_default()));
        }
    }
    Some(attachments)
}

/// The GUID and the tables of a PDB that a compiler wrote for its objects.
pub fn read_type_server(file: &Bytes, report: &mut Report) -> Option<([u8; 16], TypeServer)> {
    let streams = Streams::parse(file.clone()).ok()?;
    let (_, types) = type_table(&streams, type_stream::TYPES, "type", report)?;
    let (_, ids) = type_table(&streams, type_stream::IDS, "id", report)?;
    Some((read_identity(file)?.guid, TypeServer { types, ids }))
}

pub struct Reader {
    pub(super) streams: Streams,
    pub(super) info: Info,
    pub(super) names: NameTable,
    pub(super) dbi: Dbi,
    pub(super) records: Bytes,
    pub(super) globals: SymbolTable,
    pub(super) publics: SymbolTable,
    pub(super) context: Context,
    survey: OnceLock<Survey>,
    embedded_sources: OnceLock<HashMap<Text, Arc<str>>>,
}

impl Reader {
    /// `base` is the address of the image, if that is known. `image` has the code that the PDB describes.
    pub fn new(mapping: &Mapping, base: u64, image: Option<&Binary>, report: &mut Report) -> Result<Self, Fault> {
        /// The feature code `MINI`.
        const MINIMAL_DEBUG_INFO: u32 = 0x494e_494d;
        let file = mapping.bytes();
        if !file.starts_with(super::msf::MAGIC) {
            return Err(Fault::unsupported("is a PDB of a format from before 2002"));
        }
        let streams = Streams { mapping: Some(mapping.clone()), ..Streams::parse(file).map_err(Fault::damaged)? };
        let stream = |number: usize| streams.get(number).unwrap_or_default();
        let cut = |name: &str| Fault::damaged(format_args!("its {name} stream is missing or cut short"));
        let info = Info::parse(&stream(INFO)).ok_or_else(|| cut("info"))?;
        if info.features.contains(&MINIMAL_DEBUG_INFO) {
            return Err(Fault::unsupported(
                "was linked with /DEBUG:FASTLINK, so it only points into the objects; link with /DEBUG:FULL",
            ));
        }
        if stream(DBI).is_empty() && !stream(type_stream::TYPES).is_empty() {
            return Err(Fault::unsupported(
                "holds only the types of objects that were built with /Zi; read one of those",
            ));
        }
        let dbi = Dbi::parse(&stream(DBI)).ok_or_else(|| cut("DBI"))?;
        if dbi.optional_stream(dbi::ADDRESS_MAP).is_some() {
            return Err(Fault::unsupported("is of a program that was reordered after linking (OMAP)"));
        }
        let names =
            info.stream_named("/names").map(|names| NameTable::parse(&stream(names)).ok_or_else(|| cut("/names")));
        let names = names.transpose()?.unwrap_or_default();
        let mut table = |number, noun| type_table(&streams, number, noun, report).ok_or_else(|| cut(noun));
        let (_, type_records) = table(type_stream::TYPES, "type")?;
        let (_, ids) = table(type_stream::IDS, "id")?;
        let globals = SymbolTable::of_globals(&stream(dbi.globals_stream)).ok_or_else(|| cut("globals"))?;
        let publics = SymbolTable::of_publics(&stream(dbi.publics_stream)).ok_or_else(|| cut("publics"))?;
        let records = stream(dbi.records_stream);

        let optional = |slot| dbi.optional_stream(slot).map(stream).unwrap_or_default();
        let headers = optional(dbi::SECTION_HEADERS);
        let describe =
            |header: SectionHeader| header.describe(&String::from_utf8_lossy(until_zero(&header.short_name)));
        let sections: Vec<_> =
            headers.chunks(SECTION_HEADER_SIZE).filter_map(SectionHeader::parse).map(describe).collect();
        if !sections.is_sorted_by_key(|section| section.range.start) {
            return Err(Fault::damaged("its sections are not in the order of their addresses"));
        }
        let architecture = architecture_of(dbi.machine)?;
        let platform = Platform::Windows;
        let thread_template = image.and_then(|image| image.layout.thread_template);
        let layout = Layout { architecture, platform, is_linked: true, base, sections, thread_template };
        let mut symbols: Vec<_> = listed(&records, &publics).filter_map(|record| public_of(record, &layout)).collect();
        // Ours only tell debuggers dynamic types, and are no symbols of the program.
        if is_own(&streams, &dbi) {
            symbols.retain(|symbol| !symbol.linkage_name.starts_with("??_7"));
        }
        symbols.sort_unstable();
        let typedefs: Vec<_> = listed(&records, &globals).filter_map(typedef_of).collect();
        streams.release();
        let types = Types::read(&type_records, &typedefs, architecture.pointer_size(), &symbols, report);
        drop(type_records);
        streams.release();
        let image = image.filter(|image| image.layout.architecture == architecture);
        let code = image.map_or_else(|| Code::none(architecture), Code::of);
        let unwind_tables = image.map(Frames::of_runtime_functions).unwrap_or_default();
        let frame_data = optional(dbi::FRAME_DATA);
        let framed_functions = framed_functions(dbi::frame_records(&frame_data), 0).collect();
        let frame_data = frame_rules(dbi::frame_records(&frame_data), 0, &names.strings, &code, report);
        let context =
            Context { layout, symbols: symbols.into(), types, ids, code, unwind_tables, frame_data, framed_functions };
        Ok(Self {
            streams,
            info,
            names,
            dbi,
            records,
            globals,
            publics,
            context,
            survey: OnceLock::new(),
            embedded_sources: OnceLock::new(),
        })
    }

    pub fn into_program(self) -> Program<'static> {
        let frames = self.context.to_frames();
        let debug_id = Some(PdbIdentity { age: self.dbi.age, ..self.info.identity });
        Program { frames, debug_id, ..Program::new(self.context.layout.clone(), self.context.symbols.clone(), self) }
    }

    /// A module's symbols and its subsections.
    pub(super) fn module_bytes(&self, number: usize) -> Option<(Bytes, Bytes)> {
        let module = &self.dbi.modules[number];
        if module.symbols_size == 0 {
            return Some(Default::default());
        }
        let stream = self.streams.get(module.stream)?;
        let symbols = stream.get(..module.symbols_size)?.strip_prefix(&SIGNATURE.to_le_bytes())?;
        let subsections = stream.get(module.symbols_size + module.old_lines_size..)?.get(..module.subsections_size)?;
        Some((stream.slice_ref(symbols), stream.slice_ref(subsections)))
    }

    /// By their keys.
    fn embedded_sources(&self) -> HashMap<Text, Arc<str>> {
        let mut streams = hashbrown::HashSet::new();
        let mut sources = HashMap::new();
        for named in &self.info.named {
            if let Some(path) = named.name.strip_prefix(super::sources::EMBEDDED_PREFIX.as_bytes())
                && !path.ends_with(b".natvis")
                && streams.insert(named.stream)
                && let Some(text) = self.streams.get(named.stream)
            {
                sources.insert(Text::from_utf8_lossy(path), String::from_utf8_lossy(&text).into());
            }
        }
        sources
    }

    /// Statics are in their modules. The rest of the data and the constants belong to none.
    fn globals_unit(&self, report: &mut Report) -> Unit {
        let mut unit = Unit { name: "* Globals *".into(), ..Unit::default() };
        let is_data = |record: &Record| matches!(record.kind(), S_GDATA32 | S_GTHREAD32) || record.is_constant();
        for record in listed(&self.records, &self.globals).filter(is_data) {
            let global = global_of(record, &self.context, Language::Cpp);
            report.omit_many(Omission::UnplacedGlobal, global.is_none().into());
            unit.globals.extend(global);
        }
        unit
    }
}

/// `None` if the stream is cut short. A large one is a copy, which the reader does not keep.
pub(super) fn type_table(
    streams: &Streams,
    number: usize,
    noun: &str,
    report: &mut Report,
) -> Option<(TypeHeader, RecordTable)> {
    let bytes = streams.get(number).unwrap_or_default();
    if bytes.is_empty() {
        return Some(Default::default());
    }
    TypeHeader::parse(&bytes).map(|(header, records)| (header, RecordTable::new(records, noun, report)))
}

pub(super) fn record_at(all: &[u8], offset: u32) -> Option<Record<'_>> {
    records(all.get(offset as usize..)?).next().filter(|record| record.0.len() >= 4)
}

/// The records that a table leads to, which are all that a debugger finds, in the order of the file.
fn listed<'a>(all: &'a [u8], table: &SymbolTable) -> impl Iterator<Item = Record<'a>> + use<'a> {
    let mut offsets = table.offsets.clone();
    offsets.sort_unstable();
    // Entries that lead into another's record would make it count many times.
    let mut end = 0;
    offsets.into_iter().filter_map(move |offset| {
        if (offset as usize) < end {
            return None;
        }
        let record = record_at(all, offset)?;
        end = offset as usize + record.0.len();
        Some(record)
    })
}

fn public_of(record: Record, layout: &Layout) -> Option<Symbol> {
    if record.kind() != S_PUB32 {
        return None;
    }
    let mut fields = record.fields();
    let offset = fields.skip(4)?.u32()?;
    let section = fields.u16()?;
    let position = position_of(layout, section, offset)?;
    let is_code = layout.sections[layout.locate(position)?.0].is_code;
    Some(Symbol { position, linkage_name: Text::from_utf8_lossy(record.symbol_name()), is_code })
}

impl Source for Reader {
    fn types(&self) -> &TypeTable {
        &self.context.types.table
    }

    fn unit_count(&self) -> usize {
        self.dbi.modules.len() + 1
    }

    fn unit(&self, number: usize, needs: Needs, report: &mut Report) -> Option<Cow<'_, Unit>> {
        let Some(module) = self.dbi.modules.get(number) else { return Some(Cow::Owned(self.globals_unit(report))) };
        let bytes = self.module_bytes(number);
        let parts = bytes.as_ref().and_then(|(symbols, rest)| Some((symbols, split_subsections(rest).ok()?)));
        let Some((symbols, subsections)) = parts else {
            report.omit(Omission::DamagedUnit);
            report.lose("a unit", format_args!("module {}", module.name), "its stream is missing or cut short");
            return None;
        };
        let survey = self.survey.get_or_init(|| self.survey());
        let strings = &self.names.strings;
        let exports_of = |name: u32| {
            let name = String::from_utf8_lossy(until_zero(strings.get(name as usize..).unwrap_or_default()));
            survey.exports.get(&name.to_lowercase()).map_or(&[][..], Vec::as_slice)
        };
        let imports = subsections.iter().find(|part| part.0 == DEBUG_S_CROSSSCOPEIMPORTS);
        let imports = imports.map(|part| Imports::read(part.1, exports_of)).unwrap_or_default();
        let is_folded = &|position| {
            overlapping(&survey.extents, Range::byte(position), |extent| extent.0)
                .iter()
                .any(|extent| extent.1 != number)
        };
        let size = symbols.len();
        let module = Module {
            name: &module.name,
            symbols: vec![symbols],
            subsections,
            strings,
            imports,
            reads_locals: needs.variables,
            is_folded,
        };
        let mut unit = read_module(&module, &self.context, report);
        // Other tools may compress the sources that they embed.
        let read_sources = || if is_own(&self.streams, &self.dbi) { self.embedded_sources() } else { HashMap::new() };
        let sources = self.embedded_sources.get_or_init(read_sources);
        if !sources.is_empty() {
            for file in unit.iter_mut().flat_map(|unit| &mut unit.files) {
                file.text = sources.get(super::embedded_key(&file.path).as_str()).cloned();
            }
        }
        self.streams.release_after_module(number, size);
        unit.map(Cow::Owned)
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        self.survey.get_or_init(|| self.survey()).extents.clone()
    }

    fn lint(&self, report: &mut Report) {
        super::lint::lint(self, report);
    }
}
