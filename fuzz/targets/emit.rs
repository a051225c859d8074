//! An object's own model, emitted into it once its debug sections have other names; and JSON models, written as sections,
//! as a DLL and as JSON again.
#![no_main]

use dbgforge::codegen::{DebugFormat, Model, WriteOptions};
use dbgforge::{DebugInfo, DumpOptions};
use dbgforge_fuzz::with_file;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut json = Vec::new();
    let mut dump = DumpOptions::default();
    let mut object = data.to_vec();
    dump.json = true;
    with_file(data, |path| drop(DebugInfo::open(path, &Default::default()).map(|info| info.dump(&dump, &mut json))));
    for at in (0..data.len()).filter(|&at| data[at..].starts_with(b"debug")) {
        object[at] = b'b';
    }
    with_file(if data.starts_with(b"{") { data } else { &json }, |path| {
        let Ok(model) = Model::open(path) else { return };
        drop((model.image("a.dll", |name| (name.len() % 2 == 0).then_some(1 << 40)), model.to_json()));
        for format in [DebugFormat::CodeView, DebugFormat::Dwarf4, DebugFormat::Dwarf5] {
            let mut options = WriteOptions::default();
            options.format = Some(format);
            drop((model.write(&options), model.attach(&object, &options)));
        }
    });
});
