//! What a job wrote, and what it left out and why.

mod counts;
mod ledger;
mod omission;

use std::collections::BTreeMap;
use std::fmt;

use self::counts::Counts;
use self::ledger::Ledger;
pub(crate) use self::ledger::{ledger_key, ledger_key_of_type};
pub use self::omission::Omission;
use self::omission::Omissions;
use crate::model::Range;
use crate::support::fingerprint::Fingerprint;
use crate::{Finding, Item, Rule};

/// Counts of what a job wrote and left out.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) counts: Counts,
    omitted: Omissions,
    unknown_attributes: BTreeMap<String, u64>,
    warnings: Vec<String>,
    pub(crate) embedded_sources: Vec<String>,
    pub(crate) withheld_sources: Vec<String>,
    /// What a reader noticed on the way, for `check`.
    pub(crate) findings: Vec<Finding>,
    /// Only a job that is to be verified keeps one.
    pub(crate) ledger: Option<Ledger>,
}

impl Report {
    /// Compilation units.
    pub fn units(&self) -> u64 {
        self.counts.units
    }

    /// Functions; a split function counts once.
    pub fn functions(&self) -> u64 {
        self.counts.functions
    }

    /// Inlined calls.
    pub fn inline_sites(&self) -> u64 {
        self.counts.inline_sites
    }

    /// Distinct classes, structures, unions and enums that have a definition.
    pub fn types(&self) -> u64 {
        self.counts.types
    }

    /// Globals, statics, constants, parameters and locals.
    pub fn variables(&self) -> u64 {
        self.counts.variables
    }

    /// Names from the symbol table and the exports.
    pub fn publics(&self) -> u64 {
        self.counts.publics
    }

    /// The bytes of code over which the input locates a local variable, summed over variables.
    pub fn location_bytes_read(&self) -> u64 {
        self.counts.location_bytes_read
    }

    /// The same sum for the output.
    pub fn location_bytes_written(&self) -> u64 {
        self.counts.location_bytes_written
    }

    /// What was left out: each reason that applied, with its count.
    pub fn omissions(&self) -> impl Iterator<Item = (Omission, u64)> + '_ {
        self.omitted.iter()
    }

    /// The DWARF attributes behind [`Omission::UnknownAttribute`], each with its count.
    pub fn unknown_attributes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.unknown_attributes.iter().map(|(name, &count)| (name.as_str(), count))
    }

    /// Faults in the input that did not stop the job. They may quote the input's text.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The source files that a PDB holds, or of which a page of `view` holds lines.
    pub fn embedded_sources(&self) -> impl Iterator<Item = &str> {
        self.embedded_sources.iter().map(String::as_str)
    }

    /// Those that it lacks because they lie outside the folders that it may embed from.
    pub fn withheld_sources(&self) -> impl Iterator<Item = &str> {
        self.withheld_sources.iter().map(String::as_str)
    }

    pub(crate) fn omit(&mut self, reason: Omission) {
        self.omit_many(reason, 1);
    }

    pub(crate) fn omit_many(&mut self, reason: Omission, count: u64) {
        self.omitted.add(reason, count);
    }

    pub(crate) fn omit_for_attribute(&mut self, attribute: String) {
        self.omit(Omission::UnknownAttribute);
        *self.unknown_attributes.entry(attribute).or_default() += 1;
    }

    /// Counts an omission, and notes what it is about.
    pub(crate) fn omit_from(&mut self, reason: Omission, item: Item, name: &str, code: Range) {
        self.omit(reason);
        self.note(item, name, code);
    }

    /// Notes more of an omission that is counted.
    #[inline]
    pub(crate) fn note(&mut self, item: Item, name: &str, code: Range) {
        if let Some(ledger) = &mut self.ledger {
            ledger.push((ledger_key(item, name), code));
        }
    }

    pub(crate) fn note_key(&mut self, key: Fingerprint) {
        self.ledger.iter_mut().for_each(|ledger| ledger.push((key, Range::ALL)));
    }

    /// An empty report that keeps a ledger if this one does.
    pub(crate) fn branch(&self) -> Self {
        Self { ledger: self.ledger.as_ref().map(|_| Vec::new()), ..Self::default() }
    }

    pub(crate) fn find(&mut self, rule: Rule, place: impl fmt::Display, cause: impl fmt::Display) {
        self.findings.push(Finding { rule, place: place.to_string(), cause: cause.to_string() });
    }

    /// Says that `what` is left out because of damage at `place`.
    pub(crate) fn lose(&mut self, what: &str, place: impl fmt::Display, cause: impl fmt::Display) {
        self.warn(format!("{what} is left out: {place}: {cause}"));
        self.find(Rule::Damaged, place, cause);
    }

    /// The place and cause of each part of the input that is damaged or missing.
    pub(crate) fn unread_input(&self) -> Vec<String> {
        let unread = self.findings.iter().filter(|finding| matches!(finding.rule, Rule::Damaged | Rule::MissingUnit));
        unread.map(|finding| format!("{}: {}", finding.place, finding.cause)).collect()
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// Many units may meet one fault of a header.
    pub(crate) fn drop_repeated_warnings(&mut self) {
        let mut seen = hashbrown::HashSet::new();
        self.warnings.retain(|warning| seen.insert(Fingerprint::of(warning.as_bytes())));
    }

    /// Says in each warning which member of an archive it is about.
    pub(crate) fn about(mut self, member: Option<&str>) -> Self {
        for (warning, member) in self.warnings.iter_mut().zip(member.into_iter().cycle()) {
            *warning = format!("{member}: {warning}");
        }
        self
    }

    pub(crate) fn absorb(&mut self, other: Report) {
        self.counts.add(other.counts);
        other.omitted.iter().for_each(|(reason, count)| self.omitted.add(reason, count));
        for (attribute, count) in other.unknown_attributes {
            *self.unknown_attributes.entry(attribute).or_default() += count;
        }
        self.warnings.extend(other.warnings);
        self.embedded_sources.extend(other.embedded_sources);
        self.withheld_sources.extend(other.withheld_sources);
        self.findings.extend(other.findings);
        if let Some(entries) = other.ledger {
            self.ledger.get_or_insert_default().extend(entries);
        }
    }
}
