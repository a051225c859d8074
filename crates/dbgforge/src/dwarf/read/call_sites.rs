//! What a call has put into a register, which is the callee's entry value there.

use gimli::constants::*;

use super::Reader;
use super::abbrev::Attr;
use super::entry::{Entry, EntryRef, Value, Walk};
use super::expression::Evaluator;
use crate::model::{Address, Expression, Location, Position};
use crate::target::Register;

fn expression_of<'a>(entry: &Entry<'a>, attribute: Attr) -> Option<&'a [u8]> {
    if let Value::Block(expression) = entry.value(attribute)? { Some(expression) } else { None }
}

impl Reader<'_> {
    pub(super) fn call_value(&self, unit: u32, returns_to: Position, register: Register) -> Option<Expression> {
        let layout = self.index.layout;
        let call = Position(returns_to.0.checked_sub(1)?);
        let &(_, function) = self.owned[unit as usize].functions.iter().find(|claim| claim.0.contains(call))?;
        let offset = self.index.outlines[unit as usize].functions[function as usize];
        let function = self.index.dwarf.entry(EntryRef { unit, offset }).ok()?;
        let mut evaluator = Evaluator::new(function.unit, layout);
        evaluator.frame_base = match expression_of(&function, Attr::FrameBase).map(|it| evaluator.locate(it, 0)) {
            Some(Ok(Some(Location::Register(register)))) => Some(Address::Register(register, 0)),
            Some(Ok(Some(Location::Memory(address)))) => Some(address),
            _ => None,
        };
        let address = layout.base.wrapping_add(returns_to.0);
        let mut entries = Walk::below(&function);
        let site =
            std::iter::from_fn(|| entries.next().ok()?).map(|(entry, _)| entry).find(|entry| match entry.tag() {
                DW_TAG_call_site => entry.address(Attr::CallReturnPc) == Some(address),
                DW_TAG_GNU_call_site => entry.address(Attr::LowPc) == Some(address),
                _ => false,
            })?;
        let is_in_register = |parameter: &Entry| {
            let location = expression_of(parameter, Attr::Location).map(|it| evaluator.locate(it, 0));
            location == Some(Ok(Some(Location::Register(register))))
        };
        let mut parameters = Walk::below(&site);
        let parameter = std::iter::from_fn(|| parameters.next_child().ok()?).find(is_in_register)?;
        evaluator.translate(expression_of(&parameter, Attr::CallValue)?)
    }
}
