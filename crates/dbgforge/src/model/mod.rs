//! Debug information in no particular format: one shared [`TypeTable`], and [`Unit`]s streamed past it.

/// Declares a typed index into a flat table.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

mod frame;
mod layout;
mod location;
pub mod merge;
mod name;
pub mod path;
mod position;
mod type_table;
mod types;
mod unit;

pub use frame::*;
pub use layout::*;
pub use location::*;
pub use name::*;
pub use position::*;
pub use type_table::*;
pub use types::*;
pub use unit::*;
