//! Gives each type that natvis shows one more member, `__view`, which overlaps the others.
//!
//! Its type has the parts of the value under fixed names, so that one entry of natvis serves every library. Natvis
//! could cast to a template argument instead, but a debugger finds that by its name: it cannot parse some names, and
//! takes the first of several types that share one.

use compact_str::format_compact;

use super::derived::pointer_attributes;
use super::natvis::{Shown, Summary};
use super::primitives::simple;
use super::type_records::{FieldList, Index, Tag, TypeRecords};
use super::types::{Run, TypeIndexes};
use crate::codeview::constants::*;
use crate::codeview::record::{PutField, VIEW_MEMBER};
use crate::library::{Part, Shape, View};
use crate::model::{PointerKind, TypeTable};
use crate::support::bytes::Put;

/// A number as natvis can read it in a name.
pub fn template_argument(number: u64) -> u64 {
    number & i64::MAX as u64
}

/// Writes the types of one class's view.
pub struct ViewWriter<'a> {
    types: &'a TypeTable,
    indexes: &'a TypeIndexes,
    records: &'a mut TypeRecords,
    /// The first template argument of each of them.
    number: u64,
    /// A variable in natvis keeps its type, so equal nodes must have one.
    nodes: Vec<(&'a Shape, Index)>,
    /// How many nodes have got a name.
    begun: u32,
}

impl<'a> ViewWriter<'a> {
    pub fn new(number: u64, types: &'a TypeTable, indexes: &'a TypeIndexes, records: &'a mut TypeRecords) -> Self {
        Self { types, indexes, records, number: template_argument(number), nodes: Vec::new(), begun: 0 }
    }

    pub fn pointer(&mut self, target: Index) -> Index {
        let size = self.types.pointer_size();
        if let Index::Global(simple @ ..0x100) = target {
            return Index::Global(simple | if size == 8 { 0x600 } else { 0x400 });
        }
        let target = self.records.next_refers(4, target);
        Index::Local(
            self.records.add(LF_POINTER, |out| out.u32(target).u32(pointer_attributes(PointerKind::Plain, size))),
        )
    }

    pub fn array(&mut self, element: Index, size: u64) -> Index {
        let element = self.records.next_refers(4, element);
        let index_type = simple::array_index(self.types.pointer_size());
        Index::Local(self.records.add(LF_ARRAY, |out| out.u32(element).u32(index_type).number(size.into()).u8(0)))
    }

    /// `link` is the pointer to the innermost node.
    fn shape(&mut self, shape: &'a Shape, link: Option<Index>) -> Option<Index> {
        Some(match shape {
            Shape::Of(ty) => Index::Global(self.indexes.reference(*ty)?),
            Shape::Unsigned(size) => Index::Global(simple::integer(*size, false)?),
            &Shape::Bits { shift, width } => {
                let byte = simple::integer(1, false)?;
                Index::Local(self.records.add(LF_BITFIELD, |out| out.u32(byte).u8(width).u8(shift)))
            }
            Shape::Pointer(target) => {
                let target = self.shape(target, link)?;
                self.pointer(target)
            }
            Shape::Array(element, _) => {
                let element = self.shape(element, link)?;
                self.array(element, shape.size(self.types)?)
            }
            Shape::Node { size, parts } => {
                if let Some(known) = self.nodes.iter().find(|known| known.0 == shape) {
                    return Some(known.1);
                }
                self.begun += 1;
                let node = self.structure(&format_compact!("__node<{},{}>", self.number, self.begun), *size, parts)?;
                self.nodes.push((shape, node));
                node
            }
            Shape::Link => link?,
            Shape::Table => Index::Global(self.indexes.interface_table?),
        })
    }

    fn structure(&mut self, name: &str, size: u64, parts: &'a [Part]) -> Option<Index> {
        let tag = Tag::of_addition(name);
        let link = parts.iter().any(|part| matches!(part.shape, Shape::Link)).then(|| {
            let declaration = self.records.add_tag(&tag, 0, None);
            self.pointer(Index::Local(declaration))
        });
        let mut members = FieldList::default();
        for part in parts {
            members.add_member(&part.name, self.shape(&part.shape, link)?, part.offset);
        }
        Some(Index::Local(self.records.add_tag(&tag, size, Some(&mut members))))
    }
}

/// Adds the member to those that `run` lists for the class.
pub fn add_view(class: &Tag, view: &View, size: u64, types: &TypeTable, indexes: &TypeIndexes, run: &mut Run) {
    let shown = Shown::Library(view.kind);
    let mut writer = ViewWriter::new(class.number, types, indexes, &mut run.records);
    let name = format_compact!("{}<{}>", shown.template(), writer.number);
    if let Some(ty) = writer.structure(&name, size, &view.parts)
        && run.viewed.add(&class.name, shown, Summary::OfView)
    {
        run.members.add_member(VIEW_MEMBER, ty, 0);
    }
}
