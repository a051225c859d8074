//! As much of Microsoft's mangling as the name of a class needs.

use crate::library::split_arguments;
use crate::model::scope_names;

/// The types whose names have several words. Any other word stands for itself, as a class's name does.
const BUILT_IN: [(&str, &str); 6] = [
    ("signed char", "C"),
    ("unsigned char", "E"),
    ("unsigned short", "G"),
    ("unsigned int", "I"),
    ("unsigned long", "K"),
    ("unsigned __int64", "_K"),
];

/// Debuggers refuse longer ones. It also bounds the recursion.
const MAX_LENGTH: usize = 1024;

/// The mangled form of a name in the PDB's spelling, if undecorating that gives the name again.
pub fn qualified(name: &str) -> Option<String> {
    if name.is_empty() || name.len() > MAX_LENGTH {
        return None;
    }
    let mut names = scope_names(name).map(unqualified).collect::<Option<Vec<_>>>()?;
    names.reverse();
    Some(names.concat() + "@")
}

/// The same for `template<argument>`, outside any scope.
pub fn numbered(template: &str, argument: u32) -> String {
    ["?$", template, "@", &number(argument), "@@"].concat()
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$'))
}

fn unqualified(name: &str) -> Option<String> {
    let Some((template, arguments)) = name.split_once('<') else {
        return is_identifier(name).then(|| format!("{name}@"));
    };
    let arguments = split_arguments(arguments.strip_suffix('>')?).map(argument);
    let arguments = arguments.collect::<Option<String>>()?;
    is_identifier(template).then(|| format!("?${template}@{arguments}@"))
}

fn argument(text: &str) -> Option<String> {
    if let Some(target) = text.strip_suffix(" const *") {
        return Some(format!("PB{}", argument(target)?));
    }
    if let Some(target) = text.strip_suffix(" *") {
        return Some(format!("PA{}", argument(target)?));
    }
    if let Some(built_in) = BUILT_IN.iter().find(|known| known.0 == text) {
        return Some(built_in.1.to_owned());
    }
    match text.parse() {
        Ok(value) => Some(number(value)),
        Err(_) => Some(format!("V{}", qualified(text)?)),
    }
}

fn number(value: u32) -> String {
    if let 1..=10 = value {
        return format!("$0{}", value - 1);
    }
    // Hexadecimal, with the letters A to P for its digits.
    let letter = |place: u32| char::from(b'A' + (value >> (4 * place) & 15) as u8);
    let letters = (0..=value.max(1).ilog(16)).rev().map(letter);
    "$0".chars().chain(letters).chain(['@']).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_demangler_gives_each_name_back() {
        let names =
            ["Disc", "a::b::C", "n::Label<char const *,3>", "Box<n::Box<unsigned int>,16,0>::Inner", "Flag<true>"];
        for name in names {
            let symbol = format!("?{}3HA", super::qualified(name).unwrap());
            let found = crate::model::demangle(&symbol).unwrap();
            assert_eq!(found.full().replace("class ", "").replace(' ', ""), name.replace(' ', ""));
        }
        assert_eq!(Some(super::numbered("Box", 300)), super::qualified("Box<300>"));
        assert_eq!(super::qualified("`anonymous namespace'::Secret"), None);
        assert_eq!(super::qualified("Call<int (int)>"), None);
    }
}
