//! Collects what a compiler says of one unit.

mod classes;
mod code;
mod functions;
mod open_function;
mod types;

use std::fmt::Display;
use std::path::Path;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

pub use self::classes::{Mark, Member, VirtualBase};
use self::functions::Called;
pub use self::functions::VariableId;
use self::open_function::OpenFunction;
pub use self::types::{Compression, Length};
use super::{Location, Model, verify};
use crate::abi::{Arrival, Caller, Convention, Extent};
use crate::llvm::Declarations;
use crate::model::{self, *};
use crate::support::fingerprint::Fingerprint;
use crate::target::{Architecture, Platform};
use crate::unwind::MachineCode;
use crate::{Report, Result};

/// How much a [`Builder`] keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Everything.
    Full,
    /// Functions, inlined calls, lines and unwind tables: what stacks and profiles need. No types or variables.
    Lines,
    /// Nothing, and so no unwind tables either. Each call returns at once.
    Off,
}

/// Describes generated code, one unit at a time.
///
/// No call fails. [`finish`](Self::finish) reports what made no sense, with the names of the function and variable.
/// An id is good only for the builder that gave it.
pub struct Builder {
    mode: Mode,
    layout: Layout,
    earlier_units: Vec<Unit>,
    unit: Unit,
    symbols: IndexSet<Text, DefaultHashBuilder>,
    files: HashMap<Text, FileId>,
    types: Vec<Type>,
    /// By type: itself without typedefs and qualifiers, whose target may be defined later.
    bare: Vec<TypeId>,
    /// By bare type; `None` for one without a size.
    extents: Vec<Option<Extent>>,
    derived: HashMap<Fingerprint, TypeId>,
    function: Option<OpenFunction>,
    /// The scope and index of each variable of the open function, and how many came before them.
    variables: (Vec<(ScopeId, usize)>, usize),
    rows: Vec<(u32, SourceLine)>,
    conventions: Vec<Convention>,
    called: Vec<Called>,
    code: MachineCode,
    comdats: Vec<Position>,
    report: Report,
    faults: Vec<String>,
}

impl Builder {
    /// For code of this target.
    pub fn new(architecture: Architecture, platform: Platform, mode: Mode) -> Self {
        let everything = Section { name: Text::default(), range: Range::ALL, is_code: true };
        Self {
            mode,
            layout: Layout {
                architecture,
                platform,
                is_linked: false,
                base: 0,
                sections: vec![everything],
                thread_template: Some(Range::ALL),
            },
            earlier_units: Vec::new(),
            unit: Unit::default(),
            symbols: IndexSet::default(),
            files: HashMap::new(),
            types: vec![Type::Void, Type::Unknown],
            bare: vec![TypeId::VOID, TypeId::UNKNOWN],
            extents: vec![None; 2],
            derived: HashMap::new(),
            function: None,
            variables: Default::default(),
            rows: Vec::new(),
            conventions: Vec::new(),
            called: Vec::new(),
            code: MachineCode::default(),
            comdats: Vec::new(),
            report: Report::default(),
            faults: Vec::new(),
        }
    }

    /// Starts with the target and the types of a model, which [`type_named`](Self::type_named) finds.
    pub fn with_types_of(model: Model) -> Self {
        let Layout { architecture, platform, .. } = model.layout;
        let table = model.types;
        let extent = |(id, _)| table.size(id).map(|size| Extent::of_scalar(size, architecture, platform));
        let bare = table.iter().map(|(id, _)| table.bare_id(id)).collect();
        let extents = table.iter().map(extent).collect();
        let mut builder = Self { bare, extents, ..Self::new(architecture, platform, Mode::Full) };
        // The symbols that the types name have other positions here.
        let mut types = table.into_types();
        let mut rename = |position: &mut Position| {
            let Some(anchor) = model.anchors[..model.anchors.partition_point(|it| it.position <= *position)].last()
            else {
                return;
            };
            *position = builder.symbol(&anchor.name).plus(position.since(anchor.position));
        };
        types.iter_mut().for_each(|ty| ty.move_positions(&mut rename));
        Self { types, ..builder }
    }

    /// The first structure, class, union, enum or typedef of this whole name.
    pub fn type_named(&self, name: &str) -> Option<TypeId> {
        self.types.iter().position(|ty| ty.name().is_some_and(|own| own.full() == name)).map(TypeId::new)
    }

    /// The architecture that it describes code for.
    pub fn architecture(&self) -> Architecture {
        self.layout.architecture
    }

    /// Lets a compiler skip the work of finding out what the builder would not keep.
    #[inline]
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Names the main source file, the folder that relative paths count from, the compiler and the language. Call it first.
    pub fn unit(&mut self, name: &str, directory: &str, producer: &str, language: Language) {
        if self.mode != Mode::Off {
            let unit = &mut self.unit;
            unit.name = path::join(&[directory, name]);
            unit.directory = directory.into();
            unit.producer = producer.into();
            unit.language = language;
        }
    }

    /// Ends the unit, so that [`unit`](Self::unit) can name the next. Types stay; files and subprograms do not.
    pub fn end_unit(&mut self) {
        if self.function.is_some() {
            return self.fault("it is not ended");
        }
        self.earlier_units.push(std::mem::take(&mut self.unit));
        self.files.clear();
    }

    /// A source file. With the MD5 of its contents, debuggers notice when it has changed.
    pub fn file(&mut self, path: &str, md5: Option<[u8; 16]>) -> FileId {
        if self.mode == Mode::Off {
            return FileId::default();
        }
        let Self { files, unit, .. } = self;
        *files.entry(path::join(&[&unit.directory, path])).or_insert_with_key(|path| {
            unit.files.push(File::new(path.clone(), md5));
            FileId::new(unit.files.len() - 1)
        })
    }

    /// Has a file's text embedded, so that tools need not find it. [LLVM metadata](super::llvm) and JSON hold
    /// it, and DWARF 5 [if asked](super::WriteOptions::embed_source).
    pub fn file_text(&mut self, file: FileId, text: &str) {
        if self.mode != Mode::Off && self.known_line(SourceLine { file, line: 1, column: 0 }).is_some() {
            self.unit.files[file.index()].text = Some(text.into());
        }
    }

    /// A function as the source has it, to be [given code](Self::begin_function) or [inlined](Self::begin_inlined).
    /// `::` joins the scopes in its name. A signature that is not known is [`TypeId::UNKNOWN`].
    pub fn subprogram(&mut self, name: &str, signature: TypeId, declared_at: SourceLine) -> SubprogramId {
        if self.mode == Mode::Off {
            return SubprogramId::default();
        }
        let about = format_args!("function {name}");
        let signature = if self.mode == Mode::Full { self.known_type(signature, about) } else { TypeId::UNKNOWN };
        if !matches!(self.types[signature.index()], Type::Function(_) | Type::Unknown) {
            self.fault(format_args!("{about}: its type is no signature"));
        }
        let name = QualifiedName::parse(name, self.unit.language);
        let declared_at = self.known_line(declared_at);
        self.unit.subprograms.push(Subprogram { signature, declared_at, ..Subprogram::named(name) });
        SubprogramId::new(self.unit.subprograms.len() - 1)
    }

    /// Gives a subprogram its mangled name, and says whether other units can name it, as they can by default.
    /// gdb shows a name that it cannot demangle in the place of the source name, so leave such a one empty.
    pub fn linkage(&mut self, subprogram: SubprogramId, mangled_name: &str, is_external: bool) {
        if self.mode != Mode::Off && self.is_subprogram(subprogram) {
            let subprogram = &mut self.unit.subprograms[subprogram.index()];
            subprogram.linkage_name = mangled_name.into();
            subprogram.is_external = is_external;
        }
    }

    /// The memory at an offset from a symbol.
    pub fn at_symbol(&mut self, symbol: &str, offset: u32) -> Location {
        Location(Ok(model::Location::Memory(Address::Static(self.data(symbol).plus(offset.into())))))
    }

    /// Each thread's own copy of a symbol.
    pub fn thread_local(&mut self, symbol: &str) -> Location {
        Location(Ok(model::Location::ThreadLocal(self.data(symbol).0)))
    }

    /// The result of a postfix program, such as `rbx 4 *`. Its words are those that JSON has.
    pub fn computed_value(&mut self, program: &str) -> Location {
        Location(self.expression(program, true).map(|it| model::Location::Computed(it.into())).map_err(Into::into))
    }

    /// The memory at the address that such a program gives.
    pub fn computed_address(&mut self, program: &str) -> Location {
        Location(self.expression(program, false).map(|it| model::Location::Computed(it.into())).map_err(Into::into))
    }

    /// A variable outside every function: at a symbol, thread-local or constant. One in a managed heap lies in memory
    /// at an offset from the base's register, or behind the pointer at a symbol.
    pub fn global(&mut self, name: &str, ty: TypeId, location: Location, is_external: bool) {
        if self.mode != Mode::Full {
            return;
        }
        let ty = self.known_type(ty, format_args!("global {name}"));
        match location.0.and_then(|it| {
            Some(it)
                .filter(model::Location::suits_global)
                .ok_or("it is not at a symbol, thread-local, constant or at an offset from a base".into())
        }) {
            Ok(location) => self.unit.globals.push(Global {
                name: QualifiedName::parse(name, self.unit.language),
                ty,
                is_external,
                location,
            }),
            Err(cause) => self.fault(format_args!("global {name}: {cause}")),
        }
    }

    /// Verifies the description. The error's [details](crate::Error::details) list every fault.
    pub fn finish(mut self) -> Result<Model> {
        if self.function.is_some() {
            self.fault("it is not ended");
        }
        let Self {
            layout,
            earlier_units: mut units,
            unit,
            symbols,
            types,
            conventions,
            called,
            mut code,
            mut comdats,
            report,
            mut faults,
            ..
        } = self;
        let types = TypeTable::new(types, layout.architecture.pointer_size());
        if units.is_empty() || !(unit.name.is_empty() && unit.functions.is_empty() && unit.globals.is_empty()) {
            units.push(unit);
        }
        for Called { unit, function, convention, length, result_pointer } in called {
            let unit = &mut units[unit];
            let function = &mut unit.functions[function];
            let arrival = Arrival { convention: &conventions[convention], length, result_pointer };
            let Subprogram { name, signature, .. } = &unit.subprograms[function.subprogram.index()];
            faults.extend(
                Caller::place(function, *signature, &arrival, &types, &layout)
                    .err()
                    .map(|cause| format!("function {}: {cause}", name.full())),
            );
        }
        let path = Path::new(if units[0].name.is_empty() { "the unit" } else { &units[0].name }).to_owned();
        code.sort();
        comdats.sort();
        let anchors =
            symbols.into_iter().enumerate().map(|(index, name)| Anchor { position: position_of_symbol(index), name });
        units.retain(|_| self.mode != Mode::Off);
        verify::verified(
            Model { path, layout, types, units, anchors: anchors.collect(), code, comdats, report },
            faults,
        )
    }

    /// What has been said so far, apart from code, or the faults in it.
    pub(super) fn declarations(&self) -> Result<Declarations<'_>, &[String]> {
        let sizes = (0..self.types.len()).map(|index| self.size_of(TypeId::new(index))).collect();
        let declarations =
            Declarations { unit: &self.unit, types: &self.types, sizes, architecture: self.architecture() };
        if self.faults.is_empty() { Ok(declarations) } else { Err(&self.faults) }
    }

    fn symbol(&mut self, name: &str) -> Position {
        position_of_symbol(self.symbols.insert_full(name.into()).0)
    }

    fn expression(&mut self, program: &str, is_value: bool) -> Result<Expression, String> {
        let words: Vec<_> = program.split_whitespace().collect();
        Expression::parse(&words, is_value, self.architecture(), |text| {
            let (symbol, offset) = split_offset(text);
            let offset =
                u32::try_from(offset).map_err(|_| format!("the offset in {text} is past the limit of 4 GiB"))?;
            Ok(self.data(symbol).plus(offset.into()))
        })
    }

    /// The inverse of [`Self::symbol`], with the offset.
    fn spell(&self, position: Position) -> String {
        let name = self.symbols.get_index(((position.0 >> 32) as usize).wrapping_sub(1)).map_or("", |name| name);
        if position.0 as u32 == 0 { name.to_owned() } else { format!("{name}+{:#x}", position.0 as u32) }
    }

    fn data(&mut self, symbol: &str) -> Position {
        if self.mode == Mode::Full { self.symbol(symbol) } else { Position(0) }
    }

    #[cold]
    fn fault(&mut self, cause: impl Display) {
        let name = |open: &OpenFunction| self.unit.subprograms[open.function.subprogram.index()].name.full();
        self.faults.push(
            self.function
                .as_ref()
                .map_or_else(|| cause.to_string(), |open| format!("function {}: {cause}", name(open))),
        );
    }

    fn known_type(&mut self, id: TypeId, about: impl Display) -> TypeId {
        if id.index() < self.types.len() {
            return id;
        }
        self.fault(format_args!("{about}: there is no type {}", id.index()));
        TypeId::UNKNOWN
    }

    fn known_line(&mut self, at: SourceLine) -> Option<SourceLine> {
        let is_known = at.file.index() < self.unit.files.len();
        if at.line != 0 && !is_known {
            self.fault(format_args!("there is no file {}, for line {}", at.file.index(), at.line));
        }
        (at.line != 0 && is_known).then_some(at)
    }

    fn is_subprogram(&mut self, id: SubprogramId) -> bool {
        let is_known = id.index() < self.unit.subprograms.len();
        if !is_known {
            self.fault(format_args!("there is no subprogram {}", id.index()));
        }
        is_known
    }
}

/// Each symbol has room for any offset.
fn position_of_symbol(index: usize) -> Position {
    Position((index as u64 + 1) << 32)
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").field("unit", &self.unit.name).field("mode", &self.mode).finish_non_exhaustive()
    }
}
