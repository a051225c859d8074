//! Other people's programs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Tool {
    pub name: &'static str,
    /// How to install it, as a sentence.
    pub advice: &'static str,
}

impl Tool {
    /// The newest `NAME-NN` on the path, or else `NAME`. Debian's plain names are of an old LLVM.
    fn find(&self) -> PathBuf {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let files =
            std::env::split_paths(&folders).filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
        let version = |name: OsString| name.to_str()?.strip_prefix(self.name)?.strip_prefix('-')?.parse::<u32>().ok();
        let newest = files
            .filter_map(|file| Some((std::cmp::Reverse(version(file.file_name())?), file.path())))
            .min_by_key(|found| found.0);
        newest.map_or_else(|| self.name.into(), |found| found.1)
    }

    /// `chosen` is the user's choice of the program.
    pub fn command(&self, chosen: Option<&Path>) -> Command {
        let mut command = Command::new(chosen.map_or_else(|| self.find(), Path::to_owned));
        command.stdin(Stdio::null());
        command
    }

    /// What the command prints. An error is a cause and what to do.
    pub fn run(&self, command: &mut Command) -> Result<String, (String, Option<&'static str>)> {
        let program = command.get_program().to_string_lossy().into_owned();
        let output =
            command.output().map_err(|error| (format!("{program} cannot be run: {error}"), Some(self.advice)))?;
        let [printed, complaint] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        if output.status.success() {
            Ok(printed)
        } else {
            Err((format!("{program} failed: {}", (complaint + &printed).trim()), None))
        }
    }
}

/// A path that no program takes for an option.
pub fn operand(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}
