//! A minidump, and an image that it may be of.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    dbgforge_fuzz::with_two_files(data, b"MZ\x90\0", "app.exe", |path| {
        let mut options = dbgforge::CrashOptions::default();
        options.all_threads = true;
        let _ = dbgforge::read_crash(path, &options);
    });
});
