//! `dbgforge object`.

mod arm64;
mod frames;
mod halide;
mod survival;
mod truth;
mod values;

use crate::support::Folder;

/// Repairs a file, and returns the report. The output passes `check`, and a second run changes nothing.
#[track_caller]
fn repair(folder: &Folder, input: &str, output: &str, options: &str) -> serde_json::Value {
    let report = folder.json(&format!("object {input} -o {output} {options}"));
    let again = folder.json(&format!("object {output} -o again {options}"));
    assert_eq!(again["changed_objects"], 0, "{again}");
    assert!(folder.read("again") == folder.read(output));
    let refused = notes(&report, "no-entry").len();
    let checked = folder.json(&format!("check {output}"));
    let findings = checked["files"].as_array().unwrap().iter().flat_map(|file| file["findings"].as_array().unwrap());
    // Code that came without lines has none.
    let is_expected = |finding: &&serde_json::Value| {
        finding["rule"] == "no-lines" || (refused > 0 && finding["rule"] == "no-unwind-entry")
    };
    assert_eq!(
        findings.filter(|finding| !is_expected(finding)).take(3).collect::<Vec<_>>(),
        [] as [&serde_json::Value; 0]
    );
    report
}

/// The functions that a report has notes of one kind on.
fn notes<'a>(report: &'a serde_json::Value, kind: &str) -> Vec<&'a str> {
    let notes = report["unwind_notes"].as_array().unwrap().iter().filter(|note| note["kind"] == kind);
    notes.map(|note| note["function"].as_str().unwrap()).collect()
}
