//! Range lists and location lists.

use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::{Cursor, Result};
use super::entry::{Entry, Value};
use super::units::Unit;
use crate::model::{Layout, Range};

/// Gives `each` the ranges of an entry's code that the linker kept, in the order listed.
pub fn code_ranges(entry: &Entry, layout: &Layout, mut each: impl FnMut(Range)) -> Result<()> {
    let mut keep =
        |start, end| layout.code_between(start, end).filter(|range| !range.is_empty()).into_iter().for_each(&mut each);
    let unit = entry.unit;
    let Some(list) = entry.value(Attr::Ranges) else {
        if let Some(start) = entry.address(Attr::LowPc) {
            let after = |length| start.saturating_add(length);
            keep(start, entry.number(Attr::HighPc).map(after).or_else(|| entry.address(Attr::HighPc)).unwrap_or(start));
        }
        return Ok(());
    };
    let (mut cursor, shape) = if unit.encoding.version >= 5 {
        (list_start(".debug_rnglists", &unit.sections.rnglists, unit.rnglists_base, list, entry)?, Shape::Ranges)
    } else {
        let mut cursor = list_start(".debug_ranges", &unit.linked.sections.ranges, 0, list, entry)?;
        cursor.bytes(if unit.is_split { unit.linked.split_ranges_base } else { 0 })?;
        (cursor, Shape::Pairs)
    };
    let mut base = unit.linked.base_address;
    while let Some((start, end)) = next_bounds(&mut cursor, unit, shape, &mut base)? {
        keep(start, end);
    }
    Ok(())
}

/// Gives `each` the ranges and expressions of the location list that `list` refers to.
pub fn locations<'a>(
    entry: &Entry<'a>,
    list: Value,
    layout: &Layout,
    mut each: impl FnMut(Range, &'a [u8]),
) -> Result<()> {
    let unit = entry.unit;
    let (mut cursor, shape) = if unit.encoding.version >= 5 {
        (list_start(".debug_loclists", &unit.sections.loclists, unit.loclists_base, list, entry)?, Shape::Locations)
    } else {
        let shape = if unit.is_split { Shape::SplitLocations } else { Shape::Pairs };
        (list_start(".debug_loc", &unit.sections.loc, 0, list, entry)?, shape)
    };
    let mut base = unit.linked.base_address;
    while let Some((start, end)) = next_bounds(&mut cursor, unit, shape, &mut base)? {
        let length = if shape == Shape::Locations { cursor.uleb()? } else { cursor.sized(2)? };
        let expression = cursor.bytes(length)?;
        if let Some(range) = (start < end).then(|| layout.code_between(start, end)).flatten() {
            each(range, expression);
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// Before DWARF 5.
    Pairs,
    Ranges,
    Locations,
    /// GNU's split DWARF 4.
    SplitLocations,
}

fn list_start<'a>(name: &'static str, section: &'a [u8], base: u64, list: Value, entry: &Entry) -> Result<Cursor<'a>> {
    let offset = match list {
        Value::ListIndex(index) => {
            base.saturating_add(Cursor::new(name, section, base).element(index, entry.unit.encoding.offset_size)?)
        }
        _ => list.number().ok_or_else(|| entry.damage("an attribute has the wrong form for a list"))?,
    };
    Ok(Cursor::new(name, section, offset))
}

/// The addresses of a list's next range. Sums saturate, so what a linker marked as dropped with
/// all ones stays outside the program.
#[inline(always)]
fn next_bounds(cursor: &mut Cursor, unit: &Unit, shape: Shape, base: &mut u64) -> Result<Option<(u64, u64)>> {
    let size = unit.encoding.address_size;
    loop {
        if shape == Shape::Pairs {
            match (cursor.sized(size)?, cursor.sized(size)?) {
                (0, 0) => return Ok(None),
                (start, address) if start == u64::MAX >> (64 - 8 * size) => *base = address,
                (start, end) => return Ok(Some((base.saturating_add(start), base.saturating_add(end)))),
            }
            continue;
        }
        let kind = cursor.u8()?;
        if kind == DW_LLE_offset_pair.0 {
            return Ok(Some((base.saturating_add(cursor.short_uleb()?), base.saturating_add(cursor.short_uleb()?))));
        }
        // Range lists lack the default entry, so their later kinds are one lower.
        let kind = DwLle(kind.saturating_add((shape == Shape::Ranges && kind >= DW_LLE_default_location.0).into()));
        let mut indexed = || unit.indexed_address(cursor.uleb()?);
        let bounds = match kind {
            DW_LLE_end_of_list => return Ok(None),
            DW_LLE_base_addressx | DW_LLE_base_address => {
                *base = if kind == DW_LLE_base_addressx { indexed()? } else { cursor.sized(size)? };
                continue;
            }
            DW_LLE_GNU_view_pair => {
                cursor.uleb().and(cursor.uleb())?;
                continue;
            }
            DW_LLE_startx_endx => (indexed()?, indexed()?),
            DW_LLE_startx_length | DW_LLE_start_length => {
                let start = if kind == DW_LLE_startx_length { indexed()? } else { cursor.sized(size)? };
                let length = if shape == Shape::SplitLocations { cursor.sized(4)? } else { cursor.uleb()? };
                (start, start.saturating_add(length))
            }

            DW_LLE_default_location => (0, 0),
            DW_LLE_start_end => (cursor.sized(size)?, cursor.sized(size)?),
            _ => return Err(cursor.damage(format_args!("unknown kind of list entry {:#x}", kind.0))),
        };
        return Ok(Some(bounds));
    }
}
