//! Source Link's map from paths to URLs, and the same as a source-server stream, which older debuggers read.

use std::fmt::Write;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::model::Text;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub struct SourceLink(Value);

impl SourceLink {
    pub fn parse(text: &str) -> Result<Self, String> {
        let json: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let documents = json["documents"].as_object().filter(|documents| documents.values().all(Value::is_string));
        for (path, url) in documents.ok_or("it needs \"documents\", an object of paths and URLs")? {
            let stars = [path, url.as_str().unwrap_or_default()].map(|text| text.matches('*').count());
            if stars != [usize::from(path.ends_with('*')); 2] {
                return Err(format!("{path} may have a * only at its end, and its URL must have just as many"));
            }
        }
        Ok(Self(json))
    }

    pub fn to_json(&self) -> String {
        self.0.to_string()
    }

    /// Letter case does not count, and the longest pattern wins.
    pub fn url_of(&self, path: &str) -> Option<String> {
        let matching = |(pattern, url): (&String, &Value)| {
            let url = url.as_str()?;
            let Some(prefix) = pattern.strip_suffix('*') else {
                return pattern.eq_ignore_ascii_case(path).then(|| (usize::MAX, url.to_owned()));
            };
            let (start, rest) = path.split_at_checked(prefix.len())?;
            if start.to_lowercase() != prefix.to_lowercase() {
                return None;
            }
            let rest = utf8_percent_encode(&rest.replace('\\', "/"), RESERVED).to_string();
            Some((prefix.len(), url.replacen('*', &rest, 1)))
        };
        self.0["documents"].as_object()?.iter().filter_map(matching).max().map(|(_, url)| url)
    }

    /// The stream `srcsrv`, if any of the paths has a URL. It names no command, so a debugger only downloads.
    pub fn to_source_server(&self, paths: &[Text]) -> Option<String> {
        let is_field = |text: &str| !text.contains(|character: char| character == '*' || character.is_control());
        let mut files = String::new();
        for path in paths.iter().filter(|path| is_field(path)) {
            let Some(url) = self.url_of(path) else { continue };
            let scheme = url.split_once("://").unwrap_or_default().0.to_ascii_lowercase();
            if is_field(&url) && matches!(scheme.as_str(), "http" | "https") {
                // Between two percent signs stands the name of a variable.
                let _ = write!(files, "{path}*{}\r\n", url.replace('%', "%%"));
            }
        }
        let heading = |name: &str| format!("{:-<60}\r\n", format!("SRCSRV: {name} "));
        let parts = [
            &heading("ini"),
            "VERSION=2\r\nVERCTRL=http\r\n",
            &heading("variables"),
            "SRCSRVVERCTRL=http\r\nSRCSRVTRG=%var2%\r\n",
            &heading("source files"),
            &files,
            &heading("end"),
        ];
        (!files.is_empty()).then(|| parts.concat())
    }
}
