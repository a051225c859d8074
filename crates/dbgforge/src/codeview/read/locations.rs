//! The def-range records that say where a local is.

use super::Context;
use super::faults::Faults;
use super::frame_program::VirtualFrame;
use crate::codeview::constants::*;
use crate::codeview::record::{MAX_RANGE_LENGTH, Record};
use crate::codeview::registers::{self, VIRTUAL_FRAME};
use crate::model::*;
use crate::support::fields::Fields;
use crate::target::{Architecture, Register};
use crate::{Omission, Rule};

const CV_REG_ST0: u16 = 128;
const CV_REG_ST7: u16 = 135;

/// What one record says.
pub struct DefRange {
    /// In x86's virtual frame, [`Address::Frame`] counts from that until it is resolved.
    pub location: Location,
    /// Of a register.
    pub width: Option<u64>,
    /// The offset of the part of the value that it is about.
    pub piece: Option<u32>,
    /// [`Range::ALL`] for the whole scope.
    pub ranges: Vec<Range>,
    /// `CV_RANGEATTR.maybe`: on some path, the register holds something else.
    pub is_uncertain: bool,
}

impl DefRange {
    pub fn throughout(location: Location) -> Self {
        Self { location, width: None, piece: None, ranges: vec![Range::ALL], is_uncertain: false }
    }
}

/// What a local's records are read against.
pub struct Locator<'a> {
    pub context: &'a Context,
    /// x86's, over the procedure's code.
    pub virtual_frames: &'a [(Range, VirtualFrame)],
    /// Of its frame record.
    pub frame_flags: Option<u32>,
    pub is_from_msvc: bool,
    pub is_from_llvm: bool,
    pub variable: &'a Variable,
}

pub fn is_def_range(kind: u16) -> bool {
    matches!(kind, S_DEFRANGE..=S_DEFRANGE_REGISTER_REL | S_DEFRANGE_REGISTER_REL_INDIR)
        || matches!(kind, S_DEFRANGE_CONSTVAL_ON_ENTRY | S_DEFRANGE_GLOBALSYM_ON_ENTRY)
}

impl Locator<'_> {
    /// `None` if the record is cut short.
    pub fn read(&self, record: Record, faults: &mut Faults) -> Option<Result<DefRange, Omission>> {
        let kind = record.kind();
        let mut fields = record.fields();
        let mut is_uncertain = false;
        let (piece, found) = match kind {
            S_DEFRANGE_REGISTER | S_DEFRANGE_SUBFIELD_REGISTER => {
                let register = fields.u16()?;
                is_uncertain = fields.u16()? & 1 != 0;
                let piece = if kind == S_DEFRANGE_REGISTER { None } else { Some(fields.u32()? & 0xfff) };
                (piece, self.register(register, piece, faults))
            }
            S_DEFRANGE_FRAMEPOINTER_REL | S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE => {
                (None, self.in_frame(fields.i32()?, faults).map(|address| (Location::Memory(address), None)))
            }
            S_DEFRANGE_REGISTER_REL | S_DEFRANGE_REGISTER_REL_INDIR => {
                let register = fields.u16()?;
                let flags = fields.u16()?;
                let offset = fields.i32()?;
                if (self.context.layout.architecture, register, flags)
                    == (Architecture::X64, registers::CV_AMD64_RIP, 0)
                {
                    return Some(self.behind_instruction_pointer(offset, self.ranges(fields, faults)?));
                }
                let behind = if kind == S_DEFRANGE_REGISTER_REL { None } else { Some(fields.i32()?.into()) };
                let locate = |address| behind.map_or(Location::Memory(address), |at| Location::Indirect(address, at));
                (
                    (flags & 1 != 0).then_some(u32::from(flags >> 4)),
                    self.address(register, offset).map(|at| (locate(at), None)),
                )
            }
            // Nothing says for how long a value from the entry holds.
            S_DEFRANGE_CONSTVAL_ON_ENTRY | S_DEFRANGE_GLOBALSYM_ON_ENTRY => return Some(Err(Omission::EntryValue)),
            _ => return Some(Err(Omission::ComputedLocation)),
        };
        let ranges = match kind {
            S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE => vec![Range::ALL],
            _ => self.ranges(fields, faults)?,
        };
        Some(found.map(|(location, width)| DefRange { location, width, piece, ranges, is_uncertain }))
    }

    /// We name a static so, for one address at a time.
    fn behind_instruction_pointer(&self, offset: i32, ranges: Vec<Range>) -> Result<DefRange, Omission> {
        match ranges[..] {
            [only] if only.len() == 1 => {
                let location =
                    Location::Memory(Address::Static(Position(only.start.0.wrapping_add_signed(offset.into()))));
                Ok(DefRange { ranges, ..DefRange::throughout(location) })
            }
            _ => Err(Omission::UnknownRegister),
        }
    }

    /// Adds a location over some code. Only frame data says what the virtual frame pointer is.
    pub fn resolve(&self, range: Range, location: &Location, out: &mut Vec<(Range, Location)>) {
        let (offset, behind) = match *location {
            Location::Memory(Address::Frame(offset)) => (offset, None),
            Location::Indirect(Address::Frame(offset), behind) => (offset, Some(behind)),
            _ => return out.push((range, location.clone())),
        };
        let at = |address| behind.map_or(Location::Memory(address), |behind| Location::Indirect(address, behind));
        let with = |number, operator| [Operation::Number(number), Operation::Apply(operator)];
        let locate = |virtual_frame| match virtual_frame {
            VirtualFrame::Frame(start) => at(Address::Frame(start + offset)),
            VirtualFrame::Register(register, start) => at(Address::Register(register, start + offset)),
            VirtualFrame::Aligned(start, alignment) => {
                let mut operations = vec![Operation::Frame];
                operations.extend(with(start, Operator::Add));
                operations.extend(with(-alignment, Operator::And));
                operations.extend(with(offset, Operator::Add));
                if let Some(behind) = behind {
                    operations.push(Operation::Load(4));
                    operations.extend(with(behind, Operator::Add));
                }
                Location::Computed(Box::new(Expression { operations, is_value: false }))
            }
        };
        out.extend(clipped(self.virtual_frames, range).map(|(range, &virtual_frame)| (range, locate(virtual_frame))));
    }

    fn ranges(&self, mut fields: Fields, faults: &mut Faults) -> Option<Vec<Range>> {
        let start = self.context.position(&mut fields)?;
        let length = u64::from(fields.u16()?);
        if length > MAX_RANGE_LENGTH && !self.is_from_msvc {
            let name = &self.variable.name;
            faults.at_symbol(
                Rule::RangeLength,
                format_args!("a range of {name} has {length:#x} bytes, more than 0xf000"),
            );
        }
        let Some(start) = start else { return Some(Vec::new()) };
        let gap =
            |(at, length): (u16, u16)| Range::new(start.plus(at.into()), start.plus(at.into()).plus(length.into()));
        let gaps: RangeSet = std::iter::from_fn(|| fields.u16().zip(fields.u16())).map(gap).collect();
        Some(gaps.gaps(Range::new(start, start.plus(length))).collect())
    }

    /// The location, and the register's width.
    pub fn register(
        &self,
        number: u16,
        piece: Option<u32>,
        faults: &mut Faults,
    ) -> Result<(Location, Option<u64>), Omission> {
        let architecture = self.context.layout.architecture;
        let (register, width) = registers::decode(architecture, number).ok_or(Omission::UnknownRegister)?;
        // LLVM keeps a range open while the x87's stack moves under it.
        if self.is_from_llvm && (CV_REG_ST0..=CV_REG_ST7).contains(&number) {
            return Err(Omission::UncertainLocation);
        }
        let size = self.context.types.table.size(self.variable.ty).unwrap_or(0);
        // A value that is too wide for the whole register breaks a rule of the model.
        if piece.is_none() && width < size && size <= architecture.pointer_size().into() && !self.is_from_msvc {
            let name = &self.variable.name;
            let number = register;
            let register = architecture.register_name(register);
            // Writing the low half of a register clears the rest, and LLVM relies on that.
            let rule =
                if width == 4 && architecture.is_general(number) { Rule::HalfRegister } else { Rule::NarrowRegister };
            faults.at_symbol(rule, format_args!("{name} has {size} bytes, and is in {width} of {register}"));
        }
        Ok((Location::Register(register), Some(width)))
    }

    pub fn address(&self, register: u16, offset: i32) -> Result<Address, Omission> {
        let architecture = self.context.layout.architecture;
        if (architecture, register) == (Architecture::X86, VIRTUAL_FRAME) {
            return Ok(Address::Frame(offset.into()));
        }
        let (register, _) = registers::decode(architecture, register).ok_or(Omission::UnknownRegister)?;
        Ok(Address::Register(register, offset.into()))
    }

    fn in_frame(&self, offset: i32, faults: &mut Faults) -> Result<Address, Omission> {
        let shift = if self.variable.is_parameter { 16 } else { 14 };
        let architecture = self.context.layout.architecture;
        let register = match (architecture, self.frame_flags.unwrap_or(0) >> shift & 3) {
            // For ARM64, and before 2012, Microsoft's compiler names no base.
            (_, 0) if self.is_from_msvc => return Err(Omission::UnknownFrame),
            (_, 0) => {
                let name = &self.variable.name;
                faults.at_symbol(
                    Rule::FrameBase,
                    format_args!("{name} is in the frame, and the procedure names no base"),
                );
                return Err(Omission::UnknownFrame);
            }
            (Architecture::X86, 1) => return self.address(VIRTUAL_FRAME, offset),
            (Architecture::X64 | Architecture::Arm64, 1) => architecture.stack_pointer().0,
            (Architecture::X86, choice) => [5, 3][choice as usize - 2],
            (Architecture::X64, choice) => [6, 13][choice as usize - 2],
            (Architecture::Arm64, choice) => [29, 19][choice as usize - 2],
            _ => return Err(Omission::UnknownFrame),
        };
        Ok(Address::Register(Register(register), offset.into()))
    }
}
