//! What code generators get: the builder, `emit`, the C API and the JIT interfaces.

mod c_api;
mod conventions;
mod heap;
mod layout;
mod llvm;
mod machine_code;
mod objects;
mod round_trip;
mod toy;
mod unwinding;
mod windows_jit;

use serde_json::Value;

use crate::support::{Folder, assert_has, assert_lacks};

/// Emits `model` into `plain.o`, as `debug.o`, and returns the report.
fn emit(folder: &Folder, model: &Value, options: &str) -> Value {
    folder.write("model.json", serde_json::to_string_pretty(model).unwrap());
    folder.json(&format!("emit model.json --into plain.o -o debug.o {options}"))
}

fn verify_dwarf(folder: &Folder, file: &str) {
    let verdict = folder.run(&format!("timeout 60 llvm-dwarfdump-22 --verify {file}"));
    assert_has(&verdict, "Verifying unit");
    assert_lacks(&verdict, "warning:");
}
