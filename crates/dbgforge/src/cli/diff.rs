//! `dbgforge diff`.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::{DebugInfo, DiffOutcome, Item, summary};
use clap::builder::PossibleValuesParser;
use serde_json::json;

use crate::cli::FOUND;
use crate::cli::input::Choice;
use crate::cli::terminal::{complain, grouped, print_warnings, say, say_json};

const EXAMPLES: &str = "\
Examples:
  dbgforge diff app.exe app.pdb                       what the PDB lacks of the DWARF
  dbgforge diff O0.o O2.o app.exe                     which stage lost what
  dbgforge diff old.o new.o --allow location,line     for CI: fail only on other losses

The exit status is 1 if anything is lost or changed that is not allowed.";

/// Show what each file lost or changed of the one before it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Images, objects, PDBs or JSON models, from the earliest stage
    #[arg(required = true, num_args = 2.., value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only count these kinds of loss, and do not fail on them
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = PossibleValuesParser::new(Item::ALL.iter().map(|item| item.name())))]
    allow: Vec<String>,
    #[command(flatten)]
    choice: Choice,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    fn allows(&self, item: Item) -> bool {
        self.allow.iter().any(|name| name == item.name())
    }
}

/// Each member of `earlier` with its partner: that of its name, or the only one.
fn partners<'a>(earlier: &'a [DebugInfo], later: &'a [DebugInfo]) -> Vec<(&'a DebugInfo, Option<&'a DebugInfo>)> {
    if let [only] = later
        && (earlier.len() == 1 || only.member().is_none())
    {
        return earlier.iter().map(|member| (member, Some(only))).collect();
    }
    // An archive may have several members of one name.
    let mut by_name: HashMap<_, VecDeque<_>> = HashMap::new();
    later.iter().for_each(|member| by_name.entry(member.member()).or_default().push_back(member));
    earlier.iter().map(|member| (member, by_name.get_mut(&member.member()).and_then(VecDeque::pop_front))).collect()
}

pub fn run(arguments: Arguments) -> crate::Result<ExitCode> {
    let options = arguments.choice.options(None);
    let open = |path: &PathBuf| DebugInfo::open_members(path, &options).collect::<crate::Result<Vec<_>>>();
    let mut earlier = open(&arguments.files[0])?;
    let allowed: Vec<_> = Item::ALL.iter().copied().filter(|&item| arguments.allows(item)).collect();
    let mut stages = Vec::new();
    let mut has_loss = false;
    for (number, pair) in arguments.files.windows(2).enumerate() {
        let later = open(&pair[1])?;
        for (before, after) in partners(&earlier, &later) {
            let Some(after) = after else {
                let file = pair[1].display();
                complain(format_args!(
                    "{file} has no member with debug information to compare {} with",
                    before.path().display()
                ));
                has_loss = true;
                continue;
            };
            let [first, second] = [(before, &pair[0]), (after, &pair[1])]
                .map(|(info, file)| if info.member().is_some() { info.path() } else { file });
            let outcome = before.diff(after);
            if number == 0 {
                print_warnings(first.display(), outcome.earlier_report());
            }
            print_warnings(second.display(), outcome.later_report());
            if !outcome.is_by_address() && outcome.differences().is_empty() && !arguments.json && first != second {
                let [first, second] = [first, second].map(Path::display);
                complain(format_args!(
                    "note: {first} and {second} are not of the same code, so places were not compared"
                ));
            }
            has_loss |= outcome.differences().iter().any(|found| !arguments.allows(found.item()));
            match arguments.json {
                true => stages.push(json!(summary::Diff::new(first, second, &outcome, &allowed))),
                false => print(&arguments, first, second, &outcome),
            }
        }
        earlier = later;
    }
    if arguments.json {
        say_json(&json!({ "stages": stages }));
    }
    Ok(ExitCode::from(if has_loss { FOUND } else { 0 }))
}

fn method(outcome: &DiffOutcome) -> &'static str {
    if outcome.is_by_address() { "address" } else { "name" }
}

fn print(arguments: &Arguments, earlier: &Path, later: &Path, outcome: &DiffOutcome) {
    let differences = outcome.differences();
    let mut counts = Vec::new();
    if differences.is_empty() {
        return;
    }
    say(format_args!("{}, against {}, by {}:", later.display(), earlier.display(), method(outcome)));
    for same_kind in differences.chunk_by(|a, b| a.item() == b.item()) {
        let item = same_kind[0].item();
        let count = grouped(same_kind.len() as u64);
        if !arguments.allows(item) {
            same_kind.iter().for_each(|found| say(format_args!("  {found}")));
        }
        counts.push(format!("{} {count}{}", item.name(), if arguments.allows(item) { " (allowed)" } else { "" }));
    }
    say(format_args!("  in all: {}", counts.join(", ")));
}
