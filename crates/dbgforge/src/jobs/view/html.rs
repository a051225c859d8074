//! The view as one page. Its data are records of JSON, one on a line: the functions, the files, and the inlined functions.
//! They are compressed in chunks, which the page inflates when it needs them. The last chunk is the index.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use hashbrown::HashSet;
use indexmap::IndexMap;
use serde::Serialize;

use super::listing::{Line, ListedScope, Listing, Row};
use super::sources::{SourceFile, Sources};
use crate::Report;
use crate::model::RangeSet;
use crate::support::files::bare_name;

/// A browser inflates this much in a few milliseconds.
const CHUNK_SIZE: usize = 256 << 10;

const SCRIPTS: [&str; 7] = [
    include_str!("page/data.js"),
    include_str!("page/elements.js"),
    include_str!("page/listing.js"),
    include_str!("page/panes.js"),
    include_str!("page/details.js"),
    include_str!("page/search.js"),
    include_str!("page/main.js"),
];

#[derive(Default, Serialize)]
struct Index<'a> {
    title: String,
    summary: Option<&'a str>,
    /// Each one's name, its number of instructions, whether it is the user's, its bias in hexadecimal, and its entry.
    functions: Vec<(String, usize, bool, String, u64)>,
    /// The first position, the length and the function of each range of code.
    parts: Vec<(u64, u64, usize)>,
    /// Each one's path, and whether it is the user's.
    files: Vec<(&'a str, bool)>,
    /// The number of each chunk's first record.
    chunks: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Page {
    index: Index<'static>,
    /// By name, the first copy in each function: that function, the scope, and whether the copy's code is the user's.
    inlined: IndexMap<String, Vec<(usize, usize, bool)>>,
    records: usize,
    chunk: Vec<u8>,
}

/// A function's instructions by columns, which compress better than rows.
#[derive(Serialize)]
struct ShownFunction<'a> {
    /// Each position less the one before it.
    steps: Vec<u64>,
    texts: Vec<&'a str>,
    lines: Vec<Option<Line>>,
    innermost: Vec<usize>,
    /// How many loops are around each.
    depths: Vec<usize>,
    /// The instructions at which loops start.
    headers: Vec<usize>,
    /// An instruction, the word of its text, the distance to the target, and whether it jumps there.
    links: Vec<(usize, usize, i64, bool)>,
    scopes: &'a [ListedScope],
}

impl<'a> ShownFunction<'a> {
    fn of(listing: &'a Listing) -> Self {
        let rows = &listing.rows;
        let loops = listing.loops();
        let positions = || rows.iter().map(|row| row.instruction.position.0);
        let links = |(index, Row { instruction, .. }): (usize, &'a Row)| {
            let from = instruction.position.0;
            instruction
                .links
                .iter()
                .map(move |link| (index, link.word, link.target.0.wrapping_sub(from) as i64, link.is_jump))
        };
        Self {
            steps: positions().zip([0].into_iter().chain(positions())).map(|(own, last)| own - last).collect(),
            texts: rows.iter().map(|row| row.instruction.text.as_str()).collect(),
            lines: rows.iter().map(|row| row.line).collect(),
            innermost: rows.iter().map(|row| row.scope).collect(),
            depths: (0..rows.len()).map(|index| loops.around(index).count()).collect(),
            headers: (0..rows.len()).filter(|&index| loops.around(index).next() == Some(index)).collect(),
            links: rows.iter().enumerate().flat_map(links).collect(),
            scopes: &listing.scopes,
        }
    }
}

/// As much of a file as the page shows.
#[derive(Serialize)]
struct ShownFile<'a> {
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
        Self { lines: file.used.iter().flat_map(near).filter_map(with_text).collect(), alarm }
    }
}

/// Base 64 can start no markup, whatever the text was.
fn write_chunk(bytes: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    writeln!(out, "<script type=\"text/plain\">{}</script>", BASE64_STANDARD.encode(encoder.finish()?))
}

impl Page {
    pub fn start(input: &Path, out: &mut dyn Write) -> io::Result<Self> {
        let style = format!("<style>\n{}</style>\n<nav>", include_str!("page/style.css"));
        out.write_all(include_str!("page/layout.html").replacen("<nav>", &style, 1).as_bytes())?;
        Ok(Self { index: Index { title: bare_name(input), ..Index::default() }, ..Self::default() })
    }

    fn put(&mut self, record: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
        if self.chunk.len() >= CHUNK_SIZE {
            write_chunk(&std::mem::take(&mut self.chunk), out)?;
        }
        if self.chunk.is_empty() {
            self.index.chunks.push(self.records);
        }
        self.records += 1;
        serde_json::to_writer(&mut self.chunk, record)?;
        writeln!(self.chunk)
    }

    pub fn add(
        &mut self,
        listing: &Listing,
        parts: &RangeSet,
        sources: &Sources,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let number = self.index.functions.len();
        let is_own = |file: Option<usize>| file.is_some_and(|file| sources.files[file].is_own);
        let bias = format!("{:#x}", listing.bias);
        self.index.functions.push((
            listing.name.clone(),
            listing.rows.len(),
            is_own(listing.file()),
            bias,
            listing.entry.0,
        ));
        self.index.parts.extend(parts.iter().map(|part| (part.start.0, part.len(), number)));
        let mut seen = HashSet::new();
        for row in &listing.rows {
            let (mut scope, mut line) = (row.scope, row.line);
            while scope > 0 && seen.insert(scope) {
                if let Some((name, call)) = &listing.scopes[scope].inlined {
                    let copies = self.inlined.entry(name.clone()).or_default();
                    if copies.last().is_none_or(|copy| copy.0 != number) {
                        copies.push((number, scope, is_own(line.map(|line| line.0))));
                    }
                    line = *call;
                }
                scope = listing.scopes[scope].parent;
            }
        }
        self.put(&ShownFunction::of(listing), out)
    }

    pub fn finish(
        mut self,
        summary: Option<&str>,
        sources: &Sources,
        report: &mut Report,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        for file in sources.files.values() {
            let shown = ShownFile::of(file);
            let found = file.found.as_ref().map(|path| path.display().to_string());
            if !shown.lines.is_empty() {
                report.embedded_sources.extend(found);
            } else if file.is_withheld {
                report.withheld_sources.extend(found);
            }
            self.put(&shown, out)?;
        }
        // The list of inlined functions is large, and only a search needs it.
        if !self.chunk.is_empty() {
            write_chunk(&std::mem::take(&mut self.chunk), out)?;
        }
        let inlined = Vec::from_iter(std::mem::take(&mut self.inlined));
        self.put(&inlined, out)?;
        write_chunk(&self.chunk, out)?;

        self.index.parts.sort_unstable();
        let files = sources.files.values().map(|file| (file.path.as_str(), file.is_own)).collect();
        write_chunk(&serde_json::to_vec(&Index { summary, files, ..self.index })?, out)?;
        write!(out, "<script type=\"module\">\n{}</script>\n", SCRIPTS.join("\n"))
    }
}
