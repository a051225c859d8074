//! Finds which of all units' types are the same type.
//!
//! A reader describes each unit's types as a graph of fingerprints, and afterwards reads in full
//! only one copy of each. A type is first known by its own content and, where it refers to a named
//! type, by that name alone; this cuts the cycles. If a name turns out to have several layouts,
//! [`refine`] tells apart whatever refers to it.

mod hash_edges;
mod refine;

use hashbrown::{HashMap, HashTable};
use rayon::prelude::*;

use super::TypeId;
use crate::support::fingerprint::Fingerprint;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeRef {
    pub part: u32,
    pub index: u32,
}

impl NodeRef {
    pub const VOID: NodeRef = NodeRef { part: u32::MAX, index: TypeId::VOID.index() as u32 };
    pub const UNKNOWN: NodeRef = NodeRef { part: u32::MAX, index: TypeId::UNKNOWN.index() as u32 };

    fn is_builtin(self) -> bool {
        self.part == u32::MAX
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// Known by its content and what it refers to.
    Structure,
    /// Defines the name with this index in [`Part::names`].
    Definition(u32),
    /// Declares that name.
    Declaration(u32),
}

#[derive(Clone, Debug)]
pub struct Node {
    /// All that matters of the type except its edges.
    pub hash: Fingerprint,
    pub identity: Identity,
    /// The types that it refers to, in [`Part::edges`].
    pub edges: std::ops::Range<u32>,
}

/// The types of one unit.
#[derive(Clone, Default)]
pub struct Part {
    pub nodes: Vec<Node>,
    pub edges: Vec<NodeRef>,
    pub names: Vec<Fingerprint>,
}

impl Part {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.edges.clear();
        self.names.clear();
    }

    pub fn edges_of(&self, index: u32) -> &[NodeRef] {
        let edges = &self.nodes[index as usize].edges;
        &self.edges[edges.start as usize..edges.end as usize]
    }
}

pub struct Merged {
    /// For each part, the type of each node.
    pub ids: Vec<Vec<TypeId>>,
    /// The earliest copy of each type after the two built-in ones, so no id depends on scheduling.
    pub originals: Vec<NodeRef>,
    /// Declarations that stay incomplete because their name has several definitions.
    pub ambiguous: u64,
}

/// Nodes that are taken to be one type.
struct Class {
    original: NodeRef,
    /// Indexes [`Classes::definitions`].
    name: Option<u32>,
    is_declaration: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Definitions {
    None,
    One(u32),
    Many,
}

struct Classes {
    of_node: Vec<Vec<u32>>,
    list: Vec<Class>,
    /// For each class, whether it is a declaration. It is asked for at every edge, and this fits in the cache.
    declares: Vec<bool>,
    /// For each of the first classes, whether it has several nodes.
    has_copies: Vec<bool>,
    definitions: Vec<Definitions>,
}

impl Classes {
    fn by_fingerprint(parts: &[Part]) -> Self {
        let mut by_name: HashMap<Fingerprint, u32> = HashMap::new();
        let shards = rayon::current_num_threads().min(MAX_SHARDS);
        let numbered: Vec<_> = (0..shards).into_par_iter().map(|shard| number_hashes(parts, shard, shards)).collect();
        // Refining adds few classes.
        let room = numbered.iter().map(|(_, count)| count + count / 8).sum();
        let list = Vec::with_capacity(room);
        let declares = Vec::with_capacity(room);
        let mut classes =
            Classes { of_node: Vec::new(), list, declares, has_copies: vec![false; room], definitions: Vec::new() };
        // For each shard, the numbers that are still to come, and the class of each number so far.
        let mut shards: Vec<_> =
            numbered.iter().map(|(numbers, count)| (numbers.iter(), Vec::with_capacity(*count))).collect();
        for (number, part) in (0..).zip(parts) {
            let classify = |(index, node): (u32, &Node)| {
                let shard = node.hash.shard(shards.len());
                let (numbers, known) = &mut shards[shard];
                if let Some(&class) = numbers.next().and_then(|&number| known.get(number as usize)) {
                    classes.has_copies[class as usize] = true;
                    return class;
                }
                let name = match node.identity {
                    Identity::Structure => None,
                    Identity::Definition(name) | Identity::Declaration(name) => {
                        Some(*by_name.entry(part.names[name as usize]).or_insert_with(|| {
                            classes.definitions.push(Definitions::None);
                            classes.definitions.len() as u32 - 1
                        }))
                    }
                };
                let is_declaration = matches!(node.identity, Identity::Declaration(_));
                known.push(classes.add(Class { original: NodeRef { part: number, index }, name, is_declaration }));
                known[known.len() - 1]
            };
            let of_node = (0..part.nodes.len() as u32).zip(&part.nodes).map(classify).collect();
            classes.of_node.push(of_node);
        }
        classes
    }

    fn add(&mut self, class: Class) -> u32 {
        let number = self.list.len() as u32;
        if let (Some(name), false) = (class.name, class.is_declaration) {
            let known = &mut self.definitions[name as usize];
            *known = if *known == Definitions::None { Definitions::One(number) } else { Definitions::Many };
        }
        self.declares.push(class.is_declaration);
        self.list.push(class);
        number
    }

    #[inline]
    fn of(&self, node: NodeRef) -> u32 {
        self.of_node[node.part as usize][node.index as usize]
    }

    /// A declaration stands for its name's definition while there is just one.
    #[inline]
    fn completed(&self, class: u32) -> u32 {
        if !self.declares[class as usize] {
            return class;
        }
        match self.list[class as usize].name.map(|name| self.definitions[name as usize]) {
            Some(Definitions::One(definition)) => definition,
            _ => class,
        }
    }
}

/// Each shard passes over all nodes, so more would gain little.
const MAX_SHARDS: usize = 16;

/// For each node of one shard, a number for its fingerprint. They are given out in the order of first use.
/// Also returns how many there are.
fn number_hashes<'a>(parts: &'a [Part], shard: usize, shards: usize) -> (Vec<u32>, usize) {
    // A table of small numbers that never grows misses the cache far less than one of fingerprints.
    let room = parts.iter().map(|part| part.nodes.len()).sum::<usize>() / shards * 65 / 64;
    let mut numbers = HashTable::with_capacity(room);
    let mut hashes = Vec::<&Fingerprint>::with_capacity(room);
    let own =
        parts.iter().flat_map(|part| &part.nodes).map(|node| &node.hash).filter(|hash| hash.shard(shards) == shard);
    let number = |hash: &'a Fingerprint| {
        let known = numbers.entry(
            hash.table_hash(),
            |&known: &u32| hashes[known as usize] == hash,
            |&known| hashes[known as usize].table_hash(),
        );
        *known
            .or_insert_with(|| {
                hashes.push(hash);
                hashes.len() as u32 - 1
            })
            .get()
    };
    let mut numbered = Vec::with_capacity(room);
    numbered.extend(own.map(number));
    (numbered, hashes.len())
}

pub fn merge(mut parts: Vec<Part>) -> Merged {
    hash_edges::hash_edges(&mut parts);
    let mut classes = Classes::by_fingerprint(&parts);
    if classes.definitions.contains(&Definitions::Many) {
        refine::refine(&parts, &mut classes);
    }
    drop(parts);

    let mut originals = Vec::with_capacity(classes.list.len());
    let mut ids = vec![TypeId::UNKNOWN; classes.list.len()];
    let mut ambiguous = 0;
    for (number, class) in (0..).zip(&classes.list) {
        if classes.completed(number) == number {
            ids[number as usize] = TypeId::new(originals.len() + 2);
            originals.push(class.original);
            let has_many = |name: u32| classes.definitions[name as usize] == Definitions::Many;
            ambiguous += u64::from(class.is_declaration && class.name.is_some_and(has_many));
        }
    }
    for number in 0..ids.len() {
        ids[number] = ids[classes.completed(number as u32) as usize];
    }
    let to_ids = |part: Vec<u32>| part.into_iter().map(|class| ids[class as usize]).collect();
    Merged { ids: classes.of_node.into_iter().map(to_ids).collect(), originals, ambiguous }
}

#[cfg(test)]
mod tests;
