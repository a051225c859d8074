//! Writes the model as DWARF 4 or 5 for an object, or as DWARF 2 for PTX.
//!
//! All types stand in the last unit: by then it is known which are used, and which members the classes must declare.
//! [`LinkedWriter`] puts them first instead.

mod entries;
mod expression;
mod functions;
mod heap;
mod lines;
#[cfg(feature = "jobs")]
mod linked;
mod lists;
#[cfg(feature = "jobs")]
mod nesting;
#[cfg(feature = "jobs")]
mod parameters;
mod placed;
mod scopes;
mod types;
mod unions;

use std::borrow::Cow;
use std::convert::Infallible;

use gimli::constants::*;

use self::entries::Entries;
#[cfg(feature = "jobs")]
pub use self::linked::{LinkedDwarf, LinkedWriter};
use self::lists::Lists;
use self::placed::PlacedTypes;
use self::scopes::Scopes;
use self::types::TypeQueue;
use crate::Report;
use crate::container::{ComdatOf, NewSection, RelocationKind, SectionKind, Target};
use crate::convert::{WholeUnits, Writer};
use crate::model::*;
use crate::program::{Needs, Program};
use crate::support::bytes::{Put, set_u32};
use crate::target::{Architecture, Platform};
use crate::unwind::Code;

/// The sections, in their order.
#[derive(Clone, Copy)]
enum Part {
    Info,
    Abbreviations,
    Lines,
    Ranges,
    Locations,
    Addresses,
}

#[derive(Clone, Copy)]
struct Form {
    /// Whether DWARF 5 holds the text of the files.
    embeds_source: bool,
    version: u16,
    architecture: Architecture,
    platform: Platform,
}

impl Form {
    fn section(self, part: Part) -> NewSection {
        let names = match part {
            Part::Info => [".debug_info", "__debug_info"],
            Part::Abbreviations => [".debug_abbrev", "__debug_abbrev"],
            Part::Lines => [".debug_line", "__debug_line"],
            Part::Ranges if self.version < 5 => [".debug_ranges", "__debug_ranges"],
            Part::Ranges => [".debug_rnglists", "__debug_rnglists"],
            Part::Locations if self.version < 5 => [".debug_loc", "__debug_loc"],
            Part::Locations => [".debug_loclists", "__debug_loclists"],
            Part::Addresses => [".debug_aranges", "__debug_aranges"],
        };
        NewSection::new(names[usize::from(self.platform == Platform::Apple)], SectionKind::Debug, 1)
    }

    /// ptxas takes only the forms of DWARF 2 and no differences of labels, and makes the line table itself.
    fn is_ptx(self) -> bool {
        self.architecture == Architecture::Ptx
    }

    fn address_size(self) -> usize {
        self.architecture.pointer_size().into()
    }

    fn put_address(self, out: &mut NewSection, position: Position) -> &mut Vec<u8> {
        out.refer(RelocationKind::address(self.architecture), Target::Program(position), 0)
    }

    /// Apple's linker leaves the DWARF in its objects, so their offsets are final.
    fn put_offset(self, out: &mut NewSection, into: Part, offset: usize) -> &mut Vec<u8> {
        match self.platform {
            Platform::Apple => out.bytes.u32(offset as u32),
            _ => out.refer(RelocationKind::SectionOffset32, Target::Section(into as usize), offset as i64),
        }
    }
}

/// Fills in the length at `start`, of all that follows it.
fn patch_length(bytes: &mut [u8], start: usize) {
    set_u32(bytes, start, (bytes.len() - start - 4) as u32);
}

/// Debuggers show a path as it is written, and compilers write what they were given.
fn relative_to<'a>(directory: &str, path: &'a str) -> &'a str {
    if directory.is_empty() {
        return path;
    }
    path.strip_prefix(directory).and_then(|rest| rest.strip_prefix(path::is_separator)).unwrap_or(path)
}

/// Whether a debugger will find call-frame information for a function.
pub type HasCallFrames<'a> = &'a (dyn Fn(&Function) -> bool + Sync);

struct UnitWriter<'a> {
    form: Form,
    layout: &'a Layout,
    types: &'a TypeTable,
    code: &'a Code,
    has_call_frames: HasCallFrames<'a>,
    keeps_registers: bool,
    has_compressed_references: bool,
    symbol_of: ComdatOf<'a>,
    report: Report,
    out: Entries,
    lines: NewSection,
    lists: Lists,
    /// The latest expression.
    expression: NewSection,
    scopes: Scopes<'a>,
    queue: TypeQueue,
    /// Those of an earlier unit, which then stand for `scopes`' classes and for `queue`.
    placed: Option<&'a PlacedTypes>,
    /// The members that classes have declared, if that is to be known.
    declared: Option<PlacedTypes>,
}

/// Its output is all the sections, also the empty ones.
pub struct DwarfWriter<'p> {
    writer: UnitWriter<'p>,
    /// The latest unit, which waits until it is known whether it is the last.
    held: Option<Cow<'p, Unit>>,
}

impl<'p> DwarfWriter<'p> {
    /// For an object.
    pub fn new(program: &'p Program, version: u16, has_call_frames: HasCallFrames<'p>) -> Self {
        Self { writer: UnitWriter::new(program, version, has_call_frames, None), held: None }
    }

    pub fn embedding_source(mut self, embeds_source: bool) -> Self {
        self.writer.form.embeds_source = embeds_source;
        self
    }

    /// `file_numbers` are those of the PTX's directives, and `symbol_of` gives the start of each position's symbol.
    pub fn for_ptx(program: &'p Program, file_numbers: Vec<u64>, symbol_of: ComdatOf<'p>) -> Self {
        let mut this = Self::new(program, 2, &|_| true);
        this.writer.out.file_numbers = file_numbers;
        this.writer.symbol_of = symbol_of;
        this
    }
}

impl<'p> Writer<'p> for DwarfWriter<'p> {
    type Encoder = WholeUnits;
    type Output = Vec<NewSection>;
    type Error = Infallible;

    fn start(&mut self, _: &'p Program, _: &mut Report) -> Result<WholeUnits, Infallible> {
        Ok(WholeUnits(Needs { source_text: false, findings: false, ..Needs::ALL }))
    }

    fn add(&mut self, unit: Option<Cow<'p, Unit>>, _: &mut Report) -> Result<(), Infallible> {
        if let Some(earlier) = unit.and_then(|unit| self.held.replace(unit)) {
            self.writer.unit(&earlier, false);
        }
        Ok(())
    }

    fn finish(self, _: WholeUnits, report: &mut Report) -> Result<Vec<NewSection>, Infallible> {
        let Self { mut writer, held } = self;
        if let Some(last) = held {
            writer.unit(&last, true);
        }
        Ok(writer.finish(report))
    }
}

impl<'a> UnitWriter<'a> {
    fn new(
        program: &'a Program,
        version: u16,
        has_call_frames: HasCallFrames<'a>,
        placed: Option<&'a PlacedTypes>,
    ) -> Self {
        let layout = &program.layout;
        let types = program.types();
        let form = Form { version, embeds_source: false, architecture: layout.architecture, platform: layout.platform };
        let has_types = placed.is_none();
        Self {
            form,
            layout,
            types,
            code: &program.code,
            has_call_frames,
            keeps_registers: program.source.keeps_registers(),
            has_compressed_references: has_types && types.compressed_references().next().is_some(),
            report: Report::default(),
            out: Entries::new(form, if has_types { types.len() } else { 0 }),
            symbol_of: &|_| None,
            lines: form.section(Part::Lines),
            lists: Lists::new(form),
            expression: form.section(Part::Info),
            scopes: if has_types { Scopes::new(types) } else { Scopes::without_types() },
            queue: if has_types { TypeQueue::new(types, version) } else { TypeQueue::default() },
            placed,
            declared: None,
        }
    }

    /// In the order of [`Part`].
    fn finish(self, report: &mut Report) -> Vec<NewSection> {
        report.absorb(self.report);
        self.out.finish().into_iter().chain([self.lines]).chain(self.lists.finish()).collect()
    }

    fn unit(&mut self, unit: &Unit, has_types: bool) {
        self.report.counts.add_unit(unit);
        let files = lines::FileNumbers::of(self.form, unit);
        let start = self.out.start_unit(has_types, files);
        let language = self.language(unit);
        self.out
            .start(DW_TAG_compile_unit)
            .text(DW_AT_producer, &unit.producer)
            .number(DW_AT_language, language.0.into());
        self.out.text(DW_AT_name, relative_to(&unit.directory, &unit.name)).text(DW_AT_comp_dir, &unit.directory);
        self.out.offset(DW_AT_stmt_list, Part::Lines, self.lines.bytes.len());
        if !self.form.is_ptx() {
            lines::write(self.form, unit, files, &mut self.lines);
        }
        let mut code: Vec<Range> = unit.functions.iter().flat_map(|function| function.ranges().iter()).collect();
        code.sort();
        // cuda-gdb would add the unit's first address to each entry of a list.
        if let Some(list) = (!self.form.is_ptx()).then(|| self.lists.add_unit(start, &code)).flatten() {
            self.out.no_base().offset(DW_AT_ranges, Part::Ranges, list);
        }
        self.out.open();
        self.scopes.tag = if unit.language == Language::Fortran { DW_TAG_module } else { DW_TAG_namespace };
        self.functions_and_globals(unit);
        if has_types {
            self.all_types();
        }
        self.scopes.enter("", &mut self.out);
        self.out.close();
        self.out.end_unit();
    }

    fn language(&self, unit: &Unit) -> DwLang {
        let has_scopes = || {
            let names = unit.subprograms.iter().map(|it| &it.name).chain(unit.globals.iter().map(|it| &it.name));
            self.scopes.types_have_scopes || { names }.any(|name| !name.scope().is_empty())
        };
        match super::language_code(unit.language, has_scopes) {
            // gdb takes Java for C++. lldb, which would misread these references, then shows no variables.
            DW_LANG_C99 | DW_LANG_C_plus_plus if self.has_compressed_references => DW_LANG_Java,
            code => code,
        }
    }
}
