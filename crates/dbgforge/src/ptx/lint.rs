//! The traps of debug information in PTX.

use gimli::constants::*;
use gimli::{EndianSlice, LittleEndian, Reader};
use hashbrown::HashSet;

use super::Module;
use super::sections::{Assembled, Datum, data};
use super::statements::{Kind, Statement};
use crate::model::parse_number;
use crate::support::fields::Fields;
use crate::{Report, Rule};

/// Finding a line takes a pass over the text.
const MAX_FINDINGS: usize = 1000;

struct Lint<'a> {
    module: &'a Module<'a>,
    assembled: &'a Assembled<'a>,
    report: &'a mut Report,
}

pub fn lint(module: &Module, assembled: &Assembled, report: &mut Report) {
    let mut lint = Lint { module, assembled, report };
    lint.directives();
    for (name, statements) in &module.sections {
        statements.iter().enumerate().for_each(|(index, statement)| {
            lint.statement(
                statement,
                name == ".debug_info" && statements[..index].iter().all(|it| it.kind == Kind::Label),
            )
        });
    }
    // What cannot be read is the business of the reader of DWARF.
    let _ = (lint.abbreviations(), lint.unit_base(), lint.locations());
}

impl Lint<'_> {
    fn find(&mut self, rule: Rule, offset: usize, cause: impl std::fmt::Display) {
        if self.report.findings.len() < MAX_FINDINGS {
            self.report.find(rule, format_args!("line {}", self.module.line_of(offset)), cause);
        }
    }

    fn needs(&mut self, version: (u32, u32), offset: usize, what: &str) {
        if self.module.version < version {
            self.find(Rule::PtxVersion, offset, format_args!("{what} needs PTX {}.{}", version.0, version.1));
        }
    }

    fn directives(&mut self) {
        let module = self.module;
        let mut seen = HashSet::new();
        for (path, offset) in module.files.values() {
            let has_escape = path
                .replace("\\\\", "")
                .split('\\')
                .skip(1)
                .any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
            if !path.is_ascii() || has_escape {
                self.find(Rule::PtxFileName, *offset, "the path has a byte that is not ASCII, or an octal escape");
            }
        }
        for loc in &module.locs {
            if let Some((_, call)) = &loc.inlined {
                self.needs((7, 2), loc.offset, "`inlined_at`");
                if !seen.contains(call) {
                    self.find(
                        Rule::PtxInlinedAt,
                        loc.offset,
                        format_args!("no `.loc {} {} {}` comes before it", call.file, call.line, call.column),
                    );
                }
            }
            seen.insert(loc.place);
        }
        if let Some(target) =
            module.target.as_ref().filter(|target| target.words.contains("debug") && module.sections.is_empty())
        {
            self.find(
                Rule::PtxNoSections,
                target.span.start,
                "the target has `debug`, and no section follows, not even an empty .debug_macinfo",
            );
        }
    }

    fn statement(&mut self, statement: &Statement, is_unit_length: bool) {
        let offset = statement.span.start;
        let words = &statement.words;
        if statement.kind == Kind::Label {
            return self.needs((7, 0), offset, "a label in a debug section");
        }
        for Datum { terms, .. } in data(statement) {
            let names = terms.iter().filter(|term| parse_number(term.1).is_none());
            let is_difference = names.clone().any(|term| term.0);
            for &(_, name) in
                names.filter(|term| !term.1.starts_with(".debug_") && !self.assembled.labels.contains_key(term.1))
            {
                if name.contains('.') || !self.module.labels.contains_key(name) {
                    self.find(Rule::PtxSymbol, offset, format_args!("{name} is not defined, or has a dot"));
                } else if terms.len() > 1 {
                    self.find(
                        Rule::PtxLabelSum,
                        offset,
                        format_args!("`{words}` computes with a label of the program"),
                    );
                }
            }
            if is_difference {
                self.needs((7, 5), offset, "a difference of labels");
            }
            if is_difference && is_unit_length {
                self.find(Rule::PtxUnitLength, offset, "the unit's length is a difference, and not a number");
            }
        }
    }

    fn abbreviations(&mut self) -> gimli::Result<()> {
        let mut table = EndianSlice::new(self.assembled.section(".debug_abbrev"), LittleEndian);
        loop {
            let code @ 1.. = table.read_uleb128()? else { continue };
            let _tag = table.read_uleb128()?;
            let _has_children = table.read_u8()?;
            let place = format!("abbreviation {code}");
            while let (name @ DwAt(1..), form) =
                (DwAt(table.read_uleb128()? as u16), DwForm(table.read_uleb128()? as u16))
            {
                if form.0 > DW_FORM_indirect.0 {
                    self.report.find(
                        Rule::PtxForm,
                        &place,
                        format_args!("{name} has {form}, which is newer than DWARF 2"),
                    );
                }
                if form == DW_FORM_implicit_const {
                    table.read_sleb128()?;
                }
            }
        }
    }

    /// nvcc's is zero, which changes no entry of a list.
    fn unit_base(&mut self) -> gimli::Result<()> {
        let section = |name| self.assembled.section(name);
        let Some(unit) = gimli::DebugInfo::new(section(".debug_info"), LittleEndian).units().next()? else {
            return Ok(());
        };
        let abbreviations = unit.abbreviations(&gimli::DebugAbbrev::new(section(".debug_abbrev"), LittleEndian))?;
        let root = unit.entry(&abbreviations, unit.root_offset())?;
        if matches!(root.attr_value(DW_AT_low_pc), Some(gimli::AttributeValue::Addr(1..)))
            && !section(".debug_loc").is_empty()
        {
            self.report.find(Rule::PtxListBase, ".debug_info", "the unit has a DW_AT_low_pc, and lists of locations");
        }
        Ok(())
    }

    fn locations(&mut self) -> Option<()> {
        let section = self.assembled.section(".debug_loc");
        let mut fields = Fields(section);
        loop {
            let place = format!(".debug_loc+{:#x}", section.len() - fields.0.len());
            match (fields.sized(8)?, fields.sized(8)?) {
                (0, 0) => {}
                (u64::MAX, _) => self.report.find(Rule::PtxListBase, place, "the entry selects a base"),
                _ => {
                    let length = fields.u16()?;
                    let is_number = match *fields.bytes(length.into())? {
                        [code] => (DW_OP_lit0.0..=DW_OP_lit31.0).contains(&code),
                        [code, ref digits @ .., last] => {
                            [DW_OP_constu, DW_OP_consts].contains(&DwOp(code))
                                && last < 0x80
                                && digits.iter().all(|&it| it >= 0x80)
                        }
                        [] => false,
                    };
                    if is_number {
                        self.report.find(Rule::PtxConstant, place, "a number stands without DW_OP_stack_value");
                    }
                }
            }
        }
    }
}
