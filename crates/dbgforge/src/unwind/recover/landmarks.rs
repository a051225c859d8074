//! Where an object's functions and tables of jumps may start, from its symbols and one pass over its code.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Instruction, Mnemonic, OpKind};

use crate::container::object::Linked;
use crate::model::{Layout, Position, Range};
use crate::support::bytes::u32_at;
use crate::unwind::Code;

pub struct Landmarks<'a> {
    layout: &'a Layout,
    pub(super) linked: &'a Linked,
    pub(super) code: Code,
    /// What is declared as a function, or is called.
    pub(super) functions: BTreeSet<Position>,
    pub(super) called: BTreeSet<Position>,
    /// Symbols that name a function's cold part.
    pub(super) cold_parts: BTreeSet<Position>,
    /// Code that has a label, or whose address is taken.
    pub(super) labels: BTreeSet<Position>,
    /// Code that a jump leads to from behind another symbol, and one such jump.
    pub(super) entered: BTreeMap<Position, Position>,
    pub(super) behind_jumps: Vec<Position>,
    /// All that an instruction takes the address of.
    addressed: BTreeSet<Position>,
}

pub fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// Such a call only pushes.
pub fn takes_own_address(instruction: &Instruction) -> bool {
    instruction.is_call_near() && instruction.near_branch_target() == instruction.next_ip()
}

pub fn branch_target(instruction: &Instruction) -> Option<Position> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| Position(instruction.near_branch64()))
}

impl<'a> Landmarks<'a> {
    pub fn new(layout: &'a Layout, linked: &'a Linked) -> Self {
        let code = Code { architecture: layout.architecture, sections: linked.code.clone(), is_linked: true };
        let [functions, called, cold_parts, labels, addressed] = Default::default();
        let mut found = Self {
            layout,
            linked,
            code,
            functions,
            called,
            cold_parts,
            labels,
            entered: BTreeMap::new(),
            behind_jumps: Vec::new(),
            addressed,
        };
        for symbol in &linked.code_symbols {
            let kind = match symbol.is_function {
                _ if symbol.symbol.linkage_name.ends_with(".cold") => &mut found.cold_parts,
                true => &mut found.functions,
                false => &mut found.labels,
            };
            kind.insert(symbol.symbol.position);
        }
        let jumps = found.sweep();
        found.functions.extend(&found.called);
        found.entered = jumps.into_iter().filter(|&(to, from)| !found.extent_around(from).contains(to)).collect();
        let pointers = linked.fields.values().filter(|field| field.0 == 8).map(|field| Position(field.1 as u64));
        let taken = pointers.chain(found.addressed.iter().copied());
        found
            .labels
            .extend(Vec::from_iter(taken.filter(|&at| found.code.holds(at) && found.cases(at).next().is_none())));
        found
    }

    /// Returns each jump's target and place. A label that is read from is data, which otherwise only adds landmarks that lead nowhere.
    fn sweep(&mut self) -> Vec<(Position, Position)> {
        let symbols = self.linked.code_symbols.iter().map(|symbol| symbol.symbol.position);
        let starts: BTreeSet<_> = symbols.chain(self.code.sections.iter().map(|section| section.0)).collect();
        let mut jumps = Vec::new();
        for &start in &starts {
            let next = starts.range(start.plus(1)..).next().copied().unwrap_or(Range::ALL.end);
            for instruction in self.code.instructions(Range::new(start, next.min(self.section_of(start).end))) {
                match branch_target(&instruction).filter(|&target| self.code.holds(target)) {
                    Some(_) if takes_own_address(&instruction) => {}
                    Some(target) if instruction.is_call_near() => drop(self.called.insert(target)),
                    Some(target) => jumps.push((target, Position(instruction.ip()))),
                    None if instruction.is_ip_rel_memory_operand() && instruction.mnemonic() == Mnemonic::Lea => {
                        self.addressed.insert(Position(instruction.ip_rel_memory_address()));
                    }
                    None if instruction.is_ip_rel_memory_operand() => {
                        self.labels.remove(&Position(instruction.ip_rel_memory_address()));
                    }
                    // A jump that cannot be followed may lead to what stands behind it.
                    None if instruction.is_jmp_near_indirect() => {
                        self.behind_jumps.push(Position(instruction.next_ip()))
                    }
                    None => {}
                }
            }
        }
        jumps
    }

    pub fn section_of(&self, position: Position) -> Range {
        self.layout
            .locate(position)
            .map_or(Range::new(position, position), |(index, _)| self.layout.sections[index].range)
    }

    pub(super) fn starts_code(&self, position: Position) -> bool {
        self.functions.contains(&position) || self.cold_parts.contains(&position)
    }

    /// Whether the cold part of some function may start here, without a symbol. A jump from another section
    /// into one of hot code only leads back.
    pub(super) fn may_start_part(&self, position: Position) -> bool {
        let Some((&from, (index, _))) = self.entered.get(&position).zip(self.layout.locate(position)) else {
            return false;
        };
        let section = &self.layout.sections[index];
        section.range.contains(from) || ["unlikely", "cold", "split"].iter().any(|word| section.name.contains(word))
    }

    /// From the function or cold part that starts before a position, to the next.
    pub(super) fn extent_around(&self, position: Position) -> Range {
        [&self.functions, &self.cold_parts].into_iter().fold(self.section_of(position), |extent, starts| {
            let before = starts.range(..=position).next_back();
            let after = starts.range(position.plus(1)..).next();
            Range::new(
                before.map_or(extent.start, |&it| it.max(extent.start)),
                after.map_or(extent.end, |&it| it.min(extent.end)),
            )
        })
    }

    pub(super) fn instruction_at(&self, position: Position) -> Option<Instruction> {
        let rest = Range::new(position, self.section_of(position).end);
        self.code.instructions(rest).next()
    }

    /// Where a table of jumps leads. Its entries are addresses, or count from its start.
    pub(super) fn cases(&self, table: Position) -> impl Iterator<Item = Position> {
        let end = self
            .addressed
            .range(table.plus(1)..)
            .next()
            .copied()
            .unwrap_or(Range::ALL.end)
            .min(self.section_of(table).end);
        // Behind its function, a table needs no relocations.
        let inline = match self.code.from(table) {
            Some(bytes) if self.addressed.contains(&table) && !self.starts_code(table) => {
                Some((bytes, self.extent_around(table)))
            }
            _ => None,
        };
        let mut at = table;
        std::iter::from_fn(move || {
            let (size, case) = match (self.linked.fields.get(&at), &inline) {
                _ if at >= end => return None,
                (Some(&(8, address)), _) => (8, Position(address as u64)),
                (Some(&(_, distance)), _) => (4, Position(table.0.checked_add_signed(distance)?)),
                (None, Some((bytes, extent))) => {
                    let case =
                        Position(table.0.checked_add_signed((u32_at(bytes, at.since(table) as usize)? as i32).into())?);
                    let is_inside = extent.start <= case && case <= table && at < extent.end;
                    if !is_inside {
                        return None;
                    }
                    (4, case)
                }
                (None, None) => return None,
            };
            at = at.plus(size);
            // A case that cannot occur may lie at the very end.
            (self.code.holds(case) || self.code.holds(Position(case.0.checked_sub(1)?))).then_some(case)
        })
    }
}
