//! For code generators: describe the code once, and get CodeView, DWARF and unwind tables.
//!
//! A [`Builder`] makes a [`Model`]. That gives [plain sections](Model::write) for an object writer of your own,
//! or [adds them to an object](Model::attach). It can also be [a DLL with its PDB](Model::image), and [`jit`] announces it to debuggers and profilers.
//!
//! ```
//! use dbgforge::codegen::*;
//!
//! let (architecture, platform) = (Architecture::X64, Platform::SystemV);
//! let mut builder = Builder::new(architecture, platform, Mode::Full);
//! builder.unit("add.toy", "/src", "toy 1.0", Language::Other);
//! let file = builder.file("add.toy", None);
//! let at = |line| SourceLine { file, line, column: 0 };
//! let int = builder.primitive("int", Encoding::Signed, 4);
//! let signature = builder.signature(int, &[int, int]);
//! let add = builder.subprogram("add", signature, at(1));
//!
//! // lea eax, [rdi + rsi]; ret
//! builder.begin_function(add, "add", 0..4);
//! builder.steps(&[]);
//! builder.convention(&Convention::native(architecture, platform), 4);
//! builder.parameter("a", int);
//! builder.parameter("b", int);
//! builder.line(0, at(2));
//! builder.end_function();
//!
//! let model = builder.finish()?;
//! let written = model.write(&WriteOptions::default())?;
//! assert!(written.sections.iter().any(|section| section.name == ".debug_info"));
//! # Ok::<(), dbgforge::Error>(())
//! ```

mod attach;
mod builder;
mod image;
pub mod jit;
pub mod llvm;
mod location;
mod model;
mod ptx;
mod sections;
mod tables;
mod verify;
mod write;

pub use self::attach::{Attached, EmitOptions, emit};
pub use self::builder::{Builder, Compression, Length, Mark, Member, Mode, VariableId, VirtualBase};
pub use self::image::{Image, emit_image};
pub use self::location::Location;
pub use self::model::Model;
pub use self::sections::{Relocation, RelocationTarget, Section, Sections};
pub use self::write::{DebugFormat, WriteOptions};
pub use crate::abi::{Aggregates, Convention};
pub use crate::container::{RelocationKind, SectionKind};
pub use crate::model::{
    Access, AggregateKind, CallingConvention, Dispatch, Encoding, FileId, Language, SourceLine, Step, SubprogramId,
    TypeId,
};
pub use crate::target::{AddressSpace, Architecture, Platform, Register};
