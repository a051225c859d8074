//! A verified description of some code.

use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::verify::verified;
use crate::model::*;
use crate::program::{Collected, InMemory, Program};
use crate::support::files;
use crate::support::staging::{Staged, commit_all};
use crate::target::Platform;
use crate::unwind::{Code, MachineCode};
use crate::{Error, ErrorKind, Report, Result, json};

/// A verified description of some code, which names its symbols and need not know where they lie.
pub struct Model {
    /// For errors: the file, or the unit's name.
    pub(super) path: PathBuf,
    pub(super) layout: Layout,
    pub(super) types: TypeTable,
    pub(super) units: Vec<Unit>,
    /// The names that positions count from; sorted.
    pub(super) anchors: Vec<Anchor>,
    pub(super) code: MachineCode,
    /// Sorted.
    pub(super) comdats: Vec<Position>,
    pub(super) report: Report,
}

impl Model {
    /// Reads a model from JSON.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_about(path.as_ref(), None)
    }

    pub(super) fn open_about(path: &Path, code: Option<&json::Placed>) -> Result<Self> {
        let bytes = files::map(path)?;
        files::refuse_utf16(path, &bytes)?;
        if !json::is_json(&bytes) {
            let error = Error::new(ErrorKind::Malformed, path, "is no JSON model in UTF-8");
            return Err(error.advise("`dbgforge dump --json` makes one of a file that has debug information."));
        }
        let mut reader = json::Reader::about(&bytes, code).map_err(|fault| fault.in_file(path))?;
        let code = std::mem::take(&mut reader.code);
        let mut report = Report::default();
        let Collected { layout, symbols, types, units } = reader.collect(&mut report);
        for finding in std::mem::take(&mut report.findings) {
            report.warn(format!("{}: {}", finding.place(), finding.cause()));
        }
        let Anchors { sections, symbols, .. } = Anchors::new(&layout, &symbols);
        let mut anchors: Vec<_> = sections.into_iter().chain(symbols).collect();
        anchors.sort_by_key(|anchor| anchor.position);
        let layout = Layout { is_linked: false, ..layout };
        verified(
            Self { path: path.to_owned(), layout, types, units, anchors, code, comdats: Vec::new(), report },
            Vec::new(),
        )
    }

    /// As JSON, which [`open`](Self::open) and every command read.
    pub fn to_json(&self) -> String {
        let anchors = Anchors::of_symbols(self.anchors.clone());
        let writer = json::Writer::new(Notation { layout: &self.layout, anchors: &anchors }, &self.types);
        let units: Vec<_> = self.units.iter().map(|unit| writer.unit(unit)).collect();
        let mut out = Vec::new();
        // Writing to memory cannot fail.
        let _ = writer.start(false, &mut out);
        out.extend(units.join(",").bytes());
        let _ = writer.finish(&self.code, self.types.iter().map(|(id, _)| id), &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }

    /// Writes [that](Self::to_json) to a file, which takes its name only when it is complete.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        commit_all(vec![Staged::with(path.as_ref(), self.to_json().as_bytes())?], &[] as &[&Path])
    }

    pub(super) fn own_code(&self) -> Code {
        Code { sections: self.code.pieces.clone(), ..Code::none(self.layout.architecture) }
    }

    /// As the writers take it. `source` has its own types and units, or what stands for them.
    pub(super) fn to_program<'a>(
        &self,
        source: InMemory<&'a TypeTable, &'a [Unit]>,
        platform: Platform,
        code: Code,
    ) -> Program<'a> {
        Program { code, ..Program::new(Layout { platform, ..self.layout.clone() }, Default::default(), source) }
    }

    /// WinDbg would show a global's pointer as the static member of its name, so CodeView's classes lack those.
    /// `None` if there are none.
    pub(super) fn without_indirect_statics(types: &TypeTable, units: &[Unit]) -> Option<TypeTable> {
        let globals = units.iter().flat_map(|unit| &unit.globals);
        let indirect =
            globals.filter(|it| matches!(it.location, Location::Indirect(..)) && !it.name.scope().is_empty());
        let names: HashSet<_> = indirect.map(|global| global.name.full()).collect();
        if names.is_empty() {
            return None;
        }
        let mut all: Vec<_> = types.iter().map(|(_, ty)| ty.clone()).collect();
        for ty in &mut all {
            if let Type::Aggregate(class) = ty
                && let Aggregate { name: Some(name), statics, .. } = &mut **class
            {
                statics.retain(|member| !names.contains(&*format!("{}::{}", name.full(), member.name)));
            }
        }
        Some(TypeTable::new(all, types.pointer_size()))
    }

    /// The index of the anchor that a position counts from, and the offset.
    pub(super) fn anchor_of(&self, position: Position) -> Option<(usize, u64)> {
        let index = self.anchors.partition_point(|anchor| anchor.position <= position).checked_sub(1)?;
        Some((index, position.since(self.anchors[index].position)))
    }

    pub(super) fn symbol_of(&self, position: Position) -> Result<(&str, u64)> {
        let (index, offset) = self
            .anchor_of(position)
            .ok_or_else(|| self.fault(format_args!("+{:#x} counts from no symbol", position.0)))?;
        Ok((&self.anchors[index].name, offset))
    }

    /// Each function with its name.
    pub(super) fn functions(&self) -> impl Iterator<Item = (&Unit, &Function, &str)> {
        self.units
            .iter()
            .flat_map(|unit| unit.functions.iter().map(move |function| (unit, function, unit.name_of(function))))
    }

    pub(super) fn unplaced(&self, symbol: &str) -> Error {
        Error::new(
            ErrorKind::Mismatch,
            &self.path,
            format_args!("names the symbol {symbol}, whose place in memory is not given"),
        )
    }

    pub(super) fn unsupported(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Unsupported, &self.path, cause)
    }

    pub(super) fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Malformed, &self.path, format_args!("is no valid model: {cause}"))
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model").field("path", &self.path).finish_non_exhaustive()
    }
}
