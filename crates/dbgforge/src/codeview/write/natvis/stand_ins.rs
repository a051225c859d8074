//! Shows the stand-ins for primitives that WinDbg lacks.

use super::entry::Entry;
use super::strings;
use crate::model::{Encoding, Type, TypeTable};

const COMPLEX: &str = r#"<Type Name="__complex_float">
  <AlternativeType Name="__complex_double"/>
  <AlternativeType Name="__complex_wide"/>
  <DisplayString>({re}, {im})</DisplayString>
</Type>
"#;

const INTEGERS: &str = r#"<Type Name="__int128_t">
  <DisplayString Condition="high == ((__int64)low &lt; 0 ? -1 : 0)">{(__int64)low,d}</DisplayString>
  <DisplayString>high {high,x}, low {low,x}</DisplayString>
</Type>
<Type Name="__uint128_t">
  <DisplayString Condition="high == 0">{low}</DisplayString>
  <DisplayString>high {high,x}, low {low,x}</DisplayString>
</Type>
"#;

pub fn describe(types: &TypeTable, out: &mut String) {
    if types.declared().any(|(_, ty)| matches!(ty, Type::String(_))) {
        *out += &strings::describe(Entry::of_template("__string"), "&characters", "sizeof(characters)", 1).finish();
    }
    let primitives: Vec<_> = types
        .declared()
        .filter_map(|(_, ty)| if let Type::Primitive(primitive) = ty { Some(primitive) } else { None })
        .collect();
    if primitives.iter().any(|primitive| matches!(primitive.encoding, Encoding::Complex | Encoding::ExtendedComplex)) {
        out.push_str(COMPLEX);
    }
    if primitives.iter().any(|primitive| primitive.size > 8) {
        out.push_str(INTEGERS);
        describe_float(
            "__float80",
            "sign_and_exponent",
            "(mantissa &gt;&gt; 11) / 4503599627370496.0",
            "mantissa == 0",
            out,
        );
        let fraction = "(1.0 + (high &amp; 0xffffffffffff) / 281474976710656.0)";
        describe_float(
            "__float128",
            "(high &gt;&gt; 48)",
            fraction,
            "low == 0 &amp;&amp; (high &amp; 0x7fffffffffffffff) == 0",
            out,
        );
    }
}

/// Shows a float with a 15-bit exponent as the nearest double, where it is in a double's range.
/// Natvis has no powers, so each bit of the exponent contributes a factor.
fn describe_float(name: &str, top: &str, fraction: &str, is_zero: &str, out: &mut String) {
    const BIAS: u32 = 16383;
    let biased = format!("({top} &amp; 0x7fff)");
    let scaled = |exponent: String, operator: char| {
        let factor =
            |bit: i32| format!(" {operator} (({exponent}) &amp; {} ? {:.17e} : 1.0)", 1 << bit, 2f64.powi(1 << bit));
        format!("({top} &amp; 0x8000 ? -1.0 : 1.0) * {fraction}{}", (0..10).map(factor).collect::<String>())
    };
    let up = scaled(format!("{biased} - {BIAS}"), '*');
    let down = scaled(format!("{BIAS} - {biased}"), '/');
    let lowest = BIAS - 1022;
    let highest = BIAS + 1023;
    out.push_str(&format!(
        r#"<Type Name="{name}">
  <DisplayString Condition="{is_zero}">0.0</DisplayString>
  <DisplayString Condition="{biased} &gt;= {BIAS} &amp;&amp; {biased} &lt;= {highest}">{{{up}}}</DisplayString>
  <DisplayString Condition="{biased} &lt; {BIAS} &amp;&amp; {biased} &gt;= {lowest}">{{{down}}}</DisplayString>
  <DisplayString>beyond a double</DisplayString>
</Type>
"#
    ));
}
