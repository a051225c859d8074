//! Functions with their scopes and variables, and globals.

use std::cell::RefCell;

use gimli::constants::*;
use hashbrown::HashMap;

use super::entries::Label;
use super::expression::Encoder;
use super::{Form, Part, UnitWriter};
use crate::model::*;
use crate::support::bytes::Put;
use crate::target::{AddressSpace, Architecture, Platform};
use crate::unwind::Calls;
use crate::{Item, Omission};

/// The entry that all inlined calls of a subprogram refer to.
struct Inlinee<'a> {
    label: Label,
    /// Those of its first call.
    parameters: HashMap<(&'a str, TypeId), Label>,
}

struct Body<'a, 'i> {
    function: &'a Function,
    inlinees: &'i HashMap<SubprogramId, Inlinee<'a>>,
    has_frame: bool,
    is_from_gcc: bool,
    calls: RefCell<Calls<'a>>,
}

impl Body<'_, '_> {
    /// The parts of `range`, each with the start of its part of the function.
    fn cut(&self, range: Range) -> impl Iterator<Item = (Position, Range)> {
        self.function.ranges().meeting(range).iter().filter_map(move |part| Some((part.start, part.intersect(range)?)))
    }

    /// The location that needs no list. gdb skips no prologue in a unit of GCC's that has a list,
    /// so there a slot that holds from the prologue's end on is said to hold throughout, as GCC says it.
    fn sole_location<'v>(&self, scope: &Scope, variable: &'v Variable) -> Option<&'v Location> {
        let first = &variable.locations.first()?.1;
        let mut rest = variable.locations.iter();
        let is_slot = matches!(first, Location::Memory(Address::Frame(_)) | Location::Indirect(Address::Frame(_), _));
        let covers_body = || {
            let hull = scope.ranges.hull();
            let prologue = Range::new(self.function.entry, self.function.prologue_end);
            let located: RangeSet = variable.locations.iter().map(|entry| entry.0).chain([prologue]).collect();
            scope.ranges.within(hull).all(|range| located.covers(range))
        };
        let is_sole = variable.locations[0].0 == Range::ALL
            || (self.is_from_gcc && is_slot && rest.all(|entry| entry.1 == *first) && covers_body());
        is_sole.then_some(first)
    }
}

fn spaces_of(location: &Location) -> impl Iterator<Item = AddressSpace> {
    location.parts().filter_map(|part| if let Location::InSpace(space, _) = part { Some(*space) } else { None })
}

impl<'p> UnitWriter<'p> {
    pub(super) fn functions_and_globals(&mut self, unit: &Unit) {
        let mut inlinees = HashMap::new();
        for scope in unit.functions.iter().flat_map(|function| &function.scopes) {
            if let ScopeKind::Inlined { callee, .. } = scope.kind {
                inlinees.entry(callee).or_insert_with(|| self.inlinee(&unit.subprograms[callee.index()], scope));
            }
        }
        for function in &unit.functions {
            let has_frame = self.form.architecture.has_known_abi()
                && (self.uses_call_frames(function) || !function.frame.is_empty());
            let calls = Calls::new(self.code, function.ranges(), &function.lines, &function.frame).into();
            let body = Body {
                function,
                calls,
                inlinees: &inlinees,
                has_frame,
                is_from_gcc: unit.producer.starts_with("GNU "),
            };
            self.function(&body, &unit.subprograms[function.subprogram.index()]);
        }
        for Global { name, ty, is_external, location } in &unit.globals {
            if !self.define(DW_TAG_variable, name, *ty, "") {
                self.out.flag(DW_AT_external, *is_external);
            }
            self.of_type(*ty);
            self.address_class([location].into_iter());
            self.locate_throughout(name.full(), location, *ty, false);
            self.out.end();
        }
    }

    /// Starts an entry. Returns whether it is named by a declaration in its class.
    fn define(&mut self, tag: DwTag, name: &QualifiedName, ty: TypeId, linkage_name: &str) -> bool {
        match self.placed {
            Some(placed) => self.scopes.define_after(tag, name, ty, placed, &mut self.out),
            None => self.scopes.define(tag, name, (ty, linkage_name), self.types, &mut self.out),
        }
    }

    fn start_subprogram(&mut self, subprogram: &Subprogram) -> Option<&'p Signature> {
        let &Subprogram { ref name, ref linkage_name, signature, declared_at, is_external } = subprogram;
        let is_declared = self.define(DW_TAG_subprogram, name, signature, linkage_name);
        // Symbolizers show only this name with its scopes, and no DWARF reader demangles Microsoft's.
        let is_qualified = self.placed.is_some() && !name.scope().is_empty();
        let linkage_name = if is_qualified { name.full() } else { linkage_name };
        self.out
            .text(DW_AT_linkage_name, linkage_name)
            .source_line([DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column], declared_at);
        self.out.flag(DW_AT_external, is_external && !is_declared);
        let signature = self.types.signature(signature)?;
        if !is_declared {
            self.typed(signature.result).flag(DW_AT_prototyped, true);
        }
        Some(signature)
    }

    fn inlinee<'a>(&mut self, subprogram: &Subprogram, call: &'a Scope) -> Inlinee<'a> {
        let mut inlinee = Inlinee { label: self.out.new_label(false), parameters: HashMap::new() };
        let signature = self.start_subprogram(subprogram);
        self.out.bind(inlinee.label).number(DW_AT_inline, DW_INL_inlined.0.into());
        let convention = signature.and_then(|signature| crate::dwarf::convention_code(signature.convention));
        self.out.optional(DW_AT_calling_convention, convention);
        let named = call.variables.iter().filter(|variable| variable.is_parameter);
        if !self.out.open_if(named.clone().next().is_some() || signature.is_some_and(Signature::has_parameters)) {
            return inlinee;
        }
        for parameter in named {
            let label = self.out.new_label(false);
            self.start_variable(parameter);
            self.out.bind(label).end();
            inlinee.parameters.insert((parameter.name.as_str(), parameter.ty), label);
        }
        self.rest_of_signature(signature, call);
        self.out.close();
        inlinee
    }

    /// Readers take a function's signature from its parameters.
    fn rest_of_signature(&mut self, signature: Option<&Signature>, scope: &Scope) {
        let Some(signature) = signature else { return };
        if scope.variables.iter().all(|variable| !variable.is_parameter) {
            self.unnamed_parameters(signature);
        }
        self.further_parameters(signature);
    }

    fn function(&mut self, body: &Body, subprogram: &Subprogram) {
        let signature = self.start_subprogram(subprogram);
        let Function { scopes, has_own_convention, .. } = body.function;
        self.code(body, &scopes[0].ranges);
        self.frame_base(body);
        let convention = signature.and_then(|signature| crate::dwarf::convention_code(signature.convention));
        self.out.optional(DW_AT_calling_convention, convention.or(has_own_convention.then_some(DW_CC_nocall.0.into())));
        // Each scope's first child and next sibling. Zero is none.
        let mut links = vec![(0, 0); scopes.len()];
        for (index, scope) in scopes.iter().enumerate().skip(1).rev().filter(|(_, scope)| !scope.ranges.is_empty()) {
            links[index].1 = std::mem::replace(&mut links[scope.parent.index()].0, index);
        }
        let has_children = |index: usize| links[index].0 != 0 || !scopes[index].variables.is_empty();
        if !self.out.open_if(has_children(0) || signature.is_some_and(Signature::has_parameters)) {
            return;
        }
        self.variables(body, &scopes[0], None);
        self.rest_of_signature(signature, &scopes[0]);
        let mut parent = 0;
        let mut next = links[0].0;
        while (parent, next) != (0, 0) {
            if next == 0 {
                self.out.close();
                (parent, next) = (scopes[parent].parent.index(), links[parent].1);
                continue;
            }
            let inlinee = self.start_scope(body, &scopes[next]);
            if self.out.open_if(has_children(next)) {
                self.variables(body, &scopes[next], inlinee);
                parent = next;
                next = links[next].0;
            } else {
                next = links[next].1;
            }
        }
        self.out.close();
    }

    fn start_scope<'a, 'i>(&mut self, body: &Body<'a, 'i>, scope: &Scope) -> Option<&'i Inlinee<'a>> {
        let mut inlinee = None;
        if let ScopeKind::Inlined { callee, call } = scope.kind {
            self.out
                .start(DW_TAG_inlined_subroutine)
                .reference(DW_AT_abstract_origin, inlinee.insert(&body.inlinees[&callee]).label);
            self.out.source_line([DW_AT_call_file, DW_AT_call_line, DW_AT_call_column], call);
        } else {
            self.out.start(DW_TAG_lexical_block);
        }
        self.code(body, &scope.ranges);
        inlinee
    }

    fn code(&mut self, body: &Body, ranges: &RangeSet) {
        if ranges.iter().nth(1).is_none() {
            self.out.code(ranges.hull());
            return;
        }
        // Readers take a function's first range for its entry.
        let entry = body.function.entry;
        let list = &mut self.lists.ranges;
        let [first, others] =
            [true, false].map(|wanted| ranges.iter().filter(move |range| range.contains(entry) == wanted));
        first.chain(others).flat_map(|range| body.cut(range)).for_each(|(base, range)| list.add(base, range));
        list.end().into_iter().fold(&mut self.out, |out, list| out.offset(DW_AT_ranges, Part::Ranges, list));
    }

    /// Windows has unwind tables of its own kind.
    fn uses_call_frames(&self, function: &Function) -> bool {
        self.form.platform != Platform::Windows && (self.has_call_frames)(function)
    }

    /// Where there is no call-frame information to ask, the rules are spelled out.
    fn frame_base(&mut self, body: &Body) {
        if self.form.architecture == Architecture::AmdGpu {
            return;
        }
        if self.uses_call_frames(body.function) {
            self.expression.clear();
            self.expression.bytes.u8(DW_OP_call_frame_cfa.0);
            self.out.expression(DW_AT_frame_base, &self.expression);
            return;
        }
        for rules in body.function.frame.chunk_by(|a, b| a.base == b.base && a.range.end == b.range.start) {
            let base = match rules[0].base {
                FrameBase::Offset(register, offset) => Location::Memory(Address::Register(register, offset)),
                FrameBase::Stored(register, offset) => Location::Indirect(Address::Register(register, offset), 0),
            };
            self.list_location(body, Range::new(rules[0].range.start, rules[rules.len() - 1].range.end), &base, None);
        }
        self.end_locations(DW_AT_frame_base);
    }

    fn start_variable(&mut self, variable: &Variable) {
        self.out.start(if variable.is_parameter { DW_TAG_formal_parameter } else { DW_TAG_variable });
        self.out
            .text(DW_AT_name, &variable.name)
            .flag(DW_AT_artificial, variable.is_parameter && variable.name == "this");
        self.of_type(variable.ty);
    }

    fn variables(&mut self, body: &Body, scope: &Scope, inlinee: Option<&Inlinee>) {
        for variable in &scope.variables {
            let origin = match inlinee {
                Some(inlinee) if variable.is_parameter => {
                    inlinee.parameters.get(&(variable.name.as_str(), variable.ty))
                }
                _ => None,
            };
            match origin {
                Some(&label) => _ = self.out.start(DW_TAG_formal_parameter).reference(DW_AT_abstract_origin, label),
                None => self.start_variable(variable),
            }
            let space = self.address_class(variable.locations.iter().map(|entry| &entry.1));
            if let Some(location) = body.sole_location(scope, variable) {
                self.locate_throughout(&variable.name, location, variable.ty, body.has_frame);
            } else {
                let size = self.types.size(variable.ty);
                for (range, location) in scope.clip(&variable.locations) {
                    if self.form.is_ptx() && spaces_of(location).any(|own| Some(own) != space) {
                        self.report.omit(Omission::AddressSpace);
                        continue;
                    }
                    let kept = self.before_last_call(body, range, location);
                    let is_written = self.list_location(body, kept, location, size);
                    let lost = Range::new(if is_written { kept.end } else { range.start }, range.end);
                    if kept.end < range.end
                        && let Some(saved) = self.saved_across_call(scope, variable, range.end)
                        && self.list_location(body, Range::new(kept.end, range.end), saved, size)
                    {
                        self.report.note(Item::Location, "", Range::new(kept.end, range.end));
                    }
                    if !lost.is_empty() {
                        self.report.note(Item::Location, &variable.name, lost);
                    }
                }
                self.end_locations(DW_AT_location);
            }
            self.out.end();
        }
    }

    /// A variable of PTX has one address space, which is returned.
    fn address_class<'l>(&mut self, mut locations: impl Iterator<Item = &'l Location> + Clone) -> Option<AddressSpace> {
        const REGISTER: u8 = 2;
        let space = if self.form.is_ptx() { locations.clone().flat_map(spaces_of).next() } else { None };
        let in_registers = || {
            (self.form.is_ptx() && locations.all(|it| matches!(it, Location::Register(_) | Location::Constant(_))))
                .then_some(REGISTER)
        };
        let class = space.and_then(|space| self.form.architecture.number_of_space(space)).or_else(in_registers);
        self.out.optional(DW_AT_address_class, class.map(u64::from));
        space
    }

    /// Debuggers look a caller's variables up at the call's last byte, and take any register for saved. A register
    /// allocator's range for an argument ends behind that byte.
    fn before_last_call(&self, body: &Body, range: Range, location: &Location) -> Range {
        let Form { architecture, platform, .. } = self.form;
        let is_lost = |register| match location {
            Location::Register(_) | Location::Pieces(_) if !self.keeps_registers => true,
            _ => !architecture.survives_calls_on(platform, register),
        };
        // Without the code, any range that has room for a call may end in one.
        let may_end_in_call = || {
            if self.code.holds(range.start) {
                body.calls.borrow_mut().returns_to(range.end)
            } else {
                range.len() > 1 && range.end > body.function.prologue_end
            }
        };
        let ends_early = location.parts().filter_map(Location::register).any(is_lost) && may_end_in_call();
        Range::new(range.start, Position(range.end.0 - u64::from(ends_early)))
    }

    /// CodeView has a caller's variables at the return address. A place there that calls keep held the value already.
    fn saved_across_call<'v>(&self, scope: &Scope, variable: &'v Variable, returned: Position) -> Option<&'v Location> {
        let Form { architecture, platform, .. } = self.form;
        let (_, location) = overlapping(&variable.locations, Range::byte(returned), |entry| entry.0).first()?;
        let is_kept = |register| architecture.survives_calls_on(platform, register);
        let is_saved = location.parts().all(|part| part.register().is_some_and(is_kept));
        (self.placed.is_some() && is_saved && scope.ranges.covers(Range::byte(returned))).then_some(location)
    }

    fn encode(&mut self, location: &Location, size: Option<u64>, has_frame: bool) -> Result<(), Omission> {
        Encoder {
            form: self.form,
            layout: self.layout,
            has_frame,
            symbol_of: self.symbol_of,
            out: &mut self.expression,
        }
        .encode(location, size)
    }

    fn locate_throughout(&mut self, name: &str, location: &Location, ty: TypeId, has_frame: bool) {
        let outcome = match location {
            Location::Constant(constant) => self.constant_value(ty, constant),
            _ => self
                .encode(location, self.types.size(ty), has_frame)
                .map(|()| _ = self.out.expression(DW_AT_location, &self.expression)),
        };
        if let Err(reason) = outcome {
            self.report.omit_from(reason, Item::Location, name, Range::ALL);
            self.report.note(Item::Variable, name, Range::ALL);
        }
    }

    /// Says whether the location could be expressed.
    fn list_location(&mut self, body: &Body, range: Range, location: &Location, size: Option<u64>) -> bool {
        let outcome = self.encode(location, size, body.has_frame);
        match outcome {
            Ok(()) => body
                .cut(range)
                .for_each(|(base, range)| self.lists.locations.add_location(base, range, &self.expression)),
            Err(reason) => self.report.omit(reason),
        }
        outcome.is_ok()
    }

    fn end_locations(&mut self, name: DwAt) {
        if let Some(list) = self.lists.locations.end() {
            self.out.offset(name, Part::Locations, list);
        }
    }
}
