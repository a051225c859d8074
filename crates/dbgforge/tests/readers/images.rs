//! What the job does to the image.

use crate::support::build::Compiler::{self, Clang, Gcc, Gcc32};
use crate::support::build::go_build;
use crate::support::wine::{Target, engine, run};
use crate::support::{Folder, assert_has, assert_lacks, hex};

pub const HELLO: &str = r#"#include <stdio.h>
int answer = 42;
int main(void) { printf("answer %d\n", answer); return 3; }"#;

pub fn hello(name: &str, compiler: Compiler, flags: &str) -> Folder {
    let folder = Folder::new(name);
    folder.write("hello.c", HELLO);
    compiler.build(&folder, &format!("hello.c {flags}"));
    folder
}

fn field(folder: &Folder, image: &str, name: &str) -> String {
    let listing = folder.run(&format!("llvm-readobj-22 --file-headers --coff-debug-directory {image}"));
    listing.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':')).unwrap().trim().to_owned()
}

/// The image runs, and the engine accepts its PDB as a match.
#[track_caller]
pub fn assert_works(folder: &Folder, image: &str) {
    assert_eq!(run(folder, image, &[]), (3, "answer 42\n".to_owned()));
    let module = image.trim_end_matches(".exe");
    let replies = engine(folder, Target::AtRest, image, &[format!("dt {module}!answer"), format!("lm m {module}")]);
    assert_has(&replies[0], "0n42");
    assert_has(&replies[1], "(private pdb symbols)");
    assert_lacks(&replies[1], " M (private");
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}

fn optional_header(bytes: &[u8]) -> usize {
    word(bytes, 60) + 24
}

#[test]
fn converted_programs_run_and_keep_their_code_and_data() {
    for (compiler, flags) in [(Gcc, ""), (Gcc, "-Wl,--build-id"), (Clang, ""), (Gcc32, "")] {
        let folder = hello("runs", compiler, flags);
        let contents = |image: &str| {
            let listing =
                folder.run(&format!("llvm-objdump-22 -s -j .text -j .data -j .pdata -j .reloc -j .eh_frame {image}"));
            listing.split_once("Contents").unwrap().1.to_owned()
        };
        for options in ["", "--strip"] {
            folder.convert(&format!("app.exe --image-out out.exe {options}"));
            assert_works(&folder, "out.exe");
            assert_eq!(field(&folder, "out.exe", "PDBFileName"), "out.pdb");
            assert_eq!(contents("out.exe"), contents("app.exe"));
            assert_eq!(folder.read("out.exe").len() % 512, 0);
            assert_eq!(folder.run("llvm-objdump-22 -h out.exe").contains(".debug_"), options.is_empty());
            assert_eq!(field(&folder, "out.exe", "SymbolCount") == "0", !options.is_empty());
            if compiler == Clang || !flags.is_empty() {
                assert_eq!(field(&folder, "out.exe", "PDBGUID"), field(&folder, "app.exe", "PDBGUID"));
            }
        }
    }
}

#[test]
fn gnu_tools_still_read_and_strip_the_image() {
    let folder = hello("gnu-tools", Gcc, "");
    let dwarf = || {
        folder.run("llvm-dwarfdump-22 --debug-info --debug-line app.exe") + &folder.run("x86_64-w64-mingw32-nm app.exe")
    };
    let before = dwarf();
    folder.convert("app.exe");
    assert_eq!(dwarf(), before);
    folder.run("x86_64-w64-mingw32-strip app.exe");
    assert_works(&folder, "app.exe");
}

#[test]
fn windows_accepts_the_checksum() {
    let folder = hello("checksum", Gcc, "");
    folder.write("sum.c", r#"#include <windows.h>
        #include <imagehlp.h>
        int main(int argc, char **argv) { DWORD stored, computed; return MapFileAndCheckSumA(argv[1], &stored, &computed) || !stored || stored != computed; }"#);
    folder.run(&format!("{} sum.c -limagehlp -o sum.exe", Gcc.driver(false)));
    for options in ["", "--strip", "--strip --debug-out out.debug"] {
        folder.convert(&format!("app.exe --image-out out.exe {options}"));
        assert_eq!(run(&folder, "sum.exe", &["out.exe"]).0, 0, "{options}");
    }
}

#[test]
fn a_header_with_no_room_for_another_section() {
    // Each of these makes a section; one count fills the header.
    let is_full = |folder: &Folder| {
        let bytes = folder.read("app.exe");
        let optional = optional_header(&bytes);
        word(&bytes, optional + 60) - (optional + 240 + 40 * (word(&bytes, optional - 18) & 0xffff)) < 40
    };
    let with_sections = |count: usize| {
        let folder = Folder::new("full-header");
        let sections: String =
            (0..count).map(|number| format!("__attribute__((section(\".s{number}\"))) int v{number} = 1;\n")).collect();
        folder.write("hello.c", format!("{HELLO}\n{sections}"));
        Gcc.build(&folder, "hello.c");
        folder
    };
    let folder = (0..14).map(with_sections).find(is_full).unwrap();
    // The long name fits behind no section's data, so it takes a section and a larger header.
    for name in ["out.pdb".to_owned(), format!("{}out.pdb", "a/".repeat(2100))] {
        folder.convert(&format!("app.exe --image-out out.exe --pdb-name {name}"));
        assert_eq!(field(&folder, "out.exe", "PDBFileName"), name);
        assert_eq!(run(&folder, "out.exe", &[]), (3, "answer 42\n".to_owned()));
    }
    folder.convert("app.exe");
    assert_works(&folder, "app.exe");
}

#[test]
fn sections_stay_back_to_back_when_dwarf_lies_between_them() {
    let folder = Folder::new("go-strip");
    folder.write("main.go", "package main\nfunc main() { println(\"from go\") }\n");
    go_build(&folder, &["main.go"]);
    folder.convert("--strip app.exe");
    assert_eq!(run(&folder, "app.exe", &[]), (0, "from go\n".to_owned()));
    let sections = folder.run("llvm-readobj-22 --sections app.exe");
    let values =
        |name| sections.lines().filter_map(move |line| hex(line.trim().strip_prefix(name)?)).collect::<Vec<_>>();
    let ends: Vec<_> = values("VirtualAddress: ")
        .iter()
        .zip(values("VirtualSize: "))
        .map(|(start, size)| (start + size).next_multiple_of(4096))
        .collect();
    let mut starts = values("VirtualAddress: ").split_off(1);
    starts.push(field(&folder, "app.exe", "SizeOfImage").parse().unwrap());
    assert_eq!(ends, starts);
    assert_lacks(&sections, "Name: .symtab");
}

#[test]
fn a_dll_s_exports_are_publics() {
    let folder = Folder::new("exports");
    folder.write(
        "library.c",
        "__declspec(dllexport) int exported(int value) { return value + 1; }\n__declspec(dllexport) int table[2];",
    );
    folder.run(&format!("{} -shared -s library.c -o library.dll", Gcc.driver(false)));
    assert_has(&folder.fail("dbgforge pdb library.dll", 2), "--publics-only");
    assert_eq!(folder.convert("library.dll --publics-only")["publics"], 2);
    let replies = engine(&folder, Target::AtRest, "library.dll", &["x library!*", "lm m library"]);
    assert_has(&replies[0], "library!exported");
    assert_has(&replies[0], "library!table");
    assert_has(&replies[1], "pdb symbols)");
}

#[test]
fn a_kept_image_loads_its_pdb_as_advised() {
    for (compiler, target) in [(Gcc, Target::Live), (Gcc, Target::AtRest), (Clang, Target::AtRest)] {
        let folder = hello("kept", compiler, "");
        let before = folder.read("app.exe");
        let report = folder.convert("--keep-image app.exe");
        assert_eq!(folder.read("app.exe"), before);
        let advice = report["advice"].as_str().unwrap().split_once("run: ").unwrap().1;
        let replies = engine(&folder, target, "app.exe", &[&advice.replace("BASE", "0x140000000"), "ln app!main"]);
        assert_has(&replies[1], "hello.c(3)");
    }
}

#[test]
fn a_program_built_without_debug_information_gets_a_warning() {
    let folder = hello("no-g", Gcc, "-g0");
    assert_has(folder.convert("app.exe")["warnings"][0].as_str().unwrap(), "main has no debug information");
}
