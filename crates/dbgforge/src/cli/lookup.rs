//! `dbgforge lookup`.

use std::collections::HashSet;
use std::io::{self, BufRead, BufWriter, Write};
use std::process::ExitCode;
use std::sync::mpsc;

use crate::{DebugInfo, Frame, LookupOptions, summary};
use serde_json::json;

use crate::cli::FAILURE;
use crate::cli::input::Input;
use crate::cli::terminal::{complain, output_failure, print_failure};
use crate::support::text::escape_control_chars;

const EXAMPLES: &str = "\
Examples:
  dbgforge lookup app.exe 0x140001010                  the inline stack at an address
  dbgforge lookup app.exe main+0x1c --variables        and where each variable is
  dbgforge lookup app.exe --relative < offsets.txt     many, counted from the image's base";

/// How many addresses are answered at once, at most. Each batch may read every unit.
const BATCH: usize = 1 << 18;

/// Show the functions, files and lines at addresses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// In hexadecimal, or as SYMBOL or SYMBOL+OFFSET [default: each line of standard input]
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// Count addresses from the base of a Windows image, as a PDB's always are
    #[arg(long)]
    relative: bool,
    /// Also show the variables in scope, and where each is
    #[arg(long)]
    variables: bool,
    /// Print a line of JSON for each address
    #[arg(long)]
    json: bool,
}

struct Session<'a> {
    arguments: &'a Arguments,
    info: &'a DebugInfo,
    warned: HashSet<String>,
    status: ExitCode,
}

pub fn run(arguments: Arguments) -> crate::Result<ExitCode> {
    let info = &arguments.input.open()?;
    let mut session = Session { arguments: &arguments, info, warned: HashSet::new(), status: ExitCode::SUCCESS };
    session.warn(info.report());
    let written =
        if arguments.addresses.is_empty() { session.answer_input() } else { session.answer(&arguments.addresses) };
    Ok(written.map_or_else(|error| output_failure(&error), |()| session.status))
}

impl Session<'_> {
    fn warn(&mut self, report: &crate::Report) {
        for warning in report.warnings().filter(|&warning| self.warned.insert(warning.to_owned())) {
            complain(format_args!("warning: {}: {warning}", self.info.debug_path().display()));
        }
    }

    /// Answers all that has arrived, so that a file is read in large batches and a program gets each answer at once.
    fn answer_input(&mut self) -> io::Result<()> {
        let (sender, lines) = mpsc::sync_channel(BATCH);
        std::thread::spawn(move || {
            io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        while let Ok(first) = lines.recv() {
            let text = |line: Vec<u8>| String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim().to_owned();
            let batch = [first].into_iter().chain(lines.try_iter().take(BATCH)).map(text);
            self.answer(&batch.filter(|line| !line.is_empty()).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// The address as the user counts it.
    fn parse(&self, text: &str, origin: u64) -> Option<u64> {
        let hexadecimal = |digits: &str| u64::from_str_radix(&digits.replace('`', ""), 16).ok();
        match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
            Some(digits) => hexadecimal(digits),
            None if text.starts_with(|first: char| first.is_ascii_digit()) => hexadecimal(text),
            None => {
                self.info.address_of(text).map(|address| address.wrapping_sub(origin)).or_else(|| hexadecimal(text))
            }
        }
    }

    fn answer(&mut self, texts: &[String]) -> io::Result<()> {
        let origin = if self.arguments.relative { self.info.base() } else { 0 };
        let addresses: Vec<_> = texts.iter().map(|text| self.parse(text, origin)).collect();
        let options = LookupOptions { variables: self.arguments.variables };
        let asked: Vec<_> = addresses.iter().flatten().map(|address| address.wrapping_add(origin)).collect();
        let outcome = self.info.lookup(&asked, &options);
        self.warn(outcome.report());
        let mut stacks = outcome.stacks();
        let mut out = BufWriter::new(io::stdout().lock());
        for (text, address) in texts.iter().zip(addresses) {
            let frames = address.and_then(|_| stacks.next()).unwrap_or_default();
            if address.is_none() {
                let file = self.info.path().display();
                print_failure(
                    format_args!("\"{text}\" is no hexadecimal address, and names no single symbol of {file}"),
                    None,
                );
                self.status = ExitCode::from(FAILURE);
            }
            if self.arguments.json {
                let frames: Vec<_> = frames.iter().map(|frame| summary::Frame::new(frame, options.variables)).collect();
                let address = address.map(|address| format!("{address:#x}"));
                writeln!(
                    out,
                    "{}",
                    escape_control_chars(&json!({ "query": text, "address": address, "frames": frames }).to_string())
                )?;
            } else {
                write_stack(&mut out, text, address.map(|_| frames))?;
            }
        }
        out.flush()
    }
}

fn write_stack(out: &mut impl Write, query: &str, frames: Option<&[Frame]>) -> io::Result<()> {
    writeln!(out, "{}", escape_control_chars(query))?;
    let Some(frames) = frames else { return writeln!(out, "  not understood") };
    if frames.is_empty() {
        writeln!(out, "  no function is here")?;
    }
    for (index, frame) in frames.iter().enumerate() {
        write!(out, "  {}", escape_control_chars(frame.function()))?;
        match frame.file().zip(frame.line()) {
            Some((file, line)) => write!(out, " at {}:{line}", escape_control_chars(file))?,
            None => write!(out, ", with no line")?,
        }
        frame.column().map_or(Ok(()), |column| write!(out, ":{column}"))?;
        writeln!(out, "{}", if index + 1 < frames.len() { " (inlined)" } else { "" })?;
        for variable in frame.variables() {
            let place = variable.location().map_or_else(|| ", not available".to_owned(), |place| format!(" = {place}"));
            writeln!(
                out,
                "    {}",
                escape_control_chars(&format!("{}: {}{place}", variable.name(), variable.type_name()))
            )?;
        }
    }
    Ok(())
}
