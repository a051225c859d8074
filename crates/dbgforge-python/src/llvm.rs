//! The writer of LLVM metadata.

use dbgforge::codegen::llvm::{Emission, Options, Scope, Variable, Writer};
use dbgforge::codegen::{SubprogramId, TypeId};
use pyo3::prelude::*;

use crate::builder::Builder;
use crate::values::{self, Line, choose, line, raised};

#[pyclass(module = "dbgforge")]
pub struct LlvmWriter {
    builder: Py<Builder>,
    inner: Writer,
}

#[pymethods]
impl LlvmWriter {
    #[new]
    #[pyo3(signature = (builder, *, emission = "full", format = "dwarf5", records = false, optimized = false, first_node = 0))]
    fn new(
        builder: Py<Builder>,
        emission: &str,
        format: &str,
        records: bool,
        optimized: bool,
        first_node: u32,
    ) -> PyResult<Self> {
        let kinds = [
            ("full", Emission::Full),
            ("line_tables", Emission::LineTables),
            ("directives", Emission::Directives),
            ("off", Emission::Off),
        ];
        let mut options = Options::default();
        options.emission = choose("emission", emission, &kinds)?;
        options.format = values::format(format)?;
        options.uses_records = records;
        options.is_optimized = optimized;
        options.first_node = first_node;
        Ok(Self { builder, inner: Writer::new(&options) })
    }

    fn begin_function(&mut self, subprogram: usize) -> (usize, String) {
        let (body, attachment) = self.inner.begin_function(SubprogramId::new(subprogram));
        (body.index(), attachment)
    }

    fn block(&mut self, parent: usize, at: Line) -> usize {
        self.inner.block(Scope::new(parent), line(at)).index()
    }

    fn inlined(&mut self, parent: usize, callee: usize, call: Line) -> usize {
        self.inner.inlined(Scope::new(parent), SubprogramId::new(callee), line(call)).index()
    }

    fn set_location(&mut self, scope: usize, at: Line) {
        self.inner.set_location(Scope::new(scope), line(at));
    }

    fn suspend(&mut self) {
        self.inner.suspend();
    }

    fn resume(&mut self) {
        self.inner.resume();
    }

    fn attachment(&mut self) -> String {
        self.inner.attachment()
    }

    fn call_attachment(&mut self) -> String {
        self.inner.call_attachment()
    }

    fn parameter(&mut self, scope: usize, name: &str, ty: usize, at: Line, number: u16) -> usize {
        self.inner.parameter(Scope::new(scope), name, TypeId::new(ty), line(at), number).index()
    }

    fn local(&mut self, scope: usize, name: &str, ty: usize, at: Line) -> usize {
        self.inner.local(Scope::new(scope), name, TypeId::new(ty), line(at)).index()
    }

    #[pyo3(signature = (variable, address, operations = ""))]
    fn declare(&mut self, variable: usize, address: &str, operations: &str) -> String {
        self.inner.declare_computed(Variable::new(variable), address, operations)
    }

    fn value(&mut self, variable: usize, value: &str) -> String {
        self.inner.value(Variable::new(variable), value)
    }

    #[pyo3(signature = (name, ty, at, *, linkage_name = "", external = true))]
    fn global_variable(&mut self, name: &str, ty: usize, at: Line, linkage_name: &str, external: bool) -> String {
        self.inner.global(name, linkage_name, TypeId::new(ty), line(at), external)
    }

    fn text(&self, py: Python) -> PyResult<String> {
        self.inner.text(self.builder.try_borrow_mut(py)?.open()?).map_err(raised)
    }
}
