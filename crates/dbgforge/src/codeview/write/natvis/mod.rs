//! The natvis that a PDB embeds: it shows library types and tagged unions as their values.

mod stand_ins;
mod strings;
mod tagged_unions;

pub use tagged_unions::{TaggedUnions, tag_member_name};

use indexmap::IndexSet;

use super::Context;
use crate::model::Language;

const HEAD: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<AutoVisualizer xmlns="http://schemas.microsoft.com/vstudio/debugger/natvis/2010">
"#;

const BY_LANGUAGE: [(Language, &str); 3] = [
    (Language::Cpp, include_str!("libstdc++.xml")),
    (Language::Rust, include_str!("rust.xml")),
    (Language::Go, include_str!("go.xml")),
];

/// Under Wine the XML reader fails where markup crosses the end of its first 8 KiB.
const FILE_SIZE: usize = 7800;

/// The `Type` elements for those of the program's types that they would show.
pub fn natvis_entries(context: &Context) -> String {
    let has_types_of =
        |language| context.types.declared().any(|(_, ty)| ty.name().is_some_and(|name| name.language == language));
    let mut entries = String::new();
    for (language, types) in BY_LANGUAGE {
        if has_types_of(language) {
            describe_strings(language, &mut entries);
            entries.push_str(types);
        }
    }
    stand_ins::describe(context.types, &mut entries);
    entries + &context.spelling.tagged_unions.entries
}

fn describe_strings(language: Language, out: &mut String) {
    match language {
        Language::Cpp => {
            let narrow = ["std::__cxx11::basic_string&lt;char,*&gt;"];
            let wide = ["std::__cxx11::basic_string&lt;wchar_t,*&gt;", "std::__cxx11::basic_string&lt;char16_t,*&gt;"];
            strings::describe(&narrow, "_M_dataplus._M_p", "_M_string_length", false, out);
            strings::describe(&wide, "_M_dataplus._M_p", "_M_string_length", true, out);
            strings::describe(&["std::basic_string_view&lt;char,*&gt;"], "_M_str", "_M_len", false, out);
        }
        Language::Rust => {
            let slices = ["ref$&lt;str$&gt;", "ref_mut$&lt;str$&gt;", "alloc::boxed::Box&lt;str,*&gt;"];
            strings::describe(&slices, "(char*)data_ptr", "length", false, out);
            strings::describe(&["alloc::string::String"], "(char*)vec.__elements", "vec.len", false, out);
        }
        Language::Go => strings::describe(&["string"], "(char*)str", "len", false, out),
        _ => {}
    }
}

fn each_entry(entries: &str) -> impl Iterator<Item = &str> {
    entries.split_inclusive("</Type>").filter(|entry| !entry.trim().is_empty())
}

/// One file, with each of the entries once.
pub fn natvis_file<'a>(entries: impl IntoIterator<Item = &'a str>) -> String {
    let entries: IndexSet<_> = entries.into_iter().flat_map(each_entry).map(str::trim_start).collect();
    entries.into_iter().fold(HEAD.to_owned(), |file, entry| file + entry + "\n") + "</AutoVisualizer>\n"
}

/// Names and contents of the files that a PDB embeds.
pub fn builtin_natvis(context: &Context) -> Vec<(String, Vec<u8>)> {
    let mut bodies: Vec<String> = Vec::new();
    for entry in each_entry(&natvis_entries(context)) {
        match bodies.last_mut().filter(|body| body.len() + entry.len() <= FILE_SIZE) {
            Some(body) => body.push_str(entry),
            None => bodies.push(entry.to_owned()),
        }
    }
    (1..)
        .zip(bodies)
        .map(|(number, body)| (format!("dbgforge-{number}.natvis"), natvis_file([&*body]).into()))
        .collect()
}
