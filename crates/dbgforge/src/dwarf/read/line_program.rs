//! Line programs: their headers, and the machine that runs them.

use gimli::constants::*;

use super::abbrev::{Encoding, Extent};
use super::cursor::{Cursor, Result};
use super::entry::Value;
use super::units::Unit;

#[derive(Clone, Copy)]
pub struct Row {
    pub address: u64,
    pub file: u32,
    /// Zero for code that belongs to no line.
    pub line: u32,
    pub column: u32,
    pub is_statement: bool,
    pub ends_prologue: bool,
    pub begins_epilogue: bool,
    pub ends_sequence: bool,
}

#[derive(Clone, Copy, Default)]
pub struct FileEntry<'a> {
    pub name: &'a [u8],
    pub directory: u64,
    pub md5: Option<[u8; 16]>,
    pub source: &'a [u8],
}

/// Both lists are numbered as rows and entries number them, so before DWARF 5 each starts with a blank.
#[derive(Default)]
pub struct FileTable<'a> {
    pub directories: Vec<FileEntry<'a>>,
    pub files: Vec<FileEntry<'a>>,
}

pub struct LineProgram<'a> {
    unit: &'a Unit<'a>,
    encoding: Encoding,
    instruction_size: u8,
    starts_with_statement: bool,
    line_base: i8,
    line_range: u8,
    /// For each standard opcode from 1, how many operands it has.
    operand_counts: &'a [u8],
    tables: Cursor<'a>,
    code: Cursor<'a>,
}

impl<'a> LineProgram<'a> {
    pub fn of(unit: &'a Unit<'a>) -> Result<Option<Self>> {
        let Some(offset) = unit.linked.lines else { return Ok(None) };
        let (mut code, offset_size) = Cursor::new(".debug_line", &unit.linked.sections.line, offset).unit()?;
        let version = code.sized(2)?;
        if !(2..=5).contains(&version) {
            return Err(code.damage(format_args!("line table version {version} is unknown")));
        }
        code.bytes(if version >= 5 { 2 } else { 0 })?;
        let header_length = code.sized(offset_size)?;
        let mut header = code.split(header_length)?;
        let instruction_size = header.u8()?;
        header.bytes((version >= 4).into())?;
        let starts_with_statement = header.u8()? != 0;
        let line_base = header.u8()? as i8;
        let line_range = header.u8()?;
        let opcode_base = header.u8()?;
        if line_range == 0 || opcode_base == 0 {
            return Err(header.damage("a line table's range or first special opcode is zero"));
        }
        let operand_counts = header.bytes(u64::from(opcode_base) - 1)?;
        let encoding = Encoding { version: version as u8, offset_size, ..unit.encoding };
        Ok(Some(Self {
            unit,
            encoding,
            instruction_size,
            starts_with_statement,
            line_base,
            line_range,
            operand_counts,
            tables: header,
            code,
        }))
    }

    /// In bytes, without the header.
    pub fn size(&self) -> usize {
        self.code.rest().len()
    }

    pub fn file_table(&self) -> Result<FileTable<'a>> {
        let mut cursor = self.tables;
        if self.encoding.version >= 5 {
            return Ok(FileTable {
                directories: self.described_list(&mut cursor)?,
                files: self.described_list(&mut cursor)?,
            });
        }
        let mut table = FileTable { directories: vec![FileEntry::default()], files: vec![FileEntry::default()] };
        while let name @ [_, ..] = cursor.string()? {
            table.directories.push(FileEntry { name, ..FileEntry::default() });
        }
        while let name @ [_, ..] = cursor.string()? {
            let directory = cursor.uleb()?;
            let _time = cursor.uleb()?;
            let _size = cursor.uleb()?;
            table.files.push(FileEntry { name, directory, ..FileEntry::default() });
        }
        Ok(table)
    }

    fn described_list(&self, cursor: &mut Cursor<'a>) -> Result<Vec<FileEntry<'a>>> {
        let mut columns = Vec::new();
        for _ in 0..cursor.u8()? {
            columns.push((DwLnct(cursor.uleb()? as u16), Extent::indirect(cursor, self.encoding)?));
        }
        let count = cursor.uleb()?;
        if count > cursor.rest().len() as u64 {
            return Err(cursor.damage("a line table lists more files than it has room for"));
        }
        let read_entry = |_| {
            let mut entry = FileEntry::default();
            for &(content, (form, extent)) in &columns {
                match (content, Value::read(form, extent, cursor)?) {
                    (DW_LNCT_path | DW_LNCT_LLVM_source, value) => {
                        *if content == DW_LNCT_path { &mut entry.name } else { &mut entry.source } = match value {
                            Value::LineStringOffset(offset) => {
                                Cursor::new(".debug_line_str", &self.unit.linked.sections.line_str, offset).string()?
                            }
                            value => self.unit.string(value).unwrap_or_default(),
                        };
                    }
                    (DW_LNCT_directory_index, value) => entry.directory = value.number().unwrap_or(0),
                    (DW_LNCT_MD5, Value::Block(hash)) => {
                        entry.md5 = hash.try_into().ok().filter(|hash| hash != &[0; 16])
                    }
                    _ => {}
                }
            }
            Ok(entry)
        };
        (0..count).map(read_entry).collect()
    }

    #[inline]
    pub fn run(&self, mut emit: impl FnMut(&Row)) -> Result<()> {
        let start = Row {
            address: 0,
            file: 1,
            line: 1,
            column: 0,
            is_statement: self.starts_with_statement,
            ends_prologue: false,
            begins_epilogue: false,
            ends_sequence: false,
        };
        let opcode_base = self.operand_counts.len() as u8 + 1;
        let specials: [(u16, i16); 256] = std::array::from_fn(|opcode| {
            let adjusted = (opcode as u8).saturating_sub(opcode_base);
            let bytes = u16::from(adjusted / self.line_range) * u16::from(self.instruction_size);
            (bytes, i16::from(self.line_base) + i16::from(adjusted % self.line_range))
        });
        let mut cursor = self.code;
        let mut row = start;
        let mut emit = |row: &mut Row| {
            emit(row);
            row.ends_prologue = false;
            row.begins_epilogue = false;
        };
        while !cursor.is_at_end() {
            let opcode = cursor.u8()?;
            if opcode >= opcode_base {
                let (bytes, lines) = specials[usize::from(opcode)];
                row.address = row.address.saturating_add(bytes.into());
                row.line = row.line.wrapping_add_signed(lines.into());
                emit(&mut row);
                continue;
            }
            match DwLns(opcode) {
                DwLns(0) => {
                    let length = cursor.uleb()?;
                    // Zeros may pad a program's end. Before that, they stand where rows were lost.
                    if length == 0 {
                        if cursor.rest().iter().all(|&byte| byte == 0) {
                            break;
                        }
                        return Err(cursor.damage("an extended opcode has no length"));
                    }
                    let mut operands = cursor.split(length)?;
                    match operands.rest().first().copied().map(DwLne) {
                        Some(DW_LNE_end_sequence) => {
                            row.ends_sequence = true;
                            emit(&mut row);
                            row = start;
                        }
                        Some(DW_LNE_set_address) => {
                            row.address = operands.u8().and(operands.sized((length - 1).min(8) as u8))?
                        }
                        _ => {}
                    }
                }
                DW_LNS_copy => emit(&mut row),
                DW_LNS_advance_pc => {
                    row.address =
                        row.address.saturating_add(cursor.uleb()?.saturating_mul(self.instruction_size.into()));
                }
                DW_LNS_advance_line => row.line = row.line.wrapping_add(cursor.sleb()? as u32),
                DW_LNS_set_file => row.file = cursor.uleb()? as u32,
                DW_LNS_set_column => row.column = cursor.uleb()? as u32,
                DW_LNS_const_add_pc => row.address = row.address.saturating_add(specials[255].0.into()),
                DW_LNS_fixed_advance_pc => row.address = row.address.saturating_add(cursor.sized(2)?),
                DW_LNS_negate_stmt => row.is_statement = !row.is_statement,
                DW_LNS_set_prologue_end => row.ends_prologue = true,
                DW_LNS_set_epilogue_begin => row.begins_epilogue = true,
                _ => (0..self.operand_counts[usize::from(opcode) - 1]).try_for_each(|_| cursor.uleb().map(drop))?,
            }
        }
        Ok(())
    }
}
