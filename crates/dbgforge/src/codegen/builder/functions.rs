//! The builder's functions: their lines, scopes and variables.

use std::ops::Range as Offsets;

use smallvec::SmallVec;

use super::open_function::OpenFunction;
use super::{Builder, Mode};
use crate::Omission;
use crate::abi::Convention;
use crate::codegen::Location;
use crate::model::{self, *};
use crate::target::Architecture;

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

/// A function whose arguments are placed once all types are known.
pub(super) struct Called {
    pub unit: usize,
    pub function: usize,
    pub convention: usize,
    pub length: u32,
    pub result_pointer: Option<usize>,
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
        let code = self.code_from(symbol, code);
        self.function = Some(OpenFunction::new(subprogram, code));
    }

    /// Adds code that lies elsewhere, such as a cold part. Its offsets go on from the end of the part before it.
    /// Call it before the calls that name those.
    pub fn add_part(&mut self, symbol: &str, code: Offsets<u32>) {
        if self.mode != Mode::Off {
            let code = self.code_from(symbol, code);
            self.change(Mode::Lines, "add_part", |open| open.add_part(code));
        }
    }

    fn code_from(&mut self, symbol: &str, code: Offsets<u32>) -> Range {
        let start = self.symbol(symbol);
        Range::new(start.plus(code.start.into()), start.plus(code.end.max(code.start).into()))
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
            unit: self.earlier_units.len(),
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

    /// A statement starts at `offset`; several may. Without any, one starts at each change of the line.
    pub fn statement(&mut self, offset: u32, at: SourceLine) {
        if self.mode != Mode::Off
            && let Some(at) = self.known_line(at)
        {
            self.change(Mode::Lines, "statement", |open| {
                let byte = open.code(&(offset..offset.saturating_add(1)))?.next();
                open.function.statements.extend(byte.map(|byte| (byte.start, at)));
                Ok(())
            });
        }
    }

    /// Where a breakpoint on the function belongs: there the frame is built, and the parameters have their homes.
    #[inline]
    pub fn prologue_end(&mut self, offset: u32) {
        self.change(Mode::Lines, "prologue_end", |open| {
            drop(open.code(&(0..offset))?);
            open.function.prologue_end = open.end_at(offset);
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

    /// Says that the function is called otherwise than C is, where no [convention](Self::convention) says so.
    pub fn own_convention(&mut self) {
        self.change(Mode::Full, "own_convention", |open| {
            Ok(std::mem::replace(&mut open.function.has_own_convention, true))
        });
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
            let mut ranges = SmallVec::<[Range; 1]>::new();
            let inside = match offsets {
                Some(offsets) => open.code(&offsets).map(|code| code.for_each(|range| ranges.push(range))),
                None => {
                    ranges.push(Range::ALL);
                    Ok(())
                }
            };
            let variable = &mut open.function.scopes[scope.index()].variables[index];
            let location = inside.and_then(|()| fitting(location?, architecture));
            let location = location.map_err(|cause| format!("variable {}: {cause}", variable.name))?;
            // Most variables have one, and a vector would start with room for four.
            variable.locations.reserve_exact(variable.locations.is_empty().into());
            if let Some((&last, others)) = ranges.split_last() {
                variable.locations.extend(others.iter().map(|&range| (range, location.clone())));
                variable.locations.push((last, location));
            }
            Ok(())
        });
    }

    /// Changes the open function if the mode keeps this much, and notes a fault. Nothing is wrong with dropped code.
    #[inline]
    pub(super) fn change<T>(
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

fn fitting(location: model::Location, architecture: Architecture) -> Result<model::Location, String> {
    let unfit = |part: &model::Location| {
        let holds_value = matches!(part, model::Location::Register(_));
        part.register().filter(|&it| !if holds_value { architecture.has(it) } else { architecture.is_general(it) })
    };
    let unfit = location.parts().find_map(unfit).map(|register| architecture.register_name(register));
    unfit.map_or(Ok(location), |name| Err(format!("{architecture} has no {name}, or no address in it")))
}
