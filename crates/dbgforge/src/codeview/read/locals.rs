//! A procedure's variables. They wait for its end, since its frame record may follow them.

use super::Context;
use super::faults::Faults;
use super::frame_program::VirtualFrame;
use super::locations::{DefRange, Locator};
use super::places::Places;
use crate::Rule;
use crate::codeview::record::MEMBER_WRAPPER;
use crate::codeview::record::placed_records;
use crate::model::*;
use crate::target::Architecture;

pub struct Local<'a> {
    pub scope: ScopeId,
    pub variable: Variable,
    pub description: Description<'a>,
    /// Of what follows its record.
    pub offset: usize,
}

pub enum Description<'a> {
    /// `S_LOCAL`, with its def-range records and `CV_LVARFLAGS.fIsAggregate`.
    Ranged { records: &'a [u8], is_split: bool },
    /// `S_REGISTER`.
    InRegister(u16),
    /// `S_REGREL32` or `S_BPREL32`: a register and an offset.
    InSlot(u16, i32),
    /// A static or a constant, whose variable has its location.
    Fixed,
}

/// What all locals of a procedure are read against.
pub struct Frame<'a> {
    pub context: &'a Context,
    pub code: RangeSet,
    pub flags: Option<u32>,
    pub is_from_msvc: bool,
    pub is_from_llvm: bool,
    pub virtual_frames: Vec<(Range, VirtualFrame)>,
}

impl Frame<'_> {
    pub fn locator<'l>(&'l self, variable: &'l Variable) -> Locator<'l> {
        Locator {
            context: self.context,
            virtual_frames: &self.virtual_frames,
            is_from_llvm: self.is_from_llvm,
            frame_flags: self.flags,
            is_from_msvc: self.is_from_msvc,
            variable,
        }
    }

    /// Those that can be understood. `None` if one is cut short.
    pub fn def_ranges(&self, local: &Local, faults: &mut Faults) -> Option<Vec<DefRange>> {
        let locator = self.locator(&local.variable);
        let mut all = Vec::new();
        let mut add = |found, faults: &mut Faults| match found {
            Ok(def_range) => all.push(def_range),
            Err(reason) => faults.report.omit(reason),
        };
        faults.offset = local.offset;
        match local.description {
            Description::Ranged { records, .. } => {
                for (offset, record) in placed_records(records, local.offset) {
                    faults.offset = offset;
                    add(locator.read(record, faults)?, faults);
                }
            }
            Description::InRegister(register) => {
                let found = locator.register(register, None, faults);
                add(found.map(|(location, width)| DefRange { width, ..DefRange::throughout(location) }), faults)
            }
            Description::InSlot(register, offset) => {
                add(locator.address(register, offset).map(|at| DefRange::throughout(Location::Memory(at))), faults)
            }
            Description::Fixed => {}
        }
        Some(all)
    }

    /// Adds the locals to their scopes, for a producer whose records mean what they say.
    pub fn add_locals(&self, locals: Vec<Local>, scopes: &mut [Scope], faults: &mut Faults) -> Option<()> {
        for mut local in locals {
            if !matches!(local.description, Description::Fixed) {
                let mut places = Places::default();
                for def_range in self.def_ranges(&local, faults)? {
                    places.add(&def_range, &self.locator(&local.variable), faults.report);
                }
                local.variable.locations = places.finish();
            }
            self.check_size(&local.variable, faults);
            unwrap_member(&mut local.variable, &self.context.types.table);
            scopes[local.scope.index()].variables.push(local.variable);
        }
        Some(())
    }

    fn check_size(&self, variable: &Variable, faults: &mut Faults) {
        if let Some(size) = self.context.types.table.size(variable.ty).filter(|size| !matches!(size, 1 | 2 | 4 | 8))
            && variable.is_parameter
            && !variable.locations.is_empty()
            && self.context.layout.architecture == Architecture::X64
        {
            faults.at_symbol(Rule::ParameterSize, format_args!("the parameter {} has {size} bytes", variable.name));
        }
    }
}

/// We write a variable at an offset from a pointer as a reference to a structure that has it there.
fn unwrap_member(variable: &mut Variable, types: &TypeTable) {
    if let Type::Pointer(PointerKind::Reference, target) = types[variable.ty]
        && let Some(Aggregate { name: Some(name), fields, .. }) = types.aggregate(target)
        && let [value] = &fields[..]
        && without_arguments(name.full()) == MEMBER_WRAPPER
    {
        variable.ty = value.ty;
        let behind = |(range, location): &(Range, Location)| {
            Some((*range, location.behind_pointer((value.bit_offset / 8) as i64)?))
        };
        variable.locations = variable.locations.iter().filter_map(behind).collect();
    }
}
