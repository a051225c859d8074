//! Architectures and their registers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86,
    X64,
    Arm64,
}

/// A register, by the number that the architecture's ABI gives it for debugging.
/// It has 64 bits because PTX packs a register's name into the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u64);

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
}
