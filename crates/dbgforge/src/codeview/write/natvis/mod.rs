//! The natvis that a PDB embeds: it shows library types and tagged unions as their values.

mod stand_ins;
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
    let mut entries: String =
        BY_LANGUAGE.iter().filter(|(language, _)| has_types_of(*language)).map(|(_, types)| *types).collect();
    // Newer standard libraries keep a vector's pointer one level deeper, and without its type.
    let is_newer = context.types.declared().any(|(_, ty)| {
        ty.name().is_some_and(|name| {
            name.language == Language::Rust && name.full().starts_with("alloc::raw_vec::RawVecInner<")
        })
    });
    let (cast, pointer) =
        if is_newer { ("($T1*)", "buf.inner.ptr.pointer.pointer") } else { ("", "buf.ptr.pointer.pointer") };
    entries = entries.replace("ELEMENT_CAST ", cast).replace("RAW_VEC_POINTER", pointer);
    stand_ins::describe(context.types, &mut entries);
    entries + &context.spelling.tagged_unions.entries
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
