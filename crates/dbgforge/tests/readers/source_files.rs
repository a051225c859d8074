//! Checksums, embedded sources and the source server.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::support::build::Compiler::{Clang, Gcc};
use crate::support::wine::{self, dia_embedded_files, engine_for_stores};
use crate::support::{Folder, assert_has, assert_lacks, succeed};

const ODD_NAME: &str = "sub/Odd é %OS% #1.h";

fn define(name: &str) -> String {
    format!("int {name}(void) {{ return 1; }} /* the text of {name} */\n")
}

/// `project/app.c` includes a file for each of `functions`.
fn project(name: &str, functions: &[(&str, &str)]) -> (Folder, Folder) {
    let outer = Folder::new(name);
    let folder = Folder(outer.path("project"));
    // It ends the search for the repository, which would else find dbgforge's.
    folder.write(".git/HEAD", "");
    let mut main = String::new();
    for (function, file) in functions {
        folder.write(file, define(function));
        main += &format!("#include \"{file}\"\n");
    }
    folder.write("app.c", main + &define("main"));
    (outer, folder)
}

fn set_age(folder: &Folder, name: &str, seconds_from_now: u64) {
    let time = SystemTime::now() + Duration::from_secs(seconds_from_now);
    File::options().write(true).open(folder.path(name)).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_file_gets_its_checksum_if_it_is_older_than_the_link() {
    let (_outer, folder) = project("checksums", &[("edited", "edited.h"), ("gone", "gone.h"), ("secret", "../token")]);
    Gcc.build(&folder, "app.c");
    folder.run("rm gone.h");
    // A copy of the image is younger than an edit that came after the link.
    set_age(&folder, "edited.h", 100);
    set_age(&folder, "app.exe", 200);
    folder.convert("app.exe");
    let files = folder.run("llvm-pdbutil-22 dump --files app.pdb");
    assert_has(&files, &format!("(MD5: {}) .../app.c", folder.run("md5sum app.c")[..32].to_uppercase()));
    for name in ["edited.h", "gone.h", "token"] {
        assert_has(&files, &format!("(None: ) .../{name}"));
    }
}

#[test]
fn an_edit_in_the_second_of_the_link_gets_no_checksum_in_any_run() {
    let (_outer, folder) = project("same-second", &[("edited", "edited.h")]);
    succeed(Gcc.link(&folder, false).arg("app.c").env("SOURCE_DATE_EPOCH", "1000"));
    for (file, time) in [("app.c", "1000.2"), ("app.exe", "1000.5"), ("edited.h", "1000.8")] {
        folder.run(&format!("touch -d @{time} {file}"));
    }
    for _ in 0..2 {
        folder.convert("app.exe");
        let files = folder.run("llvm-pdbutil-22 dump --files app.pdb");
        assert_has(&files, "(MD5: ...) .../app.c");
        assert_has(&files, "(None: ) .../edited.h");
    }
}

#[test]
fn only_the_project_s_unchanged_files_are_embedded() {
    let files = [("odd", ODD_NAME), ("hidden", ".hidden/key.h"), ("outside", "../outside.h"), ("edited", "edited.h")];
    for compiler in [Gcc, Clang] {
        let (_outer, folder) = project("embedded-sources", &files);
        compiler.build(&folder, "app.c -gdwarf-5");
        folder.write("edited.h", define("replaced"));
        set_age(&folder, "edited.h", 100);
        folder.convert("app.exe");
        assert_lacks(&dia_embedded_files(&folder, "app.exe"), "the text of");

        let report = folder.convert(&format!("app.exe --embed-sources --path-map {}=C:/Src", folder.0.display()));
        assert_has(&report["warnings"].to_string(), "edited.h is not embedded: it has changed");
        assert_has(&report["withheld_sources"].to_string(), "outside.h...key.h");
        let by_llvm =
            folder.run("llvm-pdbutil-22 pretty --native --injected-sources --injected-source-content app.pdb");
        for listing in [dia_embedded_files(&folder, "app.exe"), by_llvm] {
            assert_has(&listing, r"C:\Src\app.c");
            let texts = ["main", "odd", "hidden", "outside", "edited", "replaced"];
            let embedded = texts.map(|name| listing.contains(define(name).trim()));
            assert_eq!(embedded, [true, true, false, false, false, false], "{listing}");
        }

        folder.convert("app.exe --embed-sources --source-dir .. --strip");
        folder.run("rm -r app.c sub ../outside.h");
        let view = folder.run("dbgforge view app.exe --function main --function odd --function outside");
        ["main", "odd", "outside"].into_iter().for_each(|name| assert_has(&view, &format!("the text of {name}")));
    }
}

#[test]
fn a_header_that_only_one_compiler_gives_a_checksum_is_embedded() {
    let (_outer, folder) = project("two-compilers", &[]);
    folder.write("both.h", format!("static {}", define("shared")));
    for name in ["a", "b"] {
        folder.write(&format!("{name}.c"), format!("#include \"both.h\"\nint {name}(void) {{ return shared(); }}\n"));
    }
    folder.run("clang-22 --target=x86_64-w64-mingw32 -gdwarf-5 -c a.c");
    Gcc.build(&folder, "app.c a.o b.c");
    assert_lacks(&folder.convert("app.exe --embed-sources")["warnings"].to_string(), "same name");
    assert_has(&dia_embedded_files(&folder, "app.exe"), "the text of shared");
}

#[test]
fn srcsrv_gives_each_file_source_link_s_url() {
    let files = [("odd", "sub/a b%OS%#.h"), ("other", "lib/other.h"), ("unlinked", "../outside.h")];
    let (_outer, folder) = project("source-server", &files);
    Gcc.build(&folder, "app.c");
    let documents =
        r#"{"c:\\src\\*": "http://127.0.0.1:9/own/*", "C:\\src\\lib\\*": "http://127.0.0.1:9/lib/*?at=v%201"}"#;
    folder.write("link.json", format!("{{\"documents\": {documents}}}"));
    let path_map = format!("--path-map={}=C:/src", folder.0.display());
    succeed(folder.command("dbgforge pdb app.exe --source-link link.json").arg(path_map));
    let driver = engine_for_stores().join("source_server.exe");
    let log = wine::run(&folder, driver, &["app.exe", "main", "odd", "other", "unlinked"]).1;
    let expected = [
        "main http://127.0.0.1:9/own/app.c",
        "odd http://127.0.0.1:9/own/sub/a%20b%25OS%25%23.h",
        "other http://127.0.0.1:9/lib/other.h?at=v%201",
        "unlinked has no URL",
    ];
    assert_eq!(Vec::from_iter(log.lines()), expected);
}

#[test]
fn neither_a_second_run_nor_a_relative_path_embeds_another_text() {
    let (_outer, folder) = project("unstamped", &[("edited", "edited.h")]);
    Gcc.build(&folder, "app.c -Wl,--no-insert-timestamp");
    folder.run("touch -d 2020-01-01 app.c");
    folder.run("touch -d 2020-01-02 app.exe");
    folder.run("touch -d 2020-01-03 edited.h");
    for _ in 0..2 {
        let report = folder.convert("app.exe --embed-sources");
        assert_has(&report["embedded_sources"].to_string(), "app.c");
        assert_lacks(&report["embedded_sources"].to_string(), "edited.h");
        assert_lacks(&folder.run("llvm-pdbutil-22 dump --files app.pdb"), "MD5");
    }

    Gcc.build(&folder, &format!("app.c -ffile-prefix-map={}=.", folder.0.display()));
    let report = folder.convert("app.exe --embed-sources");
    assert_has(&report["warnings"].to_string(), "app.c is not embedded: its path is relative");
    folder.convert(&format!("app.exe --embed-sources --path-map .={}", folder.0.display()));
    assert_has(&dia_embedded_files(&folder, "app.exe"), "the text of main");
}

#[test]
fn a_source_link_file_must_map_each_file_to_its_own_url() {
    let (_outer, folder) = project("source-link", &[]);
    Gcc.build(&folder, "app.c");
    for pair in [r#""/*": "https://a.example/fixed""#, r#""/*/app.c": "https://a.example/*""#] {
        folder.write("link.json", format!("{{\"documents\": {{{pair}}}}}"));
        assert_has(&folder.fail("dbgforge pdb app.exe --source-link link.json", 2), "may have a * only at its end");
    }
    folder.write("link.json", r#"{"documents": {"/nowhere/*": "https://a.example/*"}}"#);
    assert_has(&folder.convert("app.exe --source-link link.json")["warnings"].to_string(), "no source file matches");
}
