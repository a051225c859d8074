//! CodeView: the records of types, symbols and lines that a PDB holds.

mod annotations;
pub mod constants;
#[cfg(feature = "jobs")]
pub mod read;
pub mod record;
mod registers;
pub mod strings;
pub mod write;
