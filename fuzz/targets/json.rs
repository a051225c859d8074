//! JSON models.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.starts_with(b"{") {
        dbgforge_fuzz::with_file(data, dbgforge_fuzz::read);
    }
});
