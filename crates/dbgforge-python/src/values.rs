//! Python's values as the library's, and back.

use dbgforge::codegen::{self, *};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// A file, a line and a column.
pub type Line = (usize, u32, u32);

pub fn line((file, line, column): Line) -> SourceLine {
    SourceLine { file: FileId::new(file), line, column }
}

pub fn raised(error: dbgforge::Error) -> PyErr {
    let fields = (
        error.to_string(),
        format!("{:?}", error.kind()),
        error.path(),
        error.advice(),
        Vec::from_iter(error.details()),
    );
    Python::attach(|py| Ok(PyErr::from_value(py.import("dbgforge._error")?.call_method1("Error", fields)?)))
        .unwrap_or_else(|failure: PyErr| failure)
}

/// A report has the form that the command's `--json` gives it.
pub fn from_json<'py>(py: Python<'py>, value: &serde_json::Value) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (value.to_string(),))
}

pub fn report<'py>(py: Python<'py>, report: &dbgforge::Report) -> PyResult<Bound<'py, PyAny>> {
    from_json(py, &serde_json::json!(dbgforge::summary::Counts::new(report)))
}

pub fn choose<T: Copy>(what: &str, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        PyValueError::new_err(format!("{name:?} is no {what}; choose from {}", names.join(", ")))
    })
}

pub fn format(name: &str) -> PyResult<DebugFormat> {
    choose(
        "format",
        name,
        &[("codeview", DebugFormat::CodeView), ("dwarf4", DebugFormat::Dwarf4), ("dwarf5", DebugFormat::Dwarf5)],
    )
}

pub fn write_options(name: Option<&str>, unwind_tables: bool, directives_only: bool) -> PyResult<WriteOptions> {
    let mut options = WriteOptions::default();
    options.format = name.map(format).transpose()?;
    options.omit_unwind_tables = !unwind_tables;
    options.directives_only = directives_only;
    Ok(options)
}

pub fn access_named(name: &str) -> PyResult<Access> {
    choose(
        "access",
        name,
        &[("public", Access::Public), ("protected", Access::Protected), ("private", Access::Private)],
    )
}

pub fn mark(name: &str) -> PyResult<Mark> {
    use Mark::*;
    choose(
        "mark",
        name,
        &[("scoped", Scoped), ("local", Local), ("flattened", Flattened), ("by_reference", PassedByReference)],
    )
}

pub fn calling_convention(name: &str) -> PyResult<CallingConvention> {
    use CallingConvention::*;
    let all =
        [("c", C), ("stdcall", Stdcall), ("fastcall", Fastcall), ("thiscall", Thiscall), ("vectorcall", Vectorcall)];
    choose("calling convention", name, &all)
}

pub fn relocation_kind(name: &str) -> PyResult<RelocationKind> {
    use RelocationKind::*;
    choose("relocation", name, &[("Address32", Address32), ("Address64", Address64), ("Relative32", Relative32)])
}

/// Those of a signed or unsigned number.
pub fn bits(number: i128) -> PyResult<u64> {
    let bits = u64::try_from(number).or(i64::try_from(number).map(i64::cast_unsigned));
    bits.map_err(|_| PyValueError::new_err("a constant has 64 bits; use constant_bytes"))
}

pub fn register(architecture: Architecture, name: &str) -> PyResult<Register> {
    architecture
        .register_named(name)
        .ok_or_else(|| PyValueError::new_err(format!("{architecture} has no register {name:?}")))
}

/// Such as `(1, "push", "rbp")`.
pub fn step(architecture: Architecture, step: &Bound<PyAny>) -> PyResult<(u32, Step)> {
    let named = || register(architecture, &step.get_item(2)?.extract::<String>()?);
    let number = |index: usize| step.get_item(index)?.extract::<u32>();
    let kind = match &*step.get_item(1)?.extract::<String>()? {
        "push" => Step::Push(named()?),
        "allocate" => Step::Allocate(number(2)?),
        "set_frame_pointer" => Step::SetFramePointer { register: named()?, offset: number(3)? },
        "save" => Step::Save { register: named()?, offset: number(3)? },
        "release" => Step::Release { remaining: number(2)? },
        "resume" => Step::Resume,
        other => return Err(PyValueError::new_err(format!("{other:?} is no step"))),
    };
    Ok((number(0)?, kind))
}

/// A named convention, with some of its fields changed.
pub fn convention(architecture: Architecture, name: &str, changes: Option<&Bound<PyDict>>) -> PyResult<Convention> {
    let unknown = || PyValueError::new_err(format!("{architecture} has no convention {name:?}"));
    let mut convention = Convention::named(name, architecture).ok_or_else(unknown)?;
    for (field, value) in changes.into_iter().flatten() {
        let several =
            || value.extract::<Vec<String>>()?.iter().map(|name| register(architecture, name)).collect::<PyResult<_>>();
        let one = || value.extract::<Option<String>>()?.map(|name| register(architecture, &name)).transpose();
        let rule = || {
            use Aggregates::*;
            let rules = [
                ("by_size", BySize),
                ("by_members", ByMembers),
                ("aarch64", Aarch64),
                ("on_stack", OnStack),
                ("by_reference", ByReference),
            ];
            choose("rule", &value.extract::<String>()?, &rules)
        };
        match &*field.extract::<String>()? {
            "integers" => convention.integers = several()?,
            "floats" => convention.floats = several()?,
            "this" => convention.this = one()?,
            "result_pointer" => convention.result_pointer = one()?,
            "aggregates" => convention.aggregates = rule()?,
            "results" => convention.results = rule()?,
            "shares_positions" => convention.shares_positions = value.extract()?,
            "microsoft_methods" => convention.microsoft_methods = value.extract()?,
            "stack_start" => convention.stack_start = value.extract()?,
            "stack_slot" => convention.stack_slot = value.extract()?,
            "stack_alignment" => convention.stack_alignment = value.extract()?,
            other => return Err(PyValueError::new_err(format!("a convention has no field {other:?}"))),
        }
    }
    Ok(convention)
}

#[pyclass(frozen, module = "dbgforge")]
pub struct Location(pub codegen::Location);

#[pymethods]
impl Location {
    #[staticmethod]
    fn frame(offset: i64) -> Self {
        Self(codegen::Location::frame(offset))
    }

    #[staticmethod]
    fn constant(bits: i128) -> PyResult<Self> {
        Ok(Self(codegen::Location::constant(self::bits(bits)?)))
    }

    #[staticmethod]
    fn constant_bytes(bytes: &[u8]) -> Self {
        Self(codegen::Location::constant_bytes(bytes))
    }

    #[staticmethod]
    fn pieces(pieces: Vec<(u32, u32, Py<Self>)>) -> Self {
        Self(codegen::Location::pieces(pieces.iter().map(|(start, end, at)| (*start..*end, at.get().0.clone()))))
    }

    fn in_space(&self, space: &str) -> PyResult<Self> {
        use AddressSpace::*;
        let spaces = [
            ("global", Global),
            ("shared", Shared),
            ("private", Private),
            ("constant", Constant),
            ("parameter", Parameter),
        ];
        Ok(Self(self.0.clone().in_space(choose("address space", space, &spaces)?)))
    }

    #[pyo3(signature = (offset = 0))]
    fn behind_pointer(&self, offset: i64) -> Self {
        Self(self.0.clone().behind_pointer(offset))
    }
}

#[pyclass(frozen, module = "dbgforge")]
pub struct Member {
    name: Option<String>,
    ty: TypeId,
    bit_offset: Option<u64>,
    bits: Option<u32>,
}

#[pymethods]
impl Member {
    #[new]
    #[pyo3(signature = (name, ty, offset = None, *, bits = None, bit_offset = None))]
    fn new(name: Option<String>, ty: usize, offset: Option<u64>, bits: Option<u32>, bit_offset: Option<u64>) -> Self {
        Self {
            name,
            ty: TypeId::new(ty),
            bit_offset: bit_offset.or(offset.map(|offset| offset.saturating_mul(8))),
            bits,
        }
    }
}

pub fn members(members: &[Py<Member>]) -> Vec<codegen::Member<'_>> {
    fn convert(Member { name, ty, bit_offset, bits }: &Member) -> codegen::Member<'_> {
        let member = name.as_ref().map_or(codegen::Member::base(*ty), |name| codegen::Member::field(name, *ty));
        let member = bit_offset.map_or(member, |offset| member.at_bit(offset));
        bits.map_or(member, |width| member.bits(width))
    }
    members.iter().map(|member| convert(member.get())).collect()
}
