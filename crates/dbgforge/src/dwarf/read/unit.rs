//! Reads one unit into the model.

use std::sync::Arc;

use super::Reader;
use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, EntryRef};
use super::frame::Frame;
use super::index::Index;
use super::lines::{LineTable, Rows};
use super::names::{Names, describe};
use super::scopes::{self, Scratch};
use super::shape;
use super::slices::Slice;
use super::variables::VariableReader;
use crate::model::*;
use crate::program::Needs;
use crate::{Omission, Report, Rule};

pub struct UnitReader<'a> {
    pub index: &'a Index<'a>,
    pub lines: LineTable<'a>,
    pub variables: VariableReader<'a>,
    pub report: Report,
    /// How many scopes of the current function have code outside it.
    pub outside_function: u64,
    reader: &'a Reader<'a>,
    pub needs: Needs,
    number: u32,
    names: Names<'a>,
    subprograms: Vec<Subprogram>,
}

/// Gives `each` the functions, by rising address, and returns the rest.
pub fn read(
    reader: &Reader,
    slice: &Slice,
    needs: Needs,
    scratch: &mut Scratch,
    each: &mut dyn FnMut(PartialUnit, &mut Function),
) -> Result<(Unit, Report)> {
    let index = &reader.index;
    let number = slice.unit;
    let source = &index.dwarf.units[number as usize];
    let outline = &index.outlines[number as usize];
    let owned = &reader.owned[number as usize];
    let has_code = !owned.functions.is_empty() || !owned.stubs.is_empty();
    let read_rows = || Rows::read(source, index.layout, needs).map(Arc::new);
    let rows = || match &slice.rows {
        Some(shared) if !needs.columns => shared.get_or_read(read_rows),
        _ => read_rows(),
    };
    let mut unit = UnitReader {
        index,
        lines: if has_code { LineTable::new(source, rows()?, index.layout, needs)? } else { LineTable::default() },
        variables: VariableReader {
            counted_string: reader.counted_string,
            index,
            types: &reader.types,
            computes: needs.computed_locations,
            locations: Vec::new(),
        },
        needs,
        report: Report::default(),
        outside_function: 0,
        reader,
        number,
        names: index.names(),
        subprograms: Vec::new(),
    };
    let entry_at = |offset| index.dwarf.entry(EntryRef { unit: number, offset });

    let root = source.root_entry()?;
    let name = root.text(Attr::Name);
    let mut head = Unit {
        name: if source.language == Language::Go { name } else { path::join(&[&source.directory, &name]) },
        directory: source.directory.clone(),
        producer: root.text(Attr::Producer),
        language: source.language,
        is_continuation: !slice.is_first(),
        ..Unit::default()
    };
    for &offset in if needs.variables { &outline.globals[..] } else { &[] } {
        unit.variables.add_global(&entry_at(offset)?, &mut unit.names, &mut head, &mut unit.report)?;
    }
    if slice.is_first() {
        let kept = owned.functions.chunk_by(|a, b| a.1 == b.1).count();
        unit.report.omit_many(Omission::DroppedFunction, (outline.functions.len() - owned.claimants) as u64);
        unit.report.omit_many(Omission::FoldedFunction, (owned.claimants - kept) as u64);
    } else {
        // A later slice repeats the statics, and not what is said of them.
        unit.report = Report::default();
        head.globals.retain(|global| !global.is_external && !matches!(global.location, Location::Constant(_)));
    }

    let claims =
        owned.functions[slice.claims.clone()].chunk_by(|a, b| a.1 == b.1).map(|claims| (claims[0].0, claims, None));
    let stubs = slice.stubs(owned).iter().map(|&(range, symbol)| (range, &[][..], symbol));
    let mut code: Vec<_> = claims.chain(stubs).collect();
    code.sort_unstable_by_key(|(first, ..)| first.start);
    scratch.start_unit();
    for (first, claims, symbol) in code {
        let mut function = match claims {
            [] => unit.stub(first, symbol),
            [(_, index), ..] => {
                let entry = entry_at(outline.functions[*index as usize])?;
                unit.function(scratch, &entry, first.start, claims.iter().map(|claim| claim.0).collect())?
            }
        };
        each(PartialUnit { head: &head, files: &unit.lines.files.used, subprograms: &unit.subprograms }, &mut function);
    }
    for File { path, .. } in &unit.lines.files.used {
        if path.contains(char::REPLACEMENT_CHARACTER) {
            unit.report
                .warn(format!("a source path is not UTF-8, and is given as {path}, where no file will be found"));
        }
    }
    Ok((Unit { files: unit.lines.files.used, subprograms: unit.subprograms, ..head }, unit.report))
}

impl<'a> UnitReader<'a> {
    fn function(
        &mut self,
        scratch: &mut Scratch,
        entry: &Entry<'a>,
        start: Position,
        ranges: RangeSet,
    ) -> Result<Function> {
        let subprogram = self.subprogram(entry)?;
        let declared_line = self.subprograms[subprogram.index()].declared_at.map_or(0, |at| at.line);
        let owned = &self.reader.owned[self.number as usize];
        let padded = ranges.iter().chain(ranges.iter().filter_map(|range| owned.padding_behind(range))).collect();
        let mut lines = self.lines.of_function(&padded, start, declared_line);
        let mut rules = Vec::new();
        let mut frame = Frame::default();
        if self.needs.variables {
            rules = self.reader.context.frames.bases_in(&ranges);
            frame = Frame::read(entry, self.reader.context, &ranges, &mut lines, &rules)?;
        }
        let mut scopes = scopes::read(self, scratch, entry, ranges, &frame)?;
        let mut outside = std::mem::take(&mut self.outside_function);
        grow_around_children(&mut scopes, |_, _| outside += 1);
        self.note_outside(entry, subprogram, outside);
        Ok(Function {
            prologue_end: lines.prologue.end.max(start),
            lines: lines.lines,
            statements: lines.statements,
            frame: rules,
            ..Function::new(subprogram, start, scopes)
        })
    }

    fn note_outside(&mut self, entry: &Entry, subprogram: SubprogramId, scopes: u64) {
        if scopes > 0 && self.needs.findings {
            let name = self.subprograms[subprogram.index()].name.full();
            self.report.find(
                Rule::RangeOutsideScope,
                format_args!("function {name} at entry {:#x}", entry.offset),
                STICKS_OUT,
            );
        }
    }

    fn stub(&mut self, range: Range, symbol: Option<usize>) -> Function {
        let symbol = symbol.map(|symbol| &self.reader.context.symbols[symbol]);
        let name = Symbol::name_of_code(symbol, range.start, self.index.layout);
        self.subprograms.push(Subprogram::named(name));
        let mut function = Function::bare(SubprogramId::new(self.subprograms.len() - 1), range);
        function.lines = self.lines.of_function(function.ranges(), range.start, 0).lines;
        function
    }

    pub fn subprogram(&mut self, entry: &Entry<'a>) -> Result<SubprogramId> {
        let mut linked = None;
        let mut file = None;
        let mut line = None;
        let mut is_external = false;
        let described = describe(&self.index.dwarf, entry, |source| {
            if linked.is_none() && source.has(Attr::LinkageName) {
                linked = Some(*source);
            }
            is_external |= source.flag(Attr::External);
            line = line.or_else(|| source.number(Attr::DeclLine));
            // Another unit numbers its files in its own way.
            file = file.or_else(|| {
                source.number(Attr::DeclFile).map(|file| (source.unit.index == self.number).then_some(file))
            });
        })?;
        // Most are not needed, and lie far away.
        let linkage_name = || linked?.string(Attr::LinkageName);
        let name = self.names.qualified(&described, linkage_name)?;
        self.subprograms.push(Subprogram {
            name: name.unwrap_or_else(|| QualifiedName::new("", "<unnamed>", Language::Other)),
            linkage_name: if self.needs.linkage_names {
                text_of(linkage_name().unwrap_or_default())
            } else {
                Text::default()
            },
            signature: self.index.type_at(if shape::has_own_signature(entry) {
                entry.at()
            } else {
                described.first_declaration.at()
            }),
            declared_at: file.flatten().zip(line).and_then(|(file, line)| self.lines.files.source_line(file, line, 0)),
            is_external,
        });
        Ok(SubprogramId::new(self.subprograms.len() - 1))
    }
}
