//! What the commands that only read have in common.

use std::io;
use std::path::{Path, PathBuf};

use crate::{DebugInfo, DumpOptions, Error, ErrorKind, GpuCode, Omission, OpenOptions, Report};

use crate::cli::terminal::{complain, grouped, print_warnings};
use crate::support::text::escape_control_chars;

/// A message names no more.
const NAMED_MEMBERS: usize = 8;

#[derive(clap::Args)]
pub struct Places {
    /// Search for the debug file in this folder, symbol store or build-id tree, or ask the server at this URL; may be repeated
    #[arg(long, value_name = "PLACE")]
    pub symbols: Vec<String>,
}

/// Which part of a file is read, and where its debug information is sought.
#[derive(clap::Args)]
pub struct Choice {
    #[command(flatten)]
    places: Places,
    /// Read only this member of an archive, or this processor of a universal binary
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
    /// Read the code for this GPU, such as sm_80 or gfx942, in a fat binary, an offload bundle or a host's file
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
}

impl Choice {
    pub fn options(&self, debug_file: Option<PathBuf>) -> OpenOptions {
        OpenOptions {
            debug_file,
            symbols: self.places.symbols.clone(),
            member: self.member.clone(),
            gpu: self.gpu.clone(),
            ..OpenOptions::default()
        }
    }
}

#[derive(clap::Args)]
pub struct Input {
    /// An image, an object, an archive, a PDB, PTX, a cubin, a fat binary, SPIR-V or a JSON model
    #[arg(value_name = "FILE")]
    pub file: PathBuf,
    /// Read this PDB or debug file [default: the image, or the file that it names]
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
}

impl Input {
    pub fn options(&self) -> OpenOptions {
        self.choice.options(self.debug_file.clone())
    }

    /// For a command that has a use for a file's symbols alone.
    pub fn lenient_options(&self) -> OpenOptions {
        OpenOptions { accepts_symbols_only: true, ..self.options() }
    }
}

/// The options for a file's lone GPU, if its host code does not have what is sought and that GPU's code does.
pub fn or_lone_gpu(file: &Path, options: OpenOptions, has_it: impl Fn(&DebugInfo) -> bool) -> OpenOptions {
    let lone = GpuCode::lone_in(file, &options).filter(|_| options.gpu.is_none());
    let is_found = |options: &OpenOptions| DebugInfo::open_members(file, options).flatten().any(|info| has_it(&info));
    let on_gpu = lone.map(|gpu| OpenOptions { gpu: Some(gpu), ..options.clone() });
    on_gpu.filter(|on_gpu| !is_found(&options) && is_found(on_gpu)).unwrap_or(options)
}

fn has_function(info: &DebugInfo, functions: &[String]) -> bool {
    let filter = DumpOptions { functions: functions.to_vec(), ..DumpOptions::default() };
    info.dump(&filter, io::sink()).is_ok_and(|report| report.functions() > 0)
}

/// The same for some names of functions.
pub fn for_functions(file: &Path, options: OpenOptions, functions: &[String]) -> OpenOptions {
    if functions.is_empty() { options } else { or_lone_gpu(file, options, |info| has_function(info, functions)) }
}

/// For an output that holds one program. Of several members, the functions may leave one.
pub fn open_one(file: &Path, options: &OpenOptions, functions: &[String]) -> crate::Result<DebugInfo> {
    DebugInfo::open(file, options).or_else(|error| {
        if functions.is_empty() || error.kind() != ErrorKind::Refused {
            return Err(error);
        }
        let members = DebugInfo::open_members(file, options).flatten();
        let mut found: Vec<_> = members.filter(|info| has_function(info, functions)).take(NAMED_MEMBERS).collect();
        match &found[..] {
            [] => Err(error),
            [_] => Ok(found.remove(0)),
            _ => Err(Error::new(ErrorKind::Refused, file, "has such functions in several members")
                .advise(format!("Choose one with {}.", member_choices(&found)))),
        }
    })
}

/// The option that chooses among some members, with the first of their names.
pub fn member_choices<'a>(members: impl IntoIterator<Item = &'a DebugInfo>) -> String {
    let members = Vec::from_iter(members.into_iter().take(NAMED_MEMBERS));
    let option = if members.iter().any(|info| info.is_gpu_member()) { "--gpu" } else { "--member" };
    let name = |info: &&DebugInfo| {
        let name = info.member().unwrap_or_default();
        let is_first_of_several =
            members.iter().any(|other| other.member().is_some_and(|it| it.starts_with(&format!("{name}#"))));
        format!("{name}{}", if is_first_of_several { "#1" } else { "" })
    };
    format!("{option}: {}", Vec::from_iter(members.iter().map(name)).join(", "))
}

/// Says on standard error what of a file did not reach the model.
pub fn print_unread(file: &Path, report: &Report) {
    print_warnings(file.display(), report);
    omission_lines(report).for_each(|line| complain(format_args!("note: {}: {line}", file.display())));
}

/// A line for each reason that something was left out for.
pub fn omission_lines(report: &Report) -> impl Iterator<Item = String> {
    report.omissions().map(|(reason, count)| {
        let mut line = format!("left out {reason}: {}", grouped(count));
        if reason == Omission::UnknownAttribute {
            let names: Vec<_> = report.unknown_attributes().map(|(name, _)| name).collect();
            line += &format!(" ({})", names.join(", "));
        }
        line
    })
}

/// Writes the name of a member before its first byte.
pub struct Headed<W> {
    heading: Option<String>,
    out: W,
}

impl<W> Headed<W> {
    pub fn new(member: Option<&str>, out: W) -> Self {
        Self { heading: member.map(|name| format!("member {}\n", escape_control_chars(name))), out }
    }
}

impl<W: io::Write> io::Write for Headed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty()
            && let Some(heading) = self.heading.take()
        {
            self.out.write_all(heading.as_bytes())?;
        }
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Windows' shells leave `*.dll` to the program. A pattern that matches nothing stays, so that the job names it.
#[cfg(windows)]
pub fn expand_patterns(inputs: Vec<PathBuf>) -> Vec<PathBuf> {
    let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
    let expand = |input: PathBuf| {
        let pattern = input.to_str().filter(|text| text.contains('*')).map(|text| text.replace('[', "[[]"));
        let found = pattern.and_then(|pattern| glob::glob_with(&pattern, options).ok());
        let found = Vec::from_iter(found.into_iter().flatten().flatten());
        if found.is_empty() { vec![input] } else { found }
    };
    inputs.into_iter().flat_map(expand).collect()
}

#[cfg(not(windows))]
pub fn expand_patterns(inputs: Vec<PathBuf>) -> Vec<PathBuf> {
    inputs
}
