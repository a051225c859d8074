//! The types and ids that a module takes from others, after link-time code generation.

use crate::support::fields::{Fields, words};

/// Marks an index that is no index into the PDB's tables.
const CROSS_SCOPE: u32 = 1 << 31;

/// For each module that is imported from, the PDB's index of each record, or 0 if it has none.
#[derive(Default)]
pub struct Imports(Vec<Vec<u32>>);

impl Imports {
    /// `subsection` is `DEBUG_S_CROSSSCOPEIMPORTS`. `exports_of` takes the offset of a module's name.
    pub fn read<'e>(subsection: &[u8], exports_of: impl Fn(u32) -> &'e [(u32, u32)]) -> Self {
        let mut fields = Fields(subsection);
        let mut modules = Vec::new();
        while let Some((name, own_indexes)) = fields.u32().zip(fields.counted(4)) {
            let exports = exports_of(name);
            let find = |own| exports.binary_search_by_key(&own, |export| export.0).map_or(0, |at| exports[at].1);
            modules.push(words(own_indexes).map(find).collect());
        }
        Self(modules)
    }

    /// The PDB's index for one that a symbol has.
    pub fn resolve(&self, index: u32) -> u32 {
        if index & CROSS_SCOPE == 0 {
            return index;
        }
        let module = self.0.get((index & !CROSS_SCOPE) as usize >> 20);
        module.and_then(|records| records.get(index as usize & 0xf_ffff)).copied().unwrap_or(index)
    }
}

/// From `DEBUG_S_CROSSSCOPEEXPORTS`: each of the module's own indexes with the PDB's; sorted.
pub fn read_exports(subsection: &[u8]) -> Vec<(u32, u32)> {
    let mut fields = Fields(subsection);
    let mut exports: Vec<_> = std::iter::from_fn(|| fields.u32().zip(fields.u32())).collect();
    exports.sort_unstable();
    exports
}
