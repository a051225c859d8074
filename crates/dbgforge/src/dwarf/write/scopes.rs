//! Turns the scopes in qualified names back into namespaces and classes.

use gimli::constants::*;
use hashbrown::HashMap;
use indexmap::IndexMap;

use super::entries::{Entries, Label};
use super::placed::PlacedTypes;
use crate::model::*;

/// A method or static member that a definition refers to.
pub struct Member {
    pub label: Label,
    pub ty: TypeId,
    pub linkage_name: Text,
}

/// By name and, for a method, signature.
pub type Members = IndexMap<(Text, Option<TypeId>), Member, hashbrown::DefaultHashBuilder>;

pub struct Scopes<'a> {
    /// That of a namespace in the current unit.
    pub tag: DwTag,
    pub types_have_scopes: bool,
    classes: HashMap<&'a str, TypeId>,
    /// The named types inside each class, or outside all.
    pub inner: HashMap<Option<TypeId>, Vec<TypeId>>,
    pub members: HashMap<TypeId, Members>,
    /// The namespaces that are open: their whole name, and each one's own.
    current: String,
    open: Vec<Text>,
}

impl<'a> Scopes<'a> {
    pub fn new(types: &'a TypeTable) -> Self {
        let mut classes = HashMap::new();
        let mut listed_in = HashMap::new();
        for (id, ty) in types.declared() {
            let Type::Aggregate(aggregate) = ty else { continue };
            let Aggregate { name: Some(name), size, nested, .. } = &**aggregate else { continue };
            let known = classes.entry(name.full()).or_insert(id);
            if size.is_some() && types.size(*known).is_none() {
                *known = id;
            }
            let is_inside = |inner: &&TypeId| types[**inner].name().is_some_and(|inner| inner.scope() == name.full());
            listed_in.extend(nested.iter().filter(is_inside).map(|&inner| (inner, id)));
        }
        let mut inner = HashMap::<_, Vec<_>>::new();
        let mut types_have_scopes = false;
        // The values of an unnamed enum have names.
        for (id, ty) in types.declared().filter(|(_, ty)| ty.name().is_some() || matches!(ty, Type::Enum(_))) {
            let scope = ty.name().map(QualifiedName::scope).filter(|scope| !scope.is_empty());
            types_have_scopes |= scope.is_some();
            inner
                .entry(scope.and_then(|scope| listed_in.get(&id).or(classes.get(scope)).copied()))
                .or_default()
                .push(id);
        }
        Self { types_have_scopes, classes, inner, ..Self::without_types() }
    }

    pub fn without_types() -> Self {
        Self {
            tag: DW_TAG_namespace,
            types_have_scopes: false,
            classes: HashMap::new(),
            inner: HashMap::new(),
            members: HashMap::new(),
            current: String::new(),
            open: Vec::new(),
        }
    }

    /// Whether a scope lies in a class. A namespace of a template's name sends gdb into an endless recursion.
    pub fn is_in_class(&self, scope: &str, placed: Option<&PlacedTypes>) -> bool {
        let is_class = |name: &str| self.classes.contains_key(name) || placed.is_some_and(|it| it.is_class(name));
        let mut prefixes = scope.match_indices("::").map(|(end, _)| &scope[..end]).chain([scope]);
        !scope.is_empty() && (scope.contains('<') || prefixes.any(is_class))
    }

    /// Goes to the namespace of this name, opening it anew if need be.
    pub fn enter(&mut self, scope: &str, out: &mut Entries) {
        if self.current == scope {
            return;
        }
        scope.clone_into(&mut self.current);
        let shared = scope_names(scope).zip(&self.open).take_while(|(name, open)| *open == name).count();
        self.open.drain(shared..).for_each(|_| out.close());
        for name in scope_names(scope).skip(shared) {
            out.start(self.tag).text(DW_AT_name, if name == ANONYMOUS_NAMESPACE { "" } else { name }).open();
            self.open.push(name.into());
        }
    }

    /// As [`Self::define`], where the classes are already written. A member that its class does not list gets its
    /// whole name, since a namespace of the class's name would hide the class.
    pub fn define_after(
        &mut self,
        tag: DwTag,
        name: &QualifiedName,
        ty: TypeId,
        placed: &PlacedTypes,
        out: &mut Entries,
    ) -> bool {
        let is_member = self.is_in_class(name.scope(), Some(placed));
        self.enter(if is_member { "" } else { name.scope() }, out);
        let declaration =
            if is_member { placed.declaration(name, (tag == DW_TAG_subprogram).then_some(ty)) } else { None };
        match declaration {
            Some(label) => out.start(tag).reference(DW_AT_specification, label),
            None => out.start(tag).text(DW_AT_name, if is_member { name.full() } else { name.leaf() }),
        };
        declaration.is_some()
    }

    /// Starts the definition of a function or global. Returns whether it is named by a declaration in its class.
    pub fn define(
        &mut self,
        tag: DwTag,
        name: &QualifiedName,
        (ty, linkage_name): (TypeId, &str),
        types: &TypeTable,
        out: &mut Entries,
    ) -> bool {
        let scope = name.scope();
        let by_signature = || {
            types
                .class_of(types.signature(ty)?)
                .filter(|&class| types[class].name().is_some_and(|it| it.full() == scope))
        };
        let class = (!scope.is_empty()).then(|| by_signature().or_else(|| self.classes.get(scope).copied())).flatten();
        self.enter(if class.is_some() { "" } else { scope }, out);
        let Some(class) = class else {
            out.start(tag).text(DW_AT_name, name.leaf());
            return false;
        };
        let key = (name.leaf().into(), (tag == DW_TAG_subprogram).then_some(ty));
        let member = self.members.entry(class).or_default().entry(key);
        let label = member
            .or_insert_with(|| Member { label: out.new_label(true), ty, linkage_name: linkage_name.into() })
            .label;
        out.start(tag).reference(DW_AT_specification, label);
        true
    }
}
