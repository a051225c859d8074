//! How a function is called.

use super::Result;
use super::values::Symbols;
use crate::abi::{Arrival, Caller, Convention};
use crate::json::schema;
use crate::model::{Function, TypeId, TypeTable};
use crate::target::Register;

/// Adds the arguments' places to a function that has all else.
pub fn complete(
    function: &mut Function,
    given: &schema::Function,
    signature: TypeId,
    symbols: &Symbols,
    types: &TypeTable,
) -> Result<()> {
    function.has_own_convention = given.own_convention;
    let Some(convention) = &given.convention else { return Ok(()) };
    let result_pointer = given.variables.iter().position(|variable| variable.result_pointer);
    let arrival =
        Arrival { convention: &self::convention(convention, symbols)?, length: given.arguments_stay, result_pointer };
    Caller::place(function, signature, &arrival, types, symbols.layout)
}

fn convention(given: &schema::Convention, symbols: &Symbols) -> Result<Convention> {
    let architecture = symbols.layout.architecture;
    let named = |name: &str| {
        Convention::named(name, architecture).ok_or_else(|| {
            let known: Vec<_> = Convention::NAMES
                .iter()
                .copied()
                .filter(|name| Convention::named(name, architecture).is_some())
                .collect();
            format!("{architecture} has no convention \"{name}\", but {}", known.join(", "))
        })
    };
    let (own, like) = match given {
        schema::Convention::Named(name) => return named(name),
        schema::Convention::Own(own) => (own, named(&own.like)?),
    };
    let one = |name: &Option<String>| name.as_ref().map(|name| symbols.register(name)).transpose();
    let many = |names: &Option<Vec<String>>, usual: Vec<Register>| {
        names.as_ref().map_or(Ok(usual), |names| names.iter().map(|name| symbols.register(name)).collect())
    };
    Ok(Convention {
        integers: many(&own.integers, like.integers)?,
        floats: many(&own.floats, like.floats)?,
        shares_positions: own.shares_positions.unwrap_or(like.shares_positions),
        this: one(&own.this)?.or(like.this),
        result_pointer: one(&own.result_pointer)?.or(like.result_pointer),
        microsoft_methods: own.microsoft_methods.unwrap_or(like.microsoft_methods),
        aggregates: own.aggregates.map_or(like.aggregates, Into::into),
        results: own.results.map_or(like.results, Into::into),
        stack_start: own.stack_start.unwrap_or(like.stack_start),
        stack_slot: own.stack_slot.unwrap_or(like.stack_slot),
        stack_alignment: own.stack_alignment.unwrap_or(like.stack_alignment),
    })
}
