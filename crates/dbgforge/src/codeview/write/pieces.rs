//! Chooses the pieces of a value that WinDbg shows correctly.
//!
//! WinDbg finds a member by the piece at its offset. A member without one is not always missing:
//! it gets the register of the nearest structure around it that has a piece, or the memory beside a
//! spilled piece. And each member of a structure that is all in one register gets the low bits.

use smallvec::SmallVec;

use crate::model::{Encoding, Location, Piece, Type, TypeId, TypeTable};

/// Compilers split only small values. It also keeps offsets within the record's 12 bits.
const MAX_SIZE: u64 = 128;
const MAX_MEMBERS: usize = 256;

/// A member that is a number or a pointer.
#[derive(Clone, Copy)]
pub struct Scalar {
    offset: u32,
    size: u32,
    /// A bit for the offset of each structure or array around it, except the value itself.
    enclosing: u128,
    /// An index counts from the array's start, whatever pieces there are.
    is_indexed: bool,
}

/// `None` for a type that cannot be shown from registers at all.
pub fn scalars(ty: TypeId, types: &TypeTable) -> Option<Vec<Scalar>> {
    types.size(ty).filter(|&size| size <= MAX_SIZE)?;
    let mut found = Vec::new();
    let mut pending = vec![(ty, 0u64, 0u128, false)];
    for visited in 0..MAX_MEMBERS {
        let Some((ty, offset, enclosing, is_indexed)) = pending.pop() else { return Some(found) };
        let size = types.size(ty).filter(|&size| offset.saturating_add(size) <= MAX_SIZE)?;
        if size == 0 {
            continue;
        }
        let inner = if visited == 0 { 0 } else { enclosing | 1 << offset };
        let has_elements = matches!(types.bare(ty), Type::Array(array) if types.size(array.element) != Some(size));
        let mut add = |ty, at: u64| pending.push((ty, offset.saturating_add(at), inner, is_indexed || has_elements));
        match types.bare(ty) {
            Type::Aggregate(aggregate) => {
                aggregate.bases.iter().try_for_each(|base| base.offset.map(|at| add(base.ty, at)))?;
                aggregate
                    .all_fields()
                    .try_for_each(|field| field.bit_size.is_none().then(|| add(field.ty, field.bit_offset / 8)))?;
            }
            Type::Array(array) => {
                (0..size).step_by(types.size(array.element)? as usize).for_each(|at| add(array.element, at))
            }
            Type::Primitive(primitive)
                if primitive.encoding == Encoding::Complex || (size == 16 && types.is_signed(ty).is_some()) =>
            {
                found.extend([0, size / 2].map(|at| Scalar {
                    offset: (offset + at) as u32,
                    size: size as u32 / 2,
                    enclosing: inner,
                    is_indexed,
                }));
            }
            _ if size > 8 => return None,
            _ => found.push(Scalar { offset: offset as u32, size: size as u32, enclosing, is_indexed }),
        }
    }
    None
}

/// Whether the value may be named as lying in one register.
pub fn fits_register(scalars: &[Scalar]) -> bool {
    scalars.iter().all(|scalar| scalar.offset == 0)
}

/// One piece for each offset at which the debugger will show the right thing.
pub fn choose(scalars: &[Scalar], pieces: &[Piece]) -> SmallVec<[Piece; 4]> {
    let mut chosen: SmallVec<[Piece; 4]> = SmallVec::new();
    for scalar in scalars.iter().filter(|scalar| !scalar.is_indexed) {
        if chosen.iter().all(|piece| piece.offset != scalar.offset) {
            // The members of a union share their piece.
            let size = scalars
                .iter()
                .filter(|other| other.offset == scalar.offset)
                .fold(0, |size, other| other.size.max(size));
            chosen.extend(pieces.iter().find_map(|piece| part_of(piece, scalar.offset, size)));
        }
    }
    loop {
        let missing = scalars.iter().filter(|scalar| chosen.iter().all(|piece| piece.offset != scalar.offset));
        let Some(misleading) = missing.map(|scalar| scalar.enclosing).reduce(|all, enclosing| all | enclosing) else {
            return chosen;
        };
        let count = chosen.len();
        chosen.retain(|piece| matches!(piece.location, Location::Register(_)) && misleading >> piece.offset & 1 == 0);
        if chosen.len() == count {
            return chosen;
        }
    }
}

fn part_of(piece: &Piece, offset: u32, size: u32) -> Option<Piece> {
    let inside = offset.checked_sub(piece.offset).filter(|inside| inside + size <= piece.size)?;
    let location = match piece.location {
        Location::Register(register) if inside == 0 => Location::Register(register),
        Location::Memory(address) => Location::Memory(address.shifted(inside.into())?),
        _ => return None,
    };
    Some(Piece { offset, size, location })
}
