//! DWARF has no signature beside a function's parameters, and optimised CodeView lists only some of those, in any order.

use crate::model::*;
use crate::{Item, Omission, Report};

/// Bounds the matching. No real function has as many.
const MAX_PARAMETERS: usize = 256;

/// CodeView has a record of its own for each qualified pointer.
fn is_same_type(mut first: TypeId, mut second: TypeId, types: &TypeTable) -> bool {
    for _ in 0..MAX_PARAMETERS {
        match (types.bare(first), types.bare(second)) {
            (Type::Pointer(kind, a), Type::Pointer(other, b)) if kind == other => (first, second) = (*a, *b),
            _ => break,
        }
    }
    types.bare_id(first) == types.bare_id(second)
}

fn is_reference_to(ty: TypeId, target: TypeId, types: &TypeTable) -> bool {
    matches!(types.bare(ty), &Type::Pointer(PointerKind::Reference, to) if is_same_type(to, target, types))
}

fn fits(variable: &Variable, (ty, is_this): (TypeId, bool), types: &TypeTable) -> bool {
    if is_this || variable.name == "this" {
        return is_this && variable.name == "this";
    }
    is_same_type(variable.ty, ty, types) || is_reference_to(variable.ty, ty, types)
}

/// Gives each function and inlined call the parameters of its signature, in their order. One that has no record is
/// unnamed, and a record that the signature lacks becomes a local.
pub fn match_signatures(unit: &mut Unit, types: &TypeTable, report: &mut Report) {
    for function in &mut unit.functions {
        for (index, scope) in function.scopes.iter_mut().enumerate() {
            let subprogram = match scope.kind {
                ScopeKind::Inlined { callee, .. } => callee,
                _ if index == 0 => function.subprogram,
                _ => continue,
            };
            if let Some(signature) = types.signature(unit.subprograms[subprogram.index()].signature)
                && signature.parameters.len() <= MAX_PARAMETERS
                && (index == 0 || scope.variables.iter().any(|variable| variable.is_parameter))
            {
                match_signature(&mut scope.variables, signature, types, report);
            }
        }
    }
}

fn match_signature(variables: &mut Vec<Variable>, signature: &Signature, types: &TypeTable, report: &mut Report) {
    let (mut named, locals): (Vec<_>, Vec<_>) = variables.drain(..).partition(|variable| variable.is_parameter);
    if named.iter().any(|variable| variable.name.is_empty()) {
        // Readers pass over a parameter without a name.
        report.note(Item::Variable, "", Range::ALL);
    }
    let expected =
        signature.this.iter().map(|&ty| (ty, true)).chain(signature.parameters.iter().map(|&ty| (ty, false)));
    let mut rest = expected.clone();
    let is_in_order = named.iter().all(|variable| rest.any(|parameter| fits(variable, parameter, types)));
    for (ty, is_this) in expected {
        let mut candidates = named.iter().take(if is_in_order { 1 } else { MAX_PARAMETERS });
        let found = candidates.position(|variable| fits(variable, (ty, is_this), types));
        let name = Text::from(if is_this { "this" } else { "" });
        variables.push(match found.map(|index| named.remove(index)) {
            Some(variable) if is_reference_to(variable.ty, ty, types) => behind_reference(variable, ty, report),
            Some(variable) => variable,
            None => Variable { name, ty, is_parameter: true, locations: Vec::new() },
        });
    }
    for variable in named {
        report.omit_from(Omission::ParameterMark, Item::Variable, &variable.name, Range::ALL);
        variables.push(Variable { is_parameter: false, ..variable });
    }
    variables.extend(locals);
}

/// CodeView gives a value that is passed behind a pointer the type of a reference.
fn behind_reference(mut variable: Variable, ty: TypeId, report: &mut Report) -> Variable {
    variable.locations.retain_mut(|(range, location)| match location.behind_pointer(0) {
        Some(behind) => {
            *location = behind;
            true
        }
        None => {
            report.omit_from(Omission::IndirectLocation, Item::Location, &variable.name, *range);
            false
        }
    });
    Variable { ty, ..variable }
}
