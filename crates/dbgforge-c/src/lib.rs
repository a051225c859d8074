//! The C API. `include/dbgforge.h` is made from this crate, so its comments are for C programmers.

// All of it is FFI. Each function's caller promises what the header says of pointers.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod boundary;
mod builder;
mod classes;
mod code;
mod functions;
mod image;
#[cfg(feature = "jit")]
mod jit;
mod output;
mod types;
mod values;
#[cfg(windows)]
mod windows;
