//! Builds the benchmark of JIT code for Windows, and runs it under Wine.

use std::fs::{self, File};
use std::path::Path;

use super::inputs::folder;
use crate::shell::{Result, cargo, command, root, run, wine};
use crate::tools;

pub fn time() -> Result<()> {
    let mut build = cargo("bench --quiet --locked --no-default-features --bench windows_jit --no-run -Zbuild-std");
    build.args(["--target=x86_64-pc-windows-gnu", "--message-format=json"]).env("RUSTC_BOOTSTRAP", "1");
    // That variable would make Cargo build the release binary anew.
    build.env("CARGO_TARGET_DIR", folder().join("jit"));
    build.env(
        "__CARGO_TESTS_ONLY_SRC_ROOT",
        tools::folder().canonicalize()?.join("rust-src/env/lib/rustlib/src/rust/library"),
    );
    let messages = String::from_utf8(build.stderr(std::io::stderr()).output()?.stdout)?;
    let program = messages.split('"').find(|word| word.contains("/windows_jit-") && word.ends_with(".exe"));
    let program = Path::new(program.ok_or("the benchmark for Windows does not build")?);
    // Rust's library needs a DLL that Wine lacks.
    let mut gcc = command("x86_64-w64-mingw32-gcc-win32 -shared");
    gcc.arg(root().join("crates/dbgforge/tests/readers/drivers/bcryptprimitives.c"));
    run(gcc.args(["-ladvapi32", "-o"]).arg(program.with_file_name("bcryptprimitives.dll")))?;
    fs::create_dir_all(folder())?;
    let log = folder().join("windows_jit.txt");
    run(wine(program)?.stdout(File::create(&log)?))?;
    println!("\n{}", fs::read_to_string(log)?);
    Ok(())
}
