//! `dbgforge breakpad`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};

use crate::cli::FAILURE;
use crate::cli::input::{Choice, expand_patterns};
use crate::cli::summary::{Style, some_of};
use crate::cli::terminal::{Bar, counted, print_error, print_failure, print_warnings, say, say_json};
use crate::container::pe::Image;
use crate::jobs::input::in_bundle;
use crate::jobs::tree::Tree;
use crate::support::files;
use crate::{BreakpadOptions, BreakpadOutcome, Error, ErrorKind, Result, summary, write_breakpad};

const EXAMPLES: &str = "\
Examples:
  dbgforge breakpad app.exe                        write app.sym
  dbgforge breakpad dist --store symbols           for a whole tree, as minidump-stackwalk seeks them";

/// Write symbol files for Breakpad, Crashpad and Sentry
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Programs, libraries or their debug files, or folders that hold programs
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

/// A `.dSYM` bundle is one debug file.
fn is_tree(input: &Path) -> bool {
    input.is_dir() && in_bundle(input) == input
}

#[derive(Default)]
struct Tally {
    summaries: Vec<Value>,
    has_failed: bool,
}

impl Tally {
    fn fail(&mut self, file: &Path, error: &Error) {
        print_error(error);
        self.summaries.push(json!({ "input": file.to_string_lossy(), "error": error.to_string() }));
        self.has_failed = true;
    }

    fn add(&mut self, file: &Path, outcome: &BreakpadOutcome, is_listed: bool) {
        let report = outcome.report();
        print_warnings(file.display(), report);
        self.summaries.push(json!(summary::Breakpad::new(file, outcome)));
        if is_listed {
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

fn write(file: &Path, options: &BreakpadOptions, style: &Style) -> Result<Vec<BreakpadOutcome>> {
    let (_bar, progress) = if style.quiet { None } else { Bar::start(file.display()) }.unzip();
    write_breakpad(file, &BreakpadOptions { progress, ..options.clone() })
}

/// The PDB of an image may lie in another folder of the tree.
fn options_in_tree(file: &Path, tree: &Tree, options: &BreakpadOptions) -> BreakpadOptions {
    let pdb = || {
        let bytes = files::map(file).ok()?;
        let image = Image::parse(&bytes).ok().filter(|image| !image.has_dwarf())?;
        tree.pdb_of(file, &image.pdb_record()?)
    };
    let mut options = options.clone();
    options.open.debug_file = pdb();
    options.keeps_extension = tree.shares_its_stem(file);
    options
}

fn write_tree(folder: &Path, options: &BreakpadOptions, style: &Style, tally: &mut Tally) {
    let tree = Tree::below(folder);
    tree.errors.iter().for_each(|error| tally.fail(error.path(), error));
    if tree.images.is_empty() && tree.other_programs.is_empty() {
        return tally.fail(folder, &Error::new(ErrorKind::NoDebugInformation, folder, "holds no program or library"));
    }
    let mut written = BTreeSet::new();
    let mut passed_over = Vec::new();
    for file in tree.images.iter().chain(&tree.other_programs) {
        match write(file, &options_in_tree(file, &tree, options), style) {
            Ok(outcomes) => {
                written.extend(outcomes.iter().map(|outcome| outcome.file().to_owned()));
                outcomes.iter().for_each(|outcome| tally.add(file, outcome, style.verbose && !style.json));
            }
            Err(error) if matches!(error.kind(), ErrorKind::NoDebugInformation | ErrorKind::Unsupported) => {
                tally.summaries.push(json!({ "input": file.to_string_lossy(), "skipped": error.to_string() }));
                passed_over.push(file.display());
            }
            Err(error) => tally.fail(file, &error),
        }
    }
    if !style.json && !style.quiet {
        say(format_args!("{}: {}", folder.display(), counted(written.len() as u64, "symbol file")));
        if !passed_over.is_empty() {
            say(format_args!("  passed over, with no symbols that dbgforge reads: {}", some_of(&passed_over)));
        }
    }
}

pub fn run(arguments: Arguments) -> ExitCode {
    let Arguments { files, output, store, debug_file, choice, path_map, style } = arguments;
    let files = expand_patterns(files);
    let has_several = files.len() > 1 || files.iter().any(|input| is_tree(input));
    if has_several && (output.is_some() || debug_file.is_some()) {
        print_failure("-o and --debug-file take one input", Some("For several, use --store and --symbols."));
        return ExitCode::from(FAILURE);
    }
    let options = BreakpadOptions { output, store, open: choice.options(debug_file), path_map, ..Default::default() };
    let mut tally = Tally::default();
    for input in &files {
        if is_tree(input) {
            write_tree(input, &options, &style, &mut tally);
            continue;
        }
        match write(input, &options, &style) {
            Ok(outcomes) => outcomes.iter().for_each(|outcome| tally.add(input, outcome, !style.json && !style.quiet)),
            Err(error) => tally.fail(input, &error),
        }
    }
    if style.json {
        say_json(&json!({ "files": tally.summaries }));
    }
    if tally.has_failed { ExitCode::from(FAILURE) } else { ExitCode::SUCCESS }
}
