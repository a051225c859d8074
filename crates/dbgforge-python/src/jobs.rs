//! The jobs and the command. None holds the interpreter's lock while it works.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use dbgforge::codegen::EmitOptions;
use dbgforge::{
    BreakpadOptions, CrashOptions, DumpOptions, DwarfOptions, LookupOptions, ObjectOptions, OpenOptions, PdbOptions,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::{Value, json};

use crate::values::{from_json, raised, report, write_options};
use dbgforge::{cli, summary};

type Answer<'py> = PyResult<Bound<'py, PyAny>>;

#[pyfunction]
pub fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| cli::run(&arguments));
    [0, cli::FOUND].into_iter().find(|&number| ExitCode::from(number) == status).unwrap_or(cli::FAILURE)
}

#[pyfunction]
#[pyo3(signature = (image, **given))]
pub fn write_pdb<'py>(py: Python<'py>, image: PathBuf, given: Option<&Bound<'py, PyDict>>) -> Answer<'py> {
    let mut options = PdbOptions::default();
    for (name, value) in given.into_iter().flatten() {
        macro_rules! set {
            ($($field:ident)*) => {
                match &*name.extract::<String>()? {
                    $(stringify!($field) => options.$field = value.extract()?,)*
                    other => return Err(PyTypeError::new_err(format!("write_pdb() has no option {other:?}"))),
                }
            };
        }
        set!(output pdb_name image_out strip debug_out keep_image debug_file publics_only natvis
            path_map source_link store page_size dot_replacement verify strict replace_pdb discard_unread
            ignored_attributes types_from threads embed_sources source_dirs);
    }
    let outcome = py.detach(|| dbgforge::write_pdb(&image, &options)).map_err(raised)?;
    from_json(py, &json!(summary::Pdb::new(&image, &outcome)))
}

#[pyfunction]
#[pyo3(signature = (image, *, output = None, image_out = None, debug_file = None, symbols = vec![], path_map = vec![], verify = false))]
#[expect(clippy::too_many_arguments, reason = "most are keywords")]
pub fn write_dwarf(
    py: Python<'_>,
    image: PathBuf,
    output: Option<PathBuf>,
    image_out: Option<PathBuf>,
    debug_file: Option<PathBuf>,
    symbols: Vec<PathBuf>,
    path_map: Vec<(String, String)>,
    verify: bool,
) -> Answer<'_> {
    let mut options = DwarfOptions::default();
    options.output = output;
    options.image_out = image_out;
    options.debug_file = debug_file;
    options.symbols = places(symbols);
    options.path_map = path_map;
    options.verify = verify;
    let outcome = py.detach(|| dbgforge::write_dwarf(&image, &options)).map_err(raised)?;
    from_json(py, &json!(summary::Dwarf::new(&image, &outcome)))
}

#[pyfunction]
#[pyo3(signature = (path, *, output = None, store = None, debug_file = None, symbols = vec![], member = None, path_map = vec![]))]
#[expect(clippy::too_many_arguments, reason = "most are keywords")]
pub fn write_breakpad(
    py: Python<'_>,
    path: PathBuf,
    output: Option<PathBuf>,
    store: Option<PathBuf>,
    debug_file: Option<PathBuf>,
    symbols: Vec<PathBuf>,
    member: Option<String>,
    path_map: Vec<(String, String)>,
) -> Answer<'_> {
    let mut options = BreakpadOptions::default();
    options.output = output;
    options.store = store;
    options.open = open_options(debug_file, symbols, member);
    options.path_map = path_map;
    let outcomes = py.detach(|| dbgforge::write_breakpad(&path, &options)).map_err(raised)?;
    from_json(py, &outcomes.iter().map(|outcome| json!(summary::Breakpad::new(&path, outcome))).collect())
}

#[pyfunction]
#[pyo3(signature = (dump, *, symbols = vec![], all_threads = false, depth = 256, values = true))]
pub fn read_crash(
    py: Python<'_>,
    dump: PathBuf,
    symbols: Vec<PathBuf>,
    all_threads: bool,
    depth: usize,
    values: bool,
) -> Answer<'_> {
    let mut options = CrashOptions::default();
    options.symbols = places(symbols);
    options.all_threads = all_threads;
    options.depth = depth;
    options.values = values;
    from_json(py, &json!(py.detach(|| dbgforge::read_crash(dump, &options)).map_err(raised)?))
}

#[pyfunction]
#[pyo3(signature = (input, output, *, keep_dwarf = false, natvis_out = None))]
pub fn repair_object(
    py: Python<'_>,
    input: PathBuf,
    output: PathBuf,
    keep_dwarf: bool,
    natvis_out: Option<PathBuf>,
) -> Answer<'_> {
    let mut options = ObjectOptions::default();
    options.keep_dwarf = keep_dwarf;
    options.natvis_out = natvis_out;
    let outcome = py.detach(|| dbgforge::repair_object(input, &output, &options)).map_err(raised)?;
    from_json(py, &json!(summary::Object::new(&output, &outcome)))
}

#[pyfunction]
#[pyo3(signature = (model, into, output, *, format = None, unwind_tables = true, directives_only = false, natvis_out = None))]
#[expect(clippy::too_many_arguments, reason = "most are keywords")]
pub fn emit<'py>(
    py: Python<'py>,
    model: PathBuf,
    into: PathBuf,
    output: PathBuf,
    format: Option<&str>,
    unwind_tables: bool,
    directives_only: bool,
    natvis_out: Option<PathBuf>,
) -> Answer<'py> {
    let mut options = EmitOptions::default();
    options.write = write_options(format, unwind_tables, directives_only)?;
    options.natvis_out = natvis_out;
    report(py, &py.detach(|| dbgforge::codegen::emit(model, into, output, &options)).map_err(raised)?)
}

#[pyfunction]
pub fn emit_image(py: Python<'_>, model: PathBuf, output: PathBuf) -> Answer<'_> {
    report(py, &py.detach(|| dbgforge::codegen::emit_image(model, output)).map_err(raised)?)
}

/// A place is a URL or any kind of path.
fn places(symbols: Vec<PathBuf>) -> Vec<String> {
    symbols.iter().map(|place| place.to_string_lossy().into_owned()).collect()
}

fn open_options(debug_file: Option<PathBuf>, symbols: Vec<PathBuf>, member: Option<String>) -> OpenOptions {
    let mut options = OpenOptions::default();
    options.debug_file = debug_file;
    options.symbols = places(symbols);
    options.member = member;
    options
}

#[pyfunction]
#[pyo3(signature = (path, *, debug_file = None, symbols = vec![], member = None, gpu = None))]
pub fn check(
    py: Python<'_>,
    path: PathBuf,
    debug_file: Option<PathBuf>,
    symbols: Vec<PathBuf>,
    member: Option<String>,
    gpu: Option<String>,
) -> Answer<'_> {
    let mut options = open_options(debug_file, symbols, member);
    options.gpu = gpu;
    let outcomes = py.detach(|| dbgforge::check(&path, &options)).map_err(raised)?;
    from_json(py, &outcomes.iter().map(|outcome| json!(summary::Check::new(&path, outcome))).collect())
}

#[pyclass(frozen, module = "dbgforge")]
pub struct DebugInfo(dbgforge::DebugInfo);

#[pymethods]
impl DebugInfo {
    #[new]
    #[pyo3(signature = (path, *, debug_file = None, symbols = vec![], member = None, gpu = None, accepts_symbols_only = false))]
    fn new(
        py: Python,
        path: PathBuf,
        debug_file: Option<PathBuf>,
        symbols: Vec<PathBuf>,
        member: Option<String>,
        gpu: Option<String>,
        accepts_symbols_only: bool,
    ) -> PyResult<Self> {
        let mut options = open_options(debug_file, symbols, member);
        options.gpu = gpu;
        options.accepts_symbols_only = accepts_symbols_only;
        py.detach(|| dbgforge::DebugInfo::open(path, &options)).map(Self).map_err(raised)
    }

    #[pyo3(signature = (*, json = false, lines = false, units = vec![], functions = vec![], globals = vec![], types = vec![]))]
    fn dump(
        this: &Bound<Self>,
        json: bool,
        lines: bool,
        units: Vec<String>,
        functions: Vec<String>,
        globals: Vec<String>,
        types: Vec<String>,
    ) -> PyResult<String> {
        let info = &this.get().0;
        let mut options = DumpOptions::default();
        let mut text = Vec::new();
        options.json = json;
        options.lines = lines;
        options.units = units;
        options.functions = functions;
        options.globals = globals;
        options.types = types;
        this.py().detach(|| info.dump(&options, &mut text))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    #[pyo3(signature = (*, html = false, functions = vec![], path_map = vec![], source_dirs = vec![], source_from = None, disassembler = None))]
    fn view(
        this: &Bound<Self>,
        html: bool,
        functions: Vec<String>,
        path_map: Vec<(String, String)>,
        source_dirs: Vec<PathBuf>,
        source_from: Option<PathBuf>,
        disassembler: Option<PathBuf>,
    ) -> PyResult<String> {
        let info = &this.get().0;
        let mut options = dbgforge::ViewOptions::default();
        let mut text = Vec::new();
        options.html = html;
        options.functions = functions;
        options.path_map = path_map;
        options.source_dirs = source_dirs;
        options.source_from = source_from;
        options.disassembler = disassembler;
        this.py().detach(|| info.view(&options, &mut text)).map_err(raised)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    fn address_of(&self, name: &str) -> PyResult<u64> {
        self.0.address_of(name).ok_or_else(|| {
            PyValueError::new_err(format!("{name:?} names no single symbol of {}", self.0.path().display()))
        })
    }

    #[pyo3(signature = (addresses, *, variables = false))]
    fn lookup<'py>(&self, py: Python<'py>, addresses: Vec<u64>, variables: bool) -> Answer<'py> {
        let mut options = LookupOptions::default();
        options.variables = variables;
        let outcome = py.detach(|| self.0.lookup(&addresses, &options));
        from_json(
            py,
            &outcome
                .stacks()
                .map(|stack| Value::from_iter(stack.iter().map(|it| json!(summary::Frame::new(it, variables)))))
                .collect(),
        )
    }

    fn diff<'py>(&self, py: Python<'py>, later: &Self) -> Answer<'py> {
        let outcome = py.detach(|| self.0.diff(&later.0));
        from_json(py, &json!(summary::Diff::new(self.0.path(), later.0.path(), &outcome, &[])))
    }
}
