//! Has glslang turn GLSL or HLSL into SPIR-V.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::sources::{directive, line_bias, name_source_strings};
use super::tools::{Tool, operand};
use super::{Failure, Job, SPIRV, Stage, failure};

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
        name_source_strings(self.text.trim_start_matches(BYTE_ORDER_MARK), &self.name)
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

/// The main file, and then all that it may include. What is not found may be in a branch that glslang skips.
fn with_includes(main: File) -> Result<Vec<File>, Failure> {
    let (mut files, mut known, mut next) = (vec![main], HashMap::new(), 0);
    while let Some(file) = files.get(next) {
        let find = |(line, text)| {
            let header = directive(text, "include")?.strip_prefix('"')?.split('"').next()?;
            Some((line, file.folders.iter().map(|folder| folder.join(header)).find(|path| path.is_file())?))
        };
        for (line, path) in
            Vec::from_iter(file.text.trim_start_matches(BYTE_ORDER_MARK).lines().enumerate().filter_map(find))
        {
            let index = *known.entry(path.canonicalize().unwrap_or(path.clone())).or_insert(files.len());
            files[next].includes.insert(line, index);
            if index == files.len() {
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
    pub fn run_glslang(&self, bytes: &[u8], directory: &Path) -> Result<Vec<(String, String)>, Failure> {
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
        let texts = self.write_copies(&with_includes(main)?)?;
        self.run(&GLSLANG, &options.glslang, |command| {
            command.current_dir(self.folder.join(COPIES)).args(["-V", "--target-env", "vulkan1.2", "-S", stage.name()]);
            command.args(["--auto-map-bindings", "--auto-map-locations", "--quiet", "-gVS", "-o"]);
            command.arg(Path::new("..").join(SPIRV));
            match endings[0].as_str() {
                // The registers b0, t0, u0 and s0 are different bindings.
                "hlsl" => command
                    .args("-D -Od --hlsl-iomap --stb 1000 --suavb 2000 --ssb 3000 -e".split(' '))
                    .arg(options.entry.as_deref().unwrap_or("main")),
                _ => command.arg("-P#extension GL_GOOGLE_include_directive : enable\n"),
            };
            command.args(options.macros.iter().map(|definition| format!("-D{definition}")));
            command.args(folders.iter().map(|folder| format!("-I{}", folder.components().as_path().display())));
            command.arg(if name.starts_with('-') { operand(Path::new(&*name)) } else { PathBuf::from(&*name) });
        })
        .map_err(|failure| match failure.message.contains("Entry point not found") {
            true => Failure { advice: Some("Name the entry point with --entry."), ..failure },
            false => failure,
        })?;
        Ok(texts)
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
