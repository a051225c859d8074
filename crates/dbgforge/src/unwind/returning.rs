//! Which calls never return, as the callee's name or its code shows.

use std::sync::LazyLock;

use hashbrown::{HashMap, HashSet};
use iced_x86::{FlowControl, Mnemonic};

use super::Code;
use super::direct_calls::arm64_target;
use crate::container::object::Reference;
use crate::model::{Position, Range, Symbol};
use crate::support::bytes::u32_at;
use crate::target::Architecture;

/// A callee that needs more than this to decide is taken to return.
const MAX_INSTRUCTIONS: usize = 1000;
const MAX_DEPTH: usize = 16;

/// The functions of the usual run-time libraries that never return.
const NAMES: &str = "abort exit _exit _Exit quick_exit _amsg_exit longjmp _longjmp siglongjmp __longjmp_chk \
    pthread_exit _assert _wassert __assert_fail __assert_rtn __chk_fail __stack_chk_fail __cxa_throw __cxa_rethrow \
    __cxa_bad_cast __cxa_bad_typeid __cxa_call_terminate __cxa_call_unexpected __cxa_throw_bad_array_new_length \
    _Unwind_Resume _Unwind_SjLj_Resume _ZSt9terminatev _CxxThrowException __std_terminate _invoke_watson \
    _invalid_parameter_noinfo_noreturn __report_gsfailure __report_rangecheckfailure ExitProcess ExitThread \
    FreeLibraryAndExitThread";

fn is_known_to_end(linkage_name: &str) -> bool {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| NAMES.split_whitespace().collect());
    let name = linkage_name.strip_prefix("__imp_").unwrap_or(linkage_name);
    // x86 on Windows and Apple's systems add an underscore.
    [name, name.strip_prefix('_').unwrap_or(name)].into_iter().any(|name| {
        // libstdc++, libc++ and Microsoft's library throw through helpers in `std`.
        let throws = (name.starts_with("_ZSt") || name.starts_with("_ZNSt3__1"))
            && ["__throw_", "__glibcxx_assert_fail", "__libcpp_verbose_abort"].iter().any(|it| name.contains(it));
        let throws_in_msvc = name.starts_with("?_X") && name.contains("@std@@YAX");
        throws || throws_in_msvc || name.split('@').next().is_some_and(|undecorated| KNOWN.contains(undecorated))
    })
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
    /// Sorted.
    references: Vec<Reference>,
    /// What the file's addresses count from.
    origin: u64,
    /// Whether the function at a place, or behind a pointer there, may return.
    verdicts: HashMap<Position, bool>,
}

impl<'a> Returning<'a> {
    pub fn new(code: &'a Code, symbols: &'a [Symbol], references: Vec<Reference>, origin: u64) -> Self {
        Self { code, symbols, references, origin, verdicts: HashMap::new() }
    }

    /// Whether the instruction is a call that never returns.
    pub fn ends_at(&mut self, position: Position) -> bool {
        matches!(self.decode(position), Some((Flow::Call(target), range)) if !self.comes_back(range, target, 0))
    }

    fn decode(&self, position: Position) -> Option<(Flow, Range)> {
        if self.code.architecture == Architecture::Arm64 {
            let range = Range::new(position, position.plus(4));
            return Some((arm64_flow(position, u32_at(self.code.bytes(range)?, 0)?), range));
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

    fn reference_in(&self, range: Range) -> Option<&Reference> {
        let first = self.references.partition_point(|reference| reference.at < range.start);
        self.references.get(first).filter(|reference| reference.at < range.end)
    }

    fn loaded_at(&self, pointer: Position) -> Option<&Reference> {
        self.reference_in(Range::byte(pointer)).filter(|_| self.code.is_linked)
    }

    fn symbols_from(&self, position: Position) -> &'a [Symbol] {
        &self.symbols[self.symbols.partition_point(|symbol| symbol.position < position)..]
    }

    /// The offset table's entry through which the ARM64 stub at `entry` jumps: `ADRP x16`, then `LDR` from `x16`.
    fn pointer_of_stub(&self, entry: Position) -> Option<Position> {
        let bytes = self.code.bytes(Range::new(entry, entry.plus(8)))?;
        let [page, load] = [u32_at(bytes, 0)?, u32_at(bytes, 4)?];
        let is_stub = page & 0x9f00_001f == 0x9000_0010 && load & 0xffc0_03fe == 0xf940_0210;
        let pages = i64::from((page << 8) as i32 >> 13) << 2 | i64::from(page >> 29 & 3);
        let pointer = Position((entry.0 & !0xfff).wrapping_add_signed(pages << 12));
        (is_stub && self.code.architecture == Architecture::Arm64)
            .then(|| pointer.plus(8 * u64::from(load >> 10 & 0xfff)))
    }

    /// Whether what an instruction calls, or jumps to as a function, may return.
    fn comes_back(&mut self, instruction: Range, target: Target, depth: usize) -> bool {
        let target = match self.reference_in(instruction) {
            Some(reference) if is_known_to_end(&reference.name) => return false,
            Some(reference) => reference.function.map_or(Target::Unknown, Target::Code),
            None => target,
        };
        let place = match target {
            Target::Code(entry) => self.pointer_of_stub(entry).unwrap_or(entry),
            Target::Pointer(pointer) => pointer,
            Target::Unknown => return true,
        };
        if let Some(&known) = self.verdicts.get(&place) {
            return known;
        }
        // This stands for a function that calls itself.
        self.verdicts.insert(place, true);
        let entry = match target {
            Target::Code(entry) if entry == place => Some(entry),
            // A shared library calls its own functions through its offset table too.
            _ => self.loaded_at(place).and_then(|reference| reference.function),
        };
        let verdict = !self.is_named_as_ending(target, place)
            && entry
                .filter(|_| depth < MAX_DEPTH)
                .is_none_or(|entry| self.reaches_return(entry, depth + 1) || self.holds_return(entry, depth + 1));
        self.verdicts.insert(place, verdict);
        verdict
    }

    fn is_named_as_ending(&self, target: Target, place: Position) -> bool {
        let at_target = if let Target::Code(entry) = target { entry } else { place };
        let symbols = self.symbols_from(at_target).iter().take_while(|symbol| symbol.position == at_target);
        let loaded = self.loaded_at(place);
        symbols.map(|symbol| &symbol.linkage_name).chain(loaded.map(|it| &it.name)).any(|name| is_known_to_end(name))
    }

    /// No path leads to an exception's handler, or to the return of a retpoline. Only symbols show where a function ends.
    fn holds_return(&mut self, entry: Position, depth: usize) -> bool {
        // GNU ld names each operand that the program patches with an imported variable's address.
        let is_fixup = |symbol: &&Symbol| symbol.linkage_name.starts_with("__fu");
        let end = self
            .symbols_from(entry.plus(1))
            .iter()
            .find(|it| !is_fixup(it))
            .map_or(Position(u64::MAX), |symbol| symbol.position);
        let instructions = std::iter::successors(self.decode(entry), |(_, range)| self.decode(range.end));
        let own = Vec::from_iter(instructions.take(MAX_INSTRUCTIONS).take_while(|(_, range)| range.end <= end));
        self.has_symbol(entry)
            && own.into_iter().any(|(flow, range)| match flow {
                Flow::Jump(Target::Code(target))
                    if self.reference_in(range).is_none() && (entry..end).contains(&target) =>
                {
                    false
                }
                Flow::Jump(target) => self.comes_back(range, target, depth),
                _ => matches!(flow, Flow::Return),
            })
    }

    fn has_symbol(&self, position: Position) -> bool {
        self.symbols_from(position).first().is_some_and(|symbol| symbol.position == position)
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
            let is_relocated = self.reference_in(range).is_some();
            match flow {
                Flow::Next => pending.push(range.end),
                Flow::Branch(_) if is_relocated => return true,
                Flow::Branch(target) => pending.extend([target, range.end]),
                Flow::Jump(Target::Code(target)) if !is_relocated && (target == entry || !self.has_symbol(target)) => {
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
