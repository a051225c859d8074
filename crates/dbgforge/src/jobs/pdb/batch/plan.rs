//! Decides what happens to each image, and where its outputs go.

use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Skip;
use crate::container::coff::require_known_abi;
use crate::container::pe::{Image, PdbRecord};
use crate::jobs::input::Neighbours;
use crate::jobs::tree::{Tree, is_pdb_of, lower_case_name};
use crate::pdb::is_written_by_dbgforge;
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
    /// Whether the others take classes from it.
    pub is_library: bool,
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
    let options = &PdbOptions { neighbours: Some(Arc::new(Neighbours::default())), ..options.clone() };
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
        for image in &tree.images {
            let mut task = task_for(image, image.strip_prefix(input).unwrap_or(image));
            task.examine_found(&tree);
            tasks.push(task);
        }
        let skipped = |link: &PathBuf| Task { action: Action::Skip(Skip::OutsideLink), ..Task::new(link, options) };
        tasks.extend(tree.outside_links.iter().map(skipped));
        errors.extend(tree.errors);
    }
    let mut converted = HashSet::new();
    tasks.retain(|task| !matches!(task.action, Action::Convert) || converted.insert(real_path(&task.image)));
    // The libraries of `types_from` come last, when another that this run converts may have been stripped.
    for task in tasks.iter_mut().filter(|task| task.is_library) {
        task.options.types_from.retain(|library| !converted.contains(&real_path(library)));
    }
    spare_other_pdbs(&mut tasks);
    let pdbs = writers_by_output(&tasks, |task| Some(task.pdb_path()));
    // Copies of one build may share a PDB.
    let are_copies = |group: &[Writer]| {
        let identity_of = |&(index, _): &Writer| tasks[index].record.as_ref().map(|record| record.identity);
        group.iter().all(|writer| identity_of(writer).is_some() && identity_of(writer) == identity_of(&group[0]))
    };
    let rivals = Vec::from_iter(pdbs.into_iter().filter(|group| !are_copies(group)));
    refuse_rivals(&mut tasks, rivals, "Convert each on its own, and name its PDB with -o.");
    let debug_files = writers_by_output(&tasks, |task| task.options.debug_out.clone());
    refuse_rivals(&mut tasks, debug_files, "Give each its own folder with --debug-out.");
    (tasks, errors)
}

/// A path in a form that is equal where Windows would see one file.
pub fn key_of(path: &Path) -> (PathBuf, String) {
    (real_path(folder_of(path)), lower_case_name(path))
}

/// `zlib.exe` must not replace the `zlib.pdb` of `zlib1.dll`, nor in a folder a vendor's PDB whose image is elsewhere.
fn spare_other_pdbs(tasks: &mut [Task]) {
    let owners: HashMap<_, _> =
        tasks.iter().filter_map(|task| Some((key_of(task.pdb.as_ref()?), task.image.clone()))).collect();
    for task in tasks.iter_mut().filter(|task| matches!(task.action, Action::Convert)) {
        let owner_of = |task: &Task| {
            let pdb = task.pdb_path();
            let is_own = task.record.as_ref().is_some_and(|record| is_pdb_of(record, &pdb));
            owners.get(&key_of(&pdb)).filter(|_| !is_own)
        };
        let is_foreign = task.pdb.is_none() && task.pdb_path().exists() && !is_ours(&task.pdb_path());
        if !task.is_named && (is_foreign || owner_of(task).is_some()) {
            task.options.output = Some(task.image.with_added_extension("pdb"));
        }
        if let Some(owner) = owner_of(task) {
            let cause = format!("would replace {}, the PDB of {}", task.pdb_path().display(), owner.display());
            task.action = Action::Refuse { cause, advice: "Convert it on its own, and name its PDB with -o." };
        }
    }
}

/// The index of a task, and a file that it writes.
type Writer = (usize, PathBuf);

/// The groups of tasks that would write one file.
fn writers_by_output(tasks: &[Task], output_of: impl Fn(&Task) -> Option<PathBuf>) -> Vec<Vec<Writer>> {
    let mut writers: HashMap<_, Vec<Writer>> = HashMap::new();
    for (index, task) in tasks.iter().enumerate() {
        if matches!(task.action, Action::Convert)
            && task.image.is_file()
            && let Some(output) = output_of(task)
        {
            writers.entry(key_of(&output)).or_default().push((index, output));
        }
    }
    writers.into_values().filter(|group| group.len() > 1).collect()
}

fn refuse_rivals(tasks: &mut [Task], groups: Vec<Vec<Writer>>, advice: &'static str) {
    for rivals in groups {
        for (place, (index, output)) in rivals.iter().enumerate() {
            let rival = &tasks[rivals[usize::from(place == 0)].0].image;
            let cause = format!("and {} would both write {}", rival.display(), output.display());
            tasks[*index].action = Action::Refuse { cause, advice };
        }
    }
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
            is_library: options.types_from.iter().any(|library| real_path(library) == real_path(image)),
            debug_folder: None,
            size: image.metadata().map_or(0, |file| file.len()),
            imports: Vec::new(),
            record: None,
            pdb: None,
        }
    }

    pub fn pdb_path(&self) -> PathBuf {
        self.options.pdb_path(&self.image)
    }

    fn read(&mut self, image: &Image, find_pdb: impl FnOnce(&Path, &PdbRecord) -> Option<PathBuf>) {
        self.imports = image.imported_dlls().iter().map(|name| name.to_lowercase()).collect();
        self.record = image.pdb_record();
        self.pdb = self.record.as_ref().and_then(|record| find_pdb(&self.image, record));
    }

    /// The job itself says why it cannot convert such an image. Only a vendor's, which is just to be stored, is skipped.
    fn examine_named(&mut self) {
        self.is_named = true;
        let Ok(bytes) = files::map(&self.image) else { return };
        let Ok(image) = Image::parse(&bytes) else { return };
        let neighbours = self.options.neighbours();
        self.read(&image, |path, record| {
            neighbours.pdb_places(path, &record.name).into_iter().find(|pdb| is_pdb_of(record, pdb))
        });
        let PdbOptions { output, pdb_name, image_out, debug_file, store, .. } = &self.options;
        let names_files = output.is_some() || pdb_name.is_some() || image_out.is_some() || debug_file.is_some();
        let is_vendors = !image.has_dwarf() && self.pdb.as_deref().is_some_and(|pdb| !is_ours(pdb));
        if is_vendors && store.is_some() && !names_files {
            self.action = Action::Skip(Skip::OwnPdb);
        }
    }

    fn examine_found(&mut self, tree: &Tree) {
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
        self.read(&image, |path, record| tree.pdb_of(path, record));
        let pdb_beside = self.pdb.clone().filter(|pdb| folder_of(pdb) == folder_of(&self.image));
        let has_foreign_pdb = self.pdb.as_deref().is_some_and(|pdb| !is_ours(pdb));
        let has_pdb_elsewhere = self.pdb.is_some() && pdb_beside.is_none();
        let may_have_dwarf = image.has_dwarf() || image.debug_link().is_some();
        // With DWARF and another tool's PDB beside the image, the job finds out which knows more.
        let keeps_its_pdb =
            if image.has_dwarf() { has_foreign_pdb && has_pdb_elsewhere } else { has_foreign_pdb || has_pdb_elsewhere };
        if keeps_its_pdb {
            self.action = Action::Skip(Skip::OwnPdb);
        } else if !may_have_dwarf && self.pdb.is_none() && !self.options.publics_only {
            self.action = Action::Skip(Skip::NoDwarf);
        } else if image.is_signed() && !self.options.keep_image {
            self.action = Action::Skip(Skip::Signed);
        } else if let Some(pdb) = pdb_beside {
            // An earlier run or the linker has chosen the name.
            let recorded = self.record.as_ref().map(|record| record.name.clone());
            self.options.pdb_name = recorded.filter(|name| !name.is_empty() && !self.options.keep_image);
            self.options.output = Some(pdb);
        } else if tree.shares_its_stem(&self.image) {
            self.options.output = Some(self.image.with_added_extension("pdb"));
        }
    }
}
