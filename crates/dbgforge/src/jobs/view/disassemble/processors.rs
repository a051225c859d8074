//! x86, x64 and ARM64. In an object, an operand that may wait for its relocation gives no link.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, IntelFormatter, OpKind};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::Instruction;
use crate::jobs::input::DebugInfo;
use crate::model::Position;

pub fn x86(info: &DebugInfo, start: Position, bytes: &[u8]) -> Vec<Instruction> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    let origin = info.origin();
    let bits = 8 * u32::from(info.program.layout.architecture.pointer_size());
    let describe = |decoded: iced_x86::Instruction| {
        use FlowControl::*;
        let mut text = String::new();
        formatter.format(&decoded, &mut text);
        let falls_through =
            !matches!(decoded.flow_control(), UnconditionalBranch | IndirectBranch | Return | Exception);
        let mut instruction = Instruction::new(Position(decoded.ip().wrapping_add(origin)), text, falls_through);
        let target = Position(decoded.near_branch_target().wrapping_add(origin));
        let is_jump = decoded.flow_control() != Call;
        // A relocation's addend is zero, or -4 in ELF for x86, or in COFF any offset into the target's section.
        let is_final = info.program.code.is_linked
            || (!(decoded.ip() + 1..=decoded.next_ip()).contains(&decoded.near_branch_target())
                && (info.program.symbols.binary_search_by_key(&target, |symbol| symbol.position).is_ok()
                    || (is_jump && (start..start.plus(bytes.len() as u64)).contains(&target))));
        if matches!(decoded.op0_kind(), OpKind::NearBranch32 | OpKind::NearBranch64) && is_final {
            instruction.text.truncate(instruction.text.rfind(' ').map_or(0, |space| space + 1));
            instruction.append_target(target, is_jump, info);
        }
        instruction
    };
    Decoder::with_ip(bits, bytes, start.0.wrapping_sub(origin), DecoderOptions::NONE)
        .into_iter()
        .map(describe)
        .collect()
}

pub fn arm64(info: &DebugInfo, start: Position, bytes: &[u8]) -> Vec<Instruction> {
    let decoder = InstDecoder::default();
    let describe = |(position, word): (Position, &[u8])| {
        use Opcode::*;
        let Ok(decoded) = decoder.decode(&mut U8Reader::new(word)) else {
            return Instruction::new(position, "(unknown)".to_owned(), true);
        };
        let falls_through = !matches!(decoded.opcode, B | BR | RET | RETAA | RETAB | BRK | UDF);
        let mut instruction = Instruction::new(position, decoded.to_string(), falls_through);
        let distance = decoded.operands.iter().find_map(|operand| match *operand {
            Operand::PCOffset(distance) => Some(distance),
            _ => None,
        });
        if matches!(decoded.opcode, B | BL | Bcc(_) | CBZ | CBNZ | TBZ | TBNZ)
            && let Some(distance) = distance.filter(|&distance| distance != 0 || info.program.code.is_linked)
            && let Some(operand) = instruction.text.rfind('$')
        {
            instruction.text.truncate(operand);
            instruction.append_target(Position(position.0.wrapping_add_signed(distance)), decoded.opcode != BL, info);
        }
        instruction
    };
    (start.0..).step_by(4).map(Position).zip(bytes.chunks(4)).map(describe).collect()
}
