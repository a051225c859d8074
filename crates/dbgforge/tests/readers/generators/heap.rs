//! A managed program with compressed references and a cold part, from one description in each debugger.

use serde_json::{Value, json};

use super::{emit, verify_dwarf};
use crate::support::build::Compiler;
use crate::support::debuggers::{expect, gdb, lldb};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, assert_has, assert_lacks};

/// That of `managed.s`. `statics` gives the location at an offset from the base.
fn model(base: Value, statics: impl Fn(u32) -> Value) -> Value {
    let reference = |to| json!({"kind": "compressed", "to": to, "size": 4, "base": base, "shift": 3, "tag_bits": 1});
    let field = |name, ty, offset| json!({"name": name, "type": ty, "offset": offset});
    let class = |size, fields: &[Value]| json!({"kind": "class", "size": size, "bases": [{"type": "Object", "offset": 0}], "fields": fields});
    let mut types = json!({
        "Object": {"kind": "class", "size": 4, "fields": [field("hub", "u32", 0)]},
        "A": class(16, &[field("b", "B&", 4), field("next", "A&", 8), field("count", "i32", 12)]),
        "B": class(12, &[field("c", "int[]&", 4), field("none", "int[]&", 8)]),
        "Array": class(8, &[field("length", "i32", 4)]),
        "int[]": {"kind": "class", "size": 8, "bases": [{"type": "Array", "offset": 0}], "fields": [field("data", "elements", 8)]},
        "elements": {"kind": "array", "of": "i32", "lengths": [null]},
        "A&": reference("A"), "B&": reference("B"), "int[]&": reference("int[]"),
    });
    types["int[]"]["length_field"] = "length".into();
    types["A"]["statics"] = json!([{"name": "made", "type": "i32"}, {"name": "first", "type": "A&"}]);
    let functions = json!([
        {"name": "main", "at": "main", "size": 24, "lines": [{"at": 0, "line": 20}],
         "steps": [{"at": 2, "kind": "push", "register": "r14"}]},
        {"name": "stop_here", "at": "stop_here", "size": 2, "lines": [{"at": 0, "line": 30}], "steps": []},
        {"name": "walk", "at": "walk", "ranges": [[0, 25], ["walk.cold", "walk.cold+10"]],
         "lines": [{"at": 0, "line": 10}, {"at": "walk.cold", "line": 14}],
         "steps": [{"at": 1, "kind": "push", "register": "rbx"}, {"at": 5, "kind": "allocate", "size": 16}],
         "variables": [
            {"name": "a", "type": "A&", "location": {"memory": "frame-24"}},
            {"name": "held", "type": "A&", "location": {"register": "rbx"}},
         ]},
    ]);
    let globals = json!([
        {"name": "A::made", "type": "i32", "location": statics(8)},
        {"name": "A::first", "type": "A&", "location": statics(12)},
    ]);
    let unit = json!({"name": "/src/Walk.java", "language": "java", "functions": functions, "globals": globals});
    json!({"dbgforge": 2, "architecture": "x64", "platform": "system_v", "types": types, "units": [unit]})
}

fn in_a_global() -> Value {
    model(json!({"static": "heap_base"}), |at| json!({"indirect": {"pointer": "static:heap_base", "offset": at}}))
}

fn at_a_symbol() -> Value {
    model(json!({"computed_value": ["static:heap"]}), |at| json!({"static": format!("heap+{at}")}))
}

fn in_a_register() -> Value {
    model(json!({"register": "r14"}), |at| json!({"memory": format!("r14+{at}")}))
}

fn assembled(name: &str, triple: &str) -> Folder {
    let folder = Folder::new(name);
    folder.take("managed.s");
    folder.run(&format!("clang-22 --target={triple} -c managed.s -o plain.o"));
    folder
}

#[test]
fn in_gdb() {
    let folder = assembled("heap_gdb", "x86_64-linux-gnu");
    for (model, format) in [(in_a_global(), "dwarf5"), (at_a_symbol(), "dwarf4"), (in_a_register(), "dwarf5")] {
        emit(&folder, &model, &format!("--format {format}"));
        folder.run("gcc -pie -z noexecstack debug.o -o app");
        verify_dwarf(&folder, "app");
        expect(
            |commands| gdb(&folder, "./app", commands),
            &[
                ("run", &[]),
                ("bt", &["#0 ...stop_here", "#1 ...walk ()...Walk.java:14", "#2 ...main ()...Walk.java:20"]),
                ("up", &[]),
                ("print a.b.c[3]", &["= 103 "]),
                ("print held.b.c[3]", &["= 103 "]),
                ("print a.b.c", &["{100, 101, 102, 103, 104}"]),
                ("print a.next", &["0x0 "]),
                ("print *a", &["hub = 10}, b = 0x..., next = 0x0, count = 5"]),
                // A null keeps its tag.
                ("print *a.b", &["hub = 11}...none = @0x1"]),
                ("print A::made", &["= 77 "]),
                ("print A::first.b.c[4]", &["= 104 "]),
            ],
        );
    }
    expect(
        |commands| lldb(&folder, "./app", commands),
        &[
            ("breakpoint set --name stop_here --skip-prologue false", &[]),
            ("run", &[]),
            ("bt", &["stop_here", "walk.cold at Walk.java:14", "main at Walk.java:20"]),
        ],
    );
}

#[test]
fn in_windbg() {
    let folder = assembled("heap_windbg", "x86_64-w64-mingw32");
    let stack: &[&str] = &["app!stop_here", "app!walk...Walk.java @ 14]", "app!main+...Walk.java @ 20]", "CRTStartup"];
    let build = |model: &Value| {
        let report = emit(&folder, model, "--natvis-out a.natvis");
        Compiler::Clang.link_with_pdb(&folder, "debug.o -Wl,-Xlink=-natvis:a.natvis");
        report
    };
    for model in [in_a_global(), at_a_symbol()] {
        build(&model);
        expect(
            |commands| engine(&folder, Target::Live, "app.exe", commands),
            &[
                ("g", &[]),
                ("kn", stack),
                (".frame 1", &[]),
                ("dx a.b.c[3]", &[": 103 "]),
                ("dx held.b.c[3]", &[": 103 "]),
                ("dx a.b.c", &["length=5", "[0] : 100 ", "[4] : 104 "]),
                ("dx a", &["hub : 0xa ", "next : null ", "count : 5 "]),
                ("dx a.b", &["none : null "]),
                ("dx app!A::made", &[": 77 "]),
                ("dx app!A::first.b.c[4]", &[": 104 "]),
            ],
        );
    }
    build(&in_a_global());
    let class = engine(&folder, Target::Live, "app.exe", &["g", "dx *(app!A*)((char*)&app!heap + 16)"]).remove(1);
    assert_has(&class, "count : 5 ");
    assert_lacks(&class, "made");
    assert_has(&emit(&folder, &in_a_global(), "")["warnings"].to_string(), "Pass --natvis-out");
    // Natvis can name no register, so such a reference shows only its bits.
    assert_eq!(build(&in_a_register())["left_out"]["heap-base"], 3);
    expect(
        |commands| engine(&folder, Target::Live, "app.exe", commands),
        &[("g", &[]), ("kn", stack), (".frame 1", &[]), ("dx a", &["a : compressed 0x5 "])],
    );
}
