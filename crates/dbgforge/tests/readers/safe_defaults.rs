//! No command replaces a file that it reads, puts the user's other files in a page, or opens a network share.

use serde_json::json;

use crate::support::build::Compiler::Gcc;
use crate::support::{Folder, assert_has, assert_lacks};

const SOURCE: &str = "int twice(int n) {\n    return 2 * n;\n}\n\n\n\n// far from any code\n";

/// What the command says on standard error.
fn notes(command: &mut std::process::Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn no_output_replaces_a_file_that_is_read() {
    let folder = Folder::new("outputs_and_inputs");
    folder.write("a.c", format!("{SOURCE}int main(void) {{ return twice(0); }}"));
    folder.run("clang-22 -g -gsplit-dwarf -c a.c");
    folder.run(&format!("{} -g -gsplit-dwarf a.c -c -o split.o", Gcc.driver(false)));
    folder.run(&format!("{} split.o -o split.exe", Gcc.driver(false)));
    Gcc.build(&folder, "a.c");
    folder.convert("app.exe --strip");
    folder.write("a.natvis", "<AutoVisualizer/>");
    std::os::unix::fs::symlink("a.c", folder.path("link.html")).unwrap();
    for (arguments, input) in [
        ("view a.o --html a.c", "a.c"),
        ("view a.o --html link.html", "a.c"),
        ("view a.o --html a.dwo", "a.dwo"),
        ("view a.o --source-from app.exe --html app.pdb", "app.pdb"),
        ("dump a.o -o a.dwo", "a.dwo"),
        ("dump app.pdb -o app.exe", "app.exe"),
        ("pdb split.exe --image-out split.dwo", "split.dwo"),
        ("pdb split.exe --natvis a.natvis --image-out a.natvis", "a.natvis"),
        ("object split.o -o split.dwo", "split.dwo"),
    ] {
        let before = folder.read(input);
        assert_has(&folder.fail(&format!("dbgforge {arguments}"), 2), "is an input, and cannot also be an output");
        assert!(folder.read(input) == before, "{arguments}");
    }
}

#[test]
fn a_name_that_matches_nothing_leaves_the_output() {
    let folder = Folder::new("typo");
    folder.write("a.c", SOURCE);
    folder.run("clang-22 -g -c a.c");
    folder.write("out", "earlier");
    assert_has(&folder.fail("dbgforge view a.o --function twiec --html out", 2), "has no function twiec");
    folder.run("dbgforge dump a.o --function twiec -o out");
    assert_eq!(folder.read("out"), b"earlier");
}

#[test]
fn a_page_embeds_only_expected_sources_and_only_what_it_shows() {
    let folder = Folder::new("embedding");
    let others = ["private/notes.txt", "project/.env", "project/src/link.c", "project/src/../../private/notes.txt"];
    let mut source = format!("#include <byteswap.h>\nint swap(int n) {{ return bswap_32(n); }}\n{SOURCE}");
    for (number, name) in others.iter().enumerate() {
        source += &format!("#line 1 \"{}\"\nint f{number}(void) {{ return 0; }}\n", folder.path(name).display());
    }
    folder.write("project/src/a.c", source);
    folder.write("project/.git/HEAD", "");
    folder.write("project/.env", "hidden key");
    folder.write("private/notes.txt", "private words");
    std::os::unix::fs::symlink(folder.path("private/notes.txt"), folder.path("project/src/link.c")).unwrap();
    folder.write("project/build/a.html", "");
    folder.run("clang-22 -g -c project/src/a.c -o project/build/a.o");
    let view = |options: &str| {
        let said =
            notes(folder.command(&format!("dbgforge view a.o {options}")).current_dir(folder.path("project/build")));
        (said, crate::page::data(&folder.read("project/build/a.html")))
    };

    let (said, page) = view("--html a.html");
    assert!(page.contains("return 2 * n;") && page.contains("__builtin_bswap32"));
    assert!(["far from any code", "private words", "hidden key"].iter().all(|text| !page.contains(text)));
    for note in [
        "embedded lines of /...project/src/a.c",
        "embedded lines of /usr/include/",
        "passed over /...private/notes.txt",
    ] {
        assert_has(&said, note);
    }
    assert_has(&said, "passed over /...project/.env");

    let (said, page) = view("--html a.html --source-dir ../../private");
    assert!(page.contains("private words") && !page.contains("hidden key"));
    assert_lacks(&said, "passed over /...notes.txt");
    assert_has(&folder.run("dbgforge view project/build/a.o"), "notes.txt:1 private words");

    let (_, page) = view(&format!("--html a.html --path-map {}=..", folder.path("project").display()));
    assert!(page.contains("return 2 * n;") && !page.contains("hidden key"));

    // Run from the home folder, it takes nothing from the folders in that.
    let mut from_home = folder.command("dbgforge view project/build/a.o --html a.html");
    assert_has(&notes(from_home.env("HOME", &folder.0)), "passed over /...private/notes.txt");
}

/// On Linux `//dir/file` is a local file, so the trace shows whether it would have been opened.
#[test]
fn no_recorded_path_leads_to_a_share() {
    let folder = Folder::new("shares");
    let share = format!("/{}", folder.path("share").display());
    folder.write("share/a.c", SOURCE);
    folder.write("a.c", format!("#line 1 \"{share}/a.c\"\n{SOURCE}int main(void) {{ return 0; }}"));
    folder.run("clang-22 -g -c a.c -o source.o");
    folder.run(&format!("clang-22 -g -gsplit-dwarf -c a.c -o {share}/split.o"));
    std::fs::rename(folder.path("share/split.o"), folder.path("split.o")).unwrap();
    Gcc.build(&folder, "a.c");
    folder.convert(&format!("app.exe --strip -o share/app.pdb --pdb-name {share}/app.pdb"));
    for arguments in ["view source.o", "view source.o --html a.html", "dump split.o", "dump app.exe", "check app.exe"] {
        let traced = format!("strace -f -e trace=file -o trace {} {arguments}", env!("CARGO_BIN_EXE_dbgforge"));
        folder.command(&traced).output().unwrap();
        let trace = String::from_utf8(folder.read("trace")).unwrap();
        assert_has(&trace, arguments.split(' ').nth(1).unwrap());
        assert_lacks(&trace, "shares/share");
    }
}

#[test]
fn text_in_utf_16_and_natvis_that_is_no_xml() {
    let folder = Folder::new("utf16");
    folder.write("a.c", "int main(void) { return 0; }");
    Gcc.build(&folder, "a.c");
    folder.write("model.json", json!({"dbgforge": 1, "architecture": "ptx", "units": []}).to_string());
    for (text, arguments) in [
        ("<AutoVisualizer/>", "pdb app.exe --natvis text"),
        (r#"{"documents": {}}"#, "pdb app.exe --source-link text"),
        (".version 7.8\n", "dump text"),
        (".version 7.8\n", "emit model.json --into text -o out"),
        ("{}", "emit text --into stop.o -o out"),
    ] {
        for mark in ["\u{feff}", ""] {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                folder.write("text", Vec::from_iter(format!("{mark}{text}").encode_utf16().flat_map(to_bytes)));
                let complaint = folder.fail(&format!("dbgforge {arguments}"), 2);
                assert_has(&complaint, "text is text in UTF-16");
                assert_has(&complaint, "Save it as UTF-8.");
            }
        }
    }
    for natvis in [
        "<AutoVisualizer>\n<Type Name=\"list<*>\"/></AutoVisualizer>",
        "<AutoVisualizer>\n<Type>a && b</Type></AutoVisualizer>",
        "<AutoVisualizer>\n<Type></AutoVisualizer>",
        "<AutoVisualizer>\n<Type/>",
    ] {
        folder.write("a.natvis", natvis);
        assert_has(
            &folder.fail("dbgforge pdb app.exe --natvis a.natvis", 2),
            "a.natvis is not a natvis file: its XML is damaged at 2:",
        );
    }
    assert!(!folder.path("app.pdb").exists());
}
