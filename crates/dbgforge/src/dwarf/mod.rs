//! DWARF 2 to 5.
// gimli's constants keep the standard's spelling.
#![allow(non_upper_case_globals)]

#[cfg(feature = "jobs")]
pub mod read;
pub mod write;
