//! What the job needs of a minidump, in the model's terms.

use std::path::Path;

use bytes::Bytes;
use minidump::format::MINIDUMP_STREAM_TYPE;
use minidump::system_info::{Cpu, Os};
use minidump::{
    CodeView, Minidump, MinidumpContext, MinidumpException, MinidumpModule, MinidumpModuleList, MinidumpRawContext,
    MinidumpSystemInfo, MinidumpThreadList, MinidumpThreadNames, Module as _,
};

use super::Exception;
use crate::support::bytes::{array_at, u32_at};
use crate::target::{Architecture, Platform, Register};
use crate::{Error, ErrorKind, Result};

/// By DWARF number, as far as they are known.
#[derive(Clone, Default)]
pub struct Registers(Vec<(Register, u128)>);

impl Registers {
    pub fn get(&self, register: Register) -> Option<u128> {
        self.0.iter().find(|known| known.0 == register).map(|known| known.1)
    }

    pub fn word(&self, register: Register) -> Option<u64> {
        self.get(register).map(|value| value as u64)
    }

    pub fn set(&mut self, register: Register, value: Option<u128>) {
        self.retain(|other| other != register);
        self.0.extend(value.map(|value| (register, value)));
    }

    pub fn retain(&mut self, keeps: impl Fn(Register) -> bool) {
        self.0.retain(|known| keeps(known.0));
    }

    fn add(&mut self, first: u64, values: impl IntoIterator<Item = impl Into<u128>>) {
        self.0.extend((first..).map(Register).zip(values.into_iter().map(Into::into)));
    }
}

/// The regions that the dump holds; sorted and disjoint.
pub struct Memory(Vec<(u64, Bytes)>);

impl Memory {
    pub fn new(mut regions: Vec<(u64, Bytes)>) -> Self {
        regions.sort_by_key(|region| region.0);
        let mut reached = 0u64;
        regions.retain_mut(|(start, bytes)| {
            let Some(end) = start.checked_add(bytes.len() as u64).filter(|&end| end > reached.max(*start)) else {
                return false;
            };
            let known = reached.saturating_sub(*start);
            *bytes = bytes.slice(known as usize..);
            *start += known;
            reached = end;
            true
        });
        Self(regions)
    }

    /// As many of `count` bytes as there are from an address on.
    pub fn bytes_from(&self, address: u64, count: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        let first = self.0.partition_point(|region| region.0 <= address).saturating_sub(1);
        for (start, region) in &self.0[first..] {
            let offset = (address + bytes.len() as u64).checked_sub(*start).and_then(|it| usize::try_from(it).ok());
            match offset.and_then(|offset| region.get(offset..)) {
                Some(rest) if bytes.len() < count => bytes.extend(rest.iter().take(count - bytes.len())),
                _ => break,
            }
        }
        bytes
    }

    /// The parts that it has of `size` bytes from an address on, each with its offset from there.
    pub fn regions_in(&self, address: u64, size: usize) -> impl Iterator<Item = (usize, &[u8])> {
        let end = address.saturating_add(size as u64);
        let first = self.0.partition_point(|(start, bytes)| start + bytes.len() as u64 <= address);
        self.0[first..].iter().take_while(move |region| region.0 < end).map(move |(start, bytes)| {
            let from = address.max(*start);
            let to = end.min(start + bytes.len() as u64);
            ((from - address) as usize, &bytes[(from - start) as usize..(to - start) as usize])
        })
    }

    /// The unsigned number of up to 16 bytes at an address.
    pub fn number(&self, address: u64, size: usize) -> Option<u128> {
        let bytes = self.bytes_from(address, size);
        (bytes.len() == size).then(|| number_of(&bytes))
    }
}

pub fn number_of(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

pub struct Thread {
    pub id: u32,
    pub name: Option<String>,
    /// The address of its instruction, and its registers.
    pub context: Option<(u64, Registers)>,
}

pub struct Module {
    pub path: String,
    pub base: u64,
    pub size: u64,
    pub time_stamp: u32,
    pub checksum: u32,
    /// The name and key of its PDB.
    pub pdb: Option<(String, String)>,
    pub code_id: Option<String>,
}

pub struct Dump {
    /// Of the file.
    pub size: usize,
    pub architecture: Architecture,
    pub platform: Platform,
    pub exception: Option<Exception>,
    /// The one that has the exception comes first.
    pub threads: Vec<Thread>,
    /// By rising address.
    pub modules: Vec<Module>,
    pub memory: Memory,
    pub warnings: Vec<String>,
}

/// The flags of a context say which of its parts were filled.
fn context_of(context: &MinidumpContext) -> Option<(u64, Registers)> {
    const INTEGER: u32 = 2;
    /// Where the vector registers are in what `FXSAVE` stores.
    const XMM: usize = 160;
    // Breakpad names no part on macOS, and fills these.
    let has_integers = |flags: u32| flags & INTEGER != 0 || flags & 0xff == 0;
    let vectors = |area: [u8; 512], count| {
        (0..count).map(move |at| u128::from_le_bytes(array_at(&area, XMM + 16 * at).unwrap_or_default()))
    };
    let mut registers = Registers::default();
    match &context.raw {
        MinidumpRawContext::X86(it) if has_integers(it.context_flags) => {
            registers.add(0, [it.eax, it.ecx, it.edx, it.ebx, it.esp, it.ebp, it.esi, it.edi]);
            registers.add(21, vectors(it.extended_registers, if it.context_flags & 0x20 != 0 { 8 } else { 0 }));
        }
        MinidumpRawContext::X86(it) => registers.add(4, [it.esp, it.ebp]),
        MinidumpRawContext::Amd64(it) if has_integers(it.context_flags) => {
            registers.add(0, [it.rax, it.rdx, it.rcx, it.rbx, it.rsi, it.rdi, it.rbp, it.rsp]);
            registers.add(8, [it.r8, it.r9, it.r10, it.r11, it.r12, it.r13, it.r14, it.r15]);
            registers.add(17, vectors(it.float_save, if it.context_flags & 8 != 0 { 16 } else { 0 }));
        }
        MinidumpRawContext::Amd64(it) => registers.add(7, [it.rsp]),
        MinidumpRawContext::Arm64(it) => {
            registers.add(0, it.iregs.into_iter().chain([it.sp]));
            registers.retain(|register| it.context_flags & INTEGER != 0 || register.0 >= 29);
            registers.add(64, it.float_regs.into_iter().take(if it.context_flags & 4 != 0 { 32 } else { 0 }));
        }
        MinidumpRawContext::OldArm64(it) => {
            registers.add(0, { it.iregs }.into_iter().chain([it.sp]));
            registers.add(64, { it.float_regs }.into_iter().take(if it.context_flags & 4 != 0 { 32 } else { 0 }));
        }
        _ => return None,
    }
    Some((context.get_instruction_pointer(), registers))
}

fn exception_of(exception: &MinidumpException, system: &MinidumpSystemInfo) -> Exception {
    let record = &exception.raw.exception_record;
    let address = exception.get_crash_address(system.os, system.cpu);
    let reason = exception.get_crash_reason(system.os, system.cpu);
    let description = match (record.exception_code, record.exception_information[0]) {
        _ if system.os != Os::Windows => format!("{reason} at {address:#x}"),
        (0xc000_0005, 0) if record.number_parameters >= 2 => format!("Access violation reading {address:#x}"),
        (0xc000_0005, 1) => format!("Access violation writing {address:#x}"),
        (0xc000_0005, 8) => format!("Access violation executing {address:#x}"),
        (0x8000_0003, _) => "Breakpoint".to_owned(),
        (0xc000_001d, _) => "Illegal instruction".to_owned(),
        (0xc000_0094, _) => "Integer division by zero".to_owned(),
        (0xc000_00fd, _) => "Stack overflow".to_owned(),
        // Microsoft's, and GCC's.
        (0xe06d_7363 | 0x2047_4343, _) => "C++ exception".to_owned(),
        _ => reason.to_string(),
    };
    Exception { description, code: record.exception_code, address, thread: exception.thread_id }
}

fn module_of(module: &MinidumpModule, platform: Platform) -> Module {
    let has_pdb = platform == Platform::Windows && matches!(module.codeview_info, Some(CodeView::Pdb70(_)));
    let key = if has_pdb { module.debug_identifier() } else { None };
    let raw = &module.raw;
    Module {
        path: module.name.clone(),
        base: raw.base_of_image,
        size: raw.size_of_image.into(),
        time_stamp: raw.time_date_stamp,
        checksum: raw.checksum,
        pdb: key.map(|key| {
            (module.debug_file().unwrap_or_default().into_owned(), key.breakpad().to_string().to_uppercase())
        }),
        code_id: match platform {
            Platform::Windows => Some(format!("{:08X}{:x}", raw.time_date_stamp, raw.size_of_image)),
            _ => module.code_identifier().map(|id| id.to_string()),
        },
    }
}

/// Whether the names in the lists of modules and threads fit in the file. Entries that share a long one would each
/// get a copy.
fn names_fit(file: &Minidump<&[u8]>, bytes: &[u8]) -> bool {
    let entries =
        |stream: MINIDUMP_STREAM_TYPE, size| file.get_raw_stream(stream as u32).unwrap_or_default().rchunks_exact(size);
    let fitting = |length: Option<u32>| length.map(u64::from).filter(|&it| it < bytes.len() as u64).unwrap_or(0);
    let name_size = |entry, at| fitting(u32_at(entry, at).and_then(|name| u32_at(bytes, name as usize)));
    // MINIDUMP_MODULE has a name and a CodeView record, and MINIDUMP_THREAD_NAME a name.
    let modules =
        entries(MINIDUMP_STREAM_TYPE::ModuleListStream, 108).map(|it| name_size(it, 20) + fitting(u32_at(it, 76)));
    let threads = entries(MINIDUMP_STREAM_TYPE::ThreadNamesStream, 12).map(|it| name_size(it, 4));
    modules.chain(threads).sum::<u64>() <= 8 * bytes.len() as u64
}

impl Dump {
    pub fn read(path: &Path, bytes: &Bytes) -> Result<Self> {
        if !bytes.starts_with(b"MDMP") {
            return Err(Error::new(ErrorKind::Malformed, path, "is no minidump"));
        }
        let file = Minidump::read(&bytes[..]).map_err(|cause| Error::damaged(path, cause))?;
        if !names_fit(&file, bytes) {
            return Err(Error::damaged(path, "the names of its modules and threads are far longer than the file"));
        }
        let system: MinidumpSystemInfo =
            file.get_stream().map_err(|cause| Error::damaged(path, format_args!("its system information: {cause}")))?;
        let architecture = match system.cpu {
            Cpu::X86 => Architecture::X86,
            Cpu::X86_64 => Architecture::X64,
            Cpu::Arm64 => Architecture::Arm64,
            other => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    path,
                    format_args!("is of a program for {other}, which is not read"),
                ));
            }
        };
        let platform = match system.os {
            Os::Windows => Platform::Windows,
            Os::MacOs | Os::Ios => Platform::Apple,
            _ => Platform::SystemV,
        };
        let mut warnings = Vec::new();
        let mut warn =
            |part: &str, cause: &dyn std::fmt::Display| warnings.push(format!("{part} cannot be read: {cause}"));
        let modules = file.get_stream::<MinidumpModuleList>().inspect_err(|cause| warn("the list of modules", cause));
        let modules = modules.iter().flat_map(|list| list.by_addr()).map(|it| module_of(it, platform)).collect();
        let memory = file.get_memory().unwrap_or_else(|| {
            warn("the list of memory", &"it is missing or cut short");
            Default::default()
        });
        let mut regions: Vec<_> = memory.iter().map(|it| (it.base_address(), bytes.slice_ref(it.bytes()))).collect();
        let names = file.get_stream::<MinidumpThreadNames>().unwrap_or_default();
        let name_of = |id| names.get_name(id).map(|name| name.into_owned()).filter(|name| !name.is_empty());
        let listed = file.get_stream::<MinidumpThreadList>().inspect_err(|cause| warn("the list of threads", cause));
        let mut threads = Vec::new();
        for thread in listed.iter().flat_map(|list| &list.threads) {
            regions.extend(thread.stack_memory(&memory).map(|it| (it.base_address(), bytes.slice_ref(it.bytes()))));
            let context = thread.context(&system, None).and_then(|context| context_of(&context));
            threads.push(Thread { id: thread.raw.thread_id, name: name_of(thread.raw.thread_id), context });
        }
        let exception = file.get_stream::<MinidumpException>();
        match &exception {
            Ok(exception) => {
                // The thread's own context may be that of the handler which wrote the dump.
                let id = exception.thread_id;
                let own = threads.iter().position(|thread| thread.id == id).and_then(|at| threads.remove(at).context);
                let context = exception.context(&system, None).and_then(|context| context_of(&context)).or(own);
                threads.insert(0, Thread { id, name: name_of(id), context });
            }
            Err(minidump::Error::StreamNotFound) => {}
            Err(cause) => warn("the exception", cause),
        }
        if threads.is_empty() {
            return Err(Error::damaged(path, warnings.last().map_or("it has no thread", String::as_str)));
        }
        if threads[0].context.is_none() {
            warnings.push(format!("the registers of thread {} are missing or cut short", threads[0].id));
        }
        let exception = exception.ok().map(|exception| exception_of(&exception, &system));
        Ok(Self {
            size: bytes.len(),
            architecture,
            platform,
            exception,
            threads,
            modules,
            memory: Memory::new(regions),
            warnings,
        })
    }

    pub fn module_at(&self, address: u64) -> Option<usize> {
        let number = self.modules.partition_point(|module| module.base <= address).checked_sub(1)?;
        (address - self.modules[number].base < self.modules[number].size).then_some(number)
    }

    pub fn word_size(&self) -> usize {
        self.architecture.pointer_size().into()
    }

    pub fn word_at(&self, address: u64) -> Option<u64> {
        self.memory.number(address, self.word_size()).map(|word| word as u64)
    }
}
