//! A compiler for a small language, on Cranelift. `describe.rs` has all that concerns debug information,
//! and `docs/generators.md` walks through it.

mod describe;
mod lower;
mod parts;
#[cfg(all(target_arch = "x86_64", any(windows, target_os = "linux")))]
mod run;
mod tokens;
mod types;

use std::path::Path;
use std::process::ExitCode;

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::{Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use dbgforge::codegen::{Model, Platform, WriteOptions};

use crate::describe::Describer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
toy linux|windows|macos SOURCE OBJECT   compile for x64
toy dll SOURCE DLL                      make a DLL and its PDB, with no linker
toy jit SOURCE                          run it, known to gdb and lldb, or on Windows to WinDbg
toy perf SOURCE                         run it, and write a jitdump for perf";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["linux", source, object] => write_object(Platform::SystemV, source, object),
        ["windows", source, object] => write_object(Platform::Windows, source, object),
        ["macos", source, object] => write_object(Platform::Apple, source, object),
        ["dll", source, dll] => write_dll(source, dll.as_ref()),
        #[cfg(all(target_arch = "x86_64", windows))]
        ["jit", source] => run::on_windows(source),
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        [mode @ ("jit" | "perf"), source] => run::on_linux(source, mode == "perf"),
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
    lower::program(&text, module, |compiled| describer.function(compiled))
        .map_err(|error| format!("{source}:{error}"))?;
    Ok(describer.finish()?)
}

fn write_object(platform: Platform, source: &str, path: &str) -> Result<ExitCode> {
    let mut module = ObjectModule::new(ObjectBuilder::new(target(platform, true)?, source, default_libcall_names())?);
    let model = compile(source, platform, &mut module)?;
    let attached = model.attach(&module.finish().emit()?, &WriteOptions::default())?;
    write(path.as_ref(), &attached.object)?;
    // Given to the linker's `/natvis`, it lets WinDbg follow references.
    if platform == Platform::Windows {
        write(&Path::new(path).with_extension("natvis"), attached.natvis.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The model has the machine code, so the object is not needed.
fn compile_for_dll(source: &str) -> Result<Model> {
    let builder = ObjectBuilder::new(target(Platform::Windows, false)?, source, default_libcall_names())?;
    compile(source, Platform::Windows, &mut ObjectModule::new(builder))
}

fn write_dll(source: &str, path: &Path) -> Result<ExitCode> {
    let image = compile_for_dll(source)?.image(&path.file_name().unwrap_or_default().to_string_lossy(), |_| None)?;
    write(path, &image.dll)?;
    write(&path.with_extension("pdb"), &image.pdb)?;
    Ok(ExitCode::SUCCESS)
}

fn write(path: &Path, contents: &[u8]) -> Result<()> {
    Ok(std::fs::write(path, contents).map_err(|error| format!("{}: {error}", path.display()))?)
}
