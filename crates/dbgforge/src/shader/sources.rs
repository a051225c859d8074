//! The source files, as `#line` numbers them.

use std::collections::HashMap;

use crate::codegen::FileId;

const MAX_LINE: usize = 1 << 20;

pub struct Sources {
    pub main: String,
    pub directory: String,
    /// Paths and texts as they were compiled, the main file first.
    pub texts: Vec<(String, String)>,
}

/// What follows the name, if the line is such a directive.
pub fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    Some(line.trim().strip_prefix('#')?.trim_start().strip_prefix(name)?.trim_start())
}

/// The number and the rest of a `#line` directive.
pub fn line_directive(line: &str) -> Option<(usize, &str)> {
    let words = directive(line, "line")?;
    let (number, rest) = leading_number(words)?;
    let rest = rest.trim_start();
    // Anything else is the rest of an expression, or a macro.
    let is_plain = ["\"", "//", "/*"].iter().any(|start| rest.starts_with(start));
    (is_plain || rest.is_empty() || leading_number(rest).is_some()).then_some((number, rest))
}

pub fn leading_number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, rest))
}

/// What the line behind a `#line` adds to its number: 1 before GLSL 3.30.
pub fn line_bias(main: &str) -> usize {
    let version = judged_lines(main).find_map(|(_, code)| leading_number(directive(code, "version")?));
    usize::from(version.is_some_and(|version| version.0 < 300))
}

/// Each line, and again unless it begins inside a comment.
fn judged_lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().scan(false, |is_in_comment, line| {
        let code = if *is_in_comment { "" } else { line };
        let mut rest = line;
        while let Some((before, behind)) = rest.split_once(if *is_in_comment { "*/" } else { "/*" }) {
            if !*is_in_comment && (before.contains("//") || before.ends_with('/')) {
                break;
            }
            *is_in_comment = !*is_in_comment;
            rest = behind;
        }
        Some((line, code))
    })
}

/// glslang forgets the number of a source string, so each becomes a file: `NAME#NUMBER`.
pub fn name_source_strings(text: &str, name: &str) -> String {
    let named = |line: &str| match line_directive(line).map(|(number, rest)| (number, leading_number(rest))) {
        Some((number, Some((0, rest)))) => format!("#line {number} \"{name}\"{rest}\n"),
        Some((number, Some((string, rest)))) => format!("#line {number} \"{name}#{string}\"{rest}\n"),
        _ => format!("{line}\n"),
    };
    text.lines().map(named).collect()
}

/// Puts each line of the texts into the file and at the number that `#line` gives it.
/// Where two lines claim one place, neither is shown. A `#line` that only the preprocessor can judge leaves its file blank.
pub fn renumber(texts: &[(String, String)], mut file_at: impl FnMut(&str) -> FileId) -> HashMap<FileId, String> {
    let mut files = HashMap::<FileId, Vec<Option<&str>>>::new();
    let bias = texts.first().map_or(0, |main| line_bias(&main.1));
    for (path, text) in texts {
        let mut file = file_at(path);
        let mut number = 1;
        let mut conditions = 0usize;
        for (line, code) in judged_lines(text) {
            if (1..MAX_LINE).contains(&number) {
                let lines = files.entry(file).or_default();
                lines.resize(lines.len().max(number), None);
                lines[number - 1] = Some(if lines[number - 1].is_none_or(|known| known == line) { line } else { "" });
            }
            if directive(code, "if").is_some() {
                conditions += 1;
            } else if directive(code, "endif").is_some() {
                conditions = conditions.saturating_sub(1);
            } else if directive(code, "line").is_some() && (conditions > 0 || line_directive(code).is_none()) {
                // The lines that follow may have any number, so no text so far can be trusted.
                files.insert(file, vec![None]);
                break;
            }
            let (next, name) =
                line_directive(code).map_or((number.saturating_add(1), ""), |it| (it.0.saturating_add(bias), it.1));
            let name = name.strip_prefix('"').and_then(|name| name.split('"').next());
            file = name.map_or(file, &mut file_at);
            number = next;
        }
    }
    let join = |lines: Vec<Option<&str>>| lines.into_iter().flat_map(|line| [line.unwrap_or(""), "\n"]).collect();
    files.into_iter().map(|(file, lines)| (file, join(lines))).collect()
}

/// The text as the preprocessor sees it: with its lines joined at backslashes, and a space for each comment.
pub fn without_comments(text: &str) -> String {
    let joined = text.replace("\\\n", "");
    let mut code = String::new();
    let mut rest = joined.as_str();
    while let Some(first) = rest.chars().next() {
        let through = |ends: &[char]| rest[1..].find(ends).map_or(rest.len(), |at| at + 2);
        let (length, is_comment) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), true),
            '/' if rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |at| at + 4), true),
            '"' => (through(&['"', '\n']), false),
            '<' if code.trim_end().ends_with("include") => (through(&['>', '\n']), false),
            _ => (first.len_utf8(), false),
        };
        code.push_str(if is_comment { " " } else { &rest[..length] });
        rest = &rest[length..];
    }
    code
}
