//! Text from files, made safe to print.

use std::borrow::Cow;

/// Spells out control characters, which a terminal would obey. Those that JSON leaves as they are get its escapes.
pub fn escape_control_chars(text: &str) -> Cow<'_, str> {
    let escape = |character: char| match character {
        '\0'..' ' => character.escape_default().to_string(),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    if text.contains(char::is_control) { text.chars().map(escape).collect::<String>().into() } else { text.into() }
}

/// Compilers end a line at CR LF and at a lone CR too.
#[cfg(feature = "view")]
pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
