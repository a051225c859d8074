//! The shader compiler: GLSL or HLSL, SPIR-V, LLVM IR, an object.

mod arithmetic;
mod atomics;
mod bindings;
mod code;
mod compose;
mod debug;
mod dialects;
mod glslang;
mod hlsl;
mod images;
mod interface;
mod ir;
mod llvm;
mod lower;
mod memory;
mod module;
mod resources;
mod sites;
mod sources;
mod standard;
mod subgroups;
mod tracking;
mod types;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::DebugInfo;
use rspirv::spirv::MAGIC_NUMBER;

use self::glslang::Origin;
use self::sources::Sources;
use crate::support::tools::Tool;
use crate::target::Architecture;

/// The files that a compilation leaves in its folder.
pub const SPIRV: &str = "shader.spv";
pub const IR: &str = "shader.ll";
pub const OPTIMISED_IR: &str = "optimised.ll";
pub const OBJECT: &str = "shader.o";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Host,
    Gcn5,
    Rdna1,
    Rdna2,
    Rdna3,
    Rdna4,
}

impl Family {
    fn wave_size(self) -> u32 {
        match self {
            Family::Host => 1,
            Family::Gcn5 => 64,
            _ => 32,
        }
    }

    /// Whether a vertex's attributes go through memory.
    fn has_attribute_ring(self) -> bool {
        self >= Family::Rdna3
    }

    fn architecture(self) -> Architecture {
        match self {
            Family::Host if cfg!(target_arch = "aarch64") => Architecture::Arm64,
            Family::Host => Architecture::X64,
            _ => Architecture::AmdGpu,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    #[value(name = "vert")]
    Vertex,
    #[value(name = "frag")]
    Fragment,
    #[value(name = "comp")]
    Compute,
}

impl Stage {
    fn name(self) -> &'static str {
        ["vert", "frag", "comp"][self as usize]
    }
}

#[derive(Clone)]
pub struct Gpu {
    name: String,
    family: Family,
}

fn parse_gpu(name: &str) -> Result<Gpu, &'static str> {
    let family = match name.strip_prefix("gfx").unwrap_or_default() {
        _ if name == "host" => Family::Host,
        "900" | "902" | "904" | "906" | "909" | "90c" => Family::Gcn5,
        "1010" | "1011" | "1012" | "1013" => Family::Rdna1,
        "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => Family::Rdna2,
        "1100" | "1101" | "1102" | "1103" | "1150" | "1151" => Family::Rdna3,
        "1200" | "1201" => Family::Rdna4,
        _ => return Err("choose one of GCN 5 or of RDNA 1 to 4, such as gfx906, gfx1010, gfx1030, gfx1100 or gfx1201"),
    };
    Ok(Gpu { name: name.into(), family })
}

fn parse_constant(text: &str) -> Result<(u32, String), &'static str> {
    text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value.into()))).ok_or("write it as in 3=0.5")
}

#[derive(clap::Args)]
pub struct Options {
    /// A GPU of GCN 5 or of RDNA 1 to 4, such as gfx906, gfx1010, gfx1030, gfx1100 or gfx1201; or host, for this processor
    #[arg(long, value_name = "NAME", default_value = "gfx1100", value_parser = parse_gpu)]
    gpu: Gpu,
    /// The stage [default: from the name, as in a.frag, a.fs or a.frag.hlsl, or else from the content]
    #[arg(long)]
    stage: Option<Stage>,
    /// The entry point [default: main, or SPIR-V's only one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Search for includes here too. It may be repeated
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// Define a macro. It may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    macros: Vec<String>,
    /// Set a specialisation constant. It may be repeated
    #[arg(long = "constant", value_name = "ID=VALUE", value_parser = parse_constant)]
    constants: Vec<(u32, String)>,
    /// 0 keeps variables in memory, where a GPU's have no place; 2 optimises fully, and loses more lines
    #[arg(short = 'O', value_name = "LEVEL", default_value = "1", value_parser = clap::value_parser!(u8).range(..=2))]
    optimization: u8,
    /// Leave all debug information out of the object
    #[arg(long, requires = "output")]
    no_debug: bool,
    /// [default: from the path]
    #[arg(long, value_name = "PROGRAM")]
    glslang: Option<PathBuf>,
    /// [default: the newest on the path]
    #[arg(long, value_name = "PROGRAM")]
    opt: Option<PathBuf>,
    /// [default: the newest on the path]
    #[arg(long, value_name = "PROGRAM")]
    llc: Option<PathBuf>,
}

pub struct Failure {
    pub message: String,
    pub advice: Option<&'static str>,
}

pub fn failure(place: impl Display, cause: impl Display) -> Failure {
    Failure { message: format!("{place}: {cause}"), advice: None }
}

pub struct Compiled {
    pub warning: Option<String>,
    /// `None` on the host.
    pub resources: Option<resources::Resources>,
}

struct Job<'a> {
    shader: &'a Path,
    folder: &'a Path,
    options: &'a Options,
}

/// Leaves each stage that it reaches in `folder`, and each file that it reads in `inputs`.
pub fn compile(
    shader: &Path,
    folder: &Path,
    options: &Options,
    inputs: &mut Vec<PathBuf>,
) -> Result<Compiled, Failure> {
    inputs.push(shader.to_owned());
    let job = Job { shader, folder, options };
    let bytes = fs::read(shader).map_err(|error| job.fail(error))?;
    let directory = std::path::absolute(shader).map_err(|error| job.fail(error))?.with_file_name("");
    let lowered = if bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) {
        job.write(SPIRV, &bytes)?;
        job.lower(shader, None, Origin::default())?
    } else {
        let origin = job.run_glslang(&bytes, &directory, inputs)?;
        job.lower(&folder.join(SPIRV), Some(&directory), origin)?
    };
    job.run_llvm(lowered)
}

impl Job<'_> {
    fn fail(&self, cause: impl Display) -> Failure {
        failure(self.shader.display(), cause)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Failure> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).map_err(|error| failure(path.display(), error))
    }

    fn run(&self, tool: &Tool, chosen: &Option<PathBuf>, fill: impl FnOnce(&mut Command)) -> Result<(), Failure> {
        // The tool runs in another folder.
        let chosen =
            chosen.as_ref().map(|path| path.canonicalize().ok().filter(|it| it.is_file()).unwrap_or(path.clone()));
        let mut command = tool.command(chosen.as_deref());
        fill(command.current_dir(self.folder));
        tool.run(&mut command).map(drop).map_err(|(cause, advice)| Failure { advice, ..self.fail(cause) })
    }

    /// `directory` is that of the source, if it is known.
    fn lower(
        &self,
        spirv: &Path,
        directory: Option<&Path>,
        Origin { texts, dialect }: Origin,
    ) -> Result<lower::Lowered, Failure> {
        let bytes = fs::read(spirv).map_err(|error| self.fail(format_args!("{}: {error}", spirv.display())))?;
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let module = module::Module::parse(&words).map_err(|cause| self.fail(cause))?;
        let info = DebugInfo::open(spirv, &Default::default())
            .map_err(|error| Failure { message: error.to_string(), advice: None })?;
        let texts = if texts.is_empty() { info.embedded_sources() } else { texts };
        let name = self.shader.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let sources = Sources {
            main: texts.first().map_or(name, |first| first.0.clone()),
            directory: directory.map_or(String::new(), |it| it.components().as_path().to_string_lossy().into_owned()),
            texts,
        };
        let debug = debug::Debug::new(&info, &module, &sources, self.options.gpu.family.architecture());
        lower::lower(&module, self.options, dialect.as_ref(), debug).map_err(|(place, cause)| match place {
            Some((file, line)) if directory.is_some() && file == sources.main => {
                failure(format_args!("{}:{line}", self.shader.display()), cause)
            }
            Some((file, line)) => self.fail(format_args!("at {file}:{line}: {cause}")),
            None => self.fail(cause),
        })
    }
}
