//! Debug information in no particular format: one shared [`TypeTable`], and [`Unit`]s streamed past it.

/// Declares a typed index into a flat table. It counts from one inside, so that an `Option` of it is no larger.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            /// The id with this number.
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            /// Its number.
            #[inline]
            pub const fn index(self) -> usize {
                (self.0.get() - 1) as usize
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new(0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.index()).finish()
            }
        }
    };
}

pub(crate) use id;

mod anchors;
mod definitions;
mod expression;
mod frame;
mod heap;
mod layout;
mod location;
#[cfg(feature = "jobs")]
pub mod merge;
mod moving;
mod name;
mod nest;
mod notation;
pub mod path;
mod position;
mod type_list;
mod type_table;
mod types;
mod unit;

pub use anchors::*;
pub use expression::*;
pub use frame::*;
pub use heap::*;
pub use layout::*;
pub use location::*;
pub use name::*;
pub use nest::*;
pub use notation::*;
pub use position::*;
pub use type_list::*;
pub use type_table::*;
pub use types::*;
pub use unit::*;
