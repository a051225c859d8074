//! Writes the MSF container front to back, so that a stream leaves memory as soon as it is complete.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use crate::support::bytes::Put;

pub const MAGIC: &[u8; 32] = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0";
pub const PAGE_SIZES: [u32; 4] = [4096, 8192, 16384, 32768];
pub const NO_STREAM: u16 = u16::MAX;
/// Readers accept this many pages, whatever their size: 4 GiB of the smallest.
const MAX_PAGES: u32 = 1 << 20;
/// The streams that readers find by number: the old directory, info, types, DBI and ids.
const FIXED_STREAMS: usize = 5;

#[derive(Clone, Default)]
struct Stream {
    size: u32,
    pages: Vec<u32>,
}

/// A stream that grows while others are written. Its first page waits for the header.
pub struct OpenStream {
    first_page: Vec<u8>,
    written: Stream,
    rest: Vec<u8>,
}

impl OpenStream {
    pub fn with_header(size: usize) -> Self {
        Self { first_page: vec![0; size], written: Stream::default(), rest: Vec::new() }
    }
}

impl Stream {
    fn join(&mut self, more: Stream) -> io::Result<()> {
        self.size = stream_size(self.size as usize + more.size as usize)?;
        self.pages.extend(more.pages);
        Ok(())
    }
}

fn stream_size(size: usize) -> io::Result<u32> {
    let too_long = |_| io::Error::other("one of its streams would pass the format's limit of 2 GiB");
    Ok(i32::try_from(size).map_err(too_long)? as u32)
}

pub struct Msf<W: Write> {
    out: BufWriter<W>,
    page_size: u32,
    page_count: u32,
    max_pages: u32,
    streams: Vec<Stream>,
    zeros: Vec<u8>,
}

impl<W: Write + Seek> Msf<W> {
    pub fn new(out: W, page_size: u32) -> io::Result<Self> {
        let mut msf = Self {
            out: BufWriter::with_capacity(1 << 18, out),
            page_size,
            page_count: 0,
            max_pages: MAX_PAGES,
            streams: vec![Stream::default(); FIXED_STREAMS],
            zeros: vec![0; page_size as usize],
        };
        msf.write_stream(&[MAGIC])?;
        Ok(msf)
    }

    /// Pages 1 and 2 of each interval belong to the free page maps. They are filled in at the end.
    fn skip_free_page_maps(&mut self) -> io::Result<()> {
        if self.page_count % self.page_size == 1 {
            self.out.write_all(&vec![0xff; 2 * self.page_size as usize])?;
            self.page_count += 2;
        }
        Ok(())
    }

    fn write_stream(&mut self, parts: &[&[u8]]) -> io::Result<Stream> {
        let size = stream_size(parts.iter().map(|part| part.len()).sum())?;
        let mut pages = Vec::new();
        let mut room = 0;
        for &(mut part) in parts {
            while !part.is_empty() {
                if room == 0 {
                    self.skip_free_page_maps()?;
                    // Up to the next free page map, pages follow each other.
                    let run = (self.page_size - (self.page_count + self.page_size - 1) % self.page_size)
                        .min(size.div_ceil(self.page_size) - pages.len() as u32);
                    pages.extend(self.page_count..self.page_count + run);
                    self.page_count += run;
                    room = (run * self.page_size) as usize;
                }
                let (now, later) = part.split_at(room.min(part.len()));
                self.out.write_all(now)?;
                part = later;
                room -= now.len();
            }
        }
        self.out.write_all(&self.zeros[..room])?;
        Ok(Stream { size, pages })
    }

    /// Writes a new stream, and returns its number.
    pub fn add(&mut self, parts: &[&[u8]]) -> io::Result<u16> {
        let number = u16::try_from(self.streams.len()).ok().filter(|&number| number != NO_STREAM);
        let number = number.ok_or_else(|| io::Error::other("it would pass the format's limit of 65,535 streams"))?;
        let stream = self.write_stream(parts)?;
        self.streams.push(stream);
        Ok(number)
    }

    /// Writes one of the streams with a fixed number.
    pub fn set(&mut self, number: usize, parts: &[&[u8]]) -> io::Result<()> {
        self.streams[number] = self.write_stream(parts)?;
        Ok(())
    }

    pub fn append(&mut self, stream: &mut OpenStream, bytes: &[u8]) -> io::Result<()> {
        let page_size = self.page_size as usize;
        let (first, bytes) = bytes.split_at(bytes.len().min(page_size - stream.first_page.len()));
        stream.first_page.bytes(first);
        let whole_pages = (stream.rest.len() + bytes.len()) / page_size * page_size;
        let (now, later) = bytes.split_at(whole_pages.saturating_sub(stream.rest.len()));
        if whole_pages > 0 {
            stream.written.join(self.write_stream(&[&stream.rest, now])?)?;
            stream.rest.clear();
        }
        stream.rest.bytes(later);
        Ok(())
    }

    /// Makes it the stream with a fixed number.
    pub fn close(&mut self, number: usize, stream: OpenStream, header: &[u8]) -> io::Result<()> {
        self.set(number, &[header, &stream.first_page[header.len()..]])?;
        let rest = self.write_stream(&[&stream.rest])?;
        [stream.written, rest].into_iter().try_for_each(|part| self.streams[number].join(part))
    }

    /// If it has too many pages, the file is not whole, and the result can copy its streams into another.
    pub fn finish(mut self) -> io::Result<Option<Overflow>> {
        let mut directory = Vec::new();
        directory.u32(self.streams.len() as u32);
        let sizes = self.streams.iter().map(|stream| stream.size);
        sizes.chain(self.streams.iter().flat_map(|stream| stream.pages.iter().copied())).fold(&mut directory, Put::u32);
        let directory = self.write_stream(&[&directory])?;
        let mut map = Vec::new();
        directory.pages.iter().copied().fold(&mut map, Put::u32);
        let map = self.write_stream(&[&map])?;
        self.skip_free_page_maps()?;
        let map_page = match map.pages[..] {
            [page] if self.page_count <= self.max_pages => page,
            _ => {
                self.out.flush()?;
                return Ok(Some(Overflow {
                    page_size: self.page_size,
                    max_pages: self.max_pages,
                    streams: self.streams,
                }));
            }
        };

        let mut header = MAGIC.to_vec();
        header.u32(self.page_size).u32(1).u32(self.page_count).u32(directory.size).u32(0).u32(map_page);
        self.out.rewind()?;
        self.out.write_all(&header)?;
        // Every page is in use, those of both maps too: Visual Studio refuses the file otherwise.
        let mut free = vec![0; self.page_count as usize / 8];
        free.push(0xff << (self.page_count % 8));
        free.resize(free.len().next_multiple_of(self.page_size as usize), 0xff);
        for (interval, page) in (0u64..).zip(free.chunks(self.page_size as usize)) {
            self.out.seek(SeekFrom::Start((interval * u64::from(self.page_size) + 1) * u64::from(self.page_size)))?;
            self.out.write_all(&page.repeat(2))?;
        }
        self.out.flush().map(|()| None)
    }
}

/// The streams of a file that has more pages than readers accept.
pub struct Overflow {
    page_size: u32,
    max_pages: u32,
    streams: Vec<Stream>,
}

impl Overflow {
    pub fn to_error(&self) -> io::Error {
        io::Error::new(io::ErrorKind::FileTooLarge, format!("it is too large for pages of {} bytes", self.page_size))
    }

    /// Copies the streams into a file with the smallest pages that hold them, since old readers know only small ones.
    pub fn repack(&self, mut from: impl Read + Seek, mut to: impl Write + Seek) -> io::Result<()> {
        let pages = |size: u32| self.streams.iter().map(|stream| u64::from(stream.size.div_ceil(size))).sum::<u64>();
        // The directory lists every page, and its own pages are listed in one.
        let fits = |size: u32| {
            let directory = (4 * (1 + self.streams.len() as u64 + pages(size))).div_ceil(size.into());
            let total = pages(size) + directory + 2;
            4 * directory <= size.into() && total + 2 * (total / u64::from(size - 2) + 1) <= self.max_pages.into()
        };
        let size = PAGE_SIZES.into_iter().find(|&size| size > self.page_size && fits(size));
        let mut msf = Msf::new(&mut to, size.ok_or_else(|| self.to_error())?)?;
        msf.streams.clear();
        let mut buffer = Vec::new();
        for stream in &self.streams {
            let mut copy = Stream::default();
            // A multiple of every size of page.
            for pages in stream.pages.chunks(256) {
                buffer.clear();
                for run in pages.chunk_by(|a, b| a + 1 == *b) {
                    from.seek(SeekFrom::Start(u64::from(run[0]) * u64::from(self.page_size)))?;
                    (&mut from).take(run.len() as u64 * u64::from(self.page_size)).read_to_end(&mut buffer)?;
                }
                buffer.truncate((stream.size - copy.size) as usize);
                copy.join(msf.write_stream(&[&buffer])?)?;
            }
            msf.streams.push(copy);
        }
        msf.finish()?.map_or(Ok(()), |overflow| Err(overflow.to_error()))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::pdb::read::msf::Streams;

    #[test]
    fn too_many_pages_become_the_smallest_that_fit() {
        let contents: Vec<Vec<u8>> =
            [0, 1, 4096, 2_500_001].map(|size| (0..size).map(|at: u32| (at % 251) as u8).collect()).into();
        for (max_pages, page_size) in [(600, Some(8192)), (300, Some(16384)), (50, None)] {
            let mut first = Cursor::new(Vec::new());
            let mut msf = Msf::new(&mut first, 4096).unwrap();
            msf.max_pages = max_pages;
            let mut open = OpenStream::with_header(4);
            for bytes in &contents {
                msf.append(&mut open, &bytes[..bytes.len().min(9000)]).unwrap();
                msf.add(&[bytes]).unwrap();
            }
            msf.close(2, open, b"head").unwrap();
            let overflow = msf.finish().unwrap().unwrap();
            let mut second = Cursor::new(Vec::new());
            assert_eq!(overflow.repack(first, &mut second).is_ok(), page_size.is_some());
            let Some(page_size) = page_size else { continue };
            let read = Streams::parse(second.into_inner().into()).unwrap();
            assert_eq!(read.page_size, page_size);
            assert!(read.page_count <= max_pages);
            assert_eq!(read.get(2).unwrap(), [b"head", &[0][..], &contents[2], &contents[3][..9000]].concat());
            assert!((FIXED_STREAMS..).zip(&contents).all(|(number, bytes)| read.get(number).unwrap() == bytes));
        }
    }
}
