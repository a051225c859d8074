//! The compilers.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Folder, sources, succeed, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compiler {
    Gcc,
    Gcc15,
    Clang,
    Gcc32,
    Clang32,
}

const WINDOWS: &str = "x86_64-pc-windows-gnu";
pub const WINE_IMAGES: &str = "/usr/lib/x86_64-linux-gnu/wine/x86_64-windows";

impl Compiler {
    pub fn is_32_bit(self) -> bool {
        matches!(self, Self::Gcc32 | Self::Clang32)
    }

    pub fn family(self) -> &'static str {
        if matches!(self, Self::Gcc | Self::Gcc15 | Self::Gcc32) { "gcc" } else { "clang" }
    }

    fn target(self) -> &'static str {
        if self.is_32_bit() { "i686-w64-mingw32" } else { "x86_64-w64-mingw32" }
    }

    /// A file that comes with MinGW's GCC.
    pub fn runtime(self, name: &str) -> PathBuf {
        succeed(Command::new(format!("{}-gcc-win32", self.target())).arg(format!("-print-file-name={name}")))
            .trim()
            .into()
    }

    /// The words that start a compilation.
    pub fn driver(self, is_cpp: bool) -> String {
        let target = self.target();
        if self == Self::Gcc15 {
            let program = tool("gcc-15/env/bin").join(format!("{target}-{}", if is_cpp { "g++" } else { "gcc" }));
            return format!("{} -static", program.display());
        }
        if self.family() == "gcc" {
            return format!("{target}-{}-win32 -static", if is_cpp { "g++" } else { "gcc" });
        }
        let libgcc = self.runtime("libgcc.a");
        let folder = libgcc.parent().unwrap().display();
        let common = format!("--target={target} -fuse-ld=lld -static -L{folder} -Qunused-arguments");
        match is_cpp {
            true => format!("clang++-22 {common} -isystem {folder}/include/c++ -isystem {folder}/include/c++/{target}"),
            false => format!("clang-22 {common}"),
        }
    }

    /// Builds `app.exe`, with `stop()` from a file that has no debug information.
    pub fn build(self, folder: &Folder, arguments: &str) {
        succeed(self.link(folder, arguments.contains(".cpp")).args(arguments.split_whitespace()));
    }

    pub fn link(self, folder: &Folder, is_cpp: bool) -> Command {
        self.build_stop(folder);
        folder.command(&format!("{} -w -g stop.o -o app.exe", self.driver(is_cpp)))
    }

    /// Has lld link objects that have CodeView into `app.exe` and `app.pdb`.
    pub fn link_with_pdb(self, folder: &Folder, objects: &str) {
        let clang = if self.is_32_bit() { Self::Clang32 } else { Self::Clang };
        self.build_stop(folder);
        if self.is_32_bit() {
            // Only frame data leads out of it.
            succeed(
                folder
                    .command(&format!("{} -O1 -g1 -gcodeview -fomit-frame-pointer -c", clang.driver(false)))
                    .arg(sources().join("programs/stop.c")),
            );
        }
        folder
            .run(&format!("{} {objects} stop.o -o app.exe -Wl,--pdb=app.pdb,-S,--fatal-warnings", clang.driver(true)));
    }

    pub fn build_stop(self, folder: &Folder) {
        let gcc = format!("{}-gcc-win32 -O1 -c -o stop.o", self.target());
        succeed(folder.command(&gcc).arg(sources().join("programs/stop.c")));
    }
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Cargo has set some variables for this program. They would make another Cargo build ring anew, and all that uses it.
pub fn without_cargo_s_variables(mut command: Command) -> Command {
    for (name, _) in std::env::vars_os() {
        if ["CARGO_MANIFEST_", "CARGO_PKG_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs Cargo in the workspace, and returns its root.
pub fn cargo(words: &str) -> PathBuf {
    succeed(without_cargo_s_variables(Command::new(env!("CARGO"))).args(words.split(' ')).current_dir(root()));
    root()
}

pub fn rustc(folder: &Folder, arguments: &str) {
    let root = tool("rust/usr");
    let mut rustc = Command::new(root.join("bin/rustc"));
    let libraries = std::env::join_paths([root.join("lib"), root.join("lib/x86_64-linux-gnu")]).unwrap();
    rustc.current_dir(&folder.0).env("LD_LIBRARY_PATH", libraries).arg("--sysroot").arg(root);
    succeed(
        rustc
            .args("--target x86_64-pc-windows-gnu -g -A warnings -o app.exe".split(' '))
            .args(arguments.split_whitespace()),
    );
}

/// Builds `app.exe` from `source` with the installed Rust. `dependencies` are lines for its manifest, and `flags` go
/// to rustc. The standard library is optimised, and has debug information.
pub fn current_rustc(folder: &Folder, source: &str, dependencies: &str, flags: &str) {
    let name = source.trim_end_matches(".rs");
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2021'\n[[bin]]\nname = '{name}'\npath = '{source}'\n\
         [profile.release]\ndebug = true\n[workspace]\n[dependencies]\n{dependencies}"
    );
    folder.write("Cargo.toml", manifest);
    let mut cargo = cargo_for_windows("rustc --quiet --release --target-dir target");
    succeed(cargo.current_dir(&folder.0).args(["--", "-A", "warnings"]).args(flags.split_whitespace()));
    std::fs::copy(folder.path(&format!("target/{WINDOWS}/release/{name}.exe")), folder.path("app.exe")).unwrap();
}

/// A file of dbgforge's own build for Windows: `dbgforge.exe`, `dbgforge_c.dll` or the tests' `sample`.
pub fn for_windows(name: &str) -> PathBuf {
    static BUILT: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let selection = "--package dbgforge --package dbgforge-c --lib --bin dbgforge --test sample";
        let mut cargo = cargo_for_windows(&format!("build --locked --message-format=json {selection}"));
        let messages = succeed(cargo.current_dir(root()));
        let files_of = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["filenames"].take();
        let lists = messages.lines().filter_map(|line| serde_json::from_value::<Vec<PathBuf>>(files_of(line)).ok());
        lists.flatten().filter(|file| file.extension().is_some_and(|it| it == "exe" || it == "dll")).collect()
    });
    BUILT.iter().find(|file| file.file_name().unwrap().to_string_lossy().starts_with(name)).unwrap().clone()
}

/// The variable with which Cargo finds the standard library for Windows.
pub fn windows_sysroot() -> (&'static str, String) {
    ("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS", format!("--sysroot={}", tool("windows-sysroot").display()))
}

fn cargo_for_windows(words: &str) -> Command {
    let mut cargo = without_cargo_s_variables(Command::new(env!("CARGO")));
    cargo.args(words.split(' ')).args(["--target", WINDOWS]).envs([windows_sysroot()]);
    cargo
}

pub fn rust_std_dll() -> PathBuf {
    let files = std::fs::read_dir(tool("rust/usr/lib/rustlib/x86_64-pc-windows-gnu/lib"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let is_std = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "dll")
            && path.file_name().unwrap().to_string_lossy().starts_with("std-")
    };
    files.into_iter().find(is_std).unwrap()
}

pub fn go_build(folder: &Folder, arguments: &[&str]) {
    let mut go = Command::new(tool("go/env/bin/go"));
    go.current_dir(&folder.0).env("GOCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache"));
    go.envs([
        ("GOOS", "windows"),
        ("GOARCH", "amd64"),
        ("CGO_ENABLED", "0"),
        ("GOTOOLCHAIN", "local"),
        ("GOPROXY", "off"),
    ]);
    succeed(go.args(["build", "-o", "app.exe"]).args(arguments));
}
