//! Gives code and data other positions, as a linker does.

use super::{Address, Function, HeapBase, Location, Operation, Position, Range, Type};
use crate::target::Register;

impl Location {
    /// Calls `change` with each position that it names, until that returns `false`. Says whether it never did.
    pub fn move_positions(&mut self, change: &mut impl FnMut(&mut Position) -> bool) -> bool {
        match self {
            Location::Memory(Address::Static(position)) | Location::Indirect(Address::Static(position), _) => {
                change(position)
            }
            Location::Pieces(pieces) => pieces.iter_mut().all(|piece| piece.location.move_positions(change)),
            Location::Computed(expression) => expression.operations.iter_mut().all(|operation| match operation {
                Operation::Static(position) => change(position),
                _ => true,
            }),
            Location::ThreadLocal(_) => false,
            _ => true,
        }
    }

    /// Calls `change` with each register that it names.
    pub fn change_registers(&mut self, change: &mut impl FnMut(&mut Register)) {
        match self {
            Location::Register(register)
            | Location::EntryValue(register)
            | Location::Memory(Address::Register(register, _))
            | Location::InSpace(_, Address::Register(register, _))
            | Location::Indirect(Address::Register(register, _), _) => change(register),
            Location::Pieces(pieces) => pieces.iter_mut().for_each(|piece| piece.location.change_registers(change)),
            Location::Computed(expression) => {
                for operation in &mut expression.operations {
                    if let Operation::Register(register) | Operation::EntryValue(register) = operation {
                        change(register);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Function {
    /// `moved` must keep the order of the positions. A location for which `move_location` returns `false` is dropped.
    pub fn move_code(
        &mut self,
        moved: impl Fn(Position) -> Position,
        mut move_location: impl FnMut(&mut Location) -> bool,
    ) {
        let moved_range = |range: Range| match range {
            Range::ALL => range,
            _ => Range::new(moved(range.start), moved(range.end)),
        };
        self.entry = moved(self.entry);
        self.prologue_end = moved(self.prologue_end);
        self.lines.iter_mut().for_each(|row| row.0 = moved_range(row.0));
        self.lines.retain(|row| !row.0.is_empty());
        self.statements.iter_mut().for_each(|statement| statement.0 = moved(statement.0));
        self.steps.iter_mut().flatten().for_each(|step| step.0 = moved(step.0));
        self.frame.iter_mut().for_each(|rule| rule.range = moved_range(rule.range));
        self.frame.retain(|rule| !rule.range.is_empty());
        for scope in &mut self.scopes {
            scope.ranges = scope.ranges.iter().map(moved_range).collect();
            for variable in &mut scope.variables {
                variable.locations.retain_mut(|(range, location)| {
                    *range = moved_range(*range);
                    !range.is_empty() && move_location(location)
                });
            }
        }
    }
}

impl Type {
    /// Calls `change` with each position that it names.
    pub fn move_positions(&mut self, change: &mut impl FnMut(&mut Position)) {
        match self {
            Type::Compressed(reference) => {
                if let HeapBase::Symbol(anchor) | HeapBase::Global(anchor) = &mut reference.base {
                    change(&mut anchor.position);
                }
            }
            Type::Array(array) => {
                for operation in array.computed_lengths.iter_mut().flatten().flat_map(|length| &mut length.operations) {
                    if let Operation::Static(position) = operation {
                        change(position);
                    }
                }
            }
            _ => {}
        }
    }
}
