//! What the jobs report, in the form that `--json` prints. Each type is serialised with serde.

use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use crate::{CheckOutcome, Coverage, DiffOutcome, DwarfOutcome, Item, ObjectOutcome, PdbOutcome, Report, Severity};

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A count for each [name of an omission](crate::Omission::name).
pub type Omissions = IndexMap<&'static str, u64>;

fn omissions_of(report: &Report) -> Omissions {
    report.omissions().map(|(reason, count)| (reason.name(), count)).collect()
}

/// A [`Report`].
#[derive(Debug, Serialize)]
pub struct Counts<'a> {
    units: u64,
    functions: u64,
    inline_sites: u64,
    types: u64,
    variables: u64,
    left_out: Omissions,
    unknown_attributes: IndexMap<&'a str, u64>,
    warnings: Vec<&'a str>,
}

impl<'a> Counts<'a> {
    /// Those of a report.
    pub fn new(report: &'a Report) -> Self {
        Self {
            units: report.units(),
            functions: report.functions(),
            inline_sites: report.inline_sites(),
            types: report.types(),
            variables: report.variables(),
            left_out: omissions_of(report),
            unknown_attributes: report.unknown_attributes().collect(),
            warnings: report.warnings().collect(),
        }
    }
}

/// A [`PdbOutcome`].
#[derive(Debug, Serialize)]
pub struct Pdb<'a> {
    image: String,
    status: &'static str,
    pdb: String,
    key: &'a str,
    image_written: Option<String>,
    advice: Option<&'a str>,
    publics: u64,
    location_bytes: LocationBytes,
    embedded_sources: Vec<&'a str>,
    withheld_sources: Vec<&'a str>,
    #[serde(flatten)]
    counts: Counts<'a>,
}

#[derive(Debug, Serialize)]
struct LocationBytes {
    read: u64,
    written: u64,
}

impl<'a> Pdb<'a> {
    /// Of converting `image`.
    pub fn new(image: &Path, outcome: &'a PdbOutcome) -> Self {
        let report = outcome.report();
        Self {
            image: text_of(image),
            status: if outcome.was_current() { "current" } else { "converted" },
            pdb: text_of(outcome.pdb()),
            key: outcome.key(),
            image_written: outcome.image().map(text_of),
            advice: outcome.load_advice(),
            publics: report.publics(),
            location_bytes: LocationBytes {
                read: report.location_bytes_read(),
                written: report.location_bytes_written(),
            },
            embedded_sources: report.embedded_sources().collect(),
            withheld_sources: report.withheld_sources().collect(),
            counts: Counts::new(report),
        }
    }
}

/// A [`DwarfOutcome`].
#[derive(Debug, Serialize)]
pub struct Dwarf<'a> {
    image: String,
    pdb: String,
    debug_file: Option<String>,
    image_written: Option<String>,
    advice: Option<&'a str>,
    #[serde(flatten)]
    counts: Counts<'a>,
}

impl<'a> Dwarf<'a> {
    /// Of converting `image`.
    pub fn new(image: &Path, outcome: &'a DwarfOutcome) -> Self {
        Self {
            image: text_of(image),
            pdb: text_of(outcome.pdb()),
            debug_file: outcome.debug_file().map(text_of),
            image_written: outcome.image().map(text_of),
            advice: outcome.load_advice(),
            counts: Counts::new(outcome.report()),
        }
    }
}

/// An [`ObjectOutcome`].
#[derive(Debug, Serialize)]
pub struct Object<'a> {
    output: String,
    changed_objects: u64,
    named_functions: u64,
    unwound_functions: u64,
    unwind_notes: Vec<UnwindNote<'a>>,
    #[serde(flatten)]
    counts: Counts<'a>,
}

#[derive(Debug, Serialize)]
struct UnwindNote<'a> {
    kind: &'static str,
    member: Option<&'a str>,
    function: &'a str,
    place: &'a str,
    cause: &'a str,
}

impl<'a> Object<'a> {
    /// Of writing `output`.
    pub fn new(output: &Path, outcome: &'a ObjectOutcome) -> Self {
        let note = |note: &'a crate::UnwindNote| UnwindNote {
            kind: match note.shortfall {
                crate::Shortfall::NoEntry => "no-entry",
                crate::Shortfall::IrregularEpilogue => "irregular-epilogue",
                crate::Shortfall::TrailingCall => "trailing-call",
            },
            member: note.member.as_deref(),
            function: &note.function,
            place: &note.place,
            cause: &note.cause,
        };
        Self {
            output: text_of(output),
            changed_objects: outcome.changed_objects(),
            named_functions: outcome.named_functions(),
            unwound_functions: outcome.unwound_functions(),
            unwind_notes: outcome.unwind_notes().iter().map(note).collect(),
            counts: Counts::new(outcome.report()),
        }
    }
}

/// A [`CheckOutcome`].
#[derive(Debug, Serialize)]
pub struct Check<'a> {
    file: String,
    status: &'static str,
    debug_file: String,
    format: String,
    errors: u64,
    warnings: u64,
    findings: Vec<Finding<'a>>,
    left_out: Omissions,
    coverage: Coverage,
}

#[derive(Debug, Serialize)]
struct Finding<'a> {
    rule: &'a str,
    severity: String,
    place: &'a str,
    cause: &'a str,
    effect: &'a str,
}

impl<'a> Check<'a> {
    /// Of checking `file`.
    pub fn new(file: &Path, outcome: &'a CheckOutcome) -> Self {
        let finding = |finding: &'a crate::Finding| Finding {
            rule: finding.rule().name(),
            severity: finding.rule().severity().to_string(),
            place: finding.place(),
            cause: finding.cause(),
            effect: finding.rule().effect(),
        };
        Self {
            file: text_of(file),
            status: "checked",
            debug_file: text_of(outcome.path()),
            format: outcome.format().to_string().to_lowercase(),
            errors: outcome.count(Severity::Error),
            warnings: outcome.count(Severity::Warning),
            findings: outcome.findings().iter().map(finding).collect(),
            left_out: omissions_of(outcome.report()),
            coverage: outcome.coverage(),
        }
    }
}

/// A [`DiffOutcome`].
#[derive(Debug, Serialize)]
pub struct Diff<'a> {
    file: String,
    against: String,
    by: &'static str,
    differences: Vec<Difference<'a>>,
    not_compared: Omissions,
}

#[derive(Debug, Serialize)]
struct Difference<'a> {
    kind: &'a str,
    change: &'static str,
    name: &'a str,
    #[serde(rename = "in")]
    owner: Option<&'a str>,
    detail: &'a str,
    allowed: bool,
}

impl<'a> Diff<'a> {
    /// Of comparing two files. Differences of the `allowed` kinds are marked so.
    pub fn new(earlier: &Path, later: &Path, outcome: &'a DiffOutcome, allowed: &[Item]) -> Self {
        let difference = |found: &'a crate::Difference| Difference {
            kind: found.item().name(),
            change: if found.is_lost() { "lost" } else { "changed" },
            name: found.name(),
            owner: found.owner(),
            detail: found.detail(),
            allowed: allowed.contains(&found.item()),
        };
        Self {
            file: text_of(later),
            against: text_of(earlier),
            by: if outcome.is_by_address() { "address" } else { "name" },
            differences: outcome.differences().iter().map(difference).collect(),
            not_compared: omissions_of(outcome.earlier_report()),
        }
    }
}

/// A [frame](crate::Frame) of a lookup.
#[derive(Debug, Serialize)]
pub struct Frame<'a> {
    function: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<Vec<Variable<'a>>>,
}

#[derive(Debug, Serialize)]
struct Variable<'a> {
    name: &'a str,
    r#type: &'a str,
    parameter: bool,
    location: Option<&'a str>,
}

impl<'a> Frame<'a> {
    /// Without `has_variables` it has no list of them.
    pub fn new(frame: &'a crate::Frame, has_variables: bool) -> Self {
        let variable = |variable: &'a crate::FrameVariable| Variable {
            name: variable.name(),
            r#type: variable.type_name(),
            parameter: variable.is_parameter(),
            location: variable.location(),
        };
        Self {
            function: frame.function(),
            file: frame.file(),
            line: frame.line(),
            column: frame.column(),
            variables: has_variables.then(|| frame.variables().iter().map(variable).collect()),
        }
    }
}

/// What `breakpad` did for one program.
#[derive(Debug, Serialize)]
pub struct Breakpad<'a> {
    input: String,
    file: String,
    name: &'a str,
    id: &'a str,
    #[serde(flatten)]
    counts: Counts<'a>,
}

impl<'a> Breakpad<'a> {
    /// Of converting `input`.
    pub fn new(input: &Path, outcome: &'a crate::BreakpadOutcome) -> Self {
        let counts = Counts::new(outcome.report());
        Self { input: text_of(input), file: text_of(outcome.file()), name: outcome.name(), id: outcome.id(), counts }
    }
}
