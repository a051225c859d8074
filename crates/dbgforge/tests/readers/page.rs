//! The page of `view --html`, used in Chromium with the mouse and the keyboard.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::gpu::{khronos, nvdisasm, nvidia, viewed};
use crate::support::build::Compiler::Gcc;
use crate::support::chromium::Chromium;
use crate::support::{Folder, assert_has, assert_lacks};

/// All that a page holds, inflated.
pub fn data(page: &[u8]) -> String {
    let mut text = String::new();
    for line in str::from_utf8(page).unwrap().lines() {
        if let Some(chunk) = line.strip_prefix("<script type=\"text/plain\">") {
            let bytes = BASE64_STANDARD.decode(chunk.trim_end_matches("</script>")).unwrap();
            flate2::read::ZlibDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap();
        }
    }
    text
}

struct User {
    browser: Chromium,
    folder: Folder,
}

impl User {
    fn opening(folder: Folder) -> Self {
        let mut user = Self { browser: Chromium::start(), folder };
        user.open("");
        user
    }

    fn of_cpp(name: &str) -> Self {
        let folder = Folder::new(name);
        folder.take("inventory.cpp");
        Gcc.build(&folder, "-O2 inventory.cpp");
        folder.run("dbgforge view app.exe --html a.html");
        Self::opening(folder)
    }

    fn open(&mut self, hash: &str) {
        self.browser.open(&self.folder.path("a.html"), hash);
    }

    fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.browser.evaluate(&format!("all({selector:?}).map((it) => it.textContent)")))
            .unwrap()
    }

    fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join(" | ")
    }

    /// Waits until the first such element has that text in it.
    #[track_caller]
    fn sees(&mut self, selector: &str, text: &str) {
        self.browser.wait_for(&format!("all({selector:?})[0]?.textContent.includes({text:?})"));
    }

    fn address(&mut self) -> String {
        format!("0x{}", self.text("#code .current .number").trim_start_matches('0'))
    }

    /// With the mouse, near the left edge of the first such element that has the text.
    fn click(&mut self, selector: &str, text: &str) {
        let found = format!("const it = all({selector:?}).find((it) => it.textContent.includes({text:?}));");
        self.browser
            .evaluate(&format!("{found} it.scrollIntoView({{block: 'center'}}); new Promise(requestAnimationFrame)"));
        let point = self
            .browser
            .evaluate(&format!("{found} const box = it.getBoundingClientRect(); [box.x + 8, box.y + box.height / 2]"));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
            self.browser.call("Input.dispatchMouseEvent", event);
        }
    }

    fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (modifiers, key) = key.strip_prefix("Shift+").map_or((0, key), |key| (8, key));
            let code = [("Tab", 9), ("Enter", 13)].iter().find(|it| it.0 == key).map_or(0, |it| it.1);
            for kind in ["keyDown", "keyUp"] {
                let event = json!({"type": kind, "key": key, "modifiers": modifiers, "windowsVirtualKeyCode": code});
                self.browser.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    #[track_caller]
    fn search(&mut self, query: &str, first: &str) {
        self.browser.evaluate("all('#functions')[0].replaceChildren()");
        self.press("Escape /");
        self.browser.call("Input.insertText", json!({"text": query}));
        self.sees("#functions .item", first);
    }

    fn go_to(&mut self, function: &str) {
        self.search(function, function);
        self.press("Enter");
        self.sees("#name", function);
    }

    /// Follows a link in the code, goes back and forward, and opens the address anew.
    #[track_caller]
    fn follows(&mut self, link: &str, function: &str) -> String {
        let start = self.text("#name");
        let row = self.browser.evaluate(&format!(
            "all('#code .row').find((it) => it.textContent.includes({link:?}) && it.querySelector('a')).textContent"
        ));
        let row = row.as_str().unwrap();
        self.click("#code .row", row);
        let from = self.address();
        self.click("#code .current a", "");
        self.browser.wait_for(&format!("all('#code .current')[0].textContent !== {row:?}"));
        assert_eq!(self.text("#name"), function);
        let to = self.address();
        self.browser.evaluate("history.back()");
        self.sees("#code .current", row);
        assert_eq!((self.text("#name"), self.address()), (start, from));
        self.press("Enter");
        self.browser.wait_for(&format!("all('#code .current')[0].textContent !== {row:?}"));
        let hash = self.browser.evaluate("location.hash");
        self.open(hash.as_str().unwrap());
        assert_eq!((self.text("#name"), self.address()), (function.to_owned(), to.clone()));
        assert_has(self.browser.evaluate("document.title").as_str().unwrap(), function);
        to
    }

    /// Of all text on marked rows.
    fn lowest_contrast(&mut self) -> f64 {
        let script = "const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
            const luminance = (colour) => {
                canvas.fillStyle = colour;
                canvas.fillRect(0, 0, 1, 1);
                const linear = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => it / 255).map((it) => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4);
                return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
            };
            const row = all('#source .linked')[0], link = all('#code a')[0], ratios = [];
            for (const mark of ['', 'within', 'chosen']) for (let hue = 0; hue < 360; hue += 10) {
                row.className = 'row linked ' + mark;
                row.style.setProperty('--hue', hue);
                const ground = luminance(getComputedStyle(row).backgroundColor);
                for (const text of [...row.children, link].map((it) => luminance(getComputedStyle(it).color))) ratios.push(Math.max(text / ground, ground / text));
            }
            Math.min(...ratios)";
        self.browser.evaluate(script).as_f64().unwrap()
    }

    /// The panes are stacked, and the page itself needs no scrolling.
    fn check_small_windows(&mut self) {
        for width in [640, 390] {
            self.browser.resize(width, 800);
            let script = "const [source, code, stack, variables] = ['source', 'code', 'stack', 'variables'].map((id) => all('#' + id)[0].getBoundingClientRect());
                const page = document.documentElement;
                [source.bottom <= code.top, code.bottom <= stack.top, Math.min(source.height, code.height) > 180, variables.height > 70,
                 source.width === innerWidth, page.scrollWidth === innerWidth, page.scrollHeight === innerHeight]";
            assert_eq!(self.browser.evaluate(script), json!(vec![true; 7]), "{width}");
        }
    }
}

#[test]
fn links_places_and_history() {
    let mut user = User::of_cpp("page_links");
    assert_eq!(user.text("#name"), "main");
    let address = user.follows("tally", "tally");
    assert_has(&user.folder.run(&format!("llvm-symbolizer-22 -e app.exe {address}")), "tally(");
    assert_eq!(user.browser.evaluate("location.hash"), format!("#{address}"));

    // Every direct call or branch to a function of the page is a link.
    let view = viewed(&user.folder.run("dbgforge view app.exe"));
    let has_target =
        |text: &str| view.iter().any(|it| text.split(' ').skip(1).take(2).any(|word| word == format!("{:#x}", it.1)));
    let branches = view.iter().filter(|it| it.0 == "tally" && has_target(&it.2)).count();
    assert!(branches > 40);
    assert_eq!(user.texts("#code a").len(), branches);

    user.follows("jne", "tally");
    assert!(["▸", "↻"].contains(&user.text("#code .current .flow").as_str()));
    assert_has(&user.text("#here"), "from 0x");
    for (line, loops) in [("report(name", "in a loop"), ("int tally(", "push")] {
        user.click("#source .row", line);
        assert_has(&user.text("#here"), loops);
    }
    assert_lacks(&user.text("#here"), "loop");

    user.press("ArrowRight ArrowDown ArrowDown t");
    let address = user.address();
    user.browser.wait_for(&format!("location.hash === '#{address}'"));
    user.open(&format!("#{address}"));
    assert_eq!(user.address(), address);
    assert_eq!(user.browser.evaluate("getComputedStyle(document.body).backgroundColor"), "rgb(21, 24, 30)");
    user.open("#report");
    assert_eq!(user.text("#name"), "report");
    assert_has(&user.text("#source"), "</script><img");
    assert!(user.texts("#planted").is_empty());
    user.open("#0x12");
    assert_eq!(user.text("#here"), "This page has no 0x12.");
}

#[test]
fn inlined_code_and_variables() {
    let mut user = User::of_cpp("page_inlined");
    user.go_to("tally");
    let view = viewed(&user.folder.run("dbgforge view app.exe --function tally"));
    let addresses = Vec::from_iter(view.iter().map(|it| format!("{:#x}", it.1))).join(" ");
    let stacks = user.folder.run(&format!("llvm-symbolizer-22 --output-style=JSON -e app.exe {addresses}"));
    let stacks: Vec<Value> = serde_json::from_str(&stacks).unwrap();
    let stacks = Vec::from_iter(stacks.iter().map(|it| it["Symbol"].as_array().unwrap()));
    for (number, text) in [(21, "std::sort"), (23, "counts[item"), (24, "total + weight")] {
        let is_line =
            |frame: &Value| frame["Line"] == number && frame["FileName"].as_str().unwrap().ends_with("inventory.cpp");
        let own = stacks.iter().filter(|stack| is_line(&stack[0])).count();
        let inlined = stacks.iter().filter(|stack| stack.iter().any(is_line)).count() - own;
        user.click("#source .row", text);
        assert_eq!(user.text("#source .current .count").parse().unwrap_or(0), own);
        assert_eq!(user.text("#source .current .count-inlined"), format!("+{inlined}"));
        assert_eq!([".chosen", ".within"].map(|mark| user.texts(&format!("#code {mark}")).len()), [own, inlined]);
    }

    let (deepest, stack) = view.iter().zip(&stacks).max_by_key(|it| it.1.len()).unwrap();
    user.open(&format!("#{:#x}", deepest.1));
    assert!(stack.len() > 5 && user.texts("#stack .item").len() == stack.len());
    assert_has(&user.text("#stack .current.own"), "inventory.cpp:");
    for frame in stack.iter() {
        let file = frame["FileName"].as_str().unwrap().rsplit('/').next().unwrap();
        user.click("#stack .item", &format!("{file}:{}/", frame["Line"]));
        assert_eq!(user.text("#source .current .number"), frame["Line"].to_string());
        assert_eq!(user.text("#source div:has(> .current) .file b"), file);
    }
    user.press("d");
    let frame = user.text("#stack .current");
    let hash = user.browser.wait_for(&format!("location.hash.endsWith('/{}') && location.hash", stack.len() - 2));
    user.open(hash.as_str().unwrap());
    assert_eq!(user.text("#stack .current"), frame);

    user.click("#source .row", "return item.count * 37");
    let address = user.address();
    let looked_up = user.folder.run(&format!("dbgforge lookup app.exe {address} --variables"));
    let variables = user.text("#variables .frame, #variables .variable > :not(.type)");
    assert_has(&variables, "weight | ...tally | items | ...total | [rsp+0x");
    let place = variables.split("total | ").nth(1).unwrap().split(" |").next().unwrap();
    assert_has(&looked_up, &format!("total: volatile int = {place}"));
}

#[test]
fn search_and_long_names() {
    let mut user = User::of_cpp("page_search");
    user.search("weight", "weightinlined in tally");
    user.press("Enter");
    user.sees("#stack .current", "weight");
    let address = user.address();
    user.go_to("main");
    user.search(&address, &format!("tally{address}"));
    user.search("intro*loop", "__introsort_loop");
    user.search("size", "::size");
    assert!(user.texts("#functions mark").iter().all(|mark| mark.eq_ignore_ascii_case("size")));

    // Of the rows that are cut, the match stays in sight.
    user.search("_M_get_insert", "_M_get_insert");
    let script = "all('#functions .item').map((row) => [row.querySelector('mark'), row.lastChild])
        .map(([mark, note]) => mark.getBoundingClientRect().right <= note.getBoundingClientRect().left)";
    let is_in_sight = user.browser.evaluate(script);
    assert!(is_in_sight[0] == true && is_in_sight.as_array().unwrap().iter().all(|it| it == true), "{is_in_sight}");
    let is_whole =
        "all('#functions .item').slice(0, 2).map((row) => row.querySelector('.arguments').checkVisibility())";
    assert_eq!(user.browser.evaluate(is_whole), json!([false, false]));
    user.press("ArrowDown");
    assert_eq!(user.browser.evaluate(is_whole), json!([false, true]));

    user.search("s*t*r*i*a*a*a*a*a*q*z", "No function matches.");
    user.search("*", "");
    user.sees("#functions .item:last-child", "Show all ");
    let count: usize = user.text("#functions .item:last-child")["Show all ".len()..].parse().unwrap();
    user.press(&format!("{}Enter", "PageDown ".repeat(10)));
    user.browser.wait_for(&format!("all('#functions .item').length === {count}"));
    assert_lacks(&user.text("#functions .item:last-child"), "Show all");
}

#[test]
fn keyboard_contrast_and_small_windows() {
    let mut user = User::of_cpp("page_keyboard");
    user.go_to("report");
    user.press("ArrowLeft ArrowDown Shift+ArrowRight");
    assert_eq!(user.text("#source .current .number"), "15");
    assert_eq!(user.browser.evaluate("all('#source')[0].scrollLeft"), 120);
    user.go_to("tally");
    assert_eq!(user.browser.evaluate("all('#source')[0].scrollLeft"), 0);
    let mut stops = Vec::new();
    user.press("/");
    for _ in 0..8 {
        user.press("Tab");
        stops.push(user.browser.evaluate("document.activeElement.id"));
    }
    assert_eq!(stops, ["name", "help", "theme", "source", "code", "here", "stack", "variables"]);

    user.click("#source .row", "counts[item");
    user.press("ArrowRight Tab Tab Home");
    assert_eq!(user.browser.evaluate("getComputedStyle(all('#stack .current .name')[0]).whiteSpace"), "pre-wrap");
    assert_has(user.browser.evaluate("all('#stack .current')[0].innerText").as_str().unwrap(), "/include/c++/");
    user.check_small_windows();
    for _ in ["light", "dark"] {
        let contrast = user.lowest_contrast();
        assert!(contrast >= 4.5, "{contrast}");
        user.press("t");
    }
}

#[test]
fn a_cubin() {
    let folder = Folder::new("page_cubin");
    folder.take("everyday.cu");
    folder.run(&format!("{} -arch=sm_80 -G -cubin everyday.cu -o k.cubin", nvidia("nvcc")));
    folder.run(&format!("dbgforge view k.cubin --disassembler {} --html a.html", nvdisasm()));
    let mut user = User::opening(folder);
    user.go_to("scale");
    assert_lacks(&user.text("#code"), ".L_");
    let target = user.follows("BRA", "scale");
    assert_eq!(user.browser.evaluate("location.hash"), format!("#scale@{target}"));
    let listing = user.folder.run(&format!("{} -c k.cubin", nvdisasm()));
    let lines = Vec::from_iter(listing.split("\nscale:").last().unwrap().lines());
    let label = lines.iter().find(|line| line.contains("BRA")).unwrap().split(['(', ')']).nth(1).unwrap();
    let mut behind = lines.iter().skip_while(|line| **line != format!("{label}:"));
    assert_has(behind.find(|line| line.contains("/*")).unwrap(), &format!("/*{:0>4}*/", &target[2..]));
    let callee = user.text("#code a .name").split(" | ").next().unwrap().to_owned();
    user.follows(&callee, &callee);
    user.check_small_windows();
}

#[test]
fn a_call_that_never_returns_closes_no_loop() {
    let folder = Folder::new("page_no_return");
    folder.take("no_return.cpp");
    for compiler in [
        "x86_64-w64-mingw32-g++-win32",
        "x86_64-w64-mingw32-g++-win32 -c",
        "i686-w64-mingw32-g++-win32",
        "g++",
        "g++ -c",
        "clang++-22 --target=aarch64-w64-mingw32 -c",
        "clang++-22 --target=aarch64-linux-gnu -fPIC -shared -nostdlib -fuse-ld=lld",
        "clang++-22 --target=arm64-apple-macos11 -nostdlib -fuse-ld=lld -Wl,-undefined,dynamic_lookup",
    ] {
        folder.run(&format!("{compiler} -g -O2 no_return.cpp -o built.exe"));
        for (function, loops) in [("cleans_up", 0), ("checks", 0), ("repeats", 3)] {
            folder.run(&format!("dbgforge view built.exe --function {function} --html a.html"));
            let page = data(&folder.read("a.html"));
            let headers = page.split_once("\"headers\":[").unwrap().1.split_once(']').unwrap().0;
            assert_eq!(headers.split_terminator(',').count(), loops, "{function} from {compiler}");
        }
    }
}

#[test]
fn a_shader() {
    let folder = Folder::new("page_shader");
    folder.take("shaders/hills.frag");
    folder.run(&format!(
        "dbgforge shader --glslang {} shaders/hills.frag --html a.html --keep-stages kept",
        khronos("glslang")
    ));
    let mut user = User::opening(folder);
    assert_has(&user.text("#summary"), "vector and ... scalar registers");
    user.follows("s_cbranch", "main");
    assert_eq!(user.text("#code .flow").matches('↻').count(), 2);
    user.click("#source .row", "return fract(");
    assert_has(&user.text("#here"), "in 2 loops");
    assert_has(&user.text("#stack .item"), "bump...hills.frag:3... | height...hills.frag:12");
    assert_has(&user.text("#variables .frame, #variables b"), "bump | cell | height | place | sum");
    user.search("height", "heightinlined in main");
    user.check_small_windows();

    user.folder.run("dbgforge view kept/shader.spv --html a.html");
    user.open("#height");
    user.follows("OpBranch ", "height");
    assert_has(&user.text("#code .current"), "OpLabel");
    user.follows("OpFunctionCall", "bump");
}

#[test]
fn a_large_library() {
    let folder = Folder::new("page_large");
    folder.run(&format!("dbgforge view {} --html a.html", Gcc.runtime("libstdc++-6.dll").display()));
    let page = folder.read("a.html");
    assert!(6 * page.len() < data(&page).len(), "{} of {}", page.len(), data(&page).len());
    User::opening(folder).go_to("__cxa_throw");
}
