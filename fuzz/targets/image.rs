//! PE images and their DWARF: converted, edited and read.
#![no_main]

use dbgforge_fuzz::{read, with_file};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.starts_with(b"MZ") {
        with_file(data, |path| {
            read(path);
            let mut options = dbgforge::PdbOptions::default();
            options.strip = data.len().is_multiple_of(2);
            options.verify = data.len().is_multiple_of(3);
            let _ = dbgforge::write_pdb(path, &options).map(|outcome| std::fs::remove_file(outcome.pdb()));
        });
    }
});
