//! Where the types of standard libraries keep their values.
//!
//! A [`View`] is made from the layout that the debug information gives, so a version of a library whose members have
//! other names gets none. Natvis and `crash` know only the few kinds of view, and nothing of any library.

mod cpp;
mod fortran;
mod go;
mod member;
mod rust;

pub use fortran::{ARRAY_DESCRIPTOR, COUNTED_STRING, FORTRAN_SCOPE};
pub use member::split_arguments;

use std::sync::OnceLock;

use self::member::Member;
use crate::model::{Text, Type, TypeId, TypeTable};

/// How the parts of a view give its value. The names in each comment are those of the parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// `value` is all of it.
    Wrapper,
    /// `length` code units at `data`.
    Text { unit_size: u8 },
    /// The same in bytes, where the language says that they are UTF-8.
    Utf8Text,
    /// The same if `is_long`, and else `short_length` of them in `short_data`.
    ShortText { unit_size: u8 },
    /// Bytes at `data`, up to a zero.
    TerminatedText,
    /// A stream's bytes, from `put_begin` or else `get_begin`, up to `put` or `end`, whichever is higher.
    StreamText,
    /// The array `items`, which starts with `first`.
    Array,
    /// `length` elements from `first` on.
    InlineArray,
    /// `length` elements at `data`, which has room for `capacity`.
    Slice,
    /// `length` elements at `data`.
    Span,
    /// The array that `items` points to.
    FixedSpan,
    /// The elements from `begin` to `end`, which have room up to `limit`.
    Vector,
    /// `length` bits in `words`.
    Bits,
    /// The bits from `words` up to bit `end_bit` of `end_word`.
    BitRange,
    /// From `first` in the block `first_block[0]` to `last` in `last_block[0]`. The first block ends at `block_end`.
    Deque,
    /// `length` elements from the index `start` on, in `blocks`.
    Blocks,
    /// `length` elements from the index `start` on, wrapping around at `capacity`, at `data`.
    Ring,
    /// The same up to the index `end`.
    RingRange,
    /// `length` nodes from `first` on, each with `next` and `value`.
    List,
    /// The same up to a null pointer.
    ForwardList,
    /// `length` nodes under `root`, each with `left`, `right` and `value`.
    Tree,
    /// `length` entries, each with `key` and in a map `value`, lie before `entries`. Those are in use for which a
    /// byte of `control`, up to the index `mask`, is below 0x80.
    SwissTable(Entries),
    /// `length` entries under `root`, which is `height` above the leaves. A node has `length` of `keys` and in a map
    /// `values`, one more of `edges`, and is the edge `index` of its `parent`.
    BTree(Entries),
    /// `length` entries in the group `small`, or in `table_count` of `tables`. A table stands first at its `index`, and
    /// has `groups` up to the index `mask`. A group has bytes of `control` and `slots`, each with `key` and `value`.
    GoMap(Entries),
    /// Elements at `data`. Dimension N goes from `lowerN` to `upperN`, in steps of `strideN` times `span` bytes.
    /// `bytes` is the same pointer, to single bytes that each start an `element`.
    Strided { rank: u8 },
    /// `item0` and on.
    Tuple { count: u8 },
    /// The one of `item0` and on that `index` names.
    Variant { count: u8 },
    /// `value`, if `is_set`.
    Optional,
    /// What `pointer` points to.
    UniquePointer,
    /// The same, with its number of owners, less `bias`, in `counts->owners`.
    SharedPointer { bias: u8 },
    /// The same while there are owners.
    WeakPointer { bias: u8 },
    /// `node->value`, which has `node->owners`.
    Counted,
    /// `length` elements from `node->value` on, which are bytes of text or not.
    CountedSlice { is_text: bool },
    /// `node->value`, unless `node` is null.
    Iterator,
    /// A callable: `target` is null or leads to its code, and `state` is what it has captured.
    Function,
    /// A value whose type follows from the address in `table`. The pointer `data` lies beside that.
    Interface,
}

/// How the entries of a table or a tree show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entries {
    /// Those of a set.
    Keys,
    /// Each value has its key for a name.
    ByKey,
    /// Keys and values take turns, since a name would not show all of a key.
    Pairs,
}

impl Entries {
    fn of_map(key: Member) -> Self {
        let is_text = matches!(key.type_name(), "String" | "&str" | "ref$<str$>" | "PathBuf" | "OsString");
        let is_plain = is_text || go::is_string(key) || key.types.is_signed(key.ty).is_some();
        if is_plain { Self::ByKey } else { Self::Pairs }
    }
}

#[derive(Clone, Debug)]
pub struct View {
    pub kind: Kind,
    pub parts: Vec<Part>,
}

/// Bytes of an object, seen as a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub name: Text,
    pub offset: u64,
    pub shape: Shape,
}

/// A type that the program need not have.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Of(TypeId),
    /// An integer of this size.
    Unsigned(u32),
    /// Some bits of a byte.
    Bits {
        shift: u8,
        width: u8,
    },
    Pointer(Box<Shape>),
    Array(Box<Shape>, u64),
    Node {
        size: u64,
        parts: Vec<Part>,
    },
    /// A pointer to the innermost node around it.
    Link,
    /// The address that tells an interface's type.
    Table,
}

impl Part {
    pub fn new(name: &str, offset: u64, shape: Shape) -> Self {
        Self { name: name.into(), offset, shape }
    }
}

impl Shape {
    pub fn pointer(self) -> Self {
        Self::Pointer(Box::new(self))
    }

    pub fn array(self, length: u64) -> Self {
        Self::Array(Box::new(self), length)
    }

    pub fn size(&self, types: &TypeTable) -> Option<u64> {
        match self {
            Self::Of(ty) => types.size(*ty),
            Self::Unsigned(size) => Some((*size).into()),
            Self::Bits { .. } => Some(1),
            Self::Pointer(_) | Self::Link | Self::Table => Some(types.pointer_size().into()),
            Self::Array(element, length) => element.size(types)?.checked_mul(*length),
            Self::Node { size, .. } => Some(*size),
        }
    }

    /// A node that is never an element of an array, so that its size need only hold its parts.
    pub fn node(parts: Vec<Part>, types: &TypeTable) -> Option<Self> {
        let end = |part: &Part| part.offset.checked_add(part.shape.size(types)?);
        let size = parts.iter().try_fold(0, |size: u64, part| Some(size.max(end(part)?)))?;
        Some(Self::Node { size, parts })
    }
}

impl View {
    fn new(kind: Kind, parts: impl Into<Vec<Part>>) -> Option<Self> {
        Some(Self { kind, parts: parts.into() })
    }
}

/// Makes the views of one program's types.
pub struct Views<'a> {
    types: &'a TypeTable,
    /// Made when a container first needs it.
    nodes: OnceLock<cpp::Nodes<'a>>,
}

impl<'a> Views<'a> {
    pub fn new(types: &'a TypeTable) -> Self {
        Self { types, nodes: OnceLock::new() }
    }

    /// Names decide, and not languages, since a PDB calls every language C++.
    pub fn of(&self, ty: TypeId) -> Option<View> {
        let Type::Aggregate(class) = self.types.bare(ty) else { return None };
        class.size?;
        let name = class.name.as_ref()?;
        if class.length_field.is_some() {
            let array = self.types.counted_array(ty)?;
            let length = Part::new("length", array.length_offset, Shape::Of(array.length_type));
            return View::new(Kind::InlineArray, [length, Part::new("first", array.offset, Shape::Of(array.element))]);
        }
        let object = Member::whole(ty, self.types);
        match name.scope() {
            scope if cpp::is_library(scope) => {
                cpp::view(object, || self.nodes.get_or_init(|| cpp::Nodes::new(self.types)))
            }
            FORTRAN_SCOPE => fortran::view(object),
            scope => rust::view(scope, object).or_else(|| go::view(scope, object)),
        }
    }
}
