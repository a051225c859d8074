//! Edits a PDB's streams in place.

pub fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}

pub fn half(bytes: &[u8], at: usize) -> usize {
    word(&[bytes[at], bytes[at + 1], 0, 0], 0)
}

pub fn set(bytes: &mut [u8], at: usize, value: usize, size: usize) {
    bytes[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
}

pub fn swap(bytes: &mut [u8], a: usize, b: usize, size: usize) {
    (0..size).for_each(|index| bytes.swap(a + index, b + index));
}

/// The offset of each record of a kind, among those from `at` on.
pub fn records(bytes: &[u8], at: usize, kind: usize) -> Vec<usize> {
    let next = |&at: &usize| Some(at + 2 + half(bytes, at)).filter(|&next| next + 4 <= bytes.len());
    std::iter::successors(Some(at), next).filter(|&at| half(bytes, at + 2) == kind).collect()
}

pub const PAGE: usize = 4096;
pub const INFO: usize = 1;
pub const TYPES: usize = 2;
pub const DBI: usize = 3;

pub struct Pdb {
    pub file: Vec<u8>,
    /// Each stream's size, and where in the file the directory lists its pages.
    pub streams: Vec<(usize, usize)>,
}

impl Pdb {
    pub fn new(file: Vec<u8>) -> Self {
        let directory = PAGE * word(&file, PAGE * word(&file, 52));
        assert!(word(&file, 44) <= PAGE);
        let count = word(&file, directory);
        let mut list = directory + 4 + 4 * count;
        let mut streams = Vec::new();
        for size in (0..count).map(|number| word(&file, directory + 4 + 4 * number)) {
            streams.push((size, list));
            list += 4 * size.div_ceil(PAGE);
        }
        Self { file, streams }
    }

    fn place(&self, stream: usize, offset: usize) -> usize {
        PAGE * word(&self.file, self.streams[stream].1 + 4 * (offset / PAGE)) + offset % PAGE
    }

    pub fn stream(&self, number: usize) -> Vec<u8> {
        (0..self.streams[number].0).map(|offset| self.file[self.place(number, offset)]).collect()
    }

    pub fn edit(&mut self, number: usize, edit: impl FnOnce(&mut [u8])) {
        let mut bytes = self.stream(number);
        edit(&mut bytes);
        for (offset, byte) in bytes.into_iter().enumerate() {
            let at = self.place(number, offset);
            self.file[at] = byte;
        }
    }

    /// The stream whose number the DBI stream has at an offset.
    pub fn named_in_dbi(&self, at: usize) -> usize {
        half(&self.stream(DBI), at)
    }

    /// Where the DBI stream's list of optional streams starts.
    pub fn optional_streams(&self) -> usize {
        let dbi = self.stream(DBI);
        dbi.len() - word(&dbi, 48)
    }

    /// Edits the first module's symbols and its subsections.
    pub fn edit_module(&mut self, edit: impl FnOnce(&mut [u8], &mut [u8])) {
        let symbols = word(&self.stream(DBI), 100);
        let subsections = word(&self.stream(DBI), 108);
        self.edit(self.named_in_dbi(98), |bytes| {
            let (symbols, rest) = bytes.split_at_mut(symbols);
            edit(symbols, &mut rest[..subsections]);
        });
    }

    /// Edits the first module from its first symbol of a kind on.
    pub fn edit_symbol(&mut self, kind: usize, edit: impl FnOnce(&mut [u8])) {
        self.edit_module(|symbols, _| {
            let at = records(symbols, 4, kind)[0];
            edit(&mut symbols[at..]);
        });
    }

    /// Edits the last type record of a kind.
    pub fn edit_type(&mut self, kind: usize, edit: impl FnOnce(&mut [u8])) {
        self.edit(TYPES, |types| {
            let at = records(types, 56, kind).pop().unwrap();
            edit(&mut types[at..]);
        });
    }

    /// Edits the contents of the first module's first subsection of a kind.
    pub fn edit_subsection(&mut self, kind: usize, edit: impl FnOnce(&mut [u8])) {
        self.edit_module(|_, all| {
            let mut starts =
                std::iter::successors(Some(0), |&at| Some((at + 8 + word(all, at + 4)).next_multiple_of(4)));
            let at = starts.find(|&at| word(all, at) == kind).unwrap();
            edit(&mut all[at + 8..]);
        });
    }

    pub fn stream_starting(&self, start: &[u8]) -> usize {
        (0..self.streams.len()).find(|&number| self.stream(number).starts_with(start)).unwrap()
    }
}
