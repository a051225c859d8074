//! One module's symbols, as a unit.

use hashbrown::HashMap;

use super::Context;
use super::faults::Faults;
use super::globals::global_of;
use super::locations::{Locator, Places, is_def_range};
use super::procedure::Procedure;
use super::subsections::Tables;
use super::table::{placed_records, size_fault};
use crate::codeview::constants::*;
use crate::codeview::record::Record;
use crate::model::*;
use crate::support::bytes::u32_at;
use crate::support::fields::{Fields, words};
use crate::target::Architecture;
use crate::{Omission, Report, Rule};

pub struct Module<'a> {
    pub name: &'a str,
    /// Runs of symbols. A PDB's module has one, behind its signature.
    pub symbols: Vec<&'a [u8]>,
    pub subsections: Vec<(u32, &'a [u8])>,
    pub strings: &'a [u8],
}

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
    procedure: Option<Procedure>,
    /// The local whose def-ranges follow.
    local: Option<(Variable, Places)>,
    inlinees: HashMap<u32, SubprogramId>,
    /// Where the procedures so far start, and end.
    taken: std::collections::BTreeMap<Position, Position>,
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
        local: None,
        inlinees: HashMap::new(),
        taken: Default::default(),
    };
    reader.faults.offset = if context.layout.is_linked { 4 } else { 0 };
    if let Err(cause) = module.symbols.iter().try_for_each(|symbols| reader.read_run(symbols)) {
        let place = reader.faults.place();
        report.omit(Omission::DamagedUnit);
        report.lose("a unit", place, cause);
        return None;
    }
    Some(reader.finish())
}

impl ModuleReader<'_> {
    fn read_run(&mut self, symbols: &[u8]) -> Result<(), &'static str> {
        let end = self.faults.offset + symbols.len();
        for (offset, record) in placed_records(symbols, self.faults.offset) {
            if let Some(cause) = size_fault(record, self.context.layout.is_linked) {
                self.faults.at_symbol(Rule::RecordSize, cause);
            }
            if self.open.len() > MAX_SCOPE_DEPTH {
                return Err("scopes nest more than 1024 deep");
            }
            self.read_symbol(record).ok_or("the record is cut short")?;
            self.faults.offset = offset + record.0.len();
        }
        if self.faults.offset == end { Ok(()) } else { Err("its length leads past the last record") }
    }

    fn read_symbol(&mut self, record: Record) -> Option<()> {
        let kind = record.kind();
        let mut fields = record.fields();
        if is_def_range(kind) {
            let Some((variable, places)) = &mut self.local else { return Some(()) };
            let &Procedure { frame_flags, range: code, .. } = self.procedure.as_ref()?;
            return Locator { context: self.context, code, frame_flags, variable }.add(
                record,
                places,
                &mut self.faults,
            );
        }
        self.finish_local();
        match kind {
            _ if record.opens_scope() => return self.open(record),
            S_END | S_INLINESITE_END | S_PROC_ID_END => self.close(),
            S_COMPILE3 => return self.compiler(fields),
            S_BUILDINFO => self.build_information(fields.u32()?).unwrap_or_default(),
            S_FRAMEPROC => {
                let flags = fields.skip(22)?.u32()?;
                self.procedure.iter_mut().for_each(|procedure| procedure.frame_flags = Some(flags));
            }
            S_LOCAL | S_REGISTER | S_REGREL32 | S_BPREL32 => {
                return if self.scope().is_some() { self.local(kind, fields) } else { Some(()) };
            }
            S_CONSTANT | S_LDATA32 | S_GDATA32 | S_LTHREAD32 | S_GTHREAD32 => self.fixed(record)?,
            // Global typedefs are read with the types.
            S_UDT => self.faults.report.omit_many(Omission::LocalTypedef, (!self.open.is_empty()).into()),
            _ if OF_NO_USE_TO_DEBUGGING.contains(&kind) => {}
            _ => self.faults.report.omit(Omission::UnknownRecord),
        }
        Some(())
    }

    fn compiler(&mut self, mut fields: Fields) -> Option<()> {
        const LINKER: u32 = 7;
        let language = fields.u32()? & 0xff;
        let back_end = fields.skip(10)?.bytes(8)?;
        if language == LINKER && back_end == [0; 8] {
            self.faults.at_symbol(Rule::LinkerVersion, "the back end's version is zero");
        }
        self.unit.producer = fields.text()?;
        self.unit.language = match language {
            0 => Language::C,
            1 => Language::Cpp,
            2 => Language::Fortran,
            3 => Language::Assembly,
            4 => Language::Pascal,
            0x15 => Language::Rust,
            0x16 => Language::Go,
            _ => Language::Other,
        };
        Some(())
    }

    fn string(&self, id: u32) -> Option<Text> {
        self.context.ids.get(id).filter(|record| record.kind() == LF_STRING_ID)?.fields().skip(4)?.text()
    }

    fn build_information(&mut self, id: u32) -> Option<()> {
        let arguments: Vec<_> = words(self.context.ids.get(id)?.fields().skip(2)?.bytes(12)?).collect();
        let directory = self.string(arguments[0])?;
        let source = self.string(arguments[2])?;
        self.unit.name = path::join(&[&directory, &source]);
        self.unit.directory = directory;
        Some(())
    }

    fn type_at(&mut self, index: u32) -> TypeId {
        self.context.types.get(index).unwrap_or_else(|| {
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
        let record = self.context.ids.get(id).filter(|id| matches!(id.kind(), LF_FUNC_ID | LF_MFUNC_ID))?;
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
            (S_BLOCK32, Some(parent)) => {
                let length = fields.u32()?;
                let start = self.context.position(&mut fields)?;
                let range = start.map(|start| Range::new(start, start.plus(length.into())));
                Some(self.procedure.as_mut()?.add_block(parent, range))
            }
            (S_INLINESITE | S_INLINESITE2, Some(parent)) => Some(self.site(kind, fields, parent)?),
            (S_BLOCK32 | S_INLINESITE | S_THUNK32, _) => None,
            _ => {
                self.faults.report.omit(Omission::UnknownRecord);
                None
            }
        };
        self.open.push(Open { offset: self.faults.offset, stated_end, scope });
        Some(())
    }

    fn procedure(&mut self, kind: u16, mut fields: Fields) -> Option<Option<ScopeId>> {
        let length = fields.skip(4)?.u32()?;
        let prologue = fields.u32()?;
        let index = fields.skip(4)?.u32()?;
        let start = self.context.position(&mut fields)?;
        let name = fields.skip(1)?.text()?;
        let range = match start {
            Some(start) if length > 0 => Range::new(start, start.plus(length.into())),
            _ => {
                self.faults.report.omit(Omission::DroppedFunction);
                return Some(None);
            }
        };
        if self.taken.range(..range.end).next_back().is_some_and(|(_, &end)| end > range.start) {
            self.faults.report.omit(Omission::FoldedFunction);
            return Some(None);
        }
        self.taken.insert(range.start, range.end);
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
        let rules = overlapping(&self.context.frames, range, |(rule, _)| rule.range).iter().map(|(rule, _)| rule);
        procedure.function.frame =
            rules.filter_map(|rule| Some(FrameRule { range: rule.range.intersect(range)?, ..rule.clone() })).collect();
        self.procedure = Some(procedure);
        Some(Some(ScopeId::default()))
    }

    fn site(&mut self, kind: u16, mut fields: Fields, parent: ScopeId) -> Option<ScopeId> {
        let id = fields.u32()?;
        fields.skip(if kind == S_INLINESITE2 { 4 } else { 0 })?;
        let first_line = self.tables.inlinees.get(&id).copied();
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
                    let cause = format_args!("the module gives no first line for the inlined {}", callee.name.full());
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
        if let Some(procedure) = self.procedure.take_if(|_| self.open.is_empty()) {
            if procedure.has_overlapping_blocks() {
                self.faults.at_symbol(Rule::HiddenBlock, "two blocks of one scope share code");
            }
            let (function, has_grown) = procedure.finish();
            if has_grown {
                self.faults.at_symbol(Rule::RangeOutsideScope, STICKS_OUT);
            }
            self.unit.functions.push(function);
            self.faults.function.clear();
        }
    }

    fn local(&mut self, kind: u16, mut fields: Fields) -> Option<()> {
        const PARAMETER: u16 = 1;
        const EBP: u16 = 22;
        let has_offset = matches!(kind, S_REGREL32 | S_BPREL32);
        let offset = if has_offset { fields.i32()? } else { 0 };
        let ty = self.type_at(fields.u32()?);
        let flags_or_register = if kind == S_BPREL32 { EBP } else { fields.u16()? };
        let is_parameter = kind == S_LOCAL && flags_or_register & PARAMETER != 0;
        let mut variable = Variable { name: fields.text()?, ty, is_parameter, locations: Vec::new() };
        let locator = Locator {
            context: self.context,
            code: self.procedure.as_ref()?.range,
            frame_flags: None,
            variable: &variable,
        };
        let location = match kind {
            S_LOCAL => {
                self.local = Some((variable, Places::default()));
                return Some(());
            }
            S_REGISTER => locator.register(flags_or_register, None, &mut self.faults).map(|found| found.0),
            _ => locator.address(flags_or_register, offset).map(Location::Memory),
        };
        let location = location.map_err(|reason| self.faults.report.omit(reason)).ok();
        variable.locations = location.map_or_else(Vec::new, |location| locator.resolve(Range::ALL, &location));
        self.add_variable(variable)
    }

    fn finish_local(&mut self) {
        let Some((mut variable, places)) = self.local.take() else { return };
        variable.locations = places.finish();
        variable.locations.shrink_to_fit();
        if let Some(size) = self.context.types.table.size(variable.ty).filter(|size| !matches!(size, 1 | 2 | 4 | 8))
            && variable.is_parameter
            && !variable.locations.is_empty()
            && self.context.layout.architecture == Architecture::X64
        {
            self.faults
                .at_symbol(Rule::ParameterSize, format_args!("the parameter {} has {size} bytes", variable.name));
        }
        self.add_variable(variable);
    }

    fn add_variable(&mut self, variable: Variable) -> Option<()> {
        let scope = self.scope()?;
        self.procedure.as_mut()?.function.scopes[scope.index()].variables.push(variable);
        Some(())
    }

    fn fixed(&mut self, record: Record) -> Option<()> {
        self.type_at(u32_at(record.0, 4)?);
        match global_of(record, self.context, Language::Cpp) {
            None => self.faults.report.omit(Omission::UnplacedGlobal),
            Some(global) if self.open.is_empty() => self.unit.globals.push(global),
            Some(Global { name, ty, location, .. }) => {
                let locations = vec![(Range::ALL, location)];
                self.add_variable(Variable { name: name.full().into(), ty, is_parameter: false, locations });
            }
        }
        Some(())
    }

    fn finish(mut self) -> Unit {
        if !self.open.is_empty() {
            self.finish_local();
            self.faults.at_symbol(Rule::ScopeLinks, "the symbols end inside a scope");
        }
        let Self { mut unit, tables, context, .. } = self;
        unit.functions.sort_by_key(|function| function.entry);
        let described: RangeSet = unit.functions.iter().flat_map(|function| function.ranges().iter()).collect();
        let rest = tables.lines.iter().flat_map(|&(row, line)| described.gaps(row).map(move |row| (row, line)));
        let (rest, count): (Vec<_>, _) = (rest.collect(), unit.functions.len());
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
