//! x86 frame data.

use super::frame_program::{Outcome, VirtualFrame, run};
use crate::codeview::constants::FRAMEDATA_IS_FUNCTION_START;
use crate::model::{FrameBase, FrameRule, Position, Range, RangeSet, clipped, overlapping};
use crate::support::bytes::{u32_at, until_zero};
use crate::support::fields::Fields;
use crate::target::Architecture;
use crate::unwind::{Code, StackDepths};
use crate::{Omission, Report};

pub const FRAME_RECORD_SIZE: usize = 32;
/// Real programs restore at most eight registers.
const MAX_PROGRAM_LENGTH: usize = 1024;

pub type FrameRecord = (FrameRule, Option<VirtualFrame>);

/// What a record says.
struct Stated {
    range: Range,
    /// Of a first record that describes the frame as it is after the prologue.
    prologue: u16,
    outcome: Option<Outcome>,
}

/// Each record, whose start counts from `origin`, holds until the next begins. Where `code` is there, it corrects
/// the records that are only right between calls, or after the prologue.
pub fn frame_rules(records: &[u8], origin: u64, strings: &[u8], code: &Code, report: &mut Report) -> Vec<FrameRecord> {
    let parse = |record: &[u8]| {
        let mut fields = Fields(record);
        let start = Position(origin + u64::from(fields.u32()?));
        let range = Range::new(start, start.plus(fields.u32()?.into()));
        let locals = fields.u32()?;
        let program = fields.skip(8)?.u32()?;
        let prologue = fields.u16()?;
        let saved = fields.u16()?;
        let is_first = fields.u32()? & FRAMEDATA_IS_FUNCTION_START != 0;
        let program = strings.get(program as usize..).unwrap_or_default();
        let program = str::from_utf8(until_zero(&program[..program.len().min(MAX_PROGRAM_LENGTH)])).unwrap_or("");
        let outcome = run(program, i64::from(locals) + i64::from(saved));
        Some(Stated { range, prologue: if is_first { prologue } else { 0 }, outcome })
    };
    let mut all: Vec<_> = records.chunks(FRAME_RECORD_SIZE).filter_map(parse).collect();
    all.sort_by_key(|stated| stated.range.start);
    let mut next = Range::ALL.end;
    for stated in all.iter_mut().rev() {
        stated.range.end = stated.range.end.min(std::mem::replace(&mut next, stated.range.start));
        report.omit_many(Omission::FrameRule, stated.outcome.is_none().into());
    }
    all.retain(|stated| !stated.range.is_empty());
    let mut functions: Vec<_> = framed_functions(records, origin).filter(|it| code.holds(it.start)).collect();
    functions.sort_unstable();
    functions.dedup_by(|next, kept| next.start < kept.end);

    let mut rules = Vec::new();
    let mut followed: Option<(Range, StackDepths)> = None;
    for Stated { range, prologue, outcome } in all {
        let Some(outcome) = outcome else { continue };
        let rule = FrameRule { range, base: outcome.base, saved: outcome.saved };
        let is_from_stack_pointer =
            matches!(rule.base, FrameBase::Offset(base, _) if base == Architecture::X86.stack_pointer());
        let is_early = prologue > 0 && !is_from_stack_pointer;
        let function = overlapping(&functions, range, |&function| function).first();
        let has_early_record = followed.as_ref().is_some_and(|known| Some(&known.0) == function);
        match function {
            Some(&function) if outcome.is_searched || is_early || has_early_record => {
                followed.take_if(|known| known.0 != function);
                let (_, depths) = followed.get_or_insert_with(|| (function, StackDepths::of(code, function)));
                let body = range.start.plus(if is_early { prologue.into() } else { 0 });
                let corrected = corrected(&rule, (!is_from_stack_pointer).then_some(body), depths);
                rules.extend(corrected.into_iter().map(|rule| (rule, outcome.virtual_frame)));
            }
            _ => rules.push((rule, outcome.virtual_frame)),
        }
    }
    rules
}

/// `stated` where a frame pointer is set, which is from `framed_from` on, and elsewhere a rule from the stack pointer.
fn corrected(stated: &FrameRule, framed_from: Option<Position>, depths: &StackDepths) -> Vec<FrameRule> {
    let framed = framed_from.and_then(|start| Range::new(start, stated.range.end).intersect(stated.range));
    let framed = framed.into_iter().flat_map(|body| depths.after_frames.gaps(body));
    let mut rules: Vec<_> = framed.map(|range| FrameRule { range, ..stated.clone() }).collect();
    let framed: RangeSet = rules.iter().map(|rule| rule.range).collect();
    for (range, &depth) in framed.gaps(stated.range).flat_map(|gap| clipped(&depths.known, gap)) {
        let on_stack = stated.saved.iter().filter(|saved| saved.relative_to.is_none() && saved.offset >= -depth);
        let base = FrameBase::Offset(Architecture::X86.stack_pointer(), depth);
        rules.push(FrameRule { range, base, saved: on_stack.cloned().collect() });
    }
    rules.sort_by_key(|rule| rule.range);
    rules
}

/// The code of each function that has records.
pub fn framed_functions(records: &[u8], origin: u64) -> impl Iterator<Item = Range> {
    records.chunks(FRAME_RECORD_SIZE).filter_map(move |record| {
        let start = Position(origin + u64::from(u32_at(record, 0)?));
        let is_first = u32_at(record, 28)? & FRAMEDATA_IS_FUNCTION_START != 0;
        is_first.then_some(Range::new(start, start.plus(u32_at(record, 4)?.into())))
    })
}
