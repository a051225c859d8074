//! Adds a model's sections to an object that holds its code.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bytes::Bytes;
use hashbrown::HashMap;
use indexmap::IndexSet;

use super::tables::Destination;
use super::verify::overlaps;
use super::write::Written;
use super::{DebugFormat, Model, WriteOptions};
use crate::codeview::write::{follows_references, natvis_file};
use crate::container::object::{self, Named, ObjectNames};
use crate::container::{Binary, Place, Target, append, with_undefined_symbols};
use crate::model::{Address, Function, Global, Location, Position, Range, RangeSet};
use crate::support::files;
use crate::support::staging::{Staged, commit_all};
use crate::unwind::{CallFrames, Code};
use crate::{Error, ErrorKind, Report, Result, ptx};

/// What [`Model::attach`] gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Attached {
    /// The whole object.
    pub object: Vec<u8>,
    /// As [`Sections::natvis`](super::Sections::natvis).
    pub natvis: String,
    /// What was added, and what was left out.
    pub report: Report,
}

/// How [`emit`] works.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmitOptions {
    /// What it adds.
    pub write: WriteOptions,
    /// Also writes [`Attached::natvis`] here.
    pub natvis_out: Option<PathBuf>,
}

/// `dbgforge emit`: adds the JSON model in one file to the object in another. The output may be that object.
pub fn emit(
    model: impl AsRef<Path>,
    object: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &EmitOptions,
) -> Result<Report> {
    let model = model.as_ref();
    let object = object.as_ref();
    let output = output.as_ref();
    let attach = |code: Bytes| {
        if !object::is_object(&code) {
            files::refuse_utf16(object, &code)?;
        }
        let model = if ptx::is_ptx(&code) { Model::open_for_ptx(model, object, &code) } else { Model::open(model) };
        model?.attach_to(object, &code, &options.write)
    };
    let Attached { object: bytes, natvis, mut report } = attach(files::map(object)?)?;
    if options.natvis_out.is_none() && follows_references(&natvis) {
        report.warn(
            "WinDbg follows compressed references only with natvis. Pass --natvis-out, and link with /natvis".into(),
        );
    }
    let natvis = options.natvis_out.as_deref().map(|path| Staged::with(path, natvis.as_bytes())).transpose()?;
    let new_object = Staged::with(output, &bytes[..])?.succeeding(object);
    commit_all(natvis.into_iter().chain([new_object]).collect(), &[model, object])?;
    Ok(report)
}

/// A model's anchors, as an object has them.
struct Binding<'a> {
    model: &'a Model,
    /// By anchor.
    named: Vec<Option<Named>>,
    thread_locals: Range,
}

impl Binding<'_> {
    /// What a position counts from, and the offset.
    fn find(&self, position: Position) -> Option<(Named, u64)> {
        let (anchor, offset) = self.model.anchor_of(position)?;
        Some((self.named[anchor]?, offset))
    }

    /// Where some of the model's code lies in the object, if it fits.
    fn code_at(&self, code: Range) -> Option<Position> {
        let (named, offset) = self.find(code.start)?;
        if !named.place.is_code {
            return None;
        }
        let (start, room) = named.extent?;
        (offset.checked_add(code.len())? <= room).then_some(start.plus(offset))
    }

    fn code(&self, binary: &Binary) -> Code {
        let of_object = Code::of(binary);
        let named = self.model.anchors.iter().zip(&self.named);
        let sections =
            named.filter_map(|(anchor, named)| Some((anchor.position, of_object.from(named.as_ref()?.extent?.0)?)));
        Code { sections: sections.collect(), ..of_object }
    }

    /// By a COMDAT's number, a position of the model in it.
    fn comdats(&self) -> HashMap<usize, Position> {
        let named = self.model.anchors.iter().zip(&self.named);
        named
            .filter_map(|(anchor, named)| {
                Some((named.filter(|named| named.is_comdat)?.place.section?.0, anchor.position))
            })
            .collect()
    }

    fn locate(&self, position: Position) -> Place {
        let Some((Named { place, .. }, offset)) = self.find(position) else {
            return Place::default();
        };
        let further = |(number, start): (usize, u64)| (number, start.wrapping_add(offset));
        Place { section: place.section.map(further), symbol: place.symbol.map(further), ..place }
    }

    fn misfits(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let mut code = Vec::new();
        for (_, function, name) in self.model.functions() {
            for part in function.ranges().iter() {
                match self.code_at(part) {
                    Some(start) => code.push((Range::new(start, start.plus(part.len())), name)),
                    None => {
                        faults.push(format!("function {name} is not in a section of code, or reaches past its end"))
                    }
                }
            }
        }
        let globals = self.model.units.iter().flat_map(|unit| &unit.globals);
        faults.extend(
            globals.filter_map(|global| Some(format!("global {} {}", global.name.full(), self.misplaced(global)?))),
        );
        [faults, overlaps(code)].concat()
    }

    fn misplaced(&self, global: &Global) -> Option<&'static str> {
        let (position, is_thread_local) = match global.location {
            Location::Memory(Address::Static(position)) => (position, false),
            Location::ThreadLocal(offset) => (self.model.layout.thread_local_at(offset)?, true),
            _ => return None,
        };
        let (named, offset) = self.find(position)?;
        let (start, room) = named.extent?;
        if is_thread_local {
            return (!self.thread_locals.contains(start)).then_some("is thread-local, and its symbol is not");
        }
        (offset.saturating_add(self.model.types.size(global.ty)?) > room).then_some("reaches past its section's end")
    }

    fn verify(&self, object: &Path, used: impl Iterator<Item = Position>) -> Result<()> {
        let model = self.model;
        let mismatch =
            |cause: String, details| Err(Error::new(ErrorKind::Mismatch, object, cause).with_details(details));
        let starts = model.functions().flat_map(|(_, function, _)| function.ranges().iter()).map(|part| part.start);
        let missing = starts.chain(used).filter(|&position| self.find(position).is_none());
        let missing: IndexSet<_> = missing.map(|position| Ok(model.symbol_of(position)?.0)).collect::<Result<_>>()?;
        if let Some(first) = missing.first() {
            let cause = format!("lacks the symbol {first}, which {} names", model.path.display());
            return mismatch(cause, missing.iter().map(|name| format!("it lacks {name}")).collect());
        }
        let misfits = self.misfits();
        match misfits.first() {
            Some(first) => mismatch(format!("is not as {} describes it: {first}", model.path.display()), misfits),
            None => Ok(()),
        }
    }
}

impl Model {
    /// A copy of a COFF, ELF or Mach-O object, or of PTX, with the debug information and the unwind entries that it lacks.
    /// The object decides the platform. A symbol may be named without the underscore that the platform puts in front.
    pub fn attach(&self, object: &[u8], options: &WriteOptions) -> Result<Attached> {
        self.attach_to(Path::new("the object"), &Bytes::copy_from_slice(object), options)
    }

    fn attach_to(&self, path: &Path, bytes: &Bytes, options: &WriteOptions) -> Result<Attached> {
        if ptx::is_ptx(bytes) {
            return self.attach_to_ptx(path, bytes, options);
        }
        let mut bytes = bytes.clone();
        let mut binary = self.read_object(path, &bytes, options)?;
        if !options.omit_unwind_tables
            && let Some(declared) = self.with_handlers_declared(path, &bytes, &binary)?
        {
            bytes = declared;
            binary = self.read_object(path, &bytes, options)?;
        }
        let bytes = &bytes;
        let names = ObjectNames::new(bytes, &binary).map_err(|cause| Error::damaged(path, cause))?;
        let platform = binary.layout.platform;
        let binding = Binding {
            model: self,
            named: self.anchors.iter().map(|anchor| names.find(&anchor.name)).collect(),
            thread_locals: binary.layout.thread_template.unwrap_or_default(),
        };
        let comdats = binding.comdats();
        let frames = CallFrames::new(&binary);
        let unwound: RangeSet = binary.unwind_table.iter().flatten().copied().chain(frames.loaded_extents()).collect();
        let relocated = LazyLock::new(|| object::relocated_code(bytes, self.layout.architecture));
        let to = Destination {
            platform,
            code: &binding.code(&binary),
            is_relocated: &|code| {
                let Some(start) = binding.code_at(code) else { return false };
                relocated
                    .get(relocated.partition_point(|&at| at < start))
                    .is_some_and(|&at| at < start.plus(code.len()))
            },
            comdat_of: &|position| {
                comdats.get(&(!comdats.is_empty()).then(|| binding.find(position))??.0.place.section?.0).copied()
            },
            has_unwind_entry: &|function: &Function| {
                binding.code_at(Range::byte(function.entry)).is_some_and(|entry| unwound.contains(entry))
            },
            // Apple's linkers read one such section.
            takes_unwind_tables: !names.has_frames_section,
            has_own_tables: false,
            is_memory: false,
        };
        let Written { sections, natvis, mut report } = self.sections_for(&to, options)?;
        for (.., name) in
            self.functions().filter(|(_, function, _)| function.lacks_frame() && !(to.has_unwind_entry)(function))
        {
            report.warn(format!("function {name} has variables in its frame, and no steps say where that is"));
        }
        let targets = sections.iter().flat_map(|section| &section.fixups).map(|fixup| fixup.target);
        binding.verify(
            path,
            targets.filter_map(|target| if let Target::Program(position) = target { Some(position) } else { None }),
        )?;
        let output =
            append(bytes, (self.layout.architecture, platform), sections, &|position| binding.locate(position));
        let object = output.map_err(|cause| cannot_add(path, &cause))?;
        Ok(Attached { object, natvis: natvis_file([&*natvis]), report })
    }

    /// Only the tables name a handler, so an object may have no symbol for one that another defines.
    fn with_handlers_declared(&self, path: &Path, bytes: &[u8], binary: &Binary) -> Result<Option<Bytes>> {
        let routines = self.functions().filter_map(|(_, function, _)| Some(function.handler.as_ref()?.routine));
        let mut lacking: IndexSet<_> = routines.map(|routine| Ok(self.symbol_of(routine)?.0)).collect::<Result<_>>()?;
        if !lacking.is_empty() {
            let names = ObjectNames::new(bytes, binary).map_err(|cause| Error::damaged(path, cause))?;
            lacking.retain(|name| names.find(name).is_none());
        }
        if lacking.is_empty() {
            return Ok(None);
        }
        let declared = with_undefined_symbols(bytes, binary.layout.platform, &Vec::from_iter(lacking));
        declared.map(|object| Some(object.into())).map_err(|cause| cannot_add(path, &cause))
    }

    fn read_object(&self, path: &Path, bytes: &Bytes, options: &WriteOptions) -> Result<Binary> {
        let no_object = || {
            Error::new(ErrorKind::Malformed, path, "is no COFF, ELF or Mach-O object, and no PTX")
                .advise("Give the compiler's output, before it is linked or archived.")
        };
        if !object::is_object(bytes) {
            return Err(no_object());
        }
        let binary = object::read(bytes, |name| name == "info").map_err(|fault| fault.in_file(path))?;
        let architecture = binary.layout.architecture;
        let platform = binary.layout.platform;
        let is_described = match options.format_for(platform) {
            DebugFormat::CodeView => binary.has_codeview(),
            _ => binary.dwarf_section("info").is_some(),
        };
        match () {
            _ if binary.layout.is_linked => Err(no_object()),
            _ if architecture != self.layout.architecture => {
                let cause =
                    format_args!("is for {architecture}, and {} for {}", self.path.display(), self.layout.architecture);
                Err(Error::new(ErrorKind::Mismatch, path, cause))
            }
            _ if is_described => {
                Err(Error::new(ErrorKind::Refused, path, "already has debug information in this format")
                    .advise("Build it without -g."))
            }
            _ => Ok(binary),
        }
    }
}

fn cannot_add(path: &Path, cause: &str) -> Error {
    Error::new(ErrorKind::Unsupported, path, format_args!("cannot be added to: {cause}"))
}
