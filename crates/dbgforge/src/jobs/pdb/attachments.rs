//! The user's files that go into the PDB.

use std::path::Path;

use xml::reader::{ParserConfig, XmlEvent};

use super::source_link::SourceLink;
use super::{PdbOptions, bare_name};
use crate::jobs::embeddable::Embeddable;
use crate::support::files::refuse_utf16;
use crate::{Error, ErrorKind, Result};

pub struct Attachments {
    /// Names, no two of which differ only in case, and contents.
    pub natvis: Vec<(String, Vec<u8>)>,
    pub source_link: Option<SourceLink>,
}

impl Attachments {
    pub fn read(options: &PdbOptions) -> Result<Self> {
        let read_natvis = |(number, path): (usize, &std::path::PathBuf)| {
            let text = read_text(path)?;
            check_natvis(&text).map_err(|cause| {
                Error::new(ErrorKind::Malformed, path, format_args!("is not a natvis file: {cause}"))
            })?;
            // Debuggers go by the extension, and two folders may each have a file of one name.
            Ok((format!("{}-{}", number + 1, bare_name(&path.with_extension("natvis"))), text.into_bytes()))
        };
        Embeddable::check_named(&options.source_dirs)?;
        Ok(Self {
            natvis: options.natvis.iter().enumerate().map(read_natvis).collect::<Result<_>>()?,
            source_link: options.source_link.as_deref().map(read_source_link).transpose()?,
        })
    }
}

/// A debugger drops a whole file that is not well-formed, and says little.
fn check_natvis(text: &str) -> std::result::Result<(), String> {
    let mut root = None;
    for event in ParserConfig::new().allow_multiple_root_elements(false).create_reader(text.as_bytes()) {
        if let XmlEvent::StartElement { name, .. } = event.map_err(|error| format!("its XML is damaged at {error}"))? {
            root.get_or_insert(name.local_name);
        }
    }
    match root.as_deref() {
        Some("AutoVisualizer") => Ok(()),
        _ => Err("it has no AutoVisualizer element".to_owned()),
    }
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| Error::reading(path, error))?;
    refuse_utf16(path, &bytes)?;
    let text = std::str::from_utf8(&bytes)
        .map_err(|error| Error::new(ErrorKind::Malformed, path, format_args!("is not UTF-8: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn read_source_link(path: &Path) -> Result<SourceLink> {
    SourceLink::parse(&read_text(path)?).map_err(|cause| {
        Error::new(ErrorKind::Malformed, path, format_args!("is not a Source Link file: {cause}"))
            .advise(r#"It should look like {"documents": {"C:\\src\\*": "https://example.com/raw/COMMIT/*"}}."#)
    })
}
