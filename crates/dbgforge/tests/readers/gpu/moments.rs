//! Random shaders run twice: as source, and as AMD's code. At each instruction and in each active lane, all variables that
//! have a place must together have the values that they had at some moment on that instruction's line.

use std::collections::{BTreeMap, HashMap, HashSet};

use fastrand::Rng;
use serde_json::Value;

use super::shader::{GPUS, shader};
use super::viewed;
use super::wave::Wave;
use crate::support::Folder;

const LANES: usize = 8;
const PUSHED: u32 = 0x9e37_79b6;
const VARIABLES: [&str; 5] = ["a", "b", "c", "v.x", "v.y"];
const HEADING: &str = "#version 450
layout(local_size_x = 8) in; layout(binding = 0) buffer B { uint o[]; }; layout(push_constant) uniform P { uint u; };
#define X gl_LocalInvocationID.x
uint blend(uint p, uint q) {
uint r = p * 77777u + q;
return r ^ p; }
void main() { uint a, b, c; uvec2 v;
";
const BLEND_LINE: usize = 4;

enum Expression {
    Named(String),
    Number(u32),
    Binary(&'static str, Box<[Expression; 2]>),
}

enum Statement {
    Assign(&'static str, Expression),
    Blend(&'static str, Expression, Expression),
    Store(u32, Expression),
    If(Expression, Block, Block),
    For(String, Expression, Block),
    BreakIf(Expression),
}

/// Each statement with its line; and the line that closes them.
struct Block(Vec<(usize, Statement)>, usize);

impl std::fmt::Display for Expression {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Named(name) => write!(out, "{name}"),
            Self::Number(number) => write!(out, "{number}u"),
            Self::Binary(operator, operands) => write!(out, "({} {operator} {})", operands[0], operands[1]),
        }
    }
}

fn binary(operator: &'static str, left: Expression, right: Expression) -> Expression {
    Expression::Binary(operator, Box::new([left, right]))
}

struct Writer {
    random: Rng,
    text: String,
    /// What may be read.
    names: Vec<String>,
    loops: usize,
    stores: u32,
}

impl Writer {
    fn line(&mut self, text: String) -> usize {
        self.text += &(text + "\n");
        self.text.lines().count()
    }

    fn expression(&mut self, depth: u32) -> Expression {
        match self.random.u32(..if depth == 0 { 5 } else { 16 }) {
            0 => Expression::Number(self.random.u32(1..2000)),
            1..5 => Expression::Named(self.random.choice(&self.names).unwrap().clone()),
            5 => binary(">>", self.expression(depth - 1), Expression::Number(self.random.u32(1..7))),
            6 => binary("&", self.expression(depth - 1), Expression::Number(self.random.u32(1..100))),
            _ => binary(
                self.random.choice(["+", "+", "-", "^", "*"]).unwrap(),
                self.expression(depth - 1),
                self.expression(0),
            ),
        }
    }

    fn condition(&mut self) -> Expression {
        let bits = binary("&", self.expression(1), Expression::Number(self.random.u32(3..8)));
        binary("<", bits, Expression::Number(self.random.u32(1..5)))
    }

    fn store(&mut self, value: Expression) -> (usize, Statement) {
        self.stores += 1;
        (self.line(format!("o[X + {}] = {value};", 16 * self.stores)), Statement::Store(16 * self.stores, value))
    }

    fn assign(&mut self, name: &'static str) -> (usize, Statement) {
        let value = self.expression(2);
        (self.line(format!("{name} = {value};")), Statement::Assign(name, value))
    }

    fn statement(&mut self, depth: u32, is_in_loop: bool) -> (usize, Statement) {
        let name = self.random.choice(VARIABLES).unwrap();
        match self.random.u32(..if depth == 0 { 7 } else { 12 }) {
            0 => {
                let value = self.expression(1);
                self.store(value)
            }
            1 => {
                let [p, q] = [1, 0].map(|depth| self.expression(depth));
                (self.line(format!("{name} = blend({p}, {q});")), Statement::Blend(name, p, q))
            }
            2 if is_in_loop => {
                let condition = self.condition();
                (self.line(format!("if {condition} break;")), Statement::BreakIf(condition))
            }
            7..10 => {
                let condition = self.condition();
                let line = self.line(format!("if {condition} {{"));
                let blocks = ["} else {", "}"].map(|end| self.block(depth - 1, is_in_loop, end));
                let [then, otherwise] = blocks;
                (line, Statement::If(condition, then, otherwise))
            }
            10.. => {
                self.loops += 1;
                let counter = format!("i{}", self.loops);
                let limit = binary("&", self.expression(0), Expression::Number(3));
                let line = self.line(format!("for (uint {counter} = 0; {counter} <= {limit}; {counter}++) {{"));
                self.names.push(counter.clone());
                let body = self.block(depth - 1, true, "}");
                self.names.pop();
                (line, Statement::For(counter, limit, body))
            }
            _ => self.assign(name),
        }
    }

    fn block(&mut self, depth: u32, is_in_loop: bool, end: &str) -> Block {
        let statements = (0..self.random.u32(1..4)).map(|_| self.statement(depth, is_in_loop)).collect();
        Block(statements, self.line(end.to_owned()))
    }

    fn program(seed: u64) -> (String, Block) {
        let names = vec!["X".to_owned(), "u".to_owned()];
        let mut writer = Self { random: Rng::with_seed(seed), text: HEADING.to_owned(), names, loops: 0, stores: 0 };
        let mut statements = Vec::new();
        for name in VARIABLES {
            statements.push(writer.assign(name));
            writer.names.push(name.to_owned());
        }
        statements.extend((0..5).map(|_| writer.statement(2, false)));
        statements.extend(VARIABLES[1..].iter().map(|&name| writer.store(Expression::Named(name.to_owned()))));
        let end = writer.line("}".to_owned());
        (writer.text, Block(statements, end))
    }
}

type Values = BTreeMap<String, u32>;

/// One invocation of the source.
#[derive(Default)]
struct Lane {
    values: Values,
    /// By line.
    moments: HashMap<usize, HashSet<Values>>,
    stored: BTreeMap<u32, u32>,
}

impl Lane {
    fn evaluate(&self, expression: &Expression) -> u32 {
        let (operator, [a, b]) = match expression {
            Expression::Named(name) => return self.values[name],
            Expression::Number(number) => return *number,
            Expression::Binary(operator, operands) => (*operator, operands.each_ref().map(|it| self.evaluate(it))),
        };
        match operator {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "^" => a ^ b,
            "&" => a & b,
            ">>" => a >> b,
            _ => (a < b).into(),
        }
    }

    fn note(&mut self, line: usize) {
        self.moments.entry(line).or_default().insert(self.values.clone());
    }

    fn set(&mut self, line: usize, name: &str, value: u32) {
        self.note(line);
        self.values.insert(name.to_owned(), value);
        self.note(line);
    }

    /// Returns whether it breaks out of a loop.
    fn run(&mut self, Block(statements, end): &Block) -> bool {
        for &(line, ref statement) in statements {
            self.note(line);
            match statement {
                Statement::Assign(name, value) => self.set(line, name, self.evaluate(value)),
                Statement::Blend(name, p, q) => {
                    let [p, q] = [p, q].map(|it| self.evaluate(it));
                    let r = p.wrapping_mul(77777).wrapping_add(q);
                    self.set(BLEND_LINE, "p", p);
                    self.set(BLEND_LINE, "q", q);
                    self.set(BLEND_LINE + 1, "r", r);
                    self.note(BLEND_LINE + 2);
                    self.set(line, name, r ^ p);
                }
                Statement::Store(index, value) => {
                    _ = self.stored.insert(self.values["X"] + index, self.evaluate(value))
                }
                Statement::BreakIf(condition) if self.evaluate(condition) != 0 => return true,
                Statement::BreakIf(_) => {}
                Statement::If(condition, then, otherwise) => {
                    if self.run(if self.evaluate(condition) != 0 { then } else { otherwise }) {
                        return true;
                    }
                }
                Statement::For(counter, limit, body) => {
                    self.set(line, counter, 0);
                    while self.values[counter] <= self.evaluate(limit) && !self.run(body) {
                        self.set(line, counter, self.values[counter] + 1);
                    }
                }
            }
        }
        self.note(*end);
        false
    }
}

/// Each scalar that has a place, with that as an operand.
fn places(answer: &Value) -> Vec<(String, String)> {
    let operand = |place: &str| place.trim_start_matches("w32").trim_start_matches("constant ").to_owned();
    let variables =
        answer["frames"].as_array().unwrap().iter().flat_map(|frame| frame["variables"].as_array().unwrap());
    let mut all = Vec::new();
    for variable in variables {
        for place in variable["location"].as_str().into_iter().flat_map(|it| it.split(", ")) {
            all.push(match (place.strip_prefix("bytes 0..4 "), place.strip_prefix("bytes 4..8 ")) {
                (Some(place), _) => ("v.x".to_owned(), operand(place)),
                (_, Some(place)) => ("v.y".to_owned(), operand(place)),
                _ => (variable["name"].as_str().unwrap().to_owned(), operand(place)),
            });
        }
    }
    all
}

/// Runs `a.o`, and calls `inspect` before each instruction with its index in `code`.
fn run_code(code: &[(String, u64, String, String)], gpu: &str, mut inspect: impl FnMut(usize, &Wave)) -> Wave {
    let mut wave = Wave::new(if gpu == "gfx906" { 64 } else { 32 }, LANES, PUSHED);
    let mut index = 0;
    for _ in 0..100_000 {
        if code[index].2 == "s_endpgm" {
            return wave;
        }
        inspect(index, &wave);
        index = wave.run(&code[index].2).map_or(index + 1, |target| code.iter().position(|it| it.1 == target).unwrap());
    }
    panic!("the code for {gpu} does not end: {:x?}", &code[index.saturating_sub(15)..])
}

/// Returns how many values were compared, and the first fault.
fn compare(folder: &Folder, seed: u64, gpu: &str, level: u64) -> (usize, Option<String>) {
    let (text, program) = Writer::program(seed);
    let lanes = std::array::from_fn::<_, LANES, _>(|number| {
        let mut lane = Lane { values: [("X".into(), number as u32), ("u".into(), PUSHED)].into(), ..Lane::default() };
        lane.note(HEADING.lines().count());
        lane.run(&program);
        lane
    });
    let name = format!("{seed}.comp");
    folder.write(&name, text);
    folder.run(&shader(&format!("{name} --gpu {gpu} -O{level} -o a.o")));
    let code = viewed(&folder.run("dbgforge view a.o"));
    let addresses = Vec::from_iter(code.iter().map(|it| format!("{:#x}", it.1))).join(" ");
    let answers = folder.run(&format!("dbgforge lookup --json --variables a.o {addresses}"));
    let answers: Vec<Value> = answers.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (mut count, mut fault) = (0, None);
    let wave = run_code(&code, gpu, |index, wave| {
        let places = places(&answers[index]);
        let line = answers[index]["frames"][0]["line"].as_u64().unwrap_or(0) as usize;
        for lane in wave.active_lanes().into_iter().filter(|_| !places.is_empty()) {
            let shown = Vec::from_iter(places.iter().map(|(name, place)| (name, wave.value(place, lane))));
            let is_true = |moment: &Values| shown.iter().all(|(name, value)| moment.get(*name) == Some(value));
            count += shown.len();
            if lanes[lane].moments.get(&line).is_none_or(|moments| !moments.iter().any(is_true)) {
                let moments = lanes[lane].moments.get(&line);
                fault.get_or_insert(format!(
                    "{name} {gpu} -O{level}, lane {lane} at {:x?}: {places:?} {shown:?} {moments:?}",
                    code[index]
                ));
            }
        }
    });
    assert_eq!(wave.stored, lanes.into_iter().flat_map(|lane| lane.stored).collect(), "{name} on {gpu}");
    (count, fault)
}

#[test]
fn no_variable_has_the_value_of_another_moment_or_lane() {
    let folder = Folder::new("shader_moments");
    let seeds = std::env::var("DBGFORGE_SEEDS").map_or(40, |count| count.parse().unwrap());
    let outcomes = (0..seeds).map(|seed| compare(&folder, seed, GPUS[seed as usize % 5], 1 + seed % 4 / 3));
    let (counts, faults): (Vec<_>, Vec<_>) = outcomes.unzip();
    let count: usize = counts.iter().sum();
    println!("{count} values");
    let faults = Vec::from_iter(faults.into_iter().flatten());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 1200 * seeds as usize);
}

#[test]
fn subgroup_operations_count_the_active_lanes() {
    let folder = Folder::new("shader_subgroups");
    let extensions =
        ["arithmetic", "ballot"].map(|name| format!("#extension GL_KHR_shader_subgroup_{name} : require\n"));
    let calls =
        ["Add(X * X)", "ExclusiveAdd(X)", "InclusiveXor(X)", "Min(X)", "BroadcastFirst(X + 5)", "Ballot(X > 3).x"];
    let stores =
        String::from_iter((0..).zip(calls).map(|(row, call)| format!("o[X + {}] = subgroup{call};\n", 8 * row)));
    let heading = HEADING.replace("450\n", &format!("450\n{}", extensions.concat()));
    folder.write("a.comp", format!("{heading}if (X > 1 && X != 5) {{\n{stores}}} }}\n"));
    let rows = [[114; 5], [0, 2, 5, 9, 15], [2, 1, 5, 3, 4], [2; 5], [7; 5], [0b1101_0000; 5]];
    let expected =
        (0..).zip(rows).flat_map(|(row, values)| [2, 3, 4, 6, 7].map(|lane| 8 * row + lane).into_iter().zip(values));
    for gpu in GPUS {
        let wave = run_code(&viewed(&folder.run(&shader(&format!("a.comp --gpu {gpu}")))), gpu, |_, _| {});
        assert_eq!(wave.stored, expected.clone().collect(), "{gpu}");
    }
}
