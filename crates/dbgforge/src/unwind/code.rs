//! A program's machine code.

use bytes::Bytes;
use iced_x86::{Decoder, DecoderOptions, Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind};

use crate::container::{Binary, RelocationKind};
use crate::model::{Position, Range};
use crate::target::{Architecture, Register};

/// Register numbers below this cover the general registers and the first 16 vector registers.
pub(super) const TRACKED_REGISTERS: usize = 33;

#[derive(Clone)]
pub struct Code {
    pub architecture: Architecture,
    /// Each section's start and bytes, sorted. A file that only describes code has none.
    pub sections: Vec<(Position, Bytes)>,
    /// Whether its calls lead to their targets yet.
    pub is_linked: bool,
}

/// The code that a compiler has given with its description.
#[derive(Default)]
pub struct MachineCode {
    /// Each with its start.
    pub pieces: Vec<(Position, Bytes)>,
    pub relocations: Vec<CodeRelocation>,
}

#[derive(Clone, Copy)]
pub struct CodeRelocation {
    pub at: Position,
    pub kind: RelocationKind,
    pub target: Position,
    pub addend: i64,
}

impl MachineCode {
    pub fn sort(&mut self) {
        self.pieces.sort_by_key(|piece| piece.0);
        self.relocations.sort_by_key(|relocation| relocation.at);
    }

    pub fn has_relocation_in(&self, code: Range) -> bool {
        let first = self.relocations.partition_point(|relocation| relocation.at < code.start);
        self.relocations.get(first).is_some_and(|relocation| relocation.at < code.end)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range> {
        self.pieces.iter().map(|(start, bytes)| Range::new(*start, start.plus(bytes.len() as u64)))
    }
}

impl Code {
    /// The bytes of a range, if it has them all.
    pub fn bytes(&self, range: Range) -> Option<&[u8]> {
        self.split_at(range.start)?.1.get(..usize::try_from(range.len()).ok()?)
    }

    pub fn of(binary: &Binary) -> Self {
        Self {
            architecture: binary.layout.architecture,
            sections: binary.code.clone(),
            is_linked: binary.layout.is_linked,
        }
    }

    pub fn none(architecture: Architecture) -> Self {
        Self { architecture, sections: Vec::new(), is_linked: false }
    }

    /// The bytes of the section around `position`, split there.
    #[inline]
    fn split_at(&self, position: Position) -> Option<(&[u8], &[u8])> {
        let (start, bytes) =
            &self.sections[self.sections.partition_point(|section| section.0 <= position).checked_sub(1)?];
        bytes.split_at_checked(usize::try_from(position.since(*start)).ok()?)
    }

    pub fn holds(&self, position: Position) -> bool {
        self.split_at(position).is_some_and(|(_, after)| !after.is_empty())
    }

    /// The rest of a section.
    pub fn from(&self, position: Position) -> Option<Bytes> {
        let (start, bytes) =
            &self.sections[self.sections.partition_point(|section| section.0 <= position).checked_sub(1)?];
        let offset = usize::try_from(position.since(*start)).ok()?;
        (offset < bytes.len()).then(|| bytes.slice(offset..))
    }

    fn x86_bytes(&self, range: Range) -> &[u8] {
        if !self.architecture.is_x86() {
            return &[];
        }
        self.bytes(range).unwrap_or_default()
    }

    /// The ends of all bytes in a range that could be an x86 or x64 call; sorted.
    pub(super) fn possible_returns(&self, range: Range) -> Vec<Position> {
        let bytes = self.x86_bytes(range);
        let end = |at: usize| Some(at + if bytes[at] == 0xe8 { 5 } else { indirect_call_length(&bytes[at..])? });
        let ends = memchr::memchr2_iter(0xe8, 0xff, bytes).filter_map(end).filter(|&end| end <= bytes.len());
        let mut ends: Vec<_> = ends.map(|end| range.start.plus(end as u64)).collect();
        ends.sort();
        ends
    }

    /// The x86 or x64 instructions of a range that starts with one.
    pub(super) fn instructions(&self, range: Range) -> impl Iterator<Item = Instruction> {
        let bytes = self.x86_bytes(range);
        Decoder::with_ip(8 * u32::from(self.architecture.pointer_size()), bytes, range.start.0, DecoderOptions::NONE)
            .into_iter()
    }

    /// The same to the end of the section.
    pub(super) fn instructions_from(&self, start: Position) -> impl Iterator<Item = Instruction> {
        let length = self.split_at(start).map_or(0, |(_, after)| after.len());
        self.instructions(Range::new(start, start.plus(length as u64)))
    }

    /// A function's code without the padding behind it. A call keeps the instruction that its return address points to.
    pub fn without_padding(&self, range: Range) -> Range {
        let mut end = None;
        let mut follows_call = false;
        for instruction in self.instructions(range) {
            if follows_call || !matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
                end = Some(Position(instruction.next_ip()));
            }
            follows_call = instruction.mnemonic() == Mnemonic::Call;
        }
        Range::new(range.start, end.unwrap_or(range.end).min(range.end))
    }

    /// How many bytes of arguments x86 code removes from the stack when it returns.
    pub fn popped_bytes(&self, range: Range) -> u32 {
        let first_return = self.instructions(range).find(|instruction| instruction.mnemonic() == Mnemonic::Ret);
        first_return.filter(|instruction| instruction.op_count() == 1).map_or(0, |pop| pop.immediate16().into())
    }

    pub fn has_push(&self, range: Range) -> bool {
        self.instructions(range).any(|instruction| instruction.mnemonic() == Mnemonic::Push)
    }

    /// Whether the code calls or moves the stack pointer, so that unwinding it takes an entry.
    pub fn needs_unwinding(&self, range: Range) -> bool {
        if self.architecture == Architecture::Arm64 {
            return (4..=range.len()).step_by(4).any(|bytes| self.may_follow_call(range.start.plus(bytes)));
        }
        let moves_stack = |instruction: Instruction| {
            let target =
                (instruction.op0_kind() == OpKind::Register).then(|| instruction.op0_register().full_register());
            instruction.stack_pointer_increment() < 0
                || instruction.mnemonic() == Mnemonic::Pop
                || target == Some(iced_x86::Register::RSP)
        };
        // Microsoft's compiler puts the tables of a switch behind the function, so only code that is reached counts.
        let mut reached = range.start.0;
        for instruction in self.instructions(range) {
            if instruction.ip() > reached {
                return false;
            }
            if moves_stack(instruction) {
                return true;
            }
            let target = Position(instruction.near_branch_target());
            reached = reached.max(if range.contains(target) { target.0 } else { 0 });
            if !matches!(instruction.mnemonic(), Mnemonic::Ret | Mnemonic::Jmp | Mnemonic::Int3) {
                reached = reached.max(instruction.next_ip());
            }
        }
        false
    }

    /// A bit for each tracked register that an instruction may change.
    pub(super) fn written_registers(architecture: Architecture, info: &InstructionInfo) -> u64 {
        let writes =
            info.used_registers().iter().filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
        writes
            .filter_map(|used| register_number(architecture, used.register()))
            .fold(0, |mask, register| mask | 1 << register.0)
    }

    /// Whether a call may end at `position`. It never misses one; on x86, where code cannot be
    /// read backwards, a few other instructions end in the same bytes.
    pub fn may_follow_call(&self, position: Position) -> bool {
        let Some((before, _)) = self.split_at(position) else { return false };
        if self.architecture == Architecture::Arm64 {
            let Some(word) = before.last_chunk().copied().map(u32::from_le_bytes) else { return false };
            return word >> 26 == 0b100101 || word & 0xfeff_f000 == 0xd63f_0000;
        }
        if before.last_chunk().is_some_and(|&[a, b, c, d, e, f, _]| c != 0xe8 && ![a, b, d, e, f].contains(&0xff)) {
            return false;
        }
        let tail = |length: usize| before.len().checked_sub(length).map_or(&[][..], |start| &before[start..]);
        let is_direct = match *tail(5) {
            [0xe8, a, b, c, d] => {
                let target = position.0.checked_add_signed(i32::from_le_bytes([a, b, c, d]).into());
                !self.is_linked || target.is_some_and(|target| self.split_at(Position(target)).is_some())
            }
            _ => false,
        };
        is_direct || [2, 3, 4, 6, 7].into_iter().any(|length| indirect_call_length(tail(length)) == Some(length))
    }
}

/// The length of the `FF /2` instruction that `bytes` start with.
fn indirect_call_length(bytes: &[u8]) -> Option<usize> {
    let [0xff, operand, rest @ ..] = bytes else { return None };
    let mode = operand >> 6;
    let base = operand & 7;
    let has_index = mode != 3 && base == 4;
    let is_absolute = mode == 0 && if has_index { rest.first()? & 7 == 5 } else { base == 5 };
    let displacement = if mode == 2 || is_absolute { 4 } else { usize::from(mode == 1) };
    (operand >> 3 & 7 == 2).then_some(2 + usize::from(has_index) + displacement)
}

pub(super) fn register_number(architecture: Architecture, register: iced_x86::Register) -> Option<Register> {
    const X64_ORDER: [u64; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
    let full = register.full_register();
    let number = full.number() as u64;
    Some(Register(match architecture {
        Architecture::X86 if full.is_gpr64() => number,
        Architecture::X86 if full.is_vector_register() && number < 8 => 21 + number,
        Architecture::X64 if full.is_gpr64() && number < 16 => {
            X64_ORDER.get(number as usize).copied().unwrap_or(number)
        }
        Architecture::X64 if full.is_vector_register() && number < 16 => 17 + number,
        _ => return None,
    }))
}
