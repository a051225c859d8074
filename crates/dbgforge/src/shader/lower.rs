//! Turns the entry point into one function of LLVM IR: declarations, control flow and calls, which are all inlined.
//!
//! Variables, phis and results live in slots of the frame, which `opt` turns into values.

use std::collections::HashMap;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};

use super::code::{Code, Kind, Scalar, constant, float, int};
use super::debug::Debug;
use super::dialects::Dialect;
use super::interface::Interface;
use super::memory::Pointer;
use super::module::{Instruction, Module, Result, unsupported};
use super::sites::{self, Description};
use super::types::Types;
use super::{Family, Options, Stage};

const MAX_CALL_DEPTH: usize = 64;
/// In bytes of IR, with each instruction of SPIR-V counted as at least 16.
const MAX_SIZE: usize = 64 << 20;

#[derive(Clone)]
pub enum Value {
    Scalars(Vec<Scalar>),
    Pointer(Pointer),
}

/// A function, for one call.
struct Call {
    number: u32,
    result: Option<Pointer>,
    phis: HashMap<u32, Pointer>,
    /// For each block, the phis that it leads to, with their values.
    edges: HashMap<u32, Vec<(u32, u32)>>,
    block: u32,
}

pub struct Lowering<'a> {
    pub module: &'a Module<'a>,
    pub options: &'a Options,
    pub dialect: Option<&'a Dialect>,
    pub family: Family,
    pub types: Types,
    pub code: Code,
    pub debug: Debug,
    pub interface: Interface,
    /// The module's own definitions, such as shared memory.
    pub globals: String,
    /// A declaration that is refused matters only where it is used.
    values: HashMap<u32, Result<Value>>,
    depth: usize,
    steps: usize,
    current: usize,
}

pub struct Lowered {
    pub ir: String,
    /// That of its one function.
    pub symbol: String,
    pub description: Description,
}

/// An error has the instruction's file and line, if they are known.
pub fn lower(
    module: &Module,
    options: &Options,
    dialect: Option<&Dialect>,
    debug: Debug,
) -> std::result::Result<Lowered, (Option<(String, u32)>, String)> {
    let (entry, stage) = choose_entry(module, options).map_err(|cause| (None, cause))?;
    let mut lowering = Lowering {
        module,
        options,
        dialect,
        family: options.gpu.family,
        types: Types::default(),
        code: Code::default(),
        debug,
        interface: Interface::new(stage),
        globals: String::new(),
        values: HashMap::new(),
        depth: 0,
        steps: 0,
        current: 0,
    };
    let symbol = lowering.symbol(&entry.text(2));
    lowering.entry_point(entry).map_err(|cause| (lowering.debug.file_and_line(lowering.current), cause))?;
    let heading = lowering.heading(&symbol);
    let ir = sites::module(&lowering.globals, &heading, &lowering.code.finish());
    Ok(Lowered { ir, symbol, description: lowering.debug.description })
}

fn choose_entry<'a>(module: &Module<'a>, options: &Options) -> Result<(Instruction<'a>, Stage)> {
    let stage_of = |entry: &Instruction| match ExecutionModel::from_u32(entry.at(0)) {
        Some(ExecutionModel::Vertex) => Ok(Stage::Vertex),
        Some(ExecutionModel::Fragment) => Ok(Stage::Fragment),
        Some(ExecutionModel::GLCompute) => Ok(Stage::Compute),
        Some(other) => unsupported(format_args!("the stage {other:?}")),
        None => unsupported(format_args!("the stage {}", entry.at(0))),
    };
    let is_chosen = |entry: &&Instruction| {
        options.entry.as_ref().is_none_or(|name| *name == entry.text(2))
            && options.stage.is_none_or(|stage| stage_of(entry) == Ok(stage))
    };
    let all = || {
        let describe = |it: &Instruction| format!("{} ({})", it.text(2), stage_of(it).map_or("other", Stage::name));
        Vec::from_iter(module.all(Op::EntryPoint).take(20).map(describe)).join(", ")
    };
    match Vec::from_iter(module.all(Op::EntryPoint).filter(is_chosen))[..] {
        [entry] if options.gpu.family == Family::Host && stage_of(entry)? != Stage::Compute => {
            Err("only compute shaders run on the host".into())
        }
        [entry] => Ok((*entry, stage_of(entry)?)),
        [] if module.all(Op::EntryPoint).next().is_none() => Err("it has no entry point".into()),
        [] => Err(format!("it has no such entry point, only {}", all())),
        _ => Err(format!("choose one of its entry points with --entry or --stage: {}", all())),
    }
}

impl<'a> Lowering<'a> {
    pub fn define(&mut self, id: u32, value: Result<Value>) {
        self.values.insert(id, value);
    }

    fn value(&self, id: u32) -> Result<Value> {
        self.values.get(&id).cloned().unwrap_or_else(|| Err(format!("%{id} is no value")))
    }

    /// There is at least one.
    pub fn scalars(&self, id: u32) -> Result<Vec<Scalar>> {
        match self.value(id)? {
            Value::Scalars(scalars) if !scalars.is_empty() => Ok(scalars),
            _ => unsupported("a pointer or an empty structure as a value"),
        }
    }

    pub fn scalar(&self, id: u32) -> Result<Scalar> {
        Ok(self.scalars(id)?[0])
    }

    pub fn constant(&self, id: u32) -> Result<u32> {
        self.scalar(id)?.bits().map_or_else(|| unsupported("a length or operand that is computed in this way"), Ok)
    }

    pub fn pointer(&self, id: u32) -> Result<Pointer> {
        let Value::Pointer(pointer) = self.value(id)? else { return unsupported("a variable pointer") };
        Ok(pointer)
    }

    pub fn type_of(&self, id: u32) -> Result<u32> {
        Ok(self.module.definition(id)?.ty)
    }

    fn entry_point(&mut self, entry: Instruction) -> Result<()> {
        let module = self.module;
        let function =
            module.definition(entry.at(1)).map_err(|_| "its entry point has no code, as if it were cut short")?;
        let mut variables = Vec::new();
        for &it in module.instructions.iter().take_while(|it| it.op != Op::Function) {
            match it.op {
                Op::Variable => variables.push(it),
                Op::GroupDecorate | Op::GroupMemberDecorate => return unsupported("OpDecorationGroup"),
                Op::TypeForwardPointer => self.types.declare(Instruction { result: it.at(0), ..it }, Ok(0)),
                Op::ExtInst => {}
                _ if it.ty == 0 && it.result != 0 => self.types.declare(it, self.constant(it.at(1))),
                _ if it.ty != 0 => self.define(it.result, self.constant_value(it).map(Value::Scalars)),
                _ => {}
            }
        }
        let known: Vec<_> = module
            .instructions
            .iter()
            .filter_map(|it| module.decoration((it.result, None), Decoration::SpecId))
            .collect();
        if let Some((id, _)) = self.options.constants.iter().find(|given| !known.contains(&given.0)) {
            return Err(format!("no specialisation constant has the id {id}"));
        }
        self.read_modes(function.result)?;
        self.begin_entry(function);
        self.declare_globals(variables)?;
        self.call(function, &[])?;
        self.export()?;
        self.code.effect("ret void");
        Ok(())
    }

    fn read_modes(&mut self, function: u32) -> Result<()> {
        use ExecutionMode::*;
        let module = self.module;
        for it in module.all(Op::ExecutionMode).chain(module.all(Op::ExecutionModeId)).filter(|it| it.at(0) == function)
        {
            let sizes = [2, 3, 4].map(|index| it.at(index));
            match ExecutionMode::from_u32(it.at(1)).ok_or("an execution mode is unknown")? {
                LocalSize => self.interface.group = sizes,
                LocalSizeId => {
                    self.interface.group =
                        [self.constant(sizes[0])?, self.constant(sizes[1])?, self.constant(sizes[2])?];
                }
                // These set the pipeline's state, and change no instruction.
                OriginUpperLeft | EarlyFragmentTests | DepthReplacing | DepthGreater | DepthLess | DepthUnchanged => {}
                mode => return unsupported(format_args!("the execution mode {mode:?}")),
            }
        }
        let is_size = |id| module.decoration((id, None), Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
        if let Some(it) = module.instructions.iter().find(|it| is_size(it.result)) {
            self.interface.group = [self.constant(it.at(0))?, self.constant(it.at(1))?, self.constant(it.at(2))?];
        }
        match self.interface.group.into_iter().fold(1, u32::saturating_mul) {
            1..=1024 => Ok(()),
            size => unsupported(format_args!("a workgroup of {size} invocations, and not 1 to 1024,")),
        }
    }

    fn constant_value(&self, it: Instruction<'a>) -> Result<Vec<Scalar>> {
        let kinds = self.types.kinds(it.ty)?;
        let id = self.module.decoration((it.result, None), Decoration::SpecId);
        if let Some((id, text)) = self.options.constants.iter().rfind(|given| Some(given.0) == id) {
            let bits = match kinds[..] {
                [Kind::Bool] => text.parse::<bool>().ok().map(u64::from),
                [Kind::Float] => text.parse().ok().map(|real: f32| real.to_bits().into()),
                [Kind::Double] => text.parse().ok().map(f64::to_bits),
                [Kind::Half] => {
                    let real = text.parse().map_err(|_| format!("constant {id} cannot be {text}"))?;
                    return Ok(vec![self.code.resize(float(real), Kind::Half)]);
                }
                [kind] => {
                    let half = 1 << (8 * kind.size() - 1);
                    text.parse::<i128>()
                        .ok()
                        .filter(|whole| (-half..2 * half).contains(whole))
                        .map(|whole| whole as u64)
                }
                _ => None,
            };
            return Ok(vec![constant(kinds[0], bits.ok_or_else(|| format!("constant {id} cannot be {text}"))?)]);
        }
        let bits = match it.op {
            Op::Constant | Op::SpecConstant => u64::from(it.at(1)) << 32 | u64::from(it.at(0)),
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef => 0,
            Op::SpecConstantOp => {
                let op = Op::from_u32(it.at(0)).ok_or("a constant's operation is unknown")?;
                return self.compute(Instruction { op, operands: it.rest(1), ..it });
            }
            _ => return self.compute(it),
        };
        Ok(kinds.into_iter().map(|kind| constant(kind, bits)).collect())
    }

    /// Leaves the code in the block behind the function, at the place of its last return.
    fn call(&mut self, function: Instruction<'a>, arguments: &[u32]) -> Result<Vec<Scalar>> {
        self.depth += 1;
        if self.depth > MAX_CALL_DEPTH || function.op != Op::Function {
            return unsupported(format_args!("recursion, or a call more than {MAX_CALL_DEPTH} deep,"));
        }
        let module = self.module;
        let result = (self.types.get(function.ty)?.scalars > 0).then(|| self.new_slot(function.ty)).transpose()?;
        let mut call =
            Call { number: self.code.number(), result, phis: HashMap::new(), edges: HashMap::new(), block: 0 };
        for phi in module.behind(function, Op::FunctionEnd).filter(|it| it.op == Op::Phi) {
            self.current = phi.index;
            call.phis.insert(phi.result, self.new_slot(phi.ty)?);
            for &[value, block] in phi.operands.as_chunks().0 {
                call.edges.entry(block).or_default().push((phi.result, value));
            }
        }
        let mut arguments = arguments.iter();
        let mut last_return = self.code.attachment.clone();
        for it in module.behind(function, Op::FunctionEnd) {
            self.current = it.index;
            self.steps += 1;
            if self.code.size().max(16 * self.steps) > MAX_SIZE {
                return unsupported(format_args!("a shader of more than {} MiB of IR", MAX_SIZE >> 20));
            }
            self.code.attachment = self.debug.locate(it.index);
            self.code.is_precise = module.has((it.result, None), Decoration::NoContraction);
            if it.op == Op::FunctionParameter {
                self.define(it.result, self.value(arguments.next().copied().unwrap_or(0)));
                self.name_variable(it);
            } else if it.op == Op::Return {
                last_return = self.code.attachment.clone();
            }
            self.flow(it, &mut call)?;
        }
        self.code.plain(&format!("end{}:\n", call.number));
        self.code.attachment = last_return;
        self.depth -= 1;
        call.result.map_or(Ok(Vec::new()), |result| self.load(&result))
    }

    fn flow(&mut self, it: Instruction<'a>, call: &mut Call) -> Result<()> {
        let number = call.number;
        let label = |id: u32| format!("label %b{number}.{id}");
        if matches!(it.op, Op::Branch | Op::BranchConditional | Op::Switch) {
            for (phi, value) in call.edges.get(&call.block).into_iter().flatten() {
                self.store(&call.phis[phi], &self.scalars(*value)?)?;
            }
        }
        match it.op {
            Op::Label => {
                // The first block goes on where the caller stands.
                if std::mem::replace(&mut call.block, it.result) != 0 {
                    self.code.plain(&format!("b{number}.{}:\n", it.result));
                }
            }
            Op::Branch => self.code.effect(format!("br {}", label(it.at(0)))),
            Op::BranchConditional => {
                self.code.effect(format!("br {}, {}, {}", self.scalar(it.at(0))?, label(it.at(1)), label(it.at(2))));
            }
            Op::Switch if self.scalar(it.at(0))?.kind == Kind::Long => return unsupported("a switch on 64 bits"),
            Op::Switch => {
                // LLVM gives no line to the comparisons that it makes of a switch, and makes one of plain comparisons.
                for &[value, to] in it.rest(2).as_chunks().0 {
                    let code = &self.code;
                    let next = self.code.number();
                    let is_case = code.compare("eq", code.binary("xor", self.scalar(it.at(0))?, int(value)), int(0));
                    code.effect(format!("br {is_case}, {}, label %case{next}", label(to)));
                    code.plain(&format!("case{next}:\n"));
                }
                self.code.effect(format!("br {}", label(it.at(1))));
            }
            Op::Return | Op::ReturnValue => {
                if let Some(result) = &call.result {
                    self.store(result, &self.scalars(it.at(0))?)?;
                }
                self.code.effect(format!("br label %end{number}"));
            }
            Op::Kill | Op::TerminateInvocation => {
                // The lanes are off from here, so it does not matter where they go on.
                self.code.effect("call void @llvm.amdgcn.kill(i1 false)");
                self.code.effect(format!("br label %end{number}"));
            }
            Op::DemoteToHelperInvocation => self.code.effect("call void @llvm.amdgcn.wqm.demote(i1 false)"),
            Op::Unreachable => self.code.effect("unreachable"),
            Op::Phi => self.define(it.result, Ok(Value::Scalars(self.load(&call.phis[&it.result])?))),
            Op::FunctionCall => {
                let callee = self.module.definition(it.at(0))?;
                self.enter(callee, it.index);
                let result = self.call(callee, it.rest(1))?;
                self.debug.leave();
                self.define(it.result, Ok(Value::Scalars(result)));
            }
            Op::FunctionParameter | Op::SelectionMerge | Op::LoopMerge | Op::Line | Op::NoLine | Op::Nop => {}
            _ => self.instruction(it)?,
        }
        Ok(())
    }

    fn instruction(&mut self, it: Instruction<'a>) -> Result<()> {
        let value = match it.op {
            Op::Variable => {
                let variable = self.private_variable(it);
                self.define(it.result, variable.map(Value::Pointer));
                self.name_variable(it);
                return Ok(());
            }
            Op::ExtInst => match self.module.text(it.at(0)).as_str() {
                "GLSL.std.450" => Value::Scalars(self.standard_function(it)?),
                set if set.contains("DebugInfo") => {
                    self.debug_instruction(it);
                    return Ok(());
                }
                set => return unsupported(set),
            },
            Op::CopyObject | Op::CopyLogical => self.value(it.at(0))?,
            Op::AccessChain | Op::InBoundsAccessChain => {
                let step = |pointer, &index| self.step(&pointer, self.scalar(index)?);
                Value::Pointer(it.rest(1).iter().try_fold(self.pointer(it.at(0))?, step)?)
            }
            Op::ImageTexelPointer => Value::Pointer(self.texel_pointer(it)?),
            Op::Undef => Value::Scalars(self.constant_value(it)?),
            _ => Value::Scalars(match self.access(it)? {
                Some(scalars) => scalars,
                None if format!("{:?}", it.op).starts_with("Image") => self.image_instruction(it)?,
                None if format!("{:?}", it.op).starts_with("GroupNonUniform") => self.subgroup_instruction(it)?,
                None if it.op == Op::IsHelperInvocationEXT => vec![self.built_in(BuiltIn::HelperInvocation, 0)?],
                None => self.compute(it)?,
            }),
        };
        self.define(it.result, Ok(value));
        Ok(())
    }
}
