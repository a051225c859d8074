//! Parses the source straight into Cranelift's IR, and notes which place and variable each part of it is of.

mod heap;

use std::collections::HashMap;

use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, InstBuilder, SourceLoc, StackSlot, StackSlotData, StackSlotKind, Type, Value, ValueLabel,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module};

use crate::parts::{self, Part};
use crate::tokens::{Token, Tokens};
use crate::types::{Classes, HEAP, HEAP_SIZE, SHIFT, Ty};

type Result<T> = std::result::Result<T, String>;

const MAX_DEPTH: usize = 200;

pub struct Function<'a> {
    pub name: Token<'a>,
    pub convention: CallConv,
    pub result: Ty,
    pub parameters: usize,
    /// The parameters come first. A variable's index is its value label.
    pub variables: Vec<Variable<'a>>,
    /// By source location.
    pub places: Vec<Place<'a>>,
}

#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub ty: Ty,
    pub home: Home,
    /// The variable that was declared last, of those in scope here.
    pub outer: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Home {
    /// A parameter or a `let`: the register allocator decides where it is.
    Value(Value),
    /// A `var`.
    Slot(StackSlot),
}

pub struct Place<'a> {
    pub token: Token<'a>,
    pub innermost: Option<usize>,
    pub is_cold: bool,
}

/// What Cranelift made of a function.
pub struct Compiled<'a> {
    pub function: &'a Function<'a>,
    pub classes: &'a Classes<'a>,
    pub code: &'a CompiledCode,
    pub parts: &'a [Part],
    pub module: &'a dyn Module,
}

#[derive(Clone)]
struct Callee {
    id: FuncId,
    parameters: Vec<Ty>,
    result: Ty,
}

/// What is declared so far.
struct Program<'a> {
    heap: DataId,
    classes: Classes<'a>,
    callees: HashMap<&'a str, Callee>,
    cold_parts: Vec<Part>,
}

/// Compiles each function into `module`, and then calls `describe`.
pub fn program(source: &str, module: &mut dyn Module, mut describe: impl FnMut(&Compiled)) -> Result<()> {
    let tokens = &mut Tokens::new(source);
    let heap = module.declare_data(HEAP, Linkage::Local, true, false).or_else(|error| tokens.peek().error(error))?;
    let mut program = Program { heap, classes: Classes::default(), callees: HashMap::new(), cold_parts: Vec::new() };
    while !tokens.peek().text.is_empty() {
        if tokens.accept("class") {
            program.classes.define(tokens)?;
        } else {
            function(tokens, &mut program, module, &mut describe)?;
        }
    }
    let mut zeros = DataDescription::new();
    zeros.define_zeroinit(HEAP_SIZE as usize);
    zeros.set_align(1 << SHIFT);
    module.define_data(heap, &zeros).or_else(|error| tokens.peek().error(error))?;
    program.cold_parts.iter().try_for_each(|part| part.define(module).or_else(|error| tokens.peek().error(error)))
}

fn function<'a>(
    tokens: &mut Tokens<'a>,
    program: &mut Program<'a>,
    module: &mut dyn Module,
    describe: &mut dyn FnMut(&Compiled),
) -> Result<()> {
    let is_extern = tokens.accept("extern");
    let is_foreign = tokens.accept("foreign");
    let mut context = module.make_context();
    let signature = &mut context.func.signature;
    if is_foreign {
        signature.call_conv = if signature.call_conv == CallConv::WindowsFastcall {
            CallConv::SystemV
        } else {
            CallConv::WindowsFastcall
        };
    }
    let name = tokens.expect("fn").and_then(|_| tokens.name())?;
    let mut parameters = Vec::new();
    tokens.expect("(")?;
    while !tokens.accept(")") {
        parameters.push((tokens.name()?.text, program.classes.annotation(tokens)?));
        tokens.accept(",");
    }
    let result = program.classes.annotation(tokens)?;
    let convention = signature.call_conv;
    signature.params.extend(parameters.iter().map(|(_, ty)| AbiParam::new(ty.stored_as())));
    signature.returns.push(AbiParam::new(result.stored_as()));
    if name.text == "main" && (is_extern || is_foreign || !parameters.is_empty() || result != Ty::Number(I32)) {
        return name.error("it must be `fn main(): i32`");
    }
    let linkage = if is_extern { Linkage::Import } else { Linkage::Export };
    let id = module.declare_function(name.text, linkage, signature).or_else(|error| name.error(error))?;
    program.callees.insert(name.text, Callee { id, parameters: parameters.iter().map(|it| it.1).collect(), result });
    if is_extern {
        return tokens.expect(";").map(drop);
    }

    context.func.collect_debug_info();
    let function =
        Function { name, convention, result, parameters: parameters.len(), variables: Vec::new(), places: Vec::new() };
    let scratch = &mut FunctionBuilderContext::new();
    let ir = FunctionBuilder::new(&mut context.func, scratch);
    let references = HashMap::new();
    let body = Body { tokens, program, module, ir, function, references, innermost: None, is_cold: false, depth: 0 };
    let function = body.lower(&parameters)?;
    context
        .compile(module.isa(), &mut Default::default())
        .map_err(|error| error.inner)
        .or_else(|error| name.error(error))?;
    let code = context.compiled_code().expect("it has been compiled");
    let mut parts = parts::split(&function, id, &context.func, code, module).or_else(|error| name.error(error))?;
    parts[0].define(module).or_else(|error| name.error(error))?;
    describe(&Compiled { function: &function, classes: &program.classes, code, parts: &parts, module });
    program.cold_parts.extend(parts.drain(1..));
    Ok(())
}

struct Body<'a, 'f> {
    tokens: &'f mut Tokens<'a>,
    program: &'f mut Program<'a>,
    module: &'f mut dyn Module,
    ir: FunctionBuilder<'f>,
    function: Function<'a>,
    /// The class of each value that is a reference.
    references: HashMap<Value, usize>,
    innermost: Option<usize>,
    is_cold: bool,
    depth: usize,
}

impl<'a> Body<'a, '_> {
    fn lower(mut self, parameters: &[(&'a str, Ty)]) -> Result<Function<'a>> {
        let entry = self.ir.create_block();
        self.ir.append_block_params_for_function_params(entry);
        self.ir.switch_to_block(entry);
        self.mark(self.function.name);
        for (&(name, ty), value) in parameters.iter().zip(self.ir.block_params(entry).to_vec()) {
            self.declare(name, ty, Home::Value(value));
        }
        // A function's last expression is its result.
        self.tokens.expect("{")?;
        while self.statement()? {}
        let result = self.value_of(self.function.result)?;
        self.tokens.expect("}").map(|end| self.mark(end))?;
        self.ir.ins().return_(&[result]);
        self.ir.seal_all_blocks();
        self.ir.finalize();
        Ok(self.function)
    }

    /// The instructions that follow are of this token.
    fn mark(&mut self, token: Token<'a>) {
        self.ir.set_srcloc(SourceLoc::new(self.function.places.len() as u32));
        self.function.places.push(Place { token, innermost: self.innermost, is_cold: self.is_cold });
    }

    fn declare(&mut self, name: &'a str, ty: Ty, home: Home) {
        let index = self.function.variables.len();
        if let Home::Value(value) = home {
            self.ir.set_val_label(value, ValueLabel::from_u32(index as u32));
        }
        self.function.variables.push(Variable { name, ty, home, outer: self.innermost.replace(index) });
    }

    fn find(&self, name: Token) -> Result<Variable<'a>> {
        let variables = &self.function.variables;
        let mut in_scope =
            std::iter::successors(self.innermost, |&index| variables[index].outer).map(|index| variables[index]);
        in_scope.find(|variable| variable.name == name.text).map_or_else(|| name.error("there is no such variable"), Ok)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        let result =
            if self.depth > MAX_DEPTH { self.tokens.peek().error("this is nested too deeply") } else { parse(self) };
        self.depth -= 1;
        result
    }

    /// Returns whether there was one.
    fn statement(&mut self) -> Result<bool> {
        let word = self.tokens.peek();
        if !["let", "var", "set", "if", "while"].iter().any(|keyword| self.tokens.accept(keyword)) {
            return Ok(false);
        }
        self.mark(word);
        match word.text {
            "if" | "while" => self.nested(|body| body.conditional(word))?,
            _ => self.assignment(word)?,
        }
        Ok(true)
    }

    fn assignment(&mut self, word: Token<'a>) -> Result<()> {
        let name = self.tokens.name()?;
        let known = (word.text == "set").then(|| self.find(name)).transpose()?;
        if let Some(variable) = known.filter(|_| self.tokens.peek().text != "=") {
            return self.store_in_heap(variable);
        }
        let ty = known.map_or_else(|| self.program.classes.annotation(self.tokens), |variable| Ok(variable.ty))?;
        let value = self.tokens.expect("=").and_then(|_| self.value_of(ty))?;
        let home = match known {
            Some(Variable { home: Home::Value(_), .. }) => return name.error("only a `var` can be set"),
            Some(variable) => variable.home,
            None if word.text == "let" => Home::Value(value),
            None => Home::Slot(self.ir.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3))),
        };
        if let Home::Slot(slot) = home {
            self.ir.ins().stack_store(value, slot, 0);
        }
        if known.is_none() {
            self.declare(name.text, ty, home);
        }
        self.tokens.expect(";").map(drop)
    }

    fn conditional(&mut self, word: Token<'a>) -> Result<()> {
        let [test, behind] = [(); 2].map(|()| self.new_block());
        let outer = (self.innermost, self.is_cold);
        let is_unlikely = self.tokens.accept("unlikely");
        self.ir.ins().jump(test, &[]);
        self.ir.switch_to_block(test);
        let condition = self.expression().map(|value| self.convert(value, I64))?;
        self.is_cold |= is_unlikely;
        let inside = self.new_block();
        self.ir.ins().brif(condition, inside, &[], behind, &[]);
        self.ir.switch_to_block(inside);
        self.tokens.expect("{")?;
        while self.statement()? {}
        self.innermost = outer.0;
        self.tokens.expect("}").map(|end| self.mark(end))?;
        self.ir.ins().jump(if word.text == "while" { test } else { behind }, &[]);
        self.is_cold = outer.1;
        self.ir.switch_to_block(behind);
        Ok(())
    }

    fn new_block(&mut self) -> Block {
        let block = self.ir.create_block();
        if self.is_cold {
            self.ir.set_cold_block(block);
        }
        block
    }

    /// An expression, as a value of this type.
    fn value_of(&mut self, ty: Ty) -> Result<Value> {
        let start = self.tokens.peek();
        match ty {
            Ty::Number(ty) => self.expression().map(|value| self.convert(value, ty)),
            Ty::Reference(_) if self.tokens.accept("null") => Ok(self.ir.ins().iconst(I32, 0)),
            Ty::Reference(class) => match self.expression()? {
                value if self.references.get(&value) == Some(&class) => Ok(value),
                _ => start.error(format_args!("expected a value of {}", self.program.classes.0[class].name)),
            },
        }
    }

    fn typed(&mut self, value: Value, ty: Ty) -> Value {
        if let Ty::Reference(class) = ty {
            self.references.insert(value, class);
        }
        value
    }

    fn expression(&mut self) -> Result<Value> {
        self.nested(|body| body.operations(&["<", "+-", "*/"]))
    }

    /// `levels` has the signs of each precedence, lowest first.
    fn operations(&mut self, levels: &[&str]) -> Result<Value> {
        let [signs, higher @ ..] = levels else { return self.operand().and_then(|value| self.follow(value)) };
        let mut left = self.operations(higher)?;
        while self.tokens.peek().text.starts_with(|sign| signs.contains(sign)) {
            let sign = self.tokens.take();
            let right = self.operations(higher)?;
            let ty = if [left, right].iter().any(|&value| self.type_of(value) == F64) { F64 } else { I64 };
            self.mark(sign);
            let a = self.convert(left, ty);
            let b = self.convert(right, ty);
            let ir = self.ir.ins();
            left = match (sign.text, ty) {
                ("<", F64) => ir.fcmp(FloatCC::LessThan, a, b),
                ("+", F64) => ir.fadd(a, b),
                ("-", F64) => ir.fsub(a, b),
                ("*", F64) => ir.fmul(a, b),
                (_, F64) => ir.fdiv(a, b),
                ("<", _) => ir.icmp(IntCC::SignedLessThan, a, b),
                ("+", _) => ir.iadd(a, b),
                ("-", _) => ir.isub(a, b),
                ("*", _) => ir.imul(a, b),
                _ => ir.sdiv(a, b),
            };
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value> {
        let token = self.tokens.take();
        self.mark(token);
        match (token.text.parse::<i64>(), token.text.parse::<f64>()) {
            (Ok(integer), _) => Ok(self.ir.ins().iconst(I64, integer)),
            (_, Ok(real)) if token.text.contains('.') => Ok(self.ir.ins().f64const(real)),
            _ if token.text.starts_with(|first: char| first.is_ascii_digit()) => {
                token.error("this is no number of 64 bits")
            }
            _ if token.text != "(" && !token.text.starts_with(char::is_alphabetic) => token.error("expected a value"),
            _ if token.text == "(" => self.expression().and_then(|value| self.tokens.expect(")").map(|_| value)),
            _ if token.text == "new" => self.allocate(),
            _ if self.tokens.accept("(") => self.call(token),
            _ => self.find(token).map(|variable| self.read(variable)),
        }
    }

    fn read(&mut self, variable: Variable) -> Value {
        let value = match variable.home {
            Home::Value(value) => value,
            Home::Slot(slot) => self.ir.ins().stack_load(variable.ty.stored_as(), slot, 0),
        };
        self.typed(value, variable.ty)
    }

    fn call(&mut self, name: Token<'a>) -> Result<Value> {
        let Some(Callee { id, parameters, result }) = self.program.callees.get(name.text).cloned() else {
            return name.error("no such function is declared above");
        };
        let mut arguments = Vec::new();
        for ty in parameters {
            arguments.push(self.value_of(ty)?);
            self.tokens.accept(",");
        }
        self.tokens.expect(")").map(|_| self.mark(name))?;
        let callee = self.module.declare_func_in_func(id, self.ir.func);
        let call = self.ir.ins().call(callee, &arguments);
        Ok(self.typed(self.ir.inst_results(call)[0], result))
    }

    fn type_of(&self, value: Value) -> Type {
        self.ir.func.dfg.value_type(value)
    }

    fn convert(&mut self, value: Value, to: Type) -> Value {
        match (self.type_of(value), to) {
            (from, _) if from == to => value,
            (F64, I64) => self.ir.ins().fcvt_to_sint_sat(I64, value),
            (I64, F64) => self.ir.ins().fcvt_from_sint(F64, value),
            (I64, _) => self.ir.ins().ireduce(to, value),
            (_, I64) => self.ir.ins().sextend(I64, value),
            _ => {
                let wide = self.convert(value, I64);
                self.convert(wide, to)
            }
        }
    }
}
