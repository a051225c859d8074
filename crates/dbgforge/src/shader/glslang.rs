//! Has glslang turn GLSL or HLSL into SPIR-V.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::dialects::{Dialect, Words, original_names};
use super::sources::{directive, line_bias, name_source_strings, without_comments};
use super::{Failure, Job, SPIRV, Stage, failure, hlsl};
use crate::DebugInfo;
use crate::support::files::local_path;
use crate::support::text::with_line_feeds;
use crate::support::tools::{Tool, operand};

const GLSLANG: Tool =
    Tool { name: "glslang", advice: "Install glslang 16 or later, as from the Vulkan SDK, or pass --glslang." };
/// The folder of the copies that glslang reads.
const COPIES: &str = "source";
const UNFOLDED: &str = "unfolded";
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

fn stage_of_ending(ending: &str) -> Option<Stage> {
    match ending {
        "vert" | "vs" | "vsh" => Some(Stage::Vertex),
        "frag" | "fs" | "fsh" => Some(Stage::Fragment),
        "comp" | "cs" => Some(Stage::Compute),
        _ => None,
    }
}

/// glslang goes on to say that it has stopped, and that there is then no entry point.
fn without_consequences(message: &str) -> String {
    let signs = ["compilation terminated", "compilation errors.", "Missing entry point", "SPIR-V is not generated"];
    let has_cause = message.contains("compilation errors.");
    let is_kept = |line: &&str| !has_cause || !signs.iter().any(|sign| line.contains(sign));
    let mut lines = message.lines();
    Vec::from_iter(lines.next().into_iter().chain(lines.filter(is_kept))).join("\n")
}

fn included(line: &str) -> Option<&str> {
    directive(line, "include")?.strip_prefix('"')?.split('"').next()
}

/// glslang would open it, however the directive is spelled.
fn refuse_shares(file: &File) -> Result<(), Failure> {
    let code = without_comments(&file.plain());
    let mut headers = code.lines().filter_map(|line| directive(line, "include")?.strip_prefix(['"', '<']));
    match headers.find(|header| local_path(header).is_none()) {
        Some(header) => Err(failure(
            &file.name,
            format_args!("the include {} is on a network share", header.trim_end_matches(['"', '>', ' '])),
        )),
        None => Ok(()),
    }
}

/// The main file, and then all that it may include. What is not found may be in a branch that glslang skips.
fn with_includes(main: File, inputs: &mut Vec<PathBuf>) -> Result<Vec<File>, Failure> {
    let mut files = vec![main];
    let mut known = HashMap::new();
    let mut next = 0;
    while let Some(file) = files.get(next) {
        refuse_shares(file)?;
        let find = |(line, text)| {
            let header = local_path(included(text)?)?;
            Some((line, file.folders.iter().map(|folder| folder.join(&header)).find(|path| path.is_file())?))
        };
        let found: Vec<_> = file.plain().lines().enumerate().filter_map(find).collect();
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

/// What the SPIR-V does not say of its source.
#[derive(Default)]
pub struct Origin {
    /// The files' names and texts, unless it has them.
    pub texts: Vec<(String, String)>,
    pub dialect: Option<Dialect>,
}

impl Job<'_> {
    pub fn run_glslang(&self, bytes: &[u8], directory: &Path, inputs: &mut Vec<PathBuf>) -> Result<Origin, Failure> {
        let options = self.options;
        let name = self.shader.file_name().unwrap_or_default().to_string_lossy();
        let endings: Vec<_> = name.rsplit('.').take(2).map(str::to_lowercase).collect();
        if bytes.contains(&0) {
            return Err(self.fail("it is no SPIR-V, and no text in UTF-8"));
        }
        let text = String::from_utf8_lossy(bytes);
        let given = options.includes.iter().filter_map(|folder| std::path::absolute(folder).ok());
        let folders = Vec::from_iter([directory.into()].into_iter().chain(given));
        let main =
            File { name: name.to_string(), text: text.into(), folders: folders.clone(), includes: HashMap::new() };
        let files = with_includes(main, inputs)?;
        let is_hlsl = endings[0] == "hlsl";
        let plain: Vec<_> = files.iter().map(File::plain).collect();
        let words = Words::of(plain.iter().map(String::as_str));
        let named = endings.iter().find_map(|ending| stage_of_ending(ending));
        let stage = options.stage.or(named).or_else(|| words.stage().filter(|_| !is_hlsl)).ok_or_else(|| Failure {
            advice: Some("Vertex, fragment and compute shaders are supported. Pass --stage vert, frag or comp."),
            ..self.fail("it is no SPIR-V, and neither its name nor its text shows it to be of a stage that is compiled")
        })?;
        let dialect = Dialect::of(&plain[0], &words, stage).filter(|_| !is_hlsl);
        let texts = match &dialect {
            Some(dialect) => self.write_translations(&files, dialect)?,
            None => self.write_copies(&files)?,
        };
        let declares_fmod = files.iter().any(|file| hlsl::declares_fmod(&file.plain()));
        let compile = |copies: &str, output: &str| {
            self.run(&GLSLANG, &options.glslang, |command| {
                command.current_dir(self.folder.join(copies)).args([
                    "-V",
                    "--target-env",
                    "vulkan1.2",
                    "-S",
                    stage.name(),
                ]);
                command.args(["--auto-map-bindings", "--auto-map-locations", "--quiet", "-gVS", "-o"]);
                command.arg(Path::new("..").join(output));
                if is_hlsl {
                    // The registers b0, t0, u0 and s0 are different bindings.
                    command.args("-D -Od --hlsl-iomap --stb 1000 --suavb 2000 --ssb 3000 -e".split(' '));
                    command.arg(options.entry.as_deref().unwrap_or("main"));
                    command.args((!declares_fmod).then_some(hlsl::UNFOLDED_FMOD));
                } else {
                    // With -R it gathers OpenGL's loose uniforms in a block.
                    command.arg("-R").arg("-P#extension GL_GOOGLE_include_directive : enable\n");
                }
                command.args(options.macros.iter().map(|definition| format!("-D{definition}")));
                command.args(folders.iter().map(|folder| format!("-I{}", folder.components().as_path().display())));
                command.arg(if name.starts_with('-') { operand(Path::new(&*name)) } else { PathBuf::from(&*name) });
            })?;
            fs::read(self.folder.join(output)).map_err(|error| self.fail(error))
        };
        let module =
            compile(COPIES, SPIRV).map_err(|failure| match failure.message.contains("Entry point not found") {
                true => Failure { advice: Some("Name the entry point with --entry."), ..failure },
                false => Failure { message: without_consequences(&original_names(&failure.message)), ..failure },
            })?;
        // glslang takes more spellings of `#include` than are sought here.
        if let Ok(info) = DebugInfo::open(self.folder.join(SPIRV), &Default::default()) {
            inputs.extend(info.embedded_sources().into_iter().skip(1).filter_map(|(path, _)| local_path(&path)));
        }
        if !is_hlsl {
            return Ok(Origin { texts, dialect });
        }
        let (module, remainders) = hlsl::with_remainders(&module);
        self.write(SPIRV, &module)?;
        // glslang folds `%` of float constants to the first of them. A copy in which it cannot shows whether it did.
        if files.iter().any(|file| file.text.contains('%')) {
            self.write_all(UNFOLDED, &files, hlsl::with_unfolded_remainders)?;
            if compile(UNFOLDED, "unfolded.spv").is_ok_and(|module| hlsl::with_remainders(&module).1 > remainders) {
                let cause = "it has a `%` of two float constants, which glslang would compute wrongly";
                return Err(Failure { advice: Some("Write fmod(x, y) there."), ..self.fail(cause) });
            }
        }
        Ok(Origin { texts, dialect })
    }

    /// Includes are copied only if one must be prepared, since the SPIR-V then lacks their text. That is returned.
    fn write_copies(&self, files: &[File]) -> Result<Vec<(String, String)>, Failure> {
        if files[1..].iter().any(File::needs_preparing) {
            self.write_all(COPIES, files, str::to_owned)?;
            return Ok(files.iter().map(|file| (file.name.clone(), file.prepared())).collect());
        }
        fs::create_dir(self.folder.join(COPIES)).map_err(|error| self.fail(error))?;
        self.write(Path::new(COPIES).join(&files[0].name), files[0].prepared().as_bytes())?;
        Ok(Vec::new())
    }

    /// Returns the texts as the user has them.
    fn write_translations(&self, files: &[File], dialect: &Dialect) -> Result<Vec<(String, String)>, Failure> {
        fs::create_dir(self.folder.join(COPIES)).map_err(|error| self.fail(error))?;
        let copy = |file: &File| String::from_iter(file.copy().lines().map(|line| dialect.line(line) + "\n"));
        self.write(
            Path::new(COPIES).join(&files[0].name),
            dialect.main_file(&copy(&files[0]), &files[0].name).as_bytes(),
        )?;
        for (index, file) in files.iter().enumerate().skip(1) {
            let text = format!("#line 1 \"{}\"\n{}", file.name, copy(file));
            self.write(Path::new(COPIES).join(format!("{index}.copy")), text.as_bytes())?;
        }
        Ok(files.iter().map(|file| (file.name.clone(), file.prepared())).collect())
    }

    /// Copies every file into a new folder, with `edit` applied to each line.
    fn write_all(&self, folder: &str, files: &[File], edit: fn(&str) -> String) -> Result<(), Failure> {
        fs::create_dir(self.folder.join(folder)).map_err(|error| self.fail(error))?;
        let copy = |file: &File| String::from_iter(file.copy().lines().map(|line| edit(line) + "\n"));
        self.write(Path::new(folder).join(&files[0].name), copy(&files[0]).as_bytes())?;
        let first = 1 - line_bias(&files[0].prepared());
        for (index, file) in files.iter().enumerate().skip(1) {
            let text = format!("#line {first} \"{}\"\n{}", file.name, copy(file));
            self.write(Path::new(folder).join(format!("{index}.copy")), text.as_bytes())?;
        }
        Ok(())
    }
}
