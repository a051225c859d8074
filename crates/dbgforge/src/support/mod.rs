//! Small tools that know no format.

pub mod buckets;
pub mod bytes;
pub mod fields;
pub mod files;
pub mod fingerprint;
#[cfg(feature = "view")]
pub mod loops;
pub mod parallel;
#[cfg(feature = "jobs")]
mod pipeline;
pub mod scratch;
pub mod staging;
pub mod text;
#[cfg(feature = "view")]
pub mod tools;
