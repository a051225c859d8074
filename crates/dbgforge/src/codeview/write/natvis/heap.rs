//! Follows compressed references.

use hashbrown::HashSet;

use super::entry::Entry;
use super::views::max_length;
use crate::codeview::write::heap::{FIRST, LENGTH, address_expression, template};
use crate::model::TypeTable;

pub fn describe(types: &TypeTable, out: &mut String) {
    let mut known = HashSet::new();
    for (_, reference) in types.compressed_references() {
        let template = template(reference, types);
        if !known.insert(template.clone()) {
            continue;
        }
        let is_set = format!("(bits >> {}) != 0", reference.tag_bits);
        let entry = Entry::named(&format!("{template}<*>")).summary_if(&format!("!({is_set})"), "null");
        let Some(address) = address_expression(reference) else {
            *out += &entry.summary("compressed {bits,x}").finish();
            continue;
        };
        let object = format!("(($T1*){address})");
        let entry = if types.counted_array(reference.target).is_some() {
            let length = format!("{object}->{LENGTH}");
            // The engine knows no `$T1` in the condition of `ArrayItems`.
            let shown = format!("(unsigned __int64){length} <= {} ? {length} : 0", max_length(types.pointer_size()));
            let entry = entry.summary(&format!("{{{{ length={{{length},d}} }}}}")).item(LENGTH, &is_set, &length);
            entry.array(&is_set, &shown, &format!("&{object}->{FIRST}"))
        } else {
            entry.summary(&format!("{{(void*){address}}}")).expanded(&is_set, &format!("*{object}"))
        };
        *out += &entry.finish();
    }
}

/// Whether some natvis has entries from [`describe`].
pub fn follows_references(natvis: &str) -> bool {
    ["<Type Name=\"__ref_", "<Type Name=\"__array_"].iter().any(|start| natvis.contains(start))
}
