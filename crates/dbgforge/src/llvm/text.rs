//! Numbered lines of metadata.

use std::fmt::{self, Display, Write};

use hashbrown::HashMap;

/// A string of any bytes, as LLVM reads one.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for byte in self.0.bytes() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}

/// A node's number, or `null`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reference(pub Option<u32>);

impl Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(number) => write!(f, "!{number}"),
            None => f.write_str("null"),
        }
    }
}

#[derive(Default)]
pub struct Lines {
    pub text: String,
    pub next: u32,
    known: HashMap<String, Reference>,
}

impl Lines {
    pub fn starting_at(next: u32) -> Self {
        Self { next, ..Self::default() }
    }

    /// A number for a node that is defined later.
    pub fn reserve(&mut self) -> Reference {
        self.next = self.next.wrapping_add(1);
        Reference(Some(self.next.wrapping_sub(1)))
    }

    pub fn define(&mut self, node: Reference, text: impl Display) {
        let _ = writeln!(self.text, "{node} = {text}");
    }

    /// Equal nodes stand once.
    pub fn add(&mut self, text: String) -> Reference {
        self.known.get(&text).copied().unwrap_or_else(|| {
            let node = self.reserve();
            self.define(node, &text);
            self.known.insert(text, node);
            node
        })
    }

    pub fn list(&mut self, nodes: impl IntoIterator<Item = Reference>) -> Reference {
        let nodes: Vec<_> = nodes.into_iter().map(|node| node.to_string()).collect();
        self.add(format!("!{{{}}}", nodes.join(", ")))
    }
}
