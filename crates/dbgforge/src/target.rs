//! Architectures and their registers.

use std::fmt;

use crate::support::fingerprint::Fingerprint;

/// A family of processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Architecture {
    /// 32-bit x86.
    X86,
    /// x86-64.
    X64,
    /// AArch64, little-endian.
    Arm64,
    /// NVIDIA's PTX, with 64-bit addresses. An offset into its code counts instructions.
    Ptx,
    /// NVIDIA's machine code, as in a cubin. It is only read.
    Sass,
    /// AMD's GCN and RDNA.
    AmdGpu,
    /// SPIR-V. It is only read, and an address counts instructions.
    SpirV,
    /// Any other little-endian processor with addresses of 32 bits. It is only read, and its registers go by their numbers.
    Other32,
    /// The same with addresses of 64 bits.
    Other64,
}

/// A kind of a GPU's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AddressSpace {
    /// That of the whole device.
    Global,
    /// That of a block or workgroup, which AMD calls local.
    Shared,
    /// That of one thread, which PTX calls local.
    Private,
    /// Read-only.
    Constant,
    /// A kernel's parameters.
    Parameter,
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A family of systems. It decides the format of objects, the layout of types and the calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Platform {
    /// COFF objects.
    Windows,
    /// ELF objects, as on Linux and the BSDs.
    SystemV,
    /// Mach-O objects.
    Apple,
}

/// A register, by the number that the architecture's ABI gives it for DWARF, whatever the width of the value in it.
/// It has 64 bits because PTX packs a register's name into the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u64);

/// Registers that have a prefix and a number: the prefix, its numbers, and the first one's register.
type Bank = (&'static str, std::ops::Range<u64>, u64);

impl Architecture {
    /// In bytes.
    pub fn pointer_size(self) -> u8 {
        match self {
            Self::X86 | Self::Other32 => 4,
            _ => 8,
        }
    }

    pub(crate) fn is_x86(self) -> bool {
        matches!(self, Self::X86 | Self::X64)
    }

    /// Whether we know its frames and its calling conventions.
    pub(crate) fn has_known_abi(self) -> bool {
        self.is_x86() || self == Self::Arm64
    }

    pub(crate) fn is_gpu(self) -> bool {
        matches!(self, Self::Ptx | Self::Sass | Self::AmdGpu | Self::SpirV)
    }

    pub(crate) fn is_nvidia(self) -> bool {
        matches!(self, Self::Ptx | Self::Sass)
    }

    /// Its address spaces, as its DWARF numbers them.
    pub(crate) fn address_spaces(self) -> &'static [(AddressSpace, u8)] {
        use AddressSpace::*;
        match self {
            Self::Ptx | Self::Sass => &[(Constant, 4), (Global, 5), (Private, 6), (Parameter, 7), (Shared, 8)],
            Self::AmdGpu => &[(Global, 0), (Shared, 3), (Private, 5)],
            _ => &[],
        }
    }

    pub(crate) fn space_numbered(self, number: u64) -> Option<AddressSpace> {
        self.address_spaces().iter().find(|space| u64::from(space.1) == number).map(|space| space.0)
    }

    pub(crate) fn number_of_space(self, space: AddressSpace) -> Option<u8> {
        self.address_spaces().iter().find(|known| known.0 == space).map(|known| known.1)
    }

    /// How far the stack pointer lies below the frame's base at a function's first instruction.
    pub(crate) fn depth_at_entry(self) -> i64 {
        if self == Self::Arm64 { 0 } else { self.pointer_size().into() }
    }

    /// The column of call-frame information that holds the return address.
    pub(crate) fn return_address(self) -> Register {
        Register(match self {
            Self::X86 => 8,
            Self::X64 => 16,
            _ => 30,
        })
    }

    /// Whether it is one of the registers that have a name here.
    pub(crate) fn has(self, Register(number): Register) -> bool {
        let in_bank = |(_, numbers, first): &Bank| (*first..first + numbers.end - numbers.start).contains(&number);
        self.is_general(Register(number)) || self.register_names().2.iter().any(in_bank)
    }

    pub(crate) fn stack_pointer(self) -> Register {
        Register(match self {
            Self::X86 => 4,
            Self::X64 => 7,
            Self::Arm64 => 31,
            _ => u64::MAX,
        })
    }

    /// Whether the register holds integers and addresses.
    pub(crate) fn is_general(self, register: Register) -> bool {
        register.0
            < match self {
                Self::X86 => 8,
                Self::X64 => 16,
                Self::Arm64 => 32,
                _ => u64::MAX,
            }
    }

    /// Whether a function leaves the register as it found it, so that an unwinder can recover its value in a caller's frame.
    pub(crate) fn survives_calls_on(self, platform: Platform, register: Register) -> bool {
        let is_only_windows = self == Self::X64 && matches!(register.0, 4 | 5 | 23..=32);
        self.survives_calls(register) && (platform == Platform::Windows || !is_only_windows)
    }

    /// The same on Windows.
    pub(crate) fn survives_calls(self, register: Register) -> bool {
        match self {
            Self::X86 => matches!(register.0, 3..=7),
            Self::X64 => matches!(register.0, 3..=7 | 12..=15 | 23..=32),
            Self::Arm64 => matches!(register.0, 19..=29 | 31 | 72..=79),
            _ => true,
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
            Self::Ptx | Self::Other32 | Self::Other64 => (&[], 0, &[]),
            Self::Sass => (&["RZ"], 255, &[("R", 0..255, 0), ("P", 0..7, 256)]),
            Self::AmdGpu => (
                &[],
                0,
                &[
                    ("s", 0..64, 32),
                    ("s", 64..106, 1088),
                    ("v", 0..256, 2560),
                    ("a", 0..256, 3072),
                    ("w32v", 0..256, 1536),
                    ("w32a", 0..256, 2048),
                ],
            ),
            Self::SpirV => (&[], 0, &[("%", 0..0xffff_ffff, 0)]),
        }
    }

    /// The name of a register, as `lookup` writes it.
    pub fn register_name(self, Register(number): Register) -> String {
        let letters = number.to_be_bytes();
        if let Some(name) = str::from_utf8(&letters[number.leading_zeros() as usize / 8..])
            .ok()
            .filter(|name| self.is_nvidia() && is_ptx_name(name))
        {
            return name.to_owned();
        }
        let (names, first, banks) = self.register_names();
        let in_bank = |(prefix, numbers, first): &Bank| {
            let number = number.checked_sub(*first)?.checked_add(numbers.start)?;
            numbers.contains(&number).then(|| format!("{prefix}{number}"))
        };
        let named = number.checked_sub(first).and_then(|index| names.get(usize::try_from(index).ok()?));
        let named = named.map(|&name| name.to_owned());
        named.or_else(|| banks.iter().find_map(in_bank)).unwrap_or_else(|| format!("reg{number}"))
    }

    /// The register of this full name: `rax`, `xmm0`, `eax` on x86, `x0` and `v0` on ARM64, `%rd3` or any other name in PTX,
    /// `s0` and `v0` on AMDGPU, where a wave of 32 has `w32v0`; or `reg` and its number.
    pub fn register_named(self, name: &str) -> Option<Register> {
        if self.is_nvidia() && is_ptx_name(name) {
            return Some(Register(name.bytes().fold(0, |number, letter| number << 8 | u64::from(letter))));
        }
        let (names, first, banks) = self.register_names();
        let number_after = |prefix: &str| name.strip_prefix(prefix)?.parse::<u64>().ok();
        let in_bank = |(prefix, numbers, first): &Bank| {
            number_after(prefix).filter(|number| numbers.contains(number)).map(|number| number - numbers.start + first)
        };
        let named = names.iter().position(|&known| known == name).map(|index| first + index as u64);
        let number = named.or_else(|| banks.iter().find_map(in_bank)).or_else(|| number_after("reg"));
        number.map(Register).or_else(|| Register::of_long_ptx_name(name).filter(|_| self == Self::Ptx))
    }
}

impl Register {
    const HASHED: u64 = 0xff << 56;

    /// One whose name does not fit its number has the name's hash, until the writer gives it another name.
    fn of_long_ptx_name(name: &str) -> Option<Self> {
        let rest = name.strip_prefix(|first: char| first.is_ascii_alphabetic() || "%_$".contains(first))?;
        let is_name = rest.bytes().all(|it| it.is_ascii_alphanumeric() || b"_$".contains(&it)) && name != "frame";
        is_name.then(|| Self(Self::HASHED | Fingerprint::of(name.as_bytes()).table_hash()))
    }

    pub(crate) fn has_long_ptx_name(self) -> bool {
        self.0 & Self::HASHED == Self::HASHED
    }
}

/// DWARF has such a name's letters for the register's number.
fn is_ptx_name(name: &str) -> bool {
    let is_word = |rest: &str| {
        (1..8).contains(&rest.len()) && rest.bytes().all(|it| it.is_ascii_alphanumeric() || b"_$".contains(&it))
    };
    name.strip_prefix('%').is_some_and(is_word)
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86 => "x86",
            Self::X64 => "x64",
            Self::Arm64 => "ARM64",
            Self::Ptx => "PTX",
            Self::Sass => "SASS",
            Self::AmdGpu => "AMDGPU",
            Self::SpirV => "SPIR-V",
            Self::Other32 => "another 32-bit processor",
            Self::Other64 => "another 64-bit processor",
        })
    }
}
