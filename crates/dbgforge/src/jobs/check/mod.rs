//! `dbgforge check`: what a debugger will refuse, show wrongly or miss.

mod code;

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::input::{DebugInfo, Format, Identity, OpenOptions, open_all};
use crate::convert::Driver;
use crate::program::Needs;
use crate::rules::check_types;
use crate::{Finding, Report, Result, Rule, Severity};

/// How much of a program its debug information covers, in bytes of code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The code of functions, and the code that only a symbol names.
    pub code: u64,
    /// The part of it that has a line.
    pub code_with_lines: u64,
    /// The code of each variable's scope, summed over parameters and locals.
    pub scopes: u64,
    /// The part of it where the variable has a location.
    pub scopes_with_locations: u64,
}

/// What [`check`] found in one file of debug information.
#[derive(Debug)]
pub struct CheckOutcome {
    path: PathBuf,
    format: Format,
    findings: Vec<Finding>,
    coverage: Coverage,
    report: Report,
}

impl CheckOutcome {
    /// The file that holds the debug information.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Grouped by rule, errors first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.rule.severity() == Severity::Error)
    }

    /// How many findings are of this severity.
    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.rule.severity() == severity).count() as u64
    }

    /// How much has lines and locations.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// What was read, and what could not be and so is not checked.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// Checks the debug information that [`DebugInfo::open`] finds for a file. An image that has DWARF
/// and also names a PDB gives an outcome for each, and an archive or universal binary one for each member that has debug information.
pub fn check(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Vec<CheckOutcome>> {
    let mut outcomes = Vec::new();
    for info in open_all(path.as_ref(), options, Identity::Checked) {
        let info = info?;
        outcomes.push(info.check(&Driver::default()));
        if let Some(pdb) = { info }.other_pdb {
            let options = OpenOptions { debug_file: Some(pdb), ..OpenOptions::default() };
            outcomes.push(DebugInfo::open_with(path.as_ref(), &options, Identity::Checked)?.check(&Driver::default()));
        }
    }
    Ok(outcomes)
}

impl DebugInfo {
    pub(super) fn check(&self, driver: &Driver) -> CheckOutcome {
        let mut report = self.report.clone();
        self.program.source.lint(&mut report);
        check_types(self.program.types(), &mut report);
        let mut coverage = Coverage::default();
        let mut described = Vec::new();
        let add = |(more, code): (Coverage, Vec<_>)| {
            coverage.code += more.code;
            coverage.code_with_lines += more.code_with_lines;
            coverage.scopes = coverage.scopes.saturating_add(more.scopes);
            coverage.scopes_with_locations = coverage.scopes_with_locations.saturating_add(more.scopes_with_locations);
            described.extend(code);
            Ok::<_, Infallible>(())
        };
        let Ok(()) = driver.map_units(
            &self.program,
            Needs::ALL,
            |unit, report| code::check_unit(self, &unit, report),
            add,
            &mut report,
        );
        let undescribed = code::check_undescribed(self, &described.into_iter().collect(), &mut report);
        coverage.code = coverage.code.saturating_add(undescribed);

        let mut findings = std::mem::take(&mut report.findings);
        let mut seen = HashSet::<(Rule, String)>::new();
        findings.retain(|finding| seen.insert((finding.rule, finding.to_string())));
        findings.sort_by_key(|finding| (finding.rule.severity(), finding.rule));
        CheckOutcome { path: self.debug_path.clone(), format: self.format, findings, coverage, report }
    }
}
