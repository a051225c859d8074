//! Reads a new PDB or DWARF file back, and holds it against the model that it was made from.

use std::borrow::{Borrow, Cow};
use std::path::Path;

use rayon::prelude::*;

use crate::convert::Driver;
use crate::jobs::diff::{Agreement, Comparison, Keys, Side};
use crate::jobs::input::{DebugInfo, Identity, OpenOptions, open_bytes};
use crate::model::{Anchors, Language, Notation, Range, RangeSet, Text, TypeId, Unit, overlapping};
use crate::program::{Needs, Program};
use crate::report::{ledger_key, ledger_key_of_type};
use crate::support::files::Mapping;
use crate::support::fingerprint::Fingerprint;
use crate::{Difference, Error, ErrorKind, Item, Report, Result, Severity};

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

/// How a writer treats what it reads.
pub struct Writing<'a> {
    /// The image that the output is the debug file of.
    pub image: Option<&'a Path>,
    pub needs: Needs,
    pub path_of: &'a (dyn Fn(&str) -> Text + Sync),
    pub dot_replacement: Option<char>,
}

/// Takes the ledger out of `report`, and returns what is wrong with the output. `read_original` is called once that
/// is open, which takes much memory for a while.
pub fn contents<'p, P: Borrow<Program<'p>>>(
    read_original: impl FnOnce() -> Result<P>,
    output: &Path,
    writing: &Writing,
    driver: &Driver,
    report: &mut Report,
) -> Result<Vec<String>> {
    let keys = Keys::new(writing.dot_replacement);
    let ledger = Ledger::new(report.ledger.take().unwrap_or_default(), &keys);
    let mapping = Mapping::open(output)?;
    driver.page_out(&mapping);
    let written = match writing.image {
        Some(image) => {
            DebugInfo::open(image, &OpenOptions { debug_file: Some(output.to_owned()), ..OpenOptions::default() })?
        }
        None => open_bytes(output, mapping.bytes(), &OpenOptions::default(), Identity::Required)?,
    };
    mapping.release();
    let mut faults = errors(written.check(driver).findings());
    let original = read_original()?;
    let program = original.borrow();
    let is_absent = |id: TypeId| !ledger.about(ledger_key_of_type(id)).is_empty();
    let anchors = Anchors::default();
    let earlier = Side::new(program, Notation { layout: &program.layout, anchors: &anchors }, &keys, &is_absent);
    let move_files = |unit: &mut Cow<Unit>| {
        unit.to_mut().files.iter_mut().for_each(|file| file.path = (writing.path_of)(&file.path));
    };
    let add_undeclared = |differences: Vec<Difference>| {
        faults.extend(differences.iter().filter(|found| !ledger.declares(found)).map(Difference::to_string));
    };
    let (comparison, _) = Comparison::new(earlier, &written, &keys, Agreement::AllPositions, driver);
    comparison.run(writing.needs, move_files, add_undeclared, &mut Report::default());
    Ok(faults)
}

pub fn errors(findings: &[crate::Finding]) -> Vec<String> {
    findings.iter().filter(|finding| finding.rule().severity() == Severity::Error).map(ToString::to_string).collect()
}

/// `output` is what the image gives, with its article.
pub fn conclude(image: &Path, output: &str, faults: Vec<String>) -> Result<()> {
    if faults.is_empty() {
        return Ok(());
    }
    let count = faults.len();
    let cause = format!("gives {output} that fails verification in {count} place{}", if count == 1 { "" } else { "s" });
    let advice = "Nothing was written. A fault that `dbgforge check` also finds in the image is the compiler's.";
    Err(Error::new(ErrorKind::Unverified, image, cause).with_details(faults).advise(advice))
}
