//! `dbgforge shader`: its lines by LLVM's tools, and its results by Mesa's driver for the CPU.

use std::collections::BTreeSet;

use super::{khronos, viewed};
use crate::support::{Folder, assert_has, succeed};

const GPUS: [&str; 3] = ["gfx906", "gfx1030", "gfx1100"];
const SHADERS: [&str; 6] =
    ["lit.frag", "images.frag", "moved.vert.hlsl", "arithmetic.comp", "flow.comp", "layouts.comp"];

fn with_shaders(name: &str) -> Folder {
    let folder = Folder::new(name);
    for name in SHADERS.into_iter().chain(["lighting.glsl", "results.glsl", "buffers.h", "host.c", "vulkan.c"]) {
        folder.take(&format!("shaders/{name}"));
        folder.write(name, folder.read(&format!("shaders/{name}")));
    }
    folder
}

fn shader(arguments: &str) -> String {
    format!("dbgforge shader --glslang {} {arguments}", khronos("glslang"))
}

/// Each `FILE:LINE` that has code, by llvm-dwarfdump.
fn table(folder: &Folder) -> BTreeSet<String> {
    let (mut files, mut lines) = (Vec::new(), BTreeSet::new());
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
            [("image_sample", "lit.frag:14"), ("v_sqrt", "lit.frag:20"), ("v_rcp", "lighting.glsl:3")]
        {
            assert_eq!(view.iter().find(|it| it.2.starts_with(mnemonic)).unwrap().3, line);
        }
        let before: BTreeSet<_> =
            viewed(&folder.run("dbgforge view kept/shader.spv")).into_iter().map(|it| it.3).collect();
        let differences = folder.json("diff kept/shader.spv a.o")["stages"][0]["differences"].to_string();
        for lost in before.difference(&lines).filter(|&line| line != "(no line)") {
            assert!(differences.contains(lost.split(':').nth(1).unwrap()), "{lost} in {differences}");
        }
        assert!(!lines.contains("lit.frag:17"));
    }
    ["lit.frag", "lighting.glsl"].iter().for_each(|name| std::fs::remove_file(folder.path(name)).unwrap());
    for view in ["dbgforge view a.o", "dbgforge shader kept/shader.spv"].map(|command| folder.run(command)) {
        assert_has(&view, "generated.glsl:100 colour = vec4(texel.rgb * light, texel.a);");
        assert_has(&view, "lighting.glsl:3 float share");
        assert_has(&view, "in attenuate, inlined at lit.frag:21");
    }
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
        // LLVM gives no line to the code where lanes meet again, and glslang none to HLSL's inputs and outputs.
        assert!(100 * placed >= view.len() * if name == "flow.comp" || name.ends_with("hlsl") { 70 } else { 80 });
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
    for name in ["arithmetic.comp", "flow.comp", "layouts.comp"] {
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
    folder.write("é/a.vert", text.replace("#line 40 2", "#define BACK 2\n#line BACK"));
    assert!(folder.run(&shader("é/a.vert")).contains("  a.vert:2\n"));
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
        ("n = subgroupAdd(n);", "at a.comp:5: OpGroupNonUniformIAdd is not supported"),
        ("n = uint(double(n) * 0.1lf);", "at a.comp:5: OpTypeFloat of 64 bits is not supported"),
        ("n = nothing;", "a.comp:5...'nothing' : undeclared identifier"),
    ] {
        let start = "#version 450\n#extension GL_KHR_shader_subgroup_arithmetic : require\nlayout(binding = 0) buffer B { uint n; };";
        folder.write("a.comp", format!("{start}\nvoid main() {{\n{statement}\n}}\n"));
        assert_has(&folder.fail(&shader("a.comp -o a.o"), 2), message);
        assert!(!folder.path("a.o").exists());
    }
    assert_has(&folder.fail("dbgforge shader lit.frag --glslang none", 2), "Install glslang");
    assert_has(&folder.fail(&shader("lit.frag --llc none"), 2), "Install LLVM");
    assert_has(&folder.fail(&shader("lit.frag -o lit.frag"), 2), "cannot also be an output");
}

#[test]
fn damaged_modules_end_in_a_message() {
    let (folder, mut random) = (with_shaders("shader_damaged"), fastrand::Rng::with_seed(1));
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
