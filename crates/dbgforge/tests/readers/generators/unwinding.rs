//! Seeded prologues, assembled with LLVM's unwind directives and without: our tables must decode to the same.

use std::fmt::Write;

use serde_json::{Value, json};

use super::emit;
use crate::support::{Folder, assert_has};

/// An instruction, LLVM's directives for Windows and for DWARF, and our step.
type Instruction = (String, String, String, Value);

fn function(random: &mut fastrand::Rng) -> Vec<Instruction> {
    let mut registers = vec!["rbx", "rsi", "rdi", "r12", "r13", "r14", "r15"];
    random.shuffle(&mut registers);
    let has_pointer = random.bool();
    let moved = registers.pop().unwrap();
    let pushed = [&["rbp"], &registers[..random.usize(..7)]].concat();
    let mut code = Vec::new();
    let mut depth = 8;
    for register in &pushed {
        depth += 8;
        let rule = format!(".cfi_def_cfa_offset {depth}; .cfi_offset {register}, -{depth}");
        code.push((
            format!("push {register}"),
            format!(".seh_pushreg {register}"),
            rule,
            json!({"kind": "push", "register": register}),
        ));
    }
    let size: u32 = [8, 128, 136, 4096, 0x7_fff8, 0x8_0000, 0x20_0000, 0x7000_0000][random.usize(..8)];
    depth += size;
    let rule = format!(".cfi_def_cfa_offset {depth}");
    code.push((
        format!("sub rsp, {size}"),
        format!(".seh_stackalloc {size}"),
        rule,
        json!({"kind": "allocate", "size": size}),
    ));
    if has_pointer {
        let offset = 16 * random.u32(..=size.min(240) / 16);
        let step = json!({"kind": "set_frame_pointer", "register": "rbp", "offset": offset});
        code.push((
            format!("lea rbp, [rsp+{offset}]"),
            format!(".seh_setframe rbp, {offset}"),
            format!(".cfi_def_cfa rbp, {}", depth - offset),
            step,
        ));
    }
    for (index, register) in (1..).zip([moved, "xmm6", "xmm15"]).filter(|_| size > 64) {
        let offset = if random.bool() { 16 * index } else { (size & !15) - 16 * index };
        let (operation, directive) = if index == 1 { ("mov", "savereg") } else { ("movaps", "savexmm") };
        code.push((
            format!("{operation} [rsp+{offset}], {register}"),
            format!(".seh_{directive} {register}, {offset}"),
            format!(".cfi_offset {register}, -{}", depth - offset),
            json!({"kind": "save", "register": register, "offset": offset}),
        ));
    }
    code
}

/// Makes `llvm.o` and `debug.o`.
fn build(folder: &Folder, triple: &str) {
    let mut random = fastrand::Rng::with_seed(4);
    let is_windows = triple.contains("windows");
    let functions: Vec<_> = (0..200).map(|_| function(&mut random)).collect();
    let mut source = ".intel_syntax noprefix\n".to_owned();
    for (number, code) in functions.iter().enumerate() {
        let name = format!("f{number}");
        let [start, middle, end] = match is_windows {
            true => [&format!(".seh_proc {name}"), ".seh_endprologue", ".seh_endproc"],
            false => [".cfi_startproc", "", ".cfi_endproc"],
        };
        writeln!(source, ".globl {name}\n{name}:\n{start}").unwrap();
        for (index, (instruction, windows, dwarf, _)) in code.iter().enumerate() {
            writeln!(source, "{instruction}\n{name}_{index}:\n{}", if is_windows { windows } else { dwarf }).unwrap();
        }
        writeln!(source, "{middle}\nud2\n{end}").unwrap();
    }
    let plain = source.lines().filter(|line| !line.starts_with(".seh") && !line.starts_with(".cfi"));
    for (name, source) in [("plain", plain.collect::<Vec<_>>().join("\n")), ("llvm", source.clone())] {
        folder.write("a.s", source + "\n");
        folder.run(&format!("llvm-mc-22 --triple={triple} --filetype=obj a.s -o {name}.o"));
    }
    let symbols = folder.run("llvm-nm-22 plain.o");
    let place = |name: String| {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        crate::support::hex(line.split(' ').next().unwrap()).unwrap()
    };
    let describe = |(number, code): (usize, Vec<Instruction>)| {
        let end = |index| place(format!("f{number}_{index}")) - place(format!("f{number}"));
        let mut steps: Vec<_> = code.into_iter().map(|instruction| instruction.3).collect();
        steps.iter_mut().enumerate().for_each(|(index, step)| step["at"] = end(index).into());
        json!({"name": format!("f{number}"), "at": format!("f{number}"), "size": end(steps.len() - 1) + 2, "steps": steps})
    };
    let unit = json!({"name": "a.s", "functions": functions.into_iter().enumerate().map(describe).collect::<Vec<_>>()});
    emit(folder, &json!({"dbgforge": 1, "architecture": "x64", "platform": "windows", "units": [unit]}), "");
}

fn compare(folder: &Folder, decode: impl Fn(&str) -> Vec<String>, signs: &[&str]) {
    let [ours, theirs] = ["debug.o", "llvm.o"].map(&decode);
    signs.iter().for_each(|sign| assert_has(&theirs.join("\n"), sign));
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert_eq!(ours.len(), theirs.len());
    // Tables that an object has stay, and get no twin.
    folder.run("dbgforge emit model.json --into llvm.o -o again.o");
    assert_eq!(decode("again.o"), theirs);
}

#[test]
fn windows_tables() {
    let folder = Folder::new("windows_tables");
    build(&folder, "x86_64-windows-msvc");
    let decode = |object: &str| {
        folder.run(&format!("lld-link-22 /dll /noentry {object} /out:a.dll"));
        let text = folder.run("llvm-readobj-22 --unwind a.dll");
        text.lines().filter(|line| !line.contains("UnwindInfoAddress")).map(str::to_owned).collect()
    };
    compare(
        &folder,
        decode,
        &["SAVE_XMM128_FAR", "SAVE_XMM128 ", "SAVE_NONVOL_FAR", "ALLOC_LARGE size=1879048192", "SET_FPREG"],
    );
}

#[test]
fn eh_frame() {
    let folder = Folder::new("eh_frame");
    build(&folder, "x86_64-linux-gnu");
    let decode = |object: &str| {
        folder.run(&format!("ld.lld-22 -shared --eh-frame-hdr -Ttext=0x100000 {object} -o a.so"));
        let text = folder.run("llvm-dwarfdump-22 --eh-frame a.so");
        let rows = text
            .lines()
            .filter_map(|line| line.find("pc=").or(line.contains(": CFA=").then_some(0)).map(|at| &line[at..]));
        rows.map(str::to_owned).collect()
    };
    compare(&folder, decode, &["CFA=RBP+...XMM15=[CFA-", "CFA=RSP+18790"]);
}
