//! Holds a function's steps against its machine code.
//!
//! Every path is followed. Where the steps' rule is not that of the code, as in an epilogue that they leave out, the
//! code's takes its place.

mod decode;
mod state;

use std::collections::{BTreeMap, BTreeSet};

use self::decode::{Decoding, Flow, Instruction};
use self::state::{Prologue, State};
use super::{Code, prologue};
use crate::model::{FrameRule, Function, Position, Range, RangeSet, overlapping};
use crate::target::{Architecture, Platform};

/// Real code takes two or three visits for each instruction.
const VISITS_PER_BYTE: u64 = 16;

pub struct Checked {
    /// All of the function's rules, if they are not those of its steps.
    pub rules: Option<Vec<FrameRule>>,
    /// As in [`Described`](super::Described).
    pub is_regular: bool,
    /// On x64: whether Windows unwinds its calls rightly only if its entries are chained.
    pub needs_chain: bool,
}

struct Site {
    instruction: Instruction,
    state: State,
}

struct Fault(Position, &'static str);

struct Checker<'a> {
    function: &'a Function,
    code: &'a Code,
    is_relocated: &'a dyn Fn(Range) -> bool,
    decoding: Decoding,
    prologue: Prologue,
    sites: BTreeMap<Position, Site>,
    pending: BTreeSet<Position>,
    /// What follows calls and traps. It waits, since they may never return.
    returns: BTreeSet<Position>,
    /// What follows the ends of paths.
    gaps: BTreeSet<Position>,
    trial: Option<Trial>,
    budget: u64,
}

/// Code that no known path reaches, which may be data.
#[derive(Default)]
struct Trial {
    sites: BTreeSet<Position>,
    /// Whether it has called, returned, taken the whole frame down or led to known code.
    is_confirmed: bool,
}

/// `None` if the function has no steps, or `code` lacks some of it. An error says where no rule can be proved.
/// `is_relocated` says whether a linker has yet to fill a field in some code.
pub fn check_steps(
    function: &Function,
    code: &Code,
    is_relocated: &dyn Fn(Range) -> bool,
    platform: Platform,
) -> Result<Option<Checked>, String> {
    let has_code = code.architecture.has_known_abi() && function.parts().all(|part| code.bytes(part).is_some());
    let Some(steps) = function.steps.as_deref().filter(|_| has_code) else { return Ok(None) };
    let prologue = Prologue::new(prologue(steps), function.entry, code.architecture)?;
    let mut checker = Checker {
        function,
        code,
        is_relocated,
        decoding: Decoding::new(code.architecture, prologue.pointer),
        prologue,
        sites: BTreeMap::new(),
        pending: BTreeSet::new(),
        returns: BTreeSet::new(),
        gaps: BTreeSet::new(),
        trial: None,
        budget: VISITS_PER_BYTE * function.ranges().bytes(),
    };
    checker.add_first_pushes(platform)?;
    let is_windows_x64 = (code.architecture, platform) == (Architecture::X64, Platform::Windows);
    checker.check(is_windows_x64).map(Some).map_err(|Fault(at, cause)| {
        match function.parts().enumerate().find(|(_, part)| part.contains(at)) {
            Some((index @ 1.., part)) => format!("at {} in part {}, {cause}", at.since(part.start), index + 1),
            _ => format!("at {}, {cause}", at.since(function.entry)),
        }
    })
}

impl Checker<'_> {
    fn part_of(&self, at: Position) -> Option<Range> {
        self.function.ranges().meeting(Range::byte(at)).first().copied()
    }

    fn decode(&mut self, at: Position) -> Option<Instruction> {
        let mut instruction = self.decoding.decode(self.code.bytes(Range::new(at, self.part_of(at)?.end))?, at)?;
        if instruction.flow != Flow::Next && (self.is_relocated)(Range::new(at, instruction.end)) {
            instruction.calls_next = false;
            instruction.may_jump_to_next = false;
            if let Flow::Branch(target) | Flow::Jump(target) = &mut instruction.flow {
                *target = None;
            }
        }
        Some(instruction)
    }

    fn given_rule(&self, at: Position) -> Option<&FrameRule> {
        overlapping(&self.function.frame, Range::byte(at), |rule| rule.range).first()
    }

    /// On x86 such a push may be an argument.
    fn add_first_pushes(&mut self, platform: Platform) -> Result<(), String> {
        let architecture = self.code.architecture;
        let mut at = self.function.entry;
        let mut state = self.prologue.at_entry();
        while architecture == Architecture::X64
            && let Some(instruction) = self.decode(at).filter(|it| !it.changes.is_empty())
        {
            state = self.prologue.after(state, &instruction);
            at = instruction.end;
            let kept = instruction
                .pushed
                .filter(|&it| architecture.survives_calls_on(platform, it) && it != architecture.stack_pointer());
            match (kept, state.stack) {
                (Some(register), Some(depth)) => self.prologue.add_push(at, register, depth)?,
                _ if instruction.is_of_epilogue => break,
                _ => {}
            }
        }
        Ok(())
    }

    fn check(&mut self, is_windows_x64: bool) -> Result<Checked, Fault> {
        self.reach(self.function.entry, self.prologue.at_entry())?;
        self.settle()?;
        if let Some(site) = self.sites.get(&self.prologue.end)
            && !self.prologue.finds_base(&self.prologue.body, &site.state)
        {
            return Err(Fault(self.prologue.end, "the prologue has built another frame than its steps"));
        }
        for part in self.function.parts().skip(1) {
            if !self.sites.contains_key(&part.start) {
                let is_frameless = self.is_frameless(part.start);
                self.reach(part.start, if is_frameless { self.prologue.at_entry() } else { self.prologue.in_body() })?;
                self.settle()?;
            }
        }
        self.check_jumps_between_parts()?;
        let returns_to_other_part = is_windows_x64 && self.check_return_addresses()?;
        self.gaps.extend(self.function.lines.iter().map(|row| row.0.start).filter(|at| !self.sites.contains_key(at)));
        while let Some(gap) = self.gaps.pop_first().filter(|_| self.budget > 0) {
            self.try_gap(gap);
        }
        let is_regular = !is_windows_x64 || self.sites.iter().all(|(&at, site)| self.is_regular(at, site));
        Ok(Checked { rules: self.corrected_rules(), is_regular, needs_chain: returns_to_other_part || !is_regular })
    }

    fn overlaps_site(&self, code: Range) -> bool {
        self.sites.range(..code.end).next_back().is_some_and(|(_, site)| site.instruction.end > code.start)
    }

    fn reach(&mut self, at: Position, mut state: State) -> Result<(), Fault> {
        if self.part_of(at).is_none() {
            return Ok(());
        }
        self.budget = self.budget.checked_sub(1).ok_or(Fault(at, "it has too many paths to follow"))?;
        let known = self.sites.get(&at).map(|site| site.state);
        state = known.map_or(state, |known| known.joined(state));
        if !state.has_base() {
            return Err(Fault(at, "the stack pointer varies, and there is no frame pointer"));
        }
        if state.stack.is_some_and(|depth| depth < self.code.architecture.depth_at_entry()) && state.pointer.is_none() {
            return Err(Fault(at, "the stack pointer has risen above its place at the entry"));
        }
        if let Some(trial) = &mut self.trial
            && known.is_some()
            && !trial.sites.contains(&at)
        {
            trial.is_confirmed = true;
            return Ok(());
        }
        if let Some(site) = self.sites.get_mut(&at) {
            if std::mem::replace(&mut site.state, state) != state {
                self.pending.insert(at);
            }
            return Ok(());
        }
        match self.decode(at).filter(|instruction| !self.overlaps_site(Range::new(at, instruction.end))) {
            Some(instruction) => {
                self.sites.insert(at, Site { instruction, state });
                self.pending.insert(at);
                self.trial.iter_mut().for_each(|trial| _ = trial.sites.insert(at));
                Ok(())
            }
            None if self.trial.is_some() => Err(Fault(at, "the bytes are no instruction")),
            // Data may follow a call that does not return.
            None => Ok(()),
        }
    }

    fn settle(&mut self) -> Result<(), Fault> {
        loop {
            while let Some(at) = self.pending.pop_first() {
                self.visit(at)?;
            }
            let Some(at) = self.returns.pop_first() else { return Ok(()) };
            let Site { instruction, state } = &self.sites[&at];
            let (next, after) = (instruction.end, self.prologue.after(*state, instruction));
            // A call does not return if the code after it has another frame.
            if self.sites.get(&next).is_none_or(|site| site.state.joined(after).has_base()) {
                self.reach(next, after)?;
            }
        }
    }

    fn visit(&mut self, at: Position) -> Result<(), Fault> {
        let Site { instruction, state } = &self.sites[&at];
        let &Instruction { end: next, flow, may_jump_to_next, .. } = instruction;
        let after = self.prologue.after(*state, instruction);
        if flow == Flow::Return && state.stack != self.prologue.at_entry().stack {
            return Err(Fault(at, "it returns, and the stack pointer is not known to be back"));
        }
        if let Some(trial) = &mut self.trial {
            let ends_frame = after.stack == self.prologue.at_entry().stack && after.stack != state.stack;
            trial.is_confirmed |= ends_frame || matches!(flow, Flow::Return | Flow::Call);
        }
        if let Flow::Branch(Some(target)) | Flow::Jump(Some(target)) = flow
            && self.part_of(at).is_some_and(|part| part.contains(target))
        {
            self.reach(target, after)?;
        }
        match flow {
            // With such a frame it cannot lead elsewhere.
            Flow::Jump(None) if may_jump_to_next && !self.can_leave_part(&after) => return self.reach(next, after),
            Flow::Next | Flow::Branch(_) => return self.reach(next, after),
            Flow::Call | Flow::Trap | Flow::Padding => self.returns.insert(at),
            Flow::Jump(_) | Flow::Return | Flow::Stop => self.gaps.insert(next),
        };
        Ok(())
    }

    /// A case of a switch, a landing pad, or where a cold part jumps back to. What does not fit keeps the steps' rule.
    fn try_gap(&mut self, mut at: Position) {
        while !self.overlaps_site(Range::byte(at))
            && let Some(padding) = self.decode(at).filter(|it| matches!(it.flow, Flow::Padding | Flow::Trap))
            && self.budget > 0
        {
            self.budget -= 1;
            at = padding.end;
        }
        if self.part_of(at).is_none() || self.overlaps_site(Range::byte(at)) {
            return;
        }
        let mut states = [self.prologue.in_body(), self.prologue.at_entry()];
        if self.is_frameless(at) {
            states.reverse();
        }
        for state in states {
            self.trial = Some(Trial::default());
            let fits = self.reach(at, state).and_then(|()| self.settle()).is_ok();
            let trial = self.trial.take().unwrap_or_default();
            if fits && trial.is_confirmed {
                return;
            }
            trial.sites.iter().for_each(|site| _ = self.sites.remove(site));
            self.pending.clear();
            self.returns.clear();
        }
    }

    /// Whether the steps have no frame there.
    fn is_frameless(&self, at: Position) -> bool {
        self.given_rule(at).is_some_and(|rule| self.prologue.holds(rule, &self.prologue.at_entry()))
    }

    /// What another part starts with is the whole frame or none.
    fn can_leave_part(&self, state: &State) -> bool {
        state.stack == self.prologue.at_entry().stack || self.prologue.finds_base(&self.prologue.body, state)
    }

    /// Whether it is a direct jump that is not known to stay in its part.
    fn leaves_part(&self, at: Position, instruction: &Instruction) -> bool {
        let (Flow::Branch(target) | Flow::Jump(target)) = instruction.flow else { return false };
        let stays = target.zip(self.part_of(at)).is_some_and(|(target, part)| part.contains(target));
        !stays && !instruction.is_indirect
    }

    fn check_jumps_between_parts(&self) -> Result<(), Fault> {
        let is_unfit = |(at, site): &(&Position, &Site)| {
            let Site { instruction, state } = site;
            self.leaves_part(**at, instruction) && !instruction.may_jump_to_next && !self.can_leave_part(state)
        };
        match self.sites.iter().filter(|_| self.function.parts().count() > 1).find(is_unfit) {
            Some((&at, _)) => Err(Fault(at, "it jumps to another part with another frame than its steps build")),
            None => Ok(()),
        }
    }

    /// Windows looks a caller's frame up at the return address, and not before it, and reads the code there for an
    /// epilogue. Returns whether it finds a jump to another part at one.
    fn check_return_addresses(&self) -> Result<bool, Fault> {
        let mut meets_other_part = false;
        for (&at, site) in self.sites.iter().filter(|(_, site)| site.instruction.flow == Flow::Call) {
            let end = site.instruction.end;
            let is_inside = self.part_of(at).is_some_and(|part| part.contains(end));
            let next = self.sites.get(&end);
            if !is_inside || next.is_some_and(|next| !next.state.joined(site.state).has_base()) {
                let cause = "a call's return address lies outside the code of its frame; put an int3 after it";
                return Err(Fault(at, cause));
            }
            let Some(Site { instruction, state }) = next else { continue };
            let has_frame = state.stack != self.prologue.at_entry().stack;
            if has_frame && instruction.is_of_epilogue && matches!(instruction.flow, Flow::Jump(_)) {
                let leaves = self.leaves_part(end, instruction);
                if instruction.is_indirect || (leaves && self.function.parts().count() == 1) {
                    return Err(Fault(
                        at,
                        "Windows would take the jump after this call for a return; put a nop between",
                    ));
                }
                meets_other_part |= leaves;
            }
            let epilogue = if instruction.starts_epilogue { instruction.end } else { end };
            if self.function.handler.is_some() && self.sites.get(&epilogue).is_some_and(|it| self.is_in_epilogue(it)) {
                return Err(Fault(
                    at,
                    "Windows calls no handler for a call that an epilogue follows; put a nop between",
                ));
            }
        }
        Ok(meets_other_part)
    }

    fn is_regular(&self, at: Position, site: &Site) -> bool {
        let in_prologue = Range::new(self.function.entry, self.prologue.end).contains(at);
        let expected = if in_prologue { self.given_rule(at) } else { Some(&self.prologue.body) };
        let holds = expected.is_some_and(|rule| self.prologue.holds(rule, &site.state));
        (holds && (in_prologue || self.prologue.finds_late_pushes(&site.state))) || self.is_in_epilogue(site)
    }

    /// Whether Windows reads pops and then a return from there on.
    fn is_in_epilogue(&self, site: &Site) -> bool {
        /// More than there are registers to pop.
        const LONGEST_EPILOGUE: usize = 18;
        let rest = std::iter::successors(Some(site), |site| self.sites.get(&site.instruction.end));
        let mut epilogue = rest.take(LONGEST_EPILOGUE).take_while(|site| site.instruction.is_of_epilogue);
        epilogue.find(|site| site.instruction.flow != Flow::Next).is_some_and(|last| {
            let stays =
                matches!(last.instruction.flow, Flow::Jump(Some(target)) if self.function.ranges().contains(target));
            !stays && last.state.stack == self.prologue.at_entry().stack
        })
    }

    fn corrected_rules(&self) -> Option<Vec<FrameRule>> {
        let is_wrong = |(at, site): &(&Position, &Site)| {
            self.given_rule(**at).is_none_or(|rule| !self.prologue.holds(rule, &site.state))
        };
        let correct =
            |(&at, site): (&Position, &Site)| self.prologue.rule(&site.state, Range::new(at, site.instruction.end));
        let mut rules: Vec<_> = self.sites.iter().filter(is_wrong).map(correct).collect();
        if rules.is_empty() {
            return None;
        }
        let corrected: RangeSet = rules.iter().map(|rule| rule.range).collect();
        for rule in &self.function.frame {
            rules.extend(corrected.gaps(rule.range).map(|range| FrameRule { range, ..rule.clone() }));
        }
        rules.sort_by_key(|rule| rule.range);
        rules.dedup_by(|next, kept| {
            let joins = (kept.range.end, kept.base, &kept.saved) == (next.range.start, next.base, &next.saved)
                && next.range.start != self.function.entry;
            if joins {
                kept.range.end = next.range.end;
            }
            joins
        });
        Some(rules)
    }
}
