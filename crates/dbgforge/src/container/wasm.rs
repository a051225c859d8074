//! WebAssembly modules. Their DWARF is in custom sections, and counts addresses from the start of the code section.

use bytes::Bytes;

use super::binary::{Binary, SectionFilter};
use crate::error::Fault;
use crate::model::{Layout, Position, Range, Section, to_hex};
use crate::support::fields::Fields;
use crate::target::{Architecture, Platform};

const MAGIC: &[u8] = b"\0asm";
const CUSTOM_SECTION: u8 = 0;
const CODE_SECTION: u8 = 10;
/// The linker gives what it drops the last two addresses.
const MEMORY_END: u64 = u32::MAX as u64 - 2;

pub fn is_wasm(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Some bytes behind their length.
fn vector<'a>(fields: &mut Fields<'a>) -> Option<&'a [u8]> {
    let mut reader = gimli::EndianSlice::new(fields.0, gimli::LittleEndian);
    let length = gimli::Reader::read_uleb128_u32(&mut reader).ok()?;
    fields.0 = reader.slice();
    fields.bytes(length as usize)
}

pub fn read(bytes: &Bytes, is_used: SectionFilter) -> Result<Binary, Fault> {
    let Some([1, 0, 0, 0, sections @ ..]) = bytes.strip_prefix(MAGIC) else {
        return Err(Fault::unsupported("is a WebAssembly component, or a module of an unknown version"));
    };
    let mut binary = Binary::empty(Layout {
        architecture: Architecture::Other32,
        platform: Platform::SystemV,
        is_linked: true,
        base: 0,
        sections: Vec::new(),
        thread_template: None,
    });
    let mut code_size = 0;
    let mut fields = Fields(sections);
    while let Some(kind) = fields.u8() {
        let offset = bytes.len() - fields.0.len() - 1;
        let cut = || Fault::damaged(format_args!("the section at {offset:#x} is cut short"));
        let mut contents = Fields(vector(&mut fields).ok_or_else(cut)?);
        match kind {
            CODE_SECTION => code_size = contents.0.len() as u64,
            CUSTOM_SECTION => {
                let name = String::from_utf8_lossy(vector(&mut contents).ok_or_else(cut)?);
                match name.strip_prefix(".debug_") {
                    Some(name) if is_used(name) => binary.dwarf.push((name.into(), bytes.slice_ref(contents.0))),
                    None if name == "build_id" => binary.build_id = vector(&mut contents).map(Vec::from),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    binary.code_id = binary.build_id.as_deref().map(to_hex);
    // Code and memory have addresses of their own, which overlap. No function starts at 0, where older linkers put
    // those that they drop.
    let section = |name: &str, start, end, is_code| Section {
        name: name.into(),
        range: Range::new(Position(start), Position(end)),
        is_code,
    };
    binary.layout.sections =
        vec![section("code", 1, code_size.max(1), true), section("memory", code_size.max(1), MEMORY_END, false)];
    Ok(binary)
}
