//! clang compiles functions of seeded signatures without `-g`, and the model says only which convention they have.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{emit, verify_dwarf};
use crate::support::Folder;
use crate::support::build::Compiler;
use crate::support::debuggers::gdb;
use crate::support::wine::{Target, engine};

const PRELUDE: &str = "
typedef struct { short i, j; } shorts;
typedef struct { char i, j, k; } bytes;
typedef struct { float i, j; } floats;
typedef struct { float i, j, k; } triple;
typedef struct { int i; float j; } mixed;
typedef struct { long long i; double j; } pair;
typedef struct { double i; int j; } reversed;
typedef struct { double i, j, k, m; } doubles;
typedef struct { long long i, j, k; } large;
typedef struct { _Complex float i; } small_complex;
typedef struct { _Complex long double i; } wide_complex;
volatile double sink;
int _fltused;
void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
    for (volatile char *next = to; size--;) next[size] = ((const char *)from)[size];
    return to;
}
";

/// Each with the names of its fields. WinDbg's `dx` has its own meaning for `.b` and `.d`.
const TYPES: [(&str, &str); 15] = [
    ("signed char", ""),
    ("short", ""),
    ("int", ""),
    ("long long", ""),
    ("float", ""),
    ("double", ""),
    ("shorts", "ij"),
    ("bytes", "ijk"),
    ("floats", "ij"),
    ("triple", "ijk"),
    ("mixed", "ij"),
    ("pair", "ij"),
    ("reversed", "ij"),
    ("doubles", "ijkm"),
    ("large", "ijk"),
];

/// Whether these come back through a hidden pointer, which moves the arguments, differs from structures of their parts.
const COMPLEX_RESULTS: [&str; 5] =
    ["_Complex float", "_Complex double", "_Complex long double", "small_complex", "wide_complex"];

/// For each function, the expression and the value of each number that it is passed,
/// and whether it may lie in the upper bytes of a register.
type Expected = Vec<Vec<(String, i32, bool)>>;

fn program(attribute: &str) -> (String, Expected) {
    let mut random = fastrand::Rng::with_seed(6);
    let mut source = PRELUDE.to_owned();
    let mut calls = String::new();
    let is_method = attribute == "thiscall";
    let function = |number: usize| {
        let mut parameters = Vec::new();
        let mut arguments = Vec::new();
        let mut leaves = Vec::new();
        if is_method {
            parameters.push("large *this".to_owned());
            arguments.push("&(large){7, 8, 9}".to_owned());
            leaves.push(("this->j".to_owned(), 8, false));
        }
        let kinds = [0..4, 4..6, 0..6, 0..15, 0..15][number % 5].clone();
        for index in 0..16 {
            let (ty, fields) = TYPES[random.usize(kinds.clone())];
            let paths = fields.chars().map(|field| format!("p{index}.{field}"));
            let first = leaves.len();
            for path in paths.chain(fields.is_empty().then(|| format!("p{index}"))) {
                let is_upper = path.ends_with('j') && ["shorts", "floats", "mixed"].contains(&ty);
                leaves.push((path, random.i32(1..128), is_upper));
            }
            let values: Vec<_> = leaves[first..].iter().map(|leaf| leaf.1.to_string()).collect();
            parameters.push(format!("{ty} p{index}"));
            arguments.push(format!("({ty}){{{}}}", values.join(", ")));
        }
        let result = match number.checked_sub(2 * TYPES.len()) {
            _ if is_method => "int",
            Some(index) => COMPLEX_RESULTS[index],
            None => TYPES[number % TYPES.len()].0,
        };
        let body: String = leaves.iter().map(|leaf| format!("sink = {}; ", leaf.0)).collect();
        let head = format!("__attribute__((noinline, {attribute})) {result} f{number}({})", parameters.join(", "));
        writeln!(source, "{head} {{ {body}return ({result}){{sink}}; }}").unwrap();
        writeln!(calls, "f{number}({});", arguments.join(", ")).unwrap();
        leaves
    };
    let expected = (0..2 * TYPES.len() + COMPLEX_RESULTS.len()).map(function).collect();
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
    let clang = format!("clang-22 --target={target} -w -O1 -fno-stack-protector");
    for (flags, object) in [("", "plain.o"), ("-gdwarf-4", "original.o")] {
        let mut code = folder.run(&format!("{clang} {flags} -S -emit-llvm a.c -o -"));
        if convention.is_object() {
            code = code.replace("preserve_nonecc", "x86_regcallcc").replace("win64cc", "x86_regcallcc");
        }
        folder.write("a.ll", code);
        folder.run(&format!("{clang} -c a.ll -o {object}"));
    }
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

/// Stops at each function's first instruction, and reads its parameters in two ways, of which one must work.
/// Returns for how many upper bytes neither does.
fn read(
    expected: &Expected,
    stop: impl Fn(usize) -> Vec<String>,
    print: impl Fn(&str) -> [String; 2],
    debugger: impl Fn(&[String]) -> Vec<String>,
) -> usize {
    let session = expected
        .iter()
        .enumerate()
        .flat_map(|(number, leaves)| stop(number).into_iter().chain(leaves.iter().flat_map(|leaf| print(&leaf.0))));
    let mut replies = debugger(&session.collect::<Vec<_>>()).into_iter();
    let mut absent = 0;
    for (number, leaves) in expected.iter().enumerate() {
        replies.nth(stop(number).len() - 1);
        for (path, value, is_upper) in leaves {
            let both: Vec<_> = replies.by_ref().take(2).collect();
            let numbers =
                both.iter().filter_map(|reply| reply.split_whitespace().take(3).find_map(|word| word.parse().ok()));
            let numbers: Vec<f64> = numbers.collect();
            let is_right = numbers.iter().all(|&number| number == f64::from(*value));
            assert!(is_right && (*is_upper || !numbers.is_empty()), "f{number}: {path} is {value}: {both:?}");
            absent += usize::from(numbers.is_empty());
        }
    }
    absent
}

fn in_gdb(name: &str, processor: &str, attribute: &str, convention: Value) {
    let folder = Folder::new(name);
    let target = format!("{processor}-linux-gnu");
    let (expected, _) = build(&folder, &target, attribute, convention);
    verify_dwarf(&folder, "debug.o");
    folder.write("start.s", ".globl _start\n_start: call main\nint3\n");
    folder.run(&format!("clang-22 --target={target} -fuse-ld=lld -static -nostdlib start.s debug.o -o app"));
    let stop = |number| vec![format!("break *f{number}"), if number == 0 { "run" } else { "continue" }.to_owned()];
    // gdb 13 fails an assertion on a member of a value in pieces, unless it has fetched the whole.
    let print = |path: &str| {
        let (whole, member) = path.split_at(path.find('.').unwrap_or(path.len()));
        [format!("print {whole}"), format!("print ${member}")]
    };
    assert_eq!(read(&expected, stop, print, |commands| gdb(&folder, "./app", commands)), 0);
}

fn in_windbg(name: &str, compiler: Compiler, attribute: &str, convention: Value) {
    let folder = Folder::new(name);
    let target = if compiler.is_32_bit() { "i686-w64-mingw32" } else { "x86_64-w64-mingw32" };
    let (expected, _) = build(&folder, target, attribute, convention);
    compiler.link_with_pdb(&folder, "debug.o");
    let machine = if compiler.is_32_bit() { "x86" } else { "amd64" };
    let stop = |number| vec![format!(".effmach {machine}"), format!("bp app!f{number}"), "g".to_owned()];
    let print = |path: &str| [format!("dx {path}"), format!("?? (double){path}")];
    let absent = read(&expected, stop, print, |commands| engine(&folder, Target::Live, "app.exe", commands));
    assert_eq!(absent == 0, compiler.is_32_bit());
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

/// Structures pass as on Windows, in the registers of Intel's `regcall`.
#[test]
fn one_of_the_users_own() {
    let own = |last: &[&str]| {
        let integers = [&["rax", "rcx", "rdx", "rdi", "rsi", "r8", "r9"], last].concat();
        let floats: Vec<_> = (0..16).map(|number| format!("xmm{number}")).collect();
        json!({"like": "windows_x64", "integers": integers, "floats": floats, "shares_positions": false, "stack_start": 0})
    };
    in_windbg("own_convention", Compiler::Clang, "preserve_none", own(&["r10", "r11", "r12", "r14", "r15"]));
    in_gdb("own_convention", "x86_64", "ms_abi", own(&["r12", "r13", "r14", "r15"]));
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
        folder.run("dbgforge emit model.json --into plain.o -o debug.o --format dwarf4");
        let mut ours = folder.json("dump debug.o");
        let mut compared = 0;
        let at_entry = |variable: &Value| {
            let first = Some(&variable["locations"][0]).filter(|first| first["range"][0] == 0);
            first.unwrap_or(variable).get("location").map_or(Vec::new(), |location| homes(location, 0..32))
        };
        for (ours, theirs) in functions(&mut ours).zip(functions(&mut theirs)) {
            for (our, their) in
                ours["variables"].as_array().unwrap().iter().zip(theirs["variables"].as_array().unwrap())
            {
                let known = at_entry(their);
                let mut both = at_entry(our);
                // Of an argument that it loads from the stack, clang may say that it is in its register throughout.
                if their["location"].to_string().contains("register") && our.to_string().contains("\"sp") {
                    continue;
                }
                both.retain(|home| known.iter().any(|known| known.0 == home.0));
                assert!(both.iter().all(|home| known.contains(home)), "{name}: {}: {our} and {their}", ours["name"]);
                compared += usize::from(!both.is_empty());
            }
        }
        assert!(compared > 200, "{name}: {compared} of 480");
    }
}
