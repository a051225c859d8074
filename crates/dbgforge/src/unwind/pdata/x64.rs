//! x64's `UNWIND_INFO`. It describes only the prologue; as Windows does, we know an epilogue by its instructions.

use iced_x86::{Instruction, Mnemonic, OpKind};

use super::{Changes, Data, State};
use crate::model::{FrameBase, Position, Range, SavedRegister};
use crate::support::fields::Fields;
use crate::target::{Architecture, Register};
use crate::unwind::Code;
use crate::unwind::code::register_number;
use crate::unwind::windows::*;

const RSP: Register = Register(7);
const XMM0: u64 = 17;
/// As many as Windows follows.
const MAX_CHAIN: usize = 32;
/// A prologue saves 18 registers at most, and has few other instructions.
const MAX_OPERATIONS: usize = 64;
/// One for each register.
const MAX_POPS: usize = 16;

#[derive(Clone, Copy)]
enum Operation {
    Push(Register),
    Allocate(u32),
    /// The register, and how far above the stack pointer it points.
    SetFramePointer(Register, u32),
    /// The register, and how far above the base of the fixed allocation it lies.
    Save(Register, u32),
}

/// The operations in the prologue's order, each with the offset of its instruction's end. Those of the entries that
/// this one is chained to come first, at offset zero.
fn operations(mut rva: u32, data: &Data) -> Option<Vec<(u8, Operation)>> {
    /// Marks the RVA of another `RUNTIME_FUNCTION`.
    const RUNTIME_FUNCTION_INDIRECT: u32 = 1;
    let mut all = Vec::new();
    for link in 0..MAX_CHAIN {
        let mut fields = Fields(data.at(rva & !RUNTIME_FUNCTION_INDIRECT)?);
        if rva & RUNTIME_FUNCTION_INDIRECT != 0 {
            rva = fields.skip(8)?.u32()?;
            continue;
        }
        let [version_and_flags, _prologue_size, count, frame] = fields.array()?;
        if !matches!(version_and_flags & 7, 1 | 2) {
            return None;
        }
        let mut codes = Fields(fields.bytes(2 * usize::from(count))?);
        while let Some([offset, code]) = codes.array() {
            let info = code >> 4;
            let general = Register(GENERAL_REGISTERS[usize::from(info)].into());
            let vector = Register(XMM0 + u64::from(info));
            let operation = match code & 15 {
                UWOP_PUSH_NONVOL => Operation::Push(general),
                UWOP_ALLOC_LARGE if info == 0 => Operation::Allocate(8 * u32::from(codes.u16()?)),
                UWOP_ALLOC_LARGE => Operation::Allocate(codes.u32()?),
                UWOP_ALLOC_SMALL => Operation::Allocate(8 * u32::from(info) + 8),
                UWOP_SET_FPREG => {
                    let register = Register(GENERAL_REGISTERS[usize::from(frame & 15)].into());
                    Operation::SetFramePointer(register, (frame & 0xf0).into())
                }
                UWOP_SAVE_NONVOL => Operation::Save(general, 8 * u32::from(codes.u16()?)),
                UWOP_SAVE_NONVOL_FAR => Operation::Save(general, codes.u32()?),
                UWOP_SAVE_XMM128 => Operation::Save(vector, 16 * u32::from(codes.u16()?)),
                UWOP_SAVE_XMM128_FAR => Operation::Save(vector, codes.u32()?),
                UWOP_EPILOG if version_and_flags & 7 == 2 => continue,
                // `UWOP_PUSH_MACHFRAME` is for an interrupt, whose frame no call made.
                _ => return None,
            };
            if all.len() == MAX_OPERATIONS {
                return None;
            }
            all.push((if link == 0 { offset } else { 0 }, operation));
        }
        if version_and_flags >> 3 & UNW_FLAG_CHAININFO == 0 {
            all.reverse();
            return Some(all);
        }
        rva = fields.skip(2 * usize::from(count % 2) + 8)?.u32()?;
    }
    None
}

/// The state once `done` have run. Saves count from `fixed_depth` below the frame's base.
fn state_after(done: &[(u8, Operation)], fixed_depth: i64) -> State {
    let mut depth = 8;
    let mut pointer = None;
    let mut saved = Vec::new();
    let mut save = |register, offset| {
        // LLVM pushes a scratch register to allocate eight bytes.
        if Architecture::X64.survives_calls(register) && saved.iter().all(|it: &SavedRegister| it.register != register)
        {
            saved.push(SavedRegister { register, relative_to: None, offset });
        }
    };
    for &(_, operation) in done {
        match operation {
            Operation::Push(register) => {
                depth += 8;
                save(register, -depth);
            }
            Operation::Allocate(size) => depth += i64::from(size),
            Operation::SetFramePointer(register, above) => {
                pointer = Some(FrameBase::Offset(register, depth - i64::from(above)))
            }
            Operation::Save(register, above) => save(register, i64::from(above) - fixed_depth),
        }
    }
    State { base: pointer.unwrap_or(FrameBase::Offset(RSP, depth)), saved }
}

/// That of the stack pointer when the frame pointer is set, or else at the end of the prologue.
fn fixed_depth(operations: &[(u8, Operation)]) -> i64 {
    let before_pointer = operations.iter().take_while(|it| !matches!(it.1, Operation::SetFramePointer(..)));
    let size = |&(_, operation): &(u8, Operation)| match operation {
        Operation::Push(_) => 8,
        Operation::Allocate(size) => i64::from(size),
        _ => 0,
    };
    8 + before_pointer.map(size).sum::<i64>()
}

pub fn changes(extent: Range, rva: u32, data: &Data, code: &Code) -> Option<Changes> {
    let operations = operations(rva, data)?;
    let depth = fixed_depth(&operations);
    let mut changes = vec![(extent.start, Some(state_after(&[], depth)))];
    for (count, &(offset, _)) in (1..).zip(&operations) {
        // Chains make the list long, and only the last state at an offset holds.
        if operations.get(count).is_none_or(|next| next.0 != offset) {
            changes.push((extent.start.plus(offset.into()), Some(state_after(&operations[..count], depth))));
        }
    }
    // Without its instructions, the epilogues would get the body's rule.
    if !code.holds(Position(extent.end.0 - 1)) {
        return None;
    }
    changes.extend(epilogues(extent, &changes, code));
    Some(changes)
}

fn sets_stack_pointer(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Leave => true,
        Mnemonic::Add | Mnemonic::Lea | Mnemonic::Mov => instruction.op0_register() == iced_x86::Register::RSP,
        // GCC subtracts -128, which takes one byte.
        Mnemonic::Sub if instruction.op1_kind() == OpKind::Immediate8to64 => {
            instruction.op0_register() == iced_x86::Register::RSP && instruction.immediate8to64() < 0
        }
        _ => false,
    }
}

/// An epilogue may set the stack pointer, then pops registers, and ends in a return or a tail call. Microsoft's
/// compiler also puts one before the end of the prologue, or its last instructions into the next entry.
fn epilogues(extent: Range, prologue: &Changes, code: &Code) -> Changes {
    let state_at = |position| prologue.iter().rev().find(|change| change.0 <= position).and_then(|it| it.1.clone());
    let overhang = code.from(extent.end).map_or(0, |rest| rest.len().min(4 * MAX_POPS));
    let mut changes = Changes::new();
    let mut pops: Vec<Register> = Vec::new();
    // The instructions since the first pop, each with the number of pops before it.
    let mut steps: Vec<(Position, usize)> = Vec::new();
    let mut previous = Instruction::default();
    for instruction in code.instructions(Range::new(extent.start, extent.end.plus(overhang as u64))) {
        let position = Position(instruction.ip());
        if position >= extent.end && steps.is_empty() {
            break;
        }
        let may_be_in_epilogue = [Mnemonic::Vzeroupper, Mnemonic::Pop, Mnemonic::Ret, Mnemonic::Jmp];
        if steps.is_empty() && !may_be_in_epilogue.contains(&instruction.mnemonic()) {
            previous = instruction;
            continue;
        }
        steps.push((position, pops.len()));
        let leaves_function = match instruction.mnemonic() {
            // LLVM clears the vectors' upper halves last.
            Mnemonic::Vzeroupper => continue,
            // It also loads a small number with a push and a pop.
            Mnemonic::Pop if previous.mnemonic() == Mnemonic::Push && previous.op0_kind() != OpKind::Register => false,
            Mnemonic::Pop if instruction.op0_kind() == OpKind::Register => {
                pops.extend(register_number(Architecture::X64, instruction.op0_register()));
                continue;
            }
            Mnemonic::Ret => true,
            Mnemonic::Jmp if stays_inside(&instruction, extent, code) => false,
            Mnemonic::Jmp if !pops.is_empty() || previous.mnemonic() == Mnemonic::Leave => true,
            // With a frame pointer, the body may move the stack pointer and then jump to a cold part.
            Mnemonic::Jmp => {
                sets_stack_pointer(&previous)
                    && state_at(position).is_some_and(|state| matches!(state.base, FrameBase::Offset(RSP, _)))
            }
            _ => false,
        };
        if leaves_function && pops.len() <= MAX_POPS {
            changes.extend(steps.iter().map(|&(start, done)| (start, Some(state_before_pops(&pops[done..])))));
            let next = Position(instruction.next_ip());
            changes.push((next, state_at(next)));
        }
        pops.clear();
        steps.clear();
        previous = instruction;
    }
    changes
}

/// In an object, a jump to another function leads to the next instruction until it is relocated.
fn stays_inside(jump: &Instruction, extent: Range, code: &Code) -> bool {
    let target = Position(jump.near_branch_target());
    let is_resolved = code.is_linked || target.0 != jump.next_ip();
    jump.is_jmp_short_or_near() && is_resolved && extent.contains(target) && target != extent.start
}

fn state_before_pops(pops: &[Register]) -> State {
    let slots = pops.iter().rev().zip(2i64..);
    let saved = slots.map(|(&register, slot)| SavedRegister { register, relative_to: None, offset: -8 * slot });
    State {
        base: FrameBase::Offset(RSP, 8 * (1 + pops.len() as i64)),
        saved: saved.filter(|saved| Architecture::X64.survives_calls(saved.register)).collect(),
    }
}
