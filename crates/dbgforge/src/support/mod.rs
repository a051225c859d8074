//! Small tools that know no format.

pub mod buckets;
pub mod bytes;
#[cfg(feature = "jobs")]
pub mod clock;
pub mod fields;
pub mod files;
pub mod fingerprint;
pub mod parallel;
#[cfg(feature = "jobs")]
pub mod pipeline;
pub mod staging;
pub mod text;
#[cfg(feature = "view")]
pub mod tools;
