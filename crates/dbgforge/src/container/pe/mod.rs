//! PE images.

mod binary;
mod checksum;
mod debug_directory;
mod edit;
mod lint;
mod new_dll;
mod symbols;
mod with_dwarf;

pub use binary::unwind_table;
pub use checksum::checksum;
pub use debug_directory::{PdbIdentity, PdbRecord};
pub use edit::{Edit, Edited};
pub use new_dll::NewDll;

use super::DebugLink;
use super::coff::{Coff, FILE_HEADER_SIZE, Section, SectionHeader, architecture_of, part};
use crate::error::Fault;
use crate::model::{Layout, Position, Range};
use crate::support::bytes::{array_at, u16_at, u32_at, until_zero};
use crate::target::{Architecture, Platform};

/// Offsets into the optional header.
mod field {
    pub const SECTION_ALIGNMENT: usize = 32;
    pub const FILE_ALIGNMENT: usize = 36;
    pub const IMAGE_SIZE: usize = 56;
    pub const HEADERS_SIZE: usize = 60;
    pub const CHECKSUM: usize = 64;
}

#[derive(Clone, Copy)]
enum Directory {
    Exports = 0,
    Imports = 1,
    Resources = 2,
    Exceptions = 3,
    Certificates = 4,
    Relocations = 5,
    Debug = 6,
    ThreadLocals = 9,
    LoadConfiguration = 10,
    BoundImports = 11,
    ImportAddresses = 12,
}

pub struct Image<'a> {
    file: &'a [u8],
    pub coff: Coff<'a>,
    pub architecture: Architecture,
    base: u64,
    header_offset: usize,
    /// Into the optional header.
    directories_offset: usize,
    /// The indexes of the program's own sections, which are sorted by address.
    program: Vec<usize>,
}

impl<'a> Image<'a> {
    pub const EXTENSIONS: [&'static str; 11] =
        ["exe", "dll", "sys", "efi", "drv", "ocx", "cpl", "scr", "ax", "pyd", "node"];

    pub fn parse(file: &'a [u8]) -> Result<Self, Fault> {
        if !file.starts_with(b"MZ") {
            return Err(Fault::malformed(format_args!(
                "is not a Windows image (EXE or DLL): {}",
                describe_other(file)
            )));
        }
        let signature = u32_at(part(file, 0, 64, "the DOS header")?, 60).unwrap_or(0) as usize;
        if part(file, signature, 4, "the PE signature")? != b"PE\0\0" {
            return Err(Fault::malformed(format_args!(
                "is not a Windows image (EXE or DLL): byte {signature} has no PE signature"
            )));
        }
        let header_offset = signature + 4;
        let coff = Coff::parse(file, header_offset)?;
        let architecture = architecture_of(coff.machine)?;
        let optional = coff.optional_header;
        let (base, directories_offset) = match u16_at(optional, 0) {
            Some(0x10b) => (u32_at(optional, 28).map(u64::from), 96),
            Some(0x20b) => (array_at(optional, 24).map(u64::from_le_bytes), 112),
            _ => (None, 0),
        };
        let base = match base {
            Some(base) if optional.len() >= directories_offset => base,
            _ => {
                let offset = header_offset + FILE_HEADER_SIZE;
                return Err(Fault::malformed(format_args!("is damaged: byte {offset} has no optional header")));
            }
        };
        let mut image = Self { file, coff, architecture, base, header_offset, directories_offset, program: Vec::new() };
        // GNU ld puts debug sections that it does not know at any address.
        let is_program = |section: &Section| !image.is_description(section) && section.name != edit::DEBUG_LINK;
        image.program =
            (0..image.coff.sections.len()).filter(|&index| is_program(&image.coff.sections[index])).collect();
        let mut neighbours = image.program_sections().zip(image.program_sections().skip(1));
        if let Some((first, next)) =
            neighbours.find(|(first, next)| first.header.virtual_end() > u64::from(next.header.rva))
        {
            return Err(Fault::malformed(format_args!(
                "is damaged: section {} reaches into {}",
                first.name, next.name
            )));
        }
        drop(neighbours);
        Ok(image)
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.file
    }

    fn field(&self, offset: usize) -> u32 {
        u32_at(self.coff.optional_header, offset).unwrap_or(0)
    }

    /// Where in the optional header a directory's entry is, if the header has it.
    fn directory_field(&self, directory: Directory) -> Option<usize> {
        let offset = self.directories_offset + 8 * directory as usize;
        let listed = (directory as u32) < self.field(self.directories_offset - 4);
        (listed && offset + 8 <= self.coff.optional_header.len()).then_some(offset)
    }

    /// A directory's RVA and size.
    fn directory(&self, directory: Directory) -> Option<(u32, u32)> {
        let offset = self.directory_field(directory)?;
        Some((self.field(offset), self.field(offset + 4))).filter(|&(rva, size)| rva != 0 && size != 0)
    }

    fn section_at(&self, rva: u32) -> Option<&Section<'a>> {
        let after = self.program.partition_point(|&index| self.coff.sections[index].header.rva <= rva);
        Some(&self.coff.sections[self.program[after.checked_sub(1)?]])
    }

    /// The bytes from `rva` to the end of its section.
    fn bytes_at(&self, rva: u32) -> Option<&'a [u8]> {
        let section = self.section_at(rva)?;
        section.data.get((rva - section.header.rva) as usize..)
    }

    pub fn has_dwarf(&self) -> bool {
        self.coff.sections.iter().any(|section| section.debug_name() == Some("info") && !section.data.is_empty())
    }

    /// Its time stamp and size, as symbol servers spell them.
    pub fn code_id(&self) -> String {
        format!("{:08X}{:x}", self.time_stamp(), self.size_in_memory())
    }

    pub fn time_stamp(&self) -> u32 {
        u32_at(self.file, self.header_offset + 4).unwrap_or(0)
    }

    /// Whether the file claims to be an image, sound or not.
    pub fn has_signature(file: &[u8]) -> bool {
        let signature = || array_at(file, u32_at(file, 60)? as usize);
        file.starts_with(b"MZ") && signature() == Some(*b"PE\0\0")
    }

    /// `objcopy --only-keep-debug` keeps the headers of the code, and drops its bytes.
    pub fn lacks_its_code(&self) -> bool {
        let mut code = self.program_sections().filter(|section| section.header.flags & SectionHeader::EXECUTE != 0);
        self.has_dwarf() && code.next().is_some_and(|section| section.data.is_empty())
    }

    /// Most linkers leave it 0.
    pub fn stated_checksum(&self) -> u32 {
        self.field(field::CHECKSUM)
    }

    pub fn size_in_memory(&self) -> u32 {
        self.field(field::IMAGE_SIZE)
    }

    pub fn address_of(&self, section: &Section) -> u64 {
        self.base.wrapping_add(section.header.rva.into())
    }

    /// The first way in which the sections differ from those of `earlier`, a debug file. The growth
    /// that naming a PDB and stripping cause is no difference.
    pub fn section_difference(&self, earlier: &Image) -> Option<String> {
        let stamp = self.stamp_starts();
        let difference = |old: &Section| {
            let same_start = self
                .program_sections()
                .find(|new| new.name == old.name && self.address_of(new) == earlier.address_of(old));
            let Some(new) = same_start else { return Some(format!("section {} is at another address", old.name)) };
            let is_code = old.header.flags & SectionHeader::EXECUTE != 0;
            if is_code && new.header.size() == old.header.size() && !old.data.is_empty() && new.data != old.data {
                return Some(format!("section {} has other code", old.name));
            }
            let took_stamp = stamp.contains(&old.header.virtual_end().next_multiple_of(4));
            let next = earlier.coff.sections.iter().find(|next| next.header.rva > old.header.rva);
            let covers_hole = next
                .is_some_and(|next| earlier.is_description(next) && new.header.virtual_end() > next.header.rva.into());
            (new.header.size() != old.header.size() && !took_stamp && !covers_hole)
                .then(|| format!("section {} has another size", old.name))
        };
        earlier.program_sections().find_map(difference)
    }

    pub fn is_dll(&self) -> bool {
        const IMAGE_FILE_DLL: u16 = 0x2000;
        u16_at(self.file, self.header_offset + 18).is_some_and(|flags| flags & IMAGE_FILE_DLL != 0)
    }

    pub fn is_signed(&self) -> bool {
        self.directory(Directory::Certificates).is_some()
    }

    /// Whether `section` describes the program instead of being part of it.
    fn is_description(&self, section: &Section) -> bool {
        // Go's linker wraps the symbol table in a section.
        let holds_symbols = |table: &std::ops::Range<usize>| section.header.file_range().contains(&table.start);
        let is_loaded = (1..self.size_in_memory()).contains(&section.header.rva);
        section.debug_name().is_some()
            || (section.debug_suffix().is_some() && !is_loaded)
            || (section.name == ".symtab" && self.coff.symbol_table.as_ref().is_some_and(holds_symbols))
    }

    /// Whether a strip would remove anything.
    fn has_descriptions(&self) -> bool {
        let symbol_count = u32_at(self.file, self.header_offset + 12).unwrap_or(0);
        symbol_count > 0 || self.coff.sections.iter().any(|section| self.is_description(section))
    }

    /// The sections that a debugger places symbols in. Stripping an image does not change them.
    pub fn program_sections(&self) -> impl Iterator<Item = &Section<'a>> {
        self.program.iter().map(|&index| &self.coff.sections[index])
    }

    pub fn layout(&self) -> Layout {
        let sections = self.program_sections().map(|section| section.header.describe(&section.name)).collect();
        Layout {
            architecture: self.architecture,
            platform: Platform::Windows,
            is_linked: true,
            base: self.base,
            sections,
            thread_template: self.thread_template(),
        }
    }

    fn thread_template(&self) -> Option<Range> {
        let directory = self.bytes_at(self.directory(Directory::ThreadLocals)?.0)?;
        let pointer = |index: usize| {
            let address = match self.architecture.pointer_size() {
                4 => u32_at(directory, 4 * index)?.into(),
                _ => u64::from_le_bytes(array_at(directory, 8 * index)?),
            };
            address.checked_sub(self.base).map(Position)
        };
        Some(Range::new(pointer(0)?, pointer(1)?))
    }

    /// The file that `.gnu_debuglink` names.
    pub fn debug_link(&self) -> Option<DebugLink> {
        let data = self.coff.section(edit::DEBUG_LINK)?.data;
        let name = until_zero(data);
        let crc = u32_at(data, (name.len() + 1).next_multiple_of(4))?;
        Some(DebugLink { name: String::from_utf8_lossy(name).into_owned(), crc })
    }
}

fn describe_other(file: &[u8]) -> &'static str {
    match file {
        [] => "it is empty",
        [0x7f, b'E', b'L', b'F', ..] => "it is an ELF file",
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => "it is a Mach-O file",
        [0x64, 0x86 | 0xaa, ..] | [0x4c, 0x01, ..] => "it is an object file, which must be linked first",
        _ if file.starts_with(b"!<arch>") => "it is an archive, which must be linked first",
        _ if file.starts_with(b"Microsoft C/C++ MSF") => "it is a PDB",
        _ => "it does not start with \"MZ\"",
    }
}
