//! A C program, built against the installed header and libraries.

use crate::support::build::{Compiler, cargo};
use crate::support::debuggers::{expect, gdb};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, assert_has};

const CALLER: &str = "struct point { char shade; long long x; };
__attribute__((ms_abi)) int scale(struct point *, int);
int main(void) { return scale(&(struct point){2, 6}, 7) != 42; }
";

fn in_gdb(folder: &Folder, program: &str) {
    expect(
        |commands| gdb(folder, program, commands),
        &[
            ("run", &[]),
            ("bt", &["#0 ... times () at scale.toy:2", "#1 scale (point=0x..., factor=7) at scale.toy:12", " main ("]),
            ("print product", &["= 42"]),
            ("up", &[]),
            ("print copy", &["= 42"]),
            ("print *point", &["{shade = LIGHT, x = 6}"]),
        ],
    );
}

fn in_windbg(folder: &Folder) {
    expect(
        |commands| engine(folder, Target::Live, "app.exe", commands),
        &[
            ("g", &[]),
            ("kn", &["(Inline Function)...app!times+...scale.toy @ 2]", "app!scale+...scale.toy @ 12]", "app!main"]),
            ("dx product", &["product : 42 "]),
            (".frame 1", &[]),
            ("dv", &["factor = 0n7", "copy = 0n42"]),
            ("dx *point", &["shade : LIGHT", "x : 6 "]),
        ],
    );
}

#[test]
fn a_c_program_makes_debuggable_code() {
    let folder = Folder::new("c_api");
    let prefix = folder.path("prefix");
    cargo(&format!("xtask install-c {} --debug", prefix.display()));
    folder.take("generator.c");
    folder.write("caller.c", CALLER);
    folder.write("header.cpp", "#include <dbgforge.h>\n");
    folder.run("g++ -Wall -Wextra -pedantic -Werror -Iprefix/include -fsyntax-only header.cpp");
    let gcc = "gcc -g -Wall -Werror -Iprefix/include generator.c";
    folder.run(&format!("{gcc} prefix/lib/libdbgforge_c.a -lm -o static"));
    folder.run(&format!("{gcc} -Lprefix/lib -ldbgforge_c -Wl,-rpath,$ORIGIN/prefix/lib -o shared"));

    for (system, triple) in [("linux", "x86_64-linux-gnu"), ("windows", "x86_64-w64-mingw32")] {
        for (job, object) in [("code", "plain.o"), ("assembly", "own.o")] {
            folder.write("a.s", folder.run(&format!("./static {job} {system}")));
            folder.run(&format!("clang-22 --target={triple} -c a.s -o {object}"));
        }
        folder.run(&format!("./shared attach {system} plain.o attached.o"));
        folder.run(&format!("clang-22 --target={triple} -g -gcodeview -c caller.c"));
        for object in ["attached.o", "own.o"] {
            if system == "windows" {
                Compiler::Clang.link_with_pdb(&folder, &format!("caller.o {object}"));
                in_windbg(&folder);
            } else {
                folder.run(&format!("gcc -z noexecstack caller.o {object} -o app"));
                in_gdb(&folder, "./app");
            }
        }
    }
    ["./static jit", "./shared jit"].into_iter().for_each(|program| in_gdb(&folder, program));

    folder.take("vocabulary.c");
    folder.run("gcc -Wall -Werror -Iprefix/include vocabulary.c prefix/lib/libdbgforge_c.a -lm -o vocabulary");
    let json = folder.run("./vocabulary");
    assert_eq!(json, include_str!("../../models/version-2.json"));
    assert_eq!(folder.read("saved.json"), json.as_bytes());
    assert_has(&folder.run("llvm-symbolizer-22 --relative-address --obj=made.dll 0x1010"), "a.cs:2");

    let faults = folder.run("./shared faults");
    for fault in ["77", "is no COFF, ELF or Mach-O object", "NULL", "function f: variable lost: there is no type 999"] {
        assert_has(&faults, fault);
    }
}
