//! `dbgforge shader`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use crate::cli::terminal::{complain, output_failure, print_details, print_failure, print_warnings};
use crate::cli::view::{print_sources, wants_color};
use crate::shader::{self, Compiled, Failure, IR, OBJECT, OPTIMISED_IR, SPIRV};
use crate::support::staging::{Staged, commit_all};
use crate::{DebugInfo, Error, Result, ViewOptions};

const EXAMPLES: &str = "\
The code is LLVM's for a default resource layout. It is made for reading, and not for loading into a driver.

Examples:
  dbgforge shader lit.frag                         source and instructions, interleaved
  dbgforge shader lit.frag --html lit.html         side by side, in one page
  dbgforge shader lit.spv --gpu gfx906 -o lit.o    an object with DWARF and the source text";

/// Compile a shader to AMD machine code, with its source lines
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A vertex, fragment or compute shader: SPIR-V; the GLSL of Vulkan, OpenGL, OpenGL ES or Shadertoy; or HLSL if its name ends in .hlsl
    shader: PathBuf,
    /// Write the object here, and show no view
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the view here, as one self-contained page
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Keep the SPIR-V, the IR and the object in this folder
    #[arg(long, value_name = "DIR")]
    keep_stages: Option<PathBuf>,
    #[command(flatten)]
    options: shader::Options,
}

pub fn run(Arguments { shader, output, html, keep_stages, options }: Arguments) -> Result<ExitCode> {
    let temporary = tempfile::tempdir().map_err(|error| Error::writing(&std::env::temp_dir(), error))?;
    let folder = temporary.path();
    let mut inputs = Vec::new();
    let compiled = shader::compile(&shader, folder, &options, &mut inputs);
    let mut outputs = keep_stages.map_or(Ok(Vec::new()), |kept| stage_reached(folder, &kept))?;
    let Compiled { warning, resources } = match compiled {
        Ok(compiled) => compiled,
        Err(Failure { message, advice }) => {
            let mut lines = message.lines().map(str::trim_end).filter(|line| !line.is_empty());
            print_failure(lines.next().unwrap_or_default(), advice);
            print_details(&Vec::from_iter(lines), "");
            // After a failure the stages help most.
            commit_all(outputs, &inputs)?;
            return Ok(ExitCode::from(super::FAILURE));
        }
    };
    if let Some(warning) = warning {
        complain(format_args!("warning: {}: {warning}", shader.display()));
    }
    let summary = resources.map(|resources| resources.to_string());
    let object = folder.join(OBJECT);
    outputs.extend(output.as_deref().map(|output| Staged::copy_of(output, &object)).transpose()?);
    if output.is_some() && html.is_none() {
        commit_all(outputs, &inputs)?;
        let printed = summary.map_or(Ok(()), |summary| writeln!(io::stdout(), "{summary}"));
        return Ok(printed.map_or_else(|error| output_failure(&error), |()| ExitCode::SUCCESS));
    }
    let info = DebugInfo::open(&object, &Default::default())?;
    let report = match html {
        Some(page) => {
            let (page, report) = info.stage_view(
                &shader,
                &ViewOptions { html: true, summary, ..Default::default() },
                &page,
                &mut inputs,
            )?;
            outputs.push(page);
            commit_all(outputs, &inputs)?;
            report
        }
        None => {
            commit_all(outputs, &inputs)?;
            info.view(&ViewOptions { color: wants_color(), summary, ..Default::default() }, io::stdout().lock())?
        }
    };
    print_warnings(shader.display(), &report);
    print_sources(&report);
    Ok(ExitCode::SUCCESS)
}

/// The stages that the compilation has left in `folder`.
fn stage_reached(folder: &Path, kept: &Path) -> Result<Vec<Staged>> {
    fs::create_dir_all(kept).map_err(|error| Error::writing(kept, error))?;
    let reached = [SPIRV, IR, OPTIMISED_IR, OBJECT].into_iter().filter(|name| folder.join(name).exists());
    reached.map(|name| Staged::copy_of(&kept.join(name), &folder.join(name))).collect()
}
