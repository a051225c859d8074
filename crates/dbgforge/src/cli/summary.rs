//! What the commands that write debug information say of it.

use std::fmt::Display;

use crate::cli::input::omission_lines;
use crate::cli::terminal::{counted, grouped, say};
use crate::{Omission, Report};

#[derive(clap::Args)]
pub struct Style {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Print only errors and warnings
    #[arg(short, long, conflicts_with = "json")]
    pub quiet: bool,
    /// Also list what is routinely left out, and each file
    #[arg(short, long, conflicts_with = "quiet")]
    pub verbose: bool,
}

/// `more` are counts of the command's own, each with its noun.
pub fn print(file: impl Display, report: &Report, more: impl IntoIterator<Item = (u64, &'static str)>, style: &Style) {
    let counts = [
        (report.functions(), "function"),
        (report.inline_sites(), "inline site"),
        (report.types(), "type"),
        (report.variables(), "variable"),
    ];
    let counts: Vec<_> = counts.into_iter().chain(more).map(|(count, noun)| counted(count, noun)).collect();
    say(format_args!("{file}: {}", counts.join(", ")));
    shown_omissions(report, style).iter().for_each(|(_, line)| say(format_args!("  {line}")));
}

/// By default only those that the user can do something about, or that are not routine.
pub fn shown_omissions(report: &Report, style: &Style) -> Vec<(Omission, String)> {
    use Omission::*;
    let is_notable = |reason| {
        matches!(
            reason,
            DamagedUnit
                | MissingSplitUnit
                | UnknownAttribute
                | DeclaredClass
                | LinkTimeClasses
                | OldPtx
                | HeapBase
                | UnwindEntry
                | AddressSpace
        )
    };
    let lines = report.omissions().map(|(reason, _)| reason).zip(omission_lines(report));
    lines.filter(|&(reason, _)| style.verbose || is_notable(reason)).collect()
}

/// The first few, and the number of the rest.
pub fn some_of(items: &[impl Display]) -> String {
    const SHOWN: usize = 3;
    let shown = Vec::from_iter(items.iter().take(SHOWN).map(ToString::to_string)).join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {} more", grouped(more as u64)),
    }
}
