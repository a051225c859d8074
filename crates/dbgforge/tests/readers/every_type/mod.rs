//! `--verify` cannot see a fault of the DWARF reader, and this can: on the PDB of a seeded program, the engine shows
//! each number as the program has it, or as lldb reads it from the DWARF, or not at all.

mod generator;

use self::generator::{Dialect, Leaf};
use crate::optimized::{character, number};
use crate::support::Folder;
use crate::support::build::Compiler::{self, Clang, Gcc, Gcc15};
use crate::support::wine::{Target, engine};

/// The first word of a value, or the number in brackets behind an enumerator's name.
fn value(text: &str) -> Option<f64> {
    let text = text.trim();
    let first = text.split(' ').next()?;
    match first {
        "true" | "false" => Some(f64::from(u8::from(first == "true"))),
        _ => number(first).or_else(|| number(text.split_once('(')?.1.split_once(')')?.0)),
    }
}

/// Of `NAME : VALUE [Type: TYPE]`.
fn from_dx(reply: &str) -> Option<f64> {
    value(reply.lines().find_map(|line| line.split_once(" : "))?.1.split(" [Type").next()?)
}

/// Of `TYPE VALUE`. A structure that stands in for a number takes several lines.
fn from_expression(reply: &str) -> Option<f64> {
    let line = reply.lines().next().filter(|line| !line.contains("error") && !line.starts_with("struct"))?;
    line.split(' ').find_map(value)
}

/// What lldb reads from the DWARF and the dump.
fn from_lldb(folder: &Folder, leaves: &[Leaf]) -> Vec<Option<f64>> {
    let command = |leaf: &Leaf| {
        let format = match leaf {
            Leaf { is_enum: true, .. } => "-f d",
            Leaf { is_wide_character: true, .. } => "-f u",
            _ => "",
        };
        format!("{} variable {format} {}\n", if leaf.is_local { "frame" } else { "target" }, leaf.path)
    };
    folder.write("lldb.txt", format!("frame select 1\n{}", leaves.iter().map(command).collect::<String>()));
    let mut lldb = folder.command("lldb-22 --batch --no-lldbinit app.exe -c stop.dmp");
    let output = lldb.args(["-o", "command source --stop-on-error false lldb.txt"]).output().unwrap();
    let log = String::from_utf8_lossy(&output.stdout);
    let replies: Vec<_> = log.split("(lldb) ").filter(|reply| reply.contains(" variable ")).collect();
    assert_eq!(replies.len(), leaves.len(), "{log:.2000}");
    let read = |reply: &str| {
        let text = reply.lines().nth(1)?.split_once(" = ")?.1;
        character(text).or_else(|| value(text))
    };
    replies.into_iter().map(read).collect()
}

/// The two debuggers round a float to different numbers of digits, and lldb gives some enums and characters
/// another sign. The runs at -O0 judge our signs.
fn is_same(engine: f64, lldb: f64) -> bool {
    let is_rounded = engine.fract() != 0.0 && engine as f32 == lldb as f32;
    let differs_in_sign = engine * lldb < 0.0 && (engine - lldb).abs().log2().fract() == 0.0;
    engine == lldb || is_rounded || differs_in_sign
}

#[derive(Default)]
struct Score {
    asked: usize,
    right: usize,
    /// Of those, how many lldb reads too.
    confirmed: usize,
    wrong_in_the_dwarf: usize,
}

fn judge(compiler: Compiler, level: &str, seed: u64, score: &mut Score) {
    let dialect = Dialect { is_cpp: seed % 2 == 1, is_clang: compiler == Clang, has_unsigned_char: seed % 4 >= 2 };
    let (source, leaves) = generator::program(seed, dialect);
    let folder = Folder::new(&format!("every-type-{compiler:?}{level}-{seed}"));
    let file = if dialect.is_cpp { "app.cpp" } else { "app.c" };
    folder.write(file, source);
    let standard = if dialect.is_cpp { "-std=gnu++17 -Wno-narrowing" } else { "" };
    let sign = if dialect.has_unsigned_char { "-funsigned-char" } else { "" };
    compiler.build(&folder, &format!("{file} {level} {standard} {sign}"));
    folder.convert("--strict app.exe");

    let mut commands = ["g", ".dump /mdi /o stop.dmp", ".frame 1"].map(String::from).to_vec();
    for Leaf { path, is_local, .. } in &leaves {
        let module = if *is_local { "" } else { "app!" };
        commands.extend([format!("dx -r0 {module}{path}"), format!("?? {module}{path}")]);
    }
    let replies = engine(&folder, Target::Live, "app.exe", &commands);
    // lldb reads a PDB too, if it finds one.
    std::fs::rename(folder.path("app.pdb"), folder.path("app.pdb.hidden")).unwrap();

    let mut wrong = Vec::new();
    for ((leaf, replies), lldb) in leaves.iter().zip(replies[3..].chunks(2)).zip(from_lldb(&folder, &leaves)) {
        // `dx` takes every `wchar_t` as signed, and `??` every enum, whatever the PDB says.
        let unsigned = |number: f64| if leaf.is_wide_character && number < 0.0 { number + 65536.0 } else { number };
        let shown = [from_dx(&replies[0]).map(unsigned), from_expression(&replies[1]).filter(|_| !leaf.is_enum)];
        let is_right = shown.contains(&Some(leaf.value));
        score.asked += 1;
        score.right += usize::from(is_right);
        score.confirmed += usize::from(is_right && lldb == Some(leaf.value));
        let is_as_in_lldb = lldb.is_some_and(|lldb| shown.iter().flatten().any(|&it| is_same(it, lldb)));
        match shown.into_iter().flatten().find(|&shown| shown != leaf.value) {
            None => {}
            // Only optimised code gives a compiler cause to be wrong. At -O0 lldb would excuse a wrong byte order.
            Some(_) if level != "-O0" && is_as_in_lldb => score.wrong_in_the_dwarf += 1,
            Some(_) => {
                wrong.push(format!("{} is {}; lldb has {lldb:?}, the engine {replies:?}", leaf.path, leaf.value))
            }
        }
    }
    assert!(wrong.is_empty(), "in {}:\n{}", folder.0.display(), wrong.join("\n"));
}

/// `least_right` is in percent, at -O0 and at -O2. `DBGFORGE_SEEDS=100` runs that many programs.
fn no_wrong_value(compiler: Compiler, least_right: [usize; 2]) {
    let seeds = std::env::var("DBGFORGE_SEEDS").map_or(8, |count| count.parse().unwrap());
    for (level, least_right) in ["-O0", "-O2"].into_iter().zip(least_right) {
        let mut score = Score::default();
        (0..seeds).for_each(|seed| judge(compiler, level, seed, &mut score));
        let Score { asked, right, confirmed, wrong_in_the_dwarf } = score;
        println!(
            "{compiler:?} {level}: {right} of {asked} right, {confirmed} of them in lldb too; \
             {wrong_in_the_dwarf} wrong in the DWARF"
        );
        assert!(100 * right >= least_right * asked && 2 * confirmed >= right);
    }
}

#[test]
fn gcc_12() {
    no_wrong_value(Gcc, [88, 42]);
}

#[test]
fn gcc_15() {
    no_wrong_value(Gcc15, [88, 46]);
}

#[test]
fn clang() {
    no_wrong_value(Clang, [98, 55]);
}
