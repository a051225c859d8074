//! Makes the object's debug information: from LLVM's, which has only our indexes, and from our tables.

use std::collections::HashMap;

use super::bindings::{Bindings, Moment, value_index};
use super::sites::{Description, ScopeIndex};
use super::tracking::Fate;
use crate::codegen::{self, Architecture, Model, Register};
use crate::model::{Constant, Function, Location, Piece, Position, Range, SourceLine, clipped, join_equal_neighbours};

type Locations = Vec<(Range, Location)>;

/// Some code of one site.
struct Row {
    code: Range,
    scope: ScopeIndex,
    at: SourceLine,
    moment: Option<Moment>,
}

pub struct Composer<'a> {
    /// As LLVM describes it.
    function: &'a Function,
    bindings: &'a Bindings,
    fates: &'a [Fate],
    architecture: Architecture,
    rows: Vec<Row>,
    /// Where each tracked value is, by its index.
    tracked: HashMap<usize, &'a Locations>,
}

impl<'a> Composer<'a> {
    pub fn new(function: &'a Function, description: &Description, bindings: &'a Bindings, fates: &'a [Fate]) -> Self {
        let row = |&(code, SourceLine { line, column, .. }): &(Range, SourceLine)| {
            let &(scope, at) = description.sites.get_index((line as usize).checked_sub(1)?)?;
            Some(Row { code, scope, at, moment: bindings.moment(line as usize, column) })
        };
        let tracked = function.variables().filter_map(|it| Some((value_index(&it.name)?, &it.locations))).collect();
        let architecture = description.builder.architecture();
        Self { function, bindings, fates, architecture, rows: function.lines.iter().filter_map(row).collect(), tracked }
    }

    fn is_shared_by_lanes(&self, location: &Location) -> bool {
        const FIRST_VECTOR_REGISTER: Register = Register(1536);
        let is_scalar = |part: &Location| part.register().is_none_or(|register| register < FIRST_VECTOR_REGISTER);
        self.architecture == Architecture::AmdGpu && location.parts().any(is_scalar)
    }

    /// Where a value is over some code, whose moment that is.
    fn locate_value(&self, value: usize, code: Range, moment: Moment) -> Locations {
        let tracked = match self.fates[value] {
            Fate::Constant(bits) => return vec![(code, Location::Constant(Constant::Bits(bits)))],
            Fate::Tracked(tracked) => tracked,
            Fate::Lost => return Vec::new(),
        };
        let Some(all @ [(first, _), ..]) = self.tracked.get(&tracked).map(|all| &all[..]) else { return Vec::new() };
        // Lanes leave a loop in different rounds, and a scalar register then has the value of the last.
        let before = self.rows[..self.rows.partition_point(|row| row.code.start < first.start)].iter();
        let computed_in = before.rev().take(8).find_map(|row| Some(row.moment?.block));
        let mut blocks = [value, tracked].map(|it| self.bindings.values[it].block).into_iter().chain(computed_in);
        let has_left_loop = blocks.any(|block| !self.bindings.loops.all_hold(block, moment.block));
        let is_usable = |location: &Location| match location {
            Location::Constant(_) => true,
            _ if has_left_loop && self.is_shared_by_lanes(location) => false,
            _ => location.parts().all(|part| matches!(part, Location::Register(_) | Location::Constant(_))),
        };
        clipped(all, code).filter(|it| is_usable(it.1)).map(|(range, location)| (range, location.clone())).collect()
    }

    fn locate_variable(&self, variable: usize, size: u32, code: Range, moment: Moment, out: &mut Locations) {
        let parts =
            self.bindings.at(moment, variable).map(|(part, value)| (part, self.locate_value(value, code, moment)));
        let parts: Vec<_> = parts.collect();
        let mut cuts: Vec<_> = parts.iter().flat_map(|it| &it.1).flat_map(|it| [it.0.start, it.0.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        for range in cuts.windows(2).map(|pair| Range::new(pair[0], pair[1])) {
            let mut pieces = Vec::<Piece>::new();
            for (part, locations) in &parts {
                let is_free = pieces.last().is_none_or(|last| last.offset + last.size <= part.offset);
                match clipped(locations, range).next().filter(|_| is_free) {
                    Some((_, Location::Pieces(inner))) => {
                        pieces.extend(inner.iter().map(|it| Piece { offset: part.offset + it.offset, ..it.clone() }));
                    }
                    // One register of a GPU has four bytes.
                    Some((_, Location::Register(_))) if part.size > 4 && self.architecture == Architecture::AmdGpu => {}
                    Some((_, location)) => {
                        pieces.push(Piece { offset: part.offset, size: part.size, location: location.clone() })
                    }
                    None => {}
                }
            }
            match &pieces[..] {
                [] => {}
                [only] if only.size == size => out.push((range, only.location.clone())),
                _ => out.push((range, Location::Pieces(pieces.into()))),
            }
        }
    }

    /// By variable.
    fn locations(&self, description: &Description) -> Vec<Locations> {
        let mut all = vec![Vec::new(); description.variables.len()];
        let in_memory =
            self.function.variables().filter_map(|it| Some((it.name.parse::<usize>().ok()?, &it.locations)));
        let in_memory: HashMap<_, _> = in_memory.filter(|it| !it.1.is_empty()).collect();
        for row in &self.rows {
            for &variable in description.outward(row.scope).flat_map(|scope| &description.scopes[scope].variables) {
                let out = &mut all[variable];
                match (in_memory.get(&variable), row.moment) {
                    (Some(locations), _) => {
                        out.extend(clipped(locations, row.code).map(|(range, it)| (range, it.clone())))
                    }
                    (None, Some(moment)) => {
                        self.locate_variable(variable, description.variables[variable].size, row.code, moment, out)
                    }
                    (None, None) => {}
                }
            }
        }
        all.iter_mut().for_each(join_equal_neighbours);
        all
    }

    pub fn model(&self, mut description: Description, symbol: &str) -> crate::Result<Model> {
        let entry = self.function.entry;
        let offset = |position: Position| position.since(entry) as u32;
        let offsets = |range: Range| offset(range.start)..offset(range.end);
        let mut locations = self.locations(&description);
        let mut code = vec![Vec::new(); description.scopes.len()];
        for row in &self.rows {
            description.outward(row.scope).for_each(|scope| code[scope].push(offsets(row.code)));
        }
        let Description { builder, scopes, variables, entry: declaration, .. } = &mut description;
        builder.begin_function(*declaration, symbol, offsets(self.function.ranges().hull()));
        for row in &self.rows {
            builder.line(offset(row.code.start), row.at);
            builder.line(offset(row.code.end), SourceLine { line: 0, ..row.at });
        }
        builder.prologue_end(offset(self.function.prologue_end));

        let mut children = vec![Vec::new(); scopes.len()];
        for (index, scope) in scopes.iter().enumerate().skip(1).filter(|(index, _)| !code[*index].is_empty()) {
            children[scope.parent].push(index);
        }
        // `None` ends a scope.
        let mut pending = vec![Some(0)];
        while let Some(next) = pending.pop() {
            let Some(index) = next else {
                builder.end_scope();
                continue;
            };
            match scopes[index].inlined {
                _ if index == 0 => {}
                Some((callee, call)) => builder.begin_inlined(callee, call, &code[index]),
                None => builder.begin_block(&code[index]),
            }
            // Parameters come first, in their order.
            scopes[index].variables.sort_by_key(|&it| variables[it].parameter.wrapping_sub(1));
            for &number in &scopes[index].variables {
                let variable = &variables[number];
                let id = match variable.parameter {
                    0 => builder.local(&variable.name, variable.ty),
                    _ => builder.parameter(&variable.name, variable.ty),
                };
                for (range, location) in std::mem::take(&mut locations[number]) {
                    builder.locate(id, offsets(range), codegen::Location(Ok(location)));
                }
            }
            pending.extend((index > 0).then_some(None));
            pending.extend(children[index].iter().rev().copied().map(Some));
        }
        builder.end_function();
        description.builder.finish()
    }
}
