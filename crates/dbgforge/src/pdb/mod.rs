//! The PDB file: an MSF container of streams that hold and index CodeView records.

mod assembler;
mod dbi;
mod hash;
mod info;
#[cfg(feature = "jobs")]
mod lint;
mod msf;
mod names;
#[cfg(feature = "jobs")]
mod read;
mod sources;
mod symbol_index;
mod type_stream;
mod write;

pub use msf::PAGE_SIZES;
#[cfg(feature = "jobs")]
pub use read::{Reader, is_pdb, is_written_by_dbgforge, read_ages, read_attachments, read_identity, read_type_server};
pub use sources::{SourceStreams, Sources, embedded_key};
pub use write::{PdbSettings, PdbWriter};
