//! Reads the text that `opt` prints, as far as variables need it.

use std::collections::HashMap;

use crate::support::loops::Loops;

/// A line that says that some bytes of a variable have a value from there on, or lie at an address.
pub struct Marker<'a> {
    /// With its type.
    pub operand: &'a str,
    pub name: &'a str,
    /// The offset and size in bytes, unless it is about the whole variable.
    pub fragment: Option<(u32, u32)>,
    /// Whether the operand is the value itself, and no step towards it.
    pub is_plain: bool,
    pub is_address: bool,
}

pub struct Block<'a> {
    /// Its label, and then its instructions and markers.
    pub lines: Vec<&'a str>,
    pub successors: Vec<usize>,
}

/// A module of one function.
pub struct Ir<'a> {
    /// All up to the function's first block, and all from its closing brace on.
    pub head: &'a str,
    pub tail: &'a str,
    pub blocks: Vec<Block<'a>>,
    nodes: HashMap<&'a str, &'a str>,
}

/// The values and blocks that some text names, each with its `%`.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('%').filter_map(|(start, _)| text[start..].split([' ', ',', ')', ']']).next())
}

/// The value that a line defines, and the instruction that does it.
pub fn definition(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix("  ").filter(|rest| rest.starts_with('%'))?.split_once(" = ")
}

pub fn is_phi(line: &str) -> bool {
    definition(line).is_some_and(|(_, instruction)| instruction.starts_with("phi "))
}

pub fn is_marker(line: &str) -> bool {
    line.starts_with("    #dbg_")
}

fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    Some(node.split_once(name)?.1.split([',', ')']).next()?.trim_matches('"'))
}

impl<'a> Ir<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let heading = text.find("\ndefine ")?;
        let (head, rest) = text.split_at(heading + text[heading..].find("{\n")? + 2);
        let (body, tail) = rest.split_at(rest.find("\n}\n")? + 1);
        let texts = Vec::from_iter(body.split("\n\n"));
        let index_of: HashMap<_, _> = texts.iter().filter_map(|block| block.split(':').next()).zip(0..).collect();
        let block = |text: &&'a str| {
            let labels = text.split("label ").skip(1).filter_map(|rest| names(rest).next());
            let successors = labels.filter_map(|label| index_of.get(label[1..].trim_end()).copied()).collect();
            Block { lines: text.lines().collect(), successors }
        };
        let nodes =
            tail.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = ")).collect();
        Some(Self { head, tail, blocks: texts.iter().map(block).collect(), nodes })
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a str> {
        self.blocks.iter().flat_map(|block| block.lines.iter().copied())
    }

    /// The node of the function.
    pub fn function(&self) -> &'a str {
        self.head.rsplit_once("!dbg ").and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default()
    }

    /// The node of an instruction's location, and the line in that.
    pub fn location(&self, line: &'a str) -> Option<(&'a str, usize)> {
        let node = line.split_once(", !dbg ")?.1.split(',').next()?;
        Some((node, field(self.nodes.get(node)?, "line: ")?.parse().ok()?))
    }

    pub fn marker(&self, line: &'a str) -> Option<Marker<'a>> {
        let (kind, operands) = line.strip_prefix("    #dbg_")?.split_once('(')?;
        let (before, expression) = operands.split_once(", !DIExpression(")?;
        let (operand, variable) = before.rsplit_once(", ")?;
        let expression = expression.split(')').next()?;
        let (steps, fragment) = expression.split_once("DW_OP_LLVM_fragment, ").unwrap_or((expression, ""));
        let bytes = |bits: &str| bits.parse::<u32>().ok().map(|bits| bits / 8);
        Some(Marker {
            operand,
            name: field(self.nodes.get(variable)?, "name: ")?,
            fragment: fragment.split_once(", ").and_then(|(offset, size)| bytes(offset).zip(bytes(size))),
            is_plain: steps.is_empty(),
            is_address: kind == "declare",
        })
    }

    /// The module with other text in the place of each line.
    pub fn rewritten(&self, mut rewrite: impl FnMut(usize, usize, &'a str, &mut String)) -> String {
        let mut out = self.head.to_owned();
        for (number, block) in self.blocks.iter().enumerate() {
            block.lines.iter().enumerate().for_each(|(index, line)| rewrite(number, index, line, &mut out));
            out.push('\n');
        }
        out + self.tail
    }

    pub fn loops(&self) -> Loops {
        Loops::find(&Vec::from_iter(self.blocks.iter().map(|block| &block.successors)), 0)
    }
}
