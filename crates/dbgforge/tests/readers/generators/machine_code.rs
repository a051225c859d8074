//! What takes a model's machine code: the check of its steps, its handlers and its DLL.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::emit;
use crate::support::debuggers::expect;
use crate::support::{Folder, assert_has, hex, wine};

/// Each function's start, with the rule for the frame's base from each address on.
fn rules(folder: &Folder, object: &str) -> BTreeMap<u64, (u64, BTreeMap<u64, String>)> {
    let text = folder.run(&format!("llvm-dwarfdump-22 --eh-frame {object}"));
    let entry = |text: &str| {
        let (start, end) = text.split_once(" pc=")?.1.lines().next()?.split_once("...")?;
        let rows = text.lines().filter_map(|line| line.trim().split_once(": CFA="));
        let rows = rows.map(|(at, rule)| (hex(at).unwrap(), rule.to_owned()));
        Some((hex(start)?, (hex(end)?, rows.collect())))
    };
    text.split(" FDE ").skip(1).filter_map(entry).collect()
}

/// Those that take x64's rules from the first to the deepest, if they do so by pushes and one allocation.
fn prologue(start: u64, rows: &BTreeMap<u64, String>) -> Option<Vec<Value>> {
    let mut steps = Vec::new();
    let mut depth = 8;
    for (at, rule) in rows.iter().skip(1) {
        let next: u64 = rule.strip_prefix("RSP+")?.split(':').next()?.parse().ok()?;
        let saved = rule.split([' ', ',']).find_map(|it| it.strip_suffix(&format!("=[CFA-{next}]")));
        match saved {
            _ if next <= depth => break,
            Some(register) if next == depth + 8 => {
                steps.push(json!({"at": at - start, "kind": "push", "register": register.to_lowercase()}));
            }
            _ => {
                steps.push(json!({"at": at - start, "kind": "allocate", "size": next - depth}));
                break;
            }
        }
        depth = next;
    }
    Some(steps)
}

/// GCC's functions get only the steps of their prologues, and must get GCC's own rule for every instruction.
#[test]
fn epilogues_are_completed_as_gcc_has_them() {
    let folder = Folder::new("epilogues");
    folder.take("containers.cpp");
    let flags = "-O2 -w -fno-reorder-blocks-and-partition -fno-reorder-functions -fno-weak -fno-exceptions -std=c++20";
    folder.run(&format!("g++ {flags} -c containers.cpp -o original.o"));
    folder.run("objcopy -R .eh_frame -R .rela.eh_frame original.o plain.o");
    let expected = rules(&folder, "original.o");
    let symbols = folder.run("llvm-nm-22 --defined-only plain.o");
    let symbols = symbols.lines().map(|line| Vec::from_iter(line.split(' '))).filter(|it| matches!(it[1], "t" | "T"));
    let names: BTreeMap<_, _> = symbols.map(|it| (hex(it[0]).unwrap(), it[2])).collect();
    let describe = |(start, (end, rows)): (&u64, &(u64, _))| {
        Some(json!({"name": names[start], "at": names[start], "size": end - start, "steps": prologue(*start, rows)?}))
    };
    let functions: Vec<_> = expected.iter().filter_map(describe).collect();
    let unit = json!({"name": "a.cpp", "functions": functions});
    emit(&folder, &json!({"dbgforge": 2, "architecture": "x64", "platform": "system_v", "units": [unit]}), "");

    let ours = rules(&folder, "debug.o");
    let code = folder.run("llvm-objdump-22 -d --no-show-raw-insn -j .text plain.o");
    let code = code.lines().filter(|line| !line.contains("nop")).filter_map(|line| hex(line.trim().split_once(':')?.0));
    let base_at = |all: &BTreeMap<u64, (u64, BTreeMap<u64, String>)>, at| {
        let (_, (_, rows)) = all.range(..=at).next_back().filter(|(_, (end, _))| at < *end)?;
        Some(rows.range(..=at).next_back()?.1.split(':').next()?.to_owned())
    };
    let compared: Vec<_> = code.filter_map(|at| Some((at, base_at(&ours, at)?, base_at(&expected, at)?))).collect();
    assert_eq!(compared.iter().find(|(_, ours, expected)| ours != expected), None);
    assert!(ours.len() > 100 && compared.len() > 10_000, "{} {}", ours.len(), compared.len());
}

#[test]
fn steps_that_the_code_belies_are_refused() {
    let folder = Folder::new("belied_steps");
    let push = json!([{"at": 1, "kind": "push", "register": "rbx"}]);
    let too_small = json!([{"at": 4, "kind": "allocate", "size": 8}]);
    for (code, steps, cause) in [
        ("53 4829fc ffd6 5b c3", &push, "function f: at 4, the stack pointer varies, and there is no frame pointer"),
        ("53 ffd6 c3", &push, "function f: at 3, it returns, and the stack pointer is not known to be back"),
        (
            "4883ec28 ffd6 4883c428 c3",
            &too_small,
            "function f: at 4, the prologue has built another frame than its steps",
        ),
        ("56 ffd6 90 5e c3", &push, "function f: it pushes rsi where the steps save another register"),
        ("53 ffd6 48ffe0", &push, "function f: at 1, Windows would take the jump after this call for a return"),
        ("53 ffd6 5b c3", &push, "function f: at 1, Windows calls no handler for a call that an epilogue follows"),
        ("53 ffd6", &push, "function f: at 1, a call's return address lies outside the code of its frame"),
    ] {
        let function = json!({"name": "f", "at": "f", "size": code.replace(' ', "").len() / 2, "steps": steps, "handler": {"routine": "f"}});
        let unit = json!({"name": "a.toy", "functions": [function]});
        let code = json!([{"at": "f", "bytes": code}]);
        let model = json!({"dbgforge": 2, "architecture": "x64", "platform": "windows", "units": [unit], "code": code});
        folder.write("model.json", model.to_string());
        assert_has(&folder.fail("dbgforge emit model.json --image -o a.dll", 2), cause);
        assert!(!folder.path("a.dll").exists());
    }
}

#[test]
fn a_dll_from_json_runs() {
    let folder = Folder::new("json_dll");
    folder.write("twice.json", include_str!("../../../../../examples/twice.json"));
    folder.run("dbgforge emit twice.json --image -o twice.dll");
    folder.write("main.c", "int twice(int);\nint main(void) { return twice(21); }\n");
    folder.run("x86_64-w64-mingw32-gcc-win32 main.c twice.dll -o app.exe");
    assert_eq!(wine::run(&folder, "app.exe", &[]).0, 42);
    let session: &[(&str, &[&str])] = &[("bp twice!twice; g", &[]), ("dv", &["n = 0n21"]), ("kn", &["twice.toy @ 2]"])];
    expect(|commands| wine::engine(&folder, wine::Target::Live, "app.exe", commands), session);
}

#[test]
fn a_personality_routine_is_called_in_each_part() {
    let folder = Folder::new("personality");
    let source = ".globl f, f.cold, data\nf: push %rbx\njmp f.cold\n.skip 200\nf.cold: call *%rdi\npop %rbx\nret\ndata: .asciz \"of f\"\n";
    folder.write("a.s", source);
    folder.run("gcc -c a.s -o plain.o");
    let function = json!({
        "name": "f", "at": "f", "ranges": [[0, 6], ["f.cold", "f.cold+4"]], "handler": {"routine": "routine", "data": "data"},
        "steps": [{"at": 1, "kind": "push", "register": "rbx"}],
    });
    let unit = json!({"name": "a.toy", "functions": [function]});
    emit(&folder, &json!({"dbgforge": 2, "architecture": "x64", "platform": "system_v", "units": [unit]}), "");
    folder.write(
        "main.cpp",
        r#"#include <stdio.h>
        #include <unwind.h>
        extern "C" void f(void (*)());
        extern "C" int routine(int, int phase, long, void *, _Unwind_Context *context) {
            printf("%d %s, ", phase, (char *)_Unwind_GetLanguageSpecificData(context));
            return _URC_CONTINUE_UNWIND;
        }
        int main() { try { f([] { throw 7; }); } catch (int caught) { printf("caught %d", caught); } }"#,
    );
    for linker in ["g++", "clang++-22 -fuse-ld=lld"] {
        folder.run(&format!("{linker} -pie -fPIE -z noexecstack -Wl,--fatal-warnings main.cpp debug.o -o app"));
        assert_eq!(folder.run("./app"), "1 of f, 2 of f, caught 7");
    }
}

#[test]
fn a_handler_of_another_object_is_named_in_the_tables() {
    let folder = Folder::new("foreign_handler");
    let x64 = ("x86_64", "push %rbx; pop %rbx; ret", 3, json!([{"at": 1, "kind": "push", "register": "rbx"}]));
    let arm64 =
        ("aarch64", "sub sp, sp, 16; add sp, sp, 16; ret", 12, json!([{"at": 4, "kind": "allocate", "size": 16}]));
    for (architecture, (processor, code, size, steps)) in [("x64", x64), ("arm64", arm64)] {
        folder.write("a.s", format!(".globl f\nf:\n{}\n", code.replace(';', "\n")));
        folder.run(&format!("clang-22 --target={processor}-windows-msvc -c a.s -o plain.o"));
        let handler = json!({"routine": "__C_specific_handler"});
        let function = json!({"name": "f", "at": "f", "size": size, "steps": steps, "handler": handler});
        let unit = json!({"name": "a.toy", "functions": [function]});
        emit(
            &folder,
            &json!({"dbgforge": 2, "architecture": architecture, "platform": "windows", "units": [unit]}),
            "",
        );
        assert_has(&folder.run("llvm-readobj-22 --unwind debug.o"), ": __C_specific_handler ");
        assert_has(&folder.run("llvm-nm-22 debug.o"), "U __C_specific_handler");
    }
}

/// Functions whose frames Windows' plain entries do not say. Each calls `leaf`, under `main`, which holds 77 in rbx.
#[test]
fn the_engine_unwinds_unusual_frames() {
    let folder = Folder::new("unusual_frames");
    let push = |at, register| json!({"at": at, "kind": "push", "register": register});
    let allocate = |at, size| json!({"at": at, "kind": "allocate", "size": size});
    let pointer = json!({"at": 4, "kind": "set_frame_pointer", "register": "rbp"});
    let functions = [
        // The stack is aligned, and an instruction stands between `leave` and `ret`.
        ("55 4889e5 4883ec20 4883e4e0 ffd1 90 c9 31c0 c3", json!([push(1, "rbp"), pointer, allocate(8, 32)])),
        // rbx is pushed after the frame pointer is set, and then the stack grows.
        (
            "55 4889e5 53 4883ec28 bb40000000 4829dc ffd1 90 488d65f8 5b 5d c3",
            json!([push(1, "rbp"), pointer, push(5, "rbx"), allocate(9, 40)]),
        ),
        // A jump to the next instruction follows two pushes.
        ("4883ec28 50 50 e900000000 ffd1 4883c438 c3", json!([allocate(4, 40)])),
    ];
    let outer = "__attribute__((noinline)) void leaf(void) { __asm__(\"int3\"); }\nvoid f(void (*)(void));\n\
        int main(void) { register long long kept __asm__(\"rbx\") = 77; __asm__ volatile(\"\" : \"+r\"(kept)); f(leaf); __asm__ volatile(\"\" : \"+r\"(kept)); }";
    folder.write("main.c", outer);
    for (code, steps) in functions {
        let function = json!({"name": "f", "at": "f", "size": code.replace(' ', "").len() / 2, "steps": steps});
        let unit = json!({"name": "a.toy", "functions": [function]});
        let code = json!([{"at": "f", "bytes": code}]);
        let model = json!({"dbgforge": 2, "architecture": "x64", "platform": "windows", "units": [unit], "code": code});
        folder.write("model.json", model.to_string());
        folder.run("dbgforge emit model.json --image -o made.dll");
        folder.run("x86_64-w64-mingw32-gcc-win32 -O1 -g main.c made.dll -o app.exe");
        folder.run("dbgforge pdb app.exe --replace-pdb");
        let stack: &[&str] = &["00 ...app!leaf", "01 ...made!f+", "02 ...app!main+"];
        let session = [("g", &[][..]), ("kn", stack), (".frame /r 2", &["rbx=000000000000004d"])];
        expect(|commands| wine::engine(&folder, wine::Target::Live, "app.exe", commands), &session);
    }
}
