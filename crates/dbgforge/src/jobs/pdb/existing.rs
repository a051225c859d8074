//! What may happen to a PDB that is there already.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashSet;

use crate::container::pe::{Image, PdbIdentity};
use crate::jobs::input::{DebugInfo, Neighbours, OpenOptions, image_places};
use crate::model::{Symbol, Text};
use crate::pdb::{is_pdb, is_written_by_dbgforge, read_attachments, read_identity};
use crate::support::files::{self, real_path};
use crate::{Error, ErrorKind, Item, Omission, Report, Result};

/// Refuses to replace what is not this image's PDB: a file of another kind, or the PDB that `a.dll`
/// still needs when `a.exe` is converted.
pub fn check_replaceable(pdb: &Path, ours: [&Path; 2], identity: PdbIdentity) -> Result<()> {
    let Some(bytes) = files::map(pdb).ok().filter(|bytes| !bytes.is_empty()) else { return Ok(()) };
    if !is_pdb(&bytes) {
        let error = Error::new(ErrorKind::Refused, pdb, "exists and is not a PDB of native code");
        return Err(error.advise("Give the new PDB another name with -o."));
    }
    let Some(existing) = read_identity(&bytes).filter(|&existing| existing != identity) else { return Ok(()) };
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

/// Whether another tool wrote the PDB at `path` for the build with this identity.
fn is_foreign_match(path: &Path, identity: PdbIdentity) -> bool {
    let Ok(bytes) = files::map(path) else { return false };
    read_identity(&bytes).is_some_and(|found| found.guid == identity.guid) && !is_written_by_dbgforge(&bytes)
}

/// Whether dbgforge wrote it for that build.
pub fn is_own_match(path: &Path, identity: PdbIdentity) -> bool {
    files::map(path).is_ok_and(|bytes| read_identity(&bytes) == Some(identity) && is_written_by_dbgforge(&bytes))
}

/// The publics of a PDB of this build. lld gives an image no symbols if it writes a PDB, which alone has them then.
pub fn matching_publics(pdb: &Path, identity: PdbIdentity) -> Option<Arc<[Symbol]>> {
    let mapping = files::Mapping::open(pdb).ok()?;
    if read_identity(&mapping.bytes())?.guid != identity.guid {
        return None;
    }
    Some(crate::pdb::Reader::new(&mapping, 0, None, &mut Report::default()).ok()?.into_program().symbols)
}

/// Refuses to replace another tool's PDB of this build with one that lacks something of it.
pub fn check_nothing_is_lost(pdb: &Path, new: &Path, image: &Path, identity: PdbIdentity) -> Result<()> {
    if !is_foreign_match(pdb, identity) {
        return Ok(());
    }
    let Some(loss) = loss_by_replacing(pdb, new)? else { return Ok(()) };
    let cause = format!("was written by another tool and matches {}; replacing it would lose {loss}", image.display());
    Err(Error::new(ErrorKind::Refused, pdb, cause).advise(
        "To add the DWARF of objects to the linker's PDB, run `dbgforge object` on them before linking. \
         Otherwise give the new PDB another name with -o, or pass --replace-pdb.",
    ))
}

/// A warning if the image named another tool's PDB that knows more than `new`, which it will name instead.
pub fn displaced_pdb(
    path: &Path,
    image: &Image,
    pdb: &Path,
    new: &Path,
    neighbours: &Neighbours,
) -> Result<Option<String>> {
    let Some(record) = image.pdb_record() else { return Ok(None) };
    let named =
        neighbours.pdb_places(path, &record.name).into_iter().find(|place| is_foreign_match(place, record.identity));
    let Some(named) = named.filter(|named| real_path(named) != real_path(pdb)) else { return Ok(None) };
    let warning = |loss| format!("it named {}, and the new PDB lacks {loss} of that one", named.display());
    Ok(loss_by_replacing(&named, new)?.map(warning))
}

/// What the PDB `old` knows and `new` does not, in words.
pub fn loss_by_replacing(old: &Path, new: &Path) -> Result<Option<String>> {
    let old_bytes = files::map(old)?;
    let new_bytes = files::map(new)?;
    if old_bytes == new_bytes {
        return Ok(None);
    }
    let later = DebugInfo::open(new, &OpenOptions::default())?;
    let Ok(earlier) = DebugInfo::open(old, &OpenOptions::default()) else {
        return Ok(Some("contents that dbgforge cannot read".to_owned()));
    };
    let comparison = earlier.diff(&later);
    let mut counts = Vec::new();
    // One from `--publics-only` has a procedure for each symbol, which reaches over the padding to the next.
    let has_only_symbols = is_written_by_dbgforge(&old_bytes) && earlier.files().is_empty();
    for &item in Item::ALL.iter().filter(|_| !has_only_symbols) {
        let lost = comparison.differences().iter().filter(|found| found.is_lost() && found.item() == item);
        counts.push((lost.count(), item.name().replace('-', " ")));
    }
    let publics: HashSet<_> = later.program.symbols.iter().map(|symbol| &symbol.linkage_name).collect();
    // The assembler's helpers and the marks of a linker script name nothing of the program.
    let is_helper = |name: &str| name.starts_with('.') || (name.starts_with("__") && name.ends_with("__"));
    let names = earlier.program.symbols.iter().map(|symbol| &symbol.linkage_name);
    let lost_publics = names.filter(|name| !publics.contains(name) && !is_helper(name));
    counts.push((lost_publics.count(), "public".to_owned()));

    let attached = read_attachments(&new_bytes).unwrap_or_default();
    let kept: HashSet<_> = attached.iter().map(|(_, contents)| contents).collect();
    // Each release of dbgforge brings natvis of its own, and each of the user's has new URLs for the same sources.
    let is_renewed = |name: &Text| {
        let has_urls = matches!(name.as_str(), "sourcelink" | "srcsrv") && is_written_by_dbgforge(&old_bytes);
        name.starts_with("/src/files/dbgforge-") || (has_urls && attached.iter().any(|(new, _)| new == name))
    };
    let is_lost =
        |(name, contents): &(Text, Bytes)| !contents.is_empty() && !kept.contains(contents) && !is_renewed(name);
    counts
        .push((read_attachments(&old_bytes).into_iter().flatten().filter(is_lost).count(), "embedded file".to_owned()));

    let unread = comparison.earlier_report().omissions();
    let unread = unread.filter(|(reason, _)| matches!(reason, Omission::DamagedUnit | Omission::UnknownRecord));
    counts.push((unread.map(|(_, count)| count as usize).sum(), "unread record".to_owned()));

    let counted = |(count, noun): &(usize, String)| format!("{count} {noun}{}", if *count == 1 { "" } else { "s" });
    let losses: Vec<_> = counts.iter().filter(|(count, _)| *count > 0).map(counted).collect();
    Ok((!losses.is_empty()).then(|| losses.join(", ")))
}
