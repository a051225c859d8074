//! `dbgforge lookup`.

use std::collections::HashSet;
use std::io::{self, BufRead, BufWriter, Write};
use std::process::ExitCode;
use std::sync::mpsc;

use crate::jobs::input::Purpose;
use crate::{DebugInfo, Frame, LookupOptions, OpenOptions, summary};
use serde_json::json;

use crate::cli::FAILURE;
use crate::cli::input::{Input, member_choices, or_lone_gpu};
use crate::cli::terminal::{complain, output_failure, print_failure};
use crate::support::text::escape_control_chars;

const EXAMPLES: &str = "\
Examples:
  dbgforge lookup app.exe 0x140001010                  the inline stack at an address
  dbgforge lookup app.exe main+0x1c --variables        and where each variable is
  dbgforge lookup app.exe --relative < offsets.txt     many, counted from the image's base
  dbgforge lookup app.exe 'app!greet+0x30'             as WinDbg, gdb or a sanitizer prints it
  dbgforge lookup app.exe --base 7ff6a0000000 7ff6a0001030   in a process that loaded it there";

/// How many addresses are answered at once, at most. Each batch may read every unit.
const BATCH: usize = 1 << 18;

/// Show the functions, files and lines at addresses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// In hexadecimal, or as SYMBOL, SYMBOL+OFFSET or MODULE+OFFSET [default: each line of standard input]
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// Count addresses from the image's base, as a PDB's always are
    #[arg(long)]
    relative: bool,
    /// Take addresses to be those of a process that loaded the image here
    #[arg(long, value_name = "ADDRESS", conflicts_with = "relative", value_parser = parse_base)]
    base: Option<u64>,
    /// Also show the variables in scope, and where each is
    #[arg(long)]
    variables: bool,
    /// Print a line of JSON for each address
    #[arg(long)]
    json: bool,
}

/// WinDbg parts the halves of an address with a backtick.
fn hexadecimal(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(&digits.replace('`', ""), 16).ok()
}

fn parse_base(text: &str) -> Result<u64, &'static str> {
    hexadecimal(text).ok_or("expected a hexadecimal address")
}

struct Session<'a> {
    arguments: &'a Arguments,
    /// One, or those of an archive or universal binary.
    members: &'a [DebugInfo],
    warned: HashSet<String>,
    status: ExitCode,
}

pub fn run(arguments: Arguments) -> crate::Result<ExitCode> {
    let input = &arguments.input;
    let purpose = if arguments.addresses.is_empty() { Purpose::Any } else { Purpose::Addresses };
    let mut options = OpenOptions { purpose, ..input.lenient_options() };
    if let Some(name) = arguments.addresses.iter().find(|text| hexadecimal(text).is_none()) {
        options = or_lone_gpu(&input.file, options, |info| info.address_of(name).is_some());
    }
    let mut members = DebugInfo::open_members(&input.file, &options).collect::<crate::Result<Vec<_>>>()?;
    for info in members.iter_mut().filter(|info| info.is_partial()) {
        let alone = Session::new(&arguments, std::slice::from_ref(info));
        // A name that no symbol has may be that of a function in any unit.
        let addresses: Option<Vec<_>> =
            arguments.addresses.iter().map(|text| Some(alone.parse(text).ok()?.1)).collect();
        info.select(addresses.as_deref());
    }
    let mut session = Session::new(&arguments, &members);
    members.iter().for_each(|info| session.warn(info, info.report()));
    let written =
        if arguments.addresses.is_empty() { session.answer_input() } else { session.answer(&arguments.addresses) };
    Ok(written.map_or_else(|error| output_failure(&error), |()| session.status))
}

impl<'a> Session<'a> {
    fn new(arguments: &'a Arguments, members: &'a [DebugInfo]) -> Self {
        Self { arguments, members, warned: HashSet::new(), status: ExitCode::SUCCESS }
    }

    fn warn(&mut self, info: &DebugInfo, report: &crate::Report) {
        for warning in report.warnings().filter(|&warning| self.warned.insert(warning.to_owned())) {
            complain(format_args!("warning: {}: {warning}", info.debug_path().display()));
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

    /// What turns an address as the user counts it into the file's.
    fn shift(&self, info: &DebugInfo) -> u64 {
        let base = if self.arguments.relative { Some(0) } else { self.arguments.base };
        base.map_or(0, |base| info.load_address().wrapping_sub(base))
    }

    /// The number of a member, and the file's address there.
    fn parse(&self, text: &str) -> Result<(usize, u64), String> {
        let file = self.arguments.input.file.display();
        let number = hexadecimal(text);
        if number.is_none() || !text.starts_with(|first: char| first.is_ascii_digit()) {
            let mut found =
                self.members.iter().enumerate().filter_map(|(member, info)| Some((member, info.address_of(text)?)));
            match (found.next(), found.next()) {
                (Some(only), None) => return Ok(only),
                (Some(_), Some(_)) => {
                    let choices = member_choices(self.members.iter().filter(|info| info.address_of(text).is_some()));
                    return Err(format!("several members of {file} have \"{text}\"; choose one with {choices}"));
                }
                _ => {}
            }
        }
        match (number, self.members) {
            (Some(number), [info]) => Ok((0, number.wrapping_add(self.shift(info)))),
            (Some(_), _) => Err(format!(
                "each member of {file} has its own addresses; choose one with {}",
                member_choices(self.members)
            )),
            (None, _) => Err(format!("\"{text}\" is no hexadecimal address, and names no single symbol of {file}")),
        }
    }

    fn note_outside(&mut self, info: &DebugInfo) {
        let note = format!(
            "note: {} starts at {:#x}. For offsets from there pass --relative, and for a process's addresses pass --base.",
            info.path().display(),
            info.load_address()
        );
        if self.warned.insert(note.clone()) {
            complain(note);
        }
    }

    fn answer(&mut self, texts: &[String]) -> io::Result<()> {
        let members = self.members;
        let parsed: Vec<_> = texts.iter().map(|text| self.parse(text)).collect();
        let options = LookupOptions { variables: self.arguments.variables };
        let mut asked = vec![Vec::new(); members.len()];
        parsed.iter().flatten().for_each(|&(member, address)| asked[member].push(address));
        let outcomes: Vec<_> = members.iter().zip(asked).map(|(info, asked)| info.lookup(&asked, &options)).collect();
        members.iter().zip(&outcomes).for_each(|(info, outcome)| self.warn(info, outcome.report()));
        let mut stacks: Vec<_> = outcomes.iter().map(|outcome| outcome.stacks()).collect();
        let mut out = BufWriter::new(io::stdout().lock());
        for (text, parsed) in texts.iter().zip(parsed) {
            let mut frames = &[][..];
            let mut address = None;
            let mut why_none = "no function is here";
            match parsed {
                Ok((member, found)) => {
                    let info = &members[member];
                    frames = stacks[member].next().unwrap_or_default();
                    address = Some(format!("{:#x}", found.wrapping_sub(self.shift(info))));
                    if frames.is_empty() && info.is_outside(found) {
                        why_none = "outside the image";
                        self.note_outside(info);
                    }
                }
                Err(message) => {
                    print_failure(message, None);
                    self.status = ExitCode::from(FAILURE);
                    why_none = "not understood";
                }
            }
            if self.arguments.json {
                let frames: Vec<_> = frames.iter().map(|frame| summary::Frame::new(frame, options.variables)).collect();
                writeln!(
                    out,
                    "{}",
                    escape_control_chars(&json!({ "query": text, "address": address, "frames": frames }).to_string())
                )?;
            } else {
                write_stack(&mut out, text, frames, why_none)?;
            }
        }
        out.flush()
    }
}

fn write_stack(out: &mut impl Write, query: &str, frames: &[Frame], why_none: &str) -> io::Result<()> {
    writeln!(out, "{}", escape_control_chars(query))?;
    if frames.is_empty() {
        writeln!(out, "  {why_none}")?;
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
