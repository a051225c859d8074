//! One unit as a module: its symbols, then its subsections of lines.

use hashbrown::{HashMap, HashSet};

use super::Context;
use super::adapt::adapt;
use super::derived::pointer_attributes;
use super::globals::put_fixed;
use super::placement::Placements;
use super::primitives::simple;
use super::procedure::write_function;
use crate::codeview::record::{PutField, SIGNATURE, leaf, put_symbol, put_type, subsection, symbol};
use crate::model::{FileId, Language, Location, PointerKind, Range, SourceLine, SubprogramId, Text, Unit};
use crate::support::bytes::{Put, set_u32};
use crate::support::fingerprint::Fingerprint;
use crate::target::Architecture;
use crate::{Item, Report};

/// Something that all modules share, whose number is known only once the module takes its turn.
pub enum Shared {
    Path(Text),
    /// A record of [`Module::shared_records`] for the stream of ids.
    Id(std::ops::Range<usize>, Fingerprint),
    /// One for the stream of types.
    Type(std::ops::Range<usize>, Fingerprint),
}

#[derive(Default)]
pub struct Module {
    pub name: Text,
    pub symbols: Vec<u8>,
    pub subsections: Vec<u8>,
    /// Symbols for the globals. References to procedures still lack the module's number.
    pub globals: Vec<u8>,
    pub code: Vec<Range>,
    pub shared: Vec<Shared>,
    pub shared_records: Vec<u8>,
    /// Offsets that take the number of an item of `shared`, in `symbols` and in `subsections`.
    fixups: [Vec<(u32, u32)>; 2],
}

impl Module {
    /// Fills in the number of each item of `shared`.
    pub fn resolve(&mut self, numbers: &[u32]) {
        for (bytes, fixups) in [&mut self.symbols, &mut self.subsections].into_iter().zip(&self.fixups) {
            fixups.iter().for_each(|&(at, item)| set_u32(bytes, at as usize, numbers[item as usize]));
        }
    }

    fn start(name: &str, language: u32, producer: &str, architecture: Architecture) -> Self {
        let machine = match architecture {
            Architecture::X86 => 0x07,
            Architecture::X64 => 0xd0,
            Architecture::Arm64 => 0xf6,
        };
        let mut module = Module { name: name.into(), ..Module::default() };
        put_symbol(module.symbols.u32(SIGNATURE), symbol::OBJECT_NAME, |out| out.u32(0).name(name));
        // WinDbg hides locals if the back end's version is zero.
        const VERSION: [u16; 4] = [14, 11, 25019, 0];
        put_symbol(&mut module.symbols, symbol::COMPILER, |out| {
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
    Module::start("* Linker *", LINKER, concat!("dbgforge ", env!("CARGO_PKG_VERSION")), architecture)
}

/// An inlined function: its item of [`Module::shared`], and the line that its sites count from.
#[derive(Clone, Copy)]
pub(super) struct Inlinee {
    pub item: u32,
    pub first_line: SourceLine,
}

pub(super) struct ModuleWriter<'a> {
    pub context: &'a Context<'a>,
    pub unit: &'a Unit,
    pub out: Module,
    pub report: &'a mut Report,
    pub placements: Placements,
    pub global_names: HashSet<&'a str>,
    /// The offset of each file's entry among the checksums, and then of their end.
    file_offsets: Vec<u32>,
    repeats_first_file: bool,
    items: HashMap<Fingerprint, u32>,
    by_subprogram: Vec<Option<Inlinee>>,
    /// Indexed as `out.shared` is.
    first_lines: Vec<Option<SourceLine>>,
}

pub fn write_module(mut unit: Unit, context: &Context, report: &mut Report) -> Module {
    for function in &mut unit.functions {
        report.variables += function.scopes.iter().map(|scope| scope.variables.len() as u64).sum::<u64>();
        adapt(function, unit.language, context.code, report);
    }
    let unit = &unit;
    let language = match unit.language {
        Language::C => 0,
        Language::Assembly => 3,
        // Other languages' names and types are written as C++ sees them.
        _ => 1,
    };
    let entry_ends = unit.files.iter().scan(0, |end, file| {
        *end += if file.md5.is_some() { 24 } else { 8 };
        Some(*end)
    });
    let mut writer = ModuleWriter {
        context,
        unit,
        out: Module::start(&unit.name, language, &unit.producer, context.layout.architecture),
        report,
        placements: Placements::default(),
        global_names: unit.globals.iter().map(|global| global.name.leaf()).collect(),
        file_offsets: [0].into_iter().chain(entry_ends).collect(),
        repeats_first_file: false,
        items: HashMap::new(),
        by_subprogram: vec![None; unit.subprograms.len()],
        first_lines: Vec::new(),
    };
    writer.out.shared.extend(unit.files.iter().map(|file| Shared::Path(file.path.clone())));
    unit.functions.iter().for_each(|function| write_function(&mut writer, function));
    writer.write_globals();
    writer.write_files();
    writer.write_inlinees();
    writer.out
}

impl ModuleWriter<'_> {
    fn write_files(&mut self) {
        const MD5: u8 = 1;
        if self.unit.files.is_empty() {
            return;
        }
        self.out.add_subsection(subsection::FILE_CHECKSUMS, |out| {
            for (item, file) in
                (0..).zip(&self.unit.files).chain(self.repeats_first_file.then(|| (0, &self.unit.files[0])))
            {
                let entry = out.put_in_subsection(item);
                match file.md5 {
                    Some(hash) => entry.u8(16).u8(MD5).bytes(&hash).align(4),
                    None => entry.u32(0),
                };
            }
        });
    }

    pub fn file_offset(&self, file: FileId) -> u32 {
        self.file_offsets[file.index()]
    }

    /// llvm-symbolizer takes a change to the file at offset zero for none, so that file gets a second entry.
    pub fn nonzero_file_offset(&mut self, file: FileId) -> u32 {
        self.repeats_first_file |= file.index() == 0;
        self.file_offsets[if file.index() == 0 { self.unit.files.len() } else { file.index() }]
    }

    fn write_globals(&mut self) {
        for global in &self.unit.globals {
            let (name, start) = (self.context.spelling.global(&global.name), self.out.globals.len());
            match put_fixed(&mut self.out.globals, self.context, &name, global.ty, &global.location, global.is_external)
            {
                Ok(()) => self.report.variables += 1,
                Err(reason) => self.report.omit_from(reason, Item::Variable, &name, Range::ALL),
            }
            // Debuggers prefer the current module's static to another of the same name.
            if !global.is_external && !matches!(global.location, Location::Constant(_)) {
                self.out.symbols.bytes(&self.out.globals[start..]);
            }
        }
    }

    fn write_inlinees(&mut self) {
        if self.first_lines.is_empty() {
            return;
        }
        self.out.add_subsection(subsection::INLINEE_LINES, |out| {
            out.subsections.u32(0);
            for (item, line) in (0..).zip(&self.first_lines).filter_map(|(item, line)| Some((item, (*line)?))) {
                out.put_in_subsection(item).u32(self.file_offsets[line.file.index()]).u32(line.line);
            }
        });
    }

    fn share(&mut self, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> u32 {
        let Module { shared, shared_records: records, .. } = &mut self.out;
        let range = put_type(records, kind, fields)..records.len();
        let print = Fingerprint::of(&records[range.clone()]);
        let item = *self.items.entry(print).or_insert(shared.len() as u32);
        if item as usize == shared.len() {
            shared.push(if kind == leaf::POINTER { Shared::Type(range, print) } else { Shared::Id(range, print) });
        } else {
            records.truncate(range.start);
        }
        item
    }

    /// The item for a reference to the type with index `target`.
    pub fn reference_to(&mut self, target: u32) -> u32 {
        let attributes = pointer_attributes(PointerKind::Reference, self.context.types.pointer_size());
        self.share(leaf::POINTER, |out| out.u32(target).u32(attributes))
    }

    /// `some_line` serves if the function's own first line is not known.
    pub fn inlinee(&mut self, callee: SubprogramId, some_line: SourceLine) -> Inlinee {
        if let Some(known) = self.by_subprogram[callee.index()] {
            return known;
        }
        let Context { types, indexes, spelling, .. } = *self.context;
        let subprogram = &self.unit.subprograms[callee.index()];
        let name = &subprogram.name;
        let signature = self.signature_of(callee);
        let class = types.signature(subprogram.signature).and_then(|signature| signature.class);
        let item = match class.filter(|&class| types[class].name().is_some()).and_then(|class| indexes.reference(class))
        {
            Some(class) => self.share(leaf::METHOD_ID, |out| {
                out.u32(class).u32(signature).name(&spelling.of(name.leaf(), name.language))
            }),
            None => self.share(leaf::FUNCTION_ID, |out| out.u32(0).u32(signature).name(&spelling.qualified(name))),
        };
        // Two functions may have one id, and then share its first line.
        self.first_lines.resize(self.out.shared.len(), None);
        let declared_at = subprogram.declared_at.filter(|at| at.line <= super::lines::MAX_LINE);
        let first_line = *self.first_lines[item as usize].get_or_insert(declared_at.unwrap_or(some_line));
        *self.by_subprogram[callee.index()].insert(Inlinee { item, first_line })
    }

    pub fn signature_of(&self, subprogram: SubprogramId) -> u32 {
        let signature = self.unit.subprograms[subprogram.index()].signature;
        self.context
            .types
            .signature(signature)
            .and_then(|_| self.context.indexes.reference(signature))
            .unwrap_or(simple::NONE)
    }
}
