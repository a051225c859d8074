//! `dbgforge shader`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use dbgforge::{DebugInfo, ViewOptions};

use crate::cli::compiler::{self, Failure, IR, OBJECT, OPTIMISED_IR, SPIRV, failure};
use crate::cli::terminal::{complain, print_details, print_failure};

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
    /// A vertex, fragment or compute shader: SPIR-V, GLSL, or HLSL if its name ends in .hlsl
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
    options: compiler::Options,
}

pub fn run(arguments: Arguments) -> dbgforge::Result<ExitCode> {
    let folder = match compile(&arguments) {
        Ok(folder) => folder,
        Err(Failure { message, advice }) => {
            let mut lines = message.lines().map(str::trim_end).filter(|line| !line.is_empty());
            print_failure(lines.next().unwrap_or_default(), advice);
            print_details(&Vec::from_iter(lines), "");
            return Ok(ExitCode::from(super::FAILURE));
        }
    };
    if arguments.output.is_some() && arguments.html.is_none() {
        return Ok(ExitCode::SUCCESS);
    }
    super::view::show(
        &DebugInfo::open(folder.path().join(OBJECT), &Default::default())?,
        ViewOptions::default(),
        arguments.html,
    )
}

fn compile(Arguments { shader, output, html, keep_stages, options }: &Arguments) -> Result<tempfile::TempDir, Failure> {
    let named = Vec::from_iter([shader].into_iter().chain(output).chain(html).map(|path| (path, real_path(path))));
    if let Some((_, (path, _))) =
        named.iter().enumerate().find(|(index, it)| named[..*index].iter().any(|other| other.1 == it.1))
    {
        return Err(failure(path.display(), "it is named twice, and would be overwritten"));
    }
    let folder = tempfile::tempdir().map_err(|error| failure(std::env::temp_dir().display(), error))?;
    let compiled = compiler::compile(shader, folder.path(), options);
    let keep =
        |name: &str, to: &Path| replace(&folder.path().join(name), to).map_err(|error| failure(to.display(), error));
    // After a failure too, when they help most.
    if let Some(kept) = keep_stages {
        fs::create_dir_all(kept).map_err(|error| failure(kept.display(), error))?;
        let mut reached =
            [SPIRV, IR, OPTIMISED_IR, OBJECT].into_iter().filter(|name| folder.path().join(name).exists());
        reached.try_for_each(|name| keep(name, &kept.join(name)))?;
    }
    if let Some(warning) = compiled? {
        complain(format_args!("warning: {}: {warning}", shader.display()));
    }
    output.iter().try_for_each(|output| keep(OBJECT, output))?;
    Ok(folder)
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

/// A failure leaves what was there.
fn replace(from: &Path, to: &Path) -> io::Result<()> {
    let to = real_path(to);
    if to.exists() && !to.is_file() {
        return Err(io::Error::other("it exists and is not a regular file"));
    }
    // The error would name the temporary file.
    let staged = tempfile::NamedTempFile::new_in(to.with_file_name("")).map_err(|error| error.kind())?.into_temp_path();
    fs::copy(from, &staged)?;
    Ok(staged.persist(to)?)
}
