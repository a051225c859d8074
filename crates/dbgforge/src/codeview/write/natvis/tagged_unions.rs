//! Shows only the live alternative of a tagged union, such as a Rust enum.
//!
//! Debuggers cannot parse most Rust types' names, so one entry with a wildcard serves many instances
//! of a generic enum. Instances differ in their tags, and a debugger tries only one entry: the most
//! common layout keeps the enum's name, and the others get a number, as in `Option$1<&str>`.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::codeview::write::Spelling;
use crate::model::{Field, Type, TypeId, TypeTable, Variants};
use crate::support::fingerprint::Fingerprint;

/// Leaves room in a file for the type's name.
const MAX_BODY_SIZE: usize = super::FILE_SIZE - 1000;
/// How many of an alternative's fields its summary shows.
const MAX_FIELDS: usize = 16;
const AND: &str = " &amp;&amp; ";

/// The name of the member that says which alternative is live.
pub fn tag_member_name(variants: &Variants) -> &str {
    variants.tag.as_ref().map(|tag| tag.name.as_str()).filter(|name| !name.is_empty()).unwrap_or("__tag")
}

#[derive(Default)]
pub struct TaggedUnions {
    /// The types that are not of their name's most common layout.
    pub layout_numbers: HashMap<TypeId, usize>,
    /// The types whose entry would be too large, each with the parts that share its alternatives.
    pub parts: HashMap<TypeId, Vec<UnionPart>>,
    pub(super) entries: String,
}

/// A member that overlaps the whole union, and has its tag and some of its alternatives.
pub struct UnionPart {
    pub member: String,
    /// Of the member's type.
    pub template: String,
    /// Their indexes.
    pub alternatives: Vec<usize>,
}

/// What shows one alternative.
struct Case {
    index: usize,
    tag_value: Option<i128>,
    summary: String,
    /// The member to expand, if it has fields.
    expanded: Option<String>,
}

/// An entry's children, and the entries of its parts.
#[derive(Default)]
struct Body {
    text: String,
    more_entries: String,
    parts: Vec<UnionPart>,
}

impl TaggedUnions {
    pub fn new(types: &TypeTable, spelling: &Spelling) -> Self {
        let mut unions = Self::default();
        let mut by_pattern: BTreeMap<(String, &str), BTreeMap<_, Vec<TypeId>>> = BTreeMap::new();
        for (id, ty) in types.declared() {
            let Type::Aggregate(aggregate) = ty else { continue };
            let (Some(variants), Some(name)) = (&aggregate.variants, &aggregate.name) else { continue };
            let name = spelling.qualified(name);
            let (path, arguments) = name.split_once('<').map_or((&*name, ""), |(path, _)| (path, "&lt;*&gt;"));
            if aggregate.fields.is_empty() && path.split("::").all(is_identifier) {
                let Body { text, more_entries, parts } = body(variants, types).unwrap_or_default();
                let layouts = by_pattern.entry((path.to_owned(), arguments)).or_default();
                layouts.entry((text, more_entries)).or_default().push(id);
                unions.parts.extend((!parts.is_empty()).then_some((id, parts)));
            }
        }
        for ((path, arguments), layouts) in by_pattern {
            let mut layouts: Vec<_> = layouts.into_iter().collect();
            layouts.sort_by_key(|(_, ids)| std::cmp::Reverse(ids.len()));
            for (number, ((body, more_entries), ids)) in layouts.into_iter().enumerate() {
                let suffix = if number == 0 { String::new() } else { format!("${number}") };
                if number > 0 {
                    unions.layout_numbers.extend(ids.into_iter().map(|id| (id, number)));
                }
                if !body.is_empty() {
                    unions.entries +=
                        &format!("<Type Name=\"{path}{suffix}{arguments}\">\n{body}</Type>\n{more_entries}");
                }
            }
        }
        unions
    }
}

/// Whether C++ reads it as a name. Only such names go into the XML, so nothing needs escaping.
pub fn is_identifier(name: &str) -> bool {
    const KEYWORDS: [&str; 16] = [
        "bool", "char", "class", "const", "double", "enum", "float", "int", "long", "short", "signed", "this", "union",
        "unsigned", "void", "volatile",
    ];
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$'))
        && !KEYWORDS.contains(&name)
}

fn case(index: usize, variants: &Variants, types: &TypeTable) -> Option<Case> {
    let alternative = &variants.alternatives[index];
    let [member] = &alternative.fields[..] else { return None };
    let name = Some(&member.name).filter(|name| is_identifier(name))?;
    let fields = types.aggregate(member.ty).map_or(&[][..], |payload| &payload.fields);
    let shown = |field: &Field| match field.name.starts_with("__") {
        true => format!("{{{name}.{}}}", field.name),
        false => format!("{0}: {{{name}.{0}}}", field.name),
    };
    let shown: Vec<_> = fields.iter().filter(|field| is_identifier(&field.name)).take(MAX_FIELDS).map(shown).collect();
    let rest = if fields.len() > MAX_FIELDS { ", ..." } else { "" };
    let summary = if fields.is_empty() { name.to_string() } else { format!("{name}({}{rest})", shown.join(", ")) };
    let tag_value =
        variants.tag.as_ref().zip(alternative.tag_value.as_ref()).and_then(|(tag, value)| types.integer(tag.ty, value));
    Some(Case { index, tag_value, summary, expanded: (!fields.is_empty()).then(|| name.to_string()) })
}

fn comparison(tag: &str, operator: &str, value: i128) -> String {
    if value < 0 { format!("{tag} {operator} {value}") } else { format!("{tag} {operator} {value:#x}") }
}

/// Each case with its condition, which is XML.
fn text_of<'a>(cases: impl Iterator<Item = (String, &'a Case)>) -> String {
    let mut summaries = String::new();
    let mut items = String::new();
    for (condition, Case { summary, expanded, .. }) in cases {
        let condition = if condition.is_empty() { condition } else { format!(" Condition=\"{condition}\"") };
        summaries += &format!("<DisplayString{condition}>{summary}</DisplayString>\n");
        items.extend(expanded.iter().map(|member| format!("<ExpandedItem{condition}>{member}</ExpandedItem>\n")));
    }
    format!("{summaries}<Expand>\n{items}</Expand>\n")
}

fn body(variants: &Variants, types: &TypeTable) -> Option<Body> {
    let tag = Some(tag_member_name(variants)).filter(|tag| is_identifier(tag))?;
    let cases: Vec<_> =
        (0..variants.alternatives.len()).map(|index| case(index, variants, types)).collect::<Option<_>>()?;
    if cases.is_empty() || cases.iter().filter(|case| case.tag_value.is_none()).count() > 1 {
        return None;
    }
    let others =
        || Vec::from_iter(cases.iter().filter_map(|case| Some(comparison(tag, "!=", case.tag_value?)))).join(AND);
    let text = text_of(
        cases.iter().map(|case| (case.tag_value.map_or_else(others, |value| comparison(tag, "==", value)), case)),
    );
    Some(if text.len() <= MAX_BODY_SIZE { Body { text, ..Body::default() } } else { in_parts(tag, cases) })
}

/// The entry then only chooses among the parts, by ranges of the tag.
fn in_parts(tag: &str, mut cases: Vec<Case>) -> Body {
    cases.sort_by_key(|case| case.tag_value);
    let (by_default, tagged) = cases.split_at(cases.partition_point(|case| case.tag_value.is_none()));
    let within = |cases: &[Case]| {
        let bound = |case: Option<&Case>, operator| {
            comparison(tag, operator, case.and_then(|case| case.tag_value).unwrap_or(0))
        };
        [bound(cases.first(), "&gt;="), bound(cases.last(), "&lt;=")].join(AND)
    };
    let text_of_part =
        |cases: &[Case]| text_of(cases.iter().map(|case| (comparison(tag, "==", case.tag_value.unwrap_or(0)), case)));
    let longest = tagged.chunks(1).map(|case| text_of_part(case).len()).max().unwrap_or(1);
    let mut body = Body::default();
    let mut choices = Vec::new();
    for (index, cases) in tagged.chunks((MAX_BODY_SIZE / longest).max(1)).enumerate() {
        let text = text_of_part(cases);
        let template = format!("__part{:x}", Fingerprint::of(text.as_bytes()).table_hash());
        let member = format!("__part{index}");
        body.more_entries += &format!("<Type Name=\"{template}&lt;*&gt;\">\n{text}</Type>\n");
        let choice = Case { index, tag_value: None, summary: format!("{{{member}}}"), expanded: Some(member.clone()) };
        choices.push((within(cases), choice));
        body.parts.push(UnionPart { member, template, alternatives: cases.iter().map(|case| case.index).collect() });
    }
    // Rust gives the other alternatives one run of values.
    let by_default = by_default.iter().map(|case| (format!("!({})", within(tagged)), case));
    body.text = text_of(choices.iter().map(|(condition, case)| (condition.clone(), case)).chain(by_default));
    body
}
