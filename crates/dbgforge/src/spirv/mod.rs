//! Reads SPIR-V: `OpLine`, NonSemantic.Shader.DebugInfo and OpenCL.DebugInfo.100. A position is an instruction's index.

mod functions;
mod instruction;
mod module;
mod types;

use bytes::Bytes;

pub use self::instruction::Instruction;
#[cfg(feature = "shader")]
pub use self::instruction::instructions;
use self::module::Module;
use crate::Report;
use crate::container::Binary;
use crate::model::*;
use crate::program::Collected;
use crate::target::{Architecture, Platform};

pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&rspirv::spirv::MAGIC_NUMBER.to_le_bytes())
}

/// The binary's code is the whole file. An error says where and what.
pub fn read(bytes: &Bytes, report: &mut Report) -> Result<(Collected, Binary), String> {
    let words: Vec<u32> = crate::support::fields::words(bytes).collect();
    let module = Module::parse(&words)?;
    let types = types::read(&module);
    let (unit, mut symbols) = functions::read(&module, &types, report)?;
    symbols.sort_unstable();
    let first_code = unit.functions.first().map(|first| first.entry);
    let end = Position(module.instructions.len() as u64);
    let section =
        |name: &str, start, end, is_code| Section { name: name.into(), range: Range::new(start, end), is_code };
    let sections = vec![
        section("declarations", Position(0), first_code.unwrap_or(end), false),
        section("functions", first_code.unwrap_or(end), end, true),
    ];
    let layout = Layout {
        architecture: Architecture::SpirV,
        platform: Platform::SystemV,
        is_linked: true,
        base: 0,
        sections,
        thread_template: None,
    };
    let binary = Binary { code: vec![(Position(0), bytes.clone())], ..Binary::empty(layout.clone()) };
    Ok((Collected { layout, symbols, types: types.table, units: vec![unit] }, binary))
}
