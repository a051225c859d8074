//! `dbgforge view`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use dbgforge::{DebugInfo, ViewOptions};

use crate::cli::input::Input;
use crate::cli::terminal::{print_failure, print_warnings};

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
    /// Seek the sources of the folder FROM in TO. It may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = crate::cli::pdb::parse_mapping)]
    path_map: Vec<(String, String)>,
    /// Take source text from this file's debug information, and its main file's name for <stdin>
    #[arg(long, value_name = "FILE")]
    source_from: Option<PathBuf>,
    /// The llvm-objdump for AMDGPU, or the nvdisasm for a cubin [default: from the path]
    #[arg(long, value_name = "PROGRAM")]
    disassembler: Option<PathBuf>,
}

pub fn run(
    Arguments { input, function, html, path_map, source_from, disassembler }: Arguments,
) -> dbgforge::Result<ExitCode> {
    let mut options = ViewOptions::default();
    (options.functions, options.path_map, options.source_from, options.disassembler) =
        (function, path_map, source_from, disassembler);
    show(&input.open()?, options, html)
}

/// On standard output, unless there is a page to write.
pub fn show(info: &DebugInfo, mut options: ViewOptions, page: Option<PathBuf>) -> dbgforge::Result<ExitCode> {
    options.html = page.is_some();
    options.color = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let report =
        page.map_or_else(|| info.view(&options, io::stdout().lock()), |page| info.view_to_file(&options, page))?;
    print_warnings(info.path().display(), &report);
    if report.functions() == 0 && !options.functions.is_empty() {
        print_failure(
            format_args!("{} has no function {}", info.path().display(), options.functions.join(" or ")),
            Some("In a name, * stands for any text."),
        );
        return Ok(ExitCode::from(crate::cli::FAILURE));
    }
    Ok(ExitCode::SUCCESS)
}
