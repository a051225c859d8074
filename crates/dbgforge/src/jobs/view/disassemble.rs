//! Instructions as text, for each architecture.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use hashbrown::HashMap;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use rspirv::binary::{Consumer, Disassemble, ParseAction};
use rspirv::dr::{self, Operand};
use rspirv::spirv::{GlslStd450Op, Op};
use tempfile::{NamedTempFile, TempPath};
use yaxpeax_arch::{Decoder as _, U8Reader};

use crate::jobs::input::DebugInfo;
use crate::model::{Position, Range};
use crate::support::tools::{Tool, operand};
use crate::target::Architecture;
use crate::{Error, ErrorKind, Result};

const NVDISASM: Tool = Tool {
    name: "nvdisasm",
    advice: "Install CUDA or run `pip install nvidia-cuda-nvdisasm`, and put it on the path or pass --disassembler.",
};
const OBJDUMP: Tool =
    Tool { name: "llvm-objdump", advice: "Install LLVM, as with `apt install llvm`, or pass --disassembler." };

type Listing = BTreeMap<Position, String>;

pub struct Disassembler<'a> {
    info: &'a DebugInfo,
    /// For the architectures that are not decoded on demand.
    listing: Option<Listing>,
}

impl<'a> Disassembler<'a> {
    pub fn new(info: &'a DebugInfo, program: Option<&Path>) -> Result<Self> {
        let path = info.path();
        let Some((_, whole)) = info.program.code.sections.first() else {
            return Err(Error::new(ErrorKind::Unsupported, path, "holds no code")
                .advise("Give the image or the object, with this as its --debug-file."));
        };
        let run = |tool: Tool, option| {
            let copy = info.contents.as_deref().map(temporary_copy).transpose()?;
            tool.run(tool.command(program).arg(option).arg(operand(copy.as_deref().unwrap_or(path)))).map_err(
                |(cause, advice)| {
                    advice.into_iter().fold(
                        Error::new(ErrorKind::Io, path, format_args!("cannot be disassembled: {cause}")),
                        Error::advise,
                    )
                },
            )
        };
        let listing = match info.program.layout.architecture {
            Architecture::Sass => Some(by_sections(info, &run(NVDISASM, "-c")?, sass_section, sass_instruction)),
            Architecture::AmdGpu => Some(by_sections(
                info,
                &run(OBJDUMP, "-dz")?,
                |line| line.strip_prefix("Disassembly of section ")?.strip_suffix(':'),
                amd_instruction,
            )),
            Architecture::SpirV => Some(spirv(whole).map_err(|cause| {
                Error::new(ErrorKind::Unsupported, path, format_args!("cannot be disassembled: {cause}"))
            })?),
            Architecture::Ptx => {
                let lines = info.program.code.sections.iter().flat_map(|(start, text)| {
                    (start.0..).map(Position).zip(str::from_utf8(text).unwrap_or_default().lines().map(str::to_owned))
                });
                Some(lines.collect())
            }
            Architecture::Other32 | Architecture::Other64 => {
                let cause = "is for a processor that dbgforge cannot disassemble";
                return Err(Error::new(ErrorKind::Unsupported, path, cause).advise("`dump` and `lookup` read it."));
            }
            _ => None,
        };
        Ok(Self { info, listing })
    }

    pub fn instructions(&self, range: Range) -> Vec<(Position, String)> {
        if let Some(listing) = &self.listing {
            return listing.range(range.start..range.end).map(|(&position, text)| (position, text.clone())).collect();
        }
        let architecture = self.info.program.layout.architecture;
        let rest = self.info.program.code.from(range.start).unwrap_or_default();
        let bytes = &rest[..rest.len().min(range.len() as usize)];
        if architecture == Architecture::Arm64 {
            let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
            let text = |word: &[u8]| {
                decoder.decode(&mut U8Reader::new(word)).map_or_else(|_| "(unknown)".to_owned(), |it| it.to_string())
            };
            return (range.start.0..).step_by(4).map(Position).zip(bytes.chunks(4).map(text)).collect();
        }
        let mut formatter = IntelFormatter::new();
        let origin = self.info.origin();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_space_after_operand_separator(true);
        let decoder = Decoder::with_ip(
            8 * u32::from(architecture.pointer_size()),
            bytes,
            range.start.0.wrapping_sub(origin),
            DecoderOptions::NONE,
        );
        let describe = |instruction: iced_x86::Instruction| {
            let mut text = String::new();
            let target = Position(instruction.near_branch_target().wrapping_add(origin));
            formatter.format(&instruction, &mut text);
            let symbols = &self.info.program.symbols;
            if instruction.near_branch_target() != 0
                && self.info.program.code.is_linked
                && let Ok(index) = symbols.binary_search_by_key(&target, |symbol| symbol.position)
            {
                text += &format!("  <{}>", symbols[index].source_name(&self.info.program.layout).full());
            }
            (Position(instruction.ip().wrapping_add(origin)), text)
        };
        decoder.into_iter().map(describe).collect()
    }
}

/// The tools read only whole files.
fn temporary_copy(bytes: &[u8]) -> Result<TempPath> {
    let write = || {
        let mut file = NamedTempFile::new()?;
        file.write_all(bytes).map(|()| file.into_temp_path())
    };
    write().map_err(|error| Error::writing(&std::env::temp_dir(), error))
}

fn sass_section(line: &str) -> Option<&str> {
    line.trim().strip_prefix(".section")?.strip_prefix(char::is_whitespace)?.trim_start().split(',').next()
}

fn sass_instruction(line: &str) -> Option<(&str, String)> {
    let (address, text) = line.trim().strip_prefix("/*")?.split_once("*/")?;
    Some((address, text.trim().trim_end_matches(';').into()))
}

fn amd_instruction(line: &str) -> Option<(&str, String)> {
    let (text, comment) = line.split_once("// ")?;
    // A branch's operand is a distance in words, and the comment ends with its target.
    let target = comment.find('<').map_or("", |start| &comment[start..]);
    Some((comment.split_once(':')?.0, format!("{text} {target}")))
}

/// Reads a tool's listing, whose addresses count from each section's start unless the file is linked.
fn by_sections(
    info: &DebugInfo,
    text: &str,
    section: fn(&str) -> Option<&str>,
    instruction: fn(&str) -> Option<(&str, String)>,
) -> Listing {
    let layout = &info.program.layout;
    let mut starts = HashMap::<&str, Vec<Position>>::new();
    layout.sections.iter().rev().for_each(|it| {
        starts.entry(&it.name).or_default().push(if layout.is_linked { Position(0) } else { it.range.start })
    });
    let mut listing = Listing::new();
    let mut start = None;
    for line in text.lines() {
        if let Some(name) = section(line) {
            start = starts.get_mut(name).and_then(Vec::pop);
        } else if let Some((start, (address, text))) = start.zip(instruction(line)) {
            listing.extend(
                u64::from_str_radix(address, 16)
                    .map(|offset| (start.plus(offset), text.split_whitespace().collect::<Vec<_>>().join(" "))),
            );
        }
    }
    listing
}

#[derive(Default)]
struct SpirvListing {
    listing: Listing,
    count: u64,
    sets: HashMap<u32, String>,
}

impl Consumer for SpirvListing {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    /// What only describes the code is left out.
    fn consume_instruction(&mut self, instruction: dr::Instruction) -> ParseAction {
        let text = match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::ExtInstImport, [Operand::LiteralString(name)]) => {
                self.sets.insert(instruction.result_id.unwrap_or(0), name.clone()).and(None)
            }
            (Op::Line | Op::NoLine, _) => None,
            (Op::ExtInst, [Operand::IdRef(set), Operand::LiteralExtInstInteger(number), ..]) => {
                match self.sets.get(set).map_or("", String::as_str) {
                    name if name.contains(".DebugInfo.") => None,
                    name => {
                        let named = match GlslStd450Op::from_u32(*number) {
                            Some(op) if name == "GLSL.std.450" => format!("{op:?}"),
                            _ => format!("%{set} {number}"),
                        };
                        Some(instruction.disassemble().replacen(&format!("%{set} {number} "), &(named + " "), 1))
                    }
                }
            }
            _ => Some(instruction.disassemble()),
        };
        self.listing.extend(text.map(|text| (Position(self.count), text.replace("  ", " "))));
        self.count += 1;
        ParseAction::Continue
    }
}

fn spirv(bytes: &[u8]) -> Result<Listing, String> {
    let mut consumer = SpirvListing::default();
    rspirv::binary::parse_bytes(bytes, &mut consumer).map(|()| consumer.listing).map_err(|error| error.to_string())
}
