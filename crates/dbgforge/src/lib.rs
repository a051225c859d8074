//! dbgforge turns the DWARF of a Windows program into a PDB that WinDbg, Visual Studio and
//! Windows' profilers read. It runs on any host and needs nothing of Microsoft's.
//!
//! ```no_run
//! let mut options = dbgforge::PdbOptions::default();
//! options.strip = true;
//! let outcome = dbgforge::write_pdb("app.exe", &options)?;
//! println!("{} functions in {}", outcome.report().functions(), outcome.pdb().display());
//! for (reason, count) in outcome.report().omissions() {
//!     println!("left out: {count} {reason}");
//! }
//! # Ok::<(), dbgforge::Error>(())
//! ```
#![warn(missing_docs)]

mod codeview;
mod container;
mod dwarf;
mod error;
mod jobs;
mod model;
mod pdb;
mod report;
mod support;
mod target;
mod unwind;

pub use error::{Error, ErrorKind, Result};
pub use jobs::pdb::{PdbOptions, PdbOutcome, Progress, write_pdb};
pub use report::{Omission, Report};
