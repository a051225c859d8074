//! ARM64 objects lose their unwind tables and get ours. LLVM's tables, or its call-frame information, are the truth.

use std::collections::HashMap;
use std::fmt::Write;

use dbgforge::DebugInfo;
use dbgforge::inspect::{Address, FrameBase, Register};
use object::{Object, ObjectSection, ObjectSymbol};
use serde_json::{Value, json};

use super::{notes, repair};
use crate::support::build::Compiler::Clang;
use crate::support::{Folder, assert_has};

const SOURCES: &str = "classes.cpp containers.cpp library.cpp values.c optimized.c arm64_frames.c";
const FLAGS: [&str; 3] = ["-O0", "-O2", "-Os -fno-omit-frame-pointer -ffunction-sections"];
const NOP: u32 = 0xd503_201f;
const SP: Register = Register(31);

/// Each function's name and instructions.
fn functions(folder: &Folder, name: &str) -> Vec<(String, Vec<u32>)> {
    let bytes = folder.read(name);
    let file = object::File::parse(&*bytes).unwrap();
    let is_function = |it: &object::Symbol| it.kind() == object::SymbolKind::Text && it.section_index().is_some();
    let mut symbols = Vec::from_iter(file.symbols().filter(is_function));
    let place = |it: &object::Symbol| (it.section_index().unwrap().0, it.address() as usize);
    symbols.sort_by_key(place);
    symbols.dedup_by_key(|it| place(it));
    let function = |(index, symbol): (usize, &object::Symbol)| {
        let (section, start) = place(symbol);
        let code = file.section_by_index(object::SectionIndex(section)).unwrap().data().unwrap();
        let end = symbols.get(index + 1).map(place).filter(|next| next.0 == section).map_or(code.len(), |next| next.1);
        let words = code[start..end].as_chunks().0.iter().copied().map(u32::from_le_bytes);
        (symbol.name().unwrap().to_owned(), words.collect())
    };
    symbols.iter().enumerate().map(function).collect()
}

fn model(function: Value) -> Value {
    json!({"dbgforge": 1, "architecture": "arm64", "platform": "windows", "units": [{"name": "a.java", "functions": [function]}]})
}

type Rule = (FrameBase, Vec<(Register, Address)>);

struct Rules(DebugInfo, HashMap<String, u64>);

impl Rules {
    fn of(folder: &Folder, name: &str) -> Self {
        let open = |name| DebugInfo::open(folder.path(name), &Default::default());
        // A file opens only if it has some debug information.
        let with_a_line = |_| {
            let function =
                json!({"name": "f", "at": functions(folder, name)[0].0, "size": 4, "lines": [{"at": 0, "line": 1}]});
            folder.write("line.json", model(function).to_string());
            folder.run(&format!("dbgforge emit line.json --into {name} -o {name}.line"));
            DebugInfo::open(folder.path(&format!("{name}.line")), &Default::default())
        };
        let info = open(name).or_else(with_a_line).unwrap();
        let addresses = info.symbols().map(|symbol| (symbol.name.to_owned(), symbol.address)).collect();
        Self(info, addresses)
    }

    /// One for each instruction.
    fn over(&self, function: &str, length: usize) -> Vec<Rule> {
        let start = self.1[function];
        let mut all = vec![(FrameBase::Offset(SP, 0), Vec::new()); length];
        for rule in self.0.frame_rules(start..start + 4 * length as u64) {
            all[(rule.code.start - start) as usize / 4..(rule.code.end - start) as usize / 4]
                .fill((rule.base, rule.saved));
        }
        all
    }
}

#[derive(Debug, Default)]
struct Tally {
    with_frames: usize,
    equivalent: usize,
    wrong: Vec<String>,
    refused: Vec<String>,
    /// The entries of the truth, and how many of ours llvm-readobj decodes to the same prologue.
    entries: usize,
    same_steps: usize,
}

impl Tally {
    /// Call-frame information names a saved register some instructions late, so with `is_late` those count only at calls.
    fn compare(&mut self, folder: &Folder, truth: &str, bare: &str, is_late: bool) {
        let report = repair(folder, bare, "ours.obj", "");
        let refused = notes(&report, "no-entry");
        self.refused.extend(report["unwind_notes"].as_array().unwrap().iter().map(|note| note.to_string()));
        let [expected, found] = [truth, "ours.obj"].map(|name| Rules::of(folder, name));
        let mut lacking = 0;
        for (name, code) in functions(folder, truth) {
            let [expected, found] = [&expected, &found].map(|rules| rules.over(&name, code.len()));
            let is_frameless = |rules: &[Rule]| rules.iter().all(|rule| rule.0 == FrameBase::Offset(SP, 0));
            if is_frameless(&expected) && is_frameless(&found) {
                continue;
            }
            self.with_frames += 1;
            if is_frameless(&found) {
                lacking += 1;
                continue;
            }
            let is_call = |word: u32| word >> 26 == 0b100101 || word & 0xffff_fc1f == 0xd63f_0000;
            let agrees = |at: usize| match (&expected[at], &found[at]) {
                ((base, saved), ours) if is_call(code[at]) => *base == ours.0 && *saved == ours.1,
                // In a prologue or an epilogue, either pointer finds the frame.
                ((FrameBase::Offset(register, offset), saved), (FrameBase::Offset(other, ours), our_saved)) => {
                    (register != other || offset == ours) && (is_late || saved == our_saved)
                }
                _ => false,
            };
            match (0..code.len()).find(|&at| !agrees(at) && code[at] != NOP && code[at] != 0) {
                Some(at) => {
                    self.wrong.push(format!("{name}+{:#x}: {:?} and not {:?}", 4 * at, found[at], expected[at]))
                }
                None => self.equivalent += 1,
            }
        }
        assert_eq!(lacking, refused.len(), "{truth}");
    }

    fn strip_and_compare(&mut self, folder: &Folder, truth: &str) {
        folder.run(&format!("llvm-objcopy-22 -w -R .pdata* -R .xdata* --strip-debug {truth} bare.obj"));
        self.compare(folder, truth, "bare.obj", false);
        let [expected, found] = [truth, "ours.obj"].map(|name| prologues(folder, name));
        self.entries += expected.len();
        self.same_steps += expected.iter().filter(|(name, steps)| found.get(*name) == Some(steps)).count();
    }

    fn finish(&self, title: &str, goal: f64) {
        let Self { equivalent, with_frames, same_steps, entries, .. } = self;
        println!(
            "{title}: {equivalent} of {with_frames} are equivalent; {same_steps} of {entries} have the same steps"
        );
        assert!(self.wrong.is_empty(), "{} are wrong: {:#?}", self.wrong.len(), &self.wrong[..self.wrong.len().min(8)]);
        assert!(*with_frames > 150 && *equivalent as f64 >= goal * *with_frames as f64, "{:#?}", self.refused);
        assert!(same_steps * 100 >= entries * 99);
    }
}

/// The instructions that llvm-readobj gives for each function's prologue, last first, in one spelling.
fn prologues(folder: &Folder, name: &str) -> HashMap<String, Vec<String>> {
    let listing = folder.run(&format!("llvm-readobj-22 --unwind {name}"));
    let read = |block: &str| {
        let function = block.split_once("Function: ").unwrap().1.split(' ').next().unwrap().to_owned();
        let lines = block.split_once("Prologue [\n").unwrap().1.lines().take_while(|line| line.trim() != "]");
        let mut steps: Vec<String> = Vec::new();
        for line in Vec::from_iter(lines).into_iter().rev() {
            let step = line.rsplit(';').next().unwrap().trim().replace("sp, sp,", "sp,");
            let step = step.replace("fp", "x29").replace("lr", "x30").replace("[sp]", "[sp, #0]");
            steps.push(if step == "save next" { next_pair(steps.last().unwrap()) } else { step });
        }
        (function, steps)
    };
    // A function's first entry counts.
    Vec::from_iter(listing.split("RuntimeFunction {").skip(1).map(read)).into_iter().rev().collect()
}

fn next_pair(last: &str) -> String {
    let is_separator = |character: char| !character.is_ascii_digit() && character != '-';
    let numbers = Vec::from_iter(last.split(is_separator).filter_map(|word| word.parse::<i32>().ok()));
    let kind = &last[4..5];
    format!("stp {kind}{}, {kind}{}, [sp, #{}]", numbers[0] + 2, numbers[1] + 2, numbers[2].max(0) + 16)
}

/// The headers for x64 serve, since nothing is linked.
fn compile(folder: &Folder, source: &str, flags: &str) {
    let driver = Clang.driver(source.ends_with("pp"));
    let target = "--target=aarch64-w64-mingw32 -isystem /usr/share/mingw-w64/include";
    folder.run(&format!("{driver} {target} -w -c {flags} {source} -o truth.obj"));
}

#[test]
fn clang_s_own_tables() {
    let folder = Folder::new("arm64_clang");
    folder.take(SOURCES);
    let mut tally = Tally::default();
    for flags in FLAGS {
        for source in SOURCES.split(' ') {
            compile(&folder, source, flags);
            tally.strip_and_compare(&folder, "truth.obj");
        }
    }
    tally.finish("clang", 0.99);
}

#[test]
fn halide_s_own_tables() {
    let folder = Folder::new("arm64_halide");
    super::halide::generate(&folder, "arm-64-windows-enable_backtraces");
    let mut tally = Tally::default();
    ["runtime.obj", "waves.obj"].iter().for_each(|object| tally.strip_and_compare(&folder, object));
    tally.finish("Halide", 0.99);

    super::halide::generate(&folder, "arm-64-windows");
    let report = repair(&folder, "runtime.obj", "ours.obj", "");
    assert_eq!(notes(&report, "no-entry"), [""; 0], "{}", report["unwind_notes"]);
    assert!(prologues(&folder, "ours.obj").len() > 170);
}

/// Without tables for Windows, LLVM builds frames late, and saves pairs in an order that no code can say. It does so
/// for Linux too.
#[test]
fn code_that_was_not_made_for_the_tables() {
    let folder = Folder::new("arm64_linux");
    super::halide::generate(&folder, "arm-64-linux-enable_backtraces");
    folder.take("arm64_frames.c");
    let mut truths = vec!["runtime.obj".to_owned()];
    for (number, flags) in FLAGS.iter().enumerate() {
        folder.run(&format!("clang-22 --target=aarch64-linux-gnu -c {flags} arm64_frames.c -o {number}.o"));
        truths.push(format!("{number}.o"));
    }
    let mut tally = Tally::default();
    for truth in truths {
        let mut source = String::new();
        for (name, code) in functions(&folder, &truth) {
            writeln!(source, ".globl \"{name}\"\n\"{name}\":").unwrap();
            code.iter().for_each(|word| writeln!(source, ".inst {word:#x}").unwrap());
        }
        folder.write("bare.s", source);
        folder.run("llvm-mc-22 --triple=aarch64-windows-msvc --filetype=obj bare.s -o bare.obj");
        tally.compare(&folder, &truth, "bare.obj", true);
    }
    tally.finish("Linux", 0.99);
}

#[test]
fn what_cannot_be_proved_gets_no_entry() {
    let folder = Folder::new("arm64_refusals");
    let cases = [
        ("sub sp, sp, #16; mov x19, x0; add sp, sp, #16; ret", "changed and not saved"),
        ("bl other; ret", "changed and not saved"),
        ("sub sp, sp, #16; sub sp, sp, x0; ret", "varies without a frame pointer"),
        ("sub sp, sp, #16; ret", "returns before its frame is taken down"),
        ("pacibsp; str lr, [sp, #-16]!; bl other; brk #1", "signs its return address"),
        ("sub sp, sp, #16; bl abort", "changed and not saved"),
        ("str lr, [sp, #-16]!; bl g; str xzr, [sp]; ldr lr, [sp], #16; ret", "changed and not saved"),
        ("str lr, [sp, #-16]!; bl 1f; ldr lr, [sp], #16; ret; 1: ret", "calls code that has no symbol"),
        ("br x0; str lr, [sp, #-16]!; bl abort; b other", "jumps to other code"),
        ("sub sp, sp, #8; add sp, sp, #8; ret", "no unwind code can say"),
    ];
    for (code, cause) in cases {
        folder.write("a.s", format!(".globl f\nf:\n{}\n", code.replace("; ", "\n")));
        folder.run("llvm-mc-22 --triple=aarch64-windows-msvc --filetype=obj a.s -o a.obj");
        let report = repair(&folder, "a.obj", "b.obj", "");
        assert_has(&report["unwind_notes"].to_string(), cause);
        assert!(prologues(&folder, "b.obj").is_empty());
    }
}

#[test]
fn emit_takes_the_code_s_word_or_else_the_steps() {
    let folder = Folder::new("arm64_emit");
    let function = json!({"name": "f", "at": "f", "size": 32, "lines": [{"at": 0, "line": 1}], "steps": [
            {"at": 4, "kind": "allocate", "size": 32},
            {"at": 4, "kind": "save", "register": "x29", "offset": 0},
            {"at": 4, "kind": "save", "register": "x30", "offset": 8},
            {"at": 8, "kind": "set_frame_pointer", "register": "x29", "offset": 0},
            {"at": 12, "kind": "save", "register": "x19", "offset": 16},
            {"at": 28, "kind": "release"}]});
    folder.write("model.json", model(function).to_string());
    let slots = |slots: &[(u64, i64)]| Vec::from_iter(slots.iter().map(|it| (Register(it.0), Address::Frame(it.1))));
    let (record, whole) = (slots(&[(29, -32), (30, -24)]), slots(&[(19, -16), (29, -32), (30, -24)]));
    let (none, by_pointer) = ((FrameBase::Offset(SP, 0), vec![]), FrameBase::Offset(Register(29), 32));
    // The generator keeps `x20` for itself in the second, which then proves nothing.
    for (body, is_proved) in [("mov x19, x0", true), ("mov x20, x0", false)] {
        let code = format!("stp fp, lr, [sp, #-32]!; mov fp, sp; str x19, [sp, #16]; {body}; bl g; ldr x19, [sp, #16]");
        folder.write("a.s", format!(".globl f\nf: {code}; ldp fp, lr, [sp], #32; ret\n").replace("; ", "\n"));
        folder.run("llvm-mc-22 --triple=aarch64-windows-msvc --filetype=obj a.s -o a.obj");
        folder.run("dbgforge emit model.json --into a.obj -o b.obj");
        assert_eq!(prologues(&folder, "b.obj")["f"], ["end", "stp x29, x30, [sp, #-32]!", "mov x29, sp"]);
        let rules = Rules::of(&folder, "b.obj").over("f", 8);
        let by_stack = (FrameBase::Offset(SP, 32), record.clone());
        let in_body = (by_pointer, whole.clone());
        assert_eq!(
            rules[..5],
            [none.clone(), by_stack.clone(), (by_pointer, record.clone()), in_body.clone(), in_body.clone()]
        );
        assert_eq!(rules[6..], [if is_proved { by_stack } else { in_body }, none.clone()]);
    }
}
