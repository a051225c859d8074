//! A finished model, and its writers.

use std::collections::HashMap;
use std::path::PathBuf;

use dbgforge::codegen::{self, RelocationTarget, Section};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::values::{raised, report, write_options};

#[pyclass(frozen, module = "dbgforge")]
pub struct Model(pub codegen::Model);

/// The addresses of symbols.
pub type Addresses = HashMap<String, u64>;

fn section<'py>(py: Python<'py>, section: &Section) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    let relocations = PyList::empty(py);
    for relocation in &section.relocations {
        let target = match relocation.target {
            RelocationTarget::Symbol(name) => name.into_pyobject(py)?.into_any(),
            RelocationTarget::Section(index) => index.into_pyobject(py)?.into_any(),
        };
        relocations.append((relocation.offset, format!("{:?}", relocation.kind), target, relocation.addend))?;
    }
    fields.set_item("name", section.name)?;
    fields.set_item("kind", format!("{:?}", section.kind))?;
    fields.set_item("alignment", section.alignment)?;
    fields.set_item("bytes", PyBytes::new(py, &section.bytes))?;
    fields.set_item("relocations", relocations)?;
    fields.set_item("comdat", section.comdat).map(|()| fields)
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| codegen::Model::open(path)).map(Self).map_err(raised)
    }

    fn to_json(&self, py: Python) -> String {
        py.detach(|| self.0.to_json())
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(raised)
    }

    #[pyo3(signature = (path, addresses = Addresses::new()))]
    fn image<'py>(&self, py: Python<'py>, path: PathBuf, addresses: Addresses) -> PyResult<Bound<'py, PyAny>> {
        let address_of = |symbol: &str| addresses.get(symbol).copied();
        let image = py.detach(|| self.0.image(&path.to_string_lossy(), address_of)).map_err(raised)?;
        let result = report(py, &image.report)?;
        result.set_item("dll", PyBytes::new(py, &image.dll))?;
        result.set_item("pdb", PyBytes::new(py, &image.pdb)).map(|()| result)
    }

    #[pyo3(signature = (object, *, format = None, unwind_tables = true, directives_only = false))]
    fn attach<'py>(
        &self,
        py: Python<'py>,
        object: &[u8],
        format: Option<&str>,
        unwind_tables: bool,
        directives_only: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let options = write_options(format, unwind_tables, directives_only)?;
        let attached = py.detach(|| self.0.attach(object, &options)).map_err(raised)?;
        let result = report(py, &attached.report)?;
        result.set_item("object", PyBytes::new(py, &attached.object))?;
        result.set_item("natvis", attached.natvis).map(|()| result)
    }

    #[pyo3(signature = (*, format = None, unwind_tables = true))]
    fn write<'py>(&self, py: Python<'py>, format: Option<&str>, unwind_tables: bool) -> PyResult<Bound<'py, PyAny>> {
        let options = write_options(format, unwind_tables, false)?;
        let written = py.detach(|| self.0.write(&options)).map_err(raised)?;
        let result = report(py, &written.report)?;
        result
            .set_item("sections", written.sections.iter().map(|it| section(py, it)).collect::<PyResult<Vec<_>>>()?)?;
        result.set_item("natvis", written.natvis).map(|()| result)
    }
}
