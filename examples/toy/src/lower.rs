//! Parses the source straight into Cranelift's IR, and notes which place and variable each part of it is of.

use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{
    AbiParam, InstBuilder, SourceLoc, StackSlot, StackSlotData, StackSlotKind, Type, Value, ValueLabel,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncOrDataId, Linkage, Module};

use crate::tokens::{Token, Tokens};

type Result<T> = std::result::Result<T, String>;

const MAX_DEPTH: usize = 200;

pub struct Function<'a> {
    pub name: Token<'a>,
    pub convention: CallConv,
    pub result: Type,
    pub parameters: usize,
    /// The parameters come first. A variable's index is its value label.
    pub variables: Vec<Variable<'a>>,
    /// By source location.
    pub places: Vec<Place<'a>>,
}

#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub ty: Type,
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
}

/// Compiles each function into `module`, and then calls `describe`.
pub fn program(
    source: &str,
    module: &mut dyn Module,
    mut describe: impl FnMut(&Function, &CompiledCode, &dyn TargetIsa),
) -> Result<()> {
    let tokens = &mut Tokens::new(source);
    while !tokens.peek().text.is_empty() {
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
        let mut names = Vec::new();
        tokens.expect("(")?;
        while !tokens.accept(")") {
            names.push(tokens.name()?.text);
            signature.params.push(AbiParam::new(annotation(tokens)?));
            tokens.accept(",");
        }
        let result = annotation(tokens)?;
        let convention = signature.call_conv;
        signature.returns.push(AbiParam::new(result));
        if name.text == "main" && (is_extern || is_foreign || !names.is_empty() || result != I32) {
            return name.error("it must be `fn main(): i32`");
        }
        let linkage = if is_extern { Linkage::Import } else { Linkage::Export };
        let id = module.declare_function(name.text, linkage, signature).or_else(|error| name.error(error))?;
        if is_extern {
            tokens.expect(";")?;
            continue;
        }
        context.func.collect_debug_info();
        let function =
            Function { name, convention, result, parameters: names.len(), variables: Vec::new(), places: Vec::new() };
        let scratch = &mut FunctionBuilderContext::new();
        let function = Body {
            tokens,
            module,
            ir: FunctionBuilder::new(&mut context.func, scratch),
            function,
            innermost: None,
            depth: 0,
        }
        .lower(&names)?;
        module.define_function(id, &mut context).or_else(|error| name.error(error))?;
        context.compiled_code().into_iter().for_each(|code| describe(&function, code, module.isa()));
    }
    Ok(())
}

fn annotation(tokens: &mut Tokens) -> Result<Type> {
    let name = tokens.expect(":").map(|_| tokens.take())?;
    [I8, I16, I32, I64, F64]
        .into_iter()
        .find(|ty| ty.to_string() == name.text)
        .map_or_else(|| name.error("expected a type"), Ok)
}

struct Body<'a, 'f> {
    tokens: &'f mut Tokens<'a>,
    module: &'f mut dyn Module,
    ir: FunctionBuilder<'f>,
    function: Function<'a>,
    innermost: Option<usize>,
    depth: usize,
}

impl<'a> Body<'a, '_> {
    fn lower(mut self, parameters: &[&'a str]) -> Result<Function<'a>> {
        let entry = self.ir.create_block();
        self.ir.append_block_params_for_function_params(entry);
        self.ir.switch_to_block(entry);
        self.mark(self.function.name);
        for (&name, value) in parameters.iter().zip(self.ir.block_params(entry).to_vec()) {
            self.declare(name, self.type_of(value), Home::Value(value));
        }
        // A function's last expression is its result.
        self.tokens.expect("{")?;
        while self.statement()? {}
        let result = self.expression().map(|value| self.convert(value, self.function.result))?;
        self.tokens.expect("}").map(|end| self.mark(end))?;
        self.ir.ins().return_(&[result]);
        self.ir.seal_all_blocks();
        self.ir.finalize();
        Ok(self.function)
    }

    /// The instructions that follow are of this token.
    fn mark(&mut self, token: Token<'a>) {
        self.ir.set_srcloc(SourceLoc::new(self.function.places.len() as u32));
        self.function.places.push(Place { token, innermost: self.innermost });
    }

    fn declare(&mut self, name: &'a str, ty: Type, home: Home) {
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
        let ty = known.map_or_else(|| annotation(self.tokens), |variable| Ok(variable.ty))?;
        let value = self.tokens.expect("=").and_then(|_| self.expression()).map(|value| self.convert(value, ty))?;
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
        let [test, inside, behind] = [(); 3].map(|()| self.ir.create_block());
        let outer = self.innermost;
        self.ir.ins().jump(test, &[]);
        self.ir.switch_to_block(test);
        let condition = self.expression().map(|value| self.convert(value, I64))?;
        self.ir.ins().brif(condition, inside, &[], behind, &[]);
        self.ir.switch_to_block(inside);
        self.tokens.expect("{")?;
        while self.statement()? {}
        self.innermost = outer;
        self.tokens.expect("}").map(|end| self.mark(end))?;
        self.ir.ins().jump(if word.text == "while" { test } else { behind }, &[]);
        self.ir.switch_to_block(behind);
        Ok(())
    }

    fn expression(&mut self) -> Result<Value> {
        self.nested(|body| body.operations(&["<", "+-", "*/"]))
    }

    /// `levels` has the signs of each precedence, lowest first.
    fn operations(&mut self, levels: &[&str]) -> Result<Value> {
        let [signs, higher @ ..] = levels else { return self.operand() };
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
            _ if self.tokens.accept("(") => self.call(token),
            _ => self.find(token).map(|variable| match variable.home {
                Home::Value(value) => value,
                Home::Slot(slot) => self.ir.ins().stack_load(variable.ty, slot, 0),
            }),
        }
    }

    fn call(&mut self, name: Token<'a>) -> Result<Value> {
        let Some(FuncOrDataId::Func(id)) = self.module.get_name(name.text) else {
            return name.error("no such function is declared above");
        };
        let mut arguments = Vec::new();
        for parameter in self.module.declarations().get_function_decl(id).signature.params.clone() {
            arguments.push(self.expression().map(|value| self.convert(value, parameter.value_type))?);
            self.tokens.accept(",");
        }
        self.tokens.expect(")").map(|_| self.mark(name))?;
        let callee = self.module.declare_func_in_func(id, self.ir.func);
        let call = self.ir.ins().call(callee, &arguments);
        Ok(self.ir.inst_results(call)[0])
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
