//! Lets a debugger find the type that an object has at run time.
//!
//! It follows the pointer at the start of a class with virtual functions, and takes the class from the name of the
//! public there, which must be that of one of Microsoft's tables.

mod interfaces;
mod itanium;
mod mangling;

pub use interfaces::{BOXED_VALUE, HELD_VALUE, INTERFACE_TABLE};

use super::types::Run;
use super::{Spelling, TypeIndexes};
use crate::model::{Position, Symbol};
use crate::program::Program;

/// What the PDB gains.
#[derive(Default)]
pub struct DynamicTypes {
    /// Its records follow all that [`super::write_types`] wrote.
    run: Run,
    /// Sorted.
    pub publics: Vec<Symbol>,
}

impl DynamicTypes {
    pub fn records(&self) -> &[u8] {
        &self.run.records.bytes
    }

    /// `class` and `base` are mangled. The table of a class's first base has no base in its name.
    fn add_table(&mut self, position: Position, class: &str, base: &str) {
        self.publics.push(Symbol { position, linkage_name: format!("??_7{class}6B{base}@").into(), is_code: false });
    }
}

pub fn dynamic_types(program: &Program, spelling: &Spelling, indexes: &TypeIndexes) -> DynamicTypes {
    let mut out = DynamicTypes::default();
    itanium::add_tables(program, spelling, indexes, &mut out);
    interfaces::add_tables(program, indexes, &mut out);
    out.run.records.place(indexes.end);
    out.publics.sort();
    // Equal tables may have been folded into one, which then tells no type.
    let groups = out.publics.chunk_by(|a, b| a.position == b.position);
    out.publics = groups.filter(|all| all.iter().all(|public| *public == all[0])).map(|all| all[0].clone()).collect();
    out
}
