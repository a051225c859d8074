//! SASS and AMDGPU, from the listings of nvdisasm and llvm-objdump.

use std::io::Write;
use std::path::Path;

use hashbrown::HashMap;
use tempfile::{NamedTempFile, TempPath};

use super::{Instruction, Link, shown_address};
use crate::jobs::input::DebugInfo;
use crate::model::Position;
use crate::support::tools::{Tool, operand};
use crate::{Error, ErrorKind, Result};

const NVDISASM: Tool = Tool {
    name: "nvdisasm",
    advice: "Install CUDA or run `pip install nvidia-cuda-nvdisasm`, and put it on the path or pass --disassembler.",
};
const OBJDUMP: Tool =
    Tool { name: "llvm-objdump", advice: "Install LLVM, as with `apt install llvm`, or pass --disassembler." };

/// The tools read only whole files.
fn temporary_copy(bytes: &[u8]) -> Result<TempPath> {
    let write = || {
        let mut file = NamedTempFile::new()?;
        file.write_all(bytes).map(|()| file.into_temp_path())
    };
    write().map_err(|error| Error::writing(&std::env::temp_dir(), error))
}

fn run(tool: Tool, option: &str, info: &DebugInfo, program: Option<&Path>) -> Result<String> {
    let copy = info.contents.as_deref().map(temporary_copy).transpose()?;
    let file = operand(copy.as_deref().unwrap_or(info.path()));
    tool.run(tool.command(program).arg(option).arg(file)).map_err(|(cause, advice)| {
        let error = Error::new(ErrorKind::Io, info.path(), format_args!("cannot be disassembled: {cause}"));
        advice.into_iter().fold(error, Error::advise)
    })
}

struct Listing<'a> {
    instructions: Vec<Instruction>,
    labels: HashMap<&'a str, Position>,
}

/// A listing's addresses count from each section's start, unless the file is linked.
fn read_listing<'a>(
    info: &DebugInfo,
    text: &'a str,
    section: fn(&str) -> Option<&str>,
    address_and_text: fn(&str) -> Option<(&str, &str)>,
) -> Listing<'a> {
    let layout = &info.program.layout;
    let mut starts = HashMap::<&str, Vec<Position>>::new();
    layout.sections.iter().rev().for_each(|it| {
        starts.entry(&it.name).or_default().push(if layout.is_linked { Position(0) } else { it.range.start })
    });
    let mut listing = Listing { instructions: Vec::new(), labels: HashMap::new() };
    let mut start = None;
    let mut labels = Vec::new();
    for line in text.lines() {
        if let Some(name) = section(line) {
            start = starts.get_mut(name).and_then(Vec::pop);
            labels.clear();
        } else if let Some((start, (address, text))) = start.zip(address_and_text(line))
            && let Ok(offset) = u64::from_str_radix(address, 16)
        {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            listing.instructions.push(Instruction::new(start.plus(offset), text, true));
            listing.labels.extend(labels.drain(..).map(|label| (label, start.plus(offset))));
        } else {
            labels.extend(line.trim().strip_suffix(':'));
        }
    }
    listing
}

fn sass_section(line: &str) -> Option<&str> {
    line.trim().strip_prefix(".section")?.strip_prefix(char::is_whitespace)?.trim_start().split(',').next()
}

fn sass_instruction(line: &str) -> Option<(&str, &str)> {
    let (address, text) = line.trim().strip_prefix("/*")?.split_once("*/")?;
    Some((address, text.trim().trim_end_matches(';')))
}

/// The labels that nvdisasm makes up are not shown, so their addresses stand in for them.
fn without_labels(text: &str, address_of: impl Fn(&str) -> Option<u64>) -> String {
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || "._".contains(character);
    let respell = |word: &str| {
        let name = word.trim_end_matches(|it| !is_in_name(it));
        let address = address_of(name).filter(|_| name.starts_with(".L_"));
        address.map_or_else(|| word.to_owned(), |address| format!("{address:#x}{}", &word[name.len()..]))
    };
    text.split_inclusive(|it| !is_in_name(it)).map(respell).collect()
}

pub fn sass(info: &DebugInfo, program: Option<&Path>) -> Result<Vec<Instruction>> {
    let text = run(NVDISASM, "-c", info, program)?;
    let Listing { mut instructions, labels } = read_listing(info, &text, sass_section, sass_instruction);
    for instruction in &mut instructions {
        let is_certain = ["BRA `", "BRX", "EXIT", "RET"].iter().any(|start| instruction.text.starts_with(start));
        instruction.falls_through = !is_certain;
        let is_jump = instruction.mnemonic().starts_with("BRA");
        // A return names the function that its address counts from.
        if let Some((before, label)) = instruction.text.strip_suffix(')').and_then(|text| text.split_once("`("))
            && let Some(&target) = labels.get(label).filter(|_| !instruction.mnemonic().starts_with("RET"))
        {
            let is_made_up = label.starts_with(".L_");
            let label = label.to_owned();
            instruction.text = before.to_owned();
            if is_made_up {
                instruction.links.push(Link { word: instruction.text.matches(' ').count(), target, is_jump });
                instruction.text += &label;
            } else {
                instruction.append_target(target, is_jump, info);
            }
        }
        instruction.text = without_labels(&instruction.text, |name| Some(shown_address(info, *labels.get(name)?)));
    }
    Ok(instructions)
}

fn amdgpu_instruction(line: &str) -> Option<(&str, &str)> {
    let (text, comment) = line.split_once("// ")?;
    Some((comment.split_once(':')?.0, text))
}

pub fn amdgpu(info: &DebugInfo, program: Option<&Path>) -> Result<Vec<Instruction>> {
    let text = run(OBJDUMP, "-dz", info, program)?;
    let section: fn(&str) -> Option<&str> = |line| line.strip_prefix("Disassembly of section ")?.strip_suffix(':');
    let mut instructions = read_listing(info, &text, section, amdgpu_instruction).instructions;
    for instruction in &mut instructions {
        let mnemonic = instruction.mnemonic().to_owned();
        instruction.falls_through = !["s_branch", "s_endpgm", "s_setpc_b64"].contains(&mnemonic.as_str());
        // The operand counts words from the next instruction, in 16 bits with a sign.
        if (mnemonic == "s_branch" || mnemonic.starts_with("s_cbranch"))
            && let Ok(words) = instruction.text[mnemonic.len()..].trim().parse::<u16>()
        {
            let target = instruction.position.0.wrapping_add_signed(4 + 4 * i64::from(words as i16));
            instruction.text = mnemonic + " ";
            instruction.append_target(Position(target), true, info);
        }
    }
    Ok(instructions)
}
