//! Instructions as text, with the places that they lead to.

mod processors;
mod ptx;
mod spirv;
mod tools;

use std::collections::BTreeMap;
use std::path::Path;

use crate::jobs::input::DebugInfo;
use crate::model::{Position, Range};
use crate::target::Architecture;
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub struct Instruction {
    pub position: Position,
    pub text: String,
    pub links: Vec<Link>,
    /// Whether the next instruction may run after it.
    pub falls_through: bool,
}

/// An operand that names another instruction.
#[derive(Clone, Copy)]
pub struct Link {
    /// Its index in the text, split at each space.
    pub word: usize,
    pub target: Position,
    /// Otherwise it is called, or only mentioned.
    pub is_jump: bool,
}

impl Instruction {
    fn new(position: Position, text: String, falls_through: bool) -> Self {
        Self { position, text, links: Vec::new(), falls_through }
    }

    /// Ends the text with a target's address, and the name of the symbol that stands there.
    fn append_target(&mut self, target: Position, is_jump: bool, info: &DebugInfo) {
        self.links.push(Link { word: self.text.matches(' ').count(), target, is_jump });
        self.text += &format!("{:#x}", shown_address(info, target));
        let symbols = &info.program.symbols;
        if let Ok(index) = symbols.binary_search_by_key(&target, |symbol| symbol.position) {
            self.text += &format!("  <{}>", symbols[index].source_name(&info.program.layout).full());
        }
    }

    /// Makes a link of each word that `target_of` knows.
    fn link_words(&mut self, is_jump: bool, target_of: impl Fn(&str) -> Option<Position>) {
        let link = |(word, text)| Some(Link { word, target: target_of(text)?, is_jump });
        self.links = self.text.split(' ').enumerate().filter_map(link).collect();
    }

    /// PTX and SASS put a predicate in front of it.
    fn mnemonic(&self) -> &str {
        self.text.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default()
    }
}

/// NVIDIA's tools count from each function's section.
pub fn shown_address(info: &DebugInfo, position: Position) -> u64 {
    let layout = &info.program.layout;
    match layout.architecture.is_nvidia().then(|| layout.locate(position)).flatten() {
        Some((_, offset)) => offset,
        None => position.0.wrapping_sub(info.origin()),
    }
}

pub struct Disassembler<'a> {
    info: &'a DebugInfo,
    /// For the architectures that are not decoded on demand.
    all: Option<BTreeMap<Position, Instruction>>,
}

impl<'a> Disassembler<'a> {
    pub fn new(info: &'a DebugInfo, program: Option<&Path>) -> Result<Self> {
        let path = info.path();
        let Some((_, whole)) = info.program.code.sections.first() else {
            return Err(Error::new(ErrorKind::Unsupported, path, "holds no code")
                .advise("Give the image or the object, with this as its --debug-file."));
        };
        let all = match info.program.layout.architecture {
            Architecture::Sass => Some(tools::sass(info, program)?),
            Architecture::AmdGpu => Some(tools::amdgpu(info, program)?),
            Architecture::SpirV => Some(spirv::instructions(whole).map_err(|cause| {
                Error::new(ErrorKind::Unsupported, path, format_args!("cannot be disassembled: {cause}"))
            })?),
            Architecture::Ptx => Some(ptx::instructions(info)?),
            Architecture::Other32 | Architecture::Other64 => {
                let cause = "is for a processor that dbgforge cannot disassemble";
                return Err(Error::new(ErrorKind::Unsupported, path, cause).advise("`dump` and `lookup` read it."));
            }
            _ => None,
        };
        Ok(Self { info, all: all.map(|all| all.into_iter().map(|it| (it.position, it)).collect()) })
    }

    pub fn instructions(&self, range: Range) -> Vec<Instruction> {
        if let Some(all) = &self.all {
            return all.range(range.start..range.end).map(|(_, instruction)| instruction.clone()).collect();
        }
        let rest = self.info.program.code.from(range.start).unwrap_or_default();
        let bytes = &rest[..rest.len().min(range.len() as usize)];
        match self.info.program.layout.architecture {
            Architecture::Arm64 => processors::arm64(self.info, range.start, bytes),
            _ => processors::x86(self.info, range.start, bytes),
        }
    }
}
