//! Shows strings that have a length, and so may have a zero inside. A debugger's text ends at the first.

use std::fmt::Write;

/// `names` are the types, and the expressions give their first character and their length.
pub fn describe(names: &[&str], pointer: &str, length: &str, is_wide: bool, out: &mut String) {
    let (format, bounded_length) = if is_wide { ("su", "wcsnlen((wchar_t*)") } else { ("s8", "strnlen((char*)") };
    let text = format!("{pointer},[{length}]{format}");
    let is_cut = format!("{length} != 0 &amp;&amp; {bounded_length}{pointer}, {length}) != {length}");
    let _ = writeln!(out, r#"<Type Name="{}">"#, names[0]);
    for name in &names[1..] {
        let _ = writeln!(out, r#"  <AlternativeType Name="{name}"/>"#);
    }
    let _ = write!(
        out,
        r#"  <DisplayString Condition="{length} == 0">""</DisplayString>
  <DisplayString Condition="{is_cut}" Optional="true">{{{text}}}... (length {{{length},d}}, with a zero inside)</DisplayString>
  <DisplayString>{{{text}}}</DisplayString>
  <StringView>{text}</StringView>
  <Expand>
    <ArrayItems Condition="{is_cut}" Optional="true"><Size>{length}</Size><ValuePointer>{pointer}</ValuePointer></ArrayItems>
  </Expand>
</Type>
"#
    );
}
