//! Announces code in memory to debuggers and profilers.

mod gdb;
mod image;
#[cfg(target_os = "linux")]
mod perf;

pub use gdb::Registration;
#[cfg(target_os = "linux")]
pub use perf::PerfDump;

use super::Model;
use crate::{Error, ErrorKind};

impl Model {
    fn unplaced(&self, symbol: &str) -> Error {
        Error::new(
            ErrorKind::Mismatch,
            &self.path,
            format_args!("names the symbol {symbol}, whose place in memory is not given"),
        )
    }
}
