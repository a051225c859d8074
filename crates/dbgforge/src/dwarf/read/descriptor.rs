//! Fortran's arrays and strings whose extent is known only at run time. The model has them as structures.

use compact_str::format_compact;
use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::{Cursor, Result};
use super::entry::{Entry, Value, Walk};
use super::expression::literal;
use crate::library::{ARRAY_DESCRIPTOR, COUNTED_STRING, FORTRAN_SCOPE};
use crate::model::*;

/// Where the words of an array's descriptor are. The pointer to the elements comes first.
pub struct Descriptor {
    span: u64,
    /// For each dimension: its lower bound, its upper bound and its stride.
    dimensions: Vec<[u64; 3]>,
}

/// An attribute's expression, read as loads of the object's words and the operations between them.
struct Loads<'a>(Cursor<'a>);

impl<'a> Loads<'a> {
    fn of(entry: &Entry<'a>, attribute: Attr) -> Option<Self> {
        let Value::Block(expression) = entry.value(attribute)? else { return None };
        Some(Self(Cursor::new("", expression, 0)))
    }

    fn skip(&mut self, operations: &[DwOp]) -> Option<()> {
        operations.iter().all(|operation| self.0.u8().ok() == Some(operation.0)).then_some(())
    }

    /// The offset of the word that is loaded next.
    fn word(&mut self) -> Option<u64> {
        self.skip(&[DW_OP_push_object_address])?;
        let has_offset = self.0.rest().first() == Some(&DW_OP_plus_uconst.0);
        let offset = if has_offset { self.0.u8().and_then(|_| self.0.uleb()).ok()? } else { 0 };
        self.skip(&[DW_OP_deref])?;
        (offset <= u32::MAX.into()).then_some(offset)
    }

    fn end(mut self, operations: &[DwOp]) -> Option<()> {
        self.skip(operations).filter(|()| self.0.is_at_end())
    }

    fn only_word(mut self, operations: &[DwOp]) -> Option<u64> {
        let offset = self.word()?;
        self.end(operations).map(|()| offset)
    }
}

fn bounds(subrange: &Entry) -> Option<[u64; 2]> {
    let mut upper = Loads::of(subrange, Attr::UpperBound)?;
    if let Some(lower) = Loads::of(subrange, Attr::LowerBound) {
        return Some([lower.only_word(&[])?, upper.only_word(&[])?]);
    }
    // An array of assumed shape counts from a bound of its own, and takes only its extent from the descriptor.
    let own_lower = if subrange.has(Attr::LowerBound) { subrange.number(Attr::LowerBound)? } else { 1 };
    let first = DwOp(*upper.0.rest().first()?);
    let is_shifted = first != DW_OP_push_object_address;
    let shift = if is_shifted { upper.0.u8().ok().and_then(|_| literal(first, &mut upper.0))?.ok()? } else { 0 };
    let upper_offset = upper.word()?;
    let lower_offset = upper.only_word(if is_shifted { &[DW_OP_minus, DW_OP_plus] } else { &[DW_OP_minus] })?;
    (shift == own_lower as i64).then_some([lower_offset, upper_offset])
}

impl Descriptor {
    /// `None` for an array that is described in any other way than gfortran does it.
    pub fn of(array: &Entry) -> Result<Option<Self>> {
        let word = |attribute, rest: &[DwOp]| Loads::of(array, attribute)?.only_word(rest);
        let is_known =
            |attribute: &DwAt| matches!(*attribute, DW_AT_data_location | DW_AT_allocated | DW_AT_associated);
        if word(Attr::DataLocation, &[]) != Some(0)
            || (array.has(Attr::Allocated) && word(Attr::Allocated, &[DW_OP_lit0, DW_OP_ne]) != Some(0))
            || !array.suspects().iter().all(is_known)
            || !super::shape::is_column_major(array)
        {
            return Ok(None);
        }
        let mut descriptor = Self { span: 0, dimensions: Vec::new() };
        let mut children = Walk::below(array);
        while let Some(child) = children.next_child()? {
            if descriptor.add_dimension(&child).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(descriptor))
    }

    fn add_dimension(&mut self, subrange: &Entry) -> Option<()> {
        let [lower, upper] = bounds(subrange)?;
        let mut product = Loads::of(subrange, Attr::ByteStride)?;
        let stride = product.word()?;
        let span = product.only_word(&[DW_OP_mul])?;
        if subrange.suspects() != [DW_AT_byte_stride] || (!self.dimensions.is_empty() && span != self.span) {
            return None;
        }
        self.span = span;
        self.dimensions.push([lower, upper, stride]);
        Some(())
    }

    /// `pointer` is the type of a pointer to an element, and `word` that of a bound.
    pub fn to_type(&self, element_name: &str, pointer: TypeId, word: TypeId, word_size: u8) -> Type {
        let mut fields = vec![field("data".into(), pointer, 0), field("span".into(), word, self.span)];
        for (number, offsets) in self.dimensions.iter().enumerate() {
            let named = ["lower", "upper", "stride"].into_iter().zip(offsets);
            fields.extend(named.map(|(name, &offset)| field(format_compact!("{name}{number}"), word, offset)));
        }
        // A debugger must be able to parse the name: `real(kind=8)` becomes `real8`.
        let element_name =
            element_name.replace("(kind=", "").replace(|it: char| !it.is_alphanumeric() && it != '_', "");
        structure(&format!("{ARRAY_DESCRIPTOR}<{element_name},{}>", self.dimensions.len()), fields, word_size)
    }
}

/// The type of a variable whose text and length lie apart. Its location joins the two.
pub fn counted_string(pointer: TypeId, word: TypeId, word_size: u8) -> Type {
    let fields = vec![field("data".into(), pointer, 0), field("length".into(), word, word_size.into())];
    structure(COUNTED_STRING, fields, word_size)
}

fn field(name: Text, ty: TypeId, offset: u64) -> Field {
    Field { name, ty, access: Access::Public, bit_offset: 8 * offset, bit_size: None }
}

fn structure(name: &str, fields: Vec<Field>, word_size: u8) -> Type {
    Type::Aggregate(Box::new(Aggregate {
        name: Some(QualifiedName::new(FORTRAN_SCOPE, name, Language::Fortran)),
        size: fields.iter().map(|field| field.bit_offset / 8 + u64::from(word_size)).max(),
        fields,
        ..Aggregate::default()
    }))
}
