//! The files that hold programs: their sections and symbols, and edits to them.

mod append;
pub mod archive;
mod binary;
pub mod coff;
pub mod device_code;
mod inflate;
mod new_section;
pub mod object;
pub mod pe;
mod read_only;
mod splice;
pub mod wasm;

#[cfg(feature = "jit")]
pub use append::{ElfFile, ElfSection};
pub use append::{Place, append, with_undefined_symbols, without_dwarf};
pub use binary::{Binary, DebugLink, SupplementaryLink};
pub use new_section::{ComdatOf, Fixup, NewSection, RelocationKind, SectionKind, Target, without_empty};
pub use read_only::ReadOnlyData;
pub use splice::Spliced;
