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
    // lldb reads a PDB too, if it finds one.
    std::fs::remove_file(folder.path("app.pdb")).unwrap();
    mismatches.retain(|Mismatch { stop, frame, name, shown }| {
        let mut lldb = folder.command(&format!("lldb-22 --batch --no-lldbinit app.exe -c {stop}.dmp"));
        lldb.args(["-o", &format!("frame select {frame}"), "-o", &format!("frame variable {name}")]);
        let reply = String::from_utf8_lossy(&lldb.output().unwrap().stdout).into_owned();
        let value = reply.lines().last().and_then(|line| line.split_once(" = ")).map(|(_, value)| value);
        value
            .and_then(|value| number(value).or_else(|| character(value)))
            .is_none_or(|value| (value - shown).abs() > shown.abs() * 1e-7)
    });
    mismatches
}

/// A signed byte as lldb prints it.
pub fn character(value: &str) -> Option<f64> {
    match value.strip_prefix('\'')?.strip_suffix('\'')?.as_bytes() {
        [letter] | [b'\\', letter @ (b'\\' | b'\'')] => Some(f64::from(*letter)),
        [b'\\', b'x', ..] => hex(&value[3..value.len() - 1]).map(|byte| f64::from(byte as i8)),
        [b'\\', letter] => b"0......abtnvfr".iter().position(|escape| escape == letter).map(|code| code as f64),
        _ => None,
    }
}
