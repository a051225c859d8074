//! Gives standard containers a typed pointer to their elements, for natvis to follow.
//!
//! Natvis could cast to a template argument, but a debugger finds that by its name: it cannot parse some names, and
//! takes the first of several types that share one.

use hashbrown::HashMap;

use super::derived::pointer_attributes;
use super::type_records::{FieldList, Local, Tag};
use super::types::{Run, TypeIndexes};
use crate::codeview::constants::*;
use crate::codeview::record::PutField;
use crate::model::{Aggregate, Field, PointerKind, Type, TypeId, TypeTable};
use crate::support::bytes::Put;

const PUBLIC: u16 = 3;

pub struct Containers<'a> {
    types: &'a TypeTable,
    indexes: &'a TypeIndexes,
    /// Where a tree's node has its value, by the name of the value's type. `None` if types of that name disagree.
    value_offsets: HashMap<&'a str, Option<u64>>,
}

/// The scope, the template's name, and the text of its arguments.
fn split_template(aggregate: &Aggregate) -> Option<(&str, &str, &str)> {
    let name = aggregate.name.as_ref()?;
    let (template, arguments) = name.leaf().strip_suffix('>')?.split_once('<')?;
    Some((name.scope(), template, arguments.trim_end()))
}

fn second_argument(arguments: &str) -> Option<&str> {
    let mut depth = 0usize;
    let is_separator = |character| {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    arguments.split(is_separator).nth(1).map(str::trim)
}

impl<'a> Containers<'a> {
    pub fn new(types: &'a TypeTable, indexes: &'a TypeIndexes) -> Self {
        let mut value_offsets = HashMap::new();
        for (_, ty) in types.declared() {
            if let Type::Aggregate(node) = ty
                && let [storage] = &node.fields[..]
                && let Some(("std", "_Rb_tree_node", value)) = split_template(node)
            {
                let offset = Some(storage.bit_offset / 8);
                let known = value_offsets.entry(value).or_insert(offset);
                if *known != offset {
                    *known = None;
                }
            }
        }
        Self { types, indexes, value_offsets }
    }

    /// Adds the member, which overlaps the container's own pointer, to those that `run` lists.
    pub fn add_typed_pointer(&self, tag: &Tag, container: &Aggregate, run: &mut Run) -> Option<()> {
        let (name, pointer, offset) = match split_template(container)? {
            ("alloc::vec", "Vec", _) => {
                let newer = self.offset_along(container, &["buf", "inner", "ptr"]);
                let offset = newer.or_else(|| self.offset_along(container, &["buf", "ptr"]))?;
                ("__elements", self.pointer_to(container.element?, run)?, offset)
            }
            ("std", "unique_ptr", _) => {
                // A deleter with state comes before it.
                let last_word = container.size?.checked_sub(self.types.pointer_size().into())?;
                let (target, offset) = self.find_pointer(container, |_, offset| offset == last_word)?;
                ("__pointer", self.pointer_to(target, run)?, offset)
            }
            ("std", "_Rb_tree", arguments) => {
                let (_, offset) = self.find_pointer(container, |field, _| field.name == "_M_parent")?;
                ("__root", self.pointer_to_node(tag, container.element?, second_argument(arguments)?, run)?, offset)
            }
            _ => return None,
        };
        add_local_member(&mut run.members, name, pointer, offset);
        Some(())
    }

    /// The offset of the member that a path of names leads to.
    fn offset_along(&self, outer: &Aggregate, path: &[&str]) -> Option<u64> {
        let mut aggregate = Some(outer);
        let mut offset = 0u64;
        for name in path {
            let field = aggregate?.fields.iter().find(|field| field.name == name)?;
            offset = offset.checked_add(field.bit_offset / 8)?;
            aggregate = self.types.aggregate(field.ty);
        }
        Some(offset)
    }

    /// The target and the offset of a pointer that lies anywhere inside `outer`.
    fn find_pointer(&self, outer: &Aggregate, is_wanted: impl Fn(&Field, u64) -> bool) -> Option<(TypeId, u64)> {
        const MAX_VISITS: usize = 64;
        let mut pending = vec![(outer, 0u64)];
        for _ in 0..MAX_VISITS {
            let (aggregate, start) = pending.pop()?;
            for field in &aggregate.fields {
                let offset = start.checked_add(field.bit_offset / 8)?;
                match self.types.bare(field.ty) {
                    Type::Pointer(PointerKind::Plain, target) if is_wanted(field, offset) => {
                        return Some((*target, offset));
                    }
                    Type::Aggregate(inner) => pending.push((inner, offset)),
                    _ => {}
                }
            }
            for base in &aggregate.bases {
                pending.extend(self.types.aggregate(base.ty).zip(base.offset.and_then(|at| start.checked_add(at))));
            }
        }
        None
    }

    fn pointer_to(&self, target: TypeId, run: &mut Run) -> Option<Local> {
        let target = self.indexes.reference(target)?;
        Some(run.records.add(LF_POINTER, |out| out.u32(target).u32(self.pointer_attributes())))
    }

    fn pointer_attributes(&self) -> u32 {
        pointer_attributes(PointerKind::Plain, self.types.pointer_size())
    }

    /// libstdc++'s node has a colour, three links and then the value, as far on as its alignment asks.
    fn pointer_to_node(&self, tree: &Tag, value: TypeId, value_name: &str, run: &mut Run) -> Option<Local> {
        let word = u64::from(self.types.pointer_size());
        let size = self.types.size(value)?;
        let value = self.indexes.reference(value)?;
        // A size is a multiple of the alignment.
        let follows_links = !size.is_multiple_of(8 * word);
        let offset = if follows_links { 4 * word } else { (*self.value_offsets.get(value_name)?)? };

        let name = format!("__tree_node_{}", tree.number).into();
        let node = Tag { kind: LF_STRUCTURE, name, id: tree.id, number: !tree.number, has_duplicate_name: false };
        let declaration = run.records.add_tag(&node, 0, None);
        run.records.next_has_local(4);
        let pointer = run.records.add(LF_POINTER, |out| out.u32(declaration.0).u32(self.pointer_attributes()));
        let mut members = FieldList::default();
        add_local_member(&mut members, "left", pointer, 2 * word);
        add_local_member(&mut members, "right", pointer, 3 * word);
        members.add(LF_MEMBER, |out| out.u16(PUBLIC).u32(value).number(offset.into()).name("value"));
        run.records.add_tag(&node, offset.saturating_add(size), Some(&mut members));
        Some(pointer)
    }
}

fn add_local_member(members: &mut FieldList, name: &str, ty: Local, offset: u64) {
    members.next_is_local();
    members.add(LF_MEMBER, |out| out.u16(PUBLIC).u32(ty.0).number(offset.into()).name(name));
}
