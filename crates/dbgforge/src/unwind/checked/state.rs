//! The frame before an instruction, as the code shows it, and the rule that says so.

use super::decode::{Base, Change, Flow, Instruction};
use crate::model::{FrameBase, FrameRule, Position, Range, SavedRegister, Step};
use crate::target::{Architecture, Register};
use crate::unwind::steps::Frame;

/// Depths count bytes below the frame's base.
#[derive(Clone, Copy, PartialEq)]
pub struct State {
    pub stack: Option<i64>,
    pub pointer: Option<i64>,
    /// A bit for each of [`Prologue::saves`] that has been made, and for each whose slot has not been released.
    stored: u64,
    live: u64,
}

/// What the steps say of the whole frame. The code is believed about the stack, and the steps about what is saved.
pub struct Prologue {
    architecture: Architecture,
    /// The frame after each instruction that has steps.
    frames: Vec<(Position, Frame)>,
    /// Each with the end of its instruction.
    saves: Vec<(Position, SavedRegister)>,
    /// The depth at its end, if it pushes after it has set the frame pointer.
    depth_after_late_pushes: Option<i64>,
    pub pointer: Register,
    pub end: Position,
    pub body: FrameRule,
}

impl State {
    pub fn has_base(&self) -> bool {
        self.stack.is_some() || self.pointer.is_some()
    }

    /// What holds on both of two paths.
    pub fn joined(self, other: Self) -> Self {
        Self {
            stack: self.stack.filter(|_| self.stack == other.stack),
            pointer: self.pointer.filter(|_| self.pointer == other.pointer),
            stored: self.stored & other.stored,
            live: self.live & other.live,
        }
    }

    fn depth(&mut self, base: Base) -> &mut Option<i64> {
        if base == Base::Stack { &mut self.stack } else { &mut self.pointer }
    }
}

impl Prologue {
    pub fn new(steps: &[(Position, Step)], entry: Position, architecture: Architecture) -> Result<Self, String> {
        let mut frame = Frame::at_entry(architecture);
        let mut frames = Vec::with_capacity(steps.len());
        let mut saves = Vec::new();
        for run in steps.chunk_by(|a, b| a.0 == b.0) {
            run.iter().try_for_each(|&(_, step)| frame.take(step))?;
            saves.extend(frame.saved[saves.len()..].iter().map(|&saved| (run[0].0, saved)));
            frames.push((run[0].0, frame.clone()));
        }
        let usual_pointer = Register(match architecture {
            Architecture::X86 => 5,
            Architecture::X64 => 6,
            _ => 29,
        });
        let pointer = frame.pointer.map_or(usual_pointer, |(register, _)| register);
        let end = steps.last().map_or(entry, |step| step.0);
        let mut late = steps.iter().skip_while(|step| !matches!(step.1, Step::SetFramePointer { .. }));
        let depth_after_late_pushes = late.any(|step| matches!(step.1, Step::Push(_))).then_some(frame.depth);
        Ok(Self {
            architecture,
            frames,
            saves,
            depth_after_late_pushes,
            pointer,
            end,
            body: frame.rule(Range::default()),
        })
    }

    /// Takes a push at the function's start as a save, whether or not the steps have it there.
    pub fn add_push(&mut self, end: Position, register: Register, depth: i64) -> Result<(), String> {
        let saved = SavedRegister { register, relative_to: None, offset: -depth };
        let is_full = self.saves.len() == u64::BITS as usize;
        let is_taken = self.saves.iter().any(|save| save.1.offset == saved.offset && save.1.register != register);
        let name = self.architecture.register_name(register);
        match self.saves.iter_mut().find(|save| save.1.register == register) {
            Some(save) if save.0 < end => {}
            Some(save) if save.1 == saved => save.0 = end,
            Some(_) => return Err(format!("it pushes {name} to another place than the steps say")),
            None if is_taken => return Err(format!("it pushes {name} where the steps save another register")),
            None if is_full => {}
            None => self.saves.push((end, saved)),
        }
        Ok(())
    }

    fn mask(&self, is_meant: impl Fn(&(Position, SavedRegister)) -> bool) -> u64 {
        self.saves.iter().enumerate().filter(|(_, save)| is_meant(save)).fold(0, |mask, (index, _)| mask | 1 << index)
    }

    pub fn at_entry(&self) -> State {
        State { stack: Some(self.architecture.depth_at_entry()), pointer: None, stored: 0, live: 0 }
    }

    /// For code that no path leads to.
    pub fn in_body(&self) -> State {
        let all = self.mask(|_| true);
        let (FrameBase::Offset(base, depth) | FrameBase::Stored(base, depth)) = self.body.base;
        let has_pointer = base == self.pointer;
        State { stack: (!has_pointer).then_some(depth), pointer: has_pointer.then_some(depth), stored: all, live: all }
    }

    fn pointer_slot(&self, state: &State) -> Option<i64> {
        let index = self.saves.iter().position(|save| save.1.register == self.pointer)?;
        (state.stored >> index & 1 == 1).then(|| -self.saves[index].1.offset)
    }

    pub fn after(&self, mut state: State, instruction: &Instruction) -> State {
        let before = state.stack;
        for &change in &instruction.changes {
            match change {
                Change::Copy { to, from, plus } => {
                    *state.depth(to) = state.depth(from).and_then(|depth| depth.checked_sub(plus))
                }
                Change::Lose(base) => *state.depth(base) = None,
                Change::Reload(above) => {
                    // A frame pointer is loaded only from its own slot.
                    let slot = self.pointer_slot(&state).filter(|_| state.pointer.is_some());
                    state.stack = state.stack.or(slot.map(|slot| slot + above));
                    state.pointer = None;
                }
            }
        }
        let is_call = instruction.flow == Flow::Call;
        if is_call && self.architecture == Architecture::X86 {
            state.stack = match self.body.base {
                // The callee may have removed its arguments.
                _ if state.pointer.is_some() => None,
                FrameBase::Offset(_, depth) if instruction.calls_next && state.stack <= Some(depth) => {
                    state.stack.map(|it| it + 4)
                }
                _ => state.stack,
            };
        }
        // Only the steps know how much a probe of the stack allocates.
        if instruction.end <= self.end
            && let Some((_, frame)) = self.frames.iter().find(|known| known.0 == instruction.end)
            && (state.stack.is_none() || is_call)
        {
            state.stack = Some(frame.depth);
            state.pointer = state.pointer.or(frame.pointer.map(|(_, depth)| depth));
        }
        let saved_here = self.mask(|save| save.0 == instruction.end);
        state.stored |= saved_here;
        state.live |= saved_here;
        if let Some(depth) = state.stack.filter(|&depth| before.is_none_or(|before| depth < before)) {
            state.live &= self.mask(|save| -save.1.offset <= depth && depth > self.architecture.depth_at_entry());
        }
        // A register that points into the frame is no frame pointer unless the caller's value can be found.
        state.pointer = state.pointer.filter(|_| self.pointer_slot(&state).is_some());
        state
    }

    /// Whether unwinding by the rule is right.
    pub fn holds(&self, rule: &FrameRule, state: &State) -> bool {
        let listed = self.mask(|save| rule.saved.contains(&save.1));
        self.finds_base(rule, state) && listed & !state.stored == 0 && state.live & !listed == 0
    }

    /// Windows pops those from the stack pointer, wherever that is.
    pub fn finds_late_pushes(&self, state: &State) -> bool {
        self.depth_after_late_pushes.is_none_or(|depth| state.stack == Some(depth))
    }

    pub fn finds_base(&self, rule: &FrameRule, state: &State) -> bool {
        let FrameBase::Offset(base, depth) = rule.base else { return false };
        Some(depth) == if base == self.pointer { state.pointer } else { state.stack }
    }

    pub fn rule(&self, state: &State, range: Range) -> FrameRule {
        let by_pointer = state.pointer.map(|depth| FrameBase::Offset(self.pointer, depth));
        let base = match (by_pointer, state.stack) {
            (Some(base), stack) if stack.is_none() || base == self.body.base => base,
            (_, stack) => FrameBase::Offset(self.architecture.stack_pointer(), stack.unwrap_or_default()),
        };
        let live = self.saves.iter().enumerate().filter(|(index, _)| state.live >> index & 1 == 1);
        FrameRule { range, base, saved: live.map(|(_, save)| save.1).collect() }
    }
}
