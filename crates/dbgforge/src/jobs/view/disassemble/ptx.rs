//! PTX, whose reader keeps each instruction as a line of text.

use super::Instruction;
use crate::Result;
use crate::jobs::input::DebugInfo;
use crate::model::Position;
use crate::ptx::Module;
use crate::support::files;

pub fn instructions(info: &DebugInfo) -> Result<Vec<Instruction>> {
    let bytes = info.contents.clone().map_or_else(|| files::map(info.path()), Ok)?;
    let text = String::from_utf8_lossy(&bytes);
    let module = Module::parse(&text).unwrap_or_default();
    let target_of = |word: &str| {
        let name = word.trim_end_matches([',', ';']);
        module.labels.get(name).filter(|_| !module.repeated_labels.contains(name)).copied()
    };
    let describe = |(position, line): (u64, &str)| {
        let mut instruction = Instruction::new(Position(position), line.to_owned(), true);
        match instruction.mnemonic().split(['.', ';']).next().unwrap_or_default() {
            "call" => instruction.link_words(false, target_of),
            "bra" | "brx" | "ret" | "exit" | "trap" => {
                instruction.link_words(true, target_of);
                instruction.falls_through = line.starts_with('@');
            }
            _ => {}
        }
        instruction
    };
    let bodies = info.program.code.sections.iter();
    let lines = bodies.flat_map(|(start, text)| (start.0..).zip(str::from_utf8(text).unwrap_or_default().lines()));
    Ok(lines.map(describe).collect())
}
