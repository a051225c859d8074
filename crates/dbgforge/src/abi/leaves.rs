//! A value as calling conventions see it: numbers at offsets.

use hashbrown::HashSet;

use super::Extent;
use crate::model::{Encoding, Layout, Primitive, Type, TypeId, TypeTable};

/// No convention looks into a larger value, except for its alignment.
const MAX_SIZE: u64 = 64;
const MAX_VISITS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Integer,
    Float,
    X87,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leaf {
    pub offset: u64,
    pub size: u64,
    pub class: Class,
}

pub struct Shape {
    pub size: u64,
    pub alignment: u64,
    pub is_aggregate: bool,
    pub is_complex: bool,
    pub is_packed: bool,
    /// Whether its language has it passed through a hidden pointer.
    pub is_by_reference: bool,
    /// Sorted. A large value has none.
    pub leaves: Vec<Leaf>,
}

impl Shape {
    pub fn pointer(size: u64) -> Self {
        let leaves = vec![Leaf { offset: 0, size, class: Class::Integer }];
        Self {
            size,
            alignment: size,
            is_aggregate: false,
            is_complex: false,
            is_packed: false,
            is_by_reference: false,
            leaves,
        }
    }

    /// `None` if a part of the type is not known, or is a vector, whose place depends on the processor's features.
    pub fn of(id: TypeId, types: &TypeTable, layout: &Layout) -> Option<Self> {
        let size = types.size(id)?;
        let is_aggregate = !types.is_scalar(id);
        let is_complex = matches!(
            types.bare(id),
            Type::Primitive(Primitive { encoding: Encoding::Complex | Encoding::ExtendedComplex, .. })
        );
        if types.aggregate(id).is_some_and(|class| class.is_passed_by_reference) {
            return Some(Self {
                is_aggregate,
                is_by_reference: true,
                leaves: Vec::new(),
                ..Self::pointer(size.max(1))
            });
        }
        let mut shape = Self { alignment: 1, is_aggregate, is_complex, leaves: Vec::new(), ..Self::pointer(size) };
        let mut next = Some((id, 0u64));
        let mut pending = Vec::new();
        let mut seen = HashSet::new();
        for _ in 0..MAX_VISITS {
            let Some((id, offset)) = next.take().or_else(|| pending.pop()) else {
                shape.leaves.sort_unstable();
                shape.leaves.dedup();
                shape.alignment = shape.alignment.min(1 << size.trailing_zeros().min(4));
                return Some(shape);
            };
            match types.bare(id) {
                Type::Aggregate(_) if size > MAX_SIZE && !seen.insert(types.bare_id(id)) => {}
                Type::Aggregate(aggregate) => {
                    for base in &aggregate.bases {
                        pending.push((base.ty, offset.checked_add(base.offset?)?));
                    }
                    for field in aggregate.all_fields() {
                        let at = offset.checked_add(field.bit_offset / 8)?;
                        let unit = types.size(field.ty).filter(|&unit| field.bit_size.is_some() && unit > 0);
                        pending.push((field.ty, unit.map_or(at, |unit| at / unit * unit)));
                    }
                }
                Type::Array(array) if array.is_vector => return None,
                Type::Array(array) => {
                    let stride = types.size(array.element)?.max(1);
                    let whole = types.size(id).unwrap_or(0);
                    let count = if size > MAX_SIZE { 1 } else { whole.min(MAX_SIZE) / stride };
                    pending.extend((0..count).map(|index| (array.element, offset.saturating_add(index * stride))));
                }
                _ => shape.add(id, offset, types, layout)?,
            }
        }
        None
    }

    fn add(&mut self, id: TypeId, offset: u64, types: &TypeTable, layout: &Layout) -> Option<()> {
        let size = types.size(id)?;
        let (class, parts) = match types.bare(id) {
            Type::Primitive(primitive) => match primitive.encoding {
                Encoding::Float => (Class::Float, 1),
                Encoding::Complex => (Class::Float, 2),
                Encoding::ExtendedFloat => (Class::X87, 1),
                Encoding::ExtendedComplex => (Class::X87, 2),
                _ => (Class::Integer, 1),
            },
            _ => (Class::Integer, 1),
        };
        let unit = match types.bare(id) {
            Type::String(_) => 1,
            Type::MemberPointer { .. } => types.pointer_size().into(),
            _ => size / parts,
        };
        let alignment = Extent::of_scalar(unit, layout.architecture, layout.platform).alignment;
        self.alignment = self.alignment.max(alignment);
        self.is_packed |= !offset.is_multiple_of(alignment);
        if self.size <= MAX_SIZE && size > 0 && offset.checked_add(size)? <= self.size {
            self.leaves.extend((0..parts).map(|part| Leaf { offset: offset + part * unit, size: size / parts, class }));
        }
        Some(())
    }

    /// Whether it is one to four floats of one size, and nothing else.
    pub fn is_homogeneous(&self) -> bool {
        let count = self.leaves.len() as u64;
        (1..=4).contains(&count)
            && self.leaves.iter().all(|leaf| leaf.class == Class::Float && leaf.size * count == self.size)
    }

    pub fn has(&self, class: Class) -> bool {
        self.leaves.iter().any(|leaf| leaf.class == class)
    }
}
