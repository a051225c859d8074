//! `dbgforge emit`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::codegen::{DebugFormat, EmitOptions, WriteOptions, emit, emit_image};

use crate::cli::summary::{self, Style};
use crate::summary::Counts;

const EXAMPLES: &str = "\
Examples:
  dbgforge emit a.json --into a.o -o debug.o                  CodeView for COFF, DWARF for ELF and Mach-O
  dbgforge emit a.json --into a.obj -o a.obj --format dwarf   DWARF in COFF, for gdb
  dbgforge emit a.json --image -o a.dll                       a.dll and a.pdb, from the model's own code";

/// Add the debug information and unwind tables of a JSON model to an object, or make a DLL of it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model, as docs/model.md describes it
    #[arg(value_name = "MODEL.json")]
    model: PathBuf,
    /// The COFF, ELF or Mach-O object, or the PTX, that holds the code
    #[arg(long, value_name = "OBJECT", required_unless_present = "image")]
    into: Option<PathBuf>,
    /// Write a DLL of the machine code in the model, and its PDB beside it
    #[arg(long, conflicts_with_all = ["into", "format", "no_unwind_tables", "directives_only", "natvis_out"])]
    image: bool,
    /// Write the result here; it may be the object
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// [default: codeview for COFF, dwarf5 for ELF, dwarf4 for Mach-O]
    #[arg(long)]
    format: Option<Format>,
    /// Write no unwind tables
    #[arg(long)]
    no_unwind_tables: bool,
    /// For PTX, write only .file and .loc
    #[arg(long)]
    directives_only: bool,
    /// Also write the natvis that shows compressed references, tagged unions and wide numbers, for the linker's /natvis
    #[arg(long, value_name = "FILE")]
    natvis_out: Option<PathBuf>,
    #[command(flatten)]
    style: Style,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Codeview,
    Dwarf4,
    #[value(alias = "dwarf")]
    Dwarf5,
}

#[derive(serde::Serialize)]
struct Emitted<'a> {
    output: &'a str,
    #[serde(flatten)]
    counts: Counts<'a>,
}

pub fn run(
    Arguments { model, into, output, format, no_unwind_tables, directives_only, natvis_out, style, image: _ }: Arguments,
) -> crate::Result<ExitCode> {
    let format = format.map(|format| match format {
        Format::Codeview => DebugFormat::CodeView,
        Format::Dwarf4 => DebugFormat::Dwarf4,
        Format::Dwarf5 => DebugFormat::Dwarf5,
    });
    let write = WriteOptions { format, omit_unwind_tables: no_unwind_tables, directives_only, embed_source: false };
    let options = EmitOptions { write, natvis_out };
    let report = match into {
        Some(object) => emit(&model, object, &output, &options)?,
        None => emit_image(&model, &output)?,
    };
    crate::cli::terminal::print_warnings(model.display(), &report);
    match &style {
        Style { json: true, .. } => {
            let emitted = Emitted { output: &output.to_string_lossy(), counts: Counts::new(&report) };
            crate::cli::terminal::say_json(&serde_json::json!(emitted))
        }
        Style { quiet: false, .. } => summary::print(output.display(), &report, [], &style),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}
