//! ELF, Mach-O, COFF and WebAssembly files, archives and universal binaries.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if !matches!(data, [b'M' | b'{', ..]) {
        dbgforge_fuzz::with_file(data, dbgforge_fuzz::read);
    }
});
