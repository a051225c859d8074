//! Writes the instructions of call-frame information, for factors of 1 for code and -1 for data.

use gimli::constants::*;

use crate::model::{FrameBase, FrameRule, SavedRegister};
use crate::support::bytes::Put;
use crate::target::{Architecture, Register};

/// What holds at a function's first instruction.
pub fn put_entry_state(out: &mut Vec<u8>, architecture: Architecture) {
    let depth = architecture.depth_at_entry() as u64;
    out.u8(DW_CFA_def_cfa.0).uleb(architecture.stack_pointer().0).uleb(depth);
    if depth > 0 {
        out.u8(DW_CFA_offset.0 | architecture.return_address().0 as u8).uleb(depth);
    }
}

pub fn put_advance(out: &mut Vec<u8>, bytes: u64) {
    match bytes {
        ..0x40 => out.u8(DW_CFA_advance_loc.0 | bytes as u8),
        0x40..0x100 => out.u8(DW_CFA_advance_loc1.0).u8(bytes as u8),
        0x100..0x1_0000 => out.u8(DW_CFA_advance_loc2.0).u16(bytes as u16),
        _ => out.u8(DW_CFA_advance_loc4.0).u32(bytes as u32),
    };
}

/// An expression behind its length: a register plus an offset, and then `rest`.
fn put_sum<'o>(out: &'o mut Vec<u8>, register: Register, offset: i64, rest: &[u8]) -> &'o mut Vec<u8> {
    let mut expression = Vec::new();
    expression.u8(DW_OP_breg0.0 + (register.0 % 32) as u8).sleb(offset).bytes(rest);
    out.uleb(expression.len() as u64).bytes(&expression)
}

pub fn put_changes(out: &mut Vec<u8>, before: &FrameRule, rule: &FrameRule) {
    match (before.base, rule.base) {
        (old, new) if old == new => &mut *out,
        (FrameBase::Offset(old, _), FrameBase::Offset(new, depth @ 0..)) if old == new => {
            out.u8(DW_CFA_def_cfa_offset.0).uleb(depth as u64)
        }
        (_, FrameBase::Offset(register, depth @ 0..)) => out.u8(DW_CFA_def_cfa.0).uleb(register.0).uleb(depth as u64),
        (_, FrameBase::Offset(register, depth)) => out.u8(DW_CFA_def_cfa_sf.0).uleb(register.0).sleb(-depth),
        (_, FrameBase::Stored(register, offset)) => {
            put_sum(out.u8(DW_CFA_def_cfa_expression.0), register, offset, &[DW_OP_deref.0])
        }
    };
    for gone in before.saved.iter().filter(|saved| !rule.saved.contains(saved)) {
        match gone.register.0 {
            number @ ..0x40 => out.u8(DW_CFA_restore.0 | number as u8),
            number => out.u8(DW_CFA_restore_extended.0).uleb(number),
        };
    }
    for &SavedRegister { register, relative_to, offset } in
        rule.saved.iter().filter(|saved| !before.saved.contains(saved))
    {
        match (register.0, relative_to) {
            (number, Some(base)) => put_sum(out.u8(DW_CFA_expression.0).uleb(number), base, offset, &[]),
            (number @ ..0x40, None) if offset <= 0 => {
                out.u8(DW_CFA_offset.0 | number as u8).uleb(offset.unsigned_abs())
            }
            (number, None) => out.u8(DW_CFA_offset_extended_sf.0).uleb(number).sleb(-offset),
        };
    }
}
