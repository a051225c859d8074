//! The PDB file: an MSF container of streams that hold and index CodeView records.

mod dbi;
mod hash;
mod identity;
mod info;
mod msf;
mod names;
mod sources;
mod symbol_index;
mod type_stream;
mod writer;

pub use identity::read_identity;
pub use msf::{PAGE_SIZES, is_too_large};
pub use writer::{Contents, PdbWriter};
