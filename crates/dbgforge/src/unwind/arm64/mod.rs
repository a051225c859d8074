//! Makes the unwind entries of Windows on ARM64, from the machine code or from frame rules.
//!
//! Either gives the [`frame::Frame`] before each instruction. Entries are then chosen to say just that.

mod codes;
mod entries;
mod flow;
mod frame;
pub(super) mod instruction;
pub(super) mod operation;

pub(super) use codes::Encoded;
pub use entries::Arm64Entry;

use crate::model::{FrameRule, Range};

/// An offset into a function, and why no entry holds there.
pub type Arm64Fault = (u64, &'static str);

/// The entries of the function that `code` starts with. A leaf that leaves the stack alone has none.
pub fn arm64_entries_of_code(code: &[u8], has_handler: bool) -> Result<Vec<Arm64Entry>, Arm64Fault> {
    let words: Vec<_> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    entries::of_frames(&flow::frames(&words)?, has_handler)
}

/// `rules` cover all of `code`.
pub fn arm64_entries_of_rules(
    rules: &[FrameRule],
    code: Range,
    has_handler: bool,
) -> Result<Vec<Arm64Entry>, Arm64Fault> {
    const MAX_SIZE: u64 = 1 << 24;
    if code.len() > MAX_SIZE {
        return Err((MAX_SIZE, "the function has more than 16 MiB"));
    }
    let mut frames = Vec::new();
    for rule in rules {
        let offset = rule.range.start.since(code.start);
        if !rule.range.len().is_multiple_of(4) {
            return Err((offset, "an instruction has four bytes"));
        }
        let frame = frame::Frame::of_rule(rule).map_err(|cause| (offset, cause))?;
        frames.extend(std::iter::repeat_n(Some(frame), (rule.range.len() / 4) as usize));
    }
    entries::of_frames(&frames, has_handler)
}

/// Whether the code calls or lowers the stack pointer, so that Windows needs an unwind entry for it.
pub fn needs_arm64_entry(code: &[u8]) -> bool {
    /// Masks and values of `bl`, `blr`, `sub sp, sp, #n`, and `stp` and `str` that write `sp` back.
    const ENCODINGS: [(u32, u32); 5] = [
        (0xfc00_0000, 0x9400_0000),
        (0xffff_fc1f, 0xd63f_0000),
        (0xff80_03ff, 0xd100_03ff),
        (0x3bc0_03e0, 0x2980_03e0),
        (0x3b60_0fe0, 0x3800_0fe0),
    ];
    let mut words = code.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    words.any(|word| ENCODINGS.iter().any(|&(mask, value)| word & mask == value))
}
