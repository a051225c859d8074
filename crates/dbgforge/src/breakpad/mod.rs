//! Writes Breakpad's symbol files.

mod functions;
mod stack;
mod text;

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use indexmap::IndexSet;

use self::functions::{EncodedUnit, Table, UnitEncoder};
use self::text::PutText;
use crate::Report;
use crate::convert::Writer;
use crate::model::{Position, Range, RangeSet, Text};
use crate::program::Program;
use crate::support::parallel;
use crate::target::{Architecture, Platform};

/// What the first lines say.
pub struct Module {
    /// That of the PDB on Windows.
    pub name: String,
    pub id: String,
    /// With the image's name on Windows.
    pub code_id: Option<String>,
    /// The position that addresses count from.
    pub origin: Position,
}

type Names = IndexSet<Text, hashbrown::DefaultHashBuilder>;

pub struct SymbolWriter<'p> {
    program: &'p Program<'p>,
    module: &'p Module,
    path_of: &'p (dyn Fn(&str) -> Text + Sync),
    out: File,
    /// Readers want the files and origins first, so the functions and rules wait in temporary files.
    functions: BufWriter<File>,
    stack: BufWriter<File>,
    files: Names,
    origins: Names,
    described: Vec<Range>,
}

impl<'p> SymbolWriter<'p> {
    /// `path_of` gives the path that a source file gets, and `folder` is for temporary files.
    pub fn new(
        program: &'p Program,
        module: &'p Module,
        path_of: &'p (dyn Fn(&str) -> Text + Sync),
        out: File,
        folder: &Path,
    ) -> io::Result<Self> {
        let temporary = || tempfile::tempfile_in(folder).map(|file| BufWriter::with_capacity(1 << 18, file));
        Ok(Self {
            program,
            module,
            path_of,
            out,
            functions: temporary()?,
            stack: temporary()?,
            files: Names::default(),
            origins: Names::default(),
            described: Vec::new(),
        })
    }

    fn head(&self) -> Vec<u8> {
        let layout = &self.program.layout;
        let system = match layout.platform {
            Platform::Windows => "windows",
            Platform::SystemV => "Linux",
            Platform::Apple => "mac",
        };
        let processor = match layout.architecture {
            Architecture::X86 => "x86",
            Architecture::X64 => "x86_64",
            _ => "arm64",
        };
        let mut out = Vec::new();
        out.word("MODULE").word(system).word(processor).word(&self.module.id).last_name(&self.module.name);
        if let Some(code_id) = &self.module.code_id {
            out.word("INFO CODE_ID").last_name(code_id);
        }
        out.word("INFO GENERATOR dbgforge").last_name(env!("CARGO_PKG_VERSION"));
        for (record, names) in [("FILE", &self.files), ("INLINE_ORIGIN", &self.origins)] {
            names.iter().zip(0..).for_each(|(name, number)| out.word(record).decimal(number).last_name(name));
        }
        out
    }

    /// One for each address of code that no function has.
    fn publics(&self, described: &RangeSet, report: &mut Report) -> Vec<u8> {
        let mut out = Vec::new();
        for symbols in self.program.symbols.chunk_by(|a, b| a.position == b.position) {
            let symbol = &symbols[0];
            if symbol.is_code && !described.contains(symbol.position) {
                report.counts.publics += 1;
                out.word(if symbols.len() > 1 { "PUBLIC m" } else { "PUBLIC" });
                out.hex(symbol.position.since(self.module.origin)).hex(0);
                out.last_name(symbol.source_name(&self.program.layout).full());
            }
        }
        out
    }
}

impl<'p> Writer<'p> for SymbolWriter<'p> {
    type Encoder = UnitEncoder<'p>;
    type Output = ();
    type Error = io::Error;

    fn start(&mut self, _: &'p Program, _: &mut Report) -> io::Result<Self::Encoder> {
        Ok(UnitEncoder { origin: self.module.origin, path_of: self.path_of })
    }

    fn add(&mut self, unit: EncodedUnit, _: &mut Report) -> io::Result<()> {
        // A name gets its number where it is first used.
        let mut numbers = [vec![None; unit.files.len()], vec![None; unit.origins.len()]];
        let mut out = Vec::with_capacity(unit.text.len() + 6 * unit.references.len());
        let mut copied = 0;
        for &(offset, table, index) in &unit.references {
            let (all, own) = match table {
                Table::Files => (&mut self.files, &unit.files),
                Table::Origins => (&mut self.origins, &unit.origins),
            };
            let add = || all.insert_full(own[index as usize].clone()).0 as u64;
            out.extend_from_slice(&unit.text[std::mem::replace(&mut copied, offset)..offset]);
            out.digits(*numbers[table as usize][index as usize].get_or_insert_with(add));
        }
        out.extend_from_slice(&unit.text[copied..]);
        self.described.extend(unit.code);
        self.functions.write_all(&out)?;
        self.stack.write_all(&unit.stack)
    }

    fn finish(mut self, _: Self::Encoder, report: &mut Report) -> io::Result<()> {
        let described: RangeSet = self.described.drain(..).collect();
        let other_rules = || {
            let mut out = Vec::new();
            for code in self.program.frames.extents().into_iter().flat_map(|extent| described.gaps(extent)) {
                stack::put_rules(&mut out, self.program, code, self.module.origin, 0);
            }
            out
        };
        let (publics, rules) = parallel::join(|| self.publics(&described, report), other_rules);
        self.out.write_all(&self.head())?;
        self.functions.write_all(&publics)?;
        self.stack.write_all(&rules)?;
        for part in [&mut self.functions, &mut self.stack] {
            part.rewind()?;
            io::copy(part.get_mut(), &mut self.out)?;
        }
        Ok(())
    }
}
