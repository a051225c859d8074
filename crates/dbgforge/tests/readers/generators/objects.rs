//! What `emit` does to objects of each kind, and what it refuses.

use serde_json::{Value, json};

use super::{emit, verify_dwarf};
use crate::support::build::Compiler;
use crate::support::debuggers::{expect, gdb, lldb};
use crate::support::{Folder, assert_has, assert_lacks};

fn model(functions: Value) -> Value {
    json!({"dbgforge": 1, "architecture": "x64", "platform": "windows", "units": [{"name": "/src/a.toy", "functions": functions}]})
}

fn assemble(folder: &Folder, triple: &str, source: &str) {
    folder.write("a.s", source);
    folder.run(&format!("llvm-mc-22 --triple={triple} --filetype=obj a.s -o plain.o"));
}

/// clang's description comes back whole, and the code, data and relocations stay.
#[test]
fn every_target() {
    let folder = Folder::new("every_target");
    folder.take("freestanding.c freestanding.cpp");
    let systems = ["linux-gnu", "apple-macos11", "w64-mingw32"];
    for target in ["i686", "x86_64", "aarch64"]
        .iter()
        .flat_map(|processor| systems.map(|system| format!("{processor}-{system}")))
        .filter(|target| !target.starts_with("i686-apple"))
    {
        for source in ["freestanding.c -O2", "freestanding.cpp"] {
            folder.run(&format!("clang-22 --target={target} -w -c {source} -o plain.o"));
            folder.run(&format!("clang-22 --target={target} -w -c {source} -g -o original.o"));
            let model = folder.json("dump original.o");
            let code = |object| folder.run(&format!("llvm-objdump-22 -dr {object}")).replace(object, "");
            for format in ["dwarf4", "dwarf5"] {
                emit(&folder, &model, &format!("--format {format}"));
                assert_eq!(code("debug.o"), code("plain.o"));
                folder.run("dbgforge check debug.o");
                folder.run("dbgforge diff original.o debug.o");
                // The verifier takes a COFF object's sections to share their addresses.
                if !target.ends_with("mingw32") || !source.contains(".cpp") {
                    verify_dwarf(&folder, "debug.o");
                }
            }
        }
    }
}

/// Each function is a COMDAT, so with its debug sections the object becomes a big one.
#[test]
fn comdats_are_kept_and_dropped_with_their_code() {
    const COUNT: usize = 20_000;
    let folder = Folder::new("comdats");
    let function = |n| format!(".section .text,\"xr\",discard,f{n}\n.globl f{n}\nf{n}: push %rbx; pop %rbx; ret\n");
    assemble(&folder, "x86_64-windows-msvc", &(0..COUNT).map(function).collect::<String>());
    let describe = |n| {
        json!({"name": format!("f{n}"), "at": format!("f{n}"), "size": 3, "lines": [{"at": 0, "line": n + 1}],
            "steps": [{"kind": "push", "at": 1, "register": "rbx"}]})
    };
    emit(&folder, &model((0..COUNT).map(describe).collect()), "");
    assert_has(&folder.run("llvm-readobj-22 -h debug.o"), "SectionCount: 800");
    folder.write("twin.o", folder.read("debug.o"));
    folder
        .run("lld-link-22 /dll /noentry /debug /opt:ref,noicf /WX /export:f7 /export:f19999 debug.o twin.o /out:a.dll");
    assert_eq!(folder.run("llvm-readobj-22 --unwind a.dll").matches("PUSH_NONVOL reg=RBX").count(), 2);
    let symbols = folder.run("llvm-pdbutil-22 dump --symbols -l a.pdb");
    assert_eq!(symbols.matches("S_GPROC32").count(), 2);
    assert_has(&symbols, " 20000 000000");
}

#[test]
fn what_does_not_fit_the_object_is_refused() {
    let folder = Folder::new("misfits");
    assemble(&folder, "x86_64-linux-gnu", ".globl f\nf: nop\nsecond: ret\n.data\nword: .long 0\n");
    let refusal = |model: Value, options: &str| {
        folder.write("model.json", model.to_string());
        let complaint = folder.fail(&format!("dbgforge emit model.json --into plain.o -o out.o {options}"), 2);
        assert!(!folder.path("out.o").exists());
        complaint
    };
    let function = |at: &str, size: u32| json!({"name": "first", "at": at, "size": size});
    assert_has(&refusal(model(json!([function("g", 2)])), ""), "plain.o lacks the symbol g, which model.json names");
    assert_has(&refusal(model(json!([function("f", 3)])), ""), "function first ... reaches past its end");
    assert_has(&refusal(model(json!([function("f", 2)])), "--format codeview"), "CodeView only for COFF");
    assert_has(
        &refusal(model(json!([function("f", 2), function("second", 1)])), ""),
        "it starts inside the code of function first",
    );
    assert_has(&refusal(model(json!([function("15", 2)])), ""), "an offset has no quotes");
    for (field, value, message) in [
        ("prologue_end", json!(3), "its prologue ends outside it"),
        ("convention", json!({"like": "system_v", "integer": []}), "unknown field `integer`"),
        ("convention", json!({"like": "system_v", "integers": ["rax", "rax"]}), "rax twice"),
    ] {
        let mut function = function("f", 2);
        function[field] = value;
        assert_has(&refusal(model(json!([function])), ""), message);
    }
    for (location, message) in [
        (json!({"static": "word+1"}), "global g reaches past its section's end"),
        (json!({"thread_local": "word"}), "global g is thread-local, and its symbol is not"),
        (json!({"constant": 1u64 << 32}), "global g: it has 4 bytes, which its constant 4294967296 does not fit"),
    ] {
        let mut model = model(json!([]));
        model["units"][0]["globals"] = json!([{"name": "g", "type": "i32", "location": location}]);
        assert_has(&refusal(model, ""), message);
    }
    let mut other = model(json!([]));
    other["architecture"] = "arm64".into();
    assert_has(&refusal(other, ""), "plain.o is for x64, and model.json for ARM64");

    let report = emit(&folder, &model(json!([function("f", 2), function("dropped", 0)])), "");
    assert_eq!((&report["functions"], &report["left_out"]), (&json!(1), &json!({"dropped-function": 1})));
    assert_lacks(&folder.run("llvm-nm-22 debug.o"), "dropped");
    assert_has(&folder.fail("dbgforge emit model.json --into debug.o -o out.o", 2), "already has debug information");
}

#[test]
fn unusual_values_are_right_or_absent() {
    let folder = Folder::new("unusual_values");
    assemble(&folder, "x86_64-linux-gnu", ".globl main\nmain: nop; ret\n.data\nsix: .long 1, 2, 3, 4, 5, 6\n");
    let piece = |offset: u32, value: i32| json!({"offset": offset, "size": 4, "location": {"constant": value}});
    let pair = json!({"name": "pair", "type": "two", "location": {"pieces": [piece(0, -7), piece(4, 9)]}});
    let mut model =
        model(json!([{"name": "main", "at": "main", "size": 2, "lines": [{"at": 0, "line": 1}], "variables": [pair]}]));
    model["types"] = json!({
        "two": {"kind": "array", "of": "i32", "lengths": [2]},
        "columns": {"kind": "array", "of": "i32", "lengths": [2, 3], "column_major": true},
        "lanes": {"kind": "array", "of": "i32", "lengths": [4], "vector": true},
    });
    let global = |ty| json!({"name": format!("the_{ty}"), "type": ty, "location": {"static": "six"}});
    model["units"][0]["globals"] = ["columns", "lanes", "unknown"].map(global).into();
    assert_eq!(emit(&folder, &model, "")["left_out"], json!({"unsupported-type": 1}));
    assert_has(&folder.run("dbgforge dump --json debug.o"), "\"vector\": true");
    folder.run("gcc debug.o -o app");
    expect(
        |commands| gdb(&folder, "./app", commands),
        &[
            ("p the_columns", &["{{1, 2}, {3, 4}, {5, 6}}"]),
            ("p the_lanes + the_lanes", &["{2, 4, 6, 8}"]),
            ("p the_unknown", &["<incomplete type>"]),
        ],
    );
    expect(
        |commands| lldb(&folder, "./app", commands),
        &[("b main", &[]), ("run", &[]), ("frame variable pair", &["[0] = -7, [1] = 9"])],
    );
}

#[test]
fn dwarf_in_coff_is_sound() {
    let folder = Folder::new("dwarf_in_coff");
    folder.take("classes.cpp");
    folder.run(&format!("{} -w -c classes.cpp -o plain.o", Compiler::Gcc.driver(true)));
    folder.run(&format!("{} -w -c classes.cpp -g -o original.o", Compiler::Gcc.driver(true)));
    emit(&folder, &folder.json("dump original.o"), "--format dwarf");
    folder
        .run("lld-link-22 -lldmingw /debug:dwarf /entry:main /subsystem:console /force:unresolved debug.o /out:a.exe");
    verify_dwarf(&folder, "a.exe");
    let replies = gdb(&folder, "a.exe", &["info line shapes::Square::area", "ptype shapes::Named"]);
    assert_has(&replies[0], "Line 32 of \"classes.cpp\"");
    assert_has(&replies[1], "const char *name;");
}

#[test]
fn frame_rules_without_call_frame_information() {
    let folder = Folder::new("frame_rules");
    let code = ".intel_syntax noprefix\n.globl main\nmain: sub rsp, 40\nmov dword ptr [rsp+32], 77\nint3\nnop\nadd rsp, 40\nret";
    assemble(&folder, "x86_64-linux-gnu", code);
    let rules = json!([{"range": [0, 4], "base": "rsp+8"}, {"range": [4, 18], "base": "rsp+48"}]);
    let steps = json!([{"kind": "allocate", "at": 4, "size": 40}]);
    for (key, frame, options, shown) in [
        ("frame", &rules, "--format dwarf4", "= 77"),
        ("frame", &rules, "--format dwarf5", "= 77"),
        ("steps", &steps, "--no-unwind-tables", "= 77"),
        ("frame", &json!([]), "", "= <optimized out>"),
    ] {
        let variables = json!([{"name": "x", "type": "i32", "location": {"memory": "frame-16"}}]);
        let lines = json!([{"at": 0, "line": 1}]);
        let function =
            json!({"name": "main", "at": "main", "size": 19, "lines": lines, "variables": variables, key: frame});
        emit(&folder, &model(json!([function])), options);
        verify_dwarf(&folder, "debug.o");
        folder.run("gcc -z noexecstack debug.o -o app");
        expect(|commands| gdb(&folder, "./app", commands), &[("run", &["SIGTRAP"]), ("print x", &[shown])]);
        if shown == "= 77" {
            let stop = "breakpoint set --name main --skip-prologue false --address-slide 12";
            expect(
                |commands| lldb(&folder, "./app", commands),
                &[(stop, &[]), ("run", &["stopped"]), ("v x", &[shown])],
            );
        }
    }
}
