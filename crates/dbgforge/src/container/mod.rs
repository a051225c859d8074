//! The files that hold programs: their sections and symbols, and edits to them.

mod binary;
pub mod coff;
mod inflate;
pub mod object;
pub mod pe;
mod splice;

pub use binary::{Binary, DebugLink};
pub use splice::Spliced;
