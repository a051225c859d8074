//! Finds the callers of a thread's function: by unwind rules, or else by a guess.

use std::cell::Cell;

use super::dump::{Registers, Thread};
use super::modules::Modules;
use crate::model::{FrameBase, FrameRule, Range, SavedRegister, overlapping};
use crate::target::{Architecture, Platform, Register};

/// How many words of the stack are searched for a return address.
const MAX_SCAN: u64 = 4096;
/// All threads share a budget of such steps, since a damaged dump may have many on one stack. It grows with the dump.
const MIN_STEPS: usize = 2_000_000;
const STEPS_PER_BYTE: usize = 20;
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

/// The stack of each thread, from its innermost frame, and whether the budget of steps has run out.
pub fn walk(modules: &Modules, threads: &[Thread], depth: usize) -> (Vec<Vec<PhysicalFrame>>, bool) {
    let steps = MIN_STEPS.max(modules.dump.size.saturating_mul(STEPS_PER_BYTE));
    let walker = Walker { modules, architecture: modules.dump.architecture, steps_left: Cell::new(steps) };
    let of_thread = |thread: &Thread| {
        let mut frames = Vec::new();
        let mut next =
            thread.context.clone().map(|(address, registers)| walker.frame(address, false, registers, false));
        while frames.len() < depth
            && let Some(mut frame) = next
        {
            next = if walker.take_steps(STEPS_PER_FRAME) { walker.caller(&mut frame) } else { None };
            frames.push(frame);
        }
        frames
    };
    (threads.iter().map(of_thread).collect(), walker.steps_left.get() == 0)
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
            Some(caller) if caller.address == 0 && !frame.is_guessed => None,
            Some(mut caller) if !frame.is_guessed || self.is_plausible(frame, &caller) != Some(false) => {
                self.keep_untouched(frame, &mut caller);
                Some(caller)
            }
            _ => {
                frame.base = None;
                self.after_bad_call(frame).or_else(|| self.by_frame_pointer(frame)).or_else(|| self.by_scan(frame))
            }
        }
    }

    fn unwind(&self, frame: &mut PhysicalFrame) -> Option<PhysicalFrame> {
        let rule = self.rule_of(frame)?;
        let base = match rule.base {
            FrameBase::Offset(register, offset) => self.sum(frame, register, offset)?,
            FrameBase::Stored(register, offset) => self.modules.dump.word_at(self.sum(frame, register, offset)?)?,
        };
        self.restore(frame, base, &rule.saved)
    }

    fn sum(&self, frame: &PhysicalFrame, register: Register, offset: i64) -> Option<u64> {
        Some((frame.register(register, self.architecture)? as u64).wrapping_add_signed(offset))
    }

    /// The caller of a frame that has this base, and has saved these registers.
    fn restore(&self, frame: &mut PhysicalFrame, base: u64, all_saved: &[SavedRegister]) -> Option<PhysicalFrame> {
        let dump = self.modules.dump;
        let architecture = self.architecture;
        let link = architecture.return_address();
        let mut registers = frame.registers.clone();
        registers.retain(|register| architecture.survives_calls_on(dump.platform, register) || register == link);
        for saved in all_saved {
            let address = saved
                .relative_to
                .map_or(Some(base.wrapping_add_signed(saved.offset)), |it| self.sum(frame, it, saved.offset));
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

    /// Whether the caller stands behind a call that can lead to the frame. `None` if its code is not there to tell.
    fn is_plausible(&self, frame: &PhysicalFrame, caller: &PhysicalFrame) -> Option<bool> {
        if !self.follows_call(caller)? {
            return Some(false);
        }
        let module = self.modules.get(caller.module?)?;
        let code = &module.info.program.code;
        let (Some(target), true) =
            (code.target_of_call(module.position_of(caller.address)), self.architecture.is_x86())
        else {
            return Some(true);
        };
        // A handler of exceptions is reached by no jump, so all of the function counts.
        let here = Range::byte(module.position_of(frame.instruction()));
        let function =
            || overlapping(module.function_extents(), here, |&extent| extent).first().copied().unwrap_or(here);
        let (may_reach, steps) = code.may_reach(target, (frame.module == caller.module).then(function));
        Some(self.take_steps(steps) && may_reach)
    }

    /// A caller of which only some registers are known.
    fn guess(&self, address: u64, known: &[(Register, Option<u64>)]) -> PhysicalFrame {
        let mut registers = Registers::default();
        known.iter().for_each(|&(register, value)| registers.set(register, value.map(u128::from)));
        self.frame(address, true, registers, true)
    }

    /// Where the program has crashed on calling an address that has no code, no frame has been made yet.
    fn after_bad_call(&self, frame: &mut PhysicalFrame) -> Option<PhysicalFrame> {
        let exception = self.modules.dump.exception.as_ref()?;
        if frame.is_caller || frame.module.is_some() || exception.address != frame.address {
            return None;
        }
        let base = self.stack_pointer(frame)?.checked_add_signed(self.architecture.depth_at_entry())?;
        self.restore(frame, base, &[]).filter(|caller| self.follows_call(caller) == Some(true))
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
        Some(caller).filter(|caller| self.is_plausible(frame, caller) != Some(false))
    }

    /// The first word that follows a call in code that we have, and from which the rules lead on to other calls.
    fn by_scan(&self, frame: &mut PhysicalFrame) -> Option<PhysicalFrame> {
        const CHECKED_CALLERS: usize = 3;
        let dump = self.modules.dump;
        let word = dump.word_size() as u64;
        let leads_on = |candidate: &PhysicalFrame| {
            let mut frame = candidate.clone();
            for _ in 0..CHECKED_CALLERS {
                let Some(caller) = self.unwind(&mut frame) else { break };
                if self.is_plausible(&frame, &caller) == Some(false) {
                    return false;
                }
                frame = caller;
            }
            true
        };
        let start = self.stack_pointer(frame)?;
        for slot in (0..MAX_SCAN).map_while(|index| start.checked_add((index + 1) * word)) {
            let address = if self.take_steps(1) { dump.word_at(slot - word)? } else { break };
            let mut candidate = self.guess(address, &[(self.architecture.stack_pointer(), Some(slot))]);
            candidate.is_stack_pointer_exact = self.architecture.is_x86();
            if self.is_plausible(frame, &candidate) != Some(true) {
                continue;
            }
            // A rule that starts from a lost frame pointer still says where the registers are saved.
            if self.architecture.is_x86()
                && let Some(rule) = self.rule_of(frame)
            {
                candidate = PhysicalFrame { is_guessed: true, ..self.restore(frame, slot, &rule.saved)? };
            }
            if self.take_steps(STEPS_PER_FRAME) && leads_on(&candidate) {
                return Some(candidate);
            }
            frame.base = None;
        }
        None
    }
}
