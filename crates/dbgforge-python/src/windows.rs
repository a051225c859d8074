//! Code in memory, for Windows and its debuggers.

use dbgforge::codegen::jit;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::model::{Addresses, Model};
use crate::values::raised;

/// It is empty once it is closed.
#[cfg(target_pointer_width = "64")]
#[pyclass(module = "dbgforge")]
pub struct FunctionTable(Option<jit::FunctionTable>);

#[cfg(target_pointer_width = "64")]
#[pymethods]
impl FunctionTable {
    #[new]
    fn new(model: &Model, addresses: Addresses) -> PyResult<Self> {
        let table = jit::FunctionTable::new(&model.0, |symbol| addresses.get(symbol).copied());
        Ok(Self(Some(table.map_err(raised)?)))
    }

    fn close(&mut self) {
        self.0 = None;
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&mut self, _exception: &Bound<PyAny>) {
        self.close();
    }
}

/// It is empty once it is closed.
#[pyclass(module = "dbgforge")]
pub struct LoadedImage(Option<jit::LoadedImage>);

#[pymethods]
impl LoadedImage {
    #[new]
    #[pyo3(signature = (model, name, addresses = Addresses::new()))]
    fn new(py: Python, model: &Model, name: &str, addresses: Addresses) -> PyResult<Self> {
        let image = py.detach(|| jit::LoadedImage::new(&model.0, name, |symbol| addresses.get(symbol).copied()));
        Ok(Self(Some(image.map_err(raised)?)))
    }

    fn address_of(&self, symbol: &str) -> PyResult<u64> {
        let image = self.0.as_ref().ok_or_else(|| PyValueError::new_err("the image is closed"))?;
        image.address_of(symbol).ok_or_else(|| PyValueError::new_err(format!("the image has no symbol {symbol:?}")))
    }

    fn close(&mut self) {
        self.0 = None;
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&mut self, _exception: &Bound<PyAny>) {
        self.close();
    }
}
