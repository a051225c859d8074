//! Finds how deep an x86 frame is once its prologue has run, from its rules and its code.

use iced_x86::{Mnemonic, Register};

use super::Code;
use crate::model::{FrameBase, FrameRule, Position, Range};

/// That of the return address alone.
const ENTRY_DEPTH: i64 = 4;

fn depth(rule: &FrameRule) -> i64 {
    let (FrameBase::Offset(_, depth) | FrameBase::Stored(_, depth)) = rule.base;
    depth
}

/// `rules` all count from the stack pointer. In a shrink-wrapped function the prologue comes after `prologue_end`,
/// and must be told from the pushing of arguments; `None` if it cannot be.
pub fn settled_depth(code: &Code, rules: &[FrameRule], prologue_end: Position) -> Option<i64> {
    let at_end = rules.iter().find(|rule| rule.range.contains(prologue_end)).map(depth)?;
    if at_end > ENTRY_DEPTH {
        return Some(at_end);
    }
    // LLVM says where registers are saved only at the end of the prologue.
    if let Some(rule) = rules.iter().find(|rule| !rule.saved.is_empty()) {
        return Some(depth(rule));
    }
    // The prologue then has one step, or none.
    let Some([before, after]) = rules.windows(2).find(|pair| depth(&pair[1]) > ENTRY_DEPTH) else {
        return Some(ENTRY_DEPTH);
    };
    let step = code.instructions(Range::new(before.range.start, after.range.start)).last()?;
    let first = depth(after);
    match step.mnemonic() {
        Mnemonic::Push if step.op0_register() != Register::EAX => return Some(ENTRY_DEPTH),
        // A function that pushes nothing has its arguments' room in its frame.
        Mnemonic::Sub | Mnemonic::Call if rules.iter().all(|rule| depth(rule) <= first) => return Some(first),
        _ => {}
    }
    // After a call, the stack pointer returns to the frame's end. A `pop` only passes by.
    let returns = |pair: &[FrameRule]| depth(&pair[0]) > first && depth(&pair[1]) == first && pair[1].range.len() > 1;
    rules.windows(2).any(returns).then_some(first)
}
