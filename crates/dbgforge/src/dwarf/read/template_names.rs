//! Gives templates' instances their arguments back, which clang's `-gsimple-template-names` leaves to the reader.
//!
//! Without them all instances have one name, and a declaration would be completed by the wrong definition.

use bstr::ByteSlice;
use gimli::constants::*;

use super::abbrev::Attr;
use super::cursor::Result;
use super::entry::{Entry, Value, Walk};
use super::names::{MAX_SCOPE_LENGTH, Names};
use super::shape;

/// Arguments are spelled by recursion, to this depth of types inside types. A deeper one goes by its place.
const MAX_DEPTH: usize = 256;

#[inline]
pub fn is_template_parameter(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_template_type_parameter | DW_TAG_template_value_parameter)
        || matches!(tag, DW_TAG_GNU_template_parameter_pack | DW_TAG_GNU_template_template_param)
}

/// Whether the name of a template's instance has no arguments.
pub fn lacks_arguments(name: &[u8]) -> bool {
    // A conversion is named by its type.
    match name.strip_prefix(b"operator") {
        Some(b">" | b">>" | b"->" | b"<=>") => true,
        Some([b' ', ..]) => false,
        _ => !name.ends_with(b">"),
    }
}

/// A type as C++ declares it: the text before and after the place of a name.
#[derive(Clone, Default)]
pub struct Declarator {
    before: String,
    after: String,
}

impl Declarator {
    fn named(name: &str) -> Self {
        Self { before: name.to_owned(), after: String::new() }
    }

    fn pointed_to(mut self, sign: &str) -> Self {
        if !self.before.ends_with(['*', '&', ' ']) {
            self.before.push(' ');
        }
        if self.after.starts_with(['(', '[']) {
            self.before.push('(');
            self.after.insert(0, ')');
        }
        self.before.push_str(sign);
        self
    }

    fn qualified(mut self, qualifier: &str) -> Self {
        if self.before.ends_with('*') {
            self.before.push_str(qualifier);
        } else {
            self.before = format!("{qualifier} {}", self.before);
        }
        self
    }

    fn into_text(self) -> String {
        self.before + &self.after
    }
}

/// Each level of nesting could double the length.
fn cut(text: &mut String) {
    text.truncate(text.floor_char_boundary(MAX_SCOPE_LENGTH));
}

impl<'a> Names<'a> {
    pub(super) fn with_arguments(&mut self, name: &[u8], template: &Entry<'a>) -> Result<Vec<u8>> {
        let mut text = name.to_str_lossy().into_owned();
        text.push_str(if text.ends_with('<') { " <" } else { "<" });
        let mut separator = "";
        let mut children = Walk::below(template);
        while let Some((child, _)) = children.next()? {
            if child.tag() == DW_TAG_GNU_template_parameter_pack {
                continue;
            }
            children.skip_below(&child)?;
            let argument = match child.tag() {
                DW_TAG_template_type_parameter => self.declarator(&child, Attr::Type)?.into_text(),
                DW_TAG_template_value_parameter => self.value(&child)?,
                DW_TAG_GNU_template_template_param => child.text(Attr::TemplateName).into(),
                _ => continue,
            };
            text.extend([separator, &argument]);
            cut(&mut text);
            separator = ", ";
        }
        text.push_str(if text.ends_with('>') { " >" } else { ">" });
        Ok(text.into_bytes())
    }

    /// clang keeps the arguments in the name unless all values are integers.
    fn value(&mut self, parameter: &Entry<'a>) -> Result<String> {
        let number = match parameter.value(Attr::ConstValue) {
            Some(Value::Signed(number)) => number.to_string(),
            Some(Value::Unsigned(number)) => number.to_string(),
            _ => return Ok("?".to_owned()),
        };
        let ty = self.declarator(parameter, Attr::Type)?.into_text();
        let suffix = match ty.as_str() {
            "bool" => return Ok((number != "0").to_string()),
            "int" => "",
            "unsigned int" => "U",
            "long" => "L",
            "unsigned long" => "UL",
            "long long" => "LL",
            "unsigned long long" => "ULL",
            _ => return Ok(format!("({ty}){number}")),
        };
        Ok(number + suffix)
    }

    /// Spells the type that an attribute of `entry` refers to.
    fn declarator(&mut self, entry: &Entry<'a>, attribute: Attr) -> Result<Declarator> {
        let Some(at) = entry.reference(attribute, self.dwarf) else { return Ok(Declarator::named("void")) };
        if let Some(known) = self.declarators.get(&at) {
            return Ok(known.clone());
        }
        let ty = self.dwarf.entry(at)?;
        if self.depth == MAX_DEPTH {
            return Ok(Declarator::named(&format!("<type-{}-{}>", at.unit, at.offset)));
        }
        self.depth += 1;
        let spelled = self.spell(&ty);
        self.depth -= 1;
        let mut spelled = spelled?;
        cut(&mut spelled.before);
        cut(&mut spelled.after);
        self.declarators.insert(at, spelled.clone());
        Ok(spelled)
    }

    fn spell(&mut self, ty: &Entry<'a>) -> Result<Declarator> {
        Ok(match ty.tag() {
            DW_TAG_pointer_type => self.declarator(ty, Attr::Type)?.pointed_to("*"),
            DW_TAG_reference_type => self.declarator(ty, Attr::Type)?.pointed_to("&"),
            DW_TAG_rvalue_reference_type => self.declarator(ty, Attr::Type)?.pointed_to("&&"),
            DW_TAG_ptr_to_member_type => {
                let class = self.declarator(ty, Attr::ContainingType)?.into_text();
                self.declarator(ty, Attr::Type)?.pointed_to(&format!("{class}::*"))
            }
            DW_TAG_const_type => self.declarator(ty, Attr::Type)?.qualified("const"),
            DW_TAG_volatile_type => self.declarator(ty, Attr::Type)?.qualified("volatile"),
            DW_TAG_restrict_type => self.declarator(ty, Attr::Type)?.qualified("__restrict"),
            DW_TAG_array_type => self.array(ty)?,
            DW_TAG_subroutine_type => self.function(ty)?,
            DW_TAG_unspecified_type => Declarator::named("std::nullptr_t"),
            _ => {
                let described = self.describe_type(ty)?;
                let name = self.qualified(&described, || None)?;
                Declarator::named(name.as_ref().map_or("<unnamed>", |name| name.full()))
            }
        })
    }

    fn array(&mut self, array: &Entry<'a>) -> Result<Declarator> {
        let mut dimensions = String::new();
        let mut children = Walk::below(array);
        while let Some(child) = children.next_child()? {
            dimensions += &shape::length(&child).map_or_else(|| "[]".to_owned(), |length| format!("[{length}]"));
        }
        let mut spelled = self.declarator(array, Attr::Type)?;
        spelled.after.insert_str(0, &dimensions);
        Ok(spelled)
    }

    fn function(&mut self, function: &Entry<'a>) -> Result<Declarator> {
        let mut parameters = Vec::new();
        let mut qualifier = "";
        let mut children = Walk::below(function);
        while let Some(child) = children.next_child()? {
            if child.tag() == DW_TAG_unspecified_parameters {
                parameters.push("...".to_owned());
                continue;
            }
            let ty = self.declarator(&child, Attr::Type)?.into_text();
            if !child.flag(Attr::Artificial) {
                parameters.push(ty);
            } else if ty.starts_with("const ") {
                qualifier = " const";
            }
        }
        let mut spelled = self.declarator(function, Attr::Type)?;
        if !spelled.before.ends_with(['*', '&']) {
            spelled.before.push(' ');
        }
        spelled.after.insert_str(0, &format!("({}){qualifier}", parameters.join(", ")));
        Ok(spelled)
    }
}
