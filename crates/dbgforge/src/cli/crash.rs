//! `dbgforge crash`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use crate::cli::input::Places;
use crate::cli::terminal::{complain, say, say_json};
use crate::crash::{Crash, Frame, MissingModule};
use crate::{CrashOptions, read_crash};

const EXAMPLES: &str = "\
Examples:
  dbgforge crash app.dmp --symbols store               the stack that crashed, with its variables
  dbgforge crash app.dmp --all-threads --no-values     every stack, for a public report";

/// Show the exception, the stack and the variables in a minidump
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The minidump. Its modules are sought beside it, and in each place of --symbols
    dump: PathBuf,
    #[command(flatten)]
    places: Places,
    /// Show every thread, and not only the one that crashed
    #[arg(long)]
    all_threads: bool,
    /// Show at most this many frames of a thread, beside the inlined ones
    #[arg(long, value_name = "N", default_value_t = CrashOptions::default().depth)]
    depth: usize,
    /// Show no variables, which may hold secrets
    #[arg(long)]
    no_values: bool,
    /// Print the crash as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> crate::Result<ExitCode> {
    let Arguments { dump, places, all_threads, depth, no_values, json } = arguments;
    let crash = read_crash(&dump, &CrashOptions { symbols: places.symbols, all_threads, depth, values: !no_values })?;
    crash.warnings.iter().for_each(|warning| complain(format_args!("warning: {}: {warning}", dump.display())));
    if json {
        say_json(&json!(crash))
    } else {
        print(&crash)
    }
    Ok(ExitCode::SUCCESS)
}

fn print(crash: &Crash) {
    for (number, thread) in crash.threads.iter().enumerate() {
        let name = thread.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        match (&crash.exception, number) {
            (Some(exception), 0) => say(format_args!("{}, in thread {}{name}", exception.description, thread.id)),
            (None, 0) => say(format_args!("Thread {}{name}", thread.id)),
            _ => ["".to_owned(), format!("Thread {}{name}", thread.id)].into_iter().for_each(say),
        }
        thread.frames.iter().enumerate().for_each(|(number, frame)| print_frame(number, frame));
        if thread.is_cut {
            say("and more; --depth shows them");
        }
    }
    if !crash.missing.is_empty() {
        say("");
    }
    crash.missing.iter().for_each(print_missing);
}

fn print_frame(number: usize, frame: &Frame) {
    let address = match &frame.module {
        Some(module) => format!("{module}+{:#x}", frame.offset),
        None => format!("{:#x}", frame.address),
    };
    let place = match (&frame.function, frame.file.as_ref().zip(frame.line)) {
        (_, Some((file, line))) => format!(" at {file}:{line}"),
        (Some(_), None) => format!(" in {address}"),
        (None, None) => String::new(),
    };
    let inlined = if frame.is_inlined { " (inlined)" } else { "" };
    let guessed = if frame.is_guessed { " (guessed)" } else { "" };
    let folded = if frame.is_folded { " (folded)" } else { "" };
    say(format_args!("#{number} {}{inlined}{guessed}{folded}{place}", frame.function.as_ref().unwrap_or(&address)));
    for variable in &frame.variables {
        let value = variable.value.as_ref().map_or("unavailable", |value| &value.text);
        say(format_args!("    {}: {} = {value}", variable.name, variable.type_name));
    }
}

fn print_missing(missing: &MissingModule) {
    let id = missing.debug_id.as_ref().or(missing.code_id.as_ref()).map_or("no id", String::as_str);
    say(format_args!("No debug information for {} ({id}), in: {}", missing.module, missing.searched.join(", ")));
    missing.rejected.iter().for_each(|cause| say(format_args!("  {cause}")));
}
