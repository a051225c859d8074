//! Locations as expressions.

use std::borrow::Cow;

use gimli::constants::*;

use super::Form;
use crate::Omission;
use crate::container::{NewSection, RelocationKind, Target};
use crate::model::*;
use crate::support::bytes::Put;
use crate::target::{Platform, Register};

pub struct Encoder<'a> {
    pub form: Form,
    pub layout: &'a Layout,
    /// Whether the function has a frame base.
    pub has_frame: bool,
    pub symbol_of: &'a dyn Fn(Position) -> Option<Position>,
    pub out: &'a mut NewSection,
}

/// The bytes of a value of `size` bytes, where the constant has them all.
pub fn bytes_of(constant: &Constant, size: Option<u64>) -> Option<Cow<'_, [u8]>> {
    match (constant, size?) {
        (Constant::Bytes(bytes), size) => bytes.get(..usize::try_from(size).ok()?).map(Cow::from),
        // Only the type could say how a wider value goes on behind a set sign bit.
        (&Constant::Bits(bits), size @ 1..=16) if size <= 8 || bits >> 63 == 0 => {
            Some(u128::from(bits).to_le_bytes()[..size as usize].to_vec().into())
        }
        _ => None,
    }
}

fn code_of(operator: Operator) -> DwOp {
    use Operator::*;
    match operator {
        Add => DW_OP_plus,
        Subtract => DW_OP_minus,
        Multiply => DW_OP_mul,
        Divide => DW_OP_div,
        Remainder => DW_OP_mod,
        And => DW_OP_and,
        Or => DW_OP_or,
        Xor => DW_OP_xor,
        ShiftLeft => DW_OP_shl,
        ShiftRightSigned => DW_OP_shra,
        ShiftRight => DW_OP_shr,
        Equal => DW_OP_eq,
        NotEqual => DW_OP_ne,
        Less => DW_OP_lt,
        LessOrEqual => DW_OP_le,
        Greater => DW_OP_gt,
        GreaterOrEqual => DW_OP_ge,
        Negate => DW_OP_neg,
        Not => DW_OP_not,
        Absolute => DW_OP_abs,
        Duplicate => DW_OP_dup,
        Drop => DW_OP_drop,
        Swap => DW_OP_swap,
        Over => DW_OP_over,
        Rotate => DW_OP_rot,
    }
}

/// The first 32 registers have codes of their own.
fn put_register(out: &mut Vec<u8>, [short, long]: [DwOp; 2], Register(number): Register) -> &mut Vec<u8> {
    if number < 32 { out.u8(short.0 + number as u8) } else { out.u8(long.0).uleb(number) }
}

impl Encoder<'_> {
    /// Replaces what `out` holds.
    pub fn encode(&mut self, location: &Location, size: Option<u64>) -> Result<(), Omission> {
        self.out.clear();
        self.location(location, size)?;
        // A list of version 4 has 16 bits for the length.
        if self.out.bytes.len() > u16::MAX.into() { Err(Omission::ComputedLocation) } else { Ok(()) }
    }

    /// Replaces what `out` holds by `start`, and then these operations.
    pub fn encode_operations(&mut self, start: &[DwOp], operations: &[Operation]) -> Result<(), Omission> {
        self.out.clear();
        self.out.bytes.extend(start.iter().map(|operation| operation.0));
        operations.iter().try_for_each(|&operation| self.operation(operation).map(drop))
    }

    fn put(&mut self, operation: DwOp) -> &mut Vec<u8> {
        self.out.bytes.u8(operation.0)
    }

    fn location(&mut self, location: &Location, size: Option<u64>) -> Result<(), Omission> {
        match *location {
            Location::Register(register) => put_register(&mut self.out.bytes, [DW_OP_reg0, DW_OP_regx], register),
            Location::Memory(address) => self.address(address)?,
            Location::InSpace(space, address) => {
                match (self.form.architecture.number_of_space(space).ok_or(Omission::AddressSpace)?, self.form.is_ptx())
                {
                    // For PTX the variable's entry names it.
                    (0, _) | (_, true) => self.address(address)?,
                    (number, false) => {
                        self.address(address)?.bytes(&[DW_OP_lit0.0 + number, DW_OP_swap.0, DW_OP_xderef.0])
                    }
                }
            }
            Location::Constant(ref constant) if self.form.is_ptx() => {
                let number = size.and_then(|size| constant.integer(size, false)).ok_or(Omission::ConstantLocation)?;
                self.put(DW_OP_constu).uleb(number as u64).u8(DW_OP_stack_value.0)
            }
            Location::Indirect(address, offset) => {
                let out = self.address(address)?.u8(DW_OP_deref.0);
                match offset {
                    0 => out,
                    1.. => out.u8(DW_OP_plus_uconst.0).uleb(offset as u64),
                    _ => out.u8(DW_OP_constu.0).uleb(offset.unsigned_abs()).u8(DW_OP_minus.0),
                }
            }
            Location::ThreadLocal(offset) => self.thread_local(offset).ok_or(Omission::UnplacedGlobal)?,
            Location::Constant(ref constant) => {
                let bytes = bytes_of(constant, size).ok_or(Omission::ConstantLocation)?;
                self.put(DW_OP_implicit_value).uleb(bytes.len() as u64).bytes(&bytes)
            }
            Location::EntryValue(register) => self.operation(Operation::EntryValue(register))?.u8(DW_OP_stack_value.0),
            Location::Computed(ref expression) => {
                expression.operations.iter().try_for_each(|&operation| self.operation(operation).map(drop))?;
                if expression.is_value { self.put(DW_OP_stack_value) } else { &mut self.out.bytes }
            }
            Location::Pieces(ref pieces) => {
                let mut end = 0;
                for piece in pieces {
                    self.skip(end, piece.offset.into());
                    self.piece(piece)?;
                    self.put(DW_OP_piece).uleb(piece.size.into());
                    end = u64::from(piece.offset) + u64::from(piece.size);
                }
                // gdb shows zeros for what lies behind the last piece.
                self.skip(end, size.unwrap_or(0))
            }
        };
        Ok(())
    }

    /// lldb reads no implicit value among pieces.
    fn piece(&mut self, Piece { size, location, .. }: &Piece) -> Result<(), Omission> {
        if let Location::Constant(constant) = location
            && *size as usize <= self.form.address_size()
            && let Some(number) = constant.integer((*size).into(), false)
        {
            self.put(DW_OP_constu).uleb(number as u64).u8(DW_OP_stack_value.0);
            return Ok(());
        }
        self.location(location, Some((*size).into()))
    }

    /// A piece that is nowhere.
    fn skip(&mut self, start: u64, end: u64) -> &mut Vec<u8> {
        if start < end { self.put(DW_OP_piece).uleb(end - start) } else { &mut self.out.bytes }
    }

    fn address(&mut self, address: Address) -> Result<&mut Vec<u8>, Omission> {
        Ok(match address {
            Address::Register(base, offset) => {
                put_register(&mut self.out.bytes, [DW_OP_breg0, DW_OP_bregx], base).sleb(offset)
            }
            Address::Frame(_) if !self.has_frame => return Err(Omission::UnknownFrame),
            Address::Frame(offset) => self.put(DW_OP_fbreg).sleb(offset),
            // ptxas silently makes zero of a label plus an offset.
            Address::Static(position) if self.form.is_ptx() => {
                let symbol = (self.symbol_of)(position).ok_or(Omission::UnplacedGlobal)?;
                self.put(DW_OP_addr);
                let out = self.form.put_address(self.out, symbol);
                if position == symbol { out } else { out.u8(DW_OP_plus_uconst.0).uleb(position.since(symbol)) }
            }
            Address::Static(position) => {
                self.put(DW_OP_addr);
                self.form.put_address(self.out, position)
            }
        })
    }

    fn thread_local(&mut self, offset: u64) -> Option<&mut Vec<u8>> {
        let target = Target::Program(self.layout.thread_local_at(offset)?);
        let (constant, kind) = match (self.form.platform, self.form.architecture) {
            (Platform::Windows, _) => (DW_OP_const4u, RelocationKind::SectionOffset32),
            (Platform::Apple, _) => (DW_OP_const8u, RelocationKind::Address64),
            // Most linkers have no relocation for it.
            (_, architecture) if !architecture.is_x86() => return None,
            _ => (DW_OP_const4u, RelocationKind::ThreadOffset32),
        };
        self.put(constant);
        Some(self.out.refer(kind, target, 0).u8(DW_OP_form_tls_address.0))
    }

    fn operation(&mut self, operation: Operation) -> Result<&mut Vec<u8>, Omission> {
        Ok(match operation {
            Operation::Number(number @ 0..32) => self.put(DwOp(DW_OP_lit0.0 + number as u8)),
            Operation::Number(number) => self.put(DW_OP_consts).sleb(number),
            Operation::Register(register) => self.address(Address::Register(register, 0))?,
            Operation::EntryValue(register) => {
                let mut inner = Vec::new();
                put_register(&mut inner, [DW_OP_reg0, DW_OP_regx], register);
                let code = if self.form.version < 5 { DW_OP_GNU_entry_value } else { DW_OP_entry_value };
                self.put(code).uleb(inner.len() as u64).bytes(&inner)
            }
            Operation::Frame => self.address(Address::Frame(0))?,
            Operation::Static(position) => self.address(Address::Static(position))?,
            Operation::Load(size) => self.put(DW_OP_deref_size).u8(size),
            Operation::Apply(operator) => self.put(code_of(operator)),
        })
    }
}
