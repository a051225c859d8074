//! Follows a variable's location through a frame's registers and the dump's memory.

use std::sync::Arc;

use super::modules::{Loaded, Modules};
use super::object::{Object, Storage};
use super::walk::PhysicalFrame;
use crate::jobs::input::{DebugInfo, Format, IndexedUnit};
use crate::model::*;
use crate::target::{Architecture, Register};
use crate::unwind::EntryValues;

/// Compilers keep only small values in pieces.
const MAX_HELD: usize = 4096;
/// How many callers are asked for the entry values of one variable.
const MAX_CALL_SITES: usize = 16;

/// A frame, with the debug information of its code.
pub struct Activation<'a> {
    pub modules: &'a Modules<'a>,
    pub module: &'a Loaded,
    pub info: &'a DebugInfo,
    pub position: Position,
    pub unit: Arc<IndexedUnit>,
    unit_number: Option<usize>,
    /// The frame, then its callers.
    stack: &'a [PhysicalFrame],
}

impl<'a> Activation<'a> {
    pub fn new(modules: &'a Modules, stack: &'a [PhysicalFrame]) -> Option<Self> {
        let frame = stack.first()?;
        let module = modules.get(frame.module?)?;
        let info = &module.info;
        let position = module.position_of(frame.instruction());
        let unit_number = info.index().units_in(Range::byte(position)).next();
        let unit = unit_number.map(|number| info.index().unit(&info.program, number)).unwrap_or_default();
        Some(Self { modules, module, info, position, unit, unit_number, stack })
    }

    pub fn function(&self) -> Option<&Function> {
        self.unit.functions_in(Range::byte(self.position)).next()
    }

    /// The name of code without debug information. A PDB has no symbol for a static, which must not get the name of
    /// the function before it.
    pub fn symbol_in_same_function(&self) -> Option<String> {
        let program = &self.info.program;
        let symbol = program.symbols[..program.symbols.partition_point(|it| it.position <= self.position)].last()?;
        let extents = self.module.function_extents();
        let between = overlapping(extents, Range::new(symbol.position, self.position.plus(1)), |&extent| extent);
        let is_same = between.iter().all(|extent| extent.contains(symbol.position) && extent.contains(self.position));
        (symbol.is_code && is_same).then(|| symbol.source_name(&program.layout).full().to_owned())
    }

    pub fn object_of(&self, variable: &Variable) -> Option<Object> {
        let function = self.function()?;
        let mut variable = variable.clone();
        if self.info.format() == Format::Dwarf && !self.stack[0].is_caller {
            EntryValues::new(&self.info.program.code, function.entry, function.ranges()).resolve(&mut variable);
        }
        let storage_at = |position| {
            let (_, location) = overlapping(&variable.locations, Range::byte(position), |entry| entry.0).first()?;
            Some(self.storage(location, &mut { MAX_CALL_SITES }))
        };
        let mut storage = storage_at(self.position)?;
        // CodeView has a caller's variables at the return address, where they have left the registers of the arguments.
        if storage.is_none() && self.info.format() == Format::Pdb && self.stack[0].is_caller {
            storage = storage_at(self.position.plus(1))?;
        }
        Some(Object { ty: variable.ty, storage: storage? })
    }

    fn architecture(&self) -> Architecture {
        self.modules.dump.architecture
    }

    fn register(&self, register: Register) -> Option<u128> {
        let frame = &self.stack[0];
        // Go's functions keep no register for their callers.
        let is_lost = frame.is_caller
            && self.unit.unit.language == Language::Go
            && register != self.architecture().stack_pointer();
        if is_lost { None } else { frame.register(register, self.architecture()) }
    }

    fn address(&self, address: Address) -> Option<u64> {
        Some(self.unsigned(match address {
            Address::Register(register, offset) => (self.register(register)? as i64).wrapping_add(offset),
            Address::Frame(offset) => (self.stack[0].base? as i64).wrapping_add(offset),
            Address::Static(position) => self.module.address_of(position) as i64,
        }))
    }

    fn storage(&self, location: &Location, call_sites: &mut usize) -> Option<Storage> {
        let dump = self.modules.dump;
        let of_word = |word: u64| Storage::of_bytes(&word.to_le_bytes()[..dump.word_size()]);
        Some(match location {
            &Location::Register(register) if self.architecture().is_general(register) => {
                of_word(self.register(register)? as u64)
            }
            &Location::Register(register) => {
                // ARM64 keeps only the lower half of a vector register for a caller.
                let size = if self.architecture() == Architecture::Arm64 && self.stack[0].is_caller { 8 } else { 16 };
                Storage::of_bytes(&self.register(register)?.to_le_bytes()[..size])
            }
            &Location::Memory(address) => Storage::Memory(self.address(address)?),
            &Location::Indirect(pointer, offset) => {
                Storage::Memory(dump.word_at(self.address(pointer)?)?.wrapping_add_signed(offset))
            }
            Location::Constant(Constant::Bits(bits)) => Storage::of_bytes(&bits.to_le_bytes()),
            Location::Constant(Constant::Bytes(bytes)) => Storage::of_bytes(bytes),
            &Location::EntryValue(register) => of_word(self.entry_value(register, call_sites)?),
            Location::Computed(expression) if expression.is_value => of_word(self.run(expression, call_sites)?),
            Location::Computed(expression) => Storage::Memory(self.run(expression, call_sites)?),
            Location::Pieces(pieces) => {
                let mut held = Vec::new();
                for piece in pieces.iter().take_while(|piece| piece.offset as usize + piece.size as usize <= MAX_HELD) {
                    let known =
                        self.storage(&piece.location, call_sites).map(|it| it.bytes(piece.size as usize, &dump.memory));
                    held.resize(piece.offset as usize, None);
                    held.extend(known.into_iter().flatten().map(Some));
                }
                Storage::Held(held)
            }
            Location::InSpace(..) | Location::ThreadLocal(_) => return None,
        })
    }

    /// What the caller says that it passed, if its call is sure to be the one that entered this function.
    fn entry_value(&self, register: Register, call_sites: &mut usize) -> Option<u64> {
        *call_sites = call_sites.checked_sub(1)?;
        let caller = Activation::new(self.modules, &self.stack[1..])?;
        let function = self.function()?;
        let program = &self.info.program;
        let returns_to = caller.position.plus(1);
        if caller.stack[0].module != self.stack[0].module
            || !self.architecture().is_general(register)
            || program.code.target_of_call(returns_to) != Some(function.entry)
            || program.code.may_tail_call(function.ranges())
        {
            return None;
        }
        caller.run(&program.source.argument(caller.unit_number?, returns_to, register)?, call_sites)
    }

    /// The bits of a number that a word has room for.
    fn unsigned(&self, number: i64) -> u64 {
        if self.architecture() == Architecture::X86 { (number as u32).into() } else { number as u64 }
    }

    fn run(&self, expression: &Expression, call_sites: &mut usize) -> Option<u64> {
        let signed =
            |number: i64| if self.architecture() == Architecture::X86 { (number as i32).into() } else { number };
        let mut stack: Vec<i64> = Vec::new();
        for &operation in &expression.operations {
            let result = match operation {
                Operation::Number(number) => number,
                Operation::Register(register) if self.architecture().is_general(register) => {
                    self.register(register)? as i64
                }
                Operation::Register(_) => return None,
                Operation::EntryValue(register) => self.entry_value(register, call_sites)? as i64,
                Operation::Frame => self.stack[0].base? as i64,
                Operation::Static(position) => self.module.address_of(position) as i64,
                Operation::Load(size) => {
                    self.modules.dump.memory.number(self.unsigned(stack.pop()?), size.into())? as i64
                }
                Operation::Apply(operator) => match self.apply(operator, &mut stack)? {
                    Some(result) => result,
                    None => continue,
                },
            };
            stack.push(signed(result));
        }
        stack.pop().map(|result| self.unsigned(result))
    }

    /// Takes the operands off the stack, and returns what is to be pushed.
    fn apply(&self, operator: Operator, stack: &mut Vec<i64>) -> Option<Option<i64>> {
        use Operator::*;
        let right = stack.pop()?;
        let result = match operator {
            Drop => return Some(None),
            Negate => right.wrapping_neg(),
            Not => !right,
            Absolute => right.wrapping_abs(),
            Duplicate => {
                stack.push(right);
                right
            }
            Swap => std::mem::replace(stack.last_mut()?, right),
            Over => {
                stack.push(right);
                stack[stack.len().checked_sub(2)?]
            }
            Rotate => {
                stack.insert(stack.len().checked_sub(2)?, right);
                return Some(None);
            }
            _ => self.combine(operator, stack.pop()?, right)?,
        };
        Some(Some(result))
    }

    fn combine(&self, operator: Operator, left: i64, right: i64) -> Option<i64> {
        use Operator::*;
        let shift = self.unsigned(right).min(64) as u32;
        Some(match operator {
            Add => left.wrapping_add(right),
            Subtract => left.wrapping_sub(right),
            Multiply => left.wrapping_mul(right),
            Divide => left.checked_div(right)?,
            Remainder => self.unsigned(left).checked_rem(self.unsigned(right))? as i64,
            And => left & right,
            Or => left | right,
            Xor => left ^ right,
            ShiftLeft => left.unbounded_shl(shift),
            ShiftRightSigned => left.unbounded_shr(shift),
            ShiftRight => self.unsigned(left).unbounded_shr(shift) as i64,
            Equal => (left == right).into(),
            NotEqual => (left != right).into(),
            Less => (left < right).into(),
            LessOrEqual => (left <= right).into(),
            Greater => (left > right).into(),
            GreaterOrEqual => (left >= right).into(),
            _ => return None,
        })
    }
}
