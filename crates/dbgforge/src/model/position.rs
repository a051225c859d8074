//! Places in code and data, and sets of them.

use smallvec::SmallVec;

/// A place in code or data. In an image it is the offset from the image's base.
///
/// Positions are ordered integers that readers and writers never take apart except through
/// [`Layout`](super::Layout), so objects, labels and instructions can be numbered into the same space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

impl Position {
    #[must_use]
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }

    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// The positions from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

impl Range {
    pub const ALL: Range = Range { start: Position(0), end: Position(u64::MAX) };

    pub fn new(start: Position, end: Position) -> Self {
        Self { start, end }
    }

    pub fn byte(position: Position) -> Self {
        Self::new(position, position.plus(1))
    }

    pub fn len(self) -> u64 {
        self.end.since(self.start)
    }

    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    pub fn contains(self, position: Position) -> bool {
        self.start <= position && position < self.end
    }

    pub fn intersect(self, other: Range) -> Option<Range> {
        Some(Range::new(self.start.max(other.start), self.end.min(other.end))).filter(|both| !both.is_empty())
    }
}

/// The items from the first that ends after `position`, of a slice whose ranges are sorted and disjoint.
#[inline]
pub fn from_position<T>(items: &[T], position: Position, range_of: impl Fn(&T) -> Range) -> &[T] {
    let is_before = |item: &T| range_of(item).end <= position;
    match items {
        [first, ..] if is_before(first) => &items[items.partition_point(is_before)..],
        _ => items,
    }
}

/// The items that overlap `window`, of such a slice.
#[inline]
pub fn overlapping<T>(items: &[T], window: Range, range_of: impl Fn(&T) -> Range) -> &[T] {
    let rest = from_position(items, window.start, &range_of);
    let starts_inside = |item: &T| range_of(item).start < window.end;
    if rest.last().is_none_or(starts_inside) {
        return rest;
    }
    // Most windows hold few items, and the search for their end starts near.
    match rest.iter().take(8).position(|item| !starts_inside(item)) {
        Some(count) => &rest[..count],
        None => &rest[..rest.partition_point(starts_inside)],
    }
}

/// The parts of the items inside `window`, of such a slice.
#[inline]
pub fn clipped<T>(items: &[(Range, T)], window: Range) -> impl Iterator<Item = (Range, &T)> {
    let rest = from_position(items, window.start, |item| item.0).iter();
    rest.map_while(move |(range, item)| Some((range.intersect(window)?, item)))
}

/// Sorts items by range and makes the ranges disjoint; the item that starts first keeps a contested part.
#[inline]
pub fn make_disjoint<T>(items: &mut Vec<(Range, T)>) {
    if items.iter().all(|(range, _)| !range.is_empty()) && items.is_sorted_by(|a, b| a.0.end <= b.0.start) {
        return;
    }
    items.sort_by_key(|(range, _)| range.start);
    let mut taken = Position(0);
    items.retain_mut(|(range, _)| {
        range.start = range.start.max(taken);
        taken = taken.max(range.end);
        !range.is_empty()
    });
}

/// Adds what `lower` has over the code where `upper` has nothing. Both are sorted and disjoint.
pub fn fill_gaps<T: Clone>(upper: &mut Vec<(Range, T)>, lower: Vec<(Range, T)>) {
    if upper.is_empty() {
        *upper = lower;
        return;
    }
    let taken: RangeSet = upper.iter().map(|(range, _)| *range).collect();
    for (range, item) in lower {
        upper.extend(taken.gaps(range).map(|gap| (gap, item.clone())));
    }
    make_disjoint(upper);
}

/// Makes one item of those that are equal and touch.
pub fn join_equal_neighbours<T: PartialEq>(items: &mut Vec<(Range, T)>) {
    items.dedup_by(|next, kept| {
        let joins = kept.0.end == next.0.start && kept.1 == next.1;
        if joins {
            kept.0.end = next.0.end;
        }
        joins
    });
}

/// A set of positions, as sorted ranges that neither touch nor are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet(SmallVec<[Range; 2]>);

impl FromIterator<Range> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range>>(ranges: I) -> Self {
        let mut ranges: SmallVec<[Range; 2]> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        if ranges.len() > 1 {
            ranges.sort_unstable();
            ranges.dedup_by(|next, kept| {
                let joins = next.start <= kept.end;
                if joins {
                    kept.end = kept.end.max(next.end);
                }
                joins
            });
        }
        Self(ranges)
    }
}

impl From<Range> for RangeSet {
    #[inline]
    fn from(range: Range) -> Self {
        Self(SmallVec::from_buf_and_len([range; 2], usize::from(!range.is_empty())))
    }
}

impl From<&[Range]> for RangeSet {
    #[inline]
    fn from(ranges: &[Range]) -> Self {
        match *ranges {
            [range] => range.into(),
            _ if ranges.is_sorted_by(|a, b| !a.is_empty() && !b.is_empty() && a.end < b.start) => Self(ranges.into()),
            _ => ranges.iter().copied().collect(),
        }
    }
}

impl IntoIterator for RangeSet {
    type Item = Range;
    type IntoIter = smallvec::IntoIter<[Range; 2]>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl RangeSet {
    pub fn iter(&self) -> impl Iterator<Item = Range> + Clone + '_ {
        self.0.iter().copied()
    }

    /// The parts of the set inside `window`.
    #[inline]
    pub fn within(&self, window: Range) -> impl Iterator<Item = Range> + '_ {
        from_position(&self.0, window.start, |range| *range).iter().map_while(move |range| range.intersect(window))
    }

    /// The whole ranges that have a part inside `window`.
    pub fn meeting(&self, window: Range) -> &[Range] {
        overlapping(&self.0, window, |range| *range)
    }

    /// The parts of `window` outside the set.
    pub fn gaps(&self, window: Range) -> impl Iterator<Item = Range> + '_ {
        let mut start = window.start;
        let covered = self.within(window).chain([Range::new(window.end, window.end)]);
        covered
            .map(move |range| Range::new(std::mem::replace(&mut start, range.end), range.start))
            .filter(|gap| !gap.is_empty())
    }

    pub fn contains(&self, position: Position) -> bool {
        self.covers(Range::byte(position))
    }

    pub fn meets(&self, range: Range) -> bool {
        self.within(range).next().is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.iter().map(Range::len).sum()
    }

    /// The parts of the set outside `other`.
    pub fn without<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = Range> + 's {
        self.iter().flat_map(|range| other.gaps(range))
    }

    #[inline]
    pub fn bytes_within(&self, window: Range) -> u64 {
        // A few ranges are summed sooner than searched.
        let near = if self.0.len() > 4 { overlapping(&self.0, window, |range| *range) } else { &self.0 };
        near.iter().map(|range| range.end.min(window.end).since(range.start.max(window.start))).sum()
    }

    /// The smallest range that holds the set.
    #[inline]
    pub fn hull(&self) -> Range {
        self.0.first().zip(self.0.last()).map_or_else(Range::default, |(first, last)| Range::new(first.start, last.end))
    }

    #[inline]
    pub fn covers(&self, range: Range) -> bool {
        self.within(range).next() == Some(range)
    }
}
