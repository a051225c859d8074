//! `dbgforge crash`, on dumps that Wine and WinDbg's engine write, and on one that is put together.

mod arm64;
mod values;

use std::task::{Context, Poll, Waker};

use minidump::{Minidump, MinidumpException, MinidumpModuleList, MinidumpSystemInfo, MinidumpThreadList};
use minidump_unwind::{CallStack, FrameTrust, Symbolizer, SystemInfo, simple_symbol_supplier, walk_stack};
use serde_json::Value;

use crate::mutation::{damaged, seeds};
use crate::support::build::Compiler::{self, Clang, Clang32, Gcc, Gcc32};
use crate::support::build::WINE_IMAGES;
use crate::support::script::matches;
use crate::support::wine::{self, Target, engine};
use crate::support::{Folder, assert_has, assert_lacks, succeed};

/// Finds the patterns in the lines of a text, in order.
#[track_caller]
fn assert_in_order(text: &str, patterns: &[&str]) {
    let mut lines = text.lines();
    assert_eq!(patterns.iter().find(|pattern| !lines.any(|line| matches(line, pattern))), None, "in:\n{text}");
}

/// Builds `crash.c` as `app.exe`, which has yet to run.
fn crashing(name: &str, compiler: Compiler, flags: &str) -> Folder {
    let folder = Folder::new(name);
    folder.take("crash.c dumper.c");
    compiler.build(&folder, &format!("crash.c dumper.c {flags} -ldbghelp"));
    folder
}

fn crash(folder: &Folder) {
    assert_eq!(wine::run(folder, "app.exe", &[]).0, 3);
}

pub fn frames(folder: &Folder, arguments: &str) -> Vec<Value> {
    folder.json(&format!("crash {arguments}"))["threads"][0]["frames"].as_array().unwrap().clone()
}

/// The function of each frame that is not inlined, as minidump-stackwalk's walker finds them by the rules in `symbols`.
fn rust_minidump_s_stack(folder: &Folder, dump: &str) -> Vec<String> {
    let dump = Minidump::read_path(folder.path(dump)).unwrap();
    let system: MinidumpSystemInfo = dump.get_stream().unwrap();
    let exception: MinidumpException = dump.get_stream().unwrap();
    let threads: MinidumpThreadList = dump.get_stream().unwrap();
    let modules: MinidumpModuleList = dump.get_stream().unwrap();
    let memory = dump.get_memory().unwrap_or_default();
    let mut stack = CallStack::with_context(exception.context(&system, None).unwrap().into_owned());
    let system = SystemInfo {
        os: system.os,
        os_version: None,
        os_build: None,
        cpu: system.cpu,
        cpu_info: None,
        cpu_microcode_version: None,
        cpu_count: 1,
    };
    let symbols = Symbolizer::new(simple_symbol_supplier(vec![folder.path("symbols")]));
    let memory = threads.get_thread(exception.thread_id).unwrap().stack_memory(&memory);
    let mut walk = Box::pin(walk_stack(0, (), &mut stack, memory, &modules, &system, &symbols));
    assert_eq!(walk.as_mut().poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(()));
    drop(walk);
    let sure = stack.frames.iter().take_while(|it| matches!(it.trust, FrameTrust::Context | FrameTrust::CallFrameInfo));
    sure.map_while(|frame| frame.function_name.clone()).collect()
}

#[test]
fn a_crash_is_read_with_its_values() {
    for compiler in [Gcc, Clang, Gcc32, Clang32] {
        let folder = crashing("crash-wine", compiler, "-O2 -gdwarf-5 -fomit-frame-pointer");
        crash(&folder);
        let text = folder.run("dbgforge crash app.dmp");
        assert_in_order(
            &text,
            &[
                "Access violation reading 0x10, in thread",
                "#0 parse_header (inlined) at ...crash.c:12",
                "cursor: const unsigned char* = 0x10 ",
                "#1 load at ...crash.c:20",
                "path: const char* = 0x... \"maps/e1m1.bin\"",
                "tries: int = 3 ",
                "header: header* = 0x... -> {magic = 0, length = 4096, state = LOADING, tag = \"\\x1b[2J\", self = 0x",
                "#2 retry at ...crash.c:27",
                "#3 main at ...crash.c:34",
                "first: int = 41 ",
                "No debug information for ...kernel32.dll (",
            ],
        );
        assert_lacks(&text, "\x1b");
        if compiler == Gcc {
            // One is only in the caller's description of the call, and the other in a saved vector register.
            assert_in_order(&text, &["#2 retry", "attempt: int = 41 ", "scale: double = 1.5 "]);
        }
        let plain = folder.run("dbgforge crash app.dmp --no-values --depth 2");
        assert_in_order(&plain, &["#2 retry at", "and more"]);
        assert_lacks(&plain, " = ");
    }
}

#[test]
fn a_release_is_found_in_its_store_and_no_other_build_is_used() {
    let folder = crashing("crash-store", Gcc, "-O1");
    folder.write("built/app.exe", folder.read("app.exe"));
    folder.convert("app.exe --strip --store store");
    folder.run("dbgforge breakpad app.exe --store symbols");
    folder.run("mkdir mail");
    engine(&folder, Target::Live, "app.exe", &["g", ".dump /m /o mail\\windows.dmp"]);
    crash(&folder);
    folder.run("mv app.dmp mail/wine.dmp");
    assert_eq!(rust_minidump_s_stack(&folder, "mail/windows.dmp")[..3], ["load", "retry", "main"]);
    for (dump, place) in [("windows", "store"), ("wine", "store"), ("windows", "built")] {
        let text = folder.run(&format!("dbgforge crash mail/{dump}.dmp --symbols {place}"));
        assert_in_order(&text, &["#1 load at ...crash.c:20", "tries: int = 3 ", "#3 main at"]);
        assert_lacks(&text, "#3 main (guessed)");
    }
    // A PDB has no unwind tables.
    folder.write("alone/app.pdb", folder.read("app.pdb"));
    assert_has(&folder.run("dbgforge crash mail/windows.dmp --symbols alone"), "#1 load at");

    succeed(Gcc.link(&folder, false).env("SOURCE_DATE_EPOCH", "1").args("crash.c dumper.c -O0 -ldbghelp".split(' ')));
    folder.convert("app.exe --image-out mail/app.exe");
    for dump in ["windows", "wine"] {
        let text = folder.run(&format!("dbgforge crash mail/{dump}.dmp"));
        assert_in_order(
            &text,
            &["#0 app.exe+0x", "No debug information for ...app.exe (..., in: mail", "app.exe is from another build"],
        );
        assert_lacks(&text, "crash.c");
    }
}

#[test]
fn a_frame_behind_a_module_without_files_is_marked() {
    for compiler in [Gcc, Gcc32] {
        let folder = Folder::new("crash-guess");
        folder.take("dumper.c");
        let source =
            "#include <string.h>\nchar *volatile bad = (char *)8;\nint main(void) {\n return strlen(bad) + 1;\n}";
        folder.write("a.c", source);
        compiler.build(&folder, "a.c dumper.c -O1 -ldbghelp");
        crash(&folder);
        let text = folder.run("dbgforge crash app.dmp");
        assert_in_order(&text, &["#0 ...dll+0x", " main (guessed) at ...a.c:4", "No debug information for"]);
    }
}

#[test]
fn a_bad_call_and_an_uncaught_exception_lead_back_to_their_functions() {
    let source = "#include <csignal>\n#include <string>\n#include <vector>
        void (*volatile nothing)();
        __attribute__((noinline)) int pick(std::vector<int> &all, int index) {
            if (std::string(40 + index, 'x').append(30, 'y').size() < 72) nothing();
            return all.at(index) + index;
        }
        int main(int count, char **) {
            std::signal(SIGABRT, [](int) { __builtin_trap(); });
            std::vector<int> all(1);
            return pick(all, count) + 1;
        }";
    for compiler in [Gcc, Gcc32] {
        let folder = Folder::new("crash-ways");
        folder.take("dumper.c");
        folder.write("a.cpp", source);
        compiler.build(&folder, "a.cpp -O2 -x c dumper.c -ldbghelp");
        crash(&folder);
        let text = folder.run("dbgforge crash app.dmp");
        assert_in_order(&text, &["#0 0x0", "#1 pick at ...a.cpp:6", "index: int = 1 ", "#2 main at"]);

        assert_eq!(wine::run(&folder, "app.exe", &["more"]).0, 3);
        let text = folder.run("dbgforge crash app.dmp --no-values");
        let rest = text.split_once("__throw_out_of_range_fmt").unwrap_or_else(|| panic!("{text}")).1;
        assert_in_order(rest, &["::at (inlined)", " pick ...a.cpp:7", " main ...a.cpp:12"]);
        assert_lacks(rest, "basic_string");
    }
}

#[test]
fn look_alikes_give_no_wrong_value() {
    let source = "struct A { int apples; }; struct F { float ratio; }; struct T { const char *str; unsigned len : 8; };
        int *volatile nothing;
        __attribute__((noinline)) void two(struct F *f) { nothing[*(int *)f] = 1; }
        void one(struct A *a) __attribute__((alias(\"two\"))); // As a linker's folding leaves it.
        struct A a = {1}; struct F f = {2};
        int boom(int number) { __asm__ volatile(\"mov $666, %%edx\" ::: \"edx\"); two(&f); return number; }
        __attribute__((noinline)) int through(int (*to)(int), int given) { return to(given) + 1; }
        int (*volatile target)(int) = boom;
        int main(int count) {
            volatile struct T text = {\"hello\", 2};
            if (count > 5) one(&a);
            return through(target, 41 + count) + text.len;
        }";
    let folder = Folder::new("crash-alike");
    folder.take("dumper.c");
    folder.write("a.c", source);
    Clang.build(&folder, "a.c dumper.c -w -O2 -mretpoline -ldbghelp");
    crash(&folder);
    let text = folder.run("dbgforge crash app.dmp");
    assert_in_order(&text, &["#0 ... (folded) at", "* = unavailable", "#2 through at", "text: ... = {str = 0x"]);
    assert_lacks(&text, "= 666");
}

#[test]
fn the_stack_is_the_engine_s_through_a_dll_of_microsoft_s_compiler() {
    let folder = crate::msvc::python("crash-python");
    let at = |start: &str, dump: &str| [format!("g {start}"), "k 0n200".to_owned(), format!(".dump /m /o {dump}")];
    let commands =
        [at("python313!_PyCfg_OptimizeCodeUnit", "app.dmp"), at("ntdll!RtlAllocateHeap", "inner.dmp")].concat();
    let replies = engine(&folder, Target::Live, "python.exe", &commands);
    let name_in = |line: &str| Some(line.split_once("python313!")?.1.split(['+', ' ']).next()?.to_owned());
    let in_python = |arguments: &str| {
        let mut frames = frames(&folder, arguments);
        frames.retain(|frame| frame["module"] == "python313.dll");
        frames
    };
    for (arguments, stack, is_guessed) in [
        ("app.dmp", &replies[1], false),
        ("inner.dmp", &replies[4], true),
        (&format!("inner.dmp --symbols {WINE_IMAGES}"), &replies[4], false),
    ] {
        let expected: Vec<_> = stack.lines().filter_map(name_in).collect();
        let ours = in_python(arguments);
        // A guess may first meet a frame that is left from an earlier call.
        let stale = if is_guessed { ours.len().saturating_sub(expected.len()).min(1) } else { 0 };
        assert_eq!(Vec::from_iter(ours[stale..].iter().map(|frame| frame["function"].as_str().unwrap())), expected);
        assert!(expected.len() > 30 && ours.iter().all(|frame| frame["is_guessed"] == is_guessed));
    }

    let ours = in_python("app.dmp");
    folder.run("dbgforge breakpad python313.dll --store symbols");
    let called = ours.iter().filter(|frame| frame["is_inlined"] == false);
    assert_eq!(
        rust_minidump_s_stack(&folder, "app.dmp"),
        Vec::from_iter(called.map(|it| it["function"].as_str().unwrap()))
    );
}

#[test]
fn a_cut_or_damaged_dump_ends_in_a_result_or_an_error() {
    let folder = crashing("crash-damage", Gcc, "-O2");
    crash(&folder);
    let sound = folder.read("app.dmp");
    let path = folder.path("damaged.dmp");
    let read = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        let mut options = dbgforge::CrashOptions::default();
        options.all_threads = true;
        dbgforge::read_crash(&path, &options).inspect_err(|error| assert_eq!(error.path(), path)).is_ok()
    };
    let partial = (0..100).filter(|part| read(&sound[..sound.len() * part / 100])).count();
    let blocks: Vec<_> = (0..sound.len()).step_by(64).map(|start| start..sound.len().min(start + 64)).collect();
    let survived = seeds(300).filter(|&seed| read(&damaged(&sound, &blocks, seed))).count();
    assert!(partial > 10 && survived > 200, "{partial} {survived}");
    assert_has(&folder.fail("dbgforge crash app.exe", 2), "app.exe is no minidump");
}

#[test]
fn a_large_program_gives_the_same_from_the_units_on_the_stack() {
    let folder = Folder::new("crash-selection");
    let library = Gcc.runtime("libstdc++-6.dll").display().to_string();
    let addresses = crate::stacks::sample(&folder, &library, "\tcall", 40);
    let addresses = Vec::from_iter(addresses.iter().map(|rva| format!("{rva:#x}")));
    folder.write("asked", addresses.join("\n"));
    let lookup = format!("dbgforge lookup {library} --relative --variables");
    let from_all = succeed(folder.command(&lookup).stdin(std::fs::File::open(folder.path("asked")).unwrap()));
    let one_by_one = addresses.iter().map(|address| folder.run(&format!("{lookup} {address}")));
    assert_eq!(String::from_iter(one_by_one), from_all);
}
