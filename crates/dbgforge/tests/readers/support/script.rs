//! Debugger sessions written in a program's comments. They run in the order in which they stand:
//!
//! ```text
//! >>> COMMAND        runs a command in WinDbg's engine
//! === PATTERN        a later line of its reply has this
//! !!! PATTERN        no line of its reply has this
//! ??? NAME = VALUE   `dx NAME` shows this
//! @@label            names its line; `@label@` in the above is that line's number
//! ```
//!
//! In a pattern, `...` stands for any text and a space for any spaces. A marker followed by
//! `[gcc]` or `[clang]` applies to that compiler alone.

use super::Folder;
use super::wine::{Target, engine};

pub fn matches(line: &str, pattern: &str) -> bool {
    let line = format!(" {} ", line.split_whitespace().collect::<Vec<_>>().join(" "));
    let mut rest = line.as_str();
    pattern.split("...").all(|part| rest.split_once(part).map(|(_, after)| rest = after).is_some())
}

#[derive(Clone, Default)]
pub struct Step {
    pub command: String,
    pub present: Vec<String>,
    pub absent: Vec<String>,
}

pub fn parse(source: &str, family: &str) -> Vec<Step> {
    let labels = (1..)
        .zip(source.lines())
        .filter_map(|(number, line): (u32, _)| Some((line.split_once("@@")?.1.split(' ').next()?, number)));
    let source = labels
        .fold(source.to_owned(), |source, (label, number)| source.replace(&format!("@{label}@"), &number.to_string()));
    let mut steps: Vec<Step> = Vec::new();
    for line in source.lines() {
        let found = [">>>", "===", "!!!", "???"]
            .into_iter()
            .find_map(|marker| Some((marker, line.split_once(&format!(" {marker}"))?.1)));
        let Some((marker, text)) = found else { continue };
        let (only_for, text) = text.strip_prefix('[').and_then(|text| text.split_once(']')).unwrap_or((family, text));
        let text = text.trim_end_matches("*/").trim().to_owned();
        match marker {
            _ if only_for != family => {}
            ">>>" => steps.push(Step { command: text, present: vec![], absent: vec![] }),
            "???" => {
                let (name, value) = text.split_once(" = ").unwrap();
                steps.push(Step {
                    command: format!("dx {name}"),
                    present: vec![format!("{name} : {value} ")],
                    absent: vec![],
                });
            }
            "===" => steps.last_mut().unwrap().present.push(text),
            _ => steps.last_mut().unwrap().absent.push(text),
        }
    }
    steps
}

/// Runs the session in `source` on `app.exe`.
#[track_caller]
pub fn check(folder: &Folder, target: Target, source: &str, family: &str) {
    check_steps(folder, target, "app.exe", &parse(source, family));
}

#[track_caller]
pub fn check_steps(folder: &Folder, target: Target, file: &str, steps: &[Step]) {
    assert!(steps.iter().any(|step| !step.present.is_empty()), "the session expects nothing");
    let replies = engine(folder, target, file, &steps.iter().map(|step| &step.command).collect::<Vec<_>>());
    let mut faults = String::new();
    for (step, reply) in steps.iter().zip(&replies) {
        let mut lines = reply.lines();
        let missing = step.present.iter().find(|pattern| !lines.any(|line| matches(line, pattern)));
        let unwanted =
            step.absent.iter().map(String::as_str).find(|pattern| reply.lines().any(|line| matches(line, pattern)));
        let shown: Vec<_> = reply.lines().filter(|line| !line.starts_with("***")).take(60).collect();
        for (verb, pattern) in missing
            .map(|pattern| ("lacks", pattern.as_str()))
            .into_iter()
            .chain(unwanted.map(|pattern| ("has", pattern)))
        {
            faults += &format!("`{}` {verb} `{pattern}`:\n{}\n", step.command, shown.join("\n"));
        }
    }
    // The engine has no files of its own here, and says so.
    let log = String::from_utf8_lossy(&folder.read("wine.log")).to_lowercase();
    let is_about_natvis = |line: &&str| {
        (line.contains(".natvis") || line.contains("natvis for")) && !line.starts_with("no .natvis files found")
    };
    let asks_for_it = steps.iter().any(|step| step.command.starts_with(".nv"));
    faults.extend(log.lines().filter(|line| !asks_for_it && is_about_natvis(line)).map(|line| format!("{line}\n")));
    assert!(faults.is_empty(), "in {}:\n{faults}", folder.0.display());
}
