//! SPIR-V from glslang, before and after spirv-opt.

use super::{khronos, stacks, viewed};
use crate::support::{Folder, assert_has, assert_lacks};

fn compile(folder: &Folder, flag: &str) {
    folder.take("shaders/lit.frag shaders/lighting.glsl");
    folder.run(&format!("{} -V {flag} shaders/lit.frag -o a.spv", khronos("glslang")));
    folder.run(&format!("{} -O a.spv -o optimized.spv", khronos("spirv-opt")));
    std::fs::remove_dir_all(folder.path("shaders")).unwrap();
}

#[test]
fn source_text_includes_and_line_directives() {
    let folder = Folder::new("spirv_source");
    for flag in ["-g", "-gVS"] {
        compile(&folder, flag);
        let text = folder.run("dbgforge view a.spv");
        assert_has(&text, "lit.frag:14 vec4 texel = texture(albedo, uv);");
        assert_has(&text, "lighting.glsl:4 return share * share;");
        let view = viewed(&text);
        for (instruction, place) in [
            ("OpImageSample", "lit.frag:14"),
            ("FClamp", "lighting.glsl:3"),
            ("OpKill", "lit.frag:16"),
            ("OpVectorTimesScalar", "generated.glsl:100"),
        ] {
            assert_eq!(view.iter().find(|it| it.2.contains(instruction)).unwrap().3, place);
        }
        assert_has(&folder.run("dbgforge dump a.spv --function main"), "texel: float[4] = [%");
        assert_has(&folder.run("dbgforge check a.spv"), "0 errors");
        folder.run("dbgforge dump a.spv --json -o a.json");
        folder.run("dbgforge diff a.spv a.json a.spv");
        crate::mutation::reading_survives(&folder.path("a.spv"), 300);
    }
}

#[test]
fn diff_names_what_the_optimiser_loses() {
    let folder = Folder::new("spirv_diff");
    compile(&folder, "-g");
    let lost = folder.expect("dbgforge diff a.spv optimized.spv", 1);
    for sign in ["lost...function attenuate", "lost...variable texel", "lost...line ...lit.frag:17"] {
        assert_has(&lost, sign);
    }
    compile(&folder, "-gV");
    let lost = folder.expect("dbgforge diff a.spv optimized.spv", 1);
    assert_has(&lost, "lost...line ...lit.frag:17");
    ["attenuate", "variable texel"].into_iter().for_each(|kept| assert_lacks(&lost, &format!("lost...n {kept}")));
    let clamp =
        viewed(&folder.run("dbgforge view optimized.spv")).into_iter().find(|it| it.2.contains("FClamp")).unwrap();
    assert_eq!(
        stacks(&folder, "optimized.spv", &[format!("{:#x}", clamp.1)]),
        [["attenuate lighting.glsl:3", "main lit.frag:21"]]
    );
}

#[test]
fn opencl_debug_information() {
    let folder = Folder::new("spirv_opencl");
    folder.take("opencl.spvasm");
    folder.run(&format!("{} opencl.spvasm -o a.spv", khronos("spirv-as")));
    let view = folder.run("dbgforge view a.spv");
    assert_has(&view, "a.hlsl:2 return 2 * n;");
    let address = format!("{:#x}", viewed(&view).into_iter().find(|it| it.2.contains("OpIAdd")).unwrap().1);
    assert_eq!(stacks(&folder, "a.spv", std::slice::from_ref(&address)), [["twice a.hlsl:2", "main a.hlsl:5"]]);
    assert_has(&folder.run(&format!("dbgforge lookup a.spv {address} --variables")), "n: int = constant 21");
}

#[test]
fn another_file_supplies_the_source() {
    let folder = Folder::new("spirv_supplied");
    compile(&folder, "-g");
    folder.write("a.c", "#line 14 \"<stdin>\"\nint f(void) { return 1; }\n");
    folder.run("clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -g -c a.c");
    assert_has(&folder.run("dbgforge view a.o --source-from a.spv"), "lit.frag:14 vec4 texel");
}

#[test]
fn strides_of_arrays_and_matrices() {
    let folder = Folder::new("spirv_strides");
    let block = "uniform U { float k[3]; mat2 m; layout(row_major) mat2x3 r; layout(row_major) mat4x2 s; } u;";
    folder.write(
        "a.vert",
        format!("#version 450\nlayout(binding = 0) {block}\nvoid main() {{ gl_PointSize = u.k[1]; }}\n"),
    );
    folder.run(&format!("{} -V -g a.vert -o a.spv", khronos("glslang")));
    let types = folder.json("dump a.spv")["types"].clone();
    let field = |index: usize| &types[types["U"]["fields"][index]["type"].as_str().unwrap()];
    assert_eq!([0, 1].map(|index| types[field(index)["of"].as_str().unwrap()]["size"].clone()), [16, 16]);
    assert_eq!((&types["U"]["fields"][2]["type"], &types["U"]["size"]), (&"unknown".into(), &160.into()));
    assert_has(&folder.run("dbgforge dump a.spv --type U"), "+128 s: float[4][2] by columns");
}
