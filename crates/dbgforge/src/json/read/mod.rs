//! Reads the model from JSON. All units are checked once, and after that parsed again on demand.

mod calls;
mod code;
mod types;
mod unit;
mod values;

use std::borrow::Cow;
use std::mem::take;

use bytes::Bytes;
use hashbrown::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use self::types::Types;
use self::values::Symbols;
use super::schema::{self, Document, VERSION};
use crate::Report;
use crate::error::Fault;
use crate::model::*;
use crate::program::{Collected, Needs, Program, Source};
use crate::unwind::{Frames, MachineCode};

/// What is wrong, behind the names of the things that it lies in.
type Result<T> = std::result::Result<T, String>;

fn within<T>(noun: &str, name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|cause| format!("{noun} {name}: {cause}"))
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn is_json(file: &[u8]) -> bool {
    file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file).trim_ascii_start().starts_with(b"{")
}

pub struct Placed<'a> {
    pub sections: &'a [Section],
    pub symbols: &'a [Symbol],
    /// With the symbols.
    pub labels: &'a HashMap<Text, Position>,
}

pub struct Reader {
    /// Whether the file places its symbols.
    pub has_program: bool,
    pub code: MachineCode,
    layout: Layout,
    symbols: Vec<Symbol>,
    positions: HashMap<Text, Position>,
    types: Types,
    units: Vec<Bytes>,
    extents: Vec<(Range, usize)>,
    frame_rules: Vec<FrameRule>,
    framed_functions: Vec<Range>,
    keeps_registers: bool,
}

/// Parses a part of `file`, and places an error in the whole.
fn parse<'a, T: Deserialize<'a>>(part: &'a [u8], file: &[u8]) -> Result<T> {
    serde_json::from_slice(part).map_err(|error| {
        let before = &file[..part.as_ptr() as usize - file.as_ptr() as usize];
        let line = memchr::memchr_iter(b'\n', before).count() + error.line();
        let margin = if error.line() == 1 { before.iter().rev().take_while(|&&byte| byte != b'\n').count() } else { 0 };
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        format!("line {line}, column {}: {cause}", margin + error.column())
    })
}

impl Reader {
    pub fn new(file: &Bytes) -> std::result::Result<Self, Fault> {
        Self::about(file, None)
    }

    /// The same for code whose names are placed, which serves if the model has no `program`.
    pub fn about(file: &Bytes, code: Option<&Placed>) -> std::result::Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Version {
            dbgforge: u32,
        }
        let invalid = |cause| Fault::malformed(format_args!("is no valid model: {cause}"));
        let file = file.slice_ref(file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file));
        match parse(&file, &file).map_err(invalid)? {
            Version { dbgforge: 1..=VERSION } => Self::of_known_version(&file, code).map_err(invalid),
            Version { dbgforge: other } => Err(Fault::unsupported(format_args!(
                "is a model of version {other}; this dbgforge reads versions 1 to {VERSION}"
            ))),
        }
    }

    fn of_known_version(file: &Bytes, code: Option<&Placed>) -> Result<Self> {
        let document: Document<&RawValue> = parse(file, file)?;
        let architecture = document.architecture.into();
        let platform = document.platform.into();
        let layout =
            Layout { architecture, platform, is_linked: false, base: 0, sections: vec![], thread_template: None };
        let mut reader = Self {
            types: Types::empty(architecture.pointer_size()),
            code: MachineCode::default(),
            has_program: document.program.is_some(),
            layout,
            symbols: Vec::new(),
            positions: HashMap::new(),
            units: document.units.iter().map(|unit| file.slice_ref(unit.get().as_bytes())).collect(),
            extents: Vec::new(),
            frame_rules: Vec::new(),
            framed_functions: Vec::new(),
            keeps_registers: true,
        };
        match (&document.program, code) {
            (Some(program), _) => reader.place(program)?,
            (None, Some(code)) => {
                reader.layout.sections = code.sections.to_vec();
                reader.symbols = code.symbols.to_vec();
                reader.positions = code.labels.clone();
            }
            (None, None) => reader.layout.thread_template = Some(Range::ALL),
        }
        let mut symbols = Symbols::new(&reader.layout, &reader.positions, 0);
        reader.types = Types::read(&document.types, &mut symbols)?;
        reader.code = code::read(&document.code, &mut symbols)?;
        let mut unlisted = Vec::from_iter(symbols.added);
        reader.positions.extend(unlisted.iter().cloned());
        for (number, text) in reader.units.iter().enumerate() {
            let mut symbols = Symbols::new(&reader.layout, &reader.positions, unlisted.len());
            let unit = unit::read(&parse(text, file)?, &mut symbols, &reader.types, &mut Report::default())?;
            reader
                .extents
                .extend(unit.functions.iter().flat_map(|function| function.code().map(|code| (code, number))));
            let added = symbols.added;
            reader.keeps_registers &= unit.keeps_registers();
            for function in unit.functions.into_iter().filter(|function| !function.frame.is_empty()) {
                reader.framed_functions.extend(function.ranges().iter());
                reader.frame_rules.extend(function.frame);
            }
            unlisted.extend(added.iter().map(|(name, &position)| (name.clone(), position)));
            reader.positions.extend(added);
        }
        reader.add_sections_for(unlisted);
        reader.symbols.sort_unstable();
        Ok(reader)
    }

    fn place(&mut self, program: &schema::Program) -> Result<()> {
        let without_suffix = |name: &str| {
            Text::from(
                name.rsplit_once('#').filter(|(_, count)| count.parse::<u32>().is_ok()).map_or(name, |parts| parts.0),
            )
        };
        let layout = &mut self.layout;
        if let Some(base) = &program.base {
            layout.is_linked = true;
            layout.base = parse_number(base).ok_or_else(|| format!("the base {base} is no number"))?;
        }
        layout.thread_template = program.thread_locals.map(|[start, end]| Range::new(Position(start), Position(end)));
        for section in &program.sections {
            let range = Range::new(Position(section.start), Position(section.start).plus(section.size));
            if layout.sections.last().is_some_and(|last| last.range.start > range.start) {
                return Err(format!("section {} starts before the one before it", section.name));
            }
            layout.sections.push(Section { name: without_suffix(&section.name), range, is_code: section.code });
            self.positions.insert(section.name.as_str().into(), range.start);
        }
        for (name, position) in program.symbols.iter().map(|(name, &position)| (name, Position(position))) {
            let (section, _) = layout.locate(position).ok_or_else(|| format!("symbol {name} lies in no section"))?;
            self.symbols.push(Symbol {
                position,
                linkage_name: without_suffix(name),
                is_code: layout.sections[section].is_code,
            });
            self.positions.insert(name.into(), position);
        }
        Ok(())
    }

    /// A symbol whose place is not given gets a section of its own, as long as the code that counts from it.
    fn add_sections_for(&mut self, unlisted: Vec<(Text, Position)>) {
        let code: RangeSet = self.extents.iter().map(|extent| extent.0).collect();
        for (name, position) in unlisted {
            let end = code.within(Range::new(position, position.plus(values::ROOM))).last().map(|last| last.end);
            let range = Range::new(position, end.unwrap_or(position.plus(values::ROOM)));
            self.layout.sections.push(Section { name: name.clone(), range, is_code: end.is_some() });
            self.symbols.push(Symbol { position, linkage_name: name, is_code: end.is_some() });
        }
        self.layout.sections.sort_by_key(|section| section.range.start);
    }

    pub fn into_program(mut self) -> Program<'static> {
        let frames = Frames::listed(take(&mut self.frame_rules), take(&mut self.framed_functions));
        Program { frames, ..Program::new(self.layout.clone(), take(&mut self.symbols).into(), self) }
    }

    /// With all its units in memory.
    pub fn collect(self, report: &mut Report) -> Collected {
        let units = (0..self.unit_count()).filter_map(|number| self.unit(number, Needs::ALL, report));
        let units = units.map(Cow::into_owned).collect();
        Collected { layout: self.layout, symbols: self.symbols, types: self.types.table, units }
    }
}

impl Source for Reader {
    fn types(&self) -> &TypeTable {
        &self.types.table
    }

    fn unit_count(&self) -> usize {
        self.units.len()
    }

    fn unit(&self, number: usize, _: Needs, report: &mut Report) -> Option<Cow<'_, Unit>> {
        let text = &self.units[number];
        let mut symbols = Symbols::new(&self.layout, &self.positions, 0);
        let unit = parse(text, text).and_then(|unit| unit::read(&unit, &mut symbols, &self.types, report));
        unit.map(Cow::Owned).map_err(|cause| report.lose("a unit", format_args!("unit {number}"), cause)).ok()
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        self.extents.clone()
    }

    fn keeps_registers(&self) -> bool {
        self.keeps_registers
    }
}
