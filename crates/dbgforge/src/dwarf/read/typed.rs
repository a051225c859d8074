//! DWARF's stack has typed integers, and the model's only words. A typed value is kept extended to a word.

use crate::model::{Operation, Operator};

#[derive(Clone, Copy, PartialEq)]
pub struct Integer {
    pub size: u8,
    pub is_signed: bool,
}

pub struct TypeStack {
    /// `None` is the generic type.
    types: Vec<Option<Integer>>,
    /// How many operations those are the result of.
    followed: usize,
    address_size: u8,
}

impl TypeStack {
    pub fn new(address_size: u8) -> Self {
        Self { types: Vec::new(), followed: 0, address_size }
    }

    pub fn convert(&mut self, ty: Option<Integer>, out: &mut Vec<Operation>) -> Option<()> {
        *self.types.last_mut()? = ty;
        self.extend(out);
        Some(())
    }

    /// Takes in the operations that were added. `None` if one would act otherwise on words than on its types.
    pub fn follow(&mut self, out: &mut Vec<Operation>) -> Option<()> {
        let mut may_overflow = false;
        for &operation in &out[self.followed..] {
            match operation {
                Operation::Apply(operator) => may_overflow = self.apply(operator)?,
                Operation::Load(_) => *self.types.last_mut()? = None,
                _ => self.types.push(None),
            }
        }
        self.followed = out.len();
        if may_overflow {
            self.extend(out);
        }
        Some(())
    }

    /// Cuts the top of the stack to its type.
    fn extend(&mut self, out: &mut Vec<Operation>) {
        if let Some(&Some(Integer { size, is_signed })) = self.types.last()
            && size < self.address_size
        {
            let unused = Operation::Number(8 * i64::from(self.address_size - size));
            let back = if is_signed { Operator::ShiftRightSigned } else { Operator::ShiftRight };
            out.extend([unused, Operation::Apply(Operator::ShiftLeft), unused, Operation::Apply(back)]);
        }
        self.followed = out.len();
    }

    /// Says whether the result may lie outside its type.
    fn apply(&mut self, operator: Operator) -> Option<bool> {
        use Operator::*;
        let types = &mut self.types;
        let depth = types.len();
        match operator {
            Duplicate => types.push(*types.last()?),
            Drop => _ = types.pop()?,
            Swap => types.swap(depth.checked_sub(2)?, depth - 1),
            Over => types.push(types[depth.checked_sub(2)?]),
            Rotate => types[depth.checked_sub(3)?..].rotate_right(1),
            Negate | Not => return Some(true),
            Absolute => return types.last()?.is_none_or(|ty| ty.is_signed).then_some(true),
            _ => return self.combine(operator),
        }
        Some(false)
    }

    fn combine(&mut self, operator: Operator) -> Option<bool> {
        use Operator::*;
        let right = self.types.pop()?;
        let left = self.types.pop()?;
        // LLVM leaves a constant operand untyped.
        let ty = if matches!(operator, ShiftLeft | ShiftRight | ShiftRightSigned) { left } else { left.or(right) };
        let is_same_on_words = |Integer { size, is_signed }| match operator {
            Add | Subtract | Multiply | And | Or | Xor | ShiftLeft => true,
            ShiftRight => !is_signed || size == self.address_size,
            ShiftRightSigned => is_signed || size == self.address_size,
            _ if left != right => false,
            Remainder => !is_signed,
            Equal | NotEqual => true,
            _ => is_signed || size < self.address_size,
        };
        let is_understood = ty.is_none_or(is_same_on_words);
        let is_comparison = matches!(operator, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual);
        self.types.push(if is_comparison { None } else { ty });
        is_understood.then_some(true)
    }
}
