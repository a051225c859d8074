//! perf's jitdump: a file of code and lines, which `perf inject --jit` turns into ELF files.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapOptions};
use rustix::time::{ClockId, clock_gettime};

use crate::codegen::Model;
use crate::model::{Function, Range, Unit, clipped};
use crate::support::bytes::{Put, set_u32};
use crate::target::Architecture;
use crate::{Error, Result};

/// The file `jit-PID.dump`, for `perf record -k mono`. A process has one.
#[derive(Debug)]
pub struct PerfDump {
    path: PathBuf,
    file: File,
    /// perf learns of the file by seeing it mapped as code.
    _marker: Mmap,
    functions: u64,
}

fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn put_record(out: &mut Vec<u8>, kind: u32, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
    let start = out.len();
    let size = fields(out.u32(kind).u32(0).sized(now(), 8)).len() - start;
    set_u32(out, start + 4, size as u32);
}

fn put_lines(out: &mut Vec<u8>, unit: &Unit, function: &Function, part: Range, address: u64) {
    const LINES: u32 = 2;
    let mut rows = Vec::new();
    let mut end = part.start;
    for (range, at) in clipped(&function.lines, part) {
        let path = &unit.files[at.file.index()].path;
        rows.extend((range.start > end).then_some((end, 0, path)).into_iter().chain([(range.start, at.line, path)]));
        end = range.end;
    }
    // The last row has no code, and only ends the one before it.
    let Some(&(.., path)) = rows.last() else { return };
    rows.push((end, 0, path));
    put_record(out, LINES, |out| {
        out.sized(address, 8).sized(rows.len() as u64, 8);
        rows.iter().fold(out, |out, (start, line, path)| {
            out.sized(address + start.since(part.start), 8).u32(*line).u32(0).c_string(path)
        })
    });
}

impl PerfDump {
    /// Creates it in a folder, which must allow code to be mapped.
    #[allow(unsafe_code)]
    pub fn create(folder: impl AsRef<Path>, architecture: Architecture) -> Result<Self> {
        const MAGIC: u32 = 0x4a69_5444;
        let path = folder.as_ref().join(format!("jit-{}.dump", std::process::id()));
        let mut header = Vec::new();
        header
            .u32(MAGIC)
            .u32(1)
            .u32(40)
            .u32(crate::container::ElfFile::machine(architecture).into())
            .u32(0)
            .u32(std::process::id())
            .sized(now(), 8)
            .sized(0, 8);
        let create = || {
            // An earlier process may have had this id. Its file is replaced, and no link is followed.
            let _ = std::fs::remove_file(&path);
            let mut file = File::create_new(&path)?;
            file.write_all(&header)?;
            // SAFETY: perf only needs to see the map. Nothing reads it, so what happens to the file cannot matter.
            io::Result::Ok((unsafe { MmapOptions::new().map_exec(&file) }?, file))
        };
        let (_marker, file) = create().map_err(|error| Error::writing(&path, error))?;
        Ok(Self { path, file, _marker, functions: 0 })
    }

    /// Records the functions that a model describes, before they run. `code_of` gives so many bytes from a symbol on,
    /// where they will run. Code that later takes their place needs only its own record.
    pub fn record<'a>(&mut self, model: &Model, code_of: impl Fn(&str, usize) -> Option<&'a [u8]>) -> Result<()> {
        const CODE: u32 = 0;
        let mut out = Vec::new();
        let thread = rustix::thread::gettid().as_raw_pid() as u32;
        for (unit, function, name) in model.functions() {
            for part in function.ranges().iter() {
                let (symbol, offset) = model.symbol_of(part.start)?;
                let code = code_of(symbol, (offset + part.len()) as usize)
                    .and_then(|code| code.get(offset as usize..)?.get(..part.len() as usize));
                let code = code.ok_or_else(|| model.unplaced(symbol))?;
                let address = code.as_ptr().addr() as u64;
                put_lines(&mut out, unit, function, part, address);
                put_record(&mut out, CODE, |out| {
                    out.u32(std::process::id()).u32(thread);
                    [address, address, part.len(), self.functions]
                        .into_iter()
                        .fold(out, |out, field| out.sized(field, 8))
                        .c_string(name)
                        .bytes(code)
                });
                self.functions += 1;
            }
        }
        self.file.write_all(&out).map_err(|error| Error::writing(&self.path, error))
    }
}
