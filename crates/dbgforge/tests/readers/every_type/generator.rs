//! Seeded programs with globals and locals of every kind of type, and the value of each number in them at their stop.

use std::fmt::Write;

use fastrand::Rng;

/// Each with its bits and whether it has a sign; a float has no bits.
const SCALARS: [(&str, u32, bool); 16] = [
    ("signed char", 8, true),
    ("unsigned char", 8, false),
    ("short", 16, true),
    ("unsigned short", 16, false),
    ("int", 32, true),
    ("unsigned", 32, false),
    ("long", 32, true),
    ("unsigned long", 32, false),
    ("long long", 64, true),
    ("unsigned long long", 64, false),
    ("wchar_t", 16, false),
    ("bool", 1, false),
    ("float", 0, true),
    ("double", 0, true),
    ("long double", 0, true),
    ("__int128", 60, true),
];

#[derive(Clone)]
enum Shape {
    Integer {
        bits: u32,
        is_signed: bool,
    },
    Float,
    /// Its enumerators' values.
    Enum(Vec<i64>),
    /// Each part with the text that reaches it.
    Parts(Vec<(String, Type)>),
}

#[derive(Clone)]
struct Type {
    name: String,
    shape: Shape,
}

/// A number inside a variable.
pub struct Leaf {
    pub path: String,
    pub value: f64,
    pub is_local: bool,
    /// Whether its type is an enum.
    pub is_enum: bool,
    pub is_wide_character: bool,
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub is_cpp: bool,
    pub is_clang: bool,
    pub has_unsigned_char: bool,
}

struct Generator {
    rng: Rng,
    dialect: Dialect,
    names: usize,
    declarations: String,
    leaves: Vec<Leaf>,
    /// The statements of the function that stops, and what it reads afterwards.
    body: String,
    uses: String,
}

impl Generator {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn scalar(&mut self, choices: std::ops::Range<usize>) -> Type {
        let (name, bits, is_signed) = self.pick(&SCALARS[choices]);
        Type { name: name.into(), shape: if bits == 0 { Shape::Float } else { Shape::Integer { bits, is_signed } } }
    }

    /// `declare` gets the new name.
    fn typedef(&mut self, shape: Shape, declare: impl FnOnce(&str) -> String) -> Type {
        let name = self.name("t");
        writeln!(self.declarations, "typedef {};", declare(&name)).unwrap();
        Type { name, shape }
    }

    fn any_type(&mut self, depth: u32) -> Type {
        match self.rng.u32(..if depth == 0 { 5 } else { 11 }) {
            0 => {
                let shape = Shape::Integer { bits: 8, is_signed: !self.dialect.has_unsigned_char };
                Type { name: "char".into(), shape }
            }
            1..=3 => self.scalar(0..SCALARS.len()),
            4 => self.enumeration(),
            5 => self.vector(),
            6 | 7 => {
                let element = self.any_type(depth - 1);
                let length = self.rng.usize(1..4);
                let parts = (0..length).map(|index| (format!("[{index}]"), element.clone())).collect();
                self.typedef(Shape::Parts(parts), |name| format!("{} {name}[{length}]", element.name))
            }
            _ => self.structure(depth),
        }
    }

    fn enumeration(&mut self) -> Type {
        let values = self.pick(&[[0, 1, 2], [-3, 0, 100], [1, 200, 255], [-200, 7, 40_000], [5, 6, 4_000_000_000]]);
        let listed: Vec<_> = values.iter().map(|value| format!("{} = {value}", self.name("E"))).collect();
        let head = match self.rng.u32(..3) {
            0 => "__attribute__((packed))".to_owned(),
            1 if self.dialect.is_cpp && values[2] < 256 => format!("class {} : short", self.name("e")),
            _ => String::new(),
        };
        self.typedef(Shape::Enum(values.into()), |name| format!("enum {head} {{ {} }} {name}", listed.join(", ")))
    }

    fn vector(&mut self) -> Type {
        let lane = if self.rng.bool() { self.scalar(2..6) } else { self.scalar(12..13) };
        let (steps, attribute): (&[&str], _) = match self.dialect.is_clang && self.rng.bool() {
            true => (&[".x", ".y", ".z"], "ext_vector_type(3)".to_owned()),
            false => (&["[0]", "[1]", "[2]", "[3]"], format!("vector_size(4 * sizeof({}))", lane.name)),
        };
        let parts = steps.iter().map(|&step| (step.to_owned(), lane.clone())).collect();
        self.typedef(Shape::Parts(parts), |name| format!("{} {name} __attribute__(({attribute}))", lane.name))
    }

    fn structure(&mut self, depth: u32) -> Type {
        let is_gnu_c = !self.dialect.is_cpp && !self.dialect.is_clang;
        let attribute = match self.rng.u32(..7) {
            0 => "__attribute__((packed))",
            1 => "__attribute__((aligned(16)))",
            2 if is_gnu_c => "__attribute__((scalar_storage_order(\"big-endian\")))",
            _ => "",
        };
        let is_union = attribute.is_empty() && self.rng.u32(..6) == 0;
        let mut members = String::new();
        let mut parts = Vec::new();
        for _ in 0..self.rng.usize(1..5) {
            let name = self.name("m");
            let mut ty = if attribute.contains("endian") { self.scalar(0..10) } else { self.any_type(depth - 1) };
            match (&mut ty.shape, self.rng.u32(..6)) {
                (Shape::Integer { bits: bits @ (8 | 16 | 32 | 64), .. }, 0 | 1) => {
                    *bits = self.rng.u32(2..=*bits);
                    write!(members, "{} {name} : {bits}; ", ty.name)
                }
                (_, 2) if attribute.is_empty() => write!(members, "volatile {} {name}; ", self.retyped(&mut ty)),
                _ => write!(members, "{} {name}; ", ty.name),
            }
            .unwrap();
            parts.push((format!(".{name}"), ty));
        }
        parts.truncate(if is_union { 1 } else { parts.len() });
        let tag = if self.rng.bool() { self.name("s") } else { String::new() };
        let kind = if is_union { "union" } else { "struct" };
        self.typedef(Shape::Parts(parts), |name| format!("{kind} {attribute} {tag} {{ {members}}} {name}"))
    }

    /// Only scalars are made volatile: C++ cannot copy a volatile structure.
    fn retyped(&mut self, ty: &mut Type) -> String {
        *ty = self.scalar(0..SCALARS.len());
        ty.name.clone()
    }

    /// A value that a double holds exactly, often with its highest bit set.
    fn number(&mut self, shape: &Shape) -> f64 {
        match *shape {
            Shape::Integer { bits, is_signed } => {
                let spare = bits.saturating_sub(20);
                let span = 1i64 << (bits - spare);
                let number = self.rng.i64(0..span) - if is_signed { span / 2 } else { 0 };
                number as f64 * (1u64 << spare) as f64
            }
            Shape::Float => f64::from(self.rng.i32(-4000..4000)) / 4.0,
            Shape::Enum(ref values) => self.pick(values) as f64,
            Shape::Parts(_) => unreachable!(),
        }
    }

    /// Returns an initializer, and adds each number in it to `numbers`.
    fn initializer(&mut self, ty: &Type, path: &str, numbers: &mut Vec<(String, Type, f64)>) -> String {
        let Shape::Parts(parts) = &ty.shape else {
            let value = self.number(&ty.shape);
            numbers.push((path.to_owned(), ty.clone(), value));
            return literal(ty, value);
        };
        let parts: Vec<_> =
            parts.iter().map(|(step, part)| self.initializer(part, &format!("{path}{step}"), numbers)).collect();
        format!("{{{}}}", parts.join(", "))
    }

    fn variable(&mut self) {
        let ty = self.any_type(2);
        let name = self.name("v");
        let is_local = self.rng.bool();
        let storage = match is_local {
            true => self.pick(&["", "", "", "const", "static", "static const"]),
            false => self.pick(&["", "static", "static", "static const", "const", "__thread"]),
        };
        let mut numbers = Vec::new();
        let initializer = self.initializer(&ty, &name, &mut numbers);
        let mut declaration = format!("{storage} {} {name} = {initializer};\n", ty.name);
        let is_constant = storage.contains("const");
        let mut alias = None;
        match self.rng.u32(..6) {
            0 if !is_local && self.dialect.is_cpp => {
                let class = self.name("C");
                let storage = match ty.shape {
                    _ if !is_constant => "inline",
                    Shape::Parts(_) => "inline const",
                    _ => "constexpr",
                };
                declaration = format!("struct {class} {{ static {storage} {} {name} = {initializer}; }};\n", ty.name);
                numbers.iter_mut().for_each(|number| number.0.insert_str(0, &format!("{class}::")));
            }
            1 if storage != "__thread" => {
                let pointer = self.name("p");
                writeln!(declaration, "const {} *volatile {pointer} = &{name};", ty.name).unwrap();
                alias = Some(format!("{pointer}[0]"));
            }
            _ => {}
        }
        *(if is_local { &mut self.body } else { &mut self.declarations }) += &declaration;
        for (path, ty, mut value) in numbers {
            // A debugger that showed the first value would be wrong.
            if !is_constant && self.rng.u32(..3) > 0 {
                value = self.number(&ty.shape);
                let condition = if self.rng.bool() { "if (always) " } else { "" };
                writeln!(self.body, "{condition}{path} = {};", literal(&ty, value)).unwrap();
            }
            if self.rng.u32(..4) > 0 {
                writeln!(self.uses, "sink = (double){path};").unwrap();
            }
            let is_enum = matches!(ty.shape, Shape::Enum(_));
            let paths = [path.clone()].into_iter().chain(alias.iter().map(|alias| path.replacen(&name, alias, 1)));
            self.leaves.extend(paths.map(|path| Leaf {
                path,
                value,
                is_local,
                is_enum,
                is_wide_character: ty.name == "wchar_t",
            }));
        }
    }
}

fn literal(ty: &Type, value: f64) -> String {
    match ty.shape {
        Shape::Float => format!("{value:?}"),
        _ if value == i64::MIN as f64 => format!("({})(1ULL << 63)", ty.name),
        _ => format!("({}){}{}", ty.name, value as i128, if value < 0.0 { "LL" } else { "ULL" }),
    }
}

/// The source, and the numbers as they are when `work` calls `stop`.
pub fn program(seed: u64, dialect: Dialect) -> (String, Vec<Leaf>) {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        dialect,
        names: 0,
        declarations: String::new(),
        leaves: Vec::new(),
        body: String::new(),
        uses: String::new(),
    };
    (0..40).for_each(|_| generator.variable());
    let Generator { declarations, leaves, body, uses, .. } = generator;
    let linkage = if dialect.is_cpp { "extern \"C\"" } else { "" };
    let source = format!(
        "#include <stdbool.h>\n#include <stddef.h>\n{linkage} void stop(void);\n\
         volatile int always = 1;\nvolatile double sink;\n{declarations}\
         __attribute__((noinline)) int work(void) {{\n{body}stop();\n{uses}return always;\n}}\n\
         int main(void) {{ return work() + 1; }}\n"
    );
    (source, leaves)
}
