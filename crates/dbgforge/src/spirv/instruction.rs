//! Splits a module into its instructions.

use hashbrown::HashMap;
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::Op;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub index: usize,
    /// `OpNop` for one that is newer than this reader.
    pub op: Op,
    #[cfg_attr(not(feature = "shader"), expect(dead_code, reason = "only the compiler must know them all"))]
    pub is_known: bool,
    /// Zero where it has none, as for `result`.
    pub ty: u32,
    pub result: u32,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// An operand. Zero, which is no id, if it is missing.
    pub fn at(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }

    /// The operands from this one on.
    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The string that starts at an operand.
    pub fn text(&self, index: usize) -> String {
        let bytes = self.rest(index).iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
    }
}

pub fn instructions(words: &[u32]) -> Result<Vec<Instruction<'_>>, String> {
    const HEADER_WORDS: usize = 5;
    let mut rest = words.get(HEADER_WORDS..).ok_or("its header is cut short")?;
    let mut all = Vec::new();
    // The table is searched from its start.
    let mut grammars = HashMap::new();
    while let Some(&first) = rest.first() {
        let index = all.len();
        let whole = rest.split_off(..(first >> 16) as usize).filter(|whole| !whole.is_empty());
        let mut operands = &whole.ok_or_else(|| format!("instruction {index} is empty or cut short"))?[1..];
        let grammar = *grammars.entry(first as u16).or_insert_with(|| INSTRUCTION_TABLE.lookup_opcode(first & 0xffff));
        let mut take = |kind| {
            let has_it = grammar.is_some_and(|grammar| grammar.operands.iter().any(|operand| operand.kind == kind));
            if has_it { operands.split_off_first().copied().unwrap_or(0) } else { 0 }
        };
        let ty = take(OperandKind::IdResultType);
        let result = take(OperandKind::IdResult);
        let op = grammar.map_or(Op::Nop, |grammar| grammar.opcode);
        all.push(Instruction { index, op, is_known: grammar.is_some(), ty, result, operands });
    }
    Ok(all)
}
