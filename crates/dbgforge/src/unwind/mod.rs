//! How frames are built and taken down: call-frame information, and what the machine code shows.

mod arm64;
mod call_frames;
mod calls;
mod cfi_program;
mod checked;
mod code;
mod copies;
mod debug_frame;
mod direct_calls;
mod eh_frame;
mod entry_values;
mod frames;
mod home_slots;
mod pdata;
mod recover;
#[cfg(feature = "view")]
mod returning;
mod settled;
mod stack_depths;
mod steps;
mod windows;
mod windows_function;

pub use call_frames::CallFrames;
pub use calls::Calls;
pub use checked::{Checked, check_steps};
pub use code::{Code, CodeRelocation, MachineCode};
pub use debug_frame::DebugFrame;
pub use eh_frame::EhFrame;
pub use entry_values::EntryValues;
pub use frames::Frames;
pub use home_slots::filled_home_slots;
pub use recover::{FunctionStart, Landmarks, Shortfall, recover, recover_arm64};
#[cfg(feature = "view")]
pub use returning::Returning;
pub use settled::settled_depth;
pub use stack_depths::StackDepths;
pub use steps::{prologue, set_steps};
pub use windows::WindowsTables;
pub use windows_function::Described;
