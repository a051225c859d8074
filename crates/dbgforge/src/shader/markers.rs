//! The markers in the IR that say where variables are.
//!
//! LLVM moves, drops and reorders them. That does no harm to a variable with one value, but shows one that changes with an
//! earlier or a later value. So its markers are kept only where LLVM holds them in place, and are endings elsewhere.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

/// Blocks times changing parts of variables. Past it, those have no places.
const MAX_RESTATEMENTS: usize = 1 << 20;

/// The variable's node, if the line is a marker.
pub fn marked(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("#dbg_")?.split_once(", !DIExpression")?.0.rsplit(' ').next()
}

/// The values and blocks that a line names, without their `%`.
fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split('%').skip(1).filter_map(|rest| rest.split([' ', ',', ')', ']']).next())
}

/// Whether the line stands before the code of its block.
fn is_heading(line: &str) -> bool {
    !line.starts_with("  ") || line.contains(" = phi ")
}

/// A marker that takes the place from the same part of the same variable. It also stands for that part.
fn ending(marker: &str) -> Option<String> {
    let (expression, location) = marker.trim_start().strip_prefix("#dbg_value")?.rsplit_once("), ")?;
    let part = expression.find("DW_OP_LLVM_fragment").map_or("", |start| &expression[start..]);
    Some(format!("    #dbg_value(i32 poison, {}, !DIExpression({part}), {location}", marked(marker)?))
}

/// The parts of variables that have more than one value.
fn changing(ir: &str) -> HashSet<String> {
    let mut first = HashMap::new();
    let markers = ir.lines().filter_map(|line| Some((ending(line)?, line)));
    markers.filter(|(part, line)| first.entry(part.clone()).or_insert(*line) != line).map(|it| it.0).collect()
}

pub fn without_changing(ir: &str) -> String {
    let changing = changing(ir);
    ir.lines()
        .filter(|line| ending(line).is_none_or(|part| !changing.contains(&part)))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// The indexes of the blocks that each block leads to.
fn targets(blocks: &[&str]) -> Vec<Vec<usize>> {
    let index_of: HashMap<_, _> = blocks.iter().map(|block| block.split(':').next()).zip(0..).collect();
    let of_block = |block: &&str| {
        let labels = block.lines().filter(|line| !is_heading(line)).flat_map(|line| line.split("label ").skip(1));
        labels.filter_map(|rest| index_of.get(&Some(names(rest).next()?)).copied()).collect()
    };
    blocks.iter().map(of_block).collect()
}

/// Has each block say what holds at its start, while the blocks are still those of the source. Then none depends on the one
/// before it, which `opt` may remove, and which on a GPU may have run for other lanes.
pub fn restate_in_each_block(ir: &str) -> String {
    let blocks = Vec::from_iter(ir.split("\n\n"));
    let changing = changing(ir);
    if blocks.len().saturating_mul(changing.len()) > MAX_RESTATEMENTS {
        return without_changing(ir);
    }
    // For each part, the last marker of each block that has one.
    let mut assignments = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (index, line) in blocks.iter().enumerate().flat_map(|(index, block)| block.lines().map(move |it| (index, it))) {
        if let Some(part) = ending(line).and_then(|part| changing.get(&part)) {
            assignments.entry(part.as_str()).or_default().insert(index, line);
        }
    }
    let targets = targets(&blocks);
    let mut entering = vec![BTreeMap::new(); blocks.len()];
    for (part, own) in assignments {
        let mut pending = VecDeque::from_iter(own.clone());
        while let Some((block, marker)) = pending.pop_front() {
            for &target in &targets[block] {
                let joined =
                    if entering[target].get(part).is_none_or(|&known| known == marker) { marker } else { part };
                if entering[target].insert(part, joined) != Some(joined) && !own.contains_key(&target) {
                    pending.push_back((target, joined));
                }
            }
        }
    }
    let restated = |(block, markers): (&&str, BTreeMap<_, _>)| {
        let mut lines = Vec::from_iter(block.split('\n'));
        let start = lines.iter().take_while(|line| is_heading(line)).count();
        lines.splice(start..start, markers.into_values());
        lines.join("\n")
    };
    Vec::from_iter(blocks.iter().zip(entering).map(restated)).join("\n\n")
}

/// `llc` holds a marker in place at the start of a block, and behind the instruction that computes its value.
pub fn keep_those_held_in_place(ir: &str) -> String {
    let changing = changing(ir);
    let joined = ir.lines().filter_map(|line| line.split_once(" = phi ")).flat_map(|phi| names(phi.1)).collect();
    Vec::from_iter(ir.split("\n\n").map(|block| keep_in_block(block, &changing, &joined))).join("\n\n")
}

/// `joined` are the operands of phis. Where one is no longer used, its register may hold the phi.
fn keep_in_block(block: &str, changing: &HashSet<String>, joined: &HashSet<&str>) -> String {
    let lines = Vec::from_iter(block.split('\n'));
    let used: HashSet<_> = lines
        .iter()
        .filter(|line| marked(line).is_none())
        .flat_map(|line| names(line.split_once(" = phi ").map_or(line, |phi| phi.0)))
        .collect();
    // A part's only marker in the block has no other to be out of order with.
    let finals: HashMap<_, _> = lines.iter().filter_map(|&line| Some((ending(line)?, line))).collect();
    let mut kept = Vec::new();
    let mut fresh = HashSet::new();
    let mut current = BTreeMap::<&str, &str>::new();
    for run in lines.chunk_by(|_, next| marked(next).is_some()) {
        let line = run[0];
        let mut last = BTreeMap::new();
        let mut behind = Vec::new();
        if line.starts_with("  %") {
            fresh.extend(names(line).next());
        } else {
            fresh.clear();
        }
        // The code where lanes meet again may follow, and has no markers.
        if line.starts_with("  br ") {
            kept.extend(current.iter().filter(|(part, marker)| part != marker).map(|it| *it.0));
        }
        for &marker in &run[1..] {
            match ending(marker).and_then(|part| changing.get(&part)) {
                Some(part) => _ = last.insert(part.as_str(), marker),
                None => behind.push(marker),
            }
        }
        for (part, marker) in last {
            let before = current.insert(part, marker);
            if is_heading(line) || (before.is_none() && finals.get(part) == Some(&marker)) {
                let is_safe = names(marker).all(|value| used.contains(value) || !joined.contains(value));
                behind.push(if is_safe { marker } else { part });
            } else if before != Some(marker) {
                // Behind the instruction, `llc` would put the ending after the marker.
                kept.extend(before.map(|_| part));
                let is_fresh = matches!(Vec::from_iter(names(marker))[..], [value] if fresh.contains(value));
                behind.extend(is_fresh.then_some(marker));
            }
        }
        kept.extend([line].into_iter().chain(behind));
    }
    kept.join("\n")
}
