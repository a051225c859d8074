//! A list of types in 16 bytes. Most types of a C++ program are signatures, and most of those have few parameters.

use std::ops::{Deref, DerefMut};

use super::TypeId;

const FEW: usize = 3;

#[derive(Clone, Debug)]
pub enum TypeList {
    Few(u8, [TypeId; FEW]),
    #[expect(clippy::box_collection, reason = "a thin pointer keeps the list small")]
    Many(Box<Vec<TypeId>>),
}

impl Default for TypeList {
    fn default() -> Self {
        Self::Few(0, [TypeId::VOID; FEW])
    }
}

impl TypeList {
    #[inline]
    pub fn push(&mut self, id: TypeId) {
        match self {
            Self::Few(count, few) if usize::from(*count) < FEW => {
                few[usize::from(*count)] = id;
                *count += 1;
            }
            Self::Few(_, few) => *self = Self::Many(Box::new([&few[..], &[id]].concat())),
            Self::Many(many) => many.push(id),
        }
    }
}

impl Deref for TypeList {
    type Target = [TypeId];

    #[inline]
    fn deref(&self) -> &[TypeId] {
        match self {
            Self::Few(count, few) => &few[..usize::from(*count)],
            Self::Many(many) => many,
        }
    }
}

impl DerefMut for TypeList {
    #[inline]
    fn deref_mut(&mut self) -> &mut [TypeId] {
        match self {
            Self::Few(count, few) => &mut few[..usize::from(*count)],
            Self::Many(many) => many,
        }
    }
}

impl FromIterator<TypeId> for TypeList {
    fn from_iter<I: IntoIterator<Item = TypeId>>(ids: I) -> Self {
        let mut list = Self::default();
        ids.into_iter().for_each(|id| list.push(id));
        list
    }
}
