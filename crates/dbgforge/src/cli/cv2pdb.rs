//! `dbgforge cv2pdb`: the PDB job behind cv2pdb's arguments.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::{PdbOptions, write_pdb};

use crate::cli::terminal::{complain, print_error, print_failure, print_warnings, say};

const USAGE: &str = "\
Usage: dbgforge cv2pdb [OPTIONS] EXE [NEW-EXE] [PDB]

Writes a PDB from the DWARF of EXE, and strips the DWARF. With one file, or an empty NEW-EXE,
EXE is edited in place. If NEW-EXE is `nul`, only the PDB is written.

  -s<char>       put this character for each dot in a name [default: @]
  -p<path>       record this path of the PDB in the image
  -l<file>       read the DWARF from this file
  -b<size>       use pages of 4096, 8192, 16384 or 32768 bytes
  -D<version>, -C, -n, -e
                 accepted; they concern D's old CodeView and have no effect

Only DWARF is converted. Old CodeView input, from Digital Mars or Delphi, is not handled.";

pub fn run(arguments: &[OsString]) -> ExitCode {
    if matches!(arguments, [only] if only == "--help" || only == "-h") {
        USAGE.lines().for_each(say);
        return ExitCode::SUCCESS;
    }
    let (image, options) = match parse(arguments) {
        Ok(parsed) => parsed,
        Err(cause) => {
            print_failure(cause, None);
            USAGE.lines().for_each(complain);
            return ExitCode::FAILURE;
        }
    };
    match write_pdb(&image, &options) {
        Ok(outcome) => {
            print_warnings(image.display(), outcome.report());
            ExitCode::SUCCESS
        }
        Err(error) => {
            print_error(&error);
            if error.advice().is_some_and(|advice| advice.contains(" --")) {
                complain("  Those are options of `dbgforge pdb`.");
            }
            ExitCode::FAILURE
        }
    }
}

fn parse(arguments: &[OsString]) -> Result<(PathBuf, PdbOptions), String> {
    let mut options = PdbOptions { dot_replacement: Some('@'), ..Default::default() };
    let flags = arguments
        .iter()
        .take_while(|argument| argument.as_encoded_bytes().starts_with(b"-") && *argument != "--")
        .count();
    for flag in &arguments[..flags] {
        let flag = flag.to_str().ok_or_else(|| format!("option {} is not valid Unicode", flag.display()))?;
        match flag.split_at_checked(2).unwrap_or((flag, "")) {
            ("-D", _) | ("-C" | "-n" | "-e", "") => {}
            ("-s", character) if character.chars().count() == 1 => options.dot_replacement = character.chars().next(),
            ("-p", path) if !path.is_empty() => options.pdb_name = Some(path.to_owned()),
            ("-l", file) if !file.is_empty() => options.debug_file = Some(file.into()),
            ("-b", size) => options.page_size = Some(size.parse().map_err(|_| format!("{flag} gives no page size"))?),
            _ => return Err(format!("unknown option {flag}")),
        }
    }
    let files = &arguments[flags + usize::from(arguments.get(flags).is_some_and(|argument| argument == "--"))..];
    let ([image, rest @ ..], ..=3) = (files, files.len()) else { return Err("expected one to three files".to_owned()) };
    let given = |index: usize| rest.get(index).filter(|file| !file.is_empty());
    options.output = given(1).map(PathBuf::from);
    if given(0).is_some_and(|file| file.eq_ignore_ascii_case("nul") || file == "/dev/null") {
        options.keep_image = true;
        options.pdb_name = None;
    } else {
        options.strip = true;
        options.image_out = given(0).map(PathBuf::from);
    }
    Ok((image.into(), options))
}
