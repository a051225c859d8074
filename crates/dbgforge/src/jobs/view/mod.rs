//! `dbgforge view`: source lines with the instructions that they became.

mod disassemble;
mod embeddable;
mod html;
mod sources;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::disassemble::Disassembler;
use self::sources::Sources;
use super::dump::filter::Filter;
use super::input::DebugInfo;
use crate::model::*;
use crate::program::Needs;
use crate::support::staging::{Staged, commit_all};
use crate::{DumpOptions, Error, Report, Result};

/// What to show, and where its source is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ViewOptions {
    /// Only the functions with such a name, with or without its scopes. `*` stands for any text.
    pub functions: Vec<String>,
    /// Writes one self-contained page, and not text.
    pub html: bool,
    /// Colours the text for a terminal.
    pub color: bool,
    /// Folders that the debug information names, each with the folder where its files are now.
    pub path_map: Vec<(String, String)>,
    /// A page embeds source files from these folders too. By default it takes them only from the current folder, the
    /// input's, their repositories, the folders of `path_map` and the toolchain's headers.
    pub source_dirs: Vec<PathBuf>,
    /// Takes source text from this file's debug information, and its main file's name for `<stdin>`.
    pub source_from: Option<PathBuf>,
    /// The program that disassembles AMDGPU or SASS, in the place of llvm-objdump or nvdisasm from the path.
    pub disassembler: Option<PathBuf>,
}

/// An index into the sources, and a line.
type Line = (usize, u32);

/// One function, in the short form that the page reads.
#[derive(Serialize)]
struct Listing {
    name: String,
    /// Each instruction's address, text, line and innermost scope.
    code: Vec<(String, String, Option<Line>, usize)>,
    scopes: Vec<ListedScope>,
}

#[derive(Serialize)]
struct ListedScope {
    parent: usize,
    /// The callee and the call.
    inlined: Option<(String, Option<Line>)>,
    variables: Vec<ListedVariable>,
}

/// Its name, its type, and its places, each over the instructions from one index to before another.
type ListedVariable = (String, String, Vec<(usize, usize, String)>);

struct Viewer<'a> {
    info: &'a DebugInfo,
    /// The user's file, which gives the title and the folder of the sources.
    input: &'a Path,
    options: &'a ViewOptions,
    disassembler: Disassembler<'a>,
    sources: Sources<'a>,
    report: Report,
}

impl Viewer<'_> {
    fn variable(&self, variable: &Variable, scope: &Scope, positions: &[Position]) -> ListedVariable {
        /// Longer names of types would make most of the page.
        const TYPE_LENGTH: usize = 80;
        let types = self.info.program.types();
        let index_of = |position| positions.partition_point(|&it| it < position);
        let place = |(range, location): (Range, &Location)| {
            (index_of(range.start), index_of(range.end), self.info.notation().location(location, variable.ty, types))
        };
        let mut ty = types.notation_within(variable.ty, TYPE_LENGTH);
        if ty.len() > TYPE_LENGTH {
            ty = format!("{}…", &ty[..ty.floor_char_boundary(TYPE_LENGTH)]);
        }
        (variable.name.to_string(), ty, scope.clip(&variable.locations).map(place).filter(|it| it.0 < it.1).collect())
    }

    fn list(&mut self, unit: &Unit, function: &Function) -> Listing {
        let (positions, texts): (Vec<_>, Vec<_>) =
            function.ranges().iter().flat_map(|part| self.disassembler.instructions(part)).unzip();
        let mut innermost = vec![0; positions.len()];
        for (index, scope) in function.scopes.iter().enumerate() {
            for range in scope.ranges.iter() {
                let [first, end] =
                    [range.start, range.end].map(|position| positions.partition_point(|&it| it < position));
                // An inlined call that is known only from the lines lies beside the blocks around it.
                let is_deeper = |known: &&mut usize| **known == scope.parent.index() || scope.kind != ScopeKind::Block;
                innermost[first..end].iter_mut().filter(is_deeper).for_each(|known| *known = index);
            }
        }
        let variables = |scope: &Scope| {
            if !self.options.html {
                return Vec::new();
            }
            scope
                .variables
                .iter()
                .map(|it| self.variable(it, scope, &positions))
                .filter(|it| !it.2.is_empty())
                .collect()
        };
        let variables: Vec<Vec<_>> = function.scopes.iter().map(variables).collect();
        let mut line = |at: Option<SourceLine>| {
            at.map(|at| (self.sources.add(&unit.files[at.file.index()], &mut self.report), at.line))
        };
        let scope = |(scope, variables): (&Scope, _)| {
            let inlined = if let ScopeKind::Inlined { callee, call } = scope.kind {
                Some((unit.subprograms[callee.index()].name.full().to_owned(), line(call)))
            } else {
                None
            };
            ListedScope { parent: scope.parent.index(), inlined, variables }
        };
        let scopes = function.scopes.iter().zip(variables).map(scope).collect();
        let layout = &self.info.program.layout;
        // A GPU's tools count from each function's section.
        let address = |position: Position| match layout.locate(position) {
            Some((_, offset)) if layout.architecture.is_nvidia() => offset,
            _ => position.0.wrapping_sub(self.info.origin()),
        };
        let rows = positions.into_iter().zip(texts).zip(innermost);
        let code: Vec<_> = rows
            .map(|((position, text), scope)| {
                (format!("{:04x}", address(position)), text, line(function.line_at(position)), scope)
            })
            .collect();
        for (file, line) in code.iter().filter_map(|instruction| instruction.2) {
            self.sources.files[file].used.insert(line);
        }
        Listing { name: unit.name_of(function).to_owned(), code, scopes }
    }

    fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let names = DumpOptions { functions: self.options.functions.clone(), ..DumpOptions::default() };
        let mut page = self.options.html.then(|| html::Page::start(self.input, out)).transpose()?;
        for number in 0..self.info.program.unit_count() {
            let unit = self.info.program.source.unit(number, Needs::ALL, &mut self.report);
            let Some(unit) = unit.and_then(|unit| Filter(&names).apply(unit.into_owned())) else { continue };
            self.report.counts.add_unit(&unit);
            for function in &unit.functions {
                let listing = self.list(&unit, function);
                match &mut page {
                    Some(page) => page.add(&listing, out)?,
                    None => text::write(&listing, &self.sources, self.options.color, out)?,
                }
            }
        }
        page.map_or(Ok(()), |page| page.finish(&self.sources, &mut self.report, out))?;
        out.flush()
    }
}

impl DebugInfo {
    fn viewer<'a>(&'a self, input: &'a Path, options: &'a ViewOptions) -> Result<Viewer<'a>> {
        let disassembler = Disassembler::new(self, options.disassembler.as_deref())?;
        let report = self.report.clone();
        let sources = Sources::new(input, options)?;
        Ok(Viewer { info: self, input, options, disassembler, sources, report })
    }

    /// Writes each function's instructions with their source. The report counts the functions, and warns of
    /// source files that have changed. If `out` is a pipe that its reader closes, that only ends the job.
    pub fn view(&self, options: &ViewOptions, out: impl Write) -> Result<Report> {
        let mut viewer = self.viewer(self.path(), options)?;
        match viewer.write(&mut BufWriter::new(out)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::writing(Path::new("the view"), error))
            }
            _ => Ok(viewer.report),
        }
    }

    /// Writes the same to a file, which takes its name only when it is complete. If no function has one of the
    /// options' names, the file stays as it was.
    pub fn view_to_file(&self, options: &ViewOptions, path: impl AsRef<Path>) -> Result<Report> {
        let mut inputs = Vec::new();
        let (staged, report) = self.stage_view(self.path(), options, path.as_ref(), &mut inputs)?;
        if report.functions() > 0 || options.functions.is_empty() {
            commit_all(vec![staged], &inputs)?;
        }
        Ok(report)
    }

    /// `input` is the user's file, from which this one may have been compiled. `inputs` gets the files that were read.
    pub(crate) fn stage_view(
        &self,
        input: &Path,
        options: &ViewOptions,
        path: &Path,
        inputs: &mut Vec<PathBuf>,
    ) -> Result<(Staged, Report)> {
        let mut viewer = self.viewer(input, options)?;
        let staged = Staged::new(path)?;
        staged.write(|file| viewer.write(&mut BufWriter::new(file)))?;
        inputs.extend(self.program.inputs.iter().cloned().chain(viewer.sources.inputs));
        Ok((staged, viewer.report))
    }
}
