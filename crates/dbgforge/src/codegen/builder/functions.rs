//! The builder's functions: their lines, scopes, variables and frames.

use std::ops::Range as Offsets;

use bytes::Bytes;

use super::{Builder, Mode};
use crate::Omission;
use crate::abi::Convention;
use crate::codegen::Location;
use crate::model::{self, *};
use crate::unwind::rules_of_steps;

/// A variable of the function that is being described.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VariableId(u32);

impl VariableId {
    /// The id with this number.
    pub const fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its number.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct OpenFunction {
    pub function: Function,
    size: u32,
    scope: ScopeId,
    depth: usize,
    /// The index of its convention, and for how long the arguments stay.
    convention: Option<(usize, u32)>,
    result_pointer: Option<usize>,
}

/// A function whose arguments are placed once all types are known.
pub(super) struct Called {
    pub function: usize,
    pub convention: usize,
    pub length: u32,
    pub result_pointer: Option<usize>,
}

impl OpenFunction {
    fn range(&self, offsets: &Offsets<u32>) -> Result<Range, String> {
        let at = |offset: u32| self.function.entry.plus(offset.into());
        let is_inside = offsets.start <= offsets.end && offsets.end <= self.size;
        is_inside
            .then(|| Range::new(at(offsets.start), at(offsets.end)))
            .ok_or_else(|| format!("the range {offsets:?} is not inside the function's {} bytes", self.size))
    }

    fn begin_scope(&mut self, kind: ScopeKind, ranges: &[Offsets<u32>]) -> Result<(), String> {
        let ranges: Result<RangeSet, _> = ranges.iter().map(|range| self.range(range)).collect();
        let parent = self.scope;
        let scopes = &mut self.function.scopes;
        self.scope = ScopeId::new(scopes.len());
        self.depth += 1;
        scopes.push(Scope::new(kind, parent, RangeSet::default()));
        let ranges = ranges?;
        if ranges.without(&scopes[parent.index()].ranges).next().is_some() {
            return Err(STICKS_OUT.to_owned());
        }
        scopes[self.scope.index()].ranges = ranges;
        if self.depth > MAX_SCOPE_DEPTH {
            Err(format!("its scopes nest more than {MAX_SCOPE_DEPTH} deep"))
        } else {
            Ok(())
        }
    }

    /// Of rows at one offset, the last holds.
    fn finish(&mut self, rows: &mut [(u32, SourceLine)]) -> Result<(), String> {
        rows.sort_by_key(|row| row.0);
        let ends = rows.iter().skip(1).map(|next| next.0).chain([self.size]);
        self.function.lines.reserve_exact(rows.len());
        for (&(start, at), end) in rows.iter().zip(ends).filter(|&(row, end)| row.1.line != 0 && row.0 != end) {
            let range = self
                .range(&(start..end))
                .map_err(|_| format!("line {} is not inside its {} bytes", at.line, self.size))?;
            self.function.lines.push((range, at));
        }
        join_equal_neighbours(&mut self.function.lines);
        let scopes = &mut self.function.scopes;
        for Variable { name, locations, .. } in scopes.iter_mut().flat_map(|scope| &mut scope.variables) {
            locations.sort_by_key(|entry| entry.0);
            if !locations.is_sorted_by(|a, b| a.0.end <= b.0.start) {
                return Err(format!("variable {name}: two of its locations overlap"));
            }
        }
        let mut siblings: Vec<_> =
            scopes.iter().skip(1).flat_map(|scope| scope.ranges.iter().map(|range| (scope.parent, range))).collect();
        siblings.sort_unstable();
        match siblings.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1.end > pair[1].1.start) {
            Some(pair) => Err(format!(
                "two scopes have the code at {}, and neither is in the other",
                pair[1].1.start.since(self.function.entry)
            )),
            None if self.depth > 0 => Err("a scope is not ended".to_owned()),
            None => Ok(()),
        }
    }
}

/// Between [`begin_function`](Self::begin_function) and [`end_function`](Self::end_function), offsets count from the function's
/// entry, and calls may come in any order.
impl Builder {
    /// Starts describing the code of a subprogram: the bytes `code` from `symbol` on. If there are none, it is dropped.
    #[inline]
    pub fn begin_function(&mut self, subprogram: SubprogramId, symbol: &str, code: Offsets<u32>) {
        if self.mode == Mode::Off || !self.is_subprogram(subprogram) {
            return;
        }
        if self.function.is_some() {
            self.fault("it is not ended");
        }
        let entry = self.symbol(symbol).plus(code.start.into());
        let size = code.end.saturating_sub(code.start);
        let function = Function::bare(subprogram, Range::new(entry, entry.plus(size.into())));
        self.function = Some(OpenFunction {
            function,
            size,
            scope: ScopeId::default(),
            depth: 0,
            convention: None,
            result_pointer: None,
        });
    }

    /// Ends it.
    #[inline]
    pub fn end_function(&mut self) {
        if self.mode == Mode::Off {
            return;
        }
        let mut rows = std::mem::take(&mut self.rows);
        self.change(Mode::Lines, "end_function", |open| open.finish(&mut rows));
        rows.clear();
        self.rows = rows;
        self.variables.1 += self.variables.0.drain(..).len();
        let Some(OpenFunction { function, size: 1.., convention, result_pointer, .. }) = self.function.take() else {
            return self.report.omit(Omission::DroppedFunction);
        };
        let index = self.unit.functions.len();
        self.called.extend(convention.map(|(convention, length)| Called {
            function: index,
            convention,
            length,
            result_pointer,
        }));
        self.unit.functions.push(function);
    }

    /// From `offset` on, the code is of this line: the innermost, if it is inlined. Line 0 is none.
    #[inline]
    pub fn line(&mut self, offset: u32, at: SourceLine) {
        if self.change(Mode::Lines, "line", |_| Ok(())).is_some() {
            let at = self.known_line(at).unwrap_or(SourceLine { line: 0, ..at });
            self.rows.push((offset, at));
        }
    }

    /// Where a breakpoint on the function belongs: there the frame is built, and the parameters have their homes.
    #[inline]
    pub fn prologue_end(&mut self, offset: u32) {
        self.change(Mode::Lines, "prologue_end", |open| {
            open.range(&(0..offset)).map(|prologue| open.function.prologue_end = prologue.end)
        });
    }

    /// How the function builds its frame and takes it down: each step with the offset of its instruction's end.
    /// The unwind tables follow from them. For a function that has no frame, give an empty list.
    #[inline]
    pub fn steps(&mut self, steps: &[(u32, Step)]) {
        let architecture = self.layout.architecture;
        self.change(Mode::Lines, "steps", |OpenFunction { function, .. }| {
            function.frame = rules_of_steps(steps, function.ranges().hull(), architecture)?;
            function.steps = Some(steps.to_vec());
            Ok(())
        });
    }

    /// Places the parameters where this convention has them, for the first `length` bytes of code or until they have
    /// other locations. With a `length` of 0 or without steps, that is at the first instruction alone.
    #[inline]
    pub fn convention(&mut self, convention: &Convention, length: u32) {
        /// Keeps the work linear.
        const REMEMBERED: usize = 16;
        if self.mode != Mode::Full {
            return;
        }
        let count = self.conventions.len();
        let index = (count.saturating_sub(REMEMBERED)..count)
            .find(|&index| self.conventions[index] == *convention)
            .unwrap_or(count);
        self.conventions.extend((index == count).then(|| convention.clone()));
        self.change(Mode::Full, "convention", |open| Ok(open.convention.replace((index, length))));
    }

    /// The function's bytes, in which the writers find the calls: debuggers would show a caller's
    /// variable from a register that the call has overwritten. [`Model::attach`](super::Model::attach) takes them from the object.
    #[inline]
    pub fn machine_code(&mut self, code: &[u8]) {
        let entry = self.change(Mode::Full, "machine_code", |open| match code.len() == open.size as usize {
            true => Ok(open.function.entry),
            false => Err(format!("it has {} bytes, and its machine code {}", open.size, code.len())),
        });
        self.code.sections.extend(entry.map(|entry| (entry, Bytes::copy_from_slice(code))));
    }

    /// Says that a symbol starts a COMDAT of COFF, so that what describes it gets [sections of its own](super::super::Section::comdat).
    /// [`Model::attach`](super::Model::attach) sees this in the object.
    pub fn comdat(&mut self, symbol: &str) {
        if self.mode != Mode::Off {
            let position = self.symbol(symbol);
            self.comdats.push(position);
        }
    }

    /// Starts a block inside the current scope. The variables that follow are its own.
    #[inline]
    pub fn begin_block(&mut self, ranges: &[Offsets<u32>]) {
        self.change(Mode::Lines, "begin_block", |open| open.begin_scope(ScopeKind::Block, ranges));
    }

    /// Starts an inlined call inside the current scope.
    #[inline]
    pub fn begin_inlined(&mut self, callee: SubprogramId, call: SourceLine, ranges: &[Offsets<u32>]) {
        if self.mode != Mode::Off {
            let kind = if self.is_subprogram(callee) {
                ScopeKind::Inlined { callee, call: self.known_line(call) }
            } else {
                ScopeKind::Block
            };
            self.change(Mode::Lines, "begin_inlined", |open| open.begin_scope(kind, ranges));
        }
    }

    /// Ends the current block or inlined call.
    #[inline]
    pub fn end_scope(&mut self) {
        self.change(Mode::Lines, "end_scope", |open| {
            open.depth = open.depth.checked_sub(1).ok_or("a scope is ended, and none is open")?;
            open.scope = open.function.scopes[open.scope.index()].parent;
            Ok(())
        });
    }

    /// The next parameter of the function or inlined call. A method's first is `this`.
    #[inline]
    pub fn parameter(&mut self, name: &str, ty: TypeId) -> VariableId {
        if self.mode == Mode::Full { self.variable(name, ty, true) } else { VariableId::default() }
    }

    /// A variable of the current scope.
    #[inline]
    pub fn local(&mut self, name: &str, ty: TypeId) -> VariableId {
        if self.mode == Mode::Full { self.variable(name, ty, false) } else { VariableId::default() }
    }

    /// A variable for the hidden pointer to the result, which the function's convention places.
    pub fn result_pointer(&mut self, name: &str, ty: TypeId) -> VariableId {
        self.change(Mode::Full, "result_pointer", |open| match open.depth {
            0 => Ok(open.result_pointer.replace(open.function.scopes[0].variables.len())),
            _ => Err(format!("variable {name}: the result pointer is inside a scope")),
        });
        self.local(name, ty)
    }

    /// Says where a variable is over some code. Where nothing is said, debuggers show it as unavailable.
    #[inline]
    pub fn locate(&mut self, variable: VariableId, range: Offsets<u32>, location: Location) {
        if self.mode == Mode::Full {
            self.add_location(variable, Some(range), location);
        }
    }

    /// Says where a variable is throughout its scope. With a convention, a parameter is there from the prologue's end on.
    #[inline]
    pub fn locate_throughout(&mut self, variable: VariableId, location: Location) {
        if self.mode == Mode::Full {
            self.add_location(variable, None, location);
        }
    }

    fn variable(&mut self, name: &str, ty: TypeId, is_parameter: bool) -> VariableId {
        let ty = self.known_type(ty, format_args!("variable {name}"));
        if name.is_empty() || matches!(self.types[ty.index()], Type::Void | Type::Function(_)) {
            self.fault(format_args!("variable {name}: it has no name, or its type is void or a signature"));
        }
        let place = self.change(Mode::Full, "a variable", |open| {
            let variables = &mut open.function.scopes[open.scope.index()].variables;
            variables.push(Variable { name: name.into(), ty, is_parameter, locations: Vec::new() });
            Ok((open.scope, variables.len() - 1))
        });
        let id = VariableId::new(self.variables.1 + self.variables.0.len());
        self.variables.0.extend(place);
        id
    }

    fn add_location(&mut self, id: VariableId, offsets: Option<Offsets<u32>>, Location(location): Location) {
        let (known, before) = &self.variables;
        let place = known.get(id.0.wrapping_sub(*before as u32) as usize).copied();
        let architecture = self.layout.architecture;
        self.change(Mode::Full, "a location", |open| {
            let (scope, index) = place.ok_or("a variable of another function is located in it")?;
            let range = offsets.map_or(Ok(Range::ALL), |offsets| open.range(&offsets));
            let variable = &mut open.function.scopes[scope.index()].variables[index];
            let entry = range.and_then(|range| Ok((range, location?))).and_then(|(range, location)| {
                let unfit = |part: &model::Location| {
                    let holds_value = matches!(part, model::Location::Register(_));
                    part.register()
                        .filter(|&it| !if holds_value { architecture.has(it) } else { architecture.is_general(it) })
                };
                let unfit = location.parts().find_map(unfit).map(|register| architecture.register_name(register));
                unfit.map_or(Ok((range, location)), |name| {
                    Err(format!("{architecture} has no {name}, or no address in it"))
                })
            });
            let entry = entry.map_err(|cause| format!("variable {}: {cause}", variable.name))?;
            // Most variables have one, and a vector would start with room for four.
            variable.locations.reserve_exact(variable.locations.is_empty().into());
            variable.locations.extend((!entry.0.is_empty()).then_some(entry));
            Ok(())
        });
    }

    /// Changes the open function if the mode keeps this much, and notes a fault. Nothing is wrong with dropped code.
    #[inline]
    fn change<T>(
        &mut self,
        least: Mode,
        what: &str,
        change: impl FnOnce(&mut OpenFunction) -> Result<T, String>,
    ) -> Option<T> {
        if self.mode != Mode::Full && self.mode != least {
            return None;
        }
        let outcome = match &mut self.function {
            Some(OpenFunction { size: 0, .. }) => return None,
            Some(open) => change(open),
            None => Err(format!("{what} stands outside a function")),
        };
        outcome.map_err(|cause| self.fault(cause)).ok()
    }
}
