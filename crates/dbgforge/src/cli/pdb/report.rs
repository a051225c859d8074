//! What `dbgforge pdb` says of its images.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Arguments;
use crate::cli::summary::{self, some_of};
use crate::cli::terminal::{complain, counted, grouped, print_details, print_failure, print_warnings, say, say_json};
use crate::jobs::pdb::batch::{Outcome, Skip};
use crate::{PdbOutcome, Report};

impl Skip {
    const ALL: [Self; 5] = [Self::NoDwarf, Self::Signed, Self::OwnPdb, Self::OtherProcessor, Self::OutsideLink];

    /// For scripts, and for people.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::NoDwarf => ("no-dwarf", "no DWARF, and no PDB"),
            Self::Signed => ("signed", "signed, and an edit would break the signature"),
            Self::OwnPdb => ("own-pdb", "already has a PDB"),
            Self::OtherProcessor => ("other-processor", "not for x86, x64 or ARM64"),
            Self::OutsideLink => ("outside-link", "a link that leads out of the folder"),
        }
    }
}

/// `tree` names the folders, whose images get one summary.
pub fn print(outcomes: &[(PathBuf, Outcome)], tree: Option<&String>, arguments: &Arguments) {
    let style = &arguments.style;
    let is_for_people = !style.json && !style.quiet;
    let lists_each = is_for_people && (tree.is_none() || style.verbose);
    print_all_warnings(outcomes);
    for (image, outcome) in outcomes {
        match outcome {
            Outcome::Converted(outcome) => {
                if arguments.time {
                    print_times(image, outcome);
                }
                if lists_each {
                    print_converted(image, outcome, arguments);
                }
            }
            Outcome::Skipped { reason, .. } => {
                if lists_each {
                    say(format_args!("{}: passed over: {}", image.display(), reason.names().1));
                }
            }
            Outcome::Failed(error) => {
                print_failure(error, error.advice());
                print_details(&Vec::from_iter(error.details()), "; --json lists them all");
            }
        }
    }
    if style.json {
        say_json(&json!({ "images": Vec::from_iter(outcomes.iter().map(to_json)) }));
    } else if let Some(tree) = tree.filter(|_| is_for_people) {
        print_tree(tree, outcomes, arguments);
    }
}

fn report_of(outcome: &Outcome) -> Option<&Report> {
    match outcome {
        Outcome::Converted(outcome) => Some(outcome.report()),
        Outcome::Skipped { report, .. } => Some(report),
        Outcome::Failed(_) => None,
    }
}

/// Images that have the same warnings share their lines.
fn print_all_warnings(outcomes: &[(PathBuf, Outcome)]) {
    let mut groups: IndexMap<Vec<&str>, (&Report, Vec<_>)> = IndexMap::new();
    for (image, outcome) in outcomes {
        if let Some(report) = report_of(outcome) {
            groups.entry(report.warnings().collect()).or_insert((report, Vec::new())).1.push(image.display());
        }
    }
    groups.values().for_each(|(report, images)| print_warnings(some_of(images), report));
}

fn print_converted(image: &Path, outcome: &PdbOutcome, arguments: &Arguments) {
    let report = outcome.report();
    let pdb = outcome.pdb().display();
    if outcome.was_current() {
        return say(format_args!("{pdb}: kept; {} has no DWARF left, and this PDB matches it", image.display()));
    }
    summary::print(pdb, report, [(report.publics(), "public")], &arguments.style);
    print_sources(report, arguments);
    outcome.load_advice().into_iter().for_each(|advice| say(format_args!("  {advice}")));
}

fn print_sources(report: &Report, arguments: &Arguments) {
    if !arguments.embed_sources {
        return;
    }
    let embedded = BTreeSet::from_iter(report.embedded_sources());
    say(format_args!("  embedded {}", counted(embedded.len() as u64, "source file")));
    if arguments.style.verbose {
        embedded.iter().for_each(|path| say(format_args!("    {path}")));
    }
    let withheld = Vec::from_iter(BTreeSet::from_iter(report.withheld_sources()));
    if !withheld.is_empty() {
        say(format_args!("  not embedded, since they are hidden or outside the project: {}", some_of(&withheld)));
        say("  To embed those, name their folder with --source-dir.");
    }
}

fn print_tree(tree: &str, outcomes: &[(PathBuf, Outcome)], arguments: &Arguments) {
    let mut total = Report::default();
    let mut counts = [(0, "converted"), (0, "up to date"), (0, "passed over"), (0, "failed")];
    let mut unnamed_pdbs = Vec::new();
    for (image, outcome) in outcomes {
        let kind = match outcome {
            Outcome::Converted(outcome) => {
                total.absorb(outcome.report().clone());
                unnamed_pdbs.extend(outcome.load_advice().map(|_| image.display()));
                usize::from(outcome.was_current())
            }
            Outcome::Skipped { .. } => 2,
            Outcome::Failed(_) => 3,
        };
        counts[kind].0 += 1;
    }
    let counts =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{} {what}", grouped(*count)));
    say(format_args!("{tree}: {}", Vec::from_iter(counts).join(", ")));
    for skip in Skip::ALL {
        let has_reason = |outcome: &Outcome| matches!(outcome, Outcome::Skipped { reason, .. } if *reason == skip);
        let images: Vec<_> =
            outcomes.iter().filter(|(_, outcome)| has_reason(outcome)).map(|(image, _)| image.display()).collect();
        if !images.is_empty() {
            say(format_args!("  {}: {}", skip.names().1, some_of(&images)));
        }
    }
    if !unnamed_pdbs.is_empty() {
        say(format_args!("  does not name its PDB (--verbose says how to load it): {}", some_of(&unnamed_pdbs)));
    }
    for (reason, line) in summary::shown_omissions(&total, &arguments.style) {
        let has_it =
            |outcome| report_of(outcome).is_some_and(|report| report.omissions().any(|(own, _)| own == reason));
        let images = outcomes.iter().filter(|(_, outcome)| has_it(outcome)).map(|(image, _)| image.display());
        say(format_args!("  {line}, in {}", some_of(&Vec::from_iter(images))));
    }
    if total.units() > 0 {
        print_sources(&total, arguments);
    }
}

fn to_json((image, outcome): &(PathBuf, Outcome)) -> Value {
    match outcome {
        Outcome::Converted(outcome) => json!(crate::summary::Pdb::new(image, outcome)),
        Outcome::Skipped { reason, pdb, report } => json!({
            "image": image.to_string_lossy(),
            "status": "skipped",
            "reason": reason.names().0,
            "pdb": pdb.as_ref().map(|pdb| pdb.to_string_lossy()),
            "warnings": Vec::from_iter(report.warnings()),
        }),
        Outcome::Failed(error) => json!({
            "image": image.to_string_lossy(),
            "status": "failed",
            "error": error.to_string(),
            "advice": error.advice(),
            "faults": Vec::from_iter(error.details()),
        }),
    }
}

fn print_times(image: &Path, outcome: &PdbOutcome) {
    let print = |name: &dyn Display, wall: Duration, processor: Duration| {
        let [wall, processor] = [wall, processor].map(|time| 1000.0 * time.as_secs_f64());
        complain(format_args!("{wall:9.1} ms {processor:9.1} ms of processor  {name}"));
    };
    for ((phase, wall), (_, processor)) in outcome.phases().zip(outcome.processor_times()) {
        print(&phase, wall, processor);
    }
    print(
        &image.display(),
        outcome.phases().map(|phase| phase.1).sum(),
        outcome.processor_times().map(|phase| phase.1).sum(),
    );
}
