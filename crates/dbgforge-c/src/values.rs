//! The plain values of the API, and what they stand for.

// The constants are for the header. Here, each is an index into the list beside it.
#![allow(dead_code)]

use dbgforge::codegen::*;

use crate::boundary::{Result, choice, dbgforge_error, dbgforge_text, items, to_error};

/// `DBGFORGE_X86`, `DBGFORGE_X64` or `DBGFORGE_ARM64`.
pub type dbgforge_architecture = u32;
pub const DBGFORGE_X86: dbgforge_architecture = 0;
pub const DBGFORGE_X64: dbgforge_architecture = 1;
pub const DBGFORGE_ARM64: dbgforge_architecture = 2;
/// Its offsets count instructions, and its text stands in the place of an object.
pub const DBGFORGE_PTX: dbgforge_architecture = 3;
pub const DBGFORGE_AMDGPU: dbgforge_architecture = 4;

pub fn architecture(number: dbgforge_architecture) -> Result<Architecture> {
    choice(
        &[Architecture::X86, Architecture::X64, Architecture::Arm64, Architecture::Ptx, Architecture::AmdGpu],
        number,
        "architecture",
    )
}

/// `DBGFORGE_WINDOWS`, `DBGFORGE_SYSTEM_V` or `DBGFORGE_APPLE`.
pub type dbgforge_platform = u32;
pub const DBGFORGE_WINDOWS: dbgforge_platform = 0;
pub const DBGFORGE_SYSTEM_V: dbgforge_platform = 1;
pub const DBGFORGE_APPLE: dbgforge_platform = 2;

pub fn platform(number: dbgforge_platform) -> Result<Platform> {
    choice(&[Platform::Windows, Platform::SystemV, Platform::Apple], number, "platform")
}

/// A `DBGFORGE_MODE_`: everything; functions, lines and unwind tables; or nothing.
pub type dbgforge_mode = u32;
pub const DBGFORGE_MODE_FULL: dbgforge_mode = 0;
pub const DBGFORGE_MODE_LINES: dbgforge_mode = 1;
pub const DBGFORGE_MODE_OFF: dbgforge_mode = 2;

pub fn mode(number: dbgforge_mode) -> Result<Mode> {
    choice(&[Mode::Full, Mode::Lines, Mode::Off], number, "mode")
}

/// A `DBGFORGE_LANGUAGE_`.
pub type dbgforge_language = u32;
pub const DBGFORGE_LANGUAGE_OTHER: dbgforge_language = 0;
pub const DBGFORGE_LANGUAGE_C: dbgforge_language = 1;
pub const DBGFORGE_LANGUAGE_CPP: dbgforge_language = 2;
pub const DBGFORGE_LANGUAGE_RUST: dbgforge_language = 3;
pub const DBGFORGE_LANGUAGE_GO: dbgforge_language = 4;
pub const DBGFORGE_LANGUAGE_FORTRAN: dbgforge_language = 5;
pub const DBGFORGE_LANGUAGE_ADA: dbgforge_language = 6;
pub const DBGFORGE_LANGUAGE_PASCAL: dbgforge_language = 7;
pub const DBGFORGE_LANGUAGE_ASSEMBLY: dbgforge_language = 8;
pub const DBGFORGE_LANGUAGE_JAVA: dbgforge_language = 9;
pub const DBGFORGE_LANGUAGE_CSHARP: dbgforge_language = 10;

pub fn language(number: dbgforge_language) -> Result<Language> {
    use Language::*;
    choice(&[Other, C, Cpp, Rust, Go, Fortran, Ada, Pascal, Assembly, Java, CSharp], number, "language")
}

/// A `DBGFORGE_ENCODING_`. The extended ones are the x87's.
pub type dbgforge_encoding = u32;
pub const DBGFORGE_ENCODING_BOOLEAN: dbgforge_encoding = 0;
pub const DBGFORGE_ENCODING_SIGNED: dbgforge_encoding = 1;
pub const DBGFORGE_ENCODING_UNSIGNED: dbgforge_encoding = 2;
pub const DBGFORGE_ENCODING_SIGNED_CHARACTER: dbgforge_encoding = 3;
pub const DBGFORGE_ENCODING_UNSIGNED_CHARACTER: dbgforge_encoding = 4;
pub const DBGFORGE_ENCODING_UNICODE: dbgforge_encoding = 5;
pub const DBGFORGE_ENCODING_FLOAT: dbgforge_encoding = 6;
pub const DBGFORGE_ENCODING_EXTENDED_FLOAT: dbgforge_encoding = 7;
pub const DBGFORGE_ENCODING_COMPLEX: dbgforge_encoding = 8;
pub const DBGFORGE_ENCODING_EXTENDED_COMPLEX: dbgforge_encoding = 9;

pub fn encoding(number: dbgforge_encoding) -> Result<Encoding> {
    use Encoding::*;
    let all = [
        Boolean,
        Signed,
        Unsigned,
        SignedCharacter,
        UnsignedCharacter,
        Unicode,
        Float,
        ExtendedFloat,
        Complex,
        ExtendedComplex,
    ];
    choice(&all, number, "encoding")
}

/// `DBGFORGE_STRUCT`, `DBGFORGE_CLASS` or `DBGFORGE_UNION`.
pub type dbgforge_aggregate_kind = u32;
pub const DBGFORGE_STRUCT: dbgforge_aggregate_kind = 0;
pub const DBGFORGE_CLASS: dbgforge_aggregate_kind = 1;
pub const DBGFORGE_UNION: dbgforge_aggregate_kind = 2;

pub fn aggregate_kind(number: dbgforge_aggregate_kind) -> Result<AggregateKind> {
    choice(&[AggregateKind::Struct, AggregateKind::Class, AggregateKind::Union], number, "kind of aggregate")
}

/// A builder's type, or `DBGFORGE_VOID` or `DBGFORGE_UNKNOWN`.
pub type dbgforge_type = u32;
pub const DBGFORGE_VOID: dbgforge_type = 0;
pub const DBGFORGE_UNKNOWN: dbgforge_type = 1;

/// Stands for a size or length that is not given.
pub const DBGFORGE_NONE: u64 = 0xffff_ffff_ffff_ffff;

pub fn given(number: u64) -> Option<u64> {
    (number != DBGFORGE_NONE).then_some(number)
}

/// By the number that the architecture's ABI gives it for DWARF, or `DBGFORGE_NONE`.
pub type dbgforge_register = u64;

/// The register of this full name, such as "rax", "xmm0" or "x0", or `DBGFORGE_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_register_named(
    architecture: dbgforge_architecture,
    name: dbgforge_text,
) -> dbgforge_register {
    let find = || self::architecture(architecture).ok()?.register_named(&name.read().ok()?);
    find().map_or(DBGFORGE_NONE, |register| register.0)
}

/// A place in the source. Lines and columns count from 1, and 0 is none.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dbgforge_line {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

impl From<dbgforge_line> for SourceLine {
    fn from(dbgforge_line { file, line, column }: dbgforge_line) -> Self {
        Self { file: FileId::new(file as usize), line, column }
    }
}

/// Offsets from `start` up to, but not including, `end`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dbgforge_range {
    pub start: u32,
    pub end: u32,
}

/// A `DBGFORGE_IN_` or `DBGFORGE_AT_`.
pub type dbgforge_location_kind = u32;
/// In `reg`.
pub const DBGFORGE_IN_REGISTER: dbgforge_location_kind = 0;
/// At `offset` from the value of `reg`.
pub const DBGFORGE_IN_MEMORY: dbgforge_location_kind = 1;
/// At `offset` from the stack pointer as it was before the call.
pub const DBGFORGE_IN_FRAME: dbgforge_location_kind = 2;
/// `offset` is the value's bits.
pub const DBGFORGE_IN_CONSTANT: dbgforge_location_kind = 3;
/// In `pieces`, by rising bytes.
pub const DBGFORGE_IN_PIECES: dbgforge_location_kind = 4;
/// At `offset` from `symbol`.
pub const DBGFORGE_AT_SYMBOL: dbgforge_location_kind = 5;
/// In each thread's copy of `symbol`.
pub const DBGFORGE_AT_THREAD_LOCAL: dbgforge_location_kind = 6;
/// What `reg` held when the function was entered.
pub const DBGFORGE_IN_ENTRY_VALUE: dbgforge_location_kind = 7;
/// The result of the postfix program in `symbol`, such as "rbx 4 *".
pub const DBGFORGE_IN_COMPUTED_VALUE: dbgforge_location_kind = 8;
/// At the address that such a program gives.
pub const DBGFORGE_AT_COMPUTED_ADDRESS: dbgforge_location_kind = 9;
/// `symbol` points to the value's bytes, and `offset` counts them.
pub const DBGFORGE_IN_CONSTANT_BYTES: dbgforge_location_kind = 10;

/// A `DBGFORGE_SPACE_`, or zero.
pub type dbgforge_address_space = u32;
pub const DBGFORGE_SPACE_GLOBAL: dbgforge_address_space = 1;
pub const DBGFORGE_SPACE_SHARED: dbgforge_address_space = 2;
/// That of one thread, which PTX calls local.
pub const DBGFORGE_SPACE_PRIVATE: dbgforge_address_space = 3;
pub const DBGFORGE_SPACE_CONSTANT: dbgforge_address_space = 4;
pub const DBGFORGE_SPACE_PARAMETER: dbgforge_address_space = 5;

/// Where a value is. Leave the fields zero that its kind does not use.
#[repr(C)]
pub struct dbgforge_location {
    pub kind: dbgforge_location_kind,
    pub reg: dbgforge_register,
    pub offset: i64,
    pub symbol: dbgforge_text,
    /// Whether that place holds a pointer, and the value lies at `pointer_offset` from it.
    pub behind_pointer: bool,
    pub pointer_offset: i64,
    pub pieces: *const dbgforge_location,
    pub piece_count: usize,
    /// For a piece, which of the value's bytes it holds.
    pub bytes: dbgforge_range,
    /// For a place in a GPU's memory.
    pub space: dbgforge_address_space,
}

impl dbgforge_location {
    pub fn read(&self, builder: &mut Builder, is_piece: bool) -> Result<Location> {
        let location = match self.kind {
            DBGFORGE_IN_REGISTER | DBGFORGE_IN_MEMORY | DBGFORGE_IN_ENTRY_VALUE if self.reg == DBGFORGE_NONE => {
                return Err("a location's register is DBGFORGE_NONE, as for a name that the architecture lacks".into());
            }
            DBGFORGE_IN_REGISTER => Location::register(Register(self.reg)),
            DBGFORGE_IN_MEMORY => Location::memory(Register(self.reg), self.offset),
            DBGFORGE_IN_FRAME => Location::frame(self.offset),
            DBGFORGE_IN_CONSTANT => Location::constant(self.offset as u64),
            DBGFORGE_IN_PIECES if !is_piece => {
                // SAFETY: only C makes a location, and it promises the array.
                let pieces = unsafe { items(self.pieces, self.piece_count) }?.iter();
                Location::pieces(
                    pieces
                        .map(|it| Ok((it.bytes.start..it.bytes.end, it.read(builder, true)?)))
                        .collect::<Result<Vec<_>>>()?,
                )
            }
            DBGFORGE_AT_SYMBOL => builder.at_symbol(
                &self.symbol.read()?,
                self.offset.try_into().map_err(|_| "an offset from a symbol is negative or past 4 GiB")?,
            ),
            DBGFORGE_AT_THREAD_LOCAL => builder.thread_local(&self.symbol.read()?),
            DBGFORGE_IN_ENTRY_VALUE => Location::entry_value(Register(self.reg)),
            DBGFORGE_IN_COMPUTED_VALUE => builder.computed_value(&self.symbol.read()?),
            DBGFORGE_AT_COMPUTED_ADDRESS => builder.computed_address(&self.symbol.read()?),
            DBGFORGE_IN_CONSTANT_BYTES => {
                let count = self.offset.try_into().map_err(|_| "a constant has a negative number of bytes")?;
                // SAFETY: only C makes a location, and it promises the bytes.
                Location::constant_bytes(unsafe { items(self.symbol.0.cast(), count) }?)
            }
            _ => return Err("a location is of no known kind, or is a piece in pieces".into()),
        };
        let spaces = [
            AddressSpace::Global,
            AddressSpace::Shared,
            AddressSpace::Private,
            AddressSpace::Constant,
            AddressSpace::Parameter,
        ];
        let location = if self.space == 0 {
            location
        } else {
            location.in_space(choice(&spaces, self.space - 1, "address space")?)
        };
        Ok(if self.behind_pointer { location.behind_pointer(self.pointer_offset) } else { location })
    }
}

/// A `DBGFORGE_STEP_`.
pub type dbgforge_step_kind = u32;
/// Pushes `reg`.
pub const DBGFORGE_STEP_PUSH: dbgforge_step_kind = 0;
/// Lowers the stack pointer by `bytes`.
pub const DBGFORGE_STEP_ALLOCATE: dbgforge_step_kind = 1;
/// Makes the saved `reg` point `bytes` above the stack pointer.
pub const DBGFORGE_STEP_SET_FRAME_POINTER: dbgforge_step_kind = 2;
/// Stores `reg` at `bytes` above the stack pointer.
pub const DBGFORGE_STEP_SAVE: dbgforge_step_kind = 3;
/// In an epilogue, raises the stack pointer until it is `bytes` below its place at the entry.
pub const DBGFORGE_STEP_RELEASE: dbgforge_step_kind = 4;
/// Ends an epilogue that more code follows.
pub const DBGFORGE_STEP_RESUME: dbgforge_step_kind = 5;

/// What the instruction that ends at the offset `at` does to the frame.
#[repr(C)]
pub struct dbgforge_step {
    pub at: u32,
    pub kind: dbgforge_step_kind,
    pub reg: dbgforge_register,
    pub bytes: u32,
}

impl dbgforge_step {
    pub fn read(&self) -> Result<(u32, Step)> {
        let names_one = matches!(self.kind, DBGFORGE_STEP_PUSH | DBGFORGE_STEP_SET_FRAME_POINTER | DBGFORGE_STEP_SAVE);
        if names_one && self.reg == DBGFORGE_NONE {
            return Err("a step's register is DBGFORGE_NONE, as for a name that the architecture lacks".into());
        }
        let register = Register(self.reg);
        let offset = self.bytes;
        let all = [
            Step::Push(register),
            Step::Allocate(offset),
            Step::SetFramePointer { register, offset },
            Step::Save { register, offset },
            Step::Release { remaining: offset },
            Step::Resume,
        ];
        Ok((self.at, choice(&all, self.kind, "kind of step")?))
    }
}

/// A `DBGFORGE_PASS_`: as Windows x64, System V or AArch64 pass a structure; on the stack; or by reference.
pub type dbgforge_passing = u32;
pub const DBGFORGE_PASS_BY_SIZE: dbgforge_passing = 0;
pub const DBGFORGE_PASS_BY_MEMBERS: dbgforge_passing = 1;
pub const DBGFORGE_PASS_AARCH64: dbgforge_passing = 2;
pub const DBGFORGE_PASS_ON_STACK: dbgforge_passing = 3;
pub const DBGFORGE_PASS_BY_REFERENCE: dbgforge_passing = 4;

const PASSINGS: [Aggregates; 5] =
    [Aggregates::BySize, Aggregates::ByMembers, Aggregates::Aarch64, Aggregates::OnStack, Aggregates::ByReference];

/// Where a caller puts the arguments. For one of your own, change the fields of the nearest named one.
#[repr(C)]
pub struct dbgforge_convention {
    /// For integers and pointers, in order, up to the first `DBGFORGE_NONE`.
    pub integers: [dbgforge_register; 32],
    /// Likewise for floats.
    pub floats: [dbgforge_register; 32],
    /// Whether an argument of one kind also uses up a register of the other.
    pub shares_positions: bool,
    /// Whether a method returns every structure through a pointer that follows `this`.
    pub microsoft_methods: bool,
    /// Holds a method's `this`, which otherwise is an argument before the others.
    pub this_pointer: dbgforge_register,
    /// Holds the pointer to a result in memory, which otherwise is the first argument.
    pub result_pointer: dbgforge_register,
    pub aggregates: dbgforge_passing,
    pub results: dbgforge_passing,
    /// How many bytes lie between the caller's stack pointer and the first argument on the stack.
    pub stack_start: u32,
    /// The least room that an argument takes on the stack.
    pub stack_slot: u32,
    /// The most that it is aligned to.
    pub stack_alignment: u32,
}

impl dbgforge_convention {
    fn new(named: Convention) -> Self {
        let number = |register: Option<Register>| register.map_or(DBGFORGE_NONE, |register| register.0);
        let list = |registers: &[Register]| std::array::from_fn(|index| number(registers.get(index).copied()));
        let passing = |rule| PASSINGS.iter().position(|&known| known == rule).unwrap_or(0) as u32;
        let Convention { shares_positions, microsoft_methods, stack_start, stack_slot, stack_alignment, .. } = named;
        Self {
            integers: list(&named.integers),
            floats: list(&named.floats),
            shares_positions,
            microsoft_methods,
            this_pointer: number(named.this),
            result_pointer: number(named.result_pointer),
            aggregates: passing(named.aggregates),
            results: passing(named.results),
            stack_start,
            stack_slot,
            stack_alignment,
        }
    }

    pub fn read(&self) -> Result<Convention> {
        let register = |number| given(number).map(Register);
        let mut own = Convention::native(Architecture::X86, Platform::SystemV);
        [own.integers, own.floats] =
            [self.integers, self.floats].map(|list| list.into_iter().map_while(register).collect());
        own.shares_positions = self.shares_positions;
        own.microsoft_methods = self.microsoft_methods;
        own.this = register(self.this_pointer);
        own.result_pointer = register(self.result_pointer);
        own.aggregates = choice(&PASSINGS, self.aggregates, "way of passing")?;
        own.results = choice(&PASSINGS, self.results, "way of passing")?;
        own.stack_start = self.stack_start;
        own.stack_slot = self.stack_slot;
        own.stack_alignment = self.stack_alignment;
        Ok(own)
    }
}

/// "windows_x64", "system_v", "aarch64", "apple_aarch64", "windows_aarch64", "cdecl", "stdcall", "thiscall" or "system_v_x86".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_convention_named(
    architecture: dbgforge_architecture,
    name: dbgforge_text,
    out: *mut dbgforge_convention,
) -> Option<Box<dbgforge_error>> {
    to_error(|| {
        let named = Convention::named(&name.read()?, self::architecture(architecture)?)
            .ok_or("the architecture has no convention of this name")?;
        // SAFETY: the caller gives NULL or room for a convention.
        let out =
            unsafe { out.cast::<std::mem::MaybeUninit<_>>().as_mut() }.ok_or("the pointer for the result is NULL")?;
        out.write(dbgforge_convention::new(named));
        Ok(())
    })
}
