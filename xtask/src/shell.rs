//! Runs other programs.

use std::path::Path;
use std::process::{Command, Stdio};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// A command from words that hold no spaces themselves.
pub fn command(words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).current_dir(root()).stdin(Stdio::null());
    // Cargo has set these for this program. They would make another Cargo build ring anew, and all that uses it.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_MANIFEST_", "CARGO_PKG_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

pub fn cargo(words: &str) -> Command {
    command(&format!("cargo {words}"))
}

pub fn run(command: &mut Command) -> Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} failed: {status}").into()),
        Err(error) => Err(format!("{:?} cannot be run: {error}", command.get_program()).into()),
    }
}

/// What a command prints, or nothing if it cannot be run.
pub fn output(command: &mut Command) -> String {
    command.output().map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned()).unwrap_or_default()
}

/// Runs a Windows program in its own folder, with no output.
pub fn wine(program: &Path) -> Result<Command> {
    let mut wine = command("timeout 300 wine");
    wine.env("WINEPREFIX", root().canonicalize()?.join("target/wine")).env("WINEDEBUG", "-all");
    // Wine's services keep a pipe open for ever.
    wine.env("WINEDLLOVERRIDES", "mscoree=;mshtml=").stdout(Stdio::null()).stderr(Stdio::null());
    wine.arg(program).current_dir(program.with_file_name(""));
    Ok(wine)
}

/// Runs a program that has `dumper.c`, which writes `app.dmp` beside it.
pub fn crash_under_wine(program: &Path) -> Result<()> {
    let status = wine(program)?.status()?;
    if status.code() == Some(3) { Ok(()) } else { Err(format!("{} did not crash: {status}", program.display()).into()) }
}
