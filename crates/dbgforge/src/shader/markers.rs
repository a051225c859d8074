//! The markers in optimised IR that say where variables are.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

/// The variable's node, if the line is a marker.
pub fn marked(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("#dbg_")?.split_once(", !DIExpression")?.0.rsplit(' ').next()
}

/// The values and blocks that a line names, without their `%`.
fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split('%').skip(1).filter_map(|rest| rest.split([' ', ',', ')', ']', '\n']).next())
}

fn is_phi(line: &str) -> bool {
    line.starts_with("  %") && line.contains(" = phi ")
}

fn label(block: &str) -> &str {
    block.split_once(':').map_or("", |parts| parts.0)
}

/// A marker that takes all places from the same part of the same variable.
fn ending(marker: &str) -> Option<String> {
    let (expression, location) = marker.trim_start().strip_prefix("#dbg_value")?.rsplit_once("), ")?;
    let part = expression.find("DW_OP_LLVM_fragment").map_or("", |start| &expression[start..]);
    Some(format!("    #dbg_value(i32 poison, {}, !DIExpression({part}), {location}", marked(marker)?))
}

/// Adds endings where `llc` would let a variable keep a place that no longer holds its value.
pub fn end_stale_places(ir: &str) -> String {
    let blocks = Vec::from_iter(ir.split("\n\n"));
    let mut for_phis = HashMap::<_, Vec<_>>::new();
    for edge in ir.lines().filter(|line| is_phi(line)).flat_map(|phi| phi.split('[').skip(1)) {
        if let [value, block] = Vec::from_iter(names(edge))[..] {
            for_phis.entry(block).or_default().push(value);
        }
    }
    let mended = |(block, [first, last]): (&&str, [BTreeSet<String>; 2])| {
        let mut lines = Vec::from_iter(block.split('\n'));
        let (start, end) = (1 + lines.iter().rposition(|line| is_phi(line)).unwrap_or(0), lines.len() - 1);
        lines.splice(end..end, last.iter().map(String::as_str));
        lines.splice(start..start, first.iter().map(String::as_str));
        end_before_moved_values(&lines, for_phis.get(label(block)).into_iter().flatten().copied().collect())
    };
    Vec::from_iter(blocks.iter().zip(endings_at_joins(&blocks)).map(mended)).join("\n\n")
}

/// For each block's start and end, the endings of the variables on which the ways to a join disagree.
/// A GPU runs both sides of a short branch in a row, and `llc` then takes what one side assigns to hold for all lanes.
fn endings_at_joins(blocks: &[&str]) -> Vec<[BTreeSet<String>; 2]> {
    const DISPUTED: &str = "";
    let index_of: HashMap<_, _> = blocks.iter().map(|block| label(block)).zip(0..).collect();
    let targets = |block: &str| -> Vec<usize> {
        let operands =
            block.lines().filter(|line| line.starts_with("  ")).flat_map(|line| line.split("label ").skip(1));
        operands.filter_map(|rest| index_of.get(names(rest).next()?).copied()).collect()
    };
    let targets = Vec::from_iter(blocks.iter().map(|block| targets(block)));
    // The last marker of each part of a variable, by its ending.
    let own: Vec<HashMap<_, _>> =
        blocks.iter().map(|block| block.lines().filter_map(|it| Some((ending(it)?, it))).collect()).collect();
    let mut markers = HashMap::<&String, VecDeque<(usize, &str)>>::new();
    for (index, own) in own.iter().enumerate() {
        own.iter().for_each(|(part, marker)| markers.entry(part).or_default().push_back((index, marker)));
    }
    let mut sources = vec![Vec::new(); blocks.len()];
    for (index, targets) in targets.iter().enumerate() {
        targets.iter().for_each(|&target| sources[target].push(index));
    }
    let mut endings = vec![<[BTreeSet<String>; 2]>::default(); blocks.len()];
    for (part, mut pending) in markers.into_iter().filter(|it| it.1.len() > 1) {
        let (mut leaving, mut entering) = (HashMap::new(), HashMap::new());
        while let Some((block, marker)) = pending.pop_front() {
            leaving.insert(block, marker);
            for &target in &targets[block] {
                let known = entering.get(&target).copied();
                let joined = if known.is_none_or(|known| known == marker) { marker } else { DISPUTED };
                if entering.insert(target, joined) != Some(joined) && !own[target].contains_key(part) {
                    pending.push_back((target, joined));
                }
            }
        }
        for &join in entering.keys() {
            let ways = || sources[join].iter().filter_map(|source| leaving.get(source));
            if ways().min() != ways().max() {
                endings[join][0].insert(part.clone());
                let sides = sources[join].iter().filter(|&&source| targets[source].len() == 1);
                sides.for_each(|&side| _ = endings[side][1].insert(part.clone()));
            }
        }
    }
    endings
}

/// `llc` moves a value to the block that uses it, and lets the variable's old place stand until this block ends.
/// `pinned` are the values that the block must have. It grows as the block is read from its end.
fn end_before_moved_values<'a>(lines: &[&'a str], mut pinned: HashSet<&'a str>) -> String {
    let is_instruction = |line: &str| line.starts_with("  ") && marked(line).is_none();
    for line in lines.iter().rev().filter(|line| is_instruction(line)) {
        let result = names(line).next().filter(|_| line.starts_with("  %"));
        if is_phi(line) {
            pinned.extend(result);
        } else if result.is_none_or(|result| pinned.contains(result)) {
            pinned.extend(names(line));
        }
    }
    let mut mended = Vec::new();
    for run in lines.chunk_by(|_, next| marked(next).is_some()) {
        let (first, mut seen) = (run[0], HashSet::new());
        let mut last: Vec<_> =
            run[1..].iter().rev().filter(|it| ending(it).is_none_or(|ending| seen.insert(ending))).collect();
        last.reverse();
        let at_risk = last.iter().filter(|marker| names(marker).any(|value| !pinned.contains(value)));
        // Behind the instruction, `llc` would put an ending after the marker that it is to stand before.
        let is_behind = !is_instruction(first) || is_phi(first);
        mended.extend(is_behind.then(|| first.to_owned()));
        mended.extend(at_risk.filter_map(|marker| ending(marker)));
        mended.extend((!is_behind).then(|| first.to_owned()));
        mended.extend(last.iter().map(|marker| marker.to_string()));
    }
    mended.join("\n")
}
