//! Adds sections to an object or removes its DWARF, and changes nothing else that it has.

mod coff;
mod elf;
mod macho;

pub use coff::without_dwarf;
#[cfg(feature = "jit")]
pub use elf::{ElfFile, ElfSection};

use super::NewSection;
use crate::model::Position;
use crate::target::{Architecture, Platform};

/// Where something lies in an object.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The number of its section, and its offset there. A common symbol has none, nor has an undefined one.
    pub section: Option<(usize, u64)>,
    /// The index of a symbol, and the offset from it.
    pub symbol: Option<(usize, u64)>,
    pub is_code: bool,
}

impl Place {
    fn of_section(number: usize) -> Self {
        Self { section: Some((number, 0)), symbol: None, is_code: false }
    }

    /// A section's own symbol leads to this object's copy of a COMDAT, which is the code that is described.
    /// Any other leads to the copy that the linker keeps, which is the data that the program uses.
    fn as_target(self) -> Self {
        if self.is_code || self.symbol.is_none() { self } else { Self { section: None, ..self } }
    }
}

/// `file` has been parsed as an object. `locate` is asked only for the sections' positions.
pub fn append(
    file: &[u8],
    (architecture, platform): (Architecture, Platform),
    sections: Vec<NewSection>,
    locate: &dyn Fn(Position) -> Place,
) -> Result<Vec<u8>, String> {
    match platform {
        Platform::Windows => coff::append(file, architecture, sections, locate),
        Platform::SystemV => elf::append(file, architecture, sections, locate),
        Platform::Apple => macho::append(file, architecture, sections, locate),
    }
}

/// A copy that refers to these symbols of other objects.
pub fn with_undefined_symbols(file: &[u8], platform: Platform, names: &[&str]) -> Result<Vec<u8>, String> {
    match platform {
        Platform::Windows => coff::with_undefined_symbols(file, names),
        Platform::SystemV => elf::with_undefined_symbols(file, names).ok_or_else(|| CUT_SHORT.to_owned()),
        Platform::Apple => Err(format!("Mach-O cannot be given the symbol {}", names.join(" or "))),
    }
}

const CUT_SHORT: &str = "one of its tables is cut short";
const TOO_LARGE: &str = "it would pass the format's limit of 4 GiB";

fn unsupported(fixup: &super::Fixup, section: &str) -> String {
    format!("{section} needs a relocation, {:?}, that the format lacks for its target", fixup.kind)
}
