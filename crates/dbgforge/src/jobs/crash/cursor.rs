//! Follows the parts of a view through the dump's memory.

use super::Value;
use super::dump::Memory;
use super::object::{Object, Storage};
use super::show::Viewer;
use crate::library::Shape;
use crate::model::{Type, TypeId, TypeTable};

/// What a cursor needs of a viewer, whose own lifetime is longer than that of a view.
pub trait Shows {
    fn types(&self) -> &TypeTable;
    fn memory(&self) -> &Memory;
    fn show(&self, object: &Object, depth: usize) -> Option<Value>;
}

impl Shows for Viewer<'_> {
    fn types(&self) -> &TypeTable {
        self.types
    }

    fn memory(&self) -> &Memory {
        &self.activation.modules.dump.memory
    }

    fn show(&self, object: &Object, depth: usize) -> Option<Value> {
        Viewer::show(self, object, depth)
    }
}

#[derive(Clone, Copy)]
enum Form<'a> {
    Shape(&'a Shape),
    Type(TypeId),
}

#[derive(Clone)]
pub struct Cursor<'a> {
    viewer: &'a dyn Shows,
    pub storage: Storage,
    form: Form<'a>,
    /// The innermost node around it.
    node: &'a Shape,
}

impl<'a> Cursor<'a> {
    pub fn new(viewer: &'a dyn Shows, storage: Storage, node: &'a Shape) -> Self {
        Self { viewer, storage, form: Form::Shape(node), node }
    }

    fn with(&self, storage: Storage, shape: &'a Shape) -> Self {
        let form = if let &Shape::Of(ty) = shape { Form::Type(ty) } else { Form::Shape(shape) };
        let node = if matches!(shape, Shape::Node { .. }) { shape } else { self.node };
        Self { viewer: self.viewer, storage, form, node }
    }

    pub fn size(&self) -> Option<u64> {
        match self.form {
            Form::Shape(shape) => shape.size(self.viewer.types()),
            Form::Type(ty) => self.viewer.types().size(ty),
        }
    }

    pub fn get(&self, name: &str) -> Option<Self> {
        let Form::Shape(Shape::Node { parts, .. }) = self.form else { return None };
        let part = parts.iter().find(|part| part.name == name)?;
        Some(self.with(self.storage.plus(part.offset), &part.shape))
    }

    /// A number, or the address in a pointer.
    pub fn number(&self) -> Option<u64> {
        let bits = self.storage.number(self.size()?, self.viewer.memory())? as u64;
        match self.form {
            Form::Shape(&Shape::Bits { shift, width }) => Some(bits >> shift & ((1 << width) - 1)),
            _ => Some(bits),
        }
    }

    pub fn count(&self, name: &str) -> Option<u64> {
        self.get(name)?.number()
    }

    pub fn signed(&self, name: &str) -> Option<i64> {
        let part = self.get(name)?;
        let unused = 64u64.checked_sub(part.size()?.checked_mul(8)?).filter(|&unused| unused < 64)?;
        Some((part.number()? as i64) << unused >> unused)
    }

    /// What a pointer points to, or the first element of an array.
    pub fn target(&self) -> Option<Self> {
        let pointee = || self.number().map(Storage::Memory);
        match self.form {
            Form::Shape(Shape::Pointer(target)) => Some(self.with(pointee()?, target)),
            Form::Shape(Shape::Link) => Some(self.with(pointee()?, self.node)),
            Form::Shape(Shape::Array(element, _)) => Some(self.with(self.storage.clone(), element)),
            Form::Shape(_) => None,
            Form::Type(ty) => match self.viewer.types().bare(ty) {
                &Type::Pointer(_, target) => {
                    Some(Self { storage: pointee()?, form: Form::Type(target), ..self.clone() })
                }
                Type::Array(array) => Some(Self { form: Form::Type(array.element), ..self.clone() }),
                _ => None,
            },
        }
    }

    pub fn follow(&self, name: &str) -> Option<Self> {
        self.get(name)?.target()
    }

    /// The element that lies `index` places on. A negative one wraps around.
    pub fn step(&self, index: u64) -> Option<Self> {
        Some(Self { storage: self.storage.plus(index.wrapping_mul(self.size()?)), ..self.clone() })
    }

    /// How many elements lie between this pointer and a later one.
    pub fn distance_to(&self, later: &Self) -> Option<u64> {
        later.number()?.checked_sub(self.number()?)?.checked_div(self.target()?.size()?)
    }

    pub fn object(&self) -> Option<Object> {
        let Form::Type(ty) = self.form else { return None };
        Some(Object { ty, storage: self.storage.clone() })
    }

    /// As a member of something at `depth`.
    pub fn show(&self, depth: usize) -> Option<Value> {
        self.viewer.show(&self.object()?, depth + 1)
    }
}
