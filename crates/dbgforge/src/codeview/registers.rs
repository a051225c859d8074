//! CodeView's register numbers, which depend on the width of the value.

use std::sync::OnceLock;

use crate::target::{Architecture, Register};

/// x86's virtual frame pointer: `$T0` of the frame data.
pub const VIRTUAL_FRAME: u16 = 30006;

pub const X64_INSTRUCTION_POINTER: Register = Register(16);
pub const CV_AMD64_RIP: u16 = 33;

/// The register that holds exactly a value of `size` bytes, or else the next wider one.
pub fn holding(architecture: Architecture, register: Register, size: u64) -> Option<u16> {
    let number = u16::try_from(register.0).ok()?;
    Some(match (architecture, number, size) {
        (Architecture::X86, 0..4, 1) => 1 + number,
        (Architecture::X86, 0..8, 1..=2) => 9 + number,
        (Architecture::X86, 0..8, 3..=4) => 17 + number,
        (Architecture::X86, 21..29, 1..=16) => 154 + number - 21,
        (Architecture::X64, 0..8, 1..=8) => {
            // In the order rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp.
            let names: [u16; 8] = match size {
                1 => [1, 3, 2, 4, 324, 325, 326, 327],
                2 => [9, 11, 10, 12, 15, 16, 14, 13],
                3 | 4 => [17, 19, 18, 20, 23, 24, 22, 21],
                _ => [328, 331, 330, 329, 332, 333, 334, 335],
            };
            names[usize::from(number)]
        }
        (Architecture::X64, 8..=15, 1) => 344 + number - 8,
        (Architecture::X64, 8..=15, 2) => 352 + number - 8,
        (Architecture::X64, 8..=15, 3..=4) => 360 + number - 8,
        (Architecture::X64, 8..=15, 5..=8) => 336 + number - 8,
        (Architecture::X64, 17..25, 1..=16) => 154 + number - 17,
        (Architecture::X64, 25..33, 1..=16) => 252 + number - 25,
        (Architecture::Arm64, 0..31, 1..=4) => 10 + number,
        (Architecture::Arm64, 0..32, 5..=8) => 50 + number,
        (Architecture::Arm64, 64..96, 1..=4) => 100 + number - 64,
        (Architecture::Arm64, 64..96, 5..=8) => 140 + number - 64,
        (Architecture::Arm64, 64..96, 9..=16) => 180 + number - 64,
        _ => return None,
    })
}

/// The register as the base of an address.
pub fn addressing(architecture: Architecture, register: Register) -> Option<u16> {
    if !architecture.is_general(register) {
        return ((architecture, register) == (Architecture::X64, X64_INSTRUCTION_POINTER)).then_some(CV_AMD64_RIP);
    }
    holding(architecture, register, architecture.pointer_size().into())
}

/// The register behind a number, and how many of its bytes the number stands for.
pub fn decode(architecture: Architecture, number: u16) -> Option<(Register, u64)> {
    type Table = Vec<Option<(Register, u64)>>;
    static TABLES: [OnceLock<Table>; 3] = [const { OnceLock::new() }; 3];
    let invert = || {
        let mut table = vec![None; 384];
        for (register, size) in (0..96).flat_map(|register| [1, 2, 4, 8, 16].map(|size| (Register(register), size))) {
            holding(architecture, register, size)
                .into_iter()
                .for_each(|at| table[usize::from(at)] = Some((register, size)));
        }
        table
    };
    let index = |first: u64, from: u16| Register(first + u64::from(number - from));
    let xmm0 = if architecture == Architecture::X86 { 21 } else { 17 };
    // These are read and never written.
    match (architecture, number) {
        (Architecture::X86, 128..136) => Some((index(11, 128), 16)),
        (Architecture::X64, 128..136) => Some((index(33, 128), 16)),
        // The lowest float and double of each vector.
        (Architecture::X86 | Architecture::X64, 162..194) if (number - 162).is_multiple_of(4) => {
            Some((Register(xmm0 + u64::from(number - 162) / 4), 4))
        }
        (Architecture::X86 | Architecture::X64, 194..202) => Some((index(xmm0, 194), 8)),
        (Architecture::X64, 260..292) if number.is_multiple_of(4) => {
            Some((Register(25 + u64::from(number - 260) / 4), 4))
        }
        (Architecture::X64, 292..300) => Some((index(25, 292), 8)),
        (Architecture::X64, 368..384) => Some((index(17, 368), 32)),
        _ => *TABLES.get(architecture as usize)?.get_or_init(invert).get(usize::from(number))?,
    }
}
