//! How much a job has read or written.

use crate::model::Unit;

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub units: u64,
    pub functions: u64,
    pub inline_sites: u64,
    pub types: u64,
    pub variables: u64,
    pub publics: u64,
    pub location_bytes_read: u64,
    pub location_bytes_written: u64,
}

impl Counts {
    pub fn add_unit(&mut self, unit: &Unit) {
        self.units += 1;
        self.functions += unit.functions.len() as u64;
        self.variables += unit.globals.len() as u64;
        for function in &unit.functions {
            self.inline_sites += function.calls().count() as u64;
            self.variables += function.scopes.iter().map(|scope| scope.variables.len() as u64).sum::<u64>();
        }
    }

    pub fn add(&mut self, other: Self) {
        self.units += other.units;
        self.functions += other.functions;
        self.inline_sites += other.inline_sites;
        self.types += other.types;
        self.variables += other.variables;
        self.publics += other.publics;
        self.location_bytes_read += other.location_bytes_read;
        self.location_bytes_written += other.location_bytes_written;
    }
}
