//! Assembles the data of PTX's debug sections.

use hashbrown::HashMap;

use super::Module;
use super::module::is_name_character;
use super::statements::{Kind, Statement};
use crate::container::Binary;
use crate::model::{Position, Text, parse_number};
use crate::support::bytes::{Put, set_u32, until_zero};

/// One value of a directive such as `.b32`.
pub struct Datum<'a> {
    pub size: usize,
    /// Each with whether it is subtracted.
    pub terms: Vec<(bool, &'a str)>,
}

pub fn data(statement: &Statement) -> impl Iterator<Item = Datum<'_>> {
    let (keyword, values) = statement.words.split_once(' ').unwrap_or_default();
    let size =
        [(".b8", 1), (".b16", 2), (".b32", 4), (".b64", 8)].into_iter().find(|it| it.0 == keyword).map(|it| it.1);
    values.split(',').filter(|value| !value.trim().is_empty()).map_while(move |value| {
        let mut is_subtracted = false;
        let term = |part| {
            (
                std::mem::replace(&mut is_subtracted, str::ends_with(part, '-')),
                str::trim_matches(part, |it| !is_name_character(it)),
            )
        };
        Some(Datum {
            size: size?,
            terms: value.split_inclusive(['+', '-']).map(term).filter(|term| !term.1.is_empty()).collect(),
        })
    })
}

pub struct Assembled<'a> {
    pub sections: Vec<(&'a str, Vec<u8>)>,
    /// The offset of each label in a debug section.
    pub labels: HashMap<&'a str, u64>,
}

impl Assembled<'_> {
    pub fn section(&self, name: &str) -> &[u8] {
        self.sections.iter().find(|section| section.0 == name).map_or(&[], |section| &section.1)
    }

    /// The text in `.debug_str` at a label plus an offset.
    pub fn string(&self, label: &str) -> Text {
        let (label, offset) = label
            .split_once('+')
            .map_or((label, 0), |(label, offset)| (label.trim(), parse_number(offset.trim()).unwrap_or(0)));
        let start = self.labels.get(label).copied().unwrap_or(0).saturating_add(offset);
        Text::from_utf8_lossy(until_zero(self.section(".debug_str").get(start as usize..).unwrap_or_default()))
    }
}

impl Module<'_> {
    /// A name that is not defined counts as zero; `lint` reports it.
    pub fn assemble(&self) -> Assembled<'_> {
        let mut labels = HashMap::new();
        for statements in self.sections.values() {
            let mut offset = 0;
            for statement in statements {
                labels.extend((statement.kind == Kind::Label).then_some((statement.words.as_str(), offset)));
                offset += data(statement).map(|datum| datum.size as u64).sum::<u64>();
            }
        }
        let value = |name: &str| {
            parse_number(name)
                .or_else(|| labels.get(name).copied())
                .or_else(|| self.labels.get(name).map(|it| it.0))
                .unwrap_or(0)
        };
        let contents = |statements: &[Statement]| {
            let mut out = Vec::new();
            for Datum { size, terms } in statements.iter().flat_map(data) {
                let add = |sum: u64, (is_subtracted, name)| {
                    if is_subtracted { sum.wrapping_sub(value(name)) } else { sum.wrapping_add(value(name)) }
                };
                out.sized(terms.into_iter().fold(0, add), size);
            }
            out
        };
        Assembled {
            sections: self.sections.iter().map(|(name, statements)| (name.as_str(), contents(statements))).collect(),
            labels,
        }
    }

    /// Each file's path, by its number.
    pub fn paths(&self) -> HashMap<u64, Text> {
        self.files.iter().map(|(&number, (path, _))| (number, unescaped(path))).collect()
    }

    /// The file as ptxas would pass it on, but for the rows of the line table. Its code is the instructions' text, one on each line.
    pub fn to_binary(&self, assembled: &Assembled) -> Binary {
        const MAX_FILES: u64 = 1 << 20;
        let (layout, symbols) = self.layout();
        let mut lines = Vec::new();
        let paths = self.paths();
        lines.u32(0).u16(2).u32(0).bytes(&[1, 1, 0, 1, 1, 0]);
        for number in 1..=paths.keys().copied().filter(|&number| number <= MAX_FILES).max().unwrap_or(0) {
            let path = paths.get(&number).filter(|path| !path.is_empty() && !path.contains('\0'));
            lines.c_string(path.map_or("?", Text::as_str)).bytes(&[0; 3]);
        }
        let length = lines.u8(0).len() as u32;
        set_u32(&mut lines, 0, length - 4);
        set_u32(&mut lines, 6, length - 10);
        let own = assembled.sections.iter().filter_map(|(name, bytes)| {
            Some((name.strip_prefix(".debug_").filter(|&name| name != "line")?.into(), bytes.clone().into()))
        });
        let text = |body: &super::module::Body| -> (Position, _) {
            (body.start, body.instructions.iter().map(|it| it.words.clone() + "\n").collect::<String>().into())
        };
        Binary {
            symbols: symbols.into(),
            code: self.bodies.iter().map(text).collect(),
            dwarf: own.chain([("line".into(), lines.into())]).collect(),
            ..Binary::empty(layout)
        }
    }
}

/// clang writes a byte that is not ASCII in octal, and ptxas copies that into the cubin.
pub fn unescaped(path: &str) -> Text {
    let mut bytes = Vec::new();
    let mut rest = path.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'2'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [byte, ..] => (byte, 1),
            // A folder on Windows may start with three digits.
            [] => return str::from_utf8(&bytes).unwrap_or(path).into(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
