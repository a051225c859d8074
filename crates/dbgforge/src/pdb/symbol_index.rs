//! The globals and the publics: their records, and the tables that find them by name and address.

use std::cmp::Ordering;

use hashbrown::{HashMap, HashSet};

use super::hash::name_hash;
use crate::codeview::constants::*;
use crate::codeview::record::{Record, placed_records, records};
use crate::codeview::write::WeakGlobal;
use crate::model::Range;
use crate::support::bytes::{Put, set_u16, u16_at, u32_at};
use crate::support::fingerprint::Fingerprint;
use crate::support::parallel;
use crate::{Item, Omission, Report};

pub const BUCKETS: usize = 4096;
/// Bucket offsets count records as they once lay in memory, not as they lie in the file.
pub const RECORD_SIZE_IN_MEMORY: u32 = 12;

/// What the weak globals of one name are.
#[derive(Clone, Copy, Default)]
struct Weakness {
    has_static: bool,
    has_static_without_symbol: bool,
}

/// The records of the globals, without the repeats that headers cause.
#[derive(Default)]
pub struct Globals {
    pub records: Vec<u8>,
    seen: HashSet<Fingerprint>,
    /// Each constant's value by its name; `None` once units disagree.
    constants: HashMap<Fingerprint, Option<Fingerprint>>,
    weak_globals: HashMap<Fingerprint, Weakness>,
    /// The names of the data that is not external.
    static_data: HashSet<Fingerprint>,
}

impl Globals {
    pub fn add_weak_globals(&mut self, globals: &[WeakGlobal]) {
        for weak in globals {
            let weakness = self.weak_globals.entry(Fingerprint::of(weak.name.as_bytes())).or_default();
            weakness.has_static |= !weak.is_external;
            weakness.has_static_without_symbol |= !weak.is_external && !weak.is_constant;
        }
    }

    /// Adds the symbols of the module numbered `module`, from 1.
    pub fn add(&mut self, symbols: &[u8], module: u16) {
        for record in records(symbols) {
            let start = self.records.len();
            if matches!(record.kind(), S_PROCREF | S_LPROCREF) {
                set_u16(self.records.bytes(record.0), start + 12, module);
            } else if self.seen.insert(Fingerprint::of(record.0))
                && (!record.is_constant() || self.is_new_constant(record))
            {
                self.records.bytes(record.0);
                if matches!(record.kind(), S_LDATA32 | S_LTHREAD32) {
                    self.static_data.insert(Fingerprint::of(record.symbol_name()));
                }
            }
        }
    }

    fn is_new_constant(&mut self, record: Record) -> bool {
        let value = Fingerprint::of(&record.0[8..]);
        let count = self.constants.len();
        let known = self.constants.entry(Fingerprint::of(record.symbol_name())).or_insert(Some(value));
        *known = known.filter(|&known| known == value);
        self.constants.len() > count
    }

    /// Debuggers would show one unit's value in all units, so such a name is better not found.
    fn dispute(&self, record: Record) -> Option<Omission> {
        let is_static_data = matches!(record.kind(), S_LDATA32 | S_LTHREAD32);
        let is_external_data = matches!(record.kind(), S_GDATA32 | S_GTHREAD32);
        if !record.is_constant() && !is_static_data && !is_external_data {
            return None;
        }
        let name = Fingerprint::of(record.symbol_name());
        if record.is_constant() && self.constants.get(&name) == Some(&None) {
            return Some(Omission::ConflictingConstant);
        }
        let weakness = self.weak_globals.get(&name)?;
        let is_shadowed = if record.is_constant() {
            weakness.has_static_without_symbol || self.static_data.contains(&name)
        } else {
            // A weak external is the same variable as an external with a place. A static stays in its module.
            is_static_data || weakness.has_static
        };
        is_shadowed.then_some(Omission::ShadowedGlobal)
    }

    pub fn report_disputed(&self, report: &mut Report) {
        for record in records(&self.records) {
            if let Some(reason) = self.dispute(record) {
                report.omit_from(reason, Item::Variable, &String::from_utf8_lossy(record.symbol_name()), Range::ALL);
            }
        }
    }

    /// The globals' stream, for records that start at offset `first` of theirs.
    pub fn to_stream(&self, first: usize) -> Vec<u8> {
        hash_table(with_offsets(&self.records, first).filter(|&(_, record)| self.dispute(record).is_none()).collect())
    }
}

fn with_offsets(symbols: &[u8], first: usize) -> impl Iterator<Item = (u32, Record<'_>)> {
    placed_records(symbols, first).map(|(offset, record)| (offset as u32, record))
}

/// The publics' stream, for records that start theirs.
pub fn publics_stream(publics: &[u8]) -> Vec<u8> {
    let mut by_address: Vec<_> = with_offsets(publics, 0).collect();
    let table = hash_table(by_address.clone());
    by_address.sort_by_key(|(_, record)| (u16_at(record.0, 12), u32_at(record.0, 8)));
    let mut out = Vec::new();
    out.u32(table.len() as u32).u32(4 * by_address.len() as u32).bytes(&[0; 20]).bytes(&table);
    by_address.iter().fold(&mut out, |out, &(offset, _)| out.u32(offset));
    out
}

/// Microsoft's look-up stops at the first greater name, so any other order hides symbols.
pub fn bucket_order(a: &[u8], b: &[u8]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| match a.is_ascii() && b.is_ascii() {
        true => ignoring_case(a, b),
        false => a.cmp(b),
    })
}

fn ignoring_case(a: &[u8], b: &[u8]) -> Ordering {
    if a == b {
        Ordering::Equal
    } else {
        a.iter().map(u8::to_ascii_lowercase).cmp(b.iter().map(u8::to_ascii_lowercase))
    }
}

fn hash_table(symbols: Vec<(u32, Record)>) -> Vec<u8> {
    const VERSION: u32 = 0xeffe_0000 + 19990810;
    let keyed = |(_, &(offset, record)): (usize, &(u32, Record<'_>))| {
        (name_hash(record.symbol_name()) as usize % BUCKETS, offset)
    };
    let buckets: Vec<(usize, u32)> = parallel::map(&symbols, 1024, keyed);
    let mut entries: Vec<_> = buckets
        .into_iter()
        .zip(&symbols)
        .map(|((bucket, offset), (_, record))| (bucket, record.symbol_name(), offset))
        .collect();
    parallel::sort_by(&mut entries, |a, b| (a.0, a.1.len(), a.2).cmp(&(b.0, b.1.len(), b.2)));
    for same_length in entries.chunk_by_mut(|a, b| a.0 == b.0 && a.1.len() == b.1.len()) {
        // With names beyond ASCII the order is not transitive, which a library sort may refuse.
        // Those names are moved into place afterwards.
        same_length.sort_by(|a, b| ignoring_case(a.1, b.1));
        for index in 1..same_length.len() {
            let name = same_length[index].1;
            let greater =
                same_length[..index].iter().rev().take_while(|earlier| bucket_order(earlier.1, name).is_gt()).count();
            same_length[index - greater..=index].rotate_right(1);
        }
    }
    let mut used = [0u32; BUCKETS / 32 + 1];
    let mut starts = Vec::new();
    for (index, &(bucket, ..)) in (0..).zip(&entries) {
        if used[bucket / 32] >> (bucket % 32) & 1 == 0 {
            used[bucket / 32] |= 1 << (bucket % 32);
            starts.push(index * RECORD_SIZE_IN_MEMORY);
        }
    }
    let mut out = Vec::new();
    // LLVM takes an empty table with a map of buckets for damage.
    if entries.is_empty() {
        out.u32(u32::MAX).u32(VERSION).u32(0).u32(0);
        return out;
    }
    out.u32(u32::MAX).u32(VERSION).u32(8 * entries.len() as u32).u32(4 * (used.len() + starts.len()) as u32);
    entries.iter().fold(&mut out, |out, &(.., offset)| out.u32(offset + 1).u32(1));
    used.into_iter().chain(starts).fold(&mut out, Put::u32);
    out
}
