//! Types. A value is the flat list of its scalars; an image or a sampler is the offset of its descriptor.

use std::collections::HashMap;

use rspirv::spirv::{Dim, Op};

use super::code::Kind;
use super::module::{Instruction, Result, unsupported};

const MAX_DEPTH: u32 = 64;
const MAX_SCALARS: u64 = 1 << 24;
/// For what is loaded, stored or passed whole.
const MAX_VALUE: u32 = 1 << 16;

#[derive(Clone, Copy)]
pub struct Image {
    pub dimension: Dim,
    pub is_array: bool,
    pub is_multisampled: bool,
}

#[derive(Clone)]
pub enum Shape {
    Void,
    Scalar {
        kind: Kind,
        is_signed: bool,
    },
    /// These three have an element and a length. That of a run-time array is 0.
    Vector(u32, u32),
    Matrix(u32, u32),
    Array(u32, u32),
    /// With each member, the number of scalars before it.
    Struct(Vec<(u32, u32)>),
    Pointer(u32),
    Image(Image),
    Sampler,
    /// An image, and then a sampler.
    SampledImage(u32),
}

pub struct Type {
    pub shape: Shape,
    pub scalars: u32,
    /// In bytes, outside a block.
    pub size: u32,
    alignment: u32,
    /// Those of a structure's members there.
    pub offsets: Vec<u32>,
    depth: u32,
}

/// A type that is refused matters only where it is used.
#[derive(Default)]
pub struct Types(HashMap<u32, Result<Type>>);

impl Types {
    /// `length` is that of an array.
    pub fn declare(&mut self, it: Instruction, length: Result<u32>) {
        let ty = self.shape_of(it, length).and_then(|shape| self.measure(shape));
        self.0.entry(it.result).or_insert(ty);
    }

    fn shape_of(&self, it: Instruction, length: Result<u32>) -> Result<Shape> {
        let first = it.at(0);
        let second = it.at(1);
        Ok(match it.op {
            Op::TypeVoid => Shape::Void,
            Op::TypeBool => Shape::Scalar { kind: Kind::Bool, is_signed: false },
            Op::TypeInt if matches!(first, 16 | 32 | 64) => Shape::Scalar {
                kind: [Kind::Short, Kind::Int, Kind::Long][first as usize / 32],
                is_signed: second != 0,
            },
            Op::TypeFloat if it.operands.len() > 1 => return unsupported("a float that is not IEEE's"),
            Op::TypeFloat if matches!(first, 16 | 32 | 64) => {
                Shape::Scalar { kind: [Kind::Half, Kind::Float, Kind::Double][first as usize / 32], is_signed: true }
            }
            Op::TypeInt | Op::TypeFloat => return unsupported(format_args!("Op{:?} of {first} bits", it.op)),
            Op::TypeVector if (2..=4).contains(&second) => Shape::Vector(first, second),
            Op::TypeMatrix if (2..=4).contains(&second) => Shape::Matrix(first, second),
            Op::TypeArray => Shape::Array(first, length?),
            Op::TypeRuntimeArray => Shape::Array(first, 0),
            Op::TypeStruct => {
                let mut members = Vec::new();
                let mut before = 0u32;
                for &member in it.operands {
                    members.push((member, before));
                    before = before.saturating_add(self.get(member)?.scalars);
                }
                Shape::Struct(members)
            }
            Op::TypePointer | Op::TypeForwardPointer if [first, second].contains(&PHYSICAL) => {
                return unsupported("a pointer to PhysicalStorageBuffer");
            }
            Op::TypePointer => Shape::Pointer(second),
            Op::TypeImage => match Dim::from_u32(second) {
                Some(
                    dimension @ (Dim::Dim1D
                    | Dim::Dim2D
                    | Dim::Dim3D
                    | Dim::DimCube
                    | Dim::DimSubpassData
                    | Dim::DimBuffer),
                ) => Shape::Image(Image { dimension, is_array: it.at(3) != 0, is_multisampled: it.at(4) != 0 }),
                _ => return unsupported("an image that is a rectangle or a tile"),
            },
            Op::TypeSampler => Shape::Sampler,
            Op::TypeSampledImage => Shape::SampledImage(first),
            op => return unsupported(format_args!("Op{op:?}")),
        })
    }

    fn measure(&self, shape: Shape) -> Result<Type> {
        let parts = match &shape {
            Shape::Vector(part, count) | Shape::Matrix(part, count) | Shape::Array(part, count) => {
                vec![(*part, *count)]
            }
            Shape::Struct(members) => members.iter().map(|member| (member.0, 1)).collect(),
            Shape::SampledImage(image) => vec![(*image, 2)],
            _ => Vec::new(),
        };
        let is_leaf = matches!(shape, Shape::Scalar { .. } | Shape::Image(_) | Shape::Sampler);
        let mut scalars = u64::from(is_leaf);
        let kind = if let Shape::Scalar { kind, .. } = shape { kind } else { Kind::Int };
        let mut size = scalars * u64::from(kind.size());
        let mut alignment = if is_leaf { kind.size() } else { 1 };
        let mut offsets = Vec::new();
        let mut depth = 0;
        for (part, count) in parts {
            let part = self.get(part)?;
            scalars += u64::from(part.scalars) * u64::from(count);
            size = size.next_multiple_of(part.alignment.into());
            offsets.push(size as u32);
            size += u64::from(part.size) * u64::from(count);
            alignment = alignment.max(part.alignment);
            depth = depth.max(part.depth + 1);
        }
        if scalars > MAX_SCALARS || depth > MAX_DEPTH {
            return unsupported(format_args!("a type of more than {MAX_SCALARS} scalars or {MAX_DEPTH} levels"));
        }
        Ok(Type {
            shape,
            scalars: scalars as u32,
            size: (size as u32).next_multiple_of(alignment),
            alignment,
            offsets,
            depth,
        })
    }

    pub fn get(&self, id: u32) -> Result<&Type> {
        self.0.get(&id).ok_or_else(|| format!("%{id} is no type"))?.as_ref().map_err(String::clone)
    }

    pub fn shape(&self, id: u32) -> Result<&Shape> {
        Ok(&self.get(id)?.shape)
    }

    pub fn pointee(&self, id: u32) -> Result<u32> {
        let Shape::Pointer(target) = self.shape(id)? else { return Err(format!("%{id} is no pointer")) };
        Ok(*target)
    }

    /// How many members or elements a value has, or nothing for a single scalar.
    pub fn width(&self, id: u32) -> Result<Option<u32>> {
        let ty = self.get(id)?;
        Ok(match &ty.shape {
            _ if ty.scalars > MAX_VALUE => {
                return unsupported(format_args!("a value of more than {MAX_VALUE} scalars"));
            }
            _ if ty.scalars == 0 => Some(0),
            Shape::Vector(_, count) | Shape::Matrix(_, count) | Shape::Array(_, count) => Some(*count),
            Shape::Struct(members) => Some(members.len() as u32),
            Shape::SampledImage(_) => Some(2),
            _ => None,
        })
    }

    /// The type of a member or element, and the number of scalars before it.
    pub fn part(&self, id: u32, index: u32) -> Result<(u32, u32)> {
        match self.shape(id)? {
            Shape::Vector(part, _) | Shape::Matrix(part, _) | Shape::Array(part, _) | Shape::SampledImage(part) => {
                Some((*part, index.saturating_mul(self.get(*part)?.scalars)))
            }
            Shape::Struct(members) => members.get(index as usize).copied(),
            _ => None,
        }
        .ok_or_else(|| format!("%{id} has no part {index}"))
    }

    pub fn kinds(&self, id: u32) -> Result<Vec<Kind>> {
        let Some(width) = self.width(id)? else {
            return Ok(vec![if let Shape::Scalar { kind, .. } = self.shape(id)? { *kind } else { Kind::Int }]);
        };
        Ok((0..width).map(|index| self.kinds(self.part(id, index)?.0)).collect::<Result<Vec<_>>>()?.concat())
    }
}

const PHYSICAL: u32 = rspirv::spirv::StorageClass::PhysicalStorageBuffer as u32;
