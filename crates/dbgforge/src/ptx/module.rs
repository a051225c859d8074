//! A PTX file's functions, variables, labels and directives. Each instruction is one position.

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::rows::{Place, Row};
use super::statements::{Kind, Statement, Statements};
use crate::model::{Layout, Position, Range, Section, Symbol, Text};
use crate::target::{Architecture, Platform};

const FIRST_POSITION: u64 = 0x1000;
/// Keeps the end of one function from being the start of the next.
const SPACING: u64 = 16;
/// Variables lie behind all code, each with room for any offset.
const VARIABLE_ROOM: u64 = 1 << 32;

pub struct Body {
    pub name: Text,
    pub start: Position,
    pub instructions: Vec<Statement>,
    /// Its `.reg` directives.
    pub registers: Vec<Statement>,
    /// Where its closing brace stands in the text.
    pub end: usize,
    /// Where its first `.loc` does.
    pub first_line: Option<usize>,
}

pub struct Loc {
    pub position: Position,
    pub place: Place,
    /// The label of the callee's name, and the call.
    pub inlined: Option<(String, Place)>,
    pub offset: usize,
}

#[derive(Default)]
pub struct Module<'a> {
    pub text: &'a str,
    pub version: (u32, u32),
    pub target: Option<Statement>,
    /// By number: the path as it is written, and its offset.
    pub files: IndexMap<u64, (String, usize)>,
    pub bodies: Vec<Body>,
    pub locs: Vec<Loc>,
    /// Of functions, variables and the labels in code.
    pub labels: HashMap<Text, Position>,
    /// Those that several blocks have, of which `labels` has the first.
    pub repeated_labels: hashbrown::HashSet<Text>,
    variables: Vec<Text>,
    /// By name, each debug section's labels and data.
    pub sections: IndexMap<String, Vec<Statement>>,
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$%.".contains(character)
}

fn numbers<const N: usize>(text: &str) -> Option<[u64; N]> {
    let numbers: Vec<u64> = text.split_whitespace().map(crate::model::parse_number).collect::<Option<_>>()?;
    numbers.try_into().ok()
}

fn place(text: &str) -> Option<Place> {
    let [file, line, column] = numbers(text)?;
    Some(Place { file, line: line.try_into().ok()?, column: column.try_into().ok()? })
}

/// The names that a declaration has outside brackets and before any first value.
pub fn declared_names(words: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let outside =
        words.split('=').next().unwrap_or_default().split_inclusive(|it| !is_name_character(it)).filter(move |part| {
            let is_outside = depth == 0;
            depth = (depth + usize::from(part.ends_with(['(', '[']))).saturating_sub(part.ends_with([')', ']']).into());
            is_outside
        });
    let names = outside.map(|part| part.trim_end_matches(|it| !is_name_character(it)));
    names.filter(|name| name.starts_with(|first: char| first != '.' && !first.is_ascii_digit()))
}

/// Those in a function's heading that lie in memory.
fn parameter_names(heading: &str) -> impl Iterator<Item = &str> {
    let declarations = heading.split(['(', ',', ')']).filter(|part| part.trim_start().starts_with(".param"));
    declarations.filter_map(|declaration| declared_names(declaration).next())
}

impl<'a> Module<'a> {
    /// An error says where and what.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut module = Self { text, ..Self::default() };
        let mut statements = Statements::new(text);
        while let Some(statement) = statements.next() {
            let at = statement.span.start;
            let words = statement.words.as_str();
            let has = |keyword| words.split([' ', '(']).any(|word| word == keyword);
            if let Some(name) = words.strip_prefix(".section ") {
                let contents = statements
                    .by_ref()
                    .filter(|it| it.kind != Kind::Open)
                    .map_while(|it| (it.kind != Kind::Close).then_some(it));
                module.sections.entry(name.to_owned()).or_default().extend(contents);
                if !statements.has_closed() {
                    return Err(module.fault(at, "the section is not closed"));
                }
            } else if statement.kind == Kind::Other && (has(".entry") || has(".func")) {
                let name = declared_names(words).next().ok_or_else(|| module.fault(at, "a function has no name"))?;
                module.variables.extend(parameter_names(words).map(Text::from));
                module
                    .read_body(name, &mut statements)
                    .ok_or_else(|| module.fault(at, "the function is not closed"))??;
            } else if words.starts_with(".target") {
                module.target = Some(statement);
            } else {
                module.read_directive(&statement, Position(0))?;
            }
        }
        for (number, name) in (1..).zip(&module.variables) {
            module.labels.entry(name.clone()).or_insert(Position(number * VARIABLE_ROOM));
        }
        Ok(module)
    }

    pub fn line_of(&self, offset: usize) -> usize {
        memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count() + 1
    }

    pub fn fault(&self, offset: usize, cause: &str) -> String {
        format!("line {}: {cause}", self.line_of(offset))
    }

    fn read_body(&mut self, name: &str, statements: &mut Statements) -> Option<Result<(), String>> {
        let start = self
            .bodies
            .last()
            .map_or(Position(FIRST_POSITION), |last| last.start.plus(last.instructions.len() as u64 + SPACING));
        let mut instructions = Vec::new();
        let mut registers = Vec::new();
        let mut depth = 0usize;
        let known_locs = self.locs.len();
        self.labels.insert(name.into(), start);
        let end = loop {
            let statement = statements.next()?;
            let position = start.plus(instructions.len() as u64);
            match statement.kind {
                Kind::Open => depth += 1,
                Kind::Close if depth <= 1 => break statement.span.start,
                Kind::Close => depth -= 1,
                Kind::Label => {
                    let name = Text::from(statement.words);
                    if *self.labels.entry(name.clone()).or_insert(position) != position {
                        self.repeated_labels.insert(name);
                    }
                }
                _ if statement.words.starts_with(".reg") => registers.push(statement),
                _ if statement.words.starts_with('.') => {
                    if let Err(fault) = self.read_directive(&statement, position) {
                        return Some(Err(fault));
                    }
                }
                _ => instructions.extend(Some(statement).filter(|it| !it.words.is_empty())),
            }
        };
        let first_line = self.locs.get(known_locs).map(|loc| loc.offset);
        self.bodies.push(Body { name: name.into(), start, instructions, registers, end, first_line });
        Some(Ok(()))
    }

    fn read_directive(&mut self, statement: &Statement, position: Position) -> Result<(), String> {
        let words = statement.words.as_str();
        let offset = statement.span.start;
        let (keyword, rest) = words.split_once(' ').unwrap_or((words, ""));
        let mut read = || {
            match keyword {
                ".version" => {
                    self.version = rest
                        .split_once('.')
                        .and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)))?
                }
                ".address_size" => (rest == "64").then_some(())?,
                ".file" => {
                    let (number, path) = rest.split_once('"')?;
                    self.files.insert(numbers::<1>(number)?[0], (path.rsplit_once('"')?.0.to_owned(), offset));
                }
                ".loc" => {
                    let mut parts = rest.split(',').map(str::trim);
                    let own = place(parts.next()?)?;
                    let name = parts.next();
                    let call = parts.next();
                    let inlined = name.map(|name| {
                        Some((
                            name.strip_prefix("function_name ")?.to_owned(),
                            place(call?.strip_prefix("inlined_at ")?)?,
                        ))
                    });
                    self.locs.push(Loc {
                        position,
                        place: own,
                        inlined: inlined.map_or(Some(None), |it| it.map(Some))?,
                        offset,
                    });
                }
                _ if words.split(' ').any(|word| [".global", ".shared", ".const", ".local"].contains(&word))
                    && !words.contains(".func") =>
                {
                    self.variables.extend(declared_names(words).map(Text::from));
                }
                _ => {}
            }
            Some(())
        };
        read().ok_or_else(|| {
            self.fault(
                offset,
                &format!(
                    "`{words}` is not understood{}",
                    if keyword == ".address_size" { "; only 64 is handled" } else { "" }
                ),
            )
        })
    }

    /// A section for each function and each variable, under its name; and a symbol for each.
    pub fn layout(&self) -> (Layout, Vec<Symbol>) {
        let code = self.bodies.iter().map(|body| (&body.name, body.start, body.instructions.len() as u64, true));
        let data = (1..)
            .zip(&self.variables)
            .map(|(number, name)| (name, Position(number * VARIABLE_ROOM), VARIABLE_ROOM / 2, false));
        let mut sections = Vec::new();
        let mut symbols = Vec::new();
        for (name, position, size, is_code) in code.chain(data).filter(|it| it.2 > 0) {
            sections.push(Section {
                name: if is_code { ".text" } else { ".data" }.into(),
                range: Range::new(position, position.plus(size)),
                is_code,
            });
            symbols.push(Symbol { position, linkage_name: name.clone(), is_code });
        }
        (
            Layout {
                architecture: Architecture::Ptx,
                platform: Platform::SystemV,
                is_linked: false,
                base: 0,
                sections,
                thread_template: None,
            },
            symbols,
        )
    }

    /// What a name stands for. Compilers respell a dot, which PTX's names cannot have.
    pub fn position_of(&self, name: &str) -> Option<Position> {
        self.labels.get(name).or_else(|| self.labels.get(name.replace('.', "_$_").as_str())).copied()
    }

    /// The directives as a line table. `name_of` gives the text at a label.
    pub fn rows(&self, name_of: impl Fn(&str) -> Text) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut latest = HashMap::new();
        for Loc { position, place, inlined, .. } in self.locs.iter().filter(|loc| loc.position.0 > 0) {
            let inlined = inlined.as_ref().and_then(|(label, call)| Some((name_of(label), *latest.get(call)?)));
            latest.insert(*place, rows.len());
            rows.push(Row { position: *position, place: *place, inlined });
        }
        rows
    }
}
