//! Runs a program in this process, where debuggers can see it.

// A JIT calls code that it has only the address of.
#![allow(unsafe_code)]

use std::process::ExitCode;

use crate::Result;

fn call_main(source: &str, address: Option<u64>) -> Result<ExitCode> {
    let address = address.ok_or_else(|| format!("{source}: there is no function main"))?;
    // SAFETY: `lower` accepts `main` only with this signature.
    let status = unsafe { std::mem::transmute::<u64, extern "C" fn() -> i32>(address) }();
    Ok(ExitCode::from(status as u8))
}

/// Windows' debuggers read only PDBs, so the code runs from a DLL.
#[cfg(windows)]
pub fn on_windows(source: &str) -> Result<ExitCode> {
    let image = dbgforge::codegen::jit::LoadedImage::new(&crate::compile_for_dll(source)?, "program", |_| None)?;
    call_main(source, image.address_of("main"))
}

#[cfg(target_os = "linux")]
pub fn on_linux(source: &str, is_profiled: bool) -> Result<ExitCode> {
    use cranelift_jit::{JITBuilder, JITModule};
    use cranelift_module::{FuncOrDataId, Module, default_libcall_names};
    use dbgforge::codegen::jit::{PerfDump, Registration};
    use dbgforge::codegen::{Architecture, Platform};

    let target = crate::target(Platform::SystemV, false)?;
    let mut module = JITModule::new(JITBuilder::with_isa(target, default_libcall_names()));
    let model = crate::compile(source, Platform::SystemV, &mut module)?;
    module.finalize_definitions()?;
    let find = |name: &str| match module.get_name(name)? {
        FuncOrDataId::Func(id) => Some(module.get_finalized_function(id)),
        FuncOrDataId::Data(id) => Some(module.get_finalized_data(id).0),
    };
    let address_of = |name: &str| find(name).map(|start| start as u64);
    let _registration = Registration::new(&model, address_of)?;
    if is_profiled {
        // SAFETY: the module keeps each function's bytes where they are until it is freed, which it never is.
        let code_of = |name: &str, size| find(name).map(|code| unsafe { std::slice::from_raw_parts(code, size) });
        PerfDump::create(".", Architecture::X64)?.record(&model, code_of)?;
    }
    call_main(source, address_of("main"))
}
