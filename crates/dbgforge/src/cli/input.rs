//! What the commands that only read have in common.

use std::path::{Path, PathBuf};

use crate::{DebugInfo, Omission, OpenOptions, Report};

use crate::cli::terminal::{complain, grouped, print_warnings};

#[derive(clap::Args)]
pub struct Input {
    /// An image, an object, a PDB, PTX, a cubin, SPIR-V or a JSON model
    #[arg(value_name = "FILE")]
    pub file: PathBuf,
    /// Read this PDB or debug file [default: the image, or the file that it names]
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
}

impl Input {
    pub fn open(&self) -> crate::Result<DebugInfo> {
        let options = OpenOptions { debug_file: self.debug_file.clone() };
        DebugInfo::open(&self.file, &options)
    }
}

/// Says on standard error what of a file did not reach the model.
pub fn print_unread(file: &Path, report: &Report) {
    print_warnings(file.display(), report);
    omission_lines(report).for_each(|line| complain(format_args!("note: {}: {line}", file.display())));
}

/// A line for each reason that something was left out for.
pub fn omission_lines(report: &Report) -> impl Iterator<Item = String> {
    report.omissions().map(|(reason, count)| {
        let mut line = format!("left out {reason}: {}", grouped(count));
        if reason == Omission::UnknownAttribute {
            let names: Vec<_> = report.unknown_attributes().map(|(name, _)| name).collect();
            line += &format!(" ({})", names.join(", "));
        }
        line
    })
}
