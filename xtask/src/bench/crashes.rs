//! `breakpad` against Mozilla's dump_syms, and `crash` against lldb.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::inputs::{self, folder};
use super::{COPIES, Rounds, measure};
use crate::shell::Result;
use crate::tools;

const PEER: &str = "../tools/dump_syms/bin/dump_syms --inlines";
/// With its default settings, lldb 22 crashes on these frames.
const LLDB_SCRIPT: &str = r#"settings set target.prefer-dynamic-value no-dynamic-values
settings set frame-format "${function.name-without-args} ${line.file.basename}:${line.number}\n"
bt
script for frame in lldb.thread: print(frame.GetVariables(True, True, False, True))
"#;

pub fn time() -> Result<()> {
    tools::install_dump_syms()?;
    fs::create_dir_all(folder())?;
    fs::write(folder().join("lldb-script"), LLDB_SCRIPT)?;
    let programs = [inputs::crashed(COPIES)?, inputs::crashed(10 * COPIES)?];
    println!("\n| Job | Size | dbgforge | Peer | Ratio | Memory | The peer's |\n|---|---|---|---|---|---|---|");
    for (place, count) in programs.iter().zip([9, 3]) {
        let size = fs::metadata(folder().join(place).join("app.exe"))?.len() >> 20;
        // dump_syms reads no DWARF of a Windows image unless that names a PDB.
        measure(&format!("dbgforge pdb {place}/app.exe --image-out named.exe"))?;
        fs::remove_file(folder().join("named.pdb"))?;
        for (job, ours, theirs) in [
            ("breakpad", "breakpad named.exe -o output.sym".to_owned(), format!("{PEER} named.exe -o output.sym")),
            (
                "crash",
                format!("crash {place}/app.dmp"),
                format!("lldb-22 --batch --no-lldbinit {place}/app.exe -c {place}/app.dmp -s lldb-script"),
            ),
            (
                "lookup",
                format!("lookup {place}/app.exe 0x140020000"),
                format!("llvm-symbolizer-22 --obj={place}/app.exe 0x140020000"),
            ),
        ] {
            println!(
                "| `{job}` | {size} MB | {} |",
                Rounds::run(count, &[&format!("dbgforge {ours}"), &theirs])?.columns()
            );
        }
    }
    compare_with_dump_syms()
}

/// The start and size of each function; and each byte that has a line, with that.
fn functions_and_lines(file: &str) -> Result<[BTreeSet<(u64, u64)>; 2]> {
    let mut functions = BTreeSet::new();
    let mut lines = BTreeSet::new();
    let hex = |word: &str| u64::from_str_radix(word, 16);
    for record in fs::read_to_string(folder().join(file))?.lines() {
        match record.split(' ').filter(|&word| word != "m").collect::<Vec<_>>()[..] {
            ["FUNC", start, size, ..] => _ = functions.insert((hex(start)?, hex(size)?)),
            [start, size, line, _] if hex(start).is_ok() && hex(size)? > 0 => {
                let line = line.parse()?;
                // The mark for code that a step passes over is no line.
                if line != 0 && line != 0xf00f00 {
                    lines.extend((hex(start)?..hex(start)? + hex(size)?).map(|byte| (byte, line)));
                }
            }
            _ => {}
        }
    }
    Ok([functions, lines])
}

fn compare_with_dump_syms() -> Result<()> {
    println!(
        "\n| Image | Its functions | Ours the same | Its bytes with lines | Ours the same |\n|---|---|---|---|---|"
    );
    for image in [
        "msvc-python/python/python313.dll",
        "msvc-debugpy/inject_dll_x86.exe",
        "msvc-node-pty/win32-x64/winpty.dll",
        "msvc-node-pty/win32-arm64/winpty.dll",
    ] {
        measure(&format!("dbgforge breakpad ../tools/{image} -o ours.sym"))?;
        // With the image too, it makes a function of each entry of the unwind table.
        let pdb = Path::new(image).with_extension("pdb");
        measure(&format!("{PEER} ../tools/{} -o theirs.sym", pdb.display()))?;
        let pairs = functions_and_lines("theirs.sym")?.into_iter().zip(functions_and_lines("ours.sym")?);
        let columns =
            pairs.map(|(theirs, ours)| format!(" {} | {} |", theirs.len(), theirs.intersection(&ours).count()));
        println!("| {image} |{}", String::from_iter(columns));
    }
    Ok(())
}
