//! PTX, cubins, AMDGPU objects, their containers and SPIR-V: read, viewed where no other program is needed, and PTX emitted into.
#![no_main]

use dbgforge::codegen::emit;
use dbgforge::{DebugInfo, DumpOptions, Format, GpuCode};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    dbgforge_fuzz::with_file(data, |path| {
        dbgforge_fuzz::read(path);
        GpuCode::list(path).iter().flatten().take(4).for_each(|code| drop(code.bytes()));
        let Ok(info) = DebugInfo::open(path, &Default::default()) else { return };
        let mut dump = DumpOptions::default();
        let model = path.with_extension("json");
        dump.json = true;
        if matches!(info.format(), Format::Ptx | Format::SpirV) && info.dump_to_file(&dump, &model).is_ok() {
            drop(info.view(&Default::default(), std::io::sink()));
            drop(info);
            let code = data.windows(8).position(|word| word == b".section").unwrap_or(data.len());
            dbgforge_fuzz::with_file(&data[..code], |path| drop(emit(&model, path, path, &Default::default())));
        }
    });
});
