//! Which value each variable has at each instruction. This is settled before any pass has moved code.
//!
//! LLVM moves and drops the markers of a variable that changes, and then shows the value of another moment. So it is never
//! told of such a variable. Each value becomes a variable of its own, and each instruction gets the number of its moment
//! for a column. Wherever the instruction ends up, the moment says which values to ask LLVM for.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use super::ir::{self, Ir, Marker};
use super::sites::{self, Description};
use crate::support::loops::Loops;

/// Blocks times parts of variables. Past it, a value is known only in the block that assigns it.
const MAX_WORK: usize = 1 << 26;
/// LLVM's columns have 16 bits.
const MAX_MOMENTS: usize = u16::MAX as usize;

/// Some bytes of a variable that are assigned together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part {
    pub variable: usize,
    pub offset: u32,
    pub size: u32,
}

/// A place between the assignments of a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Moment {
    pub block: usize,
    assignments_before: usize,
}

/// An index into the values, or `None` for one that is not known.
type Binding = Option<usize>;

pub struct Value {
    /// With its type.
    pub operand: String,
    /// The one that computes it.
    pub block: usize,
}

#[derive(Default)]
struct History {
    /// Each with the moment that follows it; sorted.
    assignments: Vec<(Moment, Binding)>,
    /// What is known at the start of a block.
    entering: HashMap<usize, usize>,
}

pub struct Bindings {
    pub values: Vec<Value>,
    pub loops: Loops,
    histories: BTreeMap<Part, History>,
    /// By a site's number, its moments in the order of their columns.
    moments: HashMap<usize, IndexSet<Moment>>,
}

/// The name of the variable that stands for a value.
pub fn value_name(index: usize) -> String {
    format!("value{index}")
}

pub fn value_index(name: &str) -> Option<usize> {
    name.strip_prefix("value")?.parse().ok()
}

/// In bytes, for an operand that is a scalar.
pub fn size_of(operand: &str) -> Option<u32> {
    match operand.split(' ').next()? {
        "i16" | "half" => Some(2),
        "i32" | "float" => Some(4),
        "i64" | "double" => Some(8),
        _ => None,
    }
}

/// The module with these markers right behind the definitions of their values, and otherwise as `line_of` has it.
pub fn with_markers<'a>(
    ir: &Ir<'a>,
    operands: impl Iterator<Item = (usize, &'a str)>,
    mut line_of: impl FnMut(usize, &'a str) -> Option<String>,
) -> String {
    let mut markers = HashMap::<&str, String>::new();
    for (index, operand) in operands {
        if let Some((name, size)) = ir::names(operand).next().zip(size_of(operand)) {
            *markers.entry(name).or_default() +=
                &sites::marker("value", operand, &value_name(index), size, ir.function());
        }
    }
    let heading = ir.head.lines().next_back().unwrap_or_default();
    let mut waiting: String = ir::names(heading).filter_map(|argument| markers.remove(argument)).collect();
    ir.rewritten(|block, _, line, out| {
        if line.starts_with("  ") && !ir::is_phi(line) {
            *out += &std::mem::take(&mut waiting);
        }
        waiting.extend(ir::definition(line).and_then(|(name, _)| markers.remove(name)));
        out.extend(line_of(block, line).map(|line| line + "\n"));
    })
}

impl Bindings {
    /// `ir` has had its variables put into values. Also returns the module that LLVM is to go on with.
    /// A variable that has stayed in memory keeps its marker if `keeps_addresses`.
    pub fn new(
        ir: &Ir,
        depths: &HashMap<usize, usize>,
        description: &Description,
        keeps_addresses: bool,
    ) -> (Self, String) {
        let mut defined_in = HashMap::new();
        for (number, block) in ir.blocks.iter().enumerate() {
            defined_in.extend(block.lines.iter().filter_map(|line| Some((ir::definition(line)?.0, number))));
        }
        let mut operands = IndexSet::new();
        let mut histories = BTreeMap::<Part, History>::new();
        let assignment = |line| ir.marker(line).filter(|marker| !marker.is_address);
        for (block, lines) in ir.blocks.iter().enumerate() {
            for (before, marker) in lines.lines.iter().copied().filter_map(assignment).enumerate() {
                let Some(part) = part_of(&marker, description) else { continue };
                let is_known = marker.is_plain && size_of(marker.operand) == Some(part.size);
                let binding = is_known.then(|| operands.insert_full(marker.operand).0);
                histories
                    .entry(part)
                    .or_default()
                    .assignments
                    .push((Moment { block, assignments_before: before + 1 }, binding));
            }
        }
        if ir.blocks.len().saturating_mul(histories.len()) <= MAX_WORK {
            histories.values_mut().for_each(|history| history.spread(ir));
        }

        let loops = ir.loops();
        let mut moments = HashMap::<usize, IndexSet<Moment>>::new();
        let mut now = Moment { block: 0, assignments_before: 0 };
        let text = with_markers(ir, operands.iter().copied().enumerate(), |block, line| {
            if block != now.block {
                now = Moment { block, assignments_before: 0 };
            }
            if ir::is_marker(line) {
                now.assignments_before += usize::from(assignment(line).is_some());
                return (keeps_addresses && assignment(line).is_none()).then(|| line.to_owned());
            }
            let is_hoisted = |site| depths.get(&site).is_some_and(|&depth| loops.around(block).count() < depth);
            let Some((node, site)) = ir.location(line).filter(|it| has_one_moment(line) && !is_hoisted(it.1)) else {
                return Some(line.to_owned());
            };
            let column = Some(moments.entry(site).or_default().insert_full(now).0 + 1).filter(|&it| it <= MAX_MOMENTS);
            let location = sites::location(site, column.unwrap_or(0), ir.function());
            Some(line.replacen(&format!("!dbg {node}"), &format!("!dbg {location}"), 1))
        });
        let value = |&operand: &&str| {
            let block = ir::names(operand).next().and_then(|name| defined_in.get(name));
            Value { operand: operand.to_owned(), block: block.copied().unwrap_or(0) }
        };
        (Self { values: operands.iter().map(value).collect(), loops, histories, moments }, text)
    }

    pub fn moment(&self, site: usize, column: u32) -> Option<Moment> {
        self.moments.get(&site)?.get_index((column as usize).checked_sub(1)?).copied()
    }

    /// Each part of a variable whose value is known, with the index of that.
    pub fn at(&self, moment: Moment, variable: usize) -> impl Iterator<Item = (Part, usize)> {
        let own = self
            .histories
            .range(Part { variable, offset: 0, size: 0 }..)
            .take_while(move |it| it.0.variable == variable);
        own.filter_map(move |(&part, history)| Some((part, history.at(moment)?)))
    }
}

/// The copies for a phi stand in other blocks, and LLVM also gives a branch's location to the code where lanes meet again.
fn has_one_moment(line: &str) -> bool {
    !ir::is_phi(line) && !["br ", "]", "switch "].iter().any(|start| line.trim_start().starts_with(start))
}

/// By site, the most loops that are around an instruction of it. Rotating a loop may hoist a condition out of it.
pub fn loop_depths(untouched: &Ir) -> HashMap<usize, usize> {
    let loops = untouched.loops();
    let mut depths = HashMap::new();
    for (number, block) in untouched.blocks.iter().enumerate() {
        for (_, site) in block.lines.iter().filter_map(|line| untouched.location(line)) {
            let depth = depths.entry(site).or_insert(0);
            *depth = loops.around(number).count().max(*depth);
        }
    }
    depths
}

fn part_of(marker: &Marker, description: &Description) -> Option<Part> {
    let variable = marker.name.parse().ok()?;
    let whole = description.variables.get::<usize>(variable)?.size;
    let (offset, size) = marker.fragment.unwrap_or((0, whole));
    Some(Part { variable, offset, size })
}

impl History {
    fn last_before(&self, Moment { block, assignments_before }: Moment) -> Option<Binding> {
        let count = self
            .assignments
            .partition_point(|(it, _)| (it.block, it.assignments_before) <= (block, assignments_before));
        self.assignments[..count].last().filter(|(it, _)| it.block == block).map(|it| it.1)
    }

    fn at(&self, moment: Moment) -> Binding {
        self.last_before(moment).unwrap_or_else(|| self.entering.get(&moment.block).copied())
    }

    /// A value is known at a block's start if every path from the entry brings it. So it is never one of an earlier round of a loop.
    fn spread(&mut self, ir: &Ir) {
        let mut entering: Vec<Option<Binding>> = vec![None; ir.blocks.len()];
        entering[0] = Some(None);
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            let leaving =
                self.last_before(Moment { block, assignments_before: usize::MAX }).or(entering[block]).flatten();
            for &next in &ir.blocks[block].successors {
                let joined = leaving.filter(|_| entering[next].is_none_or(|known| known == leaving));
                if entering[next].replace(joined) != Some(joined) {
                    pending.push(next);
                }
            }
        }
        self.entering = entering.into_iter().enumerate().filter_map(|(block, it)| Some((block, it??))).collect();
    }
}
