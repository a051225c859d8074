//! What types say that only another DWARF can take over: template parameters, and lengths that are computed.

use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, EntryRef, Value, Walk};
use super::expression::Evaluator;
use super::index::Index;
use super::shape;
use crate::model::{Address, Expression, Location, Operation, Operator, TemplateParameter};

/// Debuggers know them by their index, so the list ends before one that the model cannot hold.
pub fn template_parameters(class: &Entry, index: &Index) -> Result<Vec<TemplateParameter>> {
    let mut parameters = Vec::new();
    let mut children = Walk::below(class);
    while let Some(child) = children.next_child()? {
        let value = match (child.tag(), child.constant(Attr::ConstValue)) {
            (DW_TAG_template_type_parameter, _) => None,
            (DW_TAG_template_value_parameter, None) => break,
            (DW_TAG_template_value_parameter, value) => value,
            _ => continue,
        };
        parameters.push(TemplateParameter { name: child.text(Attr::Name), ty: index.type_of(&child), value });
    }
    Ok(parameters)
}

/// The number of elements in a dimension, if one expression gives it throughout the array's function.
pub fn computed_length(subrange: &Entry, index: &Index) -> Option<Expression> {
    if subrange.has(Attr::Count) {
        return bound(subrange, Attr::Count, index);
    }
    let mut length = bound(subrange, Attr::UpperBound, index)?;
    let more = 1i64.checked_sub(shape::lower_bound(subrange)? as i64)?;
    length.operations.extend([Operation::Number(more), Operation::Apply(Operator::Add)]);
    Some(length)
}

/// GCC gives an expression for the value, and clang refers to a variable that holds it.
fn bound(subrange: &Entry, attribute: Attr, index: &Index) -> Option<Expression> {
    if let Value::Block(bytes) = subrange.value(attribute)? {
        return Some(Expression { is_value: true, ..translate(subrange, bytes, index)? });
    }
    let holder = index.dwarf.entry(subrange.reference(attribute, &index.dwarf)?).ok()?;
    let Value::Block(bytes) = holder.value(Attr::Location)? else { return None };
    let mut value = translate(&holder, bytes, index)?;
    if !value.is_value {
        let size = stored_size(&holder, index).filter(|size| (1..=8).contains(size))?;
        value.operations.push(Operation::Load(size as u8));
    }
    Some(Expression { is_value: true, ..value })
}

fn stored_size(variable: &Entry, index: &Index) -> Option<u64> {
    const MAX_ALIASES: usize = 16;
    let type_of = |entry: &Entry| index.dwarf.entry(entry.reference(Attr::Type, &index.dwarf)?).ok();
    let mut types = std::iter::successors(type_of(variable), type_of).take(MAX_ALIASES);
    types.find(|ty| !shape::is_alias(ty.tag()))?.number(Attr::ByteSize)
}

/// A type outside its function is GCC's or ours, and both make the CFA the frame base.
fn translate(entry: &Entry, bytes: &[u8], index: &Index) -> Option<Expression> {
    let mut evaluator = Evaluator::new(entry.unit, index.layout);
    let enclosing = index.outlines[entry.unit.index as usize].enclosing(entry.offset);
    let function = enclosing.and_then(|offset| index.dwarf.entry(EntryRef { offset, ..entry.at() }).ok());
    evaluator.frame_base = match function.and_then(|function| function.value(Attr::FrameBase)) {
        None if entry.unit.encoding.version > 2 => Some(Address::Frame(0)),
        Some(Value::Block(base)) => match evaluator.locate(base, 0) {
            // LLVM means the stack pointer after the prologue, and such an array moves the real one.
            Ok(Some(Location::Register(register))) if register != index.layout.architecture.stack_pointer() => {
                Some(Address::Register(register, 0))
            }
            Ok(Some(Location::Memory(address))) => Some(address),
            _ => None,
        },
        _ => None,
    };
    evaluator.translate(bytes)
}
