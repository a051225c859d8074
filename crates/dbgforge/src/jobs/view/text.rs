//! The view for a terminal: each run of instructions under its source line.

use std::io::{self, Write};

use super::listing::{Line, Listing, Row};
use super::sources::Sources;
use crate::model::path::file_name;
use crate::support::text::escape_control_chars;

/// Generated code can have a whole program on one line.
const MAX_LINE_LENGTH: usize = 160;

/// At most so many bytes of a text, and a sign if there are more.
pub(super) fn cut(text: &str, length: usize) -> String {
    if text.len() > length { format!("{}…", &text[..text.floor_char_boundary(length)]) } else { text.to_owned() }
}

pub(super) fn write(listing: &Listing, sources: &Sources, has_color: bool, out: &mut dyn Write) -> io::Result<()> {
    let [bold, blue, faint, plain] =
        ["\x1b[1m", "\x1b[36m", "\x1b[2m", "\x1b[0m"].map(|code| if has_color { code } else { "" });
    let name = |(file, line): Line| format!("{}:{line}", escape_control_chars(file_name(&sources.files[file].path)));
    let calls = |row: &Row| Vec::from_iter(listing.calls(row.scope));
    writeln!(out, "{bold}{}{plain}", escape_control_chars(&listing.name))?;
    for run in listing.rows.chunk_by(|a, b| a.line == b.line && (a.scope == b.scope || calls(a) == calls(b))) {
        match run[0].line {
            Some((file, line)) => {
                let source = &sources.files[file];
                let text = source.lines.get(line as usize - 1).map_or(String::new(), |text| {
                    format!("  {}", escape_control_chars(&cut(text.trim(), MAX_LINE_LENGTH).replace('\t', " ")))
                });
                let warning = if source.differs { " (the file has changed)" } else { "" };
                writeln!(out, "  {blue}{}{warning}{plain}{bold}{text}{plain}", name((file, line)))?;
            }
            None => writeln!(out, "  {faint}(no line){plain}")?,
        }
        for (callee, call) in calls(&run[0]) {
            writeln!(
                out,
                "    {faint}in {}, inlined at {}{plain}",
                escape_control_chars(callee),
                call.map_or_else(|| "no line".to_owned(), name)
            )?;
        }
        for Row { instruction, .. } in run {
            let address = instruction.position.0.wrapping_add(listing.bias);
            writeln!(out, "      {faint}{address:04x}{plain}  {}", escape_control_chars(&instruction.text))?;
        }
    }
    writeln!(out)
}
