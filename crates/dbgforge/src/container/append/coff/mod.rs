//! Adds sections to a COFF object.

mod object;
mod remove;

use self::object::Object;
pub use self::remove::without_dwarf;
use super::{CUT_SHORT, Place, unsupported};
use crate::container::{NewSection, RelocationKind, Target};
use crate::model::Position;
use crate::support::bytes::{Put, set_u32};
use crate::target::Architecture;

fn relocation_type(kind: RelocationKind, architecture: Architecture) -> Option<u16> {
    let [x86, x64, arm64] = match kind {
        RelocationKind::Address32 => [6, 2, 1],
        RelocationKind::Address64 => [0, 1, 0xe],
        RelocationKind::ImageOffset32 => [7, 3, 2],
        RelocationKind::SectionIndex16 => [0xa, 0xa, 0xd],
        RelocationKind::SectionOffset32 => [0xb, 0xb, 8],
        RelocationKind::Relative32 | RelocationKind::Relative64 | RelocationKind::ThreadOffset32 => return None,
    };
    [x86, x64, arm64].get(architecture as usize).copied().filter(|&number| number != 0)
}

pub fn append(
    file: &[u8],
    architecture: Architecture,
    sections: Vec<NewSection>,
    locate: &dyn Fn(Position) -> Place,
) -> Result<Vec<u8>, String> {
    let mut object = Object::parse(file).ok_or(CUT_SHORT)?;
    let old_count = object.headers.len();
    for section in &sections {
        object.declare(section, section.follows.and_then(|position| locate(position).section).map(|place| place.0));
    }
    let mut out = moved_contents(&mut object);
    for (index, mut section) in (old_count..).zip(sections) {
        let mut relocations = Vec::with_capacity(10 * section.fixups.len() + 10);
        if section.fixups.len() >= 0xffff {
            relocations.u32(section.fixups.len() as u32 + 1).u32(0).u16(0);
        }
        for fixup in &section.fixups {
            let place = match fixup.target {
                Target::Section(index) => Place::of_section(old_count + index + 1),
                Target::Program(position) => match locate(position) {
                    // LLVM tells the tables of lines apart by their symbols' names.
                    place @ Place { symbol: Some((_, 0)), .. } if section.name == ".debug$S" => {
                        Place { section: None, ..place }
                    }
                    place => place.as_target(),
                },
            };
            let by_section = place.section.map(|(section, offset)| (object.symbol_of(section) as usize, offset));
            let found = by_section.or(place.symbol).zip(relocation_type(fixup.kind, architecture));
            let ((symbol, offset), kind) = found.ok_or_else(|| unsupported(fixup, section.name))?;
            relocations.u32(fixup.offset as u32).u32(symbol as u32).u16(kind);
            if fixup.kind != RelocationKind::SectionIndex16 {
                NewSection::fill(&mut section.bytes, fixup, fixup.addend.wrapping_add(offset as i64));
            }
        }
        let header = &mut object.headers[index];
        header.file_offset = out.align(4).len() as u32;
        let behind = out.bytes(&section.bytes).len() as u32;
        set_u32(&mut header.unused, 0, if relocations.is_empty() { 0 } else { behind });
        out.bytes(&relocations);
    }
    object.finish(out)
}

/// What the object has, behind room for its headers as they now are.
fn moved_contents(object: &mut Object) -> Vec<u8> {
    let start = object.head_size();
    let old_start = object.body.1;
    object.move_contents(|offset| offset.wrapping_add(start as u32).wrapping_sub(old_start as u32));
    let mut out = vec![0; start];
    out.bytes(object.body.0);
    out
}

pub fn with_undefined_symbols(file: &[u8], names: &[&str]) -> Result<Vec<u8>, String> {
    let mut object = Object::parse(file).ok_or(CUT_SHORT)?;
    names.iter().for_each(|name| object.add_undefined(name));
    let out = moved_contents(&mut object);
    object.finish(out)
}
