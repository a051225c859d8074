//! Compares by names and source lines: files and globals always, and the rest where the code differs.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::convert::Infallible;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::locations::Places;
use super::{Agreement, Comparison, Keys, Shapes, Side};
use crate::convert::Driver;
use crate::model::*;
use crate::program::Needs;
use crate::support::fingerprint::Fingerprint;
use crate::target::Architecture;
use crate::{Difference, Item, Report};

/// Keeps the facts about a name apart from each other.
#[derive(Clone, Copy)]
enum Fact {
    Function,
    /// The name of a function without its template arguments.
    Template,
    Line,
    Site,
    Located,
    Typed,
    /// The name of a local, in any function.
    Local,
    /// A global's name, location and type.
    Global,
}

impl Fact {
    fn about(self, subject: Fingerprint) -> Fingerprint {
        subject.with(self as u64)
    }
}

/// What the later file has, in a form that is small beside its model.
#[derive(Default)]
pub struct Summary {
    facts: HashSet<Fingerprint>,
    files: HashMap<Fingerprint, BTreeSet<Text>>,
    /// One type of each local, by its function and name.
    locals: HashMap<Fingerprint, TypeId>,
    /// The first few globals of each name.
    globals: HashMap<Fingerprint, SmallVec<[(TypeId, Location); 1]>>,
    /// One type of each global, by its name and location.
    located_globals: HashMap<Fingerprint, TypeId>,
}

/// Each unit may have a static of one name. Past this many, one is found only by its exact location.
const MAX_GLOBALS_OF_A_NAME: usize = 16;

/// Equal for locations of globals that agree outright.
fn location_key(global: &Global, side: &Side, agreement: Agreement) -> Option<Fingerprint> {
    let position = |number: u64| if agreement == Agreement::AllPositions { number } else { 0 };
    match &global.location {
        Location::Memory(Address::Static(at)) => Some(Fingerprint::of(b"static").with(position(at.0))),
        Location::ThreadLocal(offset) => Some(Fingerprint::of(b"thread-local").with(position(*offset))),
        Location::Constant(constant) => match (side.types.integer(global.ty, constant), constant) {
            (Some(number), _) => Some(Fingerprint::of(&number.to_le_bytes())),
            (None, Constant::Bits(bits)) => Some(Fingerprint::of(&bits.to_le_bytes())),
            (None, Constant::Bytes(bytes)) => Some(Fingerprint::of(bytes)),
        },
        _ => None,
    }
}

/// The keys of a unit's files and subprograms.
pub struct UnitKeys {
    pub files: Vec<Fingerprint>,
    pub templates: Vec<Fingerprint>,
}

impl UnitKeys {
    pub fn new(unit: &Unit, keys: &Keys) -> Self {
        let files = unit.files.iter().map(|file| Keys::of_file(&file.path)).collect();
        Self {
            files,
            templates: unit.subprograms.iter().map(|subprogram| keys.of_template(&subprogram.name)).collect(),
        }
    }

    pub fn line(&self, at: SourceLine) -> Fingerprint {
        self.files[at.file.index()].with(at.line.into())
    }

    fn site(&self, callee: SubprogramId, call: Option<SourceLine>) -> Fingerprint {
        Fact::Site.about(self.templates[callee.index()].join(call.map_or(Fingerprint::ZERO, |at| self.line(at))))
    }
}

fn lines_of(function: &Function) -> impl Iterator<Item = SourceLine> {
    function.lines.iter().map(|row| row.1).chain(function.calls().filter_map(|(_, call)| call))
}

fn files_with_lines(unit: &Unit) -> impl Iterator<Item = &File> {
    let mut is_used = vec![false; unit.files.len()];
    unit.functions.iter().flat_map(lines_of).for_each(|at| is_used[at.file.index()] = true);
    unit.files.iter().zip(is_used).filter_map(|(file, is_used)| is_used.then_some(file))
}

/// Each variable, with the subprogram whose it is and whether it has a location anywhere.
fn locals_of(function: &Function) -> impl Iterator<Item = (SubprogramId, &Variable, bool)> {
    function.scopes.iter().zip(function.owners()).flat_map(|(scope, owner)| {
        scope.variables.iter().map(move |variable| (owner, variable, scope.clip(&variable.locations).next().is_some()))
    })
}

pub fn line_name(unit: &Unit, at: SourceLine) -> String {
    format!("{}:{}", unit.files[at.file.index()].path, at.line)
}

impl Summary {
    pub fn new(side: &Side, keys: &Keys, agreement: Agreement, driver: &Driver, report: &mut Report) -> Self {
        let mut all = Self::default();
        let summarize = |unit: Cow<Unit>, _: &mut Report| Self::of_unit(&unit, side, keys, agreement);
        let add = |one: Self| {
            all.facts.extend(one.facts);
            one.files.into_iter().for_each(|(key, paths)| all.files.entry(key).or_default().extend(paths));
            one.locals.into_iter().for_each(|(key, ty)| _ = all.locals.entry(key).or_insert(ty));
            one.located_globals.into_iter().for_each(|(key, ty)| _ = all.located_globals.entry(key).or_insert(ty));
            for (key, more) in one.globals {
                let known = all.globals.entry(key).or_default();
                known.extend(more.into_iter().take(MAX_GLOBALS_OF_A_NAME - known.len()));
            }
            Ok::<_, Infallible>(())
        };
        let Ok(()) = driver.map_units(side.program, Needs::ALL, summarize, add, report);
        all
    }

    fn of_unit(unit: &Unit, side: &Side, keys: &Keys, agreement: Agreement) -> Self {
        let mut summary = Self::default();
        for file in files_with_lines(unit) {
            summary.files.entry(Keys::of_file(&file.path)).or_default().insert(file.path.clone());
        }
        for global in &unit.globals {
            let name = keys.of(&global.name);
            summary.globals.entry(name).or_default().push((global.ty, global.location.clone()));
            if let Some(located) = location_key(global, side, agreement).map(|location| name.join(location)) {
                summary.located_globals.entry(located).or_insert(global.ty);
                summary.facts.insert(Fact::Global.about(located.join(side.shapes.of(global.ty))));
            }
        }
        if agreement != Agreement::Names {
            return summary;
        }
        let own = UnitKeys::new(unit, keys);
        let facts = &mut summary.facts;
        for (subprogram, &template) in unit.subprograms.iter().zip(&own.templates) {
            facts.extend([Fact::Function.about(keys.of(&subprogram.name)), Fact::Template.about(template)]);
        }
        for function in &unit.functions {
            facts.extend(lines_of(function).map(|at| Fact::Line.about(own.line(at))));
            facts.extend(function.calls().flat_map(|(callee, call)| [own.site(callee, call), own.site(callee, None)]));
            for (owner, variable, is_located) in locals_of(function) {
                let name = keys.plain(&variable.name);
                let key = own.templates[owner.index()].join(name);
                summary.locals.entry(key).or_insert(variable.ty);
                facts.insert(Fact::Local.about(name));
                facts.insert(Fact::Typed.about(key).join(side.referent(variable.ty).0));
                facts.extend(is_located.then(|| Fact::Located.about(key)));
            }
        }
        summary
    }

    fn has(&self, fact: Fact, subject: Fingerprint) -> bool {
        self.facts.contains(&fact.about(subject))
    }
}

/// Whether one path is the other with more folders in front.
fn is_same_path(a: &str, b: &str) -> bool {
    let parts = |path| str::rsplit(path, path::is_separator).map(str::to_lowercase);
    parts(a).zip(parts(b)).all(|(a, b)| a == b || a == ".." || b == "..")
}

pub fn compare(comparison: &Comparison, unit: &Unit, out: &mut Vec<Difference>) {
    for File { path, .. } in files_with_lines(unit) {
        match comparison.summary.files.get(&Keys::of_file(path)) {
            None => out.push(Difference::lost(Item::File, path, "")),
            Some(paths) if paths.contains(path) || paths.iter().any(|other| is_same_path(path, other)) => {}
            Some(paths) => {
                out.extend(paths.first().map(|other| Difference::changed(Item::File, path, "", ["its path", other])))
            }
        }
    }
    out.extend(unit.globals.iter().filter_map(|global| compare_global(comparison, global)));
    if comparison.agreement == Agreement::Names {
        let own = UnitKeys::new(unit, comparison.keys);
        unit.functions.iter().for_each(|function| compare_function(comparison, unit, &own, function, out));
    }
}

fn compare_global(comparison: &Comparison, global: &Global) -> Option<Difference> {
    let Comparison { earlier, later, summary, keys, .. } = comparison;
    let name = global.name.full();
    let key = keys.of(&global.name);
    let Some(same_named) = summary.globals.get(&key) else {
        // Each invocation of a shader has its own, so compilers make it a local.
        let is_local =
            earlier.program.layout.architecture == Architecture::SpirV && summary.has(Fact::Local, keys.plain(name));
        return (!is_local).then(|| Difference::lost(Item::Variable, name, ""));
    };
    let located = location_key(global, earlier, comparison.agreement).map(|location| key.join(location));
    if located.is_some_and(|located| summary.has(Fact::Global, located.join(earlier.shapes.of(global.ty)))) {
        return None;
    }
    let exact = located.and_then(|it| Some((*summary.located_globals.get(&it)?, global.location.clone())));
    let is_placed = |(ty, location): &&(TypeId, Location)| {
        Places::new(comparison, [global.ty, *ty]).agree(&global.location, location, None)
    };
    let mut placed = same_named.iter().chain(&exact).filter(is_placed).peekable();
    let Some(&&(ty, _)) = placed.peek() else {
        let (ty, location) = &same_named[0];
        let places = [
            earlier.notation.location(&global.location, global.ty, earlier.types),
            later.notation.location(location, *ty, later.types),
        ];
        return Some(Difference::changed(Item::Location, name, "", places));
    };
    // Linkers keep one of the constants that have the same name and value.
    let is_typed = matches!(global.location, Location::Constant(_))
        || earlier.shapes.of(global.ty) == Shapes::NONE
        || placed.any(|&(ty, _)| later.shapes.of(ty) == earlier.shapes.of(global.ty));
    (!is_typed).then(|| {
        Difference::changed(Item::Variable, name, "", [earlier.types.notation(global.ty), later.types.notation(ty)])
    })
}

fn compare_function(
    comparison: &Comparison,
    unit: &Unit,
    own: &UnitKeys,
    function: &Function,
    out: &mut Vec<Difference>,
) {
    let Comparison { earlier, later, summary, keys, .. } = comparison;
    let name_of = |id: SubprogramId| unit.subprograms[id.index()].name.full();
    let name = name_of(function.subprogram);
    let template = own.templates[function.subprogram.index()];
    let key = keys.of(&unit.subprograms[function.subprogram.index()].name);
    // It is not lost if it was inlined everywhere.
    if !summary.has(Fact::Function, key) && !summary.has(Fact::Function, template) && !summary.has(Fact::Template, key)
    {
        return out.push(Difference::lost(Item::Function, name, ""));
    }
    let lost_lines = lines_of(function).filter(|&at| !summary.has(Fact::Line, own.line(at)));
    let lost_lines: BTreeSet<_> = lost_lines.map(|at| (at.file, at.line)).collect();
    for (file, line) in lost_lines {
        out.push(Difference::lost(Item::Line, &line_name(unit, SourceLine { file, line, column: 0 }), name));
    }
    for (callee, call) in function.calls().filter(|&(callee, call)| !summary.facts.contains(&own.site(callee, call))) {
        let detail = call.map_or(String::new(), |at| format!("called at {}", line_name(unit, at)));
        out.push(Difference { detail, ..Difference::lost(Item::InlineSite, name_of(callee), name) });
    }
    for (owner, variable, is_located) in locals_of(function) {
        let key = own.templates[owner.index()].join(keys.plain(&variable.name));
        let name = &variable.name;
        let owner = name_of(owner);
        let shape = earlier.referent(variable.ty).0;
        match summary.locals.get(&key) {
            None => out.push(Difference::lost(Item::Variable, name, owner)),
            Some(&ty) if shape != Shapes::NONE && !summary.facts.contains(&Fact::Typed.about(key).join(shape)) => {
                let types = [earlier.types.notation(variable.ty), later.types.notation(ty)];
                out.push(Difference::changed(Item::Variable, name, owner, types));
            }
            Some(_) if is_located && !summary.has(Fact::Located, key) => {
                out.push(Difference::lost(Item::Location, name, owner))
            }
            Some(_) => {}
        }
    }
}
