//! What the caller of the job chooses, and what it gets back.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::Report;
use crate::convert::{Phase, Progress};
use crate::jobs::input::Neighbours;
use crate::support::files::through_link;

/// How to make a PDB. The default writes `app.pdb` beside `app.exe` and names it in the image.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PdbOptions {
    /// Where the PDB goes.
    pub output: Option<PathBuf>,
    /// The name that the image records, in the place of the PDB's bare file name.
    pub pdb_name: Option<String>,
    /// Writes the edited image here and leaves the input alone. By default the PDB goes beside it.
    pub image_out: Option<PathBuf>,
    /// Removes the DWARF and the COFF symbols from the image.
    pub strip: bool,
    /// Saves what `strip` removes in this file, and links the image to it.
    pub debug_out: Option<PathBuf>,
    /// Writes only the PDB.
    pub keep_image: bool,
    /// Reads the DWARF from this file.
    pub debug_file: Option<PathBuf>,
    /// Reads no DWARF: the PDB gets the names of the symbols and exports.
    pub publics_only: bool,
    /// Images with DWARF that define classes which this one only declares. The DLLs beside it need not be named.
    pub types_from: Vec<PathBuf>,
    /// Natvis files to embed beside the built-in one.
    pub natvis: Vec<PathBuf>,
    /// Folders of source files, each with the folder that the PDB names in its place.
    pub path_map: Vec<(String, String)>,
    /// A Source Link file to embed. The PDB also gets a source-server stream with the same URLs.
    pub source_link: Option<PathBuf>,
    /// Embeds the source files that lie in the project or among the toolchain's headers.
    pub embed_sources: bool,
    /// More folders that `embed_sources` may take files from.
    pub source_dirs: Vec<PathBuf>,
    /// A symbol store that also gets the PDB and the image.
    pub store: Option<PathBuf>,
    /// The PDB's page size: 4096, 8192, 16384 or 32768. By default it is the smallest that holds the PDB.
    pub page_size: Option<u32>,
    /// Takes the place of each dot in a name.
    pub dot_replacement: Option<char>,
    /// Reads the PDB back, checks it and compares it with the DWARF. An error, or a loss that the
    /// report does not count, fails the job with [`ErrorKind::Unverified`](crate::ErrorKind::Unverified).
    pub verify: bool,
    /// Fails if a unit or type is damaged, or a `.dwo` file is missing. By default the rest is converted, with a warning.
    pub strict: bool,
    /// Replaces a PDB that matches the image, beside it or in the store, even if it knows more than the new one.
    pub replace_pdb: bool,
    /// Lets `strip` remove the only copy of DWARF that could not be read.
    pub discard_unread: bool,
    /// DWARF attributes to pass over, as the report names them: `DW_AT_endianity` or `0x3e10`.
    /// By default, an attribute that dbgforge does not understand makes its type, member or variable absent.
    pub ignored_attributes: Vec<String>,
    /// How many threads work. By default each core gets one.
    pub threads: Option<NonZeroUsize>,
    /// Hears how far the job is.
    pub progress: Option<Progress>,
    /// Shared by the images of one run, so that not each of them lists their folder.
    pub(crate) neighbours: Option<Arc<Neighbours>>,
}

impl PdbOptions {
    pub(super) fn neighbours(&self) -> Arc<Neighbours> {
        self.neighbours.clone().unwrap_or_default()
    }

    /// Where these options put the PDB of `image`.
    pub fn pdb_path(&self, image: impl AsRef<Path>) -> PathBuf {
        self.output.clone().unwrap_or_else(|| self.image_path(image.as_ref()).with_extension("pdb"))
    }

    /// The image that the PDB is for. An edit goes through a symbolic link, and the PDB must follow it.
    pub(super) fn image_path(&self, input: &Path) -> PathBuf {
        if self.keep_image { input.to_owned() } else { through_link(self.image_out.as_deref().unwrap_or(input)) }
    }
}

/// What [`write_pdb`](crate::write_pdb) did.
#[derive(Debug)]
pub struct PdbOutcome {
    pub(super) pdb: PathBuf,
    pub(super) image: Option<PathBuf>,
    pub(super) key: String,
    pub(super) was_current: bool,
    pub(super) load_advice: Option<String>,
    pub(super) report: Report,
    pub(super) phases: Vec<Phase>,
}

impl PdbOutcome {
    /// Where the PDB is.
    pub fn pdb(&self) -> &Path {
        &self.pdb
    }

    /// The image that was written, if one was.
    pub fn image(&self) -> Option<&Path> {
        self.image.as_deref()
    }

    /// The PDB's GUID and age, as symbol servers spell them.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether the image had no DWARF left and its PDB was already there. The report is then empty.
    pub fn was_current(&self) -> bool {
        self.was_current
    }

    /// How to make a debugger load the PDB, if the image does not name it.
    pub fn load_advice(&self) -> Option<&str> {
        self.load_advice.as_deref()
    }

    /// Each phase of the job, with the time that it took. The names are for people, and may change.
    pub fn phases(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.phases.iter().map(|phase| (phase.name, phase.wall))
    }

    /// The same, with the processor time of all the process's threads.
    pub fn processor_times(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.phases.iter().map(|phase| (phase.name, phase.processor))
    }

    /// What the PDB holds, and what was left out.
    pub fn report(&self) -> &Report {
        &self.report
    }
}
