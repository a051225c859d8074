//! Tells dbgforge what Cranelift made of each function. Nothing here depends on the format.

use std::ops::Range;

use cranelift_codegen::ir::{Type, ValueLabel};
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_codegen::{CompiledCode, LabelValueLoc, Reg};
use dbgforge::codegen::*;
use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, OpAccess, UsedRegister};
use regalloc2::RegClass;

use crate::lower::{Function, Home, Place};
use crate::tokens::Token;

const X64: Architecture = Architecture::X64;
const RBP: Register = Register(6);

pub struct Describer {
    builder: Builder,
    file: FileId,
}

impl Describer {
    pub fn new(source: &str, directory: &str, platform: Platform) -> Self {
        let mut builder = Builder::new(X64, platform, Mode::Full);
        builder.unit(source, directory, "toy", Language::Other);
        Self { file: builder.file(source, None), builder }
    }

    pub fn finish(self) -> dbgforge::Result<Model> {
        self.builder.finish()
    }

    pub fn function(&mut self, function: &Function, code: &CompiledCode, isa: &dyn TargetIsa) {
        let parameters: Vec<_> = function.variables[..function.parameters].iter().map(|it| self.ty(it.ty)).collect();
        let result = self.ty(function.result);
        let signature = self.builder.signature(result, &parameters);
        let subprogram = self.builder.subprogram(function.name.text, signature, self.line(function.name));
        self.builder.begin_function(subprogram, function.name.text, 0..code.code_buffer().len() as u32);
        self.builder.machine_code(code.code_buffer());

        let located = code.buffer.get_srclocs_sorted().iter();
        let places: Vec<_> =
            located.filter_map(|it| Some((it.start..it.end, function.places.get(it.loc.bits() as usize)?))).collect();
        self.builder.line(0, self.line(function.name));
        for (range, place) in &places {
            self.builder.line(range.start, self.line(place.token));
        }

        let body = places.first().map_or(0, |(range, _)| range.start);
        let origin =
            if function.convention == CallConv::WindowsFastcall { Platform::Windows } else { Platform::SystemV };
        self.builder.prologue_end(body);
        self.builder.convention(&Convention::native(X64, origin), body);
        self.builder.steps(&steps(function, code, &places, isa));
        self.variables(function, code, &places, isa);
        self.builder.end_function();
    }

    fn ty(&mut self, ty: Type) -> TypeId {
        self.builder.primitive(
            &ty.to_string(),
            if ty.is_float() { Encoding::Float } else { Encoding::Signed },
            ty.bytes(),
        )
    }

    fn line(&self, Token { line, column, .. }: Token) -> SourceLine {
        SourceLine { file: self.file, line, column }
    }

    /// Each `let` and `var` starts a block behind its declaration, so that none is shown before it has a value.
    fn variables(
        &mut self,
        function: &Function,
        code: &CompiledCode,
        places: &[(Range<u32>, &Place)],
        isa: &dyn TargetIsa,
    ) {
        let mut ranges = vec![Vec::new(); function.variables.len()];
        for (range, place) in places {
            let in_scope = std::iter::successors(place.innermost, |&index| function.variables[index].outer);
            in_scope.for_each(|index| ranges[index].push(range.clone()));
        }
        let mut open = Vec::new();
        for (index, variable) in function.variables.iter().enumerate() {
            let ty = self.ty(variable.ty);
            let id = if index < function.parameters {
                self.builder.parameter(variable.name, ty)
            } else {
                while open.pop_if(|last| Some(*last) != variable.outer).is_some() {
                    self.builder.end_scope();
                }
                open.push(index);
                self.builder.begin_block(&ranges[index]);
                self.builder.local(variable.name, ty)
            };
            if let (Home::Slot(slot), Some(frame)) = (variable.home, code.buffer.frame_layout()) {
                let offset = i64::from(frame.stackslots[slot].offset) - i64::from(frame.frame_to_fp_offset);
                // The return address and the caller's frame pointer lie above.
                self.builder.locate_throughout(id, Location::frame(offset - 16));
            }
            for stay in code.value_labels_ranges.get(&ValueLabel::from_u32(index as u32)).into_iter().flatten() {
                let range = stay.start..stay.end;
                match stay.loc {
                    LabelValueLoc::Reg(held_in) => self.builder.locate(
                        id,
                        until_written(code, range, held_in),
                        Location::register(register(held_in, isa)),
                    ),
                    LabelValueLoc::CFAOffset(offset) => self.builder.locate(id, range, Location::frame(offset)),
                }
            }
        }
        open.iter().for_each(|_| self.builder.end_scope());
    }
}

/// Cranelift's ranges go on over the moves that follow a value's last use, which may take its register.
fn until_written(code: &CompiledCode, range: Range<u32>, register: Reg) -> Range<u32> {
    let number = register.to_real_reg().map(|real| usize::from(real.hw_enc()));
    let overwrites = |used: &UsedRegister| {
        let full = used.register().full_register();
        let is_same = Some(full.number()) == number
            && if register.class() == RegClass::Int { full.is_gpr() } else { full.is_zmm() };
        is_same && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
    };
    let bytes = &code.code_buffer()[range.start as usize..range.end as usize];
    let mut factory = InstructionInfoFactory::new();
    let mut instructions = Decoder::with_ip(64, bytes, range.start.into(), DecoderOptions::NONE).into_iter();
    let first = instructions.find(|instruction| factory.info(instruction).used_registers().iter().any(overwrites));
    range.start..first.map_or(range.end, |instruction| instruction.next_ip() as u32)
}

fn register(register: Reg, isa: &dyn TargetIsa) -> Register {
    Register(isa.map_regalloc_reg_to_dwarf(register).expect("x64 numbers all its registers").into())
}

fn steps(
    function: &Function,
    code: &CompiledCode,
    places: &[(Range<u32>, &Place)],
    isa: &dyn TargetIsa,
) -> Vec<(u32, Step)> {
    let mut steps = Vec::new();
    for (at, instruction) in &code.buffer.unwind_info {
        match *instruction {
            UnwindInst::PushFrameRegs { .. } => steps.push((*at, Step::Push(RBP))),
            // Behind a frame pointer, only the room for the saved registers matters.
            UnwindInst::DefineNewFrame { offset_downward_to_clobbers: room, .. } => {
                steps.extend([(*at, Step::SetFramePointer { register: RBP, offset: 0 }), (*at, Step::Allocate(room))]);
            }
            UnwindInst::SaveReg { clobber_offset: offset, reg } => {
                steps.push((*at, Step::Save { register: register(reg.into(), isa), offset }))
            }
            _ => {}
        }
    }
    // The last place is the return, which ends in `pop rbp` and `ret`, of a byte each.
    let is_return = |place: &Place| function.places.last().is_some_and(|last| std::ptr::eq(place, last));
    if let Some((range, _)) = places.iter().rfind(|(_, place)| is_return(place)) {
        steps.extend([(range.end - 1, Step::Release { remaining: 0 }), (range.end, Step::Resume)]);
    }
    steps
}
