//! What `object` leaves as it is, and what it refuses.

use std::fmt::Write;

use super::repair;
use crate::mutation::{damaged, seeds};
use crate::support::build::Compiler::{Clang, Gcc};
use crate::support::wine::{Target, engine, run};
use crate::support::{Folder, assert_has};

const SOURCE: &str = r#"
#pragma comment(lib, "winmm")
__declspec(dllexport) int exported = 4;
__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((weak)) int kept(void) { return 20; }
__attribute__((nodebug)) int undescribed(void) { return kept() + 1; }
int (*const pointer)(void) = kept;
int sum(void) { return replaced() + pointer() + undescribed() + exported; }
"#;

/// All that a linker sees, apart from debug information and unwind tables.
fn program(folder: &Folder, file: &str) -> String {
    let text = folder.run(&format!("llvm-objdump-22 -d -r -s -j .text -j .data -j .rdata -j .drectve {file}"))
        + &folder.run(&format!("llvm-nm-22 -g --print-armap {file}"))
        + &folder.run(&format!("llvm-readobj-22 --addrsig --coff-directives {file}"));
    text.replace(file, "")
}

#[test]
fn archives_and_all_in_them() {
    let folder = Folder::new("object_archives");
    folder.write("a rather long näme.c", SOURCE);
    folder.write("main.c", "int sum(void), timeGetTime(void), lstrlenA(char *);\nint replaced(void) { return 3; }\nint main(void) { timeGetTime(); return sum() + lstrlenA(\"ab\"); }\n");
    let mut compile = folder.command(&format!(
        "{} -g -O1 -fms-extensions -fno-asynchronous-unwind-tables -fno-unwind-tables -c",
        Clang.driver(false)
    ));
    crate::support::succeed(compile.args(["a rather long näme.c", "-o", "a-rather-long-näme.obj"]));
    folder.write("k.def", "LIBRARY kernel32.dll\nEXPORTS\nlstrlenA\n");
    folder.run("llvm-lib-22 /def:k.def /machine:x64 /out:short.lib");
    folder.run("x86_64-w64-mingw32-dlltool -d k.def -l long.a");
    folder.run("llvm-lib-22 a-rather-long-näme.obj short.lib /out:microsoft.lib");
    folder.write("gnu.a", folder.read("long.a"));
    folder.run("x86_64-w64-mingw32-ar rb k.def gnu.a a-rather-long-näme.obj k.def");
    for library in ["microsoft.lib", "gnu.a"] {
        let report = repair(&folder, library, "repaired.lib", "");
        assert_eq!((&report["changed_objects"], &report["named_functions"]), (&1.into(), &1.into()));
        assert_eq!(program(&folder, "repaired.lib"), program(&folder, library));
        Clang.link_with_pdb(&folder, "-xc main.c -xnone repaired.lib");
        assert_eq!(run(&folder, folder.path("app.exe"), &[]).0, 50);
        let replies = engine(&folder, Target::AtRest, "app.exe", &["?? app!exported", "x /v app!undescribed"]);
        assert_has(&replies.concat(), "int 0n4");
        assert_has(&replies[1], "prv func ... app!undescribed");
    }
    for library in ["short.lib", "long.a"] {
        folder.run(&format!("dbgforge object {library} -o same.lib"));
        assert!(folder.read("same.lib") == folder.read(library));
    }
}

#[test]
fn codeview_stays() {
    let folder = Folder::new("object_codeview");
    folder.write("a.c", SOURCE);
    folder.run("clang-22 --target=x86_64-windows-msvc -g -gcodeview -c a.c -o a.obj");
    let report = repair(&folder, "a.obj", "b.obj", "");
    assert_eq!((&report["named_functions"], &report["unwound_functions"]), (&1.into(), &0.into()));
    let listing = |file: &str| folder.run(&format!("llvm-readobj-22 --unwind --codeview {file}")).replacen(file, "", 1);
    let before = listing("a.obj");
    let after = listing("b.obj");
    let mut lines = after.lines();
    assert_eq!(before.lines().find(|line| !lines.any(|it| it == *line)), None);
    assert_has(&after, "DisplayName: undescribed");
}

#[test]
fn more_sections_than_a_small_object_holds() {
    let folder = Folder::new("object_big");
    for count in [20_000, 66_000] {
        let mut source = ".intel_syntax noprefix\n".to_owned();
        for number in 0..count {
            let callee = if number == 0 { "stop" } else { "f0" };
            writeln!(source, ".section .text,\"xr\",discard,f{number}\n.globl f{number}\nf{number}: sub rsp, 40; call {callee}; add rsp, 40; ret").unwrap();
        }
        folder.write(
            "a.s",
            source + &format!(".text\n.globl main\nmain: sub rsp, 56; call f{}; add rsp, 56; ret\n", count - 1),
        );
        folder.run("llvm-mc-22 -g --triple=x86_64-windows-gnu --filetype=obj a.s -o a.o");
        assert_eq!(repair(&folder, "a.o", "b.o", "")["unwound_functions"], count + 1);
        Gcc.link_with_pdb(&folder, "b.o -Wl,--gc-sections");
        let replies = engine(&folder, Target::Live, "app.exe", &["g", "kc"]);
        assert_eq!(super::frames::stack(&replies[1])[..4], ["stop", "f0", &format!("f{}", count - 1), "main"]);
    }
}

#[test]
fn bad_input() {
    let folder = Folder::new("object_bad");
    folder.take("frames.s frames.c");
    folder.run("x86_64-w64-mingw32-gcc-win32 -O2 -g -fno-asynchronous-unwind-tables -c frames.c -o c.o");
    folder.run("x86_64-w64-mingw32-as frames.s -o s.o");
    folder.run("llvm-lib-22 c.o s.o /out:a.lib");
    folder.run("llvm-ar-22 rT thin.a c.o");
    folder.run("gcc -c frames.c -o elf.o");
    let sound = folder.read("a.lib");
    folder.write("cut.lib", &sound[..sound.len() - 99]);
    for (file, complaint) in
        [("thin.a", "is a thin archive"), ("elf.o", "is no COFF object"), ("cut.lib", "is cut short: the member at 0x")]
    {
        assert_has(&folder.fail(&format!("dbgforge object {file} -o out"), 2), &format!("{file} {complaint}"));
        assert!(!folder.path("out").exists());
    }
    let everywhere = 0..sound.len();
    for seed in seeds(1500) {
        folder.write("damaged.lib", damaged(&sound, std::slice::from_ref(&everywhere), seed));
        let job = || dbgforge::repair_object(folder.path("damaged.lib"), folder.path("out"), &Default::default());
        let outcome = std::panic::catch_unwind(job).unwrap_or_else(|_| panic!("seed {seed}"));
        outcome.err().inspect(|error| assert_has(&error.to_string(), "damaged.lib"));
    }
}
