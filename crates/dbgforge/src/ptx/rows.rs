//! Lines with their inlining, as PTX's directives and a cubin's line table have them.

use hashbrown::HashMap;

use crate::model::*;
use crate::program::Collected;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: u64,
    pub line: u32,
    pub column: u32,
}

pub struct Row {
    pub position: Position,
    pub place: Place,
    /// The callee's linkage name, and the index of the earlier row that calls it.
    pub inlined: Option<(Text, usize)>,
}

pub struct Table {
    pub rows: Vec<Row>,
    pub paths: HashMap<u64, Text>,
}

/// Gives one unit's functions their lines.
struct Filler<'a> {
    table: &'a Table,
    /// The indexes of the rows, by rising position.
    order: &'a [usize],
    unit: &'a mut Unit,
    files: HashMap<Text, FileId>,
    callees: HashMap<&'a str, SubprogramId>,
}

impl<'a> Filler<'a> {
    fn source_line(&mut self, Place { file, line, column }: Place) -> Option<SourceLine> {
        if line == 0 {
            return None;
        }
        let path = path::join(&[&self.unit.directory, self.table.paths.get(&file)?]);
        let file = *self.files.entry(path).or_insert_with_key(|path| {
            self.unit.files.push(File::new(path.clone(), None));
            FileId::new(self.unit.files.len() - 1)
        });
        Some(SourceLine { file, line, column })
    }

    fn callee(&mut self, name: &'a str) -> SubprogramId {
        *self.callees.entry(name).or_insert_with(|| {
            let source_name = demangle(name).unwrap_or_else(|| QualifiedName::parse(name, self.unit.language));
            self.unit.subprograms.push(Subprogram::named(source_name));
            SubprogramId::new(self.unit.subprograms.len() - 1)
        })
    }

    /// `known` has the scope of each row that has been asked for.
    fn scope_of(
        &mut self,
        row: usize,
        nest: &mut Nest<(Place, &'a str)>,
        known: &mut HashMap<usize, ScopeId>,
    ) -> ScopeId {
        let rows = &self.table.rows;
        let caller = |&row: &usize| {
            if known.contains_key(&row) {
                return None;
            }
            rows[row].inlined.as_ref().map(|it| it.1)
        };
        let mut chain: Vec<_> = std::iter::successors(Some(row), caller).collect();
        let mut scope = chain.pop().and_then(|outermost| known.get(&outermost).copied()).unwrap_or_default();
        for (row, (name, call)) in chain.into_iter().rev().filter_map(|row| Some((row, rows[row].inlined.as_ref()?))) {
            let place = rows[*call].place;
            scope = nest
                .child(scope, (place, name), || ScopeKind::Inlined {
                    callee: self.callee(name),
                    call: self.source_line(place),
                })
                .unwrap_or(scope);
            known.insert(row, scope);
        }
        scope
    }

    fn fill(&mut self, function: &mut Function) {
        let rows = &self.table.rows;
        let order = self.order;
        let code = function.ranges().clone();
        // Where the DWARF has the calls, it has their variables too.
        let takes_calls = function.calls().next().is_none();
        let mut nest = Nest::new(std::mem::take(&mut function.scopes));
        let mut known = HashMap::new();
        function.lines.clear();
        function.statements.clear();
        for part in code.iter() {
            let [first, end] =
                [part.start, part.end].map(|position| order.partition_point(|&row| rows[row].position < position));
            let ends = order[first..end].iter().skip(1).map(|&next| rows[next].position).chain([part.end]);
            for (&row, end) in order[first..end].iter().zip(ends).filter(|&(&row, end)| rows[row].position < end) {
                let range = Range::new(rows[row].position, end);
                function.lines.extend(self.source_line(rows[row].place).map(|at| (range, at)));
                if takes_calls {
                    let scope = self.scope_of(row, &mut nest, &mut known);
                    nest.cover(scope, range);
                }
            }
        }
        join_equal_neighbours(&mut function.lines);
        function.scopes = nest.finish();
    }
}

impl Table {
    /// Gives each function its lines and inlined calls. Those that only have a symbol get a unit of their own.
    pub fn apply(&self, Collected { layout, symbols, units, .. }: &mut Collected) {
        let described: RangeSet =
            units.iter().flat_map(|unit| &unit.functions).flat_map(|function| function.ranges().iter()).collect();
        let name = self.paths.iter().min().map(|first| first.1.clone()).unwrap_or_default();
        let mut rest = Unit { name, ..Unit::default() };
        for (index, symbol) in symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_code) {
            let Some((section, _)) = layout.locate(symbol.position) else { continue };
            let end = symbols
                .get(index + 1)
                .map_or(Range::ALL.end, |next| next.position)
                .min(layout.sections[section].range.end);
            if let Some(code) =
                described.gaps(Range::new(symbol.position, end)).next().filter(|gap| gap.start == symbol.position)
            {
                rest.functions.push(Function::bare(SubprogramId::new(rest.subprograms.len()), code));
                rest.subprograms.push(Subprogram::named(symbol.source_name(layout)));
            }
        }
        units.extend(Some(rest).filter(|unit| !unit.functions.is_empty()));
        let mut order: Vec<_> = (0..self.rows.len()).collect();
        order.sort_by_key(|&row| self.rows[row].position);
        for unit in units {
            let files =
                unit.files.iter().enumerate().map(|(index, file)| (file.path.clone(), FileId::new(index))).collect();
            let mut functions = std::mem::take(&mut unit.functions);
            let mut filler = Filler { table: self, order: &order, unit, files, callees: HashMap::new() };
            functions.iter_mut().for_each(|function| filler.fill(function));
            filler.unit.functions = functions;
        }
    }
}
