//! COFF objects and archives, repaired.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    dbgforge_fuzz::with_file(data, |path| drop(dbgforge::repair_object(path, path, &Default::default())));
});
