//! The example of LLVM metadata, through llc.

use crate::support::build::Compiler::Gcc;
use crate::support::build::cargo;
use crate::support::debuggers::{expect, gdb};
use crate::support::script::check;
use crate::support::wine::Target;
use crate::support::{Folder, succeed};

fn compile(system: &str) -> Folder {
    let folder = Folder::new(&format!("llvm_{system}"));
    let root = cargo("build --locked --profile readers --example llvm --target-dir target");
    folder.write("a.ll", succeed(std::process::Command::new(root.join("target/readers/examples/llvm")).arg(system)));
    folder.run("llc-22 -O0 -filetype=obj -relocation-model=pic a.ll -o a.o");
    folder
}

#[test]
fn in_gdb() {
    let folder = compile("linux");
    folder.take("stop.c");
    folder.run("gcc a.o stop.c -o app");
    expect(
        |commands| gdb(&folder, "./app", commands),
        &[
            ("break main", &["line 4"]),
            ("run", &["main () at shapes.toy:4"]),
            ("continue", &[]),
            (
                "bt -frame-arguments all",
                &["area (box={sides = 4, length = 2.5}) at shapes.toy:1", "main () at shapes.toy:5"],
            ),
            ("continue", &[]),
            ("bt full", &["main () at shapes.toy:6", "total = 10"]),
            ("print count", &["= -7"]),
        ],
    );
}

#[test]
fn in_windbg() {
    let folder = compile("windows");
    Gcc.link_with_pdb(&folder, "a.o");
    let session = "
        >>> g
        >>> k
        === app!area
        === app!main+...shapes.toy @ 5
        >>> .frame 1
        ??? box.length = 2.500000
        >>> g
        >>> .frame 1
        ??? total = 10.000000
        ??? box.sides = 4
        ??? app!count = -7";
    check(&folder, Target::Live, session, "clang");
}
