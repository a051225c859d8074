//! `dbgforge dwarf`, on programs that clang and lld give a PDB.

use crate::optimized::number;
use crate::support::build::Compiler::{self, Clang, Clang32};
use crate::support::debuggers::{expect, gdb_for_windows};
use crate::support::script::{matches, parse};
use crate::support::wine::{self, Target, engine};
use crate::support::{Folder, assert_has, assert_lacks};

const WITH_PDB: &str = "-gcodeview -Wl,--pdb=app.pdb,-s";

fn built(name: &str, compiler: Compiler, source: &str, flags: &str) -> Folder {
    let folder = Folder::new(name);
    folder.take(source);
    compiler.build(&folder, &format!("{source} {flags} {WITH_PDB}"));
    folder
}

/// Whether gdb's text has the value that the engine writes so.
fn is_same_value(in_gdb: &str, expected: &str) -> bool {
    let in_gdb = in_gdb.lines().rfind(|line| !line.is_empty()).unwrap_or("");
    let first = expected.split(' ').next().unwrap();
    let value = in_gdb.rsplit_once(": ").filter(|_| in_gdb.contains('@')).map_or(in_gdb, |(_, value)| value).trim();
    match (expected.split('"').nth(1), number(first)) {
        (Some(text), _) => value.contains(&format!("\"{text}\"")),
        (_, Some(expected)) => value.split([' ', ')']).any(|word| number(word) == Some(expected)),
        _ => value.ends_with(first),
    }
}

/// Asks gdb for each value of the session in `source` that the engine shows rightly. Returns their number, and the
/// names of those that gdb does not show so.
fn compare_session(name: &str, source: &str, flags: &str) -> (usize, String) {
    let folder = built(name, Clang, source, flags);
    folder.run("dbgforge dwarf app.exe --verify");
    folder.run("llvm-dwarfdump-22 --verify app.exe.debug");
    let mut steps = parse(&String::from_utf8(folder.read(source)).unwrap(), "clang");
    let in_gdb = |command: &str| match command.split_once(' ') {
        _ if command == "g" => Some("continue".to_owned()),
        Some((".frame", number)) => Some(format!("frame {number}")),
        Some(("dx", name)) => Some(format!("output {}", name.trim_start_matches("app!"))),
        _ => None,
    };
    steps.retain(|step| in_gdb(&step.command).is_some());
    let by_engine = engine(&folder, Target::Live, "app.exe", &Vec::from_iter(steps.iter().map(|step| &step.command)));
    let commands: Vec<_> = steps.iter().filter_map(|step| in_gdb(&step.command)).collect();
    let by_gdb = gdb_for_windows(&folder, "app.exe", false, "symbol-file app.exe.debug", &commands);
    let mut count = 0;
    let mut others = Vec::new();
    for ((step, in_engine), in_gdb) in steps.iter().zip(by_engine).zip(by_gdb) {
        let Some(name) = step.command.strip_prefix("dx ") else { continue };
        let Some(expected) = step.present.first().and_then(|it| it.strip_prefix(&format!("{name} : "))) else {
            continue;
        };
        let is_right = is_same_value(&in_gdb, expected);
        if in_engine.lines().any(|line| matches(line, &step.present[0])) {
            count += 1;
            others.extend((!is_right).then(|| name.to_owned()));
        }
        let is_absent = ["No symbol", "<incomplete", "no such", "Cannot find"].iter().any(|it| in_gdb.contains(it));
        assert!(is_right || is_absent || ["member", "complex_number"].contains(&name), "{name} is {in_gdb}");
    }
    (count, others.join(" "))
}

#[test]
fn gdb_shows_the_values_of_the_sessions() {
    // gdb finds no thread-local on Windows, and names a pointer to a member where the engine gives its offset.
    assert_eq!(compare_session("to-dwarf-c", "values.c", ""), (47, "per_thread per_thread_static".into()));
    assert_eq!(compare_session("to-dwarf-cpp", "classes.cpp", ""), (15, "member".into()));
    assert_eq!(compare_session("to-dwarf-optimized", "optimized.c", "-O2"), (4, String::new()));
}

#[test]
fn a_copy_with_dwarf_runs_and_needs_no_other_file() {
    for compiler in [Clang, Clang32] {
        let folder = Folder::new("to-dwarf-copy");
        let source = "#include <stdio.h>
            struct cell { int kind; union { int whole; struct { short low, high; }; }; };
            __attribute__((noinline)) int report(struct cell *cell) {
                return printf(\"%d\\n\", cell->high);
            }
            int main(void) { return report(&(struct cell){1, {0x70002}}) + 40; }";
        folder.write("a.c", source);
        compiler.build(&folder, &format!("a.c {WITH_PDB}"));
        let image = folder.read("app.exe");
        folder.run(&format!("dbgforge dwarf app.exe --image-out copy.exe --path-map {}=/moved", folder.0.display()));
        assert!(folder.read("app.exe") == image && !folder.path("app.exe.debug").exists());
        assert_has(&folder.fail("dbgforge dwarf copy.exe --image-out again.exe", 2), "has DWARF of its own");
        folder.run("rm app.pdb");
        assert_eq!(wine::run(&folder, "copy.exe", &[]), (42, "7\n".to_owned()));
        let session: &[(&str, &[&str])] = &[
            ("break a.c:4", &["file /moved/a.c, line 4"]),
            ("continue", &["Breakpoint 1, report (cell=0x"]),
            ("print *cell", &["{kind = 1, {whole = 458754, {low = 2, high = 7}}}"]),
            ("backtrace", &["report (", "main () at /moved/a.c:6"]),
        ];
        expect(|commands| gdb_for_windows(&folder, "copy.exe", compiler.is_32_bit(), "echo", commands), session);
    }
}

#[test]
fn microsoft_s_abi_has_its_virtual_bases_and_a_moved_dll_its_addresses() {
    let folder = Folder::new("to-dwarf-dll");
    let source = "struct Shared { int common = 9; };
        struct Left : virtual Shared { int left = 1; };
        struct Both : Left, virtual Shared {
            int own = 2;
            int sum(int more) {
                return common + left + own + more;
            }
        };
        extern \"C\" __declspec(dllexport) int run() { return Both().sum(30); }
        extern \"C\" void *memset(char *to, int byte, size_t n) { while (n--) to[n] = byte; return to; }";
    folder.write("a.cpp", source);
    folder.run("clang-22 --target=x86_64-windows-msvc -w -g -fno-rtti -c a.cpp");
    // The program has this base too.
    folder.run("lld-link-22 /dll /noentry /debug /base:0x140000000 a.o");
    folder.write("main.c", "int run(void);\nint main(void) { return run(); }");
    Clang.build(&folder, "main.c a.lib");
    let report = folder.json("dwarf a.dll --verify");
    let session: &[(&str, &[&str])] = &[
        (report["advice"].as_str().unwrap().split_once("run: ").unwrap().1, &[]),
        ("break Both::sum", &["a.cpp, line 6"]),
        ("continue", &["Both::sum (this=0x..., more=30)"]),
        ("print *this", &["<Left> = {<Shared> = {common = 9},... left = 1},... own = 2}"]),
        ("print common", &["= 9"]),
        ("backtrace", &["in run () at ...a.cpp:9", "in main () at ...main.c:2"]),
    ];
    expect(|commands| gdb_for_windows(&folder, "app.exe", false, "echo", commands), session);
}

#[test]
fn nothing_of_the_user_s_is_replaced() {
    let folder = built("to-dwarf-files", Clang, "stepping.c", "");
    assert_has(&folder.run("dbgforge dwarf app.exe"), "symbol-file \"app.exe.debug\"");
    let first = folder.read("app.exe.debug");
    folder.run("dbgforge dwarf app.exe");
    assert!(folder.read("app.exe.debug") == first);
    folder.write("app.exe.debug", "someone's");
    assert_has(&folder.fail("dbgforge dwarf app.exe", 2), "did not write it");
    for output in ["-o app.pdb", "-o app.exe", "--image-out app.pdb", "--image-out app.exe", "-o same --image-out same"]
    {
        let files = ["app.exe", "app.pdb"].map(|name| folder.read(name));
        folder.fail(&format!("dbgforge dwarf app.exe {output}"), 2);
        assert!(files == ["app.exe", "app.pdb"].map(|name| folder.read(name)));
    }
    assert_has(&folder.fail("dbgforge dwarf app.pdb", 2), "Give the EXE or DLL");
    folder.run("rm app.pdb");
    assert_has(&folder.fail("dbgforge dwarf app.exe -o new", 2), "app.pdb is missing");
    assert_lacks(&folder.run("ls"), "new");
}
