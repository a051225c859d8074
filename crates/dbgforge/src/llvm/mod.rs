//! LLVM's debug metadata, as text. Linking LLVM would tie every user to one version.

mod nodes;
mod text;
mod types;

pub use nodes::{Flags, Node, write};

use crate::model::{Type, Unit};

/// What the nodes refer to.
pub struct Declarations<'a> {
    /// For its names, files and subprograms.
    pub unit: &'a Unit,
    pub types: &'a [Type],
    /// By type, in bytes.
    pub sizes: Vec<Option<u64>>,
    pub architecture: crate::target::Architecture,
}
