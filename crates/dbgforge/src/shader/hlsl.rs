//! HLSL's `%` and `fmod` take the sign of the dividend. glslang treats them as GLSL's, which take the divisor's.

use rspirv::spirv::Op;

use super::sources::without_comments;

/// glslang would fold `fmod` of constants itself. With a comma in it, an operand is no constant.
pub const UNFOLDED_FMOD: &str = "-Dfmod(x,y)=fmod((0,1.0)*(x),(y))";

/// Whether a type or `#define` stands in front of `fmod` anywhere, so that the shader has its own.
pub fn declares_fmod(text: &str) -> bool {
    let code = without_comments(text);
    code.match_indices("fmod").any(|(at, _)| {
        let before = code[..at].trim_end();
        let is_keyword = ["return", "else"].iter().any(|word| before.ends_with(word));
        before.len() < at && before.ends_with(char::is_alphanumeric) && !is_keyword
    })
}

/// The same line, in which no `%` has a constant on its left.
pub fn with_unfolded_remainders(line: &str) -> String {
    let is_condition = ["#if", "#elif", "#include"].iter().any(|name| line.trim_start().starts_with(name));
    if is_condition { line.to_owned() } else { line.replace('%', "*(0,1)%").replace("*(0,1)%=", "%=") }
}

/// Turns each `OpSMod` and `OpFMod` of a module into `OpSRem` and `OpFRem`. Also returns how many were of floats.
pub fn with_remainders(module: &[u8]) -> (Vec<u8>, usize) {
    const HEADER_WORDS: usize = 5;
    let mut words: Vec<_> = module.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let mut rest = words.get_mut(HEADER_WORDS..).unwrap_or_default();
    let mut floats = 0;
    while let Some(&first) = rest.first() {
        let word = match rest.split_off_mut(..(first >> 16) as usize) {
            Some([_, _, _, operation, ..]) if first & 0xffff == Op::SpecConstantOp as u32 => operation,
            Some([opcode, ..]) => opcode,
            _ => break,
        };
        let remainder = match Op::from_u32(*word & 0xffff) {
            Some(Op::SMod) => Op::SRem,
            Some(Op::FMod) => Op::FRem,
            _ => continue,
        };
        floats += usize::from(remainder == Op::FRem);
        *word = *word & !0xffff | remainder as u32;
    }
    (words.into_iter().flat_map(u32::to_le_bytes).collect(), floats)
}
