//! The shader compiler: GLSL or HLSL, SPIR-V, LLVM IR, an object.
//!
//! It is built with the command and not with the library, so it can use only the public API.

mod arithmetic;
mod atomics;
mod code;
mod debug;
mod images;
mod interface;
mod lower;
mod memory;
mod module;
mod sources;
mod standard;
#[path = "../support/tools.rs"]
mod tools;
mod types;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use dbgforge::DebugInfo;
use rspirv::spirv::MAGIC_NUMBER;

use self::sources::Sources;
use self::tools::{Tool, operand};

const GLSLANG: Tool =
    Tool { name: "glslang", advice: "Install glslang 16 or later, as from the Vulkan SDK, or pass --glslang." };
const LLC: Tool = Tool { name: "llc", advice: "Install LLVM 22, as with `apt install llvm-22`, or pass --llc." };
const OPT: Tool = Tool { name: "opt", advice: "Install LLVM 22, as with `apt install llvm-22`, or pass --opt." };

/// The files that a compilation leaves in its folder.
pub const SPIRV: &str = "shader.spv";
pub const IR: &str = "shader.ll";
pub const OPTIMISED_IR: &str = "optimised.ll";
pub const OBJECT: &str = "shader.o";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Gcn5,
    Rdna2,
    Rdna3,
    Host,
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
        "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => Family::Rdna2,
        "1100" | "1101" | "1102" | "1103" => Family::Rdna3,
        _ => {
            return Err(
                "choose one of GCN 5, such as gfx906; of RDNA 2, gfx1030 to gfx1036; or of RDNA 3, gfx1100 to gfx1103",
            );
        }
    };
    Ok(Gpu { name: name.into(), family })
}

fn parse_constant(text: &str) -> Result<(u32, String), &'static str> {
    text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value.into()))).ok_or("write it as in 3=0.5")
}

#[derive(clap::Args)]
pub struct Options {
    /// A GPU of GCN 5, RDNA 2 or RDNA 3, such as gfx906, gfx1030 or gfx1100; or host, for this processor
    #[arg(long, value_name = "NAME", default_value = "gfx1100", value_parser = parse_gpu)]
    gpu: Gpu,
    /// The stage of GLSL or HLSL [default: from the name, as in a.frag or a.frag.hlsl]
    #[arg(long, value_parser = ["vert", "frag", "comp"])]
    stage: Option<String>,
    /// The entry point [default: main, or SPIR-V's only one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Seek includes here too. It may be repeated
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// Set a specialisation constant. It may be repeated
    #[arg(long = "constant", value_name = "ID=VALUE", value_parser = parse_constant)]
    constants: Vec<(u32, String)>,
    /// 0 keeps variables in memory; 2 optimises fully, and loses more lines
    #[arg(short = 'O', value_name = "LEVEL", default_value = "1", value_parser = clap::value_parser!(u8).range(..=2))]
    optimization: u8,
    /// Leave out all debug information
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

struct Job<'a> {
    shader: &'a Path,
    folder: &'a Path,
    options: &'a Options,
}

/// Leaves each stage that it reaches in `folder`. Returns a warning, if there is one.
pub fn compile(shader: &Path, folder: &Path, options: &Options) -> Result<Option<&'static str>, Failure> {
    let job = Job { shader, folder, options };
    let bytes = fs::read(shader).map_err(|error| job.fail(error))?;
    let directory = std::path::absolute(shader).map_err(|error| job.fail(error))?.with_file_name("");
    let is_source = !bytes.starts_with(&MAGIC_NUMBER.to_le_bytes());
    let bytes = if is_source { job.run_glslang(&bytes, &directory)? } else { bytes };
    job.write(SPIRV, &bytes)?;
    job.write(IR, job.lower(&bytes, is_source.then_some(&directory))?.as_bytes())?;
    job.run_llvm()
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

    fn run_glslang(&self, bytes: &[u8], directory: &Path) -> Result<Vec<u8>, Failure> {
        let (options, name) = (self.options, self.shader.file_name().unwrap_or_default().to_string_lossy());
        let endings: Vec<_> = name.rsplit('.').take(2).map(str::to_lowercase).collect();
        let stage = endings.iter().find(|ending| ["vert", "frag", "comp"].contains(&ending.as_str()));
        let stage = options.stage.as_ref().or(stage).ok_or_else(|| Failure {
            advice: Some("Vertex, fragment and compute shaders are supported. Pass --stage vert, frag or comp."),
            ..self.fail("it is no SPIR-V, and its name gives no stage")
        })?;
        let text =
            str::from_utf8(bytes).map_err(|error| self.fail(format_args!("it is no SPIR-V, and no UTF-8: {error}")))?;
        let copy = Path::new("source").join(&*name);
        fs::create_dir(self.folder.join("source")).map_err(|error| self.fail(error))?;
        self.write(&copy, sources::name_source_strings(text.trim_start_matches('\u{feff}'), &name).as_bytes())?;
        self.run(&GLSLANG, &options.glslang, |command| {
            command.current_dir(self.folder.join("source")).args(["-V", "--target-env", "vulkan1.2", "-S", stage]);
            command
                .args(["--auto-map-bindings", "--auto-map-locations", "--quiet", "-gVS", "-o"])
                .arg(Path::new("..").join(SPIRV));
            match endings[0].as_str() {
                // The registers b0, t0, u0 and s0 are different bindings.
                "hlsl" => command
                    .args("-D -Od --hlsl-iomap --stb 1000 --suavb 2000 --ssb 3000 -e".split(' '))
                    .arg(options.entry.as_deref().unwrap_or("main")),
                _ => command.arg("-P#extension GL_GOOGLE_include_directive : enable\n"),
            };
            for folder in
                options.includes.iter().filter_map(|it| std::path::absolute(it).ok()).chain([directory.into()])
            {
                command.arg(format!("-I{}", folder.components().as_path().display()));
            }
            command.arg(if name.starts_with('-') { operand(Path::new(&*name)) } else { PathBuf::from(&*name) });
        })?;
        fs::read(self.folder.join(SPIRV)).map_err(|error| self.fail(format_args!("glslang wrote no SPIR-V: {error}")))
    }

    /// `directory` is that of the source, if it is known.
    fn lower(&self, bytes: &[u8], directory: Option<&Path>) -> Result<String, Failure> {
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let module = module::Module::parse(&words).map_err(|cause| self.fail(cause))?;
        let spirv = directory.map_or(self.shader.into(), |_| self.folder.join(SPIRV));
        let info = DebugInfo::open(spirv, &Default::default())
            .map_err(|error| Failure { message: error.to_string(), advice: None })?;
        let texts = info.embedded_sources();
        let name = self.shader.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let sources = Sources {
            main: texts.first().map_or(name, |first| first.0.clone()),
            directory: directory.map_or(String::new(), |it| it.components().as_path().to_string_lossy().into_owned()),
            texts: sources::renumber(texts),
        };
        let debug = debug::Debug::new(&info, &module, &sources, self.options);
        lower::lower(&module, self.options, debug).map_err(|(place, cause)| match place {
            Some(place) => self.fail(format_args!("at {place}: {cause}")),
            None => self.fail(cause),
        })
    }

    fn run_llvm(&self) -> Result<Option<&'static str>, Failure> {
        let Options { gpu, optimization, .. } = self.options;
        let target = match gpu.family {
            Family::Host => vec!["-mtriple=".to_owned(), "-relocation-model=pic".into()],
            _ => vec!["-mtriple=amdgcn--amdpal".into(), format!("-mcpu={}", gpu.name)],
        };
        // Passes that move or merge instructions lose their lines, so the default level has few of those.
        let passes = ["verify", "function(sroa,instsimplify,early-cse,adce,simplifycfg,loop-rotate)", "default<O2>"]
            [usize::from(*optimization)];
        self.run(&OPT, &self.options.opt, |command| {
            command.args(&target).arg(format!("-passes={passes}")).args(["-S", IR, "-o", OPTIMISED_IR]);
        })?;
        let run_llc = || {
            self.run(&LLC, &self.options.llc, |command| {
                command.args(&target).arg(format!("-O{optimization}")).args([
                    "-filetype=obj",
                    OPTIMISED_IR,
                    "-o",
                    OBJECT,
                ]);
                // Otherwise an instruction without a line gets that of the one before it.
                command.arg("-use-unknown-locations=Enable");
                // The scheduler mixes the instructions of different lines.
                command.arg("-enable-misched=0");
                if *optimization < 2 {
                    command.args([
                        "-disable-lsr",
                        "-disable-branch-fold",
                        "-disable-block-placement",
                        "-disable-machine-sink",
                    ]);
                    command.args([
                        "-disable-machine-licm",
                        "-amdgpu-enable-delay-alu=0",
                        "-amdgpu-atomic-optimizer-strategy=None",
                    ]);
                }
            })
        };
        let Err(first) = run_llc() else { return Ok(None) };
        // LLVM 22 crashes where it changes to or from whole quads at a variable's marker.
        let ir = fs::read_to_string(self.folder.join(OPTIMISED_IR)).map_err(|error| self.fail(error))?;
        let without =
            String::from_iter(ir.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("#dbg_")));
        self.write(OPTIMISED_IR, without.as_bytes())?;
        run_llc().map_err(|_| first)?;
        Ok(Some("llc failed on the places of variables, so they are left out"))
    }
}
