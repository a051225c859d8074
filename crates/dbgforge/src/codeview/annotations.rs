//! The binary annotations of `S_INLINESITE`: a program that gives an inlined call's code and lines.

use crate::model::{Position, Range};
use crate::support::bytes::Put;
use crate::support::fields::Fields;

pub const BA_OP_CODE_OFFSET: u8 = 1;
pub const BA_OP_CHANGE_CODE_OFFSET: u8 = 3;
pub const BA_OP_CHANGE_CODE_LENGTH: u8 = 4;
pub const BA_OP_CHANGE_FILE: u8 = 5;
pub const BA_OP_CHANGE_LINE_OFFSET: u8 = 6;
pub const BA_OP_CHANGE_CODE_OFFSET_AND_LINE_OFFSET: u8 = 11;
pub const BA_OP_CHANGE_CODE_LENGTH_AND_CODE_OFFSET: u8 = 12;

pub fn put(out: &mut Vec<u8>, operation: u8, operand: u32) {
    out.u8(operation);
    match operand {
        0..0x80 => out.u8(operand as u8),
        0x80..0x4000 => out.bytes(&(operand as u16 | 0x8000).to_be_bytes()),
        _ => out.bytes(&(operand | 0xc000_0000).to_be_bytes()),
    };
}

/// The sign is in the lowest bit.
pub fn line_offset(from: u32, to: u32) -> u32 {
    to.abs_diff(from) << 1 | u32::from(to < from)
}

fn moved(line: u32, offset: u32) -> u32 {
    if offset & 1 == 0 { line.wrapping_add(offset >> 1) } else { line.wrapping_sub(offset >> 1) }
}

fn compressed(fields: &mut Fields) -> Option<u32> {
    let first = fields.u8()?;
    let (high, more) = match first {
        ..0x80 => (first, 0),
        0x80..0xc0 => (first & 0x3f, 1),
        _ => (first & 0x1f, 3),
    };
    Some(fields.bytes(more)?.iter().fold(high.into(), |value, &byte| value << 8 | u32::from(byte)))
}

#[derive(Debug, PartialEq)]
pub struct Row {
    pub code: Range,
    /// An offset into the file checksums.
    pub file: u32,
    pub line: u32,
}

/// Code counts from the procedure's start, and lines from the inlinee's first. `None` if an operand is cut short.
pub fn rows(mut annotations: Fields, procedure: Position, mut file: u32, mut line: u32) -> Option<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    let mut position = procedure;
    // Whether the last row has no length yet, and so reaches to the next.
    let mut is_open = false;
    while let Some(operation @ 1..) = annotations.u8() {
        let operand = compressed(&mut annotations)?;
        let (advance, length) = match operation {
            BA_OP_CHANGE_CODE_OFFSET => (operand, None),
            BA_OP_CHANGE_CODE_OFFSET_AND_LINE_OFFSET => {
                line = moved(line, operand >> 4);
                (operand & 0xf, None)
            }
            BA_OP_CHANGE_CODE_LENGTH_AND_CODE_OFFSET => (compressed(&mut annotations)?, Some(operand)),
            _ => {
                match operation {
                    BA_OP_CODE_OFFSET => position = procedure.plus(operand.into()),
                    BA_OP_CHANGE_CODE_LENGTH => position = position.plus(operand.into()),
                    BA_OP_CHANGE_FILE => file = operand,
                    BA_OP_CHANGE_LINE_OFFSET => line = moved(line, operand),
                    _ => {}
                }
                if operation == BA_OP_CHANGE_CODE_LENGTH && is_open {
                    rows.last_mut()?.code.end = position;
                    is_open = false;
                }
                continue;
            }
        };
        position = position.plus(advance.into());
        if is_open {
            rows.last_mut()?.code.end = position;
        }
        is_open = length.is_none();
        rows.push(Row { code: Range::new(position, position.plus(length.unwrap_or(0).into())), file, line });
    }
    Some(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(bytes: &[u8]) -> Option<Vec<(u64, u64, u32, u32)>> {
        let rows = rows(Fields(bytes), Position(0x1000), 0, 10)?;
        Some(rows.iter().map(|row| (row.code.start.0 - 0x1000, row.code.end.0 - 0x1000, row.file, row.line)).collect())
    }

    #[test]
    fn a_row_reaches_to_the_next_or_has_a_length() {
        // Line +1 at 4; line -2 at 7, for 5 bytes; then in another file at 0x10c, for 2 bytes; then padding.
        let bytes = [11, 0x24, 11, 0x53, 4, 5, 5, 0x18, 12, 2, 0x81, 0x00, 0, 0];
        assert_eq!(decoded(&bytes).unwrap(), [(4, 7, 0, 11), (7, 12, 0, 9), (0x10c, 0x10e, 0x18, 9)]);
        assert_eq!(decoded(&[3, 0x81]), None);
    }

    #[test]
    fn operands_take_one_two_or_four_bytes() {
        for (operand, size) in [(0, 1), (0x7f, 1), (0x80, 2), (0x3fff, 2), (0x4000, 4), (0x1fff_ffff, 4)] {
            let mut bytes = Vec::new();
            put(&mut bytes, BA_OP_CHANGE_FILE, operand);
            assert_eq!((bytes.len() - 1, compressed(&mut Fields(&bytes[1..]))), (size, Some(operand)));
        }
        for (from, to) in [(10, 10), (10, 500_000), (500_000, 1)] {
            assert_eq!(moved(from, line_offset(from, to)), to);
        }
    }
}
