//! What the locations in one function are relative to.

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, Value};
use super::expression::Evaluator;
use super::lines::FunctionLines;
use super::{Context, lists};
use crate::model::*;
use crate::target::Architecture;
use crate::unwind::settled_depth;

#[derive(Default)]
pub struct Frame {
    /// The frame base over ranges; one for [`Range::ALL`] unless it is a list, as in GCC's DWARF 2.
    pub bases: Vec<(Range, Address)>,
    /// As in [`Evaluator`].
    pub stack_pointer: Option<Option<Address>>,
    prologue: RangeSet,
    frameless: RangeSet,
}

impl Frame {
    pub fn read(
        function: &Entry,
        Context { layout, code, .. }: Context,
        ranges: &RangeSet,
        lines: &mut FunctionLines,
        rules: &[FrameRule],
    ) -> Result<Self> {
        let evaluator = Evaluator::new(function.unit, layout);
        let mut bases = Vec::new();
        let mut add = |range, expression| match evaluator.locate(expression, 0) {
            Ok(Some(Location::Register(register))) => bases.push((range, Address::Register(register, 0))),
            Ok(Some(Location::Memory(address))) => bases.push((range, address)),
            _ => {}
        };
        match function.value(Attr::FrameBase) {
            Some(Value::Block(expression)) => add(Range::ALL, expression),
            Some(list) => lists::locations(function, list, layout, add)?,
            // A kernel that calls nothing has no stack pointer, and its frame starts where private memory does.
            None if layout.architecture == Architecture::AmdGpu => bases.push((Range::ALL, Address::Frame(0))),
            None => {}
        }
        make_disjoint(&mut bases);
        let mut frameless = std::mem::take(&mut lines.frameless);
        let architecture = layout.architecture;
        let esp = architecture.stack_pointer();
        // LLVM means the stack pointer after the prologue. On x86 pushed arguments move the real one.
        let mut stack_pointer = None;
        match bases[..] {
            _ if architecture != Architecture::X86 => {}
            // Where it pushes, a recent LLVM gives that place as an offset from the CFA.
            [(Range::ALL, base @ Address::Frame(..0))] if function.unit.is_from_llvm => {
                stack_pointer = Some(Some(base))
            }
            // Only LLVM makes a register the frame base.
            [(Range::ALL, Address::Register(register, 0))] => {
                let is_from_esp = |rule: &FrameRule| matches!(rule.base, FrameBase::Offset(base, _) if base == esp);
                let body = Range::new(lines.prologue.end, Range::ALL.end);
                let settled = if !rules.is_empty() && rules.iter().all(is_from_esp) {
                    settled_depth(code, rules, lines.prologue.end).map(|depth| Address::Frame(depth.wrapping_neg()))
                } else {
                    (!ranges.within(body).any(|part| code.has_push(part))).then_some(Address::Register(esp, 0))
                };
                stack_pointer = Some(settled);
                if register == esp {
                    bases = settled.map(|base| (Range::ALL, base)).into_iter().collect();
                }
            }
            _ => {}
        }
        // A shrink-wrapped function sets its frame pointer late, and only on some paths.
        if let [(Range::ALL, Address::Register(register, _))] = bases[..]
            && register != esp
        {
            let is_set = |rule: &&FrameRule| matches!(rule.base, FrameBase::Offset(base, _) if base == register);
            if rules.iter().any(|rule| is_set(&rule)) {
                let unset = rules.iter().filter(|rule| !is_set(rule)).map(|rule| rule.range);
                frameless = frameless.iter().chain(unset).collect();
            }
        }
        Ok(Self { bases, stack_pointer, prologue: lines.prologue.into(), frameless })
    }

    /// Where a location cannot be trusted: slots are filled in the prologue, and a register that is
    /// the frame base for the whole function points elsewhere before and after its body.
    pub fn untrusted(&self, location: &Location, is_listed: bool) -> Option<&RangeSet> {
        match location {
            Location::Memory(address) | Location::Indirect(address, _) | Location::InSpace(_, address) => {
                match (address, &self.bases[..]) {
                    (Address::Register(used, _), [(Range::ALL, Address::Register(base, _))]) if used == base => {
                        Some(&self.frameless)
                    }
                    (Address::Register(..) | Address::Frame(_), _) if !is_listed => Some(&self.prologue),
                    _ => None,
                }
            }
            Location::Pieces(pieces) => pieces.iter().find_map(|piece| self.untrusted(&piece.location, is_listed)),
            _ => None,
        }
    }
}
