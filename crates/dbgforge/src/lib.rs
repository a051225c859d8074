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
//!
//! With [`codegen`], a compiler describes its code once, and gets CodeView, DWARF and unwind tables.
//!
//! It also reads DWARF, PDBs, CodeView objects and its own JSON into one model, to dump, look up, check and compare.
//!
//! ```no_run
//! let info = dbgforge::DebugInfo::open("app.exe", &Default::default())?;
//! for frame in info.lookup(&[0x1_4000_1010], &Default::default()).stacks().flatten() {
//!     println!("{} at {:?}:{:?}", frame.function(), frame.file(), frame.line());
//! }
//! # Ok::<(), dbgforge::Error>(())
//! ```
#![warn(missing_docs)]

mod abi;
pub mod codegen;
mod codeview;
mod container;
mod difference;
mod dwarf;
mod error;
mod finding;
mod jobs;
mod json;
mod llvm;
mod model;
mod pdb;
mod ptx;
mod report;
mod spirv;
mod support;
mod target;
mod unwind;

pub use difference::{Difference, Item};
pub use error::{Error, ErrorKind, Result};
pub use finding::{Finding, Rule, Severity};
pub use jobs::check::{CheckOutcome, Coverage, check};
pub use jobs::diff::DiffOutcome;
pub use jobs::dump::DumpOptions;
pub use jobs::input::{DebugInfo, Format, OpenOptions};
pub use jobs::lookup::{Frame, FrameVariable, LookupOptions, LookupOutcome};
pub use jobs::object::{ObjectOptions, ObjectOutcome, UnwindNote, repair_object};
pub use jobs::pdb::{PdbOptions, PdbOutcome, Progress, write_pdb};
#[cfg(feature = "view")]
pub use jobs::view::ViewOptions;
pub use report::{Omission, Report};
pub use unwind::Shortfall;
