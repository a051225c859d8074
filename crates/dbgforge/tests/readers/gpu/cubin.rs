//! Cubins, against nvdisasm.

use super::ptx::emit_inlined;
use super::{assemblers, compile_kernels, nvdisasm, stacks, viewed};
use crate::support::{Folder, assert_has, hex};

/// Each instruction's kernel, offset and places, innermost first.
fn by_nvdisasm(folder: &Folder) -> Vec<(String, u64, Vec<String>)> {
    let mut kernel = String::new();
    let mut places = Vec::new();
    let mut is_used = false;
    let mut all = Vec::new();
    for line in folder.run(&format!("{} -c -gi k.cubin", nvdisasm())).lines().map(str::trim) {
        if let Some(name) = line.strip_prefix(".text.").and_then(|rest| rest.strip_suffix(':')) {
            kernel = name.to_owned();
            places = Vec::new();
        } else if let Some((path, rest)) =
            line.strip_prefix("//## File \"").and_then(|rest| rest.split_once("\", line "))
        {
            places.retain(|_| !is_used);
            places.push(format!("{}:{}", path.rsplit('/').next().unwrap(), rest.split(' ').next().unwrap()));
            is_used = false;
        } else if let Some((offset, _)) = line.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
            all.push((kernel.clone(), hex(offset).unwrap(), places.clone()));
            is_used = true;
        }
    }
    all
}

fn compare(folder: &Folder) {
    let expected = by_nvdisasm(folder);
    assert!(expected.first().unwrap().0 != expected.last().unwrap().0);
    let addresses: Vec<_> = expected.iter().map(|(kernel, offset, _)| format!("{kernel}+{offset:#x}")).collect();
    let view = viewed(&folder.run(&format!("dbgforge view k.cubin --disassembler {}", nvdisasm())));
    assert_eq!(view.len(), expected.len());
    for ((kernel, offset, places), stack) in expected.iter().zip(stacks(folder, "k.cubin", &addresses)) {
        assert!(stack.last().unwrap().starts_with(kernel));
        let ours: Vec<_> =
            stack.iter().map(|frame| frame.split_once(' ').unwrap().1).filter(|&place| place != ":0").collect();
        assert_eq!(ours, *places, "{kernel}+{offset:#x}");
        let shown = view.iter().find(|it| (&it.0, it.1) == (kernel, *offset)).unwrap();
        assert_eq!(shown.3, places.first().map_or("(no line)", String::as_str));
    }
    assert_has(&folder.run("dbgforge check k.cubin"), "0 errors");
    let info = dbgforge::DebugInfo::open(folder.path("k.cubin"), &Default::default()).unwrap();
    let mut kernels = [&expected[0].0, &expected.last().unwrap().0].map(|name| (info.address_of(name).unwrap(), name));
    kernels.sort();
    assert_eq!(info.address_of(&format!("{}+{}", kernels[0].1, kernels[1].0 - kernels[0].0)), None);
}

#[test]
fn lines_and_inlining_of_each_kernel() {
    let folder = Folder::new("cubin_lines");
    for ptxas in assemblers() {
        for (options, flag) in [("", "-g"), ("--directives-only", "-lineinfo")] {
            emit_inlined(&folder, options);
            folder.run(&format!("{ptxas} {flag} k.ptx -o k.cubin"));
            compare(&folder);
        }
        compile_kernels(&folder, "-g -O2 --cuda-noopt-device-debug");
        folder.run(&format!("{ptxas} -g clang.ptx -o k.cubin"));
        compare(&folder);
    }
    crate::mutation::reading_survives(&folder.path("k.cubin"), 400);
    assert_has(&folder.fail("dbgforge view k.cubin --disassembler none", 2), "pip install nvidia-cuda-nvdisasm");
}

#[test]
fn variables_are_in_the_machines_registers() {
    let folder = Folder::new("cubin_registers");
    emit_inlined(&folder, "");
    folder.run(&format!("{} -g k.ptx -o k.cubin", assemblers()[0]));
    let view = viewed(&folder.run(&format!("dbgforge view k.cubin --function first --disassembler {}", nvdisasm())));
    let (_, offset, store, _) = view.iter().find(|it| it.2.starts_with("STG")).unwrap();
    let stored = store.split(", ").nth(1).unwrap().trim();
    let variables = folder.run(&format!("dbgforge lookup k.cubin first+{offset:#x} --variables"));
    assert_has(&variables, &format!("bits: u32 = {stored}"));
    let variables = folder.run("dbgforge lookup k.cubin first+0x140 --variables");
    assert_has(&variables, "out: u32* = bytes 0..4 R..., bytes 4..8 R");
}

#[test]
fn diff_names_what_ptxas_loses() {
    let folder = Folder::new("cubin_diff");
    compile_kernels(&folder, "-g -O2 --cuda-noopt-device-debug");
    let plain = String::from_utf8(folder.read("clang.ptx")).unwrap().replace(", debug", "");
    folder.write("plain.ptx", plain.split_once(".section").unwrap().0);
    folder.run(&format!("{} -lineinfo plain.ptx -o fast.cubin", assemblers()[0]));
    assert_has(&folder.expect("dbgforge diff clang.ptx fast.cubin", 1), "lost...variable total");
    folder.run(&format!("{} -g clang.ptx -o k.cubin", assemblers()[0]));
    let differences = folder.json("diff clang.ptx k.cubin")["stages"][0]["differences"].clone();
    assert!(
        differences.as_array().unwrap().iter().all(|it| it["kind"] == "location" || it["kind"] == "line"),
        "{differences}"
    );
}

#[test]
fn an_accent_in_the_path_and_a_kernels_own_copy_of_a_function() {
    let folder = Folder::new("cubin_names");
    let helper = "__attribute__((device, noinline)) int helper(int n) { return n * n; }";
    folder.write("é/kernels.cu", format!("{helper}\n__attribute__((global)) void k(int *p) {{ *p = helper(*p); }}\n"));
    folder.run(&format!("{} -O2 -gline-directives-only -o k.ptx", super::CUDA.replace("kernels.cu", "é/kernels.cu")));
    folder.run(&format!("{} -lineinfo k.ptx -o k.cubin", assemblers()[0]));
    for file in ["k.ptx", "k.cubin"] {
        let view = folder.run(&format!("dbgforge view {file} --function helper --disassembler {}", nvdisasm()));
        assert_has(&view, &format!("kernels.cu:1 {helper}"));
    }
}
