//! The rules that hold for a model, which both `check` and the builder apply.

mod types;

pub use self::types::check as check_types;
use crate::model::*;
use crate::target::Architecture;

pub fn too_narrow(
    architecture: Architecture,
    types: &TypeTable,
    variable: &Variable,
    location: &Location,
) -> Option<String> {
    let width = u64::from(architecture.pointer_size());
    let check = |location: &Location, size: u64| match *location {
        Location::Register(register)
            if architecture.is_general(register) && architecture.has_known_abi() && size > width =>
        {
            Some(format!("has {size} bytes in {}, which holds {width},", architecture.register_name(register)))
        }
        _ => None,
    };
    match location {
        Location::Pieces(pieces) => pieces.iter().find_map(|piece| check(&piece.location, piece.size.into())),
        _ => check(location, types.size(variable.ty)?),
    }
}
