//! Containers, dynamic types and the like, in WinDbg's engine: live, and from full dumps.

use crate::support::build::Compiler::{self, Clang, Gcc, Gcc15, Gcc32};
use crate::support::build::{current_rustc, go_build, rustc};
use crate::support::script::{Step, check_steps, parse};
use crate::support::wine::Target;
use crate::support::{Folder, assert_has, assert_lacks, succeed, tool};

fn with_source(name: &str, source: &str) -> Folder {
    let folder = Folder::new(&format!("everyday-{name}"));
    folder.take(source);
    folder
}

fn step(command: String) -> Step {
    Step { command, ..Step::default() }
}

/// Runs the session in `source` live. At each stop that writes a dump, and the same questions are put to those.
#[track_caller]
fn debug(folder: &Folder, source: &str, family: &str, options: &str) -> serde_json::Value {
    let report = folder.convert(&format!("--strip app.exe --debug-out app.debug {options}"));
    assert_eq!(report["warnings"], serde_json::json!([]));
    folder.run("llvm-pdbutil-22 dump --all app.pdb");
    let steps = parse(&String::from_utf8(folder.read(source)).unwrap(), family);
    let stops: Vec<_> = steps.split(|step| step.command == "g").skip(1).collect();
    let mut live = Vec::new();
    for (number, stop) in stops.iter().enumerate() {
        live.extend([step("g".into()), step(format!(".dump /mf /o {number}.dmp"))]);
        live.extend_from_slice(stop);
    }
    check_steps(folder, Target::Live, "app.exe", &live);
    for (number, stop) in stops.iter().enumerate() {
        check_steps(folder, Target::AtRest, &format!("{number}.dmp"), stop);
    }
    report
}

/// What `crash` shows of a stop's dump, from the DWARF.
fn crash(folder: &Folder, stop: usize, patterns: &[&str]) {
    let shown = folder.run(&format!("dbgforge crash {stop}.dmp"));
    patterns.iter().for_each(|pattern| assert_has(&shown, pattern));
}

const CPP_IN_CRASH: &[&str] = &[
    r#"text: ... = "hello""#,
    "bits: ... = (length 70) [false, true, false,",
    "deque: ... = (length 2995) [5, 6, 7,",
    r#"list: ... = ["one", "two"]"#,
    "forward: ... = [6, 7]",
    r#"map: ... = [{first = "a", second = {h = 1}}, {first = "b", second = {h = 2}}]"#,
    "set: ... = [10, 20, 30]",
    "hashed_set: ... = [77]",
    "fixed: ... = [1, 2, 3]",
    "some: ... = {h = 6}",
    "none: ... = nullopt",
    r#"variant: ... = "chosen""#,
    r#"tuple: ... = (1, "two", {h = 3})"#,
    "shared: ... -> {h = 8}",
];

fn libstdcxx(name: &str, compiler: Compiler, flags: &str) {
    let folder = with_source(name, "everyday.cpp");
    compiler.build(&folder, &format!("everyday.cpp -std=c++20 {flags}"));
    let library = match compiler {
        Gcc15 => tool("gcc-15/env/x86_64-w64-mingw32/lib/libstdc++-6.dll"),
        _ => compiler.runtime("libstdc++-6.dll"),
    };
    debug(&folder, "everyday.cpp", "libstdc++", &format!("--types-from {}", library.display()));
    crash(&folder, 1, CPP_IN_CRASH);
}

#[test]
fn cpp_from_gcc_12() {
    libstdcxx("gcc", Gcc, "");
}

#[test]
fn cpp_from_gcc_15() {
    libstdcxx("gcc-15", Gcc15, "");
}

#[test]
fn cpp_with_libcxx() {
    // Version 20 has other names for most members.
    for version in [19, 22] {
        let folder = with_source(&format!("libcxx-{version}"), "everyday.cpp libcxx.cpp");
        folder.write("site/__config_site", include_str!("programs/libcxx_site.h"));
        let headers = tool(&format!("libcxx/usr/lib/llvm-{version}/include/c++/v1"));
        let flags = "-std=c++20 -DHEADERS_ONLY -fno-exceptions -fstandalone-debug -nostdinc++ -Isite";
        // As a compiler of C, it knows no headers of libstdc++, which still gives `new` and the types' tables.
        let arguments = format!("everyday.cpp libcxx.cpp {flags} -I{} -lstdc++", headers.display());
        succeed(Clang.link(&folder, false).args(arguments.split(' ')));
        debug(&folder, "everyday.cpp", "libc++", "");
        crash(&folder, 1, CPP_IN_CRASH);
    }
}

const RUST_IN_CRASH: &[&str] = &[
    r#"words: ... = ["one", "two"]"#,
    "ring: ... = [1, 2, 3]",
    r#"map: ... = {"key" = 5}"#,
    r#"tree: ... = (length 300) {0 = "v0", 1 = "v1", ... 12 = "v12", 13 = "v13","#,
    "ordered: ... = [1, 2, 3]",
    "shared: ... = {radius = 1.5}",
    "shared_slice: ... = [5, 6]",
    r#"path: ... = "dir/file.txt""#,
    "mutex: ... = 10",
];

#[test]
fn rust_old_and_current() {
    for is_current in [false, true] {
        let folder = with_source(&format!("rust-{is_current}"), "everyday.rs");
        Gcc.build_stop(&folder);
        let stop = format!("-C link-arg={}", folder.path("stop.o").display());
        if is_current {
            current_rustc(&folder, "everyday.rs", "", &format!("-C opt-level=0 {stop}"));
        } else {
            rustc(&folder, &format!("everyday.rs --edition 2021 {stop}"));
        }
        debug(&folder, "everyday.rs", "rustc", "");
        crash(&folder, 0, RUST_IN_CRASH);
    }
}

#[test]
fn a_rust_enum_with_more_variants_than_a_file_of_natvis_holds() {
    let folder = Folder::new("everyday-large-enum");
    let variants = String::from_iter((0..200).map(|number| format!("Variant{number}(i32),")));
    let units = String::from_iter((0..200).map(|number| format!("Unit{number},")));
    let source = format!(
        "enum Large {{ {variants} }} enum Niche {{ Held(bool), {units} }} extern \"C\" {{ fn stop(); }}
         fn main() {{
             let all = (Large::Variant0(1), Large::Variant199(2), Niche::Held(true), Niche::Unit170);
             unsafe {{ stop() }};
         }}
         // >>> g
         // >>> .frame 1
         // ??? all.__0 = Variant0(1)
         // ??? all.__1 = Variant199(2)
         // ??? all.__2 = Held(true)
         // ??? all.__3 = Unit170"
    );
    folder.write("large.rs", source);
    Gcc.build_stop(&folder);
    rustc(&folder, "large.rs -C link-arg=stop.o");
    debug(&folder, "large.rs", "rustc", "");
}

#[test]
fn go() {
    let folder = with_source("go", "everyday.go");
    go_build(&folder, &["everyday.go"]);
    debug(&folder, "everyday.go", "go", "");
}

#[test]
fn fortran() {
    for version in [4, 5] {
        let folder = with_source(&format!("fortran-{version}"), "everyday.f90");
        Gcc.build_stop(&folder);
        folder.run(&format!(
            "x86_64-w64-mingw32-gfortran-win32 -gdwarf-{version} -static everyday.f90 stop.o -o app.exe"
        ));
        debug(&folder, "everyday.f90", "gcc", "");
        crash(&folder, 0, &["backwards: ... = [3, 2, 1]", "plane: ... = [5, 6, 8, 9]", r#"label: ... = "a label""#]);
    }
}

#[test]
fn x86_without_type_information() {
    let folder = with_source("x86", "dynamic.cpp");
    Gcc32.build(&folder, "dynamic.cpp -fno-rtti");
    crate::sessions::debug(&folder, "dynamic.cpp", "gcc");
}

#[test]
fn the_members_of_a_large_virtual_base_are_not_copied_into_each_class() {
    let folder = Folder::new("everyday-large-base");
    let members = String::from_iter((0..500).map(|number| format!("int member{number};")));
    let classes = String::from_iter((0..500).map(|n| format!("struct Heir{n} : virtual Base {{}} heir{n};")));
    folder.write("large.cpp", format!("struct Base {{ {members} }}; {classes} int main() {{}}"));
    Gcc.build(&folder, "large.cpp");
    folder.convert("app.exe");
    // With the copies it has 4.6 MB.
    assert!(folder.read("app.pdb").len() < 1_000_000);
}

#[test]
fn constants_and_references_in_optimised_code() {
    for (compiler, source) in [(Gcc, "folded.c"), (Clang, "folded.c"), (Gcc, "referent.cpp"), (Clang, "referent.cpp")] {
        let folder = with_source(&format!("{source}-{compiler:?}"), source);
        compiler.build(&folder, &format!("{source} -O2"));
        debug(&folder, source, compiler.family(), "");
    }
}

const WITH_ERROR: &str = r#"#include <stdexcept>
extern "C" void stop();
int main() { std::runtime_error error("it broke"); stop(); }
// >>> g
// >>> .frame 1
// ??? error = "it broke"
"#;

#[test]
fn classes_come_from_a_dll_beside_the_image() {
    let folder = Folder::new("everyday-dll");
    folder.write("main.cpp", WITH_ERROR);
    Gcc.build_stop(&folder);
    folder.run("x86_64-w64-mingw32-g++-win32 -g main.cpp stop.o -o app.exe");
    let advice = "left out members of classes that are only declared (name their library with --types-from";
    assert_has(&folder.run("dbgforge pdb app.exe"), advice);
    for (name, file) in [("LIBSTDC++-6.DLL", "libstdc++-6.dll"), ("libgcc_s_seh-1.dll", "libgcc_s_seh-1.dll")] {
        folder.write(name, std::fs::read(Gcc.runtime(file)).unwrap());
    }
    assert_lacks(&folder.run("dbgforge pdb app.exe"), advice);
    crate::sessions::debug(&folder, "main.cpp", "gcc");

    folder.run("x86_64-w64-mingw32-g++-win32 -g -flto main.cpp stop.o -o app.exe");
    assert_has(&folder.run("dbgforge pdb app.exe"), "in GCC's -flto (build without it");
    let other = Gcc32.runtime("libstdc++-6.dll");
    let complaint = folder.fail(&format!("dbgforge pdb app.exe --types-from {}", other.display()), 2);
    assert_has(&complaint, "libstdc++-6.dll has no DWARF of a Windows program for the processor of app.exe");
}

#[test]
fn a_dll_s_own_class_of_the_same_name_is_not_taken() {
    let folder = Folder::new("everyday-namesake");
    let library = "struct Impl { int theirs; }; struct Shown { virtual ~Shown(); int member; }; Shown::~Shown() {}
                   int work() { Impl own{1}; return own.theirs; }";
    folder.write("library.cpp", library);
    let main = "struct Impl; struct Shown { virtual ~Shown(); int member; }; int work(); Impl *hidden; Shown shown;
                int main() { return work(); }";
    folder.write("main.cpp", main);
    folder.run("x86_64-w64-mingw32-g++-win32 -g -shared library.cpp -o library.dll");
    folder.run("x86_64-w64-mingw32-g++-win32 -g main.cpp library.dll -o app.exe");
    folder.convert("app.exe");
    let types = folder.run("llvm-pdbutil-22 dump --types app.pdb");
    assert_has(&types, "LF_MEMBER [name = `member`");
    assert_lacks(&types, "theirs");
}
