//! dbgforge's own build for Windows, under Wine.

use crate::images::{assert_works, hello};
use crate::support::build::Compiler::Gcc;
use crate::support::build::for_windows;
use crate::support::{Folder, assert_has, wine};

#[test]
fn the_sample_tests_pass() {
    let folder = Folder::new("windows-sample");
    // Now and then Wine fails to start one of the many child processes, with ERROR_INTERNAL_ERROR.
    let is_wine_s_fault = |log: &str| log.contains("Os { code: 1359,");
    let run = || wine::run_with(&folder, for_windows("sample"), &[], &[("DBGFORGE_SEEDS", "300")]);
    let (status, log) = (0..2).map(|_| run()).find(|(_, log)| !is_wine_s_fault(log)).unwrap_or_else(run);
    assert_eq!(status, 0, "{log}");
    assert_has(&log, "test on_windows::a_locked_image_is_named_and_stays ... ok");
}

#[test]
fn it_writes_the_bytes_that_linux_does() {
    let folder = hello("windows-bytes", Gcc, "");
    // Only on Linux do the paths lead to the sources, so none may be older than the image.
    folder.run("touch -d 2000-01-01 app.exe");
    for tree in ["linux", "windows/Sub é"] {
        folder.write(&format!("{tree}/x"), "");
        crate::support::succeed(folder.command("cp -p app.exe").arg(tree));
    }
    folder.run("dbgforge pdb linux --strip");
    let (status, log) = wine::run(&folder, for_windows("dbgforge.exe"), &["pdb", r"WINDOWS\", "--strip"]);
    assert_eq!((status, log.as_str()), (0, "WINDOWS\\: 1 converted\n"));
    for name in ["app.exe", "app.pdb"] {
        assert!(folder.read(&format!("linux/{name}")) == folder.read(&format!("windows/Sub é/{name}")), "{name}");
    }
    assert_works(&Folder(folder.path("windows/Sub é")), "app.exe");
}

/// The console takes UTF-16, and shows what it is given in its own way.
#[test]
fn a_console_shows_names_as_they_are() {
    let folder = hello("windows-console", Gcc, "");
    folder.write("é ж.exe", folder.read("app.exe"));
    wine::prepare();
    let mut script = folder.command("timeout 300 script --quiet --return screen.log --command");
    script.arg("wine \"$PROGRAM\" pdb 'é ж.exe'").env("PROGRAM", for_windows("dbgforge.exe")).envs(wine::variables());
    assert!(script.stdout(std::process::Stdio::null()).status().unwrap().success());
    assert_has(&String::from_utf8_lossy(&folder.read("screen.log")), "é...ж.pdb:...functions");
}
