//! Shows a constant as bytes of the image's read-only data. WinDbg skips a local `S_CONSTANT`.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Context;
use crate::codeview::registers::X64_INSTRUCTION_POINTER;
use crate::model::{Address, Constant, Location, Position, Range, TypeId, Variable};
use crate::target::Architecture;
use crate::unwind::Calls;

/// Where the image has the bytes of each constant that was asked for.
#[derive(Default)]
pub struct Constants(HashMap<SmallVec<[u8; 16]>, Option<Position>>);

impl Constants {
    pub fn position_of(&mut self, constant: &Constant, ty: TypeId, context: &Context) -> Option<Position> {
        let bytes = constant.bytes(context.types.size(ty)?)?;
        *self.0.entry(bytes).or_insert_with_key(|bytes| context.read_only.find(bytes))
    }

    /// A def-range cannot name a static, and only an offset from the instruction pointer leads to one, for one address
    /// at a time. So a value that is constant over a part of its scope is shown where it counts most: in a caller's frame.
    pub fn place_at_returns(&mut self, variable: &mut Variable, calls: &mut Calls, context: &Context) {
        const MAX_RETURNS: usize = 16;
        if context.layout.architecture != Architecture::X64 || context.is_object() || variable.is_fixed() {
            return;
        }
        let count = variable.locations.len();
        for index in 0..count {
            let (range, Location::Constant(constant)) = variable.locations[index].clone() else { continue };
            let mut last = index;
            for _ in 0..MAX_RETURNS {
                // The value must hold during the call too.
                let rest = Range::new(variable.locations[last].0.start.plus(1), range.end);
                let Some(at) = calls.first_return_in(rest) else { break };
                let Some(bytes) = self.position_of(&constant, variable.ty, context) else { break };
                let address = Address::Register(X64_INSTRUCTION_POINTER, bytes.0.wrapping_sub(at.0) as i64);
                variable.locations[last].0.end = at;
                variable.locations.push((Range::byte(at), Location::Memory(address)));
                variable.locations.push((Range::new(at.plus(1), range.end), Location::Constant(constant.clone())));
                last = variable.locations.len() - 1;
            }
        }
        if variable.locations.len() > count {
            variable.locations.retain(|entry| !entry.0.is_empty());
            variable.locations.sort_unstable_by_key(|entry| entry.0);
        }
    }
}
