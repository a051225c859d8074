//! Debug files, path maps, natvis, Source Link, symbol stores and cv2pdb's arguments.

use crate::images::{HELLO, assert_works, hello};
use crate::support::build::Compiler::{Clang, Gcc};
use crate::support::wine::{Target, engine, run};
use crate::support::{Folder, assert_has, assert_lacks, succeed};

const OBJCOPY: &str = "x86_64-w64-mingw32-objcopy";

fn split(folder: &Folder, link: bool) {
    folder.run(&format!("{OBJCOPY} --only-keep-debug app.exe app.debug"));
    folder.run(&format!("{OBJCOPY} --strip-all {} app.exe", if link { "--add-gnu-debuglink=app.debug" } else { "" }));
}

#[test]
fn a_debug_file_is_found_or_given_and_must_be_of_this_build() {
    let cases = [
        (true, "", "its CRC"),
        (false, "-Wl,--build-id", "its build id"),
        (false, "", "section .text has another size"),
    ];
    for (link, flags, cause) in cases {
        let folder = Folder::new("debug-file");
        folder.write("hello.c", format!("{HELLO}\nint more(int a) {{ return a * answer; }}"));
        Gcc.build(&folder, &format!("hello.c {flags}"));
        folder.run(&format!("{OBJCOPY} --only-keep-debug app.exe other.debug"));
        folder.write("hello.c", HELLO);
        Gcc.build(&folder, &format!("hello.c {flags}"));
        split(&folder, link);

        assert_has(
            &folder.fail("dbgforge pdb app.exe --debug-file other.debug", 2),
            &format!("other.debug is from another build than app.exe: {cause}"),
        );
        assert!(!folder.path("app.pdb").exists());
        // The second run meets the image that the first has edited.
        for _ in 0..2 {
            assert!(
                folder.convert(if link { "app.exe" } else { "app.exe --debug-file app.debug" })["publics"].as_u64()
                    > Some(100)
            );
            assert_works(&folder, "app.exe");
        }
    }
}

#[test]
fn a_missing_debug_file_is_named() {
    let folder = hello("missing-debug-file", Gcc, "");
    split(&folder, true);
    std::fs::remove_file(folder.path("app.debug")).unwrap();
    assert_has(&folder.fail("dbgforge pdb app.exe", 2), "It links to app.debug");
}

#[test]
fn stripped_dwarf_is_saved_for_gnu_tools() {
    let folder = hello("debug-out", Gcc, "");
    let main =
        folder.run("llvm-nm-22 app.exe").lines().find_map(|line| line.strip_suffix(" T main")).unwrap().to_owned();
    folder.convert("--strip --debug-out app.debug app.exe");
    assert_works(&folder, "app.exe");
    assert_has(&folder.run(&format!("x86_64-w64-mingw32-addr2line -e app.exe 0x{main}")), "hello.c:3");
    let files = || ["app.exe", "app.debug"].map(|name| folder.read(name));
    let first = files();
    folder.convert("--strip --debug-out app.debug app.exe");
    assert!(files() == first);
    assert_works(&folder, "app.exe");
}

#[test]
fn a_split_file_may_move_with_the_image_and_is_missed_if_stale() {
    let folder = hello("dwo", Clang, "-gsplit-dwarf");
    let name = std::fs::read_dir(&folder.0)
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .find(|name| name.ends_with(".dwo"))
        .unwrap();
    let moved = Folder(folder.path("moved"));
    moved.write("app.exe", folder.read("app.exe"));
    moved.write(&name, folder.read(&name));
    std::fs::remove_file(folder.path(&name)).unwrap();
    moved.convert("app.exe");
    assert_works(&moved, "app.exe");

    let report = folder.convert("app.exe");
    assert_eq!(report["left_out"]["missing-split-unit"], 1);
    assert_has(report["warnings"][0].as_str().unwrap(), &format!("{name} was not found"));
    assert_has(&engine(&folder, Target::AtRest, "app.exe", &["ln app!main"])[0], "hello.c(3)");

    folder.write("hello.c", format!("{HELLO} int other;"));
    Clang.build(&folder, "hello.c -gsplit-dwarf");
    moved.write(&name, folder.read(&name));
    assert_has(moved.convert("app.exe")["warnings"][0].as_str().unwrap(), "is from another build");
}

#[test]
fn paths_are_mapped() {
    let folder = hello("path-map", Clang, "");
    let from = folder.0.display();
    folder.convert(&format!("app.exe --path-map /=X: --path-map {from}/=C:/src/app --path-map {from}/hel=Y:"));
    assert_has(&engine(&folder, Target::AtRest, "app.exe", &["ln app!main"])[0], r" C:\src\app\hello.c(3)");
    assert_has(&folder.run("llvm-pdbutil-22 dump --files app.pdb"), r" X:\build\...\crtexe.c");
}

#[test]
fn natvis_and_source_link_are_embedded() {
    let folder = Folder::new("attachments");
    folder.write("app.c", "struct point { int x, y; } origin = {3, 4}; int main(void) { return origin.x; }");
    Gcc.build(&folder, "app.c");
    let natvis = r#"<AutoVisualizer xmlns="http://schemas.microsoft.com/vstudio/debugger/natvis/2010">
        <Type Name="point"><DisplayString>at {x} and {y}</DisplayString></Type></AutoVisualizer>"#;
    folder.write("My Types.NatVis", format!("\u{feff}{}", natvis.replace('\n', "\r\n")));
    folder.write("link.json", "\u{feff}{\"documents\": {\"/src/*\": \"https://example.com/raw/*\"}}\r\n");
    succeed(folder.command("dbgforge pdb app.exe --source-link link.json --natvis").arg("My Types.NatVis"));
    assert_has(&engine(&folder, Target::AtRest, "app.exe", &["dx app!origin"])[0], "at 3 and 4");
    folder.run("llvm-pdbutil-22 export --name --stream=sourcelink --out=exported.json app.pdb");
    assert_eq!(folder.read("exported.json"), br#"{"documents":{"/src/*":"https://example.com/raw/*"}}"#);
}

#[test]
fn the_store_has_the_layout_that_debuggers_search() {
    let folder = hello("store", Gcc, "");
    let report = folder.convert("--strip app.exe --store symbols");
    let listing = folder.run("llvm-readobj-22 --file-headers --coff-debug-directory app.exe");
    let field = |name: &str| listing.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap();
    let key = format!("{}1", field("PDBGUID: ").replace(['{', '}', '-'], ""));
    assert_eq!(report["key"], key);
    assert!(folder.read(&format!("symbols/app.pdb/{key}/app.pdb")) == folder.read("app.pdb"));
    let stamp = field("TimeDateStamp: ").rsplit_once("(0x").unwrap().1.trim_end_matches(')');
    let size: u32 = field("SizeOfImage: ").parse().unwrap();
    assert!(folder.read(&format!("symbols/app.exe/{stamp:0>8}{size:x}/app.exe")) == folder.read("app.exe"));
}

#[test]
fn cv2pdb_s_files() {
    // The arguments, the image that is written if any, and the PDB.
    let cases: [(&[&str], Option<&str>, &str); 7] = [
        (&["app.exe"], Some("app.exe"), "app.pdb"),
        (&["-D2.043", "-C", "-n", "-e", "app.exe", "new.exe"], Some("new.exe"), "new.pdb"),
        (&["app.exe", "new.exe", "other.pdb"], Some("new.exe"), "other.pdb"),
        (&["app.exe", "", "other.pdb"], Some("app.exe"), "other.pdb"),
        (&["app.exe", "./app.exe"], Some("app.exe"), "app.pdb"),
        (&["app.exe", "nul"], None, "app.pdb"),
        (&["app.exe", "NUL", "other.pdb"], None, "other.pdb"),
    ];
    for (arguments, written, pdb) in cases {
        let folder = hello("cv2pdb-files", Gcc, "");
        let original = folder.read("app.exe");
        succeed(folder.command("dbgforge cv2pdb").args(arguments));
        assert_eq!(folder.read("app.exe") == original, written != Some("app.exe"), "{arguments:?}");
        assert_has(&folder.run(&format!("llvm-pdbutil-22 dump --globals {pdb}")), "S_GDATA32 ... `answer`");
        assert!(!folder.path("nul").exists() && !folder.path("NUL").exists());
        if let Some(image) = written {
            assert_lacks(&folder.run(&format!("llvm-objdump-22 -h {image}")), ".debug_");
            assert_works(&folder, image);
        }
    }
}

#[test]
fn cv2pdb_s_options_and_names() {
    let folder = Folder::new("cv2pdb-options");
    folder.write(
        "hello.c",
        format!("{HELLO}\nint dotted(void) __asm__(\"package.function\"); int dotted(void) {{ return 1; }}"),
    );
    Gcc.build(&folder, "hello.c");
    for (option, name) in [("-C", "`package@function`"), ("-s_", "`package_function`"), ("-s.", "`package.function`")] {
        folder.run(&format!("dbgforge cv2pdb {option} app.exe out.exe"));
        assert_has(&folder.run("llvm-pdbutil-22 dump --publics out.pdb"), name);
    }
    folder.run(r"dbgforge cv2pdb -pC:\symbols\out.pdb -b8192 app.exe out.exe");
    assert_has(&folder.run("llvm-readobj-22 --coff-debug-directory out.exe"), r"PDBFileName: C:\symbols\out.pdb");
    assert_has(&folder.run("llvm-pdbutil-22 dump --summary --globals out.pdb"), "Block Size: 8192");

    split(&folder, false);
    for program in ["cv2pdb", "CV2PDB64.exe"] {
        std::fs::copy(env!("CARGO_BIN_EXE_dbgforge"), folder.path(program)).unwrap();
        folder.run(&format!("{} -lapp.debug app.exe linked.exe", folder.path(program).display()));
        assert_works(&folder, "linked.exe");
    }
    assert_has(&folder.fail("dbgforge cv2pdb app.exe", 1), "has no DWARF");
    assert_has(&folder.fail("dbgforge cv2pdb -x app.exe", 1), "unknown option -x");
    assert_has(&folder.fail("dbgforge cv2pdb -b1000 -lapp.debug app.exe", 1), "pages of 4096");
    assert_has(&folder.fail("dbgforge cv2pdb", 1), "Digital Mars or Delphi");
    assert_eq!(run(&folder, "app.exe", &[]).0, 3);
}
