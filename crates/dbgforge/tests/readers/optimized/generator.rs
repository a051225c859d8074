//! Seeded C programs that stop at many points. Built with `-DRECORD`, a program instead prints at
//! each stop the value of every variable in scope, in every frame.

use fastrand::Rng;

const PRELUDE: &str = r#"
#ifdef RECORD
#include <stdio.h>
static char frames[16][4096];
static int depth;
#define AT(action, ...) do { snprintf(frames[depth++], sizeof *frames, __VA_ARGS__); action; depth--; } while (0)
static void print(int is_top) { printf("%d", is_top); for (int i = depth; i--;) printf("|%s", frames[i]); puts(""); }
#define stop() print(0)
#define halt() print(1)
#else
#define AT(action, ...) action
void stop(void);
#define halt() __asm__ volatile("int3")
#endif
typedef unsigned long long u64;
struct pair { int a, b; };
struct mixed { short a; int b; long long c; };
struct span { void *a; long long b; };
struct point { double a, b; };
struct nested { struct pair a; int b[2]; };
volatile unsigned source = 12345, sink;
#define next() (source = source * 1103515245u + 12345u)
"#;

#[derive(Clone, Copy, PartialEq)]
enum Leaf {
    Integer(&'static str),
    Float(&'static str),
    Pointer,
}

use Leaf::{Float, Integer, Pointer};

/// A C type, and the paths and types of its scalars.
type Shape = (&'static str, &'static [(&'static str, Leaf)]);

const INT: Shape = ("int", &[("", Integer("int"))]);
const SHAPES: &[Shape] = &[
    INT,
    INT,
    INT,
    ("unsigned", &[("", Integer("unsigned"))]),
    ("short", &[("", Integer("short"))]),
    ("signed char", &[("", Integer("signed char"))]),
    ("unsigned short", &[("", Integer("unsigned short"))]),
    ("long long", &[("", Integer("long long"))]),
    ("float", &[("", Float("float"))]),
    ("double", &[("", Float("double"))]),
    ("void *", &[("", Pointer)]),
    ("struct pair", &[(".a", Integer("int")), (".b", Integer("int"))]),
    ("struct mixed", &[(".a", Integer("short")), (".b", Integer("int")), (".c", Integer("long long"))]),
    ("struct span", &[(".a", Pointer), (".b", Integer("long long"))]),
    ("struct point", &[(".a", Float("double")), (".b", Float("double"))]),
    (
        "struct nested",
        &[(".a.a", Integer("int")), (".a.b", Integer("int")), (".b[0]", Integer("int")), (".b[1]", Integer("int"))],
    ),
];

struct Variable {
    name: String,
    shape: Shape,
    is_counter: bool,
}

struct Generator {
    random: Rng,
    text: String,
    names: usize,
    in_scope: Vec<Variable>,
    /// The parameters of the functions so far.
    functions: Vec<Vec<Shape>>,
    calls_left: usize,
}

pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        text: PRELUDE.into(),
        names: 0,
        in_scope: vec![],
        functions: vec![],
        calls_left: 0,
    };
    (0..5).for_each(|_| generator.function());
    generator.in_scope.clear();
    let calls: String = [4, 3].map(|function| format!("  sink = {};\n", generator.call(function))).concat();
    format!("{}int main(void) {{\n{calls}  return 0;\n}}\n", generator.text)
}

impl Generator {
    fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    fn shape(&mut self) -> Shape {
        SHAPES[self.random.usize(..SHAPES.len())]
    }

    fn declare(&mut self, shape: Shape, is_counter: bool) -> String {
        self.names += 1;
        self.in_scope.push(Variable { name: format!("v{}", self.names), shape, is_counter });
        format!("{} v{}", shape.0, self.names)
    }

    fn leaves(&self, assignable: bool) -> Vec<(String, Leaf)> {
        let variables = self.in_scope.iter().filter(|variable| !(assignable && variable.is_counter));
        variables
            .flat_map(|variable| {
                variable.shape.1.iter().map(|(path, leaf)| (format!("{}{path}", variable.name), *leaf))
            })
            .collect()
    }

    /// An unsigned expression with no side effect.
    fn operand(&mut self) -> String {
        match self.random.choice(self.leaves(false)) {
            Some((name, Pointer)) => format!("(unsigned)(__SIZE_TYPE__){name}"),
            Some((name, Float(_))) => format!("(unsigned)(int){name}"),
            Some((name, Integer(_))) => format!("(unsigned){name}"),
            None => "source".into(),
        }
    }

    fn value(&mut self, leaf: Leaf) -> String {
        let same: Vec<_> = self.leaves(false).into_iter().filter(|other| other.1 == leaf).collect();
        let number = match (self.random.u32(..10), self.random.choice(same)) {
            (0 | 1, Some((copy, _))) => return copy,
            (2, _) => self.random.u32(..500).to_string(),
            (3..=5, _) => format!("(source + {})", self.random.u32(..1000)),
            (6, _) => format!("({} + {})", self.operand(), self.random.u32(1..100)),
            _ => {
                format!("({} {} {})", self.operand(), self.random.choice(["+", "^", "*", "-"]).unwrap(), self.operand())
            }
        };
        match leaf {
            Integer("long long") => format!("(long long)({number} * 0x10001ull)"),
            Integer(name) => format!("({name}){number}"),
            Float(name) => format!("({name})(int)({number} & 1023) * 0.25f"),
            Pointer => format!("(void *)(__SIZE_TYPE__){number}"),
        }
    }

    fn whole_value(&mut self, shape: Shape) -> String {
        let same: Vec<_> = self
            .in_scope
            .iter()
            .filter(|variable| variable.shape == shape)
            .map(|variable| variable.name.clone())
            .collect();
        if let Some(copy) = self.random.choice(same).filter(|_| self.random.u32(..3) == 0) {
            return copy;
        }
        let values = shape.1.iter().map(|&(_, leaf)| self.value(leaf)).collect::<Vec<_>>().join(", ");
        if shape.1.len() == 1 { values } else { format!("({}){{{values}}}", shape.0) }
    }

    fn call(&mut self, function: usize) -> String {
        let arguments: Vec<_> =
            self.functions[function].clone().into_iter().map(|shape| self.whole_value(shape)).collect();
        format!("f{function}({})", arguments.join(", "))
    }

    /// A statement during which the program may be stopped.
    fn watched(&mut self, action: &str) {
        let (format, values): (String, String) = (self.leaves(false).into_iter())
            .map(|(name, leaf)| match leaf {
                Integer(_) => (format!("{name}=%lld "), format!(", (long long){name}")),
                Float(_) => (format!("{name}=%f "), format!(", {name}")),
                Pointer => (format!("{name}=%llu "), format!(", (u64){name}")),
            })
            .unzip();
        self.line(format!("  AT({action}, \"{format} \"{values});"));
    }

    fn function(&mut self) {
        self.in_scope.clear();
        self.calls_left = 2;
        let shapes: Vec<_> = (0..self.random.usize(1..7)).map(|_| self.shape()).collect();
        let parameters: Vec<_> = shapes.iter().map(|&shape| self.declare(shape, false)).collect();
        let kind = [
            "__attribute__((noinline))",
            "static __attribute__((noinline))",
            "static inline __attribute__((always_inline))",
        ];
        let kind = self.random.choice(kind).unwrap();
        self.line(format!("{kind} int f{}({}) {{", self.functions.len(), parameters.join(", ")));
        self.block(0);
        self.functions.push(shapes);
    }

    fn block(&mut self, depth: u32) {
        let outer = self.in_scope.len();
        (0..self.random.u32(3..8) + if depth == 0 { 7 } else { 0 }).for_each(|_| self.statement(depth));
        // Most values stay alive across the stops before this.
        for _ in 0..self.random.usize(..=2 * self.in_scope.len()).min(if depth == 0 { 20 } else { 3 }) {
            let used = self.operand();
            self.line(format!("  sink = {used};"));
        }
        let end = if depth == 0 { format!("  return {} + sink;\n}}", self.operand()) } else { "  }".into() };
        self.line(end);
        self.in_scope.truncate(outer);
    }

    fn statement(&mut self, depth: u32) {
        match self.random.u32(..16) {
            0..=4 => {
                let shape = self.shape();
                let value = self.whole_value(shape);
                let declaration = self.declare(shape, false);
                self.line(format!("  {declaration} = {value}; next();"));
            }
            5..=7 => {
                let (target, leaf) = self.random.choice(self.leaves(true)).unwrap();
                let value = self.value(leaf);
                self.line(format!("  {target} = {value};"));
            }
            8 if depth < 2 => {
                let condition = self.operand();
                self.line(format!("  if (({condition} ^ source) & 256) {{"));
                self.block(depth + 1);
                self.line("  else {".into());
                self.block(depth + 1);
            }
            9 if depth == 0 => {
                let counter = self.declare(INT, true);
                self.line(format!("  for ({counter} = 0; v{0} < 1 + (int)(source >> 9 & 1); v{0}++) {{", self.names));
                self.block(depth + 1);
                self.in_scope.pop();
            }
            10..=12 if !self.functions.is_empty() && self.calls_left > 0 => {
                self.calls_left -= 1;
                let function = self.random.usize(self.functions.len().saturating_sub(2)..self.functions.len());
                let call = self.call(function);
                let targets = self.leaves(true).into_iter().filter(|leaf| leaf.1 == Integer("int")).map(|leaf| leaf.0);
                let target = self.random.choice(targets.chain(["sink".into()]).collect::<Vec<_>>()).unwrap();
                self.watched(&format!("({target} = {call})"));
            }
            13 | 14 => self.watched("stop()"),
            _ => self.watched("halt()"),
        }
    }
}
