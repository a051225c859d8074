//! Locations that are none of the plain cases: programs for a stack of pointer-sized numbers.

use super::{Address, Position, parse_signed};
use crate::target::{Architecture, Register};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    pub operations: Vec<Operation>,
    /// Whether the result is the value itself, and not its address.
    pub is_value: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Number(i64),
    Register(Register),
    /// What the register held when the function was entered.
    EntryValue(Register),
    /// The frame's base.
    Frame,
    Static(Position),
    /// Replaces an address by the unsigned number of this many bytes there.
    Load(u8),
    Apply(Operator),
}

macro_rules! operators {
    ($($variant:ident $name:literal $takes:literal $gives:literal,)*) => {
        /// An operation on the top of an expression's stack.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Operator { $(#[doc = concat!("`", $name, "`")] $variant,)* }

        impl Operator {
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// How many numbers it takes from the stack, and how many it leaves.
            fn effect(self) -> (usize, usize) {
                match self { $(Self::$variant => ($takes, $gives),)* }
            }
        }
    };
}

operators! {
    Add "+" 2 1,
    Subtract "-" 2 1,
    Multiply "*" 2 1,
    Divide "/" 2 1,
    Remainder "%" 2 1,
    And "&" 2 1,
    Or "|" 2 1,
    Xor "^" 2 1,
    ShiftLeft "<<" 2 1,
    ShiftRightSigned ">>" 2 1,
    ShiftRight ">>>" 2 1,
    Equal "==" 2 1,
    NotEqual "!=" 2 1,
    Less "<" 2 1,
    LessOrEqual "<=" 2 1,
    Greater ">" 2 1,
    GreaterOrEqual ">=" 2 1,
    Negate "neg" 1 1,
    Not "not" 1 1,
    Absolute "abs" 1 1,
    Duplicate "dup" 1 2,
    Drop "drop" 1 0,
    Swap "swap" 2 2,
    Over "over" 2 3,
    Rotate "rot" 3 3,
}

impl Operation {
    /// Reads a word of a postfix program. `position_of` takes a symbol with an optional offset.
    pub fn parse(
        word: &str,
        architecture: Architecture,
        position_of: impl FnOnce(&str) -> Result<Position, String>,
    ) -> Result<Self, String> {
        match word.split_once(':') {
            Some(("entry", name)) => architecture
                .register_named(name)
                .map(Self::EntryValue)
                .ok_or_else(|| format!("\"{word}\" names no register")),
            Some(("static", symbol)) => position_of(symbol).map(Self::Static),
            Some(("load", size)) => {
                let size = size.parse().ok().filter(|size| (1..=8).contains(size));
                size.map(Self::Load).ok_or_else(|| format!("\"{word}\" does not load 1 to 8 bytes"))
            }
            _ if word == "frame" => Ok(Self::Frame),
            _ => (Operator::named(word).map(Self::Apply))
                .or_else(|| parse_signed(word).map(Self::Number))
                .or_else(|| architecture.register_named(word).map(Self::Register))
                .ok_or_else(|| format!("\"{word}\" is no number, register or operator")),
        }
    }
}

impl Expression {
    /// Reads a postfix program, as [`Operation::parse`] reads each word.
    pub fn parse(
        words: &[impl std::borrow::Borrow<str>],
        is_value: bool,
        architecture: Architecture,
        mut position_of: impl FnMut(&str) -> Result<Position, String>,
    ) -> Result<Self, String> {
        let operations = words.iter().map(|word| Operation::parse(word.borrow(), architecture, &mut position_of));
        let expression = Self { operations: operations.collect::<Result<_, _>>()?, is_value };
        if expression.is_whole() {
            return Ok(expression);
        }
        Err(format!("\"{}\" lacks an operand, or leaves no result", words.join(" ")))
    }

    /// Whether each operation finds its operands, and a result is left.
    pub fn is_whole(&self) -> bool {
        let step = |depth: usize, operation: &Operation| {
            let (takes, gives) = match operation {
                Operation::Apply(operator) => operator.effect(),
                Operation::Load(_) => (1, 1),
                _ => (0, 1),
            };
            Some(depth.checked_sub(takes)? + gives)
        };
        self.operations.iter().try_fold(0, step).is_some_and(|depth| depth > 0)
    }
}

impl Expression {
    /// The value that is an address in a frame or behind a register.
    pub fn of_address(address: Address) -> Option<Self> {
        let (base, offset) = match address {
            Address::Register(register, offset) => (Operation::Register(register), offset),
            Address::Frame(offset) => (Operation::Frame, offset),
            Address::Static(_) => return None,
        };
        Some(Self {
            operations: [base, Operation::Number(offset), Operation::Apply(Operator::Add)].into(),
            is_value: true,
        })
    }

    /// The inverse of [`Self::of_address`].
    pub fn as_address(&self) -> Option<Address> {
        let [base, Operation::Number(offset), Operation::Apply(Operator::Add)] = self.operations[..] else {
            return None;
        };
        match base {
            Operation::Register(register) if self.is_value => Some(Address::Register(register, offset)),
            Operation::Frame if self.is_value => Some(Address::Frame(offset)),
            _ => None,
        }
    }
}
