//! Which arguments an x64 function of Windows stores in the home slots that its caller left for them.

use iced_x86::{FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::Code;
use crate::model::Range;

/// For each of the four slots, the registers that may hold its argument.
const ARGUMENTS: [[Register; 2]; 4] = [
    [Register::RCX, Register::ZMM0],
    [Register::RDX, Register::ZMM1],
    [Register::R8, Register::ZMM2],
    [Register::R9, Register::ZMM3],
];

/// Says for each slot whether its argument is stored there before the first branch or call.
pub fn filled_home_slots(code: &Code, function: Range) -> [bool; 4] {
    let mut is_filled = [false; 4];
    let mut factory = InstructionInfoFactory::new();
    let mut changed: Vec<Register> = Vec::new();
    // The registers that point into the frame, each with its offset from the frame's base.
    let mut pointers = vec![(Register::RSP, -8)];
    for instruction in code.instructions(function).take_while(|it| it.flow_control() == FlowControl::Next) {
        let offset_of = |register| pointers.iter().find(|pointer| pointer.0 == register).map(|pointer| pointer.1);
        let address = match instruction.memory_index() {
            Register::None => offset_of(instruction.memory_base()),
            _ => None,
        };
        let address = address.map(|base: i64| base.wrapping_add(instruction.memory_displacement64() as i64));
        let source = instruction.op1_register().full_register();
        let target = instruction.op0_register();
        let pointer = match instruction.mnemonic() {
            _ if instruction.op0_kind() == OpKind::Memory && instruction.op_count() == 2 => {
                let slot = ARGUMENTS.iter().position(|registers| registers.contains(&source));
                if let Some(slot) = slot.filter(|&slot| address == Some(8 * slot as i64)) {
                    is_filled[slot] = !changed.contains(&source);
                }
                None
            }
            Mnemonic::Push => offset_of(Register::RSP).map(|offset| (Register::RSP, offset - 8)),
            Mnemonic::Sub => {
                let size = instruction.try_immediate(1).ok();
                offset_of(target).zip(size).map(|(offset, size)| (target, offset.wrapping_sub(size as i64)))
            }
            Mnemonic::Mov => offset_of(instruction.op1_register()).map(|offset| (target, offset)),
            Mnemonic::Lea => address.map(|offset| (target, offset)),
            _ => None,
        };
        for used in factory.info(&instruction).used_registers() {
            let register = used.register().full_register();
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                pointers.retain(|pointer| pointer.0 != register);
                if !changed.contains(&register) {
                    changed.push(register);
                }
            }
        }
        pointers.extend(pointer.filter(|pointer| pointer.0.is_gpr64()));
    }
    is_filled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Position;
    use crate::target::Architecture;

    #[test]
    fn a_slot_that_saves_another_register_is_not_filled() {
        // mov r11, rsp; mov [r11+8], rbx; mov [r11+0x10], edx; push rdi; xor r8d, r8d; mov [rsp+0x20], r8; movsd [rsp+0x28], xmm3
        let bytes =
            b"\x4c\x8b\xdc\x49\x89\x5b\x08\x41\x89\x53\x10\x57\x45\x31\xc0\x4c\x89\x44\x24\x20\xf2\x0f\x11\x5c\x24\x28";
        let code =
            Code { architecture: Architecture::X64, sections: vec![(Position(0), bytes[..].into())], is_linked: true };
        let function = Range::new(Position(0), Position(bytes.len() as u64));
        assert_eq!(filled_home_slots(&code, function), [false, true, false, true]);
    }
}
