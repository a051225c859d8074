//! The model as JSON. `docs/model.md` describes the format.

mod read;
mod schema;
mod write;

pub use read::{Placed, Reader, is_json};
pub use write::Writer;
