//! Writes the model as JSON, a unit at a time.

mod indent;
mod types;
mod unit;
mod values;

use std::io::{self, Write};

use self::indent::to_text;
use super::schema::{self, VERSION};
use crate::container::RelocationKind;
use crate::model::*;
use crate::unwind::{CodeRelocation, MachineCode};

pub struct Writer<'a> {
    notation: Notation<'a>,
    types: &'a TypeTable,
    /// By type.
    keys: Vec<Text>,
}

const MAX_KEY_LENGTH: usize = 60;

fn short_key(name: &str, keys: &mut UniqueNames) -> Text {
    keys.add(&name[..name.floor_char_boundary(MAX_KEY_LENGTH)])
}

impl<'a> Writer<'a> {
    pub fn new(notation: Notation<'a>, types: &'a TypeTable) -> Self {
        let mut keys = UniqueNames::default();
        let key = |(id, _)| match id {
            TypeId::UNKNOWN => keys.add("unknown"),
            _ => short_key(&types.notation_within(id, MAX_KEY_LENGTH), &mut keys),
        };
        Self { notation, types, keys: types.iter().map(key).collect() }
    }

    fn key(&self, id: TypeId) -> String {
        self.keys[id.index()].to_string()
    }

    /// All that comes before the first unit. Without `program`, only the names of symbols place the code.
    pub fn start(&self, has_program: bool, out: &mut dyn Write) -> io::Result<()> {
        let Notation { layout, anchors } = self.notation;
        let architecture = to_text(&schema::Architecture::from(layout.architecture), 0, 0);
        let platform = to_text(&schema::Platform::from(layout.platform), 0, 0);
        write!(
            out,
            "{{\n  \"dbgforge\": {VERSION},\n  \"architecture\": {architecture},\n  \"platform\": {platform},\n"
        )?;
        let section = |(section, anchor): (&Section, &Anchor)| schema::Section {
            name: anchor.name.to_string(),
            start: section.range.start.0,
            size: section.range.len(),
            code: section.is_code,
        };
        if has_program {
            let program = schema::Program {
                sections: layout.sections.iter().zip(&anchors.sections).map(section).collect(),
                symbols: anchors.symbols.iter().map(|symbol| (symbol.name.to_string(), symbol.position.0)).collect(),
                base: layout.is_linked.then(|| format!("{:#x}", layout.base)),
                thread_locals: layout.thread_template.map(|template| [template.start.0, template.end.0]),
            };
            writeln!(out, "  \"program\": {},", to_text(&program, 1, 2))?;
        }
        out.write_all(b"  \"units\": [")
    }

    /// An element of the list of units. Commas go between them.
    pub fn unit(&self, unit: &Unit) -> String {
        format!("\n    {}", to_text(&unit::convert(self, unit), 2, 4))
    }

    /// Ends the file with `types`, which hold all that they and the units refer to.
    pub fn finish(
        &self,
        code: &MachineCode,
        types: impl Iterator<Item = TypeId>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        out.write_all(b"\n  ],\n")?;
        if !code.pieces.is_empty() {
            let pieces: Vec<_> = code.pieces.iter().map(|(start, bytes)| self.code(*start, bytes, code)).collect();
            writeln!(out, "  \"code\": {},", to_text(&pieces, 1, 1))?;
        }
        out.write_all(b"  \"types\": {")?;
        for (index, (id, ty)) in types.filter_map(|id| Some((id, types::convert(self, id)?))).enumerate() {
            let has_lists = matches!(self.types[id], Type::Aggregate(_) | Type::Enum(_));
            let key = to_text(&self.key(id), 0, 0);
            let ty = to_text(&ty, 2, if has_lists { 2 } else { 0 });
            write!(out, "{}\n    {key}: {ty}", if index == 0 { "" } else { "," })?;
        }
        out.write_all(b"\n  }\n}\n")
    }

    fn code(&self, start: Position, bytes: &[u8], code: &MachineCode) -> schema::Code {
        let relocation = |&CodeRelocation { at, kind, target, addend }: &CodeRelocation| schema::Relocation {
            offset: at.since(start) as u32,
            kind: match kind {
                RelocationKind::Address32 => schema::RelocationKind::Address32,
                RelocationKind::Address64 => schema::RelocationKind::Address64,
                _ => schema::RelocationKind::Relative32,
            },
            to: self.symbolic(target),
            addend,
        };
        let inside =
            overlapping(&code.relocations, Range::new(start, start.plus(bytes.len() as u64)), |it| Range::byte(it.at));
        schema::Code {
            at: self.symbolic(start),
            bytes: to_hex(bytes),
            relocations: inside.iter().map(relocation).collect(),
        }
    }

    fn constant(&self, ty: TypeId, constant: &Constant) -> schema::Constant {
        match (self.types.integer(ty, constant), constant) {
            (Some(number @ ..0), _) => schema::Constant::Signed(number as i64),
            (Some(number), _) => schema::Constant::Unsigned(number as u64),
            (None, Constant::Bytes(bytes)) => schema::Constant::Bytes(to_hex(bytes)),
            (None, Constant::Bits(bits)) => match self.types.real(ty, constant) {
                Some(real) if real.is_finite() => schema::Constant::Real(real),
                Some(_) => schema::Constant::Bytes(to_hex(&bits.to_le_bytes())),
                None => schema::Constant::Unsigned(*bits),
            },
        }
    }
}

fn language(language: Language) -> Option<schema::Language> {
    (language != Language::Other).then(|| language.into())
}
