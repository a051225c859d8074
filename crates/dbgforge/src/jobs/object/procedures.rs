//! Names and sizes for the functions that no debug information describes.

use std::collections::BTreeMap;

use crate::codeview::write::BareProcedure;
use crate::container::object::{CodeSymbol, Linked};
use crate::model::{Anchors, Layout, Position, Range, RangeSet};
use crate::unwind::{Code, FunctionStart};

fn symbol_at(position: Position, linked: &Linked) -> Option<&CodeSymbol> {
    let first = linked.code_symbols.partition_point(|it| it.symbol.position < position);
    linked.code_symbols.get(first).filter(|it| it.symbol.position == position)
}

/// Its source name, or else its place.
pub fn function_name(start: Position, linked: &Linked, layout: &Layout, anchors: &Anchors) -> String {
    match symbol_at(start, linked) {
        Some(named) => named.symbol.source_name(layout).full().to_owned(),
        None => anchors.spell(start).into(),
    }
}

/// Each function reaches to the next, less its padding.
pub fn bare_procedures(
    linked: &Linked,
    found: &[FunctionStart],
    described: &RangeSet,
    layout: &Layout,
    code: &Code,
    anchors: &Anchors,
) -> Vec<BareProcedure> {
    let declared = linked
        .code_symbols
        .iter()
        .filter(|it| it.is_function)
        .map(|it| (it.symbol.position, (it.symbol.position, None)));
    let owners: BTreeMap<_, _> =
        declared.chain(found.iter().map(|start| (start.position, (start.owner, start.end)))).collect();
    let describe = |(&start, &(owner, known_end)): (&Position, &(Position, Option<Position>))| {
        let section_end = layout.sections[layout.locate(start)?.0].range.end;
        let end = owners.range(start.plus(1)..).next().map_or(section_end, |(&next, _)| next.min(section_end));
        let extent = described
            .gaps(Range::new(start, known_end.map_or(end, |known| known.min(end))))
            .next()
            .filter(|gap| gap.start == start)?;
        // A debugger would read an offset in a name as a sum.
        let name = |at| match symbol_at(at, linked) {
            Some(_) => function_name(at, linked, layout, anchors),
            None => format!("code_{:x}", at.0),
        };
        let symbol = symbol_at(start, linked);
        let name = if owner == start || symbol.is_some() { name(start) } else { format!("{}$cold", name(owner)) };
        Some(BareProcedure {
            name,
            code: code.without_padding(extent),
            is_external: symbol.is_some_and(|it| it.is_external),
        })
    };
    owners.iter().filter_map(describe).collect()
}
