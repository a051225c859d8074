//! Decides what happens to each image, and where its outputs go.

use std::path::{Path, PathBuf, is_separator};

use hashbrown::{HashMap, HashSet};

use super::Skip;
use crate::container::coff::require_known_abi;
use crate::container::pe::{Image, PdbRecord};
use crate::jobs::input::{identity_difference, pdb_places};
use crate::jobs::tree::{Tree, lower_case_name};
use crate::model::path::file_name;
use crate::pdb::{is_written_by_dbgforge, read_ages};
use crate::support::files::{self, bare_name, folder_of, real_path};
use crate::{Error, ErrorKind, PdbOptions};

pub enum Action {
    Convert,
    Skip(Skip),
    Refuse { cause: String, advice: &'static str },
}

pub struct Task {
    pub image: PathBuf,
    /// Whether the user named it, and not its folder.
    pub is_named: bool,
    pub action: Action,
    pub options: PdbOptions,
    /// To be made for its debug file.
    pub debug_folder: Option<PathBuf>,
    pub size: u64,
    /// In lower case.
    pub imports: Vec<String>,
    pub record: Option<PdbRecord>,
    /// One that is there already, and matches the image.
    pub pdb: Option<PathBuf>,
}

/// Also returns what could not be read of the folders.
pub fn plan(inputs: &[PathBuf], options: &PdbOptions) -> (Vec<Task>, Vec<Error>) {
    let is_one_image = matches!(inputs, [only] if !only.is_dir());
    let is_folder = |path: &&Path| !is_one_image || path.is_dir() || path.to_string_lossy().ends_with(is_separator);
    let debug_folder = options.debug_out.as_deref().filter(is_folder);
    let task_for = |image: &Path, name: &Path| {
        let mut task = Task::new(image, options);
        if let Some(folder) = debug_folder {
            let file = folder.join(name).with_added_extension("debug");
            task.debug_folder = Some(folder_of(&file).to_owned());
            task.options.debug_out = Some(file);
        }
        task
    };
    let mut tasks = Vec::new();
    let mut errors = Vec::new();
    for input in inputs {
        if !input.is_dir() {
            let mut task = task_for(input, Path::new(&bare_name(input)));
            task.examine_named();
            tasks.push(task);
            continue;
        }
        let tree = Tree::below(input);
        if tree.images.is_empty() && tree.outside_links.is_empty() && tree.errors.is_empty() {
            errors.push(Error::new(ErrorKind::NoDebugInformation, input, "holds no Windows image (EXE or DLL)"));
        }
        let neighbours = Neighbours::of(&tree);
        for image in &tree.images {
            let mut task = task_for(image, image.strip_prefix(input).unwrap_or(image));
            task.examine_found(&neighbours);
            tasks.push(task);
        }
        let skipped = |link: &PathBuf| Task { action: Action::Skip(Skip::OutsideLink), ..Task::new(link, options) };
        tasks.extend(tree.outside_links.iter().map(skipped));
        drop(neighbours);
        errors.extend(tree.errors);
    }
    let mut seen = HashSet::new();
    tasks.retain(|task| !matches!(task.action, Action::Convert) || seen.insert(real_path(&task.image)));
    refuse_rivals(
        &mut tasks,
        |task| Some(task.options.pdb_path(&task.image)),
        "Convert each on its own, and name its PDB with -o.",
    );
    refuse_rivals(&mut tasks, |task| task.options.debug_out.clone(), "Give each its own folder with --debug-out.");
    (tasks, errors)
}

/// A path in a form that is equal where Windows would see one file.
fn key_of(path: &Path) -> (PathBuf, String) {
    (real_path(folder_of(path)), lower_case_name(path))
}

/// Refuses both of two images that would write one file.
fn refuse_rivals(tasks: &mut [Task], output_of: impl Fn(&Task) -> Option<PathBuf>, advice: &'static str) {
    let mut writers: HashMap<_, Vec<(usize, PathBuf)>> = HashMap::new();
    for (index, task) in tasks.iter().enumerate() {
        if matches!(task.action, Action::Convert)
            && task.image.is_file()
            && let Some(output) = output_of(task)
        {
            writers.entry(key_of(&output)).or_default().push((index, output));
        }
    }
    for rivals in writers.values().filter(|writers| writers.len() > 1) {
        for (place, (index, output)) in rivals.iter().enumerate() {
            let rival = &tasks[rivals[usize::from(place == 0)].0].image;
            let cause = format!("and {} would both write {}", rival.display(), output.display());
            tasks[*index].action = Action::Refuse { cause, advice };
        }
    }
}

/// What else lies in a tree.
struct Neighbours<'a> {
    /// By their names in lower case.
    pdbs: HashMap<String, Vec<&'a Path>>,
    /// How many images would give their PDB a path.
    claims: HashMap<(PathBuf, String), usize>,
}

impl<'a> Neighbours<'a> {
    fn of(tree: &'a Tree) -> Self {
        let mut neighbours = Self { pdbs: HashMap::new(), claims: HashMap::new() };
        for pdb in &tree.pdbs {
            neighbours.pdbs.entry(lower_case_name(pdb)).or_default().push(pdb);
        }
        for image in &tree.images {
            *neighbours.claims.entry(key_of(&image.with_extension("pdb"))).or_default() += 1;
        }
        neighbours
    }
}

fn is_pdb_of(record: &PdbRecord, pdb: &Path) -> bool {
    let found = files::map(pdb).ok().and_then(|bytes| read_ages(&bytes));
    found.is_some_and(|found| identity_difference(record.identity, found).is_none())
}

fn is_ours(pdb: &Path) -> bool {
    files::map(pdb).is_ok_and(|bytes| is_written_by_dbgforge(&bytes))
}

impl Task {
    fn new(image: &Path, options: &PdbOptions) -> Self {
        Self {
            image: image.to_owned(),
            is_named: false,
            action: Action::Convert,
            options: options.clone(),
            debug_folder: None,
            size: image.metadata().map_or(0, |file| file.len()),
            imports: Vec::new(),
            record: None,
            pdb: None,
        }
    }

    /// `more_pdbs` gives other files of a name.
    fn read<'a>(&mut self, image: &Image, more_pdbs: impl FnOnce(&str) -> &'a [&'a Path]) {
        self.imports = image.imported_dlls().iter().map(|name| name.to_lowercase()).collect();
        self.record = image.pdb_record();
        let Some(record) = &self.record else { return };
        let more = more_pdbs(&file_name(&record.name).to_lowercase()).iter().map(|pdb| pdb.to_path_buf());
        self.pdb = pdb_places(&self.image, &record.name).into_iter().chain(more).find(|pdb| is_pdb_of(record, pdb));
    }

    /// The job itself says why it cannot convert such an image. Only a vendor's, which is just to be stored, is skipped.
    fn examine_named(&mut self) {
        self.is_named = true;
        let Ok(bytes) = files::map(&self.image) else { return };
        let Ok(image) = Image::parse(&bytes) else { return };
        self.read(&image, |_| &[]);
        let PdbOptions { output, pdb_name, image_out, debug_file, store, .. } = &self.options;
        let names_files = output.is_some() || pdb_name.is_some() || image_out.is_some() || debug_file.is_some();
        let is_vendors = !image.has_dwarf() && self.pdb.as_deref().is_some_and(|pdb| !is_ours(pdb));
        if is_vendors && store.is_some() && !names_files {
            self.action = Action::Skip(Skip::OwnPdb);
        }
    }

    fn examine_found(&mut self, neighbours: &Neighbours) {
        let Ok(bytes) = files::map(&self.image) else { return };
        let image = match Image::parse(&bytes).and_then(|image| require_known_abi(image.architecture).map(|()| image)) {
            Ok(image) => image,
            Err(fault) => {
                if fault.in_file(&self.image).kind() == ErrorKind::Unsupported {
                    self.action = Action::Skip(Skip::OtherProcessor);
                }
                return;
            }
        };
        self.read(&image, |name| neighbours.pdbs.get(name).map_or(&[], Vec::as_slice));
        let pdb_beside = self.pdb.clone().filter(|pdb| folder_of(pdb) == folder_of(&self.image));
        let may_have_dwarf = image.has_dwarf() || image.debug_link().is_some();
        if !image.has_dwarf() && self.pdb.is_some() && !pdb_beside.as_deref().is_some_and(is_ours) {
            self.action = Action::Skip(Skip::OwnPdb);
        } else if image.is_signed() && !self.options.keep_image {
            self.action = Action::Skip(Skip::Signed);
        } else if !may_have_dwarf && self.pdb.is_none() && !self.options.publics_only {
            self.action = Action::Skip(Skip::NoDwarf);
        } else if image.has_dwarf() && pdb_beside.is_none() && self.pdb.as_deref().is_some_and(|pdb| !is_ours(pdb)) {
            self.action = Action::Skip(Skip::OwnPdb);
        } else if let Some(pdb) = pdb_beside {
            // An earlier run or the linker has chosen the name.
            let recorded = self.record.as_ref().map(|record| record.name.clone());
            self.options.pdb_name = recorded.filter(|name| !name.is_empty() && !self.options.keep_image);
            self.options.output = Some(pdb);
        } else if neighbours.claims[&key_of(&self.image.with_extension("pdb"))] > 1 {
            self.options.output = Some(self.image.with_added_extension("pdb"));
        }
    }
}
