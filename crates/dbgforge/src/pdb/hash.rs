//! The hashes that readers recompute to find a name or a record.

/// Microsoft's first string hash, which ignores the case of ASCII letters.
pub fn name_hash(name: &[u8]) -> u32 {
    let (words, rest) = name.as_chunks::<4>();
    let (halves, last) = rest.as_chunks::<2>();
    let mut hash = words.iter().fold(0, |hash, &word| hash ^ u32::from_le_bytes(word));
    hash ^= halves.first().map_or(0, |&half| u16::from_le_bytes(half).into())
        ^ last.first().map_or(0, |&byte| u32::from(byte));
    hash |= 0x2020_2020;
    hash ^= hash >> 11;
    hash ^ hash >> 16
}

/// CRC-32 that starts from zero and is not inverted at the end.
pub fn record_hash(bytes: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new_with_initial(u32::MAX);
    crc.update(bytes);
    !crc.finalize()
}

/// Lays out a table with linear probing: each bucket is empty or holds an index into `hashes`.
pub fn probe(hashes: impl Iterator<Item = u32>, buckets: usize) -> Vec<Option<usize>> {
    let mut table = vec![None; buckets];
    for (index, hash) in hashes.enumerate() {
        let home = hash as usize % buckets;
        if let Some(free) = (home..buckets).chain(0..home).find(|&bucket| table[bucket].is_none()) {
            table[free] = Some(index);
        }
    }
    table
}

/// Appends the PDB's serialised hash table of `(hash, key, value)`.
pub fn put_table(out: &mut Vec<u8>, entries: &[(u32, u32, Vec<u8>)]) {
    use crate::support::bytes::Put;
    let table = probe(entries.iter().map(|entry| entry.0), entries.len() * 2 + 4);
    let present =
        table.chunks(32).map(|word| word.iter().rev().fold(0, |bits, bucket| bits << 1 | u32::from(bucket.is_some())));
    out.u32(entries.len() as u32).u32(table.len() as u32).u32(present.len() as u32);
    present.fold(&mut *out, Put::u32).u32(0);
    table.iter().flatten().fold(out, |out, &index| out.u32(entries[index].1).bytes(&entries[index].2));
}
