//! Chooses the values whose registers `llc` is asked to track, once `opt` has finished.

use std::collections::{HashMap, HashSet};

use super::bindings::{Bindings, size_of, value_index, with_markers};
use super::ir::{self, Ir};

/// What has become of a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Lost,
    Constant(u64),
    /// It is in the registers that are tracked for the value with this index.
    Tracked(usize),
}

pub struct Tracking<'a> {
    ir: &'a Ir<'a>,
    /// By value.
    pub fates: Vec<Fate>,
    operands: Vec<(usize, &'a str)>,
}

fn constant(operand: &str) -> Option<u64> {
    let (ty, text) = operand.split_once(' ')?;
    let real = || match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => text.parse().ok(),
    };
    match ty {
        "half" => u64::from_str_radix(text.strip_prefix("0xH")?, 16).ok(),
        "float" => Some((real()? as f32).to_bits().into()),
        "double" => Some(real()?.to_bits()),
        _ => Some(text.parse::<i64>().ok()? as u64 & u64::MAX >> (64 - 8 * size_of(operand)?)),
    }
}

/// The values whose register must hold just what they are. `llc` computes only the bits that are used, and has one
/// instruction both compute and clamp, and in both cases keeps the marker.
fn whole_values<'a>(ir: &Ir<'a>) -> HashSet<&'a str> {
    let mut whole = HashSet::new();
    let is_part =
        |instruction: &str| ["and ", "lshr ", "ashr ", "zext ", "sext "].iter().any(|it| instruction.starts_with(it));
    let parts: HashSet<_> = ir.lines().filter_map(ir::definition).filter(|it| is_part(it.1)).map(|it| it.0).collect();
    // But for phis, a definition mostly comes before its uses. Where it does not, less is found.
    let lines = ir.lines().filter(|line| line.starts_with("  ") && !ir::is_marker(line));
    let (phis, others): (Vec<_>, Vec<_>) = lines.partition(|line| ir::is_phi(line));
    for line in phis.into_iter().chain(others.into_iter().rev()) {
        let (result, instruction) = ir::definition(line).unwrap_or(("", line.trim_start()));
        let instruction = instruction.split(", !").next().unwrap_or_default();
        let operands = || ir::names(instruction);
        let has_constant = operands().count() < 2;
        let uses_all = match instruction.split(' ').next().unwrap_or_default() {
            "call" | "tail" if instruction.contains("@llvm.maxnum") || instruction.contains("@llvm.minnum") => {
                ![" 0.000000e+00", " 1.000000e+00", " 0xH0000", " 0xH3C00"]
                    .iter()
                    .any(|limit| instruction.contains(limit))
            }
            "call" | "tail" => !instruction.contains("readlane") && !instruction.contains("bpermute"),
            "phi" | "store" | "atomicrmw" | "cmpxchg" | "udiv" | "sdiv" => true,
            // These two find bytes and halves in a word by themselves.
            "uitofp" | "sitofp" => !operands().any(|name| parts.contains(name)),
            name if name.starts_with('f') && name != "freeze" => true,
            "icmp" => !has_constant,
            "add" | "sub" | "xor" | "bitcast" | "select" | "zext" | "sext" | "freeze" | "insertelement" => {
                whole.contains(result)
            }
            "mul" => !has_constant && whole.contains(result),
            _ => false,
        };
        whole.extend(operands().filter(|_| uses_all));
    }
    whole
}

impl<'a> Tracking<'a> {
    /// With `may_unroll`, nothing tells the rounds of a loop apart, so its values are lost.
    pub fn new(ir: &'a Ir<'a>, bindings: &Bindings, may_unroll: bool) -> Self {
        let mut marked = HashMap::<usize, Option<&str>>::new();
        for marker in ir.lines().filter_map(|line| ir.marker(line)) {
            let Some(index) = value_index(marker.name) else { continue };
            let operand = Some(marker.operand).filter(|_| marker.is_plain && marker.fragment.is_none());
            // A pass that copies code copies the marker too.
            marked.entry(index).and_modify(|known| *known = known.filter(|_| *known == operand)).or_insert(operand);
        }
        let whole = whole_values(ir);
        let mut operands = Vec::new();
        let mut first_index = HashMap::new();
        let mut fate = |(index, value): (usize, &super::bindings::Value)| {
            if let Some(bits) = constant(&value.operand) {
                return Some(Fate::Constant(bits));
            }
            let is_in_loop = bindings.loops.around(value.block).next().is_some();
            let operand = (*marked.get(&index)?).filter(|_| !(may_unroll && is_in_loop))?;
            let Some(name) = ir::names(operand).next() else { return constant(operand).map(Fate::Constant) };
            let first = *first_index.entry(whole.get(name)?).or_insert(index);
            operands.extend((first == index).then_some((index, operand)));
            Some(Fate::Tracked(first))
        };
        let fates = bindings.values.iter().enumerate().map(|value| fate(value).unwrap_or(Fate::Lost)).collect();
        Self { ir, fates, operands }
    }

    pub fn count(&self) -> usize {
        self.operands.len()
    }

    /// The module, with a marker for each value that is tracked.
    pub fn module(&self) -> String {
        let is_kept = |line| self.ir.marker(line).is_none_or(|marker| marker.is_address);
        with_markers(self.ir, self.operands.iter().copied(), |_, line| is_kept(line).then(|| line.to_owned()))
    }

    /// Stops tracking what comes together behind a branch, outside loops.
    pub fn drop_those_of_joins(&mut self) {
        let loops = self.ir.loops();
        let blocks = self.ir.blocks.iter().enumerate().filter(|(index, _)| loops.around(*index).next().is_none());
        let phis = blocks.flat_map(|(_, block)| &block.lines).filter(|line| ir::is_phi(line));
        let joined: HashSet<_> = phis.filter_map(|line| Some(ir::definition(line)?.0)).collect();
        self.operands.retain(|(_, operand)| !ir::names(operand).any(|name| joined.contains(name)));
    }

    /// Stops tracking what is computed for whole quads.
    pub fn drop_those_of_quads(&mut self) {
        let definitions: HashMap<_, _> = self.ir.lines().filter_map(ir::definition).collect();
        let needs_quads = |instruction: &str| {
            ["image.sample", "image.gather4", "image.getlod", "amdgcn.wqm", "lds.param"]
                .iter()
                .any(|it| instruction.contains(it))
        };
        let mut pending: Vec<_> = definitions.iter().filter(|it| needs_quads(it.1)).map(|it| *it.0).collect();
        let mut of_quads = HashSet::new();
        while let Some(name) = pending.pop() {
            if of_quads.insert(name) {
                pending.extend(definitions.get(name).into_iter().flat_map(|instruction| ir::names(instruction)));
            }
        }
        let is_copy =
            |instruction: &str| instruction.starts_with("extractelement") || instruction.starts_with("bitcast");
        let is_of_quads = |name: &str| {
            let source = |name: &&str| ir::names(definitions.get(*name).filter(|it| is_copy(it))?).next();
            std::iter::successors(Some(name), source).take(4).any(|name| of_quads.contains(name))
        };
        self.operands.retain(|(_, operand)| !ir::names(operand).any(is_of_quads));
    }

    pub fn drop_all(&mut self) {
        self.operands.clear();
    }
}
