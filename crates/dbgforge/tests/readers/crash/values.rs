//! The usual values of C++, Rust and Go.

use super::assert_in_order;
use crate::support::build::Compiler::{Clang, Gcc, Gcc15};
use crate::support::build::{current_rustc, go_build, rustc};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, assert_lacks};

/// What `crash` prints of the first stop, from the DWARF and from the PDB.
fn both_texts(folder: &Folder) -> [String; 2] {
    folder.write("built/app.exe", folder.read("app.exe"));
    folder.convert("app.exe --strip");
    engine(folder, Target::Live, "app.exe", &["g", ".dump /mf /o app.dmp"]);
    ["--symbols built", ""].map(|place| folder.run(&format!("dbgforge crash app.dmp {place}")))
}

#[test]
fn cpp() {
    for (compiler, flags) in [(Gcc, ""), (Gcc15, ""), (Clang, "-fstandalone-debug")] {
        let folder = Folder::new("crash-cpp");
        folder.take("objects.cpp");
        compiler.build(&folder, &format!("objects.cpp {flags}"));
        let [from_dwarf, from_pdb] = both_texts(&folder);
        let disc = "round_ones::Disc {name = 0x... \"unnamed\", sides = 4, common = 9, radius = 2.5}";
        assert_in_order(
            &from_dwarf,
            &[&format!("shape: Shape* = 0x... -> {disc}"), &format!("same: const Shape& = {disc}")],
        );
        for text in [from_dwarf, from_pdb] {
            assert_in_order(
                &text,
                &[
                    "#1 use at",
                    "brief: ... = \"short\"",
                    "lengthy: ... = (length 300) \"xxx...x\"...",
                    "wide: ... = \"widé\"",
                    "view: ... = \"hor\"",
                    "numbers: ... = [1, 2, 3]",
                    "many: ... = (length 1000) [7, 7,",
                    "words: ... = [\"one\", \"two\"]",
                    "grid: ... = [[1, 2], [3, 4]]",
                    "function: ... = 0x... <stop>",
                ],
            );
        }
    }
}

#[test]
fn rust() {
    for is_current in [false, true] {
        let folder = Folder::new("crash-rust");
        folder.take("language.rs");
        Gcc.build_stop(&folder);
        let stop = format!("-C link-arg={}", folder.path("stop.o").display());
        match is_current {
            true => current_rustc(&folder, "language.rs", "", &format!("-C opt-level=0 {stop}")),
            false => rustc(&folder, &format!("language.rs {stop}")),
        }
        let [from_dwarf, from_pdb] = both_texts(&folder);
        assert_in_order(
            &from_dwarf,
            &[
                "self: ... -> {count = 1}",
                "text: &str = \"text\"",
                "slice: &[i32] = [4, 5, 6]",
                "dot: ... = Dot ",
                "circle: ... = Circle {radius = 2.5}",
                "rectangle: ... = Rectangle(3, -4)",
                "some: ... = Some(5)",
                "none: ... = None ",
                "niche: ... = Some(\"inside\")",
                "nested: ... = Some(Second)",
                "failure: ... = Err(\"bad\")",
                "tuple: ... = (1, 2.5)",
                "owned: ... = \"owned\"",
                "vector: ... = [1, 2, 3]",
                "letters: ... = [97 'a', 233 'é']",
                "wide: i128 = -7",
            ],
        );
        assert_in_order(&from_pdb, &["text: ... = \"text\"", "owned: ... = \"owned\"", "vector: ... = [1, 2, 3]"]);
        assert_lacks(&from_pdb, "dot: ...radius");
    }
}

#[test]
fn go() {
    let folder = Folder::new("crash-go");
    folder.take("language.go");
    go_build(&folder, &["-gcflags=-N -l", "language.go"]);
    let [from_dwarf, _] = both_texts(&folder);
    assert_in_order(
        &from_dwarf,
        &[
            "main.(*Point).Show at ...language.go:21",
            "point: ... -> {X = 1, Y = 2, name = \"origin\"}",
            "text: ... = \"text\"",
            "numbers: ... = [4, 5, 6]",
            "count: int = 3",
            "main.main at",
        ],
    );
}
