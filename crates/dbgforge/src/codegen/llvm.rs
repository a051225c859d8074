//! Debug metadata for front ends that write LLVM IR as text.
//!
//! A [`Builder`] holds the unit, files, types and subprograms. A [`Writer`] hands out what each function and
//! instruction needs as it is written, and at the end the text that defines it all.
//!
//! ```
//! use dbgforge::codegen::{llvm::*, *};
//!
//! let mut builder = Builder::new(Architecture::X64, Platform::SystemV, Mode::Full);
//! builder.unit("twice.toy", "/src", "toy 1.0", Language::C);
//! let file = builder.file("twice.toy", None);
//! let at = |line| SourceLine { file, line, column: 0 };
//! let int = builder.primitive("int", Encoding::Signed, 4);
//! let signature = builder.signature(int, &[int]);
//! let twice = builder.subprogram("twice", signature, at(1));
//!
//! let mut writer = Writer::new(&Options::default());
//! let (body, attachment) = writer.begin_function(twice);
//! let mut ir = format!("define i32 @twice(i32 %n){attachment} {{\n");
//! let n = writer.parameter(body, "n", int, at(1), 1);
//! ir += &writer.value(n, "i32 %n");
//! writer.set_location(body, at(2));
//! ir += &format!("%sum = add i32 %n, %n{0}\nret i32 %sum{0}\n}}\n", writer.attachment());
//! ir += &writer.text(&builder)?;
//! assert!(ir.contains("!DILocalVariable(name: \"n\", arg: 1"));
//! # Ok::<(), dbgforge::Error>(())
//! ```

use std::path::Path;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

use super::{Builder, DebugFormat};
use crate::llvm::{self, Declarations, Flags, Node};
use crate::model::{FileId, MAX_SCOPE_DEPTH, SourceLine, SubprogramId, Type, TypeId, id};
use crate::{Error, ErrorKind, Result};

/// How much LLVM is to emit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emission {
    /// Lines, types and variables.
    #[default]
    Full,
    /// Lines and inlined calls.
    LineTables,
    /// Only `.file` and `.loc` directives, as for PTX.
    Directives,
    /// Nothing: every text is empty.
    Off,
}

/// How to write metadata.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How much.
    pub emission: Emission,
    /// What LLVM is to make of it. By default DWARF 5.
    pub format: DebugFormat,
    /// Writes markers as `#dbg_declare` records, which need LLVM 19, and not as calls. No module may have both.
    pub uses_records: bool,
    /// Tells the debugger that the code is optimised.
    pub is_optimized: bool,
    /// The first number that the nodes take. The module's own must lie below it.
    pub first_node: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            emission: Emission::Full,
            format: DebugFormat::Dwarf5,
            uses_records: false,
            is_optimized: false,
            first_node: 0,
        }
    }
}

id!(
    /// A function's body, a block or an inlined call. It is good until the next function begins.
    Scope
);
id!(
    /// A parameter or local. It is good until the next function begins.
    Variable
);

#[derive(Clone, Copy, Debug)]
struct OpenScope {
    node: u32,
    inlined_at: Option<u32>,
    depth: usize,
}

/// Hands out the metadata of one module.
///
/// No call fails. What LLVM would refuse or silently drop gives no text, and [`text`](Self::text) reports it.
#[derive(Debug)]
pub struct Writer {
    options: Options,
    nodes: IndexSet<Node, DefaultHashBuilder>,
    /// Those of the current function, and how many came before them.
    scopes: (Vec<OpenScope>, usize),
    /// Likewise each variable's node, and that of the place where it is declared.
    variables: (Vec<(u32, u32)>, usize),
    parameters: HashMap<(u32, u16), u32>,
    location: Option<(Scope, SourceLine)>,
    suspensions: usize,
    /// Whether a declaration and a value have been marked.
    markers: [bool; 2],
    faults: Vec<String>,
}

const NO_LINE: SourceLine = SourceLine { file: FileId::new(0), line: 0, column: 0 };
const MARKERS: [&str; 2] = ["declare", "value"];

impl Writer {
    /// For one module.
    pub fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            nodes: IndexSet::from_iter([Node::Unit]),
            scopes: Default::default(),
            variables: Default::default(),
            parameters: HashMap::new(),
            location: None,
            suspensions: 0,
            markers: [false; 2],
            faults: Vec::new(),
        }
    }

    /// Ends the function before. Returns this one's body, and the text that goes in front of its `{`.
    pub fn begin_function(&mut self, subprogram: SubprogramId) -> (Scope, String) {
        self.scopes.1 += self.scopes.0.drain(..).len();
        self.variables.1 += self.variables.0.drain(..).len();
        self.location = None;
        self.suspensions = 0;
        let node = self.add(Node::Subprogram(subprogram, Some(self.nodes.len() as u32)));
        (self.open(OpenScope { node, inlined_at: None, depth: 0 }), self.attach(" ", node))
    }

    /// A block inside another scope.
    pub fn block(&mut self, parent: Scope, at: SourceLine) -> Scope {
        let Some(outer) = self.scope(parent, "a block") else { return parent };
        let node = self.add(Node::Block { parent: outer.node, at: kept(at), number: self.nodes.len() as u32 });
        self.open(OpenScope { node, depth: outer.depth + 1, ..outer })
    }

    /// The body of a subprogram that the front end has inlined at `call`.
    pub fn inlined(&mut self, parent: Scope, callee: SubprogramId, call: SourceLine) -> Scope {
        let Some(outer) = self.scope(parent, "an inlined call") else { return parent };
        let site = self.add(Node::Place {
            scope: outer.node,
            at: kept(call),
            inlined_at: outer.inlined_at,
            number: Some(self.nodes.len() as u32),
        });
        let node = self.add(Node::Subprogram(callee, None));
        self.open(OpenScope { node, inlined_at: Some(site), depth: outer.depth + 1 })
    }

    /// The instructions that follow are of this line. Line 0 is none.
    pub fn set_location(&mut self, scope: Scope, at: SourceLine) {
        self.location = self.scope(scope, "a location").map(|_| (scope, kept(at)));
    }

    /// Until as many calls of [`resume`](Self::resume), instructions have no location. It is for generated code, such as reference counting.
    pub fn suspend(&mut self) {
        self.suspensions += 1;
    }

    /// Undoes a [`suspend`](Self::suspend).
    pub fn resume(&mut self) {
        self.suspensions = self.suspensions.saturating_sub(1);
    }

    /// The text that ends an instruction: `, !dbg !12`, or nothing.
    pub fn attachment(&mut self) -> String {
        if self.suspensions != 0 {
            return String::new();
        }
        self.location.map_or_else(String::new, |(scope, at)| self.attach_place(scope, at))
    }

    /// The same for a call. LLVM wants a location there, so one that has none gets line 0.
    pub fn call_attachment(&mut self) -> String {
        let (scope, at) = self.location.unwrap_or((Scope::new(self.scopes.1), NO_LINE));
        self.attach_place(scope, if self.suspensions == 0 { at } else { NO_LINE })
    }

    /// The parameter with this number, from 1, of a function's body or an inlined call.
    pub fn parameter(&mut self, scope: Scope, name: &str, ty: TypeId, at: SourceLine, number: u16) -> Variable {
        if number == 0 {
            self.faults.push(format!("parameter {name}: parameters count from 1"));
        }
        self.variable(scope, name, ty, at, number)
    }

    /// A variable of a scope. Without a marker, debuggers show it as optimised out.
    pub fn local(&mut self, scope: Scope, name: &str, ty: TypeId, at: SourceLine) -> Variable {
        self.variable(scope, name, ty, at, 0)
    }

    /// A line of IR that says that a variable lives at an address, such as `ptr %slot`.
    pub fn declare(&mut self, variable: Variable, address: &str) -> String {
        self.mark(0, variable, address, "")
    }

    /// The same, where the operations of a `DIExpression`, such as `DW_OP_deref`, lead from the operand to the address.
    pub fn declare_computed(&mut self, variable: Variable, operand: &str, operations: &str) -> String {
        self.mark(0, variable, operand, operations)
    }

    /// A line of IR that says that a variable has a value from here on, such as `i32 %sum`.
    pub fn value(&mut self, variable: Variable, value: &str) -> String {
        self.mark(1, variable, value, "")
    }

    /// A variable outside every function. Returns the text that ends its definition. `linkage_name` may be empty.
    pub fn global(&mut self, name: &str, linkage_name: &str, ty: TypeId, at: SourceLine, is_external: bool) -> String {
        if self.options.emission != Emission::Full {
            return String::new();
        }
        let node = self.add(Node::Global { name: name.into(), linkage_name: linkage_name.into(), ty, at, is_external });
        self.attach(", ", node)
    }

    /// What ends the module: the markers' declarations, the unit, the module's flags and all nodes so far.
    /// The ids are those of `builder`. The error's [details](Error::details) list every fault.
    pub fn text(&self, builder: &Builder) -> Result<String> {
        let Options { emission, format, is_optimized, first_node, uses_records } = self.options;
        let kind = match emission {
            Emission::Full => "FullDebug",
            Emission::LineTables => "LineTablesOnly",
            Emission::Directives => "DebugDirectivesOnly",
            Emission::Off => return Ok(String::new()),
        };
        let refuse = |faults: Vec<String>| {
            Error::new(ErrorKind::Malformed, Path::new("the metadata"), format_args!("is not valid: {}", faults[0]))
                .with_details(faults)
        };
        let declarations = builder.declarations().map_err(|faults| refuse(faults.to_vec()))?;
        let mut faults = self.faults.clone();
        faults.extend(self.nodes.iter().filter_map(|node| misfit(node, &declarations)));
        faults.extend(declarations.unit.name.is_empty().then(|| "the unit has no name".to_owned()));
        faults.extend((first_node > i32::MAX as u32).then(|| "the first node's number is past 2^31".to_owned()));
        if !faults.is_empty() {
            return Err(refuse(faults));
        }
        let dwarf_version =
            [(DebugFormat::Dwarf4, 4), (DebugFormat::Dwarf5, 5)].into_iter().find(|it| it.0 == format).map(|it| it.1);
        let flags =
            Flags { first_node, emission: kind, has_types: emission == Emission::Full, is_optimized, dwarf_version };
        let called = MARKERS.into_iter().zip(self.markers).filter(|&(_, is_used)| is_used && !uses_records);
        let intrinsics =
            called.map(|(name, _)| format!("declare void @llvm.dbg.{name}(metadata, metadata, metadata)\n"));
        Ok(intrinsics.chain([llvm::write(&Vec::from_iter(&self.nodes), &declarations, &flags)]).collect())
    }

    fn add(&mut self, node: Node) -> u32 {
        if self.options.emission == Emission::Off { 0 } else { self.nodes.insert_full(node).0 as u32 }
    }

    fn number(&self, node: u32) -> u32 {
        self.options.first_node.wrapping_add(node)
    }

    fn attach(&self, separator: &str, node: u32) -> String {
        if self.options.emission == Emission::Off {
            String::new()
        } else {
            format!("{separator}!dbg !{}", self.number(node))
        }
    }

    fn attach_place(&mut self, scope: Scope, at: SourceLine) -> String {
        let Some(OpenScope { node, inlined_at, .. }) = self.scope(scope, "an instruction") else {
            return String::new();
        };
        let node = self.add(Node::Place { scope: node, at, inlined_at, number: None });
        self.attach(", ", node)
    }

    fn open(&mut self, scope: OpenScope) -> Scope {
        if scope.depth == MAX_SCOPE_DEPTH + 1 {
            self.faults.push(format!("scopes nest more than {MAX_SCOPE_DEPTH} deep"));
        }
        self.scopes.0.push(scope);
        Scope::new(self.scopes.1 + self.scopes.0.len() - 1)
    }

    fn scope(&mut self, scope: Scope, what: &str) -> Option<OpenScope> {
        let found = scope.index().checked_sub(self.scopes.1).and_then(|index| self.scopes.0.get(index)).copied();
        self.faults.extend(found.is_none().then(|| format!("{what} is in no scope of the current function")));
        found
    }

    fn variable(&mut self, scope: Scope, name: &str, ty: TypeId, at: SourceLine, parameter: u16) -> Variable {
        let id = Variable::new(self.variables.1 + self.variables.0.len());
        let scope =
            (self.options.emission == Emission::Full).then(|| self.scope(scope, &format!("variable {name}"))).flatten();
        let Some(OpenScope { node: scope, inlined_at, .. }) = scope else { return id };
        let node =
            self.add(Node::Variable { scope, name: name.into(), ty, at: SourceLine { column: 0, ..at }, parameter });
        if parameter > 0
            && (matches!(self.nodes[scope as usize], Node::Block { .. })
                || *self.parameters.entry((scope, parameter)).or_insert(node) != node)
        {
            self.faults.push(format!("parameter {name}: it is in a block, or another has the number {parameter}"));
        }
        let place = self.add(Node::Place { scope, at: kept(at), inlined_at, number: None });
        self.variables.0.push((node, place));
        id
    }

    /// A marker has its variable's place, since LLVM wants both in one function and one inlined call.
    fn mark(&mut self, kind: usize, variable: Variable, operand: &str, operations: &str) -> String {
        if self.options.emission != Emission::Full {
            return String::new();
        }
        let Some(&(node, place)) =
            variable.index().checked_sub(self.variables.1).and_then(|index| self.variables.0.get(index))
        else {
            self.faults.push(format!("the marker of {operand} names no variable of the current function"));
            return String::new();
        };
        self.markers[kind] = true;
        let name = MARKERS[kind];
        let node = self.number(node);
        let place = self.number(place);
        match self.options.uses_records {
            true => format!("#dbg_{name}({operand}, !{node}, !DIExpression({operations}), !{place})\n"),
            false => format!(
                "call void @llvm.dbg.{name}(metadata {operand}, metadata !{node}, metadata !DIExpression({operations})), !dbg !{place}\n"
            ),
        }
    }
}

/// What LLVM keeps of a place. It has 16 bits for the column.
fn kept(at: SourceLine) -> SourceLine {
    if at.line == 0 { NO_LINE } else { SourceLine { column: u16::try_from(at.column).unwrap_or(0).into(), ..at } }
}

fn misfit(node: &Node, Declarations { unit, types, .. }: &Declarations) -> Option<String> {
    let lacks_file = |at: &SourceLine| {
        (at.line != 0 && at.file.index() >= unit.files.len())
            .then(|| format!("there is no file {}, for line {}", at.file.index(), at.line))
    };
    match node {
        Node::Unit => None,
        Node::Subprogram(id, _) => {
            (id.index() >= unit.subprograms.len()).then(|| format!("there is no subprogram {}", id.index()))
        }
        Node::Block { at, .. } | Node::Place { at, .. } => lacks_file(at),
        Node::Variable { name, ty, at, .. } | Node::Global { name, ty, at, .. } => {
            let is_sound = !name.is_empty()
                && types.get(ty.index()).is_some_and(|ty| !matches!(ty, Type::Void | Type::Function(_)));
            lacks_file(at).or_else(|| {
                (!is_sound).then(|| {
                    format!("variable {name}: it has no name, or its type is void, a signature or not the builder's")
                })
            })
        }
    }
}
