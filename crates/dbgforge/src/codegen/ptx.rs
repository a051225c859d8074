//! Adds a model to the PTX that holds its code.

use std::path::Path;

use hashbrown::HashSet;

use super::{Attached, Model, WriteOptions};
use crate::convert::Driver;
use crate::model::{Position, Unit, Variable};
use crate::program::InMemory;
use crate::ptx::{Module, PtxWriter, Renamed, with_short_names};
use crate::target::{Architecture, Register};
use crate::unwind::Code;
use crate::{Error, ErrorKind, Result, json};

fn parse<'a>(path: &Path, bytes: &'a [u8]) -> Result<Module<'a>> {
    let text = str::from_utf8(bytes).map_err(|error| Error::damaged(path, error))?;
    Module::parse(text).map_err(|cause| Error::damaged(path, cause))
}

/// `change` also gets the variable's name.
fn change_registers(units: &mut [Unit], mut change: impl FnMut(&str, &mut Register)) {
    let scopes = units.iter_mut().flat_map(|unit| &mut unit.functions).flat_map(|function| &mut function.scopes);
    for Variable { name, locations, .. } in scopes.flat_map(|scope| &mut scope.variables) {
        locations.iter_mut().for_each(|entry| entry.1.change_registers(&mut |register| change(name, register)));
    }
}

impl Model {
    /// Reads a model whose positions may be the labels of some PTX.
    pub(super) fn open_for_ptx(model: &Path, path: &Path, bytes: &[u8]) -> Result<Self> {
        let module = parse(path, bytes)?;
        let (layout, symbols) = module.layout();
        Self::open_about(
            model,
            Some(&json::Placed { sections: &layout.sections, symbols: &symbols, labels: &module.labels }),
        )
    }

    pub(super) fn attach_to_ptx(&self, path: &Path, bytes: &[u8], options: &WriteOptions) -> Result<Attached> {
        let mut module = parse(path, bytes)?;
        let mut report = self.report.clone();
        let mismatch = |cause: String| {
            Error::new(
                ErrorKind::Mismatch,
                path,
                format_args!("is not as {} describes it: {cause}", self.path.display()),
            )
        };
        if self.layout.architecture != Architecture::Ptx {
            return Err(mismatch(format!("it is PTX, and not {}", self.layout.architecture)));
        }
        if options.format.is_some() {
            return Err(Error::new(ErrorKind::Unsupported, path, "is PTX, which has a format of its own"));
        }
        if module.sections.get(".debug_info").is_some_and(|data| !data.is_empty()) {
            return Err(
                Error::new(ErrorKind::Refused, path, "already has debug sections").advise("Build it without them.")
            );
        }
        let mut units = self.units.clone();
        let mut long_ones = HashSet::new();
        change_registers(&mut units, |_, register| {
            long_ones.extend(Some(*register).filter(|it| it.has_long_ptx_name()))
        });
        let renamed =
            (!long_ones.is_empty() && !options.directives_only).then(|| with_short_names(&module, &long_ones));
        if let Some(Renamed { text, registers }) = &renamed {
            module = parse(path, text.as_bytes())?;
            let mut lacking = None;
            change_registers(&mut units, |variable, register| match registers.get(register) {
                Some(&short) => *register = short,
                None if register.has_long_ptx_name() => lacking = Some(variable.to_owned()),
                None => {}
            });
            if let Some(variable) = lacking {
                return Err(mismatch(format!("it does not declare the register of variable {variable}")));
            }
        }
        let place = |position: Position| {
            let (name, offset) = self.symbol_of(position).map_err(|error| error.to_string())?;
            module
                .position_of(name)
                .map(|start| start.plus(offset))
                .ok_or_else(|| format!("it lacks the symbol {name}"))
        };
        let symbol_of = |position| Some(self.anchors[self.anchor_of(position)?.0].position);
        let program = &self.to_program(
            InMemory { types: &self.types, units: &units[..] },
            self.layout.platform,
            Code::none(Architecture::Ptx),
        );
        let writer = PtxWriter {
            module: &module,
            program,
            has_sections: !options.directives_only,
            place: &place,
            symbol_of: &symbol_of,
            text: module.text.to_owned(),
        };
        let text = Driver::on_this_thread().write(program, writer, &mut report).map_err(mismatch)?;
        Ok(Attached { object: text.into(), natvis: String::new(), report })
    }
}
