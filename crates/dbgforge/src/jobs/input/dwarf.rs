//! Loads a program's DWARF, with the `.dwo` files that it refers to.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::container::{Binary, object};
use crate::convert::Driver;
use crate::dwarf::read::{Context, Opened, Options, Reader, Sections, SplitFile, image_base};
use crate::model::path::file_name;
use crate::model::{Function, GlobalNames, Layout, PartialUnit, Position, Range, TypeTable, Unit};
use crate::program::{Needs, Program, Source};
use crate::support::files::local_path;
use crate::target::Platform;
use crate::unwind::{CallFrames, Code, Frames};
use crate::{Error, ErrorKind, Report, Result};

/// All that a reader of DWARF borrows.
pub struct DwarfFiles {
    /// At the base that the DWARF assumes.
    binary: Binary,
    /// At the base that the image has now.
    layout: Layout,
    frames: Arc<CallFrames>,
    code: Code,
    pub options: Options,
    sections: Sections,
    split: OnceLock<Vec<LoadedSplit>>,
}

struct LoadedSplit {
    path: PathBuf,
    file: SplitFile,
    sections: Sections,
}

impl DwarfFiles {
    pub fn new(binary: Binary) -> Self {
        let frames = Arc::new(CallFrames::new(&binary));
        let code = Code::of(&binary);
        let sections = Sections::of(&binary);
        Self {
            layout: binary.layout.clone(),
            binary,
            frames,
            code,
            options: Options::default(),
            sections,
            split: OnceLock::new(),
        }
    }

    /// As [`Self::new`], for a binary that may be a Windows image which was rebased after linking.
    pub fn of_image(binary: Binary, path: &Path) -> Result<Self> {
        let files = Self::new(binary);
        if !files.layout.is_linked || files.layout.platform != Platform::Windows {
            return Ok(files);
        }
        let Some(base) = image_base(&files.sections, &files.layout, &files.function_starts()) else {
            let error = Error::new(ErrorKind::Mismatch, path, "has DWARF whose addresses do not fit the image's code");
            return Err(error.advise("If the image was rebased or packed, use the file that the linker wrote."));
        };
        if base == files.layout.base {
            return Ok(files);
        }
        let Self { mut binary, layout, .. } = files;
        binary.layout.base = base;
        for (_, address) in &mut binary.exception_frames {
            *address = address.wrapping_sub(layout.base).wrapping_add(base);
        }
        Ok(Self { layout, ..Self::new(binary) })
    }

    /// Those that the image tells of without its DWARF; sorted.
    fn function_starts(&self) -> Vec<Position> {
        let symbols = self.binary.symbols.iter().filter(|symbol| symbol.is_code).map(|symbol| symbol.position);
        let unwound = self.binary.unwind_table.iter().flatten().copied().chain(self.frames.loaded_extents());
        let mut starts: Vec<_> = symbols.chain(unwound.map(|range| range.start)).collect();
        starts.sort();
        starts.dedup();
        starts
    }

    /// `.dwo` files are sought beside `path`.
    pub fn into_program(self, path: &Path, driver: &Driver, report: &mut Report) -> Program<'static> {
        let binary = self.binary.clone();
        let layout = self.layout.clone();
        let frames = Frames::of_call_frames(Arc::clone(&self.frames));
        let reader = OwnedReader::new(self, |files| files.read(path, driver, report));
        let inputs = reader.borrow_owner().split.get().into_iter().flatten().map(|split| split.path.clone()).collect();
        Program { frames, inputs, ..Program::new(layout, binary.symbols.clone(), reader) }.with_binary(&binary)
    }

    pub fn read(&self, path: &Path, driver: &Driver, report: &mut Report) -> Reader<'_> {
        if let Some(cause) = self.frames.damage {
            report.lose("call-frame information", ".debug_frame", cause);
        }
        if let Some(name) = &self.binary.supplementary_file {
            report.warn(format!(
                "a part of its DWARF is in the supplementary file {name} (dwz -m), which is not read, so names and \
                 types are missing"
            ));
        }
        let mut opened = Opened::new(&self.sections);
        let load = |file: SplitFile| {
            let found = find_split(&file, path)?;
            load_split(&found).map(|sections| LoadedSplit { path: found, file, sections })
        };
        let loaded: Vec<_> = opened.split_files().into_par_iter().map(load).collect();
        // A split file that cannot be used costs only its unit.
        let mut usable = Vec::new();
        for result in loaded {
            match result {
                Ok(split) => usable.push(split),
                Err(error) => report.warn(error.to_string()),
            }
        }
        for LoadedSplit { file, sections, .. } in self.split.get_or_init(|| usable) {
            if !opened.join(file, sections) {
                report.warn(format!("{} is from another build", file.name));
            }
        }
        let Self { binary: Binary { layout, symbols, .. }, frames, code, options, .. } = self;
        Reader::new(opened, Context { layout, symbols, frames, code, options }, driver, report)
    }
}

/// Split files are read and not mapped: a large program has more of them than a process may have maps.
fn load_split(path: &Path) -> Result<Sections> {
    let bytes = std::fs::read(path).map_err(|error| Error::reading(path, error))?;
    let binary = object::read(&bytes.into(), Sections::uses).map_err(|fault| fault.in_file(path))?;
    Ok(Sections::of(&binary))
}

/// Where the compiler wrote the file, else beside the image.
fn find_split(file: &SplitFile, image: &Path) -> Result<PathBuf> {
    let recorded = Path::new(&file.directory).join(&file.name);
    let places = [
        local_path(&recorded.to_string_lossy()),
        local_path(&file.name).map(|name| image.with_file_name(name)),
        Some(image.with_file_name(file_name(&file.name))),
    ];
    let missing =
        || Error::new(ErrorKind::Io, &recorded, format_args!("was not found, nor beside {}", image.display()));
    places.into_iter().flatten().find(|path| path.is_file()).ok_or_else(missing)
}

self_cell::self_cell!(
    /// A reader together with its files.
    struct OwnedReader {
        owner: DwarfFiles,
        #[covariant]
        dependent: Reader,
    }
);

impl Source for OwnedReader {
    fn types(&self) -> &TypeTable {
        self.borrow_dependent().types()
    }

    fn unit_count(&self) -> usize {
        self.borrow_dependent().unit_count()
    }

    fn unit(&self, number: usize, needs: Needs, report: &mut Report) -> Option<Cow<'_, Unit>> {
        self.borrow_dependent().unit(number, needs, report)
    }

    fn stream(
        &self,
        number: usize,
        needs: Needs,
        each: &mut dyn FnMut(PartialUnit, &mut Function),
        report: &mut Report,
    ) -> Option<Cow<'_, Unit>> {
        self.borrow_dependent().stream(number, needs, each, report)
    }

    fn global_names(&self) -> GlobalNames {
        self.borrow_dependent().global_names()
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        self.borrow_dependent().extents()
    }
}
