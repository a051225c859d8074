//! What ptxas adds to DWARF: inlining in the line table, and a map from PTX's registers to the machine's.

use gimli::{DebugLine, DebugLineOffset, EndianSlice, LineInstruction, LineRow, LittleEndian, Reader};
use hashbrown::HashMap;

use super::rows::{Place, Row, Table};
use super::sections::unescaped;
use crate::container::Binary;
use crate::model::*;
use crate::program::Collected;
use crate::support::bytes::until_zero;
use crate::support::fields::Fields;
use crate::target::{Architecture, Register};
use crate::{Omission, Report};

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

/// Where each four bytes of a PTX register are, over offsets into a function.
type Stays = HashMap<Register, Vec<(u32, Range, Register)>>;

fn read_registers(section: &[u8]) -> Option<HashMap<Text, Stays>> {
    const GENERAL: u32 = 5;
    /// A stay starts at the instruction that writes the register, so the value is there from the next.
    const INSTRUCTION_SIZE: u64 = 16;
    let mut fields = Fields(section);
    let mut functions = HashMap::<Text, Stays>::new();
    while !fields.is_empty() {
        let stays = functions.entry(fields.text()?).or_default();
        for _ in 0..fields.u32()? {
            let part = fields.u32()?;
            let name = fields.text()?;
            let place = fields.u32()?;
            let start = fields.u32()?;
            let end = fields.u32()?;
            if place >> 24 == GENERAL
                && part < 8
                && let Some(register) = Architecture::Ptx.register_named(&name)
            {
                let range = Range::new(Position(u64::from(start) + INSTRUCTION_SIZE), Position(end.into()));
                stays.entry(register).or_default().push((part, range, Register((place & 0xff).into())));
            }
        }
    }
    Some(functions)
}

/// The locations of a value of `size` bytes over `window`, given those of its parts.
fn locations(stays: &[(u32, Range, Register)], window: Range, entry: Position, size: u64) -> Vec<(Range, Location)> {
    let stays_of = |part: u32| {
        let placed = stays.iter().filter(|stay| stay.0 == part).filter_map(|&(_, range, register)| {
            Some((Range::new(entry.plus(range.start.0), entry.plus(range.end.0)).intersect(window)?, register))
        });
        let mut placed = placed.collect();
        make_disjoint(&mut placed);
        placed
    };
    let parts: Vec<Vec<_>> = (0..size.div_ceil(4).clamp(1, 8) as u32).map(stays_of).collect();
    let mut cuts: Vec<_> = parts.iter().flatten().flat_map(|(range, _)| [range.start, range.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let locate = |pair: &[Position]| {
        let range = Range::new(pair[0], pair[1]);
        let piece = |(offset, part): (u32, &Vec<_>)| {
            Some(Piece {
                offset,
                size: 4.min(size as u32 - offset),
                location: Location::Register(*clipped(part, range).next()?.1),
            })
        };
        let mut pieces = (0..).step_by(4).zip(&parts).map(piece).collect::<Option<Vec<_>>>()?;
        Some((range, if pieces.len() == 1 { pieces.pop()?.location } else { Location::Pieces(pieces.into()) }))
    };
    cuts.windows(2).filter_map(locate).collect()
}

/// Moves each variable from PTX's registers into the machine's.
pub fn map_registers(binary: &Binary, Collected { symbols, types, units, .. }: &mut Collected, report: &mut Report) {
    let functions = binary.dwarf_section("nv_registers").map(|section| read_registers(section));
    if functions.as_ref().is_some_and(Option::is_none) {
        report.lose("the map of registers", ".nv_debug_info_reg_sass", "it is cut short");
    }
    let functions = functions.flatten().unwrap_or_default();
    let none = Stays::new();
    let is_virtual = |location: &Location| location.register().is_some_and(|register| register.0 > 0xff);
    for Function { entry, scopes, .. } in units.iter_mut().flat_map(|unit| &mut unit.functions) {
        let own = overlapping(symbols, Range::byte(*entry), |symbol| Range::byte(symbol.position));
        let stays = own.iter().find_map(|symbol| functions.get(&symbol.linkage_name)).unwrap_or(&none);
        for variable in scopes.iter_mut().flat_map(|scope| &mut scope.variables) {
            let size = types.size(variable.ty).filter(|size| (1..=32).contains(size));
            let map = |(range, location): (Range, Location)| match (&location, size) {
                (Location::Register(register), Some(size)) => {
                    locations(stays.get(register).map_or(&[], |it| it), range, *entry, size)
                }
                _ if location.parts().any(is_virtual) => {
                    report.omit(Omission::UnknownRegister);
                    Vec::new()
                }
                _ => vec![(range, location)],
            };
            variable.locations = std::mem::take(&mut variable.locations).into_iter().flat_map(map).collect();
            join_equal_neighbours(&mut variable.locations);
        }
    }
}
