//! Gives entries to the functions of an ARM64 object.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{Fault, Recovery, Shortfall};
use crate::container::object::Linked;
use crate::container::{Binary, ComdatOf};
use crate::target::Architecture;
use crate::unwind::arm64::{arm64_entries_of_code, needs_arm64_entry};
use crate::unwind::{Code, WindowsTables};

/// Each function has a symbol, and ends where the next one starts.
pub fn recover_arm64(binary: &Binary, linked: &Linked, comdat_of: ComdatOf, out: &mut Recovery) {
    if binary.layout.architecture != Architecture::Arm64 {
        return;
    }
    let unwound: BTreeSet<_> = binary.unwind_table.iter().flatten().map(|entry| entry.start).collect();
    let functions = linked.code_symbols.iter().filter(|it| it.is_function || it.is_external);
    let starts: BTreeSet<_> = functions.map(|it| it.symbol.position).chain(unwound.iter().copied()).collect();
    let code = Code::of(binary);
    let mut tables = IndexMap::new();
    for &start in starts.difference(&unwound) {
        let rest = code.from(start).unwrap_or_default();
        let next = starts.range(start.plus(1)..).next();
        let bytes = &rest[..next.map_or(rest.len(), |next| rest.len().min(next.since(start) as usize))];
        if !needs_arm64_entry(bytes) {
            continue;
        }
        match arm64_entries_of_code(bytes, false) {
            Ok(entries) => {
                let tables = tables.entry(comdat_of(start)).or_insert_with_key(|&comdat| WindowsTables::new(comdat));
                tables.add_arm64(start, &entries, None);
                out.functions += u64::from(!entries.is_empty());
            }
            Err((offset, cause)) => {
                out.shortfalls.push((start, Shortfall::NoEntry, Fault::new(start.plus(offset), cause)))
            }
        }
    }
    out.tables.extend(tables.into_values());
}
