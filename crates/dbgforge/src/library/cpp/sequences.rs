//! The containers whose elements lie side by side, and their iterators.

use crate::library::member::Member;
use crate::library::{Kind, Part, Shape, View};

pub fn array(object: Member) -> Option<View> {
    let items = object.any(&["_M_elems", "__elems_"])?;
    // An array of no elements has a placeholder.
    if object.template_argument(1)?.starts_with('0') {
        return None;
    }
    View::new(Kind::Array, [items.part("items")?, items.elements()?.0.part("first")?])
}

pub fn vector(object: Member) -> Option<View> {
    let begin = object.any(&["_M_impl._M_start", "__begin_"])?;
    if object.template_argument(0) == Some("bool") {
        return bits(object, begin);
    }
    let end = object.any(&["_M_impl._M_finish", "__end_"])?;
    let limit = object.any(&["_M_impl._M_end_of_storage", "__cap_", "__end_cap_.__value_"])?;
    View::new(Kind::Vector, [begin.pointer("begin")?, end.pointer("end")?, limit.pointer("limit")?])
}

fn bits(object: Member, begin: Member) -> Option<View> {
    let Some(end) = object.get("_M_impl._M_finish") else {
        return View::new(Kind::Bits, [begin.pointer("words")?, object.get("__size_")?.count("length")?]);
    };
    let words = begin.get("_M_p")?.pointer("words")?;
    View::new(Kind::BitRange, [words, end.get("_M_p")?.pointer("end_word")?, end.get("_M_offset")?.count("end_bit")?])
}

pub fn span(object: Member) -> Option<View> {
    let data = object.any(&["_M_ptr", "__data_", "__data"])?;
    if let Some(length) = object.any(&["_M_extent._M_extent_value", "__size_", "__size"]) {
        return View::new(Kind::Span, [data.pointer("data")?, length.count("length")?]);
    }
    let extent: u32 = object.template_argument(1)?.trim_end_matches(['U', 'L']).parse().ok()?;
    if extent == 0 || extent == u32::MAX {
        return None;
    }
    View::new(Kind::FixedSpan, [data.pointer_to("items", data.target()?.shape().array(extent.into()))?])
}

pub fn initializer_list(object: Member) -> Option<View> {
    let data = object.any(&["_M_array", "__begin_"])?.pointer("data")?;
    View::new(Kind::Span, [data, object.any(&["_M_len", "__size_"])?.count("length")?])
}

pub fn deque(object: Member) -> Option<View> {
    if let Some(start) = object.get("_M_impl._M_start") {
        let finish = object.get("_M_impl._M_finish")?;
        let parts = [
            start.get("_M_cur")?.pointer("first")?,
            start.get("_M_last")?.pointer("block_end")?,
            start.get("_M_node")?.pointer("first_block")?,
            finish.get("_M_cur")?.pointer("last")?,
            finish.get("_M_node")?.pointer("last_block")?,
        ];
        return View::new(Kind::Deque, parts);
    }
    let blocks = object.get("__map_.__begin_")?;
    let element = blocks.target()?.target()?;
    // libc++'s ABI fixes this, and no member holds it.
    let block_length = 4096u64.checked_div(element.size()?)?.max(16);
    let parts = [
        blocks.pointer_to("blocks", element.shape().array(block_length).pointer())?,
        object.get("__start_")?.count("start")?,
        object.any(&["__size_.__value_", "__size_"])?.count("length")?,
    ];
    View::new(Kind::Blocks, parts)
}

pub fn iterator(object: Member) -> Option<View> {
    let pointer = object.any(&["_M_current", "_M_cur", "__i_", "__i", "__ptr_"])?;
    let node = Shape::node(vec![Part::new("value", 0, pointer.target()?.shape())], object.types)?;
    View::new(Kind::Iterator, [pointer.pointer_to("node", node)?])
}
