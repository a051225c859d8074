//! GCC's description of an object, dumped and emitted into the same code without one.

use serde_json::json;

use super::{emit, verify_dwarf};
use crate::sessions::debug;
use crate::support::build::Compiler::{self, Gcc, Gcc32};
use crate::support::debuggers::gdb;
use crate::support::script::check;
use crate::support::wine::Target;
use crate::support::{Folder, assert_has};

fn dump(folder: &Folder, compiler: &str, source: &str) -> serde_json::Value {
    folder.take(source.split(' ').next().unwrap());
    folder.run(&format!("{compiler} -w -c {source} -o plain.o"));
    folder.run(&format!("{compiler} -w -c {source} -g -o original.o"));
    folder.json("dump original.o")
}

fn in_windbg(name: &str, compiler: Compiler, source: &str, flags: &str) {
    let folder = Folder::new(name);
    let driver = compiler.driver(source.ends_with(".cpp"));
    let model = dump(&folder, &driver, &format!("{source} {flags}"));
    assert_eq!(emit(&folder, &model, "--natvis-out a.natvis")["warnings"], json!([]));
    folder.run("dbgforge check debug.o");
    folder.run("llvm-readobj-22 --codeview debug.o");
    compiler.link_with_pdb(&folder, "debug.o -Wl,-Xlink=-natvis:a.natvis");
    check(&folder, Target::Live, &String::from_utf8(folder.read(source)).unwrap(), "gcc");
    // Spelled out, the frame's base moves at a call that pops its arguments, and `pdb` leaves such variables out.
    for format in ["dwarf4", "dwarf5"].into_iter().filter(|_| !compiler.is_32_bit()) {
        emit(&folder, &model, &format!("--format {format}"));
        folder.run(&format!("{driver} debug.o stop.o -o app.exe"));
        debug(&folder, source, "gcc");
    }
}

#[test]
fn c_in_coff() {
    in_windbg("coff_c", Gcc, "values.c", "");
}

#[test]
fn cpp_in_coff() {
    in_windbg("coff_cpp", Gcc, "classes.cpp", "");
}

#[test]
fn optimized_in_coff() {
    in_windbg("coff_optimized", Gcc, "optimized.c", "-O2");
    in_windbg("coff_optimized", Gcc32, "frameless.c", "-O2 -fomit-frame-pointer");
}

/// The model has no type for `nullptr`, and no order between fields and static members.
/// It names a lambda by its scopes, and has an inlined call's variables in another order.
const DIFFERENT: [&str; 4] = ["calls = 42", "nothing =", "operator()", "::pick ("];

/// Otherwise gdb must say the same of both, word for word.
fn in_gdb(name: &str, source: &str, stops: usize, questions: &[&str], sign: &str) {
    let folder = Folder::new(name);
    let compiler = if source.contains(".cpp") { "g++" } else { "gcc" };
    let model = dump(&folder, &format!("{compiler} -ftrivial-auto-var-init=zero"), source);
    folder.take("stop.c");
    folder.run("gcc -c stop.c");
    let start = [
        "set print entry-values no",
        "set print address off",
        "set print static-members off",
        "break main",
        "run",
        "continue",
    ];
    let commands = [
        &start,
        questions,
        &["bt -frame-arguments all", "bt full", "continue"].repeat(stops - 1),
        &["bt full", "finish", "next", "step", "step"],
    ]
    .concat();
    let transcript = |object: &str| {
        folder.run(&format!("g++ -no-pie {object} stop.o -o app"));
        let same = |reply: &String| {
            // Without libc's debug information, a step out of `main` ends the process, and gdb gives its id.
            let lines = reply.split_inclusive('\n').filter(|line| !line.starts_with("[Inferior 1 (process"));
            lines.filter(|line| !DIFFERENT.iter().any(|it| line.contains(it))).collect()
        };
        gdb(&folder, "./app", &commands).iter().map(same).collect::<Vec<String>>()
    };
    let original = transcript("original.o");
    assert_has(&original.concat(), sign);
    for format in ["dwarf4", "dwarf5"] {
        emit(&folder, &model, &format!("--format {format}"));
        let ours = transcript("debug.o");
        verify_dwarf(&folder, "app");
        let differences: Vec<_> = (commands.iter().zip(ours.iter().zip(&original)))
            .filter(|(_, (ours, theirs))| ours != theirs)
            .map(|(command, (ours, theirs))| format!("{command}:\n{ours}and not\n{theirs}"))
            .collect();
        assert!(differences.is_empty(), "{format}: {}", differences.concat());
    }
}

#[test]
fn c_in_elf() {
    let questions =
        ["p grid", "p screen", "p per_thread", "p per_thread_static", "ptype /o struct bits", "ptype aggregates"];
    in_gdb("elf_c", "values.c", 3, &questions, "in_block = 460");
}

#[test]
fn cpp_in_elf() {
    let questions = ["p shapes::Shape::count", "p shapes::Shape::limit", "p hidden", "p shapes::Shape::total()"];
    in_gdb("elf_cpp", "classes.cpp", 4, &questions, "common = 9");
}

#[test]
fn optimized_in_elf() {
    in_gdb("elf_optimized", "optimized.c -O2", 6, &["info line split"], "kept = 63");
}
