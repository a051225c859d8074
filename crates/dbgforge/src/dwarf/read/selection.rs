//! Which units are read. Scanning all takes a second in a large program, and a stack needs few.

use super::lists;
use super::units::Dwarf;
use crate::model::{Layout, Position, Range, overlapping};

/// How much of a program a job needs.
#[derive(Clone, Copy, Default)]
pub enum Selection<'a> {
    #[default]
    All,
    /// Every type is then the unknown one.
    WithoutTypes,
    /// The units with code at these sorted positions, and the types that they define.
    At(&'a [Position]),
}

pub struct Chosen {
    /// For each unit.
    pub is_read: Vec<bool>,
    /// The positions that one of those says it has.
    pub claimed: Vec<Position>,
}

/// The first unit that claims each position, and all that do not say what they have. `None` if one may refer to
/// another, whose names and types would be missing.
pub fn units_at(dwarf: &Dwarf, layout: &Layout, positions: &[Position]) -> Option<Chosen> {
    let mut is_claimed = vec![false; positions.len()];
    let mut is_read = Vec::new();
    for unit in &dwarf.units {
        let root = unit.root_entry().ok()?;
        let mut is_wanted = !root.has_code();
        let claim = |range: Range| {
            let first = positions.partition_point(|&position| position < range.start);
            let count = overlapping(positions, range, |&position| Range::byte(position)).len();
            for claimed in &mut is_claimed[first..first + count] {
                is_wanted |= !std::mem::replace(claimed, true);
            }
        };
        lists::code_ranges(&root, layout, claim).ok()?;
        if is_wanted && unit.abbrevs.refers_to_other_units {
            return None;
        }
        is_read.push(is_wanted);
    }
    let claimed = positions.iter().zip(is_claimed).filter(|pair| pair.1).map(|pair| *pair.0).collect();
    Some(Chosen { is_read, claimed })
}
