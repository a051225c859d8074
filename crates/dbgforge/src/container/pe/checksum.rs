//! The image checksum: the ones' complement sum of all 16-bit words, plus the length.

/// The checksum of the file that `pieces` make up, whose checksum field must be zero.
pub fn checksum<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> u32 {
    let mut sum = 0u64;
    let mut length = 0usize;
    for piece in pieces {
        let (words, tail) = piece.as_chunks::<4>();
        let mut last = [0; 4];
        last[..tail.len()].copy_from_slice(tail);
        let total = words.iter().map(|&word| u64::from(u32::from_le_bytes(word))).sum::<u64>();
        let folded = fold(total + u64::from(u32::from_le_bytes(last)));
        // At an odd offset every byte has the other weight.
        sum += u64::from(if length % 2 == 1 { folded.swap_bytes() } else { folded });
        length += piece.len();
    }
    u32::from(fold(sum)).wrapping_add(length as u32)
}

fn fold(mut sum: u64) -> u16 {
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    sum as u16
}
