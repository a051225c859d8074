//! AMDGPU objects, against LLVM's tools.

use super::{stacks, viewed};
use crate::support::{Folder, assert_has};

fn compile(folder: &Folder, flags: &str, output: &str) {
    folder.take("kernels.cl");
    folder.run(&format!("clang-22 -nogpulib -c kernels.cl {flags} -o {output}"));
}

const TARGETS: [&str; 2] = ["-target amdgcn-amd-amdhsa -mcpu=gfx906", "-target amdgcn-amd-amdpal -mcpu=gfx1100"];

fn by_symbolizer(folder: &Folder, file: &str, addresses: &[String]) -> Vec<Vec<String>> {
    let answers = folder
        .run(&format!("llvm-symbolizer-22 --basenames --output-style=JSON -f=short -e {file} {}", addresses.join(" ")));
    let frame = |it: &serde_json::Value| {
        let file = if it["Line"] == 0 { "" } else { it["FileName"].as_str().unwrap() };
        format!("{} {file}:{}", it["FunctionName"].as_str().unwrap(), it["Line"])
    };
    let answers: Vec<serde_json::Value> = serde_json::from_str(&answers).unwrap();
    answers.iter().map(|answer| answer["Symbol"].as_array().unwrap().iter().map(frame).collect()).collect()
}

#[test]
fn lookup_and_view_agree_with_the_symbolizer() {
    let folder = Folder::new("amd_lines");
    for (target, level) in TARGETS.into_iter().flat_map(|target| [(target, "-O0"), (target, "-O2")]) {
        compile(&folder, &format!("{target} {level} -g"), "k.o");
        let view = viewed(&folder.run("dbgforge view k.o"));
        let addresses: Vec<_> = view.iter().map(|it| format!("{:#x}", it.1)).collect();
        let expected = by_symbolizer(&folder, "k.o", &addresses);
        assert!(view.len() > 20 && (level == "-O0" || expected.iter().any(|stack| stack[0].starts_with("square"))));
        assert_eq!(stacks(&folder, "k.o", &addresses), expected);
        for (shown, stack) in view.iter().zip(&expected) {
            assert_eq!(
                shown.3,
                stack[0].split_once(' ').map(|it| if it.1 == ":0" { "(no line)" } else { it.1 }).unwrap()
            );
        }
        assert_has(&folder.run("dbgforge check k.o"), "0 errors");
    }
    crate::mutation::reading_survives(&folder.path("k.o"), 400);
}

#[test]
fn our_dwarf_has_registers_and_address_spaces() {
    let folder = Folder::new("amd_written");
    for (target, level, sign) in [
        (TARGETS[0], "-O0", "DW_OP_bregx SGPR33+8, DW_OP_lit5, DW_OP_swap, DW_OP_xderef"),
        (TARGETS[1], "-O2", "DW_OP_regx 0x604"),
    ] {
        compile(&folder, &format!("{target} {level} -g"), "k.o");
        folder.run("dbgforge dump k.o --json -o k.json");
        folder.run("llvm-objcopy-22 --strip-debug k.o plain.o");
        folder.run("dbgforge emit k.json --into plain.o -o ours.o");
        folder.run("llvm-dwarfdump-22 --verify ours.o");
        assert_has(&folder.run("llvm-dwarfdump-22 ours.o"), sign);
        let addresses: Vec<_> =
            viewed(&folder.run("dbgforge view k.o")).iter().map(|it| format!("{:#x}", it.1)).collect();
        let [ours, theirs] = ["ours.o", "k.o"].map(|file| by_symbolizer(&folder, file, &addresses));
        addresses.iter().enumerate().for_each(|(at, address)| assert_eq!(ours[at], theirs[at], "{address}"));
        folder.run("dbgforge diff k.o ours.o");
    }
}
