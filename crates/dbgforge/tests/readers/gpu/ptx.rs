//! The writer and the reader of PTX, judged by ptxas.

use serde_json::json;

use super::{assemblers, compile_kernels, nvdisasm, stacks};
use crate::support::{Folder, assert_has, assert_lacks};

pub fn emit_inlined(folder: &Folder, options: &str) -> String {
    folder.write("kernel.ptx", include_str!("../../../../../examples/kernel.ptx"));
    folder.write("kernel.json", include_str!("../../../../../examples/kernel.json"));
    assert_eq!(folder.json(&format!("emit kernel.json --into kernel.ptx -o k.ptx {options}"))["left_out"], json!({}));
    assert_has(&folder.run("dbgforge check k.ptx"), "0 errors, 0 warnings");
    String::from_utf8(folder.read("k.ptx")).unwrap()
}

#[test]
fn variables_lines_and_inlining_reach_the_cubin() {
    let folder = Folder::new("ptx_written");
    emit_inlined(&folder, "");
    assert_eq!(
        stacks(&folder, "k.ptx", &["first+3".into()]),
        [["ones bits.toy:20", "scramble bits.toy:10", "first a.toy:3"]]
    );
    for ptxas in assemblers() {
        folder.run(&format!("{ptxas} -g k.ptx -o k.cubin"));
        let code = folder.run(&format!("{} -c -gi k.cubin", nvdisasm()));
        assert_has(&code, "File \"/src/bits.toy\", line 20 inlined at \"/src/bits.toy\", line 10");
        assert_has(&code, "File \"/src/bits.toy\", line 21 inlined at \"/src/a.toy\", line 32");
        // The range of %r1 holds the multiplication, and that of %r4 the store.
        let dwarf = folder.run("llvm-dwarfdump-22 k.cubin");
        for (register, mnemonic) in [("0x257231", "IMAD"), ("0x257234", "STG")] {
            let entry = dwarf.lines().find(|line| line.contains(&format!("): DW_OP_regx {register}"))).unwrap();
            let bounds: Vec<_> =
                entry.trim().split(['(', '[', ',', ')', ' ']).filter_map(crate::support::hex).collect();
            let first = code
                .split("\nfirst:")
                .nth(1)
                .unwrap()
                .lines()
                .filter_map(|line| line.trim().strip_prefix("/*")?.split_once("*/"));
            let inside = first.take(bounds[1] as usize / 16).filter(|it| crate::support::hex(it.0) >= Some(bounds[0]));
            assert_has(&inside.map(|it| it.1).collect::<Vec<_>>().join("\n"), mnemonic);
        }
        for sign in [
            "DW_OP_constu 0x1000, DW_OP_stack_value",
            "DW_OP_regx 0x25726431",
            "DW_OP_plus_uconst 0x4",
            "DW_AT_address_class (5)",
        ] {
            assert_has(&dwarf, sign);
        }
    }
}

#[test]
fn directives_alone_and_old_versions() {
    let folder = Folder::new("ptx_directives");
    assert_lacks(&emit_inlined(&folder, "--directives-only"), ".debug_info");
    assemblers().iter().for_each(|ptxas| _ = folder.run(&format!("{ptxas} -lineinfo k.ptx -o k.cubin")));
    let old = String::from_utf8(folder.read("kernel.ptx")).unwrap().replace("7.8", "6.4").replace("sm_80", "sm_75");
    folder.write("old.ptx", old);
    for (options, sign) in [("", ".debug_loc"), ("--directives-only", ".debug_macinfo")] {
        assert_eq!(
            folder.json(&format!("emit kernel.json --into old.ptx -o k.ptx {options}"))["left_out"],
            json!({"old-ptx": 3})
        );
        assert_has(&String::from_utf8(folder.read("k.ptx")).unwrap(), sign);
        assemblers().iter().for_each(|ptxas| _ = folder.run(&format!("{ptxas} -g k.ptx -o k.cubin")));
    }
}

#[test]
fn clangs_own_survives_a_round_trip() {
    let folder = Folder::new("ptx_round_trip");
    for flags in ["-g -O2 --cuda-noopt-device-debug", "-g -O0"] {
        compile_kernels(&folder, flags);
        let original = String::from_utf8(folder.read("clang.ptx")).unwrap();
        folder.write("bare.ptx", original.split_once(".section").unwrap().0);
        folder.run("dbgforge dump clang.ptx --json -o model.json");
        assert_eq!(folder.json("emit model.json --into bare.ptx -o ours.ptx")["left_out"], json!({}));
        let ours = String::from_utf8(folder.read("ours.ptx")).unwrap();
        assert_eq!(ours.matches(".loc").count(), original.matches(".loc").count());
        assert_has(&folder.run("dbgforge check ours.ptx"), "0 errors");
        assert_eq!(folder.json("diff clang.ptx ours.ptx")["stages"][0]["by"], "address");
        folder.run("dbgforge diff clang.ptx ours.ptx clang.ptx");
        for ptxas in assemblers() {
            let ranges = |name: &str| {
                folder.run(&format!("{ptxas} -g {name}.ptx -o {name}.cubin"));
                let dwarf = folder.run(&format!("llvm-dwarfdump-22 {name}.cubin"));
                // More labels give other code, so a range is known by its kernel, its register and its first line.
                let mut kernel = "";
                let mut ranges = Vec::new();
                for line in dwarf.lines() {
                    kernel = ["scale", "shift"]
                        .into_iter()
                        .find(|it| line.contains(&format!("(\"{it}\")")))
                        .unwrap_or(kernel);
                    if let Some((bounds, register)) = line.trim().split_once("): DW_OP_regx ") {
                        let start = format!("{kernel}+{}", bounds[1..].split(',').next().unwrap());
                        let stack = stacks(&folder, &format!("{name}.cubin"), &[start]);
                        ranges.push((kernel.to_owned(), register.trim_end_matches(')').to_owned(), stack));
                    }
                }
                ranges.sort();
                ranges
            };
            let [theirs, ours] = ["clang", "ours"].map(ranges);
            assert!(flags.ends_with("-O0") || theirs.len() > 5);
            assert_eq!(ours, theirs);
            let [theirs, ours] = ["clang", "ours"].map(|name| {
                let tree = folder.run(&format!("dbgforge dump {name}.cubin"));
                let lost = tree.lines().filter(|line| line.ends_with("with no location")).map(str::to_owned);
                let starts =
                    tree.lines().filter(|line| line.starts_with("  function")).map(|line| line.contains("+0x0.."));
                (Vec::from_iter(lost), Vec::from_iter(starts))
            });
            assert_eq!(ours, theirs);
            assert_eq!(ours.1, [true; 2]);
        }
    }
}

#[test]
fn as_an_editor_saves_it() {
    let folder = Folder::new("ptx_saved");
    let plain = emit_inlined(&folder, "");
    let dump = folder.run("dbgforge dump k.ptx --json");
    for name in ["k.ptx", "kernel.ptx"] {
        folder.write(name, format!("\u{feff}{}", String::from_utf8(folder.read(name)).unwrap().replace('\n', "\r\n")));
    }
    assert_eq!(folder.run("dbgforge dump k.ptx --json"), dump);
    folder.write(
        "kernel.json",
        String::from_utf8(folder.read("kernel.json")).unwrap().replace("bits.toy", "bïts\\\".toy"),
    );
    assert_has(&folder.json("emit kernel.json --into kernel.ptx -o k.ptx")["warnings"].to_string(), "PTX cannot spell");
    assert_eq!(String::from_utf8(folder.read("k.ptx")).unwrap().matches("\r\n").count(), plain.lines().count());
    folder.run(&format!("{} -g k.ptx -o k.cubin", assemblers()[0]));
    crate::mutation::reading_survives(&folder.path("k.ptx"), 400);
    folder.write("other.ptx", plain.replace("second", "third").split_once(".section").unwrap().0);
    assert_has(&folder.fail("dbgforge emit kernel.json --into other.ptx -o k.ptx", 2), "lacks the symbol second");
}

#[test]
fn mistyped_labels_and_registers_are_named() {
    let folder = Folder::new("ptx_mistyped");
    emit_inlined(&folder, "");
    let model = String::from_utf8(folder.read("kernel.json")).unwrap();
    let emit = "emit a.json --into kernel.ptx -o k.ptx";
    folder.write("a.json", &model);
    assert_eq!(folder.json(emit)["warnings"], json!([]));
    assert_has(&folder.run("dbgforge check k.ptx"), "code with lines: 100.0% of 13 instructions");
    assert_has(&folder.fail("dbgforge dump a.json", 2), "function first: $L__call is no label...only `emit`");
    folder.write("a.json", model.replace("%r4", "%r40"));
    assert_eq!(folder.json(emit)["warnings"], json!(["bits is in %r40, which no instruction of first names"]));
    folder.write("a.json", model.replace("$L__back", "$L__bak"));
    assert_has(&folder.fail(&format!("dbgforge {emit}"), 2), "function first: $L__bak is no label");
}
