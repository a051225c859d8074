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
    let key_of = |class: u32| classes.list[class as usize].name.map_or(class, |name| first_count as u32 + name);
    let keys: Vec<u32> = (0..first_count as u32).map(key_of).collect();
    // Only a class that has copies can be split.
    let copied = (0u32..).zip(&classes.list).filter(|&(class, _)| classes.has_copies[class as usize]);
    let references = copied.flat_map(|(user, class)| {
        let edges = parts[class.original.part as usize].edges_of(class.original.index);
        edges.iter().filter(|edge| !edge.is_builtin()).map(move |&edge| (edge, user))
    });
    let references = references.map(|(edge, user)| (keys[classes.of(edge) as usize] as usize, user));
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
    let mut round = 0;
    while !changed.is_empty() {
        let mut suspects: Vec<u32> = changed.drain(..).flat_map(|key| users.get(key)).copied().collect();
        suspects.retain(|&class| !std::mem::replace(&mut is_suspect[class as usize], true));
        round += 1;
        let differing: Vec<_> = if round <= SWEEPS {
            let is_suspect: Vec<_> = roots.iter().map(|&root| is_suspect[root as usize]).collect();
            let sweep = |part| differing_copies(&suspects_in(part, &is_suspect, classes), parts, classes);
            (0..parts.len()).into_par_iter().with_min_len(4).flat_map_iter(sweep).collect()
        } else {
            let all = (0..parts.len()).flat_map(|part| nodes_of(classes, part));
            let copies = copies.get_or_insert_with(|| {
                Buckets::new(first_count, all.map(|(class, node)| (roots[class] as usize, node)))
            });
            suspects.iter().flat_map(|&class| differing_copies(copies.get(class as usize), parts, classes)).collect()
        };
        suspects.iter().for_each(|&class| is_suspect[class as usize] = false);
        let mut groups = HashMap::new();
        for (node, hash) in differing {
            let old = classes.of(node) as usize;
            let Class { name, is_declaration, .. } = classes.list[old];
            classes.of_node[node.part as usize][node.index as usize] =
                *groups.entry((old, hash)).or_insert_with(|| {
                    roots.push(roots[old]);
                    changed.push(keys[roots[old] as usize] as usize);
                    classes.add(Class { original: node, name, is_declaration })
                });
        }
        changed.sort_unstable();
        changed.dedup();
    }
}

/// The nodes of a part whose classes are suspect.
fn suspects_in(part: usize, is_suspect: &[bool], classes: &Classes) -> Vec<NodeRef> {
    let mut nodes = vec![NodeRef::VOID; classes.of_node[part].len()];
    let mut count = 0;
    // Without a branch, which could not be predicted.
    for (class, node) in nodes_of(classes, part) {
        nodes[count] = node;
        count += usize::from(is_suspect[class]);
    }
    nodes.truncate(count);
    nodes
}

/// The nodes that refer to other classes than their originals do, each with a fingerprint of those classes.
fn differing_copies(nodes: &[NodeRef], parts: &[Part], classes: &Classes) -> Vec<(NodeRef, Fingerprint)> {
    let targets = |node: NodeRef| {
        let edges = parts[node.part as usize].edges_of(node.index).iter();
        edges.map(|edge| if edge.is_builtin() { u32::MAX } else { classes.completed(classes.of(*edge)) })
    };
    let mut differing = Vec::new();
    for &node in nodes {
        let original = classes.list[classes.of(node) as usize].original;
        if original != node && targets(node).ne(targets(original)) {
            differing.push((node, targets(node).fold(Fingerprint::ZERO, |hash, class| hash.with(class.into()))));
        }
    }
    differing
}
