//! Calling conventions as data.

use crate::target::{Architecture, Platform, Register};

/// How a convention passes structures, arrays, complex numbers, and numbers that no register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aggregates {
    /// As an integer if it has 1, 2, 4 or 8 bytes, else by reference. Windows x64 does so.
    BySize,
    /// Up to 16 bytes in two registers, each of the kind of its members; else copied to the stack. System V does so.
    ByMembers,
    /// Up to four like floats in a register each, up to 16 bytes in integer registers, else by reference.
    Aarch64,
    /// Copied to the stack.
    OnStack,
    /// By reference.
    ByReference,
}

/// Where a caller puts the arguments. For one of your own, change the fields of a copy of the nearest one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Convention {
    /// For integers and pointers, in order.
    pub integers: Vec<Register>,
    /// For floats, in order.
    pub floats: Vec<Register>,
    /// Whether an argument of one kind also uses up a register of the other.
    pub shares_positions: bool,
    /// Holds a method's `this`, which otherwise is an argument before the others.
    pub this: Option<Register>,
    /// Holds the pointer to a result in memory, which otherwise is the first argument.
    pub result_pointer: Option<Register>,
    /// Whether a method returns every structure through a pointer that follows `this`, as Microsoft's C++ does.
    pub microsoft_methods: bool,
    /// For arguments.
    pub aggregates: Aggregates,
    /// For results. One that is not passed in registers by this rule is returned through the result pointer.
    pub results: Aggregates,
    /// How many bytes lie between the caller's stack pointer and the first argument on the stack.
    pub stack_start: u32,
    /// The least room that an argument takes on the stack.
    pub stack_slot: u32,
    /// The most that an argument on the stack is aligned to.
    pub stack_alignment: u32,
}

impl Convention {
    /// The names that [`Self::named`] knows.
    pub const NAMES: &[&str] = &[
        "windows_x64",
        "system_v",
        "aarch64",
        "apple_aarch64",
        "windows_aarch64",
        "cdecl",
        "stdcall",
        "thiscall",
        "system_v_x86",
    ];

    /// That of C on a target.
    pub fn native(architecture: Architecture, platform: Platform) -> Self {
        let registers = |numbers: &[u64]| numbers.iter().copied().map(Register).collect();
        let bank = |numbers: std::ops::Range<u64>| numbers.map(Register).collect();
        let is_windows = platform == Platform::Windows;
        let on_stack = Self {
            integers: Vec::new(),
            floats: Vec::new(),
            shares_positions: false,
            this: None,
            result_pointer: None,
            microsoft_methods: is_windows,
            aggregates: Aggregates::OnStack,
            results: if is_windows { Aggregates::BySize } else { Aggregates::ByReference },
            stack_start: 0,
            stack_slot: architecture.pointer_size().into(),
            stack_alignment: if architecture == Architecture::X86 { 4 } else { 16 },
        };
        let by = |aggregates| Self { aggregates, results: aggregates, ..on_stack.clone() };
        match architecture {
            Architecture::X64 if is_windows => Self {
                integers: registers(&[2, 1, 8, 9]),
                floats: bank(17..21),
                shares_positions: true,
                stack_start: 32,
                ..by(Aggregates::BySize)
            },
            Architecture::X64 => {
                Self { integers: registers(&[5, 4, 1, 2, 8, 9]), floats: bank(17..25), ..by(Aggregates::ByMembers) }
            }
            Architecture::Arm64 => Self {
                integers: bank(0..8),
                floats: bank(64..72),
                result_pointer: Some(Register(8)),
                stack_slot: if platform == Platform::Apple { 1 } else { 8 },
                ..by(Aggregates::Aarch64)
            },
            _ => on_stack,
        }
    }

    /// One of [`Self::NAMES`], if the architecture has it.
    pub fn named(name: &str, architecture: Architecture) -> Option<Self> {
        let platform = match (architecture, name) {
            (Architecture::X64, "windows_x64") | (Architecture::Arm64, "windows_aarch64") => Platform::Windows,
            // These differ in who removes the arguments, and not in where they arrive.
            (Architecture::X86, "cdecl" | "stdcall" | "thiscall") => Platform::Windows,
            (Architecture::X64, "system_v") | (Architecture::Arm64, "aarch64") => Platform::SystemV,
            (Architecture::X86, "system_v_x86") => Platform::SystemV,
            (Architecture::Arm64, "apple_aarch64") => Platform::Apple,
            _ => return None,
        };
        Some(Self { this: (name == "thiscall").then_some(Register(1)), ..Self::native(architecture, platform) })
    }

    pub(crate) fn verify(&self, architecture: Architecture) -> Result<(), String> {
        if !architecture.has_known_abi() {
            return Err(format!("{architecture} has no calling conventions here; locate its parameters"));
        }
        let mut general = self.integers.iter().chain(&self.this).chain(&self.result_pointer);
        if let Some(&register) = general.find(|&&register| !architecture.is_general(register)) {
            return Err(format!("its convention passes integers in {}", architecture.register_name(register)));
        }
        let all = self.integers.iter().chain(&self.floats);
        if let Some((_, &register)) =
            all.clone().enumerate().find(|&(index, register)| all.clone().take(index.min(64)).any(|it| it == register))
        {
            return Err(format!("its convention has {} twice", architecture.register_name(register)));
        }
        let is_sound = self.stack_slot.is_power_of_two() && self.stack_alignment.is_power_of_two();
        is_sound.then_some(()).ok_or_else(|| "its convention's stack slot or alignment is no power of two".to_owned())
    }
}
