//! `dbgforge view`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::{DebugInfo, Report, ViewOptions};

use crate::cli::input::{Headed, Input, for_functions, open_one};
use crate::cli::terminal::{complain, print_failure, print_warnings};

const EXAMPLES: &str = "\
Examples:
  dbgforge view app.exe --function main            source and instructions, interleaved
  dbgforge view kernel.cubin --html kernel.html    side by side, in one page
  dbgforge view a.o --source-from shader.spv       with the text that the SPIR-V holds";

/// Show source lines with the instructions that they became
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Only the functions with this name; * stands for any text. It may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Write one self-contained page here
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Search for the sources of the folder FROM in TO. It may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = crate::cli::pdb::parse_mapping)]
    path_map: Vec<(String, String)>,
    /// Let the page embed source files from this folder too. It may be repeated
    #[arg(long, value_name = "DIR", requires = "html")]
    source_dir: Vec<PathBuf>,
    /// Take source text from this file's debug information, and its main file's name for <stdin>
    #[arg(long, value_name = "FILE")]
    source_from: Option<PathBuf>,
    /// The llvm-objdump for AMDGPU, or the nvdisasm for a cubin [default: from the path]
    #[arg(long, value_name = "PROGRAM")]
    disassembler: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> crate::Result<ExitCode> {
    let Arguments { input, function, html, path_map, source_dir, source_from, disassembler } = arguments;
    let options = ViewOptions {
        functions: function,
        html: html.is_some(),
        color: wants_color(),
        path_map,
        source_dirs: source_dir,
        source_from,
        disassembler,
        summary: None,
    };
    let opening = for_functions(&input.file, input.options(), &options.functions);
    let members = match &html {
        // A page holds one program.
        Some(_) => Box::new(std::iter::once(open_one(&input.file, &opening, &options.functions))),
        None => DebugInfo::open_members(&input.file, &opening),
    };
    let mut functions = 0;
    for info in members {
        let info = info?;
        let report = match &html {
            Some(page) => info.view_to_file(&options, page)?,
            None => info.view(&options, Headed::new(info.member(), io::stdout().lock()))?,
        };
        print_warnings(info.path().display(), &report);
        functions += report.functions();
        if functions > 0 && html.is_some() {
            print_sources(&report);
        }
    }
    if functions == 0 && !options.functions.is_empty() {
        print_failure(
            format_args!("{} has no function {}", input.file.display(), options.functions.join(" or ")),
            Some("In a name, * stands for any text."),
        );
        return Ok(ExitCode::from(crate::cli::FAILURE));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn wants_color() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Says which of the user's files a page has lines of.
pub fn print_sources(report: &Report) {
    report.embedded_sources().for_each(|path| complain(format_args!("note: embedded lines of {path}")));
    report.withheld_sources().for_each(|path| complain(format_args!("note: passed over {path}")));
    if report.withheld_sources().next().is_some() {
        complain(
            "  These are hidden, or lie outside the current folder, the input's and their repositories. To embed them, pass --source-dir.",
        );
    }
}
