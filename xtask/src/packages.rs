//! `cargo xtask packages`: installs the last commit as users do, outside the checkout, and converts the sample.

use std::fs;
use std::path::{Path, PathBuf};

use crate::shell::{Result, cargo, command, output, root, run};
use crate::tools;

fn convert_sample(prefix: &Path) -> Result<()> {
    fs::copy(root().join("examples/hello.exe"), prefix.join("hello.exe"))?;
    run(command("env bin/dbgforge pdb --strip --verify hello.exe").current_dir(prefix))?;
    let symbols = output(command("llvm-pdbutil-22 dump --symbols hello.pdb").current_dir(prefix));
    if !symbols.lines().any(|line| line.contains("S_GPROC32") && line.ends_with("`greet`")) {
        return Err(format!("the PDB from {} lacks a function of the sample", prefix.display()).into());
    }
    Ok(())
}

fn only_file_in(folder: &Path) -> Result<PathBuf> {
    Ok(fs::read_dir(folder)?.next().ok_or_else(|| format!("{} is empty", folder.display()))??.path())
}

/// The builds are not optimised, which would take many times as long.
pub fn test() -> Result<()> {
    let outside = tempfile::tempdir()?;
    let outside = outside.path();
    let git_url = format!("file://{}", root().canonicalize()?.display());
    let shared = [("CARGO_TARGET_DIR", outside.join("target")), ("CARGO_PROFILE_DEV_DEBUG", "false".into())];

    run(cargo("package --locked --package dbgforge --no-verify --target-dir").arg(outside))?;
    let name = format!("dbgforge-{}", env!("CARGO_PKG_VERSION"));
    run(command(&format!("tar -xzf package/{name}.crate")).current_dir(outside))?;
    let install = ["install", "--locked", "--debug", "--root"];
    // The oldest Rust that the project supports builds this one.
    let mut from_crate = tools::oldest_cargo()?;
    run(from_crate.args(install).args(["crate", "--path", &name]).current_dir(outside).envs(shared.clone()))?;
    convert_sample(&outside.join("crate"))?;
    let mut from_git = cargo("");
    run(from_git.args(install).args(["git", "--git", &git_url, "dbgforge"]).current_dir(outside).envs(shared.clone()))?;
    convert_sample(&outside.join("git"))?;

    let maturin = tools::folder().join("python/bin/maturin");
    run(command("env").arg(maturin).args(["sdist", "--out"]).arg(outside.join("sdist")))?;
    let sdist = only_file_in(&outside.join("sdist"))?;
    for (prefix, source) in [("pip-sdist", sdist.into_os_string()), ("pip-git", format!("git+{git_url}").into())] {
        run(command(&format!("python3 -m venv {prefix}")).current_dir(outside))?;
        let mut pip = command(&format!("env {prefix}/bin/pip install --quiet --no-cache-dir"));
        pip.env("MATURIN_PEP517_ARGS", "--profile dev").envs(shared.clone());
        run(pip.arg(source).current_dir(outside))?;
        convert_sample(&outside.join(prefix))?;
    }
    Ok(())
}
