//! What the commands that write debug information say of it.

use std::fmt::Display;

use crate::Report;
use serde_json::{Value, json};

use crate::cli::input::{omission_lines, omissions_json};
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

/// The fields of `head`, then the report's.
pub fn to_json(mut head: Value, report: &Report) -> Value {
    let counts = [
        ("units", report.units()),
        ("functions", report.functions()),
        ("inline_sites", report.inline_sites()),
        ("types", report.types()),
        ("variables", report.variables()),
    ];
    counts.into_iter().for_each(|(name, count)| head[name] = count.into());
    head["left_out"] = omissions_json(report).into();
    head["unknown_attributes"] = report.unknown_attributes().collect();
    head["warnings"] = json!(report.warnings().collect::<Vec<_>>());
    head
}
