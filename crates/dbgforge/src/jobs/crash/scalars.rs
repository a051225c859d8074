//! Numbers, characters and text, written for people.

use crate::model::{Encoding, Enum, Primitive, TypeId, TypeTable};

fn signed(bits: u128, width: u32) -> i128 {
    let unused = 128 - width.clamp(1, 128);
    (bits << unused) as i128 >> unused
}

/// The x87's format has an explicit first bit. The result has a double's precision.
fn extended(bits: u128) -> f64 {
    let exponent = (bits >> 64) as i32 & 0x7fff;
    let sign = if bits >> 79 & 1 == 1 { -1.0 } else { 1.0 };
    match exponent {
        0x7fff if (bits as u64) << 1 != 0 => f64::NAN,
        _ => sign * (bits as u64 as f64 / 2f64.powi(63)) * 2f64.powi(exponent - 16383),
    }
}

/// `bits` has the value in its lowest `width`. `None` for a kind of number that is not shown.
pub fn primitive(primitive: &Primitive, bits: u128, width: u32) -> Option<String> {
    let as_float = |bits: u128, width| match width {
        32 => Some(format!("{:?}", f32::from_bits(bits as u32))),
        64 => Some(format!("{:?}", f64::from_bits(bits as u64))),
        _ => None,
    };
    let with_letter = |number: i128| match char::from_u32(bits as u32) {
        Some(letter) if letter.is_ascii() || primitive.encoding == Encoding::Unicode && width > 8 => {
            format!("{number} {letter:?}")
        }
        _ => number.to_string(),
    };
    Some(match primitive.encoding {
        Encoding::Boolean if bits <= 1 => (bits == 1).to_string(),
        Encoding::Boolean | Encoding::Unsigned => bits.to_string(),
        Encoding::Signed => signed(bits, width).to_string(),
        Encoding::SignedCharacter => with_letter(signed(bits, width)),
        Encoding::UnsignedCharacter | Encoding::Unicode => with_letter(bits as i128),
        Encoding::Float => as_float(bits, width)?,
        // A double cannot stand for what lies outside its range.
        Encoding::ExtendedFloat if width >= 80 => {
            let number = extended(bits);
            (number.is_normal() || bits << 49 == 0 || bits >> 64 & 0x7fff == 0x7fff).then(|| format!("{number:?}"))?
        }
        Encoding::Complex => format!("({}, {})", as_float(bits, width / 2)?, as_float(bits >> (width / 2), width / 2)?),
        _ => return None,
    })
}

pub fn enumerator(definition: &Enum, id: TypeId, bits: u128, width: u32, types: &TypeTable) -> String {
    let number = if types.is_signed(id) == Some(true) { signed(bits, width) } else { bits as i128 };
    let named = definition.enumerators.iter().find(|(_, value)| types.integer(id, value) == Some(number));
    named.map_or_else(|| number.to_string(), |(name, _)| name.to_string())
}

/// In quotes, with escapes for all that a terminal could obey. `width` is that of a code unit.
pub fn quoted(bytes: &[u8], width: usize, is_cut: bool) -> String {
    let text = match width {
        1 => format!("{:?}", bstr::BStr::new(bytes)),
        2 => format!(
            "{:?}",
            String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks().0.iter().map(|&it| u16::from_le_bytes(it))))
        ),
        _ => {
            let letters = bytes.as_chunks().0.iter().map(|&unit| char::from_u32(u32::from_le_bytes(unit)));
            format!("{:?}", String::from_iter(letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER))))
        }
    };
    if is_cut { text + "..." } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(quoted("é\x1b[2J\u{202e}\"".as_bytes(), 1, false), r#""é\x1b[2J\u{202e}\"""#);
        assert_eq!(quoted(&[b'a', 0, 0x9b, 0], 2, true), r#""a\u{9b}"..."#);
    }

    #[test]
    fn an_extended_float_is_shown_where_a_double_can_stand_for_it() {
        let ty = Primitive { name: "long double".into(), encoding: Encoding::ExtendedFloat, size: 16 };
        assert_eq!(primitive(&ty, 0xbfff_c000_0000_0000_0000, 128).unwrap(), "-1.5");
        assert_eq!(primitive(&ty, 0x7ffe_8000_0000_0000_0000, 128), None);
    }
}
