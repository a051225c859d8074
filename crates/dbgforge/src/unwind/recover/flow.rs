//! Follows every path through a function, and finds the state before each of its instructions.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind};
use indexmap::IndexSet;

use super::Fault;
use super::landmarks::{Landmarks, branch_target, is_padding, takes_own_address};
use super::state::{ENTRY_DEPTH, KEPT, STACK_POINTER, State};
use crate::model::{Position, Range, RangeSet};
use crate::target::{Architecture, Register};

/// An index into [`Body::states`].
type StateId = usize;

#[derive(Clone, Copy)]
pub struct Site {
    pub instruction: Instruction,
    pub state: StateId,
    /// Whether it returns, or is a tail call.
    pub is_exit: bool,
}

/// All of a function's instructions.
#[derive(Default)]
pub struct Body {
    pub sites: BTreeMap<Position, Site>,
    pub states: IndexSet<State>,
}

impl Body {
    pub fn intern(&mut self, state: State) -> StateId {
        self.states.insert_full(state).0
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Jump,
    /// To the next instruction.
    Step,
}

pub struct Flow<'a> {
    landmarks: &'a Landmarks<'a>,
    unwound: &'a RangeSet,
    /// Instructions that may still be visited, in all of the object.
    budget: &'a mut u64,
    home: Range,
    body: Body,
    info: InstructionInfoFactory,
    /// What has a new state, and so must be visited again.
    pending: BTreeSet<Position>,
    /// The places behind calls. They wait, so that the paths that are certain come first.
    returns: BTreeSet<(Position, StateId)>,
    /// Those that count only if another path leads there too.
    doubtful_returns: BTreeMap<Position, StateId>,
    /// The places behind the ends of paths.
    gaps: BTreeSet<Position>,
    tables: IndexSet<Position>,
    /// Indirect jumps through a table that is not known: their common state, and how many tables they have tried.
    dispatch: Option<(StateId, usize)>,
    /// What holds behind every call.
    between_calls: Option<StateId>,
    trial: Option<Trial>,
}

/// Code that is only tried.
#[derive(Default)]
struct Trial {
    /// How each site was before.
    journal: BTreeMap<Position, Option<Site>>,
    /// Whether it has led to the function's known code, or out of the function in good order.
    is_confirmed: bool,
}

impl<'a> Flow<'a> {
    pub fn follow(
        entry: Position,
        landmarks: &'a Landmarks<'a>,
        unwound: &'a RangeSet,
        budget: &'a mut u64,
    ) -> Result<Body, Fault> {
        let mut flow = Self {
            landmarks,
            unwound,
            budget,
            home: landmarks.extent_around(entry),
            body: Body::default(),
            info: InstructionInfoFactory::new(),
            pending: BTreeSet::new(),
            returns: BTreeSet::new(),
            doubtful_returns: BTreeMap::new(),
            gaps: BTreeSet::new(),
            tables: IndexSet::new(),
            dispatch: None,
            between_calls: None,
            trial: None,
        };
        let state = flow.body.intern(State::at_entry());
        flow.merge(entry, state)?;
        flow.settle()?;
        while let Some(gap) = flow.gaps.pop_first() {
            // What does not fit stays uncovered.
            let _ = flow.try_landing_pad(gap);
        }
        Ok(flow.body)
    }

    fn spend(&mut self, at: Position) -> Result<(), Fault> {
        *self.budget =
            self.budget.checked_sub(1).ok_or_else(|| Fault::new(at, "the object has too many paths to follow"))?;
        Ok(())
    }

    fn settle(&mut self) -> Result<(), Fault> {
        loop {
            if let Some(position) = self.pending.pop_first() {
                self.visit(position)?;
            } else if let Some((position, state)) = self.returns.pop_first() {
                self.return_to(position, state)?;
            } else if let Some((state, tried)) = self.dispatch.filter(|&(_, tried)| tried < self.tables.len()) {
                self.dispatch = Some((state, tried + 1));
                self.enter_cases(self.tables[tried], state)?;
            } else {
                return Ok(());
            }
        }
    }

    fn meet(&mut self, a: StateId, b: Option<StateId>) -> StateId {
        b.filter(|&b| b != a).map_or(a, |b| self.body.intern(self.body.states[a].meet(&self.body.states[b])))
    }

    fn merge(&mut self, position: Position, state: StateId) -> Result<(), Fault> {
        self.spend(position)?;
        let old = self.body.sites.get(&position).copied();
        if let Some(trial) = &mut self.trial {
            trial.is_confirmed |= trial.journal.entry(position).or_insert(old).is_some();
        }
        let state = self.meet(state, old.map(|site| site.state));
        if old.is_some_and(|site| site.state == state) {
            return Ok(());
        }
        if !self.body.states[state].has_base() {
            return Err(Fault::new(position, "the stack pointer varies, and no register points into the frame"));
        }
        let instruction = old.map(|site| site.instruction).or_else(|| self.landmarks.instruction_at(position));
        let instruction = instruction
            .filter(|it| !it.is_invalid())
            .ok_or_else(|| Fault::new(position, "the bytes are no instruction"))?;

        self.body.sites.insert(position, Site { instruction, state, is_exit: false });
        self.pending.insert(position);
        self.returns.extend(self.doubtful_returns.remove_entry(&position));
        Ok(())
    }

    /// Says whether the path leaves the function in good order.
    fn go(&mut self, from: Position, to: Position, state: StateId, edge: Edge) -> Result<bool, Fault> {
        let landmarks = self.landmarks;
        let is_other = landmarks.functions.contains(&to) || !landmarks.code.holds(to);
        if self.body.states[state].is_frameless()
            && (is_other
                || (self.home.contains(from) && !self.home.contains(to) && !landmarks.cold_parts.contains(&to)))
        {
            return Ok(true);
        }
        // What a compiler knows to be unreachable lies at the end of the code, and has no instruction.
        let is_past_end = (is_other || landmarks.cold_parts.contains(&to)) && to == landmarks.extent_around(from).end;
        if (is_past_end && (is_other || edge == Edge::Step)) || self.unwound.contains(to) {
            return Ok(false);
        }
        if !landmarks.code.holds(to) {
            return Err(Fault::new(from, "it jumps out of the object, and has not taken its frame down"));
        }
        let part = landmarks.extent_around(to).start;
        if edge == Edge::Jump && landmarks.cold_parts.contains(&part) && !self.body.sites.contains_key(&part) {
            self.gaps.insert(part);
        }
        self.merge(to, state).map(|()| false)
    }

    /// Elsewhere, nothing says where one function's cold part ends and the next starts.
    fn is_named_part(&self, position: Position) -> bool {
        self.home.contains(position)
            || self.landmarks.cold_parts.contains(&self.landmarks.extent_around(position).start)
    }

    fn return_to(&mut self, position: Position, state: StateId) -> Result<(), Fault> {
        let landmarks = self.landmarks;
        let before = Position(position.0 - 1);
        if let Some(site) = self.body.sites.get(&position) {
            let can_return = self.body.states[state].meet(&self.body.states[site.state]).has_base()
                && !landmarks.starts_code(position);
            return if can_return { self.merge(position, state) } else { Ok(()) };
        }
        if landmarks.starts_code(position) || !landmarks.code.holds(position) || self.unwound.contains(position) {
            return Ok(());
        }
        let follows_padding =
            self.body.sites.range(..=before).next_back().is_some_and(|(_, site)| is_padding(&site.instruction));
        let is_data = landmarks.labels.contains(&position) || landmarks.cases(position).next().is_some();
        if is_data || landmarks.may_start_part(position) || (follows_padding && !self.is_named_part(position)) {
            let known = self.doubtful_returns.get(&position).copied();
            let state = self.meet(state, known);
            self.doubtful_returns.insert(position, state);
            self.gaps.insert(position);
            return Ok(());
        }
        self.merge(position, state)
    }

    fn enter_cases(&mut self, table: Position, state: StateId) -> Result<(), Fault> {
        let landmarks = self.landmarks;
        for case in landmarks.cases(table) {
            self.spend(table)?;
            if landmarks.code.holds(case)
                && !landmarks.functions.contains(&case)
                && landmarks.cases(case).next().is_none()
            {
                self.go(case, case, state, Edge::Jump)?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, position: Position) -> Result<(), Fault> {
        let Site { instruction, state, .. } = self.body.sites[&position];
        let landmarks = self.landmarks;
        let next = Position(instruction.next_ip());
        let before = &self.body.states[state];
        let operand = branch_target(&instruction).or_else(|| {
            if instruction.op0_kind() != OpKind::Register {
                return None;
            }
            before.address_in(instruction.op0_register())
        });
        let is_exit = match instruction.flow_control() {
            _ if takes_own_address(&instruction) => return self.pass(position, &instruction, state),
            FlowControl::Call | FlowControl::IndirectCall
                if operand.is_some_and(|it| landmarks.linked.probes.contains(&it)) =>
            {
                return self.go(position, next, state, Edge::Step).map(drop);
            }
            FlowControl::Call | FlowControl::IndirectCall => {
                let state = self.body.intern(before.after_call());
                self.between_calls = Some(self.meet(state, self.between_calls));
                self.returns.insert((next, state));
                return Ok(());
            }
            FlowControl::Return => check_return(before, position).map(|()| true)?,
            FlowControl::UnconditionalBranch => self.go(position, operand.unwrap_or_default(), state, Edge::Jump)?,
            FlowControl::IndirectBranch => match operand.filter(|table| self.tables.contains(table)) {
                Some(table) => self.enter_cases(table, state).map(|()| false)?,
                None if before.is_frameless() => true,
                None if self.trial.is_some() && self.tables.is_empty() => {
                    return Err(Fault::new(position, "it may be a tail call"));
                }
                None => {
                    let common = self.meet(state, self.dispatch.map(|dispatch| dispatch.0));
                    self.dispatch = self.dispatch.filter(|dispatch| dispatch.0 == common).or(Some((common, 0)));
                    false
                }
            },
            FlowControl::Exception => false,
            _ => return self.pass(position, &instruction, state),
        };
        self.body.sites.entry(position).and_modify(|site| site.is_exit = is_exit);
        self.trial.iter_mut().for_each(|trial| trial.is_confirmed |= is_exit && self.home.contains(position));
        self.gaps.insert(next);
        Ok(())
    }

    /// Visits an instruction that may go on to the next.
    fn pass(&mut self, position: Position, instruction: &Instruction, state: StateId) -> Result<(), Fault> {
        let landmarks = self.landmarks;
        let next = Position(instruction.next_ip());
        // Padding and traps follow what does not return, and so does a breakpoint that the program goes on from.
        if is_padding(instruction) || instruction.flow_control() == FlowControl::Interrupt {
            let is_sure =
                instruction.mnemonic() == Mnemonic::Nop && self.is_named_part(next) && !self.follows_call(position);
            if !is_sure {
                self.returns.insert((next, state));
                return Ok(());
            }
        }
        let is_table = |address| landmarks.cases(address).next().is_some();
        if instruction.mnemonic() == Mnemonic::Lea && instruction.is_ip_rel_memory_operand() {
            self.tables
                .extend(Some(Position(instruction.ip_rel_memory_address())).filter(|&address| is_table(address)));
        }
        let before = &self.body.states[state];
        let is_notable = |address| self.tables.contains(&address) || landmarks.linked.probes.contains(&address);
        let after = before.after(instruction, self.info.info(instruction), is_notable);
        if self.trial.is_some()
            && after.pointers().next().is_none()
            && before.depth(STACK_POINTER).zip(after.depth(STACK_POINTER)).is_some_and(|(old, new)| new > old)
        {
            return Err(Fault::new(position, "it starts a frame"));
        }
        let state = if after == *before { state } else { self.body.intern(after) };
        if let Some(target) = branch_target(instruction) {
            self.go(position, target, state, Edge::Jump)?;
        }
        self.go(position, next, state, Edge::Step).map(drop)
    }

    fn follows_call(&self, position: Position) -> bool {
        /// More padding than an alignment takes.
        const LONGEST_RUN: usize = 64;
        let earlier = self.body.sites.range(..position).rev().take(LONGEST_RUN).map(|(_, site)| &site.instruction);
        earlier
            .into_iter()
            .find(|it| !is_padding(it))
            .is_none_or(|it| !matches!(it.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch))
    }

    /// Only an exception leads to a landing pad, with the frame of the call that threw it. Code that no path
    /// reaches counts as one if all that follows from it fits the function.
    fn try_landing_pad(&mut self, mut position: Position) -> Result<(), Fault> {
        let landmarks = self.landmarks;
        let part = self.landmarks.extent_around(position);
        let is_own = |flow: &Self, at: Position| {
            part.contains(at)
                && !flow.body.sites.contains_key(&at)
                && flow.is_named_part(at)
                && !flow.unwound.contains(at)
        };
        while let Some(padding) =
            landmarks.instruction_at(position).filter(|it| is_padding(it) && is_own(self, position))
        {
            self.spend(position)?;
            position = Position(padding.next_ip());
        }
        let state = self
            .doubtful_returns
            .get(&position)
            .copied()
            .or(self.between_calls)
            .or(self.dispatch.map(|dispatch| dispatch.0));
        let Some(state) = state else { return Ok(()) };
        if !is_own(self, position) || landmarks.cases(position).next().is_some() {
            return Ok(());
        }
        if part != self.home && self.body.sites.range(part.start..part.end).next().is_none() {
            return Ok(());
        }
        let between_calls = self.between_calls;
        let dispatch = self.dispatch;
        let gaps = std::mem::take(&mut self.gaps);
        self.trial = Some(Trial::default());
        let fits = self.merge(position, state).and_then(|()| self.settle());
        let Trial { journal, is_confirmed } = self.trial.take().unwrap_or_default();
        let more_gaps = std::mem::replace(&mut self.gaps, gaps);

        if fits.is_ok() && (is_confirmed || !landmarks.may_start_part(position)) {
            self.gaps.extend(more_gaps);
            return fits;
        }
        for (position, old) in journal {
            match old {
                Some(site) => self.body.sites.insert(position, site),
                None => self.body.sites.remove(&position),
            };
        }
        self.between_calls = between_calls;
        self.dispatch = dispatch;
        self.pending.clear();
        self.returns.clear();
        fits
    }
}

fn check_return(state: &State, position: Position) -> Result<(), Fault> {
    if state.depth(STACK_POINTER) != Some(ENTRY_DEPTH) {
        return Err(Fault::new(position, "it returns, and the stack pointer is not known to be back"));
    }
    let Some(changed) = KEPT.into_iter().find(|&register| !state.is_intact(register)) else { return Ok(()) };
    let name = Architecture::X64.register_name(Register(changed as u64));
    Err(Fault::new(position, format!("it returns, and {name} is not known to be restored")))
}
