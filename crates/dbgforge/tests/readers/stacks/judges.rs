//! The readers that turn addresses into stacks.

use std::fs::File;

use breakpad_symbols::{FrameSymbolizer, SimpleModule, SymbolFile};
use serde_json::Value;

use crate::support::wine::dia_stacks;
use crate::support::{Folder, sources, succeed, tool};

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub function: String,
    /// Without its folders, and empty where the line is 0.
    pub file: String,
    pub line: u64,
}

/// From the innermost frame.
pub type Stack = Vec<Frame>;

impl Frame {
    pub fn new(function: &str, path: &str, line: u64) -> Self {
        // MSVC marks code that a step passes over so.
        let line = if line == 0xf00f00 { 0 } else { line };
        let file = if line == 0 { "" } else { path.rsplit(['/', '\\']).next().unwrap() };
        Self { function: function.to_owned(), file: file.to_owned(), line }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Judge {
    Dia,
    Sentry,
    PdbAddr2line,
    Llvm,
    /// Both read the Breakpad file that has the image's name.
    SentryOnBreakpad,
    RustMinidump,
}

impl Judge {
    /// `image` is in `folder`, with its PDB beside it.
    pub fn stacks(self, folder: &Folder, image: &str, rvas: &[u64]) -> Vec<Stack> {
        folder.write("rvas", rvas.iter().map(|rva| format!("{rva:#x}\n")).collect::<String>());
        let is_breakpad = matches!(self, Self::SentryOnBreakpad | Self::RustMinidump);
        let file = folder.path(image).with_extension(if is_breakpad { "sym" } else { "pdb" });
        let stacks = match self {
            Self::Dia => parse(&dia_stacks(folder, image, "rvas")),
            Self::Sentry | Self::SentryOnBreakpad => {
                let mut python = folder.command("python3");
                python.env("PYTHONPATH", tool("symbolic")).arg(sources().join("drivers/sentry.py"));
                parse(&succeed(python.arg(file).arg("rvas")))
            }
            Self::PdbAddr2line => pdb_addr2line(File::open(file).unwrap(), rvas),
            Self::RustMinidump => rust_minidump(&SymbolFile::from_file(&file).unwrap(), rvas),
            Self::Llvm => llvm_symbolizer(folder, image),
        };
        assert_eq!(stacks.len(), rvas.len(), "{self:?} ended early");
        stacks
    }
}

fn parse(answers: &str) -> Vec<Stack> {
    let stack = |line: &str| {
        let fields: Vec<_> = line.split('\t').collect();
        fields.chunks_exact(3).map(|frame| Frame::new(frame[0], frame[1], frame[2].parse().unwrap())).collect()
    };
    answers.lines().map(stack).collect()
}

fn pdb_addr2line(file: File, rvas: &[u64]) -> Vec<Stack> {
    let data = pdb_addr2line::ContextPdbData::try_from_pdb(pdb_addr2line::pdb::PDB::open(file).unwrap()).unwrap();
    let context = data.make_context().unwrap();
    let frame = |frame: &pdb_addr2line::Frame| {
        let function = frame.function.as_deref().unwrap_or("");
        let file = frame.file.as_deref().unwrap_or("");
        Frame::new(function, file, frame.line.unwrap_or(0).into())
    };
    let stack = |&rva: &u64| {
        let found = context.find_frames(rva as u32).unwrap();
        found.iter().flat_map(|found| &found.frames).map(frame).collect()
    };
    rvas.iter().map(stack).collect()
}

/// An address, and its frames from the outermost.
struct Symbolized(u64, Stack);

impl FrameSymbolizer for Symbolized {
    fn get_instruction(&self) -> u64 {
        self.0
    }

    fn set_function(&mut self, name: &str, _: u64, _: u32) {
        self.1.push(Frame::new(name, "", 0));
    }

    fn set_source_file(&mut self, file: &str, line: u32, _: u64) {
        self.1[0] = Frame::new(&self.1[0].function, file, line.into());
    }

    fn add_inline_frame(&mut self, name: &str, file: Option<&str>, line: Option<u32>) {
        self.1.push(Frame::new(name, file.unwrap_or(""), line.unwrap_or(0).into()));
    }
}

/// The reader of minidump-stackwalk.
fn rust_minidump(symbols: &SymbolFile, rvas: &[u64]) -> Vec<Stack> {
    let stack = |&rva: &u64| {
        let mut symbolized = Symbolized(rva, Stack::new());
        symbols.fill_symbol(&SimpleModule::default(), &mut symbolized);
        symbolized.1.into_iter().rev().collect()
    };
    rvas.iter().map(stack).collect()
}

/// It reads an image's DWARF if there is any, and else its PDB.
fn llvm_symbolizer(folder: &Folder, image: &str) -> Vec<Stack> {
    let options = "--output-style=JSON --relative-address --functions=short";
    let mut symbolizer = folder.command(&format!("llvm-symbolizer-22 {options} --obj={image}"));
    let frame = |frame: &Value| {
        let text = |field: &str| frame[field].as_str().unwrap();
        Frame::new(text("FunctionName"), text("FileName"), frame["Line"].as_u64().unwrap())
    };
    let stack = |line: &str| {
        serde_json::from_str::<Value>(line).unwrap()["Symbol"].as_array().unwrap().iter().map(frame).collect()
    };
    succeed(symbolizer.stdin(File::open(folder.path("rvas")).unwrap())).lines().map(stack).collect()
}
