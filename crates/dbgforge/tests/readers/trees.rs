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
    assert_has(&summary, "signed...: dist/bin/signed.exe");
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
    build_as(&folder, "dist/e.exe", "");
    folder.run("mkdir dist/saved");
    folder.run("dbgforge pdb dist/e.exe --strip --debug-out dist/saved/e.exe");
    folder.run("ln -s ../outside/d.dll ../outside dist");
    folder.run("ln -s a.exe dist/link.exe");
    let bystanders = "dist/store dist/b.full dist/c.dwarf dist/saved outside";
    let before = contents(&folder, bystanders);
    let command = "pdb dist --strip --debug-out dist";
    let expected = [
        "dist/a.exe converted",
        "dist/b.exe converted",
        "dist/c.exe converted",
        "dist/e.exe current",
        "dist/d.dll skipped outside-link",
    ];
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
    folder.run("cp -r dist twice");
    folder.run("cp -r dist apart");
    folder.run("cp dist/z.exe .");
    folder.run("dbgforge pdb z.exe");
    assert_lacks(&engine(&folder, Target::AtRest, "z.exe", &["dt z!Shape"])[0], "corners");
    folder.run("dbgforge pdb dist --strip");
    folder.run("dbgforge pdb serial/a.dll serial/z.exe --strip -j 1");
    (0..2).for_each(|_| drop(folder.run("dbgforge pdb twice --strip --debug-out twice")));
    folder.run("mkdir apart/sub");
    folder.run("mv apart/z.exe apart/sub");
    folder.run("dbgforge pdb apart --strip --types-from apart/a.dll -j 1");
    // An image that others take classes from still takes its own from a library outside the run, through its debug link.
    folder.run("dbgforge pdb z.exe apart/a.dll --types-from z.exe --types-from twice/a.dll");
    assert!(folder.read("serial/z.pdb") == folder.read("dist/z.pdb"));
    for pdb in ["twice/z.pdb", "apart/sub/z.pdb", "z.pdb"] {
        assert_has(&folder.run(&format!("llvm-pdbutil-22 dump --types {pdb}")), "name = `corners`");
    }
    assert_has(&engine(&Folder(folder.path("dist")), Target::AtRest, "z.exe", &["dt z!Shape"])[0], "+0x008 corners");
}

#[test]
fn no_image_takes_the_pdb_of_another() {
    let folder = Folder::new("tree-names");
    let vendor_s = |name: &str| fs::read(tool("msvc-node-pty/win32-x64").join(name)).unwrap();
    folder.write("dist/winpty-1.dll", vendor_s("winpty.dll"));
    folder.write("dist/winpty.pdb", vendor_s("winpty.pdb"));
    folder.write("dist/conpty.pdb", vendor_s("conpty.pdb"));
    for name in ["dist/winpty.exe", "dist/conpty.exe", "dist/a.exe"] {
        build_as(&folder, name, "");
    }
    let complaint = folder.fail("dbgforge pdb dist/winpty.exe dist/winpty-1.dll --store store", 2);
    assert_has(&complaint, "dist/winpty.exe would replace dist/winpty.pdb, the PDB of dist/winpty-1.dll");
    folder.run("dbgforge pdb dist/a.exe");
    folder.run("cp dist/a.exe dist/a-1.0.exe");
    for _ in 0..2 {
        folder.run("dbgforge pdb dist --strip --store store -j 1");
    }
    assert!(["winpty.pdb", "conpty.pdb"].iter().all(|name| folder.read(&format!("dist/{name}")) == vendor_s(name)));
    assert!(contents(&folder, "store/winpty.pdb").into_values().eq([vendor_s("winpty.pdb")]));
    let dist = Folder(folder.path("dist"));
    for (image, module) in [("winpty.exe", "winpty"), ("conpty.exe", "conpty"), ("a-1.0.exe", "a_1_0")] {
        assert_has(&engine(&dist, Target::AtRest, image, &[format!("ln {module}!main")])[0], "hello.c(3)");
    }
}

#[test]
fn the_store_keeps_the_dwarf_of_each_release_and_takes_a_better_pdb() {
    let folder = Folder::new("tree-releases");
    folder.take("crash.c dumper.c");
    folder.write("more.cpp", "int more(int a) { return a + 1; } int most(int a) { return a + 2; }");
    Gcc.build(&folder, "-O2 more.cpp -x c crash.c dumper.c -ldbghelp");
    folder.write("dist/app.exe", folder.read("app.exe"));
    folder.run("dbgforge pdb dist --publics-only --store publics");
    let release = "pdb dist --strip --debug-out dwarf --store store";
    folder.run("mkdir store");
    folder.run("cp -r publics/app.pdb store");
    assert_eq!(folder.json(release)["images"][0]["warnings"], serde_json::json!([]));
    assert_eq!(wine::run(&folder, "dist/app.exe", &[]).0, 3);
    let expected = folder.run("dbgforge crash app.dmp --symbols dwarf --symbols dist");
    assert_has(&expected, "const unsigned char* = 0x10");

    build_as(&folder, "dist/app.exe", "-Wl,--no-insert-timestamp");
    folder.json(release);
    let values = |report: &str| report.split("No debug information").next().unwrap().to_owned();
    assert_eq!(values(&folder.run("dbgforge crash app.dmp --symbols store")), values(&expected));
    folder.run("rm -r store/app.exe.debug");
    assert_ne!(values(&folder.run("dbgforge crash app.dmp --symbols store")), values(&expected));
}

#[test]
fn breakpad_takes_each_program_of_a_tree_once() {
    let folder = Folder::new("tree-breakpad");
    for name in ["dist/a.exe", "dist/a.dll"] {
        build_as(&folder, name, "");
    }
    folder.run("gcc -g hello.c -o dist/b");
    folder.run("gcc -g -c hello.c -o dist/b.o");
    folder.run("mkdir dist/z");
    folder.run("objcopy --only-keep-debug dist/b dist/z/b");
    folder.run(&format!("cp {} dist", tool("msvc-node-pty/darwin-x64/pty.node").display()));
    // Its `conpty.pdb` is not that of `conpty/conpty.dll`.
    folder.run(&format!("cp -r {} vendor", tool("msvc-node-pty/win32-x64").display()));
    assert_has(&folder.run("dbgforge breakpad dist"), "dist: 4 symbol files");
    let names = Vec::from_iter(contents(&folder, "dist").into_keys().filter(|name| name.ends_with(".sym")));
    assert_eq!(names, ["dist/a.dll.sym", "dist/a.exe.sym", "dist/b.sym", "dist/pty.node.sym"]);
    assert_has(&folder.run("dbgforge breakpad vendor --verbose"), "vendor/winpty.sym: 940 functions");
}
