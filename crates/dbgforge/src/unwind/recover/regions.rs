//! Cuts a function into runs of code for each of which one unwind entry holds.

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register as Machine};

use super::Fault;
use super::flow::{Body, Site};
use super::landmarks::{branch_target, is_padding, takes_own_address};
use super::state::{ENTRY_DEPTH, FRAME_POINTER, KEPT, STACK_POINTER, State, size_of};
use crate::model::{Position, Range, Step};
use crate::target::{Architecture, Register};
use crate::unwind::Code;
use crate::unwind::steps::Frame;

const MAX_PROLOGUE: u64 = 255;
const MAX_POINTER_OFFSET: i64 = 240;

#[derive(Clone)]
pub struct Region {
    pub code: Range,
    pub steps: Vec<(u32, Step)>,
    frame: Frame,
    /// Whether steps may still be added.
    is_in_prologue: bool,
    /// The table counts stores from the final stack pointer, and so has them only once that is reached.
    /// That is right while their registers are unchanged.
    may_move_base: bool,
}

fn register(number: usize) -> Register {
    Register(number as u64)
}

impl Region {
    fn empty(start: Position) -> Self {
        let frame = Frame::at_entry(Architecture::X64);
        Self { code: Range::new(start, start), steps: Vec::new(), frame, is_in_prologue: true, may_move_base: true }
    }

    fn slot(&self, number: usize) -> Option<i64> {
        self.frame.saved.iter().find(|saved| saved.register == register(number)).map(|saved| -saved.offset)
    }

    /// Whether the steps so far unwind this state.
    fn holds(&self, state: &State) -> bool {
        let (base, depth) =
            self.frame.pointer.map_or((STACK_POINTER, self.frame.depth), |(it, depth)| (it.0 as usize, depth));
        let is_found = |number: usize| {
            self.slot(number).map_or(state.is_intact(number), |slot| state.slot(number).map(i64::from) == Some(slot))
        };
        state.depth(base).map(i64::from) == Some(depth) && KEPT.into_iter().all(is_found)
    }

    fn take(&mut self, step: Step) -> Option<()> {
        self.steps.push((self.code.len() as u32, step));
        self.frame.take(step).ok()
    }

    fn deepen_to(&mut self, depth: i64, state: &State) -> Option<()> {
        while self.frame.depth < depth {
            let is_on_top = |&number: &usize| {
                size_of(number) == 8
                    && self.slot(number).is_none()
                    && state.slot(number).map(i64::from) == Some(self.frame.depth + 8)
            };
            let can_push = self.frame.pointer.is_none() && depth - self.frame.depth >= 8;
            let pushed = if can_push { KEPT.into_iter().find(is_on_top) } else { None };
            self.take(
                pushed.map_or(Step::Allocate(u32::try_from(depth - self.frame.depth).ok()?), |it| {
                    Step::Push(register(it))
                }),
            )?;
        }
        Some(())
    }

    fn save(&mut self, number: usize, state: &State) -> Option<()> {
        let Some(slot) = state.slot(number).map(i64::from) else { return Some(()) };
        if self.slot(number).is_some() {
            return Some(());
        }
        if self.frame.pointer.is_some() {
            self.deepen_to(slot, state)?;
        }
        self.take(Step::Save { register: register(number), offset: u32::try_from(self.frame.depth - slot).ok()? })
    }

    /// Adds the steps that lead to `state`, at the region's end. `pointer` is the function's frame pointer.
    fn advance(&mut self, state: &State, pointer: Option<(usize, i32)>) -> Option<()> {
        let pointer = pointer.filter(|&(number, depth)| state.depth(number) == Some(depth));
        if self.frame.pointer.is_none() {
            let depth = match pointer {
                Some((_, depth)) => Some(depth),
                None => state.depth(STACK_POINTER),
            };
            let depth = i64::from(depth?);
            if !self.may_move_base && (depth > self.frame.depth || pointer.is_some()) {
                return None;
            }
            self.deepen_to(depth, state)?;
            if let Some((number, _)) = pointer {
                let offset = Some(self.frame.depth - depth)
                    .filter(|&offset| offset <= MAX_POINTER_OFFSET && offset % 16 == 0)?;
                self.save(number, state)?;
                self.take(Step::SetFramePointer { register: register(number), offset: offset as u32 })?;
            }
        }
        KEPT.into_iter().try_for_each(|number| self.save(number, state))?;
        self.holds(state).then_some(())
    }

    /// Goes on over an instruction at `start`, if the entry can hold there too.
    fn extend(&mut self, start: Position, state: &State, pointer: Option<(usize, i32)>) -> bool {
        let is_unsaved = |number: usize| state.slot(number).is_some() && self.slot(number).is_none();
        let sets_pointer =
            self.frame.pointer.is_none() && pointer.is_some_and(|(number, depth)| state.depth(number) == Some(depth));
        let is_complete = self.holds(state) && !sets_pointer && !KEPT.into_iter().any(is_unsaved);
        if !is_complete && self.is_in_prologue && start.since(self.code.start) <= MAX_PROLOGUE {
            let mut longer = Self { code: Range::new(self.code.start, start), ..self.clone() };
            if longer.advance(state, pointer).is_some() {
                *self = longer;
            }
        }
        let is_changed = |&(_, step): &(u32, Step)| matches!(step, Step::Save { register, .. } if !state.is_intact(register.0 as usize));
        self.may_move_base &= !self.steps.iter().any(is_changed);
        self.holds(state)
    }
}

/// An instruction's part in leaving the function.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Body,
    /// Windows knows the rest for an epilogue, and carries it out.
    Epilogue,
    /// The frame is partly down, and Windows cannot tell.
    IrregularEpilogue,
}

fn sets_stack_pointer(instruction: &Instruction) -> bool {
    instruction.op_count() == 2
        && instruction.op0_kind() == OpKind::Register
        && instruction.op0_register() == Machine::RSP
}

fn releases(instruction: &Instruction) -> bool {
    let amount = instruction.try_immediate(1).map_or(0, |amount| amount as i64);
    match instruction.mnemonic() {
        Mnemonic::Pop | Mnemonic::Leave => true,
        Mnemonic::Add => sets_stack_pointer(instruction) && amount > 0,
        Mnemonic::Sub => sets_stack_pointer(instruction) && amount < 0,
        Mnemonic::Lea | Mnemonic::Mov => sets_stack_pointer(instruction),
        _ => false,
    }
}

fn roles(sites: &[Site], code: &Code) -> Vec<Role> {
    let mut roles = vec![Role::Body; sites.len()];
    for (last, exit) in sites.iter().enumerate().filter(|(_, site)| site.is_exit) {
        let leads_on = |&index: &usize| {
            let instruction = &sites[index].instruction;
            instruction.flow_control() == FlowControl::Next
                && instruction.next_ip() == sites[index + 1].instruction.ip()
        };
        let first = (0..last).rev().take_while(leads_on).filter(|&index| releases(&sites[index].instruction)).last();
        // A jump through a register needs a REX.W prefix to count.
        let has_prefix = || code.from(Position(exit.instruction.ip())).is_some_and(|bytes| bytes[0] & 0xf8 == 0x48);
        let mut is_regular = exit.instruction.flow_control() != FlowControl::IndirectBranch
            || exit.instruction.is_ip_rel_memory_operand()
            || has_prefix();
        let mut is_among_pops = true;
        for index in (first.map_or(last, |first| first + 1)..=last).rev() {
            let instruction = &sites[index].instruction;
            let is_pop = instruction.mnemonic() == Mnemonic::Pop && instruction.op0_kind() == OpKind::Register;
            is_regular &= index == last
                || (is_among_pops && (is_pop || (instruction.mnemonic() == Mnemonic::Add && releases(instruction))));
            is_among_pops &= index == last || is_pop;
            roles[index] = match is_regular {
                true => Role::Epilogue,
                false if first.is_some() => Role::IrregularEpilogue,
                false => Role::Body,
            };
        }
    }
    roles
}

/// The register that points into the frame wherever the stack pointer is not known. Where that is always
/// known, the usual register serves if the stack pointer moves after it is set, or is restored from it.
fn frame_pointer(sites: &[Site], body: &Body) -> Option<(usize, i32)> {
    let floating =
        || sites.iter().map(|site| &body.states[site.state]).filter(|state| state.depth(STACK_POINTER).is_none());
    let Some(first) = floating().next() else {
        let moves = |site: &&Site| {
            sets_stack_pointer(&site.instruction)
                && (matches!(site.instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Lea)
                    || !releases(&site.instruction))
        };
        let depth = sites.iter().filter(moves).find_map(|site| body.states[site.state].depth(FRAME_POINTER))?;
        let mut calls = sites.iter().filter(|site| is_call(&site.instruction));
        return calls
            .all(|site| body.states[site.state].depth(FRAME_POINTER) == Some(depth))
            .then_some((FRAME_POINTER, depth));
    };
    let mut candidates = first.pointers();
    candidates.find(|&(number, depth)| floating().all(|state| state.depth(number) == Some(depth)))
}

#[derive(Default)]
pub struct Cut {
    /// By rising position.
    pub regions: Vec<Region>,
    pub irregular_epilogue: Option<Position>,
    /// A call whose return address lies outside its region.
    pub trailing_call: Option<Position>,
}

fn is_call(instruction: &Instruction) -> bool {
    matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
        && !takes_own_address(instruction)
}

/// `breaks` are the positions at which a region must start.
pub fn cut(body: &Body, code: &Code, breaks: &dyn Fn(Position) -> bool) -> Result<Cut, Fault> {
    let sites: Vec<Site> = body.sites.values().copied().collect();
    let pointer = frame_pointer(&sites, body);
    let mut cut = Cut::default();
    let mut open_call = None;
    for (site, role) in sites.iter().zip(roles(&sites, code)) {
        let start = Position(site.instruction.ip());
        let state = &body.states[site.state];
        if cut.regions.last().is_some_and(|last| last.code.end > start) {
            return Err(Fault::new(start, "a jump leads into the middle of an instruction"));
        }
        let is_near = |last: &&mut Region| {
            let gap = Range::new(last.code.end, start);
            let padding = code.instructions(gap).take_while(is_padding).map(|it| it.len() as u64);
            !breaks(start) && padding.sum::<u64>() == gap.len()
        };
        let goes_on = cut.regions.last_mut().filter(is_near).is_some_and(|last| {
            if role == Role::Body {
                return last.extend(start, state, pointer);
            }
            if !last.holds(state) {
                last.is_in_prologue = false;
                cut.irregular_epilogue = cut.irregular_epilogue.or((role == Role::IrregularEpilogue).then_some(start));
            }
            true
        });
        if !goes_on {
            cut.trailing_call = cut.trailing_call.or(open_call);
            let mut region = Region::empty(start);
            region.advance(state, pointer).ok_or_else(|| inexpressible(start, state))?;
            region.may_move_base = !region.steps.iter().any(|step| matches!(step.1, Step::Save { .. }));
            cut.regions.push(region);
        }
        cut.regions.iter_mut().rev().take(1).for_each(|last| last.code.end = Position(site.instruction.next_ip()));
        open_call = is_call(&site.instruction).then_some(start);
    }
    cut.trailing_call = cut.trailing_call.or(open_call);
    Ok(cut)
}

fn inexpressible(position: Position, state: &State) -> Fault {
    match KEPT.into_iter().find(|&number| !state.is_intact(number) && state.slot(number).is_none()) {
        Some(lost) => Fault::new(
            position,
            format!("{} is changed, and not saved at a fixed place", Architecture::X64.register_name(register(lost))),
        ),
        None => Fault::new(position, "the table has no form for the frame"),
    }
}

/// A function that neither calls nor touches its caller's registers unwinds without an entry.
pub fn is_leaf(body: &Body, cut: &Cut) -> bool {
    cut.regions.iter().all(|region| region.steps.is_empty())
        && !body.sites.values().any(|site| is_call(&site.instruction))
}

/// Whether it calls as only code inside another function's frame could.
pub fn calls_without_frame(body: &Body, probes: &[Position]) -> bool {
    let lacks_frame = |site: &Site| {
        let is_probe = branch_target(&site.instruction).is_some_and(|it| probes.contains(&it));
        is_call(&site.instruction) && !is_probe && body.states[site.state].depth(STACK_POINTER) == Some(ENTRY_DEPTH)
    };
    body.sites.values().any(lacks_frame)
}
