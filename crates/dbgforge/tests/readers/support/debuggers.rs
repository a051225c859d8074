//! gdb and lldb.

use std::fs::File;
use std::process::Command;

use super::Folder;

/// Errors stand among the replies, in their order.
fn transcript(folder: &Folder, debugger: &mut Command) -> String {
    let log = File::create(folder.path("debugger.log")).unwrap();
    debugger.stderr(log.try_clone().unwrap()).stdout(log).status().unwrap();
    String::from_utf8_lossy(&folder.read("debugger.log")).into_owned()
}

fn replies(log: &str, prompt: &str, expected: usize) -> Vec<String> {
    let replies: Vec<_> = log.split(prompt).skip(1).map(|reply| reply.split_once('\n').unwrap().1.to_owned()).collect();
    assert_eq!(replies.len(), expected, "the debugger ended early:\n{log}");
    replies
}

/// The reply to each command. `program` may have arguments.
pub fn gdb(folder: &Folder, program: &str, commands: &[impl AsRef<str>]) -> Vec<String> {
    let mut gdb = folder.command("timeout 300 gdb -nx -batch");
    for command in commands {
        gdb.args(["-ex", "echo >>>\\n", "-ex", command.as_ref()]);
    }
    replies(&transcript(folder, gdb.arg("--args").args(program.split(' '))), ">>>", commands.len())
}

/// The same for a Windows program under Wine, which is stopped at its start. `preparation` runs before that.
pub fn gdb_for_windows(
    folder: &Folder,
    program: &str,
    is_32_bit: bool,
    preparation: &str,
    commands: &[impl AsRef<str>],
) -> Vec<String> {
    let (mut server, address) = super::wine::gdb_server(folder, program, is_32_bit);
    let processor = if is_32_bit { "i686" } else { "x86_64" };
    let mut gdb = folder.command(&format!("timeout 300 {processor}-w64-mingw32-gdb -nx -batch"));
    for command in ["set sysroot", "set solib-search-path .", preparation, &format!("target remote {address}")] {
        gdb.args(["-ex", command]);
    }
    for command in commands {
        gdb.args(["-ex", "echo >>>\\n", "-ex", command.as_ref()]);
    }
    let log = transcript(folder, gdb.args(["-ex", "echo >>>\\n", "-ex", "kill"]).args(program.split(' ').take(1)));
    server.wait().unwrap();
    let mut replies = replies(&log, ">>>", commands.len() + 1);
    replies.pop();
    replies
}

pub fn lldb(folder: &Folder, program: &str, commands: &[&str]) -> Vec<String> {
    let mut lldb = folder.command("timeout 300 lldb-22 --no-lldbinit --batch");
    lldb.args(["-O", "settings set target.disable-aslr false"]);
    commands.iter().fold(&mut lldb, |lldb, command| lldb.args(["-o", command]));
    let log = transcript(folder, lldb.arg("--").args(program.split(' ')));
    replies(&log[log.find(&format!("(lldb) {}", commands[0])).expect(&log)..], "(lldb) ", commands.len())
}

/// Runs each command, and finds its patterns in the reply's lines, in order.
#[track_caller]
pub fn expect(debugger: impl FnOnce(&[&str]) -> Vec<String>, session: &[(&str, &[&str])]) {
    let replies = debugger(&session.iter().map(|step| step.0).collect::<Vec<_>>());
    for ((command, patterns), reply) in session.iter().zip(&replies) {
        let mut lines = reply.lines();
        let missing = patterns.iter().find(|pattern| !lines.any(|line| super::script::matches(line, pattern)));
        assert_eq!(missing, None, "in the reply to `{command}`:\n{reply}\nof:\n{}", replies.concat());
    }
}
