//! Completes the classes that a program only declares with the definitions of another.
//!
//! GCC describes a class with virtual functions only in the unit that has its table, and clang one with constructors
//! only where those are. For a library's classes, that is in the library.

use hashbrown::HashMap;

use super::{ANONYMOUS_NAMESPACE, Aggregate, Language, QualifiedName, Qualifier, Type, TypeId, TypeTable};

/// Compilers differ in the spaces of a template's arguments.
fn key_of(name: &QualifiedName) -> String {
    name.joined().replace(' ', "")
}

/// The classes of C++ that other files can have too.
fn shared_classes(types: &TypeTable) -> impl Iterator<Item = (TypeId, &Aggregate, &QualifiedName)> {
    types
        .declared()
        .filter_map(|(id, ty)| match ty {
            Type::Aggregate(class) => Some((id, &**class, class.name.as_ref()?)),
            _ => None,
        })
        .filter(|(_, _, name)| name.language == Language::Cpp && !name.scope().contains(ANONYMOUS_NAMESPACE))
}

fn has_same_layout(a: &Aggregate, b: &Aggregate) -> bool {
    let places =
        |class: &Aggregate| Vec::from_iter(class.fields.iter().map(|field| (field.name.clone(), field.bit_offset)));
    let bases = |class: &Aggregate| Vec::from_iter(class.bases.iter().map(|base| base.offset));
    a.size == b.size && places(a) == places(b) && bases(a) == bases(b)
}

/// By name. A name is `None` if its definitions differ.
fn definitions(types: &TypeTable) -> HashMap<String, Option<(TypeId, &Aggregate)>> {
    let mut all: HashMap<_, Option<(TypeId, &Aggregate)>> = HashMap::new();
    for (id, class, name) in shared_classes(types).filter(|(_, class, _)| class.size.is_some()) {
        let known = all.entry(key_of(name)).or_insert(Some((id, class)));
        *known = known.filter(|(_, first)| has_same_layout(first, class));
    }
    all
}

impl TypeTable {
    /// The classes that lack a definition.
    pub fn declarations(&self) -> impl Iterator<Item = (TypeId, &QualifiedName)> {
        let is_declaration = |(_, ty): &(TypeId, &Type)| matches!(ty, Type::Aggregate(class) if class.size.is_none());
        let named = self.declared().filter(is_declaration).filter_map(|(id, ty)| Some((id, ty.name()?)));
        named.filter(|(_, name)| name.language == Language::Cpp && !name.scope().contains(ANONYMOUS_NAMESPACE))
    }

    /// Takes the definitions of the classes for which `is_same` holds, and the types of their members. Ids stay.
    pub fn with_definitions_of(self, library: &TypeTable, is_same: impl Fn(&QualifiedName) -> bool) -> TypeTable {
        let theirs = definitions(library);
        let definition = |name: &QualifiedName| Some(theirs.get(&key_of(name))?.as_ref()?.0);
        let wanted =
            self.declarations().filter_map(|(id, name)| Some((definition(name).filter(|_| is_same(name))?, id)));
        // Each of the library's types with the id that it gets.
        let mut pending: Vec<_> = wanted.collect();
        if pending.is_empty() {
            return self;
        }
        let own = definitions(&self);
        let completed: HashMap<_, _> =
            pending.iter().filter_map(|&(_, id)| Some((key_of(self[id].name()?), id))).collect();
        let mut ids: HashMap<TypeId, TypeId> = [TypeId::VOID, TypeId::UNKNOWN].map(|id| (id, id)).into();
        let mut next = self.len();
        let mut copies = Vec::new();
        while let Some((original, id)) = pending.pop() {
            let mut copy = library[original].clone();
            match &mut copy {
                Type::Aggregate(class) => (class.methods, class.statics, class.nested) = Default::default(),
                // The name would stand twice.
                Type::Typedef(typedef) => copy = Type::Qualified(Qualifier::Other, typedef.target),
                _ => {}
            }
            let element = library.aggregate(original).and_then(|class| class.element);
            for used in copy.references().into_iter().chain(element) {
                ids.entry(used).or_insert_with(|| {
                    let known = match &library[used] {
                        Type::Aggregate(class) => class.name.as_ref().map(key_of).and_then(|key| {
                            let same = own
                                .get(&key)
                                .copied()
                                .flatten()
                                .filter(|own| class.size.is_none() || has_same_layout(own.1, class));
                            same.map(|own| own.0).or(completed.get(&key).copied())
                        }),
                        _ => None,
                    };
                    known.unwrap_or_else(|| {
                        pending.push((used, TypeId::new(next)));
                        next += 1;
                        TypeId::new(next - 1)
                    })
                });
            }
            copy.map_references(|used| ids.get(&used).copied().unwrap_or(TypeId::UNKNOWN));
            copies.push((id, copy));
        }
        drop(own);
        let pointer_size = self.pointer_size();
        let mut types = self.into_types();
        types.resize(next, Type::Unknown);
        for (id, copy) in copies {
            match (&mut types[id.index()], copy) {
                (Type::Aggregate(declared), Type::Aggregate(defined)) => {
                    let Aggregate { name, methods, statics, nested, .. } = std::mem::take(&mut **declared);
                    **declared = Aggregate { name, methods, statics, nested, ..*defined };
                }
                (slot, copy) => *slot = copy,
            }
        }
        TypeTable::new(types, pointer_size)
    }
}
