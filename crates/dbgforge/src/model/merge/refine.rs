//! Splits classes whose copies refer to different definitions of one name, until none does.

use std::collections::VecDeque;

use hashbrown::HashMap;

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
    let mut queue = VecDeque::new();
    let mut groups = HashMap::new();
    loop {
        for &user in changed.drain(..).flat_map(|key| users.get(key)) {
            if copies.get(user as usize).len() > 1 && !std::mem::replace(&mut queued[user as usize], true) {
                queue.push_back(user as usize);
            }
        }
        let Some(class) = queue.pop_front() else { return };
        queued[class] = false;
        if split(parts, classes, copies.get(class), &mut groups) {
            changed.push(keys[class]);
        }
    }
}

/// Regroups `copies` by the classes that they refer to, and says whether any class was split.
fn split(parts: &[Part], classes: &mut Classes, copies: &[NodeRef], groups: &mut HashMap<Fingerprint, u32>) -> bool {
    let print = |&node: &NodeRef| {
        let edges = parts[node.part as usize].edges_of(node.index).iter().filter(|edge| !edge.is_builtin());
        let own = Fingerprint::ZERO.with(classes.of(node).into());
        edges.fold(own, |print, &edge| print.with(classes.completed(classes.of(edge)).into()))
    };
    let prints: Vec<Fingerprint> = copies.iter().map(print).collect();
    let before = classes.list.len();
    groups.clear();
    for (&node, print) in copies.iter().zip(prints) {
        let old = classes.of(node);
        let class = *groups.entry(print).or_insert_with(|| {
            let Class { original, name, is_declaration } = classes.list[old as usize];
            if original == node { old } else { classes.add(Class { original: node, name, is_declaration }) }
        });
        classes.of_node[node.part as usize][node.index as usize] = class;
    }
    classes.list.len() > before
}
