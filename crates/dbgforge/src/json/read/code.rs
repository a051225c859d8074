//! Machine code and its relocations.

use super::values::{Symbols, bytes_of};
use super::{Result, within};
use crate::container::RelocationKind;
use crate::json::schema;
use crate::unwind::{CodeRelocation, MachineCode};

pub fn read(given: &[schema::Code], symbols: &mut Symbols) -> Result<MachineCode> {
    let mut code = MachineCode::default();
    for piece in given {
        within("the code at", &piece.at, add(piece, symbols, &mut code))?;
    }
    code.sort();
    Ok(code)
}

fn add(given: &schema::Code, symbols: &mut Symbols, code: &mut MachineCode) -> Result<()> {
    let start = symbols.symbolic(&given.at)?;
    let bytes = bytes_of(&given.bytes.replace(' ', ""))?;
    for &schema::Relocation { offset, kind, ref to, addend } in &given.relocations {
        let kind = match kind {
            schema::RelocationKind::Address32 => RelocationKind::Address32,
            schema::RelocationKind::Address64 => RelocationKind::Address64,
            schema::RelocationKind::Relative32 => RelocationKind::Relative32,
        };
        if offset as usize + kind.size() > bytes.len() {
            return Err(format!("the relocation at {offset} reaches past its end"));
        }
        code.relocations.push(CodeRelocation {
            at: start.plus(offset.into()),
            kind,
            target: symbols.symbolic(to)?,
            addend,
        });
    }
    code.pieces.push((start, bytes.into()));
    Ok(())
}
