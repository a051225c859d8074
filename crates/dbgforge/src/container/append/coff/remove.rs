//! Removes the DWARF of a COFF object.

use super::object::{ASSOCIATIVE, MANY_RELOCATIONS, Object, STATIC, each_symbol};
use crate::container::append::CUT_SHORT;
use crate::container::coff::SectionHeader;
use crate::model::{Position, Range, RangeSet};
use crate::support::bytes::{Put, set_u16, set_u32, u16_at, u32_at};

const RELOCATION_SIZE: usize = 10;

/// Sections of several kinds hold symbols' indexes, so each record keeps its place, as an absolute static symbol.
const PLACEHOLDER: [u8; 20] = *b"@removed\0\0\0\0\xff\xff\xff\xff\0\0\x03\0";

fn is_dwarf(name: &[u8]) -> bool {
    // Rust's start-up code reads this one.
    [".debug_", ".zdebug_", ".gnu.linkonce.wi.", ".gnu.linkonce.wt."]
        .iter()
        .any(|prefix| name.starts_with(prefix.as_bytes()))
        && name != b".debug_gdb_scripts"
}

/// Where a section's contents and relocations lie in the file.
fn extents(file: &[u8], header: &SectionHeader) -> [std::ops::Range<usize>; 2] {
    let start = u32_at(&header.unused, 0).unwrap_or(0) as usize;
    let count = match u16_at(&header.unused, 8).unwrap_or(0) {
        0xffff if header.flags & MANY_RELOCATIONS != 0 => u32_at(file, start).unwrap_or(0) as usize,
        count => count.into(),
    };
    [header.file_range(), start..start.saturating_add(count.saturating_mul(RELOCATION_SIZE))]
}

fn set_of(ranges: impl Iterator<Item = std::ops::Range<usize>>) -> RangeSet {
    ranges.map(|range| Range::new(Position(range.start as u64), Position(range.end as u64))).collect()
}

/// Returns the indexes of the symbols that are gone, or `None` if what stays needs one.
fn renumber_symbols(object: &mut Object, numbers: &[Option<u32>]) -> Option<Vec<usize>> {
    let renumbered = |old: u32| numbers.get((old as usize).wrapping_sub(1)).copied().unwrap_or(Some(old));
    let mut gone = Vec::new();
    let mut is_needed = false;
    each_symbol(&mut object.symbols, |index, symbol, auxiliary| {
        let Some(number) = renumbered(u32_at(symbol, 12).unwrap_or(0)) else {
            const LABEL: u8 = 6;
            is_needed |= !matches!(symbol[18], STATIC | LABEL);
            gone.push(index);
            *symbol = PLACEHOLDER;
            return auxiliary.fill(PLACEHOLDER);
        };
        set_u32(symbol, 12, number);
        if let [definition] = auxiliary
            && (symbol[18], u16_at(symbol, 16), definition[14]) == (STATIC, Some(0), ASSOCIATIVE)
        {
            let leader = renumbered(u32::from_le_bytes([12, 13, 16, 17].map(|at| definition[at])));
            is_needed |= leader.is_none();
            set_u16(definition, 12, leader.unwrap_or(0) as u16);
            set_u16(definition, 16, (leader.unwrap_or(0) >> 16) as u16);
        }
    });
    (!is_needed).then_some(gone)
}

/// `None` if the program or another object may refer to the DWARF.
pub fn without_dwarf(file: &[u8]) -> Result<Option<Vec<u8>>, String> {
    let mut object = Object::parse(file).ok_or(CUT_SHORT)?;
    let mut kept = Vec::new();
    let mut removed = Vec::new();
    let mut numbers = Vec::new();
    for header in &object.headers {
        let stays = !is_dwarf(object.name_of(header));
        if stays { &mut kept } else { &mut removed }.push(header.clone());
        numbers.push(stays.then_some(kept.len() as u32));
    }
    let Some(gone) = renumber_symbols(&mut object, &numbers) else { return Ok(None) };
    for header in &kept {
        let relocations = file.get(extents(file, header)[1].clone()).ok_or(CUT_SHORT)?;
        let real = relocations.chunks(RELOCATION_SIZE).skip((header.flags & MANY_RELOCATIONS != 0).into());
        if real.filter_map(|entry| u32_at(entry, 4)).any(|symbol| gone.binary_search(&(symbol as usize)).is_ok()) {
            return Ok(None);
        }
    }
    let [used, unused] = [&kept, &removed].map(|headers| set_of(headers.iter().flat_map(|it| extents(file, it))));
    let unused: RangeSet = unused.without(&used).collect();
    object.headers = kept;
    let mut out = vec![0; object.head_size()];
    let mut moves = Vec::new();
    let body = Position(object.body.1 as u64);
    for part in unused.gaps(Range::new(body, body.plus(object.body.0.len() as u64))) {
        moves.push((part.start.0 as u32, out.len() as u32));
        out.bytes(&file[part.start.0 as usize..part.end.0 as usize]);
    }
    object.move_contents(|offset| {
        let last = moves[..moves.partition_point(|&(from, _)| from <= offset)].last();
        last.map_or(offset, |&(from, to)| (offset - from).saturating_add(to))
    });
    object.finish(out).map(Some)
}
