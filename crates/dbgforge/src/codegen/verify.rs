//! What a model must satisfy before it is written, whether it was built or read:
//!
//! - Members lie inside their type, and do not overlap in a structure.
//! - A value fits the register that holds it, its pieces lie inside it, and a constant fits its type.
//! - No two functions have the same code, and each one's prologue ends inside it.
//! - A compressed reference leads to a class, and a length field counts an array that ends its object.
//! - Pieces of machine code do not overlap, and each relocation lies in one.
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
        let lacks_steps = function.handler.is_some() && function.steps.is_none();
        faults.extend(lacks_steps.then(|| format!("function {name}: it has a handler, and no steps")));
        code.extend(function.ranges().iter().map(|part| (part, name)));
    }
    faults.extend(overlaps(code));
    for (id, ty) in model.types.declared() {
        faults.extend(heap_fault(id, ty, &model).map(|cause| format!("type {}: {cause}", model.types.notation(id))));
    }
    faults.extend(code_faults(&model));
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

fn heap_fault(id: TypeId, ty: &Type, Model { types, layout, .. }: &Model) -> Option<&'static str> {
    let is_counted = |ty| types.aggregate(ty).is_some_and(|class| class.length_field.is_some());
    match ty {
        Type::Compressed(reference) if types.aggregate(reference.target).is_none() => {
            Some("it refers to no structure or class")
        }
        Type::Compressed(reference) => {
            let is_unfit = matches!(reference.base, HeapBase::Register(base) if !layout.architecture.is_general(base));
            is_unfit.then_some("the register of its base holds no address")
        }
        Type::Aggregate(class) if class.length_field.is_some() && types.counted_array(id).is_none() => {
            Some("its length field is missing or no whole integer, or its last field is no array without a length")
        }
        Type::Aggregate(class) => {
            let mut members = class.bases.iter().map(|base| base.ty).chain(class.all_fields().map(|field| field.ty));
            members.any(is_counted).then_some("one of its members has a length field, and so no fixed size")
        }
        _ => None,
    }
}

fn code_faults(model: &Model) -> Vec<String> {
    let spell = |position| {
        model.symbol_of(position).map_or_else(|_| String::new(), |(name, offset)| format!("{name}+{offset}"))
    };
    let pieces: Vec<_> = model.code.ranges().collect();
    let shared = pieces.windows(2).filter(|pair| pair[0].end > pair[1].start);
    let mut faults: Vec<_> =
        shared.map(|pair| format!("the code at {} is given twice", spell(pair[1].start))).collect();
    for relocation in &model.code.relocations {
        let field = Range::new(relocation.at, relocation.at.plus(relocation.kind.size() as u64));
        if overlapping(&pieces, field, |piece| *piece).first().is_none_or(|piece| piece.intersect(field) != Some(field))
        {
            faults.push(format!("the relocation at {} lies outside the machine code", spell(field.start)));
        }
    }
    faults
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
            .chain(aggregate.template_parameters.iter().map(|parameter| &parameter.name))
            .chain(aggregate.methods.iter().map(|method| &method.name))
            .for_each(|name| each(name)),
        _ => {}
    }
}
