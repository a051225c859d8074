//! What ARM64 code shows of its frames.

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
