//! The jobs, each of which wires a reader to a writer.

pub mod pdb;
