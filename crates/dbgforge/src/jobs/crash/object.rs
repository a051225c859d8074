//! A value of the program: its type, and where its bytes are.

use super::dump::{Memory, number_of};
use crate::model::{Type, TypeId, TypeTable};

#[derive(Clone)]
pub enum Storage {
    Memory(u64),
    /// From registers, constants and pieces, each byte as far as it is known.
    Held(Vec<Option<u8>>),
}

impl Storage {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::Held(bytes.iter().copied().map(Some).collect())
    }

    pub fn plus(&self, offset: u64) -> Self {
        match self {
            Self::Memory(address) => Self::Memory(address.wrapping_add(offset)),
            Self::Held(bytes) => {
                Self::Held(bytes.iter().skip(offset.try_into().unwrap_or(usize::MAX)).copied().collect())
            }
        }
    }

    /// As many of the first `count` bytes as are known.
    pub fn bytes(&self, count: usize, memory: &Memory) -> Vec<u8> {
        match self {
            Self::Memory(address) => memory.bytes_from(*address, count),
            Self::Held(bytes) => bytes.iter().take(count).map_while(|byte| *byte).collect(),
        }
    }

    /// The unsigned number in the first bytes.
    pub fn number(&self, size: u64, memory: &Memory) -> Option<u128> {
        let bytes = self.bytes(size.min(16) as usize, memory);
        (size > 0 && bytes.len() as u64 == size).then(|| number_of(&bytes))
    }
}

#[derive(Clone)]
pub struct Object {
    pub ty: TypeId,
    pub storage: Storage,
}

impl Object {
    pub fn at(address: u64, ty: TypeId) -> Self {
        Self { ty, storage: Storage::Memory(address) }
    }

    pub fn part(&self, offset: u64, ty: TypeId) -> Self {
        Self { ty, storage: self.storage.plus(offset) }
    }

    /// The nearest member of this name, in the object or in its members and bases.
    pub fn find(&self, name: &str, types: &TypeTable) -> Option<Self> {
        const MAX_VISITED: usize = 200;
        let mut pending = std::collections::VecDeque::from([(self.ty, 0u64)]);
        for _ in 0..MAX_VISITED {
            let (ty, start) = pending.pop_front()?;
            let Type::Aggregate(class) = types.bare(ty) else { continue };
            let fields = class.fields.iter().take(MAX_VISITED).map(|it| (it, start.wrapping_add(it.bit_offset / 8)));
            if let Some((field, offset)) = fields.clone().find(|(field, _)| field.name == name) {
                return Some(self.part(offset, field.ty));
            }
            pending.extend(
                class
                    .bases
                    .iter()
                    .take(MAX_VISITED)
                    .filter_map(|base| Some((base.ty, start.wrapping_add(base.offset?)))),
            );
            pending.extend(fields.map(|(field, offset)| (field.ty, offset)));
        }
        None
    }
}
