//! ELF, Mach-O and COFF files, with DWARF or CodeView.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if !matches!(data, [b'M' | b'{', ..]) {
        dbgforge_fuzz::with_file(data, dbgforge_fuzz::read);
    }
});
