//! The structures that the DWARF reader makes of Fortran's descriptors.

use compact_str::format_compact;

use super::member::{Member, split_template};
use super::{Kind, Shape, View};

pub const FORTRAN_SCOPE: &str = "__fortran";
/// Has `data` and `span`, and for each dimension N `lowerN`, `upperN` and `strideN`.
pub const ARRAY_DESCRIPTOR: &str = "array";
/// Has `data` and `length`.
pub const COUNTED_STRING: &str = "string";

pub fn view(object: Member) -> Option<View> {
    match split_template(object.type_name()).0 {
        COUNTED_STRING => object.get("data")?.as_text(object.get("length")?),
        ARRAY_DESCRIPTOR => array(object),
        _ => None,
    }
}

fn array(object: Member) -> Option<View> {
    const MAX_RANK: u8 = 15;
    let data = object.get("data")?;
    // The steps of a polymorphic array, or of a section of components, are no multiple of the element's size.
    let byte = Shape::Node { size: 1, parts: vec![data.target()?.part("element")?] };
    let mut parts = vec![data.pointer("data")?, data.pointer_to("bytes", byte)?, object.get("span")?.part("span")?];
    let rank = (0..MAX_RANK).take_while(|number| object.get(&format_compact!("lower{number}")).is_some()).count() as u8;
    for number in 0..rank {
        for name in ["lower", "upper", "stride"].map(|name| format_compact!("{name}{number}")) {
            parts.push(object.get(&name)?.part(&name)?);
        }
    }
    if rank == 0 || data.target()?.size()? == 0 {
        return None;
    }
    View::new(Kind::Strided { rank }, parts)
}
