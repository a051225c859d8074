//! Opens the debug information of any file, for the jobs that only read.

mod combined;
mod debug_map;
#[cfg(feature = "network")]
mod download;
mod dwarf;
mod find;
mod gpu;
mod image;
mod index;
mod members;
mod nvidia;
mod object;
mod open;
mod refusal;
mod search;
mod symbols_only;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

pub use self::dwarf::DwarfFiles;
#[cfg(feature = "basic-cli")]
pub use self::find::in_bundle;
pub use self::find::{Neighbours, check_same_build, identity_difference, image_places, parse_image};
pub use self::gpu::GpuCode;
pub use self::index::{IndexedUnit, UnitIndex};
pub use self::open::{Identity, open_all, open_bytes};
pub use self::search::{Search, Wanted};
use crate::convert::Driver;
use crate::dwarf::read::Selection;
use crate::model::{Anchors, File, Notation, Position, RangeSet, Text};
use crate::program::{Needs, Program};
use crate::{Report, Result};

/// How to open a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// Reads the debug information from this PDB or debug file, and not from the image or the file that it names.
    pub debug_file: Option<PathBuf>,
    /// More places to seek that file in: folders, symbol stores, build-id trees, and the URLs of symbol servers or of
    /// debuginfod. No other server is asked.
    pub symbols: Vec<String>,
    /// The member of an archive, or the processor of a universal binary.
    pub member: Option<String>,
    /// Reads the [code for this GPU](GpuCode::name), and not the host's. By default that is read only if the host's has no
    /// debug information.
    pub gpu: Option<String>,
    /// For a job that has no use for a GPU's code.
    pub(crate) is_for_host: bool,
    /// Takes the symbols and exports of a file that has no debug information, with a warning. Otherwise that is an error.
    pub accepts_symbols_only: bool,
    pub(crate) purpose: Purpose,
}

/// What a file is opened for, if that needs less or other than all of its usual debug information.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Any,
    /// Functions, lines and unwind rules.
    Stacks,
    /// A few addresses. A large program has no units until [`DebugInfo::select`] is called.
    Addresses,
    /// The same, and DWARF comes before a PDB.
    Crash,
    /// Only the unwind tables and the symbols, if there are any.
    Unwinding,
}

/// A format of debug information.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// DWARF, in any container.
    Dwarf,
    /// A PDB.
    Pdb,
    /// CodeView in a COFF object.
    CodeView,
    /// dbgforge's model as JSON.
    Json,
    /// PTX, with its directives and its DWARF.
    Ptx,
    /// SPIR-V.
    SpirV,
    /// Only the symbols and exports.
    Symbols,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dwarf => "DWARF",
            Self::Pdb => "PDB",
            Self::CodeView => "CodeView",
            Self::Json => "JSON",
            Self::Ptx => "PTX",
            Self::SpirV => "SPIR-V",
            Self::Symbols => "symbols",
        })
    }
}

/// The debug information of one program or object. Its units are read on demand, from any thread.
pub struct DebugInfo {
    pub(super) path: PathBuf,
    pub(super) debug_path: PathBuf,
    pub(super) member: Option<String>,
    /// Those of a GPU's code that lies inside another file.
    pub(super) contents: Option<bytes::Bytes>,
    /// Those of an ELF, Mach-O or COFF file.
    #[cfg_attr(not(feature = "view"), expect(dead_code))]
    pub(super) object: Option<bytes::Bytes>,
    pub(super) format: Format,
    pub(super) load_address: u64,
    pub(super) program: Program<'static>,
    /// The code that has an unwind entry, if that is known.
    pub(super) unwound: Option<RangeSet>,
    /// The PDB that an image names beside having DWARF.
    pub(super) other_pdb: Option<PathBuf>,
    /// Whether the file places its symbols. A model need not.
    pub(super) has_program: bool,
    pub(super) report: Report,
    /// The symbols by their source names; `None` for a name that several have.
    pub(super) source_names: OnceLock<HashMap<Text, Option<Position>>>,
    /// The same for the functions and globals of all units.
    pub(super) described_names: OnceLock<HashMap<Text, Option<Position>>>,
    /// While not all units are read: the DWARF, and the file beside which its other parts are.
    deferred: Option<(Arc<DwarfFiles>, PathBuf)>,
    anchors: OnceLock<Anchors>,
    index: OnceLock<UnitIndex>,
}

impl DebugInfo {
    /// Opens an image, an object, a PDB, PTX, SPIR-V or a JSON model; its content tells which. An image without
    /// DWARF of its own leads to its PDB or debug file: beside it first, then at the path that it records. Of several members, [`OpenOptions::member`] must choose one.
    pub fn open(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self> {
        open::open(path.as_ref(), options, Identity::Required)
    }

    /// The same for each member of an archive or universal binary that has debug information, one at a time. Any other
    /// file is its own only member. If no member has any, the one item is an error.
    pub fn open_members<'a>(
        path: impl AsRef<Path>,
        options: &'a OpenOptions,
    ) -> Box<dyn Iterator<Item = Result<Self>> + 'a> {
        open_all(path.as_ref(), options, Identity::Required)
    }

    /// Its name in the archive, universal binary or fat binary that it is from.
    pub fn member(&self) -> Option<&str> {
        self.member.as_deref()
    }

    #[cfg(feature = "shader")]
    pub(crate) fn program(&self) -> &Program<'static> {
        &self.program
    }

    pub(crate) fn is_gpu_member(&self) -> bool {
        self.contents.is_some()
    }

    pub(super) fn open_with(path: &Path, options: &OpenOptions, identity: Identity) -> Result<Self> {
        open::open(path, options, identity)
    }

    /// The file that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file that holds the debug information.
    pub fn debug_path(&self) -> &Path {
        &self.debug_path
    }

    /// The format of the debug information.
    pub fn format(&self) -> Format {
        self.format
    }

    /// What opening the file left out. Each job reports on the units that it reads.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The path and text of each source file that the debug information holds. A unit's own comes before its others.
    pub fn embedded_sources(&self) -> Vec<(String, String)> {
        self.files().iter().filter_map(|file| Some((file.path.to_string(), file.text.as_ref()?.to_string()))).collect()
    }

    /// Those of all units. A unit's own comes before its others.
    pub(super) fn files(&self) -> Vec<File> {
        let mut files = Vec::new();
        for unit in self.program.units(Needs::ALL, &mut Report::default()) {
            let first = files.len();
            files.extend_from_slice(&unit.files);
            files[first..].sort_by_key(|file: &File| file.path != unit.name);
        }
        files
    }

    /// Whether units are missing that [`Self::select`] can read.
    pub(crate) fn is_partial(&self) -> bool {
        self.deferred.is_some()
    }

    /// Makes sure of the units that have code at these addresses or, without any, of all.
    pub(crate) fn select(&mut self, addresses: Option<&[u64]>) {
        let Some((files, path)) = self.deferred.take() else { return };
        let position = |address: &u64| Position(address.wrapping_add(self.origin()));
        let mut positions: Vec<_> = addresses.unwrap_or_default().iter().map(position).collect();
        positions.sort_unstable();
        let selection = if addresses.is_some() { Selection::At(&positions) } else { Selection::All };
        let (source, is_whole) = files.source(&path, selection, &Driver::default(), &mut self.report);
        self.report.drop_repeated_warnings();
        self.program.source = source;
        self.index = OnceLock::new();
        self.described_names = OnceLock::new();
        self.deferred = (!is_whole).then_some((files, path));
    }

    pub(super) fn notation(&self) -> Notation<'_> {
        let layout = &self.program.layout;
        Notation { layout, anchors: self.anchors.get_or_init(|| Anchors::new(layout, &self.program.symbols)) }
    }

    pub(super) fn index(&self) -> &UnitIndex {
        self.index.get_or_init(|| UnitIndex::new(&self.program))
    }
}

impl fmt::Debug for DebugInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DebugInfo").field("path", &self.path).field("format", &self.format).finish_non_exhaustive()
    }
}
