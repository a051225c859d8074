//! Reads a new PDB back, and holds it against the model that it was made from.

use std::borrow::{Borrow, Cow};
use std::path::Path;

use rayon::prelude::*;

use crate::codeview::write::NEEDS;
use crate::convert::Driver;
use crate::jobs::diff::{Agreement, Comparison, Keys, Side};
use crate::jobs::input::{DebugInfo, Identity, OpenOptions, identity_difference, open_bytes, parse_image};
use crate::jobs::path_map::PathMap;
use crate::model::{Anchors, Language, Notation, Range, RangeSet, TypeId, Unit, overlapping};
use crate::pdb::read_ages;
use crate::program::Program;
use crate::report::{ledger_key, ledger_key_of_type};
use crate::support::files::{self, Mapping};
use crate::support::fingerprint::Fingerprint;
use crate::{Difference, Error, ErrorKind, Item, PdbOptions, Report, Result, Severity};

/// What the conversion said that it left out.
struct Ledger<'a> {
    /// Sorted. The ranges of one subject do not touch.
    entries: Vec<(Fingerprint, Range)>,
    keys: &'a Keys,
}

impl<'a> Ledger<'a> {
    fn new(mut entries: Vec<(Fingerprint, Range)>, keys: &'a Keys) -> Self {
        entries.par_sort_unstable();
        entries.dedup_by(|next, kept| {
            let joins = next.0 == kept.0 && next.1.start <= kept.1.end;
            if joins {
                kept.1.end = kept.1.end.max(next.1.end);
            }
            joins
        });
        entries.shrink_to_fit();
        Self { entries, keys }
    }

    fn about(&self, subject: Fingerprint) -> &[(Fingerprint, Range)] {
        let rest = &self.entries[self.entries.partition_point(|entry| entry.0 < subject)..];
        &rest[..rest.partition_point(|entry| entry.0 == subject)]
    }

    /// The part of `code` that is not declared for the subject.
    fn undeclared(&self, item: Item, name: &str, code: &RangeSet) -> RangeSet {
        let entries = self.about(ledger_key(item, name));
        let near = code.iter().flat_map(|range| overlapping(entries, range, |entry| entry.1));
        code.without(&near.map(|entry| entry.1).collect()).collect()
    }

    fn covers(&self, item: Item, name: &str, code: &RangeSet) -> bool {
        !self.about(ledger_key(item, name)).is_empty() && self.undeclared(item, name, code).is_empty()
    }

    fn declares(&self, Difference { item, is_lost, name, owner, code, .. }: &Difference) -> bool {
        let as_global = |language| self.covers(Item::Variable, &self.keys.spelled_global(name, language), code);
        match item {
            Item::Variable | Item::Location if owner.is_empty() => {
                [Language::C, Language::Cpp, Language::Rust, Language::Go].into_iter().any(as_global)
            }
            // A value may be absent, and never somewhere else. Only the return address of a block's last call has its own rule.
            Item::Location => {
                let rest = self.undeclared(*item, "", code);
                rest.is_empty() || (*is_lost && self.covers(*item, name, &rest))
            }
            Item::Line | Item::InlineSite => self.covers(*item, "", code),
            _ => self.covers(*item, name, code),
        }
    }
}

/// Takes the ledger out of `report`, and returns what is wrong with the PDB. `read_original` is called once the PDB
/// is open, which takes much memory for a while.
pub fn contents<'p, P: Borrow<Program<'p>>>(
    read_original: impl FnOnce() -> Result<P>,
    pdb: &Path,
    options: &PdbOptions,
    driver: &Driver,
    report: &mut Report,
) -> Result<Vec<String>> {
    let keys = Keys::new(options.dot_replacement);
    let ledger = Ledger::new(report.ledger.take().unwrap_or_default(), &keys);
    let mapping = Mapping::open(pdb)?;
    driver.page_out(&mapping);
    let written = open_bytes(pdb, mapping.bytes(), &OpenOptions::default(), Identity::Required)?;
    mapping.release();
    let mut faults = errors(written.check(driver).findings());
    let original = read_original()?;
    let program = original.borrow();
    let is_absent = |id: TypeId| !ledger.about(ledger_key_of_type(id)).is_empty();
    let anchors = Anchors::default();
    let earlier = Side::new(program, Notation { layout: &program.layout, anchors: &anchors }, &keys, &is_absent);
    let path_map = PathMap::new(&options.path_map);
    let move_files = |unit: &mut Cow<Unit>| {
        unit.to_mut().files.iter_mut().for_each(|file| file.path = path_map.moved(&file.path));
    };
    let add_undeclared = |differences: Vec<Difference>| {
        faults.extend(differences.iter().filter(|found| !ledger.declares(found)).map(Difference::to_string));
    };
    let (comparison, _) = Comparison::new(earlier, &written, &keys, Agreement::AllPositions, driver);
    comparison.run(NEEDS, move_files, add_undeclared, &mut Report::default());
    Ok(faults)
}

fn errors(findings: &[crate::Finding]) -> Vec<String> {
    findings.iter().filter(|finding| finding.rule().severity() == Severity::Error).map(ToString::to_string).collect()
}

/// What keeps a debugger from pairing the image at `file`, which goes by `name`, with the PDB.
pub fn pairing(file: &Path, name: &Path, pdb: &Path) -> Result<Vec<String>> {
    let bytes = files::map(file)?;
    let mut report = Report::default();
    let image = parse_image(name, &bytes)?;
    image.lint(&name.display().to_string(), &mut report);
    let identities = image.pdb_record().zip(read_ages(&files::map(pdb)?));
    let difference = identities.and_then(|(record, found)| identity_difference(record.identity, found));
    difference.into_iter().for_each(|cause| report.find(crate::Rule::ImageIdentity, name.display(), cause));
    Ok(errors(&report.findings))
}

/// A PDB whose image has no DWARF left has nothing to be compared with, and is only checked.
pub fn kept(pdb: &Path) -> Result<()> {
    let faults = errors(DebugInfo::open(pdb, &OpenOptions::default())?.check(&Driver::default()).findings());
    let Some(first) = faults.first() else { return Ok(()) };
    let error = Error::new(ErrorKind::Unverified, pdb, format_args!("matches the image, and is damaged: {first}"));
    Err(error
        .with_details(faults)
        .advise("Nothing was written. Convert the unstripped image again, or restore the PDB."))
}

pub fn conclude(image: &Path, faults: Vec<String>) -> Result<()> {
    if faults.is_empty() {
        return Ok(());
    }
    let count = faults.len();
    let cause = format!("gives a PDB that fails verification in {count} place{}", if count == 1 { "" } else { "s" });
    let advice = "Nothing was written. A fault that `dbgforge check` also finds in the image is the compiler's.";
    Err(Error::new(ErrorKind::Unverified, image, cause).with_details(faults).advise(advice))
}
