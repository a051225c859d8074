//! Runs of type records, written before their place in the stream is known.

use std::borrow::Cow;

use super::derived::pointer_attributes;
use crate::codeview::constants::*;
use crate::codeview::record::{
    MAX_LENGTH, OWN_UNIQUE_PREFIX, PutField, number_of_addition, pad_leaf, property, put_type,
};
use crate::model::{PointerKind, TypeId};
use crate::support::bytes::{Put, set_u32, u32_at};

const PUBLIC: u16 = 3;

/// The number of a record within its run.
#[derive(Clone, Copy)]
pub struct Local(pub u32);

/// A type of an earlier run, or of this one.
#[derive(Clone, Copy)]
pub enum Index {
    Global(u32),
    Local(Local),
}

#[derive(Default)]
pub struct TypeRecords {
    pub bytes: Vec<u8>,
    pub count: u32,
    /// Where the bytes hold a [`Local`].
    locals: Vec<usize>,
}

/// The head of a class, union or enum.
pub struct Tag<'a> {
    pub kind: u16,
    pub name: Cow<'a, str>,
    /// Tells types of one name apart.
    pub number: u64,
    /// Whether the name alone would lead to another type.
    pub has_duplicate_name: bool,
}

impl<'a> Tag<'a> {
    /// For a type that only the PDB has, in the place of the model's type `id`.
    pub fn of_stand_in(kind: u16, name: &'a str, id: TypeId) -> Self {
        Self { kind, name: name.into(), number: id.index() as u64, has_duplicate_name: false }
    }

    /// For a structure that only the PDB has, and whose name no other has.
    pub fn of_addition(name: &'a str) -> Self {
        let number = number_of_addition(name.as_bytes());
        Self { kind: LF_STRUCTURE, name: name.into(), number, has_duplicate_name: false }
    }
}

impl TypeRecords {
    #[inline]
    pub fn add(&mut self, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> Local {
        put_type(&mut self.bytes, kind, fields);
        self.count += 1;
        Local(self.count - 1)
    }

    /// Says that the next record holds a [`Local`] at an offset.
    pub fn next_has_local(&mut self, offset: usize) {
        self.locals.push(self.bytes.len() + offset);
    }

    /// What the next record holds at an offset, to refer to a type.
    pub fn next_refers(&mut self, offset: usize, target: Index) -> u32 {
        match target {
            Index::Global(index) => index,
            Index::Local(local) => {
                self.next_has_local(offset);
                local.0
            }
        }
    }

    /// Fixes the run's place: its first record gets the index `first`.
    pub fn place(&mut self, first: u32) {
        for at in std::mem::take(&mut self.locals) {
            let local = u32_at(&self.bytes, at).unwrap_or(0);
            set_u32(&mut self.bytes, at, first + local);
        }
    }

    /// A definition with `members`, or without them a forward reference. `extent` is an enum's underlying type, or
    /// another type's size.
    pub fn add_tag(&mut self, tag: &Tag, extent: u64, members: Option<&mut FieldList>) -> Local {
        let (list, count) = members.map_or((None, 0), |members| {
            let count = members.count.min(u16::MAX.into()) as u16;
            (Some(members.finish(self)), count)
        });
        let properties = property::HAS_UNIQUE_NAME
            | if tag.has_duplicate_name { property::SCOPED } else { 0 }
            | if list.is_none() { property::FORWARD_REFERENCE } else { 0 };
        self.locals.extend(list.map(|_| self.bytes.len() + if tag.kind == LF_ENUM { 12 } else { 8 }));
        let list = list.map_or(0, |list| list.0);
        self.add(tag.kind, |out| {
            out.u16(count).u16(properties);
            match tag.kind {
                LF_ENUM => out.u32(extent as u32).u32(list),
                LF_UNION => out.u32(list).number(extent.into()),
                _ => out.u32(list).u32(0).u32(0).number(extent.into()),
            };
            out.name(&tag.name).bytes(OWN_UNIQUE_PREFIX.as_bytes());
            let digits = (0..(tag.number | 1).ilog2() / 4 + 1)
                .rev()
                .map(|place| b"0123456789abcdef"[(tag.number >> (4 * place) & 15) as usize]);
            digits.fold(out, Put::u8).c_string("@@")
        })
    }
}

/// The members of one type, which may need several records.
#[derive(Default)]
pub struct FieldList {
    bytes: Vec<u8>,
    count: u32,
    /// Where the second and later records start.
    breaks: Vec<usize>,
    locals: Vec<usize>,
}

impl FieldList {
    /// Leaves room for the record's head and the link to the next.
    const CAPACITY: usize = MAX_LENGTH - 12;

    #[inline]
    pub fn add(&mut self, kind: u16, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
        let start = self.bytes.len();
        pad_leaf(fields(self.bytes.u16(kind)));
        if self.bytes.len() - self.breaks.last().unwrap_or(&0) > Self::CAPACITY {
            self.breaks.push(start);
        }
        self.count += 1;
    }

    /// Says that the next member's type, behind its kind and attributes, is a [`Local`].
    pub fn next_is_local(&mut self) {
        self.locals.push(self.bytes.len() + 4);
    }

    fn next_refers(&mut self, target: Index) -> u32 {
        match target {
            Index::Global(index) => index,
            Index::Local(local) => {
                self.next_is_local();
                local.0
            }
        }
    }

    pub fn add_member(&mut self, name: &str, ty: Index, offset: u64) {
        let ty = self.next_refers(ty);
        self.add(LF_MEMBER, |out| out.u16(PUBLIC).u32(ty).number(offset.into()).name(name));
    }

    pub fn add_base(&mut self, ty: Index, offset: u64) {
        let ty = self.next_refers(ty);
        self.add(LF_BCLASS, |out| out.u16(PUBLIC).u32(ty).number(offset.into()));
    }

    /// Only a class with this member is asked for its dynamic type.
    pub fn add_virtual_table(&mut self, slots: u16, pointer_size: u8, records: &mut TypeRecords) {
        const TWO_NEAR_SLOTS: u8 = 0x55;
        let descriptors = vec![TWO_NEAR_SLOTS; slots.div_ceil(2).into()];
        let shape = records.add(LF_VTSHAPE, |out| out.u16(slots).bytes(&descriptors));
        records.next_has_local(4);
        let attributes = pointer_attributes(PointerKind::Plain, pointer_size);
        let pointer = records.add(LF_POINTER, |out| out.u32(shape.0).u32(attributes));
        self.next_is_local();
        self.add(LF_VFUNCTAB, |out| out.u16(0).u32(pointer.0));
    }

    /// Overloads share one member, but count each.
    pub fn count_more(&mut self, members: u32) {
        self.count += members;
    }

    /// Writes the last record first, since a record may refer only to earlier ones. Empties the list.
    fn finish(&mut self, records: &mut TypeRecords) -> Local {
        let mut end = self.bytes.len();
        let mut next = None::<Local>;
        for start in self.breaks.drain(..).rev().chain([0]) {
            let body = records.bytes.len() + 4;
            let first_local = self.locals.partition_point(|&at| at < start);
            records.locals.extend(self.locals.drain(first_local..).map(|at| body + at - start));
            records.locals.extend(next.map(|_| body + end - start + 4));
            next = Some(records.add(LF_FIELDLIST, |out| {
                out.bytes(&self.bytes[start..end]);
                next.into_iter().fold(out, |out, next| out.u16(LF_INDEX).u16(0).u32(next.0))
            }));
            end = start;
        }
        self.bytes.clear();
        self.count = 0;
        Local(records.count - 1)
    }
}
