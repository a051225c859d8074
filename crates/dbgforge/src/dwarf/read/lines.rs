//! A unit's line table, cut up for its functions.

use std::sync::Arc;

use bstr::ByteSlice;

use super::cursor::Result;
use super::line_program::{FileTable, LineProgram, Row};
use super::units::Unit;
use crate::model::{File, FileId, Layout, Position, Range, RangeSet, SourceLine, path};
use crate::program::Needs;

/// The code that each sequence of the unit's line table covers.
pub fn sequence_ranges(unit: &Unit, layout: &Layout) -> Result<Vec<Range>> {
    let mut ranges = Vec::new();
    let mut start = None;
    let Some(program) = LineProgram::of(unit)? else { return Ok(ranges) };
    program.run(|row| {
        let first = *start.get_or_insert(row.address);
        if row.ends_sequence {
            ranges.extend(layout.code_between(first, row.address));
            start = None;
        }
    })?;
    Ok(ranges)
}

struct Sequence {
    range: Range,
    rows: std::ops::Range<usize>,
}

/// The unit's files. Only those that something refers to reach the model.
#[derive(Default)]
pub struct Files<'a> {
    directory: &'a str,
    table: FileTable<'a>,
    pub has_columns: bool,
    has_text: bool,
    ids: Vec<Option<FileId>>,
    pub used: Vec<File>,
}

impl Files<'_> {
    #[inline]
    pub fn source_line(&mut self, file: u64, line: u64, column: u64) -> Option<SourceLine> {
        let line = u32::try_from(line).ok().filter(|&line| line != 0)?;
        let index = usize::try_from(file).ok()?;
        let file = (*self.ids.get(index)?).or_else(|| self.add(index))?;
        Some(SourceLine { file, line, column: if self.has_columns { column as u32 } else { 0 } })
    }

    fn add(&mut self, index: usize) -> Option<FileId> {
        let entry = Some(self.table.files[index]).filter(|entry| !entry.name.is_empty())?;
        let directory =
            self.table.directories.get(entry.directory as usize).map_or(&[][..], |directory| directory.name);
        let [directory, name] = [directory, entry.name].map(<[u8]>::to_str_lossy);
        // Directory 0 is the unit's own, and must not be appended to itself when it is relative.
        let outer = if directory == self.directory { "" } else { self.directory };
        let text = (self.has_text && !entry.source.is_empty()).then(|| entry.source.to_str_lossy().into());
        self.used.push(File { path: path::join(&[outer, &directory, &name]), md5: entry.md5, text });
        self.ids[index] = Some(FileId::new(self.used.len() - 1));
        self.ids[index]
    }
}

/// What running a unit's line program gives.
#[derive(Default)]
pub struct Rows {
    rows: Vec<Row>,
    /// Sorted by start.
    sequences: Vec<Sequence>,
}

#[derive(Default)]
pub struct LineTable<'a> {
    pub files: Files<'a>,
    base: u64,
    rows: Arc<Rows>,
    has_statements: bool,
}

/// What the line table says of one function.
#[derive(Default)]
pub struct FunctionLines {
    pub lines: Vec<(Range, SourceLine)>,
    /// The code that runs before the parameters are in their slots.
    pub prologue: Range,
    pub statements: Vec<(Position, SourceLine)>,
    /// The prologue, and the epilogues after their first instruction.
    pub frameless: RangeSet,
}

impl Rows {
    pub fn read(unit: &Unit, layout: &Layout, needs: Needs) -> Result<Self> {
        let Some(program) = LineProgram::of(unit)? else { return Ok(Self::default()) };
        let mut rows = Vec::<Row>::with_capacity(program.size() / 4);
        let mut sequences = Vec::new();
        let mut first = 0;
        program.run(|row| {
            // Binary search needs addresses that never fall.
            match &mut rows[first..] {
                [.., last] if last.address > row.address => {}
                // GCC writes many rows without code. The first two at an address tell where a prologue ends.
                [.., same, _, last] if same.address == row.address && !needs.columns => {
                    *last = Row { ends_prologue: last.ends_prologue || row.ends_prologue, ..*row }
                }
                _ => rows.push(*row),
            }
            if row.ends_sequence {
                match layout.code_between(rows[first].address, rows[rows.len() - 1].address) {
                    Some(range) if !range.is_empty() => sequences.push(Sequence { range, rows: first..rows.len() }),
                    _ => rows.truncate(first),
                }
                first = rows.len();
            }
        })?;
        sequences.sort_by_key(|sequence| sequence.range.start);
        Ok(Self { rows, sequences })
    }

    /// The first sequence with code in `range`. Functions that the linker folded have one each at
    /// the same address; the one that starts nearest to `declared_line` is taken as the function's.
    fn sequence_in(&self, range: Range, declared_line: u32) -> Option<&Sequence> {
        const MAX_RIVALS: usize = 64;
        let after = self.sequences.partition_point(|sequence| sequence.range.start <= range.start);
        let rivals = self.sequences[..after]
            .iter()
            .rev()
            .take(MAX_RIVALS)
            .take_while(|sequence| sequence.range.contains(range.start));
        let distance =
            |sequence: &&Sequence| (self.rows[sequence.rows.start].line.abs_diff(declared_line), sequence.rows.start);
        rivals.min_by_key(distance).or_else(|| self.sequences.get(after).filter(|next| next.range.start < range.end))
    }
}

impl<'a> LineTable<'a> {
    pub fn new(unit: &'a Unit<'a>, rows: Arc<Rows>, layout: &Layout, needs: Needs) -> Result<Self> {
        let Some(program) = LineProgram::of(unit)? else { return Ok(Self::default()) };
        let table = program.file_table()?;
        let files = Files {
            directory: &unit.directory,
            has_columns: needs.columns,
            has_text: needs.source_text,
            ids: vec![None; table.files.len()],
            table,
            used: Vec::new(),
        };
        Ok(Self { files, base: layout.base, rows, has_statements: needs.columns })
    }

    pub fn of_function(&mut self, ranges: &RangeSet, entry: Position, declared_line: u32) -> FunctionLines {
        let mut result = FunctionLines::default();
        let mut frameless = Vec::new();
        let base = self.base;
        let position = |row: &Row| Position(row.address - base);
        for mut rest in ranges.iter() {
            while let Some(sequence) =
                Some(rest).filter(|rest| !rest.is_empty()).and_then(|rest| self.rows.sequence_in(rest, declared_line))
            {
                let rows = &self.rows.rows[sequence.rows.clone()];
                let end = sequence.range.end;
                let first = rows.partition_point(|row| position(row) < rest.start);
                let count = rows[first..].iter().take_while(|row| position(row) < rest.end).count();
                if rest.start == entry {
                    result.prologue =
                        Range::new(entry, prologue_end(&rows[first..first + count]).map_or(entry, position));
                }
                result.lines.reserve(count);
                for pair in rows[first.saturating_sub(1)..rows.len().min(first + count + 1)].windows(2) {
                    let Some(range) = Range::new(position(&pair[0]), position(&pair[1])).intersect(rest) else {
                        continue;
                    };
                    if pair[0].begins_epilogue {
                        frameless.push(Range::new(range.start.plus(1), range.end));
                    }
                    let Some(line) =
                        self.files.source_line(pair[0].file.into(), pair[0].line.into(), pair[0].column.into())
                    else {
                        continue;
                    };
                    match result.lines.last_mut() {
                        Some((last, same)) if *same == line && last.end == range.start => last.end = range.end,
                        _ => result.lines.push((range, line)),
                    }
                }
                if self.has_statements {
                    let starts = rows[first..first + count].iter().filter(|row| row.is_statement && !row.ends_sequence);
                    let place = |row: &Row| {
                        Some((
                            position(row),
                            self.files.source_line(row.file.into(), row.line.into(), row.column.into())?,
                        ))
                    };
                    result.statements.extend(starts.filter_map(place));
                }
                rest.start = end;
            }
        }
        result.statements.dedup();
        if self.has_statements
            && result.statements.iter().copied().eq(result.lines.iter().map(|&(range, line)| (range.start, line)))
        {
            result.statements.clear();
        }
        result.frameless = frameless.into_iter().chain([result.prologue]).collect();
        result
    }
}

/// GCC marks no prologue's end; its second row starts the body.
fn prologue_end(rows: &[Row]) -> Option<&Row> {
    rows.iter().find(|row| row.ends_prologue).or(rows.get(1))
}
