//! `dump`, `lookup`, `check` and `diff` on what other compilers and linkers write.

use std::fs::File;
use std::path::Path;

use serde_json::{Value, json};

use crate::agreement::{instructions, symbolize};
use crate::support::build::Compiler::{Clang, Clang32, Gcc, Gcc32};
use crate::support::build::{WINE_IMAGES, go_build, rust_std_dll};
use crate::support::{Folder, assert_has, assert_lacks, hex, succeed};

const TARGETS: [&str; 8] = [
    "x86_64-linux-gnu",
    "i686-linux-gnu",
    "aarch64-linux-gnu",
    "x86_64-apple-macos11",
    "arm64-apple-macos11",
    "x86_64-w64-mingw32",
    "i686-w64-mingw32",
    "aarch64-w64-mingw32",
];

pub fn lookup(folder: &Folder, arguments: &str, addresses: &[u64]) -> Vec<Vec<Value>> {
    folder.write("asked", addresses.iter().map(|address| format!("{address:#x}\n")).collect::<String>());
    let mut command = folder.command(&format!("dbgforge lookup --json {arguments}"));
    let frames = |line| serde_json::from_str::<Value>(line).unwrap()["frames"].as_array().unwrap().clone();
    succeed(command.stdin(File::open(folder.path("asked")).unwrap())).lines().map(frames).collect()
}

/// Compares the stacks of files and lines with llvm-symbolizer's. `ours` is what dbgforge reads.
pub fn agrees(folder: &Folder, file: &str, ours: &str, at_least: usize) {
    let mut addresses = instructions(folder, file);
    fastrand::Rng::with_seed(1).shuffle(&mut addresses);
    addresses.truncate(20_000);
    let place = |frame: &Value| {
        let file = frame["file"].as_str().unwrap_or("").rsplit(['/', '\\']).next().unwrap().to_owned();
        (file, frame["line"].as_u64().unwrap_or(0))
    };
    let ours = lookup(folder, ours, &addresses).into_iter().map(|stack| stack.iter().map(place).collect::<Vec<_>>());
    let theirs = symbolize(folder, file, &addresses).into_iter().map(|stack| {
        stack
            .into_iter()
            .map(|(_, file, line)| (if line == 0 { String::new() } else { file }, line))
            .collect::<Vec<_>>()
    });
    let pairs: Vec<_> = addresses.iter().zip(theirs.zip(ours)).filter(|(_, (theirs, _))| theirs[0].1 != 0).collect();
    let different: Vec<_> = pairs.iter().filter(|(_, (theirs, ours))| theirs != ours).collect();
    println!("{file}: {} of {} differ", different.len(), pairs.len());
    assert!(pairs.len() >= at_least, "only {} instructions of {file} have lines", pairs.len());
    assert!(different.len() * 200 <= pairs.len(), "{file}: {:x?}", &different[..different.len().min(8)]);
}

/// No error, most code has lines, and JSON keeps all of it in the published form.
pub fn is_sound(folder: &Folder, file: &str) -> Value {
    let report = folder.json(&format!("check {file}"))["files"][0].clone();
    assert_eq!(report["errors"], 0, "{file}");
    let coverage = &report["coverage"];
    assert!(coverage["code_with_lines"].as_u64() > Some(100), "{file}: {coverage}");
    assert!(
        coverage["scopes_with_locations"].as_u64().unwrap() * 3 > coverage["scopes"].as_u64().unwrap(),
        "{file}: {coverage}"
    );
    folder.run(&format!("dbgforge dump {file} --json -o model.json"));
    assert_eq!(folder.run(&format!("dbgforge diff {file} {file} model.json {file}")), "", "{file}");
    report
}

fn fits_schema(folder: &Folder, model: &str) {
    let schema = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/model.schema.json");
    succeed(folder.command(&format!("/usr/bin/python3 -W ignore -m jsonschema -i {model}")).arg(schema));
}

#[test]
fn objects_of_every_container() {
    let folder = Folder::new("objects");
    folder.take("freestanding.c");
    let by_clang = TARGETS
        .iter()
        .flat_map(|target| ["-gdwarf-4", "-gdwarf-5"].map(|form| format!("clang-22 --target={target} {form}")));
    let others = [
        "gcc -g",
        "gcc -gdwarf-2 -gz=zlib-gnu",
        "gcc -g -gz",
        "gcc -m32 -g",
        "clang-22 -g -gz=zstd",
        "x86_64-w64-mingw32-gcc-win32 -g",
    ];
    for compiler in by_clang.chain(others.map(str::to_owned)) {
        folder.run(&format!("{compiler} -O2 -fno-pic -c freestanding.c -o a.o"));
        let report = is_sound(&folder, "a.o");
        assert_eq!((&report["format"], &report["findings"]), (&json!("dwarf"), &json!([])), "{compiler}");
        // llvm-symbolizer does not read every kind of compression.
        folder.run(&format!("{} -O2 -fno-pic -c freestanding.c -o plain.o", compiler.split(" -gz").next().unwrap()));
        agrees(&folder, "plain.o", "a.o", 25);
        let dump = folder.run("dbgforge dump a.o");
        for line in
            ["struct packet, size", "flags: unsigned int, bits 0..3", "global last: packet = [", "inlined twice"]
        {
            assert_has(&dump, line);
        }
    }
    fits_schema(&folder, "model.json");
    fits_schema(&folder, concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/model.json"));
}

#[test]
fn parameters_are_where_each_abi_passes_them() {
    let folder = Folder::new("abi");
    folder.take("freestanding.c");
    for (target, form, first, second) in [
        ("x86_64-linux-gnu", "-g", "rdi", "rsi"),
        ("aarch64-linux-gnu", "-g", "x0", "x1"),
        ("arm64-apple-macos11", "-g", "x0", "x1"),
        ("x86_64-w64-mingw32", "-g", "rcx", "rdx"),
        ("x86_64-w64-mingw32", "-g -gcodeview", "rcx", "rdx"),
        ("aarch64-w64-mingw32", "-g -gcodeview", "x0", "x1"),
    ] {
        folder.run(&format!(
            "clang-22 --target={target} {form} -DTHREADS -ffunction-sections -O2 -c freestanding.c -o a.o"
        ));
        let reply = folder.run("dbgforge lookup a.o measure --variables");
        assert_has(&reply, "freestanding.c:23");
        assert_has(&reply, &format!("packet: packet* = {first}"));
        assert_has(&reply, &format!("scale: int = {second}"));
        let globals = folder.run("dbgforge dump a.o --global *");
        let prefix = if target.contains("apple") { "_" } else { "" };
        assert_has(&globals, &format!("global last: packet = [{prefix}last]"));
        // LLVM gives no thread-local a location on ARM64's ELF.
        if target != "aarch64-linux-gnu" {
            assert_has(&globals, &format!("global per_thread: long long = [tls {prefix}per_thread]"));
        }
    }
}

/// The same code from clang, described once in each format.
#[test]
fn codeview_objects_agree_with_dwarf() {
    let folder = Folder::new("codeview-objects");
    folder.take("freestanding.c");
    for target in &TARGETS[5..] {
        for (form, name) in [("-gdwarf-5", "dwarf.o"), ("-g -gcodeview", "codeview.o")] {
            folder
                .run(&format!("clang-22 --target={target} {form} -Os -ffunction-sections -c freestanding.c -o {name}"));
        }
        assert_eq!(is_sound(&folder, "codeview.o")["format"], "codeview");
        let stage = folder.json("diff dwarf.o codeview.o")["stages"][0].clone();
        // clang's CodeView drops or misplaces values in registers, and has those on the stack.
        let is_news = |found: &&Value| {
            found["kind"] != "location" || ["copy", "step", "rest"].iter().any(|name| found["name"] == *name)
        };
        assert_eq!(stage["by"], "address");
        assert_eq!(stage["differences"].as_array().unwrap().iter().find(is_news), None, "{target}");
    }
}

#[test]
fn unusual_values_and_places() {
    let folder = Folder::new("unusual");
    folder.write("a.c", "int x; struct {} empty; __int128 wide(void) { __int128 k = -3; return k; } int main(void) {}");
    folder.run("gcc -g -O2 -fno-toplevel-reorder a.c -o a");
    assert_has(&folder.run("dbgforge lookup a wide --variables"), "k: __int128 = constant -3");
    folder.run("clang-22 -g a.c -o a");
    let address = folder.run("llvm-nm-22 a").lines().find_map(|line| hex(line.strip_suffix(" B empty")?)).unwrap();
    assert_has(&folder.run("dbgforge dump a"), &format!("global empty: <unnamed> = [{address:#x}]"));

    // One `long long` makes x86 realign its frame.
    folder.write("b.cpp", "namespace n { long long f(long long a) { long long c = a * a; return c; } }");
    folder.run("clang-22 --target=i686-w64-windows-gnu -g -gcodeview -c b.cpp -o b.o");
    let dump = folder.run("llvm-readobj-22 --codeview b.o");
    assert_has(&dump, "$T0 $T1 4 - 8 @ =");
    let offset =
        dump.split("VarName: c").nth(1).unwrap().lines().find_map(|line| line.trim().strip_prefix("Offset: ")).unwrap();
    let expected = format!("c: long long = [computed (frame -8 + -8 & {offset} +)]");
    assert_has(&folder.run("dbgforge lookup b.o n::f+0x20 --variables"), &expected);
}

#[test]
fn lld_s_pdbs() {
    for (compiler, level) in [(Clang, "-O0"), (Clang, "-O2"), (Clang32, "-O2")] {
        let folder = Folder::new("lld-pdbs");
        folder.take("containers.cpp");
        compiler.build(&folder, &format!("containers.cpp {level} -gcodeview -Wl,--pdb=app.pdb -Wl,-s"));
        let report = is_sound(&folder, "app.exe");
        assert_eq!((&report["format"], &report["debug_file"]), (&json!("pdb"), &json!("app.pdb")));
        agrees(&folder, "app.exe", "app.exe", 1000);
        let dump = folder.run("dbgforge dump app.pdb --function main --type std::complex<double>");
        assert_has(&dump, "parameter words: char**");
        assert_has(&dump, "std::complex<double>, size 16");
    }
}

#[test]
fn linux_programs_and_their_objects() {
    for compiler in ["g++ -gdwarf-5", "g++ -gdwarf-4 -fdebug-types-section -gsplit-dwarf", "clang++-22 -g"] {
        let folder = Folder::new("linux-programs");
        folder.take("containers.cpp");
        folder.run(&format!("{compiler} -O2 -c containers.cpp -o app.o"));
        folder.run("g++ app.o -o app");
        is_sound(&folder, "app.o");
        is_sound(&folder, "app");
        agrees(&folder, "app", "app", 5000);
        let lost = folder.json("diff app.o app")["stages"][0]["differences"].clone();
        // GCC's split DWARF gives a thread-local a wrong place.
        let has_place = folder.run("dbgforge dump app --global calls").contains("global calls: int = [tls+0x0]");
        assert_eq!(has_place, !compiler.contains("split"));
        let lost: Vec<_> = lost.as_array().unwrap().iter().map(|found| found["name"].as_str().unwrap()).collect();
        assert_eq!(lost, if has_place { vec![] } else { vec!["calls"] });
    }
}

#[test]
fn real_windows_programs() {
    let folder = Folder::new("real-programs");
    folder.take("language.go");
    go_build(&folder, &["-ldflags=-compressdwarf=false", "language.go"]);
    let runtime = [Gcc, Gcc32].map(|compiler| compiler.runtime("libstdc++-6.dll"));
    for image in runtime.into_iter().chain([Path::new(WINE_IMAGES).join("mshtml.dll")]) {
        let image = image.to_string_lossy();
        is_sound(&folder, &image);
        agrees(&folder, &image, &image, 10_000);
    }
    agrees(&folder, "app.exe", "app.exe", 10_000);
    // Go names one register for a wider value, without saying which part it holds. No part of that is converted.
    assert_has(&folder.expect("dbgforge check app.exe --all", 1), "hex has 16 bytes in");
    folder.convert("app.exe");
    let stage = folder.json("diff app.exe app.pdb")["stages"][0].clone();
    let is_hex = |found: &Value| found["name"] == "hex" && found["kind"] == "location" && found["change"] == "lost";
    assert!(stage["differences"].as_array().unwrap().iter().any(is_hex));

    let rust = rust_std_dll().display().to_string();
    agrees(&folder, &rust, &rust, 10_000);
    // A real fault of this rustc.
    let text = folder.expect(&format!("dbgforge check {rust}"), 1);
    assert_has(&text, "div has 16 bytes in r9, which holds 8");
    assert_has(&text, "1 error,");
}

#[test]
fn g1_loses_variables_and_types() {
    for compiler in ["gcc", "clang-22", "x86_64-w64-mingw32-gcc-win32"] {
        let folder = Folder::new("g1");
        folder.take("freestanding.c");
        for (flags, name) in [("-Os -g", "full.o"), ("-Os -g1", "less.o"), ("-O0 -g1", "other.o")] {
            folder.run(&format!("{compiler} {flags} -c freestanding.c -o {name}"));
        }
        for (later, method) in [("less.o", "address"), ("other.o", "name")] {
            let text = folder.expect(&format!("dbgforge diff full.o full.o {later}"), 1);
            assert_has(&text, &format!("{later}, against full.o, by {method}:"));
            for lost in [
                "variable copy in measure",
                "variable scale in measure",
                "variable half in twice",
                "variable count",
                "type packet",
            ] {
                assert_has(&text, &format!("lost {lost}"));
            }
            assert_lacks(&text, "lost inline-site");
        }
        folder.expect("dbgforge diff full.o less.o --allow variable,type,function,line", 0);
    }
}

#[test]
fn an_image_leads_to_its_debug_file() {
    let folder = Folder::new("debug-files");
    folder.take("freestanding.c");
    let line_of_measure = |file: &str| folder.run(&format!("dbgforge lookup {file} measure"));
    for (level, name) in [("-O0", "other"), ("-O1", "app")] {
        folder.run(&format!("gcc -g {level} -nostdlib -e start freestanding.c -o {name}"));
        folder.run(&format!("objcopy --only-keep-debug --compress-debug-sections {name} {name}.debug"));
    }
    folder.run("objcopy --strip-all --add-gnu-debuglink=app.debug app");
    assert_has(&line_of_measure("app"), "freestanding.c:23");
    assert_eq!(folder.run("dbgforge diff app app.debug"), "");
    assert_has(
        &folder.fail("dbgforge dump app --debug-file other.debug", 2),
        "other.debug is from another build than app",
    );
    std::fs::remove_file(folder.path("app.debug")).unwrap();
    assert_has(&folder.fail("dbgforge dump app", 2), "app.debug is missing");

    folder.run("clang-22 --target=arm64-apple-macos11 -g -O1 -c freestanding.c -o mac.o");
    folder.run("ld64.lld-22 -arch arm64 -platform_version macos 11 11 -e _start mac.o -o mac");
    folder.run("dsymutil-22 mac");
    assert_has(&line_of_measure("mac"), "freestanding.c:23");
    assert_eq!(folder.run("dbgforge diff mac.o mac mac.dSYM"), "");
    let address = folder.run("llvm-nm-22 mac").lines().find_map(|line| hex(line.strip_suffix(" T _measure")?)).unwrap();
    assert_eq!(lookup(&folder, "mac", &[address])[0][0]["function"], "measure");

    folder.run("x86_64-w64-mingw32-gcc-win32 -g -nostdlib -e start freestanding.c -o win.exe");
    folder.run("x86_64-w64-mingw32-objcopy --only-keep-debug win.exe win.debug");
    folder.run("x86_64-w64-mingw32-objcopy --strip-all --add-gnu-debuglink=win.debug win.exe");
    assert_has(&line_of_measure("win.exe"), "freestanding.c:23");
}

#[test]
fn random_bytes_in_objects() {
    let folder = Folder::new("damaged-objects");
    folder.take("freestanding.c");
    for (name, flags) in [
        ("elf.o", "--target=x86_64-linux-gnu -g"),
        ("zstd.o", "--target=aarch64-linux-gnu -g -gz=zstd"),
        ("macho.o", "--target=arm64-apple-macos11 -g"),
        ("coff.o", "--target=x86_64-w64-mingw32 -gdwarf-4"),
        ("codeview.o", "--target=i686-w64-mingw32 -g -gcodeview"),
    ] {
        folder.run(&format!("clang-22 {flags} -DTHREADS -O1 -c freestanding.c -o {name}"));
        crate::mutation::reading_survives(&folder.path(name), 1000);
    }
}
