//! The faults of a PDB's container and indexes, which no reader of its contents meets.

mod container;
mod symbols;
mod types;

use super::read::{Reader, dbi, type_table};
use super::type_stream;
use crate::codeview::read::FRAME_RECORD_SIZE;
use crate::support::bytes::u32_at;
use crate::{Report, Rule};

pub fn lint(pdb: &Reader, report: &mut Report) {
    container::pages(&pdb.streams, report);
    container::info(pdb, report);
    container::names(&pdb.names, report);
    for (number, noun) in [(type_stream::TYPES, "type"), (type_stream::IDS, "id")] {
        // Opening the file has reported the faults of the records.
        if let Some((header, records)) = type_table(&pdb.streams, number, noun, &mut Report::default()) {
            types::indexes(&header, &records, &pdb.streams, noun, report);
        }
    }
    symbols::hashes(&pdb.globals, &pdb.records, "globals", report);
    symbols::hashes(&pdb.publics, &pdb.records, "publics", report);
    symbols::address_map(pdb, report);
    symbols::procedure_references(pdb, report);
    addresses(pdb, report);
    pdb.context.types.lint(&pdb.context.symbols, report);
}

/// The number, from 0, of the first item that is less than the one before.
fn first_unsorted<T: Ord>(items: impl Iterator<Item = T> + Clone) -> Option<usize> {
    items.clone().zip(items.skip(1)).position(|(earlier, later)| later < earlier).map(|index| index + 1)
}

fn addresses(pdb: &Reader, report: &mut Report) {
    const PLACE: &str = "DBI stream";
    let sections = pdb.context.layout.sections.len();
    let mapped = pdb.dbi.section_map_length;
    if sections == 0 {
        report.find(Rule::SectionHeaders, PLACE, "it names no stream of section headers");
    } else if mapped != sections + 1 {
        report.find(
            Rule::SectionMap,
            PLACE,
            format_args!("{sections} sections need {} entries, not {mapped}", sections + 1),
        );
    }
    if let Some(index) = first_unsorted(pdb.dbi.contributions.iter().map(|part| (part.section, part.offset))) {
        report.find(Rule::ContributionOrder, PLACE, format_args!("contribution {index} lies before the one before it"));
    }
    let frames =
        pdb.dbi.optional_stream(dbi::FRAME_DATA).and_then(|stream| pdb.streams.get(stream)).unwrap_or_default();
    if let Some(index) =
        first_unsorted(dbi::frame_records(&frames).chunks(FRAME_RECORD_SIZE).map(|record| u32_at(record, 0)))
    {
        report.find(Rule::FrameDataOrder, "frame data", format_args!("record {index} starts before the one before it"));
    }
}
