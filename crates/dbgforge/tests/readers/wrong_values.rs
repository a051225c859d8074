//! Kinds of value that a debugger could show wrongly. Each is right, or absent.

use crate::sessions::debug;
use crate::support::build::Compiler::{self, Clang, Clang32, Gcc, Gcc15, Gcc32};
use crate::support::build::{current_rustc, go_build};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, assert_has, assert_lacks};

fn built(compiler: Compiler, source: &str, flags: &str) -> Folder {
    let folder = Folder::new(&format!("{source}-{compiler:?}{}", flags.replace(' ', "")));
    folder.take(source);
    compiler.build(&folder, &format!("{source} {flags}"));
    folder
}

#[test]
fn byte_order_signs_and_conversions() {
    for compiler in [Gcc, Gcc15] {
        let report = debug(&built(compiler, "meanings.c", "-O2 -funsigned-char"), "meanings.c", "gcc");
        assert!(report["unknown_attributes"]["DW_AT_endianity"].as_u64() >= Some(2), "{report}");
    }
}

#[test]
fn shrunk_padded_and_unsized() {
    debug(&built(Clang, "sizes.c", "-O2"), "sizes.c", "clang");
}

#[test]
fn a_name_finds_no_other_unit_s_variable() {
    for compiler in [Gcc, Gcc15, Clang] {
        let folder = Folder::new(&format!("duplicates-{compiler:?}"));
        folder.take("duplicates.c");
        folder.run(&format!("{} -g -O2 -c duplicates.c -o one.o", compiler.driver(false)));
        compiler.build(&folder, "-O2 -DOTHER duplicates.c one.o");
        debug(&folder, "duplicates.c", compiler.family());
    }
}

#[test]
fn constants_and_static_members() {
    for (compiler, flags) in [(Gcc, "-O0"), (Gcc, "-O2"), (Gcc15, "-O2"), (Clang, "-O2"), (Clang, "-O0 -femulated-tls")]
    {
        let folder = built(compiler, "constants.cpp", &format!("-std=c++17 {flags}"));
        debug(&folder, "constants.cpp", compiler.family());
    }
}

#[test]
fn elements_of_containers() {
    let clang = "-fstandalone-debug";
    for (compiler, flags) in
        [(Gcc, ""), (Gcc15, ""), (Clang, clang), (Clang, &format!("{clang} -gsimple-template-names"))]
    {
        debug(&built(compiler, "elements.cpp", &format!("-std=c++17 {flags}")), "elements.cpp", compiler.family());
    }
}

/// clang spells the names in one build, and dbgforge in the other.
#[test]
fn simple_template_names_get_their_arguments_back() {
    let names = |flags| {
        let folder = built(Clang, "templates.cpp", flags);
        folder.convert("app.exe");
        let dump = folder.run("llvm-pdbutil-22 dump --types --globals app.pdb");
        let named =
            dump.lines().filter(|line| ["LF_CLASS", "LF_STRUCTURE", "PROCREF"].iter().any(|it| line.contains(it)));
        let names = named.filter_map(|line| Some(line.split_once('`')?.1.to_owned()));
        names
            .filter(|name| name.ends_with(">`") && !name.contains("<unnamed"))
            // The types of views have numbers for arguments.
            .filter(|name| {
                !["__view_", "__node<", "__own<", "__base<", "__virtual"].iter().any(|it| name.starts_with(it))
            })
            .collect::<std::collections::HashSet<_>>()
    };
    let whole = names("-O0");
    let restored = names("-O0 -gsimple-template-names");
    let missing: Vec<_> = whole.difference(&restored).collect();
    println!("{} of {} names differ", missing.len(), whole.len());
    assert!(whole.len() > 1000 && missing.len() * 200 <= whole.len(), "{:#?}", &missing[..missing.len().min(10)]);
}

#[test]
fn current_rust() {
    let folder = Folder::new("current-rust");
    folder.take("current.rs language.rs");
    Gcc.build_stop(&folder);
    let flags = format!("-C opt-level=0 -C link-arg={}", folder.path("stop.o").display());
    for source in ["current.rs", "language.rs"] {
        current_rustc(&folder, source, "", &flags);
        debug(&folder, source, "rustc");
    }
}

#[test]
fn go_s_functions_are_pointers() {
    let folder = Folder::new("go-closures");
    folder.take("closures.go");
    go_build(&folder, &["-gcflags=-N -l", "closures.go"]);
    debug(&folder, "closures.go", "go");
}

#[test]
fn ada_s_narrow_numbers() {
    let folder = Folder::new("ada-narrow");
    folder.take("narrow.adb");
    Gcc.build_stop(&folder);
    folder.run("x86_64-w64-mingw32-gnatmake-win32 -q -g narrow.adb -o app.exe -bargs -static -largs stop.o");
    assert!(debug(&folder, "narrow.adb", "gcc")["unknown_attributes"]["DW_AT_GNU_bias"].as_u64() >= Some(1));
}

#[test]
fn x86_frames_and_conventions() {
    for compiler in [Gcc32, Clang32] {
        debug(&built(compiler, "conventions.c", "-O2 -fomit-frame-pointer"), "conventions.c", compiler.family());
    }
}

/// Each of `a` to `g` is assigned once. clang describes their slots without regard to the arguments that it pushes.
#[test]
fn x86_slots_stay_right_while_arguments_are_pushed() {
    let folder = built(Clang32, "conventions.c", "-O2");
    folder.convert("--strip app.exe");
    let start = ["g", "g", ".effmach x86", "bp app!pushing", "g", "l-t"];
    // After each step the engine takes the thread, and its frame, for x64 again.
    let steps = std::iter::repeat_n(["p", ".effmach x86", ".frame 0", "dv /V"], 48).flatten();
    let replies = engine(&folder, Target::Live, "app.exe", &start.into_iter().chain(steps).collect::<Vec<_>>());
    let mut in_slots = 0;
    for line in replies.iter().flat_map(|reply| reply.lines()) {
        let Some((place, value)) = line.split_once(" = 0n") else { continue };
        let Some(number) = "abcdefg".find(place.rsplit(' ').next().unwrap()) else { continue };
        assert_eq!(value.parse(), Ok(101 + number), "{line}");
        in_slots += usize::from(!place.starts_with('@'));
    }
    assert!(in_slots >= 5, "{replies:#?}");
}

#[test]
fn strides_overlong_ranges_and_unknown_attributes() {
    let folder = Folder::new("described");
    folder.take("described.s");
    folder.run(&format!("{} -c described.s", Clang.driver(false)));
    folder.run(&format!("{} -nostdlib -Wl,-e,area described.o -o app.exe", Clang.driver(false)));
    let ask = |commands: &[&str]| engine(&folder, Target::AtRest, "app.exe", commands);

    assert_has(&folder.run("dbgforge pdb app.exe"), "does not understand: 1 (0x3e70)");
    let replies = ask(&["dx app!dense_array", "dx app!sparse_array", "dx app!future", "ln app!Area+0x11"]);
    assert_has(&replies[0], "[1] : 20 ");
    assert_lacks(&replies[1], "[1]");
    assert_lacks(&replies[2], ": 10");
    assert_has(&replies[3], "app!Outer+0x1");

    assert_eq!(folder.convert("app.exe --ignore-attribute 0x3e70")["unknown_attributes"].get("0x3e70"), None);
    assert_has(&ask(&["dx app!future"])[0], ": 10 ");
    assert_has(&folder.fail("dbgforge pdb app.exe --ignore-attribute nonsense", 2), "an attribute named \"nonsense\"");
}

#[test]
fn a_file_whose_lines_are_all_past_the_limit_passes_verification() {
    let folder = Folder::new("large-lines");
    let source = "static inline int twice(int n) { return 2 * n; }\n#line 16000000 \"far.c\"\n\
                  int main(int argc, char **argv) { return twice(argc) + twice(argv[0][0]); }";
    folder.write("app.c", source);
    Gcc.build(&folder, "app.c -O2");
    assert!(folder.convert("--strict --strip app.exe")["left_out"]["large-line"].as_u64() > Some(0));
}

#[test]
fn a_rust_function_item_is_no_pointer() {
    let folder = Folder::new("function-item");
    let source = "
        pub struct Holder<F> { number: u8, call: F }
        #[repr(packed)] pub struct Packed { byte: u8, pointer: *const u8 }
        fn twice(x: u8) -> u8 { 2 * x }
        fn main() {
            let item = std::hint::black_box(Holder { number: 1, call: twice });
            let packed = std::hint::black_box(Packed { byte: (item.call)(item.number), pointer: &1 });
            std::process::exit(packed.byte.into());
        }";
    folder.write("item.rs", source);
    current_rustc(&folder, "item.rs", "", "-C opt-level=0");
    folder.convert("app.exe");
    let types = folder.run("dbgforge dump app.pdb --type *Holder* --type Packed");
    assert_has(&types, "number: ");
    assert_has(&types, "pointer: ");
    assert!(!types.lines().any(|line| line.contains("call: ") && line.contains('*')), "{types}");
}

#[test]
fn a_go_function_that_is_also_inlined_keeps_its_unnamed_result() {
    let folder = Folder::new("go-signature");
    let source = "package main\nfunc half(_ bool, x int32) int32 { return x / 2 }\nvar f = half\n\
                  func main() { println(half(true, f(false, 8))) }\n";
    folder.write("main.go", source);
    go_build(&folder, &["main.go"]);
    assert_has(&folder.run("dbgforge dump app.exe --function main.half"), "half: int32(bool, int32)");
}
