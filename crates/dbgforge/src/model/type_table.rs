//! The table of types that all units share.

use hashbrown::HashMap;

use crate::support::parallel;

use super::{Aggregate, Constant, Encoding, Primitive, Signature, Type, TypeId};

/// Invariant: every cycle of types passes through an aggregate's members.
pub struct TypeTable {
    types: Vec<Type>,
    facts: Vec<Facts>,
    kinds: Vec<Kind>,
    /// By bare type, the sizes that [`Facts`] has no room for.
    huge_sizes: HashMap<TypeId, u64>,
    order: Vec<TypeId>,
    lone_signatures: Vec<TypeId>,
    declared: Vec<TypeId>,
    pointer_size: u8,
}

#[derive(Clone, Copy)]
struct Facts {
    size: u32,
    bare: TypeId,
}

const NO_SIZE: u32 = u32::MAX;
const HUGE_SIZE: u32 = u32::MAX - 1;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Scalar,
    Signature,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    /// Most types of C++ are the signatures of methods, from which nothing is derived. They need no visit.
    Signature,
    Open,
    Done,
}

impl TypeTable {
    /// `types` starts with [`Type::Void`] and [`Type::Unknown`]. A reference that closes a cycle
    /// outside aggregates, as Go's `type F func() F` does, becomes unknown.
    pub fn new(types: Vec<Type>, pointer_size: u8) -> Self {
        const CHUNK: usize = 1 << 14;
        let facts = parallel::map(&types, CHUNK, |(index, _)| Facts { size: NO_SIZE, bare: TypeId::new(index) });
        let first_visit =
            |(_, ty): (usize, &Type)| if matches!(ty, Type::Function(_)) { Visit::Signature } else { Visit::New };
        let mut visits: Vec<_> = parallel::map(&types, CHUNK, first_visit);
        let takes_signature = |(_, ty): (usize, &Type)| match ty {
            Type::Function(signature) => signature.operands().any(|id| visits[id.index()] == Visit::Signature),
            _ => false,
        };
        let is_higher: Vec<_> = parallel::map(&types, CHUNK, takes_signature);
        visits.iter_mut().zip(is_higher).filter(|it| it.1).for_each(|(visit, _)| *visit = Visit::New);
        let lone = visits.iter().filter(|&&visit| visit == Visit::Signature).count();
        let order = Vec::with_capacity(visits.len());
        let lone_signatures = Vec::with_capacity(lone);
        let mut table = Self {
            kinds: vec![Kind::Signature; types.len()],
            types,
            facts,
            huge_sizes: HashMap::new(),
            order,
            lone_signatures,
            declared: Vec::new(),
            pointer_size,
        };
        let mut stack = Vec::new();
        for root in 0..visits.len() {
            if visits[root] == Visit::New {
                table.visit(root, &mut visits, &mut stack);
            }
        }
        let lone = visits.iter().enumerate().filter(|(_, visit)| **visit == Visit::Signature);
        table.lone_signatures.extend(lone.map(|(index, _)| TypeId::new(index)));
        table.declared.sort();
        table
    }

    fn visit(&mut self, root: usize, visits: &mut [Visit], stack: &mut Vec<(usize, usize)>) {
        let mut current = Some((root, 0));
        while let Some((index, next)) = current.take().or_else(|| stack.pop()) {
            visits[index] = Visit::Open;
            let Some(operand) = self.types[index].operand_mut(next) else {
                let id = TypeId::new(index);
                visits[index] = Visit::Done;
                self.derive_facts(id);
                self.order.push(id);
                if !matches!(self[id], Type::Pointer(..) | Type::Qualified(..) | Type::Function(_)) {
                    self.declared.push(id);
                }
                continue;
            };
            current = Some((index, next + 1));
            match visits[operand.index()] {
                Visit::Done => {}
                Visit::Open => *operand = TypeId::UNKNOWN,
                Visit::New | Visit::Signature => stack.extend(current.replace((operand.index(), 0))),
            }
        }
    }

    fn copy_facts(&mut self, id: TypeId, target: TypeId) {
        self.facts[id.index()] = self.facts[target.index()];
        self.kinds[id.index()] = self.kinds[target.index()];
    }

    fn derive_facts(&mut self, id: TypeId) {
        let pointer = u64::from(self.pointer_size);
        let size = match &self[id] {
            Type::Qualified(_, target) => return self.copy_facts(id, *target),
            Type::Typedef(typedef) => return self.copy_facts(id, typedef.target),
            Type::Void | Type::Unknown | Type::Function(_) => None,
            Type::Primitive(primitive) => Some(primitive.size.into()),
            Type::Pointer(..) => Some(pointer),
            Type::Compressed(reference) => Some(reference.size.into()),
            // The Itanium ABI pairs a method's address with an adjustment of `this`.
            Type::MemberPointer { target, .. } => Some(if self.is_signature(*target) { 2 * pointer } else { pointer }),
            Type::Array(array) => self
                .size(array.element)
                .and_then(|element| array.lengths.iter().try_fold(element, |size, &length| size.checked_mul(length?))),
            Type::String(length) => Some(*length),
            Type::Enum(definition) => Some(definition.size.into()),
            Type::Aggregate(aggregate) => aggregate.size,
        };
        self.kinds[id.index()] = match self[id] {
            Type::Function(_) => Kind::Signature,
            Type::Primitive(Primitive { encoding: Encoding::Complex | Encoding::ExtendedComplex, .. }) => Kind::Other,
            Type::Primitive(_) | Type::Pointer(..) | Type::Compressed(_) | Type::Enum(_) => Kind::Scalar,
            _ => Kind::Other,
        };
        self.facts[id.index()].size = match size {
            None | Some(u64::MAX) => NO_SIZE,
            Some(size) if size < HUGE_SIZE.into() => size as u32,
            Some(size) => {
                self.huge_sizes.insert(id, size);
                HUGE_SIZE
            }
        };
    }

    pub fn into_types(self) -> Vec<Type> {
        self.types
    }

    pub fn len(&self) -> usize {
        self.types.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (TypeId, &Type)> + Clone {
        self.types.iter().enumerate().map(|(index, ty)| (TypeId::new(index), ty))
    }

    /// All types but the pointers, qualified types and signatures, which are most of them.
    pub fn declared(&self) -> impl Iterator<Item = (TypeId, &Type)> + Clone {
        self.declared.iter().map(|&id| (id, &self[id]))
    }

    /// All types but the lone signatures, each after those that it is derived from.
    pub fn derivation_order(&self) -> &[TypeId] {
        &self.order
    }

    /// Signatures from which no type is derived.
    pub fn lone_signatures(&self) -> &[TypeId] {
        &self.lone_signatures
    }

    /// Whether a value is one number or pointer.
    pub fn is_scalar(&self, id: TypeId) -> bool {
        self.kinds[id.index()] == Kind::Scalar
    }

    pub fn is_signature(&self, id: TypeId) -> bool {
        self.kinds[id.index()] == Kind::Signature
    }

    /// Whether it is an array whose length is known only at run time, or never.
    pub fn is_unsized_array(&self, id: TypeId) -> bool {
        self.size(id).is_none() && matches!(self.bare(id), Type::Array(_))
    }

    pub fn pointer_size(&self) -> u8 {
        self.pointer_size
    }

    #[inline]
    pub fn size(&self, id: TypeId) -> Option<u64> {
        match self.facts[id.index()] {
            Facts { size: NO_SIZE, .. } => None,
            Facts { size: HUGE_SIZE, bare } => self.huge_sizes.get(&bare).copied(),
            Facts { size, .. } => Some(size.into()),
        }
    }

    /// The type under its typedefs and qualifiers.
    pub fn bare_id(&self, id: TypeId) -> TypeId {
        self.facts[id.index()].bare
    }

    pub fn bare(&self, id: TypeId) -> &Type {
        &self[self.bare_id(id)]
    }

    pub fn aggregate(&self, id: TypeId) -> Option<&Aggregate> {
        match self.bare(id) {
            Type::Aggregate(aggregate) => Some(aggregate),
            _ => None,
        }
    }

    pub fn signature(&self, id: TypeId) -> Option<&Signature> {
        match self.bare(id) {
            Type::Function(signature) => Some(signature),
            _ => None,
        }
    }

    /// The number or pointer at `offset` in a value of the type, and how many of its bytes lie from there on.
    pub fn scalar_at(&self, mut id: TypeId, mut offset: u64) -> Option<(TypeId, u64)> {
        const MAX_DEPTH: usize = 64;
        for _ in 0..MAX_DEPTH {
            (id, offset) = match self.bare(id) {
                Type::Array(array) => (array.element, offset.checked_rem(self.size(array.element)?)?),
                Type::Aggregate(aggregate) => {
                    let bases = aggregate.bases.iter().filter_map(|base| Some((base.ty, base.offset?)));
                    let members = aggregate.all_fields().map(|field| (field.ty, field.bit_offset / 8)).chain(bases);
                    let inside = members.filter_map(|(ty, start)| Some((ty, offset.checked_sub(start)?)));
                    inside.filter(|&(ty, at)| Some(at) < self.size(ty)).max_by_key(|&(ty, _)| self.size(ty))?
                }
                _ => return Some((id, self.size(id)?.checked_sub(offset)?)),
            };
        }
        None
    }

    /// The class of a method, or of the type that a pointer to a method points to.
    pub fn class_of(&self, signature: &Signature) -> Option<TypeId> {
        let through_this = || match self.bare(signature.this?) {
            Type::Pointer(_, class) => Some(*class),
            _ => None,
        };
        signature
            .class
            .or_else(through_this)
            .map(|class| self.bare_id(class))
            .filter(|&class| self.aggregate(class).is_some())
    }

    /// The number that a constant of an integer, character, enum or pointer type stands for.
    pub fn integer(&self, id: TypeId, constant: &Constant) -> Option<i128> {
        constant.integer(self.size(id)?, self.is_signed(id)?)
    }

    /// Likewise for a float of 4 or 8 bytes.
    pub fn real(&self, id: TypeId, constant: &Constant) -> Option<f64> {
        let Type::Primitive(Primitive { encoding: Encoding::Float, size, .. }) = *self.bare(id) else { return None };
        let bits = constant.integer(size.into(), false)?;
        [(4, f32::from_bits(bits as u32).into()), (8, f64::from_bits(bits as u64))]
            .into_iter()
            .find(|it| it.0 == size)
            .map(|it| it.1)
    }

    /// For each type, whether it is one of `roots` or is named by one that is.
    pub fn closure(&self, mut roots: Vec<TypeId>) -> Vec<bool> {
        let mut is_reached = vec![false; self.len()];
        while let Some(id) = roots.pop() {
            if !std::mem::replace(&mut is_reached[id.index()], true) {
                roots.extend(self[id].references());
            }
        }
        is_reached
    }

    /// `None` for a type whose values are not integers.
    pub fn is_signed(&self, id: TypeId) -> Option<bool> {
        let of_primitive = |id: TypeId| match self.bare(id) {
            Type::Primitive(primitive) => match primitive.encoding {
                Encoding::Signed | Encoding::SignedCharacter => Some(true),
                Encoding::Unsigned | Encoding::UnsignedCharacter | Encoding::Unicode | Encoding::Boolean => Some(false),
                _ => None,
            },
            _ => None,
        };
        match self.bare(id) {
            Type::Enum(definition) => of_primitive(definition.underlying).or(Some(definition.is_signed)),
            Type::Pointer(..) => Some(false),
            _ => of_primitive(id),
        }
    }
}

impl std::ops::Index<TypeId> for TypeTable {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.index()]
    }
}
