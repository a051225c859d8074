//! Mixes into each node's fingerprint those of the nodes that it refers to.

use rayon::prelude::*;

use super::{Identity, Node, Part};
use crate::support::fingerprint::Fingerprint;

pub fn hash_edges(parts: &mut [Part]) {
    let lengths = closed_runs(parts);
    let mut runs = Vec::with_capacity(lengths.len());
    let mut rest = parts;
    let mut first = 0;
    for length in lengths {
        let (run, after) = rest.split_at_mut(length);
        runs.push((first, run));
        rest = after;
        first += length as u32;
    }
    runs.into_par_iter().for_each(|(first, run)| hash_run(first, run));
}

/// The lengths of the shortest runs of parts that no edge leaves. Mostly each part is its own.
fn closed_runs(parts: &[Part]) -> Vec<usize> {
    let span = |(number, part): (usize, &Part)| {
        let targets = part.edges.iter().filter(|edge| !edge.is_builtin()).map(|edge| edge.part as usize);
        targets.fold((number, number), |(low, high), target| (low.min(target), high.max(target)))
    };
    let spans: Vec<_> = parts.par_iter().enumerate().map(span).collect();
    let mut reach = vec![0; parts.len()];
    for (low, high) in spans {
        reach[low] = reach[low].max(high);
    }
    let mut lengths = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for (number, high) in reach.into_iter().enumerate() {
        end = end.max(high);
        if end <= number {
            lengths.push(number + 1 - start);
            start = number + 1;
        }
    }
    lengths
}

fn hash_run(first: u32, run: &mut [Part]) {
    let starts: Vec<usize> =
        run.iter().scan(0, |end, part| Some(std::mem::replace(end, *end + part.nodes.len()))).collect();
    // For each node of the run, what a reference to it counts as. A named type is known by its name from the start.
    let known = |part: &Part, node: &Node| match node.identity {
        Identity::Definition(name) | Identity::Declaration(name) => Some(part.names[name as usize]),
        Identity::Structure => None,
    };
    let mut references = Vec::with_capacity(run.iter().map(|part| part.nodes.len()).sum());
    run.iter().for_each(|part| references.extend(part.nodes.iter().map(|node| known(part, node))));
    let mut stack = Vec::new();
    for (part, start) in starts.iter().enumerate() {
        for index in 0..run[part].nodes.len() {
            let is_named = run[part].nodes[index].identity != Identity::Structure;
            let mut next = (is_named || references[start + index].is_none()).then_some((part, index, 0));
            'nodes: while let Some((part, index, done)) = next.take().or_else(|| stack.pop()) {
                let Part { nodes, edges, .. } = &mut run[part];
                let node = &mut nodes[index];
                let own = starts[part] + index;
                // A reference that closes a cycle counts as nothing.
                references[own].get_or_insert(Fingerprint::ZERO);
                let mut hash = node.hash;
                for (number, edge) in (done..).zip(&edges[node.edges.start as usize + done..node.edges.end as usize]) {
                    let target = match edge.is_builtin() {
                        true => Some(Fingerprint::ZERO.with(edge.index.into())),
                        false => references[starts[(edge.part - first) as usize] + edge.index as usize],
                    };
                    let Some(target) = target else {
                        node.hash = hash;
                        stack.push((part, index, number));
                        next = Some(((edge.part - first) as usize, edge.index as usize, 0));
                        continue 'nodes;
                    };
                    hash = hash.join(target);
                }
                node.hash = hash;
                if node.identity == Identity::Structure {
                    references[own] = Some(hash);
                }
            }
        }
    }
}
