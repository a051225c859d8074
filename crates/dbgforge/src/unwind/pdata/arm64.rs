//! ARM64's `.xdata` records, and the descriptions that are packed into `.pdata`. Each unwind code stands for one instruction.

use super::{Changes, Data, State};
use crate::model::{FrameBase, Range, SavedRegister};
use crate::support::bytes::u32_at;
use crate::support::fields::{Fields, words};
use crate::target::Register;
use crate::unwind::arm64::operation::{D0, FP, LR, NOP, Operation, allocate, push, save};

const SP: Register = Register(31);
/// A prologue saves each register once at most, mostly in pairs.
const MAX_OPERATIONS: usize = 64;

/// The operations from some unwind code to the next `end`: the last instruction of a prologue first.
#[derive(Clone, Default)]
struct Sequence {
    operations: Vec<Operation>,
    /// How many of them stand for instructions here. The others come after `end_c`, and belong to the parent's prologue.
    own: usize,
    /// Whether it ends in `end`, which in an epilogue stands for the return.
    returns: bool,
}

pub fn function_length(word: u32, data: &Data) -> Option<u64> {
    let instructions = match word & 3 {
        0 => u32_at(data.at(word)?, 0)? & 0x3_ffff,
        1 | 2 => word >> 2 & 0x7ff,
        _ => return None,
    };
    Some(4 * u64::from(instructions))
}

/// `None` for a code that no rule can express, as those of a trap's frame or of scalable vectors.
fn decode(codes: &[u8]) -> Option<Sequence> {
    let mut codes = Fields(codes);
    let mut operations = Vec::new();
    let mut own = None;
    while operations.len() < MAX_OPERATIONS {
        let code = u32::from(codes.u8()?);
        let wide = if (0xc0..0xe0).contains(&code) { code << 8 | u32::from(codes.u8()?) } else { 0 };
        let offset = 8 * (wide & 0x3f);
        let short_offset = 8 * (wide & 0x1f);
        let general = 19 + u64::from(wide >> 6 & 15);
        let float = D0 + 8 + u64::from(wide >> 6 & 7);
        operations.push(match code {
            0x00..0x20 => allocate(16 * code),                                          // alloc_s
            0x20..0x40 => push(19, Some(20), 8 * (code & 0x1f)),                        // save_r19r20_x
            0x40..0x80 => save(FP, Some(LR), 8 * (code & 0x3f)),                        // save_fplr
            0x80..0xc0 => push(FP, Some(LR), 8 * (code & 0x3f) + 8),                    // save_fplr_x
            0xc0..0xc8 => allocate(16 * (wide & 0x7ff)),                                // alloc_m
            0xc8..0xcc => save(general, Some(general + 1), offset),                     // save_regp
            0xcc..0xd0 => push(general, Some(general + 1), offset + 8),                 // save_regp_x
            0xd0..0xd4 => save(general, None, offset),                                  // save_reg
            0xd4..0xd6 => push(19 + u64::from(wide >> 5 & 15), None, short_offset + 8), // save_reg_x
            0xd6..0xd8 => save(19 + 2 * u64::from(wide >> 6 & 7), Some(LR), offset),    // save_lrpair
            0xd8..0xda => save(float, Some(float + 1), offset),                         // save_fregp
            0xda..0xdc => push(float, Some(float + 1), offset + 8),                     // save_fregp_x
            0xdc..0xde => save(float, None, offset),                                    // save_freg
            0xde => push(D0 + 8 + u64::from(wide >> 5 & 7), None, short_offset + 8),    // save_freg_x
            0xe0 => {
                // alloc_l
                let [high, middle, low] = codes.array()?;
                allocate(16 * u32::from_be_bytes([0, high, middle, low]))
            }
            0xe1 => Operation::SetFramePointer(0), // set_fp
            0xe2 => Operation::SetFramePointer(8 * u32::from(codes.u8()?)), // add_fp
            0xe3 | 0xfc => NOP,                    // nop, pac_sign_lr
            0xe4 => return Some(Sequence { own: own.unwrap_or(operations.len()), returns: own.is_none(), operations }), // end
            0xe5 => {
                // end_c
                own.get_or_insert(operations.len());
                continue;
            }
            0xe6 => Operation::SaveNext,
            0xe7 => save_any_register(codes.array()?)?,
            _ => return None,
        });
    }
    None
}

/// `save_any_reg`. Of a pair of whole vectors, only the first is listed.
fn save_any_register([register, place]: [u8; 2]) -> Option<Operation> {
    let is_pair = register & 0x40 != 0;
    let lowers = register & 0x20 != 0;
    let number = u64::from(register & 0x1f);
    let is_vector = place >> 6 == 2;
    let first = match place >> 6 {
        _ if register & 0x80 != 0 => return None,
        0 => number,
        1 | 2 => D0 + number,
        _ => return None,
    };
    let second = (is_pair && !is_vector).then_some(first + 1);
    let units = u32::from(place & 0x3f);
    Some(match lowers {
        true => push(first, second, 16 * (units + 1)),
        false => save(first, second, if is_pair || is_vector { 16 * units } else { 8 * units }),
    })
}

/// The state once these have run, the last of them first.
fn state_after(operations: &[Operation]) -> Option<State> {
    let mut depth = 0i64;
    let mut pointer = None;
    let mut saved = Vec::new();
    // The offset and the second register of the last pair.
    let mut last_pair = None;
    for &operation in operations.iter().rev() {
        let (offset, registers) = match operation {
            Operation::SetFramePointer(above) => {
                pointer = Some(FrameBase::Offset(Register(FP), depth - i64::from(above)));
                continue;
            }
            Operation::Store { lowers_by, offset, first, second } => {
                depth += i64::from(lowers_by);
                (offset, [first, second])
            }
            Operation::SaveNext => {
                let (offset, register) = last_pair?;
                let first = if register == 28 { D0 + 8 } else { register + 1 };
                (offset + 16, [Some(first), Some(first + 1)])
            }
        };
        last_pair = registers[1].map(|second| (offset, second));
        for (register, slot) in registers.into_iter().flatten().zip([0, 8]) {
            let is_register = register <= LR || (D0..D0 + 32).contains(&register);
            if !is_register || saved.iter().any(|known: &SavedRegister| known.register.0 == register) {
                return None;
            }
            let offset = i64::from(offset) + slot - depth;
            saved.push(SavedRegister { register: Register(register), relative_to: None, offset });
        }
    }
    Some(State { base: pointer.unwrap_or(FrameBase::Offset(SP, depth)), saved })
}

struct Description {
    prologue: Sequence,
    /// Each with the offset of its first instruction; without one, it ends the function.
    epilogues: Vec<(Option<u64>, Sequence)>,
}

fn read_record(bytes: &[u8], extent: Range) -> Option<Description> {
    let mut fields = Fields(bytes);
    let header = fields.u32()?;
    if header >> 18 & 3 != 0 {
        return None;
    }
    let mut epilogue_count = header >> 22 & 0x1f;
    let mut code_words = header >> 27;
    if epilogue_count == 0 && code_words == 0 {
        let extension = fields.u32()?;
        epilogue_count = extension & 0xffff;
        code_words = extension >> 16 & 0xff;
    }
    // Then the count is the index of the one epilogue's first code.
    let has_packed_epilogue = header >> 21 & 1 != 0;
    let scopes = fields.bytes(if has_packed_epilogue { 0 } else { 4 * epilogue_count as usize })?;
    let codes = fields.bytes(4 * code_words as usize)?;
    let mut epilogues = Vec::new();
    if has_packed_epilogue {
        epilogues.push((None, decode(codes.get(epilogue_count as usize..)?)?));
    } else if u64::from(epilogue_count) > extent.len() / 4 {
        return None;
    }
    for scope in words(scopes) {
        epilogues.push((Some(4 * u64::from(scope & 0x3_ffff)), decode(codes.get(scope as usize >> 22..)?)?));
    }
    Some(Description { prologue: decode(codes)?, epilogues })
}

/// The canonical prologue that a packed word stands for, and the epilogue that mirrors it.
fn unpack(word: u32) -> Option<Description> {
    let floats = match word >> 13 & 7 {
        0 => 0,
        count => count + 1,
    };
    let integers = word >> 16 & 15;
    let homes_parameters = word >> 20 & 1 != 0;
    let chaining = word >> 21 & 3;
    let saves_lr_alone = chaining == 1;
    let integer_size = 8 * (integers + u32::from(saves_lr_alone));
    let saved_size = (integer_size + 8 * floats + 64 * u32::from(homes_parameters)).next_multiple_of(16);
    let local_size = (16 * (word >> 23)).checked_sub(saved_size)?;
    // No store of a kept register would then allocate the homes, and tools disagree on what does.
    if integers > 10 || (homes_parameters && integer_size + floats == 0) {
        return None;
    }

    // Each with whether the epilogue has it too.
    let mut prologue = Vec::new();
    if chaining == 2 {
        prologue.push((NOP, true));
    }
    let general: Vec<u64> = (19..19 + u64::from(integers)).chain(saves_lr_alone.then_some(LR)).collect();
    let vector: Vec<u64> = (D0 + 8..D0 + 8 + u64::from(floats)).collect();
    let mut offset = 0;
    for pair in general.chunks(2).chain(vector.chunks(2)) {
        let second = pair.get(1).copied();
        match (offset, second) {
            // No code stands for a pair with `lr` that also lowers the stack pointer.
            (0, Some(LR)) => prologue.extend([(allocate(saved_size), true), (save(pair[0], second, 0), true)]),
            (0, _) => prologue.push((push(pair[0], second, saved_size), true)),
            _ => prologue.push((save(pair[0], second, offset), true)),
        }
        offset += 8 * pair.len() as u32;
    }
    if homes_parameters {
        prologue.extend([(NOP, false); 4]);
    }
    let has_frame_record = chaining >= 2;
    if has_frame_record && local_size == 0 {
        return None;
    }
    if has_frame_record && local_size <= 512 {
        prologue.push((push(FP, Some(LR), local_size), true));
    } else {
        let first = local_size.min(4080);
        prologue
            .extend([first, local_size - first].into_iter().filter(|&size| size > 0).map(|it| (allocate(it), true)));
        if has_frame_record {
            prologue.push((save(FP, Some(LR), 0), true));
        }
    }
    if has_frame_record {
        prologue.push((Operation::SetFramePointer(0), false));
    }

    let sequence = |operations: Vec<Operation>| Sequence { own: operations.len(), operations, returns: true };
    let epilogue = sequence(prologue.iter().rev().filter(|it| it.1).map(|it| it.0).collect());
    let prologue = sequence(prologue.iter().rev().map(|it| it.0).collect());
    match word & 3 {
        1 => Some(Description { prologue, epilogues: vec![(None, epilogue)] }),
        // A part of a function, with neither.
        2 => Some(Description { prologue: Sequence { own: 0, ..prologue }, epilogues: Vec::new() }),
        _ => None,
    }
}

/// Those of the prologue and of the epilogue that a packed word stands for, in the order of their codes.
pub fn packed_operations(word: u32) -> Option<(Vec<Operation>, Vec<Operation>)> {
    let Description { prologue, mut epilogues } = unpack(word)?;
    Some((prologue.operations, epilogues.pop()?.1.operations))
}

pub fn changes(extent: Range, word: u32, data: &Data) -> Option<Changes> {
    let Description { prologue, mut epilogues } =
        if word & 3 == 0 { read_record(data.at(word)?, extent) } else { unpack(word) }?;
    let mut changes = Vec::new();
    for done in 0..=prologue.own {
        changes.push((extent.start.plus(4 * done as u64), state_after(&prologue.operations[prologue.own - done..])));
    }
    epilogues.sort_by_key(|epilogue| epilogue.0);
    let mut last_end = extent.start;
    for (offset, epilogue) in epilogues {
        let length = epilogue.own + usize::from(epilogue.returns);
        let start = extent.start.plus(offset.or(extent.len().checked_sub(4 * length as u64))?);
        let end = start.plus(4 * length as u64);
        if start < last_end || end > extent.end {
            return None;
        }
        last_end = end;
        for done in 0..length {
            changes.push((start.plus(4 * done as u64), state_after(&epilogue.operations[done..])));
        }
        changes.push((end, state_after(&prologue.operations)));
    }
    Some(changes)
}
