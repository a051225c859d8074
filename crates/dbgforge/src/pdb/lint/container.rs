//! Pages, and the tables that find streams and strings by name.

use crate::pdb::hash::name_hash;
use crate::pdb::info::FEATURE_VC140;
use crate::pdb::read::Reader;
use crate::pdb::read::msf::Streams;
use crate::pdb::read::tables::NameTable;
use crate::support::bytes::until_zero;
use crate::{Report, Rule};

pub fn pages(streams: &Streams, report: &mut Report) {
    let interval = streams.page_size as u32;
    let is_reserved = |page: u32| page == 0 || matches!(page % interval, 1 | 2);
    let mut is_used: Vec<bool> = (0..streams.page_count).map(is_reserved).collect();
    // Stream 0 is the last directory but one, and its pages may be free.
    let in_streams =
        streams.list.iter().enumerate().skip(1).map(|(number, stream)| (format!("stream {number}"), &stream.pages));
    for (place, pages) in [("the directory".to_owned(), &streams.directory_pages)].into_iter().chain(in_streams) {
        let taken = pages.iter().filter(|&&page| std::mem::replace(&mut is_used[page as usize], true)).min();
        taken
            .into_iter()
            .for_each(|page| report.find(Rule::SharedPage, &place, format_args!("page {page} has another use")));
    }
    if !matches!(streams.free_page_map, 1 | 2) {
        return report.find(Rule::FreePageMap, "the header", format_args!("it names map {}", streams.free_page_map));
    }
    let is_free = |page: u32| {
        let holder = page / 8 / interval * interval + streams.free_page_map;
        holder >= streams.page_count || streams.page(holder)[(page / 8 % interval) as usize] >> (page % 8) & 1 != 0
    };
    if let Some(page) = (0..streams.page_count).find(|&page| is_used[page as usize] && is_free(page)) {
        report.find(Rule::FreePageMap, format_args!("page {page}"), "it is in use, and is marked as free");
    }
}

/// Whether linear probing gets from bucket `home` to `bucket`. `filled` are sorted, and hold `bucket`.
fn is_reached(filled: &[usize], count: usize, home: usize, bucket: usize) -> bool {
    let below = |end: usize| filled.partition_point(|&other| other < end);
    let is_full = |start: usize, end: usize| below(end) - below(start) == end - start;
    bucket < count && if home <= bucket { is_full(home, bucket) } else { is_full(home, count) && is_full(0, bucket) }
}

pub fn info(pdb: &Reader, report: &mut Report) {
    const FEATURE_VC110: u32 = 20091201;
    let info = &pdb.info;
    if pdb.context.ids.size() > 0 && !info.features.iter().any(|&code| matches!(code, FEATURE_VC140 | FEATURE_VC110)) {
        report.find(Rule::IdStreamFeature, "info stream", "the PDB has ids, and lacks the feature code VC140");
    }
    let mut filled: Vec<_> = info.named.iter().map(|named| named.bucket).chain(info.deleted.iter().copied()).collect();
    filled.sort_unstable();
    filled.dedup();
    for named in &info.named {
        let home = (name_hash(&named.name) as usize & 0xffff).checked_rem(info.bucket_count).unwrap_or(0);
        if !is_reached(&filled, info.bucket_count, home, named.bucket) {
            let place = format!("stream {}", String::from_utf8_lossy(&named.name));
            report.find(
                Rule::NamedStreamHash,
                place,
                format_args!("it is in bucket {}, and sought from {home}", named.bucket),
            );
        }
    }
}

pub fn names(names: &NameTable, report: &mut Report) {
    const PLACE: &str = "stream /names";
    if names.strings.first().is_some_and(|&first| first != 0) {
        report.find(Rule::NameTable, PLACE, "its first string is not the empty one");
    }
    // The second version has another hash, and no known linker writes it.
    if names.hash_version != 1 {
        return;
    }
    let filled: Vec<_> = (0..names.buckets.len()).filter(|&bucket| names.buckets[bucket] != 0).collect();
    let mut by_offset: Vec<_> = filled.iter().map(|&bucket| (names.buckets[bucket] as usize, bucket)).collect();
    by_offset.sort_unstable();
    let mut offset = 0;
    while let Some(name) = names.strings.get(offset..).filter(|rest| !rest.is_empty()).map(until_zero) {
        let count = names.buckets.len();
        let bucket = by_offset.binary_search_by_key(&offset, |entry| entry.0).ok();
        let is_found =
            bucket.is_some_and(|at| is_reached(&filled, count, name_hash(name) as usize % count, by_offset[at].1));
        if !is_found && !name.is_empty() {
            report.find(Rule::NameTable, PLACE, format_args!("no search finds {}", String::from_utf8_lossy(name)));
        }
        offset += name.len() + 1;
    }
}
