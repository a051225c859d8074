//! `dbgforge dump`: the model as a tree for people, or as JSON.

pub(super) mod filter;
mod tree;
mod type_tree;
mod writer;

use std::io::{self, Write};
use std::path::Path;

use self::writer::DumpWriter;
use super::input::DebugInfo;
use crate::convert::Driver;
use crate::support::staging::commit_all;
use crate::{Report, Result};

/// What to dump, and how. In a name, `*` stands for any text.
///
/// With no names given, all is dumped. With names of functions, globals or types, only those are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DumpOptions {
    /// Writes the model as JSON, with every type that the dumped things refer to.
    pub json: bool,
    /// Adds each function's lines to the tree. JSON always has them.
    pub lines: bool,
    /// Only the units with such a path or file name.
    pub units: Vec<String>,
    /// The functions with such a name, with or without its scopes.
    pub functions: Vec<String>,
    /// Likewise the globals.
    pub globals: Vec<String>,
    /// Likewise the types.
    pub types: Vec<String>,
}

impl DebugInfo {
    /// Writes the dump to `out`. The report counts what it holds, and what reading left out.
    pub fn dump(&self, options: &DumpOptions, out: impl Write + Send) -> io::Result<Report> {
        let mut report = self.report.clone();
        Driver::default().write(&self.program, DumpWriter::new(self, options, out), &mut report)?;
        Ok(report)
    }

    /// Writes the dump to a file, which takes its name only when it is complete. If the options choose nothing, the
    /// file stays as it was.
    pub fn dump_to_file(&self, options: &DumpOptions, path: impl AsRef<Path>) -> Result<Report> {
        let mut report = self.report.clone();
        let writer_for = |file| Ok(DumpWriter::new(self, options, file));
        let (staged, ()) = Driver::default().stage(&self.program, path.as_ref(), writer_for, &mut report)?;
        let is_filtered =
            [&options.units, &options.functions, &options.globals, &options.types].iter().any(|it| !it.is_empty());
        if report.units() + report.types() > 0 || !is_filtered {
            commit_all(vec![staged], &self.program.inputs)?;
        }
        Ok(report)
    }
}
