//! The CodeView of a COFF object.

use std::borrow::Cow;

use bytes::Bytes;

use super::{
    Context, Imports, Module, RecordTable, Types, frame_rules, framed_functions, read_module, split_subsections,
    typedef_of,
};
use crate::codeview::constants::*;
use crate::codeview::record::{FIRST_INDEX, Record, SIGNATURE, placed_records, records};
use crate::container::Binary;
use crate::error::Fault;
use crate::model::{Position, Range, Text, TypeTable, Unit};
use crate::program::{Needs, Program, Source};
use crate::support::bytes::{u16_at, u32_at};
use crate::support::fields::Fields;
use crate::unwind::{Code, Frames};
use crate::{Report, Rule};

pub struct ObjectReader {
    context: Context,
    name: String,
    subsections: Vec<(u32, Bytes)>,
}

fn behind_signature(section: &Bytes) -> Option<Bytes> {
    section.starts_with(&SIGNATURE.to_le_bytes()).then(|| section.slice(4..))
}

/// The code of an object's procedures, thunks and separated blocks, as far as they can be read.
pub fn described_code(binary: &Binary) -> Vec<Range> {
    let extent = |record: Record| {
        let (length, address) = match record.kind() {
            S_THUNK32 => (u16_at(record.0, 22)?.into(), 16),
            S_SEPCODE => (u32_at(record.0, 12)?, 20),
            _ if record.is_procedure() => (u32_at(record.0, 16)?, 32),
            _ => return None,
        };
        let start = Position(u32_at(record.0, address)?.into());
        Some(Range::new(start, start.plus(length.into())))
    };
    let subsections = binary.codeview_symbols.iter().filter_map(|section| split_subsections(section.get(4..)?).ok());
    let symbols = subsections.flatten().filter(|part| part.0 == DEBUG_S_SYMBOLS);
    symbols.flat_map(|part| records(part.1)).filter_map(extent).collect()
}

/// The types and ids of the PDB in which an object that was built with `/Zi` has them.
pub struct TypeServer {
    pub types: RecordTable,
    pub ids: RecordTable,
}

/// The GUID and path of that PDB.
pub fn type_server_of(binary: &Binary) -> Option<([u8; 16], Text)> {
    let record = records(binary.codeview_types.first()?.get(4..)?).next().filter(|it| it.kind() == LF_TYPESERVER2)?;
    let mut fields = record.fields();
    Some((fields.array()?, fields.skip(4)?.text()?))
}

impl ObjectReader {
    pub fn new(binary: &Binary, name: String, server: Option<TypeServer>, report: &mut Report) -> Result<Self, Fault> {
        let too_old = || Fault::malformed("has CodeView of an unknown version");
        let mut subsections = Vec::new();
        for (number, section) in (1..).zip(&binary.codeview_symbols).filter(|(_, section)| !section.is_empty()) {
            let section = behind_signature(section).ok_or_else(too_old)?;
            let place = format!(".debug$S number {number}");
            let cut =
                |offset| Fault::damaged(format_args!("{place}: the subsection at {:#x} is cut short", offset + 4));
            for (kind, contents) in split_subsections(&section).map_err(cut)? {
                if contents.is_empty() {
                    report.find(Rule::EmptySubsection, &place, format_args!("a subsection of kind {kind:#x} is empty"));
                }
                subsections.push((kind, section.slice_ref(contents)));
            }
        }
        let records = binary.codeview_types.first().map(|types| behind_signature(types).ok_or_else(too_old));
        let mut ids = RecordTable::new(records.transpose()?.unwrap_or_default(), "type", report);
        match ids.get(FIRST_INDEX).map(Record::kind) {
            Some(LF_TYPESERVER2) => ids = RecordTable::default(),
            Some(LF_PRECOMP) => {
                report.warn("its types go on from those of a precompiled header (/Yu), and are not read".to_owned());
                ids = RecordTable::default();
            }
            _ => {}
        }
        let TypeServer { types, ids } = server.unwrap_or(TypeServer { types: ids.clone(), ids });
        let of_kind = |kind| subsections.iter().filter(move |part| part.0 == kind).map(|part| &part.1[..]);
        let mut typedefs = Vec::new();
        let mut depth = 0usize;
        for (_, record) in of_kind(DEBUG_S_SYMBOLS).flat_map(|symbols| placed_records(symbols, 0)) {
            let closes = matches!(record.kind(), S_END | S_INLINESITE_END | S_PROC_ID_END);
            depth = (depth + usize::from(record.opens_scope())).saturating_sub(closes.into());
            if depth == 0 {
                typedefs.extend(typedef_of(record));
            }
        }
        let types = Types::read(&types, &typedefs, binary.layout.architecture.pointer_size(), &binary.symbols, report);
        let code = Code::of(binary);
        let strings = of_kind(DEBUG_S_STRINGTABLE).next().unwrap_or_default();
        let mut frames = Vec::new();
        let mut functions = Vec::new();
        for mut fields in of_kind(DEBUG_S_FRAMEDATA).map(Fields) {
            let origin = fields.u32().unwrap_or(0);
            frames.extend(frame_rules(fields.0, origin.into(), strings, &code, report));
            functions.extend(framed_functions(fields.0, origin.into()));
        }
        frames.sort_by_key(|(rule, _)| rule.range);
        frames.dedup_by(|next, kept| next.0.range.start < kept.0.range.end);
        let context = Context {
            layout: binary.layout.clone(),
            symbols: binary.symbols.clone(),
            types,
            ids,
            code,
            unwind_tables: Frames::of_runtime_functions(binary),
            frame_data: frames,
            framed_functions: functions,
        };
        Ok(Self { context, name, subsections })
    }

    pub fn into_program(self) -> Program<'static> {
        let frames = self.context.to_frames();
        Program { frames, ..Program::new(self.context.layout.clone(), self.context.symbols.clone(), self) }
    }
}

impl Source for ObjectReader {
    fn types(&self) -> &TypeTable {
        &self.context.types.table
    }

    fn unit_count(&self) -> usize {
        1
    }

    fn unit(&self, _: usize, _: Needs, report: &mut Report) -> Option<Cow<'_, Unit>> {
        let subsections: Vec<_> = self.subsections.iter().map(|(kind, contents)| (*kind, &contents[..])).collect();
        let of_kind = |kind| subsections.iter().filter(move |part| part.0 == kind).map(|part| part.1);
        let symbols = of_kind(DEBUG_S_SYMBOLS).collect();
        let strings = of_kind(DEBUG_S_STRINGTABLE).next();
        let module = Module {
            reads_locals: true,
            name: &self.name,
            symbols,
            strings: strings.unwrap_or_default(),
            subsections,
            imports: Imports::default(),
            is_folded: &|_| false,
        };
        read_module(&module, &self.context, report).map(Cow::Owned)
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        vec![(Range::ALL, 0)]
    }

    fn lint(&self, report: &mut Report) {
        self.context.types.lint(&self.context.symbols, report);
    }
}
