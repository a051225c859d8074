//! One `Type` element, from expressions in plain C++.

use std::fmt::Write;

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// An element whose children hold one expression each.
pub fn children(pairs: &[(&str, &str)]) -> String {
    pairs.iter().map(|(name, expression)| format!("<{name}>{}</{name}>", escaped(expression))).collect()
}

pub struct Entry {
    head: String,
    /// Holds for a value that can be shown.
    valid: String,
    summaries: String,
    items: String,
}

impl Entry {
    /// For each instance of a template.
    pub fn of_template(template: &str) -> Self {
        Self::named(&format!("{template}<*>"))
    }

    pub fn named(name: &str) -> Self {
        Self::with_priority(name, "Medium")
    }

    pub fn with_priority(name: &str, priority: &str) -> Self {
        let head = format!("<Type Name=\"{}\" Priority=\"{priority}\">\n", escaped(name));
        Self { head, valid: String::new(), summaries: String::new(), items: String::new() }
    }

    /// A value that was never constructed shows as that, and has no items.
    pub fn invalid_if(self, condition: &str) -> Self {
        Self { valid: format!("!({condition})"), ..self.summary_if(condition, "invalid") }
    }

    pub fn summary(self, text: &str) -> Self {
        self.summary_if("", text)
    }

    pub fn summary_if(mut self, condition: &str, text: &str) -> Self {
        let _ = writeln!(self.summaries, "<DisplayString{}>{}</DisplayString>", attribute(condition), escaped(text));
        self
    }

    /// What Visual Studio's viewer for text shows.
    pub fn string_view(mut self, expression: &str) -> Self {
        let _ = writeln!(self.summaries, "<StringView>{}</StringView>", escaped(expression));
        self
    }

    /// `inner` is XML.
    pub fn element(self, element: &str, condition: &str, inner: &str) -> Self {
        self.with_attributes(element, "", condition, inner)
    }

    fn with_attributes(mut self, element: &str, attributes: &str, condition: &str, inner: &str) -> Self {
        let condition = match (&*self.valid, condition) {
            ("", only) | (only, "") => attribute(only),
            (valid, condition) => attribute(&format!("{valid} ? ({condition}) : false")),
        };
        let _ = writeln!(self.items, "<{element}{attributes}{condition}>{inner}</{element}>");
        self
    }

    pub fn item(self, name: &str, condition: &str, expression: &str) -> Self {
        self.with_attributes("Item", &format!(" Name=\"{name}\""), condition, &escaped(expression))
    }

    /// The children of the expression become the entry's own.
    pub fn expanded(self, condition: &str, expression: &str) -> Self {
        self.element("ExpandedItem", condition, &escaped(expression))
    }

    pub fn array(self, condition: &str, length: &str, first: &str) -> Self {
        self.element("ArrayItems", condition, &children(&[("Size", length), ("ValuePointer", first)]))
    }

    /// `element` has its index in `$i`.
    pub fn indexed(self, length: &str, element: &str) -> Self {
        self.element("IndexListItems", "", &children(&[("Size", length), ("ValueNode", element)]))
    }

    pub fn finish(self) -> String {
        format!("{}{}<Expand>\n{}</Expand>\n</Type>\n", self.head, self.summaries, self.items)
    }
}

fn attribute(condition: &str) -> String {
    if condition.is_empty() { String::new() } else { format!(" Condition=\"{}\"", escaped(condition)) }
}
