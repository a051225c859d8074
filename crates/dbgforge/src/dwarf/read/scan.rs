//! The one pass over all of a unit's entries: it outlines the unit and fingerprints its types.

use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::{Damage, Result};
use super::entry::{Entry, EntryRef, Value, Walk, is_transparent};
use super::headers::MAX_PADDING;
use super::outline::{NamedScope, OffsetIndex, Outline};
use super::template_names::{is_template_parameter, lacks_arguments};
use super::units::{Dwarf, Unit};
use super::{Context, graph, lines, lists, shape};
use crate::model::merge::{Identity, Node, NodeRef, Part};
use crate::model::{CallingConvention, Language, Range};
use crate::support::fingerprint::Fingerprint;

#[derive(Default)]
pub struct Scan {
    /// About bytes that follow the last entry.
    pub surplus: Option<Damage>,
    pub outline: Outline,
    pub graph: Graph,
    pub code: Code,
}

/// A part whose edges hold offsets of entries, and whose names are still missing.
#[derive(Default)]
pub struct Graph {
    pub part: Part,
    /// The nodes whose qualified name, if they have one, takes other entries.
    pub named: Vec<(u32, Naming)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Typedef,
    Definition,
    Declaration,
    /// A definition with no name of its own.
    Unnamed,
}

#[derive(Default)]
pub struct Code {
    /// Ranges, each with its function's index in [`Outline::functions`].
    pub functions: Vec<(Range, u32)>,
    pub sequences: Vec<Range>,
}

/// An entry whose children are being read.
#[derive(Clone, Copy)]
struct Open {
    tag: DwTag,
    depth: u16,
    offset: u32,
    /// The node that the children add to.
    node: Option<u32>,
    owns_node: bool,
    /// Where that node's edges start among the pending ones.
    first_edge: u32,
    scope: Option<u32>,
    owns_scope: bool,
    in_function: bool,
    /// Whether its type parameters are part of its layout.
    is_container: bool,
}

struct Scanner<'a> {
    dwarf: &'a Dwarf<'a>,
    context: Context<'a>,
    /// Whether an entry's name is all of it, with its template arguments.
    has_whole_names: bool,
    scan: Scan,
    /// The entry of each node.
    offsets: Vec<u32>,
    /// The edges of the nodes that are open, innermost last.
    pending: Vec<NodeRef>,
    /// Offsets of the unit's own targets of typedefs, and of those typedefs.
    typedefs: Vec<(u32, u32)>,
    /// For each named scope, the fingerprint of its qualified name, if that takes no other entries.
    scope_names: Vec<Option<Fingerprint>>,
}

/// The graph grows in `scratch`, which serves many units, and then gets memory of its exact size.
pub fn scan<'a>(dwarf: &'a Dwarf<'a>, unit: &'a Unit<'a>, context: Context, scratch: &mut Part) -> Result<Scan> {
    let scan = scan_once(dwarf, unit, context, true, scratch)?;
    // That names lack their template arguments shows only after they have been used.
    if scan.outline.bare_templates.is_empty() { Ok(scan) } else { scan_once(dwarf, unit, context, false, scratch) }
}

fn scan_once<'a>(
    dwarf: &'a Dwarf<'a>,
    unit: &'a Unit<'a>,
    context: Context,
    has_whole_names: bool,
    scratch: &mut Part,
) -> Result<Scan> {
    let root = unit.root_entry()?;
    let mut scanner = Scanner {
        dwarf,
        context,
        has_whole_names,
        scan: Scan::default(),
        offsets: Vec::new(),
        pending: Vec::new(),
        typedefs: Vec::new(),
        scope_names: Vec::new(),
    };
    scratch.clear();
    std::mem::swap(&mut scanner.scan.graph.part, scratch);
    let top = Open {
        tag: root.tag(),
        depth: 0,
        offset: root.offset,
        node: None,
        owns_node: false,
        first_edge: 0,
        scope: None,
        owns_scope: false,
        in_function: false,
        is_container: false,
    };
    let mut stack = Vec::new();
    let mut walk = Walk::below(&root);
    let mut parent = top;
    while let Some((entry, depth)) = walk.next()? {
        while parent.depth as usize >= depth {
            scanner.close(std::mem::replace(&mut parent, stack.pop().unwrap_or(top)), entry.offset);
        }
        // Most entries of optimised code describe what is inside a function, and nothing here needs them.
        let is_child = parent.depth as usize + 1 == depth;
        match entry.tag() {
            DW_TAG_formal_parameter | DW_TAG_unspecified_parameters => {
                if is_child && let Some(node) = parent.node {
                    scanner.parameter(&shape::declared_parameter(entry, dwarf)?, node, parent.first_edge);
                }
                continue;
            }
            DW_TAG_variable if parent.in_function && !(is_child && shape::is_aggregate(parent.tag)) => continue,
            DW_TAG_inlined_subroutine | DW_TAG_lexical_block | DW_TAG_call_site | DW_TAG_call_site_parameter => {
                continue;
            }
            DW_TAG_GNU_call_site | DW_TAG_GNU_call_site_parameter => continue,
            tag if is_template_parameter(tag) => {
                if is_child {
                    scanner.template_parameter(&entry, &parent)?;
                }
                continue;
            }
            _ => {}
        }
        let (tag, node) = if is_child { (parent.tag, parent.node) } else { (DW_TAG_lexical_block, None) };
        let open = Open { depth: depth as u16, ..scanner.visit(&entry, &Open { tag, node, ..parent })? };
        if entry.has_children() {
            stack.push(std::mem::replace(&mut parent, open));
        } else if open.owns_node {
            scanner.close(open, entry.end);
        }
    }
    let end = walk.end()?;
    let rest = unit.bytes_from(end);
    let has_surplus = rest.len() > MAX_PADDING || rest.iter().any(|&byte| byte != 0);
    scanner.scan.surplus = has_surplus.then(|| unit.damage(end, "the unit's entries end before it does"));
    stack.push(parent);
    stack.into_iter().rev().for_each(|open| scanner.close(open, unit.end()));
    *scratch = std::mem::take(&mut scanner.scan.graph.part);
    scanner.scan.graph.part = scratch.clone();
    scanner.scan.outline.bare_templates.sort_unstable();
    scanner.scan.outline.bare_templates.dedup();
    scanner.scan.outline.types = OffsetIndex::new(&scanner.offsets);
    scanner.name_by_typedefs();
    scanner.scan.outline.shrink_to_fit();
    if !unit.is_type_unit() {
        scanner.scan.code.sequences = lines::sequence_ranges(unit, context.layout)?;
    }
    Ok(scanner.scan)
}

impl Scanner<'_> {
    #[inline(always)]
    fn visit(&mut self, entry: &Entry, parent: &Open) -> Result<Open> {
        let tag = entry.tag();
        let mut open = Open {
            tag,
            offset: entry.offset,
            node: None,
            owns_node: false,
            owns_scope: false,
            is_container: false,
            ..*parent
        };
        match tag {
            DW_TAG_variable | DW_TAG_member | DW_TAG_inheritance if shape::is_aggregate(parent.tag) => {
                self.member(entry, parent, &mut open)
            }
            DW_TAG_variable | DW_TAG_constant if !parent.in_function => self.scan.outline.globals.push(entry.offset),
            DW_TAG_subprogram => self.subprogram(entry, parent, &mut open)?,
            DW_TAG_namespace | DW_TAG_module => self.open_scope(entry, self.plain_name(entry, parent), &mut open),
            DW_TAG_enumerator | DW_TAG_subrange_type
                if matches!(parent.tag, DW_TAG_enumeration_type | DW_TAG_array_type) =>
            {
                self.mix(parent.node, |hash| element_hash(entry, hash));
                let has_bound = entry.has(Attr::Count) || entry.has(Attr::UpperBound);
                if self.context.options.reads_details && has_bound && shape::length(entry).is_none() {
                    // A computed length belongs to one function's frame.
                    self.mix(parent.node, |hash| hash.with_both(entry.unit.index.into(), entry.offset.into()));
                }
                self.mix_obstacle(entry, parent.node);
            }
            _ if is_transparent(tag) => {
                open = Open { owns_node: false, owns_scope: false, ..*parent };
                if tag != DW_TAG_GNU_formal_parameter_pack {
                    self.note_member(entry, parent);
                    self.mix(parent.node, |hash| with_value(hash.with(tag.0.into()), entry, Attr::DiscrValue));
                    self.mix_obstacle(entry, parent.node);
                }
            }
            DW_TAG_structure_type
            | DW_TAG_class_type
            | DW_TAG_union_type
            | DW_TAG_interface_type
            | DW_TAG_enumeration_type => {
                self.nameable_type(entry, &mut open);
            }
            _ if shape::is_type(tag) => self.derived_type(entry, &mut open),
            _ => {}
        }
        Ok(open)
    }

    #[inline]
    fn close(&mut self, open: Open, end: u32) {
        if let (Some(node), true) = (open.node, open.owns_node) {
            let Part { nodes, edges, .. } = &mut self.scan.graph.part;
            let start = edges.len() as u32;
            self.pending[open.first_edge as usize..].iter().for_each(|&edge| edges.push(edge));
            self.pending.truncate(open.first_edge as usize);
            nodes[node as usize].edges = start..edges.len() as u32;
        }
        if let (Some(scope), true) = (open.scope, open.owns_scope) {
            self.scan.outline.scopes.list[scope as usize].end = end;
        }
    }

    /// The fingerprint of a qualified name, in the usual case that the entry and its scopes have all of it.
    #[inline]
    fn plain_name(&self, entry: &Entry, parent: &Open) -> Option<Fingerprint> {
        let scope = parent.scope.map_or(Some(Fingerprint::ZERO), |scope| self.scope_names[scope as usize])?;
        let has_source = entry.has(Attr::Origin) || entry.has(Attr::Specification) || entry.has(Attr::Signature);
        if has_source || !self.has_whole_names {
            return None;
        }
        Some(scope.with_bytes(entry.string(Attr::Name)?))
    }

    fn add_name(&mut self, node: u32, tag: DwTag, naming: Naming, name: Option<Fingerprint>) {
        match name {
            Some(name) => graph::give_name(&mut self.scan.graph.part, node, tag, naming, name),
            None => self.scan.graph.named.push((node, naming)),
        }
    }

    fn open_scope(&mut self, entry: &Entry, name: Option<Fingerprint>, open: &mut Open) {
        if entry.has_children() {
            self.scope_names.push(name);
            let scope = NamedScope { start: entry.offset, end: entry.end, parent: open.scope, last_member: 0 };
            open.scope = Some(self.scan.outline.scopes.push(scope));
            open.owns_scope = true;
        }
    }

    #[inline]
    fn open_node(&mut self, entry: &Entry, open: &mut Open, hash: Fingerprint) -> u32 {
        self.scan.graph.part.nodes.push(Node { hash, identity: Identity::Structure, edges: 0..0 });
        let node = self.offsets.len() as u32;
        self.offsets.push(entry.offset);
        open.node = Some(node);
        open.owns_node = true;
        open.first_edge = self.pending.len() as u32;
        self.mix_obstacle(entry, Some(node));
        node
    }

    /// What is not understood must not be merged with what is.
    #[inline]
    fn mix_obstacle(&mut self, entry: &Entry, node: Option<u32>) {
        if let Some(attribute) = entry.obstacle(self.dwarf) {
            self.mix(node, |hash| hash.with(attribute.0.into()));
        }
    }

    #[inline]
    fn template_parameter(&mut self, entry: &Entry, parent: &Open) -> Result<()> {
        if parent.is_container && entry.tag() == DW_TAG_template_type_parameter {
            self.add_edge(entry, Attr::Type);
        }
        if entry.unit.is_from_llvm && entry.unit.language == Language::Cpp {
            let template = self.dwarf.entry(EntryRef { unit: entry.unit.index, offset: parent.offset })?;
            if template.string(Attr::Name).is_some_and(lacks_arguments) {
                self.scan.outline.bare_templates.push(parent.offset);
            }
        }
        Ok(())
    }

    #[inline]
    fn mix(&mut self, node: Option<u32>, more: impl FnOnce(Fingerprint) -> Fingerprint) {
        if let Some(node) = node {
            let hash = &mut self.scan.graph.part.nodes[node as usize].hash;
            *hash = more(*hash);
        }
    }

    #[inline(always)]
    fn add_edge(&mut self, entry: &Entry, attribute: Attr) {
        self.pending.push(match entry.reference(attribute, self.dwarf) {
            Some(at) => NodeRef { part: at.unit, index: at.offset },
            None if entry.has(attribute) => NodeRef::UNKNOWN,
            None => NodeRef::VOID,
        });
    }

    #[inline(always)]
    fn parameter(&mut self, entry: &Entry, node: u32, first_edge: u32) {
        let kind = u64::from(entry.flag(Attr::Artificial)) << 1 | u64::from(!shape::is_parameter(entry));
        if kind != 0 {
            let place = self.pending.len() as u64 - u64::from(first_edge);
            self.mix(Some(node), |hash| hash.with_both(place, kind | u64::from(entry.tag().0) << 2));
        }
        self.add_edge(entry, Attr::Type);
    }

    /// Methods and static members are no part of a layout: units list different ones, and the merged type gets them all.
    fn open_attachment(&mut self, entry: &Entry, owner: &Open, open: &mut Open) {
        let hash = tag_hash(if entry.tag() == DW_TAG_subprogram { DW_TAG_subprogram } else { DW_TAG_member });
        self.open_node(entry, open, hash.with_bytes(entry.string(Attr::Name).unwrap_or_default()));
        self.pending.push(NodeRef { part: entry.unit.index, index: owner.offset });
        self.add_edge(entry, Attr::Type);
    }

    fn note_member(&mut self, entry: &Entry, parent: &Open) {
        if let Some(class) = parent.scope {
            self.scan.outline.scopes.list[class as usize].last_member = entry.offset;
        }
    }

    fn member(&mut self, entry: &Entry, parent: &Open, open: &mut Open) {
        if shape::is_static_member(entry) {
            self.open_attachment(entry, parent, open);
            self.mix(open.node, |hash| with_value(hash, entry, Attr::ConstValue));
        } else if parent.node.is_some() && !shape::is_function_item(entry, self.dwarf) {
            self.note_member(entry, parent);
            let name = entry.string(Attr::Name).unwrap_or_default();
            let bits = entry.number(Attr::BitSize).unwrap_or(0) << 16 | u64::from(entry.tag().0);
            self.mix(parent.node, |hash| {
                hash.with_bytes(name).with_both(shape::bit_offset(entry).unwrap_or(u64::MAX), bits)
            });
            self.mix_obstacle(entry, parent.node);
            self.add_edge(entry, Attr::Type);
        }
    }

    fn subprogram(&mut self, entry: &Entry, parent: &Open, open: &mut Open) -> Result<()> {
        open.in_function = true;
        if !entry.has(Attr::Declaration) {
            self.open_scope(entry, None, open);
        }
        if entry.has_code() {
            let function = self.scan.outline.functions.len() as u32;
            self.scan.outline.functions.push(entry.offset);
            lists::code_ranges(entry, self.context.layout, |range| self.scan.code.functions.push((range, function)))?;
        }
        if !shape::has_own_signature(entry) {
            return Ok(());
        }
        if shape::is_aggregate(parent.tag) {
            self.open_attachment(entry, parent, open);
        } else {
            self.open_node(entry, open, tag_hash(DW_TAG_subroutine_type));
            self.add_edge(entry, Attr::Type);
        }
        self.mix_convention(entry, open.node);
        Ok(())
    }

    fn mix_convention(&mut self, entry: &Entry, node: Option<u32>) {
        match shape::convention(entry, self.context.layout, self.context.symbols) {
            CallingConvention::C => {}
            // GCC does not state it of a method, and its methods must still merge with clang's.
            CallingConvention::Thiscall if entry.tag() == DW_TAG_subprogram => {}
            convention => self.mix(node, |hash| hash.with(convention as u64)),
        }
    }

    fn nameable_type(&mut self, entry: &Entry, open: &mut Open) {
        let name = self.plain_name(entry, open);
        self.open_scope(entry, name, open);
        if let Some(target) = entry.reference(Attr::Signature, self.dwarf) {
            return self.scan.outline.stand_ins.push((entry.offset, target));
        }
        // One unit's `class` may be another's `struct`.
        let kind = if entry.tag() == DW_TAG_class_type { DW_TAG_structure_type } else { entry.tag() };
        let mut hash = tag_hash(kind).with(entry.number(Attr::ByteSize).unwrap_or(u64::MAX));
        let naming = match (entry.has(Attr::Name) || entry.has(Attr::Specification), entry.flag(Attr::Declaration)) {
            (true, true) => Naming::Declaration,
            (true, false) => Naming::Definition,
            (false, _) => {
                // Two closures with the same captures are still two types.
                hash = hash.with(entry.number(Attr::DeclLine).unwrap_or(0));
                Naming::Unnamed
            }
        };
        let node = self.open_node(entry, open, hash);
        open.is_container = shape::element_parameter(entry).is_some();
        if entry.tag() == DW_TAG_enumeration_type && !entry.has(Attr::ByteSize) && naming != Naming::Declaration {
            self.add_edge(entry, Attr::Type);
        }
        self.add_name(node, entry.tag(), naming, name);
    }

    fn derived_type(&mut self, entry: &Entry, open: &mut Open) {
        let hash = tag_hash(entry.tag());
        let hash = match entry.tag() {
            DW_TAG_base_type => shape::primitive(entry, self.context.layout.architecture).map_or(hash, |primitive| {
                hash.with_bytes(primitive.name.as_bytes())
                    .with(u64::from(primitive.size) << 8 | primitive.encoding as u64)
            }),
            DW_TAG_unspecified_type => with_value(hash, entry, Attr::Name),
            DW_TAG_string_type | DW_TAG_subroutine_type => with_value(hash, entry, Attr::ByteSize),
            DW_TAG_subrange_type => {
                let sign = shape::has_negative_values(entry).map_or(2, u64::from);
                with_value(with_value(hash, entry, Attr::Name), entry, Attr::ByteSize).with(sign)
            }
            DW_TAG_array_type => {
                let marks = u64::from(entry.has(Attr::Vector)) << 1 | u64::from(shape::is_column_major(entry));
                let hash = with_value(with_value(hash, entry, Attr::DataLocation), entry, Attr::Allocated);
                with_value(hash, entry, Attr::ByteSize).with_both(marks, shape::stride(entry).unwrap_or(u64::MAX))
            }
            DW_TAG_pointer_type if entry.number(Attr::ByteSize) == Some(0) => {
                with_value(hash.with(0), entry, Attr::Name)
            }
            _ => hash,
        };
        let node = self.open_node(entry, open, hash);
        self.add_edge(entry, Attr::Type);
        match (entry.tag(), self.pending.last().copied()) {
            (DW_TAG_ptr_to_member_type, _) => self.add_edge(entry, Attr::ContainingType),
            (DW_TAG_subroutine_type, _) => self.mix_convention(entry, Some(node)),
            (DW_TAG_typedef, Some(target)) => {
                self.add_name(node, entry.tag(), Naming::Typedef, self.plain_name(entry, open));
                self.typedefs.extend((target.part == entry.unit.index).then_some((target.index, entry.offset)));
            }
            _ => {}
        }
    }

    /// `typedef struct { … } name;` gives the structure that name, as in Microsoft's compiler.
    fn name_by_typedefs(&mut self) {
        self.typedefs.sort_unstable();
        let outline = &mut self.scan.outline;
        for &(node, _) in self.scan.graph.named.iter().filter(|(_, naming)| *naming == Naming::Unnamed) {
            let offset = outline.types.get(node);
            let later = self.typedefs[self.typedefs.partition_point(|pair| pair.0 < offset)..].iter();
            // A typedef in another scope, as `remove_reference<T>::type` is for a lambda, only uses the type.
            let is_beside = |pair: &(u32, u32)| outline.enclosing(pair.1) == outline.enclosing(offset);
            let naming = later.copied().take_while(|pair| pair.0 == offset).find(is_beside);
            outline.named_by_typedef.extend(naming);
        }
    }
}

fn tag_hash(tag: DwTag) -> Fingerprint {
    Fingerprint::ZERO.with(tag.0.into())
}

fn with_value(hash: Fingerprint, entry: &Entry, attribute: Attr) -> Fingerprint {
    match entry.value(attribute) {
        None => hash,
        Some(Value::Block(bytes)) => hash.with_bytes(bytes),
        Some(value) => match value.number() {
            Some(number) => hash.with(number),
            None => hash.with_bytes(entry.unit.string(value).unwrap_or_default()),
        },
    }
}

/// Adds an enumerator, or a dimension of an array.
fn element_hash(entry: &Entry, hash: Fingerprint) -> Fingerprint {
    match entry.tag() {
        DW_TAG_enumerator => with_value(with_value(hash, entry, Attr::Name), entry, Attr::ConstValue),
        // Those of a descriptor are expressions.
        _ if entry.unit.language == Language::Fortran && entry.has(Attr::ByteStride) => {
            let attributes = [Attr::LowerBound, Attr::UpperBound, Attr::Count, Attr::ByteStride];
            attributes
                .into_iter()
                .fold(hash, |hash, attribute| with_value(hash.with(attribute as u64), entry, attribute))
        }
        _ => hash.with(shape::length(entry).unwrap_or(u64::MAX)).with(shape::stride(entry).unwrap_or(u64::MAX)),
    }
}
