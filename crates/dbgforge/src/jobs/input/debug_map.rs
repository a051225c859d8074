//! A Mach-O program whose DWARF is still in its objects. The linker has moved each function and variable on its own.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use hashbrown::HashMap;

use super::combined::{append_types, renumber_types};
use super::dwarf::DwarfFiles;
use super::find::beside;
use super::members::{Member, members};
use crate::container::Binary;
use crate::container::object::{self, MappedObject};
use crate::convert::Driver;
use crate::dwarf::read::Sections;
use crate::model::*;
use crate::program::{Needs, Program, Source};
use crate::support::files::{self, local_path};
use crate::unwind::Code;
use crate::{Error, ErrorKind, Omission, Report, Result};

struct Object {
    program: Program<'static>,
    /// What each symbol that the linker kept covers in the object, and where it starts in the program; sorted.
    moves: Vec<(Range, Position)>,
    /// How many types come before its own.
    earlier_types: usize,
}

struct DebugMap {
    objects: Vec<Object>,
    /// Each unit's object, and its number there.
    units: Vec<(usize, usize)>,
    types: TypeTable,
}

struct Loader<'a> {
    path: &'a Path,
    image: &'a Binary,
    /// The members of each archive that has been opened.
    archives: HashMap<PathBuf, Vec<Member>>,
    inputs: Vec<PathBuf>,
}

impl Loader<'_> {
    /// The files that the object may be, each with its time. An archive may have several of one name.
    fn candidates(&mut self, mapped: &MappedObject) -> Result<Vec<(Bytes, u64)>> {
        let (name, member) = match mapped.path.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')) {
            Some((archive, member)) => (archive, Some(member)),
            None => (&*mapped.path, None),
        };
        let recorded =
            local_path(name).map(|name| self.path.with_file_name("").join(name)).filter(|file| file.is_file());
        let file = recorded.unwrap_or_else(|| beside(self.path, path::file_name(name)));
        if !self.archives.contains_key(&file) {
            let bytes = files::map(&file).map_err(|error| error.about(Path::new(name)))?;
            self.inputs.push(file.clone());
            let Some(members) = members(&file, &bytes) else {
                let modified = file
                    .metadata()
                    .and_then(|file| file.modified())
                    .ok()
                    .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
                return Ok(vec![(bytes, modified.map_or(0, |time| time.as_secs()))]);
            };
            let mut members = members?;
            members.sort_by(|a, b| path::file_name(&a.name).cmp(path::file_name(&b.name)));
            self.archives.insert(file.clone(), members);
        }
        let all = &self.archives[&file];
        let first = all.partition_point(|it| member.is_some_and(|name| path::file_name(&it.name) < name));
        let named = all[first..].iter().take_while(|it| member.is_none_or(|name| path::file_name(&it.name) == name));
        named.map(|member| Ok((member.bytes()?, member.modified))).collect()
    }

    fn load(&mut self, mapped: &MappedObject, report: &mut Report) -> Result<Object> {
        let path = Path::new(&mapped.path);
        for (bytes, modified) in self.candidates(mapped)? {
            let binary = object::read(&bytes, Sections::uses).map_err(|fault| fault.in_file(path))?;
            // Reproducible builds record no times.
            let is_same = |moves: &[_]| match (mapped.modified, modified) {
                (0, _) | (_, 0) => has_same_code(&bytes, &binary, self.image, moves),
                (recorded, found) => recorded == found,
            };
            if binary.layout.architecture == self.image.layout.architecture
                && let Some(moves) = moves_of(mapped, &binary)
                && is_same(&moves)
            {
                let program = DwarfFiles::new(binary).into_program(path, &Driver::default(), report);
                return Ok(Object { program, moves, earlier_types: 0 });
            }
        }
        Err(Error::new(ErrorKind::Mismatch, path, "has changed since the program was linked"))
    }
}

/// `None` if the object lacks a function, or has less room for it.
fn moves_of(mapped: &MappedObject, Binary { symbols, layout, .. }: &Binary) -> Option<Vec<(Range, Position)>> {
    let starts: HashMap<&Text, Position> =
        symbols.iter().map(|symbol| (&symbol.linkage_name, symbol.position)).collect();
    let mut moves = Vec::new();
    for (name, position, size) in &mapped.symbols {
        let Some(&start) = starts.get(name) else {
            if size.is_some() {
                return None;
            }
            continue;
        };
        let next = symbols.get(symbols.partition_point(|symbol| symbol.position <= start)).map(|next| next.position);
        let section_end = layout.sections[layout.locate(start)?.0].range.end;
        let end = next.map_or(section_end, |next| next.min(section_end));
        // The size may include padding up to the next function.
        if size.is_some_and(|size| size.abs_diff(end.since(start)) >= MAX_PADDING) {
            return None;
        }
        moves.push((Range::new(start, end), *position));
    }
    make_disjoint(&mut moves);
    Some(moves)
}

/// Whether the program has the object's functions, but for what the linker fills in.
fn has_same_code(bytes: &[u8], object: &Binary, image: &Binary, moves: &[(Range, Position)]) -> bool {
    let architecture = image.layout.architecture;
    let relocated = object::relocated_code(bytes, architecture);
    let [ours, theirs] = [object, image].map(Code::of);
    moves.iter().all(|&(range, start)| {
        let Some((before, after)) = ours.from(range.start).zip(theirs.from(start)) else { return true };
        let filled = overlapping(&relocated, range, |&position| Range::byte(position));
        // On x64 a linker may also replace the opcode before the field.
        let reach = if architecture.is_x86() { 3 } else { 0 };
        let field = |at: &Position| Range::new(Position(at.0.saturating_sub(reach)), at.plus(4));
        let fields: RangeSet = filled.iter().map(field).collect();
        let pairs = before.iter().zip(&after).zip(0..ours.without_padding(range).len());
        let differences = pairs.filter(|&((a, b), offset)| a != b && !fields.contains(range.start.plus(offset)));
        // On ARM64 it may rewrite the load that follows a pair of such instructions.
        differences.count() <= if architecture.is_x86() { 0 } else { 2 * filled.len() }
    })
}

const MAX_PADDING: u64 = 64;

/// `None` if no object can be used. Each that cannot has a warning.
pub fn program(path: &Path, image: &Binary, map: &[MappedObject], report: &mut Report) -> Option<Program<'static>> {
    let mut loader = Loader { path, image, archives: HashMap::new(), inputs: Vec::new() };
    let mut objects = Vec::new();
    let mut units = Vec::new();
    let mut types = Vec::new();
    for mapped in map {
        match loader.load(mapped, report) {
            Ok(object) => {
                units.extend((0..object.program.unit_count()).map(|number| (objects.len(), number)));
                objects.push(Object { earlier_types: types.len(), ..object });
                append_types(&mut types, objects.last()?.program.types());
            }
            Err(error) => {
                report.omit(Omission::MissingSplitUnit);
                report.warn(error.to_string());
            }
        }
    }
    if units.is_empty() {
        return None;
    }
    let types = TypeTable::new(types, image.layout.architecture.pointer_size());
    let source = DebugMap { objects, units, types };
    Some(Program { inputs: loader.inputs, ..Program::new(image.layout.clone(), image.symbols.clone(), source) })
}

impl Object {
    fn move_at(&self, position: Position) -> Option<(Range, Position)> {
        overlapping(&self.moves, Range::byte(position), |it| it.0).first().copied()
    }

    /// Says whether the program has all that the location refers to.
    fn move_location(&self, location: &mut Location) -> bool {
        location.move_positions(&mut |position| {
            self.move_at(*position).map(|(from, to)| *position = to.plus(position.since(from.start))).is_some()
        })
    }

    /// Says whether the program has the function.
    fn move_function(&self, function: &mut Function) -> bool {
        let Some((from, to)) = self.move_at(function.entry) else { return false };
        let moved = |position: Position| to.plus(position.min(from.end).since(from.start));
        function.move_code(moved, |location| self.move_location(location));
        true
    }
}

impl Source for DebugMap {
    fn types(&self) -> &TypeTable {
        &self.types
    }

    fn unit_count(&self) -> usize {
        self.units.len()
    }

    fn unit(&self, number: usize, needs: Needs, report: &mut Report) -> Option<Cow<'_, Unit>> {
        let (object, number) = self.units[number];
        let object = &self.objects[object];
        let mut unit = object.program.source.unit(number, needs, report)?.into_owned();
        renumber_types(&mut unit, object.earlier_types);
        let [functions, globals] = [unit.functions.len(), unit.globals.len()];
        unit.functions.retain_mut(|function| object.move_function(function));
        unit.functions.sort_by_key(|function| function.entry);
        unit.globals.retain_mut(|global| object.move_location(&mut global.location));
        report.omit_many(Omission::DroppedFunction, (functions - unit.functions.len()) as u64);
        report.omit_many(Omission::UnplacedGlobal, (globals - unit.globals.len()) as u64);
        Some(Cow::Owned(unit))
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        let mut extents = Vec::new();
        let mut first_unit = 0;
        for object in &self.objects {
            for (range, number) in object.program.source.extents() {
                for &(from, to) in overlapping(&object.moves, range, |it| it.0) {
                    extents.push((Range::new(to, to.plus(from.len())), first_unit + number));
                }
            }
            first_unit += object.program.unit_count();
        }
        extents
    }
}
