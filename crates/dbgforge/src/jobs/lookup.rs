//! `dbgforge lookup`: the inline stack at an address, and where its variables are.

use rayon::prelude::*;

use super::input::{DebugInfo, Format};
use super::inspect;
use crate::Report;
use crate::model::*;

/// What to look up.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LookupOptions {
    /// Also lists the variables in scope.
    pub variables: bool,
}

/// A function, or an inlined call of one, that is running at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    function: Text,
    place: Option<(Text, u32, u32)>,
    variables: Vec<FrameVariable>,
}

/// A variable that is in scope at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameVariable {
    name: Text,
    ty: String,
    type_id: TypeId,
    is_parameter: bool,
    location: Option<(String, inspect::Location)>,
}

impl Frame {
    /// The function's qualified name. For code without debug information it is that of the symbol before it.
    pub fn function(&self) -> &str {
        &self.function
    }

    /// The source file's path.
    pub fn file(&self) -> Option<&str> {
        self.place.as_ref().map(|place| place.0.as_str())
    }

    /// The line that is running or, in an outer frame, that of the inlined call.
    pub fn line(&self) -> Option<u32> {
        self.place.as_ref().map(|place| place.1)
    }

    /// The column, from 1.
    pub fn column(&self) -> Option<u32> {
        self.place.as_ref().map(|place| place.2).filter(|&column| column != 0)
    }

    /// Outer scopes' first. There are none unless [`LookupOptions::variables`] is set.
    pub fn variables(&self) -> &[FrameVariable] {
        &self.variables
    }
}

impl FrameVariable {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type, written for people.
    pub fn type_name(&self) -> &str {
        &self.ty
    }

    /// Whether it is a parameter.
    pub fn is_parameter(&self) -> bool {
        self.is_parameter
    }

    /// Where its value is, written for people, or `None` if that is not known here.
    pub fn location(&self) -> Option<&str> {
        self.location.as_ref().map(|(text, _)| text.as_str())
    }

    /// The same as data. An offset from the frame's base has become one from a register, where that is known.
    pub fn location_data(&self) -> Option<&inspect::Location> {
        self.location.as_ref().map(|(_, data)| data)
    }

    /// Its type, for [`DebugInfo::type_with_id`].
    pub fn type_id(&self) -> TypeId {
        self.type_id
    }
}

/// What [`DebugInfo::lookup`] found.
#[derive(Debug)]
pub struct LookupOutcome {
    stacks: Vec<Vec<Frame>>,
    report: Report,
}

impl LookupOutcome {
    /// For each address, its frames from the innermost. All but the last are inlined.
    pub fn stacks(&self) -> impl ExactSizeIterator<Item = &[Frame]> {
        self.stacks.iter().map(Vec::as_slice)
    }

    /// What was left out of the units that were read.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// A function or an inlined call, with the variables that are in scope.
pub(super) struct Running<'a> {
    pub subprogram: SubprogramId,
    pub line: Option<SourceLine>,
    pub variables: Vec<&'a Variable>,
}

/// From the innermost.
pub(super) fn running_at(function: &Function, position: Position) -> Vec<Running<'_>> {
    let call_of = |subprogram| Running { subprogram, line: None, variables: Vec::new() };
    let mut calls = vec![call_of(function.subprogram)];
    // For each scope that holds the position, the number of its call.
    let mut numbers = vec![None; function.scopes.len()];
    for (index, scope) in function.scopes.iter().enumerate() {
        let outer = if index == 0 { Some(0) } else { numbers[scope.parent.index()] };
        let Some(mut number) = outer else { continue };
        if !scope.ranges.contains(position) {
            continue;
        }
        if let ScopeKind::Inlined { callee, call } = scope.kind {
            // Of two calls that claim the code, the first counts.
            if number + 1 < calls.len() {
                continue;
            }
            calls[number].line = call;
            calls.push(call_of(callee));
            number += 1;
        }
        numbers[index] = Some(number);
        calls[number].variables.extend(&scope.variables);
    }
    calls.reverse();
    calls[0].line = function.line_at(position);
    calls
}

impl DebugInfo {
    /// The address that a PE image prefers, which its addresses count from. Other files have 0.
    pub fn base(&self) -> u64 {
        self.program.layout.base
    }

    /// The position of address zero, less the base. In an object, addresses count from its first code.
    pub(super) fn origin(&self) -> u64 {
        let layout = &self.program.layout;
        let start = if layout.is_linked { 0 } else { layout.code_ranges().next().map_or(0, |code| code.start.0) };
        start.wrapping_sub(layout.base)
    }

    /// Many addresses in one call are much faster than a call for each: every unit is read once.
    pub fn lookup(&self, addresses: &[u64], options: &LookupOptions) -> LookupOutcome {
        let index = self.index();
        let origin = self.origin();
        let position = |number: usize| Position(addresses[number].wrapping_add(origin));
        let unit_of = |number| (index.units_in(Range::byte(position(number))).next(), number);
        let mut by_unit: Vec<_> = (0..addresses.len()).map(unit_of).collect();
        by_unit.sort_unstable();
        let answer = |asked: &[(Option<usize>, usize)]| {
            let unit = asked[0].0.map(|unit| index.unit(&self.program, unit)).unwrap_or_default();
            let stack = |position| match unit.functions_in(Range::byte(position)).next() {
                Some(function) => self.frames(&unit.unit, function, position, options),
                // There each function is a symbol's, and ends where it is known to.
                None if self.format == Format::Symbols => Vec::new(),
                None => self.frame_of_symbol(position).into_iter().collect(),
            };
            (
                asked.iter().map(|&(_, number)| (number, stack(position(number)))).collect::<Vec<_>>(),
                unit.report.clone(),
            )
        };
        let mut outcome = LookupOutcome { stacks: vec![Vec::new(); addresses.len()], report: Report::default() };
        for (stacks, report) in by_unit.par_chunk_by(|a, b| a.0 == b.0).map(answer).collect::<Vec<_>>() {
            stacks.into_iter().for_each(|(number, stack)| outcome.stacks[number] = stack);
            outcome.report.absorb(report);
        }
        outcome
    }

    fn frame_of_symbol(&self, position: Position) -> Option<Frame> {
        let layout = &self.program.layout;
        let symbols = &self.program.symbols;
        let symbol = symbols[..symbols.partition_point(|symbol| symbol.position <= position)].last()?;
        let section = |position| layout.locate(position).map(|(section, _)| section);
        let frame = || Frame { function: symbol.source_name(layout).full().into(), place: None, variables: Vec::new() };
        (symbol.is_code && section(symbol.position) == section(position)).then(frame)
    }

    fn frames(&self, unit: &Unit, function: &Function, position: Position, options: &LookupOptions) -> Vec<Frame> {
        let frame = |call: Running| {
            let variables = if options.variables { &call.variables[..] } else { &[] };
            Frame {
                function: unit.subprograms[call.subprogram.index()].name.full().into(),
                place: call.line.map(|at| (unit.files[at.file.index()].path.clone(), at.line, at.column)),
                variables: variables.iter().map(|variable| self.variable(variable, function, position)).collect(),
            }
        };
        running_at(function, position).into_iter().map(frame).collect()
    }

    fn variable(&self, variable: &Variable, function: &Function, position: Position) -> FrameVariable {
        let here = Range::byte(position);
        let types = self.program.types();
        let base = overlapping(&function.frame, here, |rule| rule.range).first().map(|rule| rule.base);
        let describe = |(_, location): &(Range, Location)| {
            let location = location.in_frame(base);
            (self.notation().location(&location, variable.ty, types), inspect::Location::new(&location, self))
        };
        FrameVariable {
            name: variable.name.clone(),
            ty: types.notation(variable.ty),
            type_id: variable.ty,
            is_parameter: variable.is_parameter,
            location: overlapping(&variable.locations, here, |entry| entry.0).first().map(describe),
        }
    }
}
