//! Finds the first elements of a container. Each walk is bounded, whatever the memory holds.

use super::cursor::Cursor;
use super::show::MAX_ELEMENTS;
use crate::library::Kind;

/// How many empty slots of a table are passed, and how deep a tree may be.
const MAX_STEPS: u64 = 4096;

/// Each has its key, and in a map its value.
type Entries<'a> = Vec<(Cursor<'a>, Option<Cursor<'a>>)>;

/// The length of a container whose elements are found by their index, and the first of them.
pub fn by_index<'a>(kind: Kind, view: &Cursor<'a>) -> Option<(u64, Vec<Cursor<'a>>)> {
    let first = |length: u64, element: &dyn Fn(u64) -> Option<Cursor<'a>>| {
        Some((length, (0..length.min(MAX_ELEMENTS)).map_while(element).collect()))
    };
    match kind {
        Kind::Deque => {
            let blocks = view.follow("first_block")?;
            let block = blocks.distance_to(&view.get("block_end")?).filter(|&block| block > 0)?;
            let skipped = blocks.distance_to(&view.get("first")?)?;
            let whole = view.get("first_block")?.distance_to(&view.get("last_block")?)?.checked_mul(block)?;
            let length =
                whole.checked_add(view.follow("last_block")?.distance_to(&view.get("last")?)?)?.checked_sub(skipped)?;
            first(length, &|index| blocks.step((skipped + index) / block)?.target()?.step((skipped + index) % block))
        }
        Kind::Blocks => first(view.count("length")?, &|index| {
            let blocks = view.follow("blocks")?;
            let index = view.count("start")?.checked_add(index)?;
            // The first pointer may lead nowhere, and only gives the sizes.
            let block = blocks.target()?.size()?.checked_div(blocks.target()?.target()?.size()?)?;
            blocks.step(index.checked_div(block)?)?.target()?.target()?.step(index % block)
        }),
        Kind::Ring | Kind::RingRange => {
            let capacity = view.count("capacity")?;
            let start = view.count("start")?;
            let by_end = || view.count("end")?.wrapping_sub(start).checked_rem(capacity);
            let length = view.count("length").or_else(by_end).filter(|&length| length <= capacity)?;
            first(length, &|index| view.follow("data")?.step(start.checked_add(index)? % capacity))
        }
        Kind::Strided { rank } if view.count("data")? != 0 => {
            let dimension = |number: u8| {
                let [lower, upper, stride] =
                    ["lower", "upper", "stride"].map(|name| view.signed(&format!("{name}{number}")));
                Some((
                    upper?.checked_sub(lower?)?.checked_add(1)?.max(0) as u64,
                    stride?.checked_mul(view.signed("span")?)?,
                ))
            };
            let dimensions: Vec<_> = (0..rank).map(dimension).collect::<Option<_>>()?;
            let length = dimensions.iter().try_fold(1u64, |length, dimension| length.checked_mul(dimension.0))?;
            first(length, &|mut index| {
                let mut element = view.follow("data")?;
                for &(extent, stride) in &dimensions {
                    element.storage = element.storage.plus((index % extent).wrapping_mul(stride as u64));
                    index /= extent;
                }
                Some(element)
            })
        }
        _ => None,
    }
}

fn list_nodes<'a>(view: &Cursor<'a>) -> impl Iterator<Item = Cursor<'a>> {
    let links = std::iter::successors(view.get("first"), |link| link.target()?.get("next"));
    links.take(MAX_ELEMENTS as usize + 1)
}

/// Whether a list without a length ends among the elements that are shown.
pub fn is_whole_list(view: &Cursor) -> bool {
    list_nodes(view).any(|link| link.number() == Some(0))
}

/// As many as can be read.
pub fn entries<'a>(kind: Kind, view: &Cursor<'a>) -> Entries<'a> {
    let wanted = view.count("length").unwrap_or(u64::MAX).min(MAX_ELEMENTS) as usize;
    let mut found = Entries::new();
    match kind {
        Kind::Tree => tree(view, wanted, &mut found),
        Kind::SwissTable(_) => swiss_table(view, wanted, &mut found),
        Kind::BTree(_) => b_tree(view, wanted, &mut found),
        Kind::GoMap(_) => go_map(view, wanted, &mut found),
        _ => {
            let value = |link: Cursor<'a>| {
                Some((link.number().filter(|&address| address != 0).and(link.target())?.get("value")?, None))
            };
            found.extend(list_nodes(view).map_while(value));
            None
        }
    };
    found.truncate(wanted);
    found
}

fn tree<'a>(view: &Cursor<'a>, wanted: usize, found: &mut Entries<'a>) -> Option<()> {
    let mut path = Vec::new();
    let mut link = view.get("root")?;
    for _ in 0..MAX_STEPS {
        if found.len() == wanted {
            break;
        }
        if link.number()? != 0 {
            path.push(link.target()?);
            link = link.target()?.get("left")?;
        } else {
            let node = path.pop()?;
            found.push((node.get("value")?, None));
            link = node.get("right")?;
        }
    }
    Some(())
}

fn swiss_table<'a>(view: &Cursor<'a>, wanted: usize, found: &mut Entries<'a>) -> Option<()> {
    for index in 0..=view.count("mask")?.min(MAX_STEPS) {
        if found.len() == wanted {
            break;
        }
        if view.follow("control")?.step(index)?.number()? < 0x80 {
            let entry = view.follow("entries")?.step(!index)?;
            found.push((entry.get("key")?, entry.get("value")));
        }
    }
    Some(())
}

fn b_tree<'a>(view: &Cursor<'a>, wanted: usize, found: &mut Entries<'a>) -> Option<()> {
    // Each node with its height, and the number of the next edge or key, which take turns.
    let mut path = vec![(view.follow("root")?, view.count("height")?, 0u64)];
    for _ in 0..MAX_STEPS {
        if found.len() == wanted {
            break;
        }
        let (node, height, turn) = path.pop()?;
        if turn / 2 < node.count("length")? {
            path.push((node.clone(), height, turn + 1));
        }
        if turn % 2 == 1 {
            let element = |name| node.follow(name)?.step(turn / 2);
            found.push((element("keys")?, element("values")));
        } else if height > 0 {
            path.push((node.follow("edges")?.step(turn / 2)?.target()?, height - 1, 0));
        }
    }
    Some(())
}

/// The first table of a directory has more entries than are shown, unless many were deleted.
fn go_map<'a>(view: &Cursor<'a>, wanted: usize, found: &mut Entries<'a>) -> Option<()> {
    let (groups, last) = if view.count("table_count")? == 0 {
        (view.follow("small")?, 0)
    } else {
        let table = view.follow("tables")?.target()?;
        (table.follow("groups")?, table.count("mask")?)
    };
    for number in 0..=last.min(MAX_STEPS) {
        let group = groups.step(number)?;
        for slot in 0..group.get("control")?.size()? {
            if found.len() == wanted {
                return Some(());
            }
            if group.follow("control")?.step(slot)?.number()? < 0x80 {
                let entry = group.follow("slots")?.step(slot)?;
                found.push((entry.get("key")?, entry.get("value")));
            }
        }
    }
    Some(())
}
