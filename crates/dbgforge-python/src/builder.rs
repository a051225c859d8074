//! The builder. Its ids are plain numbers.

use dbgforge::codegen::{
    self, AggregateKind, Architecture, Compression, Dispatch, Encoding, Language, Length, Mode, Platform, SubprogramId,
    TypeId, VariableId, VirtualBase,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::model::Model;
use crate::values::{self, Line, Location, Member, access_named, choose, raised};

/// It is empty once it is finished.
#[pyclass(module = "dbgforge")]
pub struct Builder(Option<codegen::Builder>);

#[derive(FromPyObject)]
enum GivenLength {
    Count(u64),
    Program(String),
}

fn finished() -> PyErr {
    PyValueError::new_err("the builder is finished")
}

fn types(ids: Vec<usize>) -> Vec<TypeId> {
    ids.into_iter().map(TypeId::new).collect()
}

fn spans(ranges: Vec<(u32, u32)>) -> Vec<std::ops::Range<u32>> {
    ranges.into_iter().map(|(start, end)| start..end).collect()
}

impl Builder {
    pub fn open(&mut self) -> PyResult<&mut codegen::Builder> {
        self.0.as_mut().ok_or_else(finished)
    }
}

#[pymethods]
impl Builder {
    #[new]
    #[pyo3(signature = (architecture, platform, mode = "full"))]
    fn new(architecture: &str, platform: &str, mode: &str) -> PyResult<Self> {
        let architecture = choose(
            "architecture",
            architecture,
            &[
                ("x86", Architecture::X86),
                ("x64", Architecture::X64),
                ("arm64", Architecture::Arm64),
                ("ptx", Architecture::Ptx),
                ("amdgpu", Architecture::AmdGpu),
            ],
        )?;
        let platform = choose(
            "platform",
            platform,
            &[("windows", Platform::Windows), ("system_v", Platform::SystemV), ("apple", Platform::Apple)],
        )?;
        let mode = choose("mode", mode, &[("full", Mode::Full), ("lines", Mode::Lines), ("off", Mode::Off)])?;
        Ok(Self(Some(codegen::Builder::new(architecture, platform, mode))))
    }

    #[staticmethod]
    fn with_types_of(path: std::path::PathBuf) -> PyResult<Self> {
        Ok(Self(Some(codegen::Builder::with_types_of(codegen::Model::open(path).map_err(raised)?))))
    }

    #[pyo3(signature = (name, directory, producer, language = "other"))]
    fn unit(&mut self, name: &str, directory: &str, producer: &str, language: &str) -> PyResult<()> {
        use Language::*;
        let languages = [
            ("c", C),
            ("cpp", Cpp),
            ("rust", Rust),
            ("go", Go),
            ("fortran", Fortran),
            ("ada", Ada),
            ("pascal", Pascal),
            ("assembly", Assembly),
            ("java", Java),
            ("csharp", CSharp),
            ("other", Other),
        ];
        let language = choose("language", language, &languages)?;
        self.open().map(|builder| builder.unit(name, directory, producer, language))
    }

    fn end_unit(&mut self) -> PyResult<()> {
        self.open().map(codegen::Builder::end_unit)
    }

    #[pyo3(signature = (path, md5 = None, text = None))]
    fn file(&mut self, path: &str, md5: Option<[u8; 16]>, text: Option<&str>) -> PyResult<usize> {
        let file = self.open()?.file(path, md5);
        if let Some(text) = text {
            self.open()?.file_text(file, text);
        }
        Ok(file.index())
    }

    fn primitive(&mut self, name: &str, encoding: &str, size: u32) -> PyResult<usize> {
        use Encoding::*;
        let encodings = [
            ("boolean", Boolean),
            ("signed", Signed),
            ("unsigned", Unsigned),
            ("signed_character", SignedCharacter),
            ("unsigned_character", UnsignedCharacter),
            ("unicode", Unicode),
            ("float", Float),
            ("extended_float", ExtendedFloat),
            ("complex", Complex),
            ("extended_complex", ExtendedComplex),
        ];
        Ok(self.open()?.primitive(name, choose("encoding", encoding, &encodings)?, size).index())
    }

    fn pointer(&mut self, target: usize) -> PyResult<usize> {
        Ok(self.open()?.pointer(TypeId::new(target)).index())
    }

    fn reference(&mut self, target: usize) -> PyResult<usize> {
        Ok(self.open()?.reference(TypeId::new(target)).index())
    }

    fn immutable(&mut self, target: usize) -> PyResult<usize> {
        Ok(self.open()?.immutable(TypeId::new(target)).index())
    }

    fn volatile(&mut self, target: usize) -> PyResult<usize> {
        Ok(self.open()?.volatile(TypeId::new(target)).index())
    }

    fn atomic(&mut self, target: usize) -> PyResult<usize> {
        Ok(self.open()?.atomic(TypeId::new(target)).index())
    }

    fn rvalue_reference(&mut self, target: usize) -> PyResult<usize> {
        Ok(self.open()?.rvalue_reference(TypeId::new(target)).index())
    }

    fn member_pointer(&mut self, class_type: usize, target: usize) -> PyResult<usize> {
        Ok(self.open()?.member_pointer(TypeId::new(class_type), TypeId::new(target)).index())
    }

    #[pyo3(signature = (target, base, *, size = 4, shift = 0, tag_bits = 0))]
    fn compressed(&mut self, target: usize, base: &Location, size: u8, shift: u8, tag_bits: u8) -> PyResult<usize> {
        Ok(self.open()?.compressed(TypeId::new(target), base.0.clone(), Compression { size, shift, tag_bits }).index())
    }

    fn string(&mut self, length: u64) -> PyResult<usize> {
        Ok(self.open()?.string(length).index())
    }

    #[pyo3(signature = (element, lengths, *, column_major = false))]
    fn array_of(&mut self, element: usize, lengths: Vec<Option<GivenLength>>, column_major: bool) -> PyResult<usize> {
        let lengths = lengths.iter().map(|length| match length {
            Some(GivenLength::Count(count)) => Length::Fixed(*count),
            Some(GivenLength::Program(program)) => Length::Computed(program),
            None => Length::Unknown,
        });
        Ok(self.open()?.array_of(TypeId::new(element), &Vec::from_iter(lengths), column_major).index())
    }

    fn typedef(&mut self, name: &str, target: usize) -> PyResult<usize> {
        Ok(self.open()?.typedef(name, TypeId::new(target)).index())
    }

    fn array(&mut self, element: usize, length: Option<u64>) -> PyResult<usize> {
        Ok(self.open()?.array(TypeId::new(element), length).index())
    }

    fn vector(&mut self, element: usize, length: u32) -> PyResult<usize> {
        Ok(self.open()?.vector(TypeId::new(element), length).index())
    }

    fn enumeration(&mut self, name: &str, underlying: usize, values: Vec<(String, i64)>) -> PyResult<usize> {
        let values: Vec<_> = values.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        Ok(self.open()?.enumeration(name, TypeId::new(underlying), &values).index())
    }

    fn signature(&mut self, result: usize, parameters: Vec<usize>) -> PyResult<usize> {
        Ok(self.open()?.signature(TypeId::new(result), &types(parameters)).index())
    }

    fn method_signature(&mut self, class_type: usize, result: usize, parameters: Vec<usize>) -> PyResult<usize> {
        Ok(self.open()?.method_signature(TypeId::new(class_type), TypeId::new(result), &types(parameters)).index())
    }

    fn variadic(&mut self, signature: usize) -> PyResult<usize> {
        Ok(self.open()?.variadic(TypeId::new(signature)).index())
    }

    fn with_this(&mut self, signature: usize, this: Option<usize>) -> PyResult<usize> {
        Ok(self.open()?.with_this(TypeId::new(signature), this.map(TypeId::new)).index())
    }

    fn with_calling_convention(&mut self, signature: usize, convention: &str) -> PyResult<usize> {
        Ok(self
            .open()?
            .with_calling_convention(TypeId::new(signature), values::calling_convention(convention)?)
            .index())
    }

    #[pyo3(signature = (name, kind = "struct"))]
    fn declare(&mut self, name: &str, kind: &str) -> PyResult<usize> {
        let kinds =
            [("struct", AggregateKind::Struct), ("class", AggregateKind::Class), ("union", AggregateKind::Union)];
        Ok(self.open()?.declare(name, choose("kind", kind, &kinds)?).index())
    }

    #[pyo3(signature = (ty, members, size = None))]
    fn define(&mut self, ty: usize, members: Vec<Py<Member>>, size: Option<u64>) -> PyResult<()> {
        self.open().map(|builder| builder.define(TypeId::new(ty), &values::members(&members), size))
    }

    fn structure(&mut self, name: &str, members: Vec<Py<Member>>) -> PyResult<usize> {
        Ok(self.open()?.structure(name, &values::members(&members)).index())
    }

    fn mark(&mut self, ty: usize, mark: &str) -> PyResult<()> {
        let mark = values::mark(mark)?;
        self.open().map(|builder| builder.mark(TypeId::new(ty), mark))
    }

    fn access(&mut self, class_type: usize, member: &str, access: &str) -> PyResult<()> {
        let access = access_named(access)?;
        self.open().map(|builder| builder.access(TypeId::new(class_type), member, access))
    }

    #[pyo3(signature = (class_type, name, signature, *, access = "public", dispatch = "direct", slot = None, artificial = false))]
    #[expect(clippy::too_many_arguments, reason = "most are keywords")]
    fn method(
        &mut self,
        class_type: usize,
        name: &str,
        signature: usize,
        access: &str,
        dispatch: &str,
        slot: Option<u32>,
        artificial: bool,
    ) -> PyResult<()> {
        let access = access_named(access)?;
        let by_table = |is_pure| Dispatch::Virtual { slot, is_pure };
        let dispatch = choose(
            "dispatch",
            dispatch,
            &[("direct", Dispatch::Direct), ("virtual", by_table(false)), ("pure", by_table(true))],
        )?;
        if dispatch == Dispatch::Direct && slot.is_some() {
            return Err(PyValueError::new_err("only a virtual method has a slot"));
        }
        self.open().map(|builder| {
            builder.method(TypeId::new(class_type), name, TypeId::new(signature), access, dispatch, artificial)
        })
    }

    #[pyo3(signature = (class_type, name, ty, value = None, *, access = "public"))]
    fn static_member(
        &mut self,
        class_type: usize,
        name: &str,
        ty: usize,
        value: Option<&Location>,
        access: &str,
    ) -> PyResult<()> {
        let access = access_named(access)?;
        let value = value.map(|value| value.0.clone());
        self.open().map(|builder| builder.static_member(TypeId::new(class_type), name, TypeId::new(ty), access, value))
    }

    #[pyo3(signature = (class_type, base, *, table_offset = None, vbtable = None, access = "public"))]
    fn virtual_base(
        &mut self,
        class_type: usize,
        base: usize,
        table_offset: Option<u32>,
        vbtable: Option<(u32, u32)>,
        access: &str,
    ) -> PyResult<()> {
        let access = access_named(access)?;
        let found = match (table_offset, vbtable) {
            (Some(table_offset), None) => VirtualBase::Itanium { table_offset },
            (None, Some((pointer_offset, index))) => VirtualBase::Microsoft { pointer_offset, index },
            _ => return Err(PyValueError::new_err("a virtual base has either table_offset or vbtable")),
        };
        self.open().map(|builder| builder.virtual_base(TypeId::new(class_type), TypeId::new(base), access, found))
    }

    fn nested(&mut self, class_type: usize, ty: usize) -> PyResult<()> {
        self.open().map(|builder| builder.nested(TypeId::new(class_type), TypeId::new(ty)))
    }

    #[pyo3(signature = (class_type, name, ty, value = None))]
    fn template_parameter(
        &mut self,
        class_type: usize,
        name: &str,
        ty: usize,
        value: Option<&Location>,
    ) -> PyResult<()> {
        let value = value.map(|value| value.0.clone());
        self.open().map(|builder| builder.template_parameter(TypeId::new(class_type), name, TypeId::new(ty), value))
    }

    fn length_field(&mut self, class_type: usize, field: &str) -> PyResult<()> {
        self.open().map(|builder| builder.length_field(TypeId::new(class_type), field))
    }

    fn tag(&mut self, class_type: usize, tag: Py<Member>) -> PyResult<()> {
        self.open().map(|builder| builder.tag(TypeId::new(class_type), values::members(&[tag])[0]))
    }

    fn variant(&mut self, class_type: usize, tag_value: Option<i128>, fields: Vec<Py<Member>>) -> PyResult<()> {
        let tag_value = tag_value.map(values::bits).transpose()?.map(u64::cast_signed);
        self.open().map(|builder| builder.variant(TypeId::new(class_type), tag_value, &values::members(&fields)))
    }

    fn type_named(&mut self, name: &str) -> PyResult<Option<usize>> {
        Ok(self.open()?.type_named(name).map(TypeId::index))
    }

    fn size_of(&mut self, ty: usize) -> PyResult<Option<u64>> {
        Ok(self.open()?.size_of(TypeId::new(ty)))
    }

    fn offset_of(&mut self, ty: usize, field: &str) -> PyResult<Option<u64>> {
        Ok(self.open()?.offset_of(TypeId::new(ty), field))
    }

    #[pyo3(signature = (name, signature, declared_at, *, linkage_name = "", external = true))]
    fn subprogram(
        &mut self,
        name: &str,
        signature: usize,
        declared_at: Line,
        linkage_name: &str,
        external: bool,
    ) -> PyResult<usize> {
        let subprogram = self.open()?.subprogram(name, TypeId::new(signature), values::line(declared_at));
        self.open()?.linkage(subprogram, linkage_name, external);
        Ok(subprogram.index())
    }

    fn register(&mut self, name: &str) -> PyResult<Location> {
        Ok(Location(codegen::Location::register(values::register(self.open()?.architecture(), name)?)))
    }

    fn memory(&mut self, base: &str, offset: i64) -> PyResult<Location> {
        Ok(Location(codegen::Location::memory(values::register(self.open()?.architecture(), base)?, offset)))
    }

    #[pyo3(signature = (symbol, offset = 0))]
    fn at_symbol(&mut self, symbol: &str, offset: u32) -> PyResult<Location> {
        Ok(Location(self.open()?.at_symbol(symbol, offset)))
    }

    fn entry_value(&mut self, name: &str) -> PyResult<Location> {
        Ok(Location(codegen::Location::entry_value(values::register(self.open()?.architecture(), name)?)))
    }

    fn computed_value(&mut self, program: &str) -> PyResult<Location> {
        Ok(Location(self.open()?.computed_value(program)))
    }

    fn computed_address(&mut self, program: &str) -> PyResult<Location> {
        Ok(Location(self.open()?.computed_address(program)))
    }

    fn thread_local(&mut self, symbol: &str) -> PyResult<Location> {
        Ok(Location(self.open()?.thread_local(symbol)))
    }

    #[pyo3(signature = (name, ty, location, *, external = true))]
    fn global_variable(&mut self, name: &str, ty: usize, location: &Location, external: bool) -> PyResult<()> {
        self.open().map(|builder| builder.global(name, TypeId::new(ty), location.0.clone(), external))
    }

    fn begin_function(&mut self, subprogram: usize, symbol: &str, start: u32, end: u32) -> PyResult<()> {
        self.open().map(|builder| builder.begin_function(SubprogramId::new(subprogram), symbol, start..end))
    }

    fn add_part(&mut self, symbol: &str, start: u32, end: u32) -> PyResult<()> {
        self.open().map(|builder| builder.add_part(symbol, start..end))
    }

    fn end_function(&mut self) -> PyResult<()> {
        self.open().map(codegen::Builder::end_function)
    }

    fn line(&mut self, offset: u32, at: Line) -> PyResult<()> {
        self.open().map(|builder| builder.line(offset, values::line(at)))
    }

    fn statement(&mut self, offset: u32, at: Line) -> PyResult<()> {
        self.open().map(|builder| builder.statement(offset, values::line(at)))
    }

    fn prologue_end(&mut self, offset: u32) -> PyResult<()> {
        self.open().map(|builder| builder.prologue_end(offset))
    }

    fn steps(&mut self, steps: Vec<Bound<PyAny>>) -> PyResult<()> {
        let architecture = self.open()?.architecture();
        let steps = steps.iter().map(|step| values::step(architecture, step)).collect::<PyResult<Vec<_>>>()?;
        self.open().map(|builder| builder.steps(&steps))
    }

    #[pyo3(signature = (name, length = 0, **changes))]
    fn convention(&mut self, name: &str, length: u32, changes: Option<&Bound<PyDict>>) -> PyResult<()> {
        let convention = values::convention(self.open()?.architecture(), name, changes)?;
        self.open().map(|builder| builder.convention(&convention, length))
    }

    fn own_convention(&mut self) -> PyResult<()> {
        self.open().map(codegen::Builder::own_convention)
    }

    #[pyo3(signature = (start, end, base, saved = vec![]))]
    fn frame_rule(
        &mut self,
        start: u32,
        end: u32,
        base: &Location,
        saved: Vec<(String, Py<Location>)>,
    ) -> PyResult<()> {
        let architecture = self.open()?.architecture();
        let saved = saved.iter().map(|(name, at)| Ok((values::register(architecture, name)?, at.get().0.clone())));
        let saved: Vec<_> = saved.collect::<PyResult<_>>()?;
        self.open().map(|builder| builder.frame_rule(start..end, base.0.clone(), &saved))
    }

    #[pyo3(signature = (routine, data = None))]
    fn handler(&mut self, routine: &str, data: Option<&str>) -> PyResult<()> {
        self.open().map(|builder| builder.handler(routine, data))
    }

    fn bytes_at(&mut self, symbol: &str, offset: u32, bytes: &[u8]) -> PyResult<()> {
        self.open().map(|builder| builder.bytes_at(symbol, offset, bytes))
    }

    #[pyo3(signature = (symbol, offset, kind, target, addend = 0))]
    fn relocation(&mut self, symbol: &str, offset: u32, kind: &str, target: &str, addend: i64) -> PyResult<()> {
        let kind = values::relocation_kind(kind)?;
        self.open().map(|builder| builder.relocation(symbol, offset, kind, target, addend))
    }

    fn machine_code(&mut self, code: &[u8]) -> PyResult<()> {
        self.open().map(|builder| builder.machine_code(code))
    }

    fn comdat(&mut self, symbol: &str) -> PyResult<()> {
        self.open().map(|builder| builder.comdat(symbol))
    }

    fn begin_block(&mut self, ranges: Vec<(u32, u32)>) -> PyResult<()> {
        self.open().map(|builder| builder.begin_block(&spans(ranges)))
    }

    fn begin_inlined(&mut self, callee: usize, call: Line, ranges: Vec<(u32, u32)>) -> PyResult<()> {
        self.open().map(|builder| builder.begin_inlined(SubprogramId::new(callee), values::line(call), &spans(ranges)))
    }

    fn end_scope(&mut self) -> PyResult<()> {
        self.open().map(codegen::Builder::end_scope)
    }

    fn parameter(&mut self, name: &str, ty: usize) -> PyResult<usize> {
        Ok(self.open()?.parameter(name, TypeId::new(ty)).index())
    }

    fn local(&mut self, name: &str, ty: usize) -> PyResult<usize> {
        Ok(self.open()?.local(name, TypeId::new(ty)).index())
    }

    fn result_pointer(&mut self, name: &str, ty: usize) -> PyResult<usize> {
        Ok(self.open()?.result_pointer(name, TypeId::new(ty)).index())
    }

    fn locate(&mut self, variable: usize, start: u32, end: u32, location: &Location) -> PyResult<()> {
        self.open().map(|builder| builder.locate(VariableId::new(variable), start..end, location.0.clone()))
    }

    fn locate_throughout(&mut self, variable: usize, location: &Location) -> PyResult<()> {
        self.open().map(|builder| builder.locate_throughout(VariableId::new(variable), location.0.clone()))
    }

    fn finish(&mut self, py: Python) -> PyResult<Model> {
        let builder = self.0.take().ok_or_else(finished)?;
        py.detach(|| builder.finish()).map(Model).map_err(raised)
    }
}
