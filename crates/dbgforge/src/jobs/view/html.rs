//! The view as one page. Each function and each file is a line of JSON, which the page parses only when it is shown.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::Listing;
use super::sources::{SourceFile, Sources};
use crate::Report;
use crate::support::files::bare_name;

pub(super) struct Page {
    title: String,
    /// Each one's name and number of instructions.
    functions: Vec<(String, usize)>,
}

/// As much of a file as the page shows.
#[derive(Serialize)]
struct ShownFile<'a> {
    path: &'a str,
    lines: BTreeMap<u32, &'a str>,
    alarm: &'static str,
}

impl<'a> ShownFile<'a> {
    fn of(file: &'a SourceFile) -> Self {
        /// As in the page's script.
        const CONTEXT_LINES: u32 = 2;
        let near = |line: &u32| line.saturating_sub(CONTEXT_LINES).max(1)..=line.saturating_add(CONTEXT_LINES);
        let with_text = |line: u32| Some((line, file.lines.get(line as usize - 1)?.as_str()));
        let alarm = if file.is_withheld {
            "The source was not embedded, since it is hidden or lies in another folder. To embed it, pass --source-dir."
        } else if file.differs {
            "This file has changed since it was compiled."
        } else if file.lines.is_empty() {
            "The source was not found."
        } else {
            ""
        };
        Self { path: &file.path, lines: file.used.iter().flat_map(near).filter_map(with_text).collect(), alarm }
    }
}

/// Inside a script only these two could start markup.
fn put_line(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", serde_json::to_string(value)?.replace("</", "<\\/").replace("<!", "\\u003c!"))
}

impl Page {
    pub fn start(input: &Path, out: &mut dyn Write) -> io::Result<Self> {
        write!(
            out,
            "{}<style>\n{}</style>\n<script type=\"text/plain\" id=\"data\">",
            include_str!("page.html"),
            include_str!("page.css")
        )?;
        Ok(Self { title: bare_name(input), functions: Vec::new() })
    }

    pub fn add(&mut self, listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
        self.functions.push((listing.name.clone(), listing.code.len()));
        put_line(listing, out)
    }

    pub fn finish(self, sources: &Sources, report: &mut Report, out: &mut dyn Write) -> io::Result<()> {
        for file in sources.files.values() {
            let shown = ShownFile::of(file);
            let found = file.found.as_ref().map(|path| path.display().to_string());
            if !shown.lines.is_empty() {
                report.embedded_sources.extend(found);
            } else if file.is_withheld && !file.used.is_empty() {
                report.withheld_sources.extend(found);
            }
            put_line(&shown, out)?;
        }
        put_line(&serde_json::json!({ "title": self.title, "functions": self.functions }), out)?;
        write!(out, "</script>\n<script>\n{}</script>\n", include_str!("page.js"))
    }
}
