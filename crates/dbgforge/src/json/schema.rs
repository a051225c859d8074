//! The format's structure. These comments become the descriptions in `docs/model.schema.json`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::model;

/// Each version has only added to the one before it.
pub const VERSION: u32 = 2;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares JSON objects. The fields behind `;` may be left out.
macro_rules! objects {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$required_doc:meta])* $required:ident: $required_type:ty),*;
        $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Serialize, Deserialize, PartialEq)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$required_doc])* pub $required: $required_type,)*
            $($(#[$optional_doc])* #[serde(default, skip_serializing_if = "is_default")] pub $optional: $optional_type,)*
        }
    )*};
}

/// Declares a choice of words that mirrors an enum of the model.
macro_rules! words {
    ($($name:ident = $model:path { $($(#[$attribute:meta])* $variant:ident),* })*) => {$(
        #[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$attribute])* $variant,)* }

        impl From<$model> for $name {
            fn from(value: $model) -> Self {
                match value { $(<$model>::$variant => Self::$variant,)* }
            }
        }

        impl From<$name> for $model {
            fn from(value: $name) -> Self {
                match value { $($name::$variant => Self::$variant,)* }
            }
        }
    )*};
}

words! {
    Architecture = crate::target::Architecture { X86, X64, Arm64, Ptx, Sass, #[serde(rename = "amdgpu")] AmdGpu, #[serde(rename = "spirv")] SpirV, Other32, Other64 }
    AddressSpace = crate::target::AddressSpace { Global, Shared, Private, Constant, Parameter }
    Platform = crate::target::Platform { Windows, SystemV, Apple }
    Language = crate::model::Language { C, Cpp, Rust, Go, Fortran, Ada, Pascal, Java, #[serde(rename = "csharp")] CSharp, Assembly, Other }
    Aggregates = crate::abi::Aggregates { BySize, ByMembers, Aarch64, OnStack, ByReference }
    CallingConvention = crate::model::CallingConvention { C, Stdcall, Fastcall, Thiscall, Vectorcall }
    Access = crate::model::Access { Private, Protected, Public }
    Encoding = crate::model::Encoding {
        Boolean, Signed, Unsigned, SignedCharacter, UnsignedCharacter, Unicode, Float, ExtendedFloat, Complex, ExtendedComplex
    }
}

/// Debug information in dbgforge's model.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Model"))]
#[serde(deny_unknown_fields)]
pub struct Document<U> {
    /// For editors; it is ignored.
    #[serde(default, rename = "$schema")]
    _schema: Option<String>,
    /// The version of the format: 1 or 2.
    #[serde(rename = "dbgforge")]
    _version: u32,
    pub architecture: Architecture,
    pub platform: Platform,
    #[serde(default)]
    pub program: Option<Program>,
    /// By keys of your choice. `void`, `unknown`, `bool`, `i8` to `i64`, `u8` to `u64`, `f32` and `f64` are built in.
    #[serde(default)]
    pub types: IndexMap<String, Type>,
    pub units: Vec<U>,
    /// The machine code, against which steps are checked, and of which `emit --image` makes a DLL.
    #[serde(default)]
    pub code: Vec<Code>,
}

/// An offset from the function's `at`, or a symbol with an optional offset: `main.cold+0x10`.
#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected an offset, or a symbol such as \"main+0x10\"")]
pub enum Position {
    Offset(u64),
    Symbol(String),
}

/// The first position, and the one after the last.
pub type Range = [Position; 2];

/// A number, or a value's bytes in the order of memory, in hexadecimal.
#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a number, or bytes in hexadecimal such as \"0000803f\"")]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    Real(f64),
    Bytes(String),
}

#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a path, or an object with `path`, `md5` and `text`")]
pub enum File {
    Path(String),
    Checked(CheckedFile),
}

/// A number of elements, or a postfix program that gives it in the frame of the array's function.
#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a number, null, or a postfix program such as [\"rbx\"]")]
pub enum Length {
    Fixed(u64),
    Computed(Vec<String>),
}

/// What is stored of a target's address: itself, or its distance from the start of the field.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RelocationKind {
    Address32,
    Address64,
    Relative32,
}

/// The name of a calling convention, or one of your own.
#[derive(Serialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Convention {
    Named(String),
    Own(Box<OwnConvention>),
}

/// The derived one would not say which field is wrong.
impl<'de> Deserialize<'de> for Convention {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(input)? {
            serde_json::Value::String(name) => Ok(Self::Named(name)),
            fields => serde_json::from_value(fields).map(Self::Own).map_err(serde::de::Error::custom),
        }
    }
}

/// What the instruction that ends at `at` does to the frame. An `offset` counts up from the stack pointer.
#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    Push {
        at: Position,
        register: String,
    },
    Allocate {
        at: Position,
        size: u32,
    },
    SetFramePointer {
        at: Position,
        register: String,
        #[serde(default)]
        offset: u32,
    },
    Save {
        at: Position,
        register: String,
        offset: u32,
    },
    /// In an epilogue, raises the stack pointer until it is `remaining` bytes below its place at the entry.
    Release {
        at: Position,
        #[serde(default)]
        remaining: u32,
    },
    /// Ends an epilogue that more code follows.
    Resume {
        at: Position,
    },
}

/// Where a value is. An address is a register or `frame` with an optional offset, as `rsp+16`, or `static:SYMBOL`.
#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Location {
    Register(String),
    /// At an address.
    Memory(String),
    /// At an address in a GPU's memory of one kind.
    InSpace {
        space: AddressSpace,
        address: String,
    },
    /// At a symbol, with an optional offset.
    Static(String),
    /// At a thread-local symbol, or at an offset into each thread's storage.
    ThreadLocal(Position),
    /// At an offset from the pointer that is stored at an address.
    Indirect {
        pointer: String,
        #[serde(default, skip_serializing_if = "is_default")]
        offset: i64,
    },
    Constant(Constant),
    /// What a register held when the function was entered.
    EntryValue(String),
    /// The result of a postfix program.
    ComputedValue(Vec<String>),
    /// At the address that a postfix program gives.
    ComputedAddress(Vec<String>),
    /// By rising offset. What no piece covers is not known.
    Pieces(Vec<Piece>),
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Type {
    Primitive(Primitive),
    Pointer {
        to: String,
    },
    Reference {
        to: String,
    },
    RvalueReference {
        to: String,
    },
    Compressed(Compressed),
    MemberPointer {
        class: String,
        to: String,
    },
    Const {
        of: String,
    },
    Volatile {
        of: String,
    },
    Atomic {
        of: String,
    },
    /// Another key for a type.
    Alias {
        of: String,
    },
    Typedef(Typedef),
    Array(Array),
    /// Text of a fixed number of one-byte characters.
    String {
        length: u64,
    },
    Function(Signature),
    Enum(Enum),
    Struct(Aggregate),
    Class(Aggregate),
    Union(Aggregate),
}

objects! {
    /// Where the sections and symbols lie. A compiler leaves this out.
    Program {
        sections: Vec<Section>,
        /// Each symbol's position. A suffix such as `#2` tells duplicate names apart.
        symbols: IndexMap<String, u64>;
        /// The address of position zero, in hexadecimal. Only a linked program has one.
        base: Option<String>,
        /// The positions between which the first values of thread-locals lie.
        thread_locals: Option<[u64; 2]>,
    }
    Section { name: String, start: u64, size: u64; code: bool, }
    Code {
        /// A symbol, with an optional offset.
        at: String,
        /// In hexadecimal.
        bytes: String;
        relocations: Vec<Relocation>,
    }
    Relocation {
        /// Of the field, in `bytes`.
        offset: u32,
        kind: RelocationKind,
        /// A symbol.
        to: String;
        /// Added to its address: -4 for a call of x86 or x64.
        addend: i64,
    }
    CheckedFile {
        path: String;
        md5: Option<String>,
        /// The source itself.
        text: Option<String>,
    }

    /// What one run of a compiler describes.
    Unit {
        /// The path of the main source file.
        name: String;
        /// Where the compiler ran. If it is absolute, relative paths count from here.
        directory: String,
        producer: String,
        language: Option<Language>,
        /// A `file` is an index into these, by default 0. Without any, the unit's name is the only file.
        files: Vec<File>,
        /// The functions that are inlined, by keys of your choice.
        inlined: IndexMap<String, Subprogram>,
        functions: Vec<Function>,
        globals: Vec<Global>,
    }
    Subprogram {
        name: String;
        linkage_name: String,
        /// A type of the kind `function`.
        r#type: Option<String>,
        file: usize,
        line: u32,
        /// Whether other units cannot name it.
        local: bool,
    }
    Function {
        name: String,
        /// Its entry: a symbol, with an optional offset.
        at: String;
        /// How many bytes of code it has: 0 if it was dropped. A function in several parts has `ranges` instead.
        size: Option<u64>,
        ranges: Vec<Range>,
        linkage_name: String,
        /// A type of the kind `function`.
        r#type: Option<String>,
        /// With `line`, where it is declared. It is also the default for the function's rows and calls.
        file: usize,
        line: u32,
        /// Whether other units cannot name it.
        local: bool,
        prologue_end: Option<Position>,
        /// The innermost line of each stretch of code.
        lines: Vec<Row>,
        /// Where statements start, if not at each row. Several may start at one position.
        statements: Vec<Statement>,
        /// How it builds its frame and takes it down, for the unwind tables. A function without a frame has an empty list.
        steps: Option<Vec<Step>>,
        /// What the system calls when an exception passes. It needs `steps`.
        handler: Option<Handler>,
        /// Says where the frame is, for a function without `steps`.
        frame: Vec<FrameRule>,
        /// Places the parameters at the entry, by the function's `type`.
        convention: Option<Convention>,
        /// For how many bytes of code the arguments stay where the convention puts them: by default for one instruction.
        arguments_stay: u32,
        /// Whether it is called otherwise than C is. A `convention` decides this.
        own_convention: bool,
        variables: Vec<Variable>,
        /// Blocks and inlined calls, each behind its parent.
        scopes: Vec<Scope>,
    }
    Handler {
        /// The symbol of Windows' language-specific handler, or of a personality routine.
        routine: String;
        /// The symbol of its data.
        data: Option<String>,
    }
    Row {
        at: Position,
        /// From 1. Code with line 0 has no line.
        line: u32;
        column: u32,
        file: Option<usize>,
        /// By default a row reaches to the next, or to the end of its part of the function.
        end: Option<Position>,
    }
    Statement {
        at: Position,
        line: u32;
        column: u32,
        file: Option<usize>,
    }

    /// A convention that differs from a named one in some fields.
    OwnConvention {
        like: String;
        /// For integers and pointers, in order.
        integers: Option<Vec<String>>,
        floats: Option<Vec<String>>,
        /// Whether an argument of one kind also uses up a register of the other.
        shares_positions: Option<bool>,
        /// The register of a method's `this`.
        this: Option<String>,
        /// The register of the pointer to a result in memory.
        result_pointer: Option<String>,
        /// Whether a method returns every structure through a pointer that follows `this`.
        microsoft_methods: Option<bool>,
        /// How structures are passed.
        aggregates: Option<Aggregates>,
        /// How they are returned.
        results: Option<Aggregates>,
        /// How many bytes lie between the caller's stack pointer and the first argument on the stack.
        stack_start: Option<u32>,
        /// The least room that an argument takes on the stack.
        stack_slot: Option<u32>,
        /// The most that it is aligned to.
        stack_alignment: Option<u32>,
    }

    /// How to find the frame, which is the stack pointer before the call, over some code.
    FrameRule {
        range: Range,
        /// The frame's address, as `rsp+8`.
        base: String;
        /// Whether the frame's address is stored at `base`, and is not `base` itself.
        stored: bool,
        /// The address of each of the caller's registers that is saved.
        saved: IndexMap<String, String>,
    }
    /// A block or, with `inlined`, an inlined call.
    Scope {
        ranges: Vec<Range>;
        /// An index into the function's `scopes`. By default the scope lies directly in the function.
        parent: Option<usize>,
        /// A key of the unit's `inlined`, or else just the function's name.
        inlined: Option<String>,
        call: Option<Call>,
        variables: Vec<Variable>,
    }
    Call { line: u32; column: u32, file: Option<usize>, }
    Variable {
        name: String,
        r#type: String;
        parameter: bool,
        /// Whether it is the hidden pointer to the result, which the function's `convention` places.
        result_pointer: bool,
        /// Where it is throughout its scope.
        location: Option<Location>,
        /// Where it is over ranges that do not overlap. Elsewhere its value is not known.
        locations: Vec<Stay>,
    }
    Stay { range: Range, location: Location; }
    Piece { offset: u32, size: u32, location: Location; }
    Global {
        name: String,
        r#type: String,
        /// `static`, `thread_local` or `constant`; or, counted from a heap's base, `memory` or `indirect`.
        location: Location;
        /// Whether other units cannot name it.
        local: bool,
    }

    Primitive {
        encoding: Encoding,
        size: u32;
        /// By default its key.
        name: Option<String>,
    }
    /// A reference to the object at `base + (bits >> tag_bits << shift)`. It is null if no bit but the tags is set.
    Compressed {
        /// A structure or class.
        to: String,
        /// In bytes.
        size: u8,
        /// Where the heap's address is: a `register`, `static` or `constant`, or the `computed_value` `static:SYMBOL`.
        base: Location;
        shift: u8,
        tag_bits: u8,
    }
    Typedef {
        of: String;
        /// By default its key.
        name: Option<String>,
        language: Option<Language>,
        /// Whether it is declared in a class or function.
        local: bool,
    }
    Array {
        of: String,
        /// In source order. `null` is a length that is not known.
        lengths: Vec<Option<Length>>;
        /// Whether the first index varies fastest, as in Fortran.
        column_major: bool,
        /// Whether it is one value to the processor, which calls pass in a register.
        vector: bool,
    }
    Signature {
        result: String;
        /// Without `this`.
        parameters: Vec<String>,
        variadic: bool,
        class: Option<String>,
        this: Option<String>,
        /// On x86; by default `c`. It only labels the type, and places no argument.
        calling_convention: Option<CallingConvention>,
    }
    Enum {
        size: u32;
        /// By default its key. An unnamed type has an empty name.
        name: Option<String>,
        language: Option<Language>,
        signed: bool,
        /// Whether its values are named through it, as those of C++'s `enum class` are.
        scoped: bool,
        underlying: Option<String>,
        values: Vec<Enumerator>,
    }
    Enumerator { name: String, value: Constant; }
    Aggregate {
        ;
        /// By default its key. An unnamed type has an empty name.
        name: Option<String>,
        language: Option<Language>,
        /// A type that is only declared has none.
        size: Option<u64>,
        bases: Vec<Base>,
        fields: Vec<Field>,
        /// Whether the members of anonymous unions stand among the fields, and so may overlap.
        flattened: bool,
        /// For a tagged union, the field that says which of `variants` is live.
        tag: Option<Field>,
        variants: Vec<Variant>,
        statics: Vec<StaticMember>,
        methods: Vec<Method>,
        /// The types that are declared inside.
        nested: Vec<String>,
        template_parameters: Vec<TemplateParameter>,
        /// Whether calls pass and return it through a hidden pointer.
        by_reference: bool,
        /// The name of the field that holds the length of the last one, which is an array without a length.
        length_field: Option<String>,
    }
    /// A type or, with `value`, a constant of that type.
    TemplateParameter { name: String, r#type: String; value: Option<Constant>, }
    Base {
        r#type: String;
        /// A virtual base has none.
        offset: Option<u64>,
        /// A virtual base's offset is stored this many bytes before the table of virtual functions.
        table_offset: Option<u32>,
        /// In Microsoft's ABI: the offset of the class's pointer to its table of virtual bases, and this base's index there.
        vbtable: Option<[u32; 2]>,
        access: Option<Access>,
    }
    Field {
        /// Empty for an anonymous structure or union.
        name: String,
        r#type: String,
        /// In bytes.
        offset: u64;
        /// For a bit field, how many bits behind `offset` it starts.
        bit: u32,
        /// The width of a bit field.
        bits: Option<u32>,
        access: Option<Access>,
    }
    Variant {
        fields: Vec<Field>;
        /// The variant without one is live when the tag has no other's value.
        tag_value: Option<Constant>,
    }
    StaticMember { name: String, r#type: String; value: Option<Constant>, access: Option<Access>, }
    Method {
        name: String,
        r#type: String;
        access: Option<Access>,
        /// Whether the compiler made it.
        artificial: bool,
        r#virtual: bool,
        pure: bool,
        /// Its index in the table of virtual functions.
        slot: Option<u32>,
    }
}

/// Where a row that starts at `start` ends, unless it says so. `None` if it lies outside the function.
pub fn usual_row_end(
    function: &model::RangeSet,
    start: model::Position,
    next: Option<model::Position>,
) -> Option<model::Position> {
    let part =
        function.within(model::Range::new(start, model::Range::ALL.end)).next().filter(|part| part.start == start)?;
    Some(next.map_or(part.end, |next| next.min(part.end)))
}

#[cfg(test)]
mod tests {
    /// `DBGFORGE_WRITE_SCHEMA=1 cargo test --lib` writes the file anew.
    #[test]
    fn the_published_schema_is_current() {
        let schema = serde_json::to_string_pretty(&schemars::schema_for!(super::Document<super::Unit>)).unwrap() + "\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/model.schema.json");
        if std::env::var_os("DBGFORGE_WRITE_SCHEMA").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap().lines().eq(schema.lines()));
    }
}
