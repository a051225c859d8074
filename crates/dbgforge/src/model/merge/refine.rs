//! Splits classes whose copies refer to different definitions of one name, until none does.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::{Class, Classes, Definitions, NodeRef, Part};
use crate::support::buckets::Buckets;
use crate::support::fingerprint::Fingerprint;

pub fn refine(parts: &[Part], classes: &mut Classes) {
    // The tables below are keyed by the first classes, and a split class is revisited whole.
    let first_count = classes.list.len();
    // A reference to a named type depends on all classes of that name.
    let key_of =
        |class: u32| classes.list[class as usize].name.map_or(class as usize, |name| first_count + name as usize);
    let keys: Vec<usize> = (0..first_count as u32).map(key_of).collect();
    let references = (0u32..).zip(&classes.list).flat_map(|(user, class)| {
        let edges = parts[class.original.part as usize].edges_of(class.original.index);
        edges.iter().filter(|edge| !edge.is_builtin()).map(move |&edge| (edge, user))
    });
    let references = references.map(|(edge, user)| (keys[classes.of(edge) as usize], user));
    let users = Buckets::new(first_count + classes.definitions.len(), references);
    let nodes = (0..).zip(&classes.of_node).flat_map(|(part, of_node)| {
        (0..).zip(of_node).map(move |(index, &class)| (class as usize, NodeRef { part, index }))
    });
    let copies = Buckets::new(first_count, nodes);

    let mut queued = vec![false; first_count];
    let mut changed: Vec<usize> = (first_count..)
        .zip(&classes.definitions)
        .filter(|(_, known)| **known == Definitions::Many)
        .map(|(key, _)| key)
        .collect();
    let mut original_prints = Vec::new();
    while !changed.is_empty() {
        let mut suspects: Vec<u32> = changed.drain(..).flat_map(|key| users.get(key)).copied().collect();
        suspects.retain(|&class| {
            copies.get(class as usize).len() > 1 && !std::mem::replace(&mut queued[class as usize], true)
        });
        suspects.iter().for_each(|&class| queued[class as usize] = false);
        // Unit by unit, each unit's tables stay in the cache while its copies are looked at.
        suspects.sort_unstable();
        let nodes =
            suspects.iter().flat_map(|&class| copies.get(class as usize).iter().map(move |&node| (node, class)));
        let nodes = match suspects.len() < parts.len() / 16 {
            true => nodes.collect(),
            false => Buckets::new(parts.len(), nodes.map(|entry| (entry.0.part as usize, entry))).into_values(),
        };
        let prints: Vec<_> = nodes.par_chunks(512).map(|nodes| prints_of(nodes, parts, classes)).collect();
        original_prints.resize(classes.list.len(), Fingerprint::ZERO);
        let mut groups = HashMap::new();
        for ((node, first_class), print) in nodes.into_iter().zip(prints.into_iter().flatten()) {
            let old = classes.of(node) as usize;
            let Class { original, name, is_declaration } = classes.list[old];
            // An original comes before its copies.
            if original == node {
                original_prints[old] = print;
            } else if original_prints[old] != print {
                classes.of_node[node.part as usize][node.index as usize] =
                    *groups.entry((old, print)).or_insert_with(|| {
                        changed.push(keys[first_class as usize]);
                        classes.add(Class { original: node, name, is_declaration })
                    });
            }
        }
        changed.sort_unstable();
        changed.dedup();
    }
}

/// Of the classes that each node refers to. Each step is a loop of its own, so that its cache misses overlap.
fn prints_of(nodes: &[(NodeRef, u32)], parts: &[Part], classes: &Classes) -> Vec<Fingerprint> {
    let lists: Vec<_> = nodes.iter().map(|(node, _)| parts[node.part as usize].edges_of(node.index)).collect();
    let class_of = |edge: &NodeRef| if edge.is_builtin() { u32::MAX } else { classes.completed(classes.of(*edge)) };
    let firsts: Vec<_> = lists.iter().map(|edges| edges.first().copied().unwrap_or(NodeRef::VOID)).collect();
    let print = |(edges, first): (&[NodeRef], NodeRef)| {
        let rest = edges.get(1..).unwrap_or_default().iter();
        rest.fold(Fingerprint::ZERO.with(class_of(&first).into()), |print, edge| print.with(class_of(edge).into()))
    };
    lists.into_iter().zip(firsts).map(print).collect()
}
