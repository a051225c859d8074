//! A function's states as its call-frame information gives them.

use iced_x86::{FlowControl, InstructionInfoFactory};

use super::flow::{Body, Site};
use super::landmarks::branch_target;
use super::state::{KEPT, STACK_POINTER, State};
use crate::model::{FrameBase, FrameRule, Position, Range};
use crate::unwind::{CallFrames, Code};

fn state_of(rule: &FrameRule) -> Option<State> {
    let FrameBase::Offset(base, depth) = rule.base else { return None };
    let kept = |register: u64| KEPT.into_iter().find(|&kept| kept as u64 == register);
    let saved = rule.saved.iter().map(|saved| {
        if saved.relative_to.is_some() {
            return None;
        }
        Some((kept(saved.register.0)?, i32::try_from(saved.offset).ok()?.checked_neg()?))
    });
    let base = if base.0 == STACK_POINTER as u64 { STACK_POINTER } else { kept(base.0)? };
    Some(State::described((base, depth.try_into().ok()?), saved.collect::<Option<Vec<_>>>()?.into_iter()))
}

/// `None` unless each instruction has a rule of a plain form, which the code bears out.
pub fn described(extent: Range, frames: &CallFrames, code: &Code) -> Option<Body> {
    let mut body = Body::default();
    let rules = frames.rules_in(&extent.into());
    let states = rules.iter().map(|rule| Some(body.intern(state_of(rule)?))).collect::<Option<Vec<_>>>()?;
    for instruction in code.instructions(extent) {
        let position = Position(instruction.ip());
        let rule = rules.partition_point(|rule| rule.range.end <= position);
        rules.get(rule).filter(|rule| rule.range.contains(position) && !instruction.is_invalid())?;
        let is_exit = match instruction.flow_control() {
            FlowControl::Return => true,
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => {
                branch_target(&instruction).is_none_or(|target| target == extent.start || !extent.contains(target))
            }
            _ => false,
        };
        body.sites.insert(position, Site { instruction, state: states[rule], is_exit });
    }
    Some(body).filter(|body| !body.sites.is_empty() && !is_contradicted(body))
}

/// Whether an instruction plainly lowers the stack pointer otherwise than the rules say.
fn is_contradicted(body: &Body) -> bool {
    let mut info = InstructionInfoFactory::new();
    body.sites
        .values()
        .zip(body.sites.values().skip(1))
        .filter(|(site, _)| site.instruction.flow_control() == FlowControl::Next)
        .any(|(site, next)| {
            let before = &body.states[site.state];
            let after = before.after(&site.instruction, info.info(&site.instruction), |_| false).depth(STACK_POINTER);
            let claimed = body.states[next.state].depth(STACK_POINTER);
            after > before.depth(STACK_POINTER) && claimed.is_some() && claimed != after
        })
}
