//! Keeps a name from finding something else, where its own variable cannot be shown.
//!
//! WinDbg skips local constants, and looks a global up among those of all units, data before constants.

use hashbrown::HashSet;

use super::Context;
use super::module::ModuleWriter;
use crate::model::{Function, Location, Scope, ScopeId, ScopeKind, Text, Type, TypeId, TypeTable, Unit, Variable};

/// Whether a global, a member of `this` or an outer variable has the name `only`, or that of any variable of the scope.
pub fn hides_another(writer: &ModuleWriter, function: &Function, scope: ScopeId, only: Option<&Variable>) -> bool {
    /// Keeps the work linear. Past it, the safe answer is yes.
    const MAX_COMPARISONS: usize = 1024;
    let scope = &function.scopes[scope.index()];
    let own = only.map_or(&scope.variables[..], std::slice::from_ref);
    let outer = |scope: &&Scope| (scope.kind == ScopeKind::Block).then(|| &function.scopes[scope.parent.index()]);
    let frame = std::iter::successors(Some(scope), outer);
    let this = frame.clone().last().and_then(|body| body.variables.first()).filter(|first| first.name == "this");
    let around = frame.skip(1).flat_map(|scope| &scope.variables);
    let mut pairs = around.flat_map(|other| own.iter().map(move |variable| (other, variable))).enumerate();
    let is_taken = |Variable { name, .. }: &Variable| {
        writer.global_names.contains(name.as_str())
            || writer.context.global_names.contains(name)
            || this.is_some_and(|this| may_have_member(writer.context.types, this.ty, name))
    };
    own.len() > MAX_COMPARISONS
        || own.iter().any(is_taken)
        || pairs.any(|(count, (other, variable))| other.name == variable.name || count == MAX_COMPARISONS)
}

fn may_have_member(types: &TypeTable, this: TypeId, name: &str) -> bool {
    const MAX_CLASSES: usize = 64;
    let Type::Pointer(_, class) = *types.bare(this) else { return false };
    let mut pending = vec![class];
    for _ in 0..MAX_CLASSES {
        let Some(id) = pending.pop() else { return false };
        let Some(class) = types.aggregate(id) else { continue };
        if class.fields.iter().any(|field| field.name == name) || class.statics.iter().any(|it| it.name == name) {
            return true;
        }
        let anonymous = class.fields.iter().filter(|field| field.name.is_empty()).map(|field| field.ty);
        pending.extend(class.bases.iter().map(|base| base.ty).chain(anonymous));
    }
    true
}

/// A global that a debugger does not find before the data of other units.
pub struct WeakGlobal {
    /// As the PDB spells it.
    pub name: Text,
    /// Otherwise it has no symbol at all.
    pub is_constant: bool,
    pub is_external: bool,
}

pub fn weak_globals(unit: &Unit, context: &Context) -> Vec<WeakGlobal> {
    let weak = |name, is_constant, is_external| WeakGlobal {
        name: context.spelling.global(name).into(),
        is_constant,
        is_external,
    };
    let mut all = Vec::new();
    for global in &unit.globals {
        let is_constant = matches!(global.location, Location::Constant(_));
        if is_constant || context.indexes.reference(global.ty).is_none() {
            all.push(weak(&global.name, is_constant, global.is_external));
        }
    }
    if !unit.unplaced_globals.is_empty() {
        // Link-time optimisation describes a global twice, once without a location.
        let placed: HashSet<_> = unit.globals.iter().map(|global| global.name.full()).collect();
        let unplaced = unit.unplaced_globals.iter().filter(|global| !placed.contains(global.name.full()));
        all.extend(unplaced.map(|global| weak(&global.name, false, global.is_external)));
    }
    all
}

/// How many names a unit hides in each of its frames. Past it, the globals of those names leave the PDB's index.
pub const MAX_SHADOWED: usize = 8;

/// Lists each of `names` as unavailable in every frame of a function that has no such variable.
pub fn shadow_globals(function: &mut Function, names: &[Text]) {
    for frame in function.scopes.iter_mut().filter(|scope| scope.kind != ScopeKind::Block) {
        for name in names {
            if frame.variables.iter().all(|variable| variable.name != name) {
                let name = name.clone();
                frame.variables.push(Variable { name, ty: TypeId::VOID, is_parameter: false, locations: Vec::new() });
            }
        }
    }
}
