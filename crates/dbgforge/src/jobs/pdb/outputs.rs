//! Where the job's outputs go.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::PdbOptions;
use crate::container::pe::{Image, PdbIdentity};
use crate::jobs::input::{image_places, parse_image};
use crate::pdb::{PAGE_SIZES, read_identity};
use crate::support::files::{self, Staged, bare_name, real_path};
use crate::{Error, ErrorKind, Result};

/// Refuses options that contradict each other, and outputs that would replace an input or each other.
pub fn check(image: &Path, pdb: &Path, debug_file: Option<&Path>, options: &PdbOptions) -> Result<()> {
    let refuse = |path: &Path, cause: &str| Err(Error::new(ErrorKind::Refused, path, cause));
    if options.keep_image && (options.strip || options.image_out.is_some() || options.pdb_name.is_some()) {
        return refuse(image, "cannot be both kept as it is and edited");
    }
    if options.debug_out.is_some() && !options.strip {
        return refuse(image, "is not being stripped, so there is nothing to save in a debug file");
    }
    if options.page_size.is_some_and(|size| !PAGE_SIZES.contains(&size)) {
        return refuse(pdb, "can only have pages of 4096, 8192, 16384 or 32768 bytes");
    }
    if options.pdb_name.as_ref().is_some_and(|name| name.is_empty() || name.contains('\0')) {
        return refuse(image, "cannot name its PDB by a name that is empty or holds a zero byte");
    }
    let (image_out, debug_out) = (options.image_out.as_deref(), options.debug_out.as_deref());
    let mut pairs = vec![
        (Some(pdb), Some(image), "is the image, and cannot also be its PDB"),
        (Some(pdb), image_out, "cannot be both the new image and its PDB"),
        (Some(pdb), debug_out.or(debug_file), "cannot be both the debug file and the PDB"),
        (Some(pdb), debug_file, "cannot be both the debug file and the PDB"),
        (debug_out, Some(image), "is the image, and cannot also be its debug file"),
        (debug_out, image_out, "cannot be both the new image and its debug file"),
        (
            image_out,
            debug_file.filter(|file| real_path(file) != real_path(image)),
            "is the debug file, and cannot also be the new image",
        ),
    ];
    for attachment in options.natvis.iter().chain(&options.source_link) {
        pairs.extend(
            [Some(pdb), image_out, debug_out]
                .map(|output| (output, Some(attachment.as_path()), "is an input, and cannot also be an output")),
        );
    }
    for (output, other, cause) in pairs {
        if let Some((output, _)) = output.zip(other).filter(|(output, other)| real_path(output) == real_path(other)) {
            return refuse(output, cause);
        }
    }
    Ok(())
}

/// Refuses to replace what is not this image's PDB: a file of another kind, or the PDB that `a.dll`
/// still needs when `a.exe` is converted.
pub fn check_replaceable(pdb: &Path, ours: [&Path; 2], identity: PdbIdentity) -> Result<()> {
    let Some(bytes) = files::map(pdb).ok().filter(|bytes| !bytes.is_empty()) else { return Ok(()) };
    let Some(existing) = read_identity(&bytes) else {
        let is_meant = pdb.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdb"));
        return if is_meant { Ok(()) } else { Err(Error::new(ErrorKind::Refused, pdb, "exists and is not a PDB")) };
    };
    if existing == identity {
        return Ok(());
    }
    let owns_it = |other: &PathBuf| {
        let record = || Image::parse(&files::map(other).ok()?).ok()?.pdb_record();
        ours.iter().all(|own| real_path(own) != real_path(other))
            && record().is_some_and(|record| record.identity == existing)
    };
    match image_places(pdb).find(owns_it) {
        Some(owner) => {
            let error = Error::new(ErrorKind::Refused, pdb, format_args!("is the PDB of {}", owner.display()));
            Err(error.advise("Give this image's PDB another name with -o."))
        }
        None => Ok(()),
    }
}

/// Copies `source` to where a symbol server has it: `NAME/KEY/NAME`.
pub fn store(store: &Path, name: &str, key: &str, source: &Path) -> Result<Staged> {
    if matches!(name, "" | "." | "..") || name.contains(':') {
        return Err(Error::new(ErrorKind::Refused, store, format_args!("cannot hold a file named \"{name}\"")));
    }
    let folder = store.join(name).join(key);
    fs::create_dir_all(&folder).map_err(|error| Error::writing(&folder, error))?;
    let staged = Staged::new(&folder.join(name))?;
    staged.write(|mut out| io::copy(&mut File::open(source)?, &mut out))?;
    Ok(staged)
}

/// Debuggers fetch the image too, when they open a minidump.
pub fn store_image(folder: &Path, path: &Path, source: &Path) -> Result<Staged> {
    let bytes = files::map(source)?;
    let image = parse_image(path, &bytes)?;
    store(folder, &bare_name(path), &format!("{:08X}{:x}", image.time_stamp(), image.size_in_memory()), source)
}
