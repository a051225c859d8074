//! The rules of `check`, and what it finds.

use std::fmt;

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// A reader will refuse the file, or show something wrong.
    Error,
    /// Something is missing, or sound compilers do the same.
    Warning,
}

macro_rules! rules {
    ($($severity:ident $variant:ident $name:literal $effect:literal,)*) => {
        /// A rule of [`check`](crate::check).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $effect] $variant,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Rule] = &[$(Rule::$variant,)*];

            /// A stable name for scripts.
            pub fn name(self) -> &'static str {
                match self { $(Rule::$variant => $name,)* }
            }

            /// How bad it is to break the rule.
            pub fn severity(self) -> Severity {
                match self { $(Rule::$variant => Severity::$severity,)* }
            }

            /// What a debugger does when the rule is broken.
            pub fn effect(self) -> &'static str {
                match self { $(Rule::$variant => $effect,)* }
            }
        }
    };
}

rules! {
    Error Damaged "damaged" "A debugger stops reading here, or refuses the file.",
    Error MemberOverlap "member-overlap" "A debugger shows one member's bytes as the other's.",
    Error MemberOutsideType "member-outside-type" "A debugger shows what lies behind the value as this member.",
    Error NarrowRegister "narrow-register" "A debugger shows only a part of the value, or makes the rest up.",
    Error ImageIdentity "image-identity" "A debugger takes the PDB for another build's, and does not load it.",
    Error DebugDirectory "debug-directory" "A debugger finds no PDB for an image opened with `-z` or for the running program.",
    Error FreePageMap "free-page-map" "Visual Studio refuses the file.",
    Error SharedPage "shared-page" "A debugger reads one stream's bytes as another's.",
    Error IdStreamFeature "id-stream-feature" "A debugger ignores the ids, so inlined calls have no names.",
    Error NamedStreamHash "named-stream-hash" "A debugger does not find the stream.",
    Error NameTable "name-table" "A debugger does not find the file by its name, and sets no breakpoint in it.",
    Error TypeHash "type-hash" "A debugger does not find the type by its name, and shows no members for it.",
    Error TypeOffsets "type-offsets" "A debugger reads another record in the place of the one that it seeks.",
    Error RecordSize "record-size" "Microsoft's readers take the record for damaged.",
    Error TypeOrder "type-order" "A linker or debugger takes the type for damaged.",
    Error TypeIndex "type-index" "A debugger shows no value, or refuses the module.",
    Error EnumBase "enum-base" "A debugger cannot show a value of the enum.",
    Error SymbolHash "symbol-hash" "A debugger does not find the symbol by its name.",
    Error HashOrder "hash-order" "A debugger stops at the first greater name, and does not find the symbols behind it.",
    Error ProcedureReference "procedure-reference" "dbghelp does not find the function by its name, or finds another.",
    Error PublicOrder "public-order" "A debugger gives addresses the wrong names.",
    Error ContributionOrder "contribution-order" "DIA finds no lines for an address.",
    Error SectionMap "section-map" "A debugger cannot turn the PDB's sections into addresses.",
    Error SectionHeaders "section-headers" "llvm-symbolizer crashes, and other readers find no addresses.",
    Error LinkerVersion "linker-version" "WinDbg hides all local variables.",
    Error ScopeLinks "scope-links" "A debugger gives a scope the wrong variables, or none.",
    Error ProcedureKind "procedure-kind" "A debugger or linker takes the function's type from the wrong table.",
    Error EmptySubsection "empty-subsection" "link.exe refuses the object.",
    Error RangeLength "range-length" "A debugger takes the variable's range for damaged.",
    Error FrameBase "frame-base" "A debugger does not know which register the variable's offset counts from.",
    Error FileChecksums "file-checksums" "A debugger shows the wrong source file, or none.",
    Error InlineeLine "inlinee-line" "A debugger shows wrong lines in the inlined call, or none.",
    Error FrameDataOrder "frame-data-order" "A debugger misses frame data, and shows a wrong stack.",
    Error PtxLabelSum "ptx-label-sum" "ptxas refuses a difference of code labels, and makes zero of a label plus an offset.",
    Error PtxVersion "ptx-version" "ptxas refuses the file.",
    Error PtxUnitLength "ptx-unit-length" "ptxas 13 refuses the file.",
    Error PtxForm "ptx-form" "ptxas refuses the file.",
    Error PtxListBase "ptx-list-base" "cuda-gdb seeks the variable at other addresses, and shows none or a wrong value.",
    Error PtxInlinedAt "ptx-inlined-at" "ptxas refuses the file.",
    Error PtxFileName "ptx-file-name" "ptxas refuses the file, or the debugger seeks the source under another name.",
    Error PtxSymbol "ptx-symbol" "ptxas refuses the file.",
    Warning PtxConstant "ptx-constant" "A debugger takes the constant for an address.",
    Warning PtxNoSections "ptx-no-sections" "Some versions of ptxas refuse the file.",
    Warning MissingUnit "missing-unit" "A debugger shows no variables or types of the unit.",
    Warning RangeOutsideScope "range-outside-scope" "Debuggers differ on which scope the code is in.",
    Warning FileName "file-name" "A debugger cannot open the source file.",
    Warning NoLines "no-lines" "A debugger shows no source for the code, and steps over it.",
    Warning NoUnwindEntry "no-unwind-entry" "A debugger or profiler shows a wrong stack above the function.",
    Warning PieceOutsideValue "piece-outside-value" "A debugger ignores the rest, or refuses the location.",
    Warning NoFrameRule "no-frame-rule" "A debugger must guess where the frame is, and a PDB gets no location.",
    Warning HalfRegister "half-register" "A debugger shows the value wrongly unless its high half is zero.",
    Warning ImagePadding "image-padding" "Windows 11's dbghelp refuses the image without a message.",
    Warning PdbName "pdb-name" "WinDbg seeks no PDB for the image.",
    Warning SourcePath "source-path" "Visual Studio does not find the file, or WinDbg sets no breakpoint in it.",
    Warning VirtualBase "virtual-base" "A debugger seeks the base as Microsoft's ABI has it, and shows garbage.",
    Warning ParameterSize "parameter-size" "WinDbg reads the parameter as a pointer to it.",
    Warning HiddenBlock "hidden-block" "Visual Studio shows only the variables of the first block.",
}

/// A place where a rule is broken. Its texts may quote the input.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(crate) rule: Rule,
    pub(crate) place: String,
    pub(crate) cause: String,
}

impl Finding {
    /// The rule that is broken.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// The type, function, record or stream.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// What is wrong there.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Error { "error" } else { "warning" })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}] {}: {}", self.rule.severity(), self.rule.name(), self.place, self.cause)
    }
}
