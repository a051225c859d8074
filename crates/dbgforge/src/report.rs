//! What a job wrote, and what it left out and why.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::model::{Range, TypeId, Unit};
#[cfg(feature = "jobs")]
use crate::support::clock::Moment;
use crate::support::fingerprint::Fingerprint;
use crate::{Finding, Item, Rule};

macro_rules! reasons {
    ($($variant:ident $name:literal $text:literal,)*) => {
        /// Why something of the input is not in the output.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Omission {
            $(#[doc = $text] $variant,)*
        }

        impl Omission {
            const ALL: &[Omission] = &[$(Omission::$variant,)*];

            /// A stable name for scripts.
            pub fn name(self) -> &'static str {
                match self { $(Omission::$variant => $name,)* }
            }
        }

        impl fmt::Display for Omission {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Omission::$variant => $text,)* })
            }
        }
    };
}

reasons! {
    DamagedUnit "damaged-unit" "units whose debug information is damaged",
    MissingSplitUnit "missing-split-unit" "units whose split DWARF file was not found",
    DroppedFunction "dropped-function" "functions with no code: dropped by the linker, or empty",
    FoldedFunction "folded-function" "functions whose code another function describes",
    UnplacedGlobal "unplaced-global" "globals with no address: dropped, optimised out or in emulated TLS",
    ConflictingConstant "conflicting-constant" "constants whose name has another value in another unit",
    ShadowedGlobal "shadowed-global" "globals whose name means something else in another unit, and could be shown in its place",
    ComputedLocation "computed-location" "locations that compute the value",
    EntryValue "entry-value" "locations that need an overwritten register's value at entry",
    StaleLocation "stale-location" "variables over code where a call or a write may have changed their register",
    ImplicitPointer "implicit-pointer" "locations of pointers to values that have no address",
    UnknownFrame "unknown-frame" "locations in a frame that has no call-frame information",
    UnknownRegister "unknown-register" "locations in a register that the debugger cannot show the value from",
    PartialValue "partial-value" "locations in pieces that the debugger would show wrongly",
    IndirectLocation "indirect-location" "locations behind a pointer that cannot be shown as a reference",
    ConstantLocation "constant-location" "constant values that the debugger cannot show",
    UnsupportedType "unsupported-type" "variables and members of a type that the format cannot express",
    UnknownAttribute "unknown-attribute" "types, members and variables with an attribute that dbgforge does not understand",
    ComputedMember "computed-member" "members whose place is computed at run time",
    VirtualBase "virtual-base" "virtual bases that are found in a way that the format lacks",
    AmbiguousDeclaration "ambiguous-declaration" "declared types that several definitions could complete",
    LongName "long-name" "ends of names that are longer than a record",
    LargeLine "large-line" "line numbers too large for the format",
    LocalTypedef "local-typedef" "typedefs inside functions, and those of a class that is only declared or has their name twice",
    InexpressibleType "inexpressible-type" "typedefs, pointers and signatures that name a type which the format cannot express",
    ParameterMark "parameter-mark" "parameters written as locals",
    OverlappingScope "overlapping-scope" "parts of blocks and inlined calls whose code another one has too",
    HiddenVariable "hidden-variable" "variables of inlined calls where an inner one has their name",
    SiteWithoutLine "site-without-line" "inlined calls that have no line at all",
    UnknownRecord "unknown-record" "records of a kind that dbgforge does not read",
    FrameRule "frame-rule" "frame rules of a form that cannot be carried over",
    AddressSpace "address-space" "locations in an address space that the target lacks, or in a second one for a variable of PTX",
    OldPtx "old-ptx" "inlined calls in line directives, which need PTX 7.2",
    UnwindEntry "unwind-entry" "unwind entries that cannot be proved, or that the target or the object cannot take",
}

pub(crate) fn ledger_key(item: Item, name: &str) -> Fingerprint {
    Fingerprint::of(name.as_bytes()).with(item as u64)
}

/// Of a type that the output lacks wherever it is used.
pub(crate) fn ledger_key_of_type(id: TypeId) -> Fingerprint {
    Fingerprint::ZERO.with(id.index() as u64)
}

/// A count for each reason.
#[derive(Clone, Debug)]
struct Counts([u64; Omission::ALL.len()]);

impl Default for Counts {
    fn default() -> Self {
        Self([0; Omission::ALL.len()])
    }
}

/// Counts of what a job wrote and left out.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) units: u64,
    pub(crate) functions: u64,
    pub(crate) inline_sites: u64,
    pub(crate) types: u64,
    pub(crate) variables: u64,
    pub(crate) publics: u64,
    pub(crate) location_bytes_read: u64,
    pub(crate) location_bytes_written: u64,
    omitted: Counts,
    unknown_attributes: BTreeMap<String, u64>,
    warnings: Vec<String>,
    /// The files that were read, none of which an output may replace.
    pub(crate) inputs: Vec<PathBuf>,
    pub(crate) embedded_sources: Vec<String>,
    pub(crate) withheld_sources: Vec<String>,
    /// The phases of the job, each with its end.
    #[cfg(feature = "jobs")]
    pub(crate) laps: Vec<(&'static str, Moment)>,
    /// What a reader noticed on the way, for `check`.
    pub(crate) findings: Vec<Finding>,
    /// For a job that is to be verified: each omission's subject, by name, and the code that it is missing from.
    pub(crate) ledger: Option<Vec<(Fingerprint, Range)>>,
}

impl Report {
    /// Compilation units.
    pub fn units(&self) -> u64 {
        self.units
    }

    /// Functions; a split function counts once.
    pub fn functions(&self) -> u64 {
        self.functions
    }

    /// Inlined calls.
    pub fn inline_sites(&self) -> u64 {
        self.inline_sites
    }

    /// Distinct classes, structures, unions and enums that have a definition.
    pub fn types(&self) -> u64 {
        self.types
    }

    /// Globals, statics, constants, parameters and locals.
    pub fn variables(&self) -> u64 {
        self.variables
    }

    /// Names from the symbol table and the exports.
    pub fn publics(&self) -> u64 {
        self.publics
    }

    /// The bytes of code over which the input locates a local variable, summed over variables.
    pub fn location_bytes_read(&self) -> u64 {
        self.location_bytes_read
    }

    /// The same sum for the output.
    pub fn location_bytes_written(&self) -> u64 {
        self.location_bytes_written
    }

    /// What was left out: each reason that applied, with its count.
    pub fn omissions(&self) -> impl Iterator<Item = (Omission, u64)> + '_ {
        Omission::ALL.iter().copied().zip(self.omitted.0).filter(|&(_, count)| count > 0)
    }

    /// The DWARF attributes behind [`Omission::UnknownAttribute`], each with its count.
    pub fn unknown_attributes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.unknown_attributes.iter().map(|(name, &count)| (name.as_str(), count))
    }

    /// Faults in the input that did not stop the job. They may quote the input's text.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The files on the disk of which a page of `view` holds lines.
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
        self.omitted.0[reason as usize] += count;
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

    /// Counts what a unit holds.
    pub(crate) fn count(&mut self, unit: &Unit) {
        self.units += 1;
        self.functions += unit.functions.len() as u64;
        self.variables += unit.globals.len() as u64;
        for function in &unit.functions {
            self.inline_sites += function.calls().count() as u64;
            self.variables += function.scopes.iter().map(|scope| scope.variables.len() as u64).sum::<u64>();
        }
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

    #[cfg(feature = "jobs")]
    pub(crate) fn end_phase(&mut self, name: &'static str) {
        self.laps.push((name, Moment::now()));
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
        self.units += other.units;
        self.functions += other.functions;
        self.inline_sites += other.inline_sites;
        self.types += other.types;
        self.variables += other.variables;
        self.publics += other.publics;
        self.location_bytes_read += other.location_bytes_read;
        self.location_bytes_written += other.location_bytes_written;
        for (total, count) in self.omitted.0.iter_mut().zip(other.omitted.0) {
            *total += count;
        }
        for (attribute, count) in other.unknown_attributes {
            *self.unknown_attributes.entry(attribute).or_default() += count;
        }
        self.warnings.extend(other.warnings);
        self.inputs.extend(other.inputs);
        self.embedded_sources.extend(other.embedded_sources);
        self.withheld_sources.extend(other.withheld_sources);
        self.findings.extend(other.findings);
        #[cfg(feature = "jobs")]
        self.laps.extend(other.laps);
        if let Some(entries) = other.ledger {
            self.ledger.get_or_insert_default().extend(entries);
        }
    }
}
