//! A conversion destroys nothing of the user's, on programs from real toolchains.

use crate::images::{HELLO, assert_works, hello};
use crate::support::build::Compiler::{Clang, Gcc, Gcc32};
use crate::support::build::go_build;
use crate::support::wine::run;
use crate::support::{Folder, assert_has, assert_lacks, succeed};

/// The command fails with `complaint`, and changes neither the image nor the PDB.
#[track_caller]
fn assert_refused(folder: &Folder, command: &str, complaint: &str) {
    let files = || ["app.exe", "app.pdb"].map(|name| std::fs::read(folder.path(name)).ok());
    let before = files();
    let status = if command.starts_with("cv2pdb") { 1 } else { 2 };
    assert_has(&folder.fail(&format!("dbgforge {command}"), status), complaint);
    assert!(files() == before, "{command}");
}

#[test]
fn the_linker_s_pdb_stays_and_is_read_beside_the_dwarf() {
    let folder = hello("linker-pdb", Clang, "-gcodeview -Wl,--pdb=app.pdb");
    for command in ["pdb app.exe", "pdb --strip app.exe", "pdb --keep-image app.exe", "cv2pdb app.exe"] {
        assert_refused(
            &folder,
            command,
            "app.pdb was written by another tool and matches app.exe; ... lose 2 functions",
        );
    }
    assert_refused(&folder, "pdb app.exe", "--replace-pdb");
    let stacks = folder.run("dbgforge lookup app.exe main mainCRTStartup");
    assert_has(&stacks, "main at ...hello.c:3");
    assert_has(&stacks, "mainCRTStartup at ...crtexe.c:");
    assert_has(&folder.run("dbgforge dump app.exe --global answer"), "answer: int");
    assert_refused(&folder, "dump app.exe -o app.pdb", "is an input");

    let elsewhere = folder.convert("app.exe --image-out other.exe");
    assert_has(elsewhere["warnings"].to_string().as_str(), "it named app.pdb, and the new PDB lacks 2 functions");
    assert_has(&folder.run("llvm-pdbutil-22 dump --publics other.pdb"), "`main`");
    folder.convert("app.exe --replace-pdb");
    assert_lacks(&folder.run("llvm-pdbutil-22 dump --globals app.pdb"), "`main`");
}

#[test]
fn a_linker_s_pdb_that_knows_nothing_more_is_replaced() {
    for compiler in [Clang, Gcc] {
        let folder = hello("publics-pdb", compiler, "-Wl,--pdb=app.pdb");
        folder.convert("--strip app.exe");
        assert_works(&folder, "app.exe");
        assert_has(&folder.run("llvm-pdbutil-22 dump --publics app.pdb"), "`stop`");
    }
}

#[test]
fn a_linker_s_pdb_with_only_natvis_of_its_own_stays() {
    let folder = Folder::new("natvis-pdb");
    folder.write("hello.c", HELLO);
    folder.write("own.natvis", "<AutoVisualizer/>");
    Clang.build(&folder, "hello.c -Wl,--pdb=app.pdb,-Xlink=-natvis:own.natvis");
    assert_refused(&folder, "pdb app.exe", "would lose 1 embedded file");
    folder.convert("app.exe --natvis own.natvis");
}

/// Where a section's contents lie in `app.exe`.
fn section(folder: &Folder, name: &str) -> std::ops::Range<usize> {
    let listing = folder.run("x86_64-w64-mingw32-objdump -h app.exe");
    let fields: Vec<_> =
        listing.lines().find(|line| line.contains(&format!(" {name} "))).unwrap().split_whitespace().collect();
    let [size, start] = [fields[2], fields[5]].map(|field| usize::from_str_radix(field, 16).unwrap());
    start..start + size
}

#[test]
fn the_only_copy_of_unread_dwarf_is_not_stripped() {
    let folder = hello("unread", Gcc, "");
    let sound = folder.read("app.exe");
    let info = section(&folder, ".debug_info");
    let strings = section(&folder, ".debug_line_str");
    let second_unit = info.start + 4 + u32::from_le_bytes(sound[info.start..][..4].try_into().unwrap()) as usize;
    let third_unit = second_unit + 4 + u32::from_le_bytes(sound[second_unit..][..4].try_into().unwrap()) as usize;
    let inside =
        |name: &str, length: usize| section(&folder, name).start + 200..section(&folder, name).start + 200 + length;
    let damages = [
        (info.start + 12..info.start + 13, 0x7f),
        (info.end - 3000..info.end, 0),
        (info.end - 40..info.end, 0),
        (second_unit..info.end, 0),
        (second_unit..third_unit, 0),
        (strings.end - 100..strings.end, 0),
        (inside(".debug_line", 100), 0),
        (inside(".debug_loclists", 2048), 0),
        (inside(".debug_frame", 512), 0),
        (inside(".debug_frame", 512), 0xff),
    ];
    for (range, byte) in damages {
        let mut damaged = sound.clone();
        damaged[range].fill(byte);
        let _ = std::fs::remove_file(folder.path("app.pdb"));
        folder.write("app.exe", &damaged);
        for command in ["pdb --strip app.exe", "pdb --strip app.exe --image-out ./app.exe", "cv2pdb app.exe"] {
            assert_refused(&folder, command, "stripping would remove its only copy");
        }
        folder.write("damaged.debug", &damaged);
        folder.write("sound.exe", &sound);
        assert_refused(&folder, "pdb --strip sound.exe --debug-file damaged.debug", "would remove that of sound.exe");
        assert!(folder.read("sound.exe") == sound);
        assert_refused(&folder, "pdb --strict app.exe", "damaged or missing");
        folder.run("dbgforge pdb --strip app.exe --image-out other.exe");
        folder.run("dbgforge pdb --strip app.exe --debug-out app.debug");
        assert_has(&folder.run("llvm-objdump-22 -h app.debug"), ".debug_info");
        folder.write("app.exe", &damaged);
        folder.run("dbgforge pdb --strip app.exe --discard-unread");
        assert_lacks(&folder.run("llvm-objdump-22 -h app.exe"), ".debug_info");
    }
}

/// Moves `app.exe` on disk: it gets a new base, and its base relocations are applied.
fn rebase(folder: &Folder, distance: u32) {
    use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
    fn moved<Pe: ImageNtHeaders>(bytes: &[u8], distance: u32) -> Vec<u8> {
        let image = PeFile::<Pe>::parse(bytes).unwrap();
        let mut out = bytes.to_vec();
        let sections = image.section_table();
        let mut blocks = image.data_directories().relocation_blocks(bytes, &sections).unwrap().unwrap();
        let is_wide = image.nt_headers().optional_header().magic() == 0x20b;
        let mut offsets = vec![image.dos_header().nt_headers_offset() + 24 + if is_wide { 24 } else { 28 }];
        while let Some(block) = blocks.next().unwrap() {
            offsets.extend(block.map(|place| sections.pe_file_range_at(place.virtual_address).unwrap().0));
        }
        for offset in offsets {
            let field = &mut out[offset as usize..][..4];
            field.copy_from_slice(&(u32::from_le_bytes((*field).try_into().unwrap()) + distance).to_le_bytes());
        }
        out
    }
    let bytes = folder.read("app.exe");
    let is_wide = object::FileKind::parse(&*bytes).unwrap() == object::FileKind::Pe64;
    let moved = if is_wide { moved::<object::pe::ImageNtHeaders64> } else { moved::<object::pe::ImageNtHeaders32> };
    folder.write("app.exe", moved(&bytes, distance));
}

/// A short move leaves most addresses inside the code, where they would name other functions.
#[test]
fn a_rebased_image_gives_the_pdb_of_the_original() {
    for (compiler, distance) in [(Gcc, 0x1_0000), (Gcc, 0x1000_0000), (Gcc32, 0x1_0000)] {
        let folder = Folder::new("rebased");
        folder.write("app.exe", std::fs::read(compiler.runtime("libstdc++-6.dll")).unwrap());
        let contents = || {
            folder.run("dbgforge pdb --strict --keep-image app.exe");
            folder.run("llvm-pdbutil-22 dump --globals --symbols -l --fpo app.pdb")
        };
        let original = contents();
        rebase(&folder, distance);
        assert!(contents() == original);
        assert_has(&folder.run("dbgforge lookup app.exe __cxa_throw"), "eh_throw.cc:");
    }
}

#[test]
fn an_appended_zip_keeps_its_offset() {
    // Its offsets count from the start of the whole file.
    const APPEND: &str =
        "import zipfile; z = zipfile.ZipFile('app.exe', 'a'); z.writestr('a.txt', 'payload'); z.close()";
    let go = Folder::new("overlay-go");
    go.write("main.go", "package main\nimport \"os\"\nfunc main() { println(\"answer 42\"); os.Exit(3) }\n");
    go_build(&go, &["main.go"]);
    for folder in [hello("overlay-gcc", Gcc, ""), hello("overlay-x86", Gcc32, ""), hello("overlay-lld", Clang, ""), go]
    {
        let offset = folder.read("app.exe").len();
        succeed(folder.command("python3 -c").arg(APPEND));
        let original = folder.read("app.exe");
        for options in ["", "--strip", "--strip --debug-out app.debug"] {
            folder.write("app.exe", &original);
            folder.convert(&format!("app.exe {options}"));
            let converted = folder.read("app.exe");
            assert!(converted[offset..] == original[offset..], "{options}");
            assert_eq!(folder.run("unzip -p app.exe a.txt"), "payload");
            assert_eq!(run(&folder, "app.exe", &[]), (3, "answer 42\n".to_owned()));
            assert_eq!(folder.run("llvm-objdump-22 -h app.exe").contains("debug_info"), options.is_empty());
            folder.run(&format!("dbgforge pdb app.exe {options}"));
            assert!(folder.read("app.exe") == converted, "a second run with {options}");
        }
        // This name fits behind no section's data.
        folder.write("app.exe", &original);
        assert_refused(
            &folder,
            &format!("pdb app.exe --pdb-name {}.pdb", "a".repeat(600)),
            "move the data that is appended",
        );
    }
}

#[test]
fn a_section_that_the_program_reads_stays() {
    for (compiler, name) in [(Clang, ".debug_gdb_scripts"), (Gcc, ".debug_gdb_scripts"), (Clang, ".debug_table")] {
        let folder = Folder::new("loaded-section");
        let source = format!(
            "__attribute__((section(\"{name}\"), used)) const char script[] = \"\\1helper.py\";\n\
             int main(void) {{ return ((volatile const char *)script)[0] + 6; }}"
        );
        folder.write("app.c", source);
        compiler.build(&folder, "app.c");
        folder.convert("--strip app.exe");
        assert_eq!(run(&folder, "app.exe", &[]).0, 7, "{compiler:?} {name}");
    }
}

#[test]
fn the_store_keeps_what_it_has() {
    let folder = hello("store-keeps", Gcc, "-Wl,--no-insert-timestamp");
    let first = folder.convert("app.exe --store symbols");
    let stored_pdb = |report: &serde_json::Value| {
        folder.read(&format!("symbols/app.pdb/{}/app.pdb", report["key"].as_str().unwrap()))
    };
    let stored_image = || {
        let keys: Vec<_> = std::fs::read_dir(folder.path("symbols/app.exe")).unwrap().collect();
        assert_eq!(keys.len(), 1);
        std::fs::read(keys[0].as_ref().unwrap().path().join("app.exe")).unwrap()
    };
    let full = stored_pdb(&first);
    let image = stored_image();

    let poorer = folder.convert("app.exe --publics-only --store symbols");
    assert_has(poorer["warnings"][0].as_str().unwrap(), "app.pdb stays, since replacing it would lose ... functions");
    assert!(stored_pdb(&first) == full);
    folder.convert("app.exe --publics-only --store symbols --replace-pdb");
    assert!(stored_pdb(&first).len() < full.len());
    assert_eq!(folder.convert("app.exe --store symbols")["warnings"], serde_json::json!([]));
    assert!(stored_pdb(&first) == full);

    folder.write("hello.c", HELLO.replace("42", "43"));
    Gcc.build(&folder, "hello.c -Wl,--no-insert-timestamp");
    let second = folder.convert("app.exe --store symbols");
    assert_has(second["warnings"][0].as_str().unwrap(), "app.exe stays, and this image is not stored");
    assert!(stored_image() == image && stored_pdb(&first) == full && stored_pdb(&second) == folder.read("app.pdb"));
}

#[test]
fn successors_reach_the_disk_before_their_input_is_replaced() {
    let folder = hello("synced", Gcc, "");
    let calls = |options: &str| {
        let dbgforge = env!("CARGO_BIN_EXE_dbgforge");
        folder.run(&format!("strace -f -qq -e trace=fsync,/^rename -o calls {dbgforge} pdb --strip app.exe {options}"));
        let name = |call: &str| {
            if call.contains("fsync") { "sync" } else { call.rsplit(['/', '"']).nth(1).unwrap() }.to_owned()
        };
        String::from_utf8(folder.read("calls")).unwrap().lines().map(name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(calls("--image-out other.exe"), "other.pdb other.exe");
    assert_eq!(calls("--debug-out app.debug"), "sync sync sync app.debug sync app.pdb sync app.exe");
}

#[test]
fn a_library_built_without_debug_information_gets_a_warning() {
    for compiler in [Gcc, Gcc32, Clang] {
        let folder = Folder::new("library-without-g");
        folder.write("library.c", "int exported(int value) { return value + 1; }");
        let warnings = |flag| {
            folder.run(&format!("{} -shared {flag} library.c -o library.dll", compiler.driver(false)));
            folder.convert("library.dll")["warnings"].to_string()
        };
        assert_has(&warnings("-g0"), "exported has no debug information; was it compiled with -g?");
        assert_eq!(warnings("-g"), "[]");
    }
}

#[test]
fn a_source_path_that_is_not_utf_8_is_reported() {
    let folder = Folder::new("latin-1-path");
    folder.write("app.c", "#line 1 \"caf\\351.c\"\nint main(void) { return 0; }");
    Gcc.build(&folder, "app.c");
    assert_has(&folder.convert("app.exe")["warnings"].to_string(), "a source path is not UTF-8...caf\u{fffd}.c");
}

#[test]
fn a_kept_pdb_that_is_damaged_is_not_stored() {
    let folder = hello("kept-damaged", Gcc, "");
    folder.convert("--strip app.exe");
    let report = folder.convert("--strip app.exe --debug-out app.debug");
    assert_eq!(report["warnings"][0], "its DWARF is gone, so app.debug was not written");

    let mut pdb = folder.read("app.pdb");
    let name = memchr::memmem::rfind(&pdb, b"main\0").unwrap();
    pdb[name - 200..name + 200].fill(0);
    folder.write("app.pdb", pdb);
    assert_has(&folder.fail("dbgforge pdb app.exe --store symbols", 1), "app.pdb matches the image, and is damaged");
    assert!(!folder.path("symbols").exists());
}
