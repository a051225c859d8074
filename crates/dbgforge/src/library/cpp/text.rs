//! Strings and the text of streams.

use crate::library::member::Member;
use crate::library::{Kind, Part, Shape, View};

pub fn string(object: Member) -> Option<View> {
    if let Some(data) = object.get("_M_dataplus._M_p") {
        // The ABI of GCC 4, which exceptions still use, keeps the length before the text.
        return object.get("_M_string_length").map_or_else(|| terminated(data), |length| data.as_text(length));
    }
    let forms = object.any(&["__rep_", "__r_.__value_"])?;
    let short = forms.get("__s")?;
    let long = forms.get("__l")?;
    let unit_size = long.get("__data_")?.target()?.size().filter(|size| matches!(size, 1 | 2 | 4))? as u8;
    let parts = [
        bits(short, "__is_long_", "is_long")?,
        bits(short, "__size_", "short_length")?,
        short.get("__data_")?.part("short_data")?,
        long.get("__data_")?.pointer("data")?,
        long.get("__size_")?.count("length")?,
    ];
    View::new(Kind::ShortText { unit_size }, parts)
}

/// A bit field that lies inside one byte.
fn bits(outer: Member, member: &str, name: &str) -> Option<Part> {
    let (field, found) = outer.field(member)?;
    let shift = (field.bit_offset % 8) as u8;
    let width = u8::try_from(field.bit_size?).ok().filter(|width| (1..=8 - shift).contains(width))?;
    Some(Part::new(name, found.offset, Shape::Bits { shift, width }))
}

pub fn string_view(object: Member) -> Option<View> {
    object.any(&["_M_str", "__data_", "__data"])?.as_text(object.any(&["_M_len", "__size_", "__size"])?)
}

/// What an exception keeps its message in.
pub fn message(object: Member) -> Option<View> {
    terminated(object.any(&["_M_p", "_M_str._M_dataplus._M_p", "__imp_"])?)
}

fn terminated(data: Member) -> Option<View> {
    if data.target()?.size()? != 1 {
        return None;
    }
    View::new(Kind::TerminatedText, [data.pointer("data")?])
}

pub fn stream_buffer(object: Member) -> Option<View> {
    let put = object.any(&["_M_out_cur", "__nout_"])?;
    if put.target()?.size()? != 1 {
        return None;
    }
    let parts = [
        object.any(&["_M_in_beg", "__binp_"])?.pointer("get_begin")?,
        object.any(&["_M_out_beg", "__bout_"])?.pointer("put_begin")?,
        put.pointer("put")?,
        object.any(&["_M_in_end", "__hm_"])?.pointer("end")?,
    ];
    View::new(Kind::StreamText, parts)
}
