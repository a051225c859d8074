//! Mixes into each node's fingerprint those of the nodes that it refers to.

use rayon::prelude::*;

use super::{Identity, NodeRef, Part};
use crate::support::fingerprint::Fingerprint;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

pub fn seal(parts: &mut [Part]) {
    let lengths = closed_runs(parts);
    let mut runs = Vec::with_capacity(lengths.len());
    let (mut rest, mut first) = (parts, 0);
    for length in lengths {
        let (run, after) = rest.split_at_mut(length);
        runs.push((first, run));
        (rest, first) = (after, first + length as u32);
    }
    runs.into_par_iter().for_each(|(first, run)| seal_run(first, run));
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
    let (mut lengths, mut start, mut end) = (Vec::new(), 0, 0);
    for (number, high) in reach.into_iter().enumerate() {
        end = end.max(high);
        if end <= number {
            lengths.push(number + 1 - start);
            start = number + 1;
        }
    }
    lengths
}

fn seal_run(first: u32, run: &mut [Part]) {
    let mut visits: Vec<_> = run.iter().map(|part| vec![Visit::New; part.nodes.len()]).collect();
    let mut stack = Vec::new();
    for part in 0..run.len() {
        for index in 0..run[part].nodes.len() {
            if visits[part][index] == Visit::New {
                stack.push((part, index, 0));
            }
            'nodes: while let Some((part, index, done)) = stack.pop() {
                visits[part][index] = Visit::Open;
                let mut print = run[part].nodes[index].print;
                for (number, &edge) in run[part].edges_of(index as u32).iter().enumerate().skip(done) {
                    let Some(target) = print_of(edge, first, run, &visits) else {
                        run[part].nodes[index].print = print;
                        stack.extend([(part, index, number), ((edge.part - first) as usize, edge.index as usize, 0)]);
                        continue 'nodes;
                    };
                    print = print.join(target);
                }
                run[part].nodes[index].print = print;
                visits[part][index] = Visit::Done;
            }
        }
    }
}

/// What a reference to `target` counts as, or `None` if `target` must be sealed first.
fn print_of(target: NodeRef, first: u32, run: &[Part], visits: &[Vec<Visit>]) -> Option<Fingerprint> {
    if target.is_builtin() {
        return Some(Fingerprint::ZERO.with(target.index.into()));
    }
    let (part, index) = ((target.part - first) as usize, target.index as usize);
    let node = &run[part].nodes[index];
    match (node.identity, visits[part][index]) {
        (Identity::Definition(name) | Identity::Declaration(name), _) => Some(run[part].names[name as usize]),
        (Identity::Structure, Visit::New) => None,
        (Identity::Structure, Visit::Open) => Some(Fingerprint::ZERO),
        (Identity::Structure, Visit::Done) => Some(node.print),
    }
}
