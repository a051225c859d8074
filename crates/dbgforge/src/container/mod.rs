//! The files that hold programs: their sections and symbols, and edits to them.

pub mod coff;
pub mod pe;
mod splice;

pub use splice::Spliced;
