//! What crosses from C: pointers, and failures as values.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A failure.
pub struct dbgforge_error(CString);

pub struct Fault(pub String);

pub type Result<T> = std::result::Result<T, Fault>;

impl From<dbgforge::Error> for Fault {
    fn from(error: dbgforge::Error) -> Self {
        let lines = error.details().skip(1).chain(error.advice());
        Self(lines.fold(error.to_string(), |text, line| text + "\n" + line))
    }
}

impl From<&str> for Fault {
    fn from(cause: &str) -> Self {
        Self(cause.to_owned())
    }
}

/// No panic may unwind into C.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("dbgforge has failed through a fault of its own".into()))
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

pub fn to_error(work: impl FnOnce() -> Result<()>) -> Option<Box<dbgforge_error>> {
    caught(work).err().map(|Fault(text)| Box::new(dbgforge_error(c_string(&text))))
}

/// Leaves the result in `out`, or NULL.
pub unsafe fn make<T>(out: *mut *mut T, work: impl FnOnce() -> Result<T>) -> Option<Box<dbgforge_error>> {
    // SAFETY: the caller gives NULL or room for a pointer.
    let out = unsafe { out.cast::<std::mem::MaybeUninit<*mut T>>().as_mut() };
    to_error(|| {
        let out = out.ok_or("the pointer for the result is NULL")?.write(std::ptr::null_mut());
        work().map(|made| *out = Box::into_raw(Box::new(made)))
    })
}

/// Text from C.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct dbgforge_text(pub *const c_char);

impl dbgforge_text {
    pub fn is_given(self) -> bool {
        !self.0.is_null()
    }

    pub fn read<'a>(self) -> Result<Cow<'a, str>> {
        // SAFETY: only C makes one that is read. It promises a zero byte at the end, and that it lasts for the call.
        self.is_given().then(|| unsafe { CStr::from_ptr(self.0) }.to_string_lossy()).ok_or("a name is NULL".into())
    }
}

pub unsafe fn items<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    match (first.is_null(), count) {
        (_, 0) => Ok(&[]),
        (true, _) => Err("an array is NULL, and not empty".into()),
        // SAFETY: the caller gives an array of this length that lasts for the call.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

/// Gives a symbol's address, or NULL.
pub type dbgforge_resolver = Option<extern "C" fn(context: *mut c_void, symbol: dbgforge_text) -> *const c_void>;

pub fn resolve(resolver: dbgforge_resolver, context: *mut c_void, symbol: &str) -> Option<*const c_void> {
    Some(resolver?(context, dbgforge_text(c_string(symbol).as_ptr()))).filter(|address| !address.is_null())
}

pub fn addresses(resolver: dbgforge_resolver, context: *mut c_void) -> impl Fn(&str) -> Option<u64> {
    move |symbol| resolve(resolver, context, symbol).map(|address| address as u64)
}

/// The choice with this number.
pub fn choice<T: Copy>(choices: &[T], number: u32, noun: &str) -> Result<T> {
    choices.get(number as usize).copied().ok_or_else(|| Fault(format!("there is no {noun} {number}")))
}

/// What is wrong, with a line for each further fault. It lasts as long as the error.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_error_message(error: Option<&dbgforge_error>) -> dbgforge_text {
    dbgforge_text(error.map_or(c"", |error| &error.0).as_ptr())
}

/// Like every function that frees, it accepts NULL.
#[unsafe(no_mangle)]
pub extern "C" fn dbgforge_error_free(error: Option<Box<dbgforge_error>>) {
    drop(error);
}
