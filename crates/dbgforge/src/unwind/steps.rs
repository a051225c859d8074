//! Follows the steps that build a frame and take it down.

use crate::model::{FrameBase, FrameRule, Range, SavedRegister, Step};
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

    fn rule(&self, range: Range) -> FrameRule {
        let (register, depth) = self.pointer.unwrap_or((self.architecture.stack_pointer(), self.depth));
        FrameRule { range, base: FrameBase::Offset(register, depth), saved: self.saved.clone() }
    }
}

/// The steps before the first epilogue.
pub fn prologue(steps: &[(u32, Step)]) -> &[(u32, Step)] {
    &steps[..steps.iter().take_while(|(_, step)| !matches!(step, Step::Release { .. } | Step::Resume)).count()]
}

/// The rules over all of `code`. An error says which step makes no sense.
pub fn rules_of_steps(
    steps: &[(u32, Step)],
    code: Range,
    architecture: Architecture,
) -> Result<Vec<FrameRule>, String> {
    if !architecture.has_known_abi() {
        return if steps.is_empty() {
            Ok(Vec::new())
        } else {
            Err(format!("{architecture} has no unwind tables here, so it takes no steps"))
        };
    }
    let mut frame = Frame::at_entry(architecture);
    let mut body = None;
    let mut rules = Vec::with_capacity(steps.len() + 1);
    let mut start = code.start;
    for &(offset, step) in steps {
        let end = code.start.plus(offset.into());
        let fault = |cause: &str| format!("the step at {offset}: {cause}");
        if end < start || end > code.end || offset == 0 {
            return Err(fault("steps are in order, each at the end of an instruction of the function"));
        }
        rules.extend((start < end).then(|| frame.rule(Range::new(start, end))));
        start = end;
        match (step, &body) {
            (Step::Release { .. }, None) => body = Some(frame.clone()),
            (Step::Release { .. }, _) => {}
            (Step::Resume, Some(body)) => frame = body.clone(),
            (Step::Resume, None) => return Err(fault("there is no epilogue to resume from")),
            (_, Some(_)) => return Err(fault("the prologue goes on behind an epilogue")),
            _ => {}
        }
        frame.take(step).map_err(|cause| fault(&cause))?;
    }
    rules.extend((start < code.end).then(|| frame.rule(Range::new(start, code.end))));
    Ok(rules)
}
