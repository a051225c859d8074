//! Adds sections to a 64-bit Mach-O object, at the end of its one segment.

use super::{CUT_SHORT, Place, TOO_LARGE, unsupported};
use crate::container::{NewSection, RelocationKind, SectionKind, Target};
use crate::model::Position;
use crate::support::bytes::{Put, set_u32, u32_at, u64_at};
use crate::target::Architecture;

const HEADER_SIZE: usize = 32;
const SEGMENT: u32 = 0x19;
const SEGMENT_SIZE: usize = 72;
const SECTION_SIZE: usize = 80;

/// Where the parts of the file are.
#[derive(Default)]
struct Object {
    segment: usize,
    sections: Vec<usize>,
    /// The fields that hold an offset into the file.
    offsets: Vec<usize>,
    commands_end: usize,
    /// Of the segment, in the file and in memory.
    file_end: usize,
    address_end: u64,
}

impl Object {
    fn parse(file: &[u8]) -> Option<Self> {
        let mut object = Self::default();
        let mut at = HEADER_SIZE;
        for _ in 0..u32_at(file, 16)? {
            let size = Some(u32_at(file, at + 4)? as usize).filter(|&size| size >= 8 && at + size <= file.len())?;
            let fields: &[usize] = match u32_at(file, at)? {
                // The symbols, the dynamic symbols, and the commands that point to data for the linker.
                0x2 => &[8, 16],
                0xb => &[32, 40, 48, 56, 64, 72],
                0x1e | 0x26 | 0x29 | 0x2e => &[8],
                SEGMENT if object.segment == 0 => {
                    let count = Some(u32_at(file, at + 64)? as usize)
                        .filter(|count| SEGMENT_SIZE + count * SECTION_SIZE == size)?;
                    object.segment = at;
                    object.sections.extend((0..count).map(|index| at + SEGMENT_SIZE + index * SECTION_SIZE));
                    object.offsets.extend(object.sections.iter().flat_map(|section| [section + 48, section + 56]));
                    object.address_end =
                        u64_at(file, at + 24)?.checked_add(u64_at(file, at + 32)?).filter(|&end| end < 1 << 62)?;
                    object.file_end =
                        usize::try_from(u64_at(file, at + 40)?.checked_add(u64_at(file, at + 48)?)?).ok()?;
                    &[]
                }
                SEGMENT => return None,
                _ => &[],
            };
            object.offsets.extend(fields.iter().filter(|&&field| field + 4 <= size).map(|field| at + field));
            at += size;
        }
        object.commands_end = at;
        (object.segment != 0 && (at..=file.len()).contains(&object.file_end)).then_some(object)
    }
}

fn put_header(out: &mut Vec<u8>, section: &NewSection, address: u64, [offset, relocations, count]: [usize; 3]) {
    const DEBUG: u32 = 0x0200_0000;
    const FRAMES: u32 = 0x6800_000b;
    let (segment, flags) = if section.kind == SectionKind::Debug { ("__DWARF", DEBUG) } else { ("__TEXT", FRAMES) };
    out.bytes(section.name.as_bytes()).align(16).bytes(segment.as_bytes()).align(16);
    out.sized(address, 8).sized(section.bytes.len() as u64, 8).u32(offset as u32).u32(section.alignment.ilog2());
    out.u32(if count == 0 { 0 } else { relocations as u32 }).u32(count as u32).u32(flags).bytes(&[0; 12]);
}

/// Debuggers read an object's DWARF as it stands, so its fields get the addresses that the object itself has.
fn relocate(
    section: &mut NewSection,
    address: u64,
    address_of: impl Fn(usize) -> Option<u64>,
    locate: &dyn Fn(Position) -> Place,
) -> Result<Vec<u8>, String> {
    const EIGHT_BYTES: u32 = 3 << 25;
    const BY_SYMBOL: u32 = 1 << 27;
    let mut entries = Vec::new();
    for fixup in section.fixups.iter().rev() {
        let Target::Program(position) = fixup.target else { return Err(unsupported(fixup, section.name)) };
        let place = locate(position);
        let by_section =
            place.section.and_then(|(number, offset)| Some((number as u32, address_of(number)?.wrapping_add(offset))));
        let by_symbol = place.symbol.map(|(symbol, offset)| (symbol as u32 | BY_SYMBOL, offset));
        let value = match (fixup.kind, by_section, by_section.or(by_symbol)) {
            (RelocationKind::Relative64, Some((_, target)), _) => target.wrapping_sub(address + fixup.offset as u64),
            (RelocationKind::Address64, _, Some((number, value))) => {
                entries.u32(fixup.offset as u32).u32(number | EIGHT_BYTES);
                value
            }
            _ => return Err(unsupported(fixup, section.name)),
        };
        NewSection::fill(&mut section.bytes, fixup, fixup.addend.wrapping_add(value as i64));
    }
    Ok(entries)
}

pub fn append(
    file: &[u8],
    architecture: Architecture,
    mut sections: Vec<NewSection>,
    locate: &dyn Fn(Position) -> Place,
) -> Result<Vec<u8>, String> {
    if architecture == Architecture::X86 || !file.starts_with(&0xfeed_facf_u32.to_le_bytes()) {
        return Err("only 64-bit Mach-O objects are handled".to_owned());
    }
    let object = Object::parse(file).ok_or(CUT_SHORT)?;
    if object.sections.len() + sections.len() > 255 {
        return Err("it would pass the format's limit of 255 sections".to_owned());
    }
    let growth = sections.len() * SECTION_SIZE;
    let first_address = object.address_end.next_multiple_of(8);
    let padding = object.file_end.next_multiple_of(8) - object.file_end;
    let added: usize = sections.iter().map(|section| section.bytes.len().next_multiple_of(8)).sum();
    let inserted = (padding + added).next_multiple_of(8);
    let mut headers = Vec::new();
    let mut data = vec![0; padding];
    let mut relocations = Vec::new();
    let relocations_start = (file.len() + growth + inserted).next_multiple_of(8);
    let address_of = |number: usize| u64_at(file, object.sections.get(number.checked_sub(1)?)? + 32);
    for section in &mut sections {
        let address = first_address + (data.len() - padding) as u64;
        let entries = relocate(section, address, address_of, locate)?;
        put_header(
            &mut headers,
            section,
            address,
            [object.file_end + growth + data.len(), relocations_start + relocations.len(), entries.len() / 8],
        );
        data.bytes(section.bytes.align(8));
        relocations.bytes(&entries);
    }
    data.resize(inserted, 0);
    u32::try_from(relocations_start + relocations.len()).map_err(|_| TOO_LARGE)?;

    let mut commands = file[..object.commands_end].to_vec();
    let mut add =
        |at: usize, more: usize| set_u32(&mut commands, at, u32_at(file, at).unwrap_or(0).wrapping_add(more as u32));
    for &at in object.offsets.iter().filter(|&&at| u32_at(file, at) != Some(0)) {
        // An empty section at the segment's end stays before the new ones.
        let is_contents = object.sections.binary_search(&at.wrapping_sub(48)).is_ok();
        add(
            at,
            growth
                + if is_contents || (u32_at(file, at).unwrap_or(0) as usize) < object.file_end { 0 } else { inserted },
        );
    }
    let in_memory = (first_address - object.address_end) as usize + inserted;
    [(4, growth), (32, in_memory), (40, growth), (48, inserted), (64, sections.len())]
        .into_iter()
        .for_each(|(field, more)| add(object.segment + field, more));
    add(20, growth);
    let (before, after) = commands.split_at(object.segment + SEGMENT_SIZE + object.sections.len() * SECTION_SIZE);
    let mut out =
        [before, &headers, after, &file[object.commands_end..object.file_end], &data, &file[object.file_end..]]
            .concat();
    out.align(8).bytes(&relocations);
    Ok(out)
}
