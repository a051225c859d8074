//! The source files, as `#line` numbers them.

use std::collections::HashMap;

const MAX_LINE: usize = 1 << 20;

pub struct Sources {
    pub main: String,
    pub directory: String,
    pub texts: HashMap<String, String>,
}

/// The number and the rest of a `#line` directive.
fn directive(line: &str) -> Option<(usize, &str)> {
    let words = line.trim().strip_prefix('#')?.trim_start().strip_prefix("line")?.split("//").next()?.trim();
    let (number, rest) = words.split_once([' ', '\t']).unwrap_or((words, ""));
    Some((number.parse().ok()?, rest.trim()))
}

/// glslang forgets the number of a source string, so each becomes a file: `NAME#NUMBER`.
pub fn name_source_strings(text: &str, name: &str) -> String {
    let named = |line: &str| match directive(line).map(|(number, rest)| (number, rest.parse::<u32>())) {
        Some((number, Ok(0))) => format!("#line {number} \"{name}\"\n"),
        Some((number, Ok(string))) => format!("#line {number} \"{name}#{string}\"\n"),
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
            match line.trim().strip_prefix('#').map(str::trim_start) {
                Some(words) if words.starts_with("if") => conditions += 1,
                Some(words) if words.starts_with("endif") => conditions = conditions.saturating_sub(1),
                Some(words) if words.starts_with("line") && (conditions > 0 || directive(line).is_none()) => {
                    // The lines that follow may have any number, so no text so far can be trusted.
                    files.insert(file, vec![None]);
                    break;
                }
                _ => {}
            }
            let (next, name) = directive(line).unwrap_or((number.saturating_add(1), ""));
            let name = name.strip_prefix('"').and_then(|name| name.split('"').next());
            (file, number) = (name.map_or(file, str::to_owned), next);
        }
    }
    let join = |lines: Vec<Option<&str>>| lines.into_iter().flat_map(|line| [line.unwrap_or(""), "\n"]).collect();
    files.into_iter().map(|(path, lines)| (path, join(lines))).collect()
}
