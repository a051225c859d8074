//! Halide's runtime and a pipeline, as Halide makes them by default.

use super::frames::stack;
use super::{notes, repair};
use crate::support::build::Compiler::Clang;
use crate::support::wine::{Target, dbghelp, engine, run};
use crate::support::{Folder, assert_has, assert_lacks, hex, succeed, tool};

const TARGET: &str = "x86-64-windows-sse41-avx-avx2-fma-f16c";

pub fn generate(folder: &Folder, target: &str) {
    folder.take("pipeline.py pipeline.c");
    succeed(folder.command(&format!("python3 pipeline.py {target}")).env("PYTHONPATH", tool("halide")));
}

#[test]
fn stacks_and_names() {
    let folder = Folder::new("halide");
    generate(&folder, TARGET);
    let link = |objects: &str| {
        let aliases = "-Wl,-Xlink=-alternatename:__chkstk=___chkstk_ms,-u,___chkstk_ms,-Xlink=-map:app.map";
        Clang.link_with_pdb(&folder, &format!("{objects} -g -gcodeview -xc pipeline.c -xnone {aliases}"));
        run(&folder, folder.path("app.exe"), &["with", "threads"])
    };
    let before = link("runtime.obj waves.obj");
    assert_has(&before.1, "status 0, sum ");
    let stops = ["bp app!halide_malloc", "g", "kc", "bc *", "bp app!visit", "g", "g", "kc"];
    assert!(!stack(&engine(&folder, Target::Live, "app.exe", &stops)[7]).contains(&"main"));

    for name in ["runtime", "waves"] {
        let report = repair(&folder, &format!("{name}.obj"), &format!("{name}-repaired.obj"), "");
        assert_eq!(notes(&report, "no-entry"), [""; 0], "{}", report["unwind_notes"]);
        assert!(!notes(&report, "irregular-epilogue").is_empty());
        assert_lacks(&folder.run(&format!("dbgforge check {name}-repaired.obj")), "no-unwind-entry");
    }
    assert_eq!(link("runtime-repaired.obj waves-repaired.obj"), before);
    let replies = engine(&folder, Target::Live, "app.exe", &stops);
    let [in_runtime, in_body] = [2, 7].map(|reply| stack(&replies[reply]).join(" "));
    assert_has(
        &in_runtime,
        "halide_malloc waves_par_for_waves_s0_y...worker_thread_already_locked ...do_par_for waves main",
    );
    assert_has(&in_body, "visit waves_par_for_waves_s0_y...worker_thread_already_locked ...do_par_for waves main");
    assert!(!in_runtime.contains("0x") && !in_body.contains("0x"));

    let map = String::from_utf8(folder.read("app.map")).unwrap();
    let of_halide = map.lines().filter(|line| line.starts_with(" 0001:") && line.ends_with("-repaired.obj"));
    let functions: Vec<_> = of_halide
        .map(|line| line.split_whitespace().collect::<Vec<_>>())
        .filter(|words| !words[1].starts_with('.'))
        .collect();
    let rvas: Vec<_> = functions.iter().map(|words| hex(words[2]).unwrap() - 0x1_4000_0000).collect();
    assert!(rvas.len() > 260, "{}", rvas.len());
    for (words, reply) in functions.iter().zip(dbghelp(&folder, "app.exe", &rvas)) {
        const FUNCTION: &str = "5";
        let [tag, offset, size, name] = reply.trim().splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!("{words:?}: {reply}")
        };
        assert!((tag, offset) == (FUNCTION, "0") && size != "0" && !name.starts_with('?'), "{words:?}: {reply}");
        let leaf = words[1].trim_start_matches(['?', '$']).split('@').next().unwrap();
        let is_itanium = words[1].starts_with("_Z")
            && words[1].contains(name.split('<').next().unwrap().rsplit([':', '~']).next().unwrap());
        assert!(
            words[1].starts_with("??") || name.contains(leaf) || is_itanium || name.contains("operator"),
            "{words:?}: {reply}"
        );
    }
}

#[test]
fn agrees_with_its_own_tables() {
    let folder = Folder::new("halide_truth");
    generate(&folder, &format!("{TARGET}-enable_backtraces"));
    folder.run("llvm-ar-22 r original.a runtime.obj waves.obj");
    super::truth::measure(&folder, "original.a", "", 0.99);
}
