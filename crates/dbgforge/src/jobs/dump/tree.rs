//! A unit as an indented tree.

use std::fmt::Display;

use crate::model::*;
use crate::support::buckets::Buckets;
use crate::support::text::escape_control_chars;

#[derive(Default)]
pub struct Lines(pub String);

impl Lines {
    pub fn add(&mut self, depth: usize, line: impl Display) {
        self.0.extend(std::iter::repeat_n("  ", depth));
        self.0.extend([&escape_control_chars(&line.to_string()), "\n"]);
    }
}

pub struct Tree<'a> {
    pub notation: Notation<'a>,
    pub types: &'a TypeTable,
    pub has_lines: bool,
}

fn place(unit: &Unit, at: SourceLine) -> String {
    let column = if at.column == 0 { String::new() } else { format!(":{}", at.column) };
    format!("{}:{}{column}", unit.files[at.file.index()].path, at.line)
}

impl Tree<'_> {
    pub fn unit(&self, unit: &Unit) -> String {
        let mut out = Lines::default();
        out.add(0, format_args!("unit {}", unit.name));
        if !unit.producer.is_empty() {
            out.add(1, format_args!("producer {}", unit.producer));
        }
        for Global { name, ty, location, .. } in &unit.globals {
            let location = self.notation.location(location, *ty, self.types);
            let ty = self.types.notation(*ty);
            out.add(1, format_args!("global {}: {ty} = {location}", name.full()));
        }
        unit.functions.iter().for_each(|function| self.function(unit, function, &mut out));
        out.0
    }

    fn function(&self, unit: &Unit, function: &Function, out: &mut Lines) {
        let scopes = &function.scopes;
        let children = Buckets::new(scopes.len(), (1..scopes.len()).map(|index| (scopes[index].parent.index(), index)));
        let mut pending = vec![(0, 1)];
        while let Some((index, depth)) = pending.pop() {
            let scope = &scopes[index];
            let ranges = scope.ranges.iter().map(|range| self.notation.range(range)).collect::<Vec<_>>().join(", ");
            let at = |word: &str, at: Option<SourceLine>| {
                at.map_or(String::new(), |at| format!("  {word} {}", place(unit, at)))
            };
            match scope.kind {
                ScopeKind::Body => {
                    let Subprogram { name, signature, declared_at, .. } =
                        &unit.subprograms[function.subprogram.index()];
                    let ty = self
                        .types
                        .signature(*signature)
                        .map_or(String::new(), |_| format!(": {}", self.types.notation(*signature)));
                    out.add(
                        depth,
                        format_args!("function {}{ty}  {ranges}{}", name.full(), at("declared at", *declared_at)),
                    );
                }
                ScopeKind::Block => out.add(depth, format_args!("block {ranges}")),
                ScopeKind::Inlined { callee, call } => {
                    let name = unit.subprograms[callee.index()].name.full();
                    out.add(depth, format_args!("inlined {name}  {ranges}{}", at("called at", call)));
                }
            }
            scope.variables.iter().for_each(|variable| self.variable(variable, scope, depth + 1, out));
            pending.extend(children.get(index).iter().rev().map(|&child| (child, depth + 1)));
        }
        if self.has_lines {
            for &(range, at) in function.lines.iter() {
                out.add(2, format_args!("line {}  {}", self.notation.range(range), place(unit, at)));
            }
        }
    }

    fn variable(&self, variable: &Variable, scope: &Scope, depth: usize, out: &mut Lines) {
        let noun = if variable.is_parameter { "parameter" } else { "variable" };
        let head = format!("{noun} {}: {}", variable.name, self.types.notation(variable.ty));
        let describe = |location| self.notation.location(location, variable.ty, self.types);
        match &scope.clip(&variable.locations).collect::<Vec<_>>()[..] {
            [] => out.add(depth, format_args!("{head}, with no location")),
            [(range, location)] if *range == scope.ranges.hull() => {
                out.add(depth, format_args!("{head} = {}", describe(location)))
            }
            stays => {
                out.add(depth, head);
                for &(range, location) in stays {
                    out.add(depth + 1, format_args!("{}  {}", self.notation.range(range), describe(location)));
                }
            }
        }
    }
}
