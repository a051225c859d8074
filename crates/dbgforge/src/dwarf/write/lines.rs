//! A unit's line program: a sequence for each part of each function.

use gimli::constants::*;

use super::{Form, patch_length, relative_to};
use crate::container::NewSection;
use crate::model::*;
use crate::support::bytes::Put;

const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const FIRST_SPECIAL: u64 = OPERAND_COUNTS.len() as u64 + 1;

/// Files count from 1. Version 5 has the unit's own before them, and LLVM warns if it stands twice.
#[derive(Clone, Copy, Default)]
pub struct FileNumbers {
    own: Option<usize>,
}

impl FileNumbers {
    pub fn of(form: Form, unit: &Unit) -> Self {
        if form.version < 5 {
            return Self { own: None };
        }
        let own = unit.files.iter().position(|file| file.path == unit.name).or(unit.files.first().map(|_| 0));
        Self { own }
    }

    pub fn get(self, file: FileId) -> u64 {
        match self.own {
            Some(own) if own == file.index() => 0,
            Some(own) if own < file.index() => file.index() as u64,
            _ => file.index() as u64 + 1,
        }
    }
}

pub fn write(form: Form, unit: &Unit, numbers: FileNumbers, out: &mut NewSection) {
    let start = out.bytes.len();
    put_header(form, unit, numbers, &mut out.bytes);
    for function in &unit.functions {
        for part in function.ranges().iter().filter(|&part| clipped(&function.lines, part).next().is_some()) {
            out.bytes.u8(0).u8(1 + form.address_size() as u8).u8(DW_LNE_set_address.0);
            let first = SourceLine { file: FileId::new(0), line: 1, column: 0 };
            let mut sequence = Sequence {
                out: form.put_address(out, part.start),
                position: part.start,
                numbers,
                file: 1,
                at: first,
                is_statement: true,
            };
            sequence.add_part(function, part);
            sequence.out.u8(DW_LNS_advance_pc.0).uleb(part.end.since(sequence.position)).bytes(&[
                0,
                1,
                DW_LNE_end_sequence.0,
            ]);
        }
    }
    patch_length(&mut out.bytes, start);
}

fn put_header(form: Form, Unit { name, directory, files, .. }: &Unit, numbers: FileNumbers, out: &mut Vec<u8>) {
    out.u32(0).u16(form.version);
    if form.version >= 5 {
        out.u8(form.address_size() as u8).u8(0);
    }
    let start = out.len();
    out.u32(0).bytes(&[1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, FIRST_SPECIAL as u8]).bytes(&OPERAND_COUNTS);
    // An empty name would end the list.
    let name_of = |path| Some(relative_to(directory, path)).filter(|name| !name.is_empty()).unwrap_or("?");
    if form.version < 5 {
        files.iter().fold(out.u8(0), |out, file| out.c_string(name_of(&file.path)).bytes(&[0; 3])).u8(0);
        return patch_length(out, start);
    }

    let has_md5 = !files.is_empty() && files.iter().all(|file| file.md5.is_some());
    let has_text = form.embeds_source && files.iter().any(|file| file.text.is_some());
    let lone = File::new(name.clone(), None);
    let own = numbers.own.map_or(&lone, |own| &files[own]);
    let others = files.iter().enumerate().filter(|&(index, _)| Some(index) != numbers.own).map(|(_, file)| file);
    let mut columns = vec![(DW_LNCT_path, DW_FORM_string), (DW_LNCT_directory_index, DW_FORM_udata)];
    columns.extend(has_md5.then_some((DW_LNCT_MD5, DW_FORM_data16)));
    columns.extend(has_text.then_some((DW_LNCT_LLVM_source, DW_FORM_string)));
    let put_columns = |out: &mut Vec<u8>, columns: &[(DwLnct, DwForm)]| {
        columns.iter().fold(out.u8(columns.len() as u8), |out, (kind, form)| out.uleb(kind.0.into()).u8(form.0 as u8));
    };
    put_columns(out, &columns[..1]);
    out.u8(1).c_string(directory);
    put_columns(out, &columns);
    out.uleb(files.len().max(1) as u64);
    for file in [own].into_iter().chain(others) {
        out.c_string(name_of(&file.path)).u8(0);
        if has_md5 {
            out.extend(file.md5.iter().flatten());
        }
        if has_text {
            out.c_string(file.text.as_deref().filter(|text| !text.contains('\0')).unwrap_or_default());
        }
    }
    patch_length(out, start);
}

struct Sequence<'a> {
    out: &'a mut Vec<u8>,
    position: Position,
    numbers: FileNumbers,
    file: u64,
    at: SourceLine,
    is_statement: bool,
}

impl Sequence<'_> {
    /// Stops wherever a row or statement starts, a row ends, or the prologue does.
    fn add_part(&mut self, function: &Function, part: Range) {
        let mut rows = overlapping(&function.lines, part, |row| row.0);
        let mut statements = &function.statements[function.statements.partition_point(|it| it.0 < part.start)..];
        let mut position = part.start;
        while position < part.end {
            rows = from_position(rows, position, |row| row.0);
            let (end, line) = match rows.first() {
                Some(&(range, line)) if range.contains(position) => (range.end, line),
                next => (next.map_or(part.end, |row| row.0.start), SourceLine { line: 0, column: 0, ..self.at }),
            };
            if position == function.prologue_end && position > function.entry {
                self.out.u8(DW_LNS_set_prologue_end.0);
            }
            let here =
                statements.split_off(..statements.iter().take_while(|it| it.0 == position).count()).unwrap_or_default();
            here.iter().for_each(|&(_, at)| self.add_row(position, at, true));
            if here.last().is_none_or(|last| last.1 != line) {
                self.add_row(position, line, function.statements.is_empty() && line.line != 0);
            }
            let others = statements.first().map(|next| next.0).into_iter().chain([function.prologue_end]);
            position = others.filter(|&other| other > position).fold(end, Position::min);
        }
    }

    fn add_row(&mut self, position: Position, at: SourceLine, is_statement: bool) {
        let out = &mut *self.out;
        let file = self.numbers.get(at.file);
        if std::mem::replace(&mut self.file, file) != file {
            out.u8(DW_LNS_set_file.0).uleb(file);
        }
        if at.column != self.at.column {
            out.u8(DW_LNS_set_column.0).uleb(at.column.into());
        }
        if is_statement != self.is_statement {
            out.u8(DW_LNS_negate_stmt.0);
        }
        let mut lines = i64::from(at.line) - i64::from(self.at.line);
        let mut bytes = position.since(self.position);
        if !(LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&lines) {
            out.u8(DW_LNS_advance_line.0).sleb(std::mem::take(&mut lines));
        }
        let special = FIRST_SPECIAL + (lines - LINE_BASE) as u64;
        if bytes > (255 - special) / LINE_RANGE {
            out.u8(DW_LNS_advance_pc.0).uleb(std::mem::take(&mut bytes));
        }
        out.u8((special + bytes * LINE_RANGE) as u8);
        self.position = position;
        self.at = at;
        self.is_statement = is_statement;
    }
}
