//! A unit as the format has it.

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::{Writer, language, short_key};
use crate::json::schema;
use crate::model::*;

struct UnitWriter<'a> {
    writer: &'a Writer<'a>,
    unit: &'a Unit,
    keys: UniqueNames,
    inlined_keys: HashMap<SubprogramId, String>,
    inlined: IndexMap<String, schema::Subprogram>,
    /// The part of the current function that starts with its entry. Positions there are plain offsets.
    home: Range,
    /// The current function's file.
    file: FileId,
}

pub fn convert(writer: &Writer, unit: &Unit) -> schema::Unit {
    let (keys, inlined_keys, inlined, home, file) = Default::default();
    let mut out = UnitWriter { writer, unit, keys, inlined_keys, inlined, home, file };
    let file = |File { path, md5, text }: &File| match (md5.map(|md5| to_hex(&md5)), text.as_deref().map(str::to_owned))
    {
        (None, None) => schema::File::Path(path.to_string()),
        (md5, text) => schema::File::Checked(schema::CheckedFile { path: path.to_string(), md5, text }),
    };
    let functions = unit.functions.iter().map(|function| out.function(function)).collect();
    let global = |global: &Global| schema::Global {
        name: global.name.full().to_owned(),
        r#type: writer.key(global.ty),
        location: writer.location(&global.location, global.ty),
        local: !global.is_external,
    };
    schema::Unit {
        name: unit.name.to_string(),
        directory: unit.directory.to_string(),
        producer: unit.producer.to_string(),
        language: language(unit.language),
        files: unit.files.iter().map(file).collect(),
        functions,
        globals: unit.globals.iter().map(global).collect(),
        inlined: out.inlined,
    }
}

impl UnitWriter<'_> {
    fn subprogram(&self, id: SubprogramId) -> schema::Subprogram {
        let subprogram = &self.unit.subprograms[id.index()];
        schema::Subprogram {
            name: subprogram.name.full().to_owned(),
            linkage_name: subprogram.linkage_name.to_string(),
            r#type: (subprogram.signature != TypeId::UNKNOWN).then(|| self.writer.key(subprogram.signature)),
            file: subprogram.declared_at.map_or(0, |at| at.file.index()),
            line: subprogram.declared_at.map_or(0, |at| at.line),
            local: !subprogram.is_external,
        }
    }

    fn position(&self, position: Position) -> schema::Position {
        match self.home.contains(position) {
            true => schema::Position::Offset(position.since(self.home.start)),
            false => schema::Position::Symbol(self.writer.symbolic(position)),
        }
    }

    /// An end is given from the symbol of its own code, never from the one that follows.
    fn end(&self, Range { start, end }: Range) -> schema::Position {
        match self.writer.notation.anchors.before(start) {
            _ if self.home.contains(start) => schema::Position::Offset(end.since(self.home.start)),
            Some(anchor) => schema::Position::Symbol(format!("{}+{:#x}", anchor.name, end.since(anchor.position))),
            None => self.position(end),
        }
    }

    fn range(&self, range: Range) -> schema::Range {
        [self.position(range.start), self.end(range)]
    }

    fn other_file(&self, at: SourceLine) -> Option<usize> {
        (at.file != self.file).then_some(at.file.index())
    }

    fn function(&mut self, function: &Function) -> schema::Function {
        let schema::Subprogram { name, linkage_name, r#type, file, line, local } = self.subprogram(function.subprogram);
        let ranges = function.ranges();
        self.home = ranges.within(Range::new(function.entry, Range::ALL.end)).next().unwrap_or_default();
        self.file = FileId::new(file);
        let is_whole = ranges.iter().eq([self.home]);
        let row = |(index, &(range, at)): (usize, &(Range, SourceLine))| {
            let next = function.lines.get(index + 1).map(|next| next.0.start);
            schema::Row {
                at: self.position(range.start),
                line: at.line,
                column: at.column,
                file: self.other_file(at),
                end: (schema::usual_row_end(ranges, range.start, next) != Some(range.end)).then(|| self.end(range)),
            }
        };
        let statement = |&(position, at): &(Position, SourceLine)| schema::Statement {
            at: self.position(position),
            line: at.line,
            column: at.column,
            file: self.other_file(at),
        };
        schema::Function {
            name,
            at: self.writer.symbolic(function.entry),
            size: is_whole.then_some(self.home.len()),
            ranges: if is_whole { Vec::new() } else { ranges.iter().map(|range| self.range(range)).collect() },
            linkage_name,
            r#type,
            file,
            line,
            local,
            prologue_end: (function.prologue_end > function.entry)
                .then(|| self.end(Range::new(function.entry, function.prologue_end))),
            lines: function.lines.iter().enumerate().map(row).collect(),
            statements: function.statements.iter().map(statement).collect(),
            steps: function.steps.as_ref().map(|steps| steps.iter().map(|&step| self.step(step)).collect()),
            handler: function.handler.as_ref().map(|handler| schema::Handler {
                routine: self.writer.symbolic(handler.routine),
                data: handler.data.map(|data| self.writer.symbolic(data)),
            }),
            frame: if function.steps.is_some() {
                Vec::new()
            } else {
                function.frame.iter().map(|rule| self.frame_rule(rule)).collect()
            },
            convention: None,
            arguments_stay: 0,
            own_convention: function.has_own_convention,
            variables: self.variables(&function.scopes[0]),
            scopes: function.scopes[1..].iter().map(|scope| self.scope(scope)).collect(),
        }
    }

    fn step(&self, (end, step): (Position, Step)) -> schema::Step {
        let is_at_home = self.home.start < end && end <= self.home.end;
        let at = if is_at_home { schema::Position::Offset(end.since(self.home.start)) } else { self.position(end) };
        let name = |register| self.writer.notation.layout.architecture.register_name(register);
        match step {
            Step::Push(register) => schema::Step::Push { at, register: name(register) },
            Step::Allocate(size) => schema::Step::Allocate { at, size },
            Step::SetFramePointer { register, offset } => {
                schema::Step::SetFramePointer { at, register: name(register), offset }
            }
            Step::Save { register, offset } => schema::Step::Save { at, register: name(register), offset },
            Step::Release { remaining } => schema::Step::Release { at, remaining },
            Step::Resume => schema::Step::Resume { at },
        }
    }

    fn frame_rule(&self, rule: &FrameRule) -> schema::FrameRule {
        let (FrameBase::Offset(register, offset) | FrameBase::Stored(register, offset)) = rule.base;
        let saved = |&SavedRegister { register, relative_to, offset }: &SavedRegister| {
            let address = relative_to.map_or(Address::Frame(offset), |base| Address::Register(base, offset));
            (self.writer.notation.layout.architecture.register_name(register), self.writer.address(address))
        };
        schema::FrameRule {
            range: self.range(rule.range),
            base: self.writer.address(Address::Register(register, offset)),
            stored: matches!(rule.base, FrameBase::Stored(..)),
            saved: rule.saved.iter().map(saved).collect(),
        }
    }

    fn scope(&mut self, scope: &Scope) -> schema::Scope {
        let (inlined, call) = match scope.kind {
            ScopeKind::Inlined { callee, call } => (Some(self.inlined_key(callee)), call),
            _ => (None, None),
        };
        schema::Scope {
            ranges: scope.ranges.iter().map(|range| self.range(range)).collect(),
            parent: scope.parent.index().checked_sub(1),
            inlined,
            call: call.map(|at| schema::Call { line: at.line, column: at.column, file: self.other_file(at) }),
            variables: self.variables(scope),
        }
    }

    fn inlined_key(&mut self, callee: SubprogramId) -> String {
        if !self.inlined_keys.contains_key(&callee) {
            let key = short_key(self.unit.subprograms[callee.index()].name.full(), &mut self.keys).to_string();
            self.inlined.insert(key.clone(), self.subprogram(callee));
            self.inlined_keys.insert(callee, key);
        }
        self.inlined_keys[&callee].clone()
    }

    fn variables(&self, scope: &Scope) -> Vec<schema::Variable> {
        let variable = |Variable { name, ty, is_parameter, locations }: &Variable| {
            let stay = |(range, location): (Range, &Location)| schema::Stay {
                range: self.range(range),
                location: self.writer.location(location, *ty),
            };
            let (location, locations) = match &locations[..] {
                [(Range::ALL, location)] => (Some(self.writer.location(location, *ty)), Vec::new()),
                _ => (None, scope.clip(locations).map(stay).collect()),
            };
            let name = name.to_string();
            let r#type = self.writer.key(*ty);
            schema::Variable { name, r#type, parameter: *is_parameter, result_pointer: false, location, locations }
        };
        scope.variables.iter().map(variable).collect()
    }
}
