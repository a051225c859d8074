//! Architectures and their registers.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86,
    X64,
    Arm64,
}

/// Decides how thread-locals are found, and which code needs an unwind entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Windows,
    SystemV,
    Apple,
}

/// A register, by the number that the architecture's ABI gives it for debugging.
/// It has 64 bits because PTX packs a register's name into the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register(pub u64);

/// Registers that have a prefix and a number: the prefix, its numbers, and the first one's register.
type Bank = (&'static str, std::ops::Range<u64>, u64);

impl Architecture {
    pub fn pointer_size(self) -> u8 {
        match self {
            Self::X86 => 4,
            Self::X64 | Self::Arm64 => 8,
        }
    }

    pub fn stack_pointer(self) -> Register {
        Register(match self {
            Self::X86 => 4,
            Self::X64 => 7,
            Self::Arm64 => 31,
        })
    }

    /// Whether the register holds integers and addresses.
    pub fn is_general(self, register: Register) -> bool {
        register.0
            < match self {
                Self::X86 => 8,
                Self::X64 => 16,
                Self::Arm64 => 32,
            }
    }

    /// Whether a function on Windows leaves the register as it found it, so that an unwinder
    /// can recover its value in a caller's frame.
    pub fn survives_calls(self, register: Register) -> bool {
        match self {
            Self::X86 => matches!(register.0, 3..=7),
            Self::X64 => matches!(register.0, 3..=7 | 12..=15 | 23..=32),
            Self::Arm64 => matches!(register.0, 19..=29 | 31 | 72..=79),
        }
    }

    /// The names that stand for themselves, the number of the first, and the banks.
    fn register_names(self) -> (&'static [&'static str], u64, &'static [Bank]) {
        match self {
            Self::X86 => (
                &["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"],
                0,
                &[("st", 0..8, 11), ("xmm", 0..8, 21), ("mm", 0..8, 29)],
            ),
            Self::X64 => (
                &["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"],
                0,
                &[("r", 8..16, 8), ("xmm", 0..16, 17), ("st", 0..8, 33), ("mm", 0..8, 41), ("xmm", 16..32, 67)],
            ),
            Self::Arm64 => (&["sp"], 31, &[("x", 0..31, 0), ("v", 0..32, 64)]),
        }
    }

    /// A register that has no name here is `reg` and its number.
    pub fn register_name(self, Register(number): Register) -> String {
        let (names, first, banks) = self.register_names();
        let in_bank = |(prefix, numbers, first): &Bank| {
            let number = number.checked_sub(*first)?.checked_add(numbers.start)?;
            numbers.contains(&number).then(|| format!("{prefix}{number}"))
        };
        let named = number.checked_sub(first).and_then(|index| names.get(usize::try_from(index).ok()?));
        let named = named.map(|&name| name.to_owned());
        named.or_else(|| banks.iter().find_map(in_bank)).unwrap_or_else(|| format!("reg{number}"))
    }

    pub fn register_named(self, name: &str) -> Option<Register> {
        let (names, first, banks) = self.register_names();
        let number_after = |prefix: &str| name.strip_prefix(prefix)?.parse::<u64>().ok();
        let in_bank = |(prefix, numbers, first): &Bank| {
            number_after(prefix).filter(|number| numbers.contains(number)).map(|number| number - numbers.start + first)
        };
        let named = names.iter().position(|&known| known == name).map(|index| first + index as u64);
        named.or_else(|| banks.iter().find_map(in_bank)).or_else(|| number_after("reg")).map(Register)
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86 => "x86",
            Self::X64 => "x64",
            Self::Arm64 => "ARM64",
        })
    }
}
