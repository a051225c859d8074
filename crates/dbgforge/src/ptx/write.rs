//! Adds a model to PTX: line directives in the code, labels where ranges end, and DWARF as data.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use hashbrown::{HashMap, HashSet};
use indexmap::IndexSet;

use super::Module;
use super::module::{Body, is_name_character};
use crate::container::{ComdatOf, NewSection, Target};
use crate::convert::{Driver, WholeUnits, Writer};
use crate::dwarf::write::DwarfWriter;
use crate::model::*;
use crate::program::{Needs, Program};
use crate::target::Architecture;
use crate::{Omission, Report};

struct UnitWriter<'a> {
    module: &'a Module<'a>,
    unit: &'a Unit,
    report: &'a mut Report,
    /// By offset into the text, what goes in front: labels, and then directives.
    insertions: BTreeMap<usize, [String; 2]>,
    file_numbers: Vec<u64>,
    /// Of the functions that directives say are inlined.
    callees: IndexSet<&'a str>,
    /// Starts each label of ours, and none that the file has.
    prefix: String,
}

/// Its output is the text of `module` with the debug information. An error says how the two do not fit.
pub struct PtxWriter<'p> {
    pub module: &'p Module<'p>,
    pub program: &'p Program<'p>,
    /// Whether it also writes DWARF.
    pub has_sections: bool,
    /// Gives the position in the PTX of one of the model's: in a function, at its end, or of a variable.
    pub place: &'p (dyn Fn(Position) -> Result<Position, String> + Sync),
    /// Gives the start of a position's symbol.
    pub symbol_of: ComdatOf<'p>,
    /// The result so far.
    pub text: String,
}

impl<'p> Writer<'p> for PtxWriter<'p> {
    type Encoder = WholeUnits;
    type Output = String;
    type Error = String;

    fn start(&mut self, program: &'p Program, _: &mut Report) -> Result<WholeUnits, String> {
        match program.unit_count() {
            0 | 1 => Ok(WholeUnits(Needs::ALL)),
            count => Err(format!("PTX takes one unit, and the model has {count}")),
        }
    }

    fn add(&mut self, unit: Option<Cow<'p, Unit>>, report: &mut Report) -> Result<(), String> {
        if let Some(unit) = unit {
            self.text = write_unit(self, &unit, report)?;
        }
        Ok(())
    }

    fn finish(self, _: WholeUnits, _: &mut Report) -> Result<String, String> {
        Ok(self.text)
    }
}

fn write_unit(settings: &PtxWriter, unit: &Unit, report: &mut Report) -> Result<String, String> {
    let PtxWriter { module, program, has_sections, place, symbol_of, .. } = *settings;
    let prefix = (0..)
        .map(|number| format!("$L__dbgforge{number}_"))
        .find(|prefix| !module.text.contains(prefix))
        .unwrap_or_default();
    let mut writer = UnitWriter {
        module,
        unit,
        report,
        insertions: BTreeMap::new(),
        file_numbers: Vec::new(),
        callees: IndexSet::new(),
        prefix,
    };
    writer.add_files();
    unit.functions.iter().try_for_each(|function| writer.add_lines(function, place))?;
    let mut tail = String::new();
    if has_sections {
        let dwarf = DwarfWriter::for_ptx(program, writer.file_numbers.clone(), symbol_of);
        let Ok(sections) = Driver::on_this_thread().write(program, dwarf, writer.report);
        for section in sections.iter().filter(|section| !section.bytes.is_empty()) {
            writer.put_section(section, &sections, place, &mut tail)?;
        }
        if let Some(target) = module.target.as_ref().filter(|target| !target.words.contains("debug")) {
            writer.insertions.entry(target.span.end).or_default()[0].insert_str(0, ", debug");
        }
    } else {
        writer.report.counts.add_unit(unit);
    }
    if !writer.callees.is_empty() {
        tail += ".section .debug_str\n{\n";
        for (number, name) in writer.callees.iter().enumerate() {
            let _ = writeln!(tail, "{}name{number}:", writer.prefix);
            put_bytes(&[name.as_bytes(), &[0]].concat(), &mut tail);
        }
        tail += "}\n";
    }
    if tail.is_empty() && module.sections.is_empty() {
        tail += ".section .debug_macinfo { }\n";
    }
    Ok(writer.finish(tail))
}

fn put_bytes(bytes: &[u8], out: &mut String) {
    for line in bytes.chunks(24) {
        let _ = writeln!(out, ".b8 {}", line.iter().map(u8::to_string).collect::<Vec<_>>().join(","));
    }
}

impl<'a> UnitWriter<'a> {
    /// A file keeps the number that the PTX has for it.
    fn add_files(&mut self) {
        let module = self.module;
        let directory = &self.unit.directory;
        let mut known: HashMap<_, _> =
            module.paths().into_iter().map(|(number, path)| (path::join(&[directory, &path]), number)).collect();
        let mut last = module.files.keys().copied().max().unwrap_or(0);
        let mut directives = String::new();
        for File { path, .. } in &self.unit.files {
            // ptxas stops at other bytes, and decodes no escapes.
            let spelled = path.replace('\\', "/").replace(|it: char| !(' '..='~').contains(&it) || it == '"', "_");
            if spelled != path.replace('\\', "/") {
                self.report.warn(format!("PTX cannot spell the path {path}, so it has {spelled}"));
            }
            self.file_numbers.push(*known.entry(path::join(&[&spelled])).or_insert_with(|| {
                last = last.saturating_add(1);
                let _ = writeln!(directives, ".file {last} \"{spelled}\"");
                last
            }));
        }
        self.insertions.entry(module.text.len()).or_default()[1] = format!("\n{directives}");
    }

    /// The function that holds a position or ends at it, and the offset of that place in the text.
    fn locate(&self, position: Position) -> Option<(&'a Body, usize)> {
        let bodies = &self.module.bodies;
        let body = bodies[..bodies.partition_point(|body| body.start <= position)].last()?;
        let index = Some(position.since(body.start)).filter(|&index| index <= body.instructions.len() as u64)? as usize;
        Some((body, body.instructions.get(index).map_or(body.end, |instruction| instruction.span.start)))
    }

    fn spell(&self, at: Option<SourceLine>) -> String {
        let file = |at: SourceLine| self.file_numbers[at.file.index()];
        at.map_or_else(
            || format!("{} 0 0", self.file_numbers[0]),
            |at| format!("{} {} {}", file(at), at.line, at.column),
        )
    }

    /// The directives for one instruction. A call's own `.loc` must come before each that is inlined at it.
    fn directives(&mut self, function: &Function, scope: ScopeId, line: Option<SourceLine>) -> String {
        let outer = std::iter::successors(Some(scope.index()), |&index| {
            (index > 0).then(|| function.scopes[index].parent.index())
        });
        let call = |index: usize| {
            if let ScopeKind::Inlined { callee, call } = function.scopes[index].kind {
                Some((callee, call))
            } else {
                None
            }
        };
        let mut calls: Vec<_> = outer.filter_map(call).collect();
        calls.reverse();
        let places: Vec<_> = calls.iter().map(|call| call.1).chain([line]).map(|at| self.spell(at)).collect();
        if self.module.version < (7, 2) {
            return format!(".loc {}\n\t", places[calls.len()]);
        }
        let mut text = format!(".loc {}\n\t", places[0]);
        for ((callee, _), pair) in calls.into_iter().zip(places.windows(2)) {
            let Subprogram { name, linkage_name, .. } = &self.unit.subprograms[callee.index()];
            let number = self.callees.insert_full(if linkage_name.is_empty() { name.full() } else { linkage_name }).0;
            let _ =
                write!(text, ".loc {}, function_name {}name{number}, inlined_at {}\n\t", pair[1], self.prefix, pair[0]);
        }
        text
    }

    /// ptxas takes any name for a register, so nothing else would tell of a mistyped one.
    fn note_unused_registers(&mut self, function: &Function, body: &Body) {
        let words = body.instructions.iter().flat_map(|it| it.words.split(|it| it == '.' || !is_name_character(it)));
        let used: HashSet<_> = words.collect();
        for variable in function.scopes.iter().flat_map(|scope| &scope.variables) {
            let registers = variable.locations.iter().flat_map(|it| it.1.parts()).filter_map(Location::register);
            let mut names = registers.map(|register| Architecture::Ptx.register_name(register));
            if let Some(unused) = names.find(|name| !used.contains(name.as_str())) {
                self.report
                    .warn(format!("{} is in {unused}, which no instruction of {} names", variable.name, body.name));
            }
        }
    }

    /// A function that has directives keeps them, and gets no more.
    fn add_lines(
        &mut self,
        function: &Function,
        place: &dyn Fn(Position) -> Result<Position, String>,
    ) -> Result<(), String> {
        let name = self.unit.name_of(function);
        let code = function.ranges().hull();
        let start = place(code.start)?;
        let body = self
            .locate(start)
            .map(|it| it.0)
            .filter(|body| start.since(body.start) + code.len() <= body.instructions.len() as u64);
        let body = body
            .ok_or_else(|| format!("function {name} is in no function of the PTX, or has more instructions than it"))?;
        self.note_unused_registers(function, body);
        if body.first_line.is_some() || function.lines.is_empty() {
            return Ok(());
        }
        if self.module.version < (7, 2) {
            self.report.omit_many(Omission::OldPtx, function.calls().count() as u64);
        }
        let mut innermost = vec![ScopeId::default(); code.len() as usize];
        for (index, scope) in
            function.scopes.iter().enumerate().filter(|(_, scope)| matches!(scope.kind, ScopeKind::Inlined { .. }))
        {
            scope.ranges.within(code).for_each(|range| {
                innermost[range.start.since(code.start) as usize..][..range.len() as usize].fill(ScopeId::new(index))
            });
        }
        let mut previous = None;
        for ((offset, scope), instruction) in
            (0..).zip(innermost).zip(&body.instructions[start.since(body.start) as usize..])
        {
            let line = function.line_at(code.start.plus(offset));
            if previous.replace((scope, line)) != Some((scope, line)) {
                let directives = self.directives(function, scope, line);
                self.insertions.entry(instruction.span.start).or_default()[1] = directives;
            }
        }
        Ok(())
    }

    fn label(&mut self, position: Position, variables: &HashMap<Position, &Text>) -> Option<String> {
        let Some((body, mut offset)) = self.locate(position) else {
            return variables.get(&position).map(|name| name.to_string());
        };
        // ptxas gives the code that builds the frame to the first `.loc`, so a function must start before that.
        if position == body.start {
            offset = offset.min(body.first_line.unwrap_or(offset));
        }
        let label = format!("{}{}", self.prefix, position.0);
        self.insertions.entry(offset).or_default()[0] = format!("{label}:\n\t");
        Some(label)
    }

    fn put_section(
        &mut self,
        section: &NewSection,
        all: &[NewSection],
        place: &dyn Fn(Position) -> Result<Position, String>,
        out: &mut String,
    ) -> Result<(), String> {
        let variables = self.module.labels.iter().map(|(name, &position)| (position, name)).collect();
        let _ = writeln!(out, ".section {}\n{{", section.name);
        let mut written = 0;
        for fixup in &section.fixups {
            put_bytes(&section.bytes[written..fixup.offset], out);
            written = fixup.offset + fixup.kind.size();
            let _ = match fixup.target {
                Target::Section(index) if fixup.addend == 0 => writeln!(out, ".b32 {}", all[index].name),
                Target::Section(index) => writeln!(out, ".b32 {}+{}", all[index].name, fixup.addend),
                Target::Program(position) => {
                    let label = self.label(place(position)?, &variables);
                    writeln!(out, ".b64 {}", label.ok_or("a location lies in no function or variable of the PTX")?)
                }
            };
        }
        put_bytes(&section.bytes[written..], out);
        *out += "}\n";
        Ok(())
    }

    /// New lines end as the file's own do. ptxas takes no byte-order mark.
    fn finish(self, tail: String) -> String {
        let text = self.module.text;
        let ending = if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" };
        let mut out = String::new();
        let mut copied = text.len() - text.trim_start_matches('\u{feff}').len();
        for (offset, parts) in self.insertions {
            out += &text[std::mem::replace(&mut copied, offset)..offset];
            out += &parts.concat().replace('\n', ending);
        }
        out + &tail.replace('\n', ending)
    }
}
