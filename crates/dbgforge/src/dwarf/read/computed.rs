//! Translates an expression that is none of the plain cases, operation by operation.

use gimli::constants::*;

use super::cursor::Cursor;
use super::expression::{Evaluator, entry_register};
use super::typed::{Integer, TypeStack};
use crate::model::{Address, Expression, Operation, Operator};
use crate::target::Register;

fn operator(operation: DwOp) -> Option<Operator> {
    Some(match operation {
        DW_OP_plus => Operator::Add,
        DW_OP_minus => Operator::Subtract,
        DW_OP_mul => Operator::Multiply,
        DW_OP_div => Operator::Divide,
        DW_OP_mod => Operator::Remainder,
        DW_OP_and => Operator::And,
        DW_OP_or => Operator::Or,
        DW_OP_xor => Operator::Xor,
        DW_OP_shl => Operator::ShiftLeft,
        DW_OP_shr => Operator::ShiftRight,
        DW_OP_shra => Operator::ShiftRightSigned,
        DW_OP_eq => Operator::Equal,
        DW_OP_ne => Operator::NotEqual,
        DW_OP_lt => Operator::Less,
        DW_OP_le => Operator::LessOrEqual,
        DW_OP_gt => Operator::Greater,
        DW_OP_ge => Operator::GreaterOrEqual,
        DW_OP_neg => Operator::Negate,
        DW_OP_not => Operator::Not,
        DW_OP_abs => Operator::Absolute,
        DW_OP_dup => Operator::Duplicate,
        DW_OP_drop => Operator::Drop,
        DW_OP_swap => Operator::Swap,
        DW_OP_over => Operator::Over,
        DW_OP_rot => Operator::Rotate,
        _ => return None,
    })
}

fn plus(base: Operation, offset: i64) -> impl Iterator<Item = Operation> {
    let sum = [base, Operation::Number(offset), Operation::Apply(Operator::Add)];
    sum.into_iter().take(if offset == 0 { 1 } else { 3 })
}

fn from_base(base: Address, offset: i64) -> Option<impl Iterator<Item = Operation>> {
    match base.shifted(offset)? {
        Address::Register(register, offset) => Some(plus(Operation::Register(register), offset)),
        Address::Frame(offset) => Some(plus(Operation::Frame, offset)),
        Address::Static(_) => None,
    }
}

impl Evaluator<'_> {
    /// `None` if the expression branches, computes with floats or refers to other entries.
    pub(super) fn translate(&self, expression: &[u8]) -> Option<Expression> {
        let mut cursor = Cursor::new("", expression, 0);
        let mut translated = Expression { operations: Vec::new(), is_value: false };
        let out = &mut translated.operations;
        let address_size = self.unit.encoding.address_size;
        let mut types = TypeStack::new(address_size);
        while !cursor.is_at_end() {
            let operation = DwOp(cursor.u8().ok()?);
            types.follow(out)?;
            if matches!(operation, DW_OP_convert | DW_OP_GNU_convert) {
                let offset = cursor.uleb().ok()?;
                let size = self.integer_size(offset).filter(|size| (1..=address_size).contains(size))?;
                types.convert((offset != 0).then(|| Integer { size, is_signed: self.is_signed(offset) }), out)?;
                continue;
            }
            if let Some(number) = super::expression::literal(operation, &mut cursor) {
                out.push(Operation::Number(number.ok()?));
                continue;
            }
            match operation {
                DwOp(0x70..=0x8f) | DW_OP_bregx => {
                    let number = if operation == DW_OP_bregx {
                        cursor.uleb().ok()?
                    } else {
                        (operation.0 - DW_OP_breg0.0).into()
                    };
                    out.extend(from_base(self.register_base(Register(number))?, cursor.sleb().ok()?)?);
                }
                DW_OP_fbreg => out.extend(from_base(self.frame_base?, cursor.sleb().ok()?)?),
                DW_OP_call_frame_cfa => out.push(Operation::Frame),
                DW_OP_addr => out.push(Operation::Static(self.layout.data_at(cursor.sized(address_size).ok()?)?)),
                DW_OP_addrx | DW_OP_GNU_addr_index => {
                    let address = self.unit.indexed_address(cursor.uleb().ok()?).ok()?;
                    out.push(Operation::Static(self.layout.data_at(address)?));
                }
                DW_OP_plus_uconst => {
                    out.extend([Operation::Number(cursor.uleb().ok()? as i64), Operation::Apply(Operator::Add)]);
                }
                DW_OP_deref => out.push(Operation::Load(address_size)),
                DW_OP_deref_size => out.push(Operation::Load(cursor.u8().ok().filter(|size| (1..=8).contains(size))?)),
                DW_OP_entry_value | DW_OP_GNU_entry_value => {
                    let length = cursor.uleb().ok()?;
                    // The typed form would make the operations after it act on floats.
                    let (register, None) = entry_register(cursor.bytes(length).ok()?)? else { return None };
                    out.push(Operation::EntryValue(register));
                }
                DW_OP_stack_value if cursor.is_at_end() => translated.is_value = true,
                DW_OP_nop => {}
                _ => out.push(Operation::Apply(operator(operation)?)),
            }
        }
        types.follow(out)?;
        Some(translated).filter(Expression::is_whole)
    }
}
