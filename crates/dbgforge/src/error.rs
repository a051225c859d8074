//! The error of a job, and the fault that a parser finds in a file.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

/// Why a job could not be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// An input is not of the expected format, or is damaged.
    Malformed,
    /// An input is sound, but of a kind or size that dbgforge does not handle.
    Unsupported,
    /// The image has nothing to convert.
    NoDebugInformation,
    /// A debug file belongs to another build.
    Mismatch,
    /// The job would harm a file: it would break a signature, or two outputs share a path.
    Refused,
    /// The result did not pass the check that the caller asked for.
    Unverified,
}

/// A failed job: which file, what is wrong with it and, where that is known, what to do.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    path: PathBuf,
    cause: String,
    details: Vec<String>,
    advice: Option<String>,
}

/// The result of a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, path: &Path, cause: impl fmt::Display) -> Self {
        Self { kind, path: path.to_owned(), cause: cause.to_string(), details: Vec::new(), advice: None }
    }

    pub(crate) fn reading(path: &Path, error: io::Error) -> Self {
        Self::new(ErrorKind::Io, path, format_args!("cannot be read: {error}"))
    }

    pub(crate) fn writing(path: &Path, error: io::Error) -> Self {
        Self::new(ErrorKind::Io, path, format_args!("cannot be written: {error}"))
    }

    pub(crate) fn damaged(path: &Path, cause: impl fmt::Display) -> Self {
        Fault::damaged(cause).in_file(path)
    }

    /// The same failure, of a file that goes by another name.
    pub(crate) fn about(self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub(crate) fn with_details(mut self, details: Vec<String>) -> Self {
        self.details = details;
        self
    }

    pub(crate) fn advise(mut self, advice: impl Into<String>) -> Self {
        self.advice = Some(advice.into());
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file that the failure is about.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Each of the faults that the failure sums up, if there are several.
    pub fn details(&self) -> impl Iterator<Item = &str> {
        self.details.iter().map(String::as_str)
    }

    /// What the user can do about it.
    pub fn advice(&self) -> Option<&str> {
        self.advice.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path.display(), self.cause)
    }
}

impl std::error::Error for Error {}

/// What is wrong with some bytes, whose file the caller knows. Its text continues a sentence about that file.
#[derive(Debug)]
pub(crate) struct Fault {
    kind: ErrorKind,
    cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl Fault {
    pub fn malformed(cause: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Malformed, cause: cause.to_string() }
    }

    pub fn damaged(cause: impl fmt::Display) -> Self {
        Self::malformed(format_args!("is damaged: {cause}"))
    }

    pub fn unsupported(cause: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Unsupported, cause: cause.to_string() }
    }

    pub fn in_file(self, path: &Path) -> Error {
        Error::new(self.kind, path, self.cause)
    }
}
