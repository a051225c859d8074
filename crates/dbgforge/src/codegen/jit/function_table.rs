//! Windows' unwind tables for code that lies in no image.

// The system is told of the tables through its C interface.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use windows_sys::Win32::System::Diagnostics::Debug::{RtlAddGrowableFunctionTable, RtlDeleteGrowableFunctionTable};

use super::near::{Block, Thunk};
use crate::codegen::Model;
use crate::codegen::image::far_jump;
use crate::codegen::tables::Destination;
use crate::container::{NewSection, Target};
use crate::model::Position;
use crate::support::bytes::set_u32;
use crate::target::Platform;
use crate::unwind::{Described, WindowsTables};
use crate::{Error, ErrorKind, Result};

/// Code that Windows can unwind, so that stack walks, exceptions and profilers cross it.
/// Drop it before the code's memory is used again, and only when no thread runs there.
#[must_use = "dropping it withdraws the tables"]
pub struct FunctionTable {
    tables: SmallVec<[Table; 1]>,
}

/// The entries of some code that lies together. Their offsets count from its start.
struct Table {
    handle: usize,
    _entries: Vec<u32>,
    _codes: Block,
    _thunks: Vec<Arc<Thunk>>,
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: the handle is one that the system gave, and the memory is freed only after this.
        unsafe { RtlDeleteGrowableFunctionTable(std::ptr::with_exposed_provenance(self.handle)) };
    }
}

impl FunctionTable {
    /// Registers a model's functions, which must have steps. `address_of` gives each symbol's address.
    pub fn new(model: &Model, address_of: impl Fn(&str) -> Option<u64>) -> Result<Self> {
        model.require_this_host()?;
        model.require_steps()?;
        let locate = |position| {
            let (symbol, offset) = model.symbol_of(position)?;
            address_of(symbol)
                .map(|address| address.wrapping_add(offset) as usize)
                .ok_or_else(|| model.unplaced(symbol))
        };
        let code = model.own_code();
        let checked = model.checked(&Destination::in_memory(Platform::Windows, &code), true)?;
        let mut parts = SmallVec::<[_; 2]>::new();
        for (function, name) in checked.functions() {
            for part in function.parts() {
                let start = locate(part.start)?;
                parts.push((start..start.saturating_add(part.len() as usize), part.start, function, name));
            }
        }
        parts.sort_unstable_by_key(|part| part.0.start);
        let mut tables = SmallVec::new();
        for run in parts.chunk_by(|a, b| b.0.start.wrapping_sub(a.0.end) < PADDING) {
            let mut own: SmallVec<[Position; 2]> = run.iter().map(|part| part.1).collect();
            own.sort_unstable();
            let is_own = |part: crate::model::Range| own.binary_search(&part.start).is_ok();
            let mut entries = WindowsTables::new(None);
            for &(_, start, function, name) in run {
                if function.parts().find(|&part| is_own(part)).is_some_and(|first| first.start == start) {
                    let is_chained = function.parts().all(is_own);
                    if !is_chained && checked.needing_chain.contains(&function.entry) {
                        let cause = format_args!("has parts that Windows cannot unwind apart: function {name}");
                        return Err(model.unsupported(cause).advise(APART));
                    }
                    let described = Described { function, is_regular: checked.is_regular(function), is_chained };
                    model.add_windows_entries(&described, name, &code, is_own, &mut entries)?;
                }
            }
            let is_routine =
                |position| run.iter().any(|part| part.2.handler.as_ref().is_some_and(|it| it.routine == position));
            let placing = Placing {
                model,
                code: run[0].0.start..run[run.len() - 1].0.end,
                locate: &locate,
                is_routine: &is_routine,
            };
            tables.extend(placing.register(entries)?);
        }
        Ok(Self { tables })
    }
}

const APART: &str = "Put the parts side by side. Or put a nop between a call and a jump to another part, and give each epilogue the form that Windows prescribes.";

/// Another module's function may lie in a wider gap, and the system asks only one table about an address.
const PADDING: usize = 16;

struct Placing<'a> {
    model: &'a Model,
    code: Range<usize>,
    locate: &'a dyn Fn(Position) -> Result<usize>,
    is_routine: &'a dyn Fn(Position) -> bool,
}

impl Placing<'_> {
    fn reach(&self) -> Range<usize> {
        self.code.start..self.code.start.saturating_add(u32::MAX as usize)
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Io, &self.model.path, format_args!("cannot be registered: {cause}"))
    }

    /// A handler that is out of reach gets a thunk. Its data may also lie up to 2 GiB below the code.
    fn offset_of(&self, position: Position, thunks: &mut Vec<Arc<Thunk>>) -> Result<usize> {
        let address = (self.locate)(position)?;
        let offset = address.wrapping_sub(self.code.start);
        if self.code.contains(&address) {
            return Ok(offset);
        }
        if !(self.is_routine)(position) {
            let far = |_| self.failure("the data of a handler lies more than 2 GiB from its function");
            return i32::try_from(offset as isize).map(|_| offset).map_err(far);
        }
        let jump = far_jump(self.model.layout.architecture, address as u64);
        thunks.push(Thunk::shared(&self.reach(), jump).map_err(|error| self.failure(error))?);
        Ok(thunks[thunks.len() - 1].address() - self.code.start)
    }

    fn register(&self, tables: WindowsTables) -> Result<Option<Table>> {
        let [mut codes, mut index] = tables.into_sections();
        if index.bytes.is_empty() {
            return Ok(None);
        }
        // The lowest bits of an entry's offset to its codes are flags.
        let padding = self.code.start % 4;
        let mut block = Block::new(&self.reach(), padding + codes.bytes.len()).map_err(|error| self.failure(error))?;
        let mut thunks = Vec::new();
        for NewSection { bytes, fixups, .. } in [&mut codes, &mut index] {
            for fixup in fixups {
                let offset = match fixup.target {
                    Target::Program(position) => self.offset_of(position, &mut thunks)?,
                    Target::Section(_) => block.address() + padding - self.code.start,
                };
                set_u32(bytes, fixup.offset, offset.wrapping_add(fixup.addend as usize) as u32);
            }
        }
        block.bytes()[padding..].copy_from_slice(&codes.bytes);
        let entry_size = WindowsTables::sort_entries(&mut index.bytes, self.model.layout.architecture);
        let entries: Vec<u32> = index.bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let count = (index.bytes.len() / entry_size) as u32;
        let mut handle = std::ptr::null_mut();
        // SAFETY: the entries are sorted, and they and all that they name stay until the table is deleted.
        let status = unsafe {
            RtlAddGrowableFunctionTable(
                &mut handle,
                entries.as_ptr().cast(),
                count,
                count,
                self.code.start,
                self.code.end,
            )
        };
        if status != 0 {
            return Err(self.failure(format_args!("Windows answers {status:#x}")));
        }
        Ok(Some(Table { handle: handle.expose_provenance(), _entries: entries, _codes: block, _thunks: thunks }))
    }
}

impl std::fmt::Debug for FunctionTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FunctionTable").field("tables", &self.tables.len()).finish()
    }
}
