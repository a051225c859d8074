//! `crash` on a dump of each stop, against lldb on the same dump and the engine on the PDB.

use serde_json::Value;

use super::{Score, Stop, character, number, prepare, score};
use crate::crash::frames;
use crate::mutation::seeds;
use crate::support::Folder;
use crate::support::build::Compiler::{Clang, Gcc};
use crate::support::wine::{Target, engine};

/// The number at a path such as `v3.b[1]`.
fn number_at(frame: &Value, path: &str) -> Option<f64> {
    let mut names = path.split(['.', '[', ']']).filter(|name| !name.is_empty());
    let name = names.next()?;
    let variable = frame["variables"].as_array()?.iter().rfind(|variable| variable["name"] == name)?;
    let member =
        |value: &'_ Value, name: &str| Some(value["members"].as_array()?.iter().find(|it| it[0] == name)?[1].clone());
    let value = names.try_fold(variable["value"].clone(), |value, name| member(&value, name))?;
    number(value["text"].as_str()?.split(' ').next()?)
}

fn score_of_crash(folder: &Folder, stops: &[Stop], stacks: &[String]) -> Score {
    let mut score = Score::default();
    for (index, stop) in stops.iter().enumerate() {
        let frames = frames(folder, &format!("{index}.dmp"));
        let name_in = |line: &str| {
            Some(line.split_once("app!")?.1.split(['+', ' ']).next()?.trim_end_matches("$cold").to_owned())
        };
        let ours =
            frames.iter().filter(|frame| frame["module"] == "app.exe").map(|frame| frame["function"].as_str().unwrap());
        assert_eq!(Vec::from_iter(ours), Vec::from_iter(stacks[index].lines().filter_map(name_in)));
        for (number, values) in (usize::from(!stop.is_top)..).zip(&stop.frames) {
            for (name, expected) in values {
                // A float is written with as few digits as it needs.
                let shown = number_at(&frames[number], name)
                    .map(|it| if it as f32 as f64 == *expected { *expected } else { it });
                score.add(index, number, name.clone(), *expected, shown);
            }
        }
    }
    score
}

fn score_of_lldb(folder: &Folder, stops: &[Stop]) -> Score {
    let mut script = String::new();
    for (index, stop) in stops.iter().enumerate() {
        script += &format!("target create app.exe --core {index}.dmp\n");
        for (number, values) in (usize::from(!stop.is_top)..).zip(&stop.frames) {
            script += &format!("frame select {number}\n");
            values.iter().for_each(|(name, _)| script += &format!("frame variable {name}\n"));
        }
    }
    folder.write("script", script);
    let mut lldb = folder.command("lldb-22 --batch --no-lldbinit");
    let output = lldb.args(["-o", "command source --stop-on-error false script"]).output().unwrap().stdout;
    let output = String::from_utf8_lossy(&output);
    let mut replies = output.split("(lldb) ").filter(|reply| reply.starts_with("frame variable "));
    let mut score = Score::default();
    for (index, stop) in stops.iter().enumerate() {
        for (frame, values) in (usize::from(!stop.is_top)..).zip(&stop.frames) {
            for (name, expected) in values {
                let text =
                    replies.next().unwrap().lines().nth(1).and_then(|line| line.split_once(" = ")).map(|it| it.1);
                let shown = text.and_then(|text| number(text).or_else(|| character(text)));
                let shown = shown.map(|it| if (it - expected).abs() <= expected.abs() * 1e-7 { *expected } else { it });
                score.add(index, frame, name.clone(), *expected, shown);
            }
        }
    }
    score
}

#[test]
fn crash_shows_more_than_lldb_and_the_engine_and_nothing_wrong_of_its_own() {
    for compiler in [Gcc, Clang] {
        let mut totals = [[0; 2]; 3];
        for seed in seeds(4) {
            let (folder, stops) = prepare("in-dumps", seed, compiler, "-O2 -gdwarf-5");
            folder.convert("app.exe");
            let in_engine = score(&folder, &stops, compiler);
            let dump = |stop| ["g".to_owned(), "k".to_owned(), format!(".dump /md /o {stop}.dmp")];
            let replies = engine(&folder, Target::Live, "app.exe", &Vec::from_iter((0..stops.len()).flat_map(dump)));
            // lldb reads a PDB too, if it finds one.
            folder.run("rm app.pdb");
            let ours = score_of_crash(&folder, &stops, &Vec::from_iter(replies.into_iter().skip(1).step_by(3)));
            let in_lldb = score_of_lldb(&folder, &stops);
            let is_own = |wrong: &&super::Mismatch| {
                let is_same = |it: &super::Mismatch| {
                    (it.stop, it.frame, &it.name) == (wrong.stop, wrong.frame, &wrong.name)
                        && (it.shown - wrong.shown).abs() <= it.shown.abs() * 1e-6
                };
                !in_lldb.mismatches.iter().any(is_same)
            };
            let own: Vec<_> = ours.mismatches.iter().filter(is_own).collect();
            assert!(own.is_empty(), "{compiler:?} {seed}: {own:?}");
            for (total, score) in totals.iter_mut().zip([ours, in_lldb, in_engine]) {
                *total = [total[0] + score.right, total[1] + score.mismatches.len()];
            }
        }
        println!("{compiler:?}: right and wrong in crash, lldb and the engine: {totals:?}");
        assert!(totals[0][0] > totals[1][0].max(totals[2][0]));
    }
}
