//! What other converters get wrong, and what linkers do to debug information.

use crate::agreement::{instructions, symbolize};
use crate::sessions::debug;
use crate::support::build::Compiler::{self, Clang, Gcc};
use crate::support::wine::{Target, dia, engine, run};
use crate::support::{Folder, assert_has, assert_lacks, succeed, tool};

/// Builds the files with both compilers, and runs the session in the first. Returns the last report.
fn session(name: &str, files: &[(&str, &str)], flags: &str) -> serde_json::Value {
    let with = |compiler: Compiler| {
        let folder = Folder::new(name);
        files.iter().for_each(|(name, text)| folder.write(name, text));
        compiler.build(&folder, &format!("{} {flags}", files.iter().map(|file| file.0).collect::<Vec<_>>().join(" ")));
        debug(&folder, files[0].0, compiler.family())
    };
    with(Gcc);
    with(Clang)
}

#[test]
fn six_thousand_members_and_offsets_past_32_kb() {
    let members: String =
        (0..6000).map(|number| format!("long long member_number_{number}; unsigned bit_{number} : 3;\n")).collect();
    let values: String = (0..6000).map(|number| format!("enumerator_number_{number},\n")).collect();
    let source = format!(
        "void stop(void);
        struct wide {{ {members} struct wide *self; }} wide;
        enum many {{ {values} }} last = enumerator_number_5999;
        int main(void) {{
            char padding[100000];
            int beyond = padding[99999] = 7;
            wide.member_number_0 = 1, wide.member_number_5999 = 2, wide.bit_3000 = 5, wide.self = &wide;
            stop();
        }}
        // >>> g
        // >>> .frame 1
        // ??? wide.member_number_0 = 1
        // ??? wide.self->self->member_number_5999 = 2
        // ??? wide.bit_3000 = 0x5
        // ??? sizeof(wide) = 0x17708
        // ??? last = enumerator_number_5999 (0x176f)
        // ??? padding[99999] = 7
        // ??? beyond = 7"
    );
    session("wide", &[("wide.c", &source)], "");
}

#[test]
fn line_70_001_and_an_image_base_above_4_gib() {
    let source = format!(
        "int stop(void); int global = 5; {}int main(void) {{ return stop() + global; }}
        // >>> bp `far.c:70001`
        // >>> g
        // === Breakpoint 0 hit
        // >>> g
        // >>> k
        // === app!main+... [...far.c @ 70001]
        // >>> x app!global
        // === 00007ff6`1... app!global = 0n5",
        "\n".repeat(70_000)
    );
    session("far", &[("far.c", &source)], "-Wl,--image-base=0x7ff610000000");
}

#[test]
fn types_that_share_a_name_stay_apart() {
    let first = "
        void stop(void), second(void), third(void *);
        struct block { int size; };
        struct holder { struct block *block; };
        struct outer { struct holder *holder; };
        struct unique { int only; } unique = {8};
        typedef struct { int count; } state;
        int main(void) {
            struct block block = {7};
            struct holder holder = {&block};
            struct outer outer = {&holder};
            state state = {9};
            stop();
            second();
            third(&holder);
        }
        // >>> g
        // >>> .frame 1
        // ??? outer.holder->block->size = 7
        // >>> ?? outer.holder->block->size
        // === int 0n7
        // ??? state.count = 9
        // >>> g
        // >>> .frame 1
        // ??? outer.holder->block->weight = 2.500000
        // >>> ?? outer.holder->block->weight
        // === double 2.5
        // ??? state.letter = 120
        // >>> g
        // >>> .frame 1
        // ??? complete->only = 8
        // >>> dx -r2 unknown
        // !!! size
        // !!! weight
        // >>> ?? *unknown
        // !!! size
        // !!! weight";
    let second = "
        void stop(void);
        struct block { double weight; };
        struct holder { struct block *block; };
        struct outer { struct holder *holder; };
        typedef struct { char letter; } state;
        void second(void) {
            struct block block = {2.5};
            struct holder holder = {&block};
            struct outer outer = {&holder};
            state state = {'x'};
            stop();
        }";
    let third = "
        void stop(void);
        extern struct unique unique;
        struct block;
        void third(struct block *unknown) { struct unique *complete = &unique; stop(); }";
    let report = session("namesakes", &[("first.c", first), ("second.c", second), ("third.c", third)], "");
    assert_eq!(report["left_out"]["ambiguous-declaration"], 1);
}

#[test]
fn a_constant_that_units_disagree_on_is_absent() {
    let first = r#"extern "C" int stop(); int other(); constexpr int limit = 1, same = 3;
        int main() { return stop() + limit + same + other(); }
        // >>> g
        // ??? app!same = 3
        // >>>[clang] dx app!limit
        // ===[clang] Error"#;
    let second = "constexpr int limit = 2, same = 3; int other() { return limit + same; }";
    assert_eq!(
        session("constants", &[("first.cpp", first), ("second.cpp", second)], "")["left_out"]["conflicting-constant"],
        1
    );
}

#[test]
fn methods_from_all_units_are_merged() {
    let folder = Folder::new("methods");
    let class = "struct Base { virtual int run(int) { return 0; } };
        struct Tool : Base { template <class T> T get() { return {}; } int run(int) override { return 1; } static void reset(); private: int secret; };";
    folder.write("a.cpp", format!("{class} int other(); int main() {{ return Tool().get<int>() + other(); }}"));
    folder.write("b.cpp", format!("{class} int other() {{ return Tool().get<char>(); }}"));
    Gcc.build(&folder, "a.cpp b.cpp");
    folder.convert("app.exe");
    let layout = folder
        .run("llvm-pdbutil-22 dump --types app.pdb")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace("- LF_", "\nLF_");
    for member in [
        "[name = `get<int>`]",
        "[name = `get<char>`]",
        "[name = `reset`] ... attrs = public static",
        "[name = `secret`... attrs = private]",
    ] {
        assert_has(&layout, member);
    }
    assert_has(&layout, "[name = `run`] ... vftable offset = 0, attrs = public intro virtual");
    assert_has(&layout, "[name = `run`] ... attrs = public virtual");
    assert_eq!(layout.matches("[name = `secret`").count(), 1);
}

#[test]
fn a_name_longer_than_a_record() {
    let name = "n".repeat(70_000);
    let source = format!(
        "void stop(void);
        struct {name} {{ int first, {name}, last; }} {name}_global;
        static inline __attribute__((always_inline)) void {name}_inlined(void) {{ stop(); }}
        void {name}_function(int {name}) {{ struct {name} value = {{1, 2, 3}}; {name}_inlined(); }}
        int main(void) {{ int after = 4; {name}_function(5); return after; }}
        // >>> g
        // >>> .frame 2
        // >>> ?? value.last
        // === int 0n3
        // >>> .frame 3
        // ??? after = 4"
    );
    assert!(session("long-name", &[("long.c", &source)], "")["left_out"]["long-name"].as_u64() >= Some(2));
}

#[test]
fn a_long_function_and_a_long_inline_site() {
    let body = "sink += kept;\n".repeat(12_000);
    let source = format!(
        "void stop(void); volatile int sink;
        static inline __attribute__((always_inline)) void inlined(int kept) {{\n{body} stop(); sink = kept; }} // @@end
        int main(void) {{ int outer = 6; inlined(outer + 1); return outer; }}
        // >>> g
        // >>> kn
        // === app!inlined+... @ @end@]
        // >>> .frame 1
        // ??? kept = 7
        // >>> .frame 2
        // ??? outer = 6"
    );
    session("long-function", &[("long.c", &source)], "");
}

#[test]
fn paths_with_accents_and_spaces() {
    let folder = Folder::new("paths");
    folder.write(
        "größe é/mañana.c",
        "\u{feff}int stop(void);\r\nint main(void) { int año = 7; return stop() + año; }\r\n",
    );
    succeed(Clang.link(&folder, false).arg("größe é/../größe é/mañana.c"));
    succeed(folder.command("dbgforge pdb --strip app.exe --image-out").arg("größe é/aplicación.exe"));
    let inner = Folder(folder.path("größe é"));
    let replies = engine(&inner, Target::Live, "aplicación.exe", &["bp `mañana.c:2`", "g", "g", "k", ".frame 1", "dv"]);
    assert_has(&replies[1], "Breakpoint 0 hit");
    assert_has(&replies[3], &format!("!main+... [{}/mañana.c @ 2]", inner.0.display()));
    assert_has(&replies[5], "año = 0n7");
    assert_has(&dia(&inner, &tool("dia/msdia140.dll"), "aplicación.exe", &[0x1010])[0], "function ");
}

#[test]
fn dropped_and_folded_functions_leave_nothing_false() {
    for (compiler, folding) in [(Gcc, ""), (Clang, "-Wl,--icf=all")] {
        let folder = Folder::new("dropped");
        let shared = "volatile extern int sink; inline __attribute__((noinline)) int shared(int value) { return value * sink; }\n";
        // lld folds only sections of one name, and GCC would put all of one name together.
        // lld folds only functions in sections of one name.
        let placement = if compiler == Clang { "inline __attribute__((section(\".twins\")))" } else { "" };
        let twin = |name: &str| {
            format!(
                "{placement} __attribute__((noinline)) int {name}(int {name}_argument) {{\n return {name}_argument * 77 + sink;\n}}\n"
            )
        };
        folder.write("a.cpp", format!("{shared}volatile int sink; int unused_data = 3;\nint unused_code(int x) {{ return x * sink; }}\n{}{}int other();\nint main() {{ return left(sink) + right(sink) + shared(sink) + other(); }}", twin("left"), twin("right")));
        folder.write("b.cpp", format!("{shared}int other() {{ return shared(sink + 1) + 1; }}"));
        folder.run(&format!("{} -c -g -gdwarf-3 -O1 -ffunction-sections b.cpp", compiler.driver(true)));
        compiler.build(&folder, &format!("a.cpp b.o -gdwarf-5 -O1 -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-exceptions -Wl,--gc-sections {folding}"));
        assert_lacks(&folder.run("llvm-nm-22 app.exe"), " T _Z11unused_code");
        let addresses = instructions(&folder, "app.exe");
        let report = folder.convert("--strip app.exe");
        assert!(report["left_out"]["dropped-function"].as_u64() >= Some(1));

        let symbols = folder.run("llvm-pdbutil-22 dump --symbols --globals app.pdb");
        assert_lacks(&symbols, "`unused_");
        let count = |name: &str| {
            symbols.lines().filter(|line| line.contains("PROC32 ") && line.ends_with(&format!("`{name}`"))).count()
        };
        assert_eq!(
            (count("shared"), count("other"), count("left") + count("right")),
            (1, 1, if folding.is_empty() { 2 } else { 1 })
        );
        // The name that survives folding has its own lines and parameter.
        let (name, lines) = if count("left") == 1 { ("left", 4..=6) } else { ("right", 7..=9) };
        assert_has(&symbols, &format!("`{name}_argument`"));
        let frames: Vec<_> = symbolize(&folder, "app.exe", &addresses)
            .into_iter()
            .flatten()
            .filter(|frame| frame.0.starts_with(name) && frame.2 != 0)
            .collect();
        assert!(frames.iter().all(|frame| lines.contains(&frame.2)), "{frames:?}");
        assert!(!frames.is_empty() || !folding.is_empty());
        assert_eq!(run(&folder, "app.exe", &[]).0, 1);
    }
}

#[test]
fn code_without_functions_has_names() {
    let folder = Folder::new("no-functions");
    folder.write(
        "main.cpp",
        r#"extern "C" void by_hand(); extern "C" int stop(); namespace plain { int relay(); }
        struct A { virtual int a() { return 1; } }; struct B { virtual int b() = 0; };
        struct C : A, B { int b() override { return plain::relay() + 1; } };
        int main() { C c; B &b = c; return b.b(); }
        // >>> x app!*thunk*
        // >>> g
        // >>> k
        // === app!by_hand+0x9 [...hand.s @ 9]
        // === app!plain::relay+
        // === app!C::b+"#,
    );
    folder.write("plain.cpp", r#"extern "C" int by_hand(); namespace plain { int relay() { return by_hand() + 1; } }"#);
    folder.write("hand.s", ".text\n.globl by_hand\n.seh_proc by_hand\nby_hand:\nsub $40, %rsp\n.seh_stackalloc 40\n.seh_endprologue\ncall stop\nadd $40, %rsp\nret\n.seh_endproc\n");
    folder.run(&format!("{} -c plain.cpp", Gcc.driver(true)));
    Gcc.build(&folder, "main.cpp plain.o hand.s");
    debug(&folder, "main.cpp", "gcc");
    let symbols = folder.run("llvm-pdbutil-22 dump --symbols --publics app.pdb");
    assert_has(&symbols, "S_PUB32 ... `_ZN5plain5relayEv`");
    assert_has(&symbols, "PROC32 ... thunk...C::b");
}

#[test]
fn link_time_inlining_refers_across_units() {
    let first = "int helper(int); volatile int sink = 3;
        int main(void) { return helper(sink) + 1; } // @@call
        // >>> g
        // >>> kn
        // === (Inline Function) ... app!helper+... [...second.c @ 2]
        // === app!main+... [...first.c @ @call@]
        // >>> .frame 1
        // ??? box.value = 4";
    let second = "void stop(void); struct box { int value; };
        int helper(int value) { volatile struct box box = {value + 1}; stop(); return box.value; }";
    let folder = Folder::new("link-time");
    folder.write("first.c", first);
    folder.write("second.c", second);
    Clang.build(&folder, "first.c second.c -O2 -flto");
    assert_has(&folder.run("llvm-dwarfdump-22 --debug-abbrev app.exe"), "DW_FORM_ref_addr");
    debug(&folder, "first.c", "clang");
}

#[test]
fn a_damaged_unit_costs_only_itself_unless_strict() {
    let folder = Folder::new("damaged-unit");
    folder.write("good.c", "int bad(int); int main(void) { return bad(1); }");
    folder.write(
        "bad.c",
        "int first(int a) { return a; } int bad(int a) { for (int i = 0; i < 9; i++) a = first(a * i); return a; }",
    );
    folder.run("x86_64-w64-mingw32-gcc-win32 -g -O2 -fno-inline -fno-ipa-pure-const -S bad.c");
    // The last location list gets an entry of an unknown kind, which shows only once the first function is written.
    let mut assembly = String::from_utf8(folder.read("bad.s")).unwrap();
    let label = assembly.rfind("\n.LLST").unwrap();
    assembly.insert_str(label + 1 + assembly[label + 1..].find('\n').unwrap(), "\n.byte 0x7f");
    folder.write("bad.s", assembly);
    folder.run("x86_64-w64-mingw32-gcc-win32 -c bad.s");
    folder.run("x86_64-w64-mingw32-gcc-win32 -g good.c bad.o -o app.exe");
    assert_has(&folder.fail("dbgforge pdb app.exe --strict", 2), "unknown kind of list entry 0x7f");
    assert!(!folder.path("app.pdb").exists());
    let report = folder.convert("app.exe");
    assert_eq!(report["left_out"]["damaged-unit"], 1);
    assert_has(report["warnings"][0].as_str().unwrap(), "the unit of ... is left out: .debug_loclists+0x");
    let symbols = folder.run("llvm-pdbutil-22 dump --symbols app.pdb");
    assert!(symbols.contains("`main`") && !symbols.contains("`first`") && !symbols.contains("bad.c"));
}

#[test]
fn a_damaged_length_costs_no_later_unit() {
    let folder = Folder::new("unit_lengths");
    for name in ["first", "second", "third", "last"] {
        folder.write(&format!("{name}.c"), format!("int {name}(void) {{ return 0; }}\n"));
    }
    folder.run("x86_64-w64-mingw32-gcc-win32 -g -nostdlib -e last first.c second.c third.c last.c -o sound.exe");
    folder.run("llvm-objcopy-22 --dump-section .debug_info=info sound.exe copy.exe");
    let image = folder.read("sound.exe");
    let info = folder.read("info");
    let length_at = |at: usize| u32::from_le_bytes(image[at..at + 4].try_into().unwrap());
    let first = image.windows(64).position(|bytes| bytes == &info[..64]).unwrap();
    let second = first + 4 + length_at(first) as usize;
    let length = length_at(second);
    let with_next = length + 4 + length_at(second + 4 + length as usize);
    for (length, lost) in
        [(0x7fff_0000, "second"), (0, "second"), (length - 9, "second"), (length + 9, "second"), (with_next, "third")]
    {
        folder.write("app.exe", [&image[..second], &length.to_le_bytes(), &image[second + 4..]].concat());
        assert_has(&folder.fail("dbgforge pdb --strict app.exe", 2), ".debug_info+0x");
        folder.run("dbgforge pdb app.exe");
        let modules = folder.run("llvm-pdbutil-22 dump --modules app.pdb");
        for name in ["first", "second", "third", "last"].into_iter().filter(|&name| name != lost) {
            assert_has(&modules, &format!("Mod ...{name}.c"));
        }
    }
}

#[test]
fn a_name_without_an_end_is_reported() {
    let folder = Folder::new("endless_name");
    folder.write("a.c", "int start(int final_name) { return final_name; }\n");
    folder.run("clang-22 --target=x86_64-w64-mingw32 -gdwarf-4 -nostdlib -fuse-ld=lld -Wl,-e,start a.c -o app.exe");
    let mut image = folder.read("app.exe");
    let name = image.windows(11).position(|bytes| bytes == b"final_name\0").unwrap();
    let rest = image[name..].windows(2).position(|bytes| bytes == [0, 0]).unwrap();
    image[name..=name + rest].fill(b'a');
    folder.write("app.exe", image);
    assert_has(
        &folder.json("pdb app.exe")["images"][0]["warnings"].to_string(),
        "a name in the unit of a.c is left out: .debug_info+0x0: ... has no end",
    );
}
