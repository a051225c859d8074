//! What nvcc, clang, Triton and HIP make.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{HIP, assemblers, compile_kernels, nvdisasm, nvidia, viewed};
use crate::support::{Folder, assert_has, succeed, tool};

/// The names of the variables that have a place, by llvm-dwarfdump.
fn placed_by_llvm(folder: &Folder, file: &str) -> BTreeSet<String> {
    let text = folder.run(&format!("llvm-dwarfdump-22 {file}"));
    let is_variable = |entry: &&str| entry.contains("DW_TAG_variable") || entry.contains("DW_TAG_formal_parameter");
    let name = |entry: &str| {
        let line = entry.lines().find(|line| line.contains("DW_AT_name") || line.contains("DW_AT_abstract_origin"))?;
        Some(line.split('"').nth(1)?.to_owned())
    };
    text.split("\n\n").filter(is_variable).filter(|entry| entry.contains("DW_OP_")).filter_map(name).collect()
}

fn placed_by_us(folder: &Folder, file: &str) -> BTreeSet<String> {
    let mut pending = vec![folder.json(&format!("dump {file}"))["units"].take()];
    let mut names = BTreeSet::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => {
                let is_placed = fields.contains_key("location") || fields.contains_key("locations");
                let name = fields.get("name").and_then(Value::as_str).filter(|_| is_placed);
                names.extend(name.and_then(|name| name.rsplit("::").next()).map(str::to_owned));
                pending.extend(fields.into_iter().map(|field| field.1));
            }
            _ => {}
        }
    }
    names
}

/// `judged` is the same program in a form that LLVM reads.
#[track_caller]
fn assert_whole(folder: &Folder, file: &str, judged: &str, at_least: usize) {
    assert_has(&folder.run(&format!("dbgforge check {file}")), " 0 errors");
    let theirs = placed_by_llvm(folder, judged);
    assert!(theirs.len() >= at_least, "{file}: {theirs:?}");
    assert_eq!(Vec::from_iter(theirs.difference(&placed_by_us(folder, file))), [] as [&String; 0], "{file}");
}

#[test]
fn from_nvcc() {
    let folder = Folder::new("nvcc");
    folder.take("everyday.cu");
    folder.run(&format!("{} -arch=sm_80 -G -ptx everyday.cu -o k.ptx", nvidia("nvcc")));
    for gpu in ["sm_120", "sm_80"] {
        folder.run(&format!("{} -g -arch={gpu} k.ptx -o k.cubin", nvidia("ptxas")));
        assert_whole(&folder, "k.cubin", "k.cubin", 16);
    }
    assert_whole(&folder, "k.ptx", "k.cubin", 16);
    assert_has(&folder.run("dbgforge lookup k.ptx scale+9 --variables"), "count: int = [parameter scale_param_2]");
    // The kernel loads it from there.
    assert_has(&folder.run("dbgforge lookup k.cubin scale+0x400 --variables"), "count: int = [parameter RZ+0x170]");
    let code = folder.run(&format!("dbgforge view k.cubin --function scale --disassembler {}", nvdisasm()));
    assert_has(&code, "MOV R..., 0x10 ");
    assert_has(&code, "LDC ...+0x160]");
    folder.run(&format!("{} -arch=sm_80 -lineinfo -ptx everyday.cu -o k.ptx", nvidia("nvcc")));
    assert_has(&folder.run("dbgforge check k.ptx"), " 0 errors");
}

#[test]
fn from_clang() {
    let folder = Folder::new("clang_cuda");
    for flags in ["-g -O0", "-g -O2 --cuda-noopt-device-debug"] {
        compile_kernels(&folder, flags);
        folder.run(&format!("{} -g clang.ptx -o k.cubin", assemblers()[0]));
        ["clang.ptx", "k.cubin"].into_iter().for_each(|file| assert_whole(&folder, file, "k.cubin", 6));
    }
}

#[test]
fn from_hip() {
    let folder = Folder::new("hip");
    folder.take("everyday.hip");
    for (gpu, level, at_least) in [("gfx942", "-O2", 7), ("gfx1100", "-O2", 7), ("gfx1100", "-O0", 14)] {
        folder.run(&format!(
            "{HIP} --offload-arch={gpu} -g {level} --cuda-device-only --no-gpu-bundle-output -c everyday.hip -o k.o"
        ));
        assert_whole(&folder, "k.o", "k.o", at_least);
    }
    let dump = folder.run("dbgforge dump k.o --function square");
    assert_has(dump.split("parameter value: float\n").nth(1).unwrap().lines().next().unwrap(), "[private s33+0x4]");
}

#[test]
fn from_triton() {
    let folder = Folder::new("triton");
    folder.take("triton_kernel.py");
    succeed(folder.command("python3 triton_kernel.py").env("PYTHONPATH", tool("triton")).env("TRITON_HOME", &folder.0));
    for file in ["k.ptx", "k.cubin", "k.hsaco"] {
        assert_has(&folder.run(&format!("dbgforge check {file}")), " 0 errors, 0 warnings");
        let tool = if file == "k.cubin" { nvdisasm() } else { "llvm-objdump-22".to_owned() };
        let view = viewed(&folder.run(&format!("dbgforge view {file} --disassembler {tool}")));
        let is_store = |text: &str| ["st.global", "STG", "global_store"].iter().any(|it| text.contains(it));
        assert_eq!(view.iter().find(|it| is_store(&it.2)).unwrap().3, "triton_kernel.py:19", "{file}");
    }
}

const MOVING: &str = ".version 8.0\n.target sm_80\n.address_size 64
.visible .entry k(.param .u64 k_out, .param .u32 k_count) {
    .local .align 8 .b8 depot[8];
    .reg .pred %p<2>;
    .reg .b32 %r<5>, %numbered<20>, with_a_long_name;
    .reg .b64 %rd1;
    ld.param.u64 %rd1, [k_out];
    ld.param.u32 %r1, [k_count];
    mov.u32 %r2, 0;
    mov.u32 %r3, 0;
$loop:
    add.s32 %r3, %r3, %r2;
    add.s32 %r2, %r2, 1;
    setp.lt.s32 %p1, %r2, %r1;
$tested:
    @%p1 bra $loop;
    st.local.u32 [depot+4], %r3;
$spilled:
    xor.b32 with_a_long_name, %r3, 85;
    xor.b32 %numbered17, %r3, 51;
$stores:
    st.global.u32 [%rd1], with_a_long_name;
    st.global.u32 [%rd1+4], %numbered17;
    st.global.u32 [%rd1+8], with_a_long_name;
    st.global.u32 [%rd1+12], %numbered17;
    ret;
}
";

#[test]
fn every_kind_of_location_reaches_the_cubin() {
    let folder = Folder::new("ptx_moving");
    folder.write("plain.ptx", MOVING);
    let register = |name| json!({"register": name});
    let over = |start: &str, end: Value, location| json!({"range": [start, end], "location": location});
    let in_loop = |location| [over("$loop", "$spilled".into(), location)];
    let piece = |offset, name| json!({"offset": offset, "size": 4, "location": register(name)});
    let variables = json!([
        {"name": "count", "type": "i32", "location": {"in_space": {"space": "parameter", "address": "static:k_count"}}},
        {"name": "sum", "type": "i32", "locations": [
            over("$loop", "$spilled".into(), register("%r3")),
            over("$spilled", 16.into(), json!({"in_space": {"space": "private", "address": "static:depot+4"}})),
        ]},
        {"name": "more", "type": "bool", "locations": [over("$tested", "$spilled".into(), register("%p1"))]},
        {"name": "pair", "type": "i64", "locations": in_loop(json!({"pieces": [piece(0, "%r2"), piece(4, "%r3")]}))},
        {"name": "twice", "type": "i32", "locations": in_loop(json!({"computed_value": ["%r2", "2", "*"]}))},
        {"name": "long", "type": "i32", "locations": [over("$stores", 16.into(), register("with_a_long_name"))]},
        {"name": "numbered", "type": "i32", "locations": [over("$stores", 16.into(), register("%numbered17"))]},
        {"name": "first", "type": "i32", "locations": [over("$stores", 16.into(), json!({"memory": "%rd1+0"}))]},
    ]);
    let function = json!({"name": "k", "at": "k", "size": 16, "lines": [{"at": 0, "line": 2}], "variables": variables});
    let model = json!({"dbgforge": 2, "architecture": "ptx", "platform": "system_v", "units": [{"name": "k.toy", "functions": [function]}]});
    folder.write("k.json", model.to_string());
    assert_eq!(folder.json("emit k.json --into plain.ptx -o k.ptx")["warnings"], json!([]));
    assert_has(&folder.run("dbgforge check k.ptx"), " 0 errors");
    for ptxas in assemblers() {
        folder.run(&format!("{ptxas} -g k.ptx -o k.cubin"));
        let view = viewed(&folder.run(&format!("dbgforge view k.cubin --disassembler {}", nvdisasm())));
        let find = |sign: &str| view.iter().rfind(|it| it.2.contains(sign)).unwrap();
        let at = |offset: u64| folder.run(&format!("dbgforge lookup k.cubin k+{offset:#x} --variables"));
        let operand =
            |text: &str, index| text.split([' ', ',']).filter(|it| !it.is_empty()).nth(index).unwrap().to_owned();

        let (_, offset, comparison, _) = find("ISETP.LT");
        let counter = operand(comparison, 3);
        for expected in [
            format!("pair: i64 = bytes 0..4 {counter}, bytes 4..8 R"),
            format!("twice: i32 = computed ({counter} 2 *)"),
        ] {
            assert_has(&at(*offset), &expected);
        }
        assert_has(&at(find("@P0 BRA").1), "more: bool = P0");
        let stores: Vec<_> = view.iter().filter(|it| it.2.starts_with("STG")).collect();
        for (store, name) in stores.iter().zip(["long", "numbered"]) {
            assert_has(&at(store.1), &format!("{name}: i32 = {} ", operand(&store.2, 2)));
        }
        for expected in
            ["count: i32 = [parameter RZ+0x168]", "sum: i32 = [private frame-0x4]", "first: i32 = [computed (R"]
        {
            assert_has(&at(stores[1].1), expected);
        }
    }
    folder.write("k.json", model.to_string().replace("with_a_long_name", "mistyped"));
    assert_has(
        &folder.fail("dbgforge emit k.json --into plain.ptx -o k.ptx", 2),
        "does not declare the register of variable long",
    );
}
