//! `dbgforge dump`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::{DebugInfo, DumpOptions};

use crate::cli::input::{Headed, Input, for_functions, open_one, print_unread};
use crate::cli::terminal::{complain, output_failure};

const EXAMPLES: &str = "\
Examples:
  dbgforge dump app.exe                             everything
  dbgforge dump app.pdb --function main --lines     one function, with its lines
  dbgforge dump a.o --type 'Point' --type 'ns::*'   only these types
  dbgforge dump a.o --json -o a.json                the model, for other programs";

/// Show a file's units, functions, scopes, variables and types
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Only functions of this name, in which * stands for any text; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Only globals of this name
    #[arg(long, value_name = "NAME")]
    global: Vec<String>,
    /// Only types of this name
    #[arg(long, value_name = "NAME")]
    r#type: Vec<String>,
    /// Only units of this path or file name
    #[arg(long, value_name = "NAME")]
    unit: Vec<String>,
    /// Also show each function's lines
    #[arg(long)]
    lines: bool,
    /// Write the model as JSON
    #[arg(long)]
    json: bool,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> crate::Result<ExitCode> {
    let Arguments { input, function, global, r#type, unit, lines, json, output } = arguments;
    let options = DumpOptions { json, lines, units: unit, functions: function, globals: global, types: r#type };
    let opening = for_functions(&input.file, input.lenient_options(), &options.functions);
    // A file or a model holds one program.
    let members = match output.is_some() || json {
        true => Box::new(std::iter::once(open_one(&input.file, &opening, &options.functions))),
        false => DebugInfo::open_members(&input.file, &opening),
    };
    let mut has_any = false;
    let mut name = input.file.clone();
    for info in members {
        let info = info?;
        let report = match &output {
            Some(path) => info.dump_to_file(&options, path)?,
            None => {
                let member = if json { None } else { info.member() };
                match info.dump(&options, Headed::new(member, io::stdout())) {
                    Ok(report) => report,
                    Err(error) => return Ok(output_failure(&error)),
                }
            }
        };
        print_unread(info.debug_path(), &report);
        has_any |= report.units() + report.types() > 0;
        if info.member().is_none() {
            name = info.debug_path().to_owned();
        }
    }
    if !has_any {
        complain(format_args!("note: {}: nothing has such a name; * stands for any text", name.display()));
    }
    Ok(ExitCode::SUCCESS)
}
