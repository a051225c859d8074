//! gdb's JIT interface, which lldb follows too: a list of files, and a function on which the debugger has a breakpoint.

// The debugger finds the list and the function by their names.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Mutex, PoisonError};

use crate::codegen::Model;
use crate::{Report, Result};

#[repr(C)]
struct Entry {
    next: AtomicPtr<Entry>,
    previous: AtomicPtr<Entry>,
    address: usize,
    size: u64,
    /// The debugger reads no further than the size.
    file: Vec<u8>,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: AtomicU32,
    relevant: AtomicPtr<Entry>,
    first: AtomicPtr<Entry>,
}

#[unsafe(no_mangle)]
static __jit_debug_descriptor: Descriptor = Descriptor {
    version: 1,
    action: AtomicU32::new(0),
    relevant: AtomicPtr::new(ptr::null_mut()),
    first: AtomicPtr::new(ptr::null_mut()),
};

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    // Keeps the call, and keeps the linker from folding the function with another.
    std::hint::black_box(&__jit_debug_descriptor);
}

/// Owns the list's entries, in its order. Only the debugger follows their pointers.
static ENTRIES: Mutex<BTreeMap<u64, Box<Entry>>> = Mutex::new(BTreeMap::new());

fn pointer_to(entry: Option<&Entry>) -> *mut Entry {
    entry.map_or(ptr::null_mut(), |entry| ptr::from_ref(entry).cast_mut())
}

fn link(before: Option<&Entry>, after: Option<&Entry>) {
    before.map_or(&__jit_debug_descriptor.first, |before| &before.next).store(pointer_to(after), SeqCst);
    after.into_iter().for_each(|after| after.previous.store(pointer_to(before), SeqCst));
}

fn announce(action: u32, entry: Option<&Entry>) {
    __jit_debug_descriptor.action.store(action, SeqCst);
    __jit_debug_descriptor.relevant.store(pointer_to(entry), SeqCst);
    __jit_debug_register_code();
    __jit_debug_descriptor.action.store(0, SeqCst);
}

/// Code that gdb and lldb know of, also if they attach later. Drop it before the code's memory is used again.
#[derive(Debug)]
#[must_use = "dropping it withdraws the code"]
pub struct Registration {
    key: u64,
    report: Report,
}

impl Registration {
    /// Announces the code that a model describes. `address_of` gives each symbol's address.
    pub fn new(model: &Model, address_of: impl Fn(&str) -> Option<u64>) -> Result<Self> {
        const REGISTER: u32 = 1;
        let (file, report) = model.memory_image(&address_of)?;
        let address = file.as_ptr().expose_provenance();
        let size = file.len() as u64;
        let mut entries = ENTRIES.lock().unwrap_or_else(PoisonError::into_inner);
        let key = entries.last_key_value().map_or(0, |(last, _)| last + 1);
        entries.insert(
            key,
            Box::new(Entry { next: AtomicPtr::default(), previous: AtomicPtr::default(), address, size, file }),
        );
        let mut latest = entries.values().rev().map(Box::as_ref);
        let entry = latest.next();
        link(latest.next(), entry);
        announce(REGISTER, entry);
        Ok(Self { key, report })
    }

    /// What the debugger was given, and what was left out.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        const WITHDRAW: u32 = 2;
        let mut entries = ENTRIES.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = entries.remove(&self.key);
        let [before, after] =
            [entries.range(..self.key).next_back(), entries.range(self.key..).next()].map(|it| it.map(|it| &**it.1));
        link(before, after);
        announce(WITHDRAW, entry.as_deref());
    }
}
