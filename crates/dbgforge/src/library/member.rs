//! Finds the members of a type by their names.

use super::{Kind, Part, Shape, View};
use crate::model::{Aggregate, Field, PointerKind, QualifiedName, Type, TypeId, TypeTable};

/// How many bases and wrappers one search opens. A type that contains itself would otherwise never end.
const MAX_VISITS: usize = 64;
/// No class of a library has more members, and each search would pass them all.
const MAX_MEMBERS: usize = 256;

/// A value at an offset into an object.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub types: &'a TypeTable,
    pub ty: TypeId,
    pub offset: u64,
}

/// The arguments of a template, from the text between its brackets.
pub fn split_arguments(arguments: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let is_separator = move |character| {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    arguments.split(is_separator).map(str::trim)
}

/// A template's name, and the text between its brackets. Another name has no such text.
pub fn split_template(name: &str) -> (&str, &str) {
    match name.split_once('<') {
        Some((template, rest)) => (template, rest.strip_suffix('>').unwrap_or(rest)),
        None => (name, ""),
    }
}

impl<'a> Member<'a> {
    pub fn whole(ty: TypeId, types: &'a TypeTable) -> Self {
        Self { types, ty, offset: 0 }
    }

    pub fn class(self) -> Option<&'a Aggregate> {
        self.types.aggregate(self.ty).filter(|class| class.fields.len() + class.bases.len() <= MAX_MEMBERS)
    }

    pub fn size(self) -> Option<u64> {
        self.types.size(self.ty)
    }

    /// The name of its type, without scopes.
    pub fn type_name(self) -> &'a str {
        self.types.bare(self.ty).name().map_or("", QualifiedName::leaf)
    }

    /// GCC's link-time optimisation leaves them out of names.
    pub fn template_argument(self, index: usize) -> Option<&'a str> {
        split_arguments(split_template(self.type_name()).1).nth(index).filter(|argument| !argument.is_empty())
    }

    pub fn at(self, offset: u64, ty: TypeId) -> Self {
        Self { ty, offset: self.offset.saturating_add(offset), ..self }
    }

    pub fn bases(self) -> impl DoubleEndedIterator<Item = Self> {
        let bases = self.class().into_iter().flat_map(|class| &class.bases);
        bases.filter_map(move |base| Some(self.at(base.offset?, base.ty)))
    }

    pub fn fields(self) -> impl DoubleEndedIterator<Item = (&'a Field, Self)> {
        let fields = self.class().into_iter().flat_map(|class| &class.fields);
        fields.map(move |field| (field, self.at(field.bit_offset / 8, field.ty)))
    }

    /// As C++ finds a name: also in bases and anonymous members.
    pub fn field(self, name: &str) -> Option<(&'a Field, Self)> {
        let mut pending = smallvec::SmallVec::<[Self; 8]>::new();
        pending.push(self);
        for _ in 0..MAX_VISITS {
            let outer = pending.pop()?;
            if let Some(found) = outer.fields().find(|(field, _)| field.name == name) {
                return Some(found);
            }
            pending.extend(outer.bases().rev());
            pending.extend(outer.fields().rev().filter(|(field, _)| field.name.is_empty()).map(|found| found.1));
        }
        None
    }

    /// The member that a path such as `a.b` leads to.
    pub fn get(self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self, |outer, name| Some(outer.field(name)?.1))
    }

    /// The first of some paths that leads to a member. Versions of a library differ in them.
    pub fn any(self, paths: &[&str]) -> Option<Self> {
        paths.iter().find_map(|path| self.get(path))
    }

    pub fn holds_data(self) -> bool {
        let mut pending = smallvec::SmallVec::<[Self; 8]>::new();
        pending.push(self);
        for _ in 0..MAX_VISITS {
            let Some(next) = pending.pop() else { return false };
            match next.class() {
                _ if next.size() == Some(0) => continue,
                Some(class) if class.size.is_some() && class.variants.is_none() => {}
                _ => return true,
            }
            pending.extend(next.bases().chain(next.fields().map(|found| found.1)));
        }
        true
    }

    /// The one member or base that is not empty.
    pub fn inner(self) -> Option<Self> {
        let all = self.bases().chain(self.fields().map(|found| found.1));
        let mut inner = all.filter(|member| member.holds_data());
        let only = inner.next()?;
        inner.next().is_none().then_some(only)
    }

    /// The number or pointer inside any number of wrappers.
    pub fn scalar(self) -> Option<Self> {
        let mut layers = std::iter::successors(Some(self), |outer| outer.inner()).take(MAX_VISITS);
        layers.find(|member| self.types.is_scalar(member.ty))
    }

    /// What the pointer inside points to.
    pub fn target(self) -> Option<Self> {
        match *self.types.bare(self.scalar()?.ty) {
            Type::Pointer(PointerKind::Plain, target) => Some(Self::whole(target, self.types)),
            _ => None,
        }
    }

    /// The first element of an array, and their number.
    pub fn elements(self) -> Option<(Self, u64)> {
        let Type::Array(array) = self.types.bare(self.ty) else { return None };
        let [length] = array.lengths[..] else { return None };
        Some((self.at(0, array.element), length.unwrap_or(0)))
    }

    pub fn shape(self) -> Shape {
        Shape::Of(self.ty)
    }

    /// Itself, if its type is complete.
    pub fn part(self, name: &str) -> Option<Part> {
        self.size().map(|_| Part::new(name, self.offset, self.shape()))
    }

    /// The number inside, without a sign: a negative one then fails the checks as too large.
    pub fn count(self, name: &str) -> Option<Part> {
        let number = self.scalar()?;
        let size = number.size().filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
        let is_integer =
            matches!(self.types.bare(number.ty), Type::Primitive(_)) && self.types.is_signed(number.ty).is_some();
        is_integer.then(|| Part::new(name, number.offset, Shape::Unsigned(size as u32)))
    }

    /// The pointer inside, if its target is complete.
    pub fn pointer(self, name: &str) -> Option<Part> {
        self.target()?.size()?;
        self.scalar()?.part(name)
    }

    /// The pointer inside, with another target.
    pub fn pointer_to(self, name: &str, target: Shape) -> Option<Part> {
        target.size(self.types)?;
        self.pointer_as(name, target.pointer())
    }

    pub fn pointer_as(self, name: &str, shape: Shape) -> Option<Part> {
        self.target()?;
        Some(Part::new(name, self.scalar()?.offset, shape))
    }

    /// The view of something that shows as this member.
    pub fn as_wrapped(self) -> Option<View> {
        View::new(Kind::Wrapper, [self.part("value")?])
    }

    pub fn as_utf8(self, length: Self) -> Option<View> {
        View::new(Kind::Utf8Text, [self.pointer_to("data", Shape::Unsigned(1))?, length.count("length")?])
    }

    /// The view of text at this pointer.
    pub fn as_text(self, length: Self) -> Option<View> {
        let unit_size = self.target()?.size().filter(|size| matches!(size, 1 | 2 | 4))? as u8;
        View::new(Kind::Text { unit_size }, [self.pointer("data")?, length.count("length")?])
    }
}
