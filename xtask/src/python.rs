//! The Python package: its wheel, its linters and its tests.

use std::fs;
use std::process::Command;

use crate::shell::{Result, command, root, run};
use crate::tools;

/// A command of the tools' own Python.
fn python(words: &str) -> Result<Command> {
    let mut python = command("env");
    python.arg(tools::folder().canonicalize()?.join("python/bin/python")).args(words.split(' '));
    Ok(python)
}

/// Builds the wheel and installs it among the tools. Returns its path.
fn install(profile: &str) -> Result<std::path::PathBuf> {
    let folder = root().join("target/wheel");
    let _ = fs::remove_dir_all(&folder);
    let maturin = tools::folder().join("python/bin/maturin");
    run(command("env")
        .arg(maturin)
        .args(["build", "--locked", "--strip", "--compatibility=linux", "--profile", profile, "--out"])
        .arg(&folder))?;
    let wheel = fs::read_dir(folder)?.next().ok_or("maturin made no wheel")??.path().canonicalize()?;
    run(python("-m pip install --quiet --no-index --force-reinstall")?.arg(&wheel))?;
    Ok(wheel)
}

pub fn test() -> Result<()> {
    let wheel = install("dev")?;
    for words in ["-m ruff format --check", "-m ruff check", "-m mypy"] {
        run(&mut python(words)?)?;
    }
    run(python("-m pytest --quiet")?.env("DBGFORGE_WHEEL", wheel))
}

pub fn bench() -> Result<()> {
    install("release")?;
    run(&mut python("-P python/benchmark.py")?)
}
