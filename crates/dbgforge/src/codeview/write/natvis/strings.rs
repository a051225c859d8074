//! Shows strings that have a length, and so may have a zero inside. A debugger's text ends at the first.

use super::entry::Entry;

/// For code units of a size. Bytes are in the system's code page, as in Microsoft's own natvis:
/// WinDbg would show only the first of those that are not valid UTF-8.
pub fn describe(entry: Entry, pointer: &str, length: &str, unit_size: u8) -> Entry {
    match unit_size {
        1 => with_length(entry, &format!("(char*){pointer}"), length, "s", "strnlen"),
        2 => with_length(entry, &format!("(wchar_t*){pointer}"), length, "su", "wcsnlen"),
        _ => or_empty(entry, length).summary(&format!("{{{pointer},[{length}]s32}}")).array("", length, pointer),
    }
}

pub fn describe_utf8(entry: Entry, pointer: &str, length: &str) -> Entry {
    with_length(entry, &format!("(char*){pointer}"), length, "s8", "strnlen")
}

fn or_empty(entry: Entry, length: &str) -> Entry {
    entry.summary_if(&format!("{length} == 0"), "\"\"")
}

/// `bounded_length` is the intrinsic that finds a zero.
fn with_length(entry: Entry, first: &str, length: &str, format: &str, bounded_length: &str) -> Entry {
    let text = format!("{first},[{length}]{format}");
    let is_cut = format!("{length} != 0 && {bounded_length}({first}, {length}) != {length}");
    or_empty(entry, length)
        .summary_if(&is_cut, &format!("{{{text}}}... (length {{{length},d}}, with a zero inside)"))
        .summary(&format!("{{{text}}}"))
        .string_view(&text)
        .array(&is_cut, length, first)
}
