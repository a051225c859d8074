//! The workflows and the man pages. `cargo xtask packages` installs the crate and the wheel.

use std::process::Command;

use crate::support::build::root;
use crate::support::{Folder, assert_has, succeed, tool};

#[test]
fn actionlint_accepts_the_workflows() {
    let files = [".github/workflows/ci.yml", ".github/workflows/release.yml", "examples/project/symbols.yml"];
    assert_eq!(succeed(Command::new(tool("actionlint/env/bin/actionlint")).args(files).current_dir(root())), "");
}

#[test]
fn each_command_has_a_man_page_with_its_options() {
    let folder = Folder::new("man");
    folder.run("dbgforge man man1");
    let help = folder.run("dbgforge --help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands =
        Vec::from_iter(listed.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help"));
    assert!(commands.len() >= 15);
    for command in commands {
        let page = folder.run(&format!("groff -man -Tascii -P-cbou -rHY=0 -rLL=400n man1/dbgforge-{command}.1"));
        assert_has(&page, &format!("dbgforge-{command} - "));
        if command == "pdb" {
            assert_has(&page, "--embed-sources");
            assert_has(&page, "dbgforge pdb dist --store symbols");
        }
    }
}
