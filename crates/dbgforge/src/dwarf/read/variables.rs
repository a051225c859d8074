//! Variables and their locations.

use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, Value};
use super::expression::Evaluator;
use super::index::Index;
use super::lines::FunctionLines;
use super::names::{Names, describe};
use super::{Program, lists, shape};
use crate::model::*;
use crate::target::{Architecture, Register};
use crate::{Omission, Report};

/// What the locations in one function are relative to.
#[derive(Default)]
pub struct Frame {
    /// The frame base over ranges; one for [`Range::ALL`] unless it is a list, as in GCC's DWARF 2.
    bases: Vec<(Range, Address)>,
    stack_pointer: Option<Option<Address>>,
    prologue: RangeSet,
    frameless: RangeSet,
}

impl Frame {
    pub fn read(
        function: &Entry,
        Program { layout, code, .. }: Program,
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
            None => {}
        }
        make_disjoint(&mut bases);
        let (architecture, mut stack_pointer) = (layout.architecture, None);
        // LLVM, which alone makes a register the frame base, means the stack pointer after the
        // prologue. On x86 pushed arguments move the real one.
        if let (Architecture::X86, [(Range::ALL, Address::Register(register, 0))]) = (architecture, &bases[..]) {
            let settled = match rules.iter().find(|rule| rule.range.contains(lines.prologue.end)).map(|rule| rule.base)
            {
                Some(FrameBase::Offset(base, depth)) if base == architecture.stack_pointer() => {
                    Some(Address::Frame(depth.wrapping_neg()))
                }
                _ if ranges.within(Range::new(lines.prologue.end, Range::ALL.end)).any(|body| code.has_push(body)) => {
                    None
                }
                _ => Some(Address::Register(architecture.stack_pointer(), 0)),
            };
            stack_pointer = Some(settled);
            if *register == architecture.stack_pointer() {
                bases = settled.map(|base| (Range::ALL, base)).into_iter().collect();
            }
        }
        let (prologue, frameless) = ([lines.prologue].into_iter().collect(), std::mem::take(&mut lines.frameless));
        Ok(Self { bases, stack_pointer, prologue, frameless })
    }

    /// Where a location cannot be trusted: slots are filled in the prologue, and a register that is
    /// the frame base for the whole function points elsewhere before and after its body.
    fn untrusted(&self, location: &Location, is_listed: bool) -> Option<&RangeSet> {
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

pub struct VariableReader<'a> {
    pub index: &'a Index<'a>,
    pub types: &'a TypeTable,
    /// A variable's locations grow here, and then get memory of their exact size.
    pub locations: Vec<(Range, Location)>,
}

impl<'a> VariableReader<'a> {
    /// A variable as its declaration has it: located only if it is static or constant.
    pub fn declared(&self, entry: &Entry<'a>) -> Result<Option<Variable>> {
        let (mut ty, mut location, mut is_parameter) = (TypeId::VOID, None, true);
        let described = describe(&self.index.dwarf, entry, |source| {
            if ty == TypeId::VOID {
                ty = self.index.type_of(source);
            }
            is_parameter &= shape::is_parameter(source);
            location = location.take().or_else(|| self.fixed_location(source));
        })?;
        let Some(name) = described.name.filter(|name| !name.is_empty() && !entry.flag(Attr::Declaration)) else {
            return Ok(None);
        };
        let locations = location.map(|location| (Range::ALL, location)).into_iter().collect();
        Ok(Some(Variable { name: text_of(name), ty, is_parameter, locations }))
    }

    fn fixed_location(&self, entry: &Entry) -> Option<Location> {
        let Some(Value::Block(expression)) = entry.value(Attr::Location) else {
            return entry.has(Attr::ConstValue).then(|| entry.constant(Attr::ConstValue))?.map(Location::Constant);
        };
        if expression.first() == Some(&DW_OP_fbreg.0) {
            return None;
        }
        let evaluator = Evaluator {
            space: Evaluator::space_of(entry, self.index.layout),
            ..Evaluator::new(entry.unit, self.index.layout)
        };
        evaluator.locate(expression, 0).ok()?.filter(Location::is_fixed)
    }

    /// Gives a variable the locations of its instance at `entry`.
    pub fn locate(
        &mut self,
        variable: &mut Variable,
        entry: &Entry,
        frame: &Frame,
        scope: &RangeSet,
        report: &mut Report,
    ) -> Result<()> {
        let Some(value) = entry.value(Attr::Location) else {
            if let Some(constant) = entry.constant(Attr::ConstValue) {
                variable.locations = vec![(Range::ALL, Location::Constant(constant))];
            }
            return Ok(());
        };

        let (locations, hull) = (&mut self.locations, scope.hull());
        locations.clear();
        let is_listed = !matches!(value, Value::Block(_));
        let mut add = |range: Range, expression: &[u8]| {
            let Some(in_scope) = range.intersect(hull) else { return };
            // Most entries of optimised code say no more than this.
            if let &[code @ 0x50..=0x6f] = expression {
                let register = Register((code - DW_OP_reg0.0).into());
                return locations.push((if is_listed { in_scope } else { range }, Location::Register(register)));
            }
            let bases = overlapping(&frame.bases, in_scope, |base| base.0);
            let mut add_with_base = |range: Range, frame_base| {
                let evaluator = Evaluator {
                    unit: entry.unit,
                    layout: self.index.layout,
                    frame_base,
                    stack_pointer: frame.stack_pointer,
                    detail: self.index.detail,
                    space: Evaluator::space_of(entry, self.index.layout),
                };
                match evaluator.locate(expression, self.types.size(variable.ty).unwrap_or(u64::MAX)) {
                    Ok(None) => {}
                    Ok(Some(location)) => match frame.untrusted(&location, is_listed) {
                        Some(untrusted) => {
                            locations.extend(untrusted.gaps(range).map(|range| (range, location.clone())))
                        }
                        None => locations.push((range, location)),
                    },
                    Err(reason) => {
                        report.omit(reason);
                        report.location_bytes_read += scope.bytes_within(range);
                    }
                }
            };
            match bases {
                [_, _, ..] if expression.contains(&DW_OP_fbreg.0) => {
                    bases
                        .iter()
                        .filter_map(|&(valid, base)| Some((valid.intersect(in_scope)?, base)))
                        .for_each(|(range, base)| add_with_base(range, Some(base)));
                }
                _ => add_with_base(if is_listed { in_scope } else { range }, bases.first().map(|base| base.1)),
            }
        };
        match value {
            Value::Block(expression) => add(Range::ALL, expression),
            list => lists::locations(entry, list, self.index.layout, add)?,
        }
        make_disjoint(locations);
        // A list may say at length that the value never changes.
        if let [(_, constant @ Location::Constant(_)), rest @ ..] = &locations[..]
            && rest.iter().all(|(_, other)| other == constant)
            && locations.iter().map(|&(range, _)| scope.bytes_within(range)).sum::<u64>() == scope.bytes_within(hull)
        {
            locations[0].0 = Range::ALL;
            locations.truncate(1);
        }
        variable.locations = Vec::with_capacity(locations.len());
        variable.locations.append(locations);
        Ok(())
    }

    /// Go describes a variable `x` that moved to the heap as a pointer named `&x`.
    #[inline]
    pub fn follow_escape(&self, variable: &mut Variable) {
        let Some(name) = variable.name.strip_prefix('&') else { return };
        let Type::Pointer(_, target) = self.types.bare(variable.ty) else { return };
        (variable.name, variable.ty) = (name.into(), *target);
        variable.locations.retain_mut(|(_, location)| {
            *location = match *location {
                Location::Register(register) => Location::Memory(Address::Register(register, 0)),
                Location::Memory(address) => Location::Indirect(address, 0),
                _ => return false,
            };
            true
        });
    }

    pub fn global(&self, entry: &Entry<'a>, names: &mut Names<'a>, report: &mut Report) -> Result<Option<Global>> {
        let (mut ty, mut is_external, mut location) = (TypeId::VOID, false, None);
        if entry.flag(Attr::Declaration) && !entry.has(Attr::ConstValue) {
            return Ok(None);
        }
        let described = describe(&self.index.dwarf, entry, |source| {
            if ty == TypeId::VOID {
                ty = self.index.type_of(source);
            }
            is_external |= source.flag(Attr::External);
            location = location.take().or_else(|| self.fixed_location(source));
        })?;
        let Some(location) = location else {
            report.omit_many(Omission::UnplacedGlobal, described.name.is_some().into());
            return Ok(None);
        };
        // clang describes string literals as variables without a name.
        Ok(names.qualified(&described, None)?.map(|name| Global { name, ty, is_external, location }))
    }
}
