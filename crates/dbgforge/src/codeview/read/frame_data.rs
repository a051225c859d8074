//! x86 frame data: postfix programs, run on symbols.

use crate::codeview::constants::FRAMEDATA_IS_FUNCTION_START;
use crate::model::{FrameBase, FrameRule, Position, Range, SavedRegister};
use crate::support::bytes::{u32_at, until_zero};
use crate::support::fields::Fields;
use crate::target::{Architecture, Register};
use crate::{Omission, Report};

pub const FRAME_RECORD_SIZE: usize = 32;
/// Real programs restore at most eight registers.
const MAX_PROGRAM_LENGTH: usize = 1024;

/// A register's value plus an offset or, with the second offset, what is stored there plus that.
#[derive(Clone, Copy)]
enum Term<'a> {
    Number(i64),
    Name(&'a str),
    Sum(Register, i64, Option<i64>),
    /// The return address's place plus an offset, and whether that is loaded.
    Frame(i64, bool),
    Aligned(Realignment),
}

/// The virtual frame pointer is the frame's base plus `offset`, rounded down to a multiple of `alignment`.
#[derive(Clone, Copy)]
pub struct Realignment {
    pub offset: i64,
    pub alignment: i64,
}

/// A rule, and what the virtual frame pointer is unless it is the place of the return address.
pub type FrameRecord = (FrameRule, Option<Realignment>);

/// Each record, whose start counts from `origin`, holds until the next begins.
pub fn frame_rules(records: &[u8], origin: u64, strings: &[u8], report: &mut Report) -> Vec<FrameRecord> {
    let parse = |record: &[u8]| {
        let mut fields = Fields(record);
        let start = Position(origin + u64::from(fields.u32()?));
        let range = Range::new(start, start.plus(fields.u32()?.into()));
        let locals = fields.u32()?;
        let program = fields.skip(8)?.u32()?;
        let saved = fields.skip(2)?.u16()?;
        let program = strings.get(program as usize..).unwrap_or_default();
        let program = str::from_utf8(until_zero(&program[..program.len().min(MAX_PROGRAM_LENGTH)])).unwrap_or("");
        Some((range, run(program, i64::from(locals) + i64::from(saved))))
    };
    let mut parsed: Vec<_> = records.chunks(FRAME_RECORD_SIZE).filter_map(parse).collect();
    parsed.sort_by_key(|(range, _)| range.start);
    let mut rules = Vec::new();
    let mut next = Range::ALL.end;
    for (range, rule) in parsed.into_iter().rev() {
        let range = Range::new(range.start, range.end.min(std::mem::replace(&mut next, range.start)));
        report.omit_many(Omission::FrameRule, rule.is_none().into());
        if !range.is_empty()
            && let Some((base, saved, realigned)) = rule
        {
            rules.push((FrameRule { range, base, saved }, realigned));
        }
    }
    rules.reverse();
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

/// `$T0` is the virtual frame pointer. It is the place of the return address too, unless `$T1` is.
fn run(program: &str, depth: i64) -> Option<(FrameBase, Vec<SavedRegister>, Option<Realignment>)> {
    let frame = if program.starts_with("$T1") { "$T1" } else { "$T0" };
    let architecture = Architecture::X86;
    let register = |name: &str| architecture.register_named(name.strip_prefix('$')?);
    let value = |term| match term {
        Term::Name(name) if name == frame => Some(Term::Frame(0, false)),
        Term::Name(".raSearch" | ".raSearchStart") => Some(Term::Sum(architecture.stack_pointer(), depth, None)),
        Term::Name(name) => Some(Term::Sum(register(name)?, 0, None)),
        _ => Some(term),
    };
    let mut stack = Vec::new();
    let mut base = None;
    let mut saved = Vec::new();
    let mut realigned = None;
    for word in program.split_whitespace() {
        let result = match word {
            "+" | "-" => {
                let Term::Number(number) = stack.pop()? else { return None };
                let number = if word == "+" { number } else { -number };
                match value(stack.pop()?)? {
                    Term::Sum(register, offset, None) => Term::Sum(register, offset + number, None),
                    Term::Sum(register, offset, Some(more)) => Term::Sum(register, offset, Some(more + number)),
                    Term::Frame(offset, false) => Term::Frame(offset + number, false),
                    _ => return None,
                }
            }
            "@" => match (stack.pop()?, value(stack.pop()?)?) {
                (Term::Number(alignment), Term::Frame(offset, false)) => {
                    Term::Aligned(Realignment { offset: offset - 4, alignment })
                }
                _ => return None,
            },
            "^" => match value(stack.pop()?)? {
                Term::Sum(register, offset, None) => Term::Sum(register, offset, Some(0)),
                Term::Frame(offset, false) => Term::Frame(offset, true),
                _ => return None,
            },
            "=" => {
                let (term, Term::Name(name)) = (value(stack.pop()?)?, stack.pop()?) else { return None };
                let mut save = |relative_to, offset| {
                    saved.extend(register(name).map(|register| SavedRegister { register, relative_to, offset }))
                };
                match (name, term) {
                    ("$T0", Term::Aligned(realignment)) => realigned = Some(realignment),
                    (_, Term::Sum(from, offset, None)) if name == frame => {
                        base = Some(FrameBase::Offset(from, offset + 4))
                    }
                    (_, Term::Sum(from, offset, Some(-4))) if name == frame => {
                        base = Some(FrameBase::Stored(from, offset))
                    }
                    ("$eip", Term::Frame(0, true)) | ("$esp", _) => {}
                    ("$T0" | "$eip", _) => return None,
                    (_, Term::Frame(offset, true)) => save(None, offset - 4),
                    (_, Term::Sum(from, offset, Some(0))) => save(Some(from), offset),
                    _ => {}
                }
                continue;
            }
            _ => word.parse::<i32>().map_or(Term::Name(word), |number| Term::Number(number.into())),
        };
        stack.push(result);
    }
    Some((base?, saved, realigned))
}
