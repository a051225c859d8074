//! What keeps a debugger from finding an image's PDB.

use super::{Image, field};
use crate::{Report, Rule};

impl Image<'_> {
    pub fn lint(&self, name: &str, report: &mut Report) {
        let alignment = self.field(field::FILE_ALIGNMENT) as usize;
        // A signature follows the padding.
        if alignment != 0 && !self.file.len().is_multiple_of(alignment) && !self.is_signed() {
            let cause = format!("its {} bytes are no multiple of its file alignment, {alignment}", self.file.len());
            report.find(Rule::ImagePadding, name, cause);
        }
        if self.pdb_record().is_none_or(|record| record.name.is_empty()) {
            report.find(Rule::PdbName, name, "it names no PDB");
        }
        for (number, entry) in (1..).zip(self.debug_entries()).filter(|(_, entry)| entry.is_codeview()) {
            let size = entry.size as usize;
            let mapped = self.bytes_at(entry.rva).and_then(|bytes| bytes.get(..size));
            let cause = match (mapped, self.file.get(entry.file_offset as usize..).and_then(|bytes| bytes.get(..size)))
            {
                (None, _) => format!("its RVA, {:#x}, leads to no record", entry.rva),
                (mapped, stored) if mapped != stored => {
                    format!("its file offset, {:#x}, does not lead to its record", entry.file_offset)
                }
                _ => continue,
            };
            report.find(Rule::DebugDirectory, format_args!("{name}, debug directory entry {number}"), cause);
        }
    }
}
