//! References into a managed heap, which are stored as offsets from its base.

use super::{
    Address, Aggregate, Anchor, Constant, Expression, Field, Location, Operation, Operator, Position, Type, TypeId,
    TypeTable,
};
use crate::target::Register;

/// It points to `base + (bits >> tag_bits << shift)`, or is null if no bit but the tags is set.
#[derive(Clone, Debug)]
pub struct CompressedReference {
    pub target: TypeId,
    /// In bytes.
    pub size: u8,
    pub base: HeapBase,
    pub shift: u8,
    pub tag_bits: u8,
}

#[derive(Clone, Debug)]
pub enum HeapBase {
    Constant(u64),
    Register(Register),
    /// The heap starts at a symbol.
    Symbol(Anchor),
    /// A global holds its address.
    Global(Anchor),
    /// The same for a global outside the program's image, at a known address.
    StoredAt(u64),
}

impl HeapBase {
    /// From the location of the base's value. `name_of` spells a position as a symbol and an offset.
    pub fn at(location: &Location, name_of: impl Fn(Position) -> String) -> Result<Self, &'static str> {
        let anchor = |position| Anchor { position, name: name_of(position).into() };
        let unfit = "its base is no register, global, constant or address of a symbol";
        match *location {
            Location::Constant(Constant::Bits(address)) => Ok(Self::Constant(address)),
            Location::Register(register) => Ok(Self::Register(register)),
            Location::Memory(Address::Static(position)) => Ok(Self::Global(anchor(position))),
            Location::Computed(ref expression) => match (&expression.operations[..], expression.is_value) {
                (&[Operation::Static(position)], true) => Ok(Self::Symbol(anchor(position))),
                (&[Operation::Number(address)], false) => Ok(Self::StoredAt(address as u64)),
                _ => Err(unfit),
            },
            _ => Err(unfit),
        }
    }

    /// The inverse of [`Self::at`].
    pub fn location(&self) -> Location {
        let computed =
            |operation, is_value| Location::Computed(Box::new(Expression { operations: vec![operation], is_value }));
        match *self {
            Self::Constant(address) => Location::Constant(Constant::Bits(address)),
            Self::Register(register) => Location::Register(register),
            Self::Symbol(ref symbol) => computed(Operation::Static(symbol.position), true),
            Self::Global(ref global) => Location::Memory(Address::Static(global.position)),
            Self::StoredAt(address) => computed(Operation::Number(address as i64), false),
        }
    }

    pub fn anchor(&self) -> Option<&Anchor> {
        match self {
            Self::Symbol(anchor) | Self::Global(anchor) => Some(anchor),
            _ => None,
        }
    }
}

/// An object that ends in an array, whose length one of its fields holds. Offsets are in bytes.
#[derive(Clone, Copy)]
pub struct CountedArray {
    pub element: TypeId,
    pub offset: u64,
    pub length_type: TypeId,
    pub length_offset: u64,
}

impl CompressedReference {
    /// Why it makes no sense.
    pub fn fault(&self, pointer_size: u8) -> Option<&'static str> {
        if !self.size.is_power_of_two() || self.size > pointer_size {
            return Some("its size is not 1, 2, 4 or 8 bytes, or is more than a pointer's");
        }
        (self.tag_bits >= 8 * self.size || self.shift >= 32)
            .then_some("its tags leave no bit for the offset, or its shift is 32 or more")
    }

    /// Replaces the stored bits on top of the stack by the object's address, which is zero for null.
    pub fn decoding(&self, pointer_size: u8) -> Vec<Operation> {
        use Operation::{Apply, Load, Number};
        let mut out = vec![Number(self.tag_bits.into()), Apply(Operator::ShiftRight), Apply(Operator::Duplicate)];
        out.extend([Number(self.shift.into()), Apply(Operator::ShiftLeft)]);
        match self.base {
            HeapBase::Constant(address) => out.push(Number(address as i64)),
            HeapBase::Register(register) => out.push(Operation::Register(register)),
            HeapBase::Symbol(ref symbol) => out.push(Operation::Static(symbol.position)),
            HeapBase::Global(ref global) => out.extend([Operation::Static(global.position), Load(pointer_size)]),
            HeapBase::StoredAt(address) => out.extend([Number(address as i64), Load(pointer_size)]),
        }
        out.extend([Apply(Operator::Add), Apply(Operator::Swap), Number(0), Apply(Operator::NotEqual)]);
        out.push(Apply(Operator::Multiply));
        out
    }
}

impl TypeTable {
    /// What a class has as its last field, if it says which field counts that and both are of a fitting type.
    pub fn counted_array(&self, class: TypeId) -> Option<CountedArray> {
        let class = self.aggregate(class)?;
        let (start, length) = self.inherited_field(class, class.length_field.as_ref()?)?;
        let items = class.fields.last()?;
        let Type::Array(array) = self.bare(items.ty) else { return None };
        let is_integer = self.is_signed(length.ty).is_some() && length.bit_size.is_none();
        let is_fit = is_integer && self.size(length.ty)? <= self.pointer_size().into() && array.lengths[..] == [None];
        is_fit.then_some(CountedArray {
            element: array.element,
            offset: items.bit_offset / 8,
            length_type: length.ty,
            length_offset: start.checked_add(length.bit_offset / 8)?,
        })
    }

    /// A field of a class or of its chain of first bases, with the offset of the base that has it.
    fn inherited_field<'a>(&'a self, mut class: &'a Aggregate, name: &str) -> Option<(u64, &'a Field)> {
        const MAX_DEPTH: usize = 64;
        let mut start = 0u64;
        for _ in 0..MAX_DEPTH {
            if let Some(field) = class.fields.iter().find(|field| field.name == name) {
                return Some((start, field));
            }
            let base = class.bases.first()?;
            start = start.checked_add(base.offset?)?;
            class = self.aggregate(base.ty)?;
        }
        None
    }

    pub fn compressed_references(&self) -> impl Iterator<Item = (TypeId, &CompressedReference)> {
        self.declared().filter_map(|(id, ty)| match ty {
            Type::Compressed(reference) => Some((id, &**reference)),
            _ => None,
        })
    }
}
