//! Splits classes whose copies refer to different definitions of one name, until none does.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::{Class, Classes, Definitions, NodeRef, Part};
use crate::support::buckets::Buckets;
use crate::support::fingerprint::Fingerprint;

/// So many rounds look through all nodes, in parallel. Later ones use a table, or a long chain of types would be slow.
const SWEEPS: usize = 24;

/// A part's nodes, each behind its class.
fn nodes_of(classes: &Classes, part: usize) -> impl Iterator<Item = (usize, NodeRef)> + Clone {
    (0..).zip(&classes.of_node[part]).map(move |(index, &class)| (class as usize, NodeRef { part: part as u32, index }))
}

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
    // For each class, the first one that it came from.
    let mut roots: Vec<u32> = (0..first_count as u32).collect();
    let mut copies = None;
    let mut is_suspect = vec![false; first_count];
    let mut changed: Vec<usize> = (first_count..)
        .zip(&classes.definitions)
        .filter(|(_, known)| **known == Definitions::Many)
        .map(|(key, _)| key)
        .collect();
    let mut original_hashes = Vec::new();
    let mut round = 0;
    while !changed.is_empty() {
        let mut suspects: Vec<u32> = changed.drain(..).flat_map(|key| users.get(key)).copied().collect();
        suspects.retain(|&class| !std::mem::replace(&mut is_suspect[class as usize], true));
        round += 1;
        let hashes = if round <= SWEEPS {
            let is_suspect: Vec<_> = roots.iter().map(|&root| is_suspect[root as usize]).collect();
            let sweep = |part| {
                let nodes = nodes_of(classes, part).filter(|&(class, _)| is_suspect[class]).map(|(_, node)| node);
                prints_of(nodes.collect(), parts, classes)
            };
            (0..parts.len()).into_par_iter().with_min_len(4).map(sweep).collect()
        } else {
            let all = (0..parts.len()).flat_map(|part| nodes_of(classes, part));
            let copies = copies.get_or_insert_with(|| {
                Buckets::new(first_count, all.map(|(class, node)| (roots[class] as usize, node)))
            });
            vec![prints_of(
                suspects.iter().flat_map(|&class| copies.get(class as usize)).copied().collect(),
                parts,
                classes,
            )]
        };
        suspects.iter().for_each(|&class| is_suspect[class as usize] = false);
        original_hashes.resize(classes.list.len(), Fingerprint::ZERO);
        let mut groups = HashMap::new();
        for (node, hash) in hashes.into_iter().flatten() {
            let old = classes.of(node) as usize;
            let Class { original, name, is_declaration } = classes.list[old];
            // An original comes before its copies.
            if original == node {
                original_hashes[old] = hash;
            } else if original_hashes[old] != hash {
                classes.of_node[node.part as usize][node.index as usize] =
                    *groups.entry((old, hash)).or_insert_with(|| {
                        roots.push(roots[old]);
                        changed.push(keys[roots[old] as usize]);
                        classes.add(Class { original: node, name, is_declaration })
                    });
            }
        }
        changed.sort_unstable();
        changed.dedup();
    }
}

/// Of the classes that each node refers to. Each step is a loop of its own, so that its cache misses overlap.
fn prints_of(nodes: Vec<NodeRef>, parts: &[Part], classes: &Classes) -> Vec<(NodeRef, Fingerprint)> {
    let lists: Vec<_> = nodes.iter().map(|node| parts[node.part as usize].edges_of(node.index)).collect();
    let class_of = |edge: &NodeRef| if edge.is_builtin() { u32::MAX } else { classes.completed(classes.of(*edge)) };
    let firsts: Vec<_> = lists.iter().map(|edges| edges.first().copied().unwrap_or(NodeRef::VOID)).collect();
    let hash = |(edges, first): (&[NodeRef], NodeRef)| {
        let rest = edges.get(1..).unwrap_or_default().iter();
        rest.fold(Fingerprint::ZERO.with(class_of(&first).into()), |hash, edge| hash.with(class_of(edge).into()))
    };
    nodes.into_iter().zip(lists.into_iter().zip(firsts).map(hash)).collect()
}
