//! Loads a program's DWARF, with the `.dwo`, `.dwp` and supplementary files that it refers to.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::find;
use super::search::{Search, Wanted};
use crate::container::{Binary, object};
use crate::convert::Driver;
use crate::dwarf::read::{Context, Opened, Options, Package, Reader, Sections, Selection, SplitFile, image_base};
use crate::model::RangeSet;
use crate::model::path::file_name;
use crate::model::{Expression, Function, GlobalNames, Layout, PartialUnit, Position, Range, TypeTable, Unit};
use crate::program::{Needs, Program, Source, TypeDescriptor};
use crate::support::files::{self, local_path};
use crate::target::{Platform, Register};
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
    split: OnceLock<Split>,
    supplement: Option<(PathBuf, Sections)>,
    /// The file that holds the DWARF.
    debug_path: Option<PathBuf>,
}

#[derive(Default)]
struct Split {
    units: Vec<LoadedSplit>,
    /// Of the package.
    type_units: Vec<Sections>,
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
            supplement: None,
            debug_path: None,
        }
    }

    /// As [`Self::new`], for a binary that may be a Windows image which was rebased after linking.
    pub fn of_image(binary: Binary, path: &Path) -> Result<Self> {
        let files = Self { debug_path: Some(path.to_owned()), ..Self::new(binary) };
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
        Ok(Self { layout, debug_path: Some(path.to_owned()), ..Self::new(binary) })
    }

    /// Seeks the file that `dwz -m` moved a part of the DWARF of `path` to.
    pub fn load_supplement(&mut self, path: &Path, search: Search, report: &mut Report) {
        let Some(link) = self.binary.supplementary_file.as_ref().filter(|link| !link.name.is_empty()) else { return };
        let load = |file: &Path| {
            let binary = object::read(&files::map(file)?, Sections::uses).map_err(|fault| fault.in_file(file))?;
            // DWARF 5's supplementary file has its id in a link without a name.
            let own = binary.supplementary_file.as_ref().filter(|own| own.name.is_empty());
            let ids = [binary.build_id.as_ref(), own.map(|own| &own.id)];
            find::from_another_build(
                file,
                path,
                (!ids.contains(&Some(&link.id))).then(|| "its id differs".to_owned()),
            )?;
            Ok((file.to_owned(), Sections::of(&binary)))
        };
        let wanted = Wanted::Dwarf { name: Some(file_name(&link.name)), build_id: Some(&link.id) };
        match search.find(&find::supplement_places(path, link), &wanted, load) {
            Some(Ok(supplement)) => {
                self.sections.take_strings_of(&supplement.1);
                self.supplement = Some(supplement);
            }
            failure => {
                let cause = failure
                    .and_then(Result::err)
                    .map_or("was not found".to_owned(), |error| format!("cannot be used: {error}"));
                report.warn(format!(
                    "names and types are missing, since the supplementary file {} (dwz -m) {cause}",
                    link.name
                ));
            }
        }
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

    pub fn size(&self) -> usize {
        self.binary.dwarf_section("info").map_or(0, |info| info.len())
    }

    /// `.dwo` and `.dwp` files are sought beside `path`.
    pub fn into_program(self, path: &Path, driver: &Driver, report: &mut Report) -> Program<'static> {
        let files = Arc::new(self);
        let (source, _) = files.source(path, Selection::All, driver, report);
        files.program(source)
    }

    pub fn program(&self, source: Box<dyn Source>) -> Program<'static> {
        let split = self.split.get().into_iter().flat_map(|split| &split.units).map(|unit| &unit.path);
        let mut inputs: Vec<_> = split.chain(self.supplement.as_ref().map(|file| &file.0)).cloned().collect();
        inputs.dedup();
        let program = Program {
            layout: self.layout.clone(),
            symbols: self.binary.symbols.clone(),
            code: self.code.clone(),
            read_only: Default::default(),
            frames: Frames::of_call_frames(Arc::clone(&self.frames)),
            debug_id: None,
            code_id: None,
            inputs,
            source,
        };
        program.with_binary(&self.binary)
    }

    /// Also says whether it has all units.
    pub fn source(
        self: &Arc<Self>,
        path: &Path,
        selection: Selection,
        driver: &Driver,
        report: &mut Report,
    ) -> (Box<dyn Source>, bool) {
        let reader = OwnedReader::new(Arc::clone(self), |files| files.read_some(path, selection, driver, report));
        let Some(claimed) = &reader.borrow_dependent().claimed else { return (Box::new(reader), true) };
        // A unit's range may span the code of others.
        let described: RangeSet = reader.extents().into_iter().map(|extent| extent.0).collect();
        if claimed.iter().all(|&position| described.contains(position)) {
            (Box::new(reader), false)
        } else {
            self.source(path, Selection::All, driver, report)
        }
    }

    pub fn read(&self, path: &Path, driver: &Driver, report: &mut Report) -> Reader<'_> {
        self.read_some(path, Selection::All, driver, report)
    }

    fn read_some(&self, path: &Path, selection: Selection, driver: &Driver, report: &mut Report) -> Reader<'_> {
        if let Some(cause) = self.frames.damage {
            report.lose("call-frame information", ".debug_frame", cause);
        }
        let mut opened = Opened::new(&self.sections);
        let split = self.split.get_or_init(|| self.load_split(opened.split_files(), path, report));
        for LoadedSplit { file, sections, .. } in &split.units {
            if !opened.join(file, sections) {
                report.warn(format!("{} is from another build", file.name));
            }
        }
        split.type_units.iter().for_each(|sections| opened.add_types(sections));
        if let Some((_, sections)) = &self.supplement {
            opened.add_supplement(sections);
        }
        let Self { binary: Binary { layout, symbols, .. }, frames, code, options, .. } = self;
        Reader::new(opened, Context { layout, symbols, frames, code, options }, selection, driver, report)
    }

    /// A unit comes from the package, or else from its own file. One that cannot be used costs only itself.
    fn load_split(&self, mut wanted: Vec<SplitFile>, path: &Path, report: &mut Report) -> Split {
        let mut split = Split::default();
        let own = self.binary.dwarf_section("cu_index").and(self.debug_path.clone());
        let others = [path].into_iter().chain(self.debug_path.as_deref()).flat_map(find::package_places);
        if !wanted.is_empty()
            && let Some(package) = own.into_iter().chain(others).find(|place| place.is_file())
            && let Err(error) = split.take_from_package(&package, &mut wanted)
        {
            report.warn(error.to_string());
        }
        let load = |file: SplitFile| {
            let found = find_split(&file, path)?;
            load_split(&found).map(|sections| LoadedSplit { path: found, file, sections })
        };
        for result in wanted.into_par_iter().map(load).collect::<Vec<_>>() {
            match result {
                Ok(unit) => split.units.push(unit),
                Err(error) => report.warn(error.to_string()),
            }
        }
        split
    }
}

impl Split {
    /// Leaves in `wanted` what the package lacks.
    fn take_from_package(&mut self, path: &Path, wanted: &mut Vec<SplitFile>) -> Result<()> {
        let binary = object::read(&files::map(path)?, Sections::uses).map_err(|fault| fault.in_file(path))?;
        let whole = Sections::of_split(&binary);
        let package = Package::new(&whole).map_err(|cause| Error::damaged(path, format_args!("its index: {cause}")))?;
        for file in std::mem::take(wanted) {
            match file.id.and_then(|id| package.compile_unit(id)) {
                Some(sections) => self.units.push(LoadedSplit { path: path.to_owned(), file, sections }),
                None => wanted.push(file),
            }
        }
        if self.units.is_empty() {
            return Err(Error::new(
                ErrorKind::Mismatch,
                path,
                "is from another build: it has none of the program's units",
            ));
        }
        self.type_units = package.type_units().collect();
        Ok(())
    }
}

/// Split files are read and not mapped: a large program has more of them than a process may have maps.
fn load_split(path: &Path) -> Result<Sections> {
    let bytes = std::fs::read(path).map_err(|error| Error::reading(path, error))?;
    let binary = object::read(&bytes.into(), Sections::uses).map_err(|fault| fault.in_file(path))?;
    Ok(Sections::of_split(&binary))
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
        owner: Arc<DwarfFiles>,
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

    fn dynamic_types(&self) -> Vec<TypeDescriptor> {
        self.borrow_dependent().dynamic_types()
    }

    fn argument(&self, unit: usize, returns_to: Position, register: Register) -> Option<Expression> {
        self.borrow_dependent().argument(unit, returns_to, register)
    }

    fn extents(&self) -> Vec<(Range, usize)> {
        self.borrow_dependent().extents()
    }
}
