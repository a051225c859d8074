//! Atomics and barriers.

use rspirv::spirv::{Op, Scope};

use super::Family;
use super::code::{Scalar, int, list};
use super::lower::Lowering;
use super::memory::Home;
use super::module::{Instruction, Result, unsupported};

impl Lowering<'_> {
    /// Nothing, if the instruction is neither.
    pub fn synchronise(&mut self, it: Instruction) -> Result<Option<Vec<Scalar>>> {
        let mut result = Vec::new();
        match it.op {
            Op::MemoryBarrier => self.fence(it.at(0), it.at(1), "acq_rel")?,
            Op::ControlBarrier => {
                let name = match (Scope::from_u32(self.constant(it.at(0))?), self.family) {
                    (Some(Scope::Workgroup), Family::Host) => "workgroup_barrier",
                    (Some(Scope::Workgroup), _) => "llvm.amdgcn.s.barrier",
                    (Some(Scope::Subgroup), Family::Host) => "llvm.donothing",
                    (Some(Scope::Subgroup), _) => "llvm.amdgcn.wave.barrier",
                    _ => return unsupported("a barrier that is not the workgroup's or the subgroup's"),
                };
                self.fence(it.at(1), it.at(2), "release")?;
                self.code.effect(format!("call void @{name}()"));
                self.fence(it.at(1), it.at(2), "acquire")?;
            }
            op if format!("{op:?}").starts_with("Atomic") => {
                self.fence(it.at(1), it.at(2), "release")?;
                result = self.atomic(it)?;
                self.fence(it.at(1), it.at(2), "acquire")?;
            }
            _ => return Ok(None),
        }
        Ok(Some(result))
    }

    fn sync_scope(&self, scope: u32) -> Result<&'static str> {
        Ok(match Scope::from_u32(self.constant(scope)?) {
            _ if self.family == Family::Host => "",
            Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation) => "syncscope(\"workgroup\") ",
            _ => "syncscope(\"agent\") ",
        })
    }

    fn fence(&self, scope: u32, semantics: u32, order: &str) -> Result<()> {
        const ANY_ORDER: u32 = 0x1e;
        if self.constant(semantics)? & ANY_ORDER != 0 {
            self.code.effect(format!("fence {}{order}", self.sync_scope(scope)?));
        }
        Ok(())
    }

    fn atomic(&mut self, it: Instruction) -> Result<Vec<Scalar>> {
        let pointer = self.pointer(it.at(0))?.coherent();
        // As LLVM names it, and as AMD does.
        let (name, amd_name) = match it.op {
            Op::AtomicLoad => return self.load(&pointer),
            Op::AtomicStore => return self.store(&pointer, &self.scalars(it.at(3))?).map(|()| Vec::new()),
            Op::AtomicExchange => ("xchg", "swap"),
            Op::AtomicCompareExchange => ("", "cmpswap"),
            Op::AtomicIAdd | Op::AtomicIIncrement => ("add", "add"),
            Op::AtomicISub | Op::AtomicIDecrement => ("sub", "sub"),
            Op::AtomicSMin => ("min", "smin"),
            Op::AtomicSMax => ("max", "smax"),
            Op::AtomicUMin => ("umin", "umin"),
            Op::AtomicUMax => ("umax", "umax"),
            Op::AtomicAnd => ("and", "and"),
            Op::AtomicOr => ("or", "or"),
            Op::AtomicXor => ("xor", "xor"),
            op => return unsupported(format_args!("Op{op:?}")),
        };
        let code = &self.code;
        let order = format!("{}monotonic", self.sync_scope(it.at(1))?);
        let values = match it.op {
            Op::AtomicIIncrement | Op::AtomicIDecrement => {
                vec![code.resize(int(1), *self.types.kinds(it.ty)?.first().ok_or("an atomic has no type")?)]
            }
            Op::AtomicCompareExchange => vec![self.scalar(it.at(4))?, self.scalar(it.at(5))?],
            _ => vec![self.scalar(it.at(3))?],
        };
        let kind = values[0].kind;
        let all = list(&values);
        Ok(vec![match (self.address(&pointer), &pointer.home, &values[..]) {
            (Some(address), _, [new, expected]) => {
                let both = code.other(
                    &format!("{{{kind}, i1}}"),
                    format!("cmpxchg {address}, {expected}, {new} {order} monotonic"),
                );
                code.scalar(kind, format!("extractvalue {both}, 0"))
            }
            (Some(address), ..) => code.scalar(kind, format!("atomicrmw {name} {address}, {all} {order}")),
            (_, &Home::Buffer { slot, .. }, _) => {
                let arguments = format!("{all}, {}, {}, i32 0, i32 0", self.buffer(slot), pointer.offset);
                code.call(kind, &format!("amdgcn.raw.buffer.atomic.{amd_name}"), arguments)
            }
            (_, Home::BufferTexel(place), _) => code.call(
                kind,
                &format!("amdgcn.struct.buffer.atomic.{amd_name}"),
                format!("{all}, {place}, i32 0, i32 0, i32 0"),
            ),
            (_, Home::Texel(dimension, place), _) => code.call(
                kind,
                &format!("amdgcn.image.atomic.{amd_name}.{dimension}"),
                format!("{all}, {place}, i32 0, i32 0"),
            ),
            _ => return Err("an atomic leads to what cannot be written".into()),
        }])
    }
}
