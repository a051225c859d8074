//! Small tools that know no format.

pub mod buckets;
pub mod bytes;
pub mod files;
pub mod fingerprint;
pub mod pipeline;
