//! The jobs, each of which wires a reader to a writer.

mod address;
pub mod breakpad;
pub mod check;
#[cfg(feature = "crash")]
pub mod crash;
pub mod diff;
pub mod dump;
pub mod dwarf;
pub mod input;
pub mod inspect;
pub mod lookup;
pub mod object;
mod path_map;
pub mod pdb;
pub mod summary;
#[cfg(test)]
mod tests;
mod verify;
#[cfg(feature = "view")]
pub mod view;
