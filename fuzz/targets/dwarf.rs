//! An image and its PDB, converted to DWARF.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    dbgforge_fuzz::with_two_files(data, b"Microsoft C/C++ MSF", "input.pdb", |path| {
        let mut options = dbgforge::DwarfOptions::default();
        options.debug_file = Some(path.with_extension("pdb"));
        options.output = Some(path.with_extension("debug"));
        options.image_out = data.len().is_multiple_of(2).then(|| path.with_extension("exe"));
        options.verify = data.len().is_multiple_of(3);
        let _ = dbgforge::write_dwarf(path, &options);
    });
});
