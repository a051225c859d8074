//! Writes the `.pdata` and `.xdata` of Windows, and the codes for x64.

use super::arm64::{Arm64Entry, Encoded};
use super::steps::Frame;
use crate::container::{Fixup, NewSection, RelocationKind, SectionKind, Target};
use crate::model::{Handler, Position, Range, Step};
use crate::support::bytes::{Put, u32_at};
use crate::target::{Architecture, Register};

pub const UWOP_PUSH_NONVOL: u8 = 0;
pub const UWOP_ALLOC_LARGE: u8 = 1;
pub const UWOP_ALLOC_SMALL: u8 = 2;
pub const UWOP_SET_FPREG: u8 = 3;
pub const UWOP_SAVE_NONVOL: u8 = 4;
pub const UWOP_SAVE_NONVOL_FAR: u8 = 5;
pub const UWOP_EPILOG: u8 = 6;
pub const UWOP_SAVE_XMM128: u8 = 8;
pub const UWOP_SAVE_XMM128_FAR: u8 = 9;
const UNW_FLAG_EHANDLER: u8 = 1;
const UNW_FLAG_UHANDLER: u8 = 2;
pub const UNW_FLAG_CHAININFO: u8 = 4;
/// DWARF's number for each of the table's.
pub const GENERAL_REGISTERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

/// A step as the table has it: its offset, its operation and that one's number, and up to two more slots.
struct Code {
    head: [u8; 2],
    operand: u32,
    slots: usize,
}

impl Code {
    fn new(offset: u32, operation: u8, number: u8) -> Self {
        Self { head: [offset as u8, operation | number << 4], operand: 0, slots: 0 }
    }

    fn allocation(offset: u32, size: u32) -> Result<Self, String> {
        match size {
            _ if !size.is_multiple_of(8) => Err(format!("it allocates {size} bytes, which is no multiple of 8")),
            ..=128 => Ok(Self::new(offset, UWOP_ALLOC_SMALL, (size / 8 - 1) as u8)),
            129..0x8_0000 => Ok(Self { operand: size / 8, slots: 1, ..Self::new(offset, UWOP_ALLOC_LARGE, 0) }),
            _ => Ok(Self { operand: size, slots: 2, ..Self::new(offset, UWOP_ALLOC_LARGE, 1) }),
        }
    }

    fn save(offset: u32, register: Register, above_base: i64) -> Result<Self, String> {
        let (operation, unit) =
            if Architecture::X64.is_general(register) { (UWOP_SAVE_NONVOL, 8) } else { (UWOP_SAVE_XMM128, 16) };
        let place = u32::try_from(above_base).ok().filter(|place| place.is_multiple_of(unit));
        let place = place.ok_or_else(|| {
            format!("{} is saved at no multiple of {unit}", Architecture::X64.register_name(register))
        })?;
        Ok(match place / unit {
            near @ ..0x1_0000 => Self { operand: near, slots: 1, ..Self::new(offset, operation, number(register)?) },
            _ => Self { operand: place, slots: 2, ..Self::new(offset, operation + 1, number(register)?) },
        })
    }
}

fn number(register: Register) -> Result<u8, String> {
    match register.0 {
        0..8 => Ok([0, 2, 1, 3, 6, 7, 5, 4][register.0 as usize]),
        8..=15 => Ok(register.0 as u8),
        17..33 => Ok(register.0 as u8 - 17),
        _ => Err(format!("the table has no number for {}", Architecture::X64.register_name(register))),
    }
}

/// The codes in the prologue's order, and the byte that names the frame pointer.
fn codes(steps: &[(u32, Step)]) -> Result<(Vec<Code>, u8), String> {
    // Saves count from the stack pointer at the step that sets the frame pointer, or else at the last that moves it.
    let mut frame = Frame::at_entry(Architecture::X64);
    let mut base = (0, 8);
    let mut lowest_save = 0;
    for &(offset, step) in steps {
        let had_pointer = frame.pointer.is_some();
        frame.take(step)?;
        match step {
            Step::Save { offset, .. } => lowest_save = lowest_save.max(frame.depth - i64::from(offset)),
            _ if !had_pointer => base = (offset, frame.depth),
            _ => {}
        }
    }
    // None may lie below it, so the table claims that the frame was that much deeper then.
    let claimed = ((lowest_save - base.1).max(0) as u64).next_multiple_of(16);
    let mut codes = Vec::with_capacity(steps.len());
    let mut saves = Vec::new();
    let mut pointer = 0;
    let mut saved = frame.saved.iter();
    for &(offset, step) in steps {
        match step {
            Step::Push(register) => {
                codes.extend(saved.next().and(Some(Code::new(offset, UWOP_PUSH_NONVOL, number(register)?))))
            }
            Step::Allocate(size @ 1..) => codes.push(Code::allocation(offset, size)?),
            Step::SetFramePointer { register, offset: above } => {
                let distance =
                    Some(claimed + u64::from(above)).filter(|&distance| distance <= 240 && distance.is_multiple_of(16));
                let far = "its frame pointer must be a multiple of 16, and at most 240, above the stack pointer and each saved register";
                pointer = number(register)? | distance.ok_or(far)? as u8;
                codes.extend((claimed > 0).then(|| Code::allocation(offset, claimed as u32)).transpose()?);
                codes.push(Code::new(offset, UWOP_SET_FPREG, 0));
            }
            Step::Save { register, .. } => {
                let above_base = base.1 + claimed as i64 + saved.next().map_or(0, |saved| saved.offset);
                let code = Code::save(offset.max(base.0), register, above_base)?;
                // Windows undoes `UWOP_SET_FPREG` with the frame pointer as it is then, so that is restored after it.
                if frame.pointer.is_some_and(|(pointer, _)| pointer == register) {
                    codes.insert(0, code);
                } else {
                    saves.push(code);
                }
            }
            _ => {}
        }
    }
    codes.extend(saves);
    codes.sort_by_key(|code| code.head[0]);
    Ok((codes, pointer))
}

/// A prologue as `.xdata` has it.
pub struct Description(Vec<u8>);

impl Description {
    pub fn of(steps: &[(u32, Step)]) -> Result<Self, String> {
        const VERSION: u8 = 1;
        let length =
            u8::try_from(steps.last().map_or(0, |step| step.0)).map_err(|_| "its prologue is longer than 255 bytes")?;
        let (codes, pointer) = codes(steps)?;
        let slots = u8::try_from(codes.iter().map(|code| 1 + code.slots).sum::<usize>())
            .map_err(|_| "its prologue has too many steps")?;
        let mut bytes = vec![VERSION, length, slots, pointer];
        for code in codes.iter().rev() {
            bytes.bytes(&code.head).bytes(&code.operand.to_le_bytes()[..2 * code.slots]);
        }
        Ok(Self(bytes))
    }

    /// For an entry that is chained to this one and adds nothing. It must name the same frame pointer.
    pub fn continuation(&self) -> Self {
        Self(vec![self.0[0], 0, 0, self.0[3]])
    }

    pub fn is_empty(&self) -> bool {
        self.0[2] == 0
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    code: Range,
    /// An offset into `.xdata`.
    description: usize,
}

impl Entry {
    fn put(self, section: &mut NewSection) {
        for addend in [0, self.code.len() as i64] {
            section.refer(RelocationKind::ImageOffset32, Target::Program(self.code.start), addend);
        }
        section.refer(RelocationKind::ImageOffset32, Target::Section(0), self.description as i64);
    }
}

/// The two tables for some functions.
pub struct WindowsTables {
    index: NewSection,
    codes: NewSection,
}

impl WindowsTables {
    /// With `follows`, the linker keeps them only if it keeps the code there.
    pub fn new(follows: Option<Position>) -> Self {
        let section = |name| NewSection { follows, ..NewSection::new(name, SectionKind::Unwind, 4) };
        Self { index: section(".pdata"), codes: section(".xdata") }
    }

    /// Windows takes a jump out of an entry's code for a tail call, unless it leads to an entry with the same `primary`.
    pub fn add_entry(&mut self, code: Range, description: &Description, primary: Option<Entry>) -> Entry {
        let entry = Entry { code, description: self.codes.bytes.len() };
        entry.put(&mut self.index);
        self.codes.bytes.bytes(&description.0).align(4);
        if let Some(primary) = primary {
            self.codes.bytes[entry.description] |= UNW_FLAG_CHAININFO << 3;
            primary.put(&mut self.codes);
        }
        entry
    }

    /// Adds an entry that is chained to no other.
    pub fn add_primary(&mut self, code: Range, description: &Description, handler: Option<&Handler>) -> Entry {
        let entry = self.add_entry(code, description, None);
        if let Some(handler) = handler {
            self.codes.bytes[entry.description] |= (UNW_FLAG_EHANDLER | UNW_FLAG_UHANDLER) << 3;
            self.add_handler(handler);
        }
        entry
    }

    /// The handler's data is the offset of the real one, as Microsoft's C++ has it.
    fn add_handler(&mut self, handler: &Handler) {
        self.codes.refer(RelocationKind::ImageOffset32, Target::Program(handler.routine), 0);
        match handler.data {
            Some(data) => self.codes.refer(RelocationKind::ImageOffset32, Target::Program(data), 0),
            None => self.codes.bytes.u32(0),
        };
    }

    /// With a handler, the entries must have been encoded for one.
    pub fn add_arm64(&mut self, function: Position, entries: &[Arm64Entry], handler: Option<&Handler>) {
        for entry in entries {
            self.index.refer(RelocationKind::ImageOffset32, Target::Program(function), entry.offset as i64);
            match &entry.description {
                Encoded::Packed(word) => self.index.bytes.extend(word.to_le_bytes()),
                Encoded::Record(record) => {
                    self.index.refer(RelocationKind::ImageOffset32, Target::Section(0), self.codes.bytes.len() as i64);
                    self.codes.bytes.bytes(record);
                    handler.into_iter().for_each(|handler| self.add_handler(handler));
                }
            }
        }
    }

    /// `.xdata` and `.pdata`. A fixup to a section is one to the first.
    #[cfg(all(windows, target_pointer_width = "64"))]
    pub fn into_sections(self) -> [NewSection; 2] {
        [self.codes, self.index]
    }

    /// Sorts a `.pdata` whose fixups are filled in, as a linker does. Returns the size of an entry.
    pub fn sort_entries(index: &mut [u8], architecture: Architecture) -> usize {
        fn sort<const SIZE: usize>(index: &mut [u8]) -> usize {
            index.as_chunks_mut::<SIZE>().0.sort_unstable_by_key(|entry| u32_at(entry, 0));
            SIZE
        }
        if architecture == Architecture::Arm64 { sort::<8>(index) } else { sort::<12>(index) }
    }

    pub fn finish(mut self, sections: &mut Vec<NewSection>) {
        for Fixup { target, .. } in self.index.fixups.iter_mut().chain(&mut self.codes.fixups) {
            if let Target::Section(index) = target {
                *index = sections.len();
            }
        }
        sections.extend([self.codes, self.index].into_iter().filter(|section| !section.bytes.is_empty()));
    }
}
