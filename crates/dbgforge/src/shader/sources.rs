//! The source files, as `#line` numbers them.

use std::collections::HashMap;

const MAX_LINE: usize = 1 << 20;

pub struct Sources {
    pub main: String,
    pub directory: String,
    pub texts: HashMap<String, String>,
}

/// What follows the name, if the line is such a directive.
pub fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    Some(line.trim().strip_prefix('#')?.trim_start().strip_prefix(name)?.trim_start())
}

/// The number and the rest of a `#line` directive.
fn line_directive(line: &str) -> Option<(usize, &str)> {
    let words = directive(line, "line")?;
    let (number, rest) = leading_number(words)?;
    let rest = rest.trim_start();
    // Anything else is the rest of an expression, or a macro.
    let is_plain = ["\"", "//", "/*"].iter().any(|start| rest.starts_with(start));
    (is_plain || rest.is_empty() || leading_number(rest).is_some()).then_some((number, rest))
}

fn leading_number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, rest))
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
pub fn renumber(texts: Vec<(String, String)>) -> HashMap<String, String> {
    let mut files = HashMap::<String, Vec<Option<&str>>>::new();
    for (path, text) in &texts {
        let (mut file, mut number, mut conditions) = (path.clone(), 1, 0usize);
        for line in text.lines() {
            if (1..MAX_LINE).contains(&number) {
                let lines = files.entry(file.clone()).or_default();
                lines.resize(lines.len().max(number), None);
                lines[number - 1] = Some(if lines[number - 1].is_none_or(|known| known == line) { line } else { "" });
            }
            if directive(line, "if").is_some() {
                conditions += 1;
            } else if directive(line, "endif").is_some() {
                conditions = conditions.saturating_sub(1);
            } else if directive(line, "line").is_some() && (conditions > 0 || line_directive(line).is_none()) {
                // The lines that follow may have any number, so no text so far can be trusted.
                files.insert(file, vec![None]);
                break;
            }
            let (next, name) = line_directive(line).unwrap_or((number.saturating_add(1), ""));
            let name = name.strip_prefix('"').and_then(|name| name.split('"').next());
            (file, number) = (name.map_or(file, str::to_owned), next);
        }
    }
    let join = |lines: Vec<Option<&str>>| lines.into_iter().flat_map(|line| [line.unwrap_or(""), "\n"]).collect();
    files.into_iter().map(|(path, lines)| (path, join(lines))).collect()
}
