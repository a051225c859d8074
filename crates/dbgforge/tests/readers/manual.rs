//! Runs the blocks of the README and the guides, in the order in which they stand.
//!
//! | A block of | Must |
//! |---|---|
//! | `sh` | succeed. A line `cd FOLDER` holds for the later blocks too. |
//! | `console` | print its other lines, in their order, for each line that starts with `$`. `...` stands for any text. |
//! | `windbg FILE` | do the same in WinDbg's engine, for each line that starts with `0:000>`. |
//! | `LANGUAGE FILE` | be part of that file, which other tests use. |
//!
//! A block is passed over if the paragraph before it says that it is "not run by the tests".

use std::fs::{self, File};
use std::process::Command;

use crate::support::build::{root, windows_sysroot, without_cargo_s_variables};
use crate::support::script::matches;
use crate::support::wine::{self, Target, engine};
use crate::support::{Folder, succeed, tool};

/// Also returns the folder of the example project in the copy.
pub fn copy_of_examples(name: &str) -> (Folder, Folder) {
    let copy = Folder::new(name);
    // The guides' outputs may lie in the checkout.
    let sources = succeed(
        Command::new("git").args("ls-files -co --exclude-standard cmake examples".split(' ')).current_dir(root()),
    );
    sources.lines().for_each(|source| copy.write(source, fs::read(root().join(source)).unwrap()));
    // It ends Cargo's search for a workspace, and the search for the project's repository.
    copy.write("Cargo.toml", "[workspace]\nresolver = '3'\n");
    succeed(&mut copy.command("git init --quiet"));
    let project = Folder(copy.path("examples/project"));
    (copy, project)
}

/// Both streams of a script that must succeed, and has the tools on its path.
pub fn shell(folder: &Folder, script: &str) -> String {
    shell_in(&folder.0, script)
}

fn shell_in(folder: &std::path::Path, script: &str) -> String {
    wine::prepare();
    let dbgforge = std::path::Path::new(env!("CARGO_BIN_EXE_dbgforge")).with_file_name("");
    let tools = [dbgforge, "/usr/lib/llvm-22/bin".into(), tool("go/env/bin")];
    let path = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(env!("PATH")))).unwrap();
    let mut bash = without_cargo_s_variables(Command::new("timeout"));
    bash.args(["900", "bash", "-e", "-c", script]).current_dir(folder).stdin(std::process::Stdio::null());
    bash.env("PATH", path).env("DEBUGINFOD_URLS", "").envs(wine::variables()).envs([windows_sysroot()]);
    bash.env("GOCACHE", std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache"));
    bash.envs([("GOTOOLCHAIN", "local"), ("GOPROXY", "off")]);
    // Wine's services would keep a pipe open.
    let log = tempfile::NamedTempFile::new().unwrap();
    let file = File::create(&log).unwrap();
    let status = bash.stderr(file.try_clone().unwrap()).stdout(file).status().unwrap();
    let text = String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned();
    assert!(status.success(), "{script}\n{text}");
    text
}

/// Each command of a session, with the lines that stand under it.
fn exchanges<'a>(block: &'a str, prompt: &str) -> Vec<(String, Vec<&'a str>)> {
    let mut exchanges: Vec<(String, Vec<&str>)> = Vec::new();
    for line in block.lines() {
        match (line.strip_prefix(prompt), exchanges.last_mut()) {
            (Some(command), _) => exchanges.push((command.to_owned(), Vec::new())),
            (None, Some((command, _))) if command.ends_with('\\') => *command += &format!("\n{line}"),
            (None, last) => last.unwrap().1.push(line),
        }
    }
    exchanges
}

#[track_caller]
fn assert_prints(command: &str, printed: &str, expected: &[&str]) {
    let mut lines = printed.lines();
    for line in expected.iter().filter(|line| !matches!(line.trim(), "" | "...")) {
        let pattern = Vec::from_iter(line.split_whitespace()).join(" ");
        assert!(lines.any(|line| matches(line, &pattern)), "`{command}` lacks `{line}`:\n{printed}");
    }
}

fn follow(page: &str) {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let (copy, _project) = copy_of_examples(&format!("manual-{}", page.replace('/', "-")));
    let mut folder = copy.0.clone();
    let parts = Vec::from_iter(text.split("```"));
    let mut run = 0;
    for pair in parts.chunks_exact(2) {
        let paragraph = pair[0].trim_end().rsplit("\n\n").next().unwrap().replace('\n', " ");
        if paragraph.contains("not run by the tests") {
            continue;
        }
        run += 1;
        let (info, block) = pair[1].split_once('\n').unwrap();
        match info.split_once(' ').unwrap_or((info, "")) {
            // The test command is what runs this.
            ("sh", _) if block.starts_with("cargo run") => {
                _ = shell_in(&root(), &block.replace("cargo xtask test", "true"))
            }
            ("sh", _) => {
                shell_in(&folder, block);
                block.lines().filter_map(|line| line.strip_prefix("cd ")).for_each(|name| folder.push(name));
            }
            ("console", _) => {
                for (command, expected) in exchanges(block, "$ ") {
                    assert_prints(&command, &shell_in(&folder, &command), &expected);
                }
            }
            ("windbg", file) => {
                let session = exchanges(block, "0:000> ");
                let commands = Vec::from_iter(session.iter().map(|(command, _)| command.as_str()));
                let here = std::mem::ManuallyDrop::new(Folder(folder.clone()));
                let replies = engine(&here, Target::Live, file, &commands);
                session
                    .iter()
                    .zip(replies)
                    .for_each(|((command, expected), reply)| assert_prints(command, &reply, expected));
            }
            (_, file) => {
                let whole = fs::read_to_string(root().join(file)).unwrap_or_else(|_| panic!("no test runs:\n{block}"));
                let flat = |text: &str| Vec::from_iter(text.split_whitespace().filter(|&word| word != "//!")).join(" ");
                assert!(flat(&whole).contains(&flat(block)), "{file} lacks:\n{block}");
            }
        }
    }
    assert!(run >= 2);
}

#[test]
fn the_readme() {
    follow("README.md");
}

#[test]
fn debug_in_windbg() {
    follow("docs/guides/windbg.md");
}

#[test]
fn ship_symbols() {
    follow("docs/guides/ship-symbols.md");
}

#[test]
fn read_a_crash() {
    follow("docs/guides/read-a-crash.md");
}

#[test]
fn debug_in_gdb() {
    follow("docs/guides/msvc-in-gdb.md");
}

#[test]
fn add_to_a_compiler() {
    follow("docs/guides/compiler.md");
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let pages =
        succeed(Command::new("git").args("ls-files -co --exclude-standard *.md".split(' ')).current_dir(root()));
    let anchor_of = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
    };
    for page in pages.lines().map(|page| root().join(page)) {
        let text = fs::read_to_string(&page).unwrap();
        let prose = String::from_iter(text.split("```").step_by(2));
        for link in prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            if link.starts_with("https://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{}: {link}", page.display());
        }
    }
}
