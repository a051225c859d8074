//! Shaders from OpenGL, OpenGL ES and Shadertoy.

use super::shader::shader;
use super::viewed;
use crate::support::{Folder, assert_has, assert_lacks};

const SHADERS: [(&str, &str); 6] = [
    (
        "a.fs",
        "#version 330 core\nout vec4 c; in vec2 uv;\nuniform sampler2D picture; uniform float gain;\nvoid main() {\nc = sqrt(gain * texture(picture, uv));\n}",
    ),
    (
        "a.vs",
        "#version 330 core\nlayout (location = 0) in vec4 at;\nuniform mat4 model;\nvoid main() {\ngl_Position = sqrt(model * at) + gl_VertexID;\n}",
    ),
    (
        "a.frag",
        "precision mediump float;\nvarying vec2 uv;\nuniform sampler2D texture;\nvoid main() {\ngl_FragColor = sqrt(texture2D(texture, uv));\n}",
    ),
    (
        "a.glsl",
        "#version 100\nattribute vec4 at;\nvarying vec4 sample;\nvoid main() {\ngl_Position = sample = sqrt(at);\n}",
    ),
    ("a.frag", "#version 300 es\nprecision highp float;\nin vec4 v; out vec4 c;\nvoid main() {\nc = sqrt(v);\n}"),
    (
        "a.glsl",
        "// From Shadertoy\nvoid mainImage(out vec4 c, in vec2 at)\n{\nvec2 uv = at / iResolution.xy;\nc = sqrt(texture(iChannel1, uv) * iTime);\n}",
    ),
];

#[test]
fn lines_and_errors_are_those_of_the_user_s_file() {
    let folder = Folder::new("shader_dialects");
    for (name, text) in SHADERS {
        folder.write(name, text);
        let view = folder.run(&shader(name));
        assert_eq!(viewed(&view).iter().find(|it| it.2.starts_with("v_sqrt")).unwrap().3, format!("{name}:5"));
        assert_has(&view, text.lines().nth(4).unwrap());
        folder.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(folder.run(&shader(name)), view);
        folder.run(&shader(&format!("{name} -o a.o")));
        assert_lacks(&folder.run("dbgforge dump a.o"), "_dbgforge");

        folder.write(name, text.replace("sqrt(", "sqrt(nothing + "));
        assert_has(&folder.fail(&shader(name), 2), &format!("{name}:5...'nothing' : undeclared identifier"));
    }
}

#[test]
fn variables_in_loops_have_places() {
    let folder = Folder::new("shader_placed");
    folder.take("shaders/hills.frag");
    for gpu in ["gfx906", "gfx1100", "gfx1201"] {
        folder.run(&shader(&format!("shaders/hills.frag --gpu {gpu} -o a.o")));
        let entries = folder.run("llvm-dwarfdump-22 a.o");
        let placed = Vec::from_iter(entries.split("\n\n").filter(|entry| entry.contains("DW_AT_location")));
        let names = "cell place sum weight octave along pixel ray eye travelled step point gap fog";
        for name in names.split(' ') {
            assert!(placed.iter().any(|entry| entry.contains(&format!("\"{name}\""))), "{name} on {gpu}");
        }
    }
}

#[test]
fn idioms_of_the_web() {
    let folder = Folder::new("shader_idioms");
    for text in [
        "void mainImage(out vec4 c, vec2 at) { for (float i; i++ < 20.;) { float t; t += at.x; c += sqrt(t * i); } }",
        "float fma(float a, float b, float c) { return sqrt(a); } void mainImage(out vec4 c, vec2 at) { c = vec4(fma(at.x, 1., 2.)); }",
        "uniform samplerCube iChannel0; void mainImage(out vec4 c, vec2 at) { c = sqrt(texture(iChannel0, at.xyx)); }",
        "float round(float x) { return sqrt(x); } void main() { gl_FragColor = vec4(round(gl_FragCoord.x)); }",
        "#define T texture2D\nuniform sampler2D a; void main() {\n#ifdef GL_OES_standard_derivatives\ngl_FragColor = sqrt(T(a, vec2(0)));\n#endif\n}",
        "#version 330 core\nuniform sampler2D sampler; out vec4 c; void main() { c = sqrt(texture(sampler, vec2(0))); }",
        "#version 130\nuniform sampler2D texture; void main() { gl_FragColor = sqrt(texture2D(texture, vec2(0))); }",
        "#version 300 es\nlayout(location = 0) out highp vec4 own;\n#define gl_FragColor own\nvoid main() { gl_FragColor = sqrt(gl_FragCoord); }",
    ] {
        folder.write("a.frag", text);
        let view = folder.run(&shader("a.frag"));
        assert_has(&view, "v_sqrt_f32");
        assert_lacks(&view, "in mainImage");
    }
}

/// The register holds other bits, or another value.
#[test]
fn a_value_that_is_never_computed_has_no_place() {
    let folder = Folder::new("shader_folded");
    let start = "#version 450\n#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 64) in; layout(binding = 0) buffer B { uint u[64]; float f[64]; uint64_t l[64]; float16_t h[128]; };
        void main() { uint i = gl_LocalInvocationID.x;";
    for body in [
        "uint a = u[i] & 255u;\nf[i] = float(a);",
        "uint64_t a = l[i] | 0x500000000ul;\nu[i] = unpack32(a).x;",
        "float16_t a = h[i] * h[i + 64];\nh[i] = clamp(a, 0.hf, 1.hf);",
    ] {
        folder.write("a.comp", format!("{start}\n{body}\n}}\n"));
        folder.run(&shader("a.comp -o a.o"));
        assert_has(&folder.run("dbgforge dump a.o"), "variable a: ..., with no location");
    }
}
