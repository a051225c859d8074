//! Reads `.debug_frame` and `.eh_frame`.

use bytes::Bytes;
use gimli::{
    BaseAddresses, CallFrameInstruction, CieOrFde, DebugFrame, EhFrame, EndianSlice, FrameDescriptionEntry,
    LittleEndian, UnwindExpression, UnwindSection,
};

use crate::container::Binary;
use crate::model::{
    FrameBase, FrameRule, Layout, Position, Range, RangeSet, SavedRegister, make_disjoint, overlapping,
};
use crate::target::{Architecture, Register};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// Compilers remember one state at a time.
const MAX_REMEMBERED: usize = 16;

#[derive(Clone, Copy)]
enum Source {
    Debug(usize),
    /// The section's index, and the offset.
    Exceptions(usize, usize),
}

/// An index of a program's frame descriptions, each of which is decoded on demand.
pub struct CallFrames {
    architecture: Architecture,
    base: u64,
    debug: Bytes,
    exceptions: Vec<(Bytes, u64)>,
    index: Vec<(Range, Source)>,
    /// What ends the descriptions of `.debug_frame` early.
    pub damage: Option<gimli::Error>,
}

#[derive(Clone)]
struct State {
    keeps_saved: bool,
    base: Option<FrameBase>,
    saved: Vec<SavedRegister>,
}

impl CallFrames {
    pub fn new(binary: &Binary) -> Self {
        let layout = &binary.layout;
        let mut frames = Self {
            architecture: layout.architecture,
            base: layout.base,
            debug: binary.dwarf_section("frame").cloned().unwrap_or_default(),
            exceptions: binary.exception_frames.clone(),
            index: Vec::new(),
            damage: None,
        };
        let (mut index, damage) = frames.list(&frames.debug(), layout, Source::Debug);
        for number in 0..frames.exceptions.len() {
            let source = |offset| Source::Exceptions(number, offset);
            index.extend(frames.list(&frames.exceptions(number), layout, source).0);
        }
        frames.damage = damage;
        frames.index = index;
        // A discarded copy of a function may describe the same code again; the first is the kept one's.
        frames.index.sort_by_key(|(range, _)| range.start);
        frames.index.dedup_by_key(|(range, _)| range.start);
        make_disjoint(&mut frames.index);
        frames
    }

    fn debug(&self) -> (DebugFrame<Slice<'_>>, BaseAddresses) {
        let mut section = DebugFrame::new(&self.debug, LittleEndian);
        section.set_address_size(self.architecture.pointer_size());
        (section, BaseAddresses::default())
    }

    fn exceptions(&self, number: usize) -> (EhFrame<Slice<'_>>, BaseAddresses) {
        let (bytes, address) = &self.exceptions[number];
        let mut section = EhFrame::new(bytes, LittleEndian);
        section.set_address_size(self.architecture.pointer_size());
        if self.architecture == Architecture::Arm64 {
            section.set_vendor(gimli::Vendor::AArch64);
        }
        (section, BaseAddresses::default().set_eh_frame(*address))
    }

    /// Also returns the fault that ends the list early.
    fn list<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        (section, bases): &(S, BaseAddresses),
        layout: &Layout,
        source: impl Fn(usize) -> Source,
    ) -> (Vec<(Range, Source)>, Option<gimli::Error>) {
        let mut entries = section.entries(bases);
        let mut list = Vec::new();
        loop {
            let partial = match entries.next() {
                Ok(Some(CieOrFde::Fde(partial))) => partial,
                Ok(Some(CieOrFde::Cie(_))) => continue,
                Ok(None) => return (list, None),
                Err(fault) => return (list, Some(fault)),
            };
            let Ok(description) = partial.parse(S::cie_from_offset) else { continue };
            let range = layout.code_between(description.initial_address(), description.end_address());
            list.extend(range.filter(|range| !range.is_empty()).map(|range| (range, source(description.offset()))));
        }
    }

    /// The code of each description.
    pub fn extents(&self) -> impl Iterator<Item = Range> + '_ {
        self.index.iter().map(|&(range, _)| range)
    }

    /// The same, of those that the running program has.
    pub fn loaded_extents(&self) -> impl Iterator<Item = Range> + '_ {
        self.index.iter().filter(|entry| matches!(entry.1, Source::Exceptions(..))).map(|entry| entry.0)
    }

    /// The rules over `ranges`, as far as they can be decoded.
    pub fn rules_in(&self, ranges: &RangeSet) -> Vec<FrameRule> {
        self.decode_all(ranges, true)
    }

    /// The same for locating variables. Only x86 has the saved registers, which tell there where a prologue ends.
    pub fn bases_in(&self, ranges: &RangeSet) -> Vec<FrameRule> {
        self.decode_all(ranges, self.architecture == Architecture::X86)
    }

    fn decode_all(&self, ranges: &RangeSet, keeps_saved: bool) -> Vec<FrameRule> {
        let mut rules = Vec::new();
        for window in ranges.iter() {
            for &(extent, source) in overlapping(&self.index, window, |pair| pair.0) {
                let Some(window) = window.intersect(extent) else { continue };
                match source {
                    Source::Debug(offset) => self.decode(&self.debug(), offset, window, keeps_saved, &mut rules),
                    Source::Exceptions(number, offset) => {
                        self.decode(&self.exceptions(number), offset, window, keeps_saved, &mut rules)
                    }
                };
            }
        }
        rules
    }

    fn decode<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        (section, bases): &(S, BaseAddresses),
        offset: usize,
        window: Range,
        keeps_saved: bool,
        rules: &mut Vec<FrameRule>,
    ) -> Option<()> {
        let description: FrameDescriptionEntry<_> =
            section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
        let common = description.cie();
        let mut start = Position(description.initial_address().checked_sub(self.base)?);
        let mut state = State { keeps_saved, base: None, saved: Vec::new() };
        let mut remembered = Vec::new();
        let mut close = |state: &State, start: Position, end: Position| {
            let Some((range, base)) = Range::new(start, end).intersect(window).zip(state.base) else { return };
            // GCC's last rule for an x64 function with a frame pointer can put the caller's frame below the stack.
            if matches!(base, FrameBase::Offset(register, ..0) if register == self.architecture.stack_pointer()) {
                return;
            }
            match rules.last_mut() {
                Some(last) if last.range.end == range.start && last.base == base && last.saved == state.saved => {
                    last.range.end = range.end
                }
                _ => rules.push(FrameRule { range, base, saved: state.saved.clone() }),
            }
        };
        for mut instructions in [common.instructions(section, bases), description.instructions(section, bases)] {
            while let Some(instruction) = instructions.next().ok()? {
                match instruction {
                    CallFrameInstruction::AdvanceLoc { delta } => {
                        let end = start.plus(u64::from(delta).checked_mul(common.code_alignment_factor())?);
                        close(&state, std::mem::replace(&mut start, end), end);
                    }
                    CallFrameInstruction::SetLoc { address } => {
                        let end = Position(address.checked_sub(self.base)?).max(start);
                        close(&state, std::mem::replace(&mut start, end), end);
                    }
                    CallFrameInstruction::RememberState if remembered.len() == MAX_REMEMBERED => return None,
                    CallFrameInstruction::RememberState => remembered.push(state.clone()),
                    CallFrameInstruction::RestoreState => state = remembered.pop()?,
                    // For Windows, GNU's assembler gives that column the number of xmm15.
                    CallFrameInstruction::Offset { register, .. }
                        if register == common.return_address_register() && self.architecture.is_x86() => {}
                    _ => self.apply(&mut state, &instruction, common.data_alignment_factor(), section),
                }
            }
        }
        close(&state, start, window.end);
        Some(())
    }

    fn apply<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        state: &mut State,
        instruction: &CallFrameInstruction<usize>,
        factor: i64,
        section: &S,
    ) {
        use CallFrameInstruction::*;
        let number = |register: gimli::Register| crate::target::Register(register.0.into());
        let current = match state.base {
            Some(FrameBase::Offset(register, offset)) => Some((register, offset)),
            _ => None,
        };
        let mut save = |register: gimli::Register, place: Option<(Option<_>, i64)>| {
            let is_wanted = match self.architecture {
                _ if !state.keeps_saved => false,
                Architecture::X86 => self.architecture.is_general(number(register)),
                Architecture::Arm64 if number(register) == self.architecture.return_address() => true,
                other => other.survives_calls(number(register)),
            };
            if is_wanted {
                state.saved.retain(|saved| saved.register != number(register));
                state.saved.extend(place.map(|(relative_to, offset)| SavedRegister {
                    register: number(register),
                    relative_to,
                    offset,
                }));
            }
        };
        state.base = match *instruction {
            DefCfa { register, offset } => Some(FrameBase::Offset(number(register), offset as i64)),
            DefCfaSf { register, factored_offset } => {
                Some(FrameBase::Offset(number(register), factored_offset.wrapping_mul(factor)))
            }
            DefCfaRegister { register } => current.map(|(_, offset)| FrameBase::Offset(number(register), offset)),
            DefCfaOffset { offset } => current.map(|(register, _)| FrameBase::Offset(register, offset as i64)),
            DefCfaOffsetSf { factored_offset } => {
                current.map(|(register, _)| FrameBase::Offset(register, factored_offset.wrapping_mul(factor)))
            }
            DefCfaExpression { expression } => match register_relative(expression, section) {
                Some((register, offset, [])) => Some(FrameBase::Offset(register, offset)),
                Some((register, offset, &[operation])) if operation == gimli::DW_OP_deref.0 => {
                    Some(FrameBase::Stored(register, offset))
                }
                _ => None,
            },
            Offset { register, factored_offset } => {
                return save(register, Some((None, (factored_offset as i64).wrapping_mul(factor))));
            }
            OffsetExtendedSf { register, factored_offset } => {
                return save(register, Some((None, factored_offset.wrapping_mul(factor))));
            }
            Expression { register, expression } => {
                let place = register_relative(expression, section).filter(|(_, _, rest)| rest.is_empty());
                return save(register, place.map(|(base, offset, _)| (Some(base), offset)));
            }
            Restore { register } | SameValue { register } | Undefined { register } => return save(register, None),
            _ => return,
        };
    }
}

/// Splits an expression that starts with a register plus an offset.
fn register_relative<'a>(
    expression: UnwindExpression<usize>,
    section: &impl UnwindSection<Slice<'a>>,
) -> Option<(Register, i64, &'a [u8])> {
    use gimli::Reader;
    let mut bytes = expression.get(section).ok()?.0;
    let register = bytes.read_u8().ok()?.checked_sub(gimli::DW_OP_breg0.0).filter(|&number| number < 32)?;
    let offset = bytes.read_sleb128().ok()?;
    Some((Register(register.into()), offset, bytes.slice()))
}
