//! Finds the image base that the DWARF's addresses count from.
//!
//! Linkers give DWARF no base relocations, so a tool that rebases an image on disk leaves it at the old base.

use gimli::constants::*;
use hashbrown::HashMap;

use super::abbrev::Attr;
use super::entry::Walk;
use super::sections::Sections;
use super::units::{self, Unit};
use crate::model::{Layout, Position};

/// Windows loads images at multiples of this.
const GRANULARITY: u64 = 0x1_0000;
const SAMPLED_UNITS: usize = 16;
const SAMPLED_FUNCTIONS: usize = 32;

/// The base at which most sampled functions start where the image has one: `starts`, which are sorted.
/// `None` if the DWARF fits the image at no base.
pub fn image_base(sections: &Sections, layout: &Layout, starts: &[Position]) -> Option<u64> {
    let mut sample = Vec::new();
    for unit in units::open_sample(sections, SAMPLED_UNITS) {
        add_function_addresses(&unit, &mut sample);
        if sample.len() >= SAMPLED_FUNCTIONS {
            break;
        }
    }
    sample.sort_unstable();
    sample.dedup();
    let is_most = |count: usize| 2 * count > sample.len();
    let is_start =
        |address: &&u64| address.checked_sub(layout.base).is_some_and(|at| starts.binary_search(&Position(at)).is_ok());
    if sample.is_empty() || is_most(sample.iter().filter(is_start).count()) {
        return Some(layout.base);
    }

    let mut votes: HashMap<u64, usize> = HashMap::new();
    for start in starts {
        for base in sample.iter().filter_map(|address| address.checked_sub(start.0)) {
            if base.is_multiple_of(GRANULARITY) {
                *votes.entry(base).or_default() += 1;
            }
        }
    }
    let most_votes = votes.values().copied().max().unwrap_or(0);
    votes.retain(|_, count| *count == most_votes);
    if is_most(most_votes) && votes.len() == 1 {
        return votes.into_keys().next();
    }
    // An image without symbols may tell of too few functions.
    let is_in_code = |&&address: &&u64| layout.code_between(address, address).is_some();
    is_most(sample.iter().filter(is_in_code).count()).then_some(layout.base)
}

/// Damage ends the search; reading the unit reports it.
fn add_function_addresses(unit: &Unit, sample: &mut Vec<u64>) {
    // Linkers mark what they drop with an address near zero or near the top.
    let is_kept = |address: &u64| {
        let highest = u64::MAX >> (64 - 8 * unit.encoding.address_size);
        (GRANULARITY..highest - GRANULARITY).contains(address)
    };
    let Ok(root) = unit.root_entry() else { return };
    if root.has(Attr::DwoName) {
        sample.extend(root.address(Attr::LowPc).filter(is_kept));
    }
    let mut walk = Walk::below(&root);
    while let Ok(Some((entry, _))) = walk.next()
        && sample.len() < SAMPLED_FUNCTIONS
    {
        if entry.tag() == DW_TAG_subprogram {
            sample.extend(entry.address(Attr::LowPc).filter(is_kept));
        }
    }
}
