//! Printing. Paths and names come from files, so they are never trusted to be plain text.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::{Error, Progress, Report};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::support::text::escape_control_chars;

static OUTPUT_ERROR: Mutex<Option<io::Error>> = Mutex::new(None);

/// A failure does not stop the work, and fails the command at its end. A closed pipe is the reader's choice.
pub fn say(line: impl Display) {
    if let Err(error) = writeln!(io::stdout(), "{}", escape_control_chars(&line.to_string()))
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        *OUTPUT_ERROR.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
    }
}

pub fn take_output_error() -> Option<io::Error> {
    OUTPUT_ERROR.lock().unwrap_or_else(PoisonError::into_inner).take()
}

pub fn say_json(value: &serde_json::Value) {
    format!("{value:#}").lines().for_each(say);
}

pub fn complain(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape_control_chars(&line.to_string()));
}

pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// The exit status after standard output failed.
pub fn output_failure(error: &io::Error) -> ExitCode {
    if error.kind() == io::ErrorKind::BrokenPipe {
        return ExitCode::SUCCESS;
    }
    print_failure(format_args!("standard output cannot be written: {error}"), None);
    ExitCode::from(crate::cli::FAILURE)
}

pub fn print_failure(message: impl Display, advice: Option<&str>) {
    complain(format_args!("error: {message}"));
    advice.into_iter().for_each(|advice| complain(format_args!("  {advice}")));
}

pub fn print_error(error: &Error) {
    print_failure(error, error.advice());
    // The message has the first.
    print_details(&error.details().skip(1).collect::<Vec<_>>(), "");
}

/// `hint` follows the count of those that are not shown.
pub fn print_details(details: &[impl Display], hint: &str) {
    const SHOWN: usize = 20;
    details.iter().take(SHOWN).for_each(|detail| complain(format_args!("  {detail}")));
    if details.len() > SHOWN {
        complain(format_args!("  and {} more{hint}", details.len() - SHOWN));
    }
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
            .with_message(escape_control_chars(&label.to_string()).into_owned());
        let shown = bar.clone();
        let start = Instant::now();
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
