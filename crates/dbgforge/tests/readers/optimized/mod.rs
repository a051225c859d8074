//! Optimised code: the engine shows no wrong value, and more right ones than from clang's own PDB.

mod blame;
mod generator;
mod in_dumps;
mod in_gdb;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub use self::blame::character;
use self::blame::not_in_the_dwarf;
use crate::support::build::Compiler::{self, Clang, Clang32, Gcc, Gcc32};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, hex};

const MAX_STOPS: usize = 25;
/// The DWARF misses an assignment, and names r8 and then r14, which both hold the old value. In
/// the caller's frame lldb looks for r8 and has no answer.
const STALE_BEYOND_LLDB: (Compiler, &str, u64, &str) = (Clang, "-O2", 45, "v47");

/// One stop of a program: the names and values in each frame, innermost first.
struct Stop {
    /// Whether the innermost frame is the top one, and not a caller of `stop`.
    is_top: bool,
    frames: Vec<Vec<(String, f64)>>,
}

fn record(folder: &Folder) -> Vec<Stop> {
    folder.run("clang-22 -w -DRECORD app.c -o record");
    let value =
        |pair: &str| pair.split_once('=').map(|(name, value)| (name.to_owned(), value.parse().unwrap())).unwrap();
    let stop = |line: &str| Stop {
        is_top: line.starts_with('1'),
        frames: line.split('|').skip(1).map(|frame| frame.split_whitespace().map(value).collect()).collect(),
    };
    folder.run(&folder.path("record").to_string_lossy()).lines().take(MAX_STOPS).map(stop).collect()
}

/// A number as the engine prints it.
pub fn number(text: &str) -> Option<f64> {
    match text.strip_prefix("0n") {
        Some(decimal) => decimal.parse().ok(),
        None if text.starts_with("0x") => hex(text).map(|bits| bits as f64),
        None if text == "(null)" => Some(0.0),
        None => text.parse().ok(),
    }
}

/// A value that the engine shows and the program did not have.
#[derive(Debug, PartialEq)]
struct Mismatch {
    stop: usize,
    frame: usize,
    name: String,
    shown: f64,
}

#[derive(Default)]
struct Score {
    asked: usize,
    right: usize,
    /// The stop, frame and name of each that is right.
    right_ones: HashSet<(usize, usize, String)>,
    mismatches: Vec<Mismatch>,
}

impl Score {
    fn add(&mut self, stop: usize, frame: usize, name: String, expected: f64, shown: Option<f64>) {
        self.asked += 1;
        match shown {
            Some(shown) if shown != expected => self.mismatches.push(Mismatch { stop, frame, name, shown }),
            Some(_) => {
                self.right += 1;
                self.right_ones.insert((stop, frame, name));
            }
            None => {}
        }
    }
}

/// A structure that is passed by reference takes an arrow. The engine goes on after an error only in a block.
fn member_query(path: &str) -> String {
    format!(".catch {{ ?? {path} }}; ?? {}", path.replacen('.', "->", 1))
}

fn score(folder: &Folder, stops: &[Stop], compiler: Compiler) -> Score {
    let frames = |stop: &'_ Stop| (usize::from(!stop.is_top)..).zip(stop.frames.clone());
    let mut commands: Vec<String> = Vec::new();
    for stop in stops {
        commands.extend(["g", if compiler.is_32_bit() { ".effmach x86" } else { ".effmach" }].map(String::from));
        for (number, frame) in frames(stop) {
            commands.extend([format!(".frame {number:#x}"), "dv".into()]);
            commands.extend(frame.iter().filter(|(name, _)| name.contains('.')).map(|(name, _)| member_query(name)));
        }
    }
    let mut replies = engine(folder, Target::Live, "app.exe", &commands).into_iter();
    let mut score = Score::default();
    for (index, stop) in stops.iter().enumerate() {
        replies.nth(1);
        for (frame, values) in frames(stop) {
            let locals = replies.nth(1).unwrap();
            let locals: HashMap<_, _> = locals.lines().filter_map(|line| line.trim().split_once(" = ")).collect();
            for (name, expected) in values {
                let shown = match locals.get(name.as_str()) {
                    _ if name.contains('.') => replies
                        .next()
                        .unwrap()
                        .lines()
                        .filter(|line| !line.contains("error"))
                        .flat_map(str::split_whitespace)
                        .find_map(number),
                    value => value.and_then(|value| number(value.split(' ').next()?)),
                };
                score.add(index, frame, name, expected, shown);
            }
        }
    }
    score
}

/// `DBGFORGE_SEEDS=100` runs that many programs.
fn seeds() -> Range<u64> {
    0..std::env::var("DBGFORGE_SEEDS").map_or(10, |count| count.parse().unwrap())
}

fn prepare(name: &str, seed: u64, compiler: Compiler, flags: &str) -> (Folder, Vec<Stop>) {
    let folder = Folder::new(&format!("{name}-{seed}"));
    folder.write("app.c", generator::program(seed));
    // A frame that a tail call has replaced cannot be compared.
    compiler.build(&folder, &format!("app.c {flags} -fno-optimize-sibling-calls"));
    let stops = record(&folder);
    (folder, stops)
}

/// How many values are right, and how many were asked for. It fails on a wrong one.
fn converted(compiler: Compiler, level: &str, seeds: Range<u64>) -> (usize, usize) {
    let first = seeds.start;
    let mut asked = 0;
    let mut right = 0;
    let mut set_aside = 0;
    for seed in seeds {
        let (folder, stops) = prepare(&format!("{compiler:?}{level}-from-{first}"), seed, compiler, level);
        folder.convert("app.exe");
        let score = score(&folder, &stops, compiler);
        asked += score.asked;
        right += score.right;
        set_aside += score.mismatches.len();
        let mut ours = not_in_the_dwarf(&folder, score.mismatches);
        ours.retain(|mismatch| (compiler, level, seed, mismatch.name.as_str()) != STALE_BEYOND_LLDB);
        assert!(ours.is_empty(), "wrong values in {}: {ours:#?}", folder.0.display());
    }
    println!("{compiler:?} {level}: {right} of {asked} right, {set_aside} wrong in the DWARF");
    (right, asked)
}

#[test]
fn every_value_is_right_without_optimisation() {
    for compiler in [Gcc, Clang, Gcc32, Clang32] {
        let (right, asked) = converted(compiler, "-O0", 0..4);
        assert_eq!(right, asked);
    }
}

#[test]
fn no_wrong_value_at_o1_and_os() {
    for (compiler, level) in [(Gcc, "-O1"), (Gcc, "-Os"), (Clang, "-O1"), (Clang, "-Os")] {
        let (right, asked) = converted(compiler, level, crate::mutation::seeds(5));
        assert!(right * 5 > asked, "only {right} of {asked} values are shown");
    }
}

#[test]
fn no_wrong_value_at_o2_and_more_right_ones_than_clang_s_own_pdb() {
    let native = seeds().map(|seed| {
        let (folder, stops) = prepare("native", seed, Clang, "-O2 -gcodeview -Wl,--pdb=app.pdb");
        let score = score(&folder, &stops, Clang);
        (score.right, score.mismatches.len())
    });
    let (native, wrong) = native.fold((0, 0), |total, score| (total.0 + score.0, total.1 + score.1));
    println!("clang's own PDB at -O2: {native} right, {wrong} wrong");
    for compiler in [Gcc, Clang] {
        assert!(converted(compiler, "-O2", seeds()).0 > native);
    }
}

#[test]
fn no_wrong_value_from_an_array_in_pieces_or_a_range_that_runs_past_a_call() {
    for (compiler, seed) in [(Gcc, 11), (Gcc, 24), (Clang, 32)] {
        assert!(converted(compiler, "-O1", seed..seed + 1).0 > 0);
    }
}
