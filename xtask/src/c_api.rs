//! The C library: its header, and installing both.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;

use crate::shell::{Result, cargo, root, run};

const HEADER: &str = "crates/dbgforge-c/include/dbgforge.h";

fn header() -> Result<Vec<u8>> {
    let folder = root().join("crates/dbgforge-c");
    let mut text = Vec::new();
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"))?;
    cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs")).generate()?.write(&mut text);
    Ok(text)
}

pub fn write_header() -> Result<()> {
    Ok(fs::write(root().join(HEADER), header()?)?)
}

pub fn check_header() -> Result<()> {
    let is_current = fs::read_to_string(root().join(HEADER))?.lines().eq(String::from_utf8(header()?)?.lines());
    is_current.then_some(()).ok_or_else(|| format!("{HEADER} is out of date: run `cargo xtask header`").into())
}

pub fn install(prefix: &Path, is_debug: bool) -> Result<()> {
    run(cargo("build --locked --package dbgforge-c --target-dir target").args((!is_debug).then_some("--release")))?;
    let built = root().join(if is_debug { "target/debug" } else { "target/release" });
    let include = prefix.join("include");
    let lib = prefix.join("lib");
    [&include, &lib].into_iter().try_for_each(fs::create_dir_all)?;
    fs::copy(root().join(HEADER), include.join("dbgforge.h"))?;
    let archives: &[&str] =
        if cfg!(target_env = "msvc") { &["dbgforge_c.lib", "dbgforge_c.dll.lib"] } else { &["libdbgforge_c.a"] };
    for name in archives.iter().copied().chain([&*format!("{DLL_PREFIX}dbgforge_c{DLL_SUFFIX}")]) {
        fs::copy(built.join(name), lib.join(name))?;
    }
    Ok(())
}
