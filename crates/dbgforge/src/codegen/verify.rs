//! What a model must satisfy before it is written, whether it was built or read:
//!
//! - Members lie inside their type, and do not overlap in a structure.
//! - A value fits the register that holds it, its pieces lie inside it, and a constant fits its type.
//! - No two functions have the same code, and each one's prologue ends inside it.
//! - No name holds a zero byte, which would end it in every format.

use super::Model;
use crate::model::*;
use crate::rules::{check_types, too_narrow};
use crate::{Report, Result};

/// `faults` are those that are known already.
pub fn verified(model: Model, mut faults: Vec<String>) -> Result<Model> {
    let mut report = Report::default();
    check_types(&model.types, &mut report);
    faults.extend(report.findings.iter().map(|finding| format!("{}: {}", finding.place(), finding.cause())));
    let mut code = Vec::new();
    for (_, function, name) in model.functions() {
        for variable in function.variables() {
            let cause = variable.locations.iter().find_map(|(_, location)| misfit(&model, variable, location));
            faults.extend(cause.map(|cause| format!("function {name}: variable {}: it {cause}", variable.name)));
        }
        let ends_inside = function.ranges().iter().any(|part| (part.start..=part.end).contains(&function.prologue_end));
        faults.extend((!ends_inside).then(|| format!("function {name}: its prologue ends outside it")));
        code.extend(function.ranges().iter().map(|part| (part, name)));
    }
    faults.extend(overlaps(code));
    for Global { name, ty, location, .. } in model.units.iter().flat_map(|unit| &unit.globals) {
        faults.extend(
            wide_constant(&model.types, *ty, location).map(|cause| format!("global {}: it {cause}", name.full())),
        );
    }
    let mut check = |text: &str| {
        faults.extend(text.as_bytes().contains(&0).then(|| format!("the name {text:?} holds a zero byte")))
    };
    model.units.iter().for_each(|unit| texts_of_unit(unit).for_each(&mut check));
    model.types.declared().for_each(|(_, ty)| texts_of_type(ty, &mut check));
    model.anchors.iter().for_each(|anchor| check(&anchor.name));
    match faults.first() {
        Some(first) => Err(model.fault(first).with_details(faults)),
        None => Ok(model),
    }
}

/// A fault for each part of a function that starts inside another.
pub fn overlaps(mut code: Vec<(Range, &str)>) -> Vec<String> {
    code.sort_by_key(|part| part.0);
    let shared = code.windows(2).filter(|pair| pair[0].0.end > pair[1].0.start);
    shared.map(|pair| format!("function {}: it starts inside the code of function {}", pair[1].1, pair[0].1)).collect()
}

fn wide_constant(types: &TypeTable, ty: TypeId, location: &Location) -> Option<String> {
    let (Location::Constant(constant @ Constant::Bits(bits)), size @ 1..8) = (location, types.size(ty)?) else {
        return None;
    };
    let fits = |is_signed| constant.integer(size, is_signed).is_some_and(|kept| kept as u64 == *bits);
    (!fits(true) && !fits(false)).then(|| format!("has {size} bytes, which its constant {} does not fit", *bits as i64))
}

fn misfit(Model { layout, types, .. }: &Model, variable: &Variable, location: &Location) -> Option<String> {
    let size = types.size(variable.ty)?;
    match location {
        Location::Constant(Constant::Bytes(bytes)) if (bytes.len() as u64) < size => {
            Some(format!("has {size} bytes, and its constant {}", bytes.len()))
        }
        Location::Constant(_) => wide_constant(types, variable.ty, location),
        Location::Pieces(pieces) if pieces.last().is_some_and(|last| u64::from(last.offset + last.size) > size) => {
            Some(format!("has a piece that ends past its size, {size}"))
        }
        _ => too_narrow(layout.architecture, types, variable, location)
            .map(|cause| cause.trim_end_matches(',').to_owned()),
    }
}

fn texts_of_unit(unit: &Unit) -> impl Iterator<Item = &str> {
    let variables = unit.functions.iter().flat_map(Function::variables).map(|variable| &*variable.name);
    ([&*unit.name, &unit.directory, &unit.producer].into_iter())
        .chain(unit.files.iter().map(|file| &*file.path))
        .chain(unit.subprograms.iter().flat_map(|subprogram| [subprogram.name.full(), &subprogram.linkage_name]))
        .chain(unit.globals.iter().map(|global| global.name.full()))
        .chain(variables)
}

fn texts_of_type(ty: &Type, each: &mut impl FnMut(&str)) {
    ty.name().into_iter().for_each(|name| each(name.full()));
    match ty {
        Type::Primitive(primitive) => each(&primitive.name),
        Type::Enum(definition) => definition.enumerators.iter().for_each(|(name, _)| each(name)),
        Type::Aggregate(aggregate) => (aggregate.all_fields().map(|field| &field.name))
            .chain(aggregate.statics.iter().map(|member| &member.name))
            .chain(aggregate.methods.iter().map(|method| &method.name))
            .for_each(|name| each(name)),
        _ => {}
    }
}
