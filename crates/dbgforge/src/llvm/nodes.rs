//! The unit, and the scopes, places and variables that instructions refer to.

use hashbrown::HashMap;

use super::Declarations;
use super::text::{Lines, Quoted, Reference};
use super::types::Types;
use crate::model::*;

/// A node whose number is handed out before its text is made. It refers to earlier ones by their indexes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Unit,
    /// The number tells a function's own node from the one that all its inlined copies share.
    Subprogram(SubprogramId, Option<u32>),
    Block {
        parent: u32,
        at: SourceLine,
        number: u32,
    },
    /// With a number, it is the site of an inlined call, which equals no other.
    Place {
        scope: u32,
        at: SourceLine,
        inlined_at: Option<u32>,
        number: Option<u32>,
    },
    Variable {
        scope: u32,
        name: Text,
        ty: TypeId,
        at: SourceLine,
        parameter: u16,
    },
    Global {
        name: Text,
        linkage_name: Text,
        ty: TypeId,
        at: SourceLine,
        is_external: bool,
    },
}

pub struct Flags {
    pub first_node: u32,
    /// As LLVM spells it.
    pub emission: &'static str,
    pub has_types: bool,
    pub is_optimized: bool,
    /// `None` for CodeView.
    pub dwarf_version: Option<u32>,
}

struct Writer<'a> {
    nodes: &'a [&'a Node],
    unit: &'a Unit,
    declarations: &'a Declarations<'a>,
    flags: &'a Flags,
    types: Types<'a>,
    files: HashMap<Option<FileId>, Reference>,
    /// By a subprogram's node, its variables.
    retained: HashMap<u32, Vec<Reference>>,
}

pub fn write(nodes: &[&Node], declarations: &Declarations, flags: &Flags) -> String {
    let lines = Lines::starting_at(flags.first_node.wrapping_add(nodes.len() as u32));
    let types = Types::new(declarations, lines);
    let mut writer = Writer {
        nodes,
        unit: declarations.unit,
        declarations,
        flags,
        types,
        files: HashMap::new(),
        retained: HashMap::new(),
    };
    let mut owners = Vec::with_capacity(nodes.len());
    for (index, node) in (0..).zip(nodes) {
        owners.push(match **node {
            Node::Block { parent: scope, .. } | Node::Variable { scope, .. } => owners[scope as usize],
            _ => index,
        });
        if matches!(node, Node::Variable { .. }) {
            let variable = writer.refer(index);
            writer.retained.entry(owners[index as usize]).or_default().push(variable);
        }
    }
    for (index, node) in (0..).zip(nodes) {
        let reference = writer.refer(index);
        let text = writer.describe(index, node);
        writer.types.lines.define(reference, text);
    }
    let unit = writer.refer(0);
    let mut lines = writer.types.finish();
    let format = flags.dwarf_version.map_or(r#"!{i32 2, !"CodeView", i32 1}"#.to_owned(), |version| {
        format!(r#"!{{i32 2, !"Dwarf Version", i32 {version}}}"#)
    });
    let [format, version] =
        [format, r#"!{i32 2, !"Debug Info Version", i32 3}"#.to_owned()].map(|flag| lines.add(flag));
    format!("!llvm.dbg.cu = !{{{unit}}}\n!llvm.module.flags = !{{{format}, {version}}}\n{}", lines.text)
}

impl Writer<'_> {
    fn refer(&self, index: u32) -> Reference {
        Reference(Some(self.flags.first_node.wrapping_add(index)))
    }

    fn file_node(&mut self, path: &str, file: Option<&File>) -> Reference {
        let directory = &self.unit.directory;
        let inside = if directory.is_empty() {
            None
        } else {
            path.strip_prefix(&**directory).and_then(|rest| rest.strip_prefix(path::is_separator))
        };
        let mut text = format!(
            "!DIFile(filename: {}, directory: {}",
            Quoted(inside.unwrap_or(path)),
            Quoted(if inside.is_some() { directory } else { "" })
        );
        // DWARF has checksums for all files or for none.
        if let Some(md5) = file.and_then(|file| file.md5)
            && (self.flags.dwarf_version.is_none() || self.unit.files.iter().all(|file| file.md5.is_some()))
        {
            text += &format!(", checksumkind: CSK_MD5, checksum: \"{:032x}\"", u128::from_be_bytes(md5));
        }
        if let Some(source) = file.and_then(|file| file.text.as_deref())
            && self.flags.dwarf_version >= Some(5)
        {
            text += &format!(", source: {}", Quoted(source));
        }
        self.types.lines.add(text + ")")
    }

    /// Without an id, it is the unit's own.
    fn file(&mut self, id: Option<FileId>) -> Reference {
        let unit = self.unit;
        let index = id.map(FileId::index);
        let file = index
            .and_then(|index| unit.files.get(index))
            .or_else(|| unit.files.iter().find(|file| file.path == unit.name));
        if let Some(&known) = self.files.get(&id) {
            return known;
        }
        let node = self.file_node(file.map_or(&unit.name, |file| &file.path), file);
        self.files.insert(id, node);
        node
    }

    fn file_of(&self, scope: u32) -> Option<FileId> {
        match *self.nodes[scope as usize] {
            Node::Subprogram(id, _) => self.unit.subprograms[id.index()].declared_at.map(|at| at.file),
            Node::Block { at, .. } => Some(at.file),
            _ => None,
        }
    }

    fn describe(&mut self, index: u32, node: &Node) -> String {
        match *node {
            Node::Unit => self.compile_unit(),
            Node::Subprogram(id, _) => self.subprogram(index, &{ self.unit }.subprograms[id.index()]),
            Node::Block { parent, at, .. } => {
                let scope = self.refer(parent);
                let file = self.file(Some(at.file));
                format!(
                    "distinct !DILexicalBlock(scope: {scope}, file: {file}, line: {}, column: {})",
                    at.line, at.column
                )
            }
            Node::Place { scope, at, inlined_at, number } => {
                // A place has the file of its scope.
                let mut inner = self.refer(scope);
                if at.line != 0 && self.file_of(scope) != Some(at.file) {
                    let file = self.file(Some(at.file));
                    inner = self
                        .types
                        .lines
                        .add(format!("!DILexicalBlockFile(scope: {inner}, file: {file}, discriminator: 0)"));
                }
                let site = inlined_at.map_or_else(String::new, |site| format!(", inlinedAt: {}", self.refer(site)));
                format!(
                    "{}!DILocation(line: {}, column: {}, scope: {inner}{site})",
                    if number.is_some() { "distinct " } else { "" },
                    at.line,
                    at.column
                )
            }
            Node::Variable { scope, ref name, ty, at, parameter } => {
                // WinDbg takes an x64 parameter of any other size for a pointer to its value.
                let is_misread = self.flags.dwarf_version.is_none()
                    && self.declarations.architecture == crate::target::Architecture::X64
                    && !matches!(self.declarations.sizes[ty.index()], Some(1 | 2 | 4 | 8));
                let parameter = if is_misread { 0 } else { parameter };
                let flags =
                    if name == "this" && parameter == 1 { "DIFlagArtificial | DIFlagObjectPointer" } else { "0" };
                let name = Quoted(name);
                let scope = self.refer(scope);
                let file = self.file(Some(at.file));
                let ty = self.types.refer(ty);
                format!(
                    "!DILocalVariable(name: {name}, arg: {parameter}, scope: {scope}, file: {file}, line: {}, type: {ty}, flags: {flags})",
                    at.line
                )
            }
            Node::Global { ref name, ref linkage_name, ty, at, is_external } => {
                let name = QualifiedName::parse(name, self.unit.language);
                let scope = Reference(self.types.scope_of(&name).0.or(self.refer(0).0));
                let name = Quoted(name.leaf());
                let linkage_name = Quoted(linkage_name);
                let file = self.file(Some(at.file));
                let ty = self.types.refer(ty);
                let variable = self.types.lines.add(format!(
                    "distinct !DIGlobalVariable(name: {name}, linkageName: {linkage_name}, scope: {scope}, file: {file}, line: {}, type: {ty}, isLocal: {}, isDefinition: true)",
                    at.line, !is_external
                ));
                format!("!DIGlobalVariableExpression(var: {variable}, expr: !DIExpression())")
            }
        }
    }

    fn compile_unit(&mut self) -> String {
        let Self { unit, flags, .. } = *self;
        let has_scopes = || {
            unit.subprograms
                .iter()
                .map(|it| &it.name)
                .chain(self.declarations.types.iter().filter_map(Type::name))
                .any(|name| !name.scope().is_empty())
        };
        let language = crate::dwarf::language_code(unit.language, has_scopes);
        // Only then does gdb trust the line table to say where a prologue ends.
        let producer = if unit.producer.starts_with("clang ") {
            unit.producer.to_string()
        } else {
            format!("clang ({})", unit.producer)
        };
        let globals: Vec<_> = (0..)
            .zip(self.nodes)
            .filter(|(_, node)| matches!(node, Node::Global { .. }))
            .map(|(index, _)| self.refer(index))
            .collect();
        let globals = if globals.is_empty() { Reference(None) } else { self.types.lines.list(globals) };
        format!(
            "distinct !DICompileUnit(language: {language}, file: {}, producer: {}, isOptimized: {}, runtimeVersion: 0, emissionKind: {}, globals: {globals})",
            self.file(None),
            Quoted(&producer),
            flags.is_optimized,
            flags.emission
        )
    }

    fn subprogram(&mut self, index: u32, subprogram: &Subprogram) -> String {
        let Subprogram { name, linkage_name, signature, declared_at, is_external } = subprogram;
        let file = self.file(declared_at.map(|at| at.file));
        let line = declared_at.map_or(0, |at| at.line);
        let (ty, scope, name) = match self.declarations.types[signature.index()] {
            Type::Function(_) if self.flags.has_types => {
                (self.types.refer(*signature), self.types.scope_of(name), name.leaf())
            }
            _ => (self.types.lines.add("!DISubroutineType(types: !{})".to_owned()), Reference(None), name.full()),
        };
        let variables = self.types.lines.list(self.retained.remove(&index).unwrap_or_default());
        let [local, optimized] =
            [(!is_external, " | DISPFlagLocalToUnit"), (self.flags.is_optimized, " | DISPFlagOptimized")]
                .map(|(is_set, flag)| if is_set { flag } else { "" });
        format!(
            "distinct !DISubprogram(name: {}, linkageName: {}, scope: {}, file: {file}, line: {line}, type: {ty}, scopeLine: {line}, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition{local}{optimized}, unit: {}, retainedNodes: {variables})",
            Quoted(name),
            Quoted(linkage_name),
            Reference(scope.0.or(file.0)),
            self.refer(0)
        )
    }
}
