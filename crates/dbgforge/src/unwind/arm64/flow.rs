//! Follows every path through a function, to find the frame before each instruction.

use std::collections::BTreeSet;

use super::Arm64Fault;
use super::frame::{Frame, KEPT, kept_index};
use super::instruction::{Instruction, SP, Transfer, decode};
use super::operation::{FP, LR};

/// It tells `__chkstk` the size of a frame, in units of 16 bytes.
const X15: u64 = 15;

#[derive(Clone, Copy, PartialEq)]
struct State {
    frame: Frame,
    /// A bit for each kept register that no longer has the caller's value.
    changed: u32,
    x15: Option<u64>,
    /// Whether a frame was built on the way here, so that a jump without one leaves the function.
    has_had_frame: bool,
}

impl State {
    fn write(&mut self, register: u64) {
        self.changed |= kept_index(register).map_or(0, |index| 1 << index);
        match register {
            SP => self.frame.depth = None,
            FP => self.frame.pointer = None,
            X15 => self.x15 = None,
            _ => {}
        }
    }

    /// How deep an address lies, if it counts from the stack pointer or the frame pointer.
    fn depth_of(&self, base: u64, offset: i64) -> Option<u32> {
        let depth = match base {
            SP => self.frame.depth,
            FP => self.frame.pointer,
            _ => None,
        };
        u32::try_from(i64::from(depth?).checked_sub(offset)?).ok()
    }

    fn add(&mut self, to: u64, from: u64, amount: i64) {
        let depth = self.depth_of(from, amount);
        self.write(to);
        match to {
            SP => self.frame.depth = depth,
            FP => self.frame.pointer = depth,
            _ => {}
        }
    }

    fn transfer(&mut self, transfer: &Transfer) {
        let before = *self;
        if let (false, Some(top)) = (transfer.is_load, self.depth_of(transfer.base, transfer.offset)) {
            let bottom = i64::from(top) - (transfer.size << u8::from(transfer.is_pair));
            let is_overwritten = |slot: u32| i64::from(slot) > bottom && slot < top.saturating_add(8);
            self.frame.slots = self.frame.slots.map(|slot| if is_overwritten(slot) { 0 } else { slot });
        }
        for (register, offset) in transfer.registers.into_iter().zip([0, transfer.size]) {
            let Some(register) = register else { continue };
            let depth = before.depth_of(transfer.base, transfer.offset + offset).filter(|_| transfer.size >= 8);
            if transfer.is_load {
                self.write(register);
            }
            let Some((index, depth @ 8..)) = kept_index(register).zip(depth) else { continue };
            let slot = &mut self.frame.slots[index];
            if transfer.is_load && *slot == depth {
                *slot = 0;
                self.changed &= !(1 << index);
            } else if !transfer.is_load && *slot == 0 && self.changed >> index & 1 == 0 {
                *slot = depth;
            }
        }
        if transfer.writeback != 0 {
            self.add(transfer.base, transfer.base, transfer.writeback);
        }
    }

    fn after(mut self, instruction: &Instruction) -> Self {
        match *instruction {
            Instruction::Writes(registers) => registers.into_iter().flatten().for_each(|register| self.write(register)),
            Instruction::Add { to, from, amount } => self.add(to, from, amount),
            Instruction::Move { to: X15, kept: 0, value } => self.x15 = Some(value),
            Instruction::Move { to: X15, kept, value } => self.x15 = self.x15.map(|old| old & kept | value),
            Instruction::Move { to, .. } => self.write(to),
            Instruction::AllocateProbed => match self.x15.and_then(|units| u32::try_from(units).ok()) {
                Some(units) => self.add(SP, SP, -16 * i64::from(units)),
                None => self.write(SP),
            },
            Instruction::Transfer(ref transfer) => self.transfer(transfer),
            Instruction::Call(_) => self.write(LR),
            _ => {}
        }
        // What lies below the stack pointer may be overwritten at any time.
        let depth = self.frame.depth.unwrap_or(u32::MAX);
        self.frame.slots = self.frame.slots.map(|slot| if slot > depth { 0 } else { slot });
        self.has_had_frame |= !self.frame.is_empty();
        self
    }

    /// What holds on both of two paths.
    fn joined(self, other: Self) -> Self {
        fn same<T: PartialEq>(first: Option<T>, second: Option<T>) -> Option<T> {
            first.filter(|value| second.as_ref() == Some(value))
        }
        let (ours, theirs) = (self.frame, other.frame);
        let slots = std::array::from_fn(|at| if ours.slots[at] == theirs.slots[at] { ours.slots[at] } else { 0 });
        Self {
            frame: Frame { depth: same(ours.depth, theirs.depth), pointer: same(ours.pointer, theirs.pointer), slots },
            changed: self.changed | other.changed,
            x15: same(self.x15, other.x15),
            has_had_frame: self.has_had_frame && other.has_had_frame,
        }
    }

    /// Why the caller cannot be found from it.
    fn fault(&self) -> Option<&'static str> {
        if self.frame.depth.or(self.frame.pointer).is_none() {
            return Some("the stack pointer varies without a frame pointer");
        }
        let is_lost = |index: usize| self.changed >> index & 1 == 1 && self.frame.slots[index] == 0;
        (0..KEPT).any(is_lost).then_some("one of the caller's registers is changed and not saved")
    }
}

#[derive(Default)]
struct Flow {
    instructions: Vec<Instruction>,
    states: Vec<Option<State>>,
    pending: BTreeSet<usize>,
    /// The calls and traps whose next instruction has not been followed, since they may never return.
    doubtful: BTreeSet<usize>,
    is_branch_target: Vec<bool>,
}

impl Flow {
    /// In an object, a branch or a call to another function has the distance 0.
    fn inside(&self, index: usize, distance: i64) -> Option<usize> {
        index.checked_add_signed(distance as isize).filter(|&target| target != index && target < self.states.len())
    }

    fn target(&self, index: usize) -> Option<usize> {
        match self.instructions[index] {
            Instruction::Branch(distance) | Instruction::ConditionalBranch(distance) => self.inside(index, distance),
            _ => None,
        }
    }

    fn reach(&mut self, index: usize, state: State) {
        let Some(known) = self.states.get_mut(index) else { return };
        let joined = known.map_or(state, |known| known.joined(state));
        if known.replace(joined) != Some(joined) {
            self.pending.insert(index);
        }
    }

    fn visit(&mut self, index: usize, state: State) -> Result<(), &'static str> {
        state.fault().map_or(Ok(()), Err)?;
        let after = state.after(&self.instructions[index]);
        let target = self.target(index);
        match self.instructions[index] {
            Instruction::Unknown(cause) => return Err(cause),
            Instruction::Return if !state.frame.is_empty() => return Err("it returns before its frame is taken down"),
            Instruction::Branch(_) | Instruction::ConditionalBranch(_)
                if target.is_none() && !state.frame.is_empty() =>
            {
                return Err("it jumps to other code before its frame is taken down");
            }
            Instruction::Call(distance) if self.inside(index, distance).is_some_and(|target| target != 0) => {
                return Err("it calls code that has no symbol");
            }
            Instruction::Call(_) if after.fault().is_some() => return Err("lr is changed and not saved"),
            Instruction::Return | Instruction::IndirectBranch | Instruction::Branch(_) => {}
            Instruction::Call(_) | Instruction::Trap if self.is_branch_target.get(index + 1) == Some(&true) => {
                self.doubtful.insert(index);
            }
            _ => self.reach(index + 1, after),
        }
        if let Some(target) = target {
            self.reach(target, after);
        }
        Ok(())
    }

    /// Ends, since each join loses some knowledge. A call does not return if the code behind it has another frame.
    fn follow(&mut self) -> Result<(), Arm64Fault> {
        loop {
            while let Some(index) = self.pending.pop_first() {
                let Some(state) = self.states[index] else { continue };
                self.visit(index, state).map_err(|cause| (4 * index as u64, cause))?;
            }
            let Some(index) = self.doubtful.pop_first() else { return Ok(()) };
            let Some(after) = self.states[index].map(|state| state.after(&self.instructions[index])) else { continue };
            if self.states[index + 1].is_none_or(|known| known.joined(after).fault().is_none()) {
                self.reach(index + 1, after);
            }
        }
    }

    /// What holds behind all the instructions of a kind. Any of them may lead to code that no branch reaches.
    fn common_state(&self, is_meant: impl Fn(&Instruction, &State) -> bool) -> Result<Option<State>, Arm64Fault> {
        let mut found: Option<State> = None;
        for (index, (instruction, state)) in self.instructions.iter().zip(&self.states).enumerate() {
            let Some(state) = state.filter(|state| is_meant(instruction, state)) else { continue };
            let state = state.after(instruction);
            let joined = found.map_or(state, |known| known.joined(state));
            if joined.fault().is_some() || joined.frame.slots != state.frame.slots {
                return Err((
                    4 * index as u64,
                    "it has code that no branch reaches, and several frames that this may have",
                ));
            }
            found = Some(joined);
        }
        Ok(found)
    }

    /// That of the cases of a switch, or else of the landing pads of exceptions.
    fn state_of_unreached(&self) -> Result<Option<State>, Arm64Fault> {
        let is_switch = |instruction: &Instruction, state: &State| {
            matches!(instruction, Instruction::IndirectBranch) && !(state.frame.is_empty() && state.has_had_frame)
        };
        match self.common_state(is_switch)? {
            None => self.common_state(|instruction, _| matches!(instruction, Instruction::Call(_))),
            found => Ok(found),
        }
    }

    fn is_unreached(&self, index: usize) -> bool {
        self.states[index].is_none() && !matches!(self.instructions[index], Instruction::Padding)
    }
}

/// The frame before each instruction that is reached.
pub fn frames(words: &[u32]) -> Result<Vec<Option<Frame>>, Arm64Fault> {
    let instructions = words.iter().copied().map(decode).collect();
    let mut flow = Flow { instructions, states: vec![None; words.len()], ..Flow::default() };
    let mut is_branch_target = vec![false; words.len()];
    (0..words.len()).filter_map(|index| flow.target(index)).for_each(|target| is_branch_target[target] = true);
    flow.is_branch_target = is_branch_target;
    flow.reach(0, State { frame: Frame::EMPTY, changed: 0, x15: None, has_had_frame: false });
    flow.follow()?;
    if (0..words.len()).any(|index| flow.is_unreached(index))
        && let Some(state) = flow.state_of_unreached()?
    {
        // A block that only another case leads to gets its state from that.
        for with_targets in [false, true] {
            for index in 0..words.len() {
                if flow.is_unreached(index) && flow.is_branch_target[index] == with_targets {
                    flow.reach(index, state);
                    flow.follow()?;
                }
            }
        }
        flow.state_of_unreached()?;
    }
    Ok(flow.states.into_iter().map(|state| Some(state?.frame)).collect())
}
