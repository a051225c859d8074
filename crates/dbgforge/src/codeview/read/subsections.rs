//! The subsections that give a module's files and lines.

use hashbrown::{HashMap, HashSet};

use super::Context;
use super::faults::Faults;
use crate::Rule;
use crate::codeview::annotations;
use crate::codeview::constants::*;
use crate::model::{File, FileId, Position, Range, SourceLine, Text, make_disjoint, path};
use crate::support::bytes::until_zero;
use crate::support::fields::Fields;

/// The kind and contents of each subsection, or the offset of the one that is cut short.
pub fn split_subsections(bytes: &[u8]) -> Result<Vec<(u32, &[u8])>, usize> {
    let mut fields = Fields(bytes);
    let mut all = Vec::new();
    while !fields.is_empty() {
        let offset = bytes.len() - fields.0.len();
        all.push(fields.u32().zip(fields.counted(1)).ok_or(offset)?);
        fields.align_in(bytes);
    }
    Ok(all)
}

#[derive(Default)]
pub struct Tables {
    pub files: Vec<File>,
    /// By the offset of a file's entry among the checksums.
    file_ids: HashMap<u32, FileId>,
    /// The lines of procedures' own code; sorted and disjoint.
    pub lines: Vec<(Range, SourceLine)>,
    /// The file and line that each inlined function's sites count from, by its id.
    pub inlinees: HashMap<u32, (u32, u32)>,
    /// Where the subsections of lines start. Procedures that were folded have one each.
    starts: HashSet<Position>,
}

impl Tables {
    pub fn read(all: &[(u32, &[u8])], strings: &[u8], context: &Context, faults: &mut Faults) -> Option<Self> {
        let of_kind = |kind| all.iter().filter(move |part| part.0 == kind).map(|part| part.1);
        let mut tables = Self::default();
        of_kind(DEBUG_S_FILECHKSMS).take(1).try_for_each(|files| tables.read_files(files, strings, faults))?;
        if of_kind(DEBUG_S_FILECHKSMS).count() > 1 {
            faults.in_module(Rule::FileChecksums, "it has more than one list of files");
        }
        of_kind(DEBUG_S_LINES).try_for_each(|lines| tables.read_lines(Fields(lines), context, faults))?;
        make_disjoint(&mut tables.lines);
        of_kind(DEBUG_S_INLINEELINES).try_for_each(|inlinees| tables.read_inlinees(Fields(inlinees)))?;
        Some(tables)
    }

    fn read_files(&mut self, bytes: &[u8], strings: &[u8], faults: &mut Faults) -> Option<()> {
        const MD5: u8 = 1;
        const MAX_PATH_LENGTH: usize = 1 << 15;
        let mut fields = Fields(bytes);
        let mut by_name = HashMap::new();
        while !fields.is_empty() {
            let entry = (bytes.len() - fields.0.len()) as u32;
            let name = fields.u32()?;
            let length = fields.u8()?;
            let kind = fields.u8()?;
            let checksum = fields.bytes(length.into())?;
            let md5 = if kind == MD5 { checksum.try_into().ok() } else { None };
            fields.align_in(bytes);
            let id = *by_name.entry(name).or_insert_with(|| {
                let text = strings.get(name as usize..).unwrap_or_else(|| {
                    faults.in_module(
                        Rule::FileChecksums,
                        format_args!("a file's name is at {name:#x}, past the strings"),
                    );
                    &[]
                });
                let text = Text::from_utf8_lossy(until_zero(&text[..text.len().min(MAX_PATH_LENGTH)]));
                let is_resolved = path::is_resolved_windows(&text);
                if !is_resolved
                    && (!path::is_absolute(&text) || text.split(path::is_separator).any(|part| part == ".."))
                {
                    faults.report.find(
                        Rule::SourcePath,
                        format_args!("file {text}"),
                        "its path is relative, or has `..`",
                    );
                }
                self.files.push(File::new(if is_resolved { text } else { path::join(&[&text]) }, md5));
                FileId::new(self.files.len() - 1)
            });
            self.file_ids.insert(entry, id);
        }
        Some(())
    }

    /// `None` for code that has no line.
    pub fn source_line(&self, file: u32, line: u32, column: u32, faults: &mut Faults) -> Option<SourceLine> {
        const STEPPING_MARKS: [u32; 2] = [0xfeefee, 0xf00f00];
        let Some(&file) = self.file_ids.get(&file) else {
            faults
                .in_module(Rule::FileChecksums, format_args!("line {line} is of the file at {file:#x}, where none is"));
            return None;
        };
        (line != 0 && !STEPPING_MARKS.contains(&line)).then_some(SourceLine { file, line, column })
    }

    fn read_lines(&mut self, mut fields: Fields, context: &Context, faults: &mut Faults) -> Option<()> {
        let start = context.position(&mut fields)?;
        let has_columns = fields.u16()? & 1 != 0;
        let size = fields.u32()?;
        let Some(start) = start.filter(|&start| size > 0 && self.starts.insert(start)) else { return Some(()) };
        let mut rows: Vec<(Position, Option<SourceLine>)> = Vec::new();
        while !fields.is_empty() {
            let file = fields.u32()?;
            let count = fields.u32()? as usize;
            let mut lines = Fields(fields.skip(4)?.bytes(count.checked_mul(8)?)?);
            let mut columns = Fields(fields.bytes(if has_columns { 4 * count } else { 0 })?);
            while let Some((offset, line)) = lines.u32().zip(lines.u32()) {
                let column = columns.u32().unwrap_or(0) & 0xffff;
                rows.push((
                    start.plus(offset.min(size).into()),
                    self.source_line(file, line & 0xff_ffff, column, faults),
                ));
            }
        }
        rows.sort_by_key(|row| row.0);
        rows.push((start.plus(size.into()), None));
        self.lines.extend(rows.windows(2).filter_map(|pair| Some((Range::new(pair[0].0, pair[1].0), pair[0].1?))));
        Some(())
    }

    fn read_inlinees(&mut self, mut fields: Fields) -> Option<()> {
        let has_more_files = fields.u32()? == 1;
        while !fields.is_empty() {
            self.inlinees.entry(fields.u32()?).or_insert((fields.u32()?, fields.u32()?));
            if has_more_files {
                fields.counted(4)?;
            }
        }
        Some(())
    }

    /// The ranges and lines that an inline site's annotations give. Code counts from the procedure's start.
    pub fn annotated(
        &self,
        program: Fields,
        procedure: Position,
        first_line: Option<(u32, u32)>,
        faults: &mut Faults,
    ) -> Option<Vec<(Range, Option<SourceLine>)>> {
        let (file, line) = first_line.unwrap_or_default();
        let with_line = |row: annotations::Row| {
            (row.code, first_line.and_then(|_| self.source_line(row.file, row.line, 0, faults)))
        };
        let mut rows: Vec<_> = annotations::rows(program, procedure, file, line)?.into_iter().map(with_line).collect();
        make_disjoint(&mut rows);
        Some(rows)
    }
}
