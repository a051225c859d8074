//! The example compiler, under each debugger.

use std::sync::LazyLock;

use super::verify_dwarf;
use crate::support::build::{Compiler, cargo};
use crate::support::debuggers::{expect, gdb, lldb};
use crate::support::wine::{self, Target, engine};
use crate::support::{Folder, assert_has};

/// A folder with the compiler and its program.
fn folder(name: &str) -> Folder {
    static ROOT: LazyLock<std::path::PathBuf> =
        LazyLock::new(|| cargo("build --locked --package toy --target-dir target"));
    let folder = Folder::new(name);
    std::os::unix::fs::symlink(ROOT.join("target/debug/toy"), folder.path("toy")).unwrap();
    for name in ["sums.toy", "spin.toy", "orders.toy"] {
        folder.write(name, std::fs::read(ROOT.join("examples/toy").join(name)).unwrap());
    }
    folder
}

#[test]
fn in_windbg() {
    let folder = folder("toy_windbg");
    folder.run("./toy windows sums.toy sums.obj");
    Compiler::Clang.link_with_pdb(&folder, "sums.obj");
    assert_eq!(wine::run(&folder, "app.exe", &[]).0, 0);
    // For a caller, WinDbg gives the line of the return address.
    let stack =
        ["app!leaf [...sums.toy @ 4]", "app!weigh+...@ 13]", "app!sum+...@ 21]", "app!main+...@ 29]", "CRTStartup"];
    expect(
        |commands| engine(&folder, Target::Live, "app.exe", commands),
        &[
            ("bp app!weigh 3; g", &[]),
            ("dv", &["tiny = 0n-2", "small = 0n300", "plain = 0n2", "scale = 2.5", "big = 0n5000000000", "last = 0n4"]),
            ("bp app!leaf; g", &[]),
            ("kn", &stack),
            ("dx n", &["n : 300 "]),
            (".frame 1", &[]),
            ("dx part", &["part : 1.25"]),
            ("dx whole", &["whole : 300 "]),
            (".frame 2", &[]),
            ("dx total", &["total : 10000223357 "]),
            ("dx index", &["index : 2 "]),
            ("dx twice", &["twice : 4 "]),
            ("dx count", &["count : 3 "]),
        ],
    );
}

fn session_in_gdb(folder: &Folder, program: &str, at_end: &[(&str, &[&str])]) {
    let session: &[(&str, &[&str])] = &[
        ("set breakpoint pending on", &[]),
        ("break weigh", &[]),
        ("ignore 1 2", &[]),
        ("run", &["weigh (tiny=-2 ..., small=300, plain=2, scale=2.5, big=5000000000, last=4) at sums.toy:10"]),
        ("break sums.toy:5", &[]),
        ("continue", &[]),
        (
            "bt",
            &[
                "leaf (n=300) at sums.toy:5",
                "weigh (...sums.toy:12",
                "sum (count=3) at sums.toy:21",
                "main () at sums.toy:29",
            ],
        ),
        ("up", &[]),
        ("info locals", &["part = 1.25", "whole = 300"]),
        ("up", &[]),
        ("info locals", &["twice = 4", "index = 2", "total = 10000223357"]),
        ("down 2", &[]),
        ("finish", &["Value returned is $1 = 90000"]),
    ];
    expect(|commands| gdb(folder, program, commands), &[session, at_end].concat());
}

fn session_in_lldb(folder: &Folder, program: &str) {
    expect(
        |commands| lldb(folder, program, commands),
        &[
            ("breakpoint set --file sums.toy --line 5 --condition n==300", &[]),
            ("run", &[]),
            (
                "bt",
                &[
                    "leaf(n=300) at sums.toy:5",
                    "weigh(...sums.toy:12",
                    "sum(count=3) at sums.toy:21",
                    "main at sums.toy:29",
                ],
            ),
            ("up", &[]),
            ("frame variable whole part", &["whole = 300", "part = 1.25"]),
            ("up", &[]),
            ("frame variable total index twice", &["total = 10000223357", "index = 2", "twice = 4"]),
        ],
    );
}

#[test]
fn in_gdb_and_lldb() {
    let folder = folder("toy_elf");
    folder.run("./toy linux sums.toy sums.o");
    for linker in ["gcc", "clang-22 -fuse-ld=lld"] {
        folder.run(&format!("{linker} -Wl,--fatal-warnings sums.o -o app"));
        verify_dwarf(&folder, "app");
        session_in_gdb(&folder, "./app", &[("continue", &["exited normally"])]);
    }
    session_in_lldb(&folder, "./app");
}

#[test]
fn a_parameter_is_right_or_absent_at_each_instruction() {
    let folder = folder("toy_stepped");
    folder.run("./toy linux sums.toy sums.o");
    folder.run("gcc sums.o -o app");
    let start = ["break *weigh", "ignore 1 2", "run"];
    let replies = gdb(&folder, "./app", &[&start[..], &["info args", "nexti"].repeat(120)].concat());
    let right = ["tiny = -2 ", "small = 300", "plain = 2", "scale = 2.5", "big = 5000000000", "last = 4", "count = 3"];
    let in_weigh = replies[start.len()..].iter().step_by(2).take_while(|reply| reply.contains("tiny"));
    let shown: Vec<_> =
        in_weigh.flat_map(|reply| reply.lines()).filter(|line| !line.contains("optimized out")).collect();
    assert!(shown.len() > 100, "{shown:?}");
    assert_eq!(shown.iter().find(|line| !right.iter().any(|right| line.starts_with(right))), None);
}

#[test]
fn in_memory() {
    let folder = folder("toy_jit");
    let withdrawn: &[(&str, &[&str])] = &[
        ("maint info jit", &["0x"]),
        ("break exit", &[]),
        ("continue", &["exit"]),
        ("info line weigh", &["Function \"weigh\" not defined"]),
    ];
    session_in_gdb(&folder, "./toy jit sums.toy", withdrawn);
    session_in_lldb(&folder, "./toy jit sums.toy");
}

#[test]
fn in_perf() {
    let folder = folder("toy_perf");
    folder.run("perf --buildid-dir cache record -q -k mono -e cpu-clock:u -o raw.data ./toy perf spin.toy");
    folder.run("perf --buildid-dir cache inject --jit -i raw.data -o perf.data");
    let report = folder.run("perf --buildid-dir cache report --stdio -q --symbols spin --sort symbol,srcline");
    let places: Vec<_> = report.lines().filter_map(|line| line.split_once('%')?.1.split_whitespace().next()).collect();
    assert_eq!(places, ["spin.toy:5"], "{report}");
}

#[test]
fn for_macos() {
    let folder = folder("toy_macos");
    folder.run("./toy macos sums.toy sums.o");
    verify_dwarf(&folder, "sums.o");
    folder.run("ld64.lld-22 -arch x86_64 -platform_version macos 11 11 -undefined dynamic_lookup sums.o -o app");
    folder.run("dsymutil-22 app");
    verify_dwarf(&folder, "app.dSYM");
    expect(
        |commands| lldb(&folder, "./app", commands),
        &[("image lookup -v -n weigh", &["weigh at sums.toy:9", "name = \"scale\", type = \"f64\"...XMM3"])],
    );
    let frames = folder.run("llvm-dwarfdump-22 --eh-frame app");
    assert_has(&frames, "CFA=RBP+16: ...XMM6=[CFA-");
}

#[test]
fn its_heap_and_cold_path_in_gdb() {
    let folder = folder("toy_heap");
    folder.run("./toy linux orders.toy orders.o");
    folder.run("gcc orders.o -o app");
    assert_has(&folder.run("llvm-nm-22 app"), "t total.cold");
    verify_dwarf(&folder, "app");
    for program in ["./app", "./toy jit orders.toy"] {
        expect(
            |commands| gdb(&folder, program, commands),
            &[
                ("set breakpoint pending on", &[]),
                ("break refund", &[]),
                ("run", &[]),
                ("bt", &["refund (price=-30)", "total (...orders.toy:17", "main () at orders.toy:34"]),
                ("up", &[]),
                ("print current.basket.prices[3]", &["= -30 "]),
                ("print *current", &["number = 7, basket = 0x..., next = 0x0}"]),
                ("print sum", &["= 100 "]),
                ("continue", &["exited normally"]),
            ],
        );
    }
}

#[test]
fn its_heap_and_cold_path_in_windbg() {
    let folder = folder("toy_heap_windbg");
    folder.run("./toy windows orders.toy orders.obj");
    folder.run("./toy dll orders.toy orders.dll");
    folder.run("dbgforge check orders.dll");
    Compiler::Clang.link_with_pdb(&folder, "orders.obj -Wl,-Xlink=-natvis:orders.natvis");
    let call = "((int (*)())GetProcAddress(LoadLibraryA(\"orders.dll\"), \"main\"))()";
    folder.write("loader.c", format!("#include <windows.h>\nint main() {{ return {call}; }}\n"));
    folder.run("x86_64-w64-mingw32-gcc-win32 loader.c -o loader.exe");
    for (program, module) in [("app.exe", "app"), ("loader.exe", "orders")] {
        assert_eq!(wine::run(&folder, program, &[]).0, 0);
        expect(
            |commands| engine(&folder, Target::Live, program, commands),
            &[
                (&format!("bu {module}!refund; g"), &[]),
                ("kn", &["!refund", "!total...orders.toy @ 17]", "!main+...orders.toy @ 34]", "BaseThreadInitThunk"]),
                (".frame 1", &[]),
                ("dx current.basket.prices[3]", &[": -30 "]),
                ("dx current", &["number : 7 ", "next : null "]),
                ("dx sum", &["sum : 100 "]),
            ],
        );
    }
}
