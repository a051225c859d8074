//! One unit as a module: its symbols, then its subsections of lines.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use super::adapt::adapt;
use super::constants::Constants;
use super::derived::named_class;
use super::frame_data::{FrameData, caller_popped_bytes, frame_data};
use super::globals::put_fixed;
use super::lines::MAX_LINE;
use super::placement::Placements;
use super::primitives::simple;
use super::procedure::{Buffers, write_function};
use super::shadowing::{MAX_SHADOWED, WeakGlobal, shadow_globals, weak_globals};
use super::{Context, NEEDS};
use crate::codeview::constants::*;
use crate::codeview::record::{OWN_PRODUCER, PutField, SIGNATURE, put_symbol, put_type};
use crate::model::*;
use crate::program::Source;
use crate::support::bytes::{Put, set_u32};
use crate::support::fingerprint::Fingerprint;
use crate::target::Architecture;
use crate::{Item, Omission, Report};

/// Something that all modules share, whose number is known only once the module takes its turn.
pub enum Shared {
    Path(Text),
    /// A record of [`Module::shared_records`] for the stream of ids.
    Id(std::ops::Range<usize>, Fingerprint),
    /// One for the stream of types. It may hold the number of an earlier item, at an offset.
    Type(std::ops::Range<usize>, Fingerprint, Option<(u8, u32)>),
}

#[derive(Default)]
pub struct Module {
    pub name: Text,
    pub symbols: Vec<u8>,
    pub subsections: Vec<u8>,
    /// Symbols for the globals. References to procedures still lack the module's number.
    pub globals: Vec<u8>,
    /// Of the units that have code. Another unit's global of such a name must not be found.
    pub weak_globals: Vec<WeakGlobal>,
    pub code: Vec<Range>,
    /// On x86: the code of functions whose callers remove the arguments, and the size of those.
    pub parameter_sizes: Vec<(Range, u32)>,
    /// In an object for x86: the start of each part of a function, and its frame data.
    pub frame_data: Vec<(Position, Vec<Option<FrameData>>)>,
    pub shared: Vec<Shared>,
    pub shared_records: Vec<u8>,
    /// Offsets that take the number of an item of `shared`, in `symbols`, `subsections` and `globals`.
    fixups: [Vec<(u32, u32)>; 3],
}

impl Module {
    /// Fills in the number of each item of `shared`, which `number_of` gives in their order. It also gets their records.
    pub fn resolve<E>(&mut self, mut number_of: impl FnMut(&Shared, &[u8]) -> Result<u32, E>) -> Result<(), E> {
        let mut numbers = Vec::with_capacity(self.shared.len());
        for item in &self.shared {
            let record = match item {
                Shared::Path(_) => &mut [][..],
                Shared::Id(record, _) | Shared::Type(record, ..) => &mut self.shared_records[record.clone()],
            };
            if let &Shared::Type(_, _, Some((at, earlier))) = item {
                set_u32(record, at.into(), numbers[earlier as usize]);
            }
            numbers.push(number_of(item, record)?);
        }
        for (bytes, fixups) in
            [&mut self.symbols, &mut self.subsections, &mut self.globals].into_iter().zip(&self.fixups)
        {
            fixups.iter().for_each(|&(at, item)| set_u32(bytes, at as usize, numbers[item as usize]));
        }
        Ok(())
    }

    fn start(name: &str, language: u32, producer: &str, architecture: Architecture) -> Self {
        let machine = match architecture {
            Architecture::X86 => 0x07,
            Architecture::X64 => 0xd0,
            _ => 0xf6,
        };
        let mut module = Module { name: name.into(), ..Module::default() };
        put_symbol(module.symbols.u32(SIGNATURE), S_OBJNAME, |out| out.u32(0).name(name));
        // WinDbg hides locals if the back end's version is zero.
        const VERSION: [u16; 4] = [14, 11, 25019, 0];
        put_symbol(&mut module.symbols, S_COMPILE3, |out| {
            VERSION.into_iter().chain(VERSION).fold(out.u32(language).u16(machine), Put::u16).name(producer)
        });
        module
    }

    pub(super) fn add_subsection(&mut self, kind: u32, contents: impl FnOnce(&mut Self)) {
        let start = self.subsections.u32(kind).u32(0).len();
        contents(self);
        let length = self.subsections.len() - start;
        set_u32(self.subsections.align(4), start - 4, length as u32);
    }

    /// Says that the symbols take the number of `item` at offset `at`.
    pub(super) fn refer(&mut self, at: usize, item: u32) {
        self.fixups[0].push((at as u32, item));
    }

    fn put_in_subsection(&mut self, item: u32) -> &mut Vec<u8> {
        self.fixups[1].push((self.subsections.len() as u32, item));
        self.subsections.u32(0)
    }
}

pub fn linker_module(architecture: Architecture) -> Module {
    const LINKER: u32 = 7;
    Module::start("* Linker *", LINKER, &[OWN_PRODUCER, env!("CARGO_PKG_VERSION")].concat(), architecture)
}

/// An inlined function: its item of [`Module::shared`], and the line that its sites count from.
#[derive(Clone, Copy)]
pub(super) struct Inlinee {
    pub item: u32,
    /// The offset of its file's entry, and the line.
    pub first_line: (u32, u32),
}

/// Memory that serves the modules of one program in turn.
#[derive(Default)]
pub struct Scratch {
    pub(super) placements: Placements,
    pub(super) buffers: Buffers,
    pub(super) constants: Constants,
}

/// Writes the functions of one or more units as they come. The module has the name of the first.
pub struct ModuleWriter<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) out: Module,
    pub report: Report,
    pub(super) scratch: &'a mut Scratch,
    /// Of the current unit.
    pub(super) global_names: HashSet<Text>,
    /// The names of the current unit's weak statics that an external variable has too.
    shadowed_externals: Option<Vec<Text>>,
    is_in_unit: bool,
    /// The entries among the checksums: each one's item of [`Module::shared`], and its MD5.
    entries: Vec<(u32, Option<[u8; 16]>)>,
    entries_size: u32,
    entry_offsets: HashMap<Text, u32>,
    /// For each file of the current unit, the offset of its entry.
    pub(super) file_offsets: Vec<u32>,
    items: HashMap<Fingerprint, u32>,
    /// Of the current unit.
    by_subprogram: Vec<Option<Inlinee>>,
    /// The file's offset and the line, indexed as `out.shared` is.
    first_lines: Vec<Option<(u32, u32)>>,
    /// Each inlinee's item, with the offset of each file that its sites change to.
    extra_files: BTreeSet<(u32, u32)>,
}

impl<'a> ModuleWriter<'a> {
    pub fn new(context: &'a Context<'a>, scratch: &'a mut Scratch, report: Report) -> Self {
        Self {
            context,
            out: Module::default(),
            report,
            scratch,
            global_names: HashSet::new(),
            shadowed_externals: None,
            is_in_unit: false,
            entries: Vec::new(),
            entries_size: 0,
            entry_offsets: HashMap::new(),
            file_offsets: Vec::new(),
            items: HashMap::new(),
            by_subprogram: Vec::new(),
            first_lines: Vec::new(),
            extra_files: BTreeSet::new(),
        }
    }

    fn enter_unit(&mut self, unit: &Unit) {
        if std::mem::replace(&mut self.is_in_unit, true) {
            return;
        }
        self.global_names.extend(unit.globals.iter().map(|global| global.name.leaf().into()));
        let language = match unit.language {
            Language::C => 0,
            Language::Assembly => 3,
            // Other languages' names and types are written as C++ sees them.
            _ => 1,
        };
        if self.out.symbols.is_empty() {
            let name = (self.context.path_of)(&unit.name);
            self.out = Module::start(&name, language, &unit.producer, self.context.layout.architecture);
        }
    }

    pub fn add_function(&mut self, unit: PartialUnit, function: &mut Function) {
        self.enter_unit(unit.head);
        for file in &unit.files[self.file_offsets.len()..] {
            let offset = self.entry_of(file);
            self.file_offsets.push(offset);
        }
        self.by_subprogram.resize(unit.subprograms.len(), None);
        self.report.counts.variables += function.scopes.iter().map(|scope| scope.variables.len() as u64).sum::<u64>();
        self.note_large_lines(unit, function);
        adapt(function, unit.head.language, self.context, &mut self.scratch.constants, &mut self.report);
        shadow_globals(function, self.shadowed_externals(unit.head));
        if self.context.layout.architecture == Architecture::X86 {
            let size =
                caller_popped_bytes(function, &unit.subprograms[function.subprogram.index()], self.context.types);
            self.out.parameter_sizes.extend(function.ranges().iter().map(|part| (part, size)));
            if self.context.is_object() {
                let rules = |part| overlapping(&function.frame, part, |rule| rule.range);
                let describe = |part: Range| (part.start, frame_data(rules(part), self.context.code));
                self.out.frame_data.extend(function.ranges().iter().map(describe));
            }
        }
        write_function(self, function, unit.subprograms);
    }

    /// An external variable stays to be found in all other units, so this one's functions must hide it themselves.
    fn shadowed_externals(&mut self, unit: &Unit) -> &[Text] {
        self.shadowed_externals.get_or_insert_with(|| {
            let mut names = Vec::new();
            for weak in weak_globals(unit, self.context) {
                let hides_external = !weak.is_external && self.context.global_names.has_external_variable(&weak.name);
                if hides_external && names.len() < MAX_SHADOWED {
                    names.push(weak.name);
                } else {
                    self.out.weak_globals.push(weak);
                }
            }
            names
        })
    }

    fn note_large_lines(&mut self, unit: PartialUnit, function: &Function) {
        let rows = function.lines.iter().map(|&(range, line)| (Item::Line, range, line));
        let calls = function.scopes.iter().filter_map(|scope| match scope.kind {
            ScopeKind::Inlined { call, .. } => Some((Item::InlineSite, scope.ranges.hull(), call?)),
            _ => None,
        });
        for (item, code, line) in rows.chain(calls).filter(|(.., line)| line.line > MAX_LINE) {
            self.report.omit_from(Omission::LargeLine, item, "", code);
            self.report.note(Item::File, &(self.context.path_of)(&unit.files[line.file.index()].path), Range::ALL);
        }
    }

    /// Takes the unit's globals. Its functions have been added.
    pub fn end_unit(&mut self, unit: &Unit) {
        self.enter_unit(unit);
        for global in &unit.globals {
            let name = self.context.spelling.global(&global.name);
            if let Location::Indirect(Address::Static(base), offset) = global.location {
                match self.put_behind_base(global, &name, base, offset) {
                    Some(()) => self.report.counts.variables += 1,
                    None => self.report.omit_from(Omission::IndirectLocation, Item::Variable, &name, Range::ALL),
                }
                continue;
            }
            let start = self.out.globals.len();
            match put_fixed(&mut self.out.globals, self.context, &name, global.ty, &global.location, global.is_external)
            {
                _ if unit.is_continuation => {}
                Ok(()) => self.report.counts.variables += 1,
                Err(reason) => self.report.omit_from(reason, Item::Variable, &name, Range::ALL),
            }
            // Debuggers prefer the current module's static to another of the same name.
            if !self.context.is_object() && !global.is_external && !matches!(global.location, Location::Constant(_)) {
                self.out.symbols.bytes(&self.out.globals[start..]);
            }
        }
        self.is_in_unit = false;
        self.global_names.clear();
        self.shadowed_externals = None;
        self.file_offsets.clear();
        self.by_subprogram.clear();
    }

    /// A global at an offset from the pointer at `base` is a reference there.
    fn put_behind_base(&mut self, global: &Global, name: &str, base: Position, offset: i64) -> Option<()> {
        const TYPE_OFFSET: usize = 4;
        let Context { types, indexes, .. } = *self.context;
        let item = self.reference_to(indexes.reference(global.ty)?, types.size(global.ty)?, offset.try_into().ok()?);
        let address = self.context.address(base);
        self.out.fixups[2].push(((self.out.globals.len() + TYPE_OFFSET) as u32, item));
        let kind = if global.is_external { S_GDATA32 } else { S_LDATA32 };
        put_symbol(&mut self.out.globals, kind, |out| address.put(out.u32(0)).name(name));
        Some(())
    }

    /// There is no module if there was no unit.
    pub fn finish(mut self, report: &mut Report) -> Option<Module> {
        self.write_files();
        self.write_inlinees();
        report.absorb(self.report);
        (!self.out.symbols.is_empty()).then_some(self.out)
    }

    /// The offset of a file's entry. DWARF may list a file twice, and DIA would then mix up the module's files.
    fn entry_of(&mut self, file: &File) -> u32 {
        *self.entry_offsets.entry((self.context.path_of)(&file.path)).or_insert_with_key(|path| {
            let offset = self.entries_size;
            let md5 = (self.context.checksum_of)(file);
            self.entries.push((self.out.shared.len() as u32, md5));
            self.out.shared.push(Shared::Path(path.clone()));
            self.entries_size += if md5.is_some() { 24 } else { 8 };
            offset
        })
    }

    fn write_files(&mut self) {
        const MD5: u8 = 1;
        if self.entries.is_empty() {
            // Only empty tables of lines are there, which readers take for damage without a list of files.
            self.out.subsections.clear();
            return;
        }
        self.out.add_subsection(DEBUG_S_FILECHKSMS, |out| {
            for &(item, md5) in &self.entries {
                let entry = out.put_in_subsection(item);
                match md5 {
                    Some(hash) => entry.u8(16).u8(MD5).bytes(&hash).align(4),
                    None => entry.u32(0),
                };
            }
        });
    }

    pub(super) fn file_offset(&self, file: FileId) -> u32 {
        self.file_offsets[file.index()]
    }

    /// The operand of an annotation that changes to `file` in a site of `inlinee`.
    pub(super) fn change_file(&mut self, inlinee: Inlinee, file: FileId) -> u32 {
        self.extra_files.insert((inlinee.item, self.file_offset(file)));
        self.file_offset(file)
    }

    /// DIA and WinDbg lose a site that changes to a file which is not listed here, and its later siblings too.
    fn write_inlinees(&mut self) {
        const CV_INLINEE_SOURCE_LINE_SIGNATURE_EX: u32 = 1;
        if self.first_lines.is_empty() {
            return;
        }
        self.out.add_subsection(DEBUG_S_INLINEELINES, |out| {
            out.subsections.u32(CV_INLINEE_SOURCE_LINE_SIGNATURE_EX);
            for (item, (file, line)) in (0..).zip(&self.first_lines).filter_map(|(item, line)| Some((item, (*line)?))) {
                let extra_files = self.extra_files.range((item, 0)..(item + 1, 0)).map(|&(_, file)| file);
                let entry = out.put_in_subsection(item).u32(file).u32(line).u32(extra_files.clone().count() as u32);
                extra_files.fold(entry, Put::u32);
            }
        });
    }

    fn share(&mut self, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> u32 {
        let records = &mut self.out.shared_records;
        let range = put_type(records, kind, fields)..records.len();
        let print = Fingerprint::of(&records[range.clone()]);
        self.keep(range.start, print, Shared::Id(range, print))
    }

    /// The item for a type record. `earlier` is an offset into it that takes the number of another type's item.
    pub(super) fn share_type(&mut self, record: &[u8], earlier: Option<(u8, u32)>) -> u32 {
        let mut print = Fingerprint::of(record);
        if let Some(Shared::Type(_, other, _)) = earlier.map(|(_, item)| &self.out.shared[item as usize]) {
            print = print.join(*other);
        }
        let start = self.out.shared_records.len();
        self.out.shared_records.extend_from_slice(record);
        self.keep(start, print, Shared::Type(start..start + record.len(), print, earlier))
    }

    /// Takes the last record back, from `start` on, if the module has it already.
    fn keep(&mut self, start: usize, print: Fingerprint, shared: Shared) -> u32 {
        let item = *self.items.entry(print).or_insert(self.out.shared.len() as u32);
        if item as usize == self.out.shared.len() {
            self.out.shared.push(shared);
        } else {
            self.out.shared_records.truncate(start);
        }
        item
    }

    /// `some_line` serves if the function's own first line is not known.
    #[inline]
    pub(super) fn inlinee(&mut self, callee: SubprogramId, subprogram: &Subprogram, some_line: SourceLine) -> Inlinee {
        self.by_subprogram[callee.index()].unwrap_or_else(|| self.add_inlinee(callee, subprogram, some_line))
    }

    /// The item for a function's id. A cold part has a name of its own.
    pub(super) fn function_id(&mut self, subprogram: &Subprogram, cold_name: Option<&str>) -> u32 {
        let Context { types, indexes, spelling, .. } = *self.context;
        let name = &subprogram.name;
        let signature = self.signature_of(subprogram);
        let class = types.signature(subprogram.signature).and_then(|signature| named_class(signature, types));
        match (class.and_then(|class| indexes.reference(class)), cold_name) {
            (_, Some(name)) => self.share(LF_FUNC_ID, |out| out.u32(0).u32(signature).name(name)),
            (Some(class), _) => self
                .share(LF_MFUNC_ID, |out| out.u32(class).u32(signature).name(&spelling.of(name.leaf(), name.language))),
            (None, _) => {
                let signature = indexes.for_function_id(subprogram.signature, types);
                self.share(LF_FUNC_ID, |out| out.u32(0).u32(signature).name(&spelling.qualified(name)))
            }
        }
    }

    fn add_inlinee(&mut self, callee: SubprogramId, subprogram: &Subprogram, some_line: SourceLine) -> Inlinee {
        let item = self.function_id(subprogram, None);
        // Two functions may have one id, and then share its first line.
        self.first_lines.resize(self.out.shared.len(), None);
        let declared_at = subprogram.declared_at.filter(|at| at.line <= MAX_LINE);
        let at = declared_at.unwrap_or(some_line);
        let first_line = *self.first_lines[item as usize].get_or_insert((self.file_offsets[at.file.index()], at.line));
        *self.by_subprogram[callee.index()].insert(Inlinee { item, first_line })
    }

    pub(super) fn signature_of(&self, &Subprogram { signature, .. }: &Subprogram) -> u32 {
        match self.context.indexes.reference(signature) {
            Some(index) if self.context.types.is_signature(signature) => index,
            _ => simple::NONE,
        }
    }
}

/// One module for some units. A damaged unit shows only when some of it is written, so then the module starts anew.
pub fn write_module(
    context: &Context,
    source: &dyn Source,
    units: std::ops::Range<usize>,
    scratch: &mut Scratch,
    report: &mut Report,
) -> Option<Module> {
    let mut numbers: Vec<_> = units.collect();
    'module: loop {
        let mut writer = ModuleWriter::new(context, scratch, report.branch());
        for index in 0..numbers.len() {
            let mut of_unit = report.branch();
            let add_function = &mut |unit: PartialUnit, function: &mut Function| writer.add_function(unit, function);
            let Some(unit) = source.stream(numbers[index], NEEDS, add_function, &mut of_unit) else {
                report.absorb(of_unit);
                numbers.remove(index);
                continue 'module;
            };
            writer.report.absorb(of_unit);
            writer.report.counts.units += u64::from(!unit.is_continuation);
            writer.end_unit(&unit);
        }
        return writer.finish(report);
    }
}
