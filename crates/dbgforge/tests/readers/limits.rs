//! Inputs at the limits of the formats, and the same bytes from any number of threads.

use std::fmt::Write;
use std::path::Path;

use crate::agreement::symbolize;
use crate::support::build::Compiler::{Gcc, Gcc32};
use crate::support::build::{WINE_IMAGES, rust_std_dll};
use crate::support::wine::{Target, dia, engine};
use crate::support::{Folder, assert_has, tool};

const LINK: &str = "clang-22 --target=x86_64-w64-mingw32 -g -nostdlib -fuse-ld=lld -shared -Wl,--exclude-all-symbols -Wl,-e,f0 -o app.dll";
const CODE: u64 = 0x1_8000_1000;

#[test]
fn threads_change_no_byte() {
    let folder = Folder::new("threads");
    for image in [
        Gcc.runtime("libstdc++-6.dll"),
        Gcc32.runtime("libstdc++-6.dll"),
        Path::new(WINE_IMAGES).join("mshtml.dll"),
        rust_std_dll(),
    ] {
        let outputs = [1, 2, 7].map(|threads| {
            folder.run(&format!("dbgforge pdb {} --image-out out.dll -j {threads}", image.display()));
            (folder.read("out.dll"), folder.read("out.pdb"))
        });
        assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2], "{}", image.display());
    }
}

/// DWARF by hand, for sizes that would take a compiler minutes. Each function is one byte, and has a line of its own.
struct Assembly(String);

impl Assembly {
    const UNIT: u8 = 1;
    const FUNCTION: u8 = 2;
    const INTEGER: u8 = 3;
    const CONSTANT: u8 = 4;
    const UNIT_WITHOUT_LINES: u8 = 5;

    fn new(functions: usize, long_name: usize) -> Self {
        let mut text = String::from(".file 1 \"/src/a.c\"\n.text\n.globl f0\n");
        (0..functions).for_each(|number| writeln!(text, "f{number}: .loc 1 {}\nret", number + 1).unwrap());
        writeln!(text, ".section .debug_str,\"dr\"\n.Lname: .asciz \"{}\"", "n".repeat(long_name)).unwrap();
        text += ".section .debug_line,\"dr\"\n.Llines:\n.section .debug_abbrev,\"dr\"\n.Labbreviations:\n";
        // The attributes: name and lines; name, start and size; name, encoding and size; name, type and value; name.
        for (code, tag, has_children, attributes) in [
            (Self::UNIT, 0x11, 1, "0x03, 0x08, 0x10, 0x17"),
            (Self::FUNCTION, 0x2e, 1, "0x03, 0x08, 0x11, 0x01, 0x12, 0x0b"),
            (Self::INTEGER, 0x24, 0, "0x03, 0x08, 0x3e, 0x0b, 0x0b, 0x0b"),
            (Self::CONSTANT, 0x34, 0, "0x03, 0x0e, 0x49, 0x13, 0x1c, 0x0b"),
            (Self::UNIT_WITHOUT_LINES, 0x11, 1, "0x03, 0x08"),
        ] {
            writeln!(text, ".byte {code}, {tag}, {has_children}, {attributes}, 0, 0").unwrap();
        }
        Self(text + ".byte 0\n.section .debug_info,\"dr\"\n")
    }

    /// A unit for some functions, each with `locals` variables of the long name.
    fn unit(&mut self, functions: std::ops::Range<usize>, locals: usize, has_lines: bool) {
        let text = &mut self.0;
        let first = functions.start;
        let (code, lines) = if has_lines { (Self::UNIT, ".secrel32 .Llines") } else { (Self::UNIT_WITHOUT_LINES, "") };
        writeln!(text, "0: .long 2f - 0b - 4\n.short 4\n.secrel32 .Labbreviations\n.byte 8").unwrap();
        writeln!(text, ".byte {code}\n.asciz \"u{first}.c\"\n{lines}").unwrap();
        writeln!(text, "1: .byte {}\n.asciz \"int\"\n.byte 5, 4", Self::INTEGER).unwrap();
        for number in functions {
            writeln!(text, ".byte {}\n.asciz \"f{number}\"\n.quad f{number}\n.byte 1", Self::FUNCTION).unwrap();
            (0..locals).for_each(|_| {
                writeln!(text, ".byte {}\n.secrel32 .Lname\n.long 1b - 0b\n.byte 7", Self::CONSTANT).unwrap()
            });
            *text += ".byte 0\n";
        }
        *text += ".byte 0\n2:\n";
    }

    fn link(self, folder: &Folder) {
        folder.write("a.s", self.0);
        folder.run("llvm-mc-22 -triple=x86_64-w64-mingw32 -filetype=obj -dwarf-version=4 a.s -o a.o");
        folder.run(&format!("{LINK} a.o"));
    }
}

fn engine_finds(folder: &Folder, numbers: &[usize]) {
    let commands: Vec<_> = numbers.iter().map(|number| format!("x /v app!f{number}")).collect();
    for (number, reply) in numbers.iter().zip(engine(folder, Target::AtRest, "app.dll", &commands)) {
        assert_has(&reply, &format!("prv func 00000001`{:08x} 1 app!f{number}", (CODE + *number as u64) as u32));
    }
}

#[test]
fn more_units_than_streams() {
    const UNITS: usize = 70_000;
    let folder = Folder::new("many-units");
    let mut assembly = Assembly::new(UNITS, 1);
    (0..UNITS).for_each(|number| assembly.unit(number..number + 1, 1, false));
    assembly.link(&folder);
    let report = folder.convert("app.dll --strip");
    assert_eq!((report["units"].as_u64(), report["functions"].as_u64()), (Some(UNITS as u64), Some(UNITS as u64)));
    engine_finds(&folder, &[0, 1, 65_535, UNITS - 1]);
}

#[test]
fn one_huge_unit() {
    const FUNCTIONS: usize = 100_000;
    let folder = Folder::new("huge-unit");
    let mut assembly = Assembly::new(FUNCTIONS, 1);
    assembly.unit(0..FUNCTIONS, 8, true);
    assembly.link(&folder);
    let report = folder.convert("app.dll --strip");
    assert_eq!([&report["units"], &report["functions"], &report["variables"]], [1, FUNCTIONS, 8 * FUNCTIONS]);
    assert_eq!(folder.run("llvm-pdbutil-22 dump --modules app.pdb").matches("| `u0.c`").count(), 3);
    for number in [0, 50_000, 99_999] {
        assert_eq!(
            symbolize(&folder, "app.dll", &[CODE + number])[0],
            [(format!("f{number}"), "a.c".to_owned(), number + 1)]
        );
    }
    engine_finds(&folder, &[0, 50_000, FUNCTIONS - 1]);
}

#[test]
fn a_pdb_past_4_gib_gets_larger_pages() {
    const UNITS: usize = 700;
    let folder = Folder::new("large-pdb");
    let mut assembly = Assembly::new(UNITS, 62_000);
    (0..UNITS).for_each(|number| assembly.unit(number..number + 1, 100, true));
    assembly.link(&folder);
    folder.run("dbgforge pdb app.dll --strip");
    assert!(std::fs::metadata(folder.path("app.pdb")).unwrap().len() > 1 << 32);
    assert_has(&folder.run("llvm-pdbutil-22 dump --summary app.pdb"), "Block Size: 8192");
    assert_eq!(symbolize(&folder, "app.dll", &[CODE + 699])[0], [("f699".to_owned(), "a.c".to_owned(), 700)]);
    assert_has(&dia(&folder, &tool("dia/msdia140.dll"), "app.dll", &[0x1000 + 699])[0], "function f699");
}
