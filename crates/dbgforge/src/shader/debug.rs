//! Describes the source's scopes, variables and types. Lines and source text come from the library's reader of SPIR-V.

use std::collections::HashMap;

use crate::DebugInfo;
use crate::codegen::*;
use rspirv::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};

use super::code::Kind;
use super::dialects::original_names;
use super::lower::Lowering;
use super::memory::Home;
use super::module::{Instruction, Module};
use super::sites::{Description, ScopeIndex, Variable};
use super::sources::{Sources, renumber};
use super::types::{Shape, Types};

const MAX_SCOPE_DEPTH: usize = 256;
/// In instructions. Behind a longer one, a variable is needlessly cleared.
const MAX_INITIALISER: usize = 1024;

/// A function, for one call.
struct Frame {
    body: ScopeIndex,
    current: ScopeIndex,
    /// The `DebugInlinedAt` of the current scope, or 0.
    call: u32,
    /// By the ids of a scope, and of the call that an optimiser has inlined it at.
    scopes: HashMap<(u32, u32), ScopeIndex>,
    variables: HashMap<(u32, ScopeIndex), usize>,
    parameters: u16,
}

pub struct Debug {
    pub description: Description,
    /// As messages name them.
    paths: HashMap<FileId, String>,
    /// By the id of each `DebugSource`.
    files: HashMap<u32, FileId>,
    /// Of each instruction.
    places: Vec<SourceLine>,
    /// Whether the module describes its variables. Otherwise they have only names.
    is_described: bool,
    types: HashMap<u32, Option<TypeId>>,
    subprograms: HashMap<u32, SubprogramId>,
    frames: Vec<Frame>,
    /// The entry point of HLSL, if glslang has wrapped it in another function.
    wrapped: Option<u32>,
}

impl Debug {
    pub fn new(info: &DebugInfo, module: &Module, sources: &Sources, architecture: Architecture) -> Self {
        let mut builder = Builder::new(architecture, Platform::SystemV, Mode::Full);
        builder.unit(&sources.main, &sources.directory, concat!("dbgforge ", env!("CARGO_PKG_VERSION")), Language::C);
        let mut paths = HashMap::new();
        // The builder knows which spellings are of one path.
        let mut file = |path: &str| {
            let file = builder.file(path, None);
            paths.entry(file).or_insert_with(|| path.to_owned());
            file
        };
        let nowhere = SourceLine { file: file(&sources.main), line: 0, column: 0 };
        let found = info.lookup(&Vec::from_iter(0..module.instructions.len() as u64), &Default::default());
        let places = found.stacks().map(|stack| {
            let frame = stack.first()?;
            Some(SourceLine { file: file(frame.file()?), line: frame.line()?, column: frame.column().unwrap_or(0) })
        });
        let places = places.map(|place| place.unwrap_or(nowhere)).collect();
        let described = module.all(Op::ExtInst).filter(|it| it.at(1) == DebugOp::DebugSource as u32);
        let described = described.filter(|it| module.text(it.at(0)).contains("DebugInfo"));
        let files = described.map(|it| (it.result, file(&module.text(it.at(2))))).collect();
        renumber(&sources.texts, file).into_iter().for_each(|(file, text)| builder.file_text(file, &text));
        let description = Description {
            builder,
            entry: SubprogramId::default(),
            sites: Default::default(),
            scopes: Vec::new(),
            variables: Vec::new(),
        };
        Self {
            description,
            paths,
            files,
            places,
            is_described: module
                .all(Op::ExtInstImport)
                .any(|it| it.text(0).starts_with("NonSemantic.Shader.DebugInfo")),
            types: HashMap::new(),
            subprograms: HashMap::new(),
            frames: Vec::new(),
            wrapped: None,
        }
    }

    pub fn file_and_line(&self, instruction: usize) -> Option<(String, u32)> {
        let place = self.places.get(instruction).filter(|place| place.line != 0)?;
        Some((self.paths.get(&place.file)?.clone(), place.line))
    }

    /// The first line from an instruction on.
    fn place_from(&self, instruction: usize) -> SourceLine {
        *self.places[instruction..].iter().take(64).find(|place| place.line != 0).unwrap_or(&self.places[instruction])
    }

    /// Returns the attachment for the instruction's code.
    pub fn locate(&mut self, instruction: usize) -> String {
        let scope = self.frames.last().map_or(0, |frame| frame.current);
        self.description.attachment(scope, self.places[instruction])
    }

    fn subprogram(&mut self, module: &Module, types: &Types, function: Instruction, at: SourceLine) -> SubprogramId {
        let parameters = module.behind(function, Op::Label).filter(|it| it.op == Op::FunctionParameter);
        let parameters: Vec<_> =
            parameters.filter_map(|it| self.ty(module, types, types.pointee(it.ty).unwrap_or(it.ty))).collect();
        let result = self.ty(module, types, function.ty).unwrap_or(TypeId::VOID);
        let signature = self.description.builder.signature(result, &parameters);
        // glslang appends the parameters' types, and puts `@` before an entry point of HLSL.
        let name = module
            .name((function.result, None))
            .trim_start_matches('@')
            .split('(')
            .next()
            .filter(|name| !name.is_empty());
        let name = name.map_or_else(|| format!("function{}", function.result), original_names);
        let subprogram = self.description.builder.subprogram(&name, signature, at);
        *self.subprograms.entry(function.result).or_insert(subprogram)
    }

    fn push(&mut self, body: ScopeIndex) {
        self.frames.push(Frame {
            body,
            current: body,
            call: 0,
            scopes: HashMap::new(),
            variables: HashMap::new(),
            parameters: 0,
        });
    }

    pub fn leave(&mut self) {
        self.frames.pop();
    }

    fn frame(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    /// As a value lies in a slot of the frame. Images and samplers have none.
    fn ty(&mut self, module: &Module, types: &Types, id: u32) -> Option<TypeId> {
        if let Some(&known) = self.types.get(&id) {
            return known;
        }
        let ty = self.describe(module, types, id);
        *self.types.entry(id).or_insert(ty)
    }

    fn describe(&mut self, module: &Module, types: &Types, id: u32) -> Option<TypeId> {
        let ty = types.get(id).ok().filter(|ty| ty.scalars > 0)?;
        Some(match ty.shape {
            Shape::Scalar { kind, is_signed } => {
                let encoding = match kind {
                    Kind::Bool => Encoding::Boolean,
                    _ if kind.is_float() => Encoding::Float,
                    _ if is_signed => Encoding::Signed,
                    _ => Encoding::Unsigned,
                };
                self.description.builder.primitive(spelling(kind, is_signed).0, encoding, kind.size())
            }
            Shape::Vector(element, length) | Shape::Matrix(element, length) | Shape::Array(element, length) => {
                let scalar = if let Shape::Vector(scalar, _) = types.shape(element).ok()? { *scalar } else { element };
                let prefix = match *types.shape(scalar).ok()? {
                    Shape::Scalar { kind, is_signed } => spelling(kind, is_signed).1,
                    _ => "",
                };
                let name = match (&ty.shape, types.shape(element).ok()?) {
                    (Shape::Array(..), _) => None,
                    (_, Shape::Vector(_, rows)) if *rows == length => Some(format!("{prefix}mat{rows}")),
                    (_, Shape::Vector(_, rows)) => Some(format!("{prefix}mat{length}x{rows}")),
                    (_, Shape::Scalar { .. }) => Some(format!("{prefix}vec{length}")),
                    _ => None,
                };
                let element = self.ty(module, types, element)?;
                let array = self.description.builder.array(element, Some(length.into()));
                name.map_or(array, |name| self.description.builder.typedef(&name, array))
            }
            Shape::Struct(ref members) => {
                let mut fields = Vec::new();
                for ((&(member, _), &offset), index) in members.iter().zip(&ty.offsets).zip(0..) {
                    let name = Some(module.name((id, Some(index)))).filter(|name| !name.is_empty());
                    let field = name.zip(self.ty(module, types, member));
                    fields.extend(field.map(|(name, ty)| Member::field(name, ty).at(offset.into())));
                }
                let structure = self.description.builder.declare(module.name((id, None)), AggregateKind::Struct);
                self.description.builder.define(structure, &fields, Some(ty.size.into()));
                structure
            }
            _ => return None,
        })
    }
}

/// GLSL's name for a scalar, and what starts those of its vectors and matrices.
fn spelling(kind: Kind, is_signed: bool) -> (&'static str, &'static str) {
    match (kind, is_signed) {
        (Kind::Bool, _) => ("bool", "b"),
        (Kind::Half, _) => ("float16_t", "f16"),
        (Kind::Float, _) => ("float", ""),
        (Kind::Double, _) => ("double", "d"),
        (Kind::Short, true) => ("int16_t", "i16"),
        (Kind::Short, false) => ("uint16_t", "u16"),
        (Kind::Int, true) => ("int", "i"),
        (Kind::Int, false) => ("uint", "u"),
        (Kind::Long, true) => ("int64_t", "i64"),
        (Kind::Long, false) => ("uint64_t", "u64"),
    }
}

impl<'a> Lowering<'a> {
    /// Where a function is declared.
    fn heading_line(&self, function: Instruction) -> SourceLine {
        let definition =
            self.module.behind(function, Op::FunctionEnd).find_map(|it| match self.described(it.result)? {
                (DebugOp::DebugFunctionDefinition, definition) => self.described(definition.at(0)),
                _ => None,
            });
        let declared = definition.map(|(_, it)| self.declared_at(it.at(2), it.at(3))).filter(|at| at.line != 0);
        declared.unwrap_or_else(|| self.debug.place_from(function.index))
    }

    fn subprogram(&mut self, function: Instruction) -> SubprogramId {
        self.debug.subprograms.get(&function.result).copied().unwrap_or_else(|| {
            let at = self.heading_line(function);
            self.debug.subprogram(self.module, &self.types, function, at)
        })
    }

    /// glslang's wrapper reads and writes what the heading of HLSL's entry point declares, so it gets that line.
    fn unwrap_entry(&mut self, wrapper: Instruction) -> Option<Instruction<'a>> {
        let module = self.module;
        let body = || module.behind(wrapper, Op::FunctionEnd);
        let call = body().find(|it| it.op == Op::FunctionCall && module.name((it.at(0), None)).starts_with('@'))?;
        let entry = module.definition(call.at(0)).ok()?;
        let heading = self.heading_line(entry);
        for it in body() {
            if self.debug.places[it.index].line == 0 {
                self.debug.places[it.index] = heading;
            }
        }
        self.debug.wrapped = Some(entry.result);
        Some(entry)
    }

    pub fn begin_entry(&mut self, function: Instruction) {
        let function = self.unwrap_entry(function).unwrap_or(function);
        self.debug.description.entry = self.subprogram(function);
        let heading = self.heading_line(function);
        let body = self.debug.description.add_scope(0, None);
        self.debug.description.sites.insert((body, heading));
        self.debug.push(body);
    }

    /// `call` is the index of the instruction.
    pub fn enter(&mut self, function: Instruction, call: usize) {
        let callee = self.subprogram(function);
        let is_shadertoy = self.dialect.is_some_and(|dialect| dialect.shadertoy_entry.is_some());
        let is_main_image = is_shadertoy && self.module.name((function.result, None)).starts_with("mainImage(");
        let debug = &mut self.debug;
        let caller = debug.frame().current;
        let is_entry = is_main_image || debug.wrapped == Some(function.result);
        let body =
            if is_entry { caller } else { debug.description.add_scope(caller, Some((callee, debug.places[call]))) };
        debug.push(body);
    }

    /// A variable or parameter that only `OpName` describes.
    pub fn name_variable(&mut self, it: Instruction) {
        let name = self.module.name((it.result, None));
        let is_global = it.op == Op::Variable && it.at(0) != rspirv::spirv::StorageClass::Function as u32;
        let frame = self.debug.frame();
        frame.parameters = frame.parameters.saturating_add(u16::from(it.op == Op::FunctionParameter));
        let scope = frame.body;
        let number = if it.op == Op::Variable { 0 } else { frame.parameters };
        // glslang calls each copy of an argument `param`.
        if (is_global || !self.debug.is_described) && name != "param" {
            self.mark((it.result, scope), name, number, it.result);
        }
    }

    /// Says that a variable lies where `value` points, or is that scalar.
    fn mark(&mut self, key: (u32, ScopeIndex), name: &str, parameter: u16, value: u32) {
        let (ty, operand, is_address) = match (self.pointer(value), self.scalars(value).as_deref()) {
            (Ok(pointer), _) => match pointer.home {
                Home::Plain(ref slot) | Home::Output(ref slot, _)
                    if pointer.offset.bits() == Some(0) && !slot.contains('@') =>
                {
                    (pointer.ty, slot.clone(), true)
                }
                _ => return,
            },
            (_, Ok([scalar])) if scalar.kind != Kind::Bool => {
                (self.type_of(value).unwrap_or(0), scalar.to_string(), false)
            }
            _ => return,
        };
        let debug = &mut self.debug;
        let Some(ty) = debug.ty(self.module, &self.types, ty) else { return };
        if name.is_empty() {
            return;
        }
        let variable = debug.frame().variables.get(&key).copied().unwrap_or_else(|| {
            let size = debug.description.builder.size_of(ty).unwrap_or(0) as u32;
            debug.description.add_variable(key.1, Variable { name: original_names(name), ty, size, parameter })
        });
        debug.frame().variables.insert(key, variable);
        self.code.plain(&debug.description.marker(if is_address { "declare" } else { "value" }, variable, &operand));
    }

    /// An instruction of NonSemantic.Shader.DebugInfo, by its id.
    fn described(&self, id: u32) -> Option<(DebugOp, Instruction<'_>)> {
        let it = self.module.definition(id).ok().filter(|it| it.op == Op::ExtInst && self.debug.is_described)?;
        Some((DebugOp::from_u32(it.at(1))?, Instruction { operands: it.rest(2), ..it }))
    }

    fn declared_at(&self, source: u32, line: u32) -> SourceLine {
        self.debug.files.get(&source).map_or(self.debug.places[0], |&file| SourceLine {
            file,
            line: self.constant(line).unwrap_or(0),
            column: 0,
        })
    }

    /// `call` is the id of a `DebugInlinedAt`, or 0.
    fn scope(&mut self, id: u32, call: u32, depth: usize) -> ScopeIndex {
        let body = self.debug.frame().body;
        let known = self.debug.frame().scopes.get(&(id, call)).copied();
        let operands = |id| self.described(id).map(|(op, it)| (op, [0, 1, 2, 3, 4].map(|index| it.at(index))));
        let scope = match (operands(id), operands(call)) {
            _ if known.is_some() || depth > MAX_SCOPE_DEPTH => return known.unwrap_or(body),
            (Some((DebugOp::DebugLexicalBlock, [_, _, _, parent, _])), _) => {
                let parent = self.scope(parent, call, depth + 1);
                self.debug.description.add_scope(parent, None)
            }
            (Some((DebugOp::DebugFunction, [name, _, source, line, _])), Some((_, [call_line, caller, outer, ..]))) => {
                let caller_source =
                    operands(caller).map_or(0, |(op, it)| it[if op == DebugOp::DebugFunction { 2 } else { 0 }]);
                let at = self.declared_at(source, line);
                let called_at = self.declared_at(caller_source, call_line);
                let parent = self.scope(caller, outer, depth + 1);
                let name = self.module.text(name);
                let debug = &mut self.debug;
                let signature = debug.description.builder.signature(TypeId::VOID, &[]);
                let callee = *debug
                    .subprograms
                    .entry(id)
                    .or_insert_with(|| debug.description.builder.subprogram(&name, signature, at));
                debug.description.add_scope(parent, Some((callee, called_at)))
            }
            _ => body,
        };
        self.debug.frame().scopes.insert((id, call), scope);
        scope
    }

    pub fn debug_instruction(&mut self, it: Instruction) {
        let first = it.at(2);
        let second = it.at(3);
        match self.described(it.result).map(|it| it.0) {
            Some(DebugOp::DebugScope) => {
                let scope = self.scope(first, second, 0);
                self.debug.frame().current = scope;
                self.debug.frame().call = second;
            }
            // With indexes it gives only a part, and with operations something else.
            Some(DebugOp::DebugDeclare | DebugOp::DebugValue)
                if it.rest(5).is_empty() && self.described(it.at(4)).is_some_and(|it| it.1.operands.is_empty()) =>
            {
                let Some((DebugOp::DebugLocalVariable, variable)) = self.described(first) else { return };
                let name = self.module.text(variable.at(0));
                let parent = variable.at(5);
                let is_in_body = self.described(parent).is_some_and(|it| it.0 == DebugOp::DebugFunction);
                let number = if is_in_body { self.constant(variable.at(7)).unwrap_or(0) as u16 } else { 0 };
                let call = self.debug.frame().call;
                let scope = self.scope(parent, call, 0);
                self.mark((first, scope), &name, number, second);
                let first_use = self.module.behind(it, Op::Label).take(MAX_INITIALISER).find(|it| it.at(0) == second);
                if self.module.definition(second).is_ok_and(|it| it.op == Op::Variable)
                    && first_use.is_none_or(|it| it.op != Op::Store)
                    && let Ok(pointer) = self.pointer(second)
                {
                    self.clear_for_webgl(&pointer);
                }
            }
            _ => {}
        }
    }
}
