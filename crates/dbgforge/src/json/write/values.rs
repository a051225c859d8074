//! Positions and locations as the format has them.

use super::Writer;
use crate::json::schema;
use crate::model::*;

impl Writer<'_> {
    pub(super) fn symbolic(&self, position: Position) -> String {
        self.notation.anchors.spell(position).into()
    }

    pub(super) fn words(&self, expression: &Expression) -> Vec<String> {
        expression.operations.iter().map(|&operation| self.notation.operation(operation)).collect()
    }

    pub(super) fn address(&self, address: Address) -> String {
        let (base, offset) = match address {
            Address::Register(base, offset) => (self.notation.layout.architecture.register_name(base), offset),
            Address::Frame(offset) => ("frame".to_owned(), offset),
            Address::Static(position) => return format!("static:{}", self.symbolic(position)),
        };
        if offset == 0 { base } else { format!("{base}{offset:+}") }
    }

    pub(super) fn location(&self, location: &Location, ty: TypeId) -> schema::Location {
        let notation = self.notation;
        let name = |register| notation.layout.architecture.register_name(register);
        match *location {
            Location::Register(register) => schema::Location::Register(name(register)),
            Location::Memory(Address::Static(position)) => schema::Location::Static(self.symbolic(position)),
            Location::Memory(address) => schema::Location::Memory(self.address(address)),
            Location::InSpace(space, address) => {
                schema::Location::InSpace { space: space.into(), address: self.address(address) }
            }
            Location::Indirect(address, offset) => {
                schema::Location::Indirect { pointer: self.address(address), offset }
            }
            Location::ThreadLocal(offset) => {
                schema::Location::ThreadLocal(match notation.layout.thread_local_at(offset) {
                    Some(position) => schema::Position::Symbol(self.symbolic(position)),
                    None => schema::Position::Offset(offset),
                })
            }
            Location::Constant(ref constant) => schema::Location::Constant(self.constant(ty, constant)),
            Location::EntryValue(register) => schema::Location::EntryValue(name(register)),
            Location::Computed(ref expression) => {
                let words = self.words(expression);
                if expression.is_value {
                    schema::Location::ComputedValue(words)
                } else {
                    schema::Location::ComputedAddress(words)
                }
            }
            Location::Pieces(ref pieces) => {
                let piece = |&Piece { offset, size, ref location }: &Piece| schema::Piece {
                    offset,
                    size,
                    location: self.location(location, TypeId::UNKNOWN),
                };
                schema::Location::Pieces(pieces.iter().map(piece).collect())
            }
        }
    }
}
