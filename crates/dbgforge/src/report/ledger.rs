//! What exactly a conversion left out, so that verification can tell a declared loss from a fault.

use crate::Item;
use crate::model::{Range, TypeId};
use crate::support::fingerprint::Fingerprint;

/// Each omission's subject, and the code that it is missing from.
pub type Ledger = Vec<(Fingerprint, Range)>;

pub fn ledger_key(item: Item, name: &str) -> Fingerprint {
    Fingerprint::of(name.as_bytes()).with(item as u64)
}

/// Of a type that the output lacks wherever it is used.
pub fn ledger_key_of_type(id: TypeId) -> Fingerprint {
    Fingerprint::ZERO.with(id.index() as u64)
}
