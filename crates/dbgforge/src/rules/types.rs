//! The rules for the layout of types.

use crate::model::*;
use crate::{Report, Rule};

/// A base or field, and the bits that hold its data.
struct Member<'a> {
    field: Option<&'a Field>,
    ty: TypeId,
    start: u64,
    end: u64,
}

fn members(aggregate: &Aggregate) -> impl Iterator<Item = (Option<&Field>, TypeId, u64)> {
    let bases = aggregate.bases.iter().filter_map(|base| Some((None, base.ty, base.offset?.saturating_mul(8))));
    bases.chain(aggregate.all_fields().map(|field| (Some(field), field.ty, field.bit_offset)))
}

struct Extents<'a> {
    types: &'a TypeTable,
    /// For each aggregate, where its last member's data ends. C++ puts other members into the padding behind.
    data_bits: Vec<Option<u64>>,
}

impl<'a> Extents<'a> {
    fn new(types: &'a TypeTable) -> Self {
        let mut extents = Self { types, data_bits: vec![None; types.len()] };
        let mut pending: Vec<_> = types.iter().map(|(id, _)| (id, false)).collect();
        while let Some((id, is_ready)) = pending.pop() {
            let Type::Aggregate(aggregate) = &types[id] else { continue };
            if is_ready {
                let end = extents.of(aggregate).map(|member| member.end).max().unwrap_or(0);
                extents.data_bits[id.index()] = Some(end.min(aggregate.size.unwrap_or(0).saturating_mul(8)));
            } else if extents.data_bits[id.index()].is_none() {
                extents.data_bits[id.index()] = Some(0);
                pending.push((id, true));
                pending.extend(members(aggregate).map(|(_, ty, _)| (types.bare_id(ty), false)));
            }
        }
        extents
    }

    fn of(&self, aggregate: &'a Aggregate) -> impl Iterator<Item = Member<'a>> {
        members(aggregate).map(|(field, ty, start)| {
            let whole = || self.types.size(ty).unwrap_or(0).saturating_mul(8);
            let bits = field
                .and_then(|field| field.bit_size)
                .map(u64::from)
                .or(self.data_bits[self.types.bare_id(ty).index()]);
            Member { field, ty, start, end: start.saturating_add(bits.unwrap_or_else(whole)) }
        })
    }
}

pub fn check(types: &TypeTable, report: &mut Report) {
    let extents = Extents::new(types);
    let describe = |member: &Member| {
        let name =
            member.field.map_or_else(|| format!("base {}", types.notation(member.ty)), |field| field.name.to_string());
        match (member.start % 8, member.end % 8) {
            (0, 0) => format!("{name} (bytes {}..{})", member.start / 8, member.end / 8),
            _ => format!("{name} (bits {}..{})", member.start, member.end),
        }
    };
    for (id, ty) in types.iter() {
        let Type::Aggregate(aggregate) = ty else { continue };
        let Some(size) = aggregate.size else { continue };
        let mut find = |rule, cause: String| report.find(rule, format_args!("type {}", types.notation(id)), cause);
        let mut all: Vec<_> = extents.of(aggregate).filter(|member| member.start < member.end).collect();
        // Rust describes a tail of any length as one element of it, which the size leaves out.
        let is_rust = aggregate.name.as_ref().is_some_and(|name| name.language == Language::Rust);
        let tail = if is_rust { all.iter().map(|member| member.start).max() } else { None };
        let sticks_out = |member: &&Member| member.end > size.saturating_mul(8) && Some(member.start) != tail;
        for member in all.iter().filter(sticks_out) {
            find(Rule::MemberOutsideType, format!("{} ends past its size, {size}", describe(member)));
        }
        if aggregate.kind == AggregateKind::Union || aggregate.variants.is_some() {
            continue;
        }
        if !aggregate.is_flattened {
            all.sort_by_key(|member| member.start);
        }
        let mut reaching: Option<&Member> = None;
        for member in &all {
            // In a flattened union each alternative starts anew, at or before the member that it overlaps.
            let starts_anew = |before: &Member| {
                aggregate.is_flattened
                    && (member.start <= before.start || member.field.is_some_and(|field| field.bit_size.is_some()))
            };
            if let Some(before) = reaching.filter(|before| member.start < before.end && !starts_anew(before)) {
                find(Rule::MemberOverlap, format!("{} overlaps {}", describe(member), describe(before)));
            }
            reaching = reaching.filter(|before| before.end > member.end && !aggregate.is_flattened).or(Some(member));
        }
    }
}
