//! python313.dll as it runs under Wine, in the engine and in gdb.

use std::collections::HashMap;

use dbgforge::inspect::{Address, Location};
use dbgforge::{DebugInfo, LookupOptions};

use super::python;
use crate::support::debuggers::{expect, gdb_for_windows};
use crate::support::hex;
use crate::support::wine::{Target, engine};

/// Python calls these as it starts, in this order.
const STARTS: [&str; 8] = [
    "_PyTypes_InitTypes",
    "_PyExc_InitTypes",
    "_PySys_Create",
    "PyMarshal_ReadObjectFromString",
    "_PyEval_EvalFrameDefault",
    "_PyPegen_run_parser",
    "_PyAST_Compile",
    "_PyCfg_OptimizeCodeUnit",
];
/// Behind each of them, with some instructions between.
const STOPS: usize = 60;
/// How many of the innermost frames are listed at each stop.
const DEPTH: usize = 4;

/// The general registers and the top of the stack.
struct State {
    registers: HashMap<String, u64>,
    stack: Vec<u8>,
}

impl State {
    fn new(registers: &str, stack: &str) -> Self {
        let pairs = registers.split_whitespace().filter_map(|word| word.split_once('='));
        let words = stack.lines().flat_map(|line| line.split_whitespace().skip(1)).map_while(hex);
        Self {
            registers: pairs.filter_map(|(name, value)| Some((name.to_owned(), hex(value)?))).collect(),
            stack: words.flat_map(u64::to_le_bytes).collect(),
        }
    }

    /// The word that a value starts.
    fn word_at(&self, location: &Location, info: &DebugInfo) -> Option<u64> {
        let register = |register| self.registers.get(&info.architecture().register_name(register).to_string()).copied();
        match *location {
            Location::Register(number) => register(number),
            Location::Memory(Address::Register(base, offset)) => {
                let depth = register(base)?.wrapping_add_signed(offset).checked_sub(self.registers["rsp"])?;
                Some(u64::from_le_bytes(*self.stack.get(depth as usize..)?.first_chunk()?))
            }
            _ => None,
        }
    }
}

/// Each name that `dv` shows once, with a number.
fn numbers_in(locals: &str) -> HashMap<&str, u64> {
    let all: Vec<_> = locals.lines().filter_map(|line| line.trim().split_once(" = ")).collect();
    let number = |text: &str| match text.strip_prefix("0n") {
        Some(decimal) => decimal.parse::<i64>().ok().map(|number| number as u64),
        None => text.strip_prefix("0x").and_then(hex).or(text.parse().ok()),
    };
    let is_single = |name: &str| all.iter().filter(|other| other.0 == name).count() == 1;
    let single = all.iter().filter(|(name, _)| is_single(name));
    single.filter_map(|&(name, value)| Some((name, number(value.split(' ').next()?)?))).collect()
}

/// The engine's number has the width of its type.
fn is_same_number(shown: u64, word: u64) -> bool {
    [0, 32, 48, 56]
        .into_iter()
        .any(|unused| shown == word << unused >> unused || shown == ((word << unused) as i64 >> unused) as u64)
}

#[test]
fn our_locations_give_the_engine_s_values() {
    let folder = python("msvc-live");
    let mut commands = Vec::new();
    for start in STARTS {
        for stop in 0..STOPS {
            commands.push(if stop == 0 { format!("g python313!{start}") } else { "t 0n23".to_owned() });
            commands.extend(["r", "dq @rsp L100"].map(String::from));
            commands.extend((0..DEPTH).map(|frame| format!(".frame {frame}; dv")));
        }
    }
    let replies = engine(&folder, Target::Live, "python.exe", &commands);

    let info = DebugInfo::open(folder.path("python313.dll"), &Default::default()).unwrap();
    let mut options = LookupOptions::default();
    options.variables = true;
    let mut same = 0;
    let mut absent = 0;
    let mut different = Vec::new();
    for stop in replies.chunks(3 + DEPTH) {
        let state = State::new(&stop[1], &stop[2]);
        let address = state.registers["rip"];
        let outcome = info.lookup(&[address], &options);
        for (frame, locals) in outcome.stacks().next().unwrap().iter().zip(&stop[3..]) {
            for (name, shown) in numbers_in(locals) {
                let variable = frame.variables().iter().rfind(|variable| variable.name() == name);
                match variable.and_then(|it| it.location_data()).map(|location| state.word_at(location, &info)) {
                    Some(Some(word)) if is_same_number(shown, word) => same += 1,
                    Some(Some(word)) => different.push(format!("{address:#x}: {name} is {word:#x}, not {shown:#x}")),
                    Some(None) => {}
                    None => absent += 1,
                }
            }
        }
    }
    println!("{same} are the same, {} differ, and {absent} are absent\n{different:#?}", different.len());
    // In one function the engine reads home slots that the code never fills.
    assert!(same > 1000 && different.len() * 150 < same && absent * 5 < same);
}

#[test]
fn gdb_debugs_python() {
    let folder = python("msvc-gdb");
    let report = folder.json("dwarf python313.dll");
    let load = report["advice"].as_str().unwrap().split_once("run: ").unwrap().1;
    let info = DebugInfo::open(folder.path("python313.dll"), &Default::default()).unwrap();
    let outcome = info.lookup(&[info.address_of("insertdict+0x29").unwrap()], &Default::default());
    let line = outcome.stacks().next().unwrap().last().unwrap().line().unwrap();
    let session: &[(&str, &[&str])] = &[
        (load, &[]),
        (&format!("break dictobject.c:{line}"), &[&format!("file /Objects/dictobject.c, line {line}")]),
        ("continue", &["Breakpoint 1, insertdict (interp=0x...>, mp=0x..., key=0x...>, hash=..., value=0x"]),
        (
            "backtrace",
            &[
                "in add_operators (type=0x...!PyBaseObject_Type>) at /Objects/typeobject.c:",
                "in type_ready (type=0x...!PyBaseObject_Type>, initial=1)",
                "in init_static_type (",
                // A frame without an address has the one before it inlined.
                "#6 _PyStaticType_InitBuiltin (",
                " Py_Main (",
            ],
        ),
        (
            "print *mp",
            &["{ob_base = {{ob_refcnt = 1, ob_refcnt_split = {1, 0}}, ob_type = 0x...!PyDict_Type>}, ma_used"],
        ),
        ("print key->ob_type->tp_name", &["\"str\""]),
        ("print (char *)((PyASCIIObject *)key + 1)", &["\"__"]),
    ];
    expect(|commands| gdb_for_windows(&folder, "python.exe", false, "echo", commands), session);
}
