//! Positions, addresses, constants and locations.

use hashbrown::HashMap;

use super::Result;
use crate::json::schema;
use crate::model::*;
use crate::target::Register;

/// The largest offset from a symbol, and so the distance between symbols whose place is not given.
pub const ROOM: u64 = 1 << 32;
/// Such symbols lie from here on, above all real addresses.
const UNLISTED: u64 = 1 << 62;

pub struct Symbols<'a> {
    pub layout: &'a Layout,
    known: &'a HashMap<Text, Position>,
    added_before: usize,
    pub added: HashMap<Text, Position>,
}

pub fn bytes_of(hex: &str) -> Result<Vec<u8>> {
    from_hex(hex).ok_or_else(|| format!("\"{hex}\" is not bytes in hexadecimal"))
}

/// `ty` is without its typedefs.
pub fn constant(value: &schema::Constant, ty: &Type) -> Result<Constant> {
    let (real, bits) = match *value {
        schema::Constant::Bytes(ref hex) => return Ok(Constant::Bytes(bytes_of(hex)?.into())),
        schema::Constant::Signed(number) => (number as f64, Some(number as u64)),
        schema::Constant::Unsigned(number) => (number as f64, Some(number)),
        schema::Constant::Real(real) => (real, None),
    };
    Ok(Constant::Bits(match ty {
        Type::Primitive(Primitive { encoding: Encoding::Float, size: 4, .. }) => (real as f32).to_bits().into(),
        Type::Primitive(Primitive { encoding: Encoding::Float, size: 8, .. }) => real.to_bits(),
        Type::Primitive(Primitive { size: 16, .. }) if matches!(value, schema::Constant::Signed(..0)) => {
            return Ok(Constant::Bytes(i128::from(bits.unwrap_or(0) as i64).to_le_bytes().into()));
        }
        _ => {
            bits.ok_or_else(|| format!("{real} is no integer of 64 bits, and its type is no float of 4 or 8 bytes"))?
        }
    }))
}

impl<'a> Symbols<'a> {
    pub fn new(layout: &'a Layout, known: &'a HashMap<Text, Position>, added_before: usize) -> Self {
        Self { layout, known, added_before, added: HashMap::new() }
    }

    pub fn symbolic(&mut self, text: &str) -> Result<Position> {
        let (name, offset) = split_offset(text);
        let start = match self.known.get(name).or_else(|| self.added.get(name)) {
            Some(&known) => known,
            None if name.is_empty() && text.starts_with('+') => return Ok(Position(offset)),
            None if parse_number(name).is_some() => {
                return Err(format!("\"{name}\" is no symbol; an offset has no quotes"));
            }
            None if name.is_empty() => return Err("a symbol has no name".to_owned()),
            None if self.layout.is_linked => return Err(format!("the program has no symbol {name}")),
            None => {
                let position = Position(UNLISTED + (self.added_before + self.added.len()) as u64 * ROOM);
                *self.added.entry(name.into()).or_insert(position)
            }
        };
        if start.0 >= UNLISTED { Self::after(start, offset) } else { Ok(start.plus(offset)) }
    }

    pub fn after(start: Position, offset: u64) -> Result<Position> {
        (offset < ROOM)
            .then(|| start.plus(offset))
            .ok_or_else(|| format!("the offset {offset} is past the limit of 4 GiB"))
    }

    pub fn register(&self, name: &str) -> Result<Register> {
        let architecture = self.layout.architecture;
        architecture.register_named(name).ok_or_else(|| {
            format!(
                "{architecture} has no register \"{name}\"; use its full width, as in {}",
                architecture.register_name(Register(0))
            )
        })
    }

    pub fn address(&mut self, text: &str) -> Result<Address> {
        if let Some(symbol) = text.strip_prefix("static:") {
            return self.symbolic(symbol).map(Address::Static);
        }
        let (base, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
        let offset = if offset.is_empty() { Some(0) } else { parse_signed(offset) };
        let offset = offset.ok_or_else(|| format!("\"{text}\" is no address such as \"frame-8\""))?;
        Ok(if base.trim() == "frame" {
            Address::Frame(offset)
        } else {
            Address::Register(self.register(base.trim())?, offset)
        })
    }

    pub fn location(&mut self, location: &schema::Location, ty: &Type) -> Result<Location> {
        Ok(match location {
            schema::Location::Register(name) => Location::Register(self.register(name)?),
            schema::Location::Memory(address) => Location::Memory(self.address(address)?),
            schema::Location::InSpace { space, address } => Location::InSpace((*space).into(), self.address(address)?),
            schema::Location::Static(symbol) => Location::Memory(Address::Static(self.symbolic(symbol)?)),
            schema::Location::ThreadLocal(schema::Position::Offset(offset)) => Location::ThreadLocal(*offset),
            schema::Location::ThreadLocal(schema::Position::Symbol(symbol)) => {
                let position = self.symbolic(symbol)?;
                let template = self.layout.thread_template;
                let template = template.filter(|template| template.start <= position);
                Location::ThreadLocal(
                    position.since(template.ok_or_else(|| format!("{symbol} is not thread-local"))?.start),
                )
            }
            schema::Location::Indirect { pointer, offset } => Location::Indirect(self.address(pointer)?, *offset),
            schema::Location::Constant(value) => Location::Constant(constant(value, ty)?),
            schema::Location::EntryValue(name) => Location::EntryValue(self.register(name)?),
            schema::Location::ComputedValue(words) => Location::Computed(self.expression(words, true)?.into()),
            schema::Location::ComputedAddress(words) => Location::Computed(self.expression(words, false)?.into()),
            schema::Location::Pieces(pieces) => Location::Pieces(self.pieces(pieces)?.into()),
        })
    }

    fn pieces(&mut self, pieces: &[schema::Piece]) -> Result<Vec<Piece>> {
        let mut end = 0;
        let piece = |&schema::Piece { offset, size, ref location }: &schema::Piece| {
            if offset < end || size == 0 || matches!(location, schema::Location::Pieces(_)) {
                return Err(format!(
                    "the piece at {offset} is empty, is itself in pieces, or starts inside the one before it"
                ));
            }
            end = offset.checked_add(size).ok_or("a piece ends past 4 GiB")?;
            Ok(Piece { offset, size, location: self.location(location, &Type::Unknown)? })
        };
        pieces.iter().map(piece).collect()
    }

    pub fn expression(&mut self, words: &[String], is_value: bool) -> Result<Expression> {
        Expression::parse(words, is_value, self.layout.architecture, |symbol| self.symbolic(symbol))
    }
}
