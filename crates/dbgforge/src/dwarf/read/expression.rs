//! Reduces a location expression to one of the model's plain cases, by running it on symbols.

use gimli::constants::*;
use smallvec::SmallVec;

use super::abbrev::Attr;
use super::cursor::{Cursor, Damage};
use super::entry::Entry;
use super::units::Unit;
use crate::Omission;
use crate::model::{Address, Constant, Expression, Layout, Location, Piece};
use crate::target::{AddressSpace, Architecture, Register};

impl From<Damage> for Omission {
    fn from(_: Damage) -> Self {
        Omission::ComputedLocation
    }
}

type Result<T> = std::result::Result<T, Omission>;
type Pieces = SmallVec<[Piece; 4]>;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Zero,
    Register(Register),
    Frame,
    Loaded(Address),
    Entry(Register),
    ThreadLocal,
}

/// A value whose low `exact` bytes are those of `origin + offset`.
#[derive(Clone, Copy, PartialEq)]
struct Term {
    origin: Origin,
    offset: i64,
    exact: u8,
    /// Converting it to an integer would change its bits.
    is_float: bool,
}

impl Term {
    const WHOLE: u8 = u8::MAX;

    fn new(origin: Origin, offset: i64) -> Self {
        Self { origin, offset, exact: Self::WHOLE, is_float: false }
    }

    fn at(base: Option<Address>) -> Result<Self> {
        match base {
            Some(Address::Register(register, offset)) => Ok(Term::new(Origin::Register(register), offset)),
            Some(Address::Frame(offset)) => Ok(Term::new(Origin::Frame, offset)),
            _ => Err(Omission::UnknownFrame),
        }
    }

    fn constant(self) -> Option<i64> {
        (self.origin == Origin::Zero).then_some(self.offset)
    }

    fn plus(self, addend: i64) -> Self {
        Self { offset: self.offset.wrapping_add(addend), ..self }
    }

    fn exact_in(self, bytes: u8) -> Self {
        Self { exact: self.exact.min(bytes), ..self }
    }
}

pub struct Evaluator<'a> {
    pub unit: &'a Unit<'a>,
    pub layout: &'a Layout,
    /// What the function's frame base is, where that is known.
    pub frame_base: Option<Address>,
    /// What the producer means by the stack pointer, if not the register; that too may be unknown.
    pub stack_pointer: Option<Option<Address>>,
    /// Whether what is none of the plain cases becomes [`Location::Computed`].
    pub computes: bool,
    /// Whether the value is a reference, which is computed in any case if it is a plain address.
    pub is_reference: bool,
    /// What the variable's entry says, as PTX's do.
    pub space: Option<AddressSpace>,
}

/// One location, as far as its operations have been read.
#[derive(Default)]
struct Partial {
    stack: SmallVec<[Term; 4]>,
    finished: Option<Location>,
    is_value: bool,
    lost: Option<Omission>,
    space: Option<AddressSpace>,
}

impl<'a> Evaluator<'a> {
    /// For expressions outside a function's frame.
    pub fn new(unit: &'a Unit<'a>, layout: &'a Layout) -> Self {
        Self { unit, layout, frame_base: None, stack_pointer: None, computes: false, is_reference: false, space: None }
    }

    pub fn space_of(entry: &Entry, layout: &Layout) -> Option<AddressSpace> {
        layout
            .architecture
            .is_nvidia()
            .then(|| layout.architecture.space_numbered(entry.number(Attr::AddressClass)?))?
    }

    /// Where a value of `size` bytes is. `Ok(None)` says that the compiler kept none of it.
    #[inline]
    pub fn locate(&self, expression: &[u8], size: u64) -> Result<Option<Location>> {
        match self.locate_plainly(expression, size) {
            Some(location) => Ok(Some(location)),
            None => self.run(expression, size),
        }
    }

    /// Most expressions name a register or a slot, or one for each piece, and need no stack.
    #[inline]
    fn locate_plainly(&self, expression: &[u8], size: u64) -> Option<Location> {
        if self.layout.architecture.is_gpu() {
            return None;
        }
        let mut cursor = Cursor::new("", expression, 0);
        let mut pieces = Pieces::new();
        let mut offset = 0u32;
        while !cursor.is_at_end() {
            let mut location = None;
            if cursor.rest()[0] != DW_OP_piece.0 {
                location = Some(self.plain_location(&mut cursor)?);
                if cursor.is_at_end() && offset == 0 {
                    return location;
                }
            }
            if cursor.u8().ok()? != DW_OP_piece.0 {
                return None;
            }
            let piece_size = u32::try_from(cursor.uleb().ok()?).ok().filter(|&size| size > 0)?;
            if let Some(location) = location {
                pieces.push(Piece { offset, size: piece_size, location });
            }
            offset = offset.checked_add(piece_size)?;
        }
        join_pieces(pieces, size)
    }

    #[inline]
    fn plain_location(&self, cursor: &mut Cursor) -> Option<Location> {
        let base = match DwOp(cursor.u8().ok()?) {
            DwOp(code @ 0x50..=0x6f) => return Some(Location::Register(Register((code - DW_OP_reg0.0).into()))),
            DwOp(code @ 0x70..=0x8f) => self.register_base(Register((code - DW_OP_breg0.0).into())),
            DW_OP_fbreg => self.frame_base,
            DW_OP_call_frame_cfa => return Some(Location::Memory(Address::Frame(0))),
            _ => return None,
        };
        base?.shifted(cursor.sleb().ok()?).map(Location::Memory)
    }

    fn run(&self, expression: &[u8], size: u64) -> Result<Option<Location>> {
        let mut cursor = Cursor::new("", expression, 0);
        let mut partial = Partial::default();
        let mut pieces = Pieces::new();
        let mut offset = 0u32;
        let mut lost = None;
        let mut start = 0;
        let or_computed = |reason, operations: &[u8]| {
            let translated = self.computes.then(|| self.translate(operations)).flatten();
            translated.map(|expression| Some(Location::Computed(Box::new(expression)))).ok_or(reason)
        };
        while !cursor.is_at_end() {
            let end = cursor.offset;
            let piece_size = match DwOp(cursor.u8()?) {
                DW_OP_piece => cursor.uleb()?,
                DW_OP_bit_piece => match (cursor.uleb()?, cursor.uleb()?) {
                    (bits, 0) if bits % 8 == 0 => bits / 8,
                    _ => return Err(Omission::PartialValue),
                },
                operation => {
                    if let Err(reason) = self.step(operation, &mut cursor, &mut partial)? {
                        partial.lost.get_or_insert(reason);
                    }
                    continue;
                }
            };
            let piece_size = u32::try_from(piece_size).map_err(|_| Omission::PartialValue)?;
            let operations = &expression[std::mem::replace(&mut start, cursor.offset)..end];
            match self
                .finish(std::mem::take(&mut partial), piece_size.into())
                .or_else(|reason| or_computed(reason, operations))
            {
                Ok(location) => pieces.extend(location.map(|location| Piece { offset, size: piece_size, location })),
                Err(reason) => lost = Some(reason),
            }
            offset = offset.checked_add(piece_size).ok_or(Omission::PartialValue)?;
        }
        if offset == 0 {
            return self.finish(partial, size).or_else(|reason| or_computed(reason, expression));
        }
        match lost {
            Some(reason) if pieces.is_empty() => Err(reason),
            _ => Ok(join_pieces(pieces, size)),
        }
    }

    fn finish(&self, mut partial: Partial, size: u64) -> Result<Option<Location>> {
        if let Some(reason) = partial.lost {
            return Err(reason);
        }
        let Some(top) = partial.stack.pop() else { return Ok(partial.finished) };
        if partial.finished.is_some() {
            return Ok(partial.finished);
        }
        if !partial.is_value
            && let Some(location) = self.on_gpu(top, partial.space.or(self.space), size)
        {
            return location.map(Some);
        }
        if !partial.is_value {
            return match top.origin {
                Origin::Loaded(pointer) if self.is_pointer(top) => Ok(Some(Location::Indirect(pointer, top.offset))),
                Origin::ThreadLocal => Ok(self.thread_offset(top.offset as u64).map(Location::ThreadLocal)),
                // What the linker dropped is at no address.
                Origin::Zero => Ok(self.address(top).ok().map(Location::Memory)),
                _ => self.address(top).map(|address| Some(Location::Memory(address))),
            };
        }
        let is_plain = top.offset == 0 && (top.exact == Term::WHOLE || u64::from(top.exact) >= size);
        match top.origin {
            Origin::Zero if top.exact == Term::WHOLE => Ok(Some(Location::Constant(Constant::Bits(top.offset as u64)))),
            Origin::Register(register) if is_plain => Ok(Some(Location::Register(register))),
            Origin::Loaded(address) if is_plain => Ok(Some(Location::Memory(address))),
            Origin::Entry(register) if is_plain => Ok(Some(Location::EntryValue(register))),
            Origin::Entry(_) => Err(Omission::EntryValue),
            Origin::Register(_) | Origin::Frame if self.is_reference && !self.computes => {
                let expression = Expression::of_address(self.address(top)?).ok_or(Omission::ComputedLocation)?;
                Ok(Some(Location::Computed(Box::new(expression))))
            }
            _ => Err(Omission::ComputedLocation),
        }
    }

    /// What an address means on a GPU, where that is not what it means elsewhere.
    fn on_gpu(&self, top: Term, space: Option<AddressSpace>, size: u64) -> Option<Result<Location>> {
        /// s32 to s34.
        const STACK_POINTERS: std::ops::Range<u64> = 64..67;
        const ZERO_REGISTER: Register = Register(255);
        let architecture = self.layout.architecture;
        Some(match (top.origin, space) {
            // LLVM leaves `DW_OP_stack_value` off PTX's constants.
            (Origin::Zero, _) if architecture.is_nvidia() && top.exact == Term::WHOLE => {
                Ok(Location::Constant(Constant::Bits(top.offset as u64)))
            }
            // When LLVM moves a variable from its slot into a register, it keeps the slot's address space.
            (Origin::Register(register), Some(AddressSpace::Private))
                if architecture == Architecture::AmdGpu && !STACK_POINTERS.contains(&register.0) =>
            {
                (top.offset == 0 && size <= 4).then_some(Location::Register(register)).ok_or(Omission::ComputedLocation)
            }
            // ptxas gives an offset into the block's memory or the kernel's bank of constants, with no relocation.
            (Origin::Zero, Some(space @ (AddressSpace::Shared | AddressSpace::Parameter)))
                if architecture == Architecture::Sass =>
            {
                Ok(Location::InSpace(space, Address::Register(ZERO_REGISTER, top.offset)))
            }
            (_, Some(space)) => self.address(top).map(|address| Location::InSpace(space, address)),
            (_, None) => return None,
        })
    }

    fn is_pointer(&self, term: Term) -> bool {
        term.exact >= self.unit.encoding.address_size
    }

    fn address(&self, term: Term) -> Result<Address> {
        match term.origin {
            Origin::Zero => {
                self.layout.data_at(term.offset as u64).map(Address::Static).ok_or(Omission::ComputedLocation)
            }
            Origin::Entry(_) => Err(Omission::EntryValue),
            Origin::Register(register) if self.is_pointer(term) => Ok(Address::Register(register, term.offset)),
            Origin::Frame if self.is_pointer(term) => Ok(Address::Frame(term.offset)),
            _ => Err(Omission::ComputedLocation),
        }
    }

    /// clang gives a thread-local's address in the template; the format wants its offset there.
    fn thread_offset(&self, operand: u64) -> Option<u64> {
        let template = self.layout.thread_template?;
        if self.layout.has_thread_offsets() {
            // GCC's split DWARF has an address here.
            return Some(operand).filter(|&offset| offset < template.len());
        }
        match self.layout.data_at(operand) {
            Some(position) => template.contains(position).then(|| position.since(template.start)),
            None => Some(operand).filter(|offset| (1..template.len()).contains(offset)),
        }
    }

    /// What the producer means by an offset from the register.
    pub(super) fn register_base(&self, register: Register) -> Option<Address> {
        if register == self.layout.architecture.stack_pointer()
            && let Some(meant) = self.stack_pointer
        {
            return meant;
        }
        Some(Address::Register(register, 0))
    }

    /// Runs one operation. The outer error ends the expression; the inner one loses only this piece.
    #[inline]
    fn step(&self, operation: DwOp, cursor: &mut Cursor, partial: &mut Partial) -> Result<Result<()>> {
        let address_size = self.unit.encoding.address_size;
        let constant = |value: i64| Ok(Term::new(Origin::Zero, value));
        if let DwOp(literal @ 0x30..=0x4f) = operation
            && self.layout.architecture == Architecture::AmdGpu
            && cursor.rest().starts_with(&[DW_OP_swap.0, DW_OP_xderef.0])
        {
            // HIP's locals lie in private memory, and clang gives them the generic space of their pointers.
            const GENERIC: u8 = 1;
            partial.space = match literal - DW_OP_lit0.0 {
                GENERIC => Some(AddressSpace::Private),
                number => self.layout.architecture.space_numbered(number.into()),
            };
            return Ok(cursor.bytes(2).map(|_| partial.space.map(drop).ok_or(Omission::ComputedLocation))?);
        }
        // Only a piece may follow a whole location.
        let is_ended = partial.is_value || partial.finished.is_some();
        if is_ended && !matches!(operation, DW_OP_nop | DW_OP_GNU_uninit | DW_OP_stack_value) {
            partial.lost.get_or_insert(Omission::ComputedLocation);
        }
        let mut pop = || partial.stack.pop().ok_or(Omission::ComputedLocation);
        let pushed = match operation {
            DwOp(0x08..=0x11 | 0x30..=0x4f) => constant(literal(operation, cursor).ok_or(Omission::ComputedLocation)??),
            DwOp(0x50..=0x6f) | DW_OP_regx => {
                let number = if operation == DW_OP_regx { cursor.uleb()? } else { (operation.0 - DW_OP_reg0.0).into() };
                partial.finished = Some(Location::Register(Register(number)));
                return Ok(Ok(()));
            }
            DwOp(0x70..=0x8f) | DW_OP_bregx => {
                let number =
                    if operation == DW_OP_bregx { cursor.uleb()? } else { (operation.0 - DW_OP_breg0.0).into() };
                let register = Register(number);
                let offset = cursor.sleb()?;
                Term::at(self.register_base(register)).map(|base| base.plus(offset))
            }
            DW_OP_regval_type | DW_OP_GNU_regval_type => {
                let register = Register(cursor.uleb()?);
                self.typed(Origin::Register(register), cursor.uleb()?)
            }
            DW_OP_fbreg => {
                let offset = cursor.sleb()?;
                Term::at(self.frame_base).map(|base| base.plus(offset))
            }
            DW_OP_call_frame_cfa => Ok(Term::new(Origin::Frame, 0)),
            // Addresses move with the image, so as a value one is no constant.
            DW_OP_addr => Ok(Term::new(Origin::Zero, cursor.sized(address_size)? as i64).exact_in(address_size)),
            DW_OP_addrx | DW_OP_GNU_addr_index | DW_OP_constx | DW_OP_GNU_const_index => {
                Ok(Term::new(Origin::Zero, self.unit.indexed_address(cursor.uleb()?)? as i64).exact_in(address_size))
            }
            DW_OP_plus_uconst => {
                let addend = cursor.uleb()? as i64;
                pop().map(|term| term.plus(addend))
            }
            DW_OP_plus | DW_OP_minus | DW_OP_mul | DW_OP_and | DW_OP_or | DW_OP_xor | DW_OP_shl | DW_OP_shr
            | DW_OP_shra | DW_OP_div | DW_OP_mod | DwOp(0x29..=0x2e) => {
                pop().and_then(|right| combine(operation, pop()?, right))
            }
            DW_OP_neg | DW_OP_not => pop().and_then(|term| {
                let value = term.constant().ok_or(Omission::ComputedLocation)?;
                constant(if operation == DW_OP_neg { value.wrapping_neg() } else { !value })
            }),
            DW_OP_deref | DW_OP_deref_size | DW_OP_deref_type | DW_OP_GNU_deref_type => {
                let size = if operation == DW_OP_deref { address_size } else { cursor.u8()? };
                if !matches!(operation, DW_OP_deref | DW_OP_deref_size) {
                    cursor.uleb()?;
                }
                pop()
                    .and_then(|term| self.address(term))
                    .map(|address| Term::new(Origin::Loaded(address), 0).exact_in(size))
            }
            DW_OP_convert | DW_OP_GNU_convert => {
                let size = self.integer_size(cursor.uleb()?);
                let is_integer = |term: &Term| match term.origin {
                    Origin::Register(register) | Origin::Entry(register) => {
                        self.layout.architecture.is_general(register) && !term.is_float
                    }
                    _ => false,
                };
                pop().and_then(|term| match size {
                    Some(size) if is_integer(&term) => Ok(term.exact_in(size)),
                    _ => Err(Omission::ComputedLocation),
                })
            }
            DW_OP_entry_value | DW_OP_GNU_entry_value => {
                let length = cursor.uleb()?;
                match entry_register(cursor.bytes(length)?) {
                    Some((register, Some(ty))) => self.typed(Origin::Entry(register), ty),
                    Some((register, None)) => Ok(Term::new(Origin::Entry(register), 0)),
                    None => Err(Omission::EntryValue),
                }
            }
            DW_OP_GNU_parameter_ref => cursor.bytes(4).map(|_| Err(Omission::EntryValue))?,
            DW_OP_implicit_pointer | DW_OP_GNU_implicit_pointer => {
                let size = if self.unit.encoding.version == 2 { address_size } else { self.unit.encoding.offset_size };
                cursor.sized(size).and(cursor.sleb()).map(|_| Err(Omission::ImplicitPointer))?
            }
            DW_OP_form_tls_address | DW_OP_GNU_push_tls_address => pop()
                .and_then(|term| term.constant().ok_or(Omission::ComputedLocation))
                .map(|offset| Term::new(Origin::ThreadLocal, offset)),
            DW_OP_implicit_value => {
                let length = cursor.uleb()?;
                partial.finished = Some(Location::Constant(Constant::Bytes(cursor.bytes(length)?.into())));
                return Ok(Ok(()));
            }
            DW_OP_stack_value => {
                partial.is_value = true;
                return Ok(Ok(()));
            }
            DW_OP_dup => partial.stack.last().copied().ok_or(Omission::ComputedLocation),
            DW_OP_swap | DW_OP_over | DW_OP_rot | DW_OP_abs => Err(Omission::ComputedLocation),
            DW_OP_drop => return Ok(pop().map(drop)),
            DW_OP_nop => return Ok(Ok(())),
            // The place is right, but the value has not been put there yet.
            DW_OP_GNU_uninit => {
                *partial = Partial::default();
                return Ok(Ok(()));
            }
            _ => return Err(partial.lost.unwrap_or(Omission::ComputedLocation)),
        };
        Ok(pushed.map(|term| partial.stack.push(term)))
    }

    /// A register's value as the base type at an offset into the unit.
    fn typed(&self, origin: Origin, offset: u64) -> Result<Term> {
        let ty = self.unit.entry_ref(offset).and_then(|at| Entry::read(self.unit, at.offset).ok()?);
        let size = ty.and_then(|ty| ty.number(Attr::ByteSize)?.try_into().ok()).ok_or(Omission::ComputedLocation)?;
        Ok(Term { is_float: self.integer_size(offset).is_none(), ..Term::new(origin, 0).exact_in(size) })
    }

    pub(super) fn is_signed(&self, offset: u64) -> bool {
        let encoding = || Entry::read(self.unit, self.unit.entry_ref(offset)?.offset).ok()??.number(Attr::Encoding);
        offset != 0 && matches!(encoding().map(|code| DwAte(code as u8)), Some(DW_ATE_signed | DW_ATE_signed_char))
    }

    /// The size of the integer type at an offset into the unit; offset zero is the address-sized type.
    pub(super) fn integer_size(&self, offset: u64) -> Option<u8> {
        if offset == 0 {
            return Some(self.unit.encoding.address_size);
        }
        let ty = Entry::read(self.unit, self.unit.entry_ref(offset)?.offset).ok()??;
        let is_integer = matches!(
            DwAte(ty.number(Attr::Encoding)? as u8),
            DW_ATE_signed | DW_ATE_unsigned | DW_ATE_signed_char | DW_ATE_unsigned_char
        );
        // clang names a one-bit type `DW_ATE_unsigned_1` and gives it a size of zero or one.
        let is_whole_bytes = !ty.has(Attr::BitSize) && !ty.string(Attr::Name).is_some_and(|name| name.ends_with(b"_1"));
        if !is_integer || !is_whole_bytes {
            return None;
        }
        ty.number(Attr::ByteSize)?.try_into().ok()
    }
}

/// The number that an operation pushes, if it pushes a plain one.
#[inline]
pub(super) fn literal(operation: DwOp, cursor: &mut Cursor) -> Option<super::cursor::Result<i64>> {
    Some(match operation {
        DwOp(code @ 0x30..=0x4f) => Ok((code - DW_OP_lit0.0).into()),
        DwOp(code @ 0x08..=0x0f) => {
            let size = 1 << ((code - DW_OP_const1u.0) / 2);
            let spare = if code % 2 == 1 { 64 - 8 * size } else { 0 };
            cursor.sized(size).map(|bits| (bits << spare) as i64 >> spare)
        }
        DW_OP_constu => cursor.uleb().map(|number| number as i64),
        DW_OP_consts => cursor.sleb(),
        _ => return None,
    })
}

#[inline]
fn join_pieces(mut pieces: Pieces, size: u64) -> Option<Location> {
    match &pieces[..] {
        [] => None,
        [Piece { offset: 0, size: covered, .. }] if u64::from(*covered) >= size => {
            pieces.pop().map(|piece| piece.location)
        }
        _ if lie_together(&pieces, size) => Some(pieces.swap_remove(0).location),
        _ => Some(Location::Pieces(pieces.drain(..).collect())),
    }
}

/// Whether the pieces are all of a value, side by side in memory.
fn lie_together(pieces: &[Piece], size: u64) -> bool {
    let start = |piece: &Piece| match piece.location {
        Location::Memory(address) => address.shifted(-i64::from(piece.offset)),
        _ => None,
    };
    pieces.iter().map(|piece| u64::from(piece.size)).sum::<u64>() == size
        && pieces.iter().all(|piece| start(piece).is_some() && start(piece) == start(&pieces[0]))
}

/// The register whose value at entry an expression asks for, and the offset of the type that it is read as.
pub(super) fn entry_register(expression: &[u8]) -> Option<(Register, Option<u64>)> {
    let mut cursor = Cursor::new("", expression, 0);
    let (number, ty) = match DwOp(cursor.u8().ok()?) {
        DwOp(code @ 0x50..=0x6f) => ((code - DW_OP_reg0.0).into(), None),
        DW_OP_regx => (cursor.uleb().ok()?, None),
        DW_OP_regval_type | DW_OP_GNU_regval_type => (cursor.uleb().ok()?, Some(cursor.uleb().ok()?)),
        _ => return None,
    };
    cursor.is_at_end().then_some((Register(number), ty))
}

fn combine(operation: DwOp, left: Term, right: Term) -> Result<Term> {
    let commutes = matches!(operation, DW_OP_plus | DW_OP_mul | DW_OP_and | DW_OP_or | DW_OP_xor);
    let is_number = |term: Term| term.origin == Origin::Zero && term.exact == Term::WHOLE;
    let (left, right) = if commutes && !is_number(right) { (right, left) } else { (left, right) };
    let lost = if matches!(left.origin, Origin::Entry(_)) { Omission::EntryValue } else { Omission::ComputedLocation };
    if !is_number(right) {
        return Err(lost);
    }
    let operand = right.offset;
    let number = |value: i64| Ok(Term::new(Origin::Zero, value));
    match (operation, operand) {
        _ if left.is_float => Err(lost),
        (DW_OP_plus, _) => Ok(left.plus(operand)),
        (DW_OP_minus, _) => Ok(left.plus(operand.wrapping_neg())),
        (DW_OP_mul | DW_OP_div, 1) | (DW_OP_or | DW_OP_xor | DW_OP_shl | DW_OP_shr | DW_OP_shra, 0) => Ok(left),
        (DW_OP_mul, _) if is_number(left) => number(left.offset.wrapping_mul(operand)),
        (DW_OP_and, _) if is_number(left) => number(left.offset & operand),
        (DW_OP_or, _) if is_number(left) => number(left.offset | operand),
        (DW_OP_xor, _) if is_number(left) => number(left.offset ^ operand),
        (DW_OP_shl, 0..64) if is_number(left) => number(left.offset << operand),
        (DW_OP_and, _) if left.origin != Origin::Zero => Ok(left.exact_in((operand.trailing_ones() / 8) as u8)),
        _ => Err(lost),
    }
}

#[cfg(test)]
mod tests;
