//! A compiler for a small language, on Cranelift. `describe.rs` has all that concerns debug information,
//! and `docs/generators.md` walks through it.

mod describe;
mod lower;
mod tokens;

use std::path::Path;
use std::process::ExitCode;

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncOrDataId, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use dbgforge::codegen::jit::Registration;
use dbgforge::codegen::{Architecture, Model, Platform, WriteOptions};

use crate::describe::Describer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
toy linux|windows|macos SOURCE OBJECT   compile for x64
toy jit SOURCE                          run it, known to gdb and lldb
toy perf SOURCE                         run it, and write a jitdump for perf";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["linux", source, object] => write_object(Platform::SystemV, source, object),
        ["windows", source, object] => write_object(Platform::Windows, source, object),
        ["macos", source, object] => write_object(Platform::Apple, source, object),
        [mode @ ("jit" | "perf"), source] => run(source, mode == "perf"),
        _ => Err(USAGE.into()),
    };
    result.unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::from(2)
    })
}

fn target(platform: Platform, is_for_linker: bool) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.enable("preserve_frame_pointers")?;
    flags.set("is_pic", if is_for_linker && platform != Platform::Windows { "true" } else { "false" })?;
    let triple = match platform {
        Platform::Windows => "x86_64-pc-windows-gnu",
        Platform::Apple => "x86_64-apple-macosx11.0",
        _ => "x86_64-unknown-linux-gnu",
    };
    Ok(isa::lookup_by_name(triple)?.finish(settings::Flags::new(flags))?)
}

/// The same for every target: the code goes into `module`, and its description into the result.
fn compile(source: &str, platform: Platform, module: &mut dyn Module) -> Result<Model> {
    let text = std::fs::read_to_string(source).map_err(|error| format!("{source}: {error}"))?;
    let mut describer = Describer::new(source, &std::env::current_dir()?.to_string_lossy(), platform);
    lower::program(&text, module, |function, code, isa| describer.function(function, code, isa))
        .map_err(|error| format!("{source}:{error}"))?;
    Ok(describer.finish()?)
}

fn write_object(platform: Platform, source: &str, path: &str) -> Result<ExitCode> {
    let mut module = ObjectModule::new(ObjectBuilder::new(target(platform, true)?, source, default_libcall_names())?);
    let model = compile(source, platform, &mut module)?;
    let object = model.attach(&module.finish().emit()?, &WriteOptions::default())?.object;
    std::fs::write(path, object).map_err(|error| format!("{path}: {error}"))?;
    Ok(ExitCode::SUCCESS)
}

#[allow(unsafe_code)]
fn run(source: &str, is_profiled: bool) -> Result<ExitCode> {
    if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
        return Err("only Linux on x64 runs a program in memory".into());
    }
    let mut module = JITModule::new(JITBuilder::with_isa(target(Platform::SystemV, false)?, default_libcall_names()));
    let model = compile(source, Platform::SystemV, &mut module)?;
    module.finalize_definitions()?;
    let function = |name: &str| match module.get_name(name)? {
        FuncOrDataId::Func(id) => Some(id),
        FuncOrDataId::Data(_) => None,
    };
    let code_of = |name: &str| function(name).map(|id| module.get_finalized_function(id));
    let registration = Registration::new(&model, |name| code_of(name).map(|code| code as u64))?;
    #[cfg(target_os = "linux")]
    if is_profiled {
        let mut dump = dbgforge::codegen::jit::PerfDump::create(Path::new("."), Architecture::X64)?;
        // SAFETY: the module keeps each function's bytes where they are until it is freed, which it never is.
        dump.record(&model, |name, size| code_of(name).map(|code| unsafe { std::slice::from_raw_parts(code, size) }))?;
    }
    let main = code_of("main").ok_or_else(|| format!("{source}: there is no function main"))?;
    // SAFETY: `lower` accepts `main` only with this signature.
    let status = unsafe { std::mem::transmute::<*const u8, extern "C" fn() -> i32>(main) }();
    drop(registration);
    Ok(ExitCode::from(status as u8))
}
