//! Which calls never return, as the callee's name or its code shows.

use hashbrown::{HashMap, HashSet};
use iced_x86::{FlowControl, Mnemonic};

use super::Code;
use super::direct_calls::arm64_target;
use crate::model::{Position, Range, Symbol};
use crate::target::Architecture;

/// A callee that needs more than this to decide is taken to return.
const MAX_INSTRUCTIONS: usize = 1000;
const MAX_DEPTH: usize = 16;

/// The functions of the usual run-time libraries that never return, without their leading underscores.
const NAMES: &str = "abort exit Exit quick_exit amsg_exit longjmp siglongjmp longjmp_chk pthread_exit assert wassert \
    assert_fail assert_rtn chk_fail stack_chk_fail cxa_throw cxa_rethrow cxa_bad_cast cxa_bad_typeid cxa_call_terminate \
    cxa_call_unexpected cxa_throw_bad_array_new_length Unwind_Resume Unwind_SjLj_Resume ZSt9terminatev CxxThrowException \
    terminate std_terminate invalid_parameter_noinfo_noreturn invoke_watson report_gsfailure report_rangecheckfailure \
    ExitProcess ExitThread FreeLibraryAndExitThread";

fn is_known_to_end(linkage_name: &str) -> bool {
    let name = linkage_name.strip_prefix("__imp_").unwrap_or(linkage_name).trim_start_matches('_');
    // libstdc++, libc++ and Microsoft's library throw through helpers in `std`.
    let throws = (name.starts_with("ZSt") || name.starts_with("ZNSt3__1"))
        && ["__throw_", "__glibcxx_assert_fail", "__libcpp_verbose_abort"].iter().any(|it| name.contains(it));
    let throws_in_msvc = name.starts_with("?_X") && name.contains("@std@@YAX");
    let undecorated = name.split('@').next();
    throws || throws_in_msvc || NAMES.split_whitespace().any(|known| Some(known) == undecorated)
}

#[derive(Clone, Copy)]
enum Target {
    Code(Position),
    /// The place of a pointer to it, as in an import table.
    Pointer(Position),
    Unknown,
}

#[derive(Clone, Copy)]
enum Flow {
    Next,
    Branch(Position),
    Jump(Target),
    Call(Target),
    Return,
    Trap,
}

pub struct Returning<'a> {
    code: &'a Code,
    symbols: &'a [Symbol],
    /// The places that the linker or loader fills in with a named symbol; sorted.
    references: Vec<Symbol>,
    /// What the file's addresses count from.
    origin: u64,
    /// By the entry of a function.
    verdicts: HashMap<Position, bool>,
}

fn symbols_in(symbols: &[Symbol], range: Range) -> impl Iterator<Item = &Symbol> {
    let first = symbols.partition_point(|symbol| symbol.position < range.start);
    symbols[first..].iter().take_while(move |symbol| symbol.position < range.end)
}

impl<'a> Returning<'a> {
    pub fn new(code: &'a Code, symbols: &'a [Symbol], references: Vec<Symbol>, origin: u64) -> Self {
        Self { code, symbols, references, origin, verdicts: HashMap::new() }
    }

    /// Whether the instruction is a call that never returns.
    pub fn ends_at(&mut self, position: Position) -> bool {
        matches!(self.decode(position), Some((Flow::Call(target), range)) if !self.comes_back(range, target, 0))
    }

    fn decode(&self, position: Position) -> Option<(Flow, Range)> {
        if self.code.architecture == Architecture::Arm64 {
            let range = Range::new(position, position.plus(4));
            return Some((arm64_flow(position, u32::from_le_bytes(self.code.bytes(range)?.try_into().ok()?)), range));
        }
        let instruction = self.code.instructions_from(position).next().filter(|it| !it.is_invalid())?;
        let direct = Position(instruction.near_branch_target());
        let indirect = match (instruction.memory_base(), instruction.memory_index()) {
            _ if instruction.op0_kind() != iced_x86::OpKind::Memory => Target::Unknown,
            (iced_x86::Register::RIP, _) => Target::Pointer(Position(instruction.ip_rel_memory_address())),
            (iced_x86::Register::None, iced_x86::Register::None) => {
                Target::Pointer(Position(instruction.memory_displacement64().wrapping_add(self.origin)))
            }
            _ => Target::Unknown,
        };
        let flow = match instruction.flow_control() {
            FlowControl::ConditionalBranch => Flow::Branch(direct),
            FlowControl::UnconditionalBranch => Flow::Jump(Target::Code(direct)),
            FlowControl::IndirectBranch => Flow::Jump(indirect),
            FlowControl::Call if instruction.is_call_near() => Flow::Call(Target::Code(direct)),
            FlowControl::IndirectCall => Flow::Call(indirect),
            FlowControl::Return => Flow::Return,
            FlowControl::Exception => Flow::Trap,
            // `__fastfail`.
            _ if instruction.mnemonic() == Mnemonic::Int && instruction.immediate8() == 0x29 => Flow::Trap,
            _ => Flow::Next,
        };
        Some((flow, Range::new(position, Position(instruction.next_ip()))))
    }

    fn is_relocated(&self, instruction: Range) -> bool {
        symbols_in(&self.references, instruction).next().is_some()
    }

    fn is_named_as_ending(&self, range: Range) -> bool {
        let mut named = symbols_in(self.symbols, range).chain(symbols_in(&self.references, range));
        named.any(|symbol| is_known_to_end(&symbol.linkage_name))
    }

    /// Whether what an instruction calls, or jumps to as a function, may return.
    fn comes_back(&mut self, instruction: Range, target: Target, depth: usize) -> bool {
        if let Some(reference) = symbols_in(&self.references, instruction).next() {
            return !is_known_to_end(&reference.linkage_name);
        }
        match target {
            Target::Code(at) | Target::Pointer(at) if self.is_named_as_ending(Range::byte(at)) => false,
            Target::Code(entry) if depth < MAX_DEPTH => {
                if let Some(&known) = self.verdicts.get(&entry) {
                    return known;
                }
                // This stands for a function that calls itself.
                self.verdicts.insert(entry, true);
                let verdict = self.reaches_return(entry, depth + 1);
                self.verdicts.insert(entry, verdict);
                verdict
            }
            _ => true,
        }
    }

    fn reaches_return(&mut self, entry: Position, depth: usize) -> bool {
        let mut seen = HashSet::new();
        let mut pending = vec![entry];
        while let Some(position) = pending.pop() {
            if !seen.insert(position) {
                continue;
            }
            let Some((flow, range)) = self.decode(position).filter(|_| seen.len() < MAX_INSTRUCTIONS) else {
                return true;
            };
            match flow {
                Flow::Next => pending.push(range.end),
                Flow::Branch(_) if self.is_relocated(range) => return true,
                Flow::Branch(target) => pending.extend([target, range.end]),
                Flow::Jump(Target::Code(target))
                    if !self.is_relocated(range) && !self.is_named_as_ending(Range::byte(target)) =>
                {
                    pending.push(target)
                }
                Flow::Jump(target) if self.comes_back(range, target, depth) => return true,
                Flow::Call(target) if self.comes_back(range, target, depth) => pending.push(range.end),
                Flow::Return => return true,
                Flow::Jump(_) | Flow::Call(_) | Flow::Trap => {}
            }
        }
        false
    }
}

fn arm64_flow(position: Position, word: u32) -> Flow {
    // A distance in instructions, in `width` bits from bit 5 on.
    let branch = |width: u32| {
        let distance = (word << (27 - width)) as i32 >> (32 - width);
        Flow::Branch(Position(position.0.wrapping_add_signed(4 * i64::from(distance))))
    };
    match word {
        _ if word >> 26 == 0b000101 => Flow::Jump(Target::Code(arm64_target(position, word))),
        _ if word >> 26 == 0b100101 => Flow::Call(Target::Code(arm64_target(position, word))),
        // `B.cond`, `CBZ` and `CBNZ`.
        _ if word >> 24 == 0x54 || word >> 25 & 0x3f == 0b011010 => branch(19),
        // `TBZ` and `TBNZ`.
        _ if word >> 25 & 0x3f == 0b011011 => branch(14),
        // `BR`, `BLR` and `RET`, with or without pointer authentication.
        _ if word >> 25 == 0b1101011 => match word >> 21 & 3 {
            0 => Flow::Jump(Target::Unknown),
            1 => Flow::Call(Target::Unknown),
            _ => Flow::Return,
        },
        // `UDF`, and `BRK` other than `__debugbreak`.
        _ if word >> 16 == 0 || (word >> 21 == 0b110_1010_0001 && word != 0xd43e_0000) => Flow::Trap,
        _ => Flow::Next,
    }
}
