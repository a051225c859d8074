//! The natvis that a PDB embeds: it shows library types and tagged unions as their values.

mod stand_ins;
mod tagged_unions;

pub use tagged_unions::{TaggedUnions, tag_member_name};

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

/// Names and contents of files, for those of the program's types that they would show.
pub fn builtin_natvis(context: &Context) -> Vec<(String, Vec<u8>)> {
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
    entries += &context.spelling.tagged_unions.entries;
    let mut bodies: Vec<String> = Vec::new();
    for entry in entries.split_inclusive("</Type>").filter(|entry| !entry.trim().is_empty()) {
        match bodies.last_mut().filter(|body| body.len() + entry.len() <= FILE_SIZE) {
            Some(body) => body.push_str(entry),
            None => bodies.push(entry.to_owned()),
        }
    }
    let file = |(number, body): (u32, String)| {
        (format!("dbgforge-{number}.natvis"), [HEAD, &body, "\n</AutoVisualizer>\n"].concat().into_bytes())
    };
    (1..).zip(bodies).map(file).collect()
}
