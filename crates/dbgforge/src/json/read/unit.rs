//! One unit.

use hashbrown::HashMap;

use super::types::Types;
use super::values::{ROOM, Symbols, bytes_of};
use super::{Result, calls, within};
use crate::json::schema;
use crate::model::*;
use crate::target::Architecture;
use crate::unwind::set_steps;
use crate::{Omission, Report, Rule};

struct UnitReader<'r, 'a> {
    given: &'r schema::Unit,
    symbols: &'r mut Symbols<'a>,
    types: &'r Types,
    report: &'r mut Report,
    unit: Unit,
    inlined: HashMap<&'r str, SubprogramId>,
    /// The entry and file of the current function.
    entry: Position,
    file: usize,
}

pub fn read(given: &schema::Unit, symbols: &mut Symbols, types: &Types, report: &mut Report) -> Result<Unit> {
    let unit = Unit {
        name: given.name.as_str().into(),
        directory: given.directory.as_str().into(),
        producer: given.producer.as_str().into(),
        language: given.language.map_or(Language::Other, Language::from),
        ..Unit::default()
    };
    let reader =
        UnitReader { given, symbols, types, report, unit, inlined: HashMap::new(), entry: Position(0), file: 0 };
    within("unit", &given.name, reader.read())
}

fn whole_path(directory: &str, path: &str) -> Text {
    path::join(&[if path::is_absolute(directory) { directory } else { "" }, path])
}

/// Sorts items whose ranges must not overlap.
fn disjoint<T>(mut items: Vec<T>, noun: &str, range_of: impl Fn(&T) -> Range) -> Result<Vec<T>> {
    items.retain(|item| !range_of(item).is_empty());
    items.sort_by_key(&range_of);
    let overlaps = items.windows(2).any(|pair| range_of(&pair[0]).end > range_of(&pair[1]).start);
    if overlaps { Err(format!("two of its {noun} overlap")) } else { Ok(items) }
}

impl<'r> UnitReader<'r, '_> {
    fn read(mut self) -> Result<Unit> {
        let given = self.given;
        let path = |path: &str| whole_path(&given.directory, path);
        for file in &given.files {
            self.unit.files.push(match file {
                schema::File::Path(name) => File::new(path(name), None),
                schema::File::Checked(file) => {
                    let md5 = |hex: &str| {
                        bytes_of(hex)?.try_into().map_err(|_| format!("the MD5 of {} has not 16 bytes", file.path))
                    };
                    File {
                        path: path(&file.path),
                        md5: file.md5.as_deref().map(md5).transpose()?,
                        text: file.text.as_deref().map(Into::into),
                    }
                }
            });
        }
        self.report.omit_many(
            Omission::DroppedFunction,
            given.functions.iter().filter(|function| function.size == Some(0)).count() as u64,
        );
        for function in given.functions.iter().filter(|function| function.size != Some(0)) {
            let function = within("function", &function.name, self.function(function))?;
            self.unit.functions.push(function);
        }
        self.unit.functions.sort_by_key(|function| function.entry);
        for global in &given.globals {
            let global = within("global", &global.name, self.global(global))?;
            self.unit.globals.push(global);
        }
        Ok(self.unit)
    }

    fn global(&mut self, global: &schema::Global) -> Result<Global> {
        let ty = self.types.id(&global.r#type)?;
        let location =
            Some(self.symbols.location(&global.location, self.types.table.bare(ty))?).filter(Location::suits_global);
        let location = location.ok_or("it is not static, thread-local, constant or at an offset from a base")?;
        Ok(Global {
            name: QualifiedName::parse(&global.name, self.unit.language),
            ty,
            is_external: !global.local,
            location,
        })
    }

    fn source_line(&mut self, file: usize, line: u32, column: u32) -> Result<Option<SourceLine>> {
        if line != 0 && self.unit.files.is_empty() {
            self.unit.files.push(File::new(whole_path(&self.unit.directory, &self.unit.name), None));
        }
        match line {
            0 => Ok(None),
            _ if file < self.unit.files.len() => Ok(Some(SourceLine { file: FileId::new(file), line, column })),
            _ => Err(format!("there is no file {file}; they count from 0")),
        }
    }

    fn subprogram(&mut self, given: &schema::Subprogram) -> Result<SubprogramId> {
        let subprogram = Subprogram {
            name: QualifiedName::parse(&given.name, self.unit.language),
            linkage_name: given.linkage_name.as_str().into(),
            signature: self.types.optional(&given.r#type)?.unwrap_or(TypeId::UNKNOWN),
            declared_at: self.source_line(given.file, given.line, 0)?,
            is_external: !given.local,
        };
        self.unit.subprograms.push(subprogram);
        Ok(SubprogramId::new(self.unit.subprograms.len() - 1))
    }

    fn callee(&mut self, key: &'r str) -> Result<SubprogramId> {
        if let Some(&known) = self.inlined.get(key) {
            return Ok(known);
        }
        let id = match self.given.inlined.get(key) {
            Some(given) => within("inlined", key, self.subprogram(given))?,
            None => {
                self.unit.subprograms.push(Subprogram::named(QualifiedName::parse(key, self.unit.language)));
                SubprogramId::new(self.unit.subprograms.len() - 1)
            }
        };
        self.inlined.insert(key, id);
        Ok(id)
    }

    fn position(&mut self, position: &schema::Position) -> Result<Position> {
        match position {
            schema::Position::Offset(offset) => Symbols::after(self.entry, *offset),
            schema::Position::Symbol(text) => {
                let position = self.symbols.symbolic(text)?;
                let is_ptx = self.symbols.layout.architecture == Architecture::Ptx;
                match is_ptx && position.0.abs_diff(self.entry.0) >= ROOM {
                    true => Err(format!("{text} is no label of it in the PTX, which only `emit` is given")),
                    false => Ok(position),
                }
            }
        }
    }

    fn range(&mut self, [start, end]: &schema::Range) -> Result<Range> {
        let range = Range::new(self.position(start)?, self.position(end)?);
        let is_sound = range.start <= range.end && range.len() < ROOM;
        is_sound.then_some(range).ok_or_else(|| "a range ends before it starts, or at another symbol".to_owned())
    }

    fn ranges(&mut self, ranges: &[schema::Range]) -> Result<RangeSet> {
        ranges.iter().map(|range| self.range(range)).collect()
    }

    fn function(&mut self, given: &'r schema::Function) -> Result<Function> {
        let &schema::Function { ref name, ref linkage_name, ref r#type, file, line, local, .. } = given;
        let name = name.clone();
        let linkage_name = linkage_name.clone();
        let r#type = r#type.clone();
        let subprogram = self.subprogram(&schema::Subprogram { name, linkage_name, r#type, file, line, local })?;
        self.entry = self.symbols.symbolic(&given.at)?;
        self.file = file;
        let ranges = match (given.size, &given.ranges[..]) {
            (Some(size), []) => Range::new(self.entry, Symbols::after(self.entry, size)?).into(),
            (None, ranges @ [_, ..]) => self.ranges(ranges)?,
            _ => return Err("it needs either `size` or `ranges`".to_owned()),
        };
        if !ranges.contains(self.entry) {
            return Err("it has no code at its `at`".to_owned());
        }
        let frame = given.frame.iter().map(|rule| self.frame_rule(rule)).collect::<Result<_>>()?;
        let mut function = Function {
            prologue_end: given.prologue_end.as_ref().map_or(Ok(self.entry), |end| self.position(end))?,
            lines: self.lines(&given.lines, &ranges)?,
            statements: self.statements(&given.statements)?,
            frame: disjoint(frame, "frame rules", |rule| rule.range)?,
            ..Function::new(subprogram, self.entry, self.scopes(given, ranges)?)
        };
        if let Some(steps) = &given.steps {
            if !given.frame.is_empty() {
                return Err("it has both `steps` and `frame`".to_owned());
            }
            let steps: Vec<_> = steps.iter().map(|step| self.step(step)).collect::<Result<_>>()?;
            let starts: Vec<_> = given.ranges.iter().map(|range| self.position(&range[0])).collect::<Result<_>>()?;
            set_steps(&mut function, steps, &starts, self.symbols.layout.architecture)?;
        }
        if let Some(schema::Handler { routine, data }) = &given.handler {
            let routine = self.symbols.symbolic(routine)?;
            let data = data.as_deref().map(|data| self.symbols.symbolic(data)).transpose()?;
            function.handler = Some(Box::new(Handler { routine, data }));
        }
        let signature = self.unit.subprograms[subprogram.index()].signature;
        calls::complete(&mut function, given, signature, self.symbols, &self.types.table).map(|()| function)
    }

    fn step(&mut self, given: &schema::Step) -> Result<(Position, Step)> {
        let named = |register: &str| self.symbols.register(register);
        let (at, step) = match *given {
            schema::Step::Push { ref at, ref register } => (at, Step::Push(named(register)?)),
            schema::Step::Allocate { ref at, size } => (at, Step::Allocate(size)),
            schema::Step::SetFramePointer { ref at, ref register, offset } => {
                (at, Step::SetFramePointer { register: named(register)?, offset })
            }
            schema::Step::Save { ref at, ref register, offset } => {
                (at, Step::Save { register: named(register)?, offset })
            }
            schema::Step::Release { ref at, remaining } => (at, Step::Release { remaining }),
            schema::Step::Resume { ref at } => (at, Step::Resume),
        };
        Ok((self.position(at)?, step))
    }

    fn statements(&mut self, given: &[schema::Statement]) -> Result<Vec<(Position, SourceLine)>> {
        let mut statements = Vec::with_capacity(given.len());
        for &schema::Statement { ref at, line, column, file } in given {
            let position = self.position(at)?;
            statements.extend(self.source_line(file.unwrap_or(self.file), line, column)?.map(|line| (position, line)));
        }
        statements.sort_by_key(|statement| statement.0);
        Ok(statements)
    }

    fn lines(&mut self, given: &[schema::Row], ranges: &RangeSet) -> Result<Vec<(Range, SourceLine)>> {
        let mut rows: Vec<_> = given.iter().map(|row| Ok((self.position(&row.at)?, row))).collect::<Result<_>>()?;
        rows.sort_by_key(|row| row.0);
        let mut lines = Vec::new();
        for (index, &(start, row)) in rows.iter().enumerate() {
            let Some(line) = self.source_line(row.file.unwrap_or(self.file), row.line, row.column)? else { continue };
            let end = match &row.end {
                Some(end) => Some(self.position(end)?).filter(|&end| start <= end && end.since(start) < ROOM),
                None => schema::usual_row_end(ranges, start, rows.get(index + 1).map(|next| next.0)),
            };
            let end = end.ok_or_else(|| format!("the row of line {} lies outside the function", row.line))?;
            lines.push((Range::new(start, end), line));
        }
        disjoint(lines, "rows", |row| row.0)
    }

    fn frame_rule(&mut self, given: &schema::FrameRule) -> Result<FrameRule> {
        let Address::Register(register, offset) = self.symbols.address(&given.base)? else {
            return Err(format!("the frame's base, {}, does not count from a register", given.base));
        };
        let range = self.range(&given.range)?;
        let saved = given.saved.iter().map(|(name, address)| {
            let (relative_to, offset) = match self.symbols.address(address)? {
                Address::Register(base, offset) => (Some(base), offset),
                Address::Frame(offset) => (None, offset),
                Address::Static(_) => return Err(format!("{name} is not saved on the stack")),
            };
            Ok(SavedRegister { register: self.symbols.register(name)?, relative_to, offset })
        });
        let base = if given.stored { FrameBase::Stored(register, offset) } else { FrameBase::Offset(register, offset) };
        Ok(FrameRule { range, base, saved: saved.collect::<Result<_>>()? })
    }

    fn scopes(&mut self, function: &'r schema::Function, ranges: RangeSet) -> Result<Vec<Scope>> {
        let variables = self.variables(&function.variables)?;
        let mut scopes = vec![Scope { kind: ScopeKind::Body, parent: ScopeId::default(), ranges, variables }];
        let mut depths = vec![0];
        let mut sticks_out = false;
        for (index, given) in function.scopes.iter().enumerate() {
            let mut scope = within("scope", &index.to_string(), self.scope(given, index))?;
            depths.push(depths[scope.parent.index()] + 1);
            if depths[index + 1] > MAX_SCOPE_DEPTH {
                return Err(format!("its scopes nest more than {MAX_SCOPE_DEPTH} deep"));
            }
            sticks_out |= scope.ranges.without(&scopes[0].ranges).next().is_some();
            scope.ranges = scope.ranges.iter().flat_map(|range| scopes[0].ranges.within(range)).collect();
            scopes.push(scope);
        }
        let mut locations = scopes.iter().flat_map(|scope| &scope.variables).flat_map(|variable| &variable.locations);
        let hull = scopes[0].ranges.hull();
        if locations.any(|&(range, _)| range != Range::ALL && range.intersect(hull) != Some(range)) {
            let cause = "a variable has a location past the function's code";
            self.report.find(Rule::RangeOutsideScope, format_args!("function {}", function.name), cause);
        }
        grow_around_children(&mut scopes, |_, _| sticks_out = true);
        if sticks_out {
            self.report.find(Rule::RangeOutsideScope, format_args!("function {}", function.name), STICKS_OUT);
        }
        Ok(scopes)
    }

    fn scope(&mut self, given: &'r schema::Scope, index: usize) -> Result<Scope> {
        if given.parent.is_some_and(|parent| parent >= index) {
            return Err("its parent does not come before it".to_owned());
        }
        let call =
            given.call.as_ref().map(|call| self.source_line(call.file.unwrap_or(self.file), call.line, call.column));
        let kind = match (&given.inlined, call.transpose()?) {
            (Some(key), call) => ScopeKind::Inlined { callee: self.callee(key)?, call: call.flatten() },
            (None, None) => ScopeKind::Block,
            (None, Some(_)) => return Err("it has a `call`, and does not say what is `inlined`".to_owned()),
        };
        let parent = ScopeId::new(given.parent.map_or(0, |parent| parent + 1));
        Ok(Scope { kind, parent, ranges: self.ranges(&given.ranges)?, variables: self.variables(&given.variables)? })
    }

    fn variables(&mut self, given: &[schema::Variable]) -> Result<Vec<Variable>> {
        given.iter().map(|variable| within("variable", &variable.name, self.variable(variable))).collect()
    }

    fn variable(&mut self, given: &schema::Variable) -> Result<Variable> {
        let ty = self.types.id(&given.r#type)?;
        let bare = self.types.table.bare(ty);
        let mut locations = Vec::new();
        if let Some(location) = &given.location {
            locations.push((Range::ALL, self.symbols.location(location, bare)?));
        }
        for stay in &given.locations {
            locations.push((self.range(&stay.range)?, self.symbols.location(&stay.location, bare)?));
        }
        let locations = disjoint(locations, "locations", |location| location.0)?;
        Ok(Variable { name: given.name.as_str().into(), ty, is_parameter: given.parameter, locations })
    }
}
