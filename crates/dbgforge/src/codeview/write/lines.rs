//! Lines: a procedure's table, and an inline site's annotations.

use super::module::{Inlinee, ModuleWriter};
use crate::codeview::annotations::{self, *};
use crate::codeview::constants::*;
use crate::model::{FileId, Position, Range, SourceLine};
use crate::support::bytes::Put;

/// Lines have 24 bits, and two values above this one are marks for stepping.
pub const MAX_LINE: u32 = 0xf00eff;

/// Adds a range of code to `lines`. Rows that repeat a line would make a step stand still.
pub fn extend(lines: &mut Vec<(Range, SourceLine)>, range: Range, line: SourceLine) {
    match lines.last_mut() {
        Some((last, same)) if same.is_on_line_of(line) && last.end == range.start => last.end = range.end,
        _ => lines.push((range, line)),
    }
}

/// Adds code that has no line. Line 0 ends the row before, which readers would otherwise stretch over it.
pub fn extend_without_line(lines: &mut Vec<(Range, SourceLine)>, range: Range, file: FileId) {
    if !range.is_empty() {
        extend(lines, range, SourceLine { file, line: 0, column: 0 });
    }
}

/// Writes the one subsection of a procedure, with a block for each run of a file. Sentry and pdb-addr2line read no
/// second one, and give a procedure without any the lines of the one before it. `lines` cover `code`, or are empty.
pub fn write_table(writer: &mut ModuleWriter, code: Range, lines: &[(Range, SourceLine)]) {
    const STATEMENT: u32 = 1 << 31;
    if lines.is_empty() && writer.context.is_object() {
        return;
    }
    let address = writer.context.address(code.start);
    let ModuleWriter { out, file_offsets, .. } = writer;
    out.add_subsection(DEBUG_S_LINES, |module| {
        let out = address.put(&mut module.subsections).u16(0).u32(code.len() as u32);
        for run in lines.chunk_by(|a, b| file_offsets[a.1.file.index()] == file_offsets[b.1.file.index()]) {
            out.u32(file_offsets[run[0].1.file.index()]).u32(run.len() as u32).u32(12 + 8 * run.len() as u32);
            for (range, line) in run {
                out.u32(range.start.since(code.start) as u32).u32(line.line | STATEMENT);
            }
        }
    });
}

/// The most that one row of annotations takes.
pub const MAX_ANNOTATION_BYTES: usize = 20;

/// Annotations count code from the procedure's start, and lines from the inlinee's first.
pub fn put_annotations(
    writer: &mut ModuleWriter,
    lines: &[(Range, SourceLine)],
    procedure: Position,
    inlinee: Inlinee,
    out: &mut Vec<u8>,
) {
    let mut position = procedure;
    let mut current = inlinee.first_line;
    let mut put = |operation, operand| annotations::put(out, operation, operand);
    for (index, &(range, line)) in lines.iter().enumerate() {
        if writer.file_offset(line.file) != current.0 {
            put(BA_OP_CHANGE_FILE, writer.change_file(inlinee, line.file));
        }
        let lines_moved = annotations::line_offset(current.1, line.line);
        let bytes_moved = range.start.since(position) as u32;
        if lines_moved < 8 && bytes_moved < 16 {
            put(BA_OP_CHANGE_CODE_OFFSET_AND_LINE_OFFSET, lines_moved << 4 | bytes_moved);
        } else {
            // llvm-symbolizer needs a line for the first row, even if it is the inlinee's own.
            if lines_moved != 0 || index == 0 {
                put(BA_OP_CHANGE_LINE_OFFSET, lines_moved);
            }
            put(BA_OP_CHANGE_CODE_OFFSET, bytes_moved);
        }
        position = range.start;
        current = (writer.file_offset(line.file), line.line);
        if lines.get(index + 1).is_none_or(|next| next.0.start != range.end) {
            put(BA_OP_CHANGE_CODE_LENGTH, range.len() as u32);
            position = range.end;
        }
    }
}
