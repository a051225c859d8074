//! Has glslang turn GLSL or HLSL into SPIR-V.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use rspirv::spirv::Op;

use super::sources::{directive, line_bias, name_source_strings};
use super::{Failure, Job, SPIRV, Stage, failure};
use crate::support::files::local_path;
use crate::support::text::with_line_feeds;
use crate::support::tools::{Tool, operand};

const GLSLANG: Tool =
    Tool { name: "glslang", advice: "Install glslang 16 or later, as from the Vulkan SDK, or pass --glslang." };
/// The folder of the copies that glslang reads.
const COPIES: &str = "source";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The main file or an include.
struct File {
    name: String,
    text: String,
    /// Where its includes are sought, in order.
    folders: Vec<PathBuf>,
    /// By line, the index of the file that is included there.
    includes: HashMap<usize, usize>,
}

impl File {
    /// With names for its source strings, and no byte-order mark, which glslang refuses.
    fn prepared(&self) -> String {
        name_source_strings(&self.plain(), &self.name)
    }

    /// glslang counts no line at a lone CR.
    fn plain(&self) -> String {
        with_line_feeds(self.text.trim_start_matches(BYTE_ORDER_MARK))
    }

    fn needs_preparing(&self) -> bool {
        !self.prepared().lines().eq(self.text.lines())
    }

    /// It includes the other files' copies.
    fn copy(&self) -> String {
        let line = |(index, line): (usize, &str)| match self.includes.get(&index).zip(line.splitn(3, '"').nth(2)) {
            Some((included, rest)) => format!("#include \"{included}.copy\"{rest}\n"),
            None => format!("{line}\n"),
        };
        self.prepared().lines().enumerate().map(line).collect()
    }
}

fn included(line: &str) -> Option<&str> {
    directive(line, "include")?.strip_prefix('"')?.split('"').next()
}

/// Whether a type or `#define` stands in front of the name anywhere, so that the shader has its own.
fn declares(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        let before = text[..at].trim_end();
        before.len() < at && before.ends_with(char::is_alphanumeric) && !before.ends_with("return")
    })
}

/// The main file, and then all that it may include. What is not found may be in a branch that glslang skips.
fn with_includes(main: File, inputs: &mut Vec<PathBuf>) -> Result<Vec<File>, Failure> {
    let (mut files, mut known, mut next) = (vec![main], HashMap::new(), 0);
    while let Some(file) = files.get(next) {
        let mut found = Vec::new();
        for (line, text) in file.plain().lines().enumerate() {
            let Some(header) = included(text) else { continue };
            let on_share =
                || failure(format_args!("{}:{}", file.name, line + 1), "an include may not name a network share");
            let header = local_path(header).ok_or_else(on_share)?;
            let path = file.folders.iter().map(|folder| folder.join(&header)).find(|path| path.is_file());
            found.extend(path.map(|path| (line, path)));
        }
        for (line, path) in found {
            let index = *known.entry(path.canonicalize().unwrap_or(path.clone())).or_insert(files.len());
            files[next].includes.insert(line, index);
            if index == files.len() {
                inputs.push(path.clone());
                let bytes = fs::read(&path).map_err(|error| failure(path.display(), error))?;
                let folder = path.with_file_name("");
                let outer = files[next].folders.iter().filter(|&other| *other != folder).cloned();
                files.push(File {
                    name: path.to_string_lossy().into_owned(),
                    text: String::from_utf8_lossy(&bytes).into_owned(),
                    folders: [folder.clone()].into_iter().chain(outer).collect(),
                    includes: HashMap::new(),
                });
            }
        }
        next += 1;
    }
    Ok(files)
}

impl Job<'_> {
    /// Returns the files' names and texts if the SPIR-V does not have them.
    pub fn run_glslang(
        &self,
        bytes: &[u8],
        directory: &Path,
        inputs: &mut Vec<PathBuf>,
    ) -> Result<Vec<(String, String)>, Failure> {
        let (options, name) = (self.options, self.shader.file_name().unwrap_or_default().to_string_lossy());
        let endings: Vec<_> = name.rsplit('.').take(2).map(str::to_lowercase).collect();
        let named = endings.iter().find_map(|ending| <Stage as clap::ValueEnum>::from_str(ending, false).ok());
        let stage = options.stage.or(named).ok_or_else(|| Failure {
            advice: Some("Vertex, fragment and compute shaders are supported. Pass --stage vert, frag or comp."),
            ..self.fail("it is no SPIR-V, and its name has none of .vert, .frag and .comp")
        })?;
        if bytes.contains(&0) {
            return Err(self.fail("it is no SPIR-V, and no text in UTF-8"));
        }
        let text = String::from_utf8_lossy(bytes);
        let given = options.includes.iter().filter_map(|folder| std::path::absolute(folder).ok());
        let folders = Vec::from_iter([directory.into()].into_iter().chain(given));
        let main =
            File { name: name.to_string(), text: text.into(), folders: folders.clone(), includes: HashMap::new() };
        let files = with_includes(main, inputs)?;
        let texts = self.write_copies(&files)?;
        let is_hlsl = endings[0] == "hlsl";
        let declares_fmod = files.iter().any(|file| declares(&file.text, "fmod"));
        self.run(&GLSLANG, &options.glslang, |command| {
            command.current_dir(self.folder.join(COPIES)).args(["-V", "--target-env", "vulkan1.2", "-S", stage.name()]);
            command.args(["--auto-map-bindings", "--auto-map-locations", "--quiet", "-gVS", "-o"]);
            command.arg(Path::new("..").join(SPIRV));
            if is_hlsl {
                // The registers b0, t0, u0 and s0 are different bindings.
                command.args("-D -Od --hlsl-iomap --stb 1000 --suavb 2000 --ssb 3000 -e".split(' '));
                command.arg(options.entry.as_deref().unwrap_or("main"));
                // glslang would fold `fmod` of constants as GLSL's `mod`. With a comma in it, an operand is no constant.
                command.args((!declares_fmod).then_some("-Dfmod(x,y)=fmod((0,1.0)*(x),(y))"));
            } else {
                command.arg("-P#extension GL_GOOGLE_include_directive : enable\n");
            }
            command.args(options.macros.iter().map(|definition| format!("-D{definition}")));
            command.args(folders.iter().map(|folder| format!("-I{}", folder.components().as_path().display())));
            command.arg(if name.starts_with('-') { operand(Path::new(&*name)) } else { PathBuf::from(&*name) });
        })
        .map_err(|failure| match failure.message.contains("Entry point not found") {
            true => Failure { advice: Some("Name the entry point with --entry."), ..failure },
            false => failure,
        })?;
        if is_hlsl {
            self.use_remainders()?;
        }
        Ok(texts)
    }

    /// HLSL's `%` and `fmod` take the sign of the dividend. glslang gives them GLSL's instructions, which take the divisor's.
    fn use_remainders(&self) -> Result<(), Failure> {
        const HEADER_WORDS: usize = 5;
        let remainder = |word: u32| match Op::from_u32(word & 0xffff) {
            Some(Op::SMod) => word & !0xffff | Op::SRem as u32,
            Some(Op::FMod) => word & !0xffff | Op::FRem as u32,
            _ => word,
        };
        let bytes = fs::read(self.folder.join(SPIRV)).map_err(|error| self.fail(error))?;
        let mut words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let mut rest = words.get_mut(HEADER_WORDS..).unwrap_or_default();
        while let Some(&first) = rest.first() {
            match rest.split_off_mut(..(first >> 16) as usize) {
                Some([_, _, _, operation, ..]) if first & 0xffff == Op::SpecConstantOp as u32 => {
                    *operation = remainder(*operation)
                }
                Some([opcode, ..]) => *opcode = remainder(*opcode),
                _ => break,
            }
        }
        self.write(SPIRV, &Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes)))
    }

    /// Includes are copied only if one must be prepared, since the SPIR-V then lacks their text. That is returned.
    fn write_copies(&self, files: &[File]) -> Result<Vec<(String, String)>, Failure> {
        let (main, folder) = (&files[0], Path::new(COPIES));
        fs::create_dir(self.folder.join(folder)).map_err(|error| self.fail(error))?;
        if !files[1..].iter().any(File::needs_preparing) {
            return self.write(folder.join(&main.name), main.prepared().as_bytes()).map(|()| Vec::new());
        }
        self.write(folder.join(&main.name), main.copy().as_bytes())?;
        let first = 1 - line_bias(&main.prepared());
        for (index, file) in files.iter().enumerate().skip(1) {
            let copy = format!("#line {first} \"{}\"\n{}", file.name, file.copy());
            self.write(folder.join(format!("{index}.copy")), copy.as_bytes())?;
        }
        Ok(files.iter().map(|file| (file.name.clone(), file.prepared())).collect())
    }
}
