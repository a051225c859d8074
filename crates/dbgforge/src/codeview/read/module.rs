//! One module's symbols, as a unit.

use hashbrown::HashMap;

use super::faults::Faults;
use super::globals::global_of;
use super::imports::Imports;
use super::locals::{Description, Frame, Local};
use super::locations::is_def_range;
use super::msvc::MsvcFrame;
use super::procedure::Procedure;
use super::subsections::Tables;
use super::table::size_fault;
use super::{Context, position_of};
use crate::codeview::constants::*;
use crate::codeview::record::placed_records;
use crate::codeview::record::{Record, records};
use crate::model::*;
use crate::support::bytes::u32_at;
use crate::support::fields::{Fields, words};
use crate::{Omission, Report, Rule};

pub struct Module<'a> {
    pub name: &'a str,
    /// Runs of symbols. A PDB's module has one, behind its signature.
    pub symbols: Vec<&'a [u8]>,
    pub subsections: Vec<(u32, &'a [u8])>,
    pub strings: &'a [u8],
    pub imports: Imports,
    pub reads_locals: bool,
    /// Whether the code at a position is another module's, with which the linker has folded a procedure of this one.
    pub is_folded: &'a dyn Fn(Position) -> bool,
}

/// A function has few parts that lie apart.
const MAX_PARTS: usize = 64;

/// A record whose end has not come yet.
struct Open {
    offset: usize,
    stated_end: u32,
    /// `None` for a scope that is not read, such as a dropped procedure or a thunk.
    scope: Option<ScopeId>,
}

struct ModuleReader<'a> {
    context: &'a Context,
    tables: Tables,
    faults: Faults<'a>,
    unit: Unit,
    open: Vec<Open>,
    imports: &'a Imports,
    is_folded: &'a dyn Fn(Position) -> bool,
    /// The latest, which separated code may still follow.
    procedure: Option<Procedure<'a>>,
    is_from_msvc: bool,
    is_from_llvm: bool,
    reads_locals: bool,
    inlinees: HashMap<u32, SubprogramId>,
    /// Where the procedures so far start, each with its end and subprogram.
    taken: std::collections::BTreeMap<Position, (Position, SubprogramId)>,
}

/// `None` if the module is damaged.
pub fn read_module(module: &Module, context: &Context, report: &mut Report) -> Option<Unit> {
    let mut faults = Faults { report, module: module.name, offset: 0, function: Text::default() };
    let Some(tables) = Tables::read(&module.subsections, module.strings, context, &mut faults) else {
        report.omit(Omission::DamagedUnit);
        report.lose("a unit", format_args!("module {}", module.name), "its files or lines are cut short");
        return None;
    };
    let mut reader = ModuleReader {
        context,
        tables,
        faults,
        unit: Unit { name: module.name.into(), ..Unit::default() },
        open: Vec::new(),
        procedure: None,
        imports: &module.imports,
        is_folded: module.is_folded,
        is_from_msvc: false,
        is_from_llvm: false,
        reads_locals: module.reads_locals,
        inlinees: HashMap::new(),
        taken: Default::default(),
    };
    reader.faults.offset = if context.layout.is_linked { 4 } else { 0 };
    let outcome = module.symbols.iter().try_for_each(|symbols| reader.read_run(symbols));
    if let Err(cause) = outcome.and_then(|()| reader.finish_procedure().ok_or(CUT_SHORT)) {
        let place = reader.faults.place();
        report.omit(Omission::DamagedUnit);
        report.lose("a unit", place, cause);
        return None;
    }
    Some(reader.finish())
}

const CUT_SHORT: &str = "the record is cut short";

impl<'a> ModuleReader<'a> {
    fn read_run(&mut self, symbols: &'a [u8]) -> Result<(), &'static str> {
        let start = self.faults.offset;
        let end = start + symbols.len();
        for (offset, record) in placed_records(symbols, start) {
            if let Some(cause) = size_fault(record, self.context.layout.is_linked) {
                self.faults.at_symbol(Rule::RecordSize, cause);
            }
            if self.open.len() > MAX_SCOPE_DEPTH {
                return Err("scopes nest more than 1024 deep");
            }
            self.read_symbol(record, &symbols[offset - start + record.0.len()..]).ok_or(CUT_SHORT)?;
            self.faults.offset = offset + record.0.len();
        }
        if self.faults.offset == end { Ok(()) } else { Err("its length leads past the last record") }
    }

    /// `rest` is what follows the record.
    fn read_symbol(&mut self, record: Record, rest: &'a [u8]) -> Option<()> {
        let kind = record.kind();
        let mut fields = record.fields();
        match kind {
            // A local takes those that follow it.
            _ if is_def_range(kind) => {}
            _ if record.opens_scope() => return self.open(record),
            S_END | S_INLINESITE_END | S_PROC_ID_END => self.close(),
            S_COMPILE2 | S_COMPILE3 => return self.compiler(kind, fields),
            S_BUILDINFO => self.build_information(fields.u32()?).unwrap_or_default(),
            S_FRAMEPROC => {
                if self.scope().is_some() {
                    self.procedure.as_mut()?.frame_flags = Some(fields.skip(22)?.u32()?);
                }
            }
            S_LOCAL | S_REGISTER | S_REGREL32 | S_BPREL32 => {
                return if self.reads_locals && self.scope().is_some() { self.local(record, rest) } else { Some(()) };
            }
            S_CONSTANT | S_LDATA32 | S_GDATA32 | S_LTHREAD32 | S_GTHREAD32 => self.fixed(record)?,
            // Global typedefs are read with the types.
            S_UDT => self.faults.report.omit_many(Omission::LocalTypedef, (!self.open.is_empty()).into()),
            _ if is_of_no_use_to_debugging(kind) => {}
            _ => self.faults.report.omit(Omission::UnknownRecord),
        }
        Some(())
    }

    fn compiler(&mut self, kind: u16, mut fields: Fields) -> Option<()> {
        const LINKER: u32 = 7;
        let language = fields.u32()? & 0xff;
        let version_size = if kind == S_COMPILE2 { 6 } else { 8 };
        let back_end = fields.skip(2 + version_size)?.bytes(version_size)?;
        if language == LINKER && back_end.iter().all(|&byte| byte == 0) {
            self.faults.at_symbol(Rule::LinkerVersion, "the back end's version is zero");
        }
        // LLVM multiplies its major version by 1,000.
        self.is_from_llvm = Fields(back_end).u16()? >= 1000;
        self.unit.producer = fields.text()?;
        self.is_from_msvc = self.unit.producer.starts_with("Microsoft (R)");
        self.unit.language = match language {
            0 => Language::C,
            1 => Language::Cpp,
            2 => Language::Fortran,
            3 => Language::Assembly,
            4 => Language::Pascal,
            0x0a => Language::CSharp,
            0x0d => Language::Java,
            0x15 => Language::Rust,
            0x16 => Language::Go,
            _ => Language::Other,
        };
        Some(())
    }

    /// A long one starts with a list of others.
    fn string(&self, id: u32) -> Option<Text> {
        const MAX_SUBSTRINGS: usize = 16;
        let fields_of = |id, kind| Some(self.context.ids.get(id).filter(|record| record.kind() == kind)?.fields());
        let mut fields = fields_of(id, LF_STRING_ID)?;
        let list = fields_of(fields.u32()?, LF_SUBSTR_LIST).and_then(|mut list| list.counted(4)).unwrap_or_default();
        let start = words(list).take(MAX_SUBSTRINGS).map(|id| fields_of(id, LF_STRING_ID)?.skip(4)?.text());
        start.chain([fields.text()]).collect()
    }

    fn build_information(&mut self, id: u32) -> Option<()> {
        let arguments: Vec<_> =
            words(self.context.ids.get(self.imports.resolve(id))?.fields().skip(2)?.bytes(12)?).collect();
        let directory = self.string(arguments[0])?;
        let source = self.string(arguments[2])?;
        self.unit.name = path::join(&[&directory, &source]);
        self.unit.directory = directory;
        Some(())
    }

    fn type_at(&mut self, index: u32) -> TypeId {
        self.context.types.get(self.imports.resolve(index)).unwrap_or_else(|| {
            // An object may keep its types in another file.
            if self.context.ids.size() > 0 || self.context.layout.is_linked {
                self.faults
                    .at_symbol(Rule::TypeIndex, format_args!("its type is {index:#x}, and there is no such record"));
            }
            TypeId::UNKNOWN
        })
    }

    /// A name has the spelling of Microsoft's C++, whatever the language.
    fn name(&self, text: &str) -> QualifiedName {
        QualifiedName::parse(text, Language::Cpp)
    }

    fn subprogram_with_id(&mut self, id: u32) -> Option<Subprogram> {
        let record = self
            .context
            .ids
            .get(self.imports.resolve(id))
            .filter(|id| matches!(id.kind(), LF_FUNC_ID | LF_MFUNC_ID))?;
        let mut fields = record.fields();
        let scope = fields.u32()?;
        let signature = self.type_at(fields.u32()?);
        let leaf = fields.text()?;
        let scope = match record.kind() {
            LF_FUNC_ID => self.string(scope),
            _ => self
                .context
                .types
                .get(scope)
                .and_then(|class| Some(self.context.types.table[class].name()?.full().into())),
        };
        let name = scope.map_or_else(|| self.name(&leaf), |scope| QualifiedName::new(&scope, &leaf, Language::Cpp));
        Some(Subprogram { signature, ..Subprogram::named(name) })
    }

    fn scope(&self) -> Option<ScopeId> {
        self.open.last()?.scope
    }

    fn open(&mut self, record: Record) -> Option<()> {
        let kind = record.kind();
        let mut fields = record.fields();
        let stated_parent = fields.u32()?;
        let stated_end = fields.u32()?;
        let parent = self.open.last().map_or(0, |parent| parent.offset);
        if self.context.layout.is_linked && stated_parent as usize != parent && kind != S_SEPCODE {
            self.faults
                .at_symbol(Rule::ScopeLinks, format_args!("its parent is at {parent:#x}, not {stated_parent:#x}"));
        }
        let scope = match (kind, self.scope()) {
            _ if record.is_procedure() && self.open.is_empty() => self.procedure(kind, fields)?,
            (S_SEPCODE, _) if self.open.is_empty() => self.separated_code(fields)?,
            (S_BLOCK32, Some(parent)) => {
                let length = fields.u32()?;
                let start = self.context.position(&mut fields)?;
                let range = start.map(|start| Range::new(start, start.plus(length.into())));
                Some(self.procedure.as_mut()?.add_block(parent, range))
            }
            (S_INLINESITE | S_INLINESITE2, Some(parent)) => Some(self.site(kind, fields, parent)?),
            (S_BLOCK32 | S_INLINESITE | S_INLINESITE2 | S_THUNK32, _) => None,
            _ => {
                self.faults.report.omit(Omission::UnknownRecord);
                None
            }
        };
        self.open.push(Open { offset: self.faults.offset, stated_end, scope });
        Some(())
    }

    fn procedure(&mut self, kind: u16, mut fields: Fields) -> Option<Option<ScopeId>> {
        const HAS_DEF_RANGES: u8 = 0x80;
        self.finish_procedure()?;
        let length = fields.skip(4)?.u32()?;
        let prologue = fields.u32()?;
        let index = fields.skip(4)?.u32()?;
        let start = self.context.position(&mut fields)?;
        let flags = fields.u8()?;
        let name = fields.text()?;
        let range = match start {
            Some(start) if length > 0 => Range::new(start, start.plus(length.into())),
            _ => {
                self.faults.report.omit(Omission::DroppedFunction);
                return Some(None);
            }
        };
        if !self.take(range, SubprogramId::new(self.unit.subprograms.len())) {
            return Some(None);
        }
        self.faults.function = name.clone();
        let has_id = matches!(kind, S_GPROC32_ID | S_LPROC32_ID);
        if has_id && self.context.layout.is_linked {
            self.faults.at_symbol(Rule::ProcedureKind, "it is of the kind that only objects have");
        }
        let signature = if has_id {
            self.subprogram_with_id(index).map(|known| known.signature)
        } else {
            Some(self.type_at(index))
        };
        self.unit.subprograms.push(Subprogram {
            signature: signature.unwrap_or(TypeId::UNKNOWN),
            is_external: matches!(kind, S_GPROC32 | S_GPROC32_ID),
            ..Subprogram::named(self.name(&name))
        });
        let mut procedure =
            Procedure::new(SubprogramId::new(self.unit.subprograms.len() - 1), range, &self.tables.lines);
        procedure.function.prologue_end = range.start.plus(prologue.min(length).into());
        procedure.has_def_ranges = flags & HAS_DEF_RANGES != 0;
        self.procedure = Some(procedure);
        Some(Some(ScopeId::default()))
    }

    /// Says whether no other procedure has the code.
    fn take(&mut self, range: Range, subprogram: SubprogramId) -> bool {
        let is_taken = self.taken.range(..range.end).next_back().is_some_and(|(_, &(end, _))| end > range.start);
        if is_taken || (self.is_folded)(range.start) {
            self.faults.report.omit(Omission::FoldedFunction);
            return false;
        }
        self.taken.insert(range.start, (range.end, subprogram));
        true
    }

    /// It is a part of the procedure before it, or else a function of its own with its parent's name.
    fn separated_code(&mut self, mut fields: Fields) -> Option<Option<ScopeId>> {
        let length = fields.u32()?;
        let [offset, parent_offset] = [fields.skip(4)?.u32()?, fields.u32()?];
        let start = position_of(&self.context.layout, fields.u16()?, offset);
        let parent = position_of(&self.context.layout, fields.u16()?, parent_offset);
        let owner =
            parent.and_then(|parent| self.taken.range(..=parent).next_back().filter(|(_, known)| parent < known.0));
        let (Some(start), Some((_, &(_, subprogram)))) = (start, owner) else {
            self.faults.report.omit(Omission::DroppedFunction);
            return Some(None);
        };
        let range = Range::new(start, start.plus(length.into()));
        if range.is_empty() || !self.take(range, subprogram) {
            return Some(None);
        }
        match &mut self.procedure {
            Some(last)
                if last.function.subprogram == subprogram && last.function.ranges().iter().count() < MAX_PARTS =>
            {
                last.add_part(range, &self.tables.lines)
            }
            _ => {
                self.finish_procedure()?;
                self.procedure = Some(Procedure::new(subprogram, range, &self.tables.lines));
            }
        }
        Some(Some(ScopeId::default()))
    }

    fn site(&mut self, kind: u16, mut fields: Fields, parent: ScopeId) -> Option<ScopeId> {
        let id = fields.u32()?;
        fields.skip(if kind == S_INLINESITE2 { 4 } else { 0 })?;
        let first_line = self.tables.inlinees.get(&id).or(self.tables.inlinees.get(&self.imports.resolve(id))).copied();
        if !self.inlinees.contains_key(&id) {
            let mut callee = self.subprogram_with_id(id).unwrap_or_else(|| {
                if self.context.ids.size() > 0 || self.context.layout.is_linked {
                    self.faults
                        .at_symbol(Rule::TypeIndex, format_args!("it inlines {id:#x}, which is no function's id"));
                }
                Subprogram::named(self.name("<unknown>"))
            });
            match first_line {
                Some((file, line)) => callee.declared_at = self.tables.source_line(file, line, 0, &mut self.faults),
                None => {
                    let cause = format!("the module gives no first line for the inlined {}", callee.name.full());
                    self.faults.at_symbol(Rule::InlineeLine, cause);
                }
            }
            self.inlinees.insert(id, SubprogramId::new(self.unit.subprograms.len()));
            self.unit.subprograms.push(callee);
        }
        let procedure = self.procedure.as_mut()?;
        let rows = self.tables.annotated(fields, procedure.range.start, first_line, &mut self.faults)?;
        Some(procedure.add_site(parent, self.inlinees[&id], &rows))
    }

    fn close(&mut self) {
        let Some(open) = self.open.pop() else { return self.faults.at_symbol(Rule::ScopeLinks, "it ends no scope") };
        if self.context.layout.is_linked && open.stated_end as usize != self.faults.offset {
            let cause =
                format_args!("it ends the scope at {:#x}, which names {:#x} as its end", open.offset, open.stated_end);
            self.faults.at_symbol(Rule::ScopeLinks, cause);
        }
    }

    /// `None` if a def-range is cut short.
    fn finish_procedure(&mut self) -> Option<()> {
        let Some(mut procedure) = self.procedure.take() else { return Some(()) };
        let offset = self.faults.offset;
        let function = &mut procedure.function;
        let code = function.ranges().clone();
        let mut virtual_frames = Vec::new();
        for range in code.iter() {
            let records = overlapping(&self.context.frame_data, range, |(rule, _)| rule.range);
            virtual_frames.extend(records.iter().filter_map(|(rule, it)| rule.range.intersect(range).zip(*it)));
            let rules = records.iter().map(|(rule, _)| rule);
            function.frame.extend(
                rules.filter_map(|rule| Some(FrameRule { range: rule.range.intersect(range)?, ..rule.clone() })),
            );
        }
        join_equal_neighbours(&mut virtual_frames);
        let &mut Self { context, is_from_msvc, is_from_llvm, .. } = self;
        let frame = Frame { context, code, virtual_frames, flags: procedure.frame_flags, is_from_msvc, is_from_llvm };
        let locals = std::mem::take(&mut procedure.locals);
        if self.is_from_msvc && !locals.is_empty() {
            let signature = self.unit.subprograms[function.subprogram.index()].signature;
            let frame = MsvcFrame::new(frame, function, signature, procedure.has_def_ranges);
            frame.add_locals(locals, &mut function.scopes, &mut self.faults)?;
        } else {
            frame.add_locals(locals, &mut function.scopes, &mut self.faults)?;
        }
        self.faults.offset = offset;
        if procedure.has_overlapping_blocks() {
            self.faults.at_symbol(Rule::HiddenBlock, "two blocks of one scope share code");
        }
        let (function, has_grown) = procedure.finish();
        if has_grown {
            self.faults.at_symbol(Rule::RangeOutsideScope, STICKS_OUT);
        }
        self.unit.functions.push(function);
        self.faults.function.clear();
        Some(())
    }

    fn local(&mut self, record: Record, rest: &'a [u8]) -> Option<()> {
        const PARAMETER: u16 = 1;
        const AGGREGATE: u16 = 8;
        /// A global's or a static's copy in a register.
        const ENREGISTERED: u16 = 0x600;
        const EBP: u16 = 22;
        let kind = record.kind();
        let mut fields = record.fields();
        let offset = if matches!(kind, S_REGREL32 | S_BPREL32) { fields.i32()? } else { 0 };
        let ty = self.type_at(fields.u32()?);
        let flags_or_register = if kind == S_BPREL32 { EBP } else { fields.u16()? };
        let description = match kind {
            S_LOCAL if flags_or_register & ENREGISTERED != 0 => return Some(()),
            S_LOCAL => {
                let length = records(rest).take_while(|it| is_def_range(it.kind())).map(|it| it.0.len()).sum();
                Description::Ranged { records: &rest[..length], is_split: flags_or_register & AGGREGATE != 0 }
            }
            S_REGISTER => Description::InRegister(flags_or_register),
            _ => Description::InSlot(flags_or_register, offset),
        };
        let is_parameter = kind == S_LOCAL && flags_or_register & PARAMETER != 0;
        self.add_local(Variable { name: fields.text()?, ty, is_parameter, locations: Vec::new() }, description, record)
    }

    fn add_local(&mut self, variable: Variable, description: Description<'a>, record: Record) -> Option<()> {
        let local = Local { scope: self.scope()?, variable, description, offset: self.faults.offset + record.0.len() };
        self.procedure.as_mut()?.locals.push(local);
        Some(())
    }

    fn fixed(&mut self, record: Record) -> Option<()> {
        let ty = self.type_at(u32_at(record.0, 4)?);
        match global_of(record, self.context, Language::Cpp).map(|global| Global { ty, ..global }) {
            // Microsoft's compiler marks tables among the code so.
            _ if record.symbol_name().is_empty() => {}
            None => self.faults.report.omit(Omission::UnplacedGlobal),
            Some(global) if self.open.is_empty() => self.unit.globals.push(global),
            Some(Global { name, ty, location, .. }) => {
                // LLVM makes a constant of a variable that has a known value anywhere, or only in a part.
                let types = &self.context.types.table;
                let is_certain = !(self.is_from_llvm && record.is_constant())
                    || (matches!(types[ty], Type::Qualified(Qualifier::Const, _)) && types.is_scalar(ty));
                self.faults.report.omit_many(Omission::UncertainLocation, (!is_certain).into());
                let locations = if is_certain { vec![(Range::ALL, location)] } else { Vec::new() };
                self.add_local(
                    Variable { name: name.full().into(), ty, is_parameter: false, locations },
                    Description::Fixed,
                    record,
                );
            }
        }
        Some(())
    }

    fn finish(mut self) -> Unit {
        if !self.open.is_empty() {
            self.faults.at_symbol(Rule::ScopeLinks, "the symbols end inside a scope");
        }
        let Self { mut unit, tables, context, is_folded, .. } = self;
        unit.functions.sort_by_key(|function| function.entry);
        let described: RangeSet = unit.functions.iter().flat_map(|function| function.ranges().iter()).collect();
        let own_lines = tables.lines.iter().filter(|(row, _)| !is_folded(row.start));
        let rest = own_lines.flat_map(|&(row, line)| described.gaps(row).map(move |row| (row, line)));
        let rest: Vec<_> = rest.collect();
        let count = unit.functions.len();
        for rows in rest.chunk_by(|a, b| a.0.end == b.0.start) {
            let range = Range::new(rows[0].0.start, rows[rows.len() - 1].0.end);
            let before =
                unit.functions[..count].partition_point(|function| function.entry < range.start).checked_sub(1);
            // Lines go on over the padding behind a function; other code with lines is an assembler's.
            let owner = before.filter(|&before| unit.functions[before].ranges().hull().end == range.start);
            let owner = owner.unwrap_or_else(|| {
                let symbol = context.symbols.binary_search_by_key(&range.start, |symbol| symbol.position).ok();
                let name =
                    Symbol::name_of_code(symbol.map(|symbol| &context.symbols[symbol]), range.start, &context.layout);
                unit.functions.push(Function::bare(SubprogramId::new(unit.subprograms.len()), range));
                unit.subprograms.push(Subprogram::named(name));
                unit.functions.len() - 1
            });
            unit.functions[owner].lines.extend(rows);
        }
        unit.functions.sort_by_key(|function| function.entry);
        Unit { files: tables.files, ..unit }
    }
}
