//! Rust's standard library.

use super::member::{Member, split_template};
use super::{Entries, Kind, Part, Shape, View};
use crate::model::Type;

pub fn view(scope: &str, object: Member) -> Option<View> {
    if let [first, second] = &object.class()?.fields[..] {
        match (&*first.name, &*second.name) {
            ("data_ptr", "length") if is_pointer(scope, object.type_name()) => return slice(object),
            ("pointer", "vtable") if is_pointer(scope, object.type_name()) => return trait_object(object),
            _ => {}
        }
    }
    if !["alloc::", "core::", "std::"].iter().any(|library| scope.starts_with(library)) {
        return None;
    }
    match (scope, split_template(object.type_name()).0) {
        ("alloc::vec", "Vec") => vector(object),
        ("alloc::string", "String") => text(object.get("vec")?),
        ("std::ffi::os_str", "OsString") => os_string(object),
        ("std::path", "PathBuf") => os_string(object.get("inner")?),
        ("alloc::collections::vec_deque", "VecDeque") => ring(object),
        ("std::collections::hash::map", "HashMap") => hash_table(object.get("base.table")?, true),
        ("std::collections::hash::set", "HashSet") => hash_table(object.get("base.map.table")?, false),
        ("alloc::collections::btree::map", "BTreeMap") => b_tree(object, true),
        ("alloc::collections::btree::set", "BTreeSet") => b_tree(object.get("map")?, false),
        ("alloc::rc" | "alloc::sync", "Rc" | "Arc" | "Weak") => counted(object.get("ptr.pointer")?),
        ("core::cell", "Cell" | "RefCell") => object.get("value.value")?.as_wrapped(),
        ("core::cell", "UnsafeCell") => object.get("value")?.as_wrapped(),
        (_, "Mutex" | "RwLock") if scope.starts_with("std::sync") => object.get("data.value")?.as_wrapped(),
        _ => None,
    }
}

/// A PDB has other names for them, and takes a box's path for its scope.
fn is_pointer(scope: &str, name: &str) -> bool {
    let starts = ["&", "*const ", "*mut ", "alloc::boxed::Box<", "ref$<", "ref_mut$<", "ptr_const$<", "ptr_mut$<"];
    scope == "alloc::boxed" || starts.iter().any(|start| name.starts_with(start))
}

fn slice(object: Member) -> Option<View> {
    let data = object.get("data_ptr")?;
    let length = object.get("length")?;
    let name = object.type_name();
    let target = match object.template_argument(0) {
        Some(argument) if !name.starts_with(['&', '*']) => argument,
        _ => name
            .trim_start_matches('&')
            .trim_start_matches("*const ")
            .trim_start_matches('*')
            .trim_start_matches("mut "),
    };
    match target {
        "str" | "str$" | "std::path::Path" | "std::ffi::os_str::OsStr" => data.as_utf8(length),
        // Any other target is a structure with a tail.
        _ if target.starts_with('[') || target.starts_with("slice2$<") => {
            View::new(Kind::Slice, [data.pointer("data")?, length.count("length")?, length.count("capacity")?])
        }
        _ => None,
    }
}

/// The value of a structure that ends in a trait object lies somewhere behind the pointer.
fn trait_object(object: Member) -> Option<View> {
    let data = object.get("pointer")?;
    let table = object.get("vtable")?;
    let is_bare = data.target()?.type_name().starts_with("dyn ") || data.target()?.type_name().starts_with("(dyn ");
    if !is_bare || data.offset != 0 || table.offset != data.size()? {
        return None;
    }
    View::new(Kind::Interface, [data.pointer_to("data", Shape::Unsigned(1))?, table.pointer_as("table", Shape::Table)?])
}

/// The pointer and the capacity of a `Vec` or a `VecDeque`.
fn buffer<'a>(object: Member<'a>) -> Option<(Member<'a>, Member<'a>)> {
    let raw = object.any(&["buf.inner", "buf"])?;
    Some((raw.get("ptr")?, raw.get("cap")?))
}

fn vector(object: Member) -> Option<View> {
    let (data, capacity) = buffer(object)?;
    let element = object.class()?.element?;
    let length = object.get("len")?;
    // Elements without a size need no room.
    let capacity = if object.types.size(element)? == 0 { length } else { capacity };
    let data = data.pointer_to("data", Shape::Of(element))?;
    View::new(Kind::Slice, [data, length.count("length")?, capacity.count("capacity")?])
}

fn text(bytes: Member) -> Option<View> {
    buffer(bytes)?.0.as_utf8(bytes.get("len")?)
}

fn os_string(object: Member) -> Option<View> {
    text(object.any(&["inner.inner.bytes", "inner.inner"])?)
}

fn ring(object: Member) -> Option<View> {
    let (data, capacity) = buffer(object)?;
    let element = object.class()?.element.filter(|&element| object.types.size(element) != Some(0))?;
    let data = data.pointer_to("data", Shape::Of(element))?;
    let capacity = capacity.count("capacity")?;
    let head = object.get("head")?;
    match object.get("tail") {
        Some(tail) => View::new(Kind::RingRange, [data, capacity, tail.count("start")?, head.count("end")?]),
        None => View::new(Kind::Ring, [data, capacity, head.count("start")?, object.get("len")?.count("length")?]),
    }
}

fn hash_table(table: Member, is_map: bool) -> Option<View> {
    let pair = Member::whole(table.class()?.element?, table.types);
    let mut parts = vec![pair.get("__0")?.part("key")?];
    let mut entries = Entries::Keys;
    if is_map {
        entries = Entries::of_map(pair.get("__0")?);
        parts.push(pair.get("__1")?.part("value")?);
    }
    let entry = Shape::Node { size: pair.size()?, parts };
    let control = table.get("table.ctrl")?;
    let parts = [
        control.pointer_to("control", Shape::Unsigned(1))?,
        control.pointer_to("entries", entry)?,
        table.get("table.bucket_mask")?.count("mask")?,
        table.get("table.items")?.count("length")?,
    ];
    View::new(Kind::SwissTable(entries), parts)
}

/// What an `Option` holds. For one that holds a pointer, `None` is null.
fn payload(option: Member) -> Option<Member> {
    let some = option.class()?.all_fields().find(|field| field.name == "Some")?;
    option.at(some.bit_offset / 8, some.ty).get("__0").filter(|payload| payload.size() == option.size())
}

/// The `T` of a `MaybeUninit<T>`.
fn in_slot(slot: Member) -> Option<Member> {
    let value = slot.get("value.value")?;
    let value = if split_template(value.type_name()).0 == "MaybeDangling" { value.get("__0")? } else { value };
    (value.size() == slot.size()).then_some(value)
}

/// An array of `MaybeUninit<T>`, as one of `T`.
fn initialised(array: Member, name: &str) -> Option<Part> {
    let (slot, length) = array.elements()?;
    Some(Part::new(name, array.offset, in_slot(slot)?.shape().array(length)))
}

fn b_tree(map: Member, is_map: bool) -> Option<View> {
    let root = payload(map.get("root")?)?;
    let leaf = root.get("node")?.target()?;
    let keys = leaf.get("keys")?;
    let mut parts = vec![
        payload(leaf.get("parent")?)?.pointer_as("parent", Shape::Link)?,
        leaf.get("parent_idx")?.count("index")?,
        leaf.get("len")?.count("length")?,
        initialised(keys, "keys")?,
        // An inner node is a leaf and then its edges, in C's order. Its type is there only if the program makes one.
        Part::new("edges", leaf.size()?, Shape::Link.array(keys.elements()?.1.checked_add(1)?)),
    ];
    let mut entries = Entries::Keys;
    if is_map {
        entries = Entries::of_map(in_slot(keys.elements()?.0)?);
        parts.push(initialised(leaf.get("vals")?, "values")?);
    }
    let node = root.get("node")?.pointer_to("root", Shape::node(parts, map.types)?)?;
    View::new(Kind::BTree(entries), [node, root.get("height")?.count("height")?, map.get("length")?.count("length")?])
}

fn counted(pointer: Member) -> Option<View> {
    let types = pointer.types;
    let address = pointer.get("data_ptr").unwrap_or(pointer);
    let node = address.target()?;
    let owners = node.get("strong")?.count("owners")?;
    let value = node.any(&["value", "data"])?;
    let Some(length) = pointer.get("length") else {
        let node = Shape::node(vec![owners, value.part("value")?], types)?;
        return View::new(Kind::Counted, [address.pointer_to("node", node)?]);
    };
    let is_text = matches!(node.template_argument(0)?, "str" | "std::path::Path" | "std::ffi::os_str::OsStr");
    let first = match types.bare(value.ty) {
        _ if is_text => Shape::Unsigned(1),
        _ if !node.template_argument(0)?.starts_with('[') => return None,
        Type::Array(array) if types.is_unsized_array(value.ty) => Shape::Of(array.element),
        _ => value.shape(),
    };
    let node = Shape::node(vec![owners, Part::new("value", value.offset, first)], types)?;
    View::new(Kind::CountedSlice { is_text }, [address.pointer_to("node", node)?, length.count("length")?])
}
