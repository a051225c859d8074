//! The types that hold one value or a few.

use compact_str::format_compact;

use crate::library::member::{Member, split_template};
use crate::library::{Kind, Part, Shape, View};

/// A view of more would not fit into one file of natvis.
const MAX_ITEMS: usize = 32;

fn numbered(items: &[Member]) -> Option<Vec<Part>> {
    if !(1..=MAX_ITEMS).contains(&items.len()) {
        return None;
    }
    items.iter().enumerate().map(|(index, item)| item.part(&format_compact!("item{index}"))).collect()
}

pub fn optional(object: Member) -> Option<View> {
    let is_set = object.any(&["_M_payload._M_engaged", "__engaged_"])?.count("is_set")?;
    let value = object.any(&["_M_payload._M_payload._M_value", "__val_"])?.part("value")?;
    View::new(Kind::Optional, [is_set, value])
}

/// Its alternatives are a union of the first one and a union of the rest.
pub fn variant(object: Member) -> Option<View> {
    let unions = std::iter::successors(object.any(&["_M_u", "__impl_.__data"]), |all| all.any(&["_M_rest", "__tail"]));
    let mut items = Vec::new();
    for first in unions.take(MAX_ITEMS + 1).map_while(|all| all.any(&["_M_first", "__head"])) {
        let value = first.any(&["_M_storage", "__value"])?;
        let is_bare_bytes = split_template(value.type_name()).0 == "__aligned_membuf";
        items.push(if is_bare_bytes { value.at(0, value.class()?.element?) } else { value });
    }
    let mut parts = numbered(&items)?;
    parts.push(object.any(&["_M_index", "__impl_.__index"])?.count("index")?);
    View::new(Kind::Variant { count: items.len() as u8 }, parts)
}

pub fn tuple(object: Member) -> Option<View> {
    let items = tuple_items(object)?;
    View::new(Kind::Tuple { count: items.len() as u8 }, numbered(&items)?)
}

/// Each item has a base of its own, whose name starts with the item's index.
fn tuple_items<'a>(object: Member<'a>) -> Option<Vec<Member<'a>>> {
    let mut holders = Vec::new();
    let mut pending = vec![object.get("__base_").unwrap_or(object)];
    for _ in 0..2 * MAX_ITEMS + 4 {
        let Some(next) = pending.pop() else { break };
        next.size()?;
        match split_template(next.type_name()).0 {
            "_Head_base" | "__tuple_leaf" => {
                let index: usize = next.template_argument(0)?.trim_end_matches(['U', 'L']).parse().ok()?;
                holders.push((index, next));
            }
            _ => pending.extend(next.bases()),
        }
    }
    holders.sort_by_key(|holder| holder.0);
    if !pending.is_empty() || !holders.iter().map(|holder| holder.0).eq(0..holders.len()) {
        return None;
    }
    // An empty item may be the base of its holder.
    let item = |(_, holder): (usize, Member<'a>)| holder.fields().map(|found| found.1).chain(holder.bases()).next();
    holders.into_iter().map(item).collect()
}

pub fn atomic(object: Member) -> Option<View> {
    object.any(&["_M_i", "_M_base._M_i", "_M_b._M_p", "_M_fp", "__a_.__a_value"])?.as_wrapped()
}

pub fn function(object: Member) -> Option<View> {
    let target = object.any(&["_M_invoker", "__f_.__f_"])?.part("target")?;
    View::new(Kind::Function, [target, object.any(&["_M_functor._M_unused", "__f_.__buf_"])?.part("state")?])
}

pub fn unique_pointer(object: Member) -> Option<View> {
    let pointer = match object.any(&["_M_t._M_t", "_M_t"]) {
        Some(pair) => *tuple_items(pair)?.first()?,
        None => object.any(&["__ptr_.__value_", "__ptr_"])?,
    };
    // A deleter may choose any type for it.
    match pointer.pointer("pointer") {
        Some(part) if pointer.class().is_none() => View::new(Kind::UniquePointer, [part]),
        _ => pointer.as_wrapped(),
    }
}

pub fn shared_pointer(object: Member, is_weak: bool) -> Option<View> {
    let pointer = object.any(&["_M_ptr", "__ptr_"])?;
    let counts = object.any(&["_M_refcount._M_pi", "__cntrl_"])?;
    let (owners, bias) = match counts.target()? {
        counts if object.get("_M_ptr").is_some() => (counts.get("_M_use_count"), 0),
        counts => (counts.get("__shared_owners_"), 1),
    };
    let (Some(part), Some(owners)) = (pointer.pointer("pointer"), owners) else {
        // Whether a weak one has expired is not known then.
        return if is_weak { None } else { pointer.as_wrapped() };
    };
    let counts = counts.pointer_to("counts", Shape::node(vec![owners.part("owners")?], object.types)?)?;
    View::new(if is_weak { Kind::WeakPointer { bias } } else { Kind::SharedPointer { bias } }, [part, counts])
}
