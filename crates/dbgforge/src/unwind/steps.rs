//! Follows the steps that build a frame and take it down.

use crate::model::{FrameBase, FrameRule, Function, Position, Range, SavedRegister, Step};
use crate::target::{Architecture, Register};

/// Keeps the rules small. No architecture has more registers to save.
const MAX_SAVED: usize = 64;

/// Depths count bytes below the frame's base.
#[derive(Clone)]
pub(super) struct Frame {
    architecture: Architecture,
    pub depth: i64,
    pub pointer: Option<(Register, i64)>,
    pub saved: Vec<SavedRegister>,
}

impl Frame {
    pub fn at_entry(architecture: Architecture) -> Self {
        Self { architecture, depth: architecture.depth_at_entry(), pointer: None, saved: Vec::new() }
    }

    fn save(&mut self, register: Register, depth: i64) -> Result<(), String> {
        if self.saved.iter().any(|saved| saved.register == register) || self.saved.len() == MAX_SAVED {
            return Err(format!("{} is saved twice", self.architecture.register_name(register)));
        }
        self.saved.push(SavedRegister { register, relative_to: None, offset: -depth });
        Ok(())
    }

    /// Takes any step but [`Step::Resume`].
    pub fn take(&mut self, step: Step) -> Result<(), String> {
        let architecture = self.architecture;
        let unfit = |register| Err(format!("{} cannot be used so", architecture.register_name(register)));
        match step {
            Step::Push(register) | Step::SetFramePointer { register, .. } if !architecture.is_general(register) => {
                return unfit(register);
            }
            Step::Push(register) | Step::SetFramePointer { register, .. } | Step::Save { register, .. }
                if register == architecture.stack_pointer() || !architecture.has(register) =>
            {
                return unfit(register);
            }
            Step::Push(register) => {
                self.depth += i64::from(architecture.pointer_size());
                self.save(register, self.depth)?;
            }
            Step::Allocate(size) => self.depth += i64::from(size),
            Step::SetFramePointer { register, offset } => {
                if self.pointer.is_some() || self.saved.iter().all(|saved| saved.register != register) {
                    return Err(format!(
                        "{} is set before it is saved, or is a second frame pointer",
                        architecture.register_name(register)
                    ));
                }
                self.pointer = Some((register, self.depth - i64::from(offset)));
            }
            Step::Save { register, offset } => self.save(register, self.depth - i64::from(offset))?,
            Step::Release { remaining } => {
                let depth = architecture.depth_at_entry() + i64::from(remaining);
                if depth > self.depth {
                    return Err(format!("the frame is not {remaining} bytes deep"));
                }
                self.depth = depth;
                self.saved.retain(|saved| -saved.offset <= depth && remaining > 0);
                self.pointer =
                    self.pointer.filter(|(pointer, _)| self.saved.iter().any(|saved| saved.register == *pointer));
            }
            Step::Resume => {}
        }
        Ok(())
    }

    pub fn rule(&self, range: Range) -> FrameRule {
        let (register, depth) = self.pointer.unwrap_or((self.architecture.stack_pointer(), self.depth));
        FrameRule { range, base: FrameBase::Offset(register, depth), saved: self.saved.clone() }
    }
}

/// The steps before the first epilogue.
pub fn prologue<At>(steps: &[(At, Step)]) -> &[(At, Step)] {
    &steps[..steps.iter().take_while(|(_, step)| !matches!(step, Step::Release { .. } | Step::Resume)).count()]
}

/// Gives a function its steps, and the rules that follow from them. An error says which step makes no sense.
///
/// `starts` are those of its parts as the compiler named them, which may touch.
pub fn set_steps(
    function: &mut Function,
    mut steps: Vec<(Position, Step)>,
    starts: &[Position],
    architecture: Architecture,
) -> Result<(), String> {
    if !architecture.has_known_abi() && !steps.is_empty() {
        return Err(format!("{architecture} has no unwind tables here, so it takes no steps"));
    }
    let mut walk =
        Walk { frame: Frame::at_entry(architecture), body: None, rules: Vec::with_capacity(steps.len() + 1) };
    if starts.len() > 1 {
        steps = walk.follow_parts(function, steps, starts)?;
    } else {
        walk.follow(&steps, function.ranges().hull(), function.entry)?;
    }
    function.frame = if architecture.has_known_abi() { walk.rules } else { Vec::new() };
    function.steps = Some(steps);
    Ok(())
}

struct Walk {
    frame: Frame,
    /// The whole frame, once the prologue has ended.
    body: Option<Frame>,
    rules: Vec<FrameRule>,
}

impl Walk {
    fn follow(&mut self, steps: &[(Position, Step)], part: Range, entry: Position) -> Result<(), String> {
        let mut start = part.start;
        for &(end, step) in steps {
            let fault = |cause: &str| format!("the step at {}: {cause}", end.since(part.start));
            if end < start || end > part.end || end == entry {
                return Err(fault("steps are in order, each at the end of an instruction of the function"));
            }
            self.rules.extend((start < end).then(|| self.frame.rule(Range::new(start, end))));
            start = end;
            match (step, &self.body) {
                (Step::Release { .. }, None) => self.body = Some(self.frame.clone()),
                (Step::Release { .. }, _) => {}
                (Step::Resume, Some(body)) => self.frame = body.clone(),
                (Step::Resume, None) => return Err(fault("there is no epilogue to resume from")),
                (_, Some(_)) => return Err(fault("the prologue goes on after an epilogue, or in a further part")),
                _ => {}
            }
            self.frame.take(step).map_err(|cause| fault(&cause))?;
        }
        self.rules.extend((start < part.end).then(|| self.frame.rule(Range::new(start, part.end))));
        Ok(())
    }

    /// Returns the steps in the order of the parts.
    fn follow_parts(
        &mut self,
        function: &Function,
        mut steps: Vec<(Position, Step)>,
        starts: &[Position],
    ) -> Result<Vec<(Position, Step)>, String> {
        let is_release = |step: &&(Position, Step)| matches!(step.1, Step::Release { .. });
        let first_release = steps.iter().filter(is_release).map(|step| step.0).filter(|&at| at > function.entry).min();
        let touches =
            |start: Position| start != function.entry && function.ranges().contains(Position(start.0.wrapping_sub(1)));
        let resumed =
            starts.iter().filter(|&&start| touches(start) && first_release.is_some_and(|release| release < start));
        steps.splice(..0, resumed.map(|&start| (start, Step::Resume)));
        steps.sort_by_key(|step| step.0);
        steps.dedup_by(|next, kept| next == kept && next.1 == Step::Resume);
        let mut ordered = Vec::with_capacity(steps.len());
        for part in function.parts() {
            let first =
                steps.partition_point(|step| step.0 < part.start || (step.0 == part.start && step.0 == function.entry));
            let own = &steps[first..steps.partition_point(|step| step.0 <= part.end)];
            self.follow(own, part, if part.start == function.entry { part.start } else { Position(u64::MAX) })?;
            self.frame = self.body.get_or_insert_with(|| self.frame.clone()).clone();
            ordered.extend(own);
        }
        self.rules.sort_by_key(|rule| rule.range);
        if ordered.len() == steps.len() {
            Ok(ordered)
        } else {
            Err("a step lies at its entry, or in none of its parts".to_owned())
        }
    }
}
