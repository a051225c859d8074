//! The jobs, each of which wires a reader to a writer.

mod address;
pub mod breakpad;
pub mod check;
#[cfg(feature = "crash")]
pub mod crash;
pub mod diff;
pub mod dump;
pub mod dwarf;
mod embeddable;
pub mod input;
pub mod inspect;
pub mod lookup;
pub mod object;
mod path_map;
pub mod pdb;
mod source_text;
pub mod summary;
#[cfg(test)]
mod tests;
#[cfg(feature = "basic-cli")]
pub mod tree;
mod verify;
#[cfg(feature = "view")]
pub mod view;
