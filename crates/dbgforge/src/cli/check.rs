//! `dbgforge check`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::{CheckOutcome, Format, Severity, summary};
use serde_json::json;

use crate::cli::input::Choice;
use crate::cli::terminal::{counted, grouped, print_error, print_failure, print_warnings, say, say_json};
use crate::cli::{FAILURE, FOUND};

const EXAMPLES: &str = "\
Examples:
  dbgforge check app.exe                        its DWARF or its PDB, and whether they belong together
  dbgforge check *.o --all                      every finding in these objects
  dbgforge check app.exe --debug-file old.pdb   whether a debugger would load this PDB

The exit status is 1 if there is an error, and 2 if a file cannot be read.";

/// How many findings of one rule are shown without --all.
const SHOWN: usize = 5;

/// Find what a debugger will refuse, show wrongly or miss
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Images, objects, archives, PDBs or JSON models
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read this PDB or debug file [default: the image, or the file that it names]
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// Show every finding, and not only the first few of each rule
    #[arg(long)]
    all: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> ExitCode {
    if arguments.debug_file.is_some() && arguments.files.len() > 1 {
        print_failure(format_args!("--debug-file takes one image, and {} were given", arguments.files.len()), None);
        return ExitCode::from(FAILURE);
    }
    let options = arguments.choice.options(arguments.debug_file);
    let mut reports = Vec::new();
    let mut status = 0;
    for file in &arguments.files {
        let outcomes = crate::check(file, &options).unwrap_or_else(|error| {
            print_error(&error);
            let file = file.to_string_lossy();
            let advice = error.advice();
            reports.push(json!({ "file": file, "status": "failed", "error": error.to_string(), "advice": advice }));
            status = FAILURE;
            Vec::new()
        });
        for outcome in &outcomes {
            status = status.max(if outcome.has_errors() { FOUND } else { 0 });
            if arguments.json {
                reports.push(json!(summary::Check::new(file, outcome)))
            } else {
                print(outcome, arguments.all)
            }
        }
    }
    if arguments.json {
        say_json(&json!({ "files": reports }));
    }
    ExitCode::from(status)
}

/// Rounded down, so that only all is 100%.
fn share(part: u64, whole: u64, format: Format) -> String {
    let tenths = (u128::from(part) * 1000).checked_div(whole.into()).unwrap_or(0);
    let unit = if matches!(format, Format::Ptx | Format::SpirV) { "instructions" } else { "bytes" };
    format!("{}.{}% of {} {unit}", tenths / 10, tenths % 10, grouped(whole))
}

fn print(outcome: &CheckOutcome, shows_all: bool) {
    let coverage = outcome.coverage();
    let report = outcome.report();
    print_warnings(outcome.path().display(), report);
    say(format_args!("{} ({})", outcome.path().display(), outcome.format()));
    for findings in outcome.findings().chunk_by(|a, b| a.rule() == b.rule()) {
        let shown = if shows_all { findings.len() } else { SHOWN.min(findings.len()) };
        findings[..shown].iter().for_each(|finding| say(format_args!("  {finding}")));
        if shown < findings.len() {
            say(format_args!("    and {} more; --all shows them", grouped((findings.len() - shown) as u64)));
        }
        say(format_args!("    {}", findings[0].rule().effect()));
    }
    report.omissions().for_each(|(reason, count)| say(format_args!("  not checked: {reason}: {}", grouped(count))));
    let [errors, warnings] = [Severity::Error, Severity::Warning].map(|severity| outcome.count(severity));
    say(format_args!("  {}, {}", counted(errors, "error"), counted(warnings, "warning")));
    say(format_args!("  code with lines: {}", share(coverage.code_with_lines, coverage.code, outcome.format())));
    say(format_args!(
        "  variables' scopes with a location: {}",
        share(coverage.scopes_with_locations, coverage.scopes, outcome.format())
    ));
}
