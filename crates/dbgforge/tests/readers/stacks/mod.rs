//! At each call, every reader gives the stack from the PDB that llvm-symbolizer gives from the DWARF.

pub mod judges;

use std::path::Path;

use self::judges::{Frame, Judge, Stack};
use crate::support::build::Compiler::{Clang, Gcc, Gcc15, Gcc32};
use crate::support::build::{Compiler, WINE_IMAGES, current_rustc, go_build, rust_std_dll};
use crate::support::{Folder, hex};

const CALL: &str = "\tcall";
const SAMPLES: usize = 20_000;
const JUDGES: [Judge; 3] = [Judge::Dia, Judge::Sentry, Judge::PdbAddr2line];

/// The RVAs of up to `count` instructions whose line in a listing has `text`.
pub fn sample(folder: &Folder, image: &str, text: &str, count: usize) -> Vec<u64> {
    let headers = folder.run(&format!("llvm-readobj-22 --file-headers {image}"));
    let base = headers.lines().find_map(|line| hex(line.trim().strip_prefix("ImageBase: ")?)).unwrap();
    let listing = folder.run(&format!("llvm-objdump-22 -d --no-show-raw-insn {image}"));
    let lines = listing.lines().filter(|line| line.contains(text));
    let mut rvas: Vec<_> = lines.filter_map(|line| Some(hex(line.split_once(':')?.0.trim())? - base)).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut rvas);
    rvas.truncate(count);
    rvas.sort_unstable();
    rvas
}

/// The words of a name, without template arguments and parameters, whose spelling differs between the formats.
fn words(name: &str) -> Vec<&str> {
    let name = name.strip_suffix(" const").unwrap_or(name);
    let mut depth = 0usize;
    let mut start = 0;
    let mut words = Vec::new();
    for (at, character) in name.char_indices().chain([(name.len(), ' ')]) {
        if at < start || character.is_alphanumeric() {
            continue;
        }
        if depth == 0 && start < at {
            words.push(&name[start..at]);
        }
        start = at + character.len_utf8();
        match character {
            // The type of a conversion is respelled too.
            ' ' if depth == 0 && name[..at].ends_with("operator") => break,
            '<' | '>' | '-' if name[..at].ends_with("operator") => {
                let longer = ["<<=", ">>=", "<=>", "<<", ">>", "<=", ">=", "->"];
                start += longer.iter().find(|sign| name[at..].starts_with(*sign)).map_or(0, |sign| sign.len() - 1);
            }
            // Go's `package.(*Type).Method`.
            '(' if name[..at].ends_with('.') => {}
            '<' | '[' | '(' => depth += 1,
            '>' | ']' | ')' if !name[..at].ends_with('-') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    words
}

/// The DWARF's name has no scopes.
pub fn is_named(shown: &Frame, truth: &Frame) -> bool {
    let shown = words(&shown.function);
    let truth = words(&truth.function);
    shown.ends_with(&truth) || shown.strip_suffix(&["cold"]).is_some_and(|shown| shown.ends_with(&truth))
}

/// How many stacks in 10,000 have the DWARF's depth, and its lines too, and its names too.
fn agreement(judge: Judge, folder: &Folder, image: &str, truth: &[(u64, Stack)]) -> [usize; 3] {
    let shown = judge.stacks(folder, image, &Vec::from_iter(truth.iter().map(|(rva, _)| *rva)));
    let mut counts = [0; 3];
    let mut printed = 0;
    for ((rva, truth), shown) in truth.iter().zip(shown) {
        let has_depth = shown.len() == truth.len();
        let has_lines = has_depth && shown.iter().zip(truth).all(|(a, b)| (&a.file, a.line) == (&b.file, b.line));
        let has_names = has_lines && shown.iter().zip(truth).all(|(shown, truth)| is_named(shown, truth));
        counts.iter_mut().zip([has_depth, has_lines, has_names]).for_each(|(count, is)| *count += usize::from(is));
        if !has_names && judge != Judge::Llvm && printed < 3 {
            println!("  {judge:?} at {rva:#x}\n    DWARF {truth:?}\n    PDB   {shown:?}");
            printed += 1;
        }
    }
    println!("{judge:?}: of {} stacks, depth {}, lines {}, names {}", truth.len(), counts[0], counts[1], counts[2]);
    counts.map(|count| 10_000 * count / truth.len())
}

/// The DWARF's stack at each sampled instruction that lies in a function. Jump tables behind one may look like code.
fn truth(folder: &Folder, image: &str, text: &str, count: usize) -> Vec<(u64, Stack)> {
    let rvas = sample(folder, image, text, count);
    let stacks = rvas.iter().copied().zip(Judge::Llvm.stacks(folder, image, &rvas));
    stacks.filter(|(_, stack)| stack.last().is_some_and(|outermost| !outermost.function.is_empty())).collect()
}

/// Converts `app.exe`. In 10,000 calls, each of [`JUDGES`] may differ at 5, and llvm-symbolizer must agree as often as given.
fn agrees(folder: &Folder, at_least_calls: usize, llvm_s_threshold: usize) {
    folder.convert("app.exe --strip --image-out out.exe");
    let others = truth(folder, "app.exe", "\t", SAMPLES / 10);
    let truth = truth(folder, "app.exe", CALL, SAMPLES);
    assert!(truth.len() >= at_least_calls, "only {} calls have lines", truth.len());
    println!("{}", folder.0.display());
    for judge in JUDGES {
        assert!(agreement(judge, folder, "out.exe", &truth)[2] >= 9995, "{judge:?}");
        assert!(agreement(judge, folder, "out.exe", &others)[2] >= 9990, "{judge:?}, at any instruction");
    }
    assert!(agreement(Judge::Llvm, folder, "out.exe", &truth)[2] >= llvm_s_threshold);
    folder.run("dbgforge breakpad app.exe");
    for judge in [Judge::SentryOnBreakpad, Judge::RustMinidump] {
        assert!(agreement(judge, folder, "app.exe", &truth)[2] >= 9995, "{judge:?}");
    }
}

fn with_image(name: &str, image: &Path) -> Folder {
    let folder = Folder::new(name);
    folder.write("app.exe", std::fs::read(image).unwrap());
    folder
}

fn built(name: &str, compiler: Compiler, source: &str, flags: &str) -> Folder {
    let folder = Folder::new(name);
    folder.take(source);
    compiler.build(&folder, &format!("{source} {flags}"));
    folder
}

#[test]
fn libstdcxx() {
    agrees(&with_image("stacks-libstdcxx", &Gcc.runtime("libstdc++-6.dll")), 10_000, 9500);
}

#[test]
fn libstdcxx_x86() {
    agrees(&with_image("stacks-libstdcxx-x86", &Gcc32.runtime("libstdc++-6.dll")), 10_000, 9450);
}

#[test]
fn mshtml() {
    agrees(&with_image("stacks-mshtml", &Path::new(WINE_IMAGES).join("mshtml.dll")), 10_000, 9550);
}

#[test]
fn cpp_from_clang() {
    agrees(&built("stacks-clang", Clang, "templates.cpp", "-O2"), 1000, 9990);
}

#[test]
fn cpp_from_gcc_15() {
    agrees(&built("stacks-gcc-15", Gcc15, "templates.cpp", "-O2"), 1000, 9100);
}

#[test]
fn link_time_gcc() {
    agrees(&built("stacks-lto-gcc", Gcc, "templates.cpp", "-O2 -flto"), 1000, 8500);
}

#[test]
fn link_time_clang() {
    agrees(&built("stacks-lto-clang", Clang, "templates.cpp", "-O2 -flto"), 1000, 9990);
}

#[test]
fn rust_std() {
    agrees(&with_image("stacks-rust-std", &rust_std_dll()), 5000, 9250);
}

#[test]
fn current_rust_with_dependencies() {
    let folder = Folder::new("stacks-rust");
    folder.take("dependent.rs");
    current_rustc(&folder, "dependent.rs", "regex = '1'\nserde_json = '1'", "");
    agrees(&folder, 10_000, 9250);
}

#[test]
fn go() {
    let folder = Folder::new("stacks-go");
    folder.take("language.go");
    // llvm-symbolizer reads no compressed DWARF in a Windows image.
    go_build(&folder, &["-ldflags=-compressdwarf=false", "language.go"]);
    agrees(&folder, 5000, 9500);
}

#[test]
fn ada_and_fortran() {
    for library in ["adalib/libgnat-12.dll", "libgfortran-5.dll"] {
        agrees(&with_image("stacks-languages", &Gcc.runtime(library)), 5000, 9700);
    }
}

#[test]
fn a_call_that_spans_two_files_and_an_inlined_lambda() {
    for compiler in [Gcc, Gcc15, Clang] {
        let folder = built("stacks-two-files", compiler, "two_files.cpp", "-O2");
        folder.convert("app.exe --strip --image-out out.exe");
        let mut truth = truth(&folder, "app.exe", CALL, SAMPLES);
        truth.retain(|(_, stack)| stack.last().unwrap().function == "main" && stack[0].line != 0);
        assert!(truth.iter().filter(|(_, stack)| stack.len() == 2).count() >= 5, "{truth:#?}");
        for judge in JUDGES {
            assert_eq!(agreement(judge, &folder, "out.exe", &truth), [10_000; 3], "{compiler:?} {judge:?}");
        }
    }
}

#[test]
fn code_that_has_only_a_public_has_its_name_and_no_line() {
    let folder = built("stacks-public", Gcc, "two_files.cpp", "-O2");
    folder.convert("app.exe --strip --image-out out.exe");
    let symbols = folder.run("llvm-nm-22 app.exe");
    let stop = symbols.lines().find_map(|line| hex(line.strip_suffix(" T stop")?)).unwrap() - 0x1_4000_0000;
    for judge in [Judge::Sentry, Judge::PdbAddr2line] {
        let expected = Frame { function: "stop".into(), file: String::new(), line: 0 };
        assert_eq!(judge.stacks(&folder, "out.exe", &[stop + 1]), [[expected]], "{judge:?}");
    }
}

/// llvm-symbolizer misreads a procedure whose lines are of several files, whoever wrote them.
#[test]
fn llvm_symbolizer_does_no_worse_than_on_clang_s_own_pdb() {
    for source in ["templates.cpp", "two_files.cpp"] {
        let folder = built("stacks-native", Clang, source, "-O2 -gcodeview -gdwarf-5 -Wl,--pdb=native.pdb");
        folder.run("llvm-objcopy-22 --strip-debug app.exe native.exe");
        folder.convert("app.exe --strip --image-out out.exe");
        // The runtime has only DWARF.
        let mut truth = truth(&folder, "app.exe", CALL, SAMPLES);
        let described = Judge::Dia.stacks(&folder, "native.exe", &Vec::from_iter(truth.iter().map(|(rva, _)| *rva)));
        let mut described = described.iter();
        truth.retain(|_| !described.next().unwrap().is_empty());
        let [native, ours] = ["native.exe", "out.exe"].map(|image| agreement(Judge::Llvm, &folder, image, &truth)[1]);
        assert!(truth.len() >= 8 && ours >= native, "{source}: {ours} against {native}");
    }
}
