//! `dbgforge breakpad`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use crate::cli::FAILURE;
use crate::cli::input::Choice;
use crate::cli::summary::Style;
use crate::cli::terminal::{Bar, counted, print_error, print_failure, print_warnings, say, say_json};
use crate::{BreakpadOptions, summary, write_breakpad};

const EXAMPLES: &str = "\
Examples:
  dbgforge breakpad app.exe                        write app.sym
  dbgforge breakpad app.exe *.dll --store symbols  as minidump-stackwalk seeks them";

/// Write symbol files for Breakpad, Crashpad and Sentry
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Programs, libraries or their debug files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write the symbol file here [default: beside the input]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write each to DIR/NAME/ID/NAME.sym
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    store: Option<PathBuf>,
    /// Read this PDB or debug file [default: the image, or the file that it names]
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// Name source files under the folder FROM as lying under TO; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = crate::cli::pdb::parse_mapping)]
    path_map: Vec<(String, String)>,
    #[command(flatten)]
    style: Style,
}

pub fn run(arguments: Arguments) -> ExitCode {
    let Arguments { files, output, store, debug_file, choice, path_map, style } = arguments;
    if files.len() > 1 && (output.is_some() || debug_file.is_some()) {
        print_failure("-o and --debug-file take one input", Some("For several, use --store and --symbols."));
        return ExitCode::from(FAILURE);
    }
    let mut options = BreakpadOptions { output, store, open: choice.options(debug_file), path_map, progress: None };
    let mut status = ExitCode::SUCCESS;
    let mut summaries = Vec::new();
    for file in &files {
        let (bar, progress) = if style.quiet { None } else { Bar::start(file.display()) }.unzip();
        options.progress = progress;
        let result = write_breakpad(file, &options);
        drop(bar);
        let outcomes = result.unwrap_or_else(|error| {
            print_error(&error);
            summaries.push(json!({ "input": file.to_string_lossy(), "error": error.to_string() }));
            status = ExitCode::from(FAILURE);
            Vec::new()
        });
        for outcome in &outcomes {
            let report = outcome.report();
            print_warnings(file.display(), report);
            summaries.push(json!(summary::Breakpad::new(file, outcome)));
            if !style.json && !style.quiet {
                let counts = [
                    (report.functions(), "function"),
                    (report.inline_sites(), "inline site"),
                    (report.publics(), "public"),
                ];
                let counts = counts.map(|(count, noun)| counted(count, noun)).join(", ");
                say(format_args!("{}: {counts}", outcome.file().display()));
            }
        }
    }
    if style.json {
        say_json(&json!({ "files": summaries }));
    }
    status
}
