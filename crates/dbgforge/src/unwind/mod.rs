//! How frames are built and taken down: call-frame information, and what the machine code shows.

mod arm64;
mod call_frames;
mod calls;
mod code;
mod copies;
mod eh_frame;
mod entry_values;
mod frames;
mod pdata;
mod recover;
mod settled;
mod steps;
mod windows;

pub use arm64::needs_arm64_entry;
pub use call_frames::CallFrames;
pub use calls::Calls;
pub use code::Code;
pub use eh_frame::EhFrame;
pub use entry_values::EntryValues;
pub use frames::Frames;
pub use recover::{FunctionStart, Landmarks, Shortfall, recover};
pub use settled::settled_depth;
pub use steps::{prologue, rules_of_steps};
pub use windows::WindowsTables;
