//! Programs that were not written for these tests, read back by Microsoft's readers and LLVM's.

use std::path::Path;

use crate::agreement::symbolize;
use crate::support::build::Compiler::{Clang, Gcc, Gcc32};
use crate::support::build::WINE_IMAGES;
use crate::support::wine::{Target, dia, engine};
use crate::support::{Folder, assert_has, assert_lacks, hex, succeed, tool};

/// All are verified. llvm-pdbutil reads every sixteenth, or all with `DBGFORGE_ALL_IMAGES=1`.
#[test]
fn wine_s_images_convert() {
    let folder = Folder::new("wine-images");
    folder.run(&format!("cp -r {WINE_IMAGES} tree"));
    let reports = folder.json("pdb tree --verify --strict --strip");
    let with_status = |status| reports["images"].as_array().unwrap().iter().filter(move |it| it["status"] == status);
    assert_eq!(with_status("failed").next(), None);
    for report in with_status("skipped") {
        assert_lacks(&folder.run(&format!("llvm-objdump-22 -h {}", report["image"].as_str().unwrap())), ".debug_info");
    }
    let step = if std::env::var_os("DBGFORGE_ALL_IMAGES").is_some() { 1 } else { 16 };
    for (number, report) in with_status("converted").enumerate() {
        assert_eq!(report["warnings"], serde_json::json!([]), "{report}");
        if number % step == 0 {
            let dump = folder.run(&format!("llvm-pdbutil-22 dump --all {}", report["pdb"].as_str().unwrap()));
            let references = dump.lines().filter(|line| line.contains("PROCREF [size")).count() as u64;
            assert!(references >= report["functions"].as_u64().unwrap(), "{report}");
        }
    }
    assert!(with_status("converted").count() >= 600);
}

#[test]
fn mingw_s_runtime_passes_verification() {
    let folder = Folder::new("runtime-dlls");
    let names = ["libatomic-1", "libgomp-1", "libquadmath-0", "libssp-0", "libstdc++-6", "libwinpthread-1"];
    let of_both = [Gcc, Gcc32].into_iter().flat_map(|compiler| names.map(|name| (compiler, name)));
    let others = [
        (Gcc, "libgcc_s_seh-1"),
        (Gcc32, "libgcc_s_dw2-1"),
        (Gcc, "libgfortran-5"),
        (Gcc, "adalib/libgnat-12"),
        (Gcc, "adalib/libgnarl-12"),
    ];
    for (compiler, name) in of_both.chain(others) {
        let image = compiler.runtime(&format!("{name}.dll"));
        let report = folder.convert(&format!("{} --strip --image-out out.dll", image.display()));
        assert!(report["functions"].as_u64() > Some(20), "{name}");
    }
}

/// The functions of an image's symbol table, with their addresses.
fn functions(folder: &Folder, image: &str) -> Vec<(u64, String)> {
    let function = |line: &str| line.split_once(" T ").map(|(address, name)| (hex(address).unwrap(), name.to_owned()));
    folder
        .run(&format!("llvm-nm-22 {image}"))
        .lines()
        .filter_map(function)
        .filter(|(_, name)| !name.starts_with(['.', '_']))
        .collect()
}

#[test]
fn the_engine_finds_symbols_by_name() {
    let folder = Folder::new("by-name");
    let image = Path::new(WINE_IMAGES).join("mshtml.dll");
    folder.convert(&format!("{} --strip --image-out mshtml.dll", image.display()));
    let sample: Vec<_> = functions(&folder, &image.to_string_lossy()).into_iter().step_by(3).collect();
    let commands: Vec<_> = sample.iter().map(|(_, name)| format!("x mshtml!{name}")).collect();
    for ((address, name), reply) in sample.iter().zip(engine(&folder, Target::AtRest, "mshtml.dll", &commands)) {
        assert_has(&reply, &format!("{:08x}`{:08x} mshtml!{name} ", address >> 32, *address as u32));
    }
    assert!(sample.len() > 150);
}

#[test]
fn the_engine_finds_cpp_functions_and_types_by_name() {
    let folder = Folder::new("cpp-by-name");
    folder.convert(&format!("{} --strip --image-out cxx.dll", Gcc.runtime("libstdc++-6.dll").display()));
    let dump = folder.run("llvm-pdbutil-22 dump --globals cxx.pdb");
    let names = dump
        .lines()
        .filter(|line| line.contains("PROCREF"))
        .filter_map(|line| line.split_once('`')?.1.strip_suffix('`'));
    // The engine takes these characters for wildcards or quotes.
    let names: Vec<_> = names.filter(|name| !name.contains(['*', '[', '`', '+', '?', '#', '"'])).step_by(9).collect();
    let commands: Vec<_> =
        names.iter().map(|name| format!("ln @!\"cxx!{name}\"")).chain(["dt cxx!std::ios_base".into()]).collect();
    // Overloads are found, and then called ambiguous.
    let replies = engine(&folder, Target::AtRest, "cxx.dll", &commands);
    for (name, reply) in names.iter().zip(&replies).filter(|(_, reply)| !reply.contains("Ambiguous symbol")) {
        assert_has(reply, &format!(") cxx!{name} "));
    }
    assert_has(&replies[names.len()], "+0x010 _M_width : Int8B");
    assert!(names.len() > 300);
}

fn both_dias() -> [std::path::PathBuf; 2] {
    ["dia", "engine"].map(|folder| tool(folder).join("msdia140.dll"))
}

#[test]
fn dia_finds_functions_lines_and_locals() {
    for compiler in [Gcc, Clang] {
        let folder = Folder::new("dia-locals");
        folder.take("values.c");
        compiler.build(&folder, "values.c -gdwarf-5");
        let start =
            functions(&folder, "app.exe").into_iter().find(|(_, name)| name == "primitives").unwrap().0 - 0x1_4000_0000;
        let line = 1 + String::from_utf8(folder.read("values.c"))
            .unwrap()
            .lines()
            .position(|line| line.starts_with("int primitives("))
            .unwrap();
        folder.convert("--strip app.exe");
        for dll in both_dias() {
            let reply = &dia(&folder, &dll, "app.exe", &[start])[0];
            let place = format!("line {}:{line}, checksum kind 1", folder.path("values.c").display());
            for expected in [
                "function primitives",
                "variable small, 2 bytes",
                "variable size, 8 bytes",
                "inlined outer",
                "inlined inner",
                "variable deeper, 4 bytes",
                &place,
            ] {
                assert_has(reply, expected);
            }
        }
    }
}

#[test]
fn dia_agrees_with_the_dwarf_of_a_large_program() {
    let folder = Folder::new("dia-large");
    let image = Path::new(WINE_IMAGES).join("mshtml.dll").to_string_lossy().into_owned();
    folder.convert(&format!("{image} --strip --image-out mshtml.dll"));
    let headers = succeed(&mut folder.command("llvm-readobj-22 --file-headers mshtml.dll"));
    let base = headers.lines().find_map(|line| hex(line.trim().strip_prefix("ImageBase: ")?)).unwrap();
    let addresses: Vec<_> = functions(&folder, &image).into_iter().map(|(address, _)| address).collect();
    let outermost = symbolize(&folder, &image, &addresses).into_iter().map(|mut stack| stack.pop().unwrap());
    let expected: Vec<_> =
        addresses.iter().map(|address| address - base).zip(outermost).filter(|(_, (.., line))| *line != 0).collect();
    let rvas: Vec<_> = expected.iter().map(|(rva, _)| *rva).collect();
    for ((_, (function, file, line)), reply) in expected.iter().zip(dia(&folder, &both_dias()[0], "mshtml.dll", &rvas))
    {
        assert_has(&reply, &format!("function {function} "));
        assert_has(&reply, &format!("{file}:{line},"));
    }
    assert!(rvas.len() > 300);
}
