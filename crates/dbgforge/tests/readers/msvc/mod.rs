//! Files that Microsoft's compiler and linker made, for x86, x64 and ARM64.

mod live;

use std::path::PathBuf;

use crate::reading::lookup;
use crate::stacks::judges::{Frame, Judge, Stack};
use crate::stacks::{is_named, sample};
use crate::support::{Folder, assert_has, succeed, tool};

/// The folder of the tools, and an image there.
const IMAGES: [(&str, &str); 11] = [
    ("msvc-python/python", "python313.dll"),
    ("msvc-debugpy", "attach_x86.dll"),
    ("msvc-debugpy", "attach_amd64.dll"),
    ("msvc-debugpy", "inject_dll_x86.exe"),
    ("msvc-debugpy", "inject_dll_amd64.exe"),
    ("msvc-node-pty/win32-x64", "winpty.dll"),
    ("msvc-node-pty/win32-x64", "winpty-agent.exe"),
    ("msvc-node-pty/win32-x64", "conpty.node"),
    ("msvc-node-pty/win32-arm64", "winpty.dll"),
    ("msvc-node-pty/win32-arm64", "winpty-agent.exe"),
    ("msvc-node-pty/win32-arm64", "conpty.node"),
];

fn copy_in(folder: &Folder, source: PathBuf) {
    std::fs::copy(&source, folder.0.join(source.file_name().unwrap())).unwrap();
}

/// Calls `test` with a folder that has each image and its PDB in turn, and with the text of a call in a listing.
fn for_each_image(name: &str, test: impl Fn(&Folder, &str, &str)) {
    for (source, image) in IMAGES {
        let folder = Folder::new(name);
        copy_in(&folder, tool(source).join(image));
        copy_in(&folder, tool(source).join(image).with_extension("pdb"));
        println!("{source}/{image}");
        test(&folder, image, if source.ends_with("arm64") { "\tbl" } else { "\tcall" });
    }
}

/// A Python that starts under Wine.
pub fn python(name: &str) -> Folder {
    let folder = Folder::new(name);
    for file in ["python.exe", "python313.dll", "python313.pdb"] {
        copy_in(&folder, tool("msvc-python/python").join(file));
    }
    folder.run(&format!("cp -r {} .", tool("msvc-python/python/Lib").display()));
    folder.run("cp /usr/x86_64-w64-mingw32/lib/zlib1.dll zlib.dll");
    folder
}

fn our_stacks(folder: &Folder, image: &str, rvas: &[u64]) -> Vec<Stack> {
    let frame = |frame: &serde_json::Value| {
        let text = |field: &str| frame[field].as_str().unwrap_or("");
        Frame::new(text("function"), text("file"), frame["line"].as_u64().unwrap_or(0))
    };
    lookup(folder, &format!("{image} --relative"), rvas).iter().map(|stack| stack.iter().map(frame).collect()).collect()
}

/// In 10,000, of the stacks for which `truth` has a line.
fn agreement(label: &str, rvas: &[u64], truth: &[Stack], shown: &[Stack]) -> usize {
    let is_same =
        |a: &Frame, b: &Frame| (a.file.to_lowercase(), a.line) == (b.file.to_lowercase(), b.line) && is_named(a, b);
    let has_line = |stack: &Stack| stack.first().is_some_and(|frame| frame.line != 0);
    let all: Vec<_> = rvas.iter().zip(truth.iter().zip(shown)).filter(|(_, (truth, _))| has_line(truth)).collect();
    let differs = |(_, (truth, shown)): &&(_, (&Stack, &Stack))| {
        truth.len() != shown.len() || !shown.iter().zip(*truth).all(|(shown, truth)| is_same(shown, truth))
    };
    let different: Vec<_> = all.iter().filter(differs).collect();
    println!("  {label}: {} of {} differ", different.len(), all.len());
    different.iter().take(1).for_each(|(rva, stacks)| println!("    {rva:#x}: {:?}\n    {:?}", stacks.0, stacks.1));
    assert!(all.len() > 100);
    10_000 * (all.len() - different.len()) / all.len()
}

#[test]
fn each_file_is_sound_and_equals_itself() {
    for_each_image("msvc-sound", |folder, image, _| {
        let report = folder.json(&format!("check {image}"))["files"][0].clone();
        assert_eq!((report["errors"].as_u64(), report["left_out"].get("unknown-record")), (Some(0), None));
        assert!(report["findings"].as_array().unwrap().iter().all(|finding| finding["rule"] != "no-unwind-entry"));
        assert_eq!(folder.run(&format!("dbgforge diff {image} {image}")), "");
    });
}

#[test]
fn gdb_and_addr2line_name_the_methods_of_a_debug_file() {
    let folder = Folder::new("msvc-methods");
    for file in ["winpty-agent.exe", "winpty-agent.pdb"] {
        copy_in(&folder, tool("msvc-node-pty/win32-x64").join(file));
    }
    folder.run("dbgforge dwarf winpty-agent.exe");
    let mut gdb = folder.command("timeout 100 x86_64-w64-mingw32-gdb -nx -batch winpty-agent.exe.debug");
    let replies = succeed(gdb.args(["-ex", "print &Agent::sendDsr", "-ex", "break std::string::append"]));
    assert_has(&replies, "Breakpoint 1 at 0x");
    let address = folder.json("lookup winpty-agent.exe Agent::sendDsr")["address"].as_str().unwrap().to_owned();
    assert_has(&replies, &format!("{address} <Agent::sendDsr"));
    assert_has(&folder.run(&format!("addr2line -e winpty-agent.exe.debug {address}")), "Agent.cc:");
}

#[test]
fn a_biased_frame_pointer_places_nothing_where_it_does_not_hold() {
    let folder = Folder::new("msvc-biased");
    let image = tool("msvc-debugpy/inject_dll_x86.exe").display().to_string();
    assert_has(&folder.run(&format!("dbgforge lookup {image} wmain --variables")), "argc: int, not available");
    assert_has(&folder.run(&format!("dbgforge lookup {image} wmain+0x60 --variables")), "argc: int = [ebp+0x114]");
    assert_has(&folder.run(&format!("dbgforge lookup {image} 0x4041de --variables")), "argv: wchar_t**, not available");
}

#[test]
fn stacks_are_dia_s_from_the_pdb_and_from_its_dwarf() {
    for_each_image("msvc-stacks", |folder, image, call| {
        // A function's first address may have a row of no length, which DIA lists first.
        let rvas: Vec<_> = sample(folder, image, call, 20_000).iter().map(|rva| rva + 1).collect();
        let ours = our_stacks(folder, image, &rvas);
        assert_eq!(ours.iter().flatten().find(|frame| frame.function.contains("<unknown>")), None);
        assert!(agreement("DIA", &rvas, &Judge::Dia.stacks(folder, image, &rvas), &ours) >= 9985);
        folder.run(&format!("dbgforge breakpad {image}"));
        // Some assembler code has lines behind the end of its function.
        assert!(agreement("Breakpad", &rvas, &ours, &Judge::RustMinidump.stacks(folder, image, &rvas)) >= 9975);

        let copy = format!("with-dwarf-{image}");
        folder.run(&format!("dbgforge dwarf {image} --verify --image-out {copy}"));
        folder.run(&format!("llvm-dwarfdump-22 --verify {copy}"));
        assert!(agreement("llvm-symbolizer", &rvas, &Judge::Llvm.stacks(folder, &copy, &rvas), &ours) >= 9985);
    });
}
