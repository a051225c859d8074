//! Moves the paths of source files to where the debugger will find them.

use crate::model::Text;
use crate::model::path::{is_separator, is_windows, join};

/// Longest folder first, so that the most specific one wins.
pub struct PathMap<'a>(Vec<(Text, &'a str)>);

impl<'a> PathMap<'a> {
    pub fn new(pairs: &'a [(String, String)]) -> Self {
        let mut pairs: Vec<_> = pairs.iter().map(|(from, to)| (join(&[from]), to.as_str())).collect();
        pairs.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        Self(pairs)
    }

    pub fn moved(&self, path: &str) -> Text {
        self.0.iter().find_map(|(from, to)| Some(join(&[to, below(path, from)?]))).unwrap_or_else(|| path.into())
    }
}

/// The rest of `path` if it lies in `folder`. An empty folder, as `.` becomes, holds all relative paths.
fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    if folder.is_empty() {
        return Some(path).filter(|path| !crate::model::path::is_absolute(path));
    }
    let (start, rest) = path.split_at_checked(folder.len())?;
    let matches = start == folder || (is_windows(folder) && start.to_lowercase() == folder.to_lowercase());
    let ends_component = rest.is_empty() || rest.starts_with(is_separator) || folder.ends_with(is_separator);
    (matches && ends_component).then(|| rest.trim_start_matches(is_separator))
}
