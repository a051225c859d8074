//! Tests on the sample program, which need only Rust. The `pdb2` crate is the independent reader.

mod builder;
mod command;
mod contents;
mod damage;
mod imports;
mod inspect;
mod interruptions;
#[path = "../support/mutation.rs"]
mod mutation;
mod on_windows;
mod reading;
mod vocabulary;

use std::fs;
use std::path::{Path, PathBuf};

fn sample() -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/hello.exe")).unwrap()
}

/// A temporary folder that holds `app.exe`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(image: &[u8]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("app.exe", image);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: &[u8]) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Every file's name and contents, sorted.
    fn files(&self) -> Vec<(String, Vec<u8>)> {
        let names = fs::read_dir(self.0.path()).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut files: Vec<_> = names.map(|name| (name.clone(), self.read(&name))).collect();
        files.sort();
        files
    }
}

fn word(image: &[u8], at: usize) -> usize {
    u32::from_le_bytes(image[at..at + 4].try_into().unwrap()) as usize
}

/// The offset of an entry in an x64 image's list of directories.
fn directory_entry(image: &[u8], number: usize) -> usize {
    word(image, 60) + 24 + 112 + 8 * number
}

/// Where a section's contents lie in the file.
fn section(image: &[u8], name: &str) -> std::ops::Range<usize> {
    let header = word(image, 60) + 4;
    let strings = word(image, header + 8) + 18 * word(image, header + 12);
    let has_name = |&entry: &usize| {
        let short = std::str::from_utf8(&image[entry..entry + 8]).unwrap().trim_end_matches('\0');
        let long = short.strip_prefix('/').map(|offset| &image[strings + offset.parse::<usize>().unwrap()..]);
        long.map_or(short == name, |long| long.starts_with(format!("{name}\0").as_bytes()))
    };
    let entry = (directory_entry(image, 16)..).step_by(40).find(has_name).unwrap();
    word(image, entry + 20)..word(image, entry + 20) + word(image, entry + 8)
}
