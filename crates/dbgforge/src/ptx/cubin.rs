//! A cubin's line table, to which ptxas adds inlining.

use gimli::{DebugLine, DebugLineOffset, EndianSlice, LineInstruction, LineRow, LittleEndian, Reader};

use super::rows::{Place, Row, Table};
use super::sections::unescaped;
use crate::container::Binary;
use crate::model::*;
use crate::support::bytes::until_zero;

/// Its operands are the number of the row that makes the call, from 1, and the offset of the callee's name.
const SET_CALL: u8 = 0x90;

/// On an error, `table` keeps the rows before it.
pub fn read_lines(binary: &Binary, table: &mut Table) -> gimli::Result<()> {
    let [lines, strings] = ["line", "str"].map(|name| binary.dwarf_section(name).map_or(&[][..], |bytes| bytes));
    let section = DebugLine::new(lines, LittleEndian);
    let mut offset = 0;
    while offset < lines.len() {
        let mut program = section.program(DebugLineOffset(offset), 8, None, None)?;
        let header = program.header().clone();
        let first_file = table.paths.len() as u64;
        let text = |value: gimli::AttributeValue<EndianSlice<LittleEndian>>| match value {
            gimli::AttributeValue::String(bytes) => text_of(bytes.slice()),
            _ => Text::default(),
        };
        for (number, file) in (first_file + 1..).zip(header.file_names()) {
            table.paths.insert(
                number,
                path::join(&[
                    &unescaped(&file.directory(&header).map(text).unwrap_or_default()),
                    &unescaped(&text(file.path_name())),
                ]),
            );
        }
        let mut instructions = header.instructions();
        let mut state = LineRow::new(&header);
        let mut inlined = None;
        let mut first_row = table.rows.len();
        while let Some(instruction) = instructions.next_instruction(&header)? {
            if let LineInstruction::UnknownExtended(gimli::DwLne(SET_CALL), mut operands) = instruction {
                let call = operands.read_uleb128()? as usize;
                let name = operands.read_uleb128()? as usize;
                inlined = call.checked_sub(1).map(|call| {
                    (text_of(until_zero(strings.get(name..).unwrap_or_default())), first_row.saturating_add(call))
                });
            } else if state.execute(instruction, &mut program)? {
                let line = if state.end_sequence() { 0 } else { state.line().map_or(0, |line| line.get() as u32) };
                let column =
                    if let gimli::ColumnType::Column(column) = state.column() { column.get() as u32 } else { 0 };
                let place = Place { file: first_file.saturating_add(state.file_index()), line, column };
                let call = inlined.clone().filter(|it| it.1 < table.rows.len());
                if state.end_sequence() {
                    inlined = None;
                    first_row = table.rows.len();
                } else {
                    table.rows.push(Row { position: Position(state.address()), place, inlined: call });
                }
                state.reset(&header);
            }
        }
        offset += usize::from(header.format().initial_length_size()) + header.unit_length();
    }
    Ok(())
}
