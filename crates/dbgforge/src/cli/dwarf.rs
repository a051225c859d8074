//! `dbgforge dwarf`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use crate::cli::FOUND;
use crate::cli::input::Places;
use crate::cli::summary::{self, Style};
use crate::cli::terminal::{Bar, print_details, print_failure, print_warnings, say, say_json};
use crate::{DwarfOptions, ErrorKind, write_dwarf};

const EXAMPLES: &str = "\
Examples:
  dbgforge dwarf app.exe                                write app.exe.debug from app.pdb
  dbgforge dwarf app.dll --image-out debug/app.dll      a copy with the DWARF in it
  dbgforge dwarf app.exe --path-map 'C:\\src=/home/me/src'";

/// Write DWARF from the PDB of a Windows EXE or DLL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The EXE or DLL, which stays as it is
    image: PathBuf,
    /// Write the debug file here [default: IMAGE.debug, unless --image-out is given]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a copy of the image with the DWARF in it
    #[arg(long, value_name = "FILE")]
    image_out: Option<PathBuf>,
    /// Read this PDB [default: the one that the image names]
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
    #[command(flatten)]
    places: Places,
    /// Name source files under the folder FROM as lying under TO; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = crate::cli::pdb::parse_mapping)]
    path_map: Vec<(String, String)>,
    /// Read the DWARF back, and fail on any error or undeclared loss
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    style: Style,
}

pub fn run(arguments: Arguments) -> crate::Result<ExitCode> {
    let Arguments { image, output, image_out, debug_file, places, path_map, verify, style } = arguments;
    let (bar, progress) = (!style.quiet).then(|| Bar::start(image.display())).flatten().unzip();
    let options = DwarfOptions { output, image_out, debug_file, symbols: places.symbols, path_map, verify, progress };
    let result = write_dwarf(&image, &options);
    drop(bar);
    let outcome = match result {
        Err(error) if error.kind() == ErrorKind::Unverified => {
            print_failure(&error, error.advice());
            let faults: Vec<_> = error.details().collect();
            print_details(&faults, "; --json lists them all");
            if style.json {
                say_json(&json!({ "image": image.to_string_lossy(), "error": error.to_string(), "faults": faults }));
            }
            return Ok(ExitCode::from(FOUND));
        }
        result => result?,
    };
    print_warnings(image.display(), outcome.report());
    if style.json {
        say_json(&json!(crate::summary::Dwarf::new(&image, &outcome)));
    } else if !style.quiet {
        let files = outcome.debug_file().into_iter().chain(outcome.image()).map(|file| file.to_string_lossy());
        summary::print(Vec::from_iter(files).join(" and "), outcome.report(), [], &style);
        outcome.load_advice().into_iter().for_each(|advice| say(format_args!("  {advice}")));
    }
    Ok(ExitCode::SUCCESS)
}
