//! Variables and their locations.

use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, EntryRef, Value};
use super::expression::Evaluator;
use super::frame::Frame;
use super::index::Index;
use super::names::{Described, Names, describe};
use super::outline::Outline;
use super::types::is_const;
use super::units::Dwarf;
use super::{lists, shape};
use crate::model::*;
use crate::target::Register;
use crate::{Omission, Report};

/// What a variable's entry says together with its origin and its specification.
struct Declaration<'a> {
    described: Described<'a>,
    ty: TypeId,
    is_parameter: bool,
    is_external: bool,
    /// Only if it is static or constant.
    location: Option<Location>,
}

pub struct VariableReader<'a> {
    pub index: &'a Index<'a>,
    pub types: &'a TypeTable,
    /// The type of Fortran's strings of any length, if the program has one.
    pub counted_string: Option<TypeId>,
    /// As in [`Evaluator`].
    pub computes: bool,
    /// A variable's locations grow here, and then get memory of their exact size.
    pub locations: Vec<(Range, Location)>,
}

impl<'a> VariableReader<'a> {
    fn declaration(&self, entry: &Entry<'a>, report: &mut Report) -> Result<Declaration<'a>> {
        let mut ty = TypeId::VOID;
        let mut is_parameter = true;
        let mut is_external = false;
        let mut placed_by = None;
        let described = describe(&self.index.dwarf, entry, |source| {
            if !self.index.understands(source, report) || shape::is_function_item(source, &self.index.dwarf) {
                ty = TypeId::UNKNOWN;
            } else if ty == TypeId::VOID {
                ty = self.index.type_of(source);
            }
            is_parameter &= shape::is_parameter(source);
            is_external |= source.flag(Attr::External);
            if placed_by.is_none() && (source.has(Attr::Location) || source.has(Attr::ConstValue)) {
                placed_by = Some(*source);
            }
        })?;
        let location = placed_by.and_then(|source| self.fixed_location(&source, ty));
        Ok(Declaration { described, ty, is_parameter, is_external, location })
    }

    /// A variable as its declaration has it: located only if it is static or constant.
    pub fn declared(&self, entry: &Entry<'a>, report: &mut Report) -> Result<Option<Variable>> {
        let Declaration { described, ty, is_parameter, location, .. } = self.declaration(entry, report)?;
        let Some(name) = described.name.filter(|name| !name.is_empty() && !entry.flag(Attr::Declaration)) else {
            return Ok(None);
        };
        let locations = location.map(|location| (Range::ALL, location)).into_iter().collect();
        Ok(Some(Variable { name: text_of(name), ty, is_parameter, locations }))
    }

    fn fixed_location(&self, entry: &Entry, ty: TypeId) -> Option<Location> {
        let Some(location) = entry.value(Attr::Location) else {
            // clang also gives the first value of a static member that can change.
            if entry.flag(Attr::Declaration) && !is_const(ty, |id| &self.types[id]) {
                return None;
            }
            return entry.constant(Attr::ConstValue).map(Location::Constant);
        };
        let Value::Block(expression) = location else { return None };
        if expression.first() == Some(&DW_OP_fbreg.0) {
            return None;
        }
        let evaluator = Evaluator {
            space: Evaluator::space_of(entry, self.index.layout),
            ..Evaluator::new(entry.unit, self.index.layout)
        };
        // LLVM shrinks and splits globals, and then describes fewer bytes than the type has.
        evaluator.locate(expression, self.types.size(ty).unwrap_or(u64::MAX)).ok()?.filter(Location::is_fixed)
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
        if variable.ty != TypeId::UNKNOWN && !self.index.understands(entry, report) {
            variable.ty = TypeId::UNKNOWN;
        }
        self.locate_plainly(variable, entry, frame, scope, report)?;
        if entry.unit.language == Language::Fortran {
            self.add_string_length(variable, entry, frame, scope, report)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn locate_plainly(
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

        let locations = &mut self.locations;
        let hull = scope.hull();
        locations.clear();
        let is_listed = !matches!(value, Value::Block(_));
        let is_reference = entry.unit.language == Language::Cpp
            && matches!(self.types.bare(variable.ty), Type::Pointer(kind, _) if *kind != PointerKind::Plain);
        let size = self.types.size(variable.ty).unwrap_or(u64::MAX);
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
                    computes: self.computes,
                    is_reference,
                    space: Evaluator::space_of(entry, self.index.layout),
                };
                match evaluator.locate(expression, size) {
                    Ok(None) => {}
                    Ok(Some(location)) => match frame.untrusted(&location, is_listed) {
                        Some(untrusted) => {
                            locations.extend(untrusted.gaps(range).map(|range| (range, location.clone())))
                        }
                        None => locations.push((range, location)),
                    },
                    Err(reason) => {
                        report.omit(reason);
                        report.counts.location_bytes_read += scope.bytes_within(range);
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
        variable.name = name.into();
        variable.ty = *target;
        variable.locations.retain_mut(|(_, location)| {
            *location = match *location {
                Location::Register(register) => Location::Memory(Address::Register(register, 0)),
                Location::Memory(address) => Location::Indirect(address, 0),
                _ => return false,
            };
            true
        });
    }

    /// Adds a global to its unit's.
    pub fn add_global(
        &self,
        entry: &Entry<'a>,
        names: &mut Names<'a>,
        unit: &mut Unit,
        report: &mut Report,
    ) -> Result<()> {
        if is_only_declared(entry) {
            return Ok(());
        }
        let Declaration { described, ty, is_external, location, .. } = self.declaration(entry, report)?;
        // clang describes string literals as variables without a name.
        if described.name.is_none() {
            return Ok(());
        }
        let Some(name) = names.qualified(&described, || None)? else { return Ok(()) };
        match location {
            Some(location) => unit.globals.push(Global { name, ty, is_external, location }),
            None => {
                report.omit(Omission::UnplacedGlobal);
                unit.unplaced_globals.push(UnplacedGlobal { name, is_external });
            }
        }
        Ok(())
    }
}

fn is_only_declared(global: &Entry) -> bool {
    global.flag(Attr::Declaration) && !global.has(Attr::ConstValue)
}

/// The items of [`GlobalNames`] for one unit. Reading the unit reports any damage.
pub fn global_names(dwarf: &Dwarf, outlines: &[Outline], unit: u32) -> Vec<(Text, bool)> {
    let name_at = |&offset: &u32| {
        let entry = dwarf.entry(EntryRef { unit, offset }).ok().filter(|entry| !is_only_declared(entry))?;
        let mut is_external = false;
        let described = describe(dwarf, &entry, |source| is_external |= source.flag(Attr::External)).ok()?;
        let declared_at = described.first_declaration.at();
        let has_scope = outlines[declared_at.unit as usize].enclosing(declared_at.offset).is_some();
        Some((text_of(described.name?), is_external && !has_scope && entry.has(Attr::Location)))
    };
    outlines[unit as usize].globals.iter().filter_map(name_at).collect()
}
