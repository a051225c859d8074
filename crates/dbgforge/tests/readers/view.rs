//! `dbgforge view` in the terminal, for processors.

use crate::gpu::viewed;
use crate::support::{Folder, assert_has, assert_lacks};

const SOURCE: &str = "\
static inline __attribute__((always_inline)) int square(int n) { return n * n; } /* \x1b[2J */
int start(int given, int other)
{
    int result = square(given) | 17;
    return result ^ other;
}
";

fn build(folder: &Folder, target: &str, flags: &str) {
    folder.write("a.c", SOURCE);
    let entry = if target == "i686" { "_start" } else { "start" };
    folder.run(&format!(
        "clang-22 --target={target}-w64-mingw32 -O1 {flags} -nostdlib -fuse-ld=lld -Wl,-e,{entry} a.c -o app.exe"
    ));
}

#[test]
fn from_dwarf_and_from_a_pdb() {
    let folder = Folder::new("view_text");
    for (target, multiplication) in [("x86_64", "imul"), ("i686", "imul"), ("aarch64", "mul")] {
        for flags in ["-gdwarf-5", "-g -gcodeview -Wl,--pdb=app.pdb"] {
            build(&folder, target, flags);
            let text = folder.run("dbgforge view app.exe --function start");
            assert_eq!(
                viewed(&text).into_iter().find(|it| it.2.starts_with(multiplication)).unwrap().3,
                "a.c:1",
                "{text}"
            );
            assert_has(&text, "in square, inlined at a.c:4");
            assert_has(&text, "a.c:5 return result ^ other;");
            assert!(!text.contains('\x1b'));
        }
    }
    assert_has(&folder.fail("dbgforge view app.exe --function none", 2), "has no function none");
}

#[test]
fn source_that_has_moved_or_changed() {
    let folder = Folder::new("view_source");
    build(&folder, "x86_64", "-gdwarf-5");
    let plain = folder.run("dbgforge view app.exe");
    std::fs::remove_file(folder.path("a.c")).unwrap();
    assert_lacks(&folder.run("dbgforge view app.exe"), "return result");
    let moved = format!("dbgforge view app.exe --path-map {}=moved", folder.0.display());
    folder.write("moved/a.c", format!("\u{feff}{}", SOURCE.replace('\n', "\r\n")));
    assert_eq!(folder.run(&moved), plain);
    folder.write("moved/a.c", SOURCE.replace("17", "18"));
    assert_has(&folder.run(&moved), "a.c:4 (the file has changed)");
}

#[test]
fn a_long_line_is_cut() {
    let folder = Folder::new("view_long_line");
    folder.write(
        "a.c",
        String::from_iter((0..300).map(|number| format!("int f{number}(int n) {{ return n * {number}; }} "))),
    );
    folder.run("clang-22 -g -O1 -c a.c");
    let text = folder.run("dbgforge view a.o");
    assert_has(&text, "a.c:1 int f0(int n) {...…");
    assert!(text.lines().all(|line| line.len() < 200));
}

#[test]
fn branches_and_calls_name_their_targets() {
    let folder = Folder::new("view_targets");
    let source = "__attribute__((noinline)) void step(volatile int *n) { ++*n; }
        int start(int limit) { int n = 0; while (n < limit) step(&n); return n; }";
    folder.write("a.c", source);
    for (target, call) in [("x86_64", "call "), ("aarch64", "bl ")] {
        folder.run(&format!(
            "clang-22 --target={target}-w64-mingw32 -O1 -g -nostdlib -fuse-ld=lld -Wl,-e,start a.c -o app.exe"
        ));
        let listing = folder.run("llvm-objdump-22 -d app.exe");
        let view = viewed(&folder.run("dbgforge view app.exe"));
        assert_has(&view.iter().find(|it| it.2.starts_with(call)).unwrap().2, &format!("{:#x} <step>", view[0].1));
        let branches = Vec::from_iter(listing.lines().filter(|line| line.contains("<start+")));
        assert!(branches.len() >= 2);
        for branch in branches {
            let ours = view.iter().find(|it| branch.starts_with(&format!("{:x}:", it.1))).unwrap();
            assert_has(branch, &format!("{} <start+", ours.2.rsplit(' ').next().unwrap()));
        }
        // The call waits for its relocation.
        folder.run(&format!("clang-22 --target={target}-w64-mingw32 -O1 -g -c a.c"));
        assert_lacks(&folder.run("dbgforge view a.o"), "<st");
    }
}
