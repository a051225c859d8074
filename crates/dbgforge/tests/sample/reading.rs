//! `dump`, `lookup`, `check` and `diff` on the sample program and the sample model.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use dbgforge::{DebugInfo, Format, LookupOptions};
use serde_json::{Value, json};

use crate::{Folder, sample};

/// A file of each version of the format must open for ever.
pub const VERSION_1: &str = include_str!("../models/version-1.json");
const EXAMPLE: &str = include_str!("../../../../examples/model.json");

fn command(folder: &Folder, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dbgforge"));
    command.args(words.split(' ')).current_dir(folder.path(""));
    command
}

/// Standard output, then standard error.
fn run(folder: &Folder, words: &str, status: i32) -> String {
    let output = command(folder, words).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{words}: {text}");
    text
}

fn with_model(model: &str) -> Folder {
    let folder = Folder::with(&sample());
    folder.write("a.json", model.as_bytes());
    folder
}

fn edited(edit: impl FnOnce(&mut Value)) -> String {
    let mut model = serde_json::from_str(EXAMPLE).unwrap();
    edit(&mut model);
    format!("{model:#}")
}

#[test]
fn a_model_of_each_version_opens_whole() {
    const OF_A_GPU: &str = include_str!("../models/version-1-gpu.json");
    for (model, tree) in [
        (VERSION_1, include_str!("../models/version-1.txt")),
        (include_str!("../models/version-1-compiler.json"), include_str!("../models/version-1-compiler.txt")),
        (OF_A_GPU, include_str!("../models/version-1-gpu.txt")),
        (crate::vocabulary::VERSION_2, include_str!("../models/version-2.txt")),
    ] {
        assert_eq!(run(&with_model(model), "dump a.json --lines", 0), tree);
    }
    let info = DebugInfo::open(with_model(OF_A_GPU).path("a.json"), &Default::default()).unwrap();
    assert_eq!(info.embedded_sources(), [("/src/k.cl".into(), "kernel void k() {\n}\n".into())]);
}

#[test]
fn the_library_looks_up_a_model() {
    let folder = with_model(EXAMPLE);
    let info = DebugInfo::open(folder.path("a.json"), &Default::default()).unwrap();
    let mut options = LookupOptions::default();
    options.variables = true;
    let outcome = info.lookup(&[info.address_of("shapes_scale+9").unwrap(), 48], &options);
    let stacks: Vec<_> = outcome.stacks().collect();
    let frames: Vec<_> = stacks[0].iter().map(|frame| (frame.function(), frame.line(), frame.column())).collect();
    assert_eq!(frames, [("square", Some(3), Some(5)), ("shapes::scale", Some(11), None)]);
    let variables: Vec<_> =
        stacks[0][1].variables().iter().map(|it| (it.name(), it.type_name(), it.location())).collect();
    assert_eq!(variables, [("point", "Point*", Some("[rsp+0x20]")), ("factor", "f64", Some("constant 2.5"))]);
    assert_eq!((info.format(), stacks[1].len()), (Format::Json, 0));
}

#[test]
fn a_model_as_windows_saves_it_reads_the_same() {
    let clean = run(&with_model(EXAMPLE), "dump a.json --lines", 0);
    assert_eq!(
        run(&with_model(&format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"))), "dump a.json --lines", 0),
        clean
    );
    let folder = with_model("");
    folder.write("a.json", &format!("\u{feff}{EXAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert!(run(&folder, "dump a.json", 2).contains("a.json is text in UTF-16"));
}

#[test]
fn a_bad_model_is_refused_with_its_place() {
    let within = "unit /src/shapes.toy: function shapes::scale";
    for (old, new, message) in [
        ("\"dbgforge\": 1", "\"dbgforge\": 3", "is a model of version 3".to_owned()),
        ("\"size\": 48", "\"sise\": 48", "line 17, column 59: unknown field `sise`".into()),
        ("\"to\": \"Point\"", "\"to\": \"Pont\"", "type Point*: there is no type with the key \"Pont\"".into()),
        ("rcx", "ecx", format!("{within}: variable point: x64 has no register \"ecx\"")),
        ("[8, 48]", "[7, 48]", format!("{within}: variable point: two of its locations overlap")),
        ("\"at\": 32", "\"at\": 48", format!("{within}: the row of line 12 lies outside the function")),
        ("\"line\": 11", "\"line\": 11, \"file\": 1", format!("{within}: scope 0: there is no file 1")),
        ("\"inlined\"", "\"parent\": 0, \"inlined\"", "its parent does not come before it".into()),
    ] {
        let text = run(&with_model(&EXAMPLE.replace(old, new)), "dump a.json", 2);
        assert!(text.starts_with("error: a.json ") && text.contains(&message), "{text}");
    }
}

#[test]
fn names_stay_text() {
    let name = "a\u{1b}[2J\u{9b}\nb";
    let folder = with_model(&edited(|model| model["units"][0]["functions"][0]["name"] = name.into()));
    folder.write("b.json", EXAMPLE.as_bytes());
    for (words, status) in [("dump a.json", 0), ("lookup a.json 0", 0), ("diff a.json b.json", 1)] {
        assert!(run(&folder, words, status).contains("a\\u{1b}[2J\\u009b\\nb"), "{words}");
    }
    for (words, status) in [("dump a.json --json", 0), ("lookup a.json 0 --json", 0), ("diff a.json b.json --json", 1)]
    {
        let text = run(&folder, words, status);
        assert!(
            !text.contains('\u{9b}')
                && serde_json::from_str::<Value>(&text).unwrap().to_string().contains(&json!(name).to_string())
        );
    }
}

#[test]
fn diff_names_the_first_stage_that_lost_each_thing() {
    let folder = with_model(EXAMPLE);
    let second = |model: &mut Value| {
        model["types"]["Point"]["fields"][1]["offset"] = 1.into();
        model["units"][0]["functions"][0]["variables"][0]["locations"] = json!([]);
    };
    folder.write("b.json", edited(second).as_bytes());
    let third = edited(|model| {
        second(model);
        model["units"][0]["functions"][0]["scopes"] = json!([]);
        model["units"][0]["functions"][0]["lines"][2]["line"] = 0.into();
        model["units"][0]["globals"] = json!([]);
    });
    folder.write("c.json", third.as_bytes());
    let expected = "\
b.json, against a.json, by name:
  lost location of point in shapes::scale
  changed member x in Point: f64 at +8 became f64 at +1
  in all: location 1, type 1
c.json, against b.json, by name:
  lost line /src/shapes.toy:11 in shapes::scale
  lost line /src/shapes.toy:12 in shapes::scale
  lost inline-site square in shapes::scale: called at /src/shapes.toy:11
  lost variable origin
  lost variable side in square
  in all: line 2, inline-site 1, variable 2
";
    assert_eq!(run(&folder, "diff a.json b.json c.json", 1), expected);
    assert!(run(&folder, "diff a.json b.json --allow location", 1).contains("location 1 (allowed), type 1"));
    run(&folder, "diff a.json b.json --allow location,type", 0);
    assert_eq!(run(&folder, "diff a.json a.json", 0), "");
}

#[test]
fn diff_by_address_finds_what_moved() {
    let folder = Folder::with(&sample());
    let model = run(&folder, "dump app.exe --json", 0);
    let moved = model.replace("\"r15\"", "\"r12\"").replace("{\"at\": 19, \"line\": 24", "{\"at\": 19, \"line\": 99");
    folder.write("b.json", moved.replace("\"name\": \"start\"", "\"name\": \"begin\"").as_bytes());
    let expected = "\
b.json, against app.exe, by address:
  changed function start: its name became begin
  changed line examples/hello.c:24 in greet: it became examples/hello.c:99 over 0x140001013..0x140001019
  changed location of text in print: r15 became r12 over 0x14000105c..0x14000107b
  in all: function 1, line 1, location 1
";
    assert_eq!(run(&folder, "diff app.exe b.json", 1), expected);
}

#[test]
fn an_image_leads_to_its_pdb() {
    let folder = Folder::with(&sample());
    let elsewhere = Folder::with(&[]);
    let recorded = elsewhere.path("Größe.pdb");
    let line = "print at examples/hello.c:20 (inlined)\n  greet at examples/hello.c:27\n";
    run(&folder, &format!("pdb app.exe --verify --strip -o {0} --pdb-name {0}", recorded.display()), 0);
    assert!(run(&folder, "lookup app.exe 0x140001030", 0).ends_with(line));
    std::fs::rename(&recorded, folder.path("GRÖßE.PDB")).unwrap();
    assert!(run(&folder, "lookup app.exe --relative 1030", 0).ends_with(line));
    assert!(run(&folder, "lookup GRÖßE.PDB greet+0x30", 0).ends_with(line));

    let mut other = sample();
    other[0x500] ^= 1;
    folder.write("other.exe", &other);
    run(&folder, "pdb other.exe --strip -o GRÖßE.PDB", 0);
    assert!(run(&folder, "dump app.exe", 2).to_lowercase().contains("größe.pdb is from another build than app.exe"));
    assert!(run(&folder, "check app.exe", 1).contains("error[image-identity]"));
}

#[test]
fn dump_filters_by_name() {
    let folder = Folder::with(&sample());
    let heads = |words: &str| {
        let text = run(&folder, words, 0);
        let is_head =
            |line: &&str| ["  function", "  global", "struct", "note"].iter().any(|head| line.starts_with(head));
        text.lines()
            .filter(is_head)
            .map(|line| line.trim().split([':', ',']).next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(heads("dump app.exe --function gr*"), ["function greet"]);
    assert_eq!(heads("dump app.exe --global *st --type greeting"), ["global last", "global first", "struct greeting"]);
    assert_eq!(heads("dump app.exe --function nothing"), ["note"]);
    run(&folder, "dump app.exe --function greet --json -o greet.json", 0);
    assert_eq!(heads("dump greet.json"), ["function greet", "struct greeting"]);
    assert!(run(&folder, "dump app.exe -o app.exe", 2).contains("is an input"));
}

#[test]
fn lookup_answers_each_line_before_the_next_is_sent() {
    let folder = Folder::with(&sample());
    let mut child = command(&folder, "lookup app.exe --json")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (query, function) in
        [("\u{feff}0x140001000\r", json!("greet")), ("what", json!(null)), ("00000001`400010a8", json!("start"))]
    {
        writeln!(input, "{query}").unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&answers.next().unwrap().unwrap()).unwrap()["frames"][0]["function"],
            function
        );
    }
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn check_ends_with_coverage() {
    let text = run(
        &with_model(&EXAMPLE.replace("\"line\": 12", "\"line\": 0").replace("[8, 48]", "[18, 48]")),
        "check a.json",
        0,
    );
    assert!(
        text.ends_with("code with lines: 66.6% of 48 bytes\n  variables' scopes with a location: 91.6% of 120 bytes\n"),
        "{text}"
    );
}

#[test]
fn help_has_examples_and_completions_have_every_command() {
    let folder = Folder::with(&[]);
    let script = run(&folder, "completions bash", 0);
    for name in ["pdb", "dump", "lookup", "check", "diff", "completions"] {
        assert!(run(&folder, &format!("{name} --help"), 0).contains(&format!("Examples:\n  dbgforge {name} ")));
        assert!(script.contains(&format!("dbgforge,{name})")), "{name}");
    }
}

/// Past the first few of a name, statics are found by their locations.
#[test]
fn many_statics_of_one_name() {
    let folder = Folder::with(b"");
    for (name, odd_type, odd_value) in [("a.json", "i32", 150), ("b.json", "i64", 150), ("c.json", "i32", 999)] {
        let unit = |number: usize| {
            let (ty, value) = if number == 150 { (odd_type, odd_value) } else { ("i32", number) };
            let count =
                json!({"name": "count", "type": ty, "location": {"memory": format!("static:data+{}", 8 * number)}});
            let limit = json!({"name": "limit", "type": "i32", "location": {"constant": value}});
            json!({"name": format!("/src/{number}.c"), "globals": [count, limit]})
        };
        let program = json!({"sections": [{"name": ".data", "start": 4096, "size": 4096}], "symbols": {"data": 4096}});
        let units = Vec::from_iter((0..200).map(unit));
        let model =
            json!({"dbgforge": 1, "architecture": "x64", "platform": "windows", "program": program, "units": units});
        folder.write(name, model.to_string().as_bytes());
    }
    run(&folder, "diff a.json a.json", 0);
    assert!(run(&folder, "diff a.json b.json", 1).contains("in all: variable 1\n"));
    assert!(run(&folder, "diff a.json c.json", 1).contains("in all: location 1\n"));
}

#[test]
fn lookup_takes_what_debuggers_and_sanitizers_print() {
    let folder = Folder::with(&sample());
    run(&folder, "pdb app.exe --strip --image-out out.exe", 0);
    let greet = DebugInfo::open(folder.path("app.exe"), &Default::default()).unwrap().address_of("greet").unwrap();
    let offset = 0x1_4000_1030 - greet;
    for name in ["app", "out"] {
        let stack_at = |query: &str| {
            let reply = run(&folder, &format!("lookup {name}.exe {query}"), 0);
            reply.split_once('\n').unwrap().1.to_owned()
        };
        let expected = stack_at("0x140001030");
        assert!(expected.contains("print at") && expected.contains("greet at"), "{expected}");
        for query in [
            format!("{name}!greet+{offset:#x}"),
            format!("{name}+0x1030"),
            format!("({}.EXE+0x1030)", name.to_uppercase()),
            format!("<greet+{offset}>"),
            format!("<greet()+{offset}>"),
            format!("{name}.exe(greet+{offset:#x})"),
            format!("/opt/{name}.exe(+0x1030)"),
            "00000001`40001030".to_owned(),
            "7ff6a0001030 --base 7ff6a0000000".to_owned(),
        ] {
            assert_eq!(stack_at(&query), expected, "{query}");
        }
        let outside = stack_at("0x1030");
        assert!(["outside the image", "--relative", "--base"].iter().all(|words| outside.contains(words)), "{outside}");
        run(&folder, &format!("lookup {name}.exe other+0x1030"), 2);
    }
}
