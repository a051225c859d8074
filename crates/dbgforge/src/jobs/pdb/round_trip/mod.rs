//! Generated models go through JSON and through a PDB, and come back. `DBGFORGE_SEEDS=N` runs more.

mod generator;

use std::fs;
use std::path::Path;

use super::convert::{PdbContents, stage_pdb};
use super::verify;
use crate::container::pe::PdbIdentity;
use crate::convert::Driver;
use crate::support::staging::commit_all;
use crate::{DebugInfo, DumpOptions, Item, Omission, PdbOptions, Report};

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("DBGFORGE_SEEDS").map_or(150, |count| count.parse().unwrap())
}

fn open(path: &Path) -> DebugInfo {
    DebugInfo::open(path, &Default::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn generated(folder: &Path, seed: u64) -> (DebugInfo, generator::Counts) {
    let (model, counts) = generator::model(seed);
    fs::write(folder.join("model.json"), model.to_string()).unwrap();
    let mut info = open(&folder.join("model.json"));
    info.program.debug_id = Some(PdbIdentity { guid: [7; 16], age: 1 });
    (info, counts)
}

fn tree(info: &DebugInfo) -> (Vec<String>, Report) {
    let mut text = Vec::new();
    let report = info.dump(&DumpOptions { lines: true, ..Default::default() }, &mut text).unwrap();
    (String::from_utf8(text).unwrap().lines().map(str::to_owned).collect(), report)
}

#[test]
fn json_loses_nothing() {
    for seed in seeds() {
        let folder = tempfile::tempdir().unwrap();
        let (first, counts) = generated(folder.path(), seed);
        let [again, third] = ["again.json", "third.json"].map(|name| folder.path().join(name));
        first.dump_to_file(&DumpOptions { json: true, ..Default::default() }, &again).unwrap();
        let second = open(&again);
        second.dump_to_file(&DumpOptions { json: true, ..Default::default() }, &third).unwrap();
        let (before, _) = tree(&first);
        let (after, report) = tree(&second);
        assert_eq!(before, after, "seed {seed}");
        assert_eq!([report.functions(), report.inline_sites(), report.variables()], counts, "seed {seed}");
        assert_eq!(tree(&open(&third)).0, before, "seed {seed}");
        for outcome in [first.diff(&second), second.diff(&first)] {
            assert!(outcome.is_by_address() && outcome.differences().is_empty(), "seed {seed}: {outcome:?}");
        }
    }
}

fn write_pdb(model: &DebugInfo, path: &Path, options: &PdbOptions) -> Report {
    let program = &model.program;
    let contents = PdbContents { sections: &[], publics: &program.symbols, natvis: &[], sources: None };
    let mut report = Report::default();
    let staged = stage_pdb(program, path, contents, options, &Driver::default(), &mut report).unwrap();
    commit_all(vec![staged], &program.inputs).unwrap();
    report
}

#[test]
fn a_pdb_loses_only_what_it_declares() {
    let options = PdbOptions { verify: true, ..Default::default() };
    let mut reasons = Vec::new();
    let mut faults = Vec::new();
    for seed in seeds() {
        let folder = tempfile::tempdir().unwrap();
        let ((model, counts), path) = (generated(folder.path(), seed), folder.path().join("model.pdb"));
        let mut report = write_pdb(&model, &path, &options);
        let found = verify::contents(|| Ok(&model.program), &path, &options, &Driver::default(), &mut report).unwrap();
        faults.extend(found.into_iter().take(1).map(|fault| format!("seed {seed}: {fault}")));
        assert_eq!([report.functions(), report.inline_sites()], counts[..2], "seed {seed}");
        reasons.extend(report.omissions().map(|(reason, _)| reason));
    }
    assert!(faults.is_empty(), "{faults:#?}");
    for reason in [Omission::ComputedLocation, Omission::PartialValue, Omission::VirtualBase, Omission::HiddenVariable]
    {
        assert!(reasons.contains(&reason), "no model has {reason}");
    }
}

#[test]
fn verification_fails_on_a_loss_that_is_not_declared() {
    let options = PdbOptions { verify: true, ..Default::default() };
    let folder = tempfile::tempdir().unwrap();
    let ((model, _), path) = (generated(folder.path(), 1), folder.path().join("model.pdb"));
    let mut report = write_pdb(&model, &path, &options);
    let lost =
        model.diff(&open(&path)).differences().iter().find(|found| found.item() == Item::Location).unwrap().clone();
    report.ledger.as_mut().unwrap().retain(|entry| entry.0 != crate::report::ledger_key(Item::Location, lost.name()));
    let faults = verify::contents(|| Ok(&model.program), &path, &options, &Driver::default(), &mut report).unwrap();
    assert!(
        faults.iter().any(|fault| fault.starts_with(&format!("lost location of {} in ", lost.name()))),
        "{faults:?}"
    );
}
