//! Code in memory, for gdb, lldb and perf.

use std::ffi::c_void;

use dbgforge::codegen::jit::Registration;

use crate::boundary::*;
use crate::output::{dbgforge_model, read_model};

/// Code that gdb and lldb know of.
pub struct dbgforge_registration(#[allow(dead_code)] Registration);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dbgforge_jit_register(
    model: Option<&dbgforge_model>,
    resolver: dbgforge_resolver,
    context: *mut c_void,
    out: *mut *mut dbgforge_registration,
) -> Option<Box<dbgforge_error>> {
    let address_of = addresses(resolver, context);
    // SAFETY: the caller promises `out`.
    unsafe { make(out, || Ok(dbgforge_registration(Registration::new(read_model(model)?, address_of)?))) }
}

/// Call it before the code's memory is used again. It frees the registration.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_jit_withdraw(registration: Option<Box<dbgforge_registration>>) {
    drop(registration);
}

#[cfg(target_os = "linux")]
mod perf {
    use dbgforge::codegen::jit::PerfDump;

    use super::*;
    use crate::values::{self, dbgforge_architecture};

    /// The file `jit-PID.dump`, for `perf record -k mono`. Its functions are on Linux only.
    pub struct dbgforge_perf_dump(PerfDump);

    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn dbgforge_perf_create(
        folder: dbgforge_text,
        architecture: dbgforge_architecture,
        out: *mut *mut dbgforge_perf_dump,
    ) -> Option<Box<dbgforge_error>> {
        // SAFETY: the caller promises `out`.
        unsafe {
            make(out, || {
                Ok(dbgforge_perf_dump(PerfDump::create(&*folder.read()?, values::architecture(architecture)?)?))
            })
        }
    }

    /// Records a model's functions before they run. Their bytes are read from the addresses that the resolver gives.
    #[unsafe(no_mangle)]
    pub unsafe extern "C" fn dbgforge_perf_record(
        dump: Option<&mut dbgforge_perf_dump>,
        model: Option<&dbgforge_model>,
        resolver: dbgforge_resolver,
        context: *mut c_void,
    ) -> Option<Box<dbgforge_error>> {
        // SAFETY: the caller promises that the code lies there, as long as the model says.
        let code_of = |symbol: &str, size| unsafe { items(resolve(resolver, context, symbol)?.cast(), size) }.ok();
        to_error(|| Ok(dump.ok_or("the dump is NULL")?.0.record(read_model(model)?, code_of)?))
    }

    #[unsafe(no_mangle)]
    pub extern "C" fn dbgforge_perf_free(dump: Option<Box<dbgforge_perf_dump>>) {
        drop(dump);
    }
}
