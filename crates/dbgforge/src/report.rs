//! What a job wrote, and what it left out and why.

use std::fmt;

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
    DroppedFunction "dropped-function" "functions that the linker dropped",
    FoldedFunction "folded-function" "functions whose code another function describes",
    UnplacedGlobal "unplaced-global" "globals with no address: dropped, optimised out or in emulated TLS",
    ConflictingConstant "conflicting-constant" "constants whose name has another value in another unit",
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
    ComputedMember "computed-member" "members whose place is computed at run time",
    VirtualBase "virtual-base" "virtual bases, which the format finds only in Microsoft's ABI",
    AmbiguousDeclaration "ambiguous-declaration" "declared types that several definitions could complete",
    LongName "long-name" "ends of names that are longer than a record",
    LargeLine "large-line" "line numbers too large for the format",
    FrameRule "frame-rule" "frame rules that the format cannot express",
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
    omitted: [u64; Omission::ALL.len()],
    warnings: Vec<String>,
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
        Omission::ALL.iter().copied().zip(self.omitted).filter(|&(_, count)| count > 0)
    }

    /// Faults in the input that did not stop the job. They may quote the input's text.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    pub(crate) fn omit(&mut self, reason: Omission) {
        self.omit_many(reason, 1);
    }

    pub(crate) fn omit_many(&mut self, reason: Omission, count: u64) {
        self.omitted[reason as usize] += count;
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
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
        for (total, count) in self.omitted.iter_mut().zip(other.omitted) {
            *total += count;
        }
        self.warnings.extend(other.warnings);
    }
}
