//! clang compiles functions of seeded signatures without `-g`, and the model says only which convention they have.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{emit, verify_dwarf};
use crate::support::Folder;
use crate::support::build::Compiler;
use crate::support::debuggers::gdb;
use crate::support::wine::{Target, engine};

const PRELUDE: &str = "
typedef struct { short a, b; } shorts;
typedef struct { char a, b, c; } bytes;
typedef struct { float a, b; } floats;
typedef struct { float a, b, c; } triple;
typedef struct { int a; float b; } mixed;
typedef struct { long long a; double b; } pair;
typedef struct { double a; int b; } reversed;
typedef struct { double a, b, c, d; } doubles;
typedef struct { long long a, b, c; } large;
volatile double sink;
int _fltused;
void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
    for (volatile char *next = to; size--;) next[size] = ((const char *)from)[size];
    return to;
}
";

/// Each with the names of its fields.
const TYPES: [(&str, &str); 15] = [
    ("signed char", ""),
    ("short", ""),
    ("int", ""),
    ("long long", ""),
    ("float", ""),
    ("double", ""),
    ("shorts", "ab"),
    ("bytes", "abc"),
    ("floats", "ab"),
    ("triple", "abc"),
    ("mixed", "ab"),
    ("pair", "ab"),
    ("reversed", "ab"),
    ("doubles", "abcd"),
    ("large", "abc"),
];

/// For each function, the expression and the value of each number that it is passed.
type Expected = Vec<Vec<(String, i32)>>;

fn program(attribute: &str) -> (String, Expected) {
    let (mut random, mut source, mut calls) = (fastrand::Rng::with_seed(6), PRELUDE.to_owned(), String::new());
    let is_method = attribute == "thiscall";
    let function = |number: usize| {
        let (mut parameters, mut arguments, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
        if is_method {
            parameters.push("large *this".to_owned());
            arguments.push("&(large){7, 8, 9}".to_owned());
            leaves.push(("this->b".to_owned(), 8));
        }
        let kinds = [0..4, 4..6, 0..6, 0..15, 0..15][number % 5].clone();
        for index in 0..16 {
            let (ty, fields) = TYPES[random.usize(kinds.clone())];
            let paths = fields.chars().map(|field| format!("p{index}.{field}"));
            let first = leaves.len();
            leaves.extend(
                paths.chain(fields.is_empty().then(|| format!("p{index}"))).map(|path| (path, random.i32(1..128))),
            );
            let values: Vec<_> = leaves[first..].iter().map(|leaf| leaf.1.to_string()).collect();
            parameters.push(format!("{ty} p{index}"));
            arguments.push(format!("({ty}){{{}}}", values.join(", ")));
        }
        let result = if is_method { "int" } else { TYPES[number % TYPES.len()].0 };
        let body: String = leaves.iter().map(|leaf| format!("sink = {}; ", leaf.0)).collect();
        let head = format!("__attribute__((noinline, {attribute})) {result} f{number}({})", parameters.join(", "));
        writeln!(source, "{head} {{ {body}return ({result}){{sink}}; }}").unwrap();
        writeln!(calls, "f{number}({});", arguments.join(", ")).unwrap();
        leaves
    };
    let expected = (0..30).map(function).collect();
    (format!("{source}int main(void) {{\n{calls}return 0; }}\n"), expected)
}

fn functions(model: &mut Value) -> impl Iterator<Item = &mut Value> {
    let all = model["units"][0]["functions"].as_array_mut().unwrap().iter_mut();
    all.filter(|function| function["name"].as_str().unwrap().starts_with('f'))
}

/// Makes `debug.o`. Returns also clang's own description.
fn build(folder: &Folder, target: &str, attribute: &str, convention: Value) -> (Expected, Value) {
    let (source, expected) = program(attribute);
    folder.write("a.c", source);
    let clang = format!("clang-22 --target={target} -w -O1 -fno-stack-protector -c a.c");
    folder.run(&format!("{clang} -o plain.o"));
    folder.run(&format!("{clang} -g -gdwarf-4 -o original.o"));
    let original = folder.json("dump original.o");
    let mut model = original.clone();
    for function in functions(&mut model) {
        let variables = function["variables"].as_array().unwrap().iter();
        let bare: Vec<_> =
            variables.map(|it| json!({"name": it["name"], "type": it["type"], "parameter": true})).collect();
        *function = json!({
            "name": function["name"], "at": function["at"], "size": function["size"], "type": function["type"],
            "variables": bare, "convention": convention,
        });
    }
    for ty in model["types"].as_object_mut().unwrap().values_mut() {
        if attribute == "thiscall" && ty["parameters"].as_array().is_some_and(|all| all.len() > 16) {
            ty["this"] = ty["parameters"].as_array_mut().unwrap().remove(0);
        }
    }
    assert_eq!(emit(folder, &model, "")["warnings"], json!([]));
    (expected, original)
}

/// Stops at each function's first instruction, and reads its parameters.
fn read(
    expected: &Expected,
    stop: impl Fn(usize) -> Vec<String>,
    print: &str,
    debugger: impl Fn(&[String]) -> Vec<String>,
) {
    let mut session = Vec::new();
    for (number, leaves) in expected.iter().enumerate() {
        session.extend(stop(number).into_iter().map(|command| (command, number, None)));
        session.extend(
            leaves.iter().map(|(path, value)| (format!("{print} (double){path}"), number, Some(value.to_string()))),
        );
    }
    let replies = debugger(&session.iter().map(|step| step.0.clone()).collect::<Vec<_>>());
    let is_wrong = |((.., value), reply): &(&(_, _, Option<String>), &String)| {
        value.is_some() && reply.split_whitespace().last() != value.as_deref()
    };
    let wrong: Vec<_> = session.iter().zip(&replies).filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{} of {}: {:?}", wrong.len(), session.len(), &wrong[..wrong.len().min(20)]);
}

fn in_gdb(name: &str, processor: &str, attribute: &str, convention: Value) {
    let (folder, target) = (Folder::new(name), format!("{processor}-linux-gnu"));
    let (expected, _) = build(&folder, &target, attribute, convention);
    verify_dwarf(&folder, "debug.o");
    folder.write("start.s", ".globl _start\n_start: call main\nint3\n");
    folder.run(&format!("clang-22 --target={target} -fuse-ld=lld -static -nostdlib start.s debug.o -o app"));
    let stop = |number| vec![format!("break *f{number}"), if number == 0 { "run" } else { "continue" }.to_owned()];
    read(&expected, stop, "print", |commands| gdb(&folder, "./app", commands));
}

fn in_windbg(name: &str, compiler: Compiler, attribute: &str, convention: Value) {
    let folder = Folder::new(name);
    let target = if compiler.is_32_bit() { "i686-w64-mingw32" } else { "x86_64-w64-mingw32" };
    let (expected, _) = build(&folder, target, attribute, convention);
    compiler.link_with_pdb(&folder, "debug.o");
    let machine = if compiler.is_32_bit() { "x86" } else { "amd64" };
    let stop = |number| vec![format!(".effmach {machine}"), format!("bp app!f{number}"), "g".to_owned()];
    read(&expected, stop, "??", |commands| engine(&folder, Target::Live, "app.exe", commands));
}

#[test]
fn windows_x64() {
    in_windbg("windows_x64", Compiler::Clang, "ms_abi", json!("windows_x64"));
    in_gdb("windows_x64", "x86_64", "ms_abi", json!("windows_x64"));
}

#[test]
fn system_v() {
    in_gdb("system_v", "x86_64", "sysv_abi", json!("system_v"));
    in_gdb("system_v", "i686", "cdecl", json!("system_v_x86"));
}

#[test]
fn x86_on_windows() {
    for name in ["cdecl", "stdcall", "thiscall"] {
        in_windbg("x86_conventions", Compiler::Clang32, name, json!(name));
    }
}

#[test]
fn one_of_the_users_own() {
    let integers = ["r13", "r14", "r15", "rdi", "rsi", "rdx", "rcx", "r8", "r9", "r11", "rax"];
    let own = json!({"like": "windows_x64", "integers": integers});
    in_windbg("own_convention", Compiler::Clang, "preserve_none", own);
}

/// Where each byte of a value is, by its offset.
fn homes(location: &Value, bytes: std::ops::Range<i64>) -> Vec<(i64, String)> {
    let address = |text: &Value| {
        let text = text.as_str().unwrap();
        let (base, offset) = text.split_once('+').unwrap_or((text, "0"));
        (base.replace("frame", "sp"), offset.parse::<i64>().unwrap_or(-1))
    };
    let (kind, value) = location.as_object().unwrap().iter().next().unwrap();
    let (holder, start) = match kind.as_str() {
        "register" => (value.to_string(), 0),
        "memory" => address(value),
        "indirect" => (format!("{:?}", address(&value["pointer"])), 0),
        "pieces" => {
            let of_piece = |piece: &Value| {
                let [offset, size] = ["offset", "size"].map(|field| piece[field].as_i64().unwrap());
                homes(&piece["location"], offset..offset + size)
            };
            return value.as_array().unwrap().iter().flat_map(of_piece).collect();
        }
        _ => return Vec::new(),
    };
    bytes.zip(start..).map(|(byte, offset)| (byte, format!("{holder} {offset}"))).collect()
}

/// Nothing here runs ARM64, so the judge is clang's own description of the first instruction.
#[test]
fn arm64() {
    for (target, name) in [
        ("aarch64-linux-gnu", "aarch64"),
        ("arm64-apple-macos11", "apple_aarch64"),
        ("aarch64-w64-mingw32", "windows_aarch64"),
    ] {
        let folder = Folder::new("arm64_conventions");
        let (_, mut theirs) = build(&folder, target, "used", json!(name));
        let (mut ours, mut compared) = (folder.json("dump debug.o"), 0);
        let at_entry = |variable: &Value| {
            let first = Some(&variable["locations"][0]).filter(|first| first["range"][0] == 0);
            first.unwrap_or(variable).get("location").map_or(Vec::new(), |location| homes(location, 0..32))
        };
        for (ours, theirs) in functions(&mut ours).zip(functions(&mut theirs)) {
            for (our, their) in
                ours["variables"].as_array().unwrap().iter().zip(theirs["variables"].as_array().unwrap())
            {
                let (known, mut both) = (at_entry(their), at_entry(our));
                both.retain(|home| known.iter().any(|known| known.0 == home.0));
                assert!(both.iter().all(|home| known.contains(home)), "{name}: {}: {our} and {their}", ours["name"]);
                compared += usize::from(!both.is_empty());
            }
        }
        assert!(compared > 300, "{name}: {compared} of 480");
    }
}
