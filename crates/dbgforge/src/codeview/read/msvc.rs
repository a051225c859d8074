//! The locals of Microsoft's compiler, whose records claim more than its code does.
//!
//! - A slot is given for the whole function, though the prologue has yet to make the frame and an epilogue takes it down.
//! - An x64 parameter has its home slot even if that saves another register.
//! - An optimised variable stands twice: with def-ranges, and with a slot alone.
//! - Optimised code has no blocks, so the variables of several share a scope.
//! - A large parameter is given where its pointer is.

use hashbrown::{HashMap, HashSet};

use super::faults::Faults;
use super::locals::{Description, Frame, Local};
use super::locations::DefRange;
use super::places::Places;
use crate::codeview::constants::S_DEFRANGE_REGISTER_REL;
use crate::codeview::record;
use crate::model::*;
use crate::target::{Architecture, Register};
use crate::unwind::filled_home_slots;
use crate::{Omission, Report};

/// `FRAMEPROCSYM.flags.fOptSpeed`.
const OPTIMIZED_FOR_SPEED: u32 = 1 << 20;

type Locations = Vec<(Range, Location)>;

pub struct MsvcFrame<'a> {
    frame: Frame<'a>,
    entry: Range,
    /// Where the frame stands.
    body: RangeSet,
    /// How the frame's base is found there, if that is known.
    base: Option<FrameBase>,
    /// `None` if the code is not there to tell.
    filled_home_slots: Option<[bool; 4]>,
    /// `CV_PROCFLAGS.CV_PFLAG_OPTDBGINFO`.
    has_def_ranges: bool,
    signature: Option<&'a Signature>,
}

/// One that uses a frame pointer, or else the deepest.
fn base_in_body(rules: &[FrameRule], architecture: Architecture) -> Option<FrameBase> {
    let rank = |base: &FrameBase| match *base {
        FrameBase::Offset(register, depth) if register == architecture.stack_pointer() => depth,
        _ => i64::MAX,
    };
    rules.iter().map(|rule| rule.base).max_by_key(rank)
}

impl<'a> MsvcFrame<'a> {
    pub fn new(frame: Frame<'a>, function: &Function, signature: TypeId, has_def_ranges: bool) -> Self {
        let context = frame.context;
        let architecture = context.layout.architecture;
        let from_tables: Vec<_> = frame.code.iter().flat_map(|range| context.unwind_tables.rules_in(range)).collect();
        let rules = if architecture == Architecture::X86 { &function.frame } else { &from_tables };
        let has_code = context.code.holds(function.entry);
        let in_leaf = FrameBase::Offset(architecture.stack_pointer(), architecture.depth_at_entry());
        let base = base_in_body(rules, architecture).or(has_code.then_some(in_leaf));
        // x86 pushes arguments, and its virtual frame follows the rules.
        let is_steady = |rule: &FrameRule| match base {
            Some(FrameBase::Offset(register, _))
                if architecture == Architecture::X86 && register == architecture.stack_pointer() =>
            {
                true
            }
            _ => Some(rule.base) == base,
        };
        let unsteady = rules.iter().filter(|rule| !is_steady(rule)).map(|rule| rule.range);
        let frameless = unsteady.chain([Range::new(function.entry, function.prologue_end)]).collect();
        let first_part = frame.code.meeting(Range::byte(function.entry)).first().copied().unwrap_or_default();
        Self {
            entry: Range::new(function.entry, function.entry.plus(if architecture.is_x86() { 1 } else { 4 })),
            body: frame.code.without(&frameless).collect(),
            base,
            filled_home_slots: has_code
                .then(|| filled_home_slots(&context.code, Range::new(function.entry, first_part.end))),
            has_def_ranges,
            signature: context.types.table.signature(signature),
            frame,
        }
    }

    /// Adds the locals to their scopes.
    pub fn add_locals(&self, mut locals: Vec<Local>, scopes: &mut [Scope], faults: &mut Faults) -> Option<()> {
        self.mark_parameters(&mut locals);
        let is_inlined: Vec<bool> = scopes.iter().fold(Vec::new(), |mut known, scope| {
            known.push(
                matches!(scope.kind, ScopeKind::Inlined { .. }) || known.get(scope.parent.index()) == Some(&true),
            );
            known
        });
        drop_twins(&mut locals, &is_inlined);
        // For each name and type in a scope: its variable, and the locations of each record that has it.
        let mut numbers = HashMap::new();
        let mut merged: Vec<(ScopeId, Variable, Vec<[Locations; 2]>)> = Vec::new();
        for local in locals {
            if matches!(local.description, Description::Fixed) {
                scopes[local.scope.index()].variables.push(local.variable);
                continue;
            }
            let def_ranges = self.frame.def_ranges(&local, faults)?;
            let locations = self.locate(&local, def_ranges, is_inlined[local.scope.index()], faults.report);
            let Variable { name, ty, is_parameter, .. } = &local.variable;
            // Unnamed parameters all have one name.
            let key = (local.scope, name.clone(), *ty, (*is_parameter && name == "__formal").then_some(merged.len()));
            let number = *numbers.entry(key).or_insert(merged.len());
            if number == merged.len() {
                merged.push((local.scope, local.variable, Vec::new()));
            }
            merged[number].2.push(locations);
        }
        for (scope, mut variable, locations) in merged {
            variable.locations = unambiguous(locations, faults.report);
            scopes[scope.index()].variables.push(variable);
        }
        Some(())
    }

    /// Slots have no mark for parameters. They come first, with the signature's types.
    fn mark_parameters(&self, locals: &mut [Local]) {
        let Some(signature) = self.signature else { return };
        let types = &self.frame.context.types.table;
        let mut expected = signature.this.iter().chain(signature.parameters.iter()).peekable();
        for Local { scope, variable, description, .. } in locals {
            let is_slot = matches!(description, Description::InSlot(..) | Description::InRegister(_));
            // The hidden pointer to the result.
            if !is_slot || scope.index() != 0 || variable.name == "__$ReturnUdt" {
                continue;
            }
            let is_next = |&&ty: &&TypeId| types.size(ty) == types.size(variable.ty) || variable.name == "this";
            if expected.next_if(is_next).is_none() {
                return;
            }
            variable.is_parameter = true;
        }
    }

    /// The locations that hold where a record says so, and those that are only said to hold throughout.
    fn locate(
        &self,
        local: &Local,
        def_ranges: Vec<DefRange>,
        is_inlined: bool,
        report: &mut Report,
    ) -> [Locations; 2] {
        let variable = &local.variable;
        let locator = self.frame.locator(variable);
        let is_split = matches!(local.description, Description::Ranged { is_split: true, .. });
        let is_whole_slot = |it: &DefRange| it.piece.is_none() && !matches!(it.location, Location::Register(_));
        let is_throughout = |it: &DefRange| {
            it.ranges.iter().any(|range| range.intersect(self.entry).is_some() && range.end >= self.body.hull().end)
        };
        let homes = def_ranges.iter().filter(|it| is_whole_slot(it) && is_throughout(it)).count();
        let has_spilled_parts =
            def_ranges.iter().any(|it| it.piece.is_some() && !matches!(it.location, Location::Register(_)));
        let [mut in_registers, mut in_slots, mut at_home] = <[Places; 3]>::default();
        for mut def_range in def_ranges {
            let is_home = is_whole_slot(&def_range) && is_throughout(&def_range);
            // A part of a split value can have a record without its offset.
            let is_doubtful =
                is_whole_slot(&def_range) && ((is_split && (has_spilled_parts || !is_home)) || (is_home && homes > 1));
            let places = match def_range.location {
                Location::Register(_) => &mut in_registers,
                _ if is_home => &mut at_home,
                _ => &mut in_slots,
            };
            let outcome = if def_range.is_uncertain || is_doubtful { Err(Omission::UncertainLocation) } else { Ok(()) };
            let outcome = outcome
                .and_then(|()| self.limit(&mut def_range, local, is_inlined))
                .and_then(|()| self.fit(&mut def_range, variable, is_inlined));
            match outcome {
                Ok(()) => places.add(&def_range, &locator, report),
                Err(reason) => report.omit(reason),
            }
        }
        let whole_in_slots = in_registers.take_pieces(in_slots);
        let mut certain = in_registers.finish();
        fill_gaps(&mut certain, whole_in_slots);
        [certain, at_home.finish()]
    }

    fn has_biased_frame_pointer(&self) -> bool {
        const EBP: Register = Register(5);
        self.frame.context.layout.architecture == Architecture::X86
            && matches!(self.base, Some(FrameBase::Offset(EBP, depth)) if depth != 8)
    }

    /// Cuts a def-range to the code where its register or slot can hold the variable.
    fn limit(&self, def_range: &mut DefRange, local: &Local, is_inlined: bool) -> Result<(), Omission> {
        let architecture = self.frame.context.layout.architecture;
        let is_optimized =
            self.has_def_ranges || self.frame.flags.is_some_and(|flags| flags & OPTIMIZED_FOR_SPEED != 0);
        let address = match (&local.description, &def_range.location) {
            // It names the register in which a parameter arrives.
            (Description::InRegister(_), _) if local.variable.is_parameter => {
                def_range.ranges = vec![self.entry];
                return Ok(());
            }
            (Description::InRegister(_), _) => return Err(Omission::UncertainLocation),
            // An exception's handler lists all slots of its function.
            (Description::InSlot(..), _) if self.has_def_ranges && self.signature.is_none() => {
                return Err(Omission::UncertainLocation);
            }
            // Where the frame pointer points into the locals, the offsets at the entry have that bias too.
            (_, Location::Memory(_)) if def_range.ranges == [self.entry] && self.has_biased_frame_pointer() => {
                return Err(Omission::UncertainLocation);
            }
            _ if def_range.ranges == [self.entry] => return Ok(()),
            (_, &(Location::Memory(address) | Location::Indirect(address, _))) => address,
            _ => return Ok(()),
        };
        if let Address::Register(register, offset) = address {
            if architecture == Architecture::X86 && register == architecture.stack_pointer() {
                return Err(Omission::UnknownFrame);
            }
            if architecture == Architecture::X64
                && local.variable.is_parameter
                && !is_inlined
                && def_range.ranges == [Range::ALL]
            {
                let from_base = match self.base {
                    Some(FrameBase::Offset(base, depth)) if base == register => Some(offset - depth),
                    _ => None,
                };
                let is_filled = match (from_base, self.filled_home_slots) {
                    (Some(offset @ 0..32), Some(filled)) => filled[offset as usize / 8] || !is_optimized,
                    (Some(_), _) => true,
                    (None, _) => !is_optimized || !local.may_come_in_register(),
                };
                if !is_filled {
                    return Err(Omission::UncertainLocation);
                }
            }
        }
        def_range.ranges = def_range.ranges.iter().flat_map(|&range| self.body.within(range)).collect();
        Ok(())
    }

    /// Follows the pointer to a large parameter, and refuses a place that is too small for its value.
    fn fit(&self, def_range: &mut DefRange, variable: &Variable, is_inlined: bool) -> Result<(), Omission> {
        let architecture = self.frame.context.layout.architecture;
        let word = u64::from(architecture.pointer_size());
        let size = self.frame.context.types.table.size(variable.ty).unwrap_or(0);
        if let Some(offset) = def_range.piece {
            let room = size.checked_sub(offset.into()).filter(|&room| room > 0).ok_or(Omission::PartialValue)?;
            def_range.width = Some(def_range.width.unwrap_or(word).min(room));
            return Ok(());
        }
        let is_passed_by_pointer = match architecture {
            Architecture::X64 => !matches!(size, 0 | 1 | 2 | 4 | 8),
            Architecture::Arm64 => size > 16,
            _ => false,
        };
        let is_pointer = match def_range.location {
            _ if !variable.is_parameter || !is_passed_by_pointer => false,
            Location::Register(register) => architecture.is_general(register) && def_range.width == Some(word),
            // The caller's copy may be here itself, and so may a structure of floats.
            _ if is_inlined || architecture == Architecture::Arm64 => return Err(Omission::UncertainLocation),
            _ => true,
        };
        if is_pointer {
            def_range.location = def_range.location.behind_pointer(0).ok_or(Omission::IndirectLocation)?;
        } else if def_range.width.is_some_and(|width| width < size) {
            return Err(Omission::PartialValue);
        }
        Ok(())
    }
}

impl Local<'_> {
    /// A parameter from the stack starts with a def-range there.
    fn may_come_in_register(&self) -> bool {
        let Description::Ranged { records, .. } = self.description else { return true };
        let mut kinds = record::records(records).map(|record| record.kind());
        !kinds.any(|kind| kind == S_DEFRANGE_REGISTER_REL)
    }
}

/// Drops each slot whose variable also has def-ranges. Only the slots have the parameters in their order.
fn drop_twins(locals: &mut Vec<Local>, is_inlined: &[bool]) {
    let is_ranged = |local: &Local| matches!(local.description, Description::Ranged { .. });
    let is_slot = |local: &Local| matches!(local.description, Description::InSlot(..) | Description::InRegister(_));
    let own = |local: &&Local| !is_inlined[local.scope.index()];
    let ranged: HashSet<Text> =
        locals.iter().filter(own).filter(|it| is_ranged(it)).map(|it| it.variable.name.clone()).collect();
    let slots = locals.iter().filter(own).filter(|it| is_slot(it));
    let ranks: HashMap<Text, usize> = slots.zip(0..).map(|(local, rank)| (local.variable.name.clone(), rank)).collect();
    locals.retain(|local| !is_slot(local) || !ranged.contains(&local.variable.name));
    let is_own_parameter = |local: &Local| local.variable.is_parameter && local.scope.index() == 0;
    if locals.iter().filter(|it| is_own_parameter(it)).all(|it| ranks.contains_key(&it.variable.name)) {
        locals.sort_by_key(|local| if is_own_parameter(local) { ranks[&local.variable.name] } else { usize::MAX });
    }
}

/// Of several variables that a name may mean, one counts where it alone has a certain location.
fn unambiguous(mut all: Vec<[Locations; 2]>, report: &mut Report) -> Locations {
    let mut locations = Vec::new();
    if let [[certain, at_home]] = &mut all[..] {
        locations = std::mem::take(certain);
        fill_gaps(&mut locations, std::mem::take(at_home));
    } else {
        report.omit_many(
            Omission::UncertainLocation,
            all.iter().filter(|[_, at_home]| !at_home.is_empty()).count() as u64,
        );
        let mut claims: Locations = all.into_iter().flat_map(|[certain, _]| certain).collect();
        claims.sort_by_key(|claim| claim.0);
        let mut claimed_to = Position(0);
        let mut contested = Vec::new();
        for (range, _) in &claims {
            contested.extend(range.intersect(Range::new(Position(0), claimed_to)));
            claimed_to = claimed_to.max(range.end);
        }
        let contested: RangeSet = contested.into_iter().collect();
        for (range, location) in claims {
            locations.extend(contested.gaps(range).map(|gap| (gap, location.clone())));
        }
        make_disjoint(&mut locations);
    }
    join_equal_neighbours(&mut locations);
    locations
}
