//! `dbgforge object`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::{ObjectOptions, ObjectOutcome, Shortfall, UnwindNote, repair_object};
use serde_json::json;

use crate::cli::summary::{self, Style};
use crate::cli::terminal::{complain, counted, print_warnings, say, say_json};

const EXAMPLES: &str = "\
Examples:
  dbgforge object runtime.obj -o runtime.obj      names and unwind tables for code that has none
  dbgforge object libfoo.a -o foo.lib             CodeView in place of each member's DWARF
  dbgforge object a.o -o b.o --keep-dwarf         both formats";

/// How many functions of one kind are named without --all.
const SHOWN: usize = 5;

/// Give COFF objects CodeView and unwind tables, before they are linked
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A COFF object, or an .a or .lib archive
    #[arg(value_name = "OBJECT_OR_ARCHIVE")]
    input: PathBuf,
    /// Write the result here; it may be the input
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Keep the DWARF beside the CodeView
    #[arg(long)]
    keep_dwarf: bool,
    /// Also write the natvis that shows tagged unions and containers, for the linker's /natvis
    #[arg(long, value_name = "FILE")]
    natvis_out: Option<PathBuf>,
    /// Name every function with an irregular epilogue or a trailing call, and not only the first few
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    style: Style,
}

const KINDS: [(Shortfall, &str); 2] = [
    (Shortfall::IrregularEpilogue, "an irregular epilogue, inside which the stack is wrong"),
    (Shortfall::TrailingCall, "a call as the last instruction, through which the stack is wrong"),
];

fn subject(note: &UnwindNote) -> String {
    note.member.iter().map(|member| format!("{member}: ")).chain([note.function.clone()]).collect()
}

fn print(output: &str, outcome: &ObjectOutcome, shows_all: bool, style: &Style) {
    if outcome.changed_objects() == 0 {
        return say(format_args!("{output}: there was nothing to add"));
    }
    if outcome.report().units() > 0 {
        summary::print(output, outcome.report(), [], style);
    }
    let [named, unwound] =
        [outcome.named_functions(), outcome.unwound_functions()].map(|count| counted(count, "function"));
    say(format_args!("{output}: names for {named} without debug information, unwind entries for {unwound}"));
    for (kind, description) in KINDS {
        let notes: Vec<_> = outcome.unwind_notes().iter().filter(|note| note.shortfall == kind).collect();
        if !notes.is_empty() {
            say(format_args!("  {} with {description}:", counted(notes.len() as u64, "function")));
        }
        let shown = if shows_all { notes.len() } else { SHOWN.min(notes.len()) };
        notes[..shown].iter().for_each(|note| say(format_args!("    {}", subject(note))));
        if shown < notes.len() {
            say(format_args!("    and {} more; --all shows them", notes.len() - shown));
        }
    }
}

pub fn run(Arguments { input, output, keep_dwarf, natvis_out, all, style }: Arguments) -> crate::Result<ExitCode> {
    let options = ObjectOptions { keep_dwarf, natvis_out };
    let outcome = repair_object(&input, &output, &options)?;
    print_warnings(input.display(), outcome.report());
    for note in outcome.unwind_notes().iter().filter(|note| note.shortfall == Shortfall::NoEntry) {
        let UnwindNote { place, cause, .. } = note;
        complain(format_args!(
            "warning: {}: {} gets no unwind entry: at {place}, {cause}",
            input.display(),
            subject(note)
        ));
    }
    match style {
        Style { json: true, .. } => say_json(&json!(crate::summary::Object::new(&output, &outcome))),
        Style { quiet: false, .. } => print(&output.to_string_lossy(), &outcome, all || style.verbose, &style),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}
