//! Adds a model to the PTX that holds its code.

use std::path::Path;

use super::{Attached, Model, WriteOptions};
use crate::convert::Driver;
use crate::model::Position;
use crate::ptx::{Module, PtxWriter};
use crate::target::Architecture;
use crate::unwind::Code;
use crate::{Error, ErrorKind, Result, json};

fn parse<'a>(path: &Path, bytes: &'a [u8]) -> Result<Module<'a>> {
    let text = str::from_utf8(bytes).map_err(|error| Error::damaged(path, error))?;
    Module::parse(text).map_err(|cause| Error::damaged(path, cause))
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
        let module = parse(path, bytes)?;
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
        let place = |position: Position| {
            let (name, offset) = self.symbol_of(position).map_err(|error| error.to_string())?;
            module
                .position_of(name)
                .map(|start| start.plus(offset))
                .ok_or_else(|| format!("it lacks the symbol {name}"))
        };
        let symbol_of = |position| Some(self.anchors[self.anchor_of(position)?.0].position);
        let program = &self.to_program(&self.units, self.layout.platform, Code::none(Architecture::Ptx));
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
