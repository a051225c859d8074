//! Whether the job's options and the names of its outputs fit together.

use std::path::Path;

use super::PdbOptions;
use crate::pdb::PAGE_SIZES;
use crate::support::files::real_path;
use crate::{Error, ErrorKind, Result};

/// Refuses options that contradict each other, and outputs that would replace the image or each other, before
/// the work is done.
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
    let image_out = options.image_out.as_deref();
    let debug_out = options.debug_out.as_deref();
    let pairs = [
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
    for (output, other, cause) in pairs {
        if let Some((output, _)) = output.zip(other).filter(|(output, other)| real_path(output) == real_path(other)) {
            return refuse(output, cause);
        }
    }
    Ok(())
}
