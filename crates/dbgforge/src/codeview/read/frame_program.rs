//! The postfix programs of x86 frame data, run on symbols.

use crate::codeview::registers;
use crate::model::{FrameBase, SavedRegister};
use crate::target::{Architecture, Register};

const X86: Architecture = Architecture::X86;

/// What `$T0` is, which the offsets of variables count from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VirtualFrame {
    /// The frame's base plus an offset.
    Frame(i64),
    /// That, rounded down to a multiple of the second number.
    Aligned(i64, i64),
    Register(Register, i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub base: FrameBase,
    pub saved: Vec<SavedRegister>,
    pub virtual_frame: Option<VirtualFrame>,
    /// Whether the debugger is to search the stack for the return address, since pushed arguments may lie before it.
    pub is_searched: bool,
}

/// A register's value, or what is stored at an offset from it; plus an offset.
#[derive(Clone, Copy)]
struct Sum {
    register: Register,
    stored_at: Option<i64>,
    offset: i64,
}

impl Sum {
    fn distance_from(self, other: Sum) -> Option<i64> {
        ((self.register, self.stored_at) == (other.register, other.stored_at)).then(|| self.offset - other.offset)
    }
}

#[derive(Clone, Copy)]
enum Term<'a> {
    Number(i64),
    Name(&'a str),
    Sum(Sum),
    Loaded(Sum),
    Aligned(Sum, i64),
}

/// Microsoft's compiler also names a register by CodeView's number.
fn register(name: &str) -> Option<Register> {
    let name = name.strip_prefix('$')?;
    X86.register_named(name).or_else(|| Some(registers::decode(X86, name.parse().ok()?)?.0))
}

fn as_sum(term: Term) -> Option<Sum> {
    match term {
        Term::Sum(sum) => Some(sum),
        Term::Loaded(Sum { register, stored_at: None, offset }) => {
            Some(Sum { register, stored_at: Some(offset), offset: 0 })
        }
        _ => None,
    }
}

/// Each name with the last value that the program gives it. `depth` is where a search for the return address starts.
fn assignments(program: &str, depth: i64) -> Option<Vec<(&str, Term<'_>)>> {
    let mut assigned: Vec<(&str, Term)> = Vec::new();
    let mut stack = Vec::new();
    // Some programs have no space after an assignment.
    for word in program.split_inclusive('=').flat_map(str::split_whitespace) {
        let value = |term| {
            let Term::Name(name) = term else { return Some(term) };
            let plus = |register, offset| Term::Sum(Sum { register, stored_at: None, offset });
            match assigned.iter().find(|known| known.0 == name) {
                Some(known) => Some(known.1),
                None if name.starts_with(".raSearch") => Some(plus(X86.stack_pointer(), depth)),
                None => Some(plus(register(name)?, 0)),
            }
        };
        let result = match word {
            "+" | "-" | "@" => {
                let Term::Number(number) = stack.pop()? else { return None };
                let sum = as_sum(value(stack.pop()?)?)?;
                match word {
                    "+" => Term::Sum(Sum { offset: sum.offset + number, ..sum }),
                    "-" => Term::Sum(Sum { offset: sum.offset - number, ..sum }),
                    _ => Term::Aligned(sum, number),
                }
            }
            "^" => Term::Loaded(as_sum(value(stack.pop()?)?)?),
            "=" => {
                let term = value(stack.pop()?)?;
                let Term::Name(name) = stack.pop()? else { return None };
                assigned.retain(|known| known.0 != name);
                assigned.push((name, term));
                continue;
            }
            _ => word.parse::<i32>().map_or(Term::Name(word), |number| Term::Number(number.into())),
        };
        stack.push(result);
    }
    Some(assigned)
}

/// `None` for a program that no rule can express.
pub fn run(program: &str, depth: i64) -> Option<Outcome> {
    let assigned = assignments(program, depth)?;
    let value_of = |name| assigned.iter().find(|known| known.0 == name).map(|known| known.1);
    let Term::Loaded(return_address) = value_of("$eip")? else { return None };
    let frame = Sum { offset: return_address.offset + 4, ..return_address };
    let base = match frame.stored_at {
        None => FrameBase::Offset(frame.register, frame.offset),
        Some(stored_at) if frame.offset == 0 => FrameBase::Stored(frame.register, stored_at),
        Some(_) => return None,
    };
    let mut saved = Vec::new();
    for &(name, term) in &assigned {
        let (Some(register), Term::Loaded(place)) = (register(name), term) else { continue };
        match place.distance_from(frame) {
            _ if register == X86.stack_pointer() => {}
            Some(offset) => saved.push(SavedRegister { register, relative_to: None, offset }),
            None if place.stored_at.is_some() => return None,
            None => saved.push(SavedRegister { register, relative_to: Some(place.register), offset: place.offset }),
        }
    }
    let virtual_frame = value_of("$T0").and_then(|term| match term {
        Term::Aligned(sum, alignment) => Some(VirtualFrame::Aligned(sum.distance_from(frame)?, alignment)),
        _ => {
            let sum = as_sum(term)?;
            let in_register = sum.stored_at.is_none().then_some(VirtualFrame::Register(sum.register, sum.offset));
            sum.distance_from(frame).map(VirtualFrame::Frame).or(in_register)
        }
    });
    Some(Outcome { base, saved, virtual_frame, is_searched: program.contains(".raSearch") })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved_by(outcome: &Outcome) -> Vec<(u64, i64)> {
        outcome.saved.iter().map(|saved| (saved.register.0, saved.offset)).collect()
    }

    #[test]
    fn a_frame_pointer_is_the_virtual_frame() {
        let outcome = run("$T0 $ebp = $eip $T0 4 + ^ =$ebp $T0 ^ = $esp $T0 8 + =  $23 $T0 4 - ^ = ", 0).unwrap();
        assert_eq!((outcome.base, saved_by(&outcome)), (FrameBase::Offset(Register(5), 8), vec![(5, -8), (6, -12)]));
        assert_eq!((outcome.virtual_frame, outcome.is_searched), (Some(VirtualFrame::Frame(-8)), false));
    }

    #[test]
    fn a_search_starts_behind_the_locals() {
        let outcome =
            run("$T1 .raSearch = $T0 $T1 4 - 8 @ = $ebp $T1 4 - ^ = $eip $T1 ^ = $esp $T1 4 + =", 16).unwrap();
        assert_eq!((outcome.base, saved_by(&outcome)), (FrameBase::Offset(Register(4), 20), vec![(5, -8)]));
        assert_eq!((outcome.virtual_frame, outcome.is_searched), (Some(VirtualFrame::Aligned(-8, 8)), true));
        assert_eq!(run("$eip $eax =", 0), None);
    }
}
