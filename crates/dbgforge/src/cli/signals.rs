//! Ends the command at Ctrl-C or SIGTERM without leaving a temporary file.

/// If the handler cannot be set, the signals end the command as they would any other.
#[cfg(unix)]
pub fn clean_up_on_interrupt() {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let fatal = [SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let _ = std::thread::Builder::new().spawn(|| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new(fatal) else { return };
        for signal in signals.forever() {
            // A shell stops its loop only if the command dies of the signal.
            crate::abandon_outputs(|| _ = signal_hook::low_level::emulate_default_handler(signal));
        }
    });
}

/// A shell has its background jobs ignore Ctrl-C.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: the structure is plain data, for which zeros are valid, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
pub fn clean_up_on_interrupt() {
    const STATUS_CONTROL_C_EXIT: u32 = 0xc000_013a;
    let _ = ctrlc::set_handler(|| crate::abandon_outputs(|| std::process::exit(STATUS_CONTROL_C_EXIT as i32)));
}
