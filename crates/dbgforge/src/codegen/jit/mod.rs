//! Announces code in memory to debuggers, profilers and the system.
//!
//! | Type | Where | For |
//! |---|---|---|
//! | `Registration` | With the feature `jit` | gdb and lldb |
//! | `PerfDump` | The same, on Linux | perf |
//! | `FunctionTable` | 64-bit Windows | Stack walks, exceptions and profilers |
//! | `LoadedImage` | Windows | The same, and WinDbg and Visual Studio |

#[cfg(feature = "jit")]
mod elf;
#[cfg(all(windows, target_pointer_width = "64"))]
mod function_table;
#[cfg(feature = "jit")]
mod gdb;
#[cfg(windows)]
mod loaded_image;
#[cfg(all(windows, target_pointer_width = "64"))]
mod near;
#[cfg(all(feature = "jit", target_os = "linux"))]
mod perf;

#[cfg(all(windows, target_pointer_width = "64"))]
pub use function_table::FunctionTable;
#[cfg(feature = "jit")]
pub use gdb::Registration;
#[cfg(windows)]
pub use loaded_image::LoadedImage;
#[cfg(all(feature = "jit", target_os = "linux"))]
pub use perf::PerfDump;

#[cfg(windows)]
impl super::Model {
    fn require_this_host(&self) -> crate::Result<()> {
        use crate::target::{Architecture, Platform};
        let host = match std::env::consts::ARCH {
            "x86" => Architecture::X86,
            "aarch64" => Architecture::Arm64,
            _ => Architecture::X64,
        };
        if (self.layout.architecture, self.layout.platform) == (host, Platform::Windows) {
            return Ok(());
        }
        Err(crate::Error::new(
            crate::ErrorKind::Mismatch,
            &self.path,
            format_args!("is not for Windows on {host}, as this process is"),
        ))
    }
}
