//! DWARF as distributions and vendors ship it: packed, shared, stripped, bundled, and for other processors.

use crate::reading::{agrees, is_sound};
use crate::support::build::Compiler::Clang;
use crate::support::{Folder, assert_has, assert_lacks, hex};

fn address_of(folder: &Folder, file: &str, symbol: &str) -> u64 {
    let symbols = folder.run(&format!("llvm-nm-22 {file}"));
    symbols.lines().find_map(|line| hex(line.strip_suffix(symbol)?.strip_suffix(' ')?.split(' ').next()?)).unwrap()
}

fn dump(folder: &Folder, arguments: &str) -> String {
    folder.run(&format!("dbgforge dump --lines {arguments}"))
}

#[test]
fn a_package_has_what_its_dwo_files_had() {
    for (compiler, packer) in [
        ("clang++-22 -gdwarf-5", "llvm-dwp-22"),
        ("clang++-22 -gdwarf-5 -fdebug-types-section", "llvm-dwp-22"),
        ("clang++-22 -gdwarf-4", "llvm-dwp-22"),
        ("g++ -gdwarf-4 -fdebug-types-section", "dwp"),
    ] {
        let folder = Folder::new("dwp");
        folder.take("classes.cpp");
        folder.write("second.cpp", "struct Second { int a; }; extern \"C\" int stop(Second *it) { return it->a; }");
        folder.run(&format!("{compiler} -w -gsplit-dwarf -O2 -c second.cpp classes.cpp"));
        folder.run("g++ second.o classes.o -o app");
        // Type units come in another order.
        let sorted_dump = || {
            let mut lines: Vec<_> = dump(&folder, "app").lines().map(str::to_owned).collect();
            lines.sort();
            lines.join("\n")
        };
        let from_dwo_files = sorted_dump();
        assert_has(&from_dwo_files, "parameter it: Second*");
        assert_has(&from_dwo_files, "+32 edge: int");
        folder.run(&format!("{packer} second.dwo classes.dwo -o app.dwp"));
        folder.run("rm second.dwo classes.dwo");
        assert!(sorted_dump() == from_dwo_files, "{compiler}");
        assert_has(&folder.fail("dbgforge dump app.dwp", 2), "is a package of split DWARF");
    }
}

#[test]
fn an_object_may_hold_both_halves_of_its_split_dwarf() {
    let folder = Folder::new("split-single");
    folder.take("freestanding.c");
    for (name, flags) in [("whole", ""), ("single", "-gsplit-dwarf=single")] {
        folder.run(&format!("clang-22 -g {flags} -O2 -c freestanding.c -o {name}.o"));
        folder.run(&format!("ld.lld-22 -e start {name}.o -o {name}"));
    }
    assert_eq!(folder.run("dbgforge diff whole.o single.o single whole"), "");
}

#[test]
fn pdb_takes_a_package() {
    let folder = Folder::new("dwp-pdb");
    folder.take("classes.cpp");
    folder.run(&format!("{} -w -gdwarf-5 -gsplit-dwarf -c classes.cpp", Clang.driver(true)));
    crate::support::succeed(Clang.link(&folder, true).arg("classes.o"));
    folder.run("llvm-dwp-22 classes.dwo -o app.exe.dwp");
    folder.run("rm classes.dwo");
    crate::sessions::debug(&folder, "classes.cpp", "clang");
}

#[test]
fn a_supplementary_file_changes_nothing() {
    let folder = Folder::new("dwz");
    folder.take("containers.cpp");
    folder.run("g++ -g -O2 containers.cpp -o whole");
    for form in ["", "--dwarf-5"] {
        folder.run("cp whole one");
        folder.run("cp whole two");
        folder.run(&format!("dwz {form} -m common.debug one two"));
        assert!(folder.read("one").len() < folder.read("whole").len() * 3 / 4);
        is_sound(&folder, "one");
        assert_eq!(folder.run("dbgforge diff whole one whole"), "");
        agrees(&folder, "whole", "one", 5000);

        folder.run("mkdir -p elsewhere");
        folder.run("mv common.debug elsewhere");
        assert_eq!(folder.run("dbgforge diff whole one --symbols elsewhere"), "");
        let said = folder.command("dbgforge lookup one main").output().unwrap().stderr;
        assert_has(&String::from_utf8(said).unwrap(), "common.debug");
    }
}

#[test]
fn a_stripped_program_gives_its_symbols() {
    let folder = Folder::new("mini-debug-info");
    folder.write("a.c", "static int hidden(int n) { return n + 1; }\nint shown(int n) { return hidden(n); }");
    folder.run("gcc -shared -fPIC a.c -o whole.so");
    let [hidden, shown] = ["hidden", "shown"].map(|name| address_of(&folder, "whole.so", name) + 4);
    folder.run("strip whole.so -o a.so");
    let name_at = |address: u64| folder.json(&format!("lookup a.so {address:#x}"))["frames"][0]["function"].clone();
    assert_eq!(name_at(shown), "shown");
    assert!(name_at(hidden).is_null());

    folder.run("objcopy --only-keep-debug whole.so mini");
    folder.run("xz mini");
    folder.run("objcopy --add-section .gnu_debugdata=mini.xz a.so");
    assert_eq!(name_at(hidden), "hidden");
    assert_has(&dump(&folder, "a.so"), "function hidden");
    assert_has(&folder.fail("dbgforge check a.so", 2), "has no debug information");
}

#[test]
fn a_dll_gives_its_exports() {
    let folder = Folder::new("exports");
    folder.write("a.c", "int inner(int n) { return n; }\n__declspec(dllexport) int outer(int n) { return inner(n); }");
    folder.run("x86_64-w64-mingw32-gcc-win32 -shared a.c -o whole.dll");
    folder.run("x86_64-w64-mingw32-strip whole.dll -o a.dll");
    for (name, expected) in [("outer", Some("outer")), ("inner", None)] {
        let found = folder.json(&format!("lookup a.dll {:#x}", address_of(&folder, "whole.dll", name) + 4));
        assert_eq!(found["frames"][0]["function"].as_str(), expected);
    }
}

fn link_for_macos(folder: &Folder, processor: &str, inputs: &str) {
    let options = "-platform_version macos 11 11 -dead_strip -e _start";
    // Without this, lld records no object's time.
    folder.run(&format!("env ZERO_AR_DATE=0 ld64.lld-22 -arch {processor} {options} {inputs} -o {processor}"));
}

#[test]
fn a_debug_map_leads_to_the_objects() {
    let folder = Folder::new("debug-map");
    folder.take("freestanding.c");
    folder.write("dead.c", "int unused(int n) { return n * 3; }");
    folder.run("clang-22 --target=arm64-apple-macos11 -g -O2 -c dead.c freestanding.c");
    folder.run("llvm-ar-22 rcsU libfree.a freestanding.o");
    for inputs in ["dead.o libfree.a", "dead.o freestanding.o"] {
        link_for_macos(&folder, "arm64", inputs);
        folder.run("cp arm64 bundled");
        folder.run("dsymutil-22 bundled");
        assert_eq!(folder.run("dbgforge diff bundled arm64 bundled"), "");
        agrees(&folder, "bundled", "arm64", 25);
        assert_lacks(&dump(&folder, "arm64"), "function unused");
    }
    let is_refused = || {
        let output = folder.command("dbgforge lookup arm64 measure").output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stderr), "freestanding.o has changed");
        assert_lacks(&String::from_utf8_lossy(&output.stdout), "freestanding.c");
    };
    folder.run("touch -d 2001-01-01 freestanding.o");
    is_refused();
    // Without times, the code tells.
    folder.run("ld64.lld-22 -arch arm64 -platform_version macos 11 11 -e _start freestanding.o -o arm64");
    agrees(&folder, "bundled", "arm64", 25);
    folder.run("clang-22 --target=arm64-apple-macos11 -g -O2 -fno-omit-frame-pointer -fwrapv -mtune=cortex-a53 -c freestanding.c");
    is_refused();
}

#[test]
fn a_universal_binary_has_a_member_for_each_processor() {
    let folder = Folder::new("universal");
    folder.take("freestanding.c");
    for processor in ["x86_64", "arm64"] {
        folder.run(&format!("clang-22 --target={processor}-apple-macos11 -g -O2 -c freestanding.c -o {processor}.o"));
        link_for_macos(&folder, processor, &format!("{processor}.o"));
        folder.run(&format!("dsymutil-22 --flat {processor}"));
    }
    folder.run("llvm-lipo-22 -create x86_64 arm64 -output app");
    folder.run("mkdir -p app.dSYM/Contents/Resources/DWARF");
    folder.run("llvm-lipo-22 -create x86_64.dwarf arm64.dwarf -output app.dSYM/Contents/Resources/DWARF/app");
    folder.run("rm x86_64.o arm64.o");
    for (processor, register) in [("x86_64", "rdi"), ("arm64", "x0")] {
        let reply = folder.run(&format!("dbgforge lookup app measure --variables --member {processor}"));
        assert_has(&reply, &format!("packet: packet* = {register}"));
    }
    assert_eq!(folder.json("check app")["files"].as_array().unwrap().len(), 2);
    assert_has(&folder.fail("dbgforge lookup app measure", 2), "choose one with --member");
}

#[test]
fn every_reading_command_takes_an_archive() {
    let folder = Folder::new("archive");
    folder.take("freestanding.c");
    folder.write("second.c", "int second(int given) {\n    return given + 1;\n}");
    folder.write("notes.txt", "no object");
    folder.run("gcc -g -O1 -c freestanding.c second.c");
    for kind in ["rc", "rcT"] {
        folder.run("rm -f lib.a");
        folder.run(&format!("ar {kind} lib.a freestanding.o notes.txt second.o"));
        let all = dump(&folder, "lib.a");
        assert_has(&all, "function measure");
        assert_has(&all, "function second");
        assert_eq!(
            dump(&folder, "lib.a --member second.o"),
            "member second.o\n".to_owned() + &dump(&folder, "second.o")
        );
        assert_has(&folder.run("dbgforge lookup lib.a second"), "second at ...second.c:");
        assert_has(&folder.run("dbgforge view lib.a --function second"), "return given + 1;");
        assert_eq!(folder.run("dbgforge diff lib.a lib.a"), "");
        assert_eq!(folder.json("check lib.a")["files"].as_array().unwrap().len(), 2);
    }
    folder.run("gcc -g1 -O1 -c second.c");
    folder.run("ar rc less.a freestanding.o second.o");
    folder.run("gcc -g -O1 -c second.c");
    assert_has(&folder.expect("dbgforge diff lib.a less.a", 1), "lost variable given in second");
}

#[test]
fn any_little_endian_processor_gives_functions_lines_and_types() {
    let folder = Folder::new("processors");
    folder.take("freestanding.c");
    for (target, linker, first_parameter) in [
        ("armv7-linux-gnueabihf", "ld.lld-22 -e start", Some("reg0")),
        ("thumbv7em-none-eabi", "ld.lld-22 -e start", Some("reg0")),
        ("riscv64-linux-gnu", "ld.lld-22 -e start", Some("reg10")),
        ("riscv32-none-elf", "ld.lld-22 -e start", Some("reg10")),
        ("loongarch64-linux-gnu", "ld.lld-22 -e start", Some("reg4")),
        ("wasm32", "wasm-ld-22 --entry start --export-all", None),
    ] {
        folder.run(&format!("clang-22 --target={target} -g -O2 -c freestanding.c -o a.o"));
        folder.run(&format!("{linker} --unresolved-symbols=ignore-all a.o -o app"));
        let all = dump(&folder, "app");
        assert_has(&all, "flags: unsigned int, bits 0..3");
        assert_has(&all, "inlined twice");
        let reply = folder.run("dbgforge lookup app measure --variables");
        assert_has(&reply, "measure at ...freestanding.c:23");
        if let Some(register) = first_parameter {
            assert_has(&reply, &format!("packet: packet* = {register}"));
            agrees(&folder, "app", "app", 25);
            assert_has(&folder.run("dbgforge lookup a.o measure"), "measure at ...freestanding.c:23");
        }
        assert_eq!(folder.json("check app")["files"][0]["errors"], 0, "{target}");
    }
}
