//! Seeded damage: the job ends in a readable PDB or in an error that changed nothing.

use std::io::Cursor;

use dbgforge::{ErrorKind, PdbOptions, write_pdb};
use pdb2::{FallibleIterator, PDB};

use crate::mutation::{damaged, reading_survives, seeds};
use crate::{Folder, sample, section};

fn read_all(pdb: Vec<u8>) -> pdb2::Result<()> {
    let mut pdb = PDB::open(Cursor::new(pdb))?;
    pdb.type_information()?.iter().count()?;
    pdb.global_symbols()?.iter().count()?;
    let debug = pdb.debug_information()?;
    debug
        .modules()?
        .for_each(|module| pdb.module_info(&module)?.map_or(Ok(0), |module| module.symbols()?.count()).map(drop))
}

fn survives(image: &[u8], strip: bool) -> bool {
    let folder = Folder::with(image);
    let mut options = PdbOptions::default();
    options.strip = strip;
    match write_pdb(folder.path("app.exe"), &options) {
        Ok(_) => read_all(folder.read("app.pdb")).map(|()| true).unwrap(),
        Err(error) => {
            assert!(error.to_string().contains("app.exe"));
            assert!(folder.files() == [("app.exe".to_owned(), image.to_vec())]);
            false
        }
    }
}

/// Another image: `DBGFORGE_IMAGE=app.exe`.
#[test]
fn random_bytes() {
    let sound = std::env::var("DBGFORGE_IMAGE").map_or_else(|_| sample(), |path| std::fs::read(path).unwrap());
    let seeds = seeds(3000).end;
    let names = [
        ".debug_info",
        ".debug_info",
        ".debug_abbrev",
        ".debug_line",
        ".debug_loclists",
        ".debug_rnglists",
        ".debug_frame",
    ];
    let targets: Vec<_> =
        names.into_iter().map(|name| section(&sound, name)).chain([0..1024, 0..sound.len()]).collect();
    let converts = |&seed: &u64| {
        let image = damaged(&sound, &targets, seed);
        std::panic::catch_unwind(|| survives(&image, seed % 2 == 0)).unwrap_or_else(|_| panic!("seed {seed}"))
    };
    let converted = (0..seeds).filter(converts).count() as u64;
    assert!(converted > seeds / 4 && converted < seeds, "{converted} of {seeds} were converted");
}

#[test]
fn random_bytes_in_what_is_read() {
    let folder = Folder::with(&sample());
    write_pdb(folder.path("app.exe"), &PdbOptions::default()).unwrap();
    folder.write("lone.pdb", &folder.read("app.pdb"));
    folder.write("model.json", crate::reading::VERSION_1.as_bytes());
    ["app.exe", "lone.pdb", "model.json"].into_iter().for_each(|name| reading_survives(&folder.path(name), 1000));
}

#[test]
fn every_cut_is_refused() {
    let image = sample();
    (0..image.len() - 600).step_by(37).for_each(|length| assert!(!survives(&image[..length], true), "cut at {length}"));
}

#[test]
fn damage_is_located() {
    let mut image = sample();
    let first_child = section(&image, ".debug_info").start + 12;
    image[first_child] = 0x7f;
    let folder = Folder::with(&image);
    let error = write_pdb(folder.path("app.exe"), &PdbOptions::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Malformed);
    assert!(error.to_string().ends_with(".debug_info+0xc: unknown abbreviation 127"), "{error}");
}

/// The command itself, on damaged and cut copies, in 4 GB of address space and with 5 s of processor time for each.
#[cfg(unix)]
#[test]
fn damage_ends_quickly_in_little_memory() {
    let sound = std::env::var("DBGFORGE_IMAGE").map_or_else(|_| sample(), |path| std::fs::read(path).unwrap());
    let targets = [0..1024, section(&sound, ".debug_info"), section(&sound, ".debug_abbrev"), 0..sound.len()];
    for seed in seeds(2000) {
        let mut image = damaged(&sound, &targets, !seed);
        image.truncate(if seed % 4 == 0 { fastrand::Rng::with_seed(seed).usize(..sound.len()) } else { sound.len() });
        let folder = Folder::with(&image);
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            "ulimit -v 4000000; ulimit -t 5; exec \"$0\" pdb app.exe -j 2",
            env!("CARGO_BIN_EXE_dbgforge"),
        ]);
        let output = shell.current_dir(folder.path("")).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        let is_clear = output.status.code() == Some(2) && complaint.starts_with("error: app.exe ");
        assert!(output.status.success() || is_clear, "seed {seed}: {}: {complaint}", output.status);
    }
}

#[test]
fn stripping_takes_nothing_from_a_section_that_stays() {
    let mut image = sample();
    let size_of_code = crate::directory_entry(&image, 16) + 16;
    let longer = section(&image, ".debug_info").end - section(&image, ".text").start;
    image[size_of_code..][..4].copy_from_slice(&(longer as u32).to_le_bytes());
    assert!(!survives(&image, true));
}
