//! How types, places and locations are written for people.

use std::fmt::Write;

use super::*;

/// Types that are built of others can double in length at each level.
const MAX_TYPE_LENGTH: usize = 1 << 16;

enum Token {
    Type(TypeId),
    Text(Text),
}

impl TypeTable {
    /// A type as C would name it, but read from right to left throughout: `int[4]*`, `void(int)*`.
    pub fn notation(&self, id: TypeId) -> String {
        self.notation_within(id, MAX_TYPE_LENGTH)
    }

    /// The same, ended soon after `length` bytes.
    pub fn notation_within(&self, id: TypeId, length: usize) -> String {
        let mut out = String::new();
        let mut pending = vec![Token::Type(id)];
        while let Some(token) = pending.pop()
            && out.len() < length
            && pending.len() < 16 * length
        {
            match token {
                Token::Text(text) => out.push_str(&text),
                Token::Type(id) => {
                    let first = pending.len();
                    self.expand(id, &mut pending);
                    pending[first..].reverse();
                }
            }
        }
        out
    }

    fn expand(&self, id: TypeId, out: &mut Vec<Token>) {
        let text = |text: &str| Token::Text(text.into());
        match &self[id] {
            Type::Void => out.push(text("void")),
            Type::Unknown => out.push(text("<unknown>")),
            Type::Primitive(primitive) => out.push(text(&primitive.name)),
            &Type::Pointer(kind, target) => {
                let sign = match kind {
                    PointerKind::Plain => "*",
                    PointerKind::Reference => "&",
                    PointerKind::RvalueReference => "&&",
                };
                out.extend([Token::Type(target), text(sign)]);
            }
            Type::Compressed(reference) => out.extend([text("compressed<"), Token::Type(reference.target), text(">")]),
            &Type::MemberPointer { class, target } => {
                out.extend([Token::Type(target), text(" "), Token::Type(class), text("::*")]);
            }
            &Type::Qualified(Qualifier::Other, target) => out.push(Token::Type(target)),
            &Type::Qualified(qualifier, target) => {
                let word = text(match qualifier {
                    Qualifier::Const => "const",
                    Qualifier::Atomic => "_Atomic",
                    _ => "volatile",
                });
                out.extend(match self[target] {
                    Type::Pointer(..) => [Token::Type(target), text(" "), word],
                    _ => [word, text(" "), Token::Type(target)],
                });
            }
            Type::Array(array) => {
                let dimension = |length: &Option<u64>| length.map_or_else(|| "[]".to_owned(), |n| format!("[{n}]"));
                out.extend([
                    Token::Type(array.element),
                    text(&array.lengths.iter().map(dimension).collect::<String>()),
                ]);
                out.extend((array.is_column_major && array.lengths.len() > 1).then(|| text(" by columns")));
            }
            Type::String(length) => out.push(text(&format!("string({length})"))),
            Type::Function(signature) => {
                let opening = match signature.convention {
                    CallingConvention::C => "(",
                    CallingConvention::Stdcall => " __stdcall(",
                    CallingConvention::Fastcall => " __fastcall(",
                    CallingConvention::Thiscall => " __thiscall(",
                    CallingConvention::Vectorcall => " __vectorcall(",
                };
                out.extend([Token::Type(signature.result), text(opening)]);
                let parameters = signature.parameters.iter().map(|&parameter| Token::Type(parameter));
                for (index, parameter) in parameters.chain(signature.is_variadic.then(|| text("..."))).enumerate() {
                    out.extend((index > 0).then(|| text(", ")).into_iter().chain([parameter]));
                }
                out.push(text(")"));
            }
            named => out.push(text(named.name().map_or("<unnamed>", QualifiedName::full))),
        }
    }
}

/// What it takes to name positions.
#[derive(Clone, Copy)]
pub struct Notation<'a> {
    pub layout: &'a Layout,
    pub anchors: &'a Anchors,
}

fn signed_hex(offset: i64) -> String {
    match offset {
        0 => String::new(),
        _ => format!("{}{:#x}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()),
    }
}

impl Notation<'_> {
    /// An address or, where the program has none yet, a symbol and an offset.
    pub fn position(self, position: Position) -> String {
        match self.layout.is_linked {
            true => format!("{:#x}", self.layout.base.wrapping_add(position.0)),
            false => self.anchors.spell(position).into(),
        }
    }

    pub fn range(self, range: Range) -> String {
        let start = self.position(range.start);
        let anchor = self.anchors.before(range.start);
        match anchor {
            Some(Anchor { position, name }) if !self.layout.is_linked => {
                format!("{name}+{:#x}..{:#x}", range.start.since(*position), range.end.since(*position))
            }
            _ => format!("{start}..{}", self.position(range.end)),
        }
    }

    fn address(self, address: Address) -> String {
        match address {
            Address::Register(base, offset) => self.layout.architecture.register_name(base) + &signed_hex(offset),
            Address::Frame(offset) => format!("frame{}", signed_hex(offset)),
            Address::Static(position) => self.position(position),
        }
    }

    pub fn location(self, location: &Location, ty: TypeId, types: &TypeTable) -> String {
        let name = |register| self.layout.architecture.register_name(register);
        match *location {
            Location::Register(register) => name(register),
            Location::Memory(address) => format!("[{}]", self.address(address)),
            Location::InSpace(space, address) => format!("[{space} {}]", self.address(address)),
            Location::Indirect(address, offset) => format!("[[{}]{}]", self.address(address), signed_hex(offset)),
            Location::ThreadLocal(offset) => {
                if !self.layout.is_linked
                    && let Some(position) = self.layout.thread_local_at(offset)
                {
                    format!("[tls {}]", self.anchors.spell(position))
                } else {
                    format!("[tls+{offset:#x}]")
                }
            }
            Location::Constant(ref constant) => format!("constant {}", types.value_notation(ty, constant)),
            Location::EntryValue(register) => format!("{} at entry", name(register)),
            Location::Computed(ref expression) => {
                let words: Vec<_> = expression.operations.iter().map(|&operation| self.operation(operation)).collect();
                let words = words.join(" ");
                if expression.is_value { format!("computed ({words})") } else { format!("[computed ({words})]") }
            }
            Location::Pieces(ref pieces) => {
                let piece = |Piece { offset, size, location }: &Piece| {
                    let end = u64::from(*offset) + u64::from(*size);
                    format!("bytes {offset}..{end} {}", self.location(location, TypeId::UNKNOWN, types))
                };
                pieces.iter().map(piece).collect::<Vec<_>>().join(", ")
            }
        }
    }

    pub fn operation(self, operation: Operation) -> String {
        let name = |register| self.layout.architecture.register_name(register);
        match operation {
            Operation::Number(number) => number.to_string(),
            Operation::Register(register) => name(register),
            Operation::EntryValue(register) => format!("entry:{}", name(register)),
            Operation::Frame => "frame".to_owned(),
            Operation::Static(position) => format!("static:{}", self.anchors.spell(position)),
            Operation::Load(size) => format!("load:{size}"),
            Operation::Apply(operator) => operator.name().to_owned(),
        }
    }
}

impl TypeTable {
    pub fn value_notation(&self, ty: TypeId, constant: &Constant) -> String {
        let real = self
            .real(ty, constant)
            .map(|real| if self.size(ty) == Some(4) { format!("{:?}", real as f32) } else { format!("{real:?}") });
        let number = real.or_else(|| self.integer(ty, constant).map(|number| number.to_string()));
        let wide = |bytes: &[u8]| {
            let bits = u128::from_le_bytes(bytes.try_into().ok()?);
            if self.size(ty) != Some(16) {
                return None;
            }
            Some(if self.is_signed(ty)? { (bits as i128).to_string() } else { bits.to_string() })
        };
        number.unwrap_or_else(|| match constant {
            Constant::Bits(bits) => format!("{bits:#x}"),
            Constant::Bytes(bytes) => wide(bytes).unwrap_or_else(|| format!("bytes {}", to_hex(bytes))),
        })
    }
}

pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}

pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut out, byte| {
        let _ = write!(out, "{byte:02x}");
        out
    })
}
