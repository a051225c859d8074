//! The programs whose comments hold a debugger session.

use crate::support::build::Compiler::{self, Clang, Clang32, Gcc, Gcc32};
use crate::support::build::{go_build, rustc};
use crate::support::script::check;
use crate::support::wine::Target;
use crate::support::{Folder, assert_has};

/// Converts `app.exe` with `--strip`, and runs the session in `source` on it.
#[track_caller]
pub fn debug(folder: &Folder, source: &str, family: &str) -> serde_json::Value {
    let report = folder.convert("--strip app.exe");
    assert_eq!(report["warnings"], serde_json::json!([]));
    folder.run("llvm-pdbutil-22 dump --all app.pdb");
    check(folder, Target::Live, &String::from_utf8(folder.read(source)).unwrap(), family);
    report
}

fn session(name: &str, compiler: Compiler, source: &str, flags: &str) {
    let folder = Folder::new(name);
    folder.take(source);
    compiler.build(&folder, &format!("{source} {flags}"));
    // A compiler may ignore a flag for this target.
    let signs = [
        ("-gdwarf64", "format = DWARF64"),
        ("-fdebug-types", "Type Unit"),
        ("-gsplit", "dwo_name"),
        ("-gdwarf-2", "version = 0x0002"),
    ];
    for (_, sign) in signs.into_iter().filter(|(flag, _)| flags.contains(flag)) {
        assert_has(&folder.run("llvm-dwarfdump-22 --debug-info --debug-types app.exe"), sign);
    }
    debug(&folder, source, compiler.family());
}

macro_rules! sessions {
    ($($name:ident: $compiler:ident $source:literal $flags:literal;)*) => {
        $(#[test]
        fn $name() {
            session(stringify!($name), $compiler, $source, $flags);
        })*
    };
}

sessions! {
    c_from_gcc: Gcc "values.c" "";
    c_from_clang: Clang "values.c" "-gdwarf-5";
    cpp_from_gcc: Gcc "classes.cpp" "";
    cpp_from_clang: Clang "classes.cpp" "-gdwarf-5";
    stepping_gcc: Gcc "stepping.c" "";
    stepping_clang: Clang "stepping.c" "";

    dwarf_2_gcc: Gcc "values.c" "-gdwarf-2";
    strict_dwarf_2: Gcc "stepping.c" "-gdwarf-2 -gstrict-dwarf";
    dwarf_2_clang: Clang "values.c" "-gdwarf-2";
    dwarf_3_gcc: Gcc "classes.cpp" "-gdwarf-3";
    dwarf_3_clang: Clang "classes.cpp" "-gdwarf-3";
    dwarf_4_gcc: Gcc "values.c" "-gdwarf-4";
    dwarf_4_clang: Clang "classes.cpp" "-gdwarf-4";
    dwarf64: Gcc "classes.cpp" "-gdwarf64";
    type_units_4: Gcc "classes.cpp" "-gdwarf-4 -fdebug-types-section";
    type_units_5: Gcc "classes.cpp" "-gdwarf-5 -fdebug-types-section";
    split_4: Clang "classes.cpp" "-gdwarf-4 -gsplit-dwarf";
    split_5: Clang "classes.cpp" "-gdwarf-5 -gsplit-dwarf";
    split_optimized_4: Clang "optimized.c" "-O2 -gdwarf-4 -gsplit-dwarf";
    split_optimized_5: Clang "optimized.c" "-O2 -gdwarf-5 -gsplit-dwarf";
    split_gcc: Gcc "classes.cpp" "-gsplit-dwarf";
    link_time_gcc: Gcc "stepping.c" "-flto";
    link_time_clang: Clang "classes.cpp" "-flto";

    locations_gcc: Gcc "optimized.c" "-O2";
    locations_gcc_dwarf_4: Gcc "optimized.c" "-O2 -gdwarf-4";
    locations_clang: Clang "optimized.c" "-O2 -gdwarf-5";
    natvis_gcc: Gcc "library.cpp" "";
    natvis_clang: Clang "library.cpp" "-fstandalone-debug";
    x86_gcc: Gcc32 "frameless.c" "-O2 -fomit-frame-pointer";
    x86_gcc_pushing: Gcc32 "frameless.c" "-Os -fomit-frame-pointer -mno-accumulate-outgoing-args -mno-stack-arg-probe";
    x86_clang: Clang32 "frameless.c" "-O2 -fomit-frame-pointer";
}

#[test]
fn rust() {
    let folder = Folder::new("rust");
    folder.take("language.rs");
    Gcc.build_stop(&folder);
    rustc(&folder, "language.rs -C link-arg=stop.o");
    debug(&folder, "language.rs", "rustc");
}

#[test]
fn go() {
    let folder = Folder::new("go");
    folder.take("language.go");
    go_build(&folder, &["language.go"]);
    assert_has(&folder.run("llvm-objdump-22 -h app.exe"), ".zdebug_info");
    let report = debug(&folder, "language.go", "go");
    assert!(report["left_out"]["stale-location"].as_u64() > Some(0));
}

#[test]
fn fortran() {
    let folder = Folder::new("fortran");
    folder.take("language.f90");
    Gcc.build_stop(&folder);
    folder.run("x86_64-w64-mingw32-gfortran-win32 -g -static language.f90 stop.o -o app.exe");
    debug(&folder, "language.f90", "gcc");
}

#[test]
fn ada() {
    let folder = Folder::new("ada");
    folder.take("language.adb");
    Gcc.build_stop(&folder);
    folder.run("x86_64-w64-mingw32-gnatmake-win32 -q -g language.adb -o app.exe -bargs -static -largs stop.o");
    debug(&folder, "language.adb", "gcc");
}
