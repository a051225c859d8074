//! The `dbgforge` command: arguments, progress and printing.

mod cv2pdb;
mod pdb;
mod terminal;

use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit status of a job that could not be done.
const FAILURE: u8 = 2;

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
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let program = arguments.first().and_then(|program| Path::new(program).file_stem()).unwrap_or_default();
    // cv2pdb's options are not in a form that clap reads.
    if program.eq_ignore_ascii_case("cv2pdb") || program.eq_ignore_ascii_case("cv2pdb64") {
        return cv2pdb::run(&arguments[1..]);
    }
    if arguments.get(1).is_some_and(|command| command == "cv2pdb") {
        return cv2pdb::run(&arguments[2..]);
    }
    match Arguments::parse().command {
        Command::Pdb(arguments) => pdb::run(*arguments),
        Command::Cv2pdb => cv2pdb::run(&[]),
    }
}
