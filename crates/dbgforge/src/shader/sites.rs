//! What the source has, in tables of ours. LLVM is given only their indexes, so it has no scope or type to lose.
//!
//! In the IR, an instruction's line is the number of its site, from 1, and a variable's name is its index.

use indexmap::IndexSet;

use crate::codegen::{Builder, SourceLine, SubprogramId, TypeId};

/// An index into the scopes. The entry point's body is the first, and each comes after its parent.
pub type ScopeIndex = usize;

pub struct Scope {
    pub parent: ScopeIndex,
    /// For a call, the callee and the call's line.
    pub inlined: Option<(SubprogramId, SourceLine)>,
    /// Indexes into the variables.
    pub variables: Vec<usize>,
}

pub struct Variable {
    pub name: String,
    pub ty: TypeId,
    pub size: u32,
    /// From 1, or 0 for a local.
    pub parameter: u16,
}

pub struct Description {
    /// It has the unit, files, types and subprograms.
    pub builder: Builder,
    pub entry: SubprogramId,
    /// The first is the entry point's heading.
    pub sites: IndexSet<(ScopeIndex, SourceLine)>,
    pub scopes: Vec<Scope>,
    pub variables: Vec<Variable>,
}

impl Description {
    pub fn add_scope(&mut self, parent: ScopeIndex, inlined: Option<(SubprogramId, SourceLine)>) -> ScopeIndex {
        self.scopes.push(Scope { parent, inlined, variables: Vec::new() });
        self.scopes.len() - 1
    }

    pub fn add_variable(&mut self, scope: ScopeIndex, variable: Variable) -> usize {
        self.scopes[scope].variables.push(self.variables.len());
        self.variables.push(variable);
        self.variables.len() - 1
    }

    /// What ends an instruction of that site.
    pub fn attachment(&mut self, scope: ScopeIndex, at: SourceLine) -> String {
        format!(", !dbg {}", location(self.sites.insert_full((scope, at)).0 + 1, 0, FUNCTION))
    }

    /// `kind` is `declare` for an address, and else `value`.
    pub fn marker(&self, kind: &str, variable: usize, operand: &str) -> String {
        marker(kind, operand, &variable.to_string(), self.variables[variable].size, FUNCTION)
    }

    /// A scope and those around it.
    pub fn outward(&self, scope: ScopeIndex) -> impl Iterator<Item = ScopeIndex> {
        std::iter::successors(Some(scope), |&inner| (inner > 0).then(|| self.scopes[inner].parent))
    }
}

/// The function's node, until `opt` gives it another number.
const FUNCTION: &str = "!0";

pub fn location(line: usize, column: usize, function: &str) -> String {
    format!("!DILocation(line: {line}, column: {column}, scope: {function})")
}

pub fn marker(kind: &str, operand: &str, name: &str, size: u32, function: &str) -> String {
    let ty = format!("!DIBasicType(name: \"bytes\", size: {}, encoding: DW_ATE_unsigned)", 8 * u64::from(size));
    let variable = format!("!DILocalVariable(name: \"{name}\", scope: {function}, type: {ty})");
    format!("    #dbg_{kind}({operand}, {variable}, !DIExpression(), {})\n", location(1, 0, function))
}

pub fn module(globals: &str, heading: &str, body: &str) -> String {
    const METADATA: &str = r#"!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!3}
!0 = distinct !DISubprogram(name: "shader", file: !2, line: 1, scopeLine: 1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !1)
!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, isOptimized: true, emissionKind: FullDebug)
!2 = !DIFile(filename: "sites", directory: "")
!3 = !{i32 2, !"Debug Info Version", i32 3}
"#;
    format!("{globals}\n{heading} !dbg {FUNCTION} {{\n{body}}}\n\n{METADATA}")
}
