//! The same programs with CodeView alone: gdb, on the DWARF that is made from the PDB, against the engine.

use super::{Score, Stop, number, prepare, score};
use crate::mutation::seeds;
use crate::support::Folder;
use crate::support::build::Compiler::{self, Clang, Clang32};
use crate::support::debuggers::gdb_for_windows;

fn score_in_gdb(folder: &Folder, stops: &[Stop], compiler: Compiler, load: &str) -> Score {
    let frames = |stop: &'_ Stop| (usize::from(!stop.is_top)..).zip(stop.frames.clone());
    let mut commands: Vec<String> = Vec::new();
    for stop in stops {
        commands.push("continue".into());
        // The engine stands before the `int3`, and gdb behind it.
        commands.push("set $pc = $pc - 1".into());
        for (number, frame) in frames(stop) {
            commands.push(format!("frame {number}"));
            commands.extend(frame.iter().map(|(name, _)| format!("output {name}")));
        }
        commands.extend(["frame 0", "set $pc = $pc + 1"].map(String::from));
    }
    let mut replies = gdb_for_windows(folder, "app.exe", compiler.is_32_bit(), load, &commands).into_iter();
    let mut score = Score::default();
    for (index, stop) in stops.iter().enumerate() {
        replies.nth(1);
        for (frame, values) in frames(stop) {
            replies.next();
            for (name, expected) in values {
                let reply = replies.next().unwrap();
                // A pointer follows its type, and a reference's value its address.
                let value = reply.rsplit([')', ':']).next().unwrap().split_whitespace().next();
                score.add(index, frame, name, expected, value.and_then(number));
            }
        }
        replies.nth(1);
    }
    score
}

#[test]
fn gdb_shows_what_the_engine_shows() {
    for (compiler, level) in [(Clang, "-O0"), (Clang32, "-O0"), (Clang, "-O2"), (Clang32, "-O2")] {
        let seeds = seeds(if level == "-O0" { 2 } else { 6 });
        let mut lacking = 0;
        let mut totals = [0; 4];
        for seed in seeds.clone() {
            let flags = format!("{level} -gcodeview -Wl,--pdb=app.pdb,-S");
            let (folder, stops) = prepare("in-gdb", seed, compiler, &flags);
            folder.run("dbgforge dwarf app.exe --verify");
            folder.run("llvm-dwarfdump-22 --verify app.exe.debug");
            let engine = score(&folder, &stops, compiler);
            let gdb = score_in_gdb(&folder, &stops, compiler, "symbol-file app.exe.debug");
            let missing: Vec<_> = engine.right_ones.difference(&gdb.right_ones).collect();
            let mut wrong: Vec<_> = gdb.mismatches.iter().filter(|it| !engine.mismatches.contains(it)).collect();
            if !wrong.is_empty() {
                let (folder, _) = prepare("in-gdb-with-dwarf", seed, compiler, level);
                let by_clang_s_dwarf = score_in_gdb(&folder, &stops, compiler, "echo");
                wrong.retain(|it| !by_clang_s_dwarf.mismatches.contains(it));
            }
            assert!(wrong.is_empty(), "{compiler:?} {level} {seed}: {wrong:?}");
            missing.iter().for_each(|value| println!("{compiler:?} {level} {seed}: gdb lacks {value:?}"));
            lacking += missing.len();
            let counts = [engine.right, engine.mismatches.len(), gdb.right, gdb.mismatches.len()];
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        println!("{compiler:?} {level}: right and wrong in the engine, then in gdb: {totals:?}; it lacks {lacking}");
        // On x86 the PDB may have only half of a 64-bit integer, for which the engine takes the other to be zero.
        let count = seeds.count();
        let may_lack = if (compiler, level) == (Clang32, "-O2") { count * 3 / 4 } else { 0 };
        assert!(totals[2] > 100 * count && lacking <= may_lack);
    }
}
