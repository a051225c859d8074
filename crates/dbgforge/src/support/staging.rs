//! Writes outputs so that a failure, a signal or a power cut leaves what was there.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::files::{folder_of, real_path};
use crate::{Error, ErrorKind, Result};

/// The temporary names that outputs have now.
static TEMPORARY_NAMES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn temporary_names() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY_NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the temporary files of all running jobs, then calls `end`, which should end the process. No job can
/// create or commit an output meanwhile. It is for a program's handler of Ctrl-C, on an ordinary thread.
pub fn abandon_outputs(end: impl FnOnce()) {
    let mut names = temporary_names();
    for name in names.drain(..) {
        let _ = fs::remove_file(name);
    }
    end();
}

/// A name that is removed when this is dropped, or by [`abandon_outputs`].
struct TemporaryName(PathBuf);

impl TemporaryName {
    /// `create` makes the file under the name that it is given.
    fn new<T>(folder: &Path, create: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, Self)> {
        let mut names = temporary_names();
        let (created, name) = tempfile::Builder::new().prefix(".dbgforge-").make_in(folder, create)?.into_parts();
        let name = name.keep()?;
        names.push(name.clone());
        Ok((created, Self(name)))
    }

    fn rename(self, target: &Path) -> io::Result<()> {
        let mut names = temporary_names();
        fs::rename(&self.0, target)?;
        names.retain(|name| *name != self.0);
        Ok(())
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        let mut names = temporary_names();
        if let Some(index) = names.iter().position(|name| *name == self.0) {
            let _ = fs::remove_file(names.swap_remove(index));
        }
    }
}

/// Linux's files without a name, which vanish however the process ends. Not every file system has them.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::*;

    /// Also returns a path that opens the file.
    pub fn create(folder: &Path) -> Option<(File, PathBuf)> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        path.exists().then_some((file, path))
    }

    pub fn link(file: &Path, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, file, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::*;

    pub fn create(_folder: &Path) -> Option<(File, PathBuf)> {
        None
    }

    pub fn link(file: &Path, name: &Path) -> io::Result<()> {
        fs::hard_link(file, name)
    }
}

/// An output that takes its name only when it is committed.
pub struct Staged {
    path: PathBuf,
    target: PathBuf,
    file: File,
    temporary_path: PathBuf,
    name: Option<TemporaryName>,
    /// The one input that the user has asked to have replaced.
    replaceable: Option<PathBuf>,
}

impl Staged {
    pub fn new(path: &Path) -> Result<Self> {
        Self::create(path).map_err(|error| Error::writing(path, error))
    }

    /// One that has these contents.
    pub fn with(path: &Path, mut contents: impl Read) -> Result<Self> {
        let staged = Self::new(path)?;
        staged.write(|mut file| io::copy(&mut contents, &mut file))?;
        Ok(staged)
    }

    /// One that has the contents of the file `source`.
    pub fn copy_of(path: &Path, source: &Path) -> Result<Self> {
        Self::with(path, File::open(source).map_err(|error| Error::reading(source, error))?)
    }

    /// Makes it the new version of an input, so that it may take that one's name.
    pub fn succeeding(self, input: &Path) -> Self {
        Self { replaceable: Some(real_path(input)), ..self }
    }

    fn create(path: &Path) -> io::Result<Self> {
        let target = real_path(path);
        let existing = fs::metadata(&target).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it exists and is not a regular file"));
        }
        let (file, temporary_path, name) = match unnamed::create(folder_of(&target)) {
            Some((file, path)) => (file, path, None),
            None => {
                // Made as any new file is: tempfile's own mode would hide the output from other users.
                let (file, name) = TemporaryName::new(folder_of(&target), |name| File::create_new(name))?;
                (file, name.0.clone(), Some(name))
            }
        };
        if let Some(existing) = existing {
            // A file system without permissions may refuse.
            let _ = file.set_permissions(existing.permissions());
        }
        Ok(Self { path: path.to_owned(), target, file, temporary_path, name, replaceable: None })
    }

    /// Runs `write` on the file, and names the output in its error.
    pub fn write<T>(&self, write: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        write(&self.file).map_err(|error| Error::writing(&self.path, error))
    }

    /// Where the contents can be read before the commit.
    pub fn temporary_path(&self) -> &Path {
        &self.temporary_path
    }

    fn replaces_its_input(&self) -> bool {
        self.replaceable.as_ref() == Some(&self.target)
    }

    fn commit(self) -> Result<()> {
        let link = |name: &Path| unnamed::link(&self.temporary_path, name);
        let name = match self.name {
            Some(name) => Ok(name),
            None => TemporaryName::new(folder_of(&self.target), link).map(|((), name)| name),
        };
        let Err(error) = name.and_then(|name| name.rename(&self.target)) else { return Ok(()) };
        let error = Error::writing(&self.path, error);
        if cfg!(windows) && self.target.exists() {
            return Err(error
                .advise("Windows cannot replace a file that is in use. Close the program or debugger that has it."));
        }
        Err(error)
    }
}

fn refuse_collisions(outputs: &[Staged], inputs: &[impl AsRef<Path>]) -> Result<()> {
    let refuse = |output: &Staged, cause| Err(Error::new(ErrorKind::Refused, &output.path, cause));
    for (number, output) in outputs.iter().enumerate() {
        if outputs[..number].iter().any(|earlier| earlier.target == output.target) {
            return refuse(output, "is named twice, and would be overwritten");
        }
        let is_read = output.target.exists() && inputs.iter().any(|input| real_path(input.as_ref()) == output.target);
        if is_read && !output.replaces_its_input() {
            return refuse(output, "is an input, and cannot also be an output");
        }
    }
    Ok(())
}

/// Commits outputs in their order, or none if one would replace another, or any of the files that the job has read.
///
/// If one is the new version of an input, all contents and each earlier name reach the disk first, so that a power
/// cut cannot take both the input and what was made of it.
pub fn commit_all(outputs: Vec<Staged>, inputs: &[impl AsRef<Path>]) -> Result<()> {
    refuse_collisions(&outputs, inputs)?;
    if !outputs.iter().any(Staged::replaces_its_input) {
        return outputs.into_iter().try_for_each(Staged::commit);
    }
    outputs.iter().try_for_each(|output| output.write(File::sync_all))?;
    let last = outputs.len() - 1;
    for (number, output) in outputs.into_iter().enumerate() {
        let folder = folder_of(&output.target).to_owned();
        output.commit()?;
        if number < last {
            // Windows cannot open a folder in this way, and keeps renames in their order.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_name_goes_with_its_owner_or_is_renamed() {
        let folder = tempfile::tempdir().unwrap();
        let create = || TemporaryName::new(folder.path(), |name| File::create_new(name)).unwrap().1;
        let dropped = create();
        let renamed = create();
        assert!(temporary_names().contains(&dropped.0));
        drop(dropped);
        renamed.rename(&folder.path().join("kept")).unwrap();
        let names: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().file_name()).collect();
        assert_eq!(names, ["kept"]);
    }
}
