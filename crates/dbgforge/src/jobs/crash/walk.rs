//! Finds the callers of a thread's function: by unwind rules, or else by a guess.

use std::cell::Cell;

use super::dump::{Registers, Thread};
use super::modules::Modules;
use crate::model::{FrameBase, FrameRule, Range};
use crate::target::{Architecture, Platform, Register};

/// How many words of the stack are searched for a return address.
const MAX_SCAN: u64 = 4096;
/// The same for all threads together, which in a damaged dump may be many on one stack.
const MAX_STEPS: usize = 2_000_000;
/// About what a frame costs, in those steps.
const STEPS_PER_FRAME: usize = 100;

/// The frame of a function that was called.
#[derive(Clone)]
pub struct PhysicalFrame {
    /// Of the next instruction.
    pub address: u64,
    pub is_caller: bool,
    pub module: Option<usize>,
    pub registers: Registers,
    /// The stack pointer before the call that made the frame.
    pub base: Option<u64>,
    pub is_guessed: bool,
    /// Else it is only a lower bound.
    pub is_stack_pointer_exact: bool,
}

impl PhysicalFrame {
    pub fn register(&self, register: Register, architecture: Architecture) -> Option<u128> {
        let is_known = self.is_stack_pointer_exact || register != architecture.stack_pointer();
        if is_known { self.registers.get(register) } else { None }
    }

    /// An address inside the instruction that is running, which in a caller is the call.
    pub fn instruction(&self) -> u64 {
        self.address.wrapping_sub(self.is_caller.into())
    }
}

struct Walker<'a> {
    modules: &'a Modules<'a>,
    architecture: Architecture,
    steps_left: Cell<usize>,
}

/// The stack of each thread, from its innermost frame.
pub fn walk(modules: &Modules, threads: &[Thread], depth: usize) -> Vec<Vec<PhysicalFrame>> {
    let walker = Walker { modules, architecture: modules.dump.architecture, steps_left: Cell::new(MAX_STEPS) };
    let of_thread = |thread: &Thread| {
        let mut frames = Vec::new();
        let mut next =
            thread.context.clone().map(|(address, registers)| walker.frame(address, false, registers, false));
        while frames.len() < depth
            && walker.take_steps(STEPS_PER_FRAME)
            && let Some(mut frame) = next
        {
            next = walker.caller(&mut frame);
            frames.push(frame);
        }
        frames
    };
    threads.iter().map(of_thread).collect()
}

impl Walker<'_> {
    fn take_steps(&self, count: usize) -> bool {
        self.steps_left.replace(self.steps_left.get().saturating_sub(count)) >= count
    }

    fn frame(&self, address: u64, is_caller: bool, registers: Registers, is_guessed: bool) -> PhysicalFrame {
        let dump = self.modules.dump;
        // ARM64 may sign a return address in its upper bits.
        let is_signed = is_caller && self.architecture == Architecture::Arm64 && dump.module_at(address).is_none();
        let address = if is_signed { address & (u64::MAX >> 17) } else { address };
        let module = dump.module_at(address.wrapping_sub(is_caller.into()));
        PhysicalFrame { address, is_caller, module, registers, base: None, is_guessed, is_stack_pointer_exact: true }
    }

    fn stack_pointer(&self, frame: &PhysicalFrame) -> Option<u64> {
        frame.registers.word(self.architecture.stack_pointer())
    }

    fn rule_of(&self, frame: &PhysicalFrame) -> Option<FrameRule> {
        let module = self.modules.get(frame.module?)?;
        let program = &module.info.program;
        let code = Range::byte(module.position_of(frame.instruction()));
        // Only the innermost frame can be a leaf.
        if frame.is_caller { program.frames.rules_in(code).pop() } else { program.rules_in(code).pop() }
    }

    /// Also gives the frame its base.
    fn caller(&self, frame: &mut PhysicalFrame) -> Option<PhysicalFrame> {
        match self.unwind(frame) {
            Some(caller) if caller.address == 0 => None,
            Some(mut caller) if caller.module.is_some() || !frame.is_guessed => {
                self.keep_untouched(frame, &mut caller);
                Some(caller)
            }
            _ => self.by_link_register(frame).or_else(|| self.by_frame_pointer(frame)).or_else(|| self.by_scan(frame)),
        }
    }

    fn unwind(&self, frame: &mut PhysicalFrame) -> Option<PhysicalFrame> {
        let dump = self.modules.dump;
        let architecture = self.architecture;
        let rule = self.rule_of(frame)?;
        let sum = |register, offset| Some((frame.register(register, architecture)? as u64).wrapping_add_signed(offset));
        let base = match rule.base {
            FrameBase::Offset(register, offset) => sum(register, offset)?,
            FrameBase::Stored(register, offset) => dump.word_at(sum(register, offset)?)?,
        };
        let link = architecture.return_address();
        let mut registers = frame.registers.clone();
        registers.retain(|register| architecture.survives_calls_on(dump.platform, register) || register == link);
        for saved in &rule.saved {
            let address =
                saved.relative_to.map_or(Some(base.wrapping_add_signed(saved.offset)), |it| sum(it, saved.offset));
            let size = if architecture == Architecture::X64 && !architecture.is_general(saved.register) {
                16
            } else {
                dump.word_size()
            };
            registers.set(saved.register, address.and_then(|address| dump.memory.number(address, size)));
        }
        // A leaf on ARM64 need not move the stack pointer.
        let least = self.stack_pointer(frame)?.checked_add((frame.is_caller || architecture.is_x86()).into())?;
        if base < least {
            return None;
        }
        frame.base = Some(base);
        let address = match architecture {
            Architecture::Arm64 => registers.word(link)?,
            _ => dump.word_at(base.wrapping_sub(dump.word_size() as u64))?,
        };
        registers.set(link, None);
        registers.set(architecture.stack_pointer(), Some(base.into()));
        Some(self.frame(address, true, registers, frame.is_guessed))
    }

    /// Gives the caller the registers that its call is proved to leave alone.
    fn keep_untouched(&self, frame: &PhysicalFrame, caller: &mut PhysicalFrame) -> Option<()> {
        let module = self.modules.get(caller.module?)?;
        let code = &module.info.program.code;
        if !self.architecture.is_x86() || caller.module != frame.module {
            return None;
        }
        let untouched = code.untouched_registers(code.target_of_call(module.position_of(caller.address))?)?;
        for register in (0..64).filter(|number| untouched >> number & 1 == 1).map(Register) {
            if !self.architecture.survives_calls_on(self.modules.dump.platform, register) {
                caller.registers.set(register, frame.registers.get(register));
            }
        }
        Some(())
    }

    /// `None` if the module's code is not there to tell.
    fn follows_call(&self, frame: &PhysicalFrame) -> Option<bool> {
        let Some(number) = frame.module else { return Some(false) };
        let module = self.modules.get(number)?;
        let program = &module.info.program;
        let position = module.position_of(frame.instruction());
        match program.layout.locate(position) {
            Some((section, _)) if program.layout.sections[section].is_code => {
                program.code.holds(position).then(|| program.code.may_follow_call(position.plus(1)))
            }
            _ => Some(false),
        }
    }

    /// A caller of which only some registers are known.
    fn guess(&self, address: u64, known: &[(Register, Option<u64>)]) -> PhysicalFrame {
        let mut registers = Registers::default();
        known.iter().for_each(|&(register, value)| registers.set(register, value.map(u128::from)));
        self.frame(address, true, registers, true)
    }

    /// After a call of an address that has no code.
    fn by_link_register(&self, frame: &PhysicalFrame) -> Option<PhysicalFrame> {
        if self.architecture != Architecture::Arm64 || frame.is_caller || frame.module.is_some() {
            return None;
        }
        let known = [self.architecture.stack_pointer(), Register(29)].map(|it| (it, frame.registers.word(it)));
        Some(self.guess(frame.registers.word(Register(30))?, &known)).filter(|it| self.follows_call(it) != Some(false))
    }

    fn by_frame_pointer(&self, frame: &PhysicalFrame) -> Option<PhysicalFrame> {
        let dump = self.modules.dump;
        let register = match self.architecture {
            _ if frame.module.is_none() && !frame.is_caller => return None,
            Architecture::X86 => Register(5),
            // On Windows it may point anywhere into the frame.
            Architecture::X64 if dump.platform == Platform::Windows => return None,
            Architecture::X64 => Register(6),
            _ => Register(29),
        };
        let word = dump.word_size() as u64;
        let record =
            frame.registers.word(register).filter(|&it| Some(it) >= self.stack_pointer(frame) && it % word == 0)?;
        let end = record.checked_add(2 * word)?;
        let known = [(register, dump.word_at(record)), (self.architecture.stack_pointer(), Some(end))];
        let mut caller = self.guess(dump.word_at(record + word)?, &known);
        if self.architecture == Architecture::Arm64 {
            // The record may lie anywhere in the frame, so its end is only a lower bound.
            caller.is_stack_pointer_exact = false;
        }
        Some(caller).filter(|caller| self.follows_call(caller) != Some(false))
    }

    /// The first word that follows a call in code that we have, and from which the rules lead on to other calls.
    fn by_scan(&self, frame: &PhysicalFrame) -> Option<PhysicalFrame> {
        const CHECKED_CALLERS: usize = 3;
        let dump = self.modules.dump;
        let word = dump.word_size() as u64;
        let leads_on = |candidate: &PhysicalFrame| {
            let mut frame = candidate.clone();
            for _ in 0..CHECKED_CALLERS {
                match self.unwind(&mut frame) {
                    Some(caller) if caller.address != 0 => frame = caller,
                    _ => break,
                }
                if self.follows_call(&frame) == Some(false) {
                    return false;
                }
            }
            true
        };
        let start = self.stack_pointer(frame)?;
        for slot in (0..MAX_SCAN).map_while(|index| start.checked_add((index + 1) * word)) {
            let address = if self.take_steps(1) { dump.word_at(slot - word)? } else { break };
            let mut candidate = self.guess(address, &[(self.architecture.stack_pointer(), Some(slot))]);
            candidate.is_stack_pointer_exact = self.architecture.is_x86();
            if self.follows_call(&candidate) == Some(true) && self.take_steps(STEPS_PER_FRAME) && leads_on(&candidate) {
                return Some(candidate);
            }
        }
        None
    }
}
