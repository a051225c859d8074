//! Printing. Paths and names come from files, so they are never trusted to be plain text.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use dbgforge::{Error, Progress, Report};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Spells out control characters, which a terminal would obey.
pub fn inert(text: impl Display) -> String {
    let escape = |character: char| {
        if character.is_control() { character.escape_default().to_string() } else { character.to_string() }
    };
    text.to_string().chars().map(escape).collect()
}

/// A closed pipe is the reader's choice, and no reason to stop converting.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{}", inert(line));
}

pub fn complain(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", inert(line));
}

pub fn print_failure(message: impl Display, advice: Option<&str>) {
    complain(format_args!("error: {message}"));
    advice.into_iter().for_each(|advice| complain(format_args!("  {advice}")));
}

pub fn print_error(error: &Error) {
    print_failure(error, error.advice());
}

pub fn print_warnings(image: impl Display, report: &Report) {
    const SHOWN: usize = 10;
    report.warnings().take(SHOWN).for_each(|warning| complain(format_args!("warning: {image}: {warning}")));
    if let more @ 1.. = report.warnings().skip(SHOWN).count() {
        complain(format_args!("warning: {image}: and {more} more; --json lists them all"));
    }
}

/// A bar that appears on a terminal once the work proves long, and goes when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn start(label: impl Display) -> Option<(Self, Progress)> {
        const STEPS: u64 = 1000;
        const DELAY: Duration = Duration::from_millis(300);
        if !io::stderr().is_terminal() {
            return None;
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%").ok()?;
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(inert(label));
        let (shown, start) = (bar.clone(), Instant::now());
        let progress = Progress::new(move |share| {
            if shown.is_hidden() && start.elapsed() > DELAY {
                shown.set_draw_target(ProgressDrawTarget::stderr());
            }
            shown.set_position((share * STEPS as f64) as u64);
        });
        Some((Self(bar), progress))
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
