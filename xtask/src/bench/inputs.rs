//! The programs that are measured. Those that are built stay in `target/bench`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::shell::{Result, cargo, command, output, root, run};
use crate::tools;

pub struct Input {
    pub name: String,
    pub path: PathBuf,
}

pub fn folder() -> PathBuf {
    root().join("target/bench")
}

fn source(name: &str) -> PathBuf {
    root().join("xtask/inputs").join(name)
}

pub fn libstdcxx() -> PathBuf {
    output(&mut command("x86_64-w64-mingw32-gcc-win32 -print-file-name=libstdc++-6.dll")).into()
}

pub fn real() -> Result<Vec<Input>> {
    let mut libraries = fs::read_dir(tools::folder().join("rust/usr/lib/rustlib/x86_64-pc-windows-gnu/lib"))?.flatten();
    let is_std = |name: &str| name.starts_with("std-") && name.ends_with(".dll");
    let rust = libraries.find(|file| is_std(&file.file_name().to_string_lossy())).ok_or("no std DLL")?;
    let inputs = [
        ("libstdc++-6.dll", libstdcxx()),
        ("mshtml.dll", "/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/mshtml.dll".into()),
        ("Rust's std DLL", rust.path()),
        ("A Go program", once("go.exe", build_go)?),
        ("dbgforge.exe", once("dbgforge.exe", build_dbgforge)?),
    ];
    Ok(inputs.map(|(name, path)| Input { name: name.to_owned(), path }).into())
}

fn once(name: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = folder().join(name);
    let unfinished = folder().join(format!("unfinished-{name}"));
    if !path.exists() {
        eprintln!("Building target/bench/{name}");
        build(&unfinished)?;
        fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

/// gsymutil reads no compressed DWARF in a Windows image.
fn build_go(path: &Path) -> Result<()> {
    let mut go = std::process::Command::new(tools::folder().join("go/env/bin/go"));
    go.env("GOCACHE", folder().join("go-cache"));
    go.envs([
        ("GOOS", "windows"),
        ("GOARCH", "amd64"),
        ("CGO_ENABLED", "0"),
        ("GOTOOLCHAIN", "local"),
        ("GOPROXY", "off"),
    ]);
    run(go.args(["build", "-ldflags=-compressdwarf=false", "-o"]).arg(path).arg(source("server.go")))
}

/// Optimised, with the debug information of every crate and of the standard library.
fn build_dbgforge(path: &Path) -> Result<()> {
    let target = folder().join("rust-for-windows");
    let mut build = cargo("build --quiet --release --locked -Zbuild-std --target x86_64-pc-windows-gnu");
    build.env("CARGO_TARGET_DIR", &target);
    let sources = tools::folder().join("rust-src/env/lib/rustlib/src/rust/library").canonicalize()?;
    build.env("__CARGO_TESTS_ONLY_SRC_ROOT", sources);
    run(build.envs([
        ("RUSTC_BOOTSTRAP", "1"),
        ("CARGO_PROFILE_RELEASE_DEBUG", "true"),
        ("CARGO_PROFILE_RELEASE_LTO", "false"),
        ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16"),
    ]))?;
    fs::rename(target.join("x86_64-pc-windows-gnu/release/dbgforge.exe"), path)?;
    Ok(fs::remove_dir_all(target)?)
}

/// C++ of many units, which differ in the name of their namespace and so in all their templates' instances.
pub fn generated(copies: usize) -> Result<Input> {
    let path = link_copies(&format!("generated-{copies}.dll"), copies, "-shared -Wl,--exclude-all-symbols")?;
    Ok(Input { name: format!("C++, {copies} units"), path })
}

/// The same as a program, which has crashed. Returns the name of the folder with `app.exe` and `app.dmp`.
pub fn crashed(copies: usize) -> Result<String> {
    let name = format!("crashed-{copies}");
    let place = folder().join(&name);
    if !place.join("app.dmp").exists() {
        let dumper = "crates/dbgforge/tests/readers/programs/dumper.c";
        run(&mut command(&format!("x86_64-w64-mingw32-gcc-win32 -c {dumper} -o target/bench/dumper.o")))?;
        run(&mut command("x86_64-w64-mingw32-g++-win32 -g -O2 -c xtask/inputs/crash.cpp -o target/bench/crash.o"))?;
        let more = "-static target/bench/dumper.o target/bench/crash.o -ldbghelp";
        fs::create_dir_all(&place)?;
        fs::rename(link_copies("crashing.exe", copies, more)?, place.join("app.exe"))?;
        crate::shell::crash_under_wine(&place.join("app.exe"))?;
    }
    Ok(name)
}

fn link_copies(name: &str, copies: usize, arguments: &str) -> Result<PathBuf> {
    let compile = |path: &Path| {
        run(command("x86_64-w64-mingw32-g++-win32 -std=c++17 -O2 -g -c -o").arg(path).arg(source("templates.cpp")))
    };
    let link = |path: &Path| {
        let object = fs::read(once("templates.o", compile)?)?;
        let objects = tempfile::tempdir_in(folder())?;
        let places: Vec<_> = memchr::memmem::find_iter(&object, b"copy0000").collect();
        let mut link = command(&format!("clang++-22 --target=x86_64-w64-mingw32 -fuse-ld=lld -g {arguments} -o"));
        link.arg(path).arg("-L").arg(libstdcxx().parent().ok_or("no MinGW")?);
        for number in 0..copies {
            let mut copy = object.clone();
            let file = objects.path().join(format!("{number}.o"));
            places.iter().for_each(|&at| copy[at..at + 8].copy_from_slice(format!("copy{number:04}").as_bytes()));
            fs::write(&file, copy)?;
            link.arg(file);
        }
        run(&mut link)
    };
    once(name, link)
}

/// A DLL of units that each have a function and a static named `count`. Returns its name.
pub fn statics(units: usize) -> Result<String> {
    fs::write(
        folder().join("static.c"),
        "static int count;\n__attribute__((used)) static int next(void) { return ++count; }\n",
    )?;
    run(command("clang-22 --target=x86_64-w64-mingw32 -g -O1 -c static.c").current_dir(folder()))?;
    // The linker takes an archive's members however often they are the same.
    fs::write(folder().join("members"), "static.o\n".repeat(units))?;
    drop(fs::remove_file(folder().join("statics.a")));
    run(command("llvm-ar-22 qcS statics.a @members").current_dir(folder()))?;
    let name = format!("statics{units}.dll");
    let link = format!("lld-link-22 /dll /noentry /debug:dwarf /opt:noref /wholearchive:statics.a /out:{name}");
    run(command(&link).current_dir(folder()))?;
    Ok(name)
}
