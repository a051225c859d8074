//! Code in the memory of a Windows program, which uses the C library.

use crate::support::build::for_windows;
use crate::support::debuggers::expect;
use crate::support::wine::{self, Target, engine};
use crate::support::{Folder, assert_has, sources};

fn folder(name: &str) -> Folder {
    let folder = Folder::new(name);
    folder.take("jit_windows.c");
    folder.write("dbgforge.h", std::fs::read(sources().join("../../../dbgforge-c/include/dbgforge.h")).unwrap());
    std::fs::copy(for_windows("dbgforge_c.dll"), folder.path("dbgforge_c.dll")).unwrap();
    folder.run("x86_64-w64-mingw32-gcc-win32 -g -Wall -Werror -I. jit_windows.c dbgforge_c.dll -o app.exe");
    std::fs::create_dir(folder.path("temporary")).unwrap();
    folder
}

#[test]
fn a_stack_crosses_each_instruction() {
    let folder = folder("jit_stacks");
    for way in ["table", "far", "image"] {
        let log = wine::run(&folder, "app.exe", &["step", way]).1;
        assert_eq!(log, "0 1 2 6 9 12 14 33 35 37 39 40 20 22 24 26 30 31 32 gives 85\n", "{way}");
    }
}

#[test]
fn an_exception_meets_the_handler_in_each_part() {
    let folder = folder("jit_exceptions");
    let once = "the handler has e0001234, and the data of the handler\nthe exception has crossed it\n";
    for way in ["table", "far", "image"] {
        assert_eq!(wine::run(&folder, "app.exe", &["throw", way]).1, format!("{once}{once}gives 42\n"), "{way}");
    }
}

#[test]
fn the_engine_stops_at_a_line() {
    let folder = folder("jit_engine");
    folder.run("dbgforge pdb app.exe");
    expect(
        |commands| engine(&folder, Target::Live, "app.exe run image", commands),
        &[
            ("bu `jitted!work.toy:3`; g", &[]),
            ("dv", &["n = 0n-21", "twice = 0n-42"]),
            ("bp `jitted!work.toy:5`; g", &[]),
            ("kn", &["jitted!work...work.toy @ 5]", "app!main+", "CRTStartup"]),
            ("dx twice", &["twice : 42 "]),
            ("bp app!callback; g", &[]),
            ("kn", &["app!callback", "jitted!work...work.toy @ 5]", "app!main+"]),
        ],
    );
}

#[test]
fn many_modules_leave_nothing_behind() {
    let folder = folder("jit_many");
    for way in ["table", "image"] {
        assert_has(&wine::run(&folder, "app.exe", &["many", way]).1, "grown by 0 and 0, and withdrawn");
        assert_eq!(std::fs::read_dir(folder.path("temporary")).unwrap().count(), 0);
    }
}
