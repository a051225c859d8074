//! One function's instructions with their lines, scopes and variables.

use super::Viewer;
use super::disassemble::{Instruction, shown_address};
use crate::model::*;
use crate::support::loops::Loops;

/// Templates can make a name of any length.
const MAX_TYPE_LENGTH: usize = 1000;

/// An index into the sources, and a line.
pub type Line = (usize, u32);

pub struct Listing {
    pub name: String,
    /// Added to a position, it gives the address that is shown.
    pub bias: u64,
    pub entry: Position,
    pub rows: Vec<Row>,
    pub scopes: Vec<ListedScope>,
}

pub struct Row {
    pub instruction: Instruction,
    pub line: Option<Line>,
    /// The innermost.
    pub scope: usize,
}

#[derive(serde::Serialize)]
pub struct ListedScope {
    pub parent: usize,
    /// The callee and the call.
    pub inlined: Option<(String, Option<Line>)>,
    variables: Vec<ListedVariable>,
}

/// Its name, its type, and its places, each over the instructions from one index to before another.
type ListedVariable = (String, String, Vec<(usize, usize, String)>);

impl Listing {
    /// The inlined calls around a scope, from the innermost.
    pub fn calls(&self, scope: usize) -> impl Iterator<Item = &(String, Option<Line>)> {
        let outward = std::iter::successors(Some(scope), |&index| (index > 0).then(|| self.scopes[index].parent));
        outward.filter_map(|index| self.scopes[index].inlined.as_ref())
    }

    /// The file of the function's own first line.
    pub fn file(&self) -> Option<usize> {
        let outermost = |row: &Row| self.calls(row.scope).last().map_or(row.line, |call| call.1);
        self.rows.iter().find_map(outermost).map(|line| line.0)
    }

    /// Each row is a block of the graph.
    pub fn loops(&self) -> Loops {
        let index_of = |target| self.rows.binary_search_by_key(&target, |row| row.instruction.position).ok();
        let successors = |(index, Row { instruction, .. }): (usize, &Row)| {
            let next = (instruction.falls_through && index + 1 < self.rows.len()).then_some(index + 1);
            let jumps = instruction.links.iter().filter(|link| link.is_jump).filter_map(|link| index_of(link.target));
            next.into_iter().chain(jumps).collect::<smallvec::SmallVec<[usize; 2]>>()
        };
        Loops::find(&Vec::from_iter(self.rows.iter().enumerate().map(successors)), index_of(self.entry).unwrap_or(0))
    }
}

/// Without the frame's base, and with one offset from the register where that made two.
fn as_in_code(location: &Location, base: Option<FrameBase>) -> Location {
    use Operation::{Apply, Number};
    let mut location = location.without_frame(base);
    if let Location::Computed(expression) = &mut location
        && let [register, Number(depth), Apply(Operator::Add), Number(offset), Apply(Operator::Add), ..] =
            expression.operations[..]
        && matches!(register, Operation::Register(_))
    {
        expression.operations.splice(1..4, [Number(depth.wrapping_add(offset))]);
    }
    location
}

fn innermost_scopes(function: &Function, positions: &[Position]) -> Vec<usize> {
    let mut innermost = vec![0; positions.len()];
    for (index, scope) in function.scopes.iter().enumerate() {
        for range in scope.ranges.iter() {
            let [first, end] = [range.start, range.end].map(|position| positions.partition_point(|&it| it < position));
            // An inlined call that is known only from the lines lies beside the blocks around it.
            let is_deeper = |known: &&mut usize| **known == scope.parent.index() || scope.kind != ScopeKind::Block;
            innermost[first..end].iter_mut().filter(is_deeper).for_each(|known| *known = index);
        }
    }
    innermost
}

impl Viewer<'_> {
    /// Its places are those that `lookup` gives, with the frame's base as the code has it.
    fn variable(
        &self,
        variable: &Variable,
        scope: &Scope,
        function: &Function,
        positions: &[Position],
    ) -> ListedVariable {
        let types = self.info.program.types();
        let index_of = |position| positions.partition_point(|&it| it < position);
        let mut places = Vec::<(usize, usize, String)>::new();
        for (range, location) in scope.clip(&variable.locations) {
            let rules = overlapping(&function.frame, range, |rule| rule.range);
            let edges = rules.iter().filter_map(|rule| rule.range.intersect(range)).flat_map(|it| [it.start, it.end]);
            let cuts = Vec::from_iter([range.start].into_iter().chain(edges).chain([range.end]));
            for part in cuts.windows(2).map(|pair| Range::new(pair[0], pair[1])) {
                let [first, end] = [part.start, part.end].map(index_of);
                if first == end {
                    continue;
                }
                let base = overlapping(rules, part, |rule| rule.range).first().map(|rule| rule.base);
                let text = self.info.notation().location(&as_in_code(location, base), variable.ty, types);
                match places.last_mut() {
                    Some(last) if last.1 == first && last.2 == text => last.1 = end,
                    _ => places.push((first, end, text)),
                }
            }
        }
        let ty = if places.is_empty() { String::new() } else { types.notation_within(variable.ty, MAX_TYPE_LENGTH) };
        (variable.name.to_string(), super::text::cut(&ty, MAX_TYPE_LENGTH), places)
    }

    pub(super) fn list(&mut self, unit: &Unit, function: &Function) -> Listing {
        let mut instructions = Vec::new();
        for part in function.ranges().iter() {
            instructions.extend(self.disassembler.instructions(part));
            instructions.last_mut().into_iter().for_each(|last: &mut Instruction| last.falls_through = false);
        }
        if let Some(returning) = &mut self.returning {
            instructions.iter_mut().for_each(|it| it.falls_through &= !returning.ends_at(it.position));
        }
        let positions: Vec<_> = instructions.iter().map(|instruction| instruction.position).collect();
        let variables = |scope: &Scope| {
            let shown = if self.options.html { &scope.variables[..] } else { &[] };
            shown
                .iter()
                .map(|it| self.variable(it, scope, function, &positions))
                .filter(|it| !it.2.is_empty())
                .collect()
        };
        let variables: Vec<Vec<_>> = function.scopes.iter().map(variables).collect();
        let mut line = |at: Option<SourceLine>| {
            let at = at.filter(|at| at.line > 0)?;
            let file = self.sources.add(&unit.files[at.file.index()], &mut self.report);
            self.sources.files[file].used.insert(at.line);
            Some((file, at.line))
        };
        let scope = |(scope, variables): (&Scope, _)| {
            let inlined = if let ScopeKind::Inlined { callee, call } = scope.kind {
                let has_code = scope.ranges.iter().next().is_some();
                Some((unit.subprograms[callee.index()].name.full().to_owned(), line(call.filter(|_| has_code))))
            } else {
                None
            };
            ListedScope { parent: scope.parent.index(), inlined, variables }
        };
        let scopes = function.scopes.iter().zip(variables).map(scope).collect();
        let row = |(instruction, scope): (Instruction, _)| Row {
            line: line(function.line_at(instruction.position)),
            instruction,
            scope,
        };
        let rows = instructions.into_iter().zip(innermost_scopes(function, &positions)).map(row).collect();
        let bias = shown_address(self.info, function.entry).wrapping_sub(function.entry.0);
        Listing { name: unit.name_of(function).to_owned(), bias, entry: function.entry, rows, scopes }
    }
}
