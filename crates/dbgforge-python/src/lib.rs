//! `dbgforge._native`. Its stub, `python/dbgforge/_native.pyi`, documents each call.

mod builder;
mod jobs;
mod llvm;
mod model;
mod values;
#[cfg(windows)]
mod windows;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::builder::Builder;
    #[pymodule_export]
    use crate::jobs::{
        DebugInfo, check, emit, emit_image, read_crash, repair_object, run_command, write_breakpad, write_dwarf,
        write_pdb,
    };
    #[pymodule_export]
    use crate::llvm::LlvmWriter;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::values::{Location, Member};
    #[cfg(all(windows, target_pointer_width = "64"))]
    #[pymodule_export]
    use crate::windows::FunctionTable;
    #[cfg(windows)]
    #[pymodule_export]
    use crate::windows::LoadedImage;
}
