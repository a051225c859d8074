//! The body of one function of LLVM IR, in scalars. Vectors exist only as the operands of intrinsics.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::fmt::{self, Display, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    Float,
    Short,
    Long,
    Half,
    Double,
}

impl Kind {
    pub fn is_float(self) -> bool {
        matches!(self, Kind::Half | Kind::Float | Kind::Double)
    }

    /// In memory, where a Boolean is a word.
    pub fn size(self) -> u32 {
        match self {
            Kind::Short | Kind::Half => 2,
            Kind::Long | Kind::Double => 8,
            _ => 4,
        }
    }

    pub fn alignment(self) -> u32 {
        self.size().min(4)
    }

    /// The integer of the same size.
    pub fn integer(self) -> Kind {
        match self.size() {
            2 => Kind::Short,
            8 => Kind::Long,
            _ => Kind::Int,
        }
    }
}

impl Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(["i1", "i32", "float", "i16", "i64", "half", "double"][*self as usize])
    }
}

/// It is written with its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub kind: Kind,
    is_constant: bool,
    /// The constant's bits, or the register's number.
    number: u64,
}

pub const fn constant(kind: Kind, bits: u64) -> Scalar {
    Scalar { kind, is_constant: true, number: bits }
}

pub fn int(value: u32) -> Scalar {
    constant(Kind::Int, value.into())
}

pub fn float(value: f32) -> Scalar {
    constant(Kind::Float, value.to_bits().into())
}

impl Scalar {
    pub fn bits(self) -> Option<u32> {
        self.is_constant.then_some(self.number as u32)
    }

    /// Without its type.
    pub fn bare(self) -> String {
        match (self.is_constant, self.kind) {
            (false, _) => format!("%v{}", self.number),
            (_, Kind::Half) => format!("0xH{:04X}", self.number as u16),
            (_, Kind::Float) => format!("0x{:016X}", f64::from(f32::from_bits(self.number as u32)).to_bits()),
            (_, Kind::Double) => format!("0x{:016X}", self.number),
            (_, Kind::Short) => (self.number as i16).to_string(),
            (_, Kind::Long) => (self.number as i64).to_string(),
            _ => (self.number as i32).to_string(),
        }
    }
}

impl Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.bare())
    }
}

pub fn list(values: &[Scalar]) -> String {
    values.iter().map(Scalar::to_string).collect::<Vec<_>>().join(", ")
}

/// Its methods take `&self`, so that calls nest as the arithmetic does.
#[derive(Default)]
pub struct Code {
    start: [RefCell<String>; 2],
    body: RefCell<String>,
    registers: Cell<u32>,
    /// The debug location that ends each instruction.
    pub attachment: String,
    /// Forbids fusing a multiplication with an addition.
    pub is_precise: bool,
}

impl Code {
    pub fn number(&self) -> u32 {
        self.registers.replace(self.registers.get() + 1)
    }

    pub fn size(&self) -> usize {
        self.body.borrow().len()
    }

    pub fn finish(self) -> String {
        self.start.into_iter().chain([self.body]).map(RefCell::into_inner).collect()
    }

    /// A label or a marker, which takes no location.
    pub fn plain(&self, text: &str) {
        self.body.borrow_mut().push_str(text);
    }

    pub fn effect(&self, instruction: impl Display) {
        let _ = writeln!(self.body.borrow_mut(), "  {instruction}{}", self.attachment);
    }

    pub fn scalar(&self, kind: Kind, instruction: impl Display) -> Scalar {
        let number = self.number();
        self.effect(format_args!("%v{number} = {instruction}"));
        Scalar { kind, is_constant: false, number: number.into() }
    }

    /// A value of another type, written with it.
    pub fn other(&self, ty: &str, instruction: impl Display) -> String {
        format!("{ty} {}", self.scalar(Kind::Int, instruction).bare())
    }

    /// Room for so many bytes in the function's frame, which is in that address space.
    pub fn slot(&self, size: u32, space: u32) -> String {
        let length = size.div_ceil(4);
        let number = self.number();
        let space = format!("addrspace({space})");
        let _ = writeln!(self.start[0].borrow_mut(), "  %v{number} = alloca [{length} x i32], align 4, {space}");
        format!("ptr {space} %v{number}")
    }

    /// Puts what `make` computes, from the arguments alone, in the first or second part of the function's start.
    pub fn at_start(&self, part: usize, make: impl FnOnce() -> Scalar) -> Scalar {
        self.body.swap(&self.start[part]);
        let value = make();
        self.body.swap(&self.start[part]);
        value
    }

    pub fn address(&self, base: &str, offset: Scalar) -> String {
        let ty = base.rsplit_once(' ').map_or("ptr", |parts| parts.0);
        if offset == int(0) {
            base.into()
        } else {
            self.other(ty, format!("getelementptr inbounds i8, {base}, {offset}"))
        }
    }

    pub fn call(&self, kind: Kind, intrinsic: &str, arguments: impl Display) -> Scalar {
        self.scalar(kind, format!("call {kind} @llvm.{intrinsic}({arguments})"))
    }

    /// A function of floats. Shaders ask for no exact rounding.
    pub fn math(&self, name: &str, arguments: &[Scalar]) -> Scalar {
        let kind =
            arguments.iter().map(|it| it.kind).find(|&it| it.is_float() && it != Kind::Float).unwrap_or(Kind::Float);
        let arguments =
            Vec::from_iter(arguments.iter().map(|&it| if it.kind.is_float() { self.resize(it, kind) } else { it }));
        self.scalar(kind, format!("call afn {kind} @llvm.{name}({})", list(&arguments)))
    }

    /// The same number with another width. An integer is taken to be signed.
    pub fn resize(&self, value: Scalar, kind: Kind) -> Scalar {
        let is_alike = value.kind.is_float() == kind.is_float() && ![value.kind, kind].contains(&Kind::Bool);
        match (value.kind.size().cmp(&kind.size()), kind.is_float()) {
            _ if !is_alike => value,
            (Ordering::Equal, _) => value,
            (Ordering::Less, true) => self.convert("fpext", value, kind),
            (Ordering::Less, false) => self.convert("sext", value, kind),
            (Ordering::Greater, true) => self.convert("fptrunc", value, kind),
            (Ordering::Greater, false) => self.convert("trunc", value, kind),
        }
    }

    pub fn resize_unsigned(&self, value: Scalar, kind: Kind) -> Scalar {
        if value.kind.size() < kind.size() { self.convert("zext", value, kind) } else { self.resize(value, kind) }
    }

    /// Our formulas have their constants in 32 bits, so an operand of another width decides.
    pub fn matched(&self, a: Scalar, b: Scalar) -> [Scalar; 2] {
        let kind = if a.kind.size() == 4 { b.kind } else { a.kind };
        [a, b].map(|it| self.resize(it, kind))
    }

    /// Constants are folded here, since they give the lengths of arrays and the offsets of members.
    pub fn binary(&self, name: &str, a: Scalar, b: Scalar) -> Scalar {
        let is_shift = matches!(name, "shl" | "lshr" | "ashr");
        let [a, b] = if is_shift { [a, self.resize(b, a.kind)] } else { self.matched(a, b) };
        let operands = if a.kind == Kind::Int { a.bits().zip(b.bits()) } else { None };
        let folded = operands.and_then(|(a, b)| match name {
            "add" => Some(a.wrapping_add(b)),
            "sub" => Some(a.wrapping_sub(b)),
            "mul" => Some(a.wrapping_mul(b)),
            "udiv" => a.checked_div(b),
            "sdiv" => (a as i32).checked_div(b as i32).map(|it| it as u32),
            "shl" => a.checked_shl(b),
            "lshr" => a.checked_shr(b),
            _ => None,
        });
        let flags = match name {
            "fdiv" => " afn",
            "fadd" | "fsub" | "fmul" if !self.is_precise => " contract",
            _ => "",
        };
        match folded {
            Some(bits) => int(bits),
            None if name == "add" && a == int(0) => b,
            None => self.scalar(a.kind, format!("{name}{flags} {a}, {}", b.bare())),
        }
    }

    pub fn add(&self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(if a.kind.is_float() { "fadd" } else { "add" }, a, b)
    }

    pub fn sub(&self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(if a.kind.is_float() { "fsub" } else { "sub" }, a, b)
    }

    pub fn mul(&self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(if a.kind.is_float() { "fmul" } else { "mul" }, a, b)
    }

    pub fn div(&self, a: Scalar, b: Scalar) -> Scalar {
        self.binary("fdiv", a, b)
    }

    pub fn negate(&self, a: Scalar) -> Scalar {
        if a.kind.is_float() { self.scalar(a.kind, format!("fneg {a}")) } else { self.sub(int(0), a) }
    }

    pub fn compare(&self, relation: &str, a: Scalar, b: Scalar) -> Scalar {
        let [a, b] = self.matched(a, b);
        let name = if a.kind.is_float() { "fcmp" } else { "icmp" };
        self.scalar(Kind::Bool, format!("{name} {relation} {a}, {}", b.bare()))
    }

    pub fn select(&self, condition: Scalar, then: Scalar, otherwise: Scalar) -> Scalar {
        let [then, otherwise] = self.matched(then, otherwise);
        self.scalar(then.kind, format!("select {condition}, {then}, {otherwise}"))
    }

    pub fn convert(&self, name: &str, value: Scalar, kind: Kind) -> Scalar {
        self.scalar(kind, format!("{name} {value} to {kind}"))
    }

    /// The same bits. As a word, a Boolean is 0 or 1.
    pub fn cast(&self, value: Scalar, kind: Kind) -> Scalar {
        match (value.kind, kind) {
            (from, to) if from == to => value,
            (Kind::Bool, _) => self.cast(self.convert("zext", value, Kind::Int), kind),
            (_, Kind::Bool) => self.compare("ne", self.cast(value, Kind::Int), int(0)),
            _ => self.convert("bitcast", value, kind),
        }
    }

    /// The same bits, cut into scalars of another size.
    pub fn regroup(&self, values: &[Scalar], kind: Kind) -> Vec<Scalar> {
        let from = format!("<{} x {}>", values.len(), values[0].kind);
        let insert =
            |vector, (value, index)| self.other(&from, format!("insertelement {vector}, {value}, i32 {index}"));
        let whole = values.iter().zip(0..).fold(format!("{from} poison"), insert);
        let count = values.len() as u32 * values[0].kind.size() / kind.size();
        let to = format!("<{count} x {kind}>");
        let whole = self.other(&to, format!("bitcast {whole} to {to}"));
        (0..count).map(|index| self.element(&whole, kind, index)).collect()
    }

    /// The hardware passes a number of 16 bits between stages, and to and from images, in 32.
    pub fn narrowed(&self, word: Scalar, kind: Kind) -> Scalar {
        let wide = if kind.size() == 4 {
            kind
        } else if kind.is_float() {
            Kind::Float
        } else {
            Kind::Int
        };
        self.resize(self.cast(word, wide), kind)
    }

    /// The inverse of [`Self::narrowed`], as a float's bits.
    pub fn widened(&self, value: Scalar) -> Scalar {
        self.cast(self.resize(value, if value.kind.is_float() { Kind::Float } else { Kind::Int }), Kind::Float)
    }

    pub fn dot(&self, a: impl IntoIterator<Item = Scalar>, b: impl IntoIterator<Item = Scalar>) -> Scalar {
        let products = a.into_iter().zip(b).map(|(a, b)| self.mul(a, b));
        products.reduce(|sum, product| self.add(sum, product)).unwrap_or(float(0.0))
    }

    pub fn element(&self, vector: &str, kind: Kind, index: u32) -> Scalar {
        self.scalar(kind, format!("extractelement {vector}, i32 {index}"))
    }

    /// Calls an intrinsic that returns four floats.
    pub fn call_four(&self, intrinsic: &str, arguments: impl Display) -> [Scalar; 4] {
        let vector = self.other("<4 x float>", format!("call <4 x float> @llvm.{intrinsic}({arguments})"));
        [0, 1, 2, 3].map(|index| self.element(&vector, Kind::Float, index))
    }

    /// Four floats with these bits, and zeros behind them.
    pub fn vector(&self, values: &[Scalar]) -> String {
        values.iter().zip(0..4).fold("<4 x float> zeroinitializer".into(), |vector, (&value, index)| {
            self.other("<4 x float>", format!("insertelement {vector}, {}, i32 {index}", self.widened(value)))
        })
    }
}
