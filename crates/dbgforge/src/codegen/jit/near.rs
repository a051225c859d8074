//! Memory that lies above some code and within reach of its 32-bit offsets.

// Only the system's calls can ask for memory at an address.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// The system hands out addresses in these units.
const GRANULE: usize = 1 << 16;
const SMALLEST_SLOT: usize = 16;

struct Pages(Range<usize>);

impl Pages {
    /// At the lowest free addresses of `reach`.
    fn new(reach: &Range<usize>, size: usize) -> io::Result<Self> {
        let mut start = reach.start.next_multiple_of(GRANULE);
        while start.saturating_add(size) <= reach.end {
            let mut region = MEMORY_BASIC_INFORMATION::default();
            // SAFETY: it only fills in `region`, whose size it is told.
            if unsafe { VirtualQuery(with_exposed_provenance(start), &mut region, size_of_val(&region)) } == 0 {
                break;
            }
            if region.State == MEM_FREE && region.RegionSize >= size {
                // SAFETY: it fails if another thread has taken these addresses in the meantime.
                let taken = unsafe {
                    VirtualAlloc(with_exposed_provenance(start), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
                };
                if !taken.is_null() {
                    return Ok(Self(taken.expose_provenance()..start + size));
                }
                region.RegionSize = GRANULE;
            }
            start = (start + region.RegionSize.max(1)).next_multiple_of(GRANULE);
        }
        Err(io::Error::new(io::ErrorKind::OutOfMemory, "no memory is free in the 4 GiB above the code"))
    }

    fn lies_in(&self, reach: &Range<usize>) -> bool {
        reach.start <= self.0.start && self.0.end <= reach.end
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: it owns them.
        unsafe { VirtualFree(with_exposed_provenance_mut(self.0.start), 0, MEM_RELEASE) };
    }
}

/// Slots of one size.
struct Chunk {
    pages: Pages,
    slot_size: usize,
    /// How many slots have ever been used, and the addresses of those that are free again.
    touched: usize,
    free: Vec<usize>,
}

impl Chunk {
    fn take(&mut self) -> Option<usize> {
        self.free.pop().or_else(|| {
            let next =
                Some(self.pages.0.start + self.touched * self.slot_size).filter(|next| self.pages.0.contains(next))?;
            self.touched += 1;
            Some(next)
        })
    }

    fn is_empty(&self) -> bool {
        self.free.len() == self.touched
    }
}

/// The latest last. At most one is empty, which saves the system's calls for a JIT that has one module at a time.
static CHUNKS: Mutex<Vec<Chunk>> = Mutex::new(Vec::new());

pub struct Block {
    address: usize,
    size: usize,
}

impl Block {
    pub fn new(reach: &Range<usize>, size: usize) -> io::Result<Self> {
        let slot_size = size.max(SMALLEST_SLOT).next_power_of_two();
        let mut chunks = CHUNKS.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let mut fitting =
                chunks.iter_mut().rev().filter(|chunk| chunk.slot_size == slot_size && chunk.pages.lies_in(reach));
            if let Some(address) = fitting.find_map(Chunk::take) {
                return Ok(Self { address, size });
            }
            chunks.push(Chunk {
                pages: Pages::new(reach, slot_size.max(GRANULE))?,
                slot_size,
                touched: 0,
                free: Vec::new(),
            });
        }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the slot is its own until it is dropped, and committed memory starts as zeros.
        unsafe { std::slice::from_raw_parts_mut(with_exposed_provenance_mut(self.address), self.size) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut chunks = CHUNKS.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(index) = chunks.iter().rposition(|chunk| chunk.pages.0.contains(&self.address)) else { return };
        let chunk = &mut chunks[index];
        chunk.free.push(self.address);
        if chunk.is_empty() {
            chunk.touched = 0;
            chunk.free.clear();
            let kept = (chunk.slot_size < GRANULE).then_some(chunk.pages.0.start);
            chunks.retain(|chunk| !chunk.is_empty() || Some(chunk.pages.0.start) == kept);
        }
    }
}

/// Code that only jumps on. It is written once, and then can only be run.
pub struct Thunk {
    pages: Pages,
    code: Vec<u8>,
}

static THUNKS: Mutex<Vec<Weak<Thunk>>> = Mutex::new(Vec::new());

impl Thunk {
    pub fn shared(reach: &Range<usize>, code: Vec<u8>) -> io::Result<Arc<Self>> {
        let mut thunks = THUNKS.lock().unwrap_or_else(PoisonError::into_inner);
        thunks.retain(|thunk| thunk.strong_count() > 0);
        if let Some(known) =
            thunks.iter().filter_map(Weak::upgrade).find(|it| it.code == code && it.pages.lies_in(reach))
        {
            return Ok(known);
        }
        let pages = Pages::new(reach, code.len())?;
        let start = with_exposed_provenance_mut::<u8>(pages.0.start);
        // SAFETY: the pages are new, and have room for the code.
        let is_ready = unsafe {
            start.copy_from_nonoverlapping(code.as_ptr(), code.len());
            VirtualProtect(start.cast(), code.len(), PAGE_EXECUTE_READ, &mut 0) != 0
                && FlushInstructionCache(GetCurrentProcess(), start.cast(), code.len()) != 0
        };
        if !is_ready {
            return Err(io::Error::last_os_error());
        }
        let thunk = Arc::new(Self { pages, code });
        thunks.push(Arc::downgrade(&thunk));
        Ok(thunk)
    }

    pub fn address(&self) -> usize {
        self.pages.0.start
    }
}
