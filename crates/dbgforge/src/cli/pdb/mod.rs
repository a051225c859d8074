//! `dbgforge pdb`.

mod report;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::input::expand_patterns;
use crate::cli::summary::Style;
use crate::cli::terminal::{Bar, counted, print_error, print_failure};
use crate::cli::{FAILURE, FOUND};
use crate::jobs::pdb::batch::{Outcome, write_pdbs};
use crate::{ErrorKind, PdbOptions};

const EXAMPLES: &str = "\
Examples:
  dbgforge pdb app.exe                              write app.pdb, and name it in app.exe
  dbgforge pdb --strip bin/*.dll                    also remove the DWARF
  dbgforge pdb dist --store symbols                 convert a whole tree, and fill a symbol store
  dbgforge pdb app.exe --verify                     also read the PDB back and compare
  dbgforge pdb app.exe --image-out dist/app.exe     leave app.exe alone
  dbgforge pdb app.exe --path-map /build=C:\\src     for a program built on another machine";

/// Write a PDB from the DWARF of a Windows EXE or DLL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The EXEs and DLLs to convert, or folders that hold them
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
    /// Save what --strip removes in this file, or for several images in this folder
    #[arg(long, value_name = "PATH", requires = "strip")]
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
    /// Embed a Source Link JSON file, and a source-server stream with its URLs
    #[arg(long, value_name = "FILE")]
    source_link: Option<PathBuf>,
    /// Embed the source files of the project and the toolchain's headers
    #[arg(long)]
    embed_sources: bool,
    /// Let --embed-sources take files from this folder too; may be repeated
    #[arg(long, value_name = "DIR", requires = "embed_sources")]
    source_dir: Vec<PathBuf>,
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
            embed_sources: self.embed_sources,
            source_dirs: self.source_dir.clone(),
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
            ("--debug-file", self.debug_file.is_some()),
        ];
        options.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}

pub fn run(arguments: Arguments) -> ExitCode {
    let inputs = &expand_patterns(arguments.images.clone());
    let has_folder = inputs.iter().any(|input| input.is_dir());
    if (has_folder || inputs.len() > 1)
        && let Some(option) = arguments.single_image_option()
    {
        let given = if has_folder { "a folder was".to_owned() } else { format!("{} were", inputs.len()) };
        print_failure(format_args!("{option} takes one image, and {given} given"), None);
        return ExitCode::from(FAILURE);
    }
    let label = match &inputs[..] {
        [only] => only.display().to_string(),
        _ => counted(inputs.len() as u64, "input"),
    };
    let (bar, progress) = if arguments.style.quiet { None } else { Bar::start(&label) }.unzip();
    // The processor's time is known only for the whole process.
    let outcomes = write_pdbs(inputs, &PdbOptions { progress, ..arguments.options() }, arguments.time);
    drop(bar);
    let outcomes = match outcomes {
        Ok(outcomes) => outcomes,
        Err(error) => {
            print_error(&error);
            return ExitCode::from(FAILURE);
        }
    };
    report::print(&outcomes, has_folder.then_some(&label), &arguments);
    let status_of = |(_, outcome): &(_, Outcome)| match outcome {
        Outcome::Failed(error) if error.kind() == ErrorKind::Unverified => FOUND,
        Outcome::Failed(_) => FAILURE,
        _ => 0,
    };
    ExitCode::from(outcomes.iter().map(status_of).max().unwrap_or(0))
}
