//! The natvis that a PDB embeds: it shows library types and tagged unions as their values.

mod entry;
mod heap;
mod loops;
mod stand_ins;
mod strings;
mod tagged_unions;
mod viewed;
mod views;

pub use tagged_unions::{TaggedUnions, UnionPart, tag_member_name};
pub use viewed::{Summary, Viewed};
pub use views::Shown;

pub use self::heap::follows_references;
use std::sync::atomic::Ordering;

use indexmap::IndexSet;

use self::entry::Entry;
use super::Context;
use super::dynamic::{BOXED_VALUE, HELD_VALUE, INTERFACE_TABLE};
use crate::codeview::record::{MEMBER_WRAPPER, STRING_WRAPPER};
use crate::library::Kind;
use crate::model::{Language, Type, without_arguments};

const HEAD: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<AutoVisualizer xmlns="http://schemas.microsoft.com/vstudio/debugger/natvis/2010">
"#;

/// Types that need no view, by their language, scope and template. Each has its members and the text of its summary.
const PLAIN_TYPES: [(Language, &str, &str, &[&str], &str); 7] = [
    (Language::Cpp, "std", "pair", &["first", "second"], "({first}, {second})"),
    (Language::Cpp, "std::__1", "pair", &["first", "second"], "({first}, {second})"),
    (Language::Go, "", "errors.errorString", &["s"], "{s}"),
    (Language::Go, "", "fmt.wrapError", &["msg", "err"], "{msg}"),
    (Language::Go, "", "fmt.wrapErrors", &["msg", "errs"], "{msg}"),
    (Language::Go, "", "io/fs.PathError", &["Op", "Path", "Err"], "{Op} {Path}: {Err}"),
    (Language::Go, "", "os.SyscallError", &["Syscall", "Err"], "{Syscall}: {Err}"),
];

/// Under Wine the XML reader fails on a file of over 8 KiB.
const FILE_SIZE: usize = 7800;

/// The `Type` elements for those of the program's types that they would show.
pub fn natvis_entries(context: &Context) -> String {
    let Context { types, indexes, spelling, .. } = context;
    let mut entries = String::new();
    describe_plain_types(context, &mut entries);
    indexes.viewed.describe(types.pointer_size(), &mut entries);
    let showing = |template: &str, value: &str| {
        Entry::of_template(template)
            .summary(&format!("{{{value}}}"))
            .item("value", "", value)
            .expanded("", value)
            .finish()
    };
    if indexes.viewed.views.contains(&Shown::Library(Kind::Interface)) {
        entries += &Entry::named(INTERFACE_TABLE).summary("a value whose type is not known").finish();
        entries.extend([showing(HELD_VALUE, "value"), showing(BOXED_VALUE, "*value")]);
    }
    if indexes.has_wrappers.load(Ordering::Relaxed) {
        entries += &showing(MEMBER_WRAPPER, "value");
        let entry = Entry::of_template(STRING_WRAPPER);
        entries += &views::describe(Kind::Text { unit_size: 1 }, entry, types.pointer_size()).finish();
    }
    stand_ins::describe(types, &mut entries);
    heap::describe(types, &mut entries);
    entries + &spelling.tagged_unions.entries
}

fn describe_plain_types(Context { types, spelling, .. }: &Context, out: &mut String) {
    let mut is_described = [false; PLAIN_TYPES.len()];
    for (_, ty) in types.declared() {
        let Type::Aggregate(class) = ty else { continue };
        let Some(name) = &class.name else { continue };
        for (index, (language, scope, template, members, summary)) in PLAIN_TYPES.into_iter().enumerate() {
            let is_meant = || {
                class.fields.iter().map(|field| &field.name).eq(members)
                    && (name.scope(), without_arguments(name.leaf())) == (scope, template)
            };
            if !is_described[index] && name.language == language && is_meant() {
                is_described[index] = true;
                let spelled = spelling.qualified(name);
                let entry = spelled
                    .split_once('<')
                    .map_or_else(|| Entry::named(&spelled), |(template, _)| Entry::of_template(template));
                *out += &members
                    .iter()
                    .fold(entry.summary(summary), |entry, member| entry.item(member, "", member))
                    .finish();
            }
        }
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
    let entries = natvis_entries(context);
    // Each of the few that are larger would cost every start of the debugger an error.
    for entry in each_entry(&entries).filter(|entry| entry.len() <= FILE_SIZE) {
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
