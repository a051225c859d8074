//! Tells a wrong value of ours from one that the compiler's DWARF already has.

use super::{Mismatch, number};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, hex};

/// Keeps the mismatches that are ours: lldb, given the DWARF and a dump of that moment, shows something else.
pub fn not_in_the_dwarf(folder: &Folder, mut mismatches: Vec<Mismatch>) -> Vec<Mismatch> {
    let Some(last) = mismatches.last() else { return mismatches };
    let is_needed = |stop| mismatches.iter().any(|mismatch| mismatch.stop == stop);
    let dump = |stop| if is_needed(stop) { format!(".dump /mi /o {stop}.dmp") } else { ".echo".into() };
    engine(
        folder,
        Target::Live,
        "app.exe",
        &(0..=last.stop).flat_map(|stop| ["g".into(), dump(stop)]).collect::<Vec<_>>(),
    );
    mismatches.retain(|mismatch| {
        let Mismatch { stop, frame, name, shown } = mismatch;
        let mut lldb = folder.command(&format!("lldb-22 --batch --no-lldbinit dwarf.exe -c {stop}.dmp"));
        lldb.args([
            "-o",
            &format!("frame select {frame}"),
            "-o",
            "register read",
            "-o",
            &format!("frame variable {name}"),
        ]);
        let reply = String::from_utf8_lossy(&lldb.output().unwrap().stdout).into_owned();
        let value = reply.lines().last().and_then(|line| line.split_once(" = ")).map(|(_, value)| value);
        match value.and_then(|value| number(value).or_else(|| character(value))) {
            Some(value) => (value - shown).abs() > shown.abs() * 1e-7,
            None => !is_in_a_register_that_the_dwarf_names(folder, mismatch, &reply),
        }
    });
    mismatches
}

/// A signed byte as lldb prints it.
fn character(value: &str) -> Option<f64> {
    match value.strip_prefix('\'')?.strip_suffix('\'')?.as_bytes() {
        [letter] | [b'\\', letter @ (b'\\' | b'\'')] => Some(f64::from(*letter)),
        [b'\\', b'x', ..] => hex(&value[3..value.len() - 1]).map(|byte| f64::from(byte as i8)),
        [b'\\', letter] => b"0......abtnvfr".iter().position(|escape| escape == letter).map(|code| code as f64),
        _ => None,
    }
}

/// For the lists that lldb gives up on, such as those with GCC's own operations.
fn is_in_a_register_that_the_dwarf_names(folder: &Folder, mismatch: &Mismatch, registers: &str) -> bool {
    let register = |name: &str| {
        registers
            .lines()
            .find_map(|line| hex(line.trim().strip_prefix(name)?.strip_prefix(" = ")?.split(' ').next()?))
    };
    let Some(address) = register("rip").map(|address| address - u64::from(mismatch.frame > 0)) else { return false };
    let variable = mismatch.name.split('.').next().unwrap();
    let listing = folder.run(&format!("llvm-dwarfdump-22 --name={variable} dwarf.exe"));
    let covering = listing.lines().filter_map(|line| {
        let (range, expression) = line.trim().strip_prefix('[')?.split_once("): ")?;
        let (start, end) = range.split_once(", ")?;
        (hex(start)?..hex(end)?).contains(&address).then_some(expression)
    });
    let named = covering
        .flat_map(|expression| expression.split([',', ')']))
        .filter_map(|operation| operation.trim().strip_prefix("DW_OP_reg")?.split(' ').nth(1));
    let readings =
        |bits: u64| [bits as i64 as f64, f64::from(bits as i32), f64::from(bits as u32), f64::from(bits as i16)];
    named.filter_map(|name| register(&name.to_lowercase())).flat_map(readings).any(|value| value == mismatch.shown)
}
