//! Tells dbgforge what Cranelift made of each function. Nothing here depends on the format.

use std::ops::Range;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ValueLabel;
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_codegen::{CompiledCode, LabelValueLoc, Reg};
use cranelift_module::{DataId, FuncId, ModuleDeclarations};
use dbgforge::codegen::*;
use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, OpAccess, UsedRegister};
use regalloc2::RegClass;

use crate::lower::{Compiled, Function, Home, Place};
use crate::parts::Part;
use crate::tokens::Token;
use crate::types::{Classes, FIRST_ELEMENT, HEAP, HEAP_SIZE, SHIFT, Ty};

const X64: Architecture = Architecture::X64;
const RBP: Register = Register(6);

pub struct Describer {
    builder: Builder,
    file: FileId,
    /// The type of a reference to each class.
    references: Vec<TypeId>,
    /// The base of every class.
    object: TypeId,
}

impl Describer {
    pub fn new(source: &str, directory: &str, platform: Platform) -> Self {
        let mut builder = Builder::new(X64, platform, Mode::Full);
        builder.unit(source, directory, "toy", Language::Other);
        let word = builder.primitive("u32", Encoding::Unsigned, 4);
        let object = builder.structure("Object", &[Member::field("header", word)]);
        let words = builder.array(word, Some(u64::from(HEAP_SIZE) / 4));
        let heap = builder.at_symbol(HEAP, 0);
        builder.global(HEAP, words, heap, false);
        Self { file: builder.file(source, None), builder, references: Vec::new(), object }
    }

    pub fn finish(self) -> dbgforge::Result<Model> {
        self.builder.finish()
    }

    pub fn function(&mut self, &Compiled { function, classes, code, parts, module }: &Compiled) {
        let isa = module.isa();
        self.add_classes(classes);
        let parameters: Vec<_> = function.variables[..function.parameters].iter().map(|it| self.ty(it.ty)).collect();
        let result = self.ty(function.result);
        let signature = self.builder.signature(result, &parameters);
        let subprogram = self.builder.subprogram(function.name.text, signature, self.line(function.name));
        self.builder.begin_function(subprogram, function.name.text, parts[0].code.clone());
        self.add_code(parts, module.declarations());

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
        self.builder.steps(&steps(code, isa));
        self.variables(function, code, &places, isa);
        self.builder.end_function();
    }

    /// A further part's offsets go on from the end of the first, and so are still Cranelift's.
    fn add_code(&mut self, parts: &[Part], declarations: &ModuleDeclarations) {
        let name_of = |id| declarations.get_function_decl(id).linkage_name(id);
        for part in &parts[1..] {
            self.builder.add_part(&name_of(part.id), 0..part.bytes.len() as u32);
        }
        self.builder.machine_code(&Vec::from_iter(parts.iter().flat_map(|part| part.bytes.iter().copied())));
        // Only a DLL needs the relocations, and its code has no other kinds.
        for (part, relocation) in parts.iter().flat_map(|part| part.relocations.iter().map(move |it| (part, it))) {
            let kind = match relocation.kind {
                Reloc::Abs8 => RelocationKind::Address64,
                Reloc::X86PCRel4 | Reloc::X86CallPCRel4 => RelocationKind::Relative32,
                _ => continue,
            };
            let target = if ModuleDeclarations::is_function(&relocation.name) {
                name_of(FuncId::from_name(&relocation.name))
            } else {
                let id = DataId::from_name(&relocation.name);
                declarations.get_data_decl(id).linkage_name(id)
            };
            self.builder.relocation(&name_of(part.id), relocation.offset, kind, &target, relocation.addend);
        }
    }

    /// Those that are new. All are declared first, since their fields may refer to each other.
    fn add_classes(&mut self, classes: &Classes) {
        let new = &classes.0[self.references.len()..];
        let declared: Vec<_> =
            new.iter().map(|class| self.builder.declare(&class.name, AggregateKind::Class)).collect();
        let base = self.builder.computed_value(&format!("static:{HEAP}"));
        let compression = Compression { size: 4, shift: SHIFT, tag_bits: 0 };
        self.references.extend(declared.iter().map(|&class| self.builder.compressed(class, base.clone(), compression)));
        for (class, ty) in new.iter().zip(declared) {
            let mut members = vec![Member::base(self.object)];
            members.extend(class.fields.iter().map(|it| Member::field(it.name, self.ty(it.ty)).at(it.offset.into())));
            if let Some(element) = class.element {
                let element = self.ty(element);
                members.push(Member::field("items", self.builder.array(element, None)).at(FIRST_ELEMENT.into()));
            }
            self.builder.define(ty, &members, None);
            if class.element.is_some() {
                self.builder.length_field(ty, "length");
            }
        }
    }

    fn ty(&mut self, ty: Ty) -> TypeId {
        match ty {
            Ty::Number(ty) => {
                let encoding = if ty.is_float() { Encoding::Float } else { Encoding::Signed };
                self.builder.primitive(&ty.to_string(), encoding, ty.bytes())
            }
            Ty::Reference(class) => self.references[class],
        }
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

/// Those of the prologue. The builder finds the epilogues in the code.
fn steps(code: &CompiledCode, isa: &dyn TargetIsa) -> Vec<(u32, Step)> {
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
    steps
}
