//! Writes an entry's unwind codes, or the word that stands for them.

use super::entries::Description;
use super::operation::{D0, FP, LR, Operation};
use crate::support::bytes::Put;
use crate::unwind::pdata::packed_operations;

const END: u8 = 0xe4;
/// The codes behind it are carried out too, but stand for no instruction of this entry.
const END_CHAINED: u8 = 0xe5;
const NOP: u8 = 0xe3;

pub enum Encoded {
    /// The second word of the entry in `.pdata`.
    Packed(u32),
    /// A record for `.xdata`.
    Record(Vec<u8>),
}

/// A size in units, if that has room in some bits.
fn field(bytes: u32, unit: u32, bits: u32) -> Option<u32> {
    Some(bytes / unit).filter(|units| bytes.is_multiple_of(unit) && units >> bits == 0)
}

fn allocation(size: u32) -> Option<u32> {
    Some(match field(size, 16, 24)? {
        0 => NOP.into(),
        units @ ..0x20 => units,           // alloc_s
        units @ ..0x800 => 0xc000 | units, // alloc_m
        units => 0xe000_0000 | units,      // alloc_l
    })
}

/// A store that lowers the stack pointer by `size` first.
fn push(first: u64, second: Option<u64>, size: u32) -> Option<u32> {
    let units = |bits| field(size.checked_sub(8)?, 8, bits).filter(|_| size.is_multiple_of(16));
    let (general, float) = (first.wrapping_sub(19) as u32, first.wrapping_sub(D0 + 8) as u32);
    Some(match (first, second) {
        (19, Some(20)) if size < 256 && size.is_multiple_of(16) => 0x20 | (size / 8), // save_r19r20_x
        (FP, Some(LR)) => 0x80 | units(6)?,                                           // save_fplr_x
        (_, Some(second)) if second != first + 1 => return None,
        (..FP, Some(_)) => 0xcc00 | general << 6 | units(6)?, // save_regp_x
        (..=LR, None) => 0xd400 | general << 5 | units(5)?,   // save_reg_x
        (_, Some(_)) => 0xda00 | float << 6 | units(6)?,      // save_fregp_x
        (_, None) => 0xde00 | float << 5 | units(5)?,         // save_freg_x
    })
}

fn save(first: u64, second: Option<u64>, offset: u32) -> Option<u32> {
    let units = field(offset, 8, 6)?;
    let (general, float) = (first.wrapping_sub(19) as u32, first.wrapping_sub(D0 + 8) as u32);
    Some(match (first, second) {
        (FP, Some(LR)) => 0x40 | units, // save_fplr
        (..FP, Some(LR)) if general.is_multiple_of(2) => 0xd600 | (general / 2) << 6 | units, // save_lrpair
        (_, Some(second)) if second != first + 1 => return None,
        (..FP, Some(_)) => 0xc800 | general << 6 | units, // save_regp
        (..=LR, None) => 0xd000 | general << 6 | units,   // save_reg
        (_, Some(_)) => 0xd800 | float << 6 | units,      // save_fregp
        (_, None) => 0xdc00 | float << 6 | units,         // save_freg
    })
}

/// Its bytes are those of the number, from the highest that is not zero. Only kept registers are saved.
fn code(operation: Operation) -> Option<u32> {
    match operation {
        Operation::Store { lowers_by, first: None, .. } => allocation(lowers_by),
        Operation::Store { lowers_by: 0, offset, first: Some(first), second } => save(first, second, offset),
        Operation::Store { lowers_by, first: Some(first), second, .. } => push(first, second, lowers_by),
        Operation::SetFramePointer(0) => Some(0xe1), // set_fp
        Operation::SetFramePointer(above) => Some(0xe200 | field(above, 8, 8)?), // add_fp
        Operation::SaveNext => None,
    }
}

pub fn is_encodable(operation: Operation) -> bool {
    code(operation).is_some()
}

fn put_codes(operations: &[Operation], out: &mut Vec<u8>) -> Option<()> {
    for &operation in operations {
        let code = code(operation)?;
        out.bytes(&code.to_be_bytes()[code.leading_zeros() as usize / 8..]);
    }
    Some(())
}

/// Only a record can name a handler.
pub fn encode(description: &Description, has_handler: bool) -> Option<Encoded> {
    let word = if has_handler { None } else { packed(description) };
    word.map(Encoded::Packed).or_else(|| record(description, has_handler).map(Encoded::Record))
}

/// The operations of its one epilogue, if that ends the entry.
fn final_epilogue(description: &Description) -> Option<&[Operation]> {
    match &description.epilogues[..] {
        [(start, operations)] if start + operations.len() + 1 == description.length => Some(operations),
        _ => None,
    }
}

/// Guesses the word from the registers and the size, and takes it if it stands for the same operations.
fn packed(description: &Description) -> Option<u32> {
    let epilogue = final_epilogue(description).filter(|_| description.earlier.is_empty())?;
    let (mut integers, mut floats, mut size) = (0u32, 0u32, 0u32);
    for &operation in &description.prologue {
        let Operation::Store { lowers_by, first, second, .. } = operation else { continue };
        size = size.checked_add(lowers_by)?;
        integers += first.into_iter().chain(second).filter(|&register| register < FP).count() as u32;
        floats += first.into_iter().chain(second).filter(|&register| register > LR).count() as u32;
    }
    let length = field(description.length as u32, 1, 11)?;
    let word = 1 | length << 2 | floats.saturating_sub(1) << 13 | integers << 16 | field(size, 16, 9)? << 23;
    let is_same =
        |word: &u32| packed_operations(*word).is_some_and(|it| it.0 == description.prologue && it.1 == epilogue);
    // Without `lr`, with it, or with a frame record. Older versions of Windows misread `lr` in a pair with `x19`.
    let chainings = [0, 1, 3].into_iter().filter(|&chaining| (chaining, integers) != (1, 1));
    chainings.map(|chaining| word | chaining << 21).find(is_same)
}

fn record(description: &Description, has_handler: bool) -> Option<Vec<u8>> {
    let Description { length, prologue, earlier, epilogues } = description;
    let mut codes = Vec::new();
    // Each sequence that ends in `end`, with the index of its first byte.
    let mut known: Vec<(&[Operation], usize)> = Vec::new();
    for index in 0..prologue.len() {
        known.extend(earlier.is_empty().then_some((&prologue[index..], codes.len())));
        put_codes(&prologue[index..=index], &mut codes)?;
    }
    codes.extend((!earlier.is_empty()).then_some(END_CHAINED));
    put_codes(earlier, &mut codes)?;
    codes.push(END);
    let mut scopes = Vec::new();
    for (start, operations) in epilogues {
        if known.iter().all(|sequence| sequence.0 != operations) {
            known.push((operations, codes.len()));
            put_codes(operations, &mut codes)?;
            codes.push(END);
        }
        let index = known.iter().find(|sequence| sequence.0 == operations)?.1;
        scopes.push(*start as u32 | field(index as u32, 1, 10)? << 22);
    }
    codes.resize(codes.len().next_multiple_of(4), NOP);
    let words = field(codes.len() as u32, 4, 8)?;
    // The header then has the index of the epilogue's first code in the place of their number.
    let is_in_header = final_epilogue(description).is_some() && scopes[0] >> 22 < 32 && words < 32;
    let count = if is_in_header { scopes.remove(0) >> 22 } else { scopes.len() as u32 };
    let header = *length as u32 | u32::from(has_handler) << 20 | u32::from(is_in_header) << 21;
    let mut out = Vec::new();
    if count < 32 && words < 32 {
        out.u32(header | count << 22 | words << 27);
    } else {
        out.u32(header).u32(count | words << 16);
    }
    out.extend(scopes.into_iter().flat_map(u32::to_le_bytes).chain(codes));
    Some(out)
}
