//! Decodes what an instruction does to the stack pointer, the registers and the flow of control.

use super::operation::{D0, LR};

/// As a base or a destination. Elsewhere the number means the zero register.
pub const SP: u64 = 31;

pub enum Instruction {
    /// Changes at most these registers.
    Writes([Option<u64>; 2]),
    /// `add` or `sub` with an immediate, in 64 bits.
    Add {
        to: u64,
        from: u64,
        amount: i64,
    },
    /// `movz`, or `movk` with the mask of the bits that stay.
    Move {
        to: u64,
        kept: u64,
        value: u64,
    },
    /// `sub sp, sp, x15, lsl #4`, behind a call that probes the stack.
    AllocateProbed,
    Transfer(Transfer),
    /// Each has a distance in instructions.
    Branch(i64),
    ConditionalBranch(i64),
    /// One through a register has the distance 0.
    Call(i64),
    IndirectBranch,
    Return,
    /// Goes on if a debugger steps past it, but a compiler also puts one where nothing follows.
    Trap,
    /// A `nop`, or zeros.
    Padding,
    Unknown(&'static str),
}

/// A load or a store at an immediate offset.
pub struct Transfer {
    pub is_load: bool,
    /// `None` is the zero register.
    pub registers: [Option<u64>; 2],
    pub is_pair: bool,
    /// The bytes of each.
    pub size: i64,
    pub base: u64,
    pub offset: i64,
    /// What is added to the base.
    pub writeback: i64,
}

fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

fn signed(word: u32, low: u32, count: u32) -> i64 {
    ((word << (32 - low - count)) as i32 >> (32 - count)).into()
}

/// The general register in a field where 31 is the zero register.
fn general(word: u32, low: u32) -> Option<u64> {
    Some(bits(word, low, 5).into()).filter(|&number| number != SP)
}

fn vector(word: u32, low: u32) -> Option<u64> {
    Some(D0 + u64::from(bits(word, low, 5)))
}

fn writes(register: Option<u64>) -> Instruction {
    Instruction::Writes([register, None])
}

pub fn decode(word: u32) -> Instruction {
    match bits(word, 25, 4) {
        _ if word == 0 || word == 0xd503_201f => Instruction::Padding,
        0b0000 if word >> 16 == 0 => Instruction::Trap,
        0b1000 | 0b1001 => with_immediate(word),
        0b1010 | 0b1011 => control(word),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => memory(word),
        0b0101 | 0b1101 if word == 0xcb2f_73ff => Instruction::AllocateProbed,
        // `add` and `sub` with an extended register, without flags
        0b0101 | 0b1101 if word & 0x3f20_0000 == 0x0b20_0000 => writes(Some(bits(word, 0, 5).into())),
        // `irg`, `addpt` and `subpt`
        0b1101 if word & 0xffe0_fc00 == 0x9ac0_1000 || word & 0xbfe0_e000 == 0x9a00_2000 => {
            writes(Some(bits(word, 0, 5).into()))
        }
        0b0101 | 0b1101 => writes(general(word, 0)),
        0b0111 | 0b1111 => floating_point(word),
        _ => Instruction::Unknown("an instruction for scalable vectors or matrices is not followed"),
    }
}

fn with_immediate(word: u32) -> Instruction {
    let to = bits(word, 0, 5).into();
    let (is_wide, operation) = (word >> 31 == 1, bits(word, 29, 2));
    match bits(word, 23, 3) {
        0b010 if is_wide && operation & 1 == 0 => {
            let amount = i64::from(bits(word, 10, 12)) << (12 * bits(word, 22, 1));
            Instruction::Add {
                to,
                from: bits(word, 5, 5).into(),
                amount: if operation == 0 { amount } else { -amount },
            }
        }
        // Those that set no flags may write the stack pointer.
        0b010 | 0b011 if operation & 1 == 0 => writes(Some(to)),
        0b100 if operation != 0b11 => writes(Some(to)),
        0b101 if operation >= 0b10 && to != SP => {
            let shift = 16 * bits(word, 21, 2);
            let kept = if operation == 0b11 { !(0xffff << shift) } else { 0 };
            Instruction::Move { to, kept, value: u64::from(bits(word, 5, 16)) << shift }
        }
        _ => writes(general(word, 0)),
    }
}

fn control(word: u32) -> Instruction {
    let is = |mask: u32, value: u32| word & mask == value;
    match word {
        _ if is(0xfc00_0000, 0x1400_0000) => Instruction::Branch(signed(word, 0, 26)),
        _ if is(0xfc00_0000, 0x9400_0000) => Instruction::Call(signed(word, 0, 26)),
        _ if is(0xffff_fc1f, 0xd63f_0000) => Instruction::Call(0),
        // b.cond, cbz and cbnz, tbz and tbnz
        _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
            Instruction::ConditionalBranch(signed(word, 5, 19))
        }
        _ if is(0x7e00_0000, 0x3600_0000) => Instruction::ConditionalBranch(signed(word, 5, 14)),
        _ if is(0xffff_fc1f, 0xd61f_0000) => Instruction::IndirectBranch,
        _ if is(0xffff_fc1f, 0xd65f_0000) && bits(word, 5, 5) == LR as u32 => Instruction::Return,
        _ if is(0xffe0_001f, 0xd420_0000) => Instruction::Trap,
        // paciaz to autibsp
        _ if is(0xffff_ff1f, 0xd503_231f) => Instruction::Unknown("it signs its return address"),
        // mrs and sysl
        _ if is(0xffe0_0000, 0xd520_0000) => writes(general(word, 0)),
        _ if is(0xfe00_0000, 0xd400_0000) => writes(None),
        _ => Instruction::Unknown("a branch of this kind is not followed"),
    }
}

fn memory(word: u32) -> Instruction {
    let is_vector = bits(word, 26, 1) == 1;
    let register = |low| if is_vector { vector(word, low) } else { general(word, low) };
    let base = bits(word, 5, 5).into();
    let (size, operation) = (word >> 30, bits(word, 22, 2));
    let is_bit_22_set = operation & 1 == 1;
    // The two bits of `mode` are 1 for an index that is added afterwards, and 3 for one that is added before.
    let transfer = |is_load, registers, size, index: i64, mode: u32| {
        let (offset, writeback) = (if mode == 1 { 0 } else { index }, if mode & 1 == 1 { index } else { 0 });
        Instruction::Transfer(Transfer {
            is_load,
            registers,
            is_pair: bits(word, 28, 1) == 0,
            size,
            base,
            offset,
            writeback,
        })
    };
    match bits(word, 28, 2) {
        0b00 if is_vector => structures(word),
        // Exclusive and ordered accesses, and compare and swap. A register that they do not use is 31.
        0b00 if bits(word, 21, 1) == 1 && (bits(word, 23, 1) == 1 || size < 2) => {
            let compared = general(word, 16);
            Instruction::Writes([compared, compared.filter(|_| bits(word, 23, 1) == 0).map(|first| first + 1)])
        }
        0b00 if is_bit_22_set => Instruction::Writes([general(word, 0), general(word, 10)]),
        0b00 => writes(general(word, 16)),
        // A literal, and `ldapur` with `stlur`
        0b01 if bits(word, 24, 1) == 0 => writes(register(0).filter(|_| size != 3)),
        0b01 if bits(word, 21, 1) == 0 && bits(word, 10, 2) == 0 => writes(register(0).filter(|_| operation != 0)),
        0b01 => Instruction::Unknown("an instruction for tags or for copying memory is not followed"),
        0b10 if !is_vector && size == 1 && !is_bit_22_set => Instruction::Unknown("a store of tags is not followed"),
        0b10 => {
            let bytes = if is_vector { 4 << size } else { 4 << (size / 2) };
            transfer(is_bit_22_set, [register(0), register(10)], bytes, signed(word, 15, 7) * bytes, bits(word, 23, 2))
        }
        _ => {
            let is_prefetch = !is_vector && (size, operation) == (3, 2);
            let is_load = if is_vector { is_bit_22_set } else { operation != 0 };
            let bytes = if is_vector && operation >= 2 { 16 } else { 1 << size };
            let registers = [register(0).filter(|_| !is_prefetch), None];
            match (bits(word, 24, 1), bits(word, 21, 1), bits(word, 10, 2)) {
                (1, ..) => transfer(is_load, registers, bytes, i64::from(bits(word, 10, 12)) * bytes, 0),
                (_, 0, mode) => transfer(is_load, registers, bytes, signed(word, 12, 9), mode),
                // An atomic operation, and an offset in a register
                (_, _, 0) => writes(register(0)),
                (_, _, 2) => writes(registers[0].filter(|_| is_load)),
                _ => Instruction::Unknown("a load through a signed pointer is not followed"),
            }
        }
    }
}

/// `ld1` to `st4`, which take up to four registers in a row.
fn structures(word: u32) -> Instruction {
    let count = match (bits(word, 24, 1), bits(word, 12, 4)) {
        (1, opcode) => (opcode & 2 | bits(word, 21, 1)) + 1,
        (_, 0b0111) => 1,
        (_, 0b1000 | 0b1010) => 2,
        (_, 0b0100 | 0b0110) => 3,
        _ => 4,
    };
    // One of the kept ones stands for all: each of them is saved, or the function has broken the convention.
    let loaded = (0..count).map(|index| D0 + u64::from((bits(word, 0, 5) + index) % 32));
    let kept = loaded.filter(|_| bits(word, 22, 1) == 1).find(|register| (D0 + 8..D0 + 16).contains(register));
    Instruction::Writes([kept, (bits(word, 23, 1) == 1).then_some(bits(word, 5, 5).into())])
}

fn floating_point(word: u32) -> Instruction {
    let is = |mask: u32, value: u32| word & mask == value;
    let is_conversion = is(0x5f20_fc00, 0x1e20_0000) || is(0x5f20_0000, 0x1e00_0000);
    match word {
        // fcmp and fccmp
        _ if is(0x5f20_3c00, 0x1e20_2000) || is(0x5f20_0c00, 0x1e20_0400) => writes(None),
        // All but scvtf, ucvtf and the fmov into a vector; then smov and umov
        _ if is_conversion && !matches!(bits(word, 16, 3), 2 | 3 | 7) => writes(general(word, 0)),
        _ if is(0xbfe0_ec00, 0x0e00_2c00) => writes(general(word, 0)),
        _ => writes(vector(word, 0)),
    }
}
