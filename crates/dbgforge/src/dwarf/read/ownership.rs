//! Decides which unit describes each byte of code.
//!
//! Linkers keep the DWARF of functions that they drop or fold, and point it at address zero or at
//! the copy that they kept. The first description of an address wins, as the first copy does.

use super::scan::Code;
use crate::model::{Position, Range, RangeSet, Symbol, make_disjoint};

/// The code that one unit describes.
#[derive(Default)]
pub struct Owned {
    /// Ranges, each with its function's index in the outline; sorted by function, then as listed.
    pub functions: Vec<(Range, u32)>,
    /// How many functions had code, before other descriptions took it.
    pub claimants: usize,
    /// Code with lines and no function, and the index of the symbol that starts it.
    pub stubs: Vec<(Range, Option<usize>)>,
    /// What has lines between the end of a function and the next code; sorted.
    pub padding: Vec<Range>,
}

impl Owned {
    /// The padding that follows a range of a function.
    pub fn padding_behind(&self, range: Range) -> Option<Range> {
        let next = self.padding.get(self.padding.partition_point(|padding| padding.start < range.end));
        next.copied().filter(|padding| padding.start == range.end)
    }
}

/// `symbols` are sorted.
pub fn assign(mut units: Vec<Code>, symbols: &[Symbol]) -> Vec<Owned> {
    let mut owned: Vec<Owned> = units.iter().map(|_| Owned::default()).collect();
    let mut claims = Vec::new();
    for (unit, code) in (0u32..).zip(&units) {
        owned[unit as usize].claimants = code.functions.chunk_by(|a, b| a.1 == b.1).count();
        claims.extend((0u32..).zip(&code.functions).map(|(index, (range, _))| (range.start, unit, index)));
    }
    claims.sort_unstable();
    end_overlong_ranges(&claims, &mut units, symbols);
    let mut taken = Position(0);
    let winners = claims.into_iter().map(|(start, unit, index)| {
        let range = &mut units[unit as usize].functions[index as usize].0;
        if start < taken {
            range.end = start;
        }
        taken = taken.max(range.end);
        *range
    });
    let in_functions: RangeSet = winners.collect();

    let mut stubs = Vec::new();
    for (unit, code) in units.into_iter().enumerate() {
        owned[unit].functions = code.functions;
        owned[unit].functions.retain(|(range, _)| !range.is_empty());
        for &sequence in &code.sequences {
            for gap in in_functions.gaps(sequence) {
                for (range, symbol) in cut_at_symbols(gap, symbols) {
                    match symbol.is_some() || range.start == sequence.start {
                        true => stubs.push((range, (unit, symbol))),
                        false => owned[unit].padding.push(range),
                    }
                }
            }
        }
        owned[unit].padding.sort_unstable();
    }
    stubs.sort_by_key(|(range, _)| range.start);
    stubs.dedup_by_key(|(range, _)| range.start);
    make_disjoint(&mut stubs);
    for (range, (unit, symbol)) in stubs {
        owned[unit].stubs.push((range, symbol));
    }
    owned
}

/// Free Pascal lets a function's range reach into the next, which a symbol shows to start there. `claims` are sorted.
fn end_overlong_ranges(claims: &[(Position, u32, u32)], units: &mut [Code], symbols: &[Symbol]) {
    let mut firsts = claims.chunk_by(|a, b| a.0 == b.0).map(|same_start| same_start[0]).peekable();
    while let Some((_, unit, index)) = firsts.next()
        && let Some(&(_, next_unit, next_index)) = firsts.peek()
    {
        let next = units[next_unit as usize].functions[next_index as usize].0;
        let range = &mut units[unit as usize].functions[index as usize].0;
        let starts_at_symbol = || symbols.binary_search_by_key(&next.start, |symbol| symbol.position).is_ok();
        if next.start < range.end && range.end <= next.end && starts_at_symbol() {
            range.end = next.start;
        }
    }
}

fn cut_at_symbols(gap: Range, symbols: &[Symbol]) -> impl Iterator<Item = (Range, Option<usize>)> {
    let [first, end] =
        [gap.start, gap.end].map(|position| symbols.partition_point(|symbol| symbol.position < position));
    let start_of = move |index: usize| if index < end { symbols[index].position } else { gap.end };
    let unnamed = [(Range::new(gap.start, start_of(first)), None)];
    let named = (first..end).map(move |index| (Range::new(start_of(index), start_of(index + 1)), Some(index)));
    unnamed.into_iter().chain(named).filter(|(range, _)| !range.is_empty())
}
