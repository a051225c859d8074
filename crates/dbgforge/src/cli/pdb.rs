//! `dbgforge pdb`.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use crate::{ErrorKind, PdbOptions, PdbOutcome, write_pdb};
use serde_json::{Value, json};

use crate::cli::summary::{self, Style};
use crate::cli::terminal::{Bar, complain, print_details, print_failure, print_warnings, say, say_json};
use crate::cli::{FAILURE, FOUND};

const EXAMPLES: &str = "\
Examples:
  dbgforge pdb app.exe                              write app.pdb, and name it in app.exe
  dbgforge pdb --strip bin/*.dll                    also remove the DWARF
  dbgforge pdb app.exe --verify                     also read the PDB back and compare
  dbgforge pdb app.exe --image-out dist/app.exe     leave app.exe alone
  dbgforge pdb app.exe --path-map /build=C:\\src     for a program built on another machine";

/// Write a PDB from the DWARF of a Windows EXE or DLL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The EXEs and DLLs to convert
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    /// Write the PDB here [default: beside the image, under its name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Record this name or path in the image [default: the PDB's file name]
    #[arg(long, value_name = "NAME")]
    pdb_name: Option<String>,
    /// Write the edited image here, and leave the input alone
    #[arg(long, value_name = "FILE")]
    image_out: Option<PathBuf>,
    /// Remove the DWARF and the COFF symbols from the image
    #[arg(long)]
    strip: bool,
    /// Save what --strip removes in this file
    #[arg(long, value_name = "FILE", requires = "strip")]
    debug_out: Option<PathBuf>,
    /// Write only the PDB, for a program that is signed or already shipped
    #[arg(long, conflicts_with_all = ["strip", "image_out", "pdb_name"])]
    keep_image: bool,
    /// Read the DWARF from this file [default: the image, or the file that it links to]
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
    /// Read no DWARF: make the PDB from the symbols and exports
    #[arg(long)]
    publics_only: bool,
    /// Take the classes that are only declared from this image, such as libstdc++-6.dll; may be repeated
    #[arg(long, value_name = "FILE")]
    types_from: Vec<PathBuf>,
    /// Embed a natvis file; may be repeated
    #[arg(long, value_name = "FILE")]
    natvis: Vec<PathBuf>,
    /// Name source files under the folder FROM as lying under TO; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = parse_mapping)]
    path_map: Vec<(String, String)>,
    /// Embed a Source Link JSON file
    #[arg(long, value_name = "FILE")]
    source_link: Option<PathBuf>,
    /// Also put the PDB and the image into this folder, laid out as a symbol server
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Read the PDB back, and fail on any error or undeclared loss
    #[arg(long)]
    verify: bool,
    /// Fail if a unit is damaged, instead of leaving it out
    #[arg(long)]
    strict: bool,
    /// Replace a matching PDB even if it knows more than the new one
    #[arg(long)]
    replace_pdb: bool,
    /// Let --strip remove the only copy of DWARF that could not be read
    #[arg(long, requires = "strip")]
    discard_unread: bool,
    /// Pass over a DWARF attribute that dbgforge does not understand, as the report names it; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore_attribute: Vec<String>,
    /// Print how long each phase took, on standard error
    #[arg(long)]
    time: bool,
    /// Use this many threads [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = parse_threads)]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    style: Style,
}

pub fn parse_mapping(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(from, to)| (from.to_owned(), to.to_owned())).ok_or("expected FROM=TO")
}

fn parse_threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a number from 1 up")
}

struct Failure {
    message: String,
    advice: Option<String>,
    /// What --verify or --strict found.
    faults: Vec<String>,
    status: u8,
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        let status = if error.kind() == ErrorKind::Unverified { FOUND } else { FAILURE };
        let faults = error.details().map(str::to_owned).collect();
        Self { message: error.to_string(), advice: error.advice().map(str::to_owned), faults, status }
    }
}

impl Failure {
    fn print(&self) {
        print_failure(&self.message, self.advice.as_deref());
        print_details(&self.faults, "; --json lists them all");
    }
}

impl Arguments {
    fn options(&self) -> PdbOptions {
        PdbOptions {
            output: self.output.clone(),
            pdb_name: self.pdb_name.clone(),
            image_out: self.image_out.clone(),
            strip: self.strip,
            debug_out: self.debug_out.clone(),
            keep_image: self.keep_image,
            debug_file: self.debug_file.clone(),
            publics_only: self.publics_only,
            types_from: self.types_from.clone(),
            natvis: self.natvis.clone(),
            path_map: self.path_map.clone(),
            source_link: self.source_link.clone(),
            store: self.store.clone(),
            verify: self.verify,
            strict: self.strict,
            replace_pdb: self.replace_pdb,
            discard_unread: self.discard_unread,
            ignored_attributes: self.ignore_attribute.clone(),
            threads: self.jobs,
            ..Default::default()
        }
    }

    /// An option that makes sense for one image only.
    fn single_image_option(&self) -> Option<&'static str> {
        let options = [
            ("--output", self.output.is_some()),
            ("--pdb-name", self.pdb_name.is_some()),
            ("--image-out", self.image_out.is_some()),
            ("--debug-out", self.debug_out.is_some()),
            ("--debug-file", self.debug_file.is_some()),
        ];
        options.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}

pub fn run(arguments: Arguments) -> ExitCode {
    if arguments.images.len() > 1
        && let Some(option) = arguments.single_image_option()
    {
        print_failure(format_args!("{option} takes one image, and {} were given", arguments.images.len()), None);
        return ExitCode::from(FAILURE);
    }
    let mut options = arguments.options();
    let mut reports = Vec::new();
    let mut status = 0;
    for (image, rival) in with_rivals(&arguments.images, &options) {
        let bar;
        (bar, options.progress) = (!arguments.style.quiet).then(|| Bar::start(image.display())).flatten().unzip();
        let result = match rival {
            Some(rival) => Err(Failure {
                message: format!(
                    "{} and {} would both write {}",
                    image.display(),
                    rival.display(),
                    options.pdb_path(image).display()
                ),
                advice: Some("Convert each on its own, and name its PDB with -o.".to_owned()),
                faults: Vec::new(),
                status: FAILURE,
            }),
            None => write_pdb(image, &options).map_err(Failure::from),
        };
        drop(bar);
        match &result {
            Ok(outcome) => {
                print_warnings(image.display(), outcome.report());
                if arguments.time {
                    print_times(image, outcome);
                }
            }
            Err(failure) => {
                failure.print();
                status = status.max(failure.status);
            }
        }
        match &result {
            _ if arguments.style.json => reports.push(to_json(image, &result)),
            Ok(outcome) if !arguments.style.quiet => print_summary(image, outcome),
            _ => {}
        }
    }
    if arguments.style.json {
        say_json(&json!({ "images": reports }));
    }
    ExitCode::from(status)
}

/// Each image with another that would write the same PDB. Letter case does not count, as on Windows.
fn with_rivals<'a>(images: &'a [PathBuf], options: &PdbOptions) -> Vec<(&'a Path, Option<&'a Path>)> {
    let key = |image: &Path| {
        let pdb = std::path::absolute(options.pdb_path(image)).unwrap_or_default();
        (
            pdb.parent().and_then(|folder| folder.canonicalize().ok()),
            pdb.file_name().map(|name| name.to_string_lossy().to_lowercase()),
        )
    };
    let mut writers: HashMap<_, Vec<&Path>> = HashMap::new();
    images.iter().filter(|image| image.is_file()).for_each(|image| writers.entry(key(image)).or_default().push(image));
    let rival = |image: &Path| {
        writers
            .get(&key(image))?
            .iter()
            .copied()
            .find(|other| image.is_file() && other.canonicalize().ok() != image.canonicalize().ok())
    };
    images.iter().map(|image| (image.as_path(), rival(image))).collect()
}

fn print_summary(image: &Path, outcome: &PdbOutcome) {
    let report = outcome.report();
    let pdb = outcome.pdb().display();
    if outcome.was_current() {
        return say(format_args!("{pdb}: kept; {} has no DWARF left, and this PDB matches it", image.display()));
    }
    summary::print(pdb, report, [(report.publics(), "public")]);
    outcome.load_advice().into_iter().for_each(|advice| say(format_args!("  {advice}")));
}

fn to_json(image: &Path, result: &Result<PdbOutcome, Failure>) -> Value {
    match result {
        Ok(outcome) => json!(crate::summary::Pdb::new(image, outcome)),
        Err(Failure { message, advice, faults, .. }) => {
            json!({ "image": image.to_string_lossy(), "status": "failed", "error": message, "advice": advice, "faults": faults })
        }
    }
}

fn print_times(image: &Path, outcome: &PdbOutcome) {
    let print = |name: &dyn std::fmt::Display, wall: Duration, processor: Duration| {
        let [wall, processor] = [wall, processor].map(|time| 1000.0 * time.as_secs_f64());
        complain(format_args!("{wall:9.1} ms {processor:9.1} ms of processor  {name}"));
    };
    for ((phase, wall), (_, processor)) in outcome.phases().zip(outcome.processor_times()) {
        print(&phase, wall, processor);
    }
    print(
        &image.display(),
        outcome.phases().map(|phase| phase.1).sum(),
        outcome.processor_times().map(|phase| phase.1).sum(),
    );
}
