//! Works out where a function's arguments are at its entry.

use super::leaves::{Class, Shape};
use super::{Aggregates, Convention};
use crate::model::*;
use crate::target::{Architecture, Register};

/// How one function is called.
pub struct Arrival<'a> {
    pub convention: &'a Convention,
    /// For how many bytes of code the arguments stay where the caller put them.
    pub length: u32,
    /// The index, among the body's variables, of the one that stands for the result pointer.
    pub result_pointer: Option<usize>,
}

/// Hands out registers and stack slots, as a caller does.
pub struct Caller<'a> {
    convention: &'a Convention,
    pointer: u64,
    integers: &'a [Register],
    floats: &'a [Register],
    stack: u64,
}

/// The registers that a value needs: for each, the kind, offset and size of its part.
type Parts = smallvec::SmallVec<[(Class, u64, u64); 4]>;

enum Passing {
    Registers(Parts),
    Stack,
    Reference,
}

fn passing(shape: &Shape, rule: Aggregates, pointer: u64) -> Passing {
    let words = |class_of: &dyn Fn(u64) -> Option<Class>| {
        let word = |offset| Some((class_of(offset)?, offset, (shape.size - offset).min(pointer)));
        Passing::Registers((0..shape.size).step_by(pointer as usize).filter_map(word).collect())
    };
    let each_leaf =
        || Passing::Registers(shape.leaves.iter().map(|leaf| (leaf.class, leaf.offset, leaf.size)).collect());
    match rule {
        _ if shape.is_by_reference => Passing::Reference,
        _ if !shape.is_aggregate && shape.size <= if shape.has(Class::Float) { 8 } else { pointer } => each_leaf(),
        Aggregates::BySize if matches!(shape.size, 1 | 2 | 4 | 8) => words(&|_| Some(Class::Integer)),
        Aggregates::ByMembers if shape.size > 2 * pointer || shape.is_packed || shape.has(Class::X87) => Passing::Stack,
        Aggregates::ByMembers if shape.is_homogeneous() && shape.leaves.len() == 1 => each_leaf(),
        Aggregates::ByMembers => words(&|offset| {
            let inside =
                shape.leaves.iter().filter(|leaf| leaf.offset < offset + pointer && offset < leaf.offset + leaf.size);
            inside.map(|leaf| leaf.class).min()
        }),
        Aggregates::Aarch64 if shape.is_homogeneous() => each_leaf(),
        Aggregates::Aarch64 if shape.size <= 2 * pointer => words(&|_| Some(Class::Integer)),
        Aggregates::OnStack => Passing::Stack,
        _ => Passing::Reference,
    }
}

impl<'a> Caller<'a> {
    /// Gives the function's parameters their locations at its entry.
    pub fn place(
        function: &mut Function,
        signature: TypeId,
        arrival: &'a Arrival,
        types: &TypeTable,
        layout: &Layout,
    ) -> Result<(), String> {
        let &Arrival { convention, length, result_pointer } = arrival;
        convention.verify(layout.architecture)?;
        let signature = types.signature(signature).ok_or("it has a convention and no signature")?;
        let Convention { integers, floats, stack_start, .. } = convention;
        let caller =
            Self { convention, pointer: types.pointer_size().into(), integers, floats, stack: (*stack_start).into() };
        let (result, arguments) = caller.pass_all(signature, types, layout)?;
        function.has_own_convention = *convention != Convention::native(layout.architecture, layout.platform);

        // Without rules for the frame, only the stack pointer at the first instruction is known.
        let has_rules = function.frame.first().is_some_and(|rule| rule.range.contains(function.entry));
        let at_entry = FrameBase::Offset(layout.architecture.stack_pointer(), layout.architecture.depth_at_entry());
        let length = if has_rules { length.max(1) } else { 1 };
        let start = Range::new(function.entry, function.entry.plus(length.into()));
        let settled = function.prologue_end.max(start.end);
        let Scope { variables, ranges, .. } = &mut function.scopes[0];
        let arrive = |variable: &mut Variable, location: Option<Location>| {
            if let [(Range::ALL, home)] = &variable.locations[..] {
                let body = ranges
                    .iter()
                    .flat_map(|part| RangeSet::from(Range::new(start.start, settled)).gaps(part).collect::<Vec<_>>());
                variable.locations = body.map(|range| (range, home.clone())).collect();
            }
            let Some(location) = location.map(|location| location.in_frame((!has_rules).then_some(at_entry))) else {
                return;
            };
            let taken: RangeSet = variable.locations.iter().map(|entry| entry.0).collect();
            let free = taken.gaps(start).next().filter(|gap| gap.start == start.start);
            variable.locations.extend(free.and_then(|gap| ranges.within(gap).next()).map(|range| (range, location)));
            variable.locations.sort_by_key(|entry| entry.0);
        };
        if let Some(variable) = result_pointer.and_then(|index| variables.get_mut(index)) {
            let fault = || {
                format!("variable {}: the result is returned in registers, and not through a pointer", variable.name)
            };
            let location = result.ok_or_else(fault)?;
            arrive(variable, Some(location));
        }
        let count = variables.iter().filter(|variable| variable.is_parameter).count();
        if count != arguments.len() && count != 0 {
            return Err(format!(
                "it has {count} parameters, and its signature {}, with `this` if it is a method",
                arguments.len()
            ));
        }
        for (variable, (ty, location)) in variables.iter_mut().filter(|variable| variable.is_parameter).zip(arguments) {
            if types.size(variable.ty) != types.size(ty) {
                return Err(format!(
                    "variable {}: its size is not that of {}, as in the signature",
                    variable.name,
                    types.notation(ty)
                ));
            }
            arrive(variable, location);
        }
        Ok(())
    }

    /// The result pointer, then `this` and the other arguments. An empty one is nowhere.
    #[expect(clippy::type_complexity)]
    fn pass_all(
        mut self,
        signature: &Signature,
        types: &TypeTable,
        layout: &Layout,
    ) -> Result<(Option<Location>, Vec<(TypeId, Option<Location>)>), String> {
        let shape_of = |ty| {
            Shape::of(ty, types, layout)
                .ok_or_else(|| format!("the layout of {}, in its signature, is not known", types.notation(ty)))
        };
        let convention = self.convention;
        let pointer = Shape::pointer(self.pointer);
        let result =
            (types.bare_id(signature.result) != TypeId::VOID).then(|| shape_of(signature.result)).transpose()?;
        let follows_this = convention.microsoft_methods && signature.this.is_some();
        let is_hidden = result.is_some_and(|result| {
            self.is_in_memory(&result) || (follows_this && types.aggregate(signature.result).is_some())
        });
        let mut hidden = None;
        if is_hidden && !follows_this {
            hidden = convention.result_pointer.map(Location::Register).or_else(|| self.pass(&pointer));
        }
        let mut arguments = Vec::with_capacity(signature.parameters.len() + 1);
        if let Some(this) = signature.this {
            let own = if signature.is_variadic { None } else { convention.this };
            arguments.push((this, own.map(Location::Register).or_else(|| self.pass(&pointer))));
        }
        if is_hidden && follows_this {
            hidden = self.pass(&pointer);
        }
        // Windows on ARM64 has other rules for these functions.
        let is_unknown =
            signature.is_variadic && convention.microsoft_methods && layout.architecture == Architecture::Arm64;
        for &ty in signature.parameters.iter() {
            let location = self.pass(&shape_of(ty)?);
            arguments.push((ty, if is_unknown { None } else { location }));
        }
        Ok((hidden, arguments))
    }

    fn is_in_memory(&self, result: &Shape) -> bool {
        let rule = self.convention.results;
        let is_x87 = result.has(Class::X87) && result.leaves.iter().all(|leaf| leaf.class == Class::X87);
        match passing(result, rule, self.pointer) {
            Passing::Registers(_) => false,
            _ if result.is_by_reference => true,
            _ if !result.is_aggregate => is_x87 && rule == Aggregates::BySize && self.pointer == 8,
            // A complex number comes back in two x87 registers, and a structure of the same two members does not.
            _ if rule == Aggregates::ByMembers => !(is_x87 && (result.leaves.len() == 1 || result.is_complex)),
            // On x86 a small one comes back in edx and eax.
            _ if rule == Aggregates::ByReference && self.pointer == 4 => !(result.is_complex && result.size <= 8),
            _ => true,
        }
    }

    fn pass(&mut self, shape: &Shape) -> Option<Location> {
        let rule = self.convention.aggregates;
        let parts = match passing(shape, rule, self.pointer) {
            Passing::Registers(parts) => parts,
            Passing::Stack => return Some(self.push(shape)),
            Passing::Reference => return self.pass(&Shape::pointer(self.pointer))?.behind_pointer(0),
        };
        let floats = parts.iter().filter(|part| part.0 == Class::Float).count();
        // A pair starts at an even register, except on Apple's systems, which also pack the stack.
        let is_odd = (self.convention.integers.len() - self.integers.len()) % 2 == 1;
        if rule == Aggregates::Aarch64
            && floats == 0
            && shape.alignment == 16
            && is_odd
            && self.convention.stack_slot > 1
        {
            self.integers.split_off_first();
        }
        if floats > self.floats.len() || parts.len() - floats > self.integers.len() {
            if rule == Aggregates::Aarch64 {
                *(if floats > 0 { &mut self.floats } else { &mut self.integers }) = &[];
            }
            return Some(self.push(shape));
        }
        let piece = |&(class, offset, size): &(Class, u64, u64)| {
            let (own, other) = if class == Class::Float {
                (&mut self.floats, &mut self.integers)
            } else {
                (&mut self.integers, &mut self.floats)
            };
            if self.convention.shares_positions {
                other.split_off_first();
            }
            Some(Piece {
                offset: offset as u32,
                size: size as u32,
                location: Location::Register(*own.split_off_first()?),
            })
        };
        let mut pieces: Vec<_> = parts.iter().map(piece).collect::<Option<_>>()?;
        match &pieces[..] {
            [] => None,
            [only] if u64::from(only.size) == shape.size => pieces.pop().map(|piece| piece.location),
            _ => Some(Location::Pieces(pieces.into())),
        }
    }

    fn push(&mut self, shape: &Shape) -> Location {
        let is_in_words =
            self.convention.aggregates == Aggregates::Aarch64 && shape.is_aggregate && !shape.is_homogeneous();
        let slot = u64::from(self.convention.stack_slot).max(if is_in_words { self.pointer } else { 1 });
        let start = self.stack.next_multiple_of(shape.alignment.min(self.convention.stack_alignment.into()).max(slot));
        self.stack = (start + shape.size.min(u32::MAX.into())).next_multiple_of(slot);
        Location::Memory(Address::Frame(start as i64))
    }
}
