//! Applies an object's relocations to a section that describes its code.

use bytes::Bytes;
use object::{Object, ObjectSection, Relocation, RelocationFlags, RelocationKind, RelocationTarget, elf};

use super::placement::Placement;
use super::{File, Section};
use crate::target::Architecture;

/// Whether a relocation asks for an address, an offset into a section or one into the
/// thread-locals, it gets its target's whole position. A section's number is always 1.
pub fn apply(file: &File, placement: &Placement, section: &Section, data: Bytes) -> Result<Bytes, String> {
    if placement.layout.is_linked || section.relocations().next().is_none() {
        return Ok(data);
    }
    let mut data = data.to_vec();
    for (offset, relocation) in
        section.relocations().filter(|(_, relocation)| relocation.kind() != RelocationKind::None)
    {
        let fault = |cause: &str| {
            format!(
                "{}+{offset:#x}: a relocation {cause}",
                String::from_utf8_lossy(section.name_bytes().unwrap_or_default())
            )
        };
        if let RelocationFlags::Elf { r_type } = relocation.flags()
            && let Some(step) = Step::of(file.architecture(), r_type)
        {
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => file.symbol_by_index(index).ok(),
                _ => None,
            };
            let value = symbol
                .and_then(|symbol| placement.of_symbol(&symbol))
                .unwrap_or(0)
                .wrapping_add_signed(relocation.addend());
            let field = usize::try_from(offset).ok().and_then(|offset| data.get_mut(offset..)).unwrap_or_default();
            step.apply(field, value).ok_or_else(|| fault("lies outside its section"))?;
            continue;
        }
        let Some(size) = size_of(&relocation, placement.layout.architecture) else {
            // Unwind tables point to personality routines in many ways, and nothing here follows those.
            if section.name_bytes().is_ok_and(super::is_exception_frames) {
                continue;
            }
            return Err(fault("is of an unknown kind"));
        };
        let field = usize::try_from(offset).ok().and_then(|offset| data.get_mut(offset..)?.get_mut(..size));
        let field = field.ok_or_else(|| fault("lies outside its section"))?;
        let of_symbol = |index| {
            let symbol = file.symbol_by_index(index).map_err(|_| fault("names no symbol"))?;
            Ok::<_, String>(placement.of_symbol(&symbol))
        };
        let target = match relocation.target() {
            RelocationTarget::Symbol(index) => of_symbol(index)?,
            RelocationTarget::Section(index) => Some(placement.shift(index)),
            _ => Some(0),
        };
        let mut stored = [0; 8];
        stored[..size].copy_from_slice(field);
        let implicit = if relocation.has_implicit_addend() { u64::from_le_bytes(stored) } else { 0 };
        let origin = match (relocation.kind(), relocation.subtractor()) {
            (_, Some(subtractor)) => of_symbol(subtractor)?.unwrap_or(0),
            (RelocationKind::Relative, _) => placement.start(section.index()).wrapping_add(offset),
            _ => 0,
        };
        let value = match target {
            // What another object defines has no place here.
            None => 0,
            Some(_) if relocation.kind() == RelocationKind::SectionIndex => 1,
            Some(target) => target.wrapping_add(implicit).wrapping_add_signed(relocation.addend()).wrapping_sub(origin),
        };
        field.copy_from_slice(&value.to_le_bytes()[..size]);
    }
    Ok(data.into())
}

/// Where the linker may shorten code, each distance is a pair of relocations. Each step has its field's width in
/// bits, of which 7 stands for LEB128.
#[derive(Clone, Copy)]
enum Step {
    Set(u8),
    /// RISC-V counts thread-locals from 0x800.
    SetBiased(u8),
    Add(u8),
    Subtract(u8),
}

impl Step {
    fn of(architecture: object::Architecture, kind: elf::RelocationType) -> Option<Self> {
        use object::Architecture::{LoongArch32, LoongArch64, Riscv32, Riscv64};
        use {Step::*, elf::*};
        Some(match architecture {
            Riscv32 | Riscv64 => match kind {
                R_RISCV_SET6 => Set(6),
                R_RISCV_SET_ULEB128 => Set(7),
                R_RISCV_SET8 => Set(8),
                R_RISCV_SET16 => Set(16),
                R_RISCV_SET32 => Set(32),
                R_RISCV_TLS_DTPREL32 => SetBiased(32),
                R_RISCV_TLS_DTPREL64 => SetBiased(64),
                R_RISCV_ADD8 => Add(8),
                R_RISCV_ADD16 => Add(16),
                R_RISCV_ADD32 => Add(32),
                R_RISCV_ADD64 => Add(64),
                R_RISCV_SUB6 => Subtract(6),
                R_RISCV_SUB_ULEB128 => Subtract(7),
                R_RISCV_SUB8 => Subtract(8),
                R_RISCV_SUB16 => Subtract(16),
                R_RISCV_SUB32 => Subtract(32),
                R_RISCV_SUB64 => Subtract(64),
                _ => return None,
            },
            LoongArch32 | LoongArch64 => match kind {
                R_LARCH_TLS_DTPREL32 => Set(32),
                R_LARCH_TLS_DTPREL64 => Set(64),
                R_LARCH_ADD6 => Add(6),
                R_LARCH_ADD_ULEB128 => Add(7),
                R_LARCH_ADD8 => Add(8),
                R_LARCH_ADD16 => Add(16),
                R_LARCH_ADD32 => Add(32),
                R_LARCH_ADD64 => Add(64),
                R_LARCH_SUB6 => Subtract(6),
                R_LARCH_SUB_ULEB128 => Subtract(7),
                R_LARCH_SUB8 => Subtract(8),
                R_LARCH_SUB16 => Subtract(16),
                R_LARCH_SUB32 => Subtract(32),
                R_LARCH_SUB64 => Subtract(64),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// `field` is the rest of the section.
    fn apply(self, field: &mut [u8], value: u64) -> Option<()> {
        let (Self::Set(bits) | Self::SetBiased(bits) | Self::Add(bits) | Self::Subtract(bits)) = self;
        let size = match bits {
            // The number keeps its length, and each byte its highest bit.
            7 => 1 + field.iter().take(10).position(|byte| byte & 0x80 == 0)?,
            _ => bits.div_ceil(8).into(),
        };
        let bits_in_byte = bits.min(8);
        let mask = u8::MAX >> (8 - bits_in_byte);
        let field = field.get_mut(..size)?;
        let stored: u64 = field.iter().rev().fold(0, |number, byte| number << bits_in_byte | u64::from(byte & mask));
        let mut result = match self {
            Self::Set(_) => value,
            Self::SetBiased(_) => value.wrapping_sub(0x800),
            Self::Add(_) => stored.wrapping_add(value),
            Self::Subtract(_) => stored.wrapping_sub(value),
        };
        for byte in field {
            *byte = *byte & !mask | result as u8 & mask;
            result >>= bits_in_byte;
        }
        Some(())
    }
}

fn size_of(relocation: &Relocation, architecture: Architecture) -> Option<usize> {
    use RelocationKind::*;
    match (relocation.kind(), relocation.size(), relocation.flags()) {
        (Absolute | Relative | ImageOffset | SectionOffset | SectionIndex, bits @ (8 | 16 | 32 | 64), _) => {
            Some(usize::from(bits / 8))
        }
        (_, _, RelocationFlags::Elf { r_type }) => match (architecture, r_type) {
            (Architecture::X86, elf::R_386_TLS_LDO_32) | (Architecture::X64, elf::R_X86_64_DTPOFF32) => Some(4),
            (Architecture::X64, elf::R_X86_64_DTPOFF64) | (Architecture::Arm64, elf::R_AARCH64_TLS_DTPREL) => Some(8),
            (Architecture::Other32, elf::R_ARM_TLS_LDO32) => Some(4),
            (Architecture::Sass, other) if matches!(other.0, 1 | 3) => Some(4),
            (Architecture::Sass, other) if matches!(other.0, 2 | 4) => Some(8),
            (Architecture::AmdGpu, other) if matches!(other.0, 1 | 6) => Some(4),
            (Architecture::AmdGpu, other) if other.0 == 3 => Some(8),
            _ => Option::None,
        },
        _ => Option::None,
    }
}
