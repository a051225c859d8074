//! `dbgforge view`: source lines with the instructions that they became.

mod disassemble;
mod html;
mod listing;
mod sources;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use self::disassemble::Disassembler;
use self::sources::Sources;
use super::dump::filter::Filter;
use super::input::DebugInfo;
use crate::container::object;
use crate::program::{Needs, Program};
use crate::support::staging::{Staged, commit_all};
use crate::unwind::Returning;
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
    /// A line about the whole program, which comes first.
    pub(crate) summary: Option<String>,
}

struct Viewer<'a> {
    info: &'a DebugInfo,
    /// The user's file, which gives the title and the folder of the sources.
    input: &'a Path,
    options: &'a ViewOptions,
    disassembler: Disassembler<'a>,
    /// For the loops of a page, on a processor whose code dbgforge decodes.
    returning: Option<Returning<'a>>,
    sources: Sources<'a>,
    report: Report,
}

impl Viewer<'_> {
    fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let names = DumpOptions { functions: self.options.functions.clone(), ..DumpOptions::default() };
        let mut page = self.options.html.then(|| html::Page::start(self.input, out)).transpose()?;
        if let Some(summary) = self.options.summary.as_ref().filter(|_| page.is_none()) {
            writeln!(out, "{summary}\n")?;
        }
        for number in 0..self.info.program.unit_count() {
            let unit = self.info.program.source.unit(number, Needs::ALL, &mut self.report);
            let Some(unit) = unit.and_then(|unit| Filter(&names).apply(unit.into_owned())) else { continue };
            self.report.counts.add_unit(&unit);
            for function in &unit.functions {
                let listing = self.list(&unit, function);
                match &mut page {
                    Some(page) => page.add(&listing, function.ranges(), &self.sources, out)?,
                    None => text::write(&listing, &self.sources, self.options.color, out)?,
                }
            }
        }
        page.map_or(Ok(()), |page| page.finish(self.options.summary.as_deref(), &self.sources, &mut self.report, out))?;
        out.flush()
    }
}

impl DebugInfo {
    fn viewer<'a>(&'a self, input: &'a Path, options: &'a ViewOptions) -> Result<Viewer<'a>> {
        let disassembler = Disassembler::new(self, options.disassembler.as_deref())?;
        let report = self.report.clone();
        let sources = Sources::new(input, options)?;
        let is_decoded = self.program.layout.architecture.has_known_abi();
        let returning = (options.html && is_decoded).then(|| self.returning());
        Ok(Viewer { info: self, input, options, disassembler, returning, sources, report })
    }

    fn returning(&self) -> Returning<'_> {
        let Program { code, symbols, layout, .. } = &self.program;
        let references = self.object.as_ref().map(|bytes| object::references(bytes, layout.architecture));
        Returning::new(code, symbols, references.unwrap_or_default(), self.origin())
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
