//! Cranelift puts cold blocks at a function's end. This moves them to a symbol of their own.

use std::ops::Range;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::{CompiledCode, ir};
use cranelift_module::{FuncId, Linkage, Module, ModuleError, ModuleReloc};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};

use crate::lower::Function;

pub struct Part {
    pub id: FuncId,
    /// In the function as Cranelift made it.
    pub code: Range<u32>,
    pub bytes: Vec<u8>,
    pub relocations: Vec<ModuleReloc>,
}

impl Part {
    pub fn define(&self, module: &mut dyn Module) -> Result<(), Box<ModuleError>> {
        Ok(module.define_function_bytes(self.id, 16, &self.bytes, &self.relocations)?)
    }
}

/// The part with the entry, and any cold one.
pub fn split(
    function: &Function,
    id: FuncId,
    ir: &ir::Function,
    code: &CompiledCode,
    module: &mut dyn Module,
) -> Result<Vec<Part>, Box<ModuleError>> {
    let size = code.code_buffer().len() as u32;
    let mut relocations: Vec<_> =
        code.buffer.relocs().iter().map(|relocation| ModuleReloc::from_mach_reloc(relocation, ir, id)).collect();
    let mut bytes = code.code_buffer().to_vec();
    let Some(cut) = cold_start(function, code) else { return Ok(vec![Part { id, code: 0..size, bytes, relocations }]) };
    let cold = module.declare_function(&format!("{}.cold", function.name.text), Linkage::Local, &ir.signature)?;

    // A jump to the other part has 32 bits, which end it.
    for jump in instructions(code).filter(|it| it.is_jmp_near() || it.is_jcc_near()) {
        let target = jump.near_branch_target() as u32;
        let offset = jump.next_ip() as u32 - 4;
        if (offset < cut) != (target < cut) {
            let (part, start) = if target < cut { (id, 0) } else { (cold, cut) };
            let addend = i64::from(target - start) - 4;
            relocations.push(ModuleReloc { offset, kind: Reloc::X86CallPCRel4, name: part.into(), addend });
            bytes[offset as usize..][..4].fill(0);
        }
    }
    let part = |(id, code): (FuncId, Range<u32>)| {
        let own = relocations.iter().filter(|it| code.contains(&it.offset));
        let relocations = own.map(|it| ModuleReloc { offset: it.offset - code.start, ..it.clone() }).collect();
        Part { id, bytes: bytes[code.start as usize..code.end as usize].to_vec(), code, relocations }
    };
    Ok([(id, 0..cut), (cold, cut..size)].map(part).into())
}

fn instructions(code: &CompiledCode) -> impl Iterator<Item = Instruction> {
    Decoder::new(64, code.code_buffer(), DecoderOptions::NONE).into_iter()
}

/// The last offset before the cold code that no instruction runs into.
fn cold_start(function: &Function, code: &CompiledCode) -> Option<u32> {
    let is_cold = |index: u32| function.places.get(index as usize).is_some_and(|place| place.is_cold);
    let first = code.buffer.get_srclocs_sorted().iter().find(|it| is_cold(it.loc.bits()))?.start;
    let ends_path = |it: &Instruction| it.is_jmp_near() || it.flow_control() == FlowControl::Return;
    let ends = instructions(code).filter(ends_path).map(|it| it.next_ip() as u32);
    let cut = ends.take_while(|&end| end <= first).last()?;
    // Constants lie behind the code, and would be out of the first part's reach.
    let has_relocation =
        |it: &Instruction| code.buffer.relocs().iter().any(|own| (it.ip()..it.next_ip()).contains(&own.offset.into()));
    let loads_constant = instructions(code).any(|it| it.is_ip_rel_memory_operand() && !has_relocation(&it));
    (!loads_constant).then_some(cut)
}
