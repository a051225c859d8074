//! Runs of records, and tables of them that indexes lead into.

use bytes::Bytes;

use crate::codeview::constants::LF_UDT_MOD_SRC_LINE;
use crate::codeview::record::{FIRST_INDEX, MAX_LENGTH, Record, placed_records};
use crate::{Report, Rule};

/// What Microsoft's readers have against a record's size.
pub fn size_fault(record: Record, needs_alignment: bool) -> Option<String> {
    match record.0.len() {
        length if length > MAX_LENGTH => Some(format!("it has {length} bytes, and the limit is {MAX_LENGTH}")),
        // Microsoft's linker does not pad that one kind.
        length if needs_alignment && !length.is_multiple_of(4) && record.kind() != LF_UDT_MOD_SRC_LINE => {
            Some(format!("its {length} bytes are no multiple of 4"))
        }
        _ => None,
    }
}

#[derive(Clone, Default)]
pub struct RecordTable {
    bytes: Bytes,
    /// Where each record starts, and then where the last ends.
    offsets: Vec<u32>,
}

impl RecordTable {
    /// `noun` is what a record is called in findings.
    pub fn new(bytes: Bytes, noun: &str, report: &mut Report) -> Self {
        let mut offsets = vec![0];
        for (index, (offset, record)) in (FIRST_INDEX..).zip(placed_records(&bytes, 0)) {
            offsets.push((offset + record.0.len()) as u32);
            if let Some(cause) = size_fault(record, true) {
                report.find(Rule::RecordSize, format_args!("{noun} {index:#x}"), cause);
            }
        }
        let table = Self { bytes, offsets };
        if table.offset(table.end()) != Some(table.bytes.len()) {
            let place = format_args!("{noun} {:#x}", table.end());
            report.lose(&format!("the rest of the {noun}s"), place, "its length leads past the last record");
        }
        table
    }

    /// The index after the last.
    pub fn end(&self) -> u32 {
        FIRST_INDEX + self.offsets.len().saturating_sub(1) as u32
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn offset(&self, index: u32) -> Option<usize> {
        self.offsets.get(index.checked_sub(FIRST_INDEX)? as usize).map(|&offset| offset as usize)
    }

    pub fn get(&self, index: u32) -> Option<Record<'_>> {
        Some(Record(&self.bytes[self.offset(index)?..self.offset(index + 1)?]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Record<'_>)> {
        (FIRST_INDEX..self.end()).filter_map(|index| Some((index, self.get(index)?)))
    }
}
