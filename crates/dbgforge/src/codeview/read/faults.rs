//! Reports the faults of a module, with their place in it.

use std::fmt::Display;

use crate::model::Text;
use crate::{Report, Rule};

pub struct Faults<'a> {
    pub report: &'a mut Report,
    pub module: &'a str,
    /// Of the symbol that is being read.
    pub offset: usize,
    pub function: Text,
}

impl Faults<'_> {
    pub fn in_module(&mut self, rule: Rule, cause: impl Display) {
        self.report.find(rule, format_args!("module {}", self.module), cause);
    }

    pub fn place(&self) -> String {
        let function = if self.function.is_empty() { String::new() } else { format!(", function {}", self.function) };
        format!("module {}, symbol {:#x}{function}", self.module, self.offset)
    }

    pub fn at_symbol(&mut self, rule: Rule, cause: impl Display) {
        self.report.find(rule, self.place(), cause);
    }
}
