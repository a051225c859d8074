//! PTX and cubins: their DWARF, if they have any, and then the lines and inlining that lie beside it.

use std::borrow::Cow;
use std::path::Path;

use super::DwarfFiles;
use crate::container::Binary;
use crate::convert::Driver;
use crate::program::{Collected, Needs, Source};
use crate::ptx::rows::Table;
use crate::ptx::{Module, cubin, lint, map_registers};
use crate::{Error, Report, Result};

fn read_dwarf(path: &Path, binary: &Binary, report: &mut Report) -> Collected {
    let files = DwarfFiles::new(binary.clone());
    let reader = files.read(path, &Driver::default(), report);
    let units = (0..reader.unit_count()).filter_map(|number| reader.unit(number, Needs::ALL, report));
    Collected {
        layout: binary.layout.clone(),
        symbols: binary.symbols.to_vec(),
        units: units.map(Cow::into_owned).collect(),
        types: reader.types,
    }
}

pub fn read_ptx(path: &Path, bytes: &[u8], report: &mut Report) -> Result<(Collected, Binary)> {
    let text = String::from_utf8_lossy(bytes);
    let module = Module::parse(&text).map_err(|cause| Error::damaged(path, cause))?;
    let assembled = module.assemble();
    lint(&module, &assembled, report);
    let binary = module.to_binary(&assembled);
    let mut model = read_dwarf(path, &binary, report);
    Table { rows: module.rows(|label| assembled.string(label)), paths: module.paths() }.apply(&mut model);
    Ok((model, binary))
}

pub fn read_cubin(path: &Path, binary: &Binary, report: &mut Report) -> Collected {
    let mut model = read_dwarf(path, binary, report);
    let mut table = Table { rows: Vec::new(), paths: Default::default() };
    if let Err(error) = cubin::read_lines(binary, &mut table) {
        report.lose("the rest of the line table", ".debug_line", error);
    }
    table.apply(&mut model);
    map_registers(binary, &mut model, report);
    model
}
