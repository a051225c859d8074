//! `dbgforge view` for processors, and its page in Chromium.

use crate::gpu::viewed;
use crate::support::build::Compiler::Gcc;
use crate::support::{Folder, assert_has, assert_lacks, succeed};

const SOURCE: &str = "\
static inline __attribute__((always_inline)) int square(int n) { return n * n; } /* </script><img src=x id=planted><!-- \x1b[2J */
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

/// Opens a page with `script` behind it, and returns the text that this gives to `say`.
fn browse(folder: &Folder, script: &str) -> String {
    let page = String::from_utf8(folder.read("a.html")).unwrap();
    let helpers = "const all = (selector) => [...document.querySelectorAll(selector)], said = [];
        const say = (label, selector) => said.push(label + ': ' + all(selector).map((it) => it.textContent).join(' | '));
        const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));";
    folder.write(
        "driven.html",
        format!("{page}<script>{helpers}{script}; document.body.textContent = said.join('\\n')</script>"),
    );
    let mut chromium = folder.command(
        "timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking",
    );
    chromium.args("--disable-component-update --disable-sync --user-data-dir=profile --dump-dom".split(' '));
    // It does not start as root otherwise.
    chromium.args((folder.run("id -u").trim() == "0").then_some("--no-sandbox"));
    succeed(chromium.arg(format!("file://{}", folder.path("driven.html").display())))
        .rsplit("<body>")
        .next()
        .unwrap()
        .to_owned()
}

#[test]
fn selection_in_both_directions() {
    let folder = Folder::new("view_page");
    build(&folder, "x86_64", "-gdwarf-5");
    folder.run("dbgforge view app.exe --html a.html");
    let said = browse(
        &folder,
        "
        all('#source .row').find((row) => row.textContent.includes('n * n')).click();
        say('code', '#code .chosen .text'); say('stack', '#stack > div'); say('variables', '#variables b');
        say('markup', '#source .chosen .text'); said.push('planted: ' + all('#planted').length);
        all('#code .row').find((row) => row.textContent.includes('xor')).click();
        say('source', '#source .chosen .number');
        press('ArrowLeft'); press('ArrowUp'); say('by keys', '#source .chosen .number');
        press('t'); said.push('theme: ' + getComputedStyle(document.body).backgroundColor)",
    );
    for expected in [
        "code: imul",
        "stack: squarea.c:1 | starta.c:4",
        "variables: n |",
        "markup: ...&lt;/script&gt;&lt;img",
        "planted: 0",
        "source: 5",
        "by keys: 4",
        "theme: rgb(21, 24, 30)",
    ] {
        assert_has(&said, expected);
    }
}

#[test]
fn a_large_library() {
    let folder = Folder::new("view_large");
    folder.run(&format!("dbgforge view {} --html a.html", Gcc.runtime("libstdc++-6.dll").display()));
    let said = browse(&folder, "
        said.push('opened in ' + Math.round(performance.now()) + ' ms, with ' + all('.row').length + ' rows');
        press('/'); byId('search').value = 'cxa_throw'; byId('search').oninput(); press('Enter'); say('found', '#name')");
    println!("{said}");
    assert_has(&said, "found: ...__cxa_throw");
}
