//! The command: its files, messages and exit status.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Folder, directory_entry, sample, section};

/// The exit status, and what was printed on standard output and on standard error.
pub fn run(folder: &Folder, arguments: &str) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_dbgforge"))
        .args(arguments.split(' '))
        .current_dir(folder.0.path())
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn names(folder: &Folder) -> String {
    folder.files().into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}

fn holds(file: &[u8], text: &str) -> bool {
    file.windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[track_caller]
pub fn assert_refused(folder: &Folder, arguments: &str, complaint: &str) {
    let before = folder.files();
    let (status, _, errors) = run(folder, arguments);
    assert!(status == 2 && errors.contains(complaint), "{arguments}: {status} {errors}");
    assert!(folder.files() == before, "{arguments} changed the folder");
}

#[test]
fn summary_json_and_quiet() {
    let folder = Folder::with(&sample());
    let (status, summary, errors) = run(&folder, "pdb app.exe");
    assert_eq!((status, errors.as_str()), (0, ""));
    assert!(summary.starts_with("app.pdb: 2 functions, 1 inline site, 6 types, 8 variables, "), "{summary}");
    assert_eq!(run(&folder, "pdb --quiet app.exe"), (0, String::new(), String::new()));

    let (status, report, _) = run(&folder, "pdb --json app.exe missing.exe");
    let images = &serde_json::from_str::<Value>(&report).unwrap()["images"];
    assert_eq!((status, &images[0]["functions"], &images[0]["pdb"]), (2, &json!(2), &json!("app.pdb")));
    assert_eq!((&images[0]["status"], &images[1]["status"]), (&json!("converted"), &json!("failed")));
}

#[test]
fn where_the_outputs_go() {
    // The arguments, the files afterwards, and the image with the name that it records.
    let cases = [
        ("pdb app.exe", "app.exe app.pdb", Some(("app.exe", "app.pdb\0"))),
        ("pdb app.exe -o ./other.pdb", "app.exe other.pdb", Some(("app.exe", "\0other.pdb\0"))),
        (r"pdb app.exe --pdb-name C:\x\y.pdb", "app.exe app.pdb", Some(("app.exe", r"C:\x\y.pdb"))),
        ("pdb app.exe --image-out new.dll", "app.exe new.dll new.pdb", Some(("new.dll", "new.pdb\0"))),
        ("pdb app.exe --keep-image", "app.exe app.pdb", None),
        ("pdb app.exe --strip --debug-out app.debug", "app.debug app.exe app.pdb", Some(("app.exe", "app.debug\0"))),
    ];
    for (arguments, files, named) in cases {
        let folder = Folder::with(&sample());
        assert_eq!(run(&folder, arguments).0, 0);
        assert_eq!(names(&folder), files);
        assert_eq!(folder.read("app.exe") == sample(), named.is_none_or(|(image, _)| image != "app.exe"));
        assert!(named.is_none_or(|(image, name)| holds(&folder.read(image), name)), "{arguments}");
    }
}

#[test]
fn running_again_is_harmless() {
    for first in ["pdb app.exe", "pdb app.exe --strip"] {
        let folder = Folder::with(&sample());
        run(&folder, first);
        let converted = folder.files();
        assert_eq!(run(&folder, first).0, 0);
        assert!(folder.files() == converted, "{first}");
    }
    let folder = Folder::with(&sample());
    run(&folder, "pdb app.exe --strip");
    let converted = folder.files();
    for again in
        ["pdb app.exe", "pdb app.exe --publics-only", "pdb app.exe --strip --debug-out app.debug", "cv2pdb app.exe"]
    {
        assert_eq!(run(&folder, again).0, 0);
        assert!(folder.files() == converted, "{again}");
    }
    assert_refused(&folder, "pdb app.exe -o other.pdb", "It already names app.pdb");
}

#[test]
fn an_overlay_survives() {
    let overlay = b"an installer's payload";
    for arguments in ["pdb app.exe", "pdb app.exe --strip", "pdb app.exe --strip --debug-out app.debug"] {
        let folder = Folder::with(&[&sample()[..], overlay].concat());
        assert_eq!(run(&folder, arguments).0, 0);
        assert_eq!(folder.read("app.exe")[sample().len()..], *overlay, "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn permissions_and_links_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::with(&sample());
    std::fs::set_permissions(folder.path("app.exe"), std::fs::Permissions::from_mode(0o550)).unwrap();
    symlink("app.exe", folder.path("link.exe")).unwrap();
    assert_eq!(run(&folder, "pdb link.exe").0, 0);
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    folder.write("ordinary", b"");
    assert_eq!((mode("app.exe"), mode("app.pdb")), (0o550, mode("ordinary")));
    assert!(folder.path("link.exe").is_symlink() && holds(&folder.read("app.exe"), "app.pdb"));
    std::fs::set_permissions(folder.path("ordinary"), std::fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!((run(&folder, "dump app.exe -o ordinary").0, mode("ordinary")), (0, 0o600));
}

#[cfg(unix)]
#[test]
fn the_pdb_goes_beside_the_image_that_a_link_leads_to() {
    let real = Folder::with(&sample());
    let links = Folder(tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(real.path("app.exe"), links.path("link.exe")).unwrap();
    for _ in 0..2 {
        assert_eq!(run(&links, "pdb --strip link.exe").0, 0);
        assert_eq!((names(&real), names(&links)), ("app.exe app.pdb".into(), "link.exe".into()));
    }
    assert!(run(&links, "lookup link.exe 0x140001030").1.contains("hello.c:20"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_that_cannot_be_written_is_a_failure() {
    let folder = Folder::with(&sample());
    for arguments in ["pdb app.exe", "pdb --json app.exe", "check app.exe", "lookup app.exe 0x140001030"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dbgforge"));
        command.args(arguments.split(' ')).current_dir(folder.0.path());
        let output = command.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert!(holds(&output.stderr, "standard output cannot be written"), "{arguments}");
    }
}

#[test]
fn a_signed_image_is_not_edited() {
    let mut image = sample();
    let entry = directory_entry(&image, 4);
    let length = image.len() as u32;
    image[entry..entry + 8].copy_from_slice(&[length.to_le_bytes(), 8u32.to_le_bytes()].concat());
    image.extend([8, 0, 0, 0, 0, 2, 2, 0]);
    let folder = Folder::with(&image);
    assert_refused(&folder, "pdb app.exe", "app.exe is signed");
    assert_refused(&folder, "pdb app.exe --image-out new.exe", "--keep-image");
    assert_eq!(run(&folder, "pdb app.exe --keep-image").0, 0);
}

#[test]
fn bad_input_changes_nothing() {
    let image = sample();
    let folder = Folder::with(&image);
    folder.write("notes.txt", b"not an image");
    folder.write("empty.exe", b"");
    folder.write("cut.exe", &image[..section(&image, ".debug_info").start + 10]);
    let mut renamed = image.clone();
    let name = image.windows(12).position(|bytes| bytes == b".debug_info\0").unwrap();
    renamed[name + 1] = b'x';
    folder.write("bare.exe", &renamed);
    let cases = [
        ("pdb notes.txt", "notes.txt is not a Windows image"),
        ("pdb empty.exe", "it is empty"),
        ("pdb cut.exe", "cut.exe is cut short: section"),
        ("pdb bare.exe", "bare.exe has no DWARF"),
        ("pdb absent.exe", "absent.exe cannot be read"),
        ("pdb . -o app.pdb", "--output takes one image, and a folder was given"),
        ("pdb app.exe --strip -o nowhere/app.pdb", "nowhere/app.pdb cannot be written"),
        ("pdb app.exe --image-out nowhere/app.exe -o app.pdb", "nowhere/app.exe cannot be written"),
        ("pdb app.exe -o app.exe", "cannot also be its PDB"),
        ("pdb app.exe --strip --debug-out ./app.exe", "cannot also be its debug file"),
        ("pdb app.exe bare.exe -o app.pdb", "--output takes one image"),
        ("pdb app.exe --natvis notes.txt", "notes.txt is not a natvis file"),
        ("pdb app.exe --source-link notes.txt", "at line 1 column 2"),
        ("pdb app.exe --path-map nothing", "expected FROM=TO"),
        ("pdb app.exe --publics-only --strip", "stripped without being converted"),
        ("pdb app.exe --keep-image --strip", "cannot be used with"),
        ("pdb \u{1b}[2J.exe", r"\u{1b}[2J.exe cannot be read"),
    ];
    cases.into_iter().for_each(|(arguments, complaint)| assert_refused(&folder, arguments, complaint));
}

#[test]
fn old_codeview_is_named_as_not_handled() {
    let folder = Folder::with(&sample());
    run(&folder, "pdb app.exe --strip");
    let mut image = folder.read("app.exe");
    let record = image.windows(4).position(|bytes| bytes == b"RSDS").unwrap();
    image[record..record + 4].copy_from_slice(b"NB09");
    folder.write("app.exe", &image);
    let (status, _, errors) = run(&folder, "cv2pdb app.exe");
    assert!(status == 1 && errors.contains("Digital Mars or Delphi"), "{errors}");
}

#[test]
fn one_failure_does_not_stop_the_rest_and_rivals_are_refused() {
    let folder = Folder::with(&sample());
    ["a.dll", "A.drv"].into_iter().for_each(|name| folder.write(name, &sample()));
    let (status, _, errors) = run(&folder, "pdb missing.exe a.dll A.drv app.exe ./app.exe");
    assert!(status == 2 && errors.contains("a.dll and A.drv would both write a.pdb"), "{errors}");
    assert_eq!(names(&folder), "A.drv a.dll app.exe app.pdb");
}

#[test]
fn only_this_image_s_pdb_is_replaced() {
    let folder = Folder::with(&sample());
    folder.write("app.dll", &[&sample()[..], b"another build"].concat());
    folder.write("notes.txt", b"the user's");
    run(&folder, "pdb --strip app.dll");
    assert_refused(&folder, "pdb app.exe", "app.pdb is the PDB of app.dll");
    assert_refused(&folder, "pdb app.exe -o notes.txt", "notes.txt exists and is not a PDB");
    folder.write("managed.pdb", b"BSJB");
    assert_refused(&folder, "pdb app.exe -o managed.pdb", "managed.pdb exists and is not a PDB of native code");
    assert!(run(&folder, "pdb app.dll --path-map a=b").2.contains("no path map"));

    let earlier = folder.read("app.pdb");
    folder.write("app.dll", &sample());
    assert_eq!(run(&folder, "pdb app.dll").0, 0);
    assert!(folder.read("app.pdb") != earlier);
}

#[test]
fn a_debug_file_with_other_code_is_refused() {
    let mut other = sample();
    let code = section(&other, ".text").start;
    other[code] ^= 1;
    let folder = Folder::with(&sample());
    folder.write("other.debug", &other);
    assert_refused(&folder, "pdb app.exe --debug-file other.debug", "section .text has other code");
}

#[test]
fn phases_add_up_in_wall_and_processor_time() {
    let (_, _, times) = run(&Folder::with(&sample()), "pdb app.exe --time");
    let numbers = |line: &str| Vec::from_iter(line.split_whitespace().filter_map(|word| word.parse::<f64>().ok()));
    let mut rows: Vec<_> = times.lines().map(numbers).collect();
    let total = rows.pop().unwrap();
    assert!(times.contains("ms of processor  scan\n") && times.ends_with("app.exe\n"), "{times}");
    for column in [0, 1] {
        assert!((rows.iter().map(|row| row[column]).sum::<f64>() - total[column]).abs() < 0.6, "{times}");
    }
}

#[test]
fn the_report_is_short_unless_it_is_verbose() {
    let folder = Folder::with(&sample());
    assert_eq!(run(&folder, "pdb app.exe").1.lines().count(), 1);
    assert!(run(&folder, "pdb app.exe --verbose").1.contains("  left out locations that compute the value: 2\n"));
}

#[test]
fn a_folder_gets_one_summary() {
    let folder = Folder::with(&sample());
    folder.write("app.dll", &[&sample()[..], b"another build"].concat());
    folder.write("notes.txt", b"MZ");
    assert_eq!(run(&folder, "pdb . --strip --debug-out .").1, ".: 2 converted\n");
    assert_eq!(names(&folder), "app.dll app.dll.debug app.dll.pdb app.exe app.exe.debug app.exe.pdb notes.txt");
    assert_refused(&Folder(tempfile::tempdir().unwrap()), "pdb .", "holds no Windows image");
}
