//! NVIDIA's PTX, and what ptxas adds to a cubin's DWARF.

pub mod cubin;
mod lint;
mod long_names;
mod machine_registers;
mod module;
pub mod rows;
mod sections;
mod statements;
mod write;

pub use lint::lint;
pub use long_names::{Renamed, with_short_names};
pub use machine_registers::map_registers;
pub use module::Module;
pub use write::PtxWriter;

/// Whether a file starts as PTX must.
pub fn is_ptx(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 16)]);
    statements::Statements::new(&start).next().is_some_and(|first| first.words.starts_with(".version"))
}
