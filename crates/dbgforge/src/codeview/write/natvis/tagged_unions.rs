//! Shows only the live alternative of a tagged union, such as a Rust enum.
//!
//! Debuggers cannot parse most Rust types' names, so one entry with a wildcard serves many instances
//! of a generic enum. Instances differ in their tags, and a debugger tries only one entry: the most
//! common layout keeps the enum's name, and the others get a number, as in `Option$1<&str>`.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::codeview::write::Spelling;
use crate::model::{Alternative, Type, TypeId, TypeTable, Variants};

/// The name of the member that says which alternative is live.
pub fn tag_member_name(variants: &Variants) -> &str {
    variants.tag.as_ref().map(|tag| tag.name.as_str()).filter(|name| !name.is_empty()).unwrap_or("__tag")
}

#[derive(Default)]
pub struct TaggedUnions {
    /// The types that are not of their name's most common layout.
    pub layout_numbers: HashMap<TypeId, usize>,
    pub(super) entries: String,
}

impl TaggedUnions {
    pub fn new(types: &TypeTable, spelling: &Spelling) -> Self {
        let mut by_pattern: BTreeMap<(String, &str), BTreeMap<String, Vec<TypeId>>> = BTreeMap::new();
        for (id, ty) in types.declared() {
            let Type::Aggregate(aggregate) = ty else { continue };
            let (Some(variants), Some(name)) = (&aggregate.variants, &aggregate.name) else { continue };
            let name = spelling.qualified(name);
            let (path, arguments) = name.split_once('<').map_or((&*name, ""), |(path, _)| (path, "&lt;*&gt;"));
            if aggregate.fields.is_empty() && path.split("::").all(is_identifier) {
                let body = body(variants, types).unwrap_or_default();
                by_pattern.entry((path.to_owned(), arguments)).or_default().entry(body).or_default().push(id);
            }
        }
        let mut unions = Self::default();
        for ((path, arguments), layouts) in by_pattern {
            let mut layouts: Vec<_> = layouts.into_iter().collect();
            layouts.sort_by_key(|(_, ids)| std::cmp::Reverse(ids.len()));
            for (number, (body, ids)) in layouts.into_iter().enumerate() {
                let suffix = if number == 0 { String::new() } else { format!("${number}") };
                if number > 0 {
                    unions.layout_numbers.extend(ids.into_iter().map(|id| (id, number)));
                }
                if !body.is_empty() {
                    unions.entries += &format!("<Type Name=\"{path}{suffix}{arguments}\">\n{body}</Type>\n");
                }
            }
        }
        unions
    }
}

/// Whether C++ reads it as a name. Only such names go into the XML, so nothing needs escaping.
fn is_identifier(name: &str) -> bool {
    const KEYWORDS: [&str; 16] = [
        "bool", "char", "class", "const", "double", "enum", "float", "int", "long", "short", "signed", "this", "union",
        "unsigned", "void", "volatile",
    ];
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$'))
        && !KEYWORDS.contains(&name)
}

fn body(variants: &Variants, types: &TypeTable) -> Option<String> {
    let tag = Some(tag_member_name(variants)).filter(|tag| is_identifier(tag))?;
    let value_of =
        |alternative: &Alternative| types.integer(variants.tag.as_ref()?.ty, alternative.tag_value.as_ref()?);
    let test = |value: i128, operator: &str| {
        if value < 0 { format!("{tag} {operator} {value}") } else { format!("{tag} {operator} {value:#x}") }
    };
    let others = || {
        variants
            .alternatives
            .iter()
            .filter_map(value_of)
            .map(|value| test(value, "!="))
            .collect::<Vec<_>>()
            .join(" &amp;&amp; ")
    };
    if variants.alternatives.iter().filter(|alternative| value_of(alternative).is_none()).count() > 1 {
        return None;
    }
    let mut displays = String::new();
    let mut items = String::new();
    for alternative in &variants.alternatives {
        let [member] = &alternative.fields[..] else { return None };
        let name = Some(&member.name).filter(|name| is_identifier(name))?;
        let condition = value_of(alternative).map_or_else(others, |value| test(value, "=="));
        let condition = if condition.is_empty() { condition } else { format!(" Condition=\"{condition}\"") };
        let fields = types.aggregate(member.ty).map_or(&[][..], |payload| &payload.fields);
        let shown =
            fields.iter().filter(|field| is_identifier(&field.name)).map(|field| match field.name.starts_with("__") {
                true => format!("{{{name}.{}}}", field.name),
                false => format!("{0}: {{{name}.{0}}}", field.name),
            });
        let payload =
            if fields.is_empty() { String::new() } else { format!("({})", shown.collect::<Vec<_>>().join(", ")) };
        displays += &format!("<DisplayString{condition}>{name}{payload}</DisplayString>\n");
        if !fields.is_empty() {
            items += &format!("<ExpandedItem{condition}>{name}</ExpandedItem>\n");
        }
    }
    (!displays.is_empty()).then(|| format!("{displays}<Expand>\n{items}</Expand>\n"))
}
