//! Completes a unit's type graph once all units are outlined: references may cross units.

use gimli::constants::*;

use super::cursor::Result;
use super::entry::EntryRef;
use super::names::Names;
use super::outline::{Outline, node_at};
use super::scan::{Graph, Naming};
use super::units::Dwarf;
use crate::model::merge::{Identity, NodeRef, Part};
use crate::support::fingerprint::Fingerprint;

pub fn complete(dwarf: &Dwarf, outlines: &[Outline], unit: u32, graph: Graph) -> Part {
    let Graph { mut part, named } = graph;
    for edge in part.edges.iter_mut().filter(|edge| !matches!(**edge, NodeRef::VOID | NodeRef::UNKNOWN)) {
        *edge = node_at(outlines, EntryRef { unit: edge.part, offset: edge.index });
    }
    part.names.reserve_exact(named.len());
    let mut names = Names::new(dwarf, outlines);
    for (node, naming) in named {
        let at = EntryRef { unit, offset: outlines[unit as usize].types.get(node) };
        if add_name(dwarf, &mut names, &mut part, at, node, naming).is_err() {
            // Merged with nothing, so that reading it in full meets the damage and reports it.
            let hash = &mut part.nodes[node as usize].hash;
            *hash = hash.with(unit.into()).with(node.into());
        }
    }
    part
}

fn add_name<'a>(
    dwarf: &'a Dwarf<'a>,
    names: &mut Names<'a>,
    part: &mut Part,
    at: EntryRef,
    node: u32,
    naming: Naming,
) -> Result<()> {
    let entry = dwarf.entry(at)?;
    let described = names.describe_type(&entry)?;
    let Some(leaf) = names.leaf(&described)? else { return Ok(()) };
    let name = names.scope_around(described.first_declaration.at())?.print_of(&leaf, at.unit);
    give_name(part, node, entry.tag(), naming, name);
    Ok(())
}

#[inline]
pub fn give_name(part: &mut Part, node: u32, tag: DwTag, naming: Naming, name: Fingerprint) {
    let node = &mut part.nodes[node as usize];
    if naming == Naming::Typedef {
        node.hash = node.hash.join(name);
        return;
    }
    // `struct x;` declares neither `union x` nor the structure that a typedef calls `x`.
    let kind = if tag == DW_TAG_class_type { DW_TAG_structure_type } else { tag };
    let name = name.with(u64::from(kind.0) << 1 | u64::from(naming == Naming::Unnamed));
    let index = part.names.len() as u32;
    part.names.push(name);
    (node.identity, node.hash) = match naming {
        Naming::Declaration => (Identity::Declaration(index), name),
        _ => (Identity::Definition(index), node.hash.join(name)),
    };
}
