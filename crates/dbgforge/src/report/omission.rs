//! Why something of the input is not in the output.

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
    DroppedFunction "dropped-function" "functions with no code: dropped by the linker, or empty",
    FoldedFunction "folded-function" "functions whose code another function describes",
    UnplacedGlobal "unplaced-global" "globals with no address: dropped, optimised out or in emulated TLS",
    ConflictingConstant "conflicting-constant" "constants whose name has another value in another unit",
    ShadowedGlobal "shadowed-global" "globals whose name means something else in another unit, and could be shown in its place",
    ComputedLocation "computed-location" "locations that compute the value",
    EntryValue "entry-value" "locations that need an overwritten register's value at entry",
    StaleLocation "stale-location" "variables over code where a call or a write may have changed their register",
    UncertainLocation "uncertain-location" "locations that hold the variable only on some paths, or that the code does not fill",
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
    DeclaredClass "declared-class" "members of classes that are only declared (name their library with --types-from, or build with -femit-class-debug-always or -fstandalone-debug)",
    LinkTimeClasses "link-time-classes" "units whose classes lost their bases and template arguments in GCC's -flto (build without it to see their members)",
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
    HeapBase "heap-base" "compressed references whose base is in a register, which WinDbg cannot follow",
    UnwindEntry "unwind-entry" "unwind entries that cannot be proved, or that the target or the object cannot take",
}

/// A count for each reason.
#[derive(Clone, Debug)]
pub struct Omissions([u64; Omission::ALL.len()]);

impl Default for Omissions {
    fn default() -> Self {
        Self([0; Omission::ALL.len()])
    }
}

impl Omissions {
    #[inline]
    pub fn add(&mut self, reason: Omission, count: u64) {
        self.0[reason as usize] += count;
    }

    /// The reasons that applied.
    pub fn iter(&self) -> impl Iterator<Item = (Omission, u64)> + '_ {
        Omission::ALL.iter().copied().zip(self.0).filter(|&(_, count)| count > 0)
    }
}
