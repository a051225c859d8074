//! Debug information in no particular format: one shared [`TypeTable`], and [`Unit`]s streamed past it.

/// Declares a typed index into a flat table.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// The id with this number.
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// Its number.
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

pub(crate) use id;

mod anchors;
mod expression;
mod frame;
mod layout;
mod location;
#[cfg(feature = "jobs")]
pub mod merge;
mod name;
mod nest;
mod notation;
pub mod path;
mod position;
mod type_table;
mod types;
mod unit;

pub use anchors::*;
pub use expression::*;
pub use frame::*;
pub use layout::*;
pub use location::*;
pub use name::*;
pub use nest::*;
pub use notation::*;
pub use position::*;
pub use type_table::*;
pub use types::*;
pub use unit::*;
