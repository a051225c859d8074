//! Variables, the resource layout, loads and stores.

use std::fmt::Write;
use std::ops::Range;

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::Family;
use super::code::{Kind, Scalar, int, list};
use super::lower::{Lowering, Value};
use super::module::{Instruction, Result, Subject, unsupported};
use super::types::{Shape, Type};

/// A slot of the descriptor table has room for an image, then a sampler, then a buffer.
const SLOT: u32 = 64;
pub const SAMPLER: u32 = 32;
const BUFFER: u32 = 48;
const SLOTS_OF_RUNTIME_ARRAY: u32 = 1024;
/// What makes a buffer's access pass the caches.
const VOLATILE: u32 = 1 << 31;

/// As LLVM numbers them for AMDGPU.
enum Space {
    Shared = 3,
    Constant = 4,
    Frame = 5,
}

#[derive(Clone, PartialEq)]
pub enum Home {
    /// At an address, with its scalars side by side.
    Plain(String),
    /// Likewise, for the output with this id.
    Output(String, u32),
    Input(u32),
    PushConstants,
    Descriptors(StorageClass),
    Buffer {
        slot: Scalar,
        is_uniform: bool,
    },
    /// An image's dimension as intrinsics name it, and the coordinates and descriptor.
    Texel(&'static str, String),
    /// The descriptor of a texel buffer, and an index.
    BufferTexel(String),
}

#[derive(Clone)]
pub struct Pointer {
    pub home: Home,
    pub ty: u32,
    pub offset: Scalar,
    /// In a block's matrix, the bytes from column to column and from row to row. Zero stands for a scalar's size.
    strides: [u32; 2],
    /// The variable's scalars that it may lead to.
    reach: Range<u32>,
    is_coherent: bool,
}

impl Pointer {
    /// Its accesses pass the caches.
    pub fn coherent(self) -> Self {
        Self { is_coherent: true, ..self }
    }
}

impl Lowering<'_> {
    pub fn new_pointer(&self, home: Home, ty: u32) -> Result<Pointer> {
        let reach = 0..self.types.get(ty)?.scalars;
        Ok(Pointer { home, ty, offset: int(0), strides: [0, 0], reach, is_coherent: false })
    }

    /// The host has only one.
    fn address_space(&self, space: Space) -> u32 {
        if self.family == Family::Host { 0 } else { space as u32 }
    }

    pub fn frame_slot(&self, size: u32) -> String {
        self.code.slot(size, self.address_space(Space::Frame))
    }

    pub fn new_slot(&self, ty: u32) -> Result<Pointer> {
        self.new_pointer(Home::Plain(self.frame_slot(self.types.get(ty)?.size)), ty)
    }

    pub fn private_variable(&mut self, it: Instruction) -> Result<Pointer> {
        let mut pointer = self.new_slot(self.types.pointee(it.ty)?)?;
        if let (Home::Plain(slot), true) = (&pointer.home, it.at(0) == StorageClass::Output as u32) {
            pointer.home = Home::Output(slot.clone(), it.result);
        }
        if it.at(1) != 0 {
            self.store(&pointer, &self.scalars(it.at(1))?)?;
        } else if it.at(0) == StorageClass::Private as u32 || self.module.name((it.result, None)) == "param" {
            self.clear_for_webgl(&pointer);
        }
        Ok(pointer)
    }

    /// WebGL sets to zero whatever has no value yet, and Shadertoy's shaders count on that.
    pub fn clear_for_webgl(&mut self, pointer: &Pointer) {
        if self.dialect.is_some_and(|dialect| dialect.is_es)
            && let Ok(kinds) = self.types.kinds(pointer.ty)
        {
            // An image cannot be stored, and needs no value.
            drop(self.store(pointer, &Vec::from_iter(kinds.into_iter().map(|kind| super::code::constant(kind, 0)))));
        }
    }

    /// Bindings take their slots in the order of sets and numbers.
    pub fn declare_globals(&mut self, mut variables: Vec<Instruction>) -> Result<()> {
        let module = self.module;
        let binding = |it: &Instruction| {
            [Decoration::DescriptorSet, Decoration::Binding].map(|which| module.decoration((it.result, None), which))
        };
        variables.sort_by_key(binding);
        let mut next = 0u32;
        for aliases in variables.chunk_by(|a, b| binding(a) == binding(b) && binding(a)[1].is_some()) {
            let first = next;
            for &it in aliases {
                let pointer = self.global_variable(it, first);
                if binding(&it)[1].is_some() {
                    let slots = self.types.pointee(it.ty).and_then(|ty| self.slots(ty));
                    next = next.max(first.saturating_add(slots.unwrap_or(1)));
                }
                self.define(it.result, pointer.map(Value::Pointer));
                self.name_variable(it);
            }
        }
        if next > u32::MAX / SLOT { unsupported("a descriptor table of more than 4 GiB") } else { Ok(()) }
    }

    fn slots(&self, ty: u32) -> Result<u32> {
        Ok(match *self.types.shape(ty)? {
            Shape::Array(_, 0) => SLOTS_OF_RUNTIME_ARRAY,
            Shape::Array(element, count) => self.slots(element)?.saturating_mul(count),
            _ => 1,
        })
    }

    fn global_variable(&mut self, it: Instruction, slot: u32) -> Result<Pointer> {
        let ty = self.types.pointee(it.ty)?;
        match StorageClass::from_u32(it.at(0)).ok_or("a storage class is unknown")? {
            StorageClass::Private | StorageClass::Output => self.private_variable(it),
            StorageClass::Input => self.new_pointer(Home::Input(it.result), ty),
            StorageClass::PushConstant => self.new_pointer(Home::PushConstants, ty),
            StorageClass::Workgroup if it.at(1) == 0 && !self.module.has((ty, None), Decoration::Block) => {
                let space = self.address_space(Space::Shared);
                let size = self.types.get(ty)?.size.div_ceil(4);
                let name = format!("@shared{}", it.result);
                let _ = writeln!(
                    self.globals,
                    "{name} = internal addrspace({space}) global [{size} x i32] poison, align 16"
                );
                self.new_pointer(Home::Plain(format!("ptr addrspace({space}) {name}")), ty)
            }
            class @ (StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer) => {
                if !self.module.has((it.result, None), Decoration::Binding) {
                    return unsupported("a resource without a binding");
                }
                let start = self.new_pointer(Home::Descriptors(class), ty)?;
                let is_coherent = self.is_coherent((it.result, None));
                self.enter_buffer(Pointer { offset: int(slot.wrapping_mul(SLOT)), is_coherent, ..start })
            }
            class => unsupported(format_args!("this use of the storage class {class:?}")),
        }
    }

    pub fn is_coherent(&self, subject: Subject) -> bool {
        self.module.has(subject, Decoration::Coherent) || self.module.has(subject, Decoration::Volatile)
    }

    /// A pointer to a block's descriptor leads into the block.
    fn enter_buffer(&self, pointer: Pointer) -> Result<Pointer> {
        Ok(match (&pointer.home, self.types.shape(pointer.ty)?) {
            (Home::Descriptors(StorageClass::UniformConstant), Shape::Struct(_) | Shape::Scalar { .. }) => {
                return unsupported("a uniform outside a block");
            }
            (&Home::Descriptors(class), Shape::Struct(_)) => {
                let is_uniform =
                    class == StorageClass::Uniform && !self.module.has((pointer.ty, None), Decoration::BufferBlock);
                Pointer { home: Home::Buffer { slot: pointer.offset, is_uniform }, offset: int(0), ..pointer }
            }
            _ => pointer,
        })
    }

    /// To a member or element.
    pub fn step(&self, from: &Pointer, index: Scalar) -> Result<Pointer> {
        let module = self.module;
        let code = &self.code;
        let index = code.resize(index, Kind::Int);
        let shape = self.types.shape(from.ty)?;
        let (ty, before) = self.types.part(from.ty, index.bits().unwrap_or(0))?;
        let &Type { scalars, size, .. } = self.types.get(ty)?;
        let mut to = Pointer { ty, ..from.clone() };
        let decorated =
            |subject, which| module.decoration(subject, which).ok_or_else(|| format!("a block lacks {which:?}"));
        let distance = match (&from.home, shape) {
            (Home::Descriptors(_), Shape::SampledImage(_)) => int(0),
            (Home::Descriptors(_), _) => code.mul(index, int(self.slots(ty)?.wrapping_mul(SLOT))),
            (Home::Buffer { .. } | Home::PushConstants, Shape::Struct(_)) => {
                let member = (from.ty, index.bits());
                let stride = module.decoration(member, Decoration::MatrixStride).unwrap_or(0);
                to.strides = if module.has(member, Decoration::RowMajor) { [0, stride] } else { [stride, 0] };
                to.is_coherent |= self.is_coherent(member);
                int(decorated(member, Decoration::Offset)?)
            }
            (Home::Buffer { .. } | Home::PushConstants, _) => {
                let stride = match shape {
                    Shape::Matrix(..) if from.strides[0] != 0 => from.strides[0],
                    Shape::Vector(..) if from.strides[1] != 0 => from.strides[1],
                    Shape::Matrix(..) | Shape::Vector(..) => size / scalars.max(1),
                    _ => decorated((from.ty, None), Decoration::ArrayStride)?,
                };
                code.mul(index, int(stride))
            }
            (_, Shape::Struct(_)) => int(self.types.get(from.ty)?.offsets[index.bits().unwrap_or(0) as usize]),
            _ => code.mul(index, int(size)),
        };
        to.offset = code.add(from.offset, distance);
        if from.offset.bits().and(index.bits()).is_some() {
            let start = from.reach.start.saturating_add(before);
            to.reach = start..start.saturating_add(scalars);
        }
        self.enter_buffer(to)
    }

    /// That of each scalar of a type, outside a block.
    pub fn offsets(&self, ty: u32) -> Result<Vec<Scalar>> {
        let leaves = self.leaves(&self.new_pointer(Home::Plain(String::new()), ty)?)?;
        Ok(leaves.iter().map(|leaf| leaf.offset).collect())
    }

    fn leaves(&self, pointer: &Pointer) -> Result<Vec<Pointer>> {
        let Some(width) = self.types.width(pointer.ty)? else { return Ok(vec![pointer.clone()]) };
        Ok((0..width).map(|index| self.leaves(&self.step(pointer, int(index))?)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// What does not change while the shader runs, from a table that the function takes.
    pub fn load_fixed(&self, ty: &str, table: &str, offset: Scalar) -> String {
        let space = self.address_space(Space::Constant);
        let address = self.code.address(&format!("ptr addrspace({space}) %{table}"), offset);
        self.code.other(ty, format!("load {ty}, {address}, align 4, !invariant.load !{{}}"))
    }

    pub fn buffer(&self, slot: Scalar) -> String {
        let ty = if self.family == Family::Host { "ptr" } else { "<4 x i32>" };
        self.load_fixed(ty, "descriptors", self.code.add(slot, int(BUFFER)))
    }

    /// For what plain instructions reach.
    pub fn address(&self, pointer: &Pointer) -> Option<String> {
        let base = match &pointer.home {
            Home::Plain(base) | Home::Output(base, _) => base.clone(),
            Home::PushConstants => format!("ptr addrspace({}) %push", self.address_space(Space::Constant)),
            Home::Buffer { slot, .. } if self.family == Family::Host => self.buffer(*slot),
            _ => return None,
        };
        Some(self.code.address(&base, pointer.offset))
    }

    pub fn load(&self, pointer: &Pointer) -> Result<Vec<Scalar>> {
        let code = &self.code;
        if let Home::Input(variable) = pointer.home {
            let inputs = self.inputs(variable, pointer.reach.clone())?;
            if pointer.offset.bits().is_some() {
                return Ok(inputs);
            }
            // Inputs have no addresses, so those that an index may choose are copied.
            let whole = self.types.pointee(self.type_of(variable)?)?;
            let copy = self.frame_slot(self.types.get(whole)?.size);
            for (input, offset) in
                inputs.into_iter().zip(self.offsets(whole)?.into_iter().skip(pointer.reach.start as usize))
            {
                code.effect(format!(
                    "store {}, {}",
                    code.cast(input, input.kind.integer()),
                    code.address(&copy, offset)
                ));
            }
            return self.load(&Pointer { home: Home::Plain(copy), ..pointer.clone() });
        }
        self.keep_apart(pointer.is_coherent);
        let load = |(leaf, kind): (Pointer, Kind)| {
            let word = if kind == Kind::Bool { Kind::Int } else { kind };
            let offset = leaf.offset;
            let value = match (self.address(&leaf), &leaf.home) {
                (Some(address), _) => {
                    code.scalar(word, format!("load {}{word}, {address}, align {}", volatile(&leaf), word.alignment()))
                }
                (_, &Home::Buffer { slot, is_uniform: true }) if word.size() == 4 => {
                    code.call(word, "amdgcn.s.buffer.load", format!("{}, {offset}, i32 0", self.buffer(slot)))
                }
                (_, &Home::Buffer { slot, .. }) => code.call(
                    word,
                    "amdgcn.raw.buffer.load",
                    format!("{}, {offset}, i32 0, {}", self.buffer(slot), cache_policy(leaf.is_coherent)),
                ),
                (_, Home::Descriptors(_)) => offset,
                _ => return unsupported("a load from a texel's pointer"),
            };
            Ok(code.cast(value, kind))
        };
        self.leaves(pointer)?.into_iter().zip(self.types.kinds(pointer.ty)?).map(load).collect()
    }

    pub fn store(&mut self, pointer: &Pointer, values: &[Scalar]) -> Result<()> {
        if let Home::Output(slot, variable) = &pointer.home {
            self.note_output(*variable, slot, pointer.reach.clone())?;
        }
        self.keep_apart(pointer.is_coherent);
        for (leaf, &value) in self.leaves(pointer)?.into_iter().zip(values) {
            let value = if value.kind == Kind::Bool { self.code.cast(value, Kind::Int) } else { value };
            self.code.effect(match (self.address(&leaf), &leaf.home) {
                (Some(address), _) => {
                    format!("store {}{value}, {address}, align {}", volatile(&leaf), value.kind.alignment())
                }
                (_, &Home::Buffer { slot, is_uniform: false }) => {
                    let place =
                        format!("{}, {}, i32 0, {}", self.buffer(slot), leaf.offset, cache_policy(leaf.is_coherent));
                    format!("call void @llvm.amdgcn.raw.buffer.store({value}, {place})")
                }
                _ => return Err("a store leads to what cannot be written".into()),
            });
        }
        Ok(())
    }

    /// `opt` does not know that an intrinsic's access is volatile, and would merge it with the last. This fence makes no code.
    pub fn keep_apart(&self, is_coherent: bool) {
        if is_coherent {
            self.code.effect("fence syncscope(\"singlethread\") acq_rel");
        }
    }

    /// Nothing, if the instruction is none of memory.
    pub fn access(&mut self, it: Instruction) -> Result<Option<Vec<Scalar>>> {
        let mut result = Vec::new();
        match it.op {
            Op::Load => result = self.load(&self.accessed(it, 1)?)?,
            Op::Store => self.store(&self.accessed(it, 2)?, &self.scalars(it.at(1))?)?,
            Op::CopyMemory => self.store(&self.accessed(it, 2)?, &self.load(&self.pointer(it.at(1))?)?)?,
            Op::ArrayLength => result.push(self.array_length(it)?),
            _ => return self.synchronise(it),
        }
        Ok(Some(result))
    }

    /// The pointer of a load or store, whose operand `flags` may ask for coherence.
    fn accessed(&self, it: Instruction, flags: usize) -> Result<Pointer> {
        const VOLATILE_AVAILABLE_OR_VISIBLE: u32 = 0x19;
        let pointer = self.pointer(it.at(0))?;
        Ok(Pointer { is_coherent: pointer.is_coherent || it.at(flags) & VOLATILE_AVAILABLE_OR_VISIBLE != 0, ..pointer })
    }

    fn array_length(&self, it: Instruction) -> Result<Scalar> {
        let array = self.step(&self.pointer(it.at(0))?, int(it.at(1)))?;
        let code = &self.code;
        let Home::Buffer { slot, .. } = array.home else { return Err("OpArrayLength needs a buffer".into()) };
        // Its third word is the size, on the host too.
        let size =
            code.element(&self.load_fixed("<4 x i32>", "descriptors", code.add(slot, int(BUFFER))), Kind::Int, 2);
        let stride = code.sub(self.step(&array, int(1))?.offset, array.offset);
        Ok(code.binary("udiv", code.call(Kind::Int, "usub.sat", list(&[size, array.offset])), stride))
    }
}

fn volatile(pointer: &Pointer) -> &'static str {
    if pointer.is_coherent { "volatile " } else { "" }
}

pub fn cache_policy(is_coherent: bool) -> Scalar {
    int(if is_coherent { VOLATILE } else { 0 })
}
