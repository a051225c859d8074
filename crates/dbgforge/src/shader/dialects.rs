//! The GLSL of OpenGL, of OpenGL ES and of Shadertoy, known by content. glslang gets a copy in Vulkan's, with the same lines.

use std::collections::HashSet;

use super::Stage;
use super::sources::{directive, leading_number, line_bias, line_directive, without_comments};

/// Ends a name of the user's that is a keyword or a function in later versions.
const SUFFIX: &str = "_dbgforge";
const LATER_WORDS: [&str; 10] =
    ["buffer", "coherent", "patch", "precise", "readonly", "restrict", "sample", "shared", "subroutine", "writeonly"];
/// Before GLSL 1.30 and GLSL ES 3.00.
const EARLIER_WORDS: [&str; 5] = ["flat", "smooth", "layout", "uint", "centroid"];

/// Earlier versions lack these, so shaders define their own.
const LATER_FUNCTIONS: &str = "acosh asinh atanh bitCount bitfieldExtract bitfieldInsert bitfieldReverse cosh determinant findLSB \
    findMSB fma frexp inverse isinf isnan ldexp modf outerProduct round roundEven sinh tanh transpose trunc";
/// What WebGL defines, without the `GL_` that no shader may define.
const ES_MACROS: [&str; 6] = [
    "ES",
    "FRAGMENT_PRECISION_HIGH",
    "OES_standard_derivatives",
    "EXT_shader_texture_lod",
    "EXT_frag_depth",
    "EXT_draw_buffers",
];

const SHADERTOY_INPUTS: &str = "uniform vec3 iResolution; uniform float iTime, iTimeDelta, iFrameRate, iSampleRate; \
    uniform int iFrame; uniform float iChannelTime[4]; uniform vec3 iChannelResolution[4]; uniform vec4 iMouse, iDate;
#define HW_PERFORMANCE 1
";
const SHADERTOY_MAIN: &str = "void main() { mainImage(FragColor_dbgforge, gl_FragCoord.xy); }\n";

/// What a text says without its comments, word by word.
pub struct Words(String);

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl Words {
    pub fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        Self(texts.map(|text| without_comments(text) + "\n").collect())
    }

    fn all(&self) -> HashSet<&str> {
        self.0.split(|it| !is_in_word(it)).collect()
    }

    /// Whether a name somewhere stands right behind such a word.
    fn has_after(&self, is_before: impl Fn(&str) -> bool, name: &str) -> bool {
        self.0.match_indices(name).any(|(start, _)| {
            let before = self.0[..start].trim_end();
            let word = before.rsplit(|it| !is_in_word(it)).next().unwrap_or_default();
            before.len() < start && !self.0[start + name.len()..].starts_with(is_in_word) && is_before(word)
        })
    }

    fn declares(&self, name: &str) -> bool {
        let is_type = |word: &str| {
            ["float", "int", "uint", "bool", "vec", "ivec", "uvec", "bvec", "mat", "sampler", "samplerCube"]
                .contains(&word.trim_end_matches(['2', '3', '4', 'x', 'D']))
        };
        self.has_after(is_type, name)
    }

    /// `None` for a stage that is not compiled, or if nothing tells.
    pub fn stage(&self) -> Option<Stage> {
        let words = self.all();
        let has = |names: &[&str]| names.iter().any(|name| words.contains(name));
        match () {
            _ if has(&["EmitVertex", "gl_TessCoord", "gl_TessLevelOuter", "gl_out", "gl_MeshVerticesEXT"]) => None,
            _ if has(&["local_size_x", "local_size_x_id"]) => Some(Stage::Compute),
            _ if has(&["gl_Position"]) => Some(Stage::Vertex),
            _ => has(&["mainImage", "gl_FragColor", "gl_FragData", "gl_FragDepth", "out"]).then_some(Stage::Fragment),
        }
    }
}

/// How a shader differs from what glslang takes for Vulkan.
pub struct Dialect {
    stage: Stage,
    version: usize,
    /// As in WebGL, a variable without a value is zero.
    pub is_es: bool,
    /// The line of `mainImage`.
    pub shadertoy_entry: Option<usize>,
    /// The user's names that a later version has for its own.
    renamed: Vec<&'static str>,
    line_bias: usize,
    /// What the shader uses, and a later version lacks.
    declarations: String,
}

impl Dialect {
    /// `None` if the text needs no change.
    pub fn of(main: &str, words: &Words, stage: Stage) -> Option<Self> {
        let stated = words.0.lines().find_map(|line| leading_number(directive(line, "version")?));
        let all = words.all();
        let is_shadertoy = all.contains("mainImage") && !all.contains("main");
        let version = stated.map_or(if is_shadertoy { 300 } else { 100 }, |(number, _)| number);
        let is_es = matches!(version, 100 | 300);
        let has_old_words =
            ["varying", "attribute", "gl_FragColor", "gl_FragData"].iter().any(|word| all.contains(word));
        let samples_the_old_way = ["texture2D(", "textureCube("].iter().any(|call| words.0.contains(call));
        let mut renamed = Vec::from_iter(["sampler", "texture"].into_iter().filter(|name| words.declares(name)));
        if !is_es && !is_shadertoy && version >= 140 && !has_old_words && !samples_the_old_way && renamed.is_empty() {
            return None;
        }
        renamed.extend(LATER_FUNCTIONS.split(' ').filter(|name| version < 400 && words.declares(name)));
        let mut declarations = String::new();
        for (word, declaration) in [
            ("gl_FragColor", "layout(location = 0) out vec4 FragColor_dbgforge;\n"),
            ("gl_FragData", "layout(location = 0) out vec4 FragData_dbgforge[8];\n"),
        ] {
            let is_used = all.contains(word) || (is_shadertoy && word == "gl_FragColor");
            declarations
                .extend((is_used && !words.has_after(|before| before == "define", word)).then_some(declaration));
        }
        declarations.extend(ES_MACROS.iter().filter(|_| is_es).map(|name| format!("#define {name}{SUFFIX} 1\n")));
        if is_shadertoy {
            declarations += SHADERTOY_INPUTS;
            let channels = (0..4).map(|number| format!("iChannel{number}")).filter(|name| !words.declares(name));
            declarations.extend(channels.map(|name| format!("uniform sampler2D {name};\n")));
        }
        let heading = without_comments(main).lines().position(|line| line.contains("mainImage"));
        let shadertoy_entry = is_shadertoy.then(|| heading.unwrap_or(0) + 1);
        Some(Self { stage, version, is_es, shadertoy_entry, renamed, line_bias: line_bias(main), declarations })
    }

    fn word(&self, word: &str, rest: &str) -> String {
        let is_call = rest.trim_start().starts_with('(');
        let is_early = self.version < 130;
        let sampling =
            ["texture1D", "texture2D", "texture3D", "textureCube"].iter().find_map(|it| word.strip_prefix(it));
        match (word, sampling.map(|ending| ending.trim_end_matches("EXT"))) {
            ("attribute", _) => "in".to_owned(),
            ("varying", _) => if self.stage == Stage::Vertex { "out" } else { "in" }.to_owned(),
            ("gl_FragColor" | "gl_FragData", _) => format!("{}{SUFFIX}", &word[3..]),
            _ if word.strip_prefix("GL_").is_some_and(|name| ES_MACROS.contains(&name)) => {
                format!("{}{SUFFIX}", &word[3..])
            }
            ("gl_FragDepthEXT", _) => "gl_FragDepth".to_owned(),
            ("__VERSION__", _) => self.version.to_string(),
            (_, Some(ending @ ("" | "Lod" | "Proj" | "ProjLod" | "Grad" | "ProjGrad")))
                if is_call || rest.trim().is_empty() =>
            {
                format!("texture{ending}")
            }
            ("texture" | "layout" | "uint", _) if is_call => word.to_owned(),
            _ if self.renamed.contains(&word) => format!("{word}{SUFFIX}"),
            _ if (self.version < 400 && LATER_WORDS.contains(&word)) || (is_early && EARLIER_WORDS.contains(&word)) => {
                format!("{word}{SUFFIX}")
            }
            _ => word.to_owned(),
        }
    }

    pub fn line(&self, line: &str) -> String {
        let is_of_es = |extension: &str| self.is_es && !extension.starts_with("GL_GOOGLE");
        if directive(line, "version").is_some() || directive(line, "extension").is_some_and(is_of_es) {
            return line.find("/*").map_or("", |comment| &line[comment..]).to_owned();
        }
        if let Some((number, rest)) = line_directive(line) {
            return format!("#line {} {rest}", number.saturating_add(self.line_bias));
        }
        if directive(line, "include").is_some() {
            return line.to_owned();
        }
        let mut out = String::new();
        let mut rest = line;
        while let Some(start) = rest.find(is_in_word) {
            let (word, behind) =
                rest[start..].split_at(rest[start..].find(|it| !is_in_word(it)).unwrap_or(rest.len() - start));
            out += &rest[..start];
            out += &self.word(word, behind);
            rest = behind;
        }
        out + rest
    }

    /// The main file around its changed lines.
    pub fn main_file(&self, lines: &str, name: &str) -> String {
        let ending =
            self.shadertoy_entry.map_or(String::new(), |line| format!("#line {line} \"{name}\"\n{SHADERTOY_MAIN}"));
        format!("#version 460\n{}#line 1 \"{name}\"\n{lines}{ending}", self.declarations)
    }
}

/// A name or a message, with the names that the user wrote.
pub fn original_names(text: &str) -> String {
    let built_in = |text: String, name| text.replace(&format!("{name}{SUFFIX}"), &format!("gl_{name}"));
    ["FragColor", "FragData"].into_iter().fold(text.to_owned(), built_in).replace(SUFFIX, "")
}
