//! x86 frame data: for each range of code, a postfix program that finds the caller's registers.

use std::fmt::Write;

use crate::codeview::constants::FRAMEDATA_IS_FUNCTION_START;
use crate::model::*;
use crate::support::bytes::Put;
use crate::target::Register;
use crate::unwind::Code;

pub struct FrameData {
    pub range: Range,
    pub starts_function: bool,
    /// The bytes of arguments that the function removes itself.
    pub popped_bytes: u32,
    pub program: String,
}

impl FrameData {
    /// `program` is the offset of its program among the strings. `parameter_sizes` are sorted, and serve where the
    /// caller removes the arguments.
    pub fn put(&self, out: &mut Vec<u8>, origin: Position, program: u32, parameter_sizes: &[(Range, u32)]) {
        let described = overlapping(parameter_sizes, Range::byte(self.range.start), |size| size.0).first();
        let parameters = if self.popped_bytes > 0 { self.popped_bytes } else { described.map_or(0, |size| size.1) };
        out.u32(self.range.start.since(origin) as u32).u32(self.range.len() as u32).u32(0).u32(parameters).u32(0);
        out.u32(program).u32(0).u32(if self.starts_function { FRAMEDATA_IS_FUNCTION_START } else { 0 });
    }
}

/// The frame data for each of one function's rules, where a program can express it.
///
/// As in Microsoft's own, each record reaches to the function's end and a later one overrides it:
/// WinDbg takes a function whose first record ends early for one without frame data.
pub fn frame_data(rules: &[FrameRule], code: &Code) -> Vec<Option<FrameData>> {
    let Some((first, last)) = rules.first().zip(rules.last()) else { return Vec::new() };
    let popped_bytes = code.popped_bytes(Range::new(first.range.start, last.range.end));
    let describe = |(index, rule): (usize, &FrameRule)| {
        let range = Range::new(rule.range.start, last.range.end);
        Some(FrameData { range, starts_function: index == 0, popped_bytes, program: program(rule)? })
    };
    rules.iter().enumerate().map(describe).collect()
}

/// The bytes of arguments that a function finds on the stack and leaves there. Stack walkers search upwards from
/// it, so where it is not known it errs on the low side.
pub fn caller_popped_bytes(function: &Function, subprogram: &Subprogram, types: &TypeTable) -> u32 {
    const SLOT: u64 = 4;
    let Some(signature) = types.signature(subprogram.signature) else { return 0 };
    // A compiler may pass the arguments of a static function in registers.
    if signature.convention != CallingConvention::C || !subprogram.is_external {
        let in_slot = |variable: &Variable| {
            let offsets = variable.locations.iter().filter_map(|(_, location)| match location {
                Location::Memory(Address::Frame(offset)) => u64::try_from(*offset).ok(),
                _ => None,
            });
            offsets.max()?.checked_add(types.size(variable.ty)?)?.checked_next_multiple_of(SLOT)
        };
        let parameters = function.scopes[0].variables.iter().filter(|variable| variable.is_parameter);
        return parameters.filter_map(in_slot).max().and_then(|end| end.try_into().ok()).unwrap_or(0);
    }
    // Only C is sure to pass a structure by value.
    let is_copied = |ty: TypeId| types.is_scalar(ty) || subprogram.name.language == Language::C;
    let size = |ty: TypeId| match types.size(ty) {
        Some(size) if is_copied(ty) => size.checked_next_multiple_of(SLOT).unwrap_or(0),
        _ => 0,
    };
    let sizes = signature.this.iter().chain(&*signature.parameters).map(|&ty| size(ty));
    sizes.fold(0, u64::saturating_add).try_into().unwrap_or(0)
}

fn name(register: Register) -> Option<&'static str> {
    ["$eax", "$ecx", "$edx", "$ebx", "$esp", "$ebp", "$esi", "$edi"].get(usize::try_from(register.0).ok()?).copied()
}

fn sum(base: &str, offset: i64) -> String {
    format!("{base} {} {}", offset.unsigned_abs(), if offset < 0 { '-' } else { '+' })
}

/// `$T0` is the address of the return address, and serves as the virtual frame pointer.
fn program(rule: &FrameRule) -> Option<String> {
    let mut program = match rule.base {
        FrameBase::Offset(register, offset) => format!("$T0 {} = ", sum(name(register)?, offset.checked_sub(4)?)),
        FrameBase::Stored(register, offset) => format!("$T0 {} ^ 4 - = ", sum(name(register)?, offset)),
    };
    program.push_str("$eip $T0 ^ = ");
    // A register that locates others is restored after them.
    let mut saved = rule.saved.clone();
    saved.sort_by_key(|place| rule.saved.iter().any(|other| other.relative_to == Some(place.register)));
    for place in saved {
        let address = match place.relative_to {
            Some(base) => sum(name(base)?, place.offset),
            None => sum("$T0", place.offset.checked_add(4)?),
        };
        write!(program, "{} {address} ^ = ", name(place.register)?).ok()?;
    }
    program.push_str("$esp $T0 4 + = ");
    Some(program)
}
