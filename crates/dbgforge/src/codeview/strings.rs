//! The table of strings that files and frame data refer to.

use hashbrown::HashMap;

use crate::support::bytes::Put;

pub struct Strings {
    /// Each at its offset.
    pub bytes: Vec<u8>,
    /// Of all but the empty one.
    pub offsets: Vec<u32>,
    known: HashMap<String, u32>,
}

impl Strings {
    pub fn new() -> Self {
        Self { bytes: vec![0], offsets: Vec::new(), known: HashMap::from([(String::new(), 0)]) }
    }

    pub fn intern(&mut self, text: &str) -> u32 {
        *self.known.entry_ref(text).or_insert_with(|| {
            let offset = self.bytes.len() as u32;
            self.bytes.c_string(text);
            self.offsets.push(offset);
            offset
        })
    }
}
