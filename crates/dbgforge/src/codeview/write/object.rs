//! `.debug$S` and `.debug$T`: one module, cut up by COMDAT, with relocations for its addresses.

use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;

use super::{
    Context, FrameData, Module, NEEDS, Shared, Spelling, TypeIndexes, natvis_entries, report_absent, shared_globals,
    write_module, write_types,
};
use crate::codeview::constants::*;
use crate::codeview::record::{FIRST_INDEX, Record, SIGNATURE, records};
use crate::codeview::strings::Strings;
use crate::container::{ComdatOf, NewSection, RelocationKind, SectionKind, Target};
use crate::convert::{Encoder, Writer};
use crate::model::{GlobalNames, Position, Range};
use crate::program::Program;
use crate::support::bytes::{Put, set_u16, set_u32, u32_at};
use crate::support::fields::Fields;
use crate::support::fingerprint::Fingerprint;
use crate::support::parallel::on_one_thread;
use crate::{Omission, Report};

pub struct ObjectWriter<'a> {
    comdat_of: ComdatOf<'a>,
    types: NewSection,
    module: Option<Module>,
}

#[derive(Default)]
pub struct CodeViewSections {
    pub sections: Vec<NewSection>,
    /// The entries that a PDB of these types would embed.
    pub natvis: String,
}

pub struct ObjectEncoder<'p> {
    program: &'p Program<'p>,
    spelling: Spelling,
    indexes: TypeIndexes,
    /// The linker alone knows those of the other objects.
    no_global_names: GlobalNames,
    positions: Mutex<Vec<Position>>,
}

impl<'a> ObjectWriter<'a> {
    pub fn new(comdat_of: ComdatOf<'a>) -> Self {
        Self { comdat_of, types: NewSection::new(".debug$T", SectionKind::Debug, 4), module: None }
    }
}

impl ObjectEncoder<'_> {
    fn context(&self) -> Context<'_> {
        Context {
            layout: &self.program.layout,
            code: &self.program.code,
            read_only: &self.program.read_only,
            types: self.program.types(),
            indexes: &self.indexes,
            spelling: &self.spelling,
            global_names: &self.no_global_names,
            path_of: &|path| path.into(),
            checksum_of: &|file| file.md5,
            keeps_registers: self.program.source.keeps_registers(),
            positions: Some(&self.positions),
        }
    }
}

impl Encoder<'_> for ObjectEncoder<'_> {
    type Part = Option<Module>;

    /// An object is one module.
    fn units_per_part(&self) -> usize {
        self.program.unit_count().max(1)
    }

    fn encode(&self, program: &Program, units: std::ops::Range<usize>, report: &mut Report) -> Option<Module> {
        write_module(&self.context(), &*program.source, units, &mut Default::default(), report)
    }
}

impl<'p> Writer<'p> for ObjectWriter<'_> {
    type Encoder = ObjectEncoder<'p>;
    type Output = CodeViewSections;
    type Error = Infallible;

    fn start(&mut self, program: &'p Program, report: &mut Report) -> Result<Self::Encoder, Infallible> {
        let types = program.types();
        let mut salt = Fingerprint::ZERO.with(types.len() as u64);
        for unit in program.units(NEEDS, &mut Report::default()) {
            salt = salt.with_bytes(unit.name.as_bytes());
        }
        let stream = self.types.bytes.u32(SIGNATURE);
        let (spelling, Ok(indexes)) = on_one_thread(|| {
            let mut spelling = Spelling::new(None, types);
            spelling.salt = Some(salt);
            let indexes = write_types::<Infallible>(types, &spelling, report, &mut |run| {
                stream.bytes(run);
                Ok(())
            });
            (spelling, indexes)
        });
        report_absent(types, &indexes, report);
        Ok(ObjectEncoder {
            program,
            spelling,
            indexes,
            no_global_names: GlobalNames::default(),
            positions: Mutex::default(),
        })
    }

    fn add(&mut self, module: Option<Module>, _: &mut Report) -> Result<(), Infallible> {
        self.module = module;
        Ok(())
    }

    fn finish(mut self, encoder: Self::Encoder, report: &mut Report) -> Result<CodeViewSections, Infallible> {
        let Some(mut module) = self.module else { return Ok(CodeViewSections::default()) };
        let natvis = natvis_entries(&encoder.context());
        module.globals.extend(shared_globals(&encoder.context(), report));
        let mut strings = Strings::new();
        number_shared(&mut module, &mut strings, &mut self.types.bytes);

        let positions = encoder.positions.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut out =
            Groups { comdat_of: self.comdat_of, positions, sections: IndexMap::new(), current: 0, open: None };
        out.add_symbols(&module.symbols[4..]);
        out.add_symbols(&module.globals);
        out.add_subsections(&module.subsections);
        module.parameter_sizes.sort_unstable();
        for (start, records) in &module.frame_data {
            report.omit_many(Omission::FrameRule, records.iter().filter(|data| data.is_none()).count() as u64);
            out.add_frame_data(*start, records, &module.parameter_sizes, &mut strings);
        }
        out.start(None, DEBUG_S_STRINGTABLE).bytes.bytes(&strings.bytes);
        out.close();
        let sections = out.sections.into_values().chain([self.types]).collect();
        Ok(CodeViewSections { sections, natvis })
    }
}

/// In an object, ids and types share one table.
fn number_shared(module: &mut Module, strings: &mut Strings, types: &mut Vec<u8>) {
    let mut next = FIRST_INDEX + records(&types[4..]).count() as u32;
    let Ok(()) = module.resolve::<Infallible>(|item, record| {
        if let Shared::Path(path) = item {
            return Ok(strings.intern(path));
        }
        types.bytes(record);
        next += 1;
        Ok(next - 1)
    });
}

/// Where a symbol holds an offset and a section.
fn address_field(record: Record) -> Option<usize> {
    match record.kind() {
        S_LPROC32 | S_GPROC32 => Some(32),
        S_BLOCK32 => Some(16),
        S_LDATA32 | S_GDATA32 | S_LTHREAD32 | S_GTHREAD32 | S_DEFRANGE_REGISTER => Some(8),
        S_DEFRANGE_SUBFIELD_REGISTER | S_DEFRANGE_REGISTER_REL => Some(12),
        _ => None,
    }
}

/// A `.debug$S` for each COMDAT, and one for the rest.
struct Groups<'a> {
    comdat_of: ComdatOf<'a>,
    positions: Vec<Position>,
    sections: IndexMap<Option<Position>, NewSection>,
    current: usize,
    /// Where the contents of the subsection that is being written start.
    open: Option<usize>,
}

impl Groups<'_> {
    fn position(&self, bytes: &[u8], field: usize) -> Position {
        self.positions[u32_at(bytes, field).unwrap_or(0) as usize]
    }

    /// Starts a subsection about what lies at a position.
    fn start(&mut self, about: Option<Position>, kind: u32) -> &mut NewSection {
        self.close();
        let follows = about.and_then(self.comdat_of);
        let entry = self.sections.entry(follows);
        self.current = entry.index();
        let section = entry.or_insert_with(|| NewSection {
            bytes: SIGNATURE.to_le_bytes().into(),
            follows,
            ..NewSection::new(".debug$S", SectionKind::Debug, 4)
        });
        self.open = Some(section.bytes.u32(kind).u32(0).len());
        section
    }

    fn close(&mut self) {
        if let Some(start) = self.open.take() {
            let bytes = &mut self.sections[self.current].bytes;
            let length = bytes.len() - start;
            set_u32(bytes.align(4), start - 4, length as u32);
        }
    }

    /// Returns the copy.
    fn copy(&mut self, bytes: &[u8], address: Option<usize>) -> &mut [u8] {
        let target = address.map(|field| (field, Target::Program(self.position(bytes, field))));
        let section = &mut self.sections[self.current];
        let start = section.bytes.len();
        section.bytes.bytes(bytes);
        if let Some((field, target)) = target {
            set_u32(&mut section.bytes, start + field, 0);
            section.refer_at(start + field, RelocationKind::SectionOffset32, target, 0);
            section.refer_at(start + field + 4, RelocationKind::SectionIndex16, target, 0);
        }
        &mut section.bytes[start..]
    }

    fn add_symbols(&mut self, symbols: &[u8]) {
        let mut depth = 0usize;
        let mut is_shared = false;
        for record in records(symbols) {
            let address = address_field(record);
            let is_outermost = depth == 0;
            if is_outermost {
                // As in Microsoft's objects, each procedure has a subsection of its own.
                let about = address.map(|field| self.position(record.0, field));
                let shares = !record.is_procedure() && about.and_then(self.comdat_of).is_none();
                if !(std::mem::replace(&mut is_shared, shares) && shares) {
                    self.start(about, DEBUG_S_SYMBOLS);
                }
            }
            let copy = self.copy(record.0, address);
            if record.opens_scope() {
                // The linker fills in the parent and the end.
                copy[4..12].fill(0);
                depth += 1;
            } else if matches!(record.kind(), S_END | S_INLINESITE_END) {
                depth -= 1;
            }
            match record.kind() {
                S_LPROC32 => set_u16(copy, 2, S_LPROC32_ID),
                S_GPROC32 => set_u16(copy, 2, S_GPROC32_ID),
                S_END if depth == 0 => set_u16(copy, 2, S_PROC_ID_END),
                _ => {}
            }
        }
    }

    fn add_subsections(&mut self, subsections: &[u8]) {
        let mut fields = Fields(subsections);
        while let (Some(kind), Some(contents)) = (fields.u32(), fields.counted(1)) {
            let address = (kind == DEBUG_S_LINES).then_some(0);
            self.start(address.map(|field| self.position(contents, field)), kind);
            self.copy(contents, address);
            fields.align_in(subsections);
        }
    }

    fn add_frame_data(
        &mut self,
        start: Position,
        records: &[Option<FrameData>],
        parameter_sizes: &[(Range, u32)],
        strings: &mut Strings,
    ) {
        if records.iter().any(Option::is_some) {
            let section = self.start(Some(start), DEBUG_S_FRAMEDATA);
            let out = section.refer(RelocationKind::ImageOffset32, Target::Program(start), 0);
            for data in records.iter().flatten() {
                data.put(out, start, strings.intern(&data.program), parameter_sizes);
            }
        }
    }
}
