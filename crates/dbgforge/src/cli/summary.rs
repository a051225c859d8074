//! What the commands that write debug information say of it.

use std::fmt::Display;

use crate::Report;

use crate::cli::input::omission_lines;
use crate::cli::terminal::{counted, say};

#[derive(clap::Args)]
pub struct Style {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Print only errors and warnings
    #[arg(short, long, conflicts_with = "json")]
    pub quiet: bool,
}

/// `more` are counts of the command's own, each with its noun.
pub fn print(file: impl Display, report: &Report, more: impl IntoIterator<Item = (u64, &'static str)>) {
    let counts = [
        (report.functions(), "function"),
        (report.inline_sites(), "inline site"),
        (report.types(), "type"),
        (report.variables(), "variable"),
    ];
    let counts: Vec<_> = counts.into_iter().chain(more).map(|(count, noun)| counted(count, noun)).collect();
    say(format_args!("{file}: {}", counts.join(", ")));
    omission_lines(report).for_each(|line| say(format_args!("  {line}")));
}
