//! x86 frame data: for each range of code, a postfix program that finds the caller's registers.

use std::fmt::Write;

use crate::model::{FrameBase, FrameRule, Position, Range};
use crate::support::bytes::Put;
use crate::target::Register;

pub struct FrameData {
    pub range: Range,
    pub starts_function: bool,
    pub program: String,
}

impl FrameData {
    /// `program` is the offset of its program among the strings.
    pub fn put(&self, out: &mut Vec<u8>, origin: Position, program: u32) {
        const FUNCTION_START: u32 = 4;
        out.u32(self.range.start.since(origin) as u32).u32(self.range.len() as u32).bytes(&[0; 12]);
        out.u32(program).u32(0).u32(if self.starts_function { FUNCTION_START } else { 0 });
    }
}

/// The frame data for each of one function's rules, where a program can express it.
///
/// As in Microsoft's own, each record reaches to the function's end and a later one overrides it:
/// WinDbg takes a function whose first record ends early for one without frame data.
pub fn frame_data(rules: &[FrameRule]) -> Vec<Option<FrameData>> {
    let describe = |(index, rule): (usize, &FrameRule)| {
        let range = Range::new(rule.range.start, rules.last()?.range.end);
        Some(FrameData { range, starts_function: index == 0, program: program(rule)? })
    };
    rules.iter().enumerate().map(describe).collect()
}

fn name(register: Register) -> Option<&'static str> {
    ["$eax", "$ecx", "$edx", "$ebx", "$esp", "$ebp", "$esi", "$edi"].get(usize::try_from(register.0).ok()?).copied()
}

fn sum(base: &str, offset: i64) -> String {
    format!("{base} {} {}", offset.unsigned_abs(), if offset < 0 { '-' } else { '+' })
}

/// `$T0` is the address of the return address, and serves as the virtual frame pointer.
fn program(rule: &FrameRule) -> Option<String> {
    let mut program = match rule.base {
        FrameBase::Offset(register, offset) => format!("$T0 {} = ", sum(name(register)?, offset.checked_sub(4)?)),
        FrameBase::Stored(register, offset) => format!("$T0 {} ^ 4 - = ", sum(name(register)?, offset)),
    };
    program.push_str("$eip $T0 ^ = ");
    // A register that locates others is restored after them.
    let mut saved = rule.saved.clone();
    saved.sort_by_key(|place| rule.saved.iter().any(|other| other.relative_to == Some(place.register)));
    for place in saved {
        let address = match place.relative_to {
            Some(base) => sum(name(base)?, place.offset),
            None => sum("$T0", place.offset.checked_add(4)?),
        };
        write!(program, "{} {address} ^ = ", name(place.register)?).ok()?;
    }
    program.push_str("$esp $T0 4 + = ");
    Some(program)
}
