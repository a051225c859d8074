//! Runs Windows programs: the ones under test, WinDbg's engine and DIA.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use super::{Folder, sources, succeed, tool};

fn home() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("wine")
}

/// The variables with which `wine` uses the tests' own Windows.
pub fn variables() -> [(&'static str, OsString); 4] {
    [
        ("WINEPREFIX", home().join("prefix").into()),
        ("WINEDEBUG", "-all".into()),
        ("WINEDLLOVERRIDES", "mscoree=;mshtml=;dbgeng,dbghelp=n,b".into()),
        ("LC_ALL", "C.UTF-8".into()),
    ]
}

fn in_wine(program: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["600", program]).envs(variables());
    // Wine's services keep whatever they inherit open, so nothing may be a pipe.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Starts Wine and builds the drivers, once.
pub fn prepare() {
    static DONE: OnceLock<()> = OnceLock::new();
    DONE.get_or_init(|| {
        fs::create_dir_all(home().join("prefix")).unwrap();
        // It fails, harmlessly, if an earlier run's server is still up.
        in_wine("wineserver").arg("-p60").status().unwrap();
        assert!(in_wine("wineboot").arg("-i").status().unwrap().success(), "Wine does not start");
        for name in ["dbgeng.dll", "dbghelp.dll", "DbgModel.dll", "msdia140.dll"] {
            fs::copy(tool("engine").join(name), home().join(name)).unwrap();
        }
        let drivers = [
            ("engine.c", "-o engine.exe"),
            ("names.c", "-ldbghelp -o names.exe"),
            ("source_server.c", "-ldbghelp -o source_server.exe"),
            ("stacks.c", "-municode -luuid -o stacks.exe"),
            ("dia.c", "-municode -luuid -o dia.exe"),
            ("injected.c", "-municode -luuid -loleaut32 -o injected.exe"),
            ("bcryptprimitives.c", "-shared -ladvapi32 -o prefix/drive_c/windows/system32/bcryptprimitives.dll"),
        ];
        for (source, arguments) in drivers {
            let mut gcc = Command::new("x86_64-w64-mingw32-gcc-win32");
            succeed(gcc.current_dir(home()).arg(sources().join("drivers").join(source)).args(arguments.split(' ')));
        }
    });
}

/// Runs a Windows program in `folder`; returns its exit status and what it printed.
pub fn run(folder: &Folder, program: impl AsRef<Path>, arguments: &[&str]) -> (i32, String) {
    run_with(folder, program, arguments, &[])
}

/// The same with more variables.
pub fn run_with(
    folder: &Folder,
    program: impl AsRef<Path>,
    arguments: &[&str],
    variables: &[(&str, &str)],
) -> (i32, String) {
    prepare();
    let log = File::create(folder.path("wine.log")).unwrap();
    let mut wine = in_wine("wine");
    let status = wine
        .arg(program.as_ref())
        .args(arguments)
        .envs(variables.iter().copied())
        .current_dir(&folder.0)
        .stderr(log.try_clone().unwrap())
        .stdout(log)
        .status();
    (status.unwrap().code().unwrap_or(-1), without_wine_s_words(&String::from_utf8_lossy(&folder.read("wine.log"))))
}

/// A thread of Wine's may complain when the process ends under it.
fn without_wine_s_words(log: &str) -> String {
    let own_part = |line| str::split_once(line, "wine client error:").map_or(line, |(before, _)| before);
    String::from_iter(log.split_inclusive('\n').map(own_part)).replace('\r', "")
}

/// The drivers print `>>> QUESTION` before each reply.
fn replies(log: &str, expected: usize) -> Vec<String> {
    let replies: Vec<_> = log
        .split("\n>>> ")
        .skip(1)
        .map(|reply| reply.split_once('\n').map_or("", |reply| reply.1).to_owned())
        .collect();
    assert_eq!(
        replies.len(),
        expected,
        "the reader ended early:\n{}",
        &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
    );
    replies
}

#[derive(Clone, Copy)]
pub enum Target {
    Live,
    AtRest,
}

/// The engine's reply to each command.
pub fn engine(folder: &Folder, target: Target, image: &str, commands: &[impl AsRef<str>]) -> Vec<String> {
    engine_in(&home(), folder, target, image, commands)
}

/// The folder of an engine that also has symsrv.dll and srcsrv.dll, and so reads the stores and servers that a test names.
pub fn engine_for_stores() -> PathBuf {
    static DONE: OnceLock<()> = OnceLock::new();
    let folder = home().join("stores");
    DONE.get_or_init(|| {
        prepare();
        fs::create_dir_all(&folder).unwrap();
        for name in ["engine.exe", "source_server.exe", "dbgeng.dll", "dbghelp.dll", "DbgModel.dll"] {
            fs::copy(home().join(name), folder.join(name)).unwrap();
        }
        for name in ["srcsrv.dll", "symsrv.dll"] {
            fs::copy(tool("source-server").join(name), folder.join(name)).unwrap();
        }
    });
    folder
}

pub fn engine_with_stores(folder: &Folder, file: &str, commands: &[&str]) -> Vec<String> {
    engine_in(&engine_for_stores(), folder, Target::AtRest, file, commands)
}

fn engine_in(home: &Path, folder: &Folder, target: Target, image: &str, commands: &[impl AsRef<str>]) -> Vec<String> {
    folder.write("script.txt", commands.iter().map(|command| format!("{}\n", command.as_ref())).collect::<String>());
    let mode = if matches!(target, Target::Live) { "-r" } else { "-z" };
    let session = || run(folder, home.join("engine.exe"), &[mode, image, "script.txt"]).1;
    // On a busy machine the engine now and then dies while it writes a dump.
    let has_died_in_dump = |log: &String| log.lines().last().is_some_and(|line| line.starts_with(">>> .dump"));
    replies(&Some(session()).filter(|log| !has_died_in_dump(log)).unwrap_or_else(session), commands.len())
}

/// For each address, dbghelp's tag, offset, size and name.
pub fn dbghelp(folder: &Folder, image: &str, rvas: &[u64]) -> Vec<String> {
    let rvas: Vec<_> = rvas.iter().map(u64::to_string).collect();
    let arguments: Vec<&str> = [image].into_iter().chain(rvas.iter().map(String::as_str)).collect();
    replies(&run(folder, home().join("names.exe"), &arguments).1, rvas.len())
}

/// What a DIA says of each address.
pub fn dia(folder: &Folder, dll: &Path, image: &str, rvas: &[u64]) -> Vec<String> {
    let dll = format!("Z:{}", dll.display());
    let rvas = rvas.iter().map(u64::to_string).collect::<Vec<_>>();
    let arguments: Vec<&str> = [&*dll, image].into_iter().chain(rvas.iter().map(String::as_str)).collect();
    replies(&run(folder, home().join("dia.exe"), &arguments).1, rvas.len())
}

/// The current DIA's answers for the RVAs in the file `addresses`, as `stacks.c` describes them.
pub fn dia_stacks(folder: &Folder, image: &str, addresses: &str) -> String {
    let dll = format!("Z:{}", tool("dia/msdia140.dll").display());
    run(folder, home().join("stacks.exe"), &[&dll, image, addresses]).1
}

/// Starts a program under gdb's server, on loopback, and returns that with its address. It ends with its one client.
pub fn gdb_server(folder: &Folder, program: &str, is_32_bit: bool) -> (Child, String) {
    prepare();
    let log = File::create(folder.path("server.log")).unwrap();
    let mut wine = in_wine("wine");
    wine.arg(format!("/usr/share/win{}/gdbserver.exe", if is_32_bit { 32 } else { 64 }));
    wine.args(["--once", "127.0.0.1:0"]).args(program.split(' ')).current_dir(&folder.0);
    let mut server = wine.stderr(log.try_clone().unwrap()).stdout(log).spawn().unwrap();
    loop {
        let log = String::from_utf8_lossy(&folder.read("server.log")).into_owned();
        if let Some((port, _)) = log.split_once("Listening on port ").and_then(|(_, rest)| rest.split_once('\n')) {
            return (server, format!("127.0.0.1:{}", port.trim()));
        }
        assert!(server.try_wait().unwrap().is_none(), "gdbserver ended: {log}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// The name and the text of each file that the current DIA finds inside the image's PDB.
pub fn dia_embedded_files(folder: &Folder, image: &str) -> String {
    let dll = format!("Z:{}", tool("dia/msdia140.dll").display());
    run(folder, home().join("injected.exe"), &[&dll, image]).1
}
