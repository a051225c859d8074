//! Which units of a large module are read: those on the stacks, and those that define their classes.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::jobs::input::DebugInfo;
use crate::model::{Position, QualifiedName, Range, Symbol, without_arguments};
use crate::program::Program;

/// Past so many classes, reading all units is quicker than seeking each.
const MAX_SOUGHT: usize = 16;

#[derive(Default)]
pub struct Selection {
    addresses: Vec<u64>,
    /// The classes of values that no unit read so far defines.
    lacking: RefCell<BTreeSet<String>>,
    /// For each class that was sought, whether its constructor has debug information.
    sought: BTreeMap<String, bool>,
}

/// Compilers and demanglers space a name differently.
pub fn without_spaces(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|&byte| byte != b' ')
}

/// Compilers define a class in the unit that has its constructor or its table.
fn constructor_of(class: &str, program: &Program) -> Option<Position> {
    let plain = without_arguments(class);
    let own = plain.rsplit("::").next()?;
    let mangled = format!("{}{own}", own.len());
    let finder = memchr::memmem::Finder::new(&mangled);
    let wanted = Vec::from_iter(without_spaces(&format!("{class}::{own}")));
    let is_constructor = |symbol: &&Symbol| {
        let name = &symbol.linkage_name;
        finder.find(name.as_bytes()).is_some()
            && (name.contains("C1E") || name.contains("C2E"))
            && without_spaces(symbol.source_name(&program.layout).full()).eq(wanted.iter().copied())
    };
    program.symbols.iter().find(is_constructor).map(|symbol| symbol.position)
}

impl Selection {
    pub fn add(&mut self, info: &mut DebugInfo, positions: Vec<Position>) {
        self.addresses.extend(positions.iter().map(|position| position.0.wrapping_add(info.base())));
        info.select(Some(&self.addresses));
    }

    pub fn lacks(&self, class: &QualifiedName) {
        self.lacking.borrow_mut().insert(class.full().to_owned());
    }

    /// Returns whether more is read.
    pub fn add_lacking(&mut self, info: &mut DebugInfo) -> bool {
        let mut lacking = self.lacking.take();
        // Such a class is of a library without debug information, as iostreams often are.
        lacking.retain(|class| self.sought.get(class) != Some(&false));
        if lacking.is_empty() || !info.is_partial() {
            return false;
        }
        let is_promising = self.sought.len() + lacking.len() <= MAX_SOUGHT
            && lacking.iter().all(|class| !self.sought.contains_key(class));
        let home = |class: &String| if is_promising { constructor_of(class, &info.program) } else { None };
        match lacking.iter().map(home).collect::<Option<Vec<_>>>() {
            Some(homes) => {
                self.add(info, homes.clone());
                let is_described = |home| info.index().units_in(Range::byte(home)).next().is_some();
                self.sought.extend(lacking.into_iter().zip(homes.into_iter().map(is_described)));
            }
            None => info.select(None),
        }
        true
    }
}
