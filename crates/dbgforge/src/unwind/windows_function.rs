//! Chooses Windows' entries for a function that a compiler has described.

use super::arm64::{arm64_entries_of_code, arm64_entries_of_rules};
use super::windows::Description;
use super::{Code, WindowsTables, prologue};
use crate::model::{FrameBase, FrameRule, Function, Position, Range, SavedRegister, Step, overlapping};
use crate::target::Architecture;

pub struct Described<'a> {
    /// It has steps.
    pub function: &'a Function,
    /// On x64: whether the code outside its prologue and Windows' own forms of epilogue has the whole frame.
    pub is_regular: bool,
    /// Otherwise each entry stands alone, and may go into a table of its own.
    pub is_chained: bool,
}

impl Described<'_> {
    fn rules_in(&self, code: Range) -> &[FrameRule] {
        overlapping(&self.function.frame, code, |rule| rule.range)
    }

    /// Adds the entries of those of its parts that `is_wanted` takes.
    pub fn add_to(
        &self,
        tables: &mut WindowsTables,
        code: &Code,
        is_wanted: impl Fn(Range) -> bool,
    ) -> Result<(), String> {
        let mut parts = self.function.parts().filter(|&part| is_wanted(part));
        if code.architecture == Architecture::Arm64 {
            return parts.try_for_each(|part| self.add_arm64(part, code, tables));
        }
        let steps = self.function.steps.as_deref().unwrap_or_default();
        let starts_without_frame = |&(at, _): &(Position, Step)| !self.function.ranges().contains(Position(at.0 - 1));
        if !self.is_regular || steps.iter().any(starts_without_frame) {
            return self.add_for_each_rule(parts, tables);
        }
        if prologue(steps).is_empty() && self.function.handler.is_none() {
            return Ok(());
        }
        let offsets: Vec<_> =
            prologue(steps).iter().map(|&(at, step)| (at.since(self.function.entry) as u32, step)).collect();
        let description = Description::of(&offsets)?;
        let handler = self.function.handler.as_deref();
        let mut primary = None;
        for part in parts {
            if part.start == self.function.entry {
                primary = Some(tables.add_primary(part, &description, handler));
            } else if self.is_chained {
                tables.add_entry(part, &description.continuation(), primary);
            } else {
                let already_taken: Vec<_> = offsets.iter().map(|&(_, step)| (0, step)).collect();
                tables.add_primary(part, &Description::of(&already_taken)?, handler);
            }
        }
        Ok(())
    }

    /// The first rule has no frame, so the others can be chained to its entry and still say all of theirs.
    fn add_for_each_rule(&self, parts: impl Iterator<Item = Range>, tables: &mut WindowsTables) -> Result<(), String> {
        let mut primary = None;
        for part in parts {
            for rules in self.rules_in(part).chunk_by(|a, b| (a.base, &a.saved) == (b.base, &b.saved)) {
                let code = Range::new(rules[0].range.start, rules[rules.len() - 1].range.end);
                let description =
                    Description::of(&steps_to(&rules[0]).ok_or("its frame is too large, or lies above its start")?)?;
                if primary.is_some() && self.is_chained {
                    tables.add_entry(code, &description, primary);
                } else {
                    primary = Some(tables.add_primary(code, &description, self.function.handler.as_deref()));
                }
            }
        }
        Ok(())
    }

    /// Steps do not say where an epilogue loads each register. The code does.
    fn add_arm64(&self, part: Range, code: &Code, tables: &mut WindowsTables) -> Result<(), String> {
        let handler = self.function.handler.as_deref();
        let bytes = code.bytes(part).filter(|_| part.start == self.function.entry);
        let of_code = bytes.and_then(|bytes| arm64_entries_of_code(bytes, handler.is_some()).ok());
        let entries = match of_code.filter(|entries| !entries.is_empty()) {
            Some(entries) => entries,
            None => arm64_entries_of_rules(self.rules_in(part), part, handler.is_some())
                .map_err(|(at, cause)| format!("at {at}, {cause}"))?,
        };
        if entries.is_empty() && handler.is_some() {
            return Err("a handler needs a frame".to_owned());
        }
        tables.add_arm64(part.start, &entries, handler);
        Ok(())
    }
}

/// Steps that build an x64 rule's frame before the first instruction.
fn steps_to(rule: &FrameRule) -> Option<Vec<(u32, Step)>> {
    let FrameBase::Offset(base, depth) = rule.base else { return None };
    let save = |saved: &SavedRegister, depth: i64| {
        Some(Step::Save { register: saved.register, offset: u32::try_from(depth + saved.offset).ok()? })
    };
    let (above, below): (Vec<_>, Vec<_>) = rule.saved.iter().partition(|saved| -saved.offset <= depth);
    let mut steps = vec![Step::Allocate(u32::try_from(depth - Architecture::X64.depth_at_entry()).ok()?)];
    for saved in above {
        steps.push(save(saved, depth)?);
    }
    // Without a frame pointer, what lies below the stack pointer has been restored.
    if base != Architecture::X64.stack_pointer() {
        let lowest = below.iter().map(|saved| -saved.offset).max().unwrap_or(depth);
        steps.push(Step::SetFramePointer { register: base, offset: 0 });
        steps.push(Step::Allocate(u32::try_from(lowest - depth).ok()?));
        for saved in below {
            steps.push(save(saved, lowest)?);
        }
    }
    Some(steps.into_iter().map(|step| (0, step)).collect())
}
