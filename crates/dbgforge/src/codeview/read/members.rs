//! The lists of a type's members.

use std::sync::Arc;

use super::types::Lowering;
use crate::Omission;
use crate::codeview::constants::*;
use crate::model::*;
use crate::support::fields::Fields;

#[derive(Default)]
pub struct Members {
    pub aggregate: Aggregate,
    pub enumerators: Vec<(Text, Constant)>,
}

fn access(attributes: u16) -> Access {
    match attributes & 3 {
        1 => Access::Private,
        2 => Access::Protected,
        _ => Access::Public,
    }
}

impl Lowering<'_> {
    pub fn members(&mut self, mut list: u32, owner: &QualifiedName) -> Option<Members> {
        let mut members = Members::default();
        members.aggregate.is_flattened = true;
        let mut fields = self.list(self.current, list, LF_FIELDLIST);
        let owner = &Arc::from(owner.full());
        while !fields.is_empty() {
            let kind = fields.u16()?;
            let attributes = fields.u16()?;
            if kind == LF_INDEX {
                let next = fields.u32()?;
                fields = self.list(std::mem::replace(&mut list, next), next, LF_FIELDLIST);
            } else if !self.member(kind, attributes, &mut fields, owner, &mut members)? {
                // Only its kind tells where a member ends, so the rest is lost with it.
                self.report.omit(Omission::UnknownRecord);
                break;
            }
            fields.skip(fields.0.iter().take_while(|&&byte| byte > 0xf0).count());
        }
        members.aggregate.shrink_to_fit();
        Some(members)
    }

    /// Says whether the kind is known.
    fn member(
        &mut self,
        kind: u16,
        attributes: u16,
        fields: &mut Fields,
        owner: &Arc<str>,
        Members { aggregate, enumerators }: &mut Members,
    ) -> Option<bool> {
        let access = access(attributes);
        match kind {
            LF_ENUMERATE => {
                let value = Constant::Bits(fields.number()? as u64);
                enumerators.push((fields.text()?, value));
            }
            LF_BCLASS | LF_BINTERFACE => {
                let ty = self.held_type(fields.u32()?);
                aggregate.bases.push(Base::at_offset(ty, access, fields.number()? as u64));
            }
            LF_VBCLASS | LF_IVBCLASS => {
                let ty = self.held_type(fields.u32()?);
                let pointer_offset = u32::try_from(fields.skip(4)?.number()?).ok();
                let index = u32::try_from(fields.number()?).ok();
                let entry =
                    pointer_offset.zip(index).map(|(pointer_offset, index)| VbTableEntry { pointer_offset, index });
                let vbtable = if self.has_gcc_s_abi { None } else { entry };
                // An indirect base belongs to the class that names it.
                if kind == LF_VBCLASS {
                    aggregate.bases.push(Base { ty, access, offset: None, table_offset: None, vbtable });
                }
            }
            LF_FRIENDCLS => _ = fields.skip(4)?,
            LF_FRIENDFCN => _ = fields.skip(4)?.c_string()?,
            LF_VFUNCTAB => {
                let ty = self.id(fields.u32()?);
                aggregate.fields.push(Field { name: "__vfptr".into(), ty, access, bit_offset: 0, bit_size: None });
            }
            LF_MEMBER => match self.field(access, fields)? {
                view if self.additions.contains(&view.ty) => aggregate.element = self.element_of(view.ty),
                field => aggregate.fields.push(field),
            },
            LF_STMEMBER => {
                let ty = self.id(fields.u32()?);
                aggregate.statics.push(StaticMember { name: fields.text()?, ty, access, value: None });
            }
            LF_ONEMETHOD => {
                let method = self.method(attributes, fields)?;
                aggregate.methods.push(Method { name: fields.text()?, ..method });
            }
            LF_METHOD => {
                let mut list = self.list(self.current, fields.u32()?, LF_METHODLIST);
                let name = fields.text()?;
                while let Some(attributes) = list.u16() {
                    aggregate.methods.push(Method { name: name.clone(), ..self.method(attributes, list.skip(2)?)? });
                }
            }
            LF_NESTTYPE | LF_NESTTYPEEX => {
                let target = self.id(fields.u32()?);
                let name = fields.text()?;
                if !name.is_empty() && !name.starts_with("<unnamed-") {
                    let name = QualifiedName::of_member(owner, name, Language::Cpp);
                    aggregate.nested.push(self.named(name, target, false));
                }
            }
            _ => return Some(false),
        }
        Some(true)
    }

    /// What the pointer `data` of one of our views points to. Rust's own pointers do not say it.
    fn element_of(&self, view: TypeId) -> Option<TypeId> {
        let Type::Aggregate(view) = &self.types[view.index()] else { return None };
        let data = view.fields.iter().find(|field| field.name == "data")?;
        if let Type::Pointer(_, element) = self.types[data.ty.index()] { Some(element) } else { None }
    }

    fn field(&mut self, access: Access, fields: &mut Fields) -> Option<Field> {
        let index = fields.u32()?;
        let offset = fields.number()? as u64;
        let name = fields.text()?;
        let mut field =
            Field { name, ty: self.held_type(index), access, bit_offset: offset.saturating_mul(8), bit_size: None };
        if let Some(record) = self.records.get(index).filter(|record| record.kind() == LF_BITFIELD) {
            let mut bits = record.fields();
            field.ty = self.id(bits.u32()?);
            field.bit_size = Some(bits.u8()?.into());
            field.bit_offset = field.bit_offset.saturating_add(bits.u8()?.into());
        }
        Some(field)
    }

    fn method(&mut self, attributes: u16, fields: &mut Fields) -> Option<Method> {
        const COMPILER_GENERATED: u16 = 0x100;
        let signature = self.id(fields.u32()?);
        let dispatch = match attributes >> 2 & 7 {
            kind @ (1 | 5) => Dispatch::Virtual { slot: None, is_pure: kind == 5 },
            kind @ (4 | 6) => {
                Dispatch::Virtual { slot: Some(fields.u32()? / u32::from(self.pointer_size)), is_pure: kind == 6 }
            }
            _ => Dispatch::Direct,
        };
        let is_artificial = attributes & COMPILER_GENERATED != 0;
        Some(Method { name: Text::default(), signature, access: access(attributes), is_artificial, dispatch })
    }
}
