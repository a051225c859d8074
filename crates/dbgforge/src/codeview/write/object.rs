//! `.debug$S` and `.debug$T`: one module, cut up by COMDAT, with relocations for its addresses.

use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;

use super::{
    Context, Module, ModuleWriter, Shared, Spelling, frame_data, natvis_entries, report_absent, shared_globals,
    write_types,
};
use crate::codeview::constants::*;
use crate::codeview::record::{FIRST_INDEX, Record, SIGNATURE, records};
use crate::codeview::strings::Strings;
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::{Function, PartialUnit, Position, Range, Whole, overlapping};
use crate::support::bytes::{Put, set_u16, set_u32, u32_at};
use crate::support::fields::Fields;
use crate::support::fingerprint::Fingerprint;
use crate::support::parallel::on_one_thread;
use crate::target::Architecture;
use crate::unwind::Code;
use crate::{Omission, Report};

/// Also returns the natvis entries that a PDB of these types would embed.
pub fn write_object(whole: Whole, code: &Code, report: &mut Report) -> (Vec<NewSection>, String) {
    let Whole { layout, types, units, .. } = whole;
    let mut type_section = NewSection::new(".debug$T", SectionKind::Debug, 4);
    let stream = type_section.bytes.u32(SIGNATURE);
    let (spelling, Ok(indexes)) = on_one_thread(|| {
        let salt = units
            .iter()
            .fold(Fingerprint::ZERO.with(types.len() as u64), |salt, unit| salt.with_bytes(unit.name.as_bytes()));
        let mut spelling = Spelling::new(None, types);
        spelling.salt = Some(salt);
        let indexes = write_types::<Infallible>(types, &spelling, report, &mut |run| {
            stream.bytes(run);
            Ok(())
        });
        (spelling, indexes)
    });
    report_absent(types, &indexes, report);
    let context = Context {
        layout,
        code,
        types,
        indexes: &indexes,
        spelling: &spelling,
        global_names: &Default::default(),
        path_of: &|path| path.into(),
        keeps_registers: whole.keeps_registers(),
        positions: Some(Mutex::default()),
    };
    let (Some(mut module), natvis) = (write_module(whole, &context, report), natvis_entries(&context)) else {
        return Default::default();
    };
    module.globals.extend(shared_globals(&context, report));
    let mut strings = Strings::new();
    number_shared(&mut module, &mut strings, stream);

    let positions = context.positions.unwrap_or_default().into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut out = Groups { whole, positions, sections: IndexMap::new(), current: 0, open: None };
    out.add_symbols(&module.symbols[4..]);
    out.add_symbols(&module.globals);
    out.add_subsections(&module.subsections);
    module.parameter_sizes.sort_unstable();
    for function in whole.functions().filter(|_| layout.architecture == Architecture::X86) {
        out.add_frame_data(function, code, &module.parameter_sizes, &mut strings, report);
    }
    out.start(None, DEBUG_S_STRINGTABLE).bytes.bytes(&strings.bytes);
    out.close();
    (out.sections.into_values().chain([type_section]).collect(), natvis)
}

fn write_module(whole: Whole, context: &Context, report: &mut Report) -> Option<Module> {
    let mut writer = ModuleWriter::new(context, report.branch());
    for unit in whole.units {
        let so_far = PartialUnit { head: unit, files: &unit.files, subprograms: &unit.subprograms };
        unit.functions.iter().for_each(|function| writer.add_function(so_far, function.clone()));
        writer.end_unit(unit);
        report.units += u64::from(!unit.is_continuation);
    }
    let (module, of_module) = writer.finish();
    report.absorb(of_module);
    module
}

/// In an object, ids and types share one table.
fn number_shared(module: &mut Module, strings: &mut Strings, types: &mut Vec<u8>) {
    let mut next = FIRST_INDEX + records(&types[4..]).count() as u32;
    let number = |item: &Shared| match item {
        Shared::Path(path) => strings.intern(path),
        Shared::Id(record, _) | Shared::Type(record, _) => {
            types.bytes(&module.shared_records[record.clone()]);
            next += 1;
            next - 1
        }
    };
    let numbers: Vec<u32> = module.shared.iter().map(number).collect();
    module.resolve(&numbers);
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
    whole: Whole<'a>,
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
        let follows = about.and_then(self.whole.comdat_of);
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
                let shares = !record.is_procedure() && about.and_then(self.whole.comdat_of).is_none();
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
        function: &Function,
        code: &Code,
        parameter_sizes: &[(Range, u32)],
        strings: &mut Strings,
        report: &mut Report,
    ) {
        for part in function.ranges().iter() {
            let all = frame_data(overlapping(&function.frame, part, |rule| rule.range), code);
            report.omit_many(Omission::FrameRule, all.iter().filter(|data| data.is_none()).count() as u64);
            if all.iter().any(Option::is_some) {
                let section = self.start(Some(part.start), DEBUG_S_FRAMEDATA);
                let out = section.refer(RelocationKind::ImageOffset32, Target::Program(part.start), 0);
                all.iter()
                    .flatten()
                    .for_each(|data| data.put(out, part.start, strings.intern(&data.program), parameter_sizes));
            }
        }
    }
}
