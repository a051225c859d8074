//! A full disk, a kill and a second run leave the image and its PDB whole, or as they were.
#![cfg(unix)]

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{Folder, sample};

fn strip(folder: &Folder, limits: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("{limits} exec \"$0\" pdb app.exe --strip")).arg(env!("CARGO_BIN_EXE_dbgforge"));
    shell.current_dir(folder.path("")).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

/// The sample with an overlay, so that writing it takes a while.
fn large_sample() -> Vec<u8> {
    [sample(), vec![1; 8 << 20]].concat()
}

/// The image and the PDB of an undisturbed run.
fn finished(image: &[u8]) -> Vec<(String, Vec<u8>)> {
    let folder = Folder::with(image);
    assert!(strip(&folder, "").status().unwrap().success());
    folder.files()
}

#[test]
fn a_full_disk_changes_nothing() {
    let image = large_sample();
    // In blocks of 512 bytes: too few for anything, for the end of the PDB, and for the image alone.
    for (blocks, file) in [(1, "app.pdb"), (100, "app.pdb"), (4000, "app.exe")] {
        let folder = Folder::with(&image);
        let output =
            strip(&folder, &format!("trap '' XFSZ; ulimit -f {blocks};")).stderr(Stdio::piped()).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && complaint.contains(&format!("{file} cannot be written")),
            "{complaint}"
        );
        assert!(folder.files() == [("app.exe".to_owned(), image.clone())]);
    }
}

#[test]
fn a_kill_leaves_each_file_old_or_whole() {
    let image = large_sample();
    let done = finished(&image);
    for step in 0..60 {
        let folder = Folder::with(&image);
        let mut child = strip(&folder, "").spawn().unwrap();
        std::thread::sleep(Duration::from_micros(500 * step));
        child.kill().and_then(|()| child.wait()).unwrap();
        let mut files = folder.files();
        files.retain(|(name, _)| !name.starts_with(".dbgforge-"));
        let old = ("app.exe".to_owned(), image.clone());
        assert!(files == done || files == [old.clone()] || files == [old, done[1].clone()], "step {step}");
        assert!(strip(&folder, "").status().unwrap().success() && folder.files().ends_with(&done), "step {step}");
    }
}

#[test]
fn ctrl_c_and_sigterm_leave_no_temporary_file() {
    use std::os::unix::process::ExitStatusExt;
    let image = large_sample();
    let done = finished(&image);
    let mut interrupted = 0;
    for (step, signal) in (0..60).zip([2, 15].into_iter().cycle()) {
        let folder = Folder::with(&image);
        let mut child = strip(&folder, "").spawn().unwrap();
        std::thread::sleep(Duration::from_micros(500 * step));
        Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id())).status().unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(signal), "step {step}: {status}");
        interrupted += usize::from(!status.success());
        let files = folder.files();
        let old = ("app.exe".to_owned(), image.clone());
        assert!(files == done || files == [old.clone()] || files == [old, done[1].clone()], "step {step}");
    }
    assert!(interrupted > 0);
}

#[test]
fn a_signal_that_the_shell_ignores_stays_ignored() {
    let folder = Folder::with(&large_sample());
    let mut command = strip(&folder, "trap '' INT; echo;");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    while child.try_wait().unwrap().is_none() {
        Command::new("sh").arg("-c").arg(format!("kill -2 {}", child.id())).status().unwrap();
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn runs_at_once_agree() {
    let image = large_sample();
    let done = finished(&image);
    for step in 0..20 {
        let folder = Folder::with(&image);
        let start = |_| {
            std::thread::sleep(Duration::from_micros(700 * step));
            strip(&folder, "").spawn().unwrap()
        };
        assert!([(); 3].map(start).iter_mut().all(|child| child.wait().unwrap().success()));
        assert!(folder.files() == done, "step {step}");
    }
}

#[test]
fn a_link_during_the_run_is_not_undone() {
    let folder = Folder::with(&sample());
    let relinked = [sample(), vec![1; 999]].concat();
    folder.write("new.exe", &relinked);
    let from = folder.path("new.exe");
    let to = folder.path("app.exe");
    let mut options = dbgforge::PdbOptions::default();
    options.strip = true;
    options.progress = Some(dbgforge::Progress::new(move |_| drop(std::fs::rename(&from, &to))));
    dbgforge::write_pdb(folder.path("app.exe"), &options).unwrap();
    assert!(folder.files() == finished(&relinked));
}
