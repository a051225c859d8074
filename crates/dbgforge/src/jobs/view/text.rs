//! The view for a terminal: each run of instructions under its source line.

use std::io::{self, Write};

use super::sources::Sources;
use super::{Line, Listing};
use crate::model::path::file_name;
use crate::support::text::escape_control_chars;

pub(super) fn write(listing: &Listing, sources: &Sources, has_color: bool, out: &mut dyn Write) -> io::Result<()> {
    let [bold, blue, faint, plain] =
        ["\x1b[1m", "\x1b[36m", "\x1b[2m", "\x1b[0m"].map(|code| if has_color { code } else { "" });
    let name = |(file, line): Line| format!("{}:{line}", escape_control_chars(file_name(&sources.files[file].path)));
    let calls = |scope: usize| {
        let outer = std::iter::successors(Some(scope), |&index| (index > 0).then(|| listing.scopes[index].parent));
        Vec::from_iter(outer.filter_map(|index| listing.scopes[index].inlined.as_ref()))
    };
    writeln!(out, "{bold}{}{plain}", escape_control_chars(&listing.name))?;
    for run in listing.code.chunk_by(|a, b| a.2 == b.2 && (a.3 == b.3 || calls(a.3) == calls(b.3))) {
        match run[0].2 {
            Some((file, line)) => {
                let source = &sources.files[file];
                let text = source.lines.get(line as usize - 1).map_or(String::new(), |text| {
                    format!("  {}", escape_control_chars(&text.trim().replace('\t', " ")))
                });
                let warning = if source.differs { " (the file has changed)" } else { "" };
                writeln!(out, "  {blue}{}{warning}{plain}{bold}{text}{plain}", name((file, line)))?;
            }
            None => writeln!(out, "  {faint}(no line){plain}")?,
        }
        for (callee, call) in calls(run[0].3) {
            writeln!(
                out,
                "    {faint}in {}, inlined at {}{plain}",
                escape_control_chars(callee),
                call.map_or_else(|| "no line".to_owned(), name)
            )?;
        }
        run.iter().try_for_each(|(address, text, ..)| {
            writeln!(out, "      {faint}{address}{plain}  {}", escape_control_chars(text))
        })?;
    }
    writeln!(out)
}
