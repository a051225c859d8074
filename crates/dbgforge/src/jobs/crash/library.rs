//! Shows the types of standard libraries through their views.

use super::Value;
use super::cursor::Cursor;
use super::object::{Object, Storage};
use super::show::{Viewer, listed};
use super::traversal;
use crate::library::{Kind, Shape};

impl Viewer<'_> {
    /// `None` for a type whose members say more than its view, and else as [`Self::show`].
    pub fn of_library(&self, object: &Object, depth: usize) -> Option<Option<Value>> {
        let view = self.views.of(object.ty)?;
        if matches!(view.kind, Kind::Function | Kind::Interface | Kind::Iterator) {
            return None;
        }
        let shape = Shape::Node { size: 0, parts: view.parts };
        let cursor = Cursor::new(self, object.storage.clone(), &shape);
        Some(if self.has_budget(depth) {
            self.of_view(view.kind, &cursor, depth)
        } else {
            Some("...".to_owned().into())
        })
    }

    /// Says the length where not all of it is shown.
    pub fn with_length(&self, shown: Option<Value>, length: u64) -> Value {
        match shown {
            Some(value) if ["...", "...]", "...}"].iter().any(|end| value.text.ends_with(end)) => {
                value.behind(format_args!("(length {length}) "))
            }
            Some(value) => value,
            None => format!("(length {length}) unavailable").into(),
        }
    }

    pub fn counted_text(&self, first: &Storage, unit_size: u64, length: u64) -> Value {
        let text = matches!(unit_size, 1 | 2 | 4).then(|| self.text(first, unit_size, Some(length)));
        self.with_length(text.flatten().map(Value::from), length)
    }

    fn indexed<'c>(&self, length: u64, depth: usize, element: impl Fn(u64) -> Option<Cursor<'c>>) -> Option<Value> {
        Some(self.with_length(self.elements(length, depth, |index| element(index)?.show(depth)), length))
    }

    /// `found` are the first entries, each with its key and, in a map, its value.
    fn entries(&self, length: u64, depth: usize, found: &[(Cursor, Option<Cursor>)]) -> Option<Value> {
        if found.iter().all(|entry| entry.1.is_none()) {
            return self.indexed(length, depth, |index| Some(found.get(index as usize)?.0.clone()));
        }
        let named = |(key, value): &(Cursor, Option<Cursor>)| {
            let key = key.show(depth).map_or("unavailable".to_owned(), |key| key.text);
            (key, value.as_ref().and_then(|value| value.show(depth)))
        };
        let members: Vec<_> = found.iter().take_while(|_| self.has_budget(depth)).map(named).collect();
        let is_cut = (members.len() as u64) < length;
        Some(self.with_length(listed(members, true, is_cut, ["{", "}"]), length))
    }

    fn of_view(&self, kind: Kind, view: &Cursor, depth: usize) -> Option<Value> {
        let word = |text: &str| Some(Value::from(text.to_owned()));
        let length = || view.count("length");
        match kind {
            Kind::Wrapper => view.get("value")?.show(depth),
            Kind::ShortText { unit_size } if view.count("is_long")? == 0 => {
                let buffer = view.get("short_data")?;
                let length =
                    view.count("short_length").filter(|length| Some(length * u64::from(unit_size)) < buffer.size())?;
                Some(self.counted_text(&buffer.storage, unit_size.into(), length))
            }
            Kind::Utf8Text => self.of_view(Kind::Text { unit_size: 1 }, view, depth),
            Kind::Text { unit_size } | Kind::ShortText { unit_size } => {
                Some(self.counted_text(&view.follow("data")?.storage, unit_size.into(), length()?))
            }
            Kind::TerminatedText => self.text(&view.follow("data")?.storage, 1, None).map(Value::from),
            Kind::StreamText => {
                let first = view.count(if view.count("put")? == 0 { "get_begin" } else { "put_begin" })?;
                let length = view.count("put")?.max(view.count("end")?).checked_sub(first)?;
                Some(self.counted_text(&Storage::Memory(first), 1, length))
            }
            Kind::Array | Kind::FixedSpan => {
                let items = if kind == Kind::Array { view.get("items")? } else { view.follow("items")? };
                self.indexed(items.size()?.checked_div(items.target()?.size()?)?, depth, |index| {
                    items.target()?.step(index)
                })
            }
            Kind::InlineArray => self.indexed(length()?, depth, |index| view.get("first")?.step(index)),
            Kind::Slice | Kind::Span => self.indexed(length()?, depth, |index| view.follow("data")?.step(index)),
            Kind::Vector => {
                let begin = view.get("begin")?;
                self.indexed(begin.distance_to(&view.get("end")?)?, depth, |index| begin.target()?.step(index))
            }
            Kind::Bits | Kind::BitRange => {
                let words = view.get("words")?;
                let width = 8 * words.target()?.size().filter(|size| (1..=8).contains(size))?;
                let by_end = || {
                    words.distance_to(&view.get("end_word")?)?.checked_mul(width)?.checked_add(view.count("end_bit")?)
                };
                let length = length().or_else(by_end)?;
                let bit = |index: u64| Some(words.target()?.step(index / width)?.number()? >> (index % width) & 1 != 0);
                Some(self.with_length(self.elements(length, depth, |index| word(&bit(index)?.to_string())), length))
            }
            Kind::Deque | Kind::Blocks | Kind::Ring | Kind::RingRange | Kind::Strided { .. } => {
                let (length, found) = traversal::by_index(kind, view)?;
                self.indexed(length, depth, |index| found.get(index as usize).cloned())
            }
            Kind::ForwardList => {
                let found = traversal::entries(kind, view);
                let members = found.iter().enumerate().map(|(index, entry)| (index.to_string(), entry.0.show(depth)));
                listed(members.collect(), false, !traversal::is_whole_list(view), ["[", "]"])
            }
            Kind::List | Kind::Tree | Kind::SwissTable(_) | Kind::BTree(_) | Kind::GoMap(_) => {
                self.entries(length()?, depth, &traversal::entries(kind, view))
            }
            Kind::Tuple { count } => {
                let item =
                    |index: u8| (index.to_string(), view.get(&format!("item{index}")).and_then(|it| it.show(depth)));
                listed((0..count).map(item).collect(), false, false, ["(", ")"])
            }
            Kind::Variant { .. } => match view.get(&format!("item{}", view.count("index")?)) {
                Some(live) => live.show(depth),
                None => word("valueless"),
            },
            Kind::Optional => match view.count("is_set")? {
                0 => word("nullopt"),
                1 => view.get("value")?.show(depth),
                _ => None,
            },
            Kind::WeakPointer { bias }
                if view.count("counts")? != 0 && view.follow("counts")?.signed("owners")? == -i64::from(bias) =>
            {
                word("expired")
            }
            // As a plain pointer, which is followed only if it is the variable itself.
            Kind::UniquePointer | Kind::SharedPointer { .. } | Kind::WeakPointer { .. } => {
                self.show(&view.get("pointer")?.object()?, depth)
            }
            Kind::Counted | Kind::CountedSlice { .. } if view.count("node")? & 1 != 0 => word("empty"),
            Kind::Counted | Kind::CountedSlice { .. } if view.follow("node")?.count("owners")? == 0 => word("expired"),
            Kind::Counted => view.follow("node")?.get("value")?.show(depth),
            Kind::CountedSlice { is_text: true } => {
                Some(self.counted_text(&view.follow("node")?.get("value")?.storage, 1, length()?))
            }
            Kind::CountedSlice { is_text: false } => {
                self.indexed(length()?, depth, |index| view.follow("node")?.get("value")?.step(index))
            }
            Kind::Function | Kind::Interface | Kind::Iterator => None,
        }
    }
}
