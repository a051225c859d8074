//! The data that a running program has as its file has it, but for pointers.

use bytes::Bytes;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, SectionKind, elf};

use super::File;

/// Where the loader copies a library's data into the program, whose file has zeros there.
fn copied_data(file: &File) -> std::ops::Range<u64> {
    let copy =
        if file.architecture() == object::Architecture::Aarch64 { elf::R_AARCH64_COPY } else { elf::R_X86_64_COPY };
    let relro =
        file.section_by_name(".data.rel.ro").map_or(0..0, |it| it.address()..it.address().saturating_add(it.size()));
    let relocations = file.dynamic_relocations().into_iter().flatten();
    let copies =
        relocations.filter(|(at, it)| relro.contains(at) && it.flags() == RelocationFlags::Elf { r_type: copy });
    let Some((first, last)) = copies.map(|(at, _)| (at, at)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
        return 0..0;
    };
    let size = file.dynamic_symbols().filter(|it| it.address() == last).map(|it| it.size()).max();
    first..last.saturating_add(size.unwrap_or(u64::MAX))
}

/// Each part, with its address.
pub fn constant_data(bytes: &Bytes) -> Vec<(u64, Bytes)> {
    let Ok(file) = File::parse(&bytes[..]) else { return Vec::new() };
    let copied = copied_data(&file);
    let mut parts = Vec::new();
    for section in file.sections().filter(|section| section.address() != 0) {
        // The tables of virtual functions are there, where code is position-independent.
        let is_relocated_once = matches!(section.name(), Ok(".data.rel.ro" | "__const"));
        if (is_relocated_once || matches!(section.kind(), SectionKind::ReadOnlyData | SectionKind::ReadOnlyString))
            && let Ok(data) = section.data()
        {
            let [start, end] =
                [copied.start, copied.end].map(|at| at.saturating_sub(section.address()).min(data.len() as u64));
            parts.push((section.address(), bytes.slice_ref(&data[..start as usize])));
            parts.push((section.address().wrapping_add(end), bytes.slice_ref(&data[end as usize..])));
        }
    }
    parts.retain(|(_, data)| !data.is_empty());
    parts
}
