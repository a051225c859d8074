//! What a platform's ABI decides: where the members of a type lie, and where arguments arrive.

mod arguments;
mod convention;
mod layout;
mod leaves;

pub use arguments::{Arrival, Caller};
pub use convention::{Aggregates, Convention};
pub use layout::{Extent, Packer};
