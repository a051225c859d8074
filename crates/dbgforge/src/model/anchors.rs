//! Names positions by the symbols and sections before them.

use compact_str::format_compact;
use hashbrown::HashMap;

use super::{Layout, Position, Symbol, Text, UniqueNames};

#[derive(Clone, Debug)]
pub struct Anchor {
    pub position: Position,
    /// No other anchor has it: duplicates get `#2`, `#3` and so on.
    pub name: Text,
}

/// An anchor for each section and each symbol, in their order.
#[derive(Default)]
pub struct Anchors {
    pub sections: Vec<Anchor>,
    pub symbols: Vec<Anchor>,
    positions: HashMap<Text, Position>,
}

impl Anchors {
    /// `symbols` are sorted.
    pub fn new(layout: &Layout, symbols: &[Symbol]) -> Self {
        let mut names = UniqueNames::default();
        let mut positions = HashMap::new();
        let mut anchor = |position, name: &Text| {
            let name = names.add(name);
            positions.insert(name.clone(), position);
            Anchor { position, name }
        };
        let symbols = symbols.iter().map(|symbol| anchor(symbol.position, &symbol.linkage_name)).collect();
        let sections = layout.sections.iter().map(|section| anchor(section.range.start, &section.name)).collect();
        Self { sections, symbols, positions }
    }

    /// For anchors that have their names already.
    pub fn of_symbols(symbols: Vec<Anchor>) -> Self {
        let positions = symbols.iter().map(|symbol| (symbol.name.clone(), symbol.position)).collect();
        Self { sections: Vec::new(), symbols, positions }
    }

    pub fn position_of(&self, name: &str) -> Option<Position> {
        self.positions.get(name).copied()
    }

    /// The nearest anchor at or before `position`.
    pub fn before(&self, position: Position) -> Option<&Anchor> {
        let [section, symbol] = [&self.sections, &self.symbols]
            .map(|anchors| anchors[..anchors.partition_point(|anchor| anchor.position <= position)].last());
        section.into_iter().chain(symbol).max_by_key(|anchor| anchor.position)
    }

    /// `name` or `name+0x1c`, as [`split_offset`] reads it.
    pub fn spell(&self, position: Position) -> Text {
        match self.before(position) {
            Some(Anchor { position: start, name }) if *start == position && split_offset(name).0 == name => {
                name.clone()
            }
            Some(anchor) => format_compact!("{}+{:#x}", anchor.name, position.since(anchor.position)),
            None => format_compact!("+{:#x}", position.0),
        }
    }
}

/// A decimal number, or a hexadecimal one behind `0x`.
pub fn parse_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The same with an optional sign.
pub fn parse_signed(text: &str) -> Option<i64> {
    match text.strip_prefix('-') {
        Some(digits) => 0i64.checked_sub_unsigned(parse_number(digits.trim())?),
        None => parse_number(text.strip_prefix('+').unwrap_or(text).trim())?.try_into().ok(),
    }
}

/// Takes `name+offset` apart. Without an offset, all is the name.
pub fn split_offset(text: &str) -> (&str, u64) {
    text.rsplit_once('+').and_then(|(name, offset)| Some((name, parse_number(offset)?))).unwrap_or((text, 0))
}
