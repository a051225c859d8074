//! The words of a record. Each but the last is followed by a space.

pub trait PutText {
    fn word(&mut self, word: &str) -> &mut Self;
    fn digits(&mut self, number: u64) -> &mut Self;
    fn decimal(&mut self, number: u64) -> &mut Self;
    fn hex(&mut self, number: u64) -> &mut Self;
    /// Takes the place of the last space.
    fn end_record(&mut self);
    /// A name reaches to the end of its line, so it must not have one inside.
    fn last_name(&mut self, name: &str);
}

impl PutText for Vec<u8> {
    fn word(&mut self, word: &str) -> &mut Self {
        self.extend_from_slice(word.as_bytes());
        self.push(b' ');
        self
    }

    fn digits(&mut self, number: u64) -> &mut Self {
        self.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        self
    }

    fn decimal(&mut self, number: u64) -> &mut Self {
        self.digits(number).word("")
    }

    fn hex(&mut self, number: u64) -> &mut Self {
        let places = (0..=number.max(1).ilog2() / 4).rev();
        self.extend(places.map(|place| b"0123456789abcdef"[(number >> (4 * place) & 0xf) as usize]));
        self.word("")
    }

    fn end_record(&mut self) {
        self.pop();
        self.push(b'\n');
    }

    fn last_name(&mut self, name: &str) {
        let name = if name.trim().is_empty() { "<unnamed>" } else { name };
        self.extend(name.bytes().map(|byte| if byte.is_ascii_control() { b'?' } else { byte }));
        self.push(b'\n');
    }
}
