//! `dbgforge shader`: its lines by LLVM's tools, and its results by Mesa's driver for the CPU.

use std::collections::BTreeSet;

use super::{khronos, viewed};
use crate::support::{Folder, assert_has, succeed};

pub const GPUS: [&str; 5] = ["gfx906", "gfx1010", "gfx1030", "gfx1100", "gfx1201"];
const SHADERS: [&str; 8] = [
    "lit.frag",
    "images.frag",
    "placed.vert",
    "moved.vert.hlsl",
    "arithmetic.comp",
    "flow.comp",
    "layouts.comp",
    "widths.comp",
];

fn with_shaders(name: &str) -> Folder {
    let folder = Folder::new(name);
    for name in SHADERS.into_iter().chain(["lighting.glsl", "results.glsl", "buffers.h", "host.c", "vulkan.c"]) {
        folder.take(&format!("shaders/{name}"));
        folder.write(name, folder.read(&format!("shaders/{name}")));
    }
    folder
}

pub fn shader(arguments: &str) -> String {
    format!("dbgforge shader --glslang {} {arguments}", khronos("glslang"))
}

/// Each `FILE:LINE` that has code, by llvm-dwarfdump.
fn table(folder: &Folder) -> BTreeSet<String> {
    let mut files = Vec::new();
    let mut lines = BTreeSet::new();
    for row in folder.run("llvm-dwarfdump-22 --debug-line a.o").lines() {
        match row.split_whitespace().collect::<Vec<_>>()[..] {
            ["name:", name] => files.push(name.trim_matches('"').rsplit('/').next().unwrap().to_owned()),
            [address, line, _, file, ..] if address.starts_with("0x0") && line != "0" => {
                lines.insert(format!("{}:{line}", files[file.parse::<usize>().unwrap()]));
            }
            _ => {}
        }
    }
    lines
}

#[test]
fn three_files_and_their_text() {
    let folder = with_shaders("shader_files");
    for gpu in GPUS {
        folder.run(&shader(&format!("lit.frag --gpu {gpu} -o a.o --keep-stages kept")));
        let lines = table(&folder);
        let files: BTreeSet<_> = lines.iter().map(|line| line.split(':').next().unwrap()).collect();
        assert_eq!(Vec::from_iter(files), ["generated.glsl", "lighting.glsl", "lit.frag"]);
        let view = viewed(&folder.run("dbgforge view a.o"));
        for (mnemonic, line) in
            [("image_sample", "lit.frag:14"), ("v_sqrt", "lit.frag:20"), ("_rcp", "lighting.glsl:3")]
        {
            assert_eq!(view.iter().find(|it| it.2.contains(mnemonic)).unwrap().3, line);
        }
        let before: BTreeSet<_> =
            viewed(&folder.run("dbgforge view kept/shader.spv")).into_iter().map(|it| it.3).collect();
        let differences = folder.json("diff kept/shader.spv a.o")["stages"][0]["differences"].clone();
        let lost = differences.as_array().unwrap().iter().filter(|it| it["kind"] == "line");
        let lost: BTreeSet<_> = lost.map(|it| it["name"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
        assert_eq!(lost, before.difference(&lines).map(String::as_str).filter(|&line| line != "(no line)").collect());
        assert!(!lines.contains("lit.frag:17"));
        assert!(!differences.as_array().unwrap().iter().any(|it| it["kind"] == "variable" && it["name"] == "colour"));
    }
    ["lit.frag", "lighting.glsl"].iter().for_each(|name| std::fs::remove_file(folder.path(name)).unwrap());
    for view in ["dbgforge view a.o", "dbgforge shader kept/shader.spv"].map(|command| folder.run(command)) {
        assert_has(&view, "generated.glsl:100 colour = vec4(texel.rgb * light, texel.a);");
        assert_has(&view, "lighting.glsl:3 float share");
        assert_has(&view, "in attenuate, inlined at lit.frag:21");
    }
    let instructions = viewed(&folder.run("dbgforge view a.o"));
    let (_, from, branch, _) = instructions.iter().find(|it| it.2.starts_with("s_cbranch")).unwrap();
    let listing = folder.run("llvm-objdump-22 -d a.o");
    let theirs = listing.lines().find(|line| line.contains(&format!("// {from:012X}:"))).unwrap();
    assert_has(theirs, &format!("<main+{}>", branch.split(' ').nth(1).unwrap()));
    let root = viewed(&folder.run("dbgforge view a.o")).into_iter().find(|it| it.2.starts_with("v_sqrt")).unwrap();
    let variables = folder.run(&format!("dbgforge lookup a.o {:#x} --variables", root.1 + 4));
    assert_has(&variables, &format!("away: float = w32{}", root.2.split([' ', ',']).nth(1).unwrap()));
}

#[test]
fn most_code_has_lines_and_none_depends_on_them() {
    let folder = with_shaders("shader_lines");
    for (name, gpu) in SHADERS.into_iter().flat_map(|name| GPUS.map(|gpu| (name, gpu))) {
        let [plain, described] = ["--no-debug", ""].map(|flag| {
            folder.run(&shader(&format!("{name} --gpu {gpu} -o a.o {flag}")));
            folder.run("llvm-objdump-22 -s -j .text a.o")
        });
        assert!(plain == described, "{name} on {gpu}");
        folder.run("llvm-dwarfdump-22 --verify a.o");
        assert_has(&folder.run("dbgforge check a.o"), "0 errors, 0 warnings");
        let view = viewed(&folder.run("dbgforge view a.o"));
        let placed = view.iter().filter(|it| it.3 != "(no line)").count();
        println!("{name} on {gpu}: {placed} of {}", view.len());
        assert!(100 * placed >= 77 * view.len());
    }
}

#[test]
fn every_volatile_access_is_made() {
    let folder = Folder::new("shader_volatile");
    let text = "#version 450\nlayout(binding = 0) volatile buffer B { uint flag; };
        layout(binding = 1, r32ui) volatile uniform uimage2D picture;
        void main() { uint sum = flag * flag + imageLoad(picture, ivec2(0)).x * imageLoad(picture, ivec2(0)).x;
        flag = sum; flag = sum; }";
    folder.write("a.comp", text);
    for level in 0..3 {
        let view = folder.run(&shader(&format!("a.comp -O{level}")));
        assert_eq!(["buffer_load", "image_load", "buffer_store"].map(|it| view.matches(it).count()), [2; 3]);
    }
}

#[test]
fn results_are_those_of_mesa() {
    let folder = with_shaders("shader_results");
    folder.run("gcc vulkan.c -lvulkan -o vulkan");
    let parse = |text: String| -> Vec<(f32, u32)> {
        text.lines()
            .map(|line| line.split_once(' ').unwrap())
            .map(|it| (it.0.parse().unwrap(), it.1.parse().unwrap()))
            .collect()
    };
    for name in ["arithmetic.comp", "flow.comp", "layouts.comp", "widths.comp"] {
        let constant = if name == "flow.comp" { "--constant 3=5" } else { "" };
        folder.run(&shader(&format!("{name} --gpu host -o a.o --keep-stages kept {constant}")));
        // Mesa 22 cannot read debug instructions.
        folder.run(&format!("{} --strip-debug --strip-nonsemantic kept/shader.spv -o plain.spv", khronos("spirv-opt")));
        folder.run(&format!("{} -O kept/shader.spv -o fast.spv", khronos("spirv-opt")));
        let mut vulkan = folder.command(
            "env VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.x86_64.json MESA_SHADER_CACHE_DISABLE=true ./vulkan",
        );
        let output = vulkan.stdin(std::fs::File::open(folder.path("plain.spv")).unwrap()).output().unwrap();
        let expected = parse(String::from_utf8(output.stdout).unwrap());
        assert!(expected.iter().filter(|it| it.0 != 0.0).count() > 100, "{}", String::from_utf8_lossy(&output.stderr));
        for input in [name, "fast.spv -O2", "plain.spv -O0"] {
            folder.run(&shader(&format!("{input} --gpu host -o a.o {constant}")));
            folder.run("gcc host.c a.o -lm -pthread -o host");
            let ours = parse(succeed(&mut folder.command("./host")));
            assert_eq!(ours.len(), expected.len());
            for (index, (ours, theirs)) in ours.iter().zip(&expected).enumerate() {
                let is_close = (ours.0 - theirs.0).abs() <= 1e-3 * theirs.0.abs().max(1.0);
                assert!(
                    is_close && ours.1 == theirs.1,
                    "{name} as {input}, result {} of {}: {ours:?}, not {theirs:?}",
                    index % 256,
                    index / 256
                );
            }
        }
    }
}

#[test]
fn source_strings_and_files_as_editors_save_them() {
    let folder = Folder::new("shader_saved");
    let text = "#version 450\nlayout(location = 0) in vec4 a;\nvoid main() {\n#line 40 2\n  gl_Position = a * a;\n#line 7 0\n}\n";
    folder.write("é/a.vert", text);
    let plain = folder.run(&shader("é/a.vert"));
    assert_has(&plain, "a.vert#2:40 gl_Position = a * a;");
    folder.write("é/a.vert", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(folder.run(&shader("é/a.vert")), plain);
    folder.write("é/a.vert", text.replace('\n', "\r"));
    assert_eq!(folder.run(&shader("é/a.vert")), plain);
    folder.write("é/a.vert", text.replace("#line 40 2", "#define BACK 2\n#line BACK"));
    assert!(folder.run(&shader("é/a.vert")).contains("  a.vert:2\n"));
}

#[test]
fn text_and_headings_follow_every_line_directive() {
    let folder = Folder::new("shader_directives");
    for (version, directive, file, line) in [
        (450, "#line 30 \"./x/../w.glsl\"", "w.glsl", 30),
        (450, "#line 30 \"C:\\\\g/w.glsl\"", "w.glsl", 30),
        (150, "#line 30", "a.frag", 31),
        (450, "/* // */ /*\n#line 900\n*/ // /*", "a.frag", 6),
    ] {
        let body = "void main() {\n  c = sqrt(v);\n}\n";
        folder.write("a.frag", format!("#version {version}\nin vec4 v; out vec4 c;\n{directive}\n{body}"));
        folder.run(&shader("a.frag -o a.o"));
        assert_has(&folder.run("dbgforge view a.o"), &format!("{file}:{} c = sqrt(v);", line + 1));
        assert_has(&folder.run("llvm-dwarfdump-22 a.o"), &format!("DW_AT_decl_line ({line})"));
    }
}

#[test]
fn macros_and_comments_in_another_encoding() {
    let folder = Folder::new("shader_macros");
    folder.write("a.frag", b"#version 450\n// gr\xf6\xdfe\nin float v; out float c;\nvoid main() { c = F(v); }\n");
    assert_has(&folder.run(&shader("a.frag -D F=sqrt")), "v_sqrt_f32");
    assert_has(&folder.run(&shader("a.frag -DF=cos")), "v_cos_f32");
    folder.write("a.frag", b"\xff\xfe#\0v\0");
    assert_has(&folder.fail(&shader("a.frag"), 2), "no text in UTF-8");
}

#[test]
fn hlsl_s_own_overloads() {
    let folder = Folder::new("shader_overloads");
    ["host.c", "buffers.h"].iter().for_each(|name| _ = folder.take(&format!("shaders/{name}")));
    let text = "RWStructuredBuffer<float> a : register(u0), b : register(u1), floats : register(u2);
        RWStructuredBuffer<uint> integers : register(u3);
        [numthreads(4, 2, 1)] void run(uint i : SV_GroupIndex) {
            floats[i] = ldexp(3.0 + i, 1.0 - i); integers[i] = mad(i, i + 2, 5u);
        }";
    folder.write("a.comp.hlsl", text);
    assert_has(&folder.fail(&shader("a.comp.hlsl"), 2), "with --entry");
    folder.run(&shader("a.comp.hlsl --entry run --gpu host -o a.o --keep-stages kept"));
    folder.run("gcc -Dshader_main=shader_run shaders/host.c a.o -lm -pthread -o host");
    let results = folder.run("./host");
    let (float, integer) = results.lines().nth(3).unwrap().split_once(' ').unwrap();
    assert_eq!((float.parse(), integer), (Ok(1.5), "20"));
    let differences = folder.json("diff kept/shader.spv a.o")["stages"][0]["differences"].clone();
    assert!(differences.as_array().unwrap().iter().all(|it| it["kind"] != "function"));
}

#[test]
fn includes_have_source_strings_too_and_are_sought_nearest_first() {
    let folder = Folder::new("shader_includes");
    let body = "layout(location = 0) in vec4 a;\nvoid main() { gl_Position = twice(squared(a)); }\n";
    folder.write("src/a.vert", format!("#version 450\n#include \"lib/é b.glsl\" /* one\ntwo */\n{body}"));
    let outer = "#include \"inner.glsl\"\n#include \"inner.glsl\"\nvec4 twice(vec4 x) { return x + x; }\n";
    let inner = "#ifndef INNER\n#define INNER\nvec4 squared(vec4 x) { return x * x; }\n#endif\n";
    folder.write("src/lib/é b.glsl", outer);
    folder.write("src/lib/inner.glsl", inner);
    ["far/lib/é b.glsl", "far/inner.glsl"].iter().for_each(|name| folder.write(name, "#error too far\n"));
    let plain = folder.run(&shader("src/a.vert -I far"));
    assert_has(&plain, "inner.glsl:3 vec4 squared");
    folder.write("src/lib/inner.glsl", format!("\u{feff}{}", inner.replace('\n', "\r\n")));
    assert_eq!(folder.run(&shader("src/a.vert -I far")), plain);
    folder.write("src/lib/é b.glsl", outer.replace("vec4 twice", "#line 30 4 // made\nvec4 twice"));
    let view = folder.run(&shader("src/a.vert -I far"));
    assert_has(&view, "é b.glsl#4:30 vec4 twice");
    assert_has(&view, "in twice, inlined at a.vert:5");
}

#[test]
fn inputs_and_outputs_of_hlsl_have_the_line_of_its_heading() {
    let view = with_shaders("shader_heading").run(&shader("moved.vert.hlsl"));
    assert!(!view.contains("inlined"));
    for (mnemonic, line) in [("buffer_load_format", 5), ("v_mul_f32", 7), ("v_cvt_f32_u32", 8), ("exp pos0", 5)] {
        let found = viewed(&view).into_iter().find(|it| it.2.contains(mnemonic)).unwrap();
        assert_eq!(found.3, format!("moved.vert.hlsl:{line}"));
    }
}

#[test]
fn the_stage_chooses_an_entry_point() {
    let folder = Folder::new("shader_entries");
    folder.write("a.vert", "#version 450\nvoid main() { gl_Position = vec4(1); }\n");
    folder.write("a.frag", "#version 450\nlayout(location = 0) out vec4 c;\nvoid main() { c = vec4(1); }\n");
    ["vert", "frag"].iter().for_each(|it| _ = folder.run(&format!("{} -V -g a.{it} -o {it}.spv", khronos("glslang"))));
    folder.run(&format!("{} vert.spv frag.spv -o both.spv", khronos("spirv-link")));
    assert_has(&folder.fail("dbgforge shader both.spv", 2), "--entry or --stage: main (vert), main (frag)");
    assert_has(&folder.run("dbgforge shader both.spv --stage vert"), "exp pos0");
    assert_has(&folder.run("dbgforge shader both.spv --stage frag"), "exp mrt0");
    assert_has(&folder.fail("dbgforge shader vert.spv --stage frag", 2), "no such entry point, only main (vert)");
}

/// LLVM 22 crashes at the markers of `c`.
#[test]
fn only_the_values_that_upset_llc_are_lost() {
    let folder = Folder::new("shader_upset");
    let body = "vec2 at = uv * uv + 0.5;\nc = vec4(0);\nif (at.x < 1) c = texture(picture, at);";
    folder.write(
        "a.frag",
        format!("#version 330\nuniform sampler2D picture; in vec2 uv; out vec4 c;\nvoid main() {{\n{body}\n}}\n"),
    );
    let output = folder.command(&shader("a.frag -o a.o")).output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), "warning: a.frag: 4 of its ... values have no places");
    let dump = folder.run("dbgforge dump a.o");
    assert_has(dump.split("variable at: vec2").nth(1).unwrap(), "bytes 0..4 w32v");
}

#[test]
fn what_a_shader_takes_of_the_gpu() {
    let folder = Folder::new("shader_resources");
    let text = "#version 450\nlayout(local_size_x = 64) in;\nlayout(binding = 0) buffer B { uint o[]; };\nshared uint tile[300];
        void main() { uint own[200]; uint x = gl_LocalInvocationID.x; for (uint i = 0; i < 200; i++) own[i] = o[i];
        tile[x] = own[o[x]]; barrier(); o[x] = tile[o[0]]; }";
    folder.write("a.comp", text);
    for gpu in GPUS {
        let view = folder.run(&shader(&format!("a.comp --gpu {gpu}")));
        let numbers: Vec<u64> = view.lines().next().unwrap().split(' ').filter_map(|it| it.parse().ok()).collect();
        let [vector, scalar, scratch, shared, occupancy] = numbers[..] else { panic!("{view}") };
        let highest = |bank: char| {
            let operands =
                viewed(&view).into_iter().flat_map(|it| Vec::from_iter(it.2.split([' ', ',']).map(str::to_owned)));
            let last = |operand: String| {
                operand.strip_prefix(bank)?.trim_end_matches(']').rsplit(':').next()?.parse::<u64>().ok()
            };
            operands.filter_map(last).max().unwrap()
        };
        // Three hold the invocation's id at the start.
        assert_eq!((vector, shared), (3.max(highest('v') + 1), 1200), "{view}");
        assert!(scalar > highest('s') && (800..900).contains(&scratch) && (1..=20).contains(&occupancy), "{view}");
    }
}

#[test]
fn subgroups_texel_buffers_and_the_pipeline_s_built_ins() {
    let folder = Folder::new("shader_features");
    let extensions = ["KHR_shader_subgroup_quad", "KHR_shader_subgroup_arithmetic", "EXT_multiview"];
    let extensions = String::from_iter(extensions.map(|name| format!("#extension GL_{name} : require\n")));
    let inputs = "layout(binding = 0) uniform samplerBuffer texels; layout(binding = 1) uniform samplerCube sky;
        layout(binding = 2, r32ui) uniform uimageBuffer counts; layout(location = 0) in vec4 v; layout(location = 0) out vec4 c;";
    for (name, statement, sign) in [
        ("a.frag", "c = texelFetch(texels, int(v.x));", "buffer_load_format_xyzw"),
        ("a.frag", "c = vec4(imageAtomicAdd(counts, int(v.x), 1u));", "buffer_atomic_add"),
        ("a.frag", "c = textureGrad(sky, v.xyz, v.yzw, v.zwx);", "image_sample_d"),
        ("a.frag", "c = subgroupQuadSwapHorizontal(v);", "ds_bpermute_b32"),
        ("a.frag", "c = subgroupAdd(v);", "v_readlane_b32"),
        ("a.frag", "c = vec4(gl_PrimitiveID, gl_Layer, gl_ViewIndex, 0);", "v_cvt_f32_i32"),
        ("a.vert", "gl_Position = vec4(gl_BaseVertex, gl_BaseInstance, gl_DrawID, gl_ViewIndex);", "v_cvt_f32_i32"),
    ] {
        folder.write(name, format!("#version 460\n{extensions}{inputs}\nvoid main() {{\n{statement}\n}}\n"));
        for gpu in ["gfx906", "gfx1100", "gfx1201"] {
            let view = viewed(&folder.run(&shader(&format!("{name} --gpu {gpu}"))));
            let is_sign = |text: &str| text.contains(&sign[2..]);
            assert!(
                view.iter().any(|it| is_sign(&it.2) && it.3 == format!("{name}:8")),
                "{statement} on {gpu}: {view:?}"
            );
        }
    }
    folder.write("a.comp.hlsl", "RWStructuredBuffer<uint> o;\n[numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) { o[i] = WavePrefixSum(i); }");
    assert_has(&folder.run(&shader("a.comp.hlsl")), "v_readlane_b32");
}

#[test]
fn registers_of_hlsl_are_apart() {
    let folder = Folder::new("shader_registers");
    let resources = "StructuredBuffer<float> i : register(t0); RWStructuredBuffer<float> o : register(u0);";
    let body = "[numthreads(1, 1, 1)] void main() { o[0] = i[0] * k; }";
    folder.write("a.comp.hlsl", format!("cbuffer C : register(b0) {{ float k; }};\n{resources}\n{body}\n"));
    let view = folder.run(&shader("a.comp.hlsl"));
    ["0x30", "0x70", "0xb0"].iter().for_each(|offset| assert_has(&view, &format!("s_load_b128...{offset}")));
}

#[test]
fn what_cannot_be_compiled() {
    let folder = with_shaders("shader_refused");
    for (statement, message) in [
        ("n = uint(int8_t(n) * int8_t(n));", "error: a.comp:5: OpTypeInt of 8 bits is not supported"),
        ("n = nothing;", "a.comp:5...'nothing' : undeclared identifier"),
    ] {
        let start = "#version 450\n#extension GL_EXT_shader_explicit_arithmetic_types : require\nlayout(binding = 0) buffer B { uint n; };";
        folder.write("a.comp", format!("{start}\nvoid main() {{\n{statement}\n}}\n"));
        assert_has(&folder.fail(&shader("a.comp -o a.o"), 2), message);
        assert!(!folder.path("a.o").exists());
    }
    assert_has(&folder.fail("dbgforge shader lit.frag --glslang none", 2), "Install glslang");
    assert_has(&folder.fail(&shader("lit.frag --llc none"), 2), "Install LLVM");
    assert_has(&folder.fail(&shader("lit.frag -o lit.frag"), 2), "is an input");
    assert_has(&folder.fail(&shader("lit.frag -o a --html ./a"), 2), "is named twice");
    assert_has(&folder.fail(&shader("lit.frag -o shaders"), 2), "not a regular file");
}

#[test]
fn damaged_modules_end_in_a_message() {
    let folder = with_shaders("shader_damaged");
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["images.frag", "flow.comp", "arithmetic.comp"] {
        folder.run(&shader(&format!("{name} -o a.o --keep-stages kept")));
        for _ in 0..150 {
            let mut bytes = folder.read("kept/shader.spv");
            for _ in 0..2 {
                let word = random.usize(5..bytes.len() / 4);
                bytes[4 * word] = random.u8(..);
            }
            folder.write("a.spv", bytes);
            assert_has(&folder.fail("dbgforge shader a.spv --opt none", 2), "error: a.spv");
        }
    }
}

const INCLUDER: &str =
    "#version 450\n#include \"inc.glsl\"\nlayout(location = 0) in vec4 a;\nvoid main() { gl_Position = twice(a); }\n";
const INCLUDED: &str = "// A comment\nvec4 twice(vec4 v) {\n  return v + v;\n}\n";

#[test]
fn an_include_is_never_overwritten() {
    let folder = Folder::new("shader_include_kept");
    folder.write("a.vert", INCLUDER);
    folder.write("inc.glsl", INCLUDED);
    for outputs in ["-o inc.glsl", "-o a.o --html inc.glsl"] {
        assert_has(&folder.fail(&shader(&format!("a.vert {outputs}")), 2), "inc.glsl is an input");
        assert!(folder.read("inc.glsl") == INCLUDED.as_bytes() && !folder.path("a.o").exists());
    }
    for spelling in ["#include <inc.glsl>", "/* c */ #include \"inc.glsl\"", "#include \\\n\"inc.glsl\""] {
        folder.write("b.vert", INCLUDER.replace("#include \"inc.glsl\"", spelling));
        assert_has(&folder.fail(&shader("b.vert -o inc.glsl"), 2), "inc.glsl is an input");
        let shared = spelling.replace("inc.glsl", &format!("/{}", folder.path("inc.glsl").display()));
        folder.write("b.vert", INCLUDER.replace("#include \"inc.glsl\"", &shared));
        assert_has(&folder.fail(&shader("b.vert"), 2), "inc.glsl is on a network share");
    }
    let plain = folder.run(&shader("a.vert"));
    assert_has(&plain, "inc.glsl:3 return v + v;");
    folder.write("inc.glsl", INCLUDED.replace('\n', "\r"));
    assert_eq!(folder.run(&shader("a.vert")), plain);
}

#[test]
fn hlsl_s_remainder_has_the_sign_of_the_dividend() {
    let folder = with_shaders("shader_remainder");
    let text = "RWStructuredBuffer<float> results : register(u0);
        [numthreads(1, 1, 1)] void main() {
            int a = -1;
            float x = -1.5, y = 5.5;
            y %= -4.0; // No fmod here
            float2 both = fmod(float2(x, 9.0), 4.0);
            float all[] = {a % 4, 7 % (4 * a), x % 4.0, y, both.x, both.y, fmod(-1.0, 4.0), fmod(-7, 4), -1 % 4};
            for (int index = 0; index < 9; index++) results[index] = all[index];
        }";
    folder.write("a.comp.hlsl", text);
    let runner = "#include <stdio.h>
        struct { char image[48]; float *buffer; unsigned size, unused; } slot = {{0}, (float[9]){0}, 36};
        void shader_main(void *, void *, unsigned *);
        int main(void) {
            shader_main(&slot, 0, (unsigned[9]){1, 1, 1});
            for (int index = 0; index < 9; index++) printf(\"%g \", slot.buffer[index]);
        }";
    folder.write("run.c", runner);
    folder.run(&shader("a.comp.hlsl --gpu host -o a.o"));
    folder.run("gcc run.c a.o -lm -o run");
    assert_eq!(folder.run("./run"), "-1 3 -1.5 1.5 -1.5 1 -1 -3 -1 ");

    folder.write("a.comp.hlsl", text.replace("x % 4.0", "5.5 % 4.0"));
    assert_has(&folder.fail(&shader("a.comp.hlsl --gpu host -o a.o"), 2), "`%` of two float constants");
    folder.write(
        "a.frag.hlsl",
        "float fmod(float a, float b) { return a; }\nfloat main() : SV_Target { return fmod(1, 2); }",
    );
    folder.run(&shader("a.frag.hlsl"));
}
