//! An ELF file that describes code where it lies, and does not hold it.

use crate::codegen::tables::Destination;
use crate::codegen::write::Written;
use crate::codegen::{Model, WriteOptions};
use crate::container::{ElfFile, ElfSection, NewSection, RelocationKind, Target};
use crate::model::{Position, Range, RangeSet};
use crate::target::Platform;
use crate::{Error, ErrorKind, Report, Result};

/// More would need another table for the symbols.
const MAX_SECTIONS: usize = 0xfe00;

impl Model {
    pub(super) fn memory_image(&self, address_of: &dyn Fn(&str) -> Option<u64>) -> Result<(Vec<u8>, Report)> {
        let locate = |position| {
            let (symbol, offset) = self.symbol_of(position)?;
            address_of(symbol).map(|address| address.wrapping_add(offset)).ok_or_else(|| self.unplaced(symbol))
        };
        let code = self.own_code();
        let to = Destination::in_memory(Platform::SystemV, &code);
        let Written { sections, report, .. } = self.sections_for(&to, &WriteOptions::default())?;
        let mut elf = ElfFile::empty(self.layout.architecture);
        let mut parts = Vec::new();
        for (_, function, name) in self.functions() {
            for part in function.ranges().iter() {
                let start = Position(locate(part.start)?);
                parts.push((Range::new(start, start.plus(part.len())), name));
            }
        }
        add_code(&mut elf, &parts);
        for NewSection { name, mut bytes, fixups, alignment, .. } in sections {
            for fixup in &fixups {
                let target = match fixup.target {
                    _ if fixup.kind == RelocationKind::ThreadOffset32 => {
                        return Err(Error::new(
                            ErrorKind::Unsupported,
                            &self.path,
                            "has a thread-local, which only a linker can place",
                        ));
                    }
                    Target::Program(position) => locate(position)?,
                    Target::Section(_) => 0,
                };
                NewSection::fill(&mut bytes, fixup, fixup.addend.wrapping_add(target as i64));
            }
            elf.add(
                name,
                ElfSection { kind: ElfSection::DATA, alignment: alignment.into(), ..ElfSection::default() },
                Some(&bytes),
            );
        }
        Ok((elf.finish(), report))
    }
}

/// gdb ignores a section that overlaps another file's, so none spans more than the padding between functions.
fn add_code(elf: &mut ElfFile, parts: &[(Range, &str)]) {
    const NO_CONTENTS: u32 = 8;
    const LOADED_CODE: u64 = 6;
    const PADDING: u64 = 16;
    let mut runs: Vec<Range> = parts.iter().map(|part| part.0).collect::<RangeSet>().into_iter().collect();
    let widest_gap = if runs.len() > MAX_SECTIONS { u64::MAX } else { PADDING };
    runs.dedup_by(|next, kept| (next.start.since(kept.end) < widest_gap).then(|| kept.end = next.end).is_some());
    let header = |run: &Range| ElfSection {
        kind: NO_CONTENTS,
        flags: LOADED_CODE,
        address: run.start.0,
        size: run.len(),
        alignment: 1,
        ..ElfSection::default()
    };
    let numbers: Vec<_> = runs.iter().map(|run| elf.add(".text", header(run), None) as u16).collect();
    let section_of = |code: Range| numbers[runs.partition_point(|run| run.start <= code.start).saturating_sub(1)];
    let placed = parts.iter().filter(|part| !part.0.is_empty());
    elf.name_functions(placed.map(|&(code, name)| (name, section_of(code), [code.start.0, code.len()])));
}
