//! Finds the streams of an MSF container.

use bytes::Bytes;

use crate::pdb::msf::MAGIC;
use crate::support::fields::{Fields, words};
use crate::support::files::Mapping;

#[derive(Clone, Default)]
pub struct Stream {
    pub size: usize,
    pub pages: Vec<u32>,
}

pub struct Streams {
    pub file: Bytes,
    pub page_size: usize,
    pub page_count: u32,
    /// Which of the two free page maps holds: 1 or 2.
    pub free_page_map: u32,
    /// The pages of the directory, and those that list them.
    pub directory_pages: Vec<u32>,
    pub list: Vec<Stream>,
    /// That of `file`, if it is mapped.
    pub mapping: Option<Mapping>,
}

impl Streams {
    pub fn parse(file: Bytes) -> Result<Self, String> {
        let header = file.strip_prefix(MAGIC).and_then(|rest| rest.get(..20)).ok_or("its header is cut short")?;
        let header: Vec<u32> = words(header).collect();
        let page_size = header[0] as usize;
        let page_count = header[2];
        let directory_size = header[3] as usize;
        if !page_size.is_power_of_two() || !(512..=65536).contains(&page_size) {
            return Err(format!("its pages have {page_size} bytes"));
        }
        if page_count as usize > file.len() / page_size || page_count == 0 {
            return Err(format!(
                "it should have {page_count} pages of {page_size} bytes, and has {} bytes",
                file.len()
            ));
        }
        let free_page_map = header[1];
        let mut streams =
            Self { file, page_size, page_count, free_page_map, directory_pages: vec![], list: vec![], mapping: None };
        let map_size = 4 * directory_size.div_ceil(page_size);
        let mut budget = page_count as usize;
        let lost = "its directory of streams is cut short, or names pages that it lacks";
        let map =
            streams.take(&mut Fields(&streams.file[MAGIC.len() + 20..page_size]), map_size, &mut budget).ok_or(lost)?;
        let directory = streams.take(&mut Fields(&streams.read(&map)), directory_size, &mut budget).ok_or(lost)?;
        let bytes = streams.read(&directory);
        let mut fields = Fields(&bytes);
        let mut budget = 2 * page_count as usize;
        let sizes = words(fields.counted(4).ok_or(lost)?).map(|size| if size == u32::MAX { 0 } else { size as usize });
        let list: Option<_> = sizes.take(1 << 16).map(|size| streams.take(&mut fields, size, &mut budget)).collect();
        streams.list = list.ok_or(lost)?;
        streams.directory_pages = [map.pages, directory.pages].concat();
        Ok(streams)
    }

    /// Reads a stream's page numbers. `budget` keeps repeated pages from making streams larger than the file.
    fn take(&self, fields: &mut Fields, size: usize, budget: &mut usize) -> Option<Stream> {
        let count = size.div_ceil(self.page_size);
        *budget = budget.checked_sub(count)?;
        let pages: Vec<_> = words(fields.bytes(4 * count)?).collect();
        pages.iter().all(|&page| page < self.page_count).then_some(Stream { size, pages })
    }

    pub fn page(&self, number: u32) -> &[u8] {
        &self.file[number as usize * self.page_size..][..self.page_size]
    }

    fn read(&self, Stream { size, pages }: &Stream) -> Bytes {
        if pages.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            let start = pages.first().map_or(0, |&first| first as usize * self.page_size);
            return self.file.slice(start..start + size);
        }
        Bytes::from(pages.iter().map(|&page| self.page(page)).collect::<Vec<_>>().concat()).slice(..size)
    }

    /// Keeps a large file from staying in the process's memory.
    pub fn release(&self) {
        self.mapping.iter().for_each(Mapping::release);
    }

    /// A release costs more than reading a small module does, so those share one.
    pub fn release_after_module(&self, number: usize, size: usize) {
        const SMALL_MODULE: usize = 32 << 10;
        if size > SMALL_MODULE || number.is_multiple_of(128) {
            self.release();
        }
    }

    pub fn get(&self, number: usize) -> Option<Bytes> {
        self.list.get(number).map(|stream| self.read(stream))
    }
}
