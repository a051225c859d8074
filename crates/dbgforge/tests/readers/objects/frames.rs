//! WinDbg's engine unwinds recovered frames, at every instruction.

use super::{notes, repair};
use crate::support::build::Compiler::{Clang, Gcc};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, assert_has};

/// The functions of a `kc` reply, innermost first.
pub fn stack(reply: &str) -> Vec<&str> {
    reply
        .lines()
        .skip_while(|line| !line.contains("Call Site"))
        .skip(1)
        .map(|line| line.trim().trim_start_matches("app!"))
        .collect()
}

#[test]
fn at_every_instruction() {
    let folder = Folder::new("every_instruction");
    folder.take("frames.s");
    folder.write("main.c", "void drive(void), stop(void);\nint main(void) { stop(); drive(); return 0; }\n");
    folder.run("x86_64-w64-mingw32-as frames.s -o plain.o");
    let report = repair(&folder, "plain.o", "repaired.o", "");
    assert_eq!(notes(&report, "no-entry"), ["varying", "unbalanced", "forgetful", "saved_afloat", "popping"]);
    assert_eq!(notes(&report, "irregular-epilogue"), ["irregular"]);
    assert_has(&report.to_string(), "rbx is changed, and not saved at a fixed place");
    Gcc.link_with_pdb(&folder, "repaired.o -g -gcodeview -xc main.c -xnone");
    const STEPS: usize = 480;
    let step = ["t", "kc", ".frame /r 1", ".frame /r 2"];
    let commands = [&["g", "bp app!wrapped", "g", "bc *"][..], &step.repeat(STEPS)].concat();
    let replies = engine(&folder, Target::Live, "app.exe", &commands);
    let mut seen = Vec::new();
    for step in replies[4..].chunks(step.len()).take_while(|step| stack(&step[1])[0] != "main") {
        let stack = stack(&step[1]);
        let depth = stack.iter().position(|&name| name == "drive").unwrap_or_else(|| panic!("{}", step.concat()));
        assert!(depth <= 3 && stack[depth + 1] == "main", "{}", step.concat());
        if (1..=2).contains(&depth) {
            for register in ["rbx=0000000000001111", "rsi=0000000000002222", "rbp=0000000000003333"] {
                assert!(step[1 + depth].contains(register), "{register}: {}", step.concat());
            }
        }
        seen.push(stack[0].split('_').next().unwrap().to_owned());
    }
    for name in
        ["wrapped", "homed", "pushing", "late", "realigned", "dynamic", "split$cold", "table", "code", "described"]
    {
        assert!(seen.iter().any(|it| it == name), "{name} was not reached");
    }
    assert!(seen.len() < STEPS);
}

#[test]
fn of_compilers() {
    let folder = Folder::new("compilers_frames");
    folder.take("frames.c");
    for compiler in [Gcc, Clang] {
        for flags in ["-O0", "-O2", "-O2 -g"] {
            folder.run(&format!("{} {flags} -c frames.c", compiler.driver(false)));
            folder.run("llvm-objcopy-22 -w -R .pdata* -R .xdata* frames.o");
            let report = repair(&folder, "frames.o", "repaired.o", "");
            assert_eq!(
                (report["unwound_functions"].as_u64(), notes(&report, "no-entry")),
                (Some(10), vec![]),
                "{compiler:?} {flags}"
            );
            compiler.link_with_pdb(&folder, "repaired.o");
            let replies = engine(&folder, Target::Live, "app.exe", &["g", "kc"]);
            let expected = [
                "stop",
                "last",
                "cases",
                "variadic",
                "vectors",
                "dynamic",
                "realigned",
                "both",
                "probed",
                "huge",
                "main",
            ];
            assert_eq!(stack(&replies[1])[..expected.len()], expected, "{compiler:?} {flags}");
        }
    }
}
