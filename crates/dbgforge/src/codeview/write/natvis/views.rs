//! The entry for each kind of view.

use compact_str::{CompactString, format_compact};

use super::entry::{Entry, children};
use super::{loops, strings};
use crate::library::Kind;

/// No container has more elements. A length beyond it is what a variable held before its constructor ran.
pub fn max_length(pointer_size: u8) -> &'static str {
    if pointer_size == 8 { "0x7fffffffff" } else { "0x7fffffff" }
}

/// What the type of a member `__view` is an instance of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shown {
    Library(Kind),
    /// A class's `own` members, and this many virtual bases.
    VirtualBases(u8),
}

impl Shown {
    pub fn template(self) -> CompactString {
        let kind = match self {
            Self::Library(kind) => kind,
            Self::VirtualBases(count) => return format_compact!("__virtual{count}"),
        };
        let (name, number) = match kind {
            Kind::Wrapper => ("wrapper", 0),
            Kind::Text { unit_size } => ("text", unit_size),
            Kind::Utf8Text => ("utf8", 0),
            Kind::ShortText { unit_size } => ("short_text", unit_size),
            Kind::TerminatedText => ("terminated", 0),
            Kind::StreamText => ("stream", 0),
            Kind::Array => ("array", 0),
            Kind::InlineArray => ("inline_array", 0),
            Kind::Slice => ("slice", 0),
            Kind::Span => ("span", 0),
            Kind::FixedSpan => ("fixed_span", 0),
            Kind::Vector => ("vector", 0),
            Kind::Bits => ("bits", 0),
            Kind::BitRange => ("bit_range", 0),
            Kind::Deque => ("deque", 0),
            Kind::Blocks => ("blocks", 0),
            Kind::Ring => ("ring", 0),
            Kind::RingRange => ("ring_range", 0),
            Kind::List => ("list", 0),
            Kind::ForwardList => ("forward_list", 0),
            Kind::Tree => ("tree", 0),
            Kind::SwissTable(entries) => ("swiss_table", entries as u8),
            Kind::BTree(entries) => ("b_tree", entries as u8),
            Kind::GoMap(entries) => ("map", entries as u8),
            Kind::Strided { rank } => ("strided", rank),
            Kind::Tuple { count } => ("tuple", count),
            Kind::Variant { count } => ("variant", count),
            Kind::Optional => ("optional", 0),
            Kind::UniquePointer => ("unique", 0),
            Kind::SharedPointer { bias } => ("shared", bias),
            Kind::WeakPointer { bias } => ("weak", bias),
            Kind::Counted => ("counted", 0),
            Kind::CountedSlice { is_text } => ("counted_slice", is_text.into()),
            Kind::Iterator => ("iterator", 0),
            Kind::Function => ("function", 0),
            Kind::Interface => ("dynamic", 0),
        };
        let mut template = CompactString::from_iter(["__view_", name]);
        if number != 0 {
            template += &format_compact!("{number}");
        }
        template
    }

    pub fn entry(self, pointer_size: u8) -> String {
        let entry = Entry::of_template(&self.template());
        let add_base = |entry: Entry, index| {
            entry.expanded("", &format!("*(__base<$T1,{index}>*)((char*)&table{index} + table{index}[-1][0])"))
        };
        match self {
            Self::Library(kind) => describe(kind, entry, pointer_size),
            Self::VirtualBases(count) => (0..count).fold(entry.expanded("", "own"), add_base),
        }
        .finish()
    }
}

/// C++ calls it the size.
fn sized(entry: Entry, length: &str) -> Entry {
    entry.summary(&format!("{{{{ size={{{length},d}} }}}}"))
}

fn with_length(entry: Entry, length: &str) -> Entry {
    entry.summary(&format!("{{{{ len={{{length},d}} }}}}"))
}

pub fn describe(kind: Kind, entry: Entry, pointer_size: u8) -> Entry {
    let max = max_length(pointer_size);
    let too_long = format!("length > {max}");
    let is_no_text = format!("{too_long} || length < 0 || (data == 0 && length != 0)");
    match kind {
        Kind::Wrapper => entry.summary("{value}").item("value", "", "value").expanded("", "value"),
        Kind::Text { unit_size } => strings::describe(entry.invalid_if(&is_no_text), "data", "length", unit_size),
        Kind::Utf8Text => strings::describe_utf8(entry.invalid_if(&is_no_text), "data", "length"),
        Kind::ShortText { unit_size } => {
            let entry =
                entry.invalid_if(&format!("is_long ? {too_long} : short_length * {unit_size} >= sizeof(short_data)"));
            let length = "(is_long ? length : (unsigned __int64)short_length)";
            strings::describe(entry, "(is_long ? (char*)data : (char*)&short_data)", length, unit_size)
        }
        Kind::TerminatedText => entry.summary("{(char*)data,s}"),
        Kind::StreamText => {
            let first = "(put != 0 ? put_begin : get_begin)";
            let length = format!("((put > end ? put : end) - {first})");
            strings::describe(entry.invalid_if(&format!("{length} < 0 || {length} > {max}")), first, &length, 1)
        }
        Kind::Array => {
            sized(entry, "sizeof(items) / sizeof(first)").array("", "sizeof(items) / sizeof(first)", "&first")
        }
        Kind::Slice => with_length(entry.invalid_if(&format!("length > capacity || capacity > {max}")), "length")
            .array("", "length", "data"),
        Kind::InlineArray => {
            let entry = entry.invalid_if(&format!("(unsigned __int64)length > {max}"));
            entry.summary("{{ length={length,d} }}").item("length", "", "length").array("", "length", "&first")
        }
        Kind::Span => sized(entry.invalid_if(&too_long), "length").array("", "length", "data"),
        Kind::FixedSpan => {
            let length = "sizeof(*items) / sizeof((*items)[0])";
            sized(entry, length).array("", length, "&(*items)[0]")
        }
        Kind::Vector => {
            let entry =
                entry.invalid_if(&format!("begin > end || end > limit || (unsigned __int64)(limit - begin) > {max}"));
            sized(entry, "end - begin").array("", "end - begin", "begin")
        }
        Kind::Bits => bits(entry.invalid_if(&too_long), "length"),
        Kind::BitRange => {
            let entry = entry
                .invalid_if(&format!("(unsigned __int64)(end_word - words) > {max} || end_bit >= 8 * sizeof(*words)"));
            bits(entry, "(end_word - words) * 8 * sizeof(*words) + end_bit")
        }
        Kind::Deque => {
            let block = "(block_end - *first_block)";
            let skipped = "(first - *first_block)";
            let length = format!("(last_block - first_block) * {block} + (last - *last_block) - {skipped}");
            let invalid = "first_block == 0 || (unsigned __int64)(last_block - first_block) > 0xfffffff || (unsigned __int64)(block_end - first) > 512";
            let element = format!("first_block[({skipped} + $i) / {block}][({skipped} + $i) % {block}]");
            sized(entry.invalid_if(invalid), &length).indexed(&length, &element)
        }
        Kind::Blocks => {
            let block = "(sizeof(**blocks) / sizeof((**blocks)[0]))";
            let element = format!("(*blocks[(start + $i) / {block}])[(start + $i) % {block}]");
            sized(entry.invalid_if(&format!("{too_long} || start > {max}")), "length").indexed("length", &element)
        }
        Kind::Ring => {
            let entry = entry.invalid_if(&format!("length > capacity || start > capacity || capacity > {max}"));
            with_length(entry, "length").indexed("length", "data[(start + $i) % capacity]")
        }
        Kind::RingRange => {
            let length = "(end + capacity - start) % capacity";
            let entry = entry.invalid_if(&format!("start >= capacity || end >= capacity || capacity > {max}"));
            with_length(entry, length).indexed(length, "data[(start + $i) % capacity]")
        }
        Kind::List => {
            let items = [("Size", "length"), ("HeadPointer", "first"), ("NextPointer", "next"), ("ValueNode", "value")];
            let is_no_node = "first == 0 || ((unsigned __int64)first & (sizeof(first) - 1)) != 0";
            let entry = entry.invalid_if(&format!("{too_long} || (length != 0 && ({is_no_node}))"));
            sized(entry, "length").element("LinkedListItems", "", &children(&items))
        }
        Kind::ForwardList => {
            let items = [("HeadPointer", "first"), ("NextPointer", "next"), ("ValueNode", "value")];
            (entry
                .invalid_if("((unsigned __int64)first & (sizeof(first) - 1)) != 0")
                .summary_if("first == 0", "{{ size=0 }}"))
            .summary_if("first->next == 0", "{{ {first->value} }}")
            .summary("{{ {first->value}, ... }}")
            .element("LinkedListItems", "", &children(&items))
        }
        Kind::Tree => {
            let links = [("HeadPointer", "root"), ("LeftPointer", "left"), ("RightPointer", "right")];
            let items = children(&[("Size", "length")]) + &children(&links) + &children(&[("ValueNode", "value")]);
            sized(entry.invalid_if(&format!("{too_long} || (root == 0) != (length == 0)")), "length").element(
                "TreeItems",
                "",
                &items,
            )
        }
        Kind::SwissTable(entries) => {
            let entry = entry.invalid_if(&format!("mask > {max} || (mask & (mask + 1)) != 0 || length > mask"));
            with_length(entry, "length").element("CustomListItems", "length != 0", &loops::swiss_table(entries))
        }
        Kind::BTree(entries) => {
            let entry = entry.invalid_if(&format!("{too_long} || (length != 0 && (root == 0 || height > 32))"));
            with_length(entry, "length").element("CustomListItems", "length != 0", &loops::b_tree(entries))
        }
        Kind::GoMap(entries) => {
            let entry = entry.invalid_if(&format!("{too_long} || table_count > 0xfffffff"));
            with_length(entry, "length").element("CustomListItems", "length != 0", &loops::go_map(entries))
        }
        Kind::Strided { rank } => strided(entry, rank, max),
        Kind::Tuple { count } => {
            let items: Vec<_> = (0..count).map(|index| format!("{{item{index}}}")).collect();
            let add_item = |entry: Entry, index| entry.item(&format!("_{index}"), "", &format!("item{index}"));
            (0..count).fold(entry.summary(&format!("({})", items.join(", "))), add_item)
        }
        Kind::Variant { count } => {
            let add_item = |entry: Entry, index| {
                let is_live = format!("index == {index}");
                let entry = entry.summary_if(&is_live, &format!("{{{{ index={index}, value={{item{index}}} }}}}"));
                entry.item("value", &is_live, &format!("item{index}"))
            };
            (0..count).fold(entry, add_item).summary("valueless")
        }
        Kind::Optional => {
            let entry = entry.invalid_if("is_set > 1").summary_if("is_set == 0", "nullopt");
            entry.summary("{value}").item("value", "is_set == 1", "value")
        }
        Kind::UniquePointer => pointing(entry.summary_if("pointer == 0", "empty"), "unique_ptr", "pointer != 0"),
        Kind::SharedPointer { bias } => {
            let entry = entry
                .invalid_if("((unsigned __int64)counts & (sizeof(counts) - 1)) != 0")
                .summary_if("pointer == 0", "empty");
            pointing(
                entry.item("[owners]", "counts != 0", &format!("counts->owners + {bias}")),
                "shared_ptr",
                "pointer != 0",
            )
        }
        Kind::WeakPointer { bias } => {
            let entry = entry
                .summary_if("counts == 0", "empty")
                .summary_if(&format!("counts->owners + {bias} == 0"), "expired");
            pointing(entry, "weak_ptr", &format!("counts != 0 ? counts->owners + {bias} != 0 : false"))
        }
        Kind::Counted => {
            let (entry, is_live) = counted(entry);
            entry.summary("{node->value}").item("value", is_live, "node->value").expanded(is_live, "node->value")
        }
        Kind::CountedSlice { is_text } => match counted(entry.invalid_if(&too_long)) {
            (entry, _) if is_text => strings::describe_utf8(entry, "&node->value", "length"),
            (entry, is_live) => with_length(entry, "length").array(is_live, "length", "&node->value"),
        },
        Kind::Iterator => {
            let entry = entry.summary_if("node == 0", "end").summary("{node->value}");
            entry.item("value", "node != 0", "node->value")
        }
        Kind::Function => {
            let entry = entry.summary_if("target == 0", "empty").summary("{(void*)target}");
            entry.item("target", "target != 0", "target").item("state", "target != 0", "state")
        }
        Kind::Interface => {
            entry.summary_if("*(void**)&table == 0", "nil").summary("{table}").expanded("*(void**)&table != 0", "table")
        }
    }
}

fn bits(entry: Entry, length: &str) -> Entry {
    let bit = "((words[$i / (8 * sizeof(*words))] >> ($i % (8 * sizeof(*words)))) & 1) != 0";
    sized(entry, length).indexed(length, bit)
}

fn pointing(entry: Entry, name: &str, is_set: &str) -> Entry {
    entry.summary(&format!("{name} {{*pointer}}")).item("get", is_set, "pointer").expanded(is_set, "*pointer")
}

/// Also gives the condition under which the value is there. A `Weak` that never had one has all bits set.
fn counted(entry: Entry) -> (Entry, &'static str) {
    let is_live = "((unsigned __int64)node & 1) == 0 ? node->owners != 0 : false";
    let entry =
        entry.summary_if("((unsigned __int64)node & 1) != 0", "empty").summary_if("node->owners == 0", "expired");
    (entry.item("[owners]", is_live, "node->owners"), is_live)
}

/// The elements in Fortran's order, in which the first index varies fastest.
fn strided(entry: Entry, rank: u8, max: &str) -> Entry {
    let extents: Vec<_> = (0..rank).map(|n| format!("(upper{n} < lower{n} ? 0 : upper{n} - lower{n} + 1)")).collect();
    let mut steps = Vec::new();
    let mut rest = "(__int64)$i".to_owned();
    for (number, extent) in extents.iter().enumerate() {
        steps.push(format!("{rest} % {extent} * stride{number}"));
        rest = format!("{rest} / {extent}");
    }
    let length = extents.join(" * ");
    let invalid = format!("data != 0 && (span <= 0 || span > {max} || (unsigned __int64)({length}) > {max})");
    let shape: Vec<_> = extents.iter().map(|extent| format!("{{{extent},d}}")).collect();
    let element = format!("bytes[({}) * span].element", steps.join(" + "));
    (entry.invalid_if(&invalid).summary_if("data == 0", "not allocated"))
        .summary(&format!("{{{{ shape=({}) }}}}", shape.join(", ")))
        .indexed(&format!("data == 0 ? 0 : {length}"), &element)
}
