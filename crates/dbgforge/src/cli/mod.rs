//! The `dbgforge` command: arguments, progress and printing. The Python package has it too.

mod breakpad;
mod check;
#[cfg(feature = "crash")]
mod crash;
mod cv2pdb;
mod diff;
mod dump;
mod dwarf;
mod emit;
mod input;
mod lookup;
mod object;
mod pdb;
#[cfg(feature = "shader")]
mod shader;
mod signals;
mod summary;
mod terminal;
#[cfg(feature = "view")]
mod view;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// The exit status of a job that found errors or losses.
pub const FOUND: u8 = 1;
/// That of a job that could not be done.
pub const FAILURE: u8 = 2;

const COMPLETION_EXAMPLES: &str = "\
Examples:
  dbgforge completions bash > ~/.local/share/bash-completion/completions/dbgforge
  dbgforge completions powershell >> $PROFILE";

#[derive(Parser)]
#[command(name = "dbgforge", version, about = "A debug-information toolkit")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Pdb(Box<pdb::Arguments>),
    /// Do the same with cv2pdb's arguments
    Cv2pdb,
    Dwarf(dwarf::Arguments),
    Breakpad(breakpad::Arguments),
    #[cfg(feature = "crash")]
    Crash(crash::Arguments),
    Dump(dump::Arguments),
    Lookup(lookup::Arguments),
    Check(check::Arguments),
    Diff(diff::Arguments),
    #[cfg(feature = "view")]
    View(view::Arguments),
    #[cfg(feature = "shader")]
    Shader(Box<shader::Arguments>),
    Emit(emit::Arguments),
    Object(object::Arguments),
    /// Print a script that completes these commands in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write a man page for each of these commands
    #[command(after_help = "Example:\n  dbgforge man ~/.local/share/man/man1")]
    Man {
        /// The folder for the pages
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// `arguments` start with the name of the program.
pub fn run(arguments: &[OsString]) -> ExitCode {
    signals::clean_up_on_interrupt();
    let status = run_command(arguments);
    terminal::take_output_error().map_or(status, |error| terminal::output_failure(&error))
}

fn run_command(arguments: &[OsString]) -> ExitCode {
    let program = arguments.first().and_then(|program| Path::new(program).file_stem()).unwrap_or_default();
    // cv2pdb's options are not in a form that clap reads.
    if program.eq_ignore_ascii_case("cv2pdb") || program.eq_ignore_ascii_case("cv2pdb64") {
        return cv2pdb::run(&arguments[1..]);
    }
    if arguments.get(1).is_some_and(|command| command == "cv2pdb") {
        return cv2pdb::run(&arguments[2..]);
    }
    let result = match Arguments::parse_from(arguments).command {
        Command::Pdb(arguments) => Ok(pdb::run(*arguments)),
        Command::Cv2pdb => Ok(cv2pdb::run(&[])),
        Command::Dwarf(arguments) => dwarf::run(arguments),
        Command::Breakpad(arguments) => Ok(breakpad::run(arguments)),
        #[cfg(feature = "crash")]
        Command::Crash(arguments) => crash::run(arguments),
        Command::Dump(arguments) => dump::run(arguments),
        Command::Lookup(arguments) => lookup::run(arguments),
        Command::Check(arguments) => Ok(check::run(arguments)),
        Command::Diff(arguments) => diff::run(arguments),
        #[cfg(feature = "view")]
        Command::View(arguments) => view::run(arguments),
        #[cfg(feature = "shader")]
        Command::Shader(arguments) => shader::run(*arguments),
        Command::Emit(arguments) => emit::run(arguments),
        Command::Object(arguments) => object::run(arguments),
        Command::Completions { shell } => Ok(print_completions(shell)),
        Command::Man { folder } => write_man_pages(&folder),
    };
    result.unwrap_or_else(|error| {
        terminal::print_error(&error);
        ExitCode::from(FAILURE)
    })
}

fn print_completions(shell: clap_complete::Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "dbgforge", &mut script);
    std::io::stdout().write_all(&script).map_or_else(|error| terminal::output_failure(&error), |()| ExitCode::SUCCESS)
}

fn write_man_pages(folder: &Path) -> crate::Result<ExitCode> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .map_err(|error| crate::Error::writing(folder, error))?;
    Ok(ExitCode::SUCCESS)
}

/// For `main`, which chooses the allocator.
#[doc(hidden)]
pub fn release_free_memory_with(release: fn()) {
    crate::convert::RELEASE_FREE_MEMORY.get_or_init(|| release);
}
