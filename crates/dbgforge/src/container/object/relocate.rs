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

fn size_of(relocation: &Relocation, architecture: Architecture) -> Option<usize> {
    use RelocationKind::*;
    match (relocation.kind(), relocation.size(), relocation.flags()) {
        (Absolute | Relative | ImageOffset | SectionOffset | SectionIndex, bits @ (8 | 16 | 32 | 64), _) => {
            Some(usize::from(bits / 8))
        }
        (_, _, RelocationFlags::Elf { r_type }) => match (architecture, r_type) {
            (Architecture::X86, elf::R_386_TLS_LDO_32) | (Architecture::X64, elf::R_X86_64_DTPOFF32) => Some(4),
            (Architecture::X64, elf::R_X86_64_DTPOFF64) | (Architecture::Arm64, elf::R_AARCH64_TLS_DTPREL) => Some(8),
            (Architecture::Sass, other) if matches!(other.0, 1 | 3) => Some(4),
            (Architecture::Sass, other) if matches!(other.0, 2 | 4) => Some(8),
            (Architecture::AmdGpu, other) if matches!(other.0, 1 | 6) => Some(4),
            (Architecture::AmdGpu, other) if other.0 == 3 => Some(8),
            _ => Option::None,
        },
        _ => Option::None,
    }
}
