//! The tables that find a type by its name or its index.

use crate::codeview::read::RecordTable;
use crate::pdb::read::msf::Streams;
use crate::pdb::read::tables::TypeHeader;
use crate::pdb::type_stream::{BUCKETS, hash_of};
use crate::support::fields::{Fields, words};
use crate::{Report, Rule};

pub fn indexes(header: &TypeHeader, records: &RecordTable, streams: &Streams, noun: &str, report: &mut Report) {
    if records.size() == 0 {
        return;
    }
    let place = format!("{noun} stream");
    if header.end_index != records.end() {
        report.find(
            Rule::Damaged,
            &place,
            format_args!("its records end at {:#x}, not {:#x}", records.end(), header.end_index),
        );
    }
    let stream = streams.get(header.hash_stream).unwrap_or_default();
    let part = |(offset, size)| stream.get(offset..).and_then(|rest: &[u8]| rest.get(..size)).unwrap_or_default();
    let hashes = words(part(header.hashes));
    if !(0x1000..=BUCKETS + 1).contains(&header.bucket_count) {
        report.find(Rule::TypeHash, &place, format_args!("it has {:#x} buckets", header.bucket_count));
    } else if hashes.len() != records.iter().count() {
        report.find(
            Rule::TypeHash,
            &place,
            format_args!("{} records have {} hashes", records.iter().count(), hashes.len()),
        );
    } else {
        for ((index, record), stored) in records.iter().zip(hashes) {
            let right = hash_of(record) % header.bucket_count;
            if stored != right {
                report.find(
                    Rule::TypeHash,
                    format_args!("{noun} {index:#x}"),
                    format_args!("its hash is {right:#x}, not {stored:#x}"),
                );
            }
        }
    }
    let mut fields = Fields(part(header.offsets));
    let mut last = 0;
    if fields.is_empty() {
        report.find(Rule::TypeOffsets, &place, "it lists no record's offset");
    }
    while let Some((index, offset)) = fields.u32().zip(fields.u32()) {
        if records.offset(index) != Some(offset as usize) || std::mem::replace(&mut last, index) >= index {
            let cause = format_args!("it is listed at offset {offset:#x}, which is wrong or out of order");
            report.find(Rule::TypeOffsets, format_args!("{noun} {index:#x}"), cause);
        }
    }
}
