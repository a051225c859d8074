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
//!
//! All but [`codegen`] is behind the default feature `jobs`.
#![warn(missing_docs)]
// The readers' parts of the model and the containers stay, unused.
#![cfg_attr(not(feature = "crash"), allow(dead_code, unused_imports, clippy::enum_variant_names))]

mod abi;
#[cfg(feature = "jobs")]
mod breakpad;
// The program and the Python package call it. It is no part of the interface.
#[cfg(feature = "basic-cli")]
#[doc(hidden)]
pub mod cli;
pub mod codegen;
mod codeview;
mod container;
mod convert;
mod difference;
mod dwarf;
mod error;
mod finding;
#[cfg(feature = "jobs")]
mod jobs;
mod json;
mod library;
mod llvm;
mod model;
mod pdb;
mod program;
mod ptx;
mod report;
mod rules;
#[cfg(feature = "shader")]
mod shader;
#[cfg(feature = "jobs")]
mod spirv;
mod support;
mod target;
mod unwind;

pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "crash")]
pub use jobs::crash::{self, CrashOptions, read_crash};
#[cfg(feature = "view")]
pub use jobs::view::ViewOptions;
pub use report::{Omission, Report};
pub use support::staging::abandon_outputs;
#[cfg(feature = "jobs")]
pub use {
    convert::Progress,
    difference::{Difference, Item},
    finding::{Finding, Rule, Severity},
    jobs::breakpad::{BreakpadOptions, BreakpadOutcome, write_breakpad},
    jobs::check::{CheckOutcome, Coverage, check},
    jobs::diff::DiffOutcome,
    jobs::dump::DumpOptions,
    jobs::dwarf::{DwarfOptions, DwarfOutcome, write_dwarf},
    jobs::input::{DebugInfo, Format, GpuCode, OpenOptions},
    jobs::lookup::{Frame, FrameVariable, LookupOptions, LookupOutcome},
    jobs::object::{ObjectOptions, ObjectOutcome, UnwindNote, repair_object},
    jobs::pdb::{PdbOptions, PdbOutcome, write_pdb},
    jobs::{inspect, summary},
    unwind::Shortfall,
};
#[cfg(not(feature = "jobs"))]
use {
    difference::Item,
    finding::{Finding, Rule, Severity},
};
