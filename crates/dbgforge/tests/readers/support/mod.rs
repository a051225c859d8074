pub mod build;
pub mod chromium;
pub mod debuggers;
pub mod script;
pub mod wine;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/readers")
}

/// What `cargo xtask tools` has installed.
pub fn tool(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools").join(name);
    path.canonicalize().unwrap_or_else(|_| panic!("{} is missing: run `cargo xtask tools`", path.display()))
}

/// A test's own folder. It is emptied first, and kept if the test fails.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new(name: &str) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Copies in files of `programs`.
    pub fn take(&self, names: &str) {
        names.split(' ').for_each(|name| self.write(name, fs::read(sources().join("programs").join(name)).unwrap()));
    }

    /// A command from words without spaces. `dbgforge` is the one under test.
    pub fn command(&self, words: &str) -> Command {
        let mut words = words.split_whitespace();
        let program = words.next().unwrap();
        let mut command = Command::new(if program == "dbgforge" { env!("CARGO_BIN_EXE_dbgforge") } else { program });
        command.args(words).current_dir(&self.0).env("DEBUGINFOD_URLS", "").stdin(Stdio::null());
        command
    }

    pub fn run(&self, words: &str) -> String {
        succeed(&mut self.command(words))
    }

    /// Runs a command that must fail with `status`, and returns its complaint.
    pub fn fail(&self, words: &str, status: i32) -> String {
        let output = output(&mut self.command(words));
        let complaint = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "{words}: {complaint}");
        complaint
    }

    /// Runs a command that must end with `status`, and returns its output.
    pub fn expect(&self, words: &str, status: i32) -> String {
        let output = output(&mut self.command(words));
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{words}: {text:.3000}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        text
    }

    /// The report of a command of ours, whatever it found.
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        let output = output(&mut self.command(&format!("dbgforge {arguments} --json")));
        assert!(
            matches!(output.status.code(), Some(0 | 1)),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Converts and verifies one image, and returns its report.
    pub fn convert(&self, arguments: &str) -> serde_json::Value {
        let reports: serde_json::Value =
            serde_json::from_str(&self.run(&format!("dbgforge pdb --json --verify {arguments}"))).unwrap();
        reports["images"][0].clone()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = fs::remove_dir_all(&self.0);
        }
    }
}

fn output(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("{:?}: {error}; run `cargo xtask tools`", command.get_program()))
}

pub fn succeed(command: &mut Command) -> String {
    let output = output(command);
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{:.2000}",
        String::from_utf8_lossy(&output.stderr),
        String::from_utf8_lossy(&output.stdout)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(&text.trim_start_matches("0x").replace('`', ""), 16).ok()
}

#[track_caller]
pub fn assert_has(text: &str, pattern: &str) {
    assert!(text.lines().any(|line| script::matches(line, pattern)), "no line has `{pattern}` in:\n{text:.3000}");
}

#[track_caller]
pub fn assert_lacks(text: &str, pattern: &str) {
    assert_eq!(text.lines().find(|line| script::matches(line, pattern)), None);
}
