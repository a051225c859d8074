//! Lays JSON out for reading: outer levels get a line for each element, and inner ones stay on theirs.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::support::text::escape_control_chars;

/// `value`, as it stands at `indent` levels from the margin, with its outermost `levels` broken into lines.
pub fn to_text(value: &impl Serialize, indent: usize, levels: usize) -> String {
    let mut out = Vec::new();
    // Writing to memory cannot fail, and the format's maps have only strings as keys.
    let _ = value.serialize(&mut Serializer::with_formatter(&mut out, Layout { indent, levels, depth: 0 }));
    String::from_utf8_lossy(&out).into_owned()
}

struct Layout {
    indent: usize,
    levels: usize,
    depth: usize,
}

impl Layout {
    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        out.write_all(bracket)
    }

    fn element<W: ?Sized + Write>(&self, out: &mut W, is_first: bool) -> io::Result<()> {
        match (self.depth <= self.levels, is_first) {
            (true, _) => write!(out, "{}\n{:2$}", if is_first { "" } else { "," }, "", 2 * (self.indent + self.depth)),
            (false, true) => Ok(()),
            (false, false) => out.write_all(b", "),
        }
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if self.depth < self.levels {
            write!(out, "\n{:1$}", "", 2 * (self.indent + self.depth))?;
        }
        out.write_all(bracket)
    }
}

impl Formatter for Layout {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        out.write_all(escape_control_chars(fragment).as_bytes())
    }

    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.element(out, is_first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.element(out, is_first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }
}
