//! `dbgforge crash`: the exception, the stacks and the values in a minidump.

mod cursor;
mod dump;
mod dynamic;
mod evaluate;
mod library;
mod microsoft;
mod modules;
mod object;
mod scalars;
mod selection;
mod show;
mod traversal;
mod walk;

use std::cell::Cell;
use std::path::Path;

use serde::{Serialize, Serializer};

use self::dump::Dump;
use self::evaluate::Activation;
use self::modules::Modules;
use self::show::Viewer;
use self::walk::{PhysicalFrame, walk};
use super::lookup::running_at;
use crate::library::Views;
use crate::model::path::file_name;
use crate::support::files;
use crate::{Format, Result};

/// What to read of a minidump.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrashOptions {
    /// Where the modules and their debug files are sought, beside the dump's own folder. They are those of
    /// [`OpenOptions`](crate::OpenOptions).
    pub symbols: Vec<String>,
    /// Not only the thread that crashed.
    pub all_threads: bool,
    /// The most frames for a thread, without the inlined ones. The default is 256.
    pub depth: usize,
    /// Whether frames have their variables, which may hold secrets. By default they do.
    pub values: bool,
}

impl Default for CrashOptions {
    fn default() -> Self {
        Self { symbols: Vec::new(), all_threads: false, depth: 256, values: true }
    }
}

/// JSON's readers lose the low bits of large numbers.
fn in_hex<S: Serializer>(number: &u64, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&format_args!("{number:#x}"))
}

/// What a minidump tells. Serialised, it is what `--json` prints.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Crash {
    /// A dump of a running program has none.
    pub exception: Option<Exception>,
    /// The one that crashed comes first.
    pub threads: Vec<Thread>,
    /// Each module on those stacks that has no debug information.
    pub missing: Vec<MissingModule>,
    /// What of the dump or of a debug file could not be read.
    pub warnings: Vec<String>,
}

/// Why the program was stopped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exception {
    /// For people, as in `Access violation reading 0x10`.
    pub description: String,
    /// Windows' code, the signal or Mach's exception.
    pub code: u32,
    /// The address that was accessed, or else that of the instruction.
    #[serde(serialize_with = "in_hex")]
    pub address: u64,
    /// The thread's id.
    pub thread: u32,
}

/// A thread and its stack.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Thread {
    /// As the system numbers it.
    pub id: u32,
    /// If the dump has one.
    pub name: Option<String>,
    /// From the innermost.
    pub frames: Vec<Frame>,
    /// Whether there are more than [`CrashOptions::depth`].
    pub is_cut: bool,
}

/// A function, or an inlined call of one.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Frame {
    /// Of the instruction or, in a caller, the return address.
    #[serde(serialize_with = "in_hex")]
    pub address: u64,
    /// The file name of its module.
    pub module: Option<String>,
    /// Into the module.
    #[serde(serialize_with = "in_hex")]
    pub offset: u64,
    /// Its qualified name.
    pub function: Option<String>,
    /// The source file's path.
    pub file: Option<String>,
    /// The line that is running, or that of the call.
    pub line: Option<u32>,
    /// Whether it is inlined into the next.
    pub is_inlined: bool,
    /// Whether it or a frame before it was found without unwind rules. It may then be left from an earlier call.
    pub is_guessed: bool,
    /// Whether other functions share its code. It may then be one of those, so its values are unavailable.
    pub is_folded: bool,
    /// Outer scopes' first.
    pub variables: Vec<Variable>,
}

/// A parameter or local.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Written for people.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Whether it is a parameter.
    pub is_parameter: bool,
    /// `None` if it is unavailable.
    pub value: Option<Value>,
}

/// A value, written for people.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Value {
    /// All of it, as in `{magic = 0, length = 4096}`.
    pub text: String,
    /// The members or elements that the text shows, by name or index. `None` is unavailable.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<(String, Option<Value>)>,
}

/// A module without debug information.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MissingModule {
    /// Its path where the program ran.
    pub module: String,
    /// Its PDB's GUID and age.
    pub debug_id: Option<String>,
    /// Its time stamp and size, its build id or its UUID.
    pub code_id: Option<String>,
    /// The folders and servers that were asked.
    pub searched: Vec<String>,
    /// Why each file that was found is not used.
    pub rejected: Vec<String>,
}

/// Reads a minidump of an x86, x64 or ARM64 program.
pub fn read_crash(path: impl AsRef<Path>, options: &CrashOptions) -> Result<Crash> {
    let path = path.as_ref();
    let dump = Dump::read(path, &files::map(path)?)?;
    let mut modules = Modules::new(&dump, path, &options.symbols)?;
    let count = if options.all_threads || dump.exception.is_none() { dump.threads.len() } else { 1 };
    let threads = &dump.threads[..count];
    let (mut stacks, gave_up) = walk(&modules, threads, options.depth.saturating_add(1));
    let is_cut: Vec<_> = stacks.iter().map(|stack| stack.len() > options.depth).collect();
    stacks.iter_mut().for_each(|stack| stack.truncate(options.depth));
    modules.select(stacks.iter().flatten());

    let describe = |modules: &Modules| -> Vec<Vec<Frame>> {
        let of_stack =
            |stack: &Vec<_>| (0..stack.len()).flat_map(|at| frames_at(modules, &stack[at..], options)).collect();
        stacks.iter().map(of_stack).collect()
    };
    let mut frames = describe(&modules);
    while modules.read_lacking_types() {
        frames = describe(&modules);
    }
    let thread = |((thread, frames), is_cut): ((&dump::Thread, _), _)| Thread {
        id: thread.id,
        name: thread.name.clone(),
        frames,
        is_cut,
    };
    let gave_up =
        gave_up.then(|| "the last stacks are cut, since the threads claim more than the dump can hold".to_owned());
    Ok(Crash {
        exception: dump.exception.clone(),
        threads: threads.iter().zip(frames).zip(is_cut).map(thread).collect(),
        missing: modules.missing(stacks.iter().flatten()),
        warnings: dump.warnings.iter().cloned().chain(gave_up).chain(modules.warnings()).collect(),
    })
}

/// The first frame of `stack`, behind the calls that are inlined into it.
fn frames_at(modules: &Modules, stack: &[PhysicalFrame], options: &CrashOptions) -> Vec<Frame> {
    let physical = &stack[0];
    let mut frame = Frame { address: physical.address, is_guessed: physical.is_guessed, ..Frame::default() };
    let Some(number) = physical.module else { return vec![frame] };
    let module = &modules.dump.modules[number];
    frame.module = Some(file_name(&module.path).to_owned());
    frame.offset = physical.address.wrapping_sub(module.base);
    let Some(activation) = Activation::new(modules, stack) else { return vec![frame] };
    let Activation { info, position, unit, .. } = &activation;
    let Some(function) = activation.function() else {
        if info.format() != Format::Symbols {
            frame.function = activation.symbol_in_same_function();
        }
        return vec![frame];
    };
    frame.is_folded = info.program.is_folded(function.entry);
    let unit = &unit.unit;
    let types = info.program.types();
    let viewer = Viewer { activation: &activation, types, views: Views::new(types), budget: Cell::new(0) };
    let mut frames = Vec::new();
    for call in running_at(function, *position) {
        let describe = |variable: &&crate::model::Variable| {
            viewer.budget.set(show::BUDGET);
            Variable {
                name: variable.name.to_string(),
                type_name: viewer.types.notation(variable.ty),
                is_parameter: variable.is_parameter,
                value: activation
                    .object_of(variable)
                    .filter(|_| !frame.is_folded)
                    .and_then(|object| viewer.show(&object, 0)),
            }
        };
        frames.push(Frame {
            function: Some(unit.subprograms[call.subprogram.index()].name.full().to_owned()),
            file: call.line.map(|at| unit.files[at.file.index()].path.to_string()),
            line: call.line.map(|at| at.line),
            is_inlined: true,
            variables: if options.values { call.variables.iter().map(describe).collect() } else { Vec::new() },
            ..frame.clone()
        });
    }
    frames.last_mut().into_iter().for_each(|outermost| outermost.is_inlined = false);
    frames
}
