//! A program and the file that has the rest of its DWARF: a package, a supplementary file or an object of a debug map.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(magic) = data.get(..4) {
        dbgforge_fuzz::with_two_files(data, magic, "input.dwp", dbgforge_fuzz::read);
    }
});
