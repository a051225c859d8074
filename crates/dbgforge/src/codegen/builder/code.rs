//! What the builder is told of machine code: its bytes, its frames and its handlers.

use std::ops::Range as Offsets;

use bytes::Bytes;
use smallvec::SmallVec;

use super::{Builder, Mode};
use crate::codegen::Location;
use crate::container::RelocationKind;
use crate::model::{self, *};
use crate::target::Register;
use crate::unwind::{CodeRelocation, set_steps};

impl Builder {
    /// How the function builds its frame and takes it down: each step with the offset of its instruction's end.
    /// The unwind tables follow from them. For a function that has no frame, give an empty list.
    ///
    /// A further part starts with the whole frame, unless there is a [`Step::Release`] at its first offset.
    #[inline]
    pub fn steps(&mut self, steps: &[(u32, Step)]) {
        let architecture = self.layout.architecture;
        self.change(Mode::Lines, "steps", |open| {
            if open.function.steps.is_none() && !open.function.frame.is_empty() {
                return Err(BOTH.to_owned());
            }
            let place = |&(offset, step): &(u32, Step)| match step {
                Step::Release { .. } => (open.start_at(offset), step),
                _ => (open.end_at(offset), step),
            };
            let steps = steps.iter().map(place).collect();
            let starts: SmallVec<[_; 2]> = open.parts.iter().map(|part| part.1.start).collect();
            set_steps(&mut open.function, steps, &starts, architecture)
        });
    }

    /// For a function without steps, says where its frame is over some code: at the address of `base`, which is
    /// [`Location::memory`], or [behind a pointer](Location::behind_pointer) there. `saved` has the caller's registers.
    /// This locates variables, and makes no unwind tables.
    pub fn frame_rule(&mut self, range: Offsets<u32>, base: Location, saved: &[(Register, Location)]) {
        let architecture = self.layout.architecture;
        self.change(Mode::Lines, "frame_rule", |open| {
            let base = match base.0? {
                _ if open.function.steps.is_some() => return Err(BOTH.to_owned()),
                model::Location::Memory(Address::Register(it, offset)) if architecture.is_general(it) => {
                    FrameBase::Offset(it, offset)
                }
                model::Location::Indirect(Address::Register(it, offset), 0) if architecture.is_general(it) => {
                    FrameBase::Stored(it, offset)
                }
                _ => return Err("the frame's base does not count from a register".to_owned()),
            };
            let slot = |&(register, ref location): &(Register, Location)| match location.0 {
                Ok(model::Location::Memory(Address::Frame(offset))) => {
                    Ok(SavedRegister { register, relative_to: None, offset })
                }
                Ok(model::Location::Memory(Address::Register(base, offset))) => {
                    Ok(SavedRegister { register, relative_to: Some(base), offset })
                }
                _ => Err(format!("{} is not saved on the stack", architecture.register_name(register))),
            };
            let saved: Vec<_> = saved.iter().map(slot).collect::<Result<_, _>>()?;
            let rules: Vec<_> =
                open.code(&range)?.map(|range| FrameRule { range, base, saved: saved.clone() }).collect();
            open.function.frame.extend(rules);
            Ok(())
        });
    }

    /// Names what the system calls when an exception passes through the function: Windows' language-specific handler, or
    /// a personality routine. `data` is a symbol too. The function needs steps.
    pub fn handler(&mut self, routine: &str, data: Option<&str>) {
        if self.mode != Mode::Off {
            let handler = Handler { routine: self.symbol(routine), data: data.map(|data| self.symbol(data)) };
            self.change(Mode::Lines, "handler", |open| Ok(open.function.handler.replace(Box::new(handler))));
        }
    }

    /// The bytes of all the function's parts. The writers hold the steps against them, and find the calls in them, since
    /// debuggers would show a caller's variable from a register that a call has overwritten.
    /// [`Model::attach`](super::Model::attach) takes them from the object.
    #[inline]
    pub fn machine_code(&mut self, code: &[u8]) {
        let parts = self.change(Mode::Lines, "machine_code", |open| match code.len() == open.size as usize {
            true => Ok(open.parts.clone()),
            false => Err(format!("it has {} bytes, and its machine code {}", open.size, code.len())),
        });
        for (offset, part) in parts.into_iter().flatten() {
            self.code
                .pieces
                .push((part.start, Bytes::copy_from_slice(&code[offset as usize..][..part.len() as usize])));
        }
    }

    /// For [an image](super::Model::image): bytes from a symbol on that are no function's, such as constants or a stub.
    /// They can be read and run.
    pub fn bytes_at(&mut self, symbol: &str, offset: u32, bytes: &[u8]) {
        if self.mode != Mode::Off && !bytes.is_empty() {
            let start = self.symbol(symbol).plus(offset.into());
            self.code.pieces.push((start, Bytes::copy_from_slice(bytes)));
        }
    }

    /// For an image: the field at an offset from `symbol` is to hold the address of `target` plus `addend`. With
    /// [`RelocationKind::Relative32`] that counts from the field's start, so a call of x86 or x64 has the addend -4.
    pub fn relocation(&mut self, symbol: &str, offset: u32, kind: RelocationKind, target: &str, addend: i64) {
        match kind {
            _ if self.mode == Mode::Off => {}
            RelocationKind::Address32 | RelocationKind::Address64 | RelocationKind::Relative32 => {
                let at = self.symbol(symbol).plus(offset.into());
                let target = self.symbol(target);
                self.code.relocations.push(CodeRelocation { at, kind, target, addend });
            }
            _ => self.fault(format_args!("the relocation at {symbol}+{offset} is of a kind that code cannot have")),
        }
    }

    /// Says that a symbol starts a COMDAT of COFF, so that what describes it gets [sections of its own](super::super::Section::comdat).
    /// [`Model::attach`](super::Model::attach) sees this in the object.
    pub fn comdat(&mut self, symbol: &str) {
        if self.mode != Mode::Off {
            let position = self.symbol(symbol);
            self.comdats.push(position);
        }
    }
}

const BOTH: &str = "it has both steps and frame rules";
