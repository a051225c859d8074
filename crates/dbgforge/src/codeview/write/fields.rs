//! The members of a class, structure or union.

use super::natvis::{UnionPart, tag_member_name};
use super::primitives::simple;
use super::spelling::Spelling;
use super::type_records::{Index, Tag};
use super::types::{Run, TypeIndexes};
use super::views::template_argument;
use crate::codeview::constants::*;
use crate::codeview::record::{MAX_LENGTH, PutField};
use crate::model::{Access, Aggregate, Dispatch, Field, Method, QualifiedName, Range, Type, TypeId, TypeTable};
use crate::support::bytes::Put;
use crate::{Item, Omission};

/// How many anonymous members are opened, or bases searched, for one type. A type that contains
/// itself or doubles at each level would otherwise never end.
const MAX_VISITS: usize = 4096;

pub struct Definitions<'a> {
    pub types: &'a TypeTable,
    pub indexes: &'a TypeIndexes,
    pub spelling: &'a Spelling,
}

fn access_bits(access: Access) -> u16 {
    match access {
        Access::Private => 1,
        Access::Protected => 2,
        Access::Public => 3,
    }
}

impl Definitions<'_> {
    /// `viewed_bases` are the virtual bases that natvis shows.
    fn list_data(&self, aggregate: &Aggregate, viewed_bases: &[TypeId], run: &mut Run) {
        for base in &aggregate.bases {
            let class = self.types.aggregate(base.ty).and_then(|_| self.indexes.reference(self.types.bare_id(base.ty)));
            let name = || self.types.bare(base.ty).name().map_or("", QualifiedName::full);
            match (base.offset, class) {
                (Some(offset), Some(class)) => {
                    run.members.add(LF_BCLASS, |out| out.u16(access_bits(base.access)).u32(class).number(offset.into()))
                }
                (None, _) if viewed_bases.contains(&self.types.bare_id(base.ty)) => {
                    run.report.note(Item::Type, name(), Range::ALL)
                }
                (None, _) => run.omit(Omission::VirtualBase, name()),
                (_, None) => run.omit(Omission::UnsupportedType, name()),
            }
        }
        self.list_fields(&aggregate.fields[usize::from(aggregate.has_own_virtual_table())..], run);
        if let Some(variants) = &aggregate.variants {
            variants.tag.iter().for_each(|tag| self.field(tag, tag_member_name(variants), 0, run));
            variants.alternatives.iter().for_each(|alternative| self.list_fields(&alternative.fields, run));
        }
    }

    /// Adds the members among which natvis shares the alternatives of a large tagged union.
    pub(super) fn add_union_parts(&self, tag: &Tag, union: &Aggregate, parts: &[UnionPart], run: &mut Run) {
        let Some(variants) = &union.variants else { return };
        let mut types = Vec::new();
        for UnionPart { template, alternatives, .. } in parts {
            variants.tag.iter().for_each(|tag| self.field(tag, tag_member_name(variants), 0, run));
            alternatives.iter().for_each(|&index| self.list_fields(&variants.alternatives[index].fields, run));
            let name = format!("{template}<{}>", template_argument(tag.number));
            types.push(run.records.add_tag(&Tag::of_addition(&name), union.size.unwrap_or(0), Some(&mut run.members)));
        }
        parts.iter().zip(types).for_each(|(part, ty)| run.members.add_member(&part.member, Index::Local(ty), 0));
    }

    pub(super) fn list_members(&self, aggregate: &Aggregate, viewed_bases: &[TypeId], run: &mut Run) {
        if aggregate.has_own_virtual_table() {
            let slot = |method: &Method| if let Dispatch::Virtual { slot, .. } = method.dispatch { slot } else { None };
            let last_slot = aggregate.methods.iter().filter_map(slot).max().unwrap_or(0);
            run.members.add_virtual_table(
                last_slot.min(0x7fff) as u16 + 1,
                self.types.pointer_size(),
                &mut run.records,
            );
        }
        self.list_data(aggregate, viewed_bases, run);
        for member in distinct(aggregate.statics.iter(), |member| &member.name) {
            let Some(ty) = self.indexes.reference(member.ty) else {
                run.omit(Omission::UnsupportedType, &member.name);
                continue;
            };
            run.members.add(LF_STMEMBER, |out| out.u16(access_bits(member.access)).u32(ty).name(&member.name));
        }
        let mut methods: Vec<&Method> =
            aggregate.methods.iter().filter(|method| self.types.is_signature(method.signature)).collect();
        methods.sort_by_key(|method| &method.name);
        for overloads in methods.chunk_by(|a, b| a.name == b.name).flat_map(|all| all.chunks(MAX_LENGTH / 12 - 1)) {
            self.overloads(aggregate, overloads, run);
        }
        self.list_nested(aggregate, run);
    }

    /// GCC gives every instance of an alias template the same name, so a name with several meanings gets none.
    fn list_nested(&self, aggregate: &Aggregate, run: &mut Run) {
        let nested = |&id| {
            Some((self.types[id].name()?, self.indexes.reference(id)?, matches!(self.types[id], Type::Typedef(_))))
        };
        let mut nested: Vec<_> = aggregate.nested.iter().filter_map(nested).collect();
        nested.sort_by_key(|&(name, _, is_typedef)| (name.leaf(), is_typedef));
        for same_named in nested.chunk_by(|a, b| a.0.leaf() == b.0.leaf()) {
            let (name, ty, is_typedef) = same_named[0];
            let is_ambiguous = same_named.iter().any(|&(_, other, is_typedef)| is_typedef && other != ty);
            if is_ambiguous {
                run.omit(Omission::LocalTypedef, &name.joined());
            }
            if !(is_ambiguous && is_typedef) {
                run.members
                    .add(LF_NESTTYPE, |out| out.u16(0).u32(ty).name(&self.spelling.of(name.leaf(), name.language)));
            }
        }
    }

    /// The members of an anonymous structure or union become the outer type's own.
    pub(super) fn list_fields(&self, fields: &[Field], run: &mut Run) {
        let mut open = (fields.iter(), 0u64);
        let mut outer = Vec::new();
        let mut visits = 0;
        loop {
            let Some(field) = open.0.next() else {
                let Some(resumed) = outer.pop() else { return };
                open = resumed;
                continue;
            };
            match self.types.aggregate(field.ty) {
                _ if !field.name.is_empty() => self.field(field, &field.name, open.1, run),
                Some(inner) if visits < MAX_VISITS => {
                    let start = open.1.saturating_add(field.bit_offset);
                    outer.push(std::mem::replace(&mut open, (inner.fields.iter(), start)));
                    visits += 1;
                }
                Some(_) => run.report.omit(Omission::UnsupportedType),
                None => {}
            }
        }
    }

    fn field(&self, field: &Field, name: &str, outer_bits: u64, run: &mut Run) {
        let bits = outer_bits.saturating_add(field.bit_offset);
        let placed = match field.width(bits, self.types) {
            Some(width) => self.bit_field(field, bits, width, run),
            None => self.indexes.reference(field.ty).map(|ty| (ty, bits / 8)),
        };
        match placed {
            Some((ty, offset)) => {
                run.members.add(LF_MEMBER, |out| {
                    out.u16(access_bits(field.access)).u32(ty).number(offset.into()).name(&self.spelling.plain(name))
                });
            }
            None => run.omit(Omission::UnsupportedType, name),
        }
    }

    /// A debugger loads one value of the field's type and shifts it, so the bits must lie inside that.
    /// In a packed structure, that may take an unaligned start or a wider type.
    fn bit_field(&self, field: &Field, bits: u64, width: u32, run: &mut Run) -> Option<(u32, u64)> {
        let size = self.types.size(field.ty).filter(|size| (1..=8).contains(size))?;
        let signed = self.types.is_signed(field.ty)?;
        // WinDbg gives a bit field of `wchar_t` a sign.
        let own =
            self.indexes.reference(field.ty).map(|own| if own == simple::WIDE_CHAR { simple::U16 } else { own })?;
        let choices =
            [(own, size, bits / 8 / size * size), (own, size, bits / 8), (simple::integer(8, signed)?, 8, bits / 8)];
        let (ty, _, offset) =
            choices.into_iter().find(|&(_, size, offset)| bits - 8 * offset + u64::from(width) <= 8 * size)?;
        let record = run.records.add(LF_BITFIELD, |out| out.u32(ty).u8(width as u8).u8((bits - 8 * offset) as u8));
        run.members.next_is_local();
        Some((record.0, offset))
    }

    fn overloads(&self, class: &Aggregate, methods: &[&Method], run: &mut Run) {
        let name = &methods[0].name;
        if let [method] = methods {
            return run.members.add(LF_ONEMETHOD, |out| self.put_method(class, method, &[], out).name(name));
        }
        let list = run.records.add(LF_METHODLIST, |out| {
            methods.iter().fold(out, |out, method| self.put_method(class, method, &[0, 0], out))
        });
        run.members.next_is_local();
        run.members.add(LF_METHOD, |out| out.u16(methods.len() as u16).u32(list.0).name(name));
        run.members.count_more(methods.len() as u32 - 1);
    }

    fn put_method<'o>(
        &self,
        class: &Aggregate,
        method: &Method,
        padding: &[u8],
        out: &'o mut Vec<u8>,
    ) -> &'o mut Vec<u8> {
        const COMPILER_GENERATED: u16 = 0x100;
        let is_static = self.types.signature(method.signature).is_some_and(|signature| signature.this.is_none());
        let (kind, new_slot) = match method.dispatch {
            Dispatch::Direct => (if is_static { 2 } else { 0 }, None),
            Dispatch::Virtual { slot: Some(slot), is_pure } if !self.overrides(class, method) => {
                (if is_pure { 6 } else { 4 }, Some(slot))
            }
            Dispatch::Virtual { is_pure, .. } => (if is_pure { 5 } else { 1 }, None),
        };
        let attributes =
            access_bits(method.access) | kind << 2 | if method.is_artificial { COMPILER_GENERATED } else { 0 };
        out.u16(attributes).bytes(padding).u32(self.indexes.reference[method.signature.index()]);
        new_slot.into_iter().fold(out, |out, slot| out.u32(slot.wrapping_mul(self.types.pointer_size().into())))
    }

    fn overrides(&self, class: &Aggregate, method: &Method) -> bool {
        let parameters =
            |method: &Method| self.types.signature(method.signature).map(|signature| &*signature.parameters);
        let is_overridden = |other: &Method| {
            let same_name = other.name == method.name || (other.name.starts_with('~') && method.name.starts_with('~'));
            other.dispatch != Dispatch::Direct && same_name && parameters(other) == parameters(method)
        };
        let mut pending: Vec<_> = class.bases.iter().collect();
        for _ in 0..MAX_VISITS / 16 {
            let Some(base) = pending.pop() else { break };
            let Some(base) = self.types.aggregate(base.ty) else { continue };
            if base.methods.iter().any(is_overridden) {
                return true;
            }
            pending.extend(&base.bases);
        }
        false
    }
}

/// One item for each name, sorted. Merged copies of a class may bring the same member twice.
fn distinct<'a, T>(items: impl Iterator<Item = T>, name: impl Fn(&T) -> &'a str) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_by_key(&name);
    items.dedup_by_key(|item| name(item));
    items
}
