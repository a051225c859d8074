//! The language's types, and how its objects lie in the heap.

use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I64};

use crate::tokens::Tokens;

/// The heap's symbol. Its first word counts the bytes in use, so no object has the offset 0, which is null.
pub const HEAP: &str = "heap";
pub const HEAP_SIZE: u32 = 1 << 20;
/// A reference is the object's offset in the heap, shifted right by this.
pub const SHIFT: u8 = 3;
/// An object starts with the number of its class. An array's length follows, and then its elements.
pub const HEADER_SIZE: u32 = 4;
pub const FIRST_ELEMENT: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Ty {
    Number(Type),
    /// To an object of the class with this index.
    Reference(usize),
}

impl Ty {
    pub fn stored_as(self) -> Type {
        match self {
            Ty::Number(ty) => ty,
            Ty::Reference(_) => I32,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'a str,
    pub ty: Ty,
    pub offset: u32,
}

pub struct Class<'a> {
    pub name: String,
    pub fields: Vec<Field<'a>>,
    /// Without an array's elements.
    pub size: u32,
    /// That of an array.
    pub element: Option<Ty>,
}

#[derive(Default)]
pub struct Classes<'a>(pub Vec<Class<'a>>);

impl<'a> Classes<'a> {
    /// What follows the word `class`.
    pub fn define(&mut self, tokens: &mut Tokens<'a>) -> Result<(), String> {
        let name = tokens.name()?;
        if self.find(name.text).is_some() {
            return name.error("this class is defined twice");
        }
        let index = self.0.len();
        self.0.push(Class { name: name.text.to_owned(), fields: Vec::new(), size: HEADER_SIZE, element: None });
        tokens.expect("{")?;
        while !tokens.accept("}") {
            let name = tokens.name()?.text;
            let ty = self.annotation(tokens)?;
            let class = &mut self.0[index];
            let offset = class.size.next_multiple_of(ty.stored_as().bytes());
            class.fields.push(Field { name, ty, offset });
            class.size = offset + ty.stored_as().bytes();
            tokens.accept(",");
        }
        Ok(())
    }

    pub fn annotation(&mut self, tokens: &mut Tokens) -> Result<Ty, String> {
        tokens.expect(":")?;
        self.parse(tokens)
    }

    /// A name, or `[NAME]` for an array.
    pub fn parse(&mut self, tokens: &mut Tokens) -> Result<Ty, String> {
        let is_array = tokens.accept("[");
        let name = tokens.take();
        let number = [I8, I16, I32, I64, F64].into_iter().find(|ty| ty.to_string() == name.text);
        let Some(ty) = number.map(Ty::Number).or(self.find(name.text)) else { return name.error("expected a type") };
        if !is_array {
            return Ok(ty);
        }
        tokens.expect("]")?;
        let name = format!("{}[]", name.text);
        Ok(self.find(&name).unwrap_or_else(|| {
            let fields = vec![Field { name: "length", ty: Ty::Number(I32), offset: HEADER_SIZE }];
            self.0.push(Class { name, fields, size: FIRST_ELEMENT, element: Some(ty) });
            Ty::Reference(self.0.len() - 1)
        }))
    }

    fn find(&self, name: &str) -> Option<Ty> {
        self.0.iter().position(|class| class.name == name).map(Ty::Reference)
    }
}
