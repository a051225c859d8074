//! Paths of source files. They come from another machine, so the host's rules do not apply.

use super::Text;

pub fn is_separator(character: char) -> bool {
    matches!(character, '/' | '\\')
}

/// Whether the path starts with a drive or a share.
pub fn is_windows(path: &str) -> bool {
    matches!(path.as_bytes(), [drive, b':', ..] if drive.is_ascii_alphabetic()) || path.starts_with("\\\\")
}

pub fn is_absolute(path: &str) -> bool {
    path.starts_with(is_separator) || is_windows(path)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(is_separator).next().unwrap_or(path)
}

/// Whether it is a Windows path that [`join`] would leave alone. Most are, and this is quicker to find.
pub fn is_resolved_windows(path: &str) -> bool {
    let Some(rest) = path.get(2..).filter(|_| is_windows(path) && !path.starts_with('\\')) else { return false };
    rest.starts_with('\\')
        && !rest.ends_with('\\')
        && !rest.contains('/')
        && !rest.contains("\\.")
        && !rest.contains("\\\\")
}

/// Joins parts, of which an absolute one starts anew, and resolves `.` and `..`: WinDbg sets no
/// breakpoint in a file whose path has them. A Windows path gets backslashes throughout.
pub fn join(parts: &[&str]) -> Text {
    let parts = &parts[parts.iter().rposition(|part| is_absolute(part)).unwrap_or(0)..];
    let first = parts.iter().find(|part| !part.is_empty()).copied().unwrap_or_default();
    let separator = if is_windows(first) || first.starts_with('\\') { '\\' } else { '/' };
    let mut path = String::with_capacity(parts.iter().map(|part| part.len() + 1).sum());
    path.extend(first.chars().take(2).take_while(|&character| is_separator(character)).map(|_| separator));
    let root = path.len();
    for component in parts.iter().flat_map(|part| part.split(is_separator)).filter(|&name| !matches!(name, "" | ".")) {
        let last = if component == ".." { file_name(&path[root..]) } else { "" };
        if !matches!(last, "" | "..") {
            let keep = if last.ends_with(':') { path.len() } else { (path.len() - last.len()).saturating_sub(1) };
            path.truncate(keep.max(root));
        } else if component != ".." || root == 0 {
            path.extend((path.len() > root).then_some(separator));
            path.push_str(component);
        }
    }
    path.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn joins_and_resolves() {
        let cases: [(&[&str], &str); 7] = [
            (&["/build/obj", "../src", "./a.c"], "/build/src/a.c"),
            (&["/build", "/usr/include", "a.h"], "/usr/include/a.h"),
            (&["C:/msys64/home", "..\\..\\..", "a.c"], "C:\\a.c"),
            (&["/build", "d:\\src", "sub/a.c"], "d:\\src\\sub\\a.c"),
            (&["\\\\host\\share", "", "a.c"], "\\\\host\\share\\a.c"),
            (&["", "../../x", "../a.c"], "../../a.c"),
            (&["/", "..", "a.c"], "/a.c"),
        ];
        for (parts, joined) in cases {
            assert_eq!(super::join(parts), joined);
        }
    }

    #[test]
    fn a_resolved_path_is_what_joining_gives() {
        assert!(super::is_resolved_windows("C:\\src\\a.c"));
        for path in
            ["C:\\a.c", "C:", "C:\\", "C:/a.c", "C:\\a\\..\\b.c", "C:\\.\\a.c", "C:\\\\a.c", "C:\\a\\", "\\\\\\a", "é"]
        {
            assert!(!super::is_resolved_windows(path) || super::join(&[path]) == path, "{path}");
        }
    }
}
