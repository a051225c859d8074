//! Finds the files of a dump's modules, each when it is first needed. None of another build is used.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::MissingModule;
use super::dump::{Dump, Memory, Module};
use super::selection::Selection;
use super::walk::PhysicalFrame;
use crate::container::coff::SectionHeader;
use crate::container::object;
use crate::container::pe::{Image, PdbIdentity};
use crate::jobs::input::{DebugInfo, Format, OpenOptions, Purpose, Search, Wanted, parse_image};
use crate::model::path::file_name;
use crate::model::{Position, Range, from_hex};
use crate::support::files::{self, Mapping, folder_of, local_path};
use crate::target::{Architecture, Platform};
use crate::{Error, ErrorKind, Result, pdb};

pub struct Loaded {
    pub info: DebugInfo,
    /// What turns a position into an address of the process.
    shift: u64,
    /// The data that the program cannot write, by position. Pointers in it are not relocated.
    constants: Memory,
    function_extents: OnceCell<Vec<Range>>,
    pub selection: Selection,
}

impl Loaded {
    pub fn position_of(&self, address: u64) -> Position {
        Position(address.wrapping_sub(self.shift))
    }

    /// The code of each function that has unwind rules; sorted.
    pub fn function_extents(&self) -> &[Range] {
        self.function_extents.get_or_init(|| self.info.program.frames.function_extents())
    }

    pub fn address_of(&self, position: Position) -> u64 {
        position.0.wrapping_add(self.shift)
    }
}

#[derive(Default)]
struct Found {
    loaded: Option<Loaded>,
    rejected: BTreeSet<String>,
}

pub struct Modules<'a> {
    pub dump: &'a Dump,
    /// The dump's folder, then the user's places.
    places: Vec<String>,
    found: Vec<OnceCell<Found>>,
}

fn of_another_build(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, file, format_args!("is from another build: {cause}"))
}

/// How much a file tells, for choosing among several of one build.
fn rank(info: &DebugInfo) -> (bool, bool, bool) {
    let has_code = info.program.layout.code_ranges().next().is_some_and(|code| info.program.code.holds(code.start));
    (info.format() != Format::Symbols, has_code, info.format() == Format::Dwarf)
}

const BEST: (bool, bool, bool) = (true, true, true);

impl<'a> Modules<'a> {
    pub fn new(dump: &'a Dump, path: &Path, symbols: &[String]) -> Result<Self> {
        Search(symbols).check()?;
        let mut places = vec![folder_of(path).to_string_lossy().into_owned()];
        places.extend(symbols.iter().filter(|place| **place != places[0]).cloned().collect::<Vec<_>>());
        Ok(Self { dump, places, found: dump.modules.iter().map(|_| OnceCell::new()).collect() })
    }

    pub fn get(&self, number: usize) -> Option<&Loaded> {
        self.found[number].get_or_init(|| self.find(&self.dump.modules[number])).loaded.as_ref()
    }

    pub fn at(&self, address: u64) -> Option<&Loaded> {
        self.get(self.dump.module_at(address)?)
    }

    /// As [`Memory::bytes_from`]. For text and plain numbers, a module's constant data stands in for the dump's.
    pub fn constant_bytes(&self, address: u64, count: usize) -> Vec<u8> {
        let bytes = self.dump.memory.bytes_from(address, count);
        let module = if bytes.len() < count { self.at(address) } else { None };
        let constant = module.map(|module| module.constants.bytes_from(module.position_of(address).0, count));
        constant.filter(|constant| constant.len() > bytes.len()).unwrap_or(bytes)
    }

    /// The files of the module's build, in the order of the places. `rejected` gets why others are not.
    fn candidates(
        &self,
        module: &Module,
        usual: &[PathBuf],
        wanted: &Wanted,
        rejected: &mut BTreeSet<String>,
    ) -> Vec<PathBuf> {
        let check = |file: &Path| self.check_build(module, file).map(|()| file.to_owned());
        let in_places = self.places.chunks(1).map(|place| Search(place).find(&[], wanted, check));
        let results = in_places.chain([Search(&[]).find(usual, wanted, check)]).flatten();
        results.filter_map(|result| result.map_err(|error| rejected.insert(error.to_string())).ok()).collect()
    }

    fn find(&self, module: &Module) -> Found {
        let name = file_name(&module.path);
        let code_id = module.code_id.clone().unwrap_or_default();
        let build_id = from_hex(&code_id);
        let recorded = Vec::from_iter(local_path(&module.path).filter(|path| path.is_absolute()));
        let mut searches = vec![(&recorded[..], Wanted::Keyed { name, key: code_id.clone() })];
        match &module.pdb {
            Some((pdb, key)) => searches.push((&[], Wanted::Keyed { name: file_name(pdb), key: key.clone() })),
            None if self.dump.platform == Platform::Windows => {}
            None => searches.push((&[], Wanted::Dwarf { name: Some(name), build_id: build_id.as_deref() })),
        }
        let mut rejected = BTreeSet::new();
        let mut best: Option<DebugInfo> = None;
        'searches: for (usual, wanted) in searches {
            for file in self.candidates(module, usual, &wanted, &mut rejected) {
                let opened = self.open(module, &file, Purpose::Crash).or_else(|error| {
                    rejected.insert(
                        [Some(&*error.to_string()), error.advice()]
                            .into_iter()
                            .flatten()
                            .collect::<Vec<_>>()
                            .join(". "),
                    );
                    self.open(module, &file, Purpose::Unwinding)
                });
                if let Ok(info) = opened
                    && best.as_ref().is_none_or(|known| rank(known) < rank(&info))
                    && rank(best.insert(info)) == BEST
                {
                    break 'searches;
                }
            }
            if best.as_ref().is_some_and(|known| known.format() != Format::Symbols) {
                break;
            }
        }
        let load = |info: DebugInfo| Loaded {
            shift: module.base.wrapping_sub(info.load_address().wrapping_sub(info.base())),
            constants: Memory::new(constants_of(info.path()).unwrap_or_default()),
            info,
            function_extents: OnceCell::new(),
            selection: Selection::default(),
        };
        Found { loaded: best.map(load), rejected }
    }

    /// Of a universal binary, the member of the module's build.
    fn open(&self, module: &Module, file: &Path, purpose: Purpose) -> Result<DebugInfo> {
        let options =
            OpenOptions { symbols: self.places.clone(), purpose, is_for_host: true, ..OpenOptions::default() };
        let is_wanted = |info: &DebugInfo| {
            info.program.layout.architecture == self.dump.architecture
                && (self.dump.platform == Platform::Windows || info.program.code_id == module.code_id)
        };
        let mut members = DebugInfo::open_members(file, &options);
        let found = members.find(|member| member.as_ref().map_or(true, is_wanted));
        found.unwrap_or_else(|| Err(of_another_build(file, "its id or its processor differs")))
    }

    fn check_build(&self, module: &Module, file: &Path) -> Result<()> {
        let mapping = Mapping::open(file)?;
        let bytes = mapping.bytes();
        if self.dump.platform != Platform::Windows {
            return match module.code_id {
                Some(_) => self.open(module, file, Purpose::Unwinding).map(drop),
                None => {
                    Err(Error::new(ErrorKind::Mismatch, file, "cannot be told from another build: the dump has no id"))
                }
            };
        }
        let identity = match pdb::read_ages(&bytes) {
            Some((identity, age)) => PdbIdentity { age, ..identity },
            None => {
                let image = parse_image(file, &bytes)?;
                match image.pdb_record() {
                    _ if module.pdb.is_none() => return self.check_headers(module, file, &image),
                    Some(record) => record.identity,
                    // It is the build as it was before `pdb` named a PDB in it.
                    None => PdbIdentity::of_contents(&mapping),
                }
            }
        };
        match &module.pdb {
            Some((_, key)) if *key == identity.key() => Ok(()),
            _ => Err(of_another_build(file, format_args!("its id is {}", identity.key()))),
        }
    }

    /// Wine's dumps have no ids.
    fn check_headers(&self, module: &Module, file: &Path, image: &Image) -> Result<()> {
        if Some(image.code_id()) != module.code_id {
            return Err(of_another_build(file, format_args!("its time stamp and size are {}", image.code_id())));
        }
        if image.stated_checksum() != module.checksum && module.checksum != 0 {
            return Err(of_another_build(file, "its checksum differs"));
        }
        // Go and reproducible builds have no time stamp. Only x86's code is changed by relocation.
        let is_same_code = |section: &crate::container::coff::Section| {
            let held =
                self.dump.memory.regions_in(module.base.wrapping_add(section.header.rva.into()), section.data.len());
            held.map(|(offset, bytes)| section.data[offset..].starts_with(bytes)).collect::<Vec<_>>()
        };
        let code = image.program_sections().filter(|section| section.header.flags & SectionHeader::EXECUTE != 0);
        if module.time_stamp == 0 && module.checksum == 0 {
            let comparisons: Vec<_> = code.flat_map(is_same_code).collect();
            if comparisons.is_empty() || comparisons.contains(&false) || self.dump.architecture == Architecture::X86 {
                let cause =
                    "cannot be told from another build: it has no time stamp, and the dump has no id and not its code";
                return Err(Error::new(ErrorKind::Mismatch, file, cause));
            }
        }
        Ok(())
    }

    fn loaded(&mut self) -> impl Iterator<Item = (usize, &mut Loaded)> {
        self.found
            .iter_mut()
            .enumerate()
            .filter_map(|(number, found)| Some((number, found.get_mut()?.loaded.as_mut()?)))
    }

    /// Reads the units that have these frames.
    pub fn select<'f>(&mut self, frames: impl Iterator<Item = &'f PhysicalFrame>) {
        let mut by_module: BTreeMap<usize, Vec<u64>> = BTreeMap::new();
        for frame in frames {
            frame.module.into_iter().for_each(|module| by_module.entry(module).or_default().push(frame.instruction()));
        }
        for (number, loaded) in self.loaded() {
            let Some(addresses) = by_module.get(&number) else { continue };
            let positions = addresses.iter().map(|&address| loaded.position_of(address)).collect();
            loaded.selection.add(&mut loaded.info, positions);
        }
    }

    /// Reads more units of the modules whose types were missed, and says whether there were any.
    pub fn read_lacking_types(&mut self) -> bool {
        self.loaded().map(|(_, loaded)| loaded.selection.add_lacking(&mut loaded.info)).filter(|&more| more).count() > 0
    }

    pub fn missing<'f>(&self, frames: impl Iterator<Item = &'f PhysicalFrame>) -> Vec<MissingModule> {
        let numbers: indexmap::IndexSet<_> = frames.filter_map(|frame| frame.module).collect();
        let is_missing =
            |&number: &usize| self.get(number).is_none_or(|loaded| loaded.info.format() == Format::Symbols);
        let describe = |number: usize| {
            let module = &self.dump.modules[number];
            MissingModule {
                module: module.path.clone(),
                debug_id: module.pdb.as_ref().map(|(_, key)| key.clone()),
                code_id: module.code_id.clone(),
                searched: Search(&self.places).shown().collect(),
                rejected: self.found[number].get().into_iter().flat_map(|found| found.rejected.clone()).collect(),
            }
        };
        numbers.into_iter().filter(is_missing).map(describe).collect()
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let all = self.found.iter().filter_map(|found| Some(&found.get()?.loaded.as_ref()?.info));
        all.filter(|info| info.format() != Format::Symbols).flat_map(|info| {
            info.report().warnings().map(|warning| format!("{}: {warning}", info.debug_path().display()))
        })
    }
}

fn constants_of(path: &Path) -> Option<Vec<(u64, bytes::Bytes)>> {
    let bytes = files::map(path).ok()?;
    let Ok(image) = Image::parse(&bytes) else { return Some(object::constant_data(&bytes)) };
    let constant = image.program_sections().filter(|section| section.header.flags & SectionHeader::WRITE == 0);
    Some(constant.map(|section| (section.header.rva.into(), bytes.slice_ref(section.data))).collect())
}
