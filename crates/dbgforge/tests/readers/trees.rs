//! `pdb` and `breakpad` on folders.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::images::HELLO;
use crate::support::build::Compiler::{Clang, Gcc};
use crate::support::build::go_build;
use crate::support::wine::{self, Target, engine};
use crate::support::{Folder, assert_has, assert_lacks, tool};

fn contents(folder: &Folder, below: &str) -> BTreeMap<String, Vec<u8>> {
    let names = folder.run(&format!("find {below} -type f"));
    names.lines().map(|name| (name.to_owned(), folder.read(name))).collect()
}

fn statuses(reports: &Value) -> Vec<String> {
    let line = |report: &Value| {
        let fields = ["image", "status", "reason"].into_iter().filter_map(|field| report[field].as_str());
        Vec::from_iter(fields).join(" ")
    };
    reports["images"].as_array().unwrap().iter().map(line).collect()
}

/// Each is another build, whose `answer` is on line 2.
fn build_as(folder: &Folder, name: &str, flags: &str) {
    folder.write("hello.c", format!("{HELLO}\nconst char name[] = \"{name}\";"));
    Gcc.build(folder, &format!("hello.c {flags}"));
    folder.write(name, folder.read("app.exe"));
}

fn product(name: &str) -> Folder {
    let folder = Folder::new(name);
    build_as(&folder, "dist/bin/app.exe", "");
    build_as(&folder, "dist/bin/app.dll", "-shared");
    build_as(&folder, "dist/bin/stripped.exe", "-s");
    build_as(&folder, "unsigned.exe", "");
    let certificate = "-newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out certificate.pem";
    folder.run(&format!("openssl req -x509 {certificate}"));
    folder.run("osslsigncode sign -certs certificate.pem -key key.pem -in unsigned.exe -out dist/bin/signed.exe");
    folder.take("language.go");
    go_build(&folder, &["language.go"]);
    folder.write("dist/tools é/tool.exe", folder.read("app.exe"));
    let copy = |from: &str, to: &str| folder.write(to, fs::read(tool(from)).unwrap());
    copy("msvc-node-pty/win32-x64/winpty.dll", "dist/vendor/winpty.dll");
    copy("msvc-node-pty/win32-x64/winpty.pdb", "dist/vendor/winpty.pdb");
    copy("msvc-debugpy/attach_amd64.dll", "dist/vendor/attach_amd64.dll");
    copy("msvc-debugpy/attach_amd64.pdb", "dist/symbols/attach_amd64.pdb");
    folder.write("dist/README.exe", "MZ is how images start.");
    folder
}

#[test]
fn a_product_converts_twice_with_one_result_and_the_engine_finds_it_in_the_store() {
    let folder = product("tree-product");
    let before = contents(&folder, "dist");
    let command = "pdb dist --strip --debug-out dwarf --store store --verify";
    let expected = [
        "dist/bin/app.dll converted",
        "dist/bin/app.exe converted",
        "dist/bin/signed.exe skipped signed",
        "dist/bin/stripped.exe skipped no-dwarf",
        "dist/tools é/tool.exe converted",
        "dist/vendor/attach_amd64.dll skipped own-pdb",
        "dist/vendor/winpty.dll skipped own-pdb",
    ];
    assert_eq!(statuses(&folder.json(command)), expected);
    let first = contents(&folder, "dist dwarf store");
    let changed = Vec::from_iter(before.keys().filter(|name| before[*name] != first[*name]));
    assert_eq!(changed, ["dist/bin/app.dll", "dist/bin/app.exe", "dist/tools é/tool.exe"]);
    for vendor_s in ["dist/vendor/winpty.pdb", "dist/vendor/winpty.dll", "dist/symbols/attach_amd64.pdb"] {
        assert!(first.iter().any(|(name, bytes)| name.starts_with("store") && *bytes == before[vendor_s]));
    }

    let summary = folder.run(&format!("dbgforge {command}"));
    assert!(contents(&folder, "dist dwarf store") == first);
    assert_has(&summary, "dist: 3 up to date, 4 passed over");
    assert_has(&summary, "signed ...: dist/bin/signed.exe");
    assert_eq!(summary.lines().count(), 4, "{summary}");

    // The image lies alone, as on a user's machine.
    let store = format!(".sympath srv*Z:{}", folder.path("store").display()).replace('/', "\\");
    for (image, function, source) in [
        ("dist/bin/app.exe", "main", "hello.c"),
        ("dist/bin/app.dll", "main", "hello.c"),
        ("dist/tools é/tool.exe", "main::main", "language.go"),
        ("dist/vendor/winpty.dll", "winpty_open", "winpty.cc"),
        ("dist/vendor/attach_amd64.dll", "AttachAndRunPythonCode", "attach.cpp"),
    ] {
        let alone = Folder(folder.path("alone"));
        let name = image.rsplit('/').next().unwrap();
        alone.write(name, &first[image]);
        let question = format!("ln {}!{function}", name.split('.').next().unwrap());
        assert_has(&wine::engine_with_stores(&alone, name, &[&store, ".reload /f", &question])[2], source);
    }
    let found = folder.run("x86_64-w64-mingw32-gdb -nx -batch -ex echo -ex list dwarf/bin/app.exe.debug");
    assert_has(&found, "answer");

    let summary = folder.run("dbgforge breakpad dist --store sym");
    assert_has(&summary, "dist: 6 symbol files");
    assert_has(&summary, "passed over...: dist/bin/stripped.exe");
    let symbols = contents(&folder, "sym");
    for (module, source) in
        [("app.dll.pdb", "hello.c"), ("tool.pdb", "language.go"), ("attach_amd64.pdb", "attach.cpp")]
    {
        let (path, text) = symbols.iter().find(|(path, _)| path.starts_with(&format!("sym/{module}/"))).unwrap();
        let key = path.split('/').nth(2).unwrap();
        assert!(first.contains_key(&format!("store/{module}/{key}/{module}")));
        let parsed = breakpad_symbols::SymbolFile::from_bytes(text).unwrap();
        assert!(parsed.files.values().any(|file| file.ends_with(source)), "{module}");
    }
}

#[test]
fn debug_files_stores_and_what_links_lead_to_are_no_images_of_the_tree() {
    let folder = Folder::new("tree-bystanders");
    for name in ["dist/a.exe", "dist/b.exe", "dist/c.exe", "outside/d.dll"] {
        build_as(&folder, name, "");
    }
    folder.run("dbgforge pdb dist/a.exe --store dist/store");
    folder.run("dbgforge pdb dist/b.exe --strip --debug-out dist/b.full");
    folder.run("x86_64-w64-mingw32-objcopy --only-keep-debug dist/c.exe dist/c.dwarf");
    folder.run("ln -s ../outside/d.dll ../outside dist");
    folder.run("ln -s a.exe dist/link.exe");
    let bystanders = "dist/store dist/b.full dist/c.dwarf outside";
    let before = contents(&folder, bystanders);
    let command = "pdb dist --strip --debug-out dist";
    let expected =
        ["dist/a.exe converted", "dist/b.exe converted", "dist/c.exe converted", "dist/d.dll skipped outside-link"];
    assert_eq!(statuses(&folder.json(command)), expected);
    let first = contents(&folder, ".");
    assert_eq!(statuses(&folder.json(command)), expected);
    assert!(contents(&folder, ".") == first && contents(&folder, bystanders) == before);
}

#[test]
fn the_linker_s_pdb_stays_and_a_damaged_image_fails_alone() {
    let folder = Folder::new("tree-mixed");
    build_as(&folder, "dist/sound.exe", "");
    folder.write("dist/cut.exe", &folder.read("dist/sound.exe")[..5000]);
    Clang.build(&folder, "hello.c -gcodeview -Wl,--pdb=app.pdb");
    folder.run("cp app.exe app.pdb dist");
    let expected = ["dist/app.exe skipped own-pdb", "dist/cut.exe failed", "dist/sound.exe converted"];
    let reports = serde_json::from_str(&folder.expect("dbgforge pdb dist --strip --json", 2)).unwrap();
    assert_eq!(statuses(&reports), expected);
    assert!(["app.exe", "app.pdb"].iter().all(|name| folder.read(name) == folder.read(&format!("dist/{name}"))));
}

#[test]
fn a_dll_is_stripped_after_its_importers_have_taken_its_classes() {
    let folder = Folder::new("tree-order");
    let class = "struct __declspec(dllexport) Shape { virtual int sides(); int corners = 41; };\n";
    folder.write("a.cpp", format!("{class}int Shape::sides() {{ return corners; }}"));
    folder
        .write("z.cpp", class.replace("dllexport", "dllimport") + "Shape shape; int main() { return shape.sides(); }");
    folder.run("mkdir dist");
    folder.run("x86_64-w64-mingw32-g++-win32 -g -shared a.cpp -o dist/a.dll");
    folder.run("x86_64-w64-mingw32-g++-win32 -g z.cpp dist/a.dll -o dist/z.exe");
    folder.run("cp -r dist serial");
    folder.run("cp dist/z.exe .");
    folder.run("dbgforge pdb z.exe");
    assert_lacks(&engine(&folder, Target::AtRest, "z.exe", &["dt z!Shape"])[0], "corners");
    folder.run("dbgforge pdb dist --strip");
    folder.run("dbgforge pdb serial/a.dll serial/z.exe --strip -j 1");
    assert!(folder.read("dist/z.pdb") == folder.read("serial/z.pdb"));
    assert_has(&engine(&Folder(folder.path("dist")), Target::AtRest, "z.exe", &["dt z!Shape"])[0], "+0x008 corners");
}
