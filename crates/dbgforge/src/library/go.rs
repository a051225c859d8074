//! Go's built-in types, as its linker describes them.

use super::member::{Member, split_template};
use super::{Entries, Kind, Part, Shape, View};

pub fn view(scope: &str, object: Member) -> Option<View> {
    if !scope.is_empty() {
        return None;
    }
    let name = object.type_name();
    if let [data, length, capacity] = &object.class()?.fields[..]
        && (&*data.name, &*length.name, &*capacity.name) == ("array", "len", "cap")
        && (name.starts_with("slice<") || name.contains(['[', '.']))
    {
        let data = object.get("array")?.pointer("data")?;
        return View::new(
            Kind::Slice,
            [data, object.get("len")?.count("length")?, object.get("cap")?.count("capacity")?],
        );
    }
    match split_template(name).0 {
        _ if is_string(object) => object.get("str")?.as_utf8(object.get("len")?),
        "map" => map(object),
        "hchan" => channel(object),
        "runtime.iface" | "runtime.eface" => interface(object),
        _ => None,
    }
}

/// `string`, or a type that a package defines as that.
pub fn is_string(object: Member) -> bool {
    let name = object.type_name();
    object.fields().map(|(field, _)| &*field.name).eq(["str", "len"])
        && (name == "string" || name.contains('.'))
        && object.get("str").and_then(Member::target).is_some_and(|target| target.size() == Some(1))
}

fn map(object: Member) -> Option<View> {
    let types = object.types;
    let directory = object.get("dirPtr")?;
    let table = directory.target()?.target()?;
    let groups = table.get("groups.data")?;
    let group = groups.target()?;
    let (slot, count) = group.get("slots")?.elements()?;
    let entry = Member::whole(slot.ty, types);
    let entries = Entries::of_map(entry.get("key")?);
    let entry = Shape::Node {
        size: slot.size()?,
        parts: vec![entry.get("key")?.part("key")?, entry.get("elem")?.part("value")?],
    };
    let control = group.get("ctrl").filter(|control| control.size() == Some(count))?;
    let parts = vec![
        Part::new("control", control.offset, Shape::Unsigned(1).array(count)),
        Part::new("slots", slot.offset, entry.array(count)),
    ];
    let group = Shape::Node { size: group.size()?, parts };
    let parts = vec![
        table.get("index")?.count("index")?,
        groups.pointer_to("groups", group.clone())?,
        table.get("groups.lengthMask")?.count("mask")?,
    ];
    let parts = [
        object.get("used")?.count("length")?,
        directory.pointer_to("small", group)?,
        directory.pointer_to("tables", Shape::node(parts, types)?.pointer())?,
        object.get("dirLen")?.count("table_count")?,
    ];
    View::new(Kind::GoMap(entries), parts)
}

/// Only the goroutines that wait on it name the type of its elements.
fn channel(object: Member) -> Option<View> {
    let element = object.get("recvq.first")?.target()?.get("elem")?.target()?;
    let parts = [
        object.get("buf")?.pointer_to("data", element.shape())?,
        object.get("dataqsiz")?.count("capacity")?,
        object.get("recvx")?.count("start")?,
        object.get("qcount")?.count("length")?,
    ];
    View::new(Kind::Ring, parts)
}

fn interface(object: Member) -> Option<View> {
    let table = object.any(&["tab", "_type"])?;
    let data = object.get("data")?;
    if table.offset != 0 || data.offset != table.size()? {
        return None;
    }
    View::new(Kind::Interface, [table.pointer_as("table", Shape::Table)?, data.pointer_to("data", Shape::Unsigned(1))?])
}
