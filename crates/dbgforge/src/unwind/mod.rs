//! How frames are built and taken down: call-frame information, and what the machine code shows.

mod call_frames;
mod calls;
mod code;
mod copies;
mod entry_values;

pub use call_frames::CallFrames;
pub use calls::Calls;
pub use code::Code;
pub use entry_values::EntryValues;
