//! Cuts PTX into statements. Some end at a semicolon, and some with their line.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Label,
    Open,
    Close,
    /// It ends at a semicolon.
    Whole,
    /// It ends with its line, or before a brace.
    Other,
}

pub struct Statement {
    pub kind: Kind,
    /// Without comments, and with single spaces.
    pub words: String,
    /// Where it stands in the text.
    pub span: std::ops::Range<usize>,
}

pub struct Statements<'a> {
    text: &'a str,
    at: usize,
}

const ENDED_BY_LINE: [&str; 11] =
    [".version", ".target", ".address_size", ".file", ".loc", ".section", ".b8", ".b16", ".b32", ".b64", "@@DWARF"];

impl<'a> Statements<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 } }
    }

    /// Whether the latest statement was a closing brace.
    pub fn has_closed(&self) -> bool {
        self.text[..self.at].ends_with('}')
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// A line's comment ends before its line does.
    fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        self.at += match rest.as_bytes() {
            [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
            [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            _ => return false,
        };
        true
    }

    fn quoted(&self) -> &'a str {
        let rest = self.rest();
        let mut is_escaped = false;
        let ends = |character| {
            character == '\n'
                || (!std::mem::replace(&mut is_escaped, false) && {
                    is_escaped = character == '\\';
                    character == '"'
                })
        };
        &rest[..rest[1..].find(ends).map_or(rest.len(), |end| end + 1 + usize::from(rest.as_bytes()[end + 1] == b'"'))]
    }
}

impl Iterator for Statements<'_> {
    type Item = Statement;

    fn next(&mut self) -> Option<Statement> {
        self.at += self.rest().len() - self.rest().trim_start().len();
        while self.skip_comment() {
            self.at += self.rest().len() - self.rest().trim_start().len();
        }
        let first = self.rest().chars().next()?;
        let keyword = self.rest().split(|it: char| it.is_whitespace() || it == '"').next().unwrap_or_default();
        let start = self.at;
        let ends_with_line = first != '{' && ENDED_BY_LINE.contains(&keyword);
        // An instruction's braces hold a vector, and those behind `=` hold first values.
        let mut words = String::new();
        let mut has_braces = first != '.' && !ends_with_line;
        let mut end = start;
        let mut is_word = true;
        let kind = loop {
            if self.skip_comment() {
                words.extend((!words.ends_with(' ')).then_some(' '));
                continue;
            }
            let Some(character) = self.rest().chars().next() else { break Kind::Other };
            let taken = if character == '"' { self.quoted() } else { &self.rest()[..character.len_utf8()] };
            let kind = match character {
                '{' | '}' if words.is_empty() => Some(if character == '{' { Kind::Open } else { Kind::Close }),
                '{' | '}' if !has_braces => break Kind::Other,
                '\n' if ends_with_line => break Kind::Other,
                ';' => Some(Kind::Whole),
                ':' if is_word && first != '.' && !self.rest().starts_with("::") => Some(Kind::Label),
                _ => None,
            };
            self.at += taken.len();
            if let Some(kind) = kind {
                end = self.at;
                break kind;
            }
            if character.is_whitespace() {
                words.extend((!words.ends_with(' ')).then_some(' '));
                continue;
            }
            is_word &= !words.ends_with(' ') && (character.is_alphanumeric() || "_$%".contains(character));
            has_braces = has_braces || character == '=';
            end = self.at;
            words.push_str(taken);
        };
        words.truncate(words.trim_end().len());
        Some(Statement { kind, words, span: start..end })
    }
}
