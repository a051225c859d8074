//! Chooses what a dump holds.

use super::DumpOptions;
use crate::model::{QualifiedName, Type, Unit, path};

pub struct Filter<'a>(pub &'a DumpOptions);

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

impl Filter<'_> {
    fn has_names(&self) -> bool {
        !(self.0.functions.is_empty() && self.0.globals.is_empty() && self.0.types.is_empty())
    }

    /// A template's name also finds its instances.
    fn takes(&self, patterns: &[String], name: &QualifiedName) -> bool {
        let forms = [name.full(), name.leaf()].map(|form| [form, crate::model::without_arguments(form)]);
        !self.has_names()
            || patterns.iter().any(|pattern| forms.as_flattened().iter().any(|form| matches(pattern, form)))
    }

    pub fn apply(&self, mut unit: Unit) -> Option<Unit> {
        let is_named = |pattern: &String| matches(pattern, &unit.name) || matches(pattern, path::file_name(&unit.name));
        if !self.0.units.is_empty() && !self.0.units.iter().any(is_named) {
            return None;
        }
        unit.functions
            .retain(|function| self.takes(&self.0.functions, &unit.subprograms[function.subprogram.index()].name));
        unit.globals.retain(|global| self.takes(&self.0.globals, &global.name));
        (!self.has_names() || !unit.functions.is_empty() || !unit.globals.is_empty()).then_some(unit)
    }

    /// Whether the type is dumped for its own sake.
    pub fn shows(&self, ty: &Type) -> bool {
        match ty.name() {
            Some(name) => self.takes(&self.0.types, name),
            None => !self.has_names() && matches!(ty, Type::Enum(_)),
        }
    }
}
