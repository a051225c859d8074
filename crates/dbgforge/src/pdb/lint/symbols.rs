//! The tables that find a symbol by its name or its address.

use hashbrown::HashMap;

use super::first_unsorted;
use crate::codeview::constants::*;
use crate::codeview::record::placed_records;
use crate::pdb::hash::name_hash;
use crate::pdb::read::tables::SymbolTable;
use crate::pdb::read::{Reader, record_at};
use crate::pdb::symbol_index::{BUCKETS, bucket_order};
use crate::support::bytes::{u16_at, u32_at};
use crate::{Report, Rule};

pub fn hashes(table: &SymbolTable, records: &[u8], noun: &str, report: &mut Report) {
    let ends = table.buckets.iter().skip(1).map(|bucket| bucket.1).chain([table.offsets.len()]);
    let is_whole = table.buckets.first().map_or(table.offsets.is_empty(), |first| first.1 == 0);
    if !is_whole || table.buckets.iter().zip(ends.clone()).any(|(bucket, end)| bucket.1 > end) {
        return report.find(Rule::SymbolHash, noun, "the buckets do not divide the entries among them");
    }
    for (&(bucket, start), end) in table.buckets.iter().zip(ends) {
        let mut before: &[u8] = &[];
        for &offset in &table.offsets[start..end] {
            let record = if offset.is_multiple_of(4) { record_at(records, offset) } else { None };
            let Some(record) = record else {
                report.find(Rule::SymbolHash, noun, format_args!("an entry leads to {offset:#x}, where no record is"));
                continue;
            };
            // A record of another kind has its name at an unknown place.
            let Some(name) = record.indexed_name() else { continue };
            let text = String::from_utf8_lossy;
            let right = name_hash(name) as usize % BUCKETS;
            if right != bucket {
                let cause = format_args!("it is in bucket {bucket}, and sought in {right}");
                report.find(Rule::SymbolHash, format_args!("{noun}, {}", text(name)), cause);
            } else if bucket_order(before, name).is_gt() {
                let cause = format_args!("it stands behind {} in bucket {bucket}", text(before));
                report.find(Rule::HashOrder, format_args!("{noun}, {}", text(name)), cause);
            }
            before = name;
        }
    }
}

pub fn address_map(pdb: &Reader, report: &mut Report) {
    let address =
        |&offset: &u32| record_at(&pdb.records, offset).map(|record| (u16_at(record.0, 12), u32_at(record.0, 8)));
    if let Some(index) = first_unsorted(pdb.publics.by_address.iter().map(address)) {
        report.find(
            Rule::PublicOrder,
            "publics",
            format_args!("entry {index} of the address map lies before the one before it"),
        );
    }
}

pub fn procedure_references(pdb: &Reader, report: &mut Report) {
    let listed = pdb.globals.offsets.iter().filter_map(|&offset| record_at(&pdb.records, offset));
    let references = listed.filter(|record| matches!(record.kind(), S_PROCREF | S_LPROCREF));
    let mut unmet: HashMap<_, _> = references
        .filter_map(|record| Some(((usize::from(u16_at(record.0, 12)?), u32_at(record.0, 8)? as usize), record)))
        .collect();
    for (index, module) in pdb.dbi.modules.iter().enumerate() {
        let (symbols, _) = pdb.module_bytes(index).unwrap_or_default();
        for (offset, record) in placed_records(&symbols, 4).filter(|(_, record)| record.is_procedure()) {
            if unmet.remove(&(index + 1, offset)).is_none() {
                let name = record.fields().skip(35).and_then(|fields| fields.text()).unwrap_or_default();
                let place = format_args!("module {}, function {name}", module.name);
                report.find(Rule::ProcedureReference, place, "the globals have no reference to it");
            }
        }
    }
    let mut unmet: Vec<_> = unmet.into_iter().collect();
    unmet.sort_unstable_by_key(|(target, _)| *target);
    for ((module, offset), record) in unmet {
        let place = format!("globals, {}", String::from_utf8_lossy(record.symbol_name()));
        report.find(Rule::ProcedureReference, place, format_args!("module {module} has no procedure at {offset:#x}"));
    }
}
