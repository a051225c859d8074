//! Names a PDB in an image and strips it. No code or data changes its address, and no overlay its offset.

use std::ops::Range;

use super::debug_directory::{ENTRY_SIZE, Entry};
use super::{Directory, Image, PdbRecord, checksum::checksum, field};
use crate::container::DebugLink;
use crate::container::Spliced;
use crate::container::coff::{FILE_HEADER_SIZE, SECTION_HEADER_SIZE, SectionHeader};
use crate::support::bytes::{Put, set_u16, set_u32, u16_at, u32_at};
use crate::support::files::Mapping;

pub(super) const DEBUG_LINK: &str = ".gnu_debuglink";
const PAGE_SIZE: u32 = 0x1000;
/// Sections that can take a few more bytes at their end, best first. Tools take the size of
/// `.pdata`, `.reloc` and the like as that of a table. A section of its own is the last resort:
/// behind the DWARF, it would leave a hole that Windows refuses if the user ran `strip` later.
const HOSTS: [&str; 5] = [".buildid", ".rdata", ".xdata", ".data", ".text"];

pub struct Edit<'a> {
    pub record: &'a PdbRecord,
    /// Remove the DWARF and the symbol table.
    pub strip: bool,
    /// Tell GNU tools where the stripped DWARF went. It needs `strip`.
    pub link: Option<DebugLink>,
}

pub struct Edited<'a> {
    file: Spliced<'a>,
    pub sections: Vec<SectionHeader>,
    /// How many zeros take the place of what was removed, so that an overlay does not move.
    pub filler: usize,
    /// An image without a checksum gets none.
    checksum_offset: Option<usize>,
}

impl<'a> Edited<'a> {
    pub fn is_unchanged(&self) -> bool {
        self.file.is_unchanged()
    }

    /// The file with its checksum renewed, which takes a pass over all of it.
    pub fn into_file(mut self, input: &Mapping) -> Result<Spliced<'a>, String> {
        if let Some(offset) = self.checksum_offset {
            self.file.overwrite(offset, &[0; 4])?;
            let sum = checksum(input.passing(self.file.pieces()));
            self.file.overwrite(offset, &sum.to_le_bytes())?;
        }
        Ok(self.file)
    }
}

struct Section<'a> {
    name: &'a str,
    header: SectionHeader,
    /// The contents of a new section.
    added: Option<Vec<u8>>,
}

/// Bytes that go into a section, at an offset from its start.
struct Placement {
    section: usize,
    offset: u32,
}

struct Editor<'a> {
    image: &'a Image<'a>,
    file: Spliced<'a>,
    sections: Vec<Section<'a>>,
    file_alignment: u32,
    section_alignment: u32,
    /// Where the original's sections end.
    sections_end: usize,
    /// Where the data starts that was appended to the image, such as a zip or an installer's payload.
    overlay: Option<usize>,
    filler: usize,
}

impl Edit<'_> {
    /// The edited file, or why the image cannot take the edit.
    pub fn apply<'a>(&self, image: &'a Image<'a>) -> Result<Edited<'a>, String> {
        let mut editor = Editor::new(image)?;
        let strip = self.strip && (self.link.is_some() || image.has_descriptions());
        if strip {
            editor.remove_descriptions(self.link.is_some())?;
        }
        let mut entries = image.debug_entries();
        let record = self.record.to_bytes();
        let stamp = editor.place_record(&mut entries, &record)?;
        if strip {
            editor.close_holes();
        }
        if let Some(link) = &self.link {
            let mut contents = Vec::new();
            contents.c_string(&link.name).align(4).u32(link.crc);
            editor.add_section(DEBUG_LINK, contents, SectionHeader::DISCARDABLE)?;
        }
        editor.finish(strip, entries, stamp, &record)
    }
}

/// Where the debug directory and our record go.
struct Stamp {
    directory: Placement,
    record: Placement,
    entry: usize,
}

impl<'a> Editor<'a> {
    fn new(image: &'a Image<'a>) -> Result<Self, String> {
        let file_alignment = image.field(field::FILE_ALIGNMENT);
        let section_alignment = image.field(field::SECTION_ALIGNMENT);
        if !file_alignment.is_power_of_two() || !section_alignment.is_power_of_two() || file_alignment > 0x10000 {
            return Err(format!("its alignments, {file_alignment} and {section_alignment}, are not valid"));
        }
        let all = &image.coff.sections;
        let sections_end = all.iter().map(|section| section.header.file_range().end).max().unwrap_or(0);
        if sections_end == 0 || image.file.len().max(all[all.len() - 1].header.virtual_end() as usize) > 0xf000_0000 {
            return Err("it is empty, or too near 4 GiB".to_owned());
        }
        let sections =
            all.iter().map(|section| Section { name: &section.name, header: section.header.clone(), added: None });
        let file = Spliced::new(image.file);
        let sections = sections.collect();
        let mut editor =
            Self { image, file, sections, file_alignment, section_alignment, sections_end, overlay: None, filler: 0 };
        let rest = &image.file[editor.contents_end()..];
        let is_padding = rest.len() < file_alignment as usize && rest.iter().all(|&byte| byte == 0);
        editor.overlay = (!is_padding).then_some(editor.contents_end());
        Ok(editor)
    }

    /// The original's symbol table, if it follows the sections.
    fn trailing_symbols(&self) -> Option<Range<usize>> {
        self.image.coff.symbol_table.clone().filter(|symbols| symbols.start >= self.sections_end)
    }

    /// Where the original's sections and symbols end.
    fn contents_end(&self) -> usize {
        self.trailing_symbols().map_or(self.sections_end, |symbols| symbols.end)
    }

    fn remove_descriptions(&mut self, with_link: bool) -> Result<(), String> {
        let mut removed = Vec::new();
        for (index, section) in self.image.coff.sections.iter().enumerate().rev() {
            if self.image.is_description(section) || (with_link && section.name == DEBUG_LINK) {
                self.sections.remove(index);
                // Below page alignment, file offsets must stay equal to addresses.
                let may_move = self.section_alignment >= PAGE_SIZE || index == self.sections.len();
                if may_move && !section.header.file_range().is_empty() {
                    self.file.replace(section.header.file_range(), Vec::new())?;
                    removed.push(section.header.file_range());
                }
            }
        }
        removed.sort_by_key(|range| range.start);
        let loses_bytes = |section: &&Section| {
            let kept = section.header.file_range();
            let next = removed.get(removed.partition_point(|range| range.end <= kept.start));
            next.is_some_and(|next| next.start < kept.end && !kept.is_empty())
        };
        match self.sections.iter().find(loses_bytes) {
            Some(section) => Err(format!("its section {} reaches into the debug information", section.name)),
            None => Ok(()),
        }
    }

    /// Windows wants sections back to back, so each grows over the removed ones behind it. The
    /// last one covers whatever a base relocation still points into.
    fn close_holes(&mut self) {
        let relocated_end = self.last_relocated_page().map_or(0, |page| page.saturating_add(1));
        for index in 0..self.sections.len() {
            let next = self.sections.get(index + 1).map_or(relocated_end, |next| next.header.rva);
            let header = &mut self.sections[index].header;
            if header.virtual_end().next_multiple_of(self.section_alignment.into()) < next.into() {
                header.virtual_size = next - header.rva;
            }
        }
    }

    fn last_relocated_page(&self) -> Option<u32> {
        let (rva, size) = self.image.directory(Directory::Relocations)?;
        let mut blocks = self.image.bytes_at(rva)?.get(..size as usize)?;
        let pages = std::iter::from_fn(|| {
            let page = u32_at(blocks, 0)?;
            blocks = blocks.get((u32_at(blocks, 4)? as usize).max(8)..)?;
            Some(page)
        });
        pages.filter(|&page| page < self.image.field(field::IMAGE_SIZE).min(0xf000_0000)).max()
    }

    /// Finds room for the record and, unless the directory has an entry for it, for a longer directory.
    fn place_record(&mut self, entries: &mut Vec<Entry>, record: &[u8]) -> Result<Stamp, String> {
        let existing = entries.iter().position(Entry::is_codeview).and_then(|entry| {
            let directory = self.reuse(self.image.directory(Directory::Debug)?.0, entries.len() * ENTRY_SIZE)?;
            Some((entry, directory))
        });
        if let Some((entry, directory)) = existing {
            let fits = record.len() <= entries[entry].size as usize;
            let in_place = fits.then(|| self.reuse(entries[entry].rva, record.len())).flatten();
            let record = in_place.map_or_else(|| self.make_room(record.len()), Ok)?;
            return Ok(Stamp { directory, record, entry });
        }
        entries.retain(|entry| !entry.is_codeview());
        entries.push(Entry::codeview());
        let directory_size = entries.len() * ENTRY_SIZE;
        let directory = self.make_room(directory_size + record.len())?;
        let record = Placement { offset: directory.offset + directory_size as u32, ..directory };
        Ok(Stamp { directory, record, entry: entries.len() - 1 })
    }

    fn reuse(&mut self, rva: u32, size: usize) -> Option<Placement> {
        let header = &self.image.section_at(rva)?.header;
        if self.image.bytes_at(rva)?.len() < size {
            return None;
        }
        let section = self.sections.iter().position(|section| section.header.rva == header.rva)?;
        let offset = rva - header.rva;
        let start = header.file_offset as usize + offset as usize;
        self.file.replace(start..start + size, vec![0; size]).ok()?;
        Some(Placement { section, offset })
    }

    fn make_room(&mut self, size: usize) -> Result<Placement, String> {
        let hosts = HOSTS.iter().filter_map(|&name| self.sections.iter().position(|section| section.name == name));
        let would_move_overlay = |&section: &usize| {
            let header = &self.sections[section].header;
            self.overlay.is_some()
                && header.virtual_size.next_multiple_of(4) as usize + size > header.file_size as usize
        };
        let Some(section) = hosts.filter(|&section| self.has_room(section, size)).min_by_key(would_move_overlay) else {
            self.close_holes();
            self.add_section(".buildid", vec![0; size], 0)?;
            return Ok(Placement { section: self.sections.len() - 1, offset: 0 });
        };
        let header = &mut self.sections[section].header;
        let offset = header.virtual_size.next_multiple_of(4);
        let padding = padding_of(header);
        let kept = header.virtual_size;
        header.virtual_size = offset + size as u32;
        header.file_size += header.virtual_size.saturating_sub(header.file_size).next_multiple_of(self.file_alignment);
        self.file.replace(padding, vec![0; (header.file_size - kept) as usize])?;
        Ok(Placement { section, offset })
    }

    fn has_room(&self, section: usize, size: usize) -> bool {
        let header = &self.sections[section].header;
        let end = u64::from(header.virtual_size).next_multiple_of(4) + size as u64;
        // A section that is longer in memory than in the file ends in data that must stay zero.
        (1..=header.file_range().len()).contains(&(header.virtual_size as usize))
            && header.flags & (SectionHeader::READ | SectionHeader::DISCARDABLE) == SectionHeader::READ
            && end <= u64::from(header.virtual_size).next_multiple_of(self.section_alignment.into())
            && self.image.file[padding_of(header)].iter().all(|&byte| byte == 0)
    }

    fn add_section(&mut self, name: &'a str, mut contents: Vec<u8>, flags: u32) -> Result<(), String> {
        let mut header = SectionHeader {
            rva: self.image_size()?,
            virtual_size: contents.len() as u32,
            file_size: contents.align(self.file_alignment as usize).len() as u32,
            flags: flags | SectionHeader::INITIALIZED | SectionHeader::READ,
            ..SectionHeader::default()
        };
        if let Some(short) = header.short_name.get_mut(..name.len()) {
            short.copy_from_slice(name.as_bytes());
        }
        self.sections.push(Section { name, header, added: Some(contents) });
        Ok(())
    }

    fn image_size(&self) -> Result<u32, String> {
        let end = self.sections.last().map_or(0, |last| last.header.virtual_end());
        u32::try_from(end.next_multiple_of(self.section_alignment.into()))
            .map_err(|_| "it would outgrow 4 GiB".to_owned())
    }

    /// The original's bytes that the new headers replace, and those headers with an empty section table.
    fn blank_headers(&self) -> Result<(Range<usize>, Vec<u8>), String> {
        let table = self.image.coff.section_table_offset;
        let old_end = table + self.image.coff.sections.len() * SECTION_HEADER_SIZE;
        let new_end = table + self.sections.len() * SECTION_HEADER_SIZE;
        let mut headers = self.image.file[..table].to_vec();
        headers.resize(old_end.max(new_end), 0);
        if new_end <= old_end {
            return Ok((0..old_end, headers));
        }
        let room = self.image.field(field::HEADERS_SIZE) as usize;
        let growth = new_end.saturating_sub(room).next_multiple_of(self.file_alignment as usize);
        let replaced = 0..new_end.min(room);
        let is_free =
            self.image.file.get(old_end..replaced.end).is_some_and(|spare| spare.iter().all(|&byte| byte == 0));
        if !is_free || room + growth > self.sections[0].header.rva as usize {
            return Err("it has no spare bytes in a section, and no room in its header for another".to_owned());
        }
        if growth > 0 {
            headers.resize(room + growth, 0);
            set_u32(&mut headers, self.optional_offset() + field::HEADERS_SIZE, (room + growth) as u32);
        }
        Ok((replaced, headers))
    }

    fn optional_offset(&self) -> usize {
        self.image.header_offset + FILE_HEADER_SIZE
    }

    /// A string table with only the long section names, which it numbers anew.
    fn section_names(&mut self) -> Vec<u8> {
        let mut table = vec![0; 4];
        for section in
            self.sections.iter_mut().filter(|section| section.name.len() > 8 || section.header.short_name[0] == b'/')
        {
            let reference = format!("/{:\0<7}", table.len());
            section.header.short_name.copy_from_slice(&reference.as_bytes()[..8]);
            table.c_string(section.name);
        }
        let length = table.len() as u32;
        set_u32(&mut table, 0, length);
        if length == 4 { Vec::new() } else { table }
    }

    /// Lays out what follows the original's sections, and gives every section its file offset.
    /// Returns the offset of the symbol table, or zero.
    fn lay_out(&mut self, strip: bool) -> Result<usize, String> {
        let alignment = self.file_alignment as usize;
        let mut end = self.file.moved(self.sections_end);
        let mut tail = Vec::new();
        for section in &mut self.sections {
            if let Some(contents) = section.added.take() {
                tail.resize(tail.len() + end.next_multiple_of(alignment) - end, 0);
                section.header.file_offset = end.next_multiple_of(alignment) as u32;
                end = section.header.file_range().end;
                tail.bytes(&contents);
            } else if section.header.file_offset != 0 {
                section.header.file_offset = self.file.moved(section.header.file_offset as usize) as u32;
            }
        }
        let mut names = if strip { self.section_names() } else { Vec::new() };
        if strip && let Some(symbols) = self.trailing_symbols() {
            // An earlier strip may have left zeros before them.
            let is_filler = self.image.file[self.sections_end..symbols.start].iter().all(|&byte| byte == 0);
            self.file.replace(if is_filler { self.sections_end } else { symbols.start }..symbols.end, Vec::new())?;
        }
        let mut names_offset = end;
        if let Some(overlay) = self.overlay {
            names_offset = self.fill_up_to_overlay(overlay, end, &mut tail, &mut names)?;
        } else {
            tail.bytes(&names);
        }
        self.file.replace(self.sections_end..self.sections_end, tail)?;
        if self.overlay.is_none() {
            // Windows 11's dbghelp refuses a file that ends unaligned.
            let padding = self.contents_end()..self.image.file.len();
            let length = self.file.len() - padding.len();
            self.file.replace(padding, vec![0; length.next_multiple_of(alignment) - length])?;
        }
        Ok(match &self.image.coff.symbol_table {
            _ if !names.is_empty() => names_offset,
            Some(symbols) if !strip => self.file.moved(symbols.start),
            _ => 0,
        })
    }

    /// An overlay's owner finds it by its offset, from the file's end, or behind the last section or the string table.
    /// To keep all of these, it adds zeros and `names` to `tail`, which ends at `end`. Returns the offset of `names`.
    fn fill_up_to_overlay(
        &mut self,
        overlay: usize,
        end: usize,
        tail: &mut Vec<u8>,
        names: &mut Vec<u8>,
    ) -> Result<usize, String> {
        const EMPTY_STRING_TABLE: [u8; 4] = 4u32.to_le_bytes();
        let Some(room) = overlay.checked_sub(self.file.moved(overlay) + tail.len() + names.len()) else {
            return Err(format!(
                "it would have to grow, and so move the data that is appended to it at byte {overlay}; \
                 convert it before appending"
            ));
        };
        self.filler = room;
        if self.trailing_symbols().is_some() {
            if names.is_empty() && room >= EMPTY_STRING_TABLE.len() {
                *names = EMPTY_STRING_TABLE.into();
                self.filler -= names.len();
            }
        } else if let Some(last) = self.sections.iter_mut().max_by_key(|section| section.header.file_range().end) {
            last.header.virtual_size = last.header.size();
            last.header.file_size = (overlay - last.header.file_offset as usize) as u32;
        }
        tail.resize(tail.len() + self.filler, 0);
        tail.bytes(names);
        Ok(end + self.filler)
    }

    fn finish(
        mut self,
        strip: bool,
        mut entries: Vec<Entry>,
        stamp: Stamp,
        record: &[u8],
    ) -> Result<Edited<'a>, String> {
        const DEBUG_STRIPPED: u16 = 0x200;
        let debug_field =
            self.image.directory_field(Directory::Debug).ok_or("its header has no entry for a debug directory")?;
        let (replaced, mut headers) = self.blank_headers()?;
        self.file.replace(replaced, headers.clone())?;
        let symbols_offset = self.lay_out(strip)?;

        for entry in entries.iter_mut().filter(|entry| entry.file_offset != 0) {
            entry.file_offset = self.file.moved(entry.file_offset as usize) as u32;
        }
        let ours = &mut entries[stamp.entry];
        (ours.rva, ours.file_offset) = self.addresses(&stamp.record);
        ours.size = record.len() as u32;
        self.file.overwrite(ours.file_offset as usize, record)?;
        let mut directory = Vec::new();
        entries.iter().for_each(|entry| entry.write(&mut directory));
        let (directory_rva, directory_offset) = self.addresses(&stamp.directory);
        self.file.overwrite(directory_offset as usize, &directory)?;

        let file_header = self.image.header_offset;
        let optional = self.optional_offset();
        set_u16(&mut headers, file_header + 2, self.sections.len() as u16);
        set_u32(&mut headers, file_header + 8, symbols_offset as u32);
        if strip {
            set_u32(&mut headers, file_header + 12, 0);
        }
        // The flag sends debuggers looking for a .dbg file.
        let flags = u16_at(&headers, file_header + 18).unwrap_or(0);
        set_u16(&mut headers, file_header + 18, flags & !DEBUG_STRIPPED);
        set_u32(&mut headers, optional + field::IMAGE_SIZE, self.image_size()?);
        set_u32(&mut headers, optional + debug_field, directory_rva);
        set_u32(&mut headers, optional + debug_field + 4, directory.len() as u32);
        let mut table = Vec::new();
        self.sections.iter().for_each(|section| section.header.write(&mut table));
        headers[self.image.coff.section_table_offset..][..table.len()].copy_from_slice(&table);
        self.file.overwrite(0, &headers)?;
        let checksum_offset = (self.image.field(field::CHECKSUM) != 0).then_some(optional + field::CHECKSUM);
        Ok(Edited {
            file: self.file,
            sections: self.sections.into_iter().map(|section| section.header).collect(),
            filler: self.filler,
            checksum_offset,
        })
    }

    /// A placement's RVA and its offset in the new file.
    fn addresses(&self, placement: &Placement) -> (u32, u32) {
        let header = &self.sections[placement.section].header;
        (header.rva + placement.offset, header.file_offset + placement.offset)
    }
}

/// The bytes of the file behind a section's contents.
fn padding_of(header: &SectionHeader) -> Range<usize> {
    header.file_offset as usize + header.virtual_size as usize..header.file_range().end
}
