//! The sessions of `pdb`, by way of `object` and lld.

use serde_json::json;

use super::repair;
use crate::support::build::Compiler::{self, Clang, Gcc, Gcc32};
use crate::support::script::check;
use crate::support::wine::Target;
use crate::support::{Folder, assert_has, assert_lacks};

fn session(name: &str, compiler: Compiler, source: &str, flags: &str) {
    let folder = Folder::new(name);
    folder.take(source);
    folder.run(&format!("{} -w -g -c {source} {flags} -o plain.o", compiler.driver(source.ends_with("pp"))));
    assert_eq!(repair(&folder, "plain.o", "repaired.o", "--natvis-out a.natvis")["warnings"], json!([]));
    assert_lacks(&folder.run("llvm-objdump-22 -h repaired.o"), ".debug_");
    // Under Wine the engine reads no file over 8 KiB, so each view gets its own.
    let natvis = String::from_utf8(folder.read("a.natvis")).unwrap();
    let mut views = natvis.trim_end().trim_end_matches("</AutoVisualizer>").split("<Type ");
    let mut objects = "repaired.o".to_owned();
    let head = views.next().unwrap();
    for (number, view) in views.enumerate() {
        folder.write(&format!("{number}.natvis"), format!("{head}<Type {view}</AutoVisualizer>"));
        objects += &format!(" -Wl,-Xlink=-natvis:{number}.natvis");
    }
    compiler.link_with_pdb(&folder, &objects);
    check(&folder, Target::Live, &String::from_utf8(folder.read(source)).unwrap(), compiler.family());
}

macro_rules! sessions {
    ($($name:ident: $compiler:ident $source:literal $flags:literal;)*) => {
        $(#[test] fn $name() { session(concat!("object_", stringify!($name)), $compiler, $source, $flags); })*
    };
}

sessions! {
    c_from_gcc: Gcc "values.c" "";
    common_symbols: Gcc "values.c" "-fcommon -gdwarf-4";
    c_from_clang: Clang "values.c" "-gdwarf-5 -ffunction-sections -fdata-sections";
    cpp_from_gcc: Gcc "classes.cpp" "";
    cpp_from_clang: Clang "classes.cpp" "-gdwarf-5";
    split: Clang "classes.cpp" "-gdwarf-5 -gsplit-dwarf";
    type_units_4: Gcc "classes.cpp" "-gdwarf-4 -fdebug-types-section";
    type_units_5: Gcc "classes.cpp" "-gdwarf-5 -fdebug-types-section";
    stepping: Gcc "stepping.c" "";
    optimized_gcc: Gcc "optimized.c" "-O2";
    optimized_clang: Clang "optimized.c" "-O2 -gdwarf-5";
    natvis: Gcc "library.cpp" "";
    x86: Gcc32 "frameless.c" "-O2 -fomit-frame-pointer";
}

const SHARED: &str = r#"
extern "C" void stop();
template <class T> struct Box { T held; static inline T made = 40; };
template <class T> __attribute__((noinline)) T twice(Box<T> box) {
    static int calls;
    T result = box.held * 2 + Box<T>::made++ + ++calls;
    stop(); // @@stop
    return result;
}
inline int shared(int given) { return twice(Box<int>{given}); }
// >>> g
// >>> g
// >>> k
// === app!twice<int>+...shared.h @ 8
// === app!shared+
// === app!second+
// >>> .frame 1
// ??? box.held = 5
// ??? result = 53
// ??? calls = 2
// >>> ?? app!Box<int>::made
// === 0n42
// >>> x app!twice*
// === twice<int>
"#;

#[test]
fn shared_by_several_units() {
    for compiler in [Gcc, Clang] {
        let folder = Folder::new("object_shared");
        folder.write("shared.h", SHARED);
        folder.write("a.cpp", "#include \"shared.h\"\nint second();\nint main() { shared(1); return second(); }\n");
        folder.write("b.cpp", "#include \"shared.h\"\nint second() { return shared(5) + 1; }\n");
        folder.run(&format!("{} -std=c++17 -g -c a.cpp b.cpp", compiler.driver(true)));
        folder.run("llvm-ar-22 r libb.a b.o");
        repair(&folder, "a.o", "a.obj", "--keep-dwarf");
        repair(&folder, "libb.a", "b.lib", "");
        assert_has(&folder.run("llvm-dwarfdump-22 a.obj"), "DW_AT_name (\"twice<int>\")");
        compiler.link_with_pdb(&folder, "a.obj b.lib");
        check(&folder, Target::Live, SHARED, compiler.family());
        assert_eq!(folder.run("llvm-pdbutil-22 dump --symbols app.pdb").matches("`twice<int>`").count(), 1);
        folder.run("dbgforge check app.exe");
    }
}
