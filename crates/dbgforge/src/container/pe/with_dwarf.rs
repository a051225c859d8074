//! Lays out an image with sections of DWARF and a symbol table added, or a debug file that has only those.

use super::debug_directory::{ENTRY_SIZE, Entry};
use super::{Directory, Image, field};
use crate::container::coff::{FILE_HEADER_SIZE, SECTION_HEADER_SIZE, SectionHeader};
use crate::error::Fault;
use crate::model::{Layout, Symbol};
use crate::support::bytes::{Put, set_u16, set_u32};

const PAGE_SIZE: u32 = 0x1000;

/// The file is `head`, then each new section padded to `alignment`, then `tail`.
pub struct WithDwarf {
    pub head: Vec<u8>,
    pub alignment: u32,
    pub tail: Vec<u8>,
    /// Of the checksum, if the image has one.
    pub checksum_offset: Option<usize>,
}

/// A string table, with its length at the start.
struct Strings(Vec<u8>);

impl Strings {
    fn add(&mut self, name: &str) -> u32 {
        let offset = self.0.len() as u32;
        self.0.c_string(name);
        offset
    }

    fn section_name(&mut self, name: &str) -> [u8; 8] {
        let short = if name.len() > 8 { format!("/{}", self.add(name)) } else { name.to_owned() };
        let mut field = [0; 8];
        field.iter_mut().zip(short.bytes()).for_each(|(place, byte)| *place = byte);
        field
    }
}

fn symbol_table(symbols: &[Symbol], layout: &Layout, strings: &mut Strings) -> Vec<u8> {
    const FUNCTION: u16 = 0x20;
    const EXTERNAL: u8 = 2;
    let mut table = Vec::new();
    for Symbol { position, linkage_name, is_code } in symbols {
        if let Some((section, offset)) = layout.locate(*position) {
            table.u32(0).u32(strings.add(linkage_name)).u32(offset as u32).u16(section as u16 + 1);
            table.u16(if *is_code { FUNCTION } else { 0 }).u8(EXTERNAL).u8(0);
        }
    }
    table
}

impl Image<'_> {
    fn alignments(&self) -> Result<[u32; 2], Fault> {
        let both = [field::FILE_ALIGNMENT, field::SECTION_ALIGNMENT].map(|offset| self.field(offset));
        if !both.iter().all(|alignment| alignment.is_power_of_two()) || both[0] > 0x10000 {
            return Err(Fault::damaged(format_args!("its alignments, {} and {}, are not valid", both[0], both[1])));
        }
        Ok(both)
    }

    /// The bytes of the program's sections, for a file in which they start `growth` bytes later.
    fn body(&self, growth: u32) -> Result<Vec<u8>, Fault> {
        let start = self.field(field::HEADERS_SIZE) as usize;
        let held = || self.coff.sections.iter().map(|section| section.header.file_range()).filter(|it| !it.is_empty());
        let end = held().map(|range| range.end).max().unwrap_or(start).min(self.file.len());
        if start > end || held().any(|range| range.start < start) {
            return Err(Fault::damaged("a section lies among its headers"));
        }
        // A signature or a symbol table may follow, and the copy has no use for either.
        let certificates =
            self.directory(Directory::Certificates).map(|(at, size)| at as usize..at as usize + size as usize);
        let is_own = |at: &usize| certificates.iter().chain(&self.coff.symbol_table).any(|range| range.contains(at));
        if (end..self.file.len()).any(|at| self.file[at] != 0 && !is_own(&at)) {
            return Err(Fault::unsupported(format_args!("has data appended at byte {end}, which would have to move")));
        }
        let mut body = self.file[start..end].to_vec();
        let mut entries = Vec::new();
        for mut entry in self.debug_entries() {
            entry.file_offset = if entry.file_offset == 0 { 0 } else { entry.file_offset.saturating_add(growth) };
            entry.write(&mut entries);
        }
        if let Some(directory) =
            self.directory(Directory::Debug).and_then(|(rva, _)| self.bytes_at(rva)).filter(|it| !it.is_empty())
        {
            let at = directory.as_ptr().addr() - self.file.as_ptr().addr() - start;
            body[at..][..entries.len()].copy_from_slice(&entries);
        }
        Ok(body)
    }

    /// `added` are the names and sizes of the new sections. Without `keeps_program`, the program's sections are empty.
    pub fn with_dwarf(
        &self,
        added: &[(&str, u32)],
        symbols: &[Symbol],
        keeps_program: bool,
    ) -> Result<WithDwarf, Fault> {
        let [file_alignment, section_alignment] = self.alignments()?;
        let too_large = || Fault::unsupported("would pass 4 GiB with its DWARF");
        // By the image's id, gdb finds a debug file in a build-id tree.
        let record = if keeps_program { None } else { self.pdb_record().map(|record| record.to_bytes()) };
        let id_size = record.as_ref().map(|record| (ENTRY_SIZE + record.len()) as u32);
        let count = self.program_sections().count() + usize::from(record.is_some()) + added.len();
        let table_offset = self.coff.section_table_offset;
        let old_size = self.field(field::HEADERS_SIZE);
        let needed = ((table_offset + count * SECTION_HEADER_SIZE) as u32).next_multiple_of(file_alignment);
        let headers_size = if keeps_program { needed.max(old_size) } else { needed };
        let growth = headers_size.saturating_sub(old_size);
        let first_rva = self.program_sections().next().map_or(0, |section| section.header.rva);
        if keeps_program && growth > 0 && (headers_size > first_rva || section_alignment < PAGE_SIZE) {
            return Err(Fault::unsupported("has no room in its header for more sections"));
        }
        let mut body = if keeps_program { self.body(growth)? } else { Vec::new() };
        body.resize(
            (headers_size as usize + body.len()).next_multiple_of(file_alignment as usize) - headers_size as usize,
            0,
        );

        let mut strings = Strings(vec![0; 4]);
        let mut headers = Vec::new();
        for section in self.program_sections() {
            let old = &section.header;
            let is_held = keeps_program && !old.file_range().is_empty();
            headers.push(SectionHeader {
                short_name: strings.section_name(&section.name),
                virtual_size: old.size(),
                file_offset: if is_held { old.file_offset.checked_add(growth).ok_or_else(too_large)? } else { 0 },
                file_size: if is_held { old.file_size } else { 0 },
                unused: [0; 12],
                // Binutils take the size of any other section from the file.
                flags: if keeps_program { old.flags } else { old.flags | SectionHeader::UNINITIALIZED },
                ..old.clone()
            });
        }
        let mut offset = u64::from(headers_size) + body.len() as u64;
        let mut rva = headers.last().map_or(0, SectionHeader::virtual_end).next_multiple_of(section_alignment.into());
        for &(name, size) in id_size.map(|size| (".buildid", size)).iter().chain(added) {
            let file_size = u64::from(size).next_multiple_of(file_alignment.into());
            headers.push(SectionHeader {
                short_name: strings.section_name(name),
                virtual_size: size,
                rva: rva as u32,
                file_size: file_size as u32,
                file_offset: offset as u32,
                unused: [0; 12],
                flags: SectionHeader::INITIALIZED | SectionHeader::DISCARDABLE | SectionHeader::READ,
            });
            offset += file_size;
            rva += u64::from(size).next_multiple_of(section_alignment.into());
        }
        let mut tail = symbol_table(symbols, &self.layout(), &mut strings);
        let symbol_count = (tail.len() / 18) as u32;
        let length = strings.0.len() as u32;
        set_u32(&mut strings.0, 0, length);
        tail.bytes(&strings.0).align(file_alignment as usize);
        u32::try_from(rva.max(offset + tail.len() as u64)).map_err(|_| too_large())?;

        let mut head = self.file[..table_offset].to_vec();
        let optional = self.header_offset + FILE_HEADER_SIZE;
        set_u16(&mut head, self.header_offset + 2, u16::try_from(count).map_err(|_| too_large())?);
        set_u32(&mut head, self.header_offset + 8, offset as u32);
        set_u32(&mut head, self.header_offset + 12, symbol_count);
        set_u32(&mut head, optional + field::IMAGE_SIZE, rva as u32);
        set_u32(&mut head, optional + field::HEADERS_SIZE, headers_size);
        set_u32(&mut head, optional + field::CHECKSUM, 0);
        // Bound imports lie behind the old section table, and only speed loading up.
        let dropped = [Directory::Certificates, Directory::BoundImports].map(|it| self.directory_field(it));
        for at in dropped.into_iter().flatten() {
            head[optional + at..][..8].fill(0);
        }
        if !keeps_program {
            head[optional + self.directories_offset..].fill(0);
        }
        if let Some((record, at)) = record.zip(self.directory_field(Directory::Debug)) {
            let place = &headers[count - added.len() - 1];
            let mut entry = Entry::codeview();
            entry.size = record.len() as u32;
            entry.rva = place.rva + ENTRY_SIZE as u32;
            entry.file_offset = place.file_offset + ENTRY_SIZE as u32;
            entry.write(&mut body);
            body.bytes(&record).align(file_alignment as usize);
            set_u32(&mut head, optional + at, place.rva);
            set_u32(&mut head, optional + at + 4, ENTRY_SIZE as u32);
        }
        headers.iter().for_each(|header| header.write(&mut head));
        head.resize(headers_size as usize, 0);
        head.append(&mut body);
        let has_checksum = keeps_program && self.field(field::CHECKSUM) != 0;
        Ok(WithDwarf {
            head,
            alignment: file_alignment,
            tail,
            checksum_offset: has_checksum.then_some(optional + field::CHECKSUM),
        })
    }
}
