//! A module's files, globals and functions.

use hashbrown::HashMap;
use rspirv::spirv::Op;

use super::Instruction;
use super::module::{Debug, Module, debug};
use super::types::Types;
use crate::model::*;
use crate::target::Register;
use crate::{Omission, Report};

struct Reader<'a> {
    module: &'a Module<'a>,
    types: &'a Types,
    report: &'a mut Report,
    unit: Unit,
    by_path: HashMap<Text, FileId>,
    /// By the id of a string or of a debug source.
    files: HashMap<u32, FileId>,
    /// By the id of a debug function.
    subprograms: HashMap<u32, SubprogramId>,
}

/// The function that is being read.
struct Open {
    nest: Nest<(u32, u32)>,
    /// By a debug scope and the call that it is inlined at.
    scopes: HashMap<(u32, u32), ScopeId>,
    /// By a scope and a debug variable, the variable's index.
    variables: HashMap<(ScopeId, u32), usize>,
    /// The debug scope and call of the instructions that follow.
    current: (u32, u32),
    lines: Vec<(Range, SourceLine)>,
}

fn ends_block(op: Op) -> bool {
    op == Op::FunctionEnd || rspirv::grammar::reflect::is_block_terminator(op)
}

/// glslang puts some lines in front of the main file's own.
fn without_preamble(text: &str) -> &str {
    if !text.starts_with("// OpModuleProcessed") {
        return text;
    }
    text.split_once("\n#line 1\n").map_or(text, |parts| parts.1)
}

pub fn read(module: &Module, types: &Types, report: &mut Report) -> Result<(Unit, Vec<Symbol>), String> {
    let (by_path, files, subprograms) = Default::default();
    let mut reader = Reader { module, types, report, unit: Unit::default(), by_path, files, subprograms };
    reader.read_sources();
    let all = &module.instructions;
    let mut symbols = Vec::new();
    let mut index = 0;
    while let Some(instruction) = all.get(index) {
        let position = Position(index as u64);
        let name = module.names.get(&instruction.result).filter(|name| !name.is_empty());
        match (instruction.op, name) {
            (Op::Function, _) => {
                let length = all[index..]
                    .iter()
                    .position(|it| it.op == Op::FunctionEnd)
                    .ok_or_else(|| format!("the function at instruction {index} has no end"))?;
                let function = reader.function(index, &all[index..=index + length]);
                symbols.push(Symbol { position, linkage_name: reader.unit.name_of(&function).into(), is_code: true });
                reader.unit.functions.push(function);
                index += length;
            }
            (Op::Variable, Some(name)) if reader.unit.functions.is_empty() => {
                let ty = types.behind(instruction.ty).unwrap_or(TypeId::UNKNOWN);
                let location = Location::Memory(Address::Static(position));
                reader.unit.globals.push(Global {
                    name: QualifiedName::new("", name, Language::Other),
                    ty,
                    is_external: true,
                    location,
                });
                symbols.push(Symbol { position, linkage_name: name.clone(), is_code: false });
            }
            _ => {}
        }
        index += 1;
    }
    Ok((reader.unit, symbols))
}

impl Reader<'_> {
    fn file(&mut self, id: u32) -> Option<FileId> {
        if let Some(&known) = self.files.get(&id) {
            return Some(known);
        }
        let string = self.module.debug(id).filter(|it| it.number == debug::SOURCE).map_or(id, |source| source.id(0));
        let file = *self.by_path.entry(path::join(&[&self.module.string(string)?])).or_insert_with_key(|path| {
            self.unit.files.push(File::new(path.clone(), None));
            FileId::new(self.unit.files.len() - 1)
        });
        self.files.insert(id, file);
        Some(file)
    }

    fn source_line(&mut self, file: u32, line: u32, column: u32) -> Option<SourceLine> {
        let file = self.file(file)?;
        if line == 0 {
            return None;
        }
        Some(SourceLine { file, line, column })
    }

    fn read_sources(&mut self) {
        let module = self.module;
        let mut texts = Vec::<(Option<FileId>, String)>::new();
        let mut main = None;
        for instruction in &module.instructions {
            let continuation = match (instruction.op, module.as_debug(instruction)) {
                (Op::Source, _) => {
                    texts.push((self.file(instruction.at(2)), String::new()));
                    Some(instruction.text(3))
                }
                (Op::SourceContinued, _) => Some(instruction.text(0)),
                (_, Some(source @ Debug { number: debug::SOURCE, .. })) => {
                    texts.push((self.file(source.id(0)), String::new()));
                    module.string(source.id(1))
                }
                (_, Some(more @ Debug { number: debug::SOURCE_CONTINUED, .. })) => module.string(more.id(0)),
                (_, Some(unit @ Debug { number: debug::COMPILATION_UNIT, .. })) => {
                    main = main.or(self.file(unit.id(2)));
                    None
                }
                _ => None,
            };
            texts.last_mut().zip(continuation).into_iter().for_each(|(last, more)| last.1 += &more);
        }
        let main = main.or(texts.first().and_then(|first| first.0));
        self.unit.name = main.map(|file| self.unit.files[file.index()].path.clone()).unwrap_or_default();
        for (file, text) in texts
            .iter()
            .filter_map(|(file, text)| Some(((*file)?, without_preamble(text))))
            .filter(|it| !it.1.is_empty())
        {
            self.unit.files[file.index()].text = Some(text.into());
        }
    }

    /// glslang's names go on with the parameters' types, and that of HLSL's entry point starts with `@`.
    fn add_subprogram(&mut self, name: &str, declared_at: Option<SourceLine>) -> SubprogramId {
        let name =
            QualifiedName::parse(name.trim_start_matches('@').split('(').next().unwrap_or(name), Language::Other);
        self.unit.subprograms.push(Subprogram { declared_at, ..Subprogram::named(name) });
        SubprogramId::new(self.unit.subprograms.len() - 1)
    }

    fn subprogram(&mut self, id: u32, function: &Debug) -> SubprogramId {
        self.subprograms.get(&id).copied().unwrap_or_else(|| {
            let declared_at = self.source_line(function.id(2), self.module.number(function, 3), 0);
            let subprogram = self.add_subprogram(&self.module.string(function.id(0)).unwrap_or_default(), declared_at);
            self.subprograms.insert(id, subprogram);
            subprogram
        })
    }

    /// The debug scope and call around these. A function that is not inlined has none.
    fn outer(&self, (scope, call): (u32, u32)) -> Option<(u32, u32)> {
        let own = self.module.debug(scope)?;
        match own.number {
            debug::BLOCK => Some((own.id(3), call)),
            debug::BLOCK_DISCRIMINATOR => Some((own.id(2), call)),
            _ => {
                self.module.debug(call).filter(|it| it.number == debug::INLINED_AT).map(|site| (site.id(1), site.id(2)))
            }
        }
    }

    fn scope(&mut self, open: &mut Open, key: (u32, u32)) -> ScopeId {
        let outer = |key: &(u32, u32)| if open.scopes.contains_key(key) { None } else { self.outer(*key) };
        let mut chain: Vec<_> = std::iter::successors(Some(key), outer).take(MAX_SCOPE_DEPTH).collect();
        let mut scope = chain.pop().and_then(|outermost| open.scopes.get(&outermost).copied()).unwrap_or_default();
        for key in chain.into_iter().rev() {
            let module = self.module;
            let kind = || match module.debug(key.0).filter(|it| it.number == debug::FUNCTION).zip(module.debug(key.1)) {
                Some((callee, site)) => {
                    let file = module
                        .debug(site.id(1))
                        .map_or(0, |caller| caller.id(if caller.number == debug::FUNCTION { 2 } else { 0 }));
                    ScopeKind::Inlined {
                        callee: self.subprogram(key.0, &callee),
                        call: self.source_line(file, module.number(&site, 0), 0),
                    }
                }
                None => ScopeKind::Block,
            };
            scope = open.nest.child(scope, key, kind).unwrap_or(scope);
            open.scopes.insert(key, scope);
        }
        scope
    }

    /// A declaration holds throughout its scope. A value holds until the next, at most to the end of its block.
    fn marker(&mut self, open: &mut Open, marker: &Debug, rest_of_block: Range) -> Option<()> {
        let module = self.module;
        let declared = module.debug(marker.id(0)).filter(|it| it.number == debug::LOCAL_VARIABLE)?;
        // The marker may stand in code that is inlined into the variable's function.
        let calls = std::iter::successors(Some(open.current), |&key| self.outer(key)).take(MAX_SCOPE_DEPTH);
        let own_function =
            std::iter::successors(Some((declared.id(5), 0)), |&key| self.outer(key)).take(MAX_SCOPE_DEPTH).last()?.0;
        let call = calls.into_iter().find(|key| key.0 == own_function).map_or(0, |key| key.1);
        let scope = self.scope(open, (declared.id(5), call));
        let name = module.string(declared.id(0))?;
        let value = module.definition(marker.id(1))?;
        let is_address = marker.number == debug::DECLARE;
        let is_plain = marker.operands.len() <= 3
            && module.debug(marker.id(2)).is_some_and(|it| it.number == debug::EXPRESSION && it.operands.is_empty());
        let ty = if !is_plain {
            None
        } else if is_address {
            self.types.behind(value.ty)
        } else {
            Some(self.types.of(value.ty))
        };
        let variables = open.nest.variables(scope);
        let index = *open.variables.entry((scope, marker.id(0))).or_insert_with(|| {
            variables.push(Variable {
                name: name.into(),
                ty: TypeId::UNKNOWN,
                is_parameter: declared.operands.len() > 7,
                locations: Vec::new(),
            });
            variables.len() - 1
        });
        let variable = &mut variables[index];
        let id = Register(value.result.into());
        if let Some((range, _)) = variable.locations.last_mut().filter(|(range, _)| *range != Range::ALL) {
            range.end = range.end.min(rest_of_block.start);
        }
        self.report.omit_many(Omission::ComputedLocation, (!is_plain).into());
        variable.ty = ty?;
        match value.op {
            _ if is_address => variable.locations = vec![(Range::ALL, Location::Memory(Address::Register(id, 0)))],
            Op::Undef => {}
            Op::Constant if value.operands.len() == 1 => {
                variable.locations.push((rest_of_block, Location::Constant(Constant::Bits(value.at(0).into()))))
            }
            _ => variable.locations.push((rest_of_block, Location::Register(id))),
        }
        Some(())
    }

    /// Without debug variables, those that have names are the program's. glslang calls its own `param`.
    fn named_variable(&self, instruction: &Instruction) -> Option<Variable> {
        let name = self.module.names.get(&instruction.result).filter(|name| !matches!(name.as_str(), "" | "param"))?;
        let id = Register(instruction.result.into());
        let pointee = self.types.behind(instruction.ty);
        let location = pointee.map_or(Location::Register(id), |_| Location::Memory(Address::Register(id, 0)));
        let ty = pointee.unwrap_or(self.types.of(instruction.ty));
        Some(Variable {
            name: name.clone(),
            ty,
            is_parameter: instruction.op == Op::FunctionParameter,
            locations: vec![(Range::ALL, location)],
        })
    }

    fn function(&mut self, first: usize, code: &[Instruction]) -> Function {
        let module = self.module;
        let at = |index: usize| Position((first + index) as u64);
        let bare = Function::bare(SubprogramId::default(), Range::new(at(0), at(code.len())));
        let mut open = Open {
            nest: Nest::new(bare.scopes),
            scopes: HashMap::new(),
            variables: HashMap::new(),
            current: (0, 0),
            lines: Vec::new(),
        };
        let before = module.instructions[..first].last().filter(|it| it.op == Op::Line);
        let declared_at = before.and_then(|it| self.source_line(it.at(0), it.at(1), it.at(2)));
        let mut line = declared_at;
        let mut described = None;
        let mut named = Vec::new();
        let mut block_end = 0;
        let mut pending = None;
        for (index, instruction) in code.iter().enumerate() {
            if index >= block_end {
                block_end = code[index..]
                    .iter()
                    .position(|it| ends_block(it.op))
                    .map_or(code.len(), |length| index + length + 1);
            }
            // What only describes the code belongs to the instruction behind it.
            let start = *pending.get_or_insert(at(index));
            match (instruction.op, module.as_debug(instruction)) {
                (Op::Line, _) => line = self.source_line(instruction.at(0), instruction.at(1), instruction.at(2)),
                (Op::NoLine, _) => line = None,
                (_, Some(it)) => match it.number {
                    debug::LINE => line = self.source_line(it.id(0), module.number(&it, 1), module.number(&it, 3)),
                    debug::NO_LINE => line = None,
                    debug::SCOPE => open.current = (it.id(0), it.id(1)),
                    debug::NO_SCOPE => open.current = (0, 0),
                    debug::FUNCTION_DEFINITION => described = Some(it.id(0)),
                    debug::DECLARE | debug::VALUE => {
                        _ = self.marker(&mut open, &it, Range::new(at(index), at(block_end)))
                    }
                    _ => {}
                },
                (op, None) => {
                    let range = Range::new(start, at(index + 1));
                    let key = open.current;
                    let scope = self.scope(&mut open, key);
                    open.nest.cover(scope, range);
                    open.lines.extend(line.map(|line| (range, line)));
                    named.extend(
                        matches!(op, Op::Variable | Op::FunctionParameter)
                            .then(|| self.named_variable(instruction))
                            .flatten(),
                    );
                    pending = None;
                    if ends_block(op) {
                        line = None;
                        open.current = (0, 0);
                    }
                }
            }
        }
        if open.variables.is_empty() {
            *open.nest.variables(ScopeId::default()) = named;
        }
        let subprogram = match described.and_then(|id| Some((id, module.debug(id)?))) {
            Some((id, function)) => self.subprogram(id, &function),
            None => self.add_subprogram(
                &module.names.get(&code[0].result).map_or_else(|| format!("%{}", code[0].result), Text::to_string),
                declared_at,
            ),
        };
        self.unit.subprograms[subprogram.index()].signature = self.types.of(code[0].at(1));
        let mut scopes = open.nest.finish();
        scopes
            .iter_mut()
            .flat_map(|scope| &mut scope.variables)
            .for_each(|variable| make_disjoint(&mut variable.locations));
        join_equal_neighbours(&mut open.lines);
        Function { lines: open.lines, ..Function::new(subprogram, at(0), scopes) }
    }
}
