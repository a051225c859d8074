//! The view as one page. Each function and each file is a line of JSON, which the page parses only when it is shown.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::Listing;
use super::sources::Sources;
use crate::support::files::bare_name;

pub(super) struct Page {
    title: String,
    /// Each one's name and number of instructions.
    functions: Vec<(String, usize)>,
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

    pub fn finish(self, sources: &Sources, out: &mut dyn Write) -> io::Result<()> {
        sources.files.values().try_for_each(|file| put_line(file, out))?;
        put_line(&serde_json::json!({ "title": self.title, "functions": self.functions }), out)?;
        write!(out, "</script>\n<script>\n{}</script>\n", include_str!("page.js"))
    }
}
