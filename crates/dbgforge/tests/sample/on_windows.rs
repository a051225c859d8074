//! What only Windows has: drives, letter case that does not count, long paths, and files that cannot be replaced.
#![cfg(windows)]

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;

use crate::command::{assert_refused, run};
use crate::{Folder, sample};

#[test]
fn a_locked_image_is_named_and_stays() {
    const FILE_SHARE_READ: u32 = 1;
    let folder = Folder::with(&sample());
    let lock = |name| File::options().read(true).share_mode(FILE_SHARE_READ).open(folder.path(name)).unwrap();
    let running = lock("app.exe");
    let (status, _, errors) = run(&folder, "pdb app.exe --strip");
    assert!(status == 2 && errors.contains("app.exe cannot be written") && errors.contains("Close"), "{errors}");
    assert!(folder.read("app.exe") == sample());
    drop(running);

    let _debugger = lock("app.pdb");
    assert_refused(&folder, "pdb app.exe --strip --path-map examples=C:\\src", "app.pdb cannot be written");
}

#[test]
fn another_spelling_of_a_path_is_the_same_file() {
    let folder = Folder::with(&sample());
    assert_refused(&folder, "pdb app.exe -o APP.EXE", "cannot also be its PDB");
    assert_refused(&folder, r"pdb app.exe --strip --debug-out .\App.Exe", "cannot also be its debug file");
    assert_eq!(run(&folder, "pdb APP.EXE app.exe --strip").0, 0);
    assert_eq!(Vec::from_iter(folder.files().into_iter().map(|file| file.0)), ["APP.pdb", "app.exe"]);
}

#[test]
fn a_path_may_be_long_or_verbatim() {
    let folder = Folder::with(&sample());
    let deep = "a-long-name-of-a-folder\\".repeat(13);
    std::fs::create_dir_all(folder.path(&deep)).unwrap();
    folder.write(&format!("{deep}deep.dll"), &sample());
    let verbatim = folder.0.path().canonicalize().unwrap();
    let options = format!("--strip --store {deep}store --debug-out {deep}dwarf");
    let (status, summary, errors) = run(&folder, &format!("pdb {} {options}", verbatim.display()));
    assert!(status == 0 && summary.contains("2 converted"), "{summary}{errors}");
    assert!(run(&folder, &format!("lookup {deep}deep.dll 0x140001030")).1.contains("hello.c:20"));
}

#[test]
fn a_pattern_is_expanded_since_the_shell_does_not() {
    let folder = Folder::with(&sample());
    folder.write("other.exe", &sample());
    assert_eq!(run(&folder, "pdb *.exe").0, 0);
    assert!(folder.path("app.pdb").exists() && folder.path("other.pdb").exists());
}
